"""Runs every example in the docs, page by page, in a fresh copy of the sample with the Slurm lab at hand."""

import re
import shutil
import subprocess
import tomllib

import pytest
from conftest import PROJECT, lake, sledger

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These build, test or measure the project itself. .ci/run does the first two.
OF_THE_PROJECT = ("cargo ", "RUSTFLAGS=", "benches/", "fuzz/", ".ci/")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, slurm):
    text = page.read_text()
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target
    shutil.copytree(PROJECT / "sample-data", tmp_path, dirs_exist_ok=True)
    shutil.copy(PROJECT / "tests/data/planner/batch_config.yaml", tmp_path)
    sledger("run", cwd=tmp_path)
    for language, name, body in BLOCK.findall(text):
        if name:
            (tmp_path / name).write_text(body)
        elif language == "sh" and not body.startswith(OF_THE_PROJECT):
            subprocess.run(["bash", "-euc", body], cwd=tmp_path, env=slurm, check=True, stdin=subprocess.DEVNULL)
        elif language == "toml":
            (tmp_path / "example.toml").write_text(body)
            sledger("run", "example.toml", "--out", "example", cwd=tmp_path)
        elif language == "sql":
            assert lake(tmp_path / "out").execute(body).fetchall(), body


def test_the_files_to_copy_work(tmp_path, slurm):
    nightly = (PROJECT / "pipelines/nightly.toml").read_text()
    (tmp_path / "pipeline.toml").write_text(nightly)
    assert tomllib.loads(nightly)["dumps"] == ["dumps"]
    commands = re.findall(r"\bsledger [a-z]+ /.*", (PROJECT / "pipelines/crontab").read_text())
    commands += re.findall(r"^ExecStart=-?(.*)", (PROJECT / "pipelines/sledger.service").read_text(), re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        command = command.replace("/var/lib/sledger", str(tmp_path)).replace("/usr/local/bin/", "")
        done = subprocess.run(command, shell=True, env=slurm, capture_output=True, text=True, check=True)
        assert done.stdout + done.stderr == ""


def test_the_reports_own_sql_rebuilds_its_ledger(sample):
    report = (sample / "reports/2026-11/sustainability.md").read_text()
    db = lake(sample)
    results = [db.execute(query).fetchall() for query in BLOCK.findall(report)[0][2].split(";")[:-1]]
    by_line = {row[0]: row[3] for row in results[4] if row[0]}
    stated = (sample / "reports/2026-11/ledger.csv").read_text().splitlines()[1].split(",")
    assert (stated[0], float(stated[2])) == ("Jobs", pytest.approx(by_line["jobs"]))


def test_every_table_can_be_queried_when_empty(tmp_path):
    (tmp_path / "pipeline.toml").write_text('out = "it\'s [an] out"')
    sledger("run", cwd=tmp_path)
    db = lake(tmp_path / "it's [an] out")
    views = db.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()
    assert len(views) > 30
    assert all(db.execute(f"FROM {name}").fetchall() == [] for (name,) in views)
