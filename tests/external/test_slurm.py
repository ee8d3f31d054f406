"""On a real Slurm."""

import json
import re
import subprocess

import pytest
from conftest import BINARY, PROJECT, command, rows, sledger, submit, tables, wait_for_state


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    """Two nights of an admin, around jobs that are known."""
    site = tmp_path_factory.mktemp("site")

    done = submit(slurm, "alice", "a | b", "sleep 2", "-c", "3", "--export=ALL,TOKEN=hunter2")
    failed = submit(slurm, "alice", "fails", "sleep 1; exit 7", "--begin=now+3")
    long = submit(slurm, "alice", "md run", "sleep 600", "-p", "gpu", "-w", "gpu01", "--gpus=2", "-c", "4", "-t", "60")
    wide = submit(slurm, "alice", "wide", "sleep 600", "-N", "2", "-w", "cn[001-002]")
    held = submit(slurm, "bob", "held", "true", "--hold")
    command(slurm, "scontrol", "update", "NodeName=cn004", "State=DRAIN", "Reason=fan | replace")
    command(
        slurm,
        "scontrol",
        "create",
        "reservation",
        "Reservation=repair",
        "Nodes=r2n09",
        "Users=root",
        "Flags=MAINT",
        "StartTime=now",
        "Duration=60",
    )
    for job, state in [(done, "COMPLETED"), (failed, "FAILED"), (long, "RUNNING"), (wide, "RUNNING")]:
        wait_for_state(slurm, job, state)
    sledger("collect", "dumps", cwd=site, env=slurm)
    sledger("init", "--dumps", "dumps", cwd=site)
    sledger("run", cwd=site)
    live = sledger("queue", "-a", "-u", "alice", env=slurm).stdout, sledger("nodes", "--json", env=slurm).stdout
    command(slurm, "scancel", long, wide, held)
    command(slurm, "scontrol", "update", "NodeName=cn004", "State=RESUME")
    wait_for_state(slurm, wide, "CANCELLED")
    wait_for_state(slurm, long, "CANCELLED")
    assert sledger("collect", "dumps", "--gzip", cwd=site, env=slurm).stderr == ""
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


def test_every_fact_of_a_run_is_kept(site):
    out = site[0] / "out"
    query = "SELECT exit_code, exit_signal, wait_s - queued_s BETWEEN 2 AND 4 FROM jobs WHERE name = 'fails'"
    assert rows(out, query) == [(7, 0, True)]
    # The partition bills 1 for a CPU, 16 for a GPU and 0.25 for each of the job's 8 GiB.
    assert rows(out, "SELECT gpu_type, billing, hosts FROM jobs WHERE name = 'md run'") == [("a100", 38, ["gpu01"])]
    query = "SELECT node FROM run_nodes JOIN jobs USING (run_id) WHERE name = 'wide' ORDER BY node"
    assert rows(out, query) == [("cn001",), ("cn002",)]
    assert rows(out, "SELECT count(*) FILTER (state = 'PENDING'), count(*) FROM jobs WHERE name = 'held'") == [(0, 1)]
    assert "hunter2" not in str(tables(out))
    assert not any(b"hunter2" in dump.read_bytes() for dump in site[0].glob("dumps/**/*.txt"))


def test_sacctmgrs_lists_are_kept(site):
    out = site[0] / "out"
    assert rows(out, "SELECT account, parent, ancestors FROM accounts ORDER BY account") == [
        ("chemistry", "root", ["root", "chemistry"]),
        ("physics", "science", ["root", "science", "physics"]),
        ("root", None, ["root"]),
        ("science", "root", ["root", "science"]),
    ]
    query = "SELECT state, reason, end_time >= start_time FROM node_events WHERE node = 'cn004'"
    assert rows(out, query) == [("DRAIN", "fan | replace", True)]
    query = "SELECT reservation, node_list, flags LIKE '%MAINT%' FROM reservations"
    assert rows(out, query) == [("repair", "r2n09", True)]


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


def test_job_and_jobs_ask_slurm_where_there_is_no_lake(slurm, tmp_path):
    array = submit(slurm, "carol", "sweep", "sleep 1; exit $SLURM_ARRAY_TASK_ID", "--array=0-2", "-t", "1")
    for task, state in enumerate(["COMPLETED", "FAILED", "FAILED"]):
        wait_for_state(slurm, f"{array}_{task}", state)
    card = sledger("job", array, cwd=tmp_path, env=slurm).stdout
    assert "2 FAILED, 1 COMPLETED" in card
    assert "exit code 2" in card
    listed = json.loads(sledger("jobs", "--json", cwd=tmp_path, env={**slurm, "USER": "carol"}).stdout)
    assert {run["user_name"] for run in listed} == {"carol"}
    assert [run["it_kwh"] > 0 for run in listed if run["name"] == "sweep"] == [True] * 3
    assert "no job 999999" in sledger("job", 999999, cwd=tmp_path, env=slurm, code=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_job_asks_slurm_for_what_the_sites_lake_lacks(slurm, tmp_path):
    (tmp_path / "old.txt").write_text(
        "JobID|State|Start|ElapsedRaw|AllocCPUS\n900001|COMPLETED|2026-03-02T00:00:00|60|1\n"
    )
    (tmp_path / "site.toml").write_text("dumps = ['old.txt']")
    sledger("run", tmp_path / "site.toml")
    job = submit(slurm, "carol", "today", "exit 3", "-t", "1")
    wait_for_state(slurm, job, "FAILED")
    at_site = {**slurm, "SLEDGER_PIPELINE": str(tmp_path / "site.toml")}
    assert "exit code 3" in sledger("job", job, cwd=tmp_path, env=at_site).stdout
    assert "COMPLETED" in sledger("job", 900001, cwd=tmp_path, env=at_site).stdout
    assert "the lake has no job" in sledger("job", job, "site.toml", cwd=tmp_path, env=slurm, code=1).stderr
