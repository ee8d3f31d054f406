"""Advice and usage on simulated months with planted incidents, and on real centres."""

import json
import os
import subprocess
import sys

import pytest
from conftest import PROJECT, SHARED, rows, sledger

FIRST, LAST = map(int, os.environ.get("SLEDGER_INCIDENTS", "1..6").split(".."))


@pytest.fixture(scope="module", params=range(FIRST, LAST + 1))
def centre(request, tmp_path_factory):
    """Every second one lies across the end of a month."""
    folder = tmp_path_factory.mktemp("advice")
    start = "2026-11-01" if request.param % 2 else "2026-10-17"
    command = [sys.executable, SHARED / "slurm/make-incidents", folder, "--seed", str(request.param), "--start", start]
    subprocess.run(command, check=True)
    (folder / "assoc.txt").rename(folder / "dumps/assoc.txt")
    sledger("run", cwd=folder)
    return folder, json.loads((folder / "truth.json").read_text())


def test_exactly_the_sick_nodes_are_named(centre):
    folder, truth = centre
    keys = {"black_hole": "black_hole", "repeated_failures": "node_fail", "slow": "slow_node"}
    expected = sorted((tag, truth[key]["node"]) for tag, key in keys.items())
    assert rows(folder / "out", "SELECT tag, node FROM node_findings ORDER BY 1") == expected
    actions = (folder / "out/reports/summary.txt").read_text().split("Needs action today\n")[1].splitlines()
    assert [line.split()[1] for line in actions[:3]] == [node for _, node in expected]


def test_victims_and_checkpoints_are_not_blamed(centre):
    folder, truth = centre
    headings = dict(rows(folder / "out", "SELECT slurm_id, waste_heading FROM runs"))
    assert {headings[job] for job in truth["black_hole"]["job_ids"]} == {"lost"}
    assert {headings[job] for job in truth["decoy"]["job_ids"]} == {"failed"}
    timeouts = truth["not_to_contact"]["checkpointer"]["timeout_job_ids"]
    assert {headings[job] for job in timeouts} == {"under-used"}
    query = "SELECT DISTINCT tag FROM findings JOIN jobs USING (run_id) WHERE matched AND list_contains(?, slurm_id)"
    assert rows(folder / "out", query, truth["black_hole"]["job_ids"]) == []
    assert ("memory_overrequest",) not in rows(folder / "out", query, truth["whole_node"]["low_memory_job_ids"])
    assert rows(folder / "out", "SELECT count(*) FROM runs WHERE avoidable_kwh > it_kwh") == [(0,)]


def test_exactly_the_wasters_are_contacted(centre):
    folder, truth = centre
    tags = {"idle_gpu_gpuutil": "idle_gpu", "idle_gpu_js1": "idle_gpu", "serial": "low_cpu_efficiency"}
    expected = {truth["wasters"][key]["user"]: [tag] for key, tag in tags.items()}
    for period in [], ["--period", "2026-11"], ["--period", "2026"]:
        mails = json.loads(sledger("notify", "--json", *period, cwd=folder).stdout)
        assert {mail["user"]: mail["tags"] for mail in mails} == expected
    for listed in (folder / "out/reports/private").glob("contacts-*-users.csv"):
        assert {line.split(",")[0] for line in listed.read_text().splitlines()[1:]} == set(expected)


def test_the_snapshot_shows_one_overloaded_node_and_the_time_down(centre):
    folder, truth = centre
    snapshot = truth["snapshot"]
    assert rows(folder / "out", "SELECT node FROM node_snapshots WHERE overloaded") == [(snapshot["overloaded_node"],)]
    down = rows(folder / "out", "SELECT node, down_hours FROM node_days WHERE down_hours > 0")
    assert down == [(snapshot["down_node"], pytest.approx(snapshot["down_hours"], abs=0.001))]


def test_usage_gives_the_hours_of_each_user_and_account(centre):
    folder, truth = centre
    accounts = truth["accounts"].items()
    for key, flags, expected in [
        ("user", [], truth["users"]),
        ("account", [], {name: account["own"] for name, account in accounts}),
        ("account", ["--tree"], {name: account["with_descendants"] for name, account in accounts}),
    ]:
        found = json.loads(sledger("usage", "--by", key, *flags, "--json", cwd=folder).stdout)
        for hours in "cpu_hours", "gpu_hours", "billing_hours":
            used = {name: sums[hours] for name, sums in expected.items() if sums["cpu_hours"]}
            assert {row[key]: row[hours] for row in found if row["cpu_hours"]} == pytest.approx(used, abs=0.001)


def test_an_array_has_its_tasks_by_state(centre):
    folder, truth = centre
    array, facts = max(truth["arrays"].items(), key=lambda item: len(item[1]["states"]))
    card = sledger("job", array, cwd=folder).stdout
    assert f"{facts['tasks']} tasks" in card
    assert all(f"{count} {state}" in card for state, count in facts["states"].items())


@pytest.mark.parametrize("name", ["eagle", "xdmod", "csd3", "habrok"])
def test_real_centres_get_no_sick_node_and_no_saving_beyond_their_use(name, tmp_path):
    sledger("run", SHARED / f"centres/{name}.toml", "--out", tmp_path)
    assert rows(tmp_path, "SELECT count(*) FILTER (avoidable_kwh > it_kwh), count(*) > 50 FROM runs") == [(0, True)]
    assert rows(tmp_path, "FROM node_findings") == []
    query = "SELECT DISTINCT state FROM findings JOIN jobs USING (run_id) WHERE matched"
    assert rows(tmp_path, query) == [("COMPLETED",)]


def test_plans_are_safe_to_follow():
    pipelines = [SHARED / f"centres/{name}.toml" for name in ("eagle", "xdmod", "csd3")]
    command = [sys.executable, PROJECT / "benches/backtest.py", "--json", *pipelines]
    score = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert score["timed_out"] <= 0.02 * score["advised"]
    assert score["advised"] >= 0.2 * score["later"]
    assert score["freed_minutes"] >= 0.25 * score["requested_minutes"]
