"""Dumps as real centres have them: five centres' records, and a simulated month with its truth."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest
from conftest import SHARED, rows, sledger

CENTRES = SHARED / "centres"

TOTALS = "SELECT count(*), count(start_time), round(sum(cpus * elapsed_s) / 3600) FROM jobs"
TRUE_TOTALS = {
    "kestrel": (161_266, 161_266, 88_763_432),
    "eagle": (1_000, 1_000, 833_693),
    "xdmod": (15_989, 15_989, 83_752),
    "csd3": (2_000, 1_869, 49_458),
    "habrok": (100, 90, 121_009),
}


@pytest.mark.parametrize("centre", TRUE_TOTALS)
def test_a_centre_has_its_true_totals(centre, tmp_path):
    sledger("run", CENTRES / f"{centre}.toml", "--out", tmp_path)
    assert rows(tmp_path, TOTALS) == [TRUE_TOTALS[centre]]
    assert rows(tmp_path, "SELECT round(sum(cpu_hours)) FROM daily_usage") == [TRUE_TOTALS[centre][2:]]
    if centre == "kestrel":
        energy = "SELECT count(consumed_energy_j), round(sum(consumed_energy_j) / 3.6e6) FROM jobs"
        assert rows(tmp_path, energy) == [(154_329, 553_683)]


def test_xdmods_logs_need_no_key(tmp_path):
    logs = [word for log in CENTRES.glob("xdmod-*.txt.gz") for word in ("--dumps", log)]
    assert sledger("run", *logs, "--out", tmp_path).stderr == ""
    assert rows(tmp_path, TOTALS) == [TRUE_TOTALS["xdmod"]]


def test_habrok_as_the_centre_dumps_it(tmp_path):
    text = gzip.decompress((CENTRES / "habrok.txt.gz").read_bytes()).decode()
    (tmp_path / "habrok.txt.gz").write_bytes(gzip.compress(text.replace("|", "☃").encode()))
    for name in ("habrok.toml", "habrok-nodes.txt.gz"):
        shutil.copy(CENTRES / name, tmp_path)
    sledger("run", tmp_path / "habrok.toml")
    assert rows(tmp_path / "out", TOTALS) == [TRUE_TOTALS["habrok"]]


@pytest.fixture(scope="module", params=[1, 2, 3])
def incidents(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("incidents")
    subprocess.run([sys.executable, SHARED / "slurm/make-incidents", folder, "--seed", str(request.param)], check=True)
    (folder / "assoc.txt").rename(folder / "dumps/assoc.txt")
    assert sledger("run", folder / "pipeline.toml").stderr == ""
    return folder / "out", json.loads((folder / "truth.json").read_text())


def test_waits_and_arrays_equal_the_truth(incidents):
    out, truth = incidents
    waits = rows(out, "SELECT slurm_id, queued_s, wait_s FROM jobs WHERE start_time IS NOT NULL")
    assert {job: {"wait_s": queued, "since_submit_s": wait} for job, queued, wait in waits} == truth["waits"]["jobs"]
    query = "SELECT array_job_id::TEXT, count(*), histogram(state) FROM jobs WHERE array_job_id IS NOT NULL GROUP BY 1"
    arrays = {array: (tasks, states) for array, tasks, states in rows(out, query)}
    assert arrays == {array: (of["tasks"], of["states"]) for array, of in truth["arrays"].items()}
    query = "SELECT count(*) FROM jobs WHERE slurm_id != array_job_id || '_' || array_task_id"
    assert rows(out, query) == [(0,)]


def test_gpu_use_equals_the_truth(incidents):
    out, truth = incidents
    query = "SELECT slurm_id, gpus, gpu_type, gpu_utilisation, gpu_utilisation_source FROM jobs"
    found = rows(out, query + " WHERE gpus > 0 AND start_time IS NOT NULL")
    assert {job for job, *_ in found} == set(truth["gpu_jobs"])
    for job, gpus, kind, use, source in found:
        true = truth["gpu_jobs"][job]
        assert (gpus, kind, source) == (
            true["gpus"],
            true["type"],
            {"js1": "jobstats"}.get(true["source"], true["source"]),
        )
        assert use == pytest.approx(true["utilisation"], abs=6e-5), job


def test_accounts_and_their_hours_equal_the_truth(incidents):
    out, truth = incidents
    tree = {
        account: (parent, level)
        for account, parent, level in rows(out, "SELECT account, parent, len(ancestors) - 1 FROM accounts")
    }
    assert tree == {account: (of["parent"], of["level"]) for account, of in truth["accounts"].items()}
    query = """SELECT coalesce(sum(cpu_hours), 0), coalesce(sum(gpu_hours), 0), coalesce(sum(billing_hours), 0)
        FROM daily_usage JOIN accounts USING (cluster, account) WHERE list_contains(ancestors, ?)"""
    for account, true in truth["accounts"].items():
        hours = [true["with_descendants"][name] for name in ("cpu_hours", "gpu_hours", "billing_hours")]
        assert rows(out, query, account)[0] == pytest.approx(hours, abs=1e-3), account


def test_the_black_holes_victims_are_on_its_node_with_their_exit_codes(incidents):
    out, truth = incidents
    hole = truth["black_hole"]
    query = """SELECT slurm_id FROM run_nodes
        WHERE node = ? AND start_time BETWEEN ?::TIMESTAMP AND ?::TIMESTAMP AND exit_code + exit_signal > 0"""
    found = rows(out, query, hole["node"], hole["from"], hole["to"])
    assert {job for (job,) in found} == set(hole["job_ids"])
