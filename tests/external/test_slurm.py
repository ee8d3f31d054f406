"""On a real Slurm."""

import json
import re
import subprocess
import time

import pytest
from conftest import BINARY, PROJECT, rows, sledger, tables


def command(slurm, *words, **options):
    return subprocess.run(words, env=slurm, check=True, capture_output=True, text=True, **options).stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    """Two nights of an admin, around jobs that are known."""
    site = tmp_path_factory.mktemp("site")

    def submit(name, script, *options):
        words = ["sbatch", "--parsable", "-o", "/dev/null", "-D", "/tmp", "-J", name, *options, "--wrap", script]
        return command({**slurm, "SLURM_LAB_USER": "alice"}, *words)

    def has(job, state):
        return lambda: command(slurm, "sacct", "-X", "-n", "-P", "-o", "State", "-j", job).startswith(state)

    done, failed = submit("a | b", "sleep 2", "-c", "3"), submit("fails", "sleep 1; false")
    long = submit("md run", "sleep 600", "-p", "gpu", "-w", "gpu01", "--gpus=2", "-c", "4", "-t", "60")
    wide = submit("wide", "sleep 600", "-N", "2", "-w", "cn[001-002]")
    for job, state in [(done, "COMPLETED"), (failed, "FAILED"), (long, "RUNNING"), (wide, "RUNNING")]:
        wait_until(has(job, state))
    sledger("collect", "dumps", cwd=site, env=slurm)
    sledger("init", "--dumps", "dumps", cwd=site)
    sledger("run", cwd=site)
    live = sledger("queue", "-a", "-u", "alice", env=slurm).stdout, sledger("nodes", "--json", env=slurm).stdout
    command(slurm, "scancel", long, wide)
    wait_until(has(wide, "CANCELLED"))
    wait_until(has(long, "CANCELLED"))
    sledger("collect", "dumps", cwd=site, env=slurm)
    assert sledger("run", cwd=site).stderr == ""
    return site, live


def test_what_was_submitted_is_in_the_lake_once(site):
    query = "SELECT cluster, name, state, cpus, gpus, nodes FROM jobs WHERE user_name = 'alice' ORDER BY job_id"
    assert rows(site[0] / "out", query) == [
        ("lab", "a | b", "COMPLETED", 3, 0, 1),
        ("lab", "fails", "FAILED", 1, 0, 1),
        ("lab", "md run", "CANCELLED", 4, 2, 1),
        ("lab", "wide", "CANCELLED", 2, 0, 2),
    ]
    assert rows(site[0] / "out", "SELECT count(*), sum(cpus), sum(gpus) FROM nodes") == [(11, 704, 15)]


def test_live_queue_and_nodes(site):
    queue, nodes = site[1]
    # 4 CPUs of 12 W and 2 GPUs of 200 W for an hour, at the default PUE and intensity.
    assert re.search(r"tmp +md run +\d+ +gpu +4 +─{10} .* 334\.1 gCO2e", queue) and "90 days: " in queue
    jobs = {node["node"]: (node["gpus_used"], node["gpu_jobs"], node["cpu_jobs"]) for node in json.loads(nodes)}
    assert [jobs[node] for node in ("gpu01", "cn001", "cn002", "gpu02")] == [(2, 1, 0), (0, 0, 1), (0, 0, 1), (0, 0, 0)]


def test_sbatch_accepts_every_header_that_plan_prints(site, slurm):
    jobs = re.findall(r'^names = \["(\w+)"', (PROJECT / "pipelines/recipes/desi.toml").read_text(), re.MULTILINE)
    accepted = 0
    for job in jobs:
        for partition in ("batch", "gpu", "shared"):
            words = [BINARY, "plan", job, "--recipes", "desi", "--system", partition, "--sbatch"]
            plan = subprocess.run(words, cwd=site[0], capture_output=True, text=True, check=False)
            assert plan.returncode == 0 or re.search("needs . nodes|cannot run on", plan.stderr), plan.stderr
            if plan.returncode == 0:
                command(slurm, "sbatch", "--test-only", input=plan.stdout + "true\n")
                accepted += 1
    assert accepted >= 30


def test_a_backfill_with_a_cancelled_task_equals_a_single_run(slurm, tmp_path):
    centre = tmp_path / 'it\'s a "big" centre'
    sledger("demo", centre, "--jobs", "300", "--days", "12", "--archived", "300")
    words = [BINARY, "submit", "pipeline.toml", "--shards", "4", "--throttle", "1", "--partition", "batch", "--wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    first = subprocess.Popen([*words, "--sbatch-option=--hold"], cwd=centre, env=slurm, **pipes)
    array, publisher = re.search(r"array (\d+) .* job (\d+) to publish", first.stdout.readline()).groups()
    command(slurm, "scancel", f"{array}_2")
    command(slurm, "scontrol", "release", f"{array},{publisher}")
    assert first.wait(timeout=180) == 1 and f"task {array}_2 " in first.stderr.read()
    assert not (centre / "out/lake/jobs").exists()
    saved = {path: path.stat().st_mtime_ns for path in centre.glob("out/lake/_staging/backfill/pieces/*/piece.json")}

    (centre / "dumps.toml").write_text((centre / "pipeline.toml").read_text().replace('["job-archive"]', "[]"))
    sledger("run", "dumps.toml", cwd=centre)
    assert saved and all(path.stat().st_mtime_ns == time for path, time in saved.items())
    assert f"{len(saved)} pieces from before are kept" in command(slurm, *words, cwd=centre, timeout=180)
    sledger("run", "pipeline.toml", "--out", tmp_path / "single", cwd=centre)
    (centre / "out").rename(tmp_path / "submitted")
    assert tables(tmp_path / "submitted") == tables(tmp_path / "single")
