"""Small dumps, each with one oddity of a real centre and its right value."""

import csv
import json

import pytest
from conftest import PROJECT, rows, sledger

CASES = PROJECT / "tests/data/cases"


def cases():
    with (CASES / "cases.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["input"])
def test_a_case_gives_its_right_value(case, tmp_path):
    source = CASES / case["input"]
    pipeline = source / "pipeline.toml"
    if not pipeline.exists():
        pipeline = tmp_path / "pipeline.toml"
        name = "" if case["input"].startswith("slurm") else "name = 'c'"
        pipeline.write_text(f"[[cluster]]\n{name}\ndumps = ['{source}']")
    done = sledger("run", pipeline, "--out", tmp_path / "out", code=int(case["exit code"]))
    (row,) = rows(tmp_path / "out", case["query"])
    assert (list(row) if len(row) > 1 else row[0]) == json.loads(case["right value"])
    assert case["message"] in done.stderr if case["message"] else done.stderr == ""
