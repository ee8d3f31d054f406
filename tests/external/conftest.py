"""Tests that need DuckDB, Chromium, the Slurm lab or the reference material. `.ci/run` installs those.

SLEDGER names the binary, and SLEDGER_SHARED the reference material.
"""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("SLEDGER_SHARED", PROJECT.parent / "shared"))
BINARY = Path(os.environ.get("SLEDGER", PROJECT / "target/release/sledger"))
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


def sledger(*words, code=0, **options):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == code, done.stderr
    return done


def lake(out):
    db = duckdb.connect()
    db.execute("SET TimeZone = 'UTC'")
    db.execute((Path(out) / "lake/views.sql").read_text())
    return db


def rows(out, query, *values):
    return lake(out).execute(query, values).fetchall()


def tables(out):
    """Each table's rows, without what tells only of files."""
    db = duckdb.connect()
    db.execute("SET TimeZone = 'UTC'")
    query = "SELECT t::VARCHAR FROM (SELECT COLUMNS(lambda c: c != 'stamp') FROM read_parquet(?)) t ORDER BY 1"
    folders = sorted(path.name for path in (Path(out) / "lake/_current").iterdir() if path.is_dir())
    return {name: db.execute(query, [f"{out}/lake/{name}/*.parquet"]).fetchall() for name in folders}


def make_archive(folder, jobs, seed, *more):
    command = [sys.executable, SHARED / "clustercockpit/make-archive", folder, "--jobs", jobs, "--seed", seed, *more]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    out = tmp_path_factory.mktemp("sample")
    sledger("run", PROJECT / "pipelines/sample.toml", "--out", out)
    return out


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    """The environment of a real, throw-away Slurm."""
    folder, lab = tmp_path_factory.mktemp("lab"), PROJECT / "tests/lab"
    subprocess.run([lab, "up", folder], check=True)
    yield {**os.environ, "PATH": f"{folder}/bin:{BINARY.parent}:{os.environ['PATH']}", "USER": "root"}
    subprocess.run([lab, "down", folder], check=True)


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The environment in which a run meets the faults of `fault.c`."""
    library = tmp_path_factory.mktemp("shim") / "fault.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("fault.c"), "-ldl"], check=True)
    return {**os.environ, "LD_PRELOAD": str(library)}
