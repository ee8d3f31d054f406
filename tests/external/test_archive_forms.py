"""Archives that an independent converter has written in SQLite and Parquet, and cc-backend's rules."""

import csv
import json
import subprocess
import sys

import pytest
from conftest import BINARY, SHARED, command, make_archive, rows, sledger, tables

CASES = SHARED / "cases/slurm"
OF_FILES = {"inputs", "source_inputs", "source_runs", "source_node_groups"}
FORMS = ["archive.db", "retained"]


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    make_archive(folder / "files", 40, 5)
    targets = ["--sqlite", "archive.db", "--parquet", "retained", "--max-file-size", "2"]
    converter = SHARED / "clustercockpit/convert-archive"
    subprocess.run([sys.executable, converter, "files", *targets], cwd=folder, check=True)
    for form in ["files", *FORMS]:
        sledger("run", "--archive", folder / form, "--out", folder / f"{form}.out")
    return folder


def facts(out):
    return {name: found for name, found in tables(out).items() if name not in OF_FILES}


def test_sqlite_gives_the_lake_of_the_files(converted):
    assert facts(converted / "archive.db.out") == facts(converted / "files.out")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT run_id, user_name, state, elapsed_s, cpus, gpus, node_list, application FROM jobs",
        "SELECT run_id, metric, min, avg, max, coverage FROM job_metrics",
        "FROM samples",
        "FROM scope_metrics",
    ],
)
def test_parquet_gives_what_it_has_of_that_lake(converted, query):
    expected = rows(converted / "files.out", query + " ORDER BY ALL")
    assert expected
    assert rows(converted / "retained.out", query + " ORDER BY ALL") == expected


@pytest.mark.parametrize("form", FORMS)
def test_a_backfill_shards_the_form(converted, form, slurm, tmp_path):
    (tmp_path / "pipeline.toml").write_text(f"archives = '{converted / form}'")
    words = [BINARY, "submit", "pipeline.toml", "--shards", "2", "--partition", "batch", "--wait"]
    command(slurm, *words, cwd=tmp_path, timeout=180)
    assert tables(tmp_path / "out") == tables(converted / f"{form}.out")


@pytest.mark.parametrize("name", ["energy-power", "tagger-wrong", "tagger-refused", "tagger-hints"])
def test_a_case_gives_cc_backends_value(name, tmp_path):
    with (CASES / "cases.tsv").open() as file:
        cases = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        (case,) = (case for case in cases if case["file"] == name)
    sledger("run", CASES / name / "pipeline.toml", "--out", tmp_path)
    (row,) = rows(tmp_path, case["query"])
    assert (list(row) if len(row) > 1 else row[0]) == json.loads(case["right value"])
