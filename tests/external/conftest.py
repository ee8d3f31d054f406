"""Tests that need DuckDB, Chromium, the Slurm lab or the reference material. `.ci/run` installs those.

SLEDGER names the binary, SLEDGER_SHARED the reference material, and SLEDGER_NEWER_SLURM the folder that
`tests/newer-slurm make` has filled.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("SLEDGER_SHARED", PROJECT.parent / "shared"))
BINARY = Path(os.environ.get("SLEDGER", PROJECT / "target/release/sledger"))
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
LAB = PROJECT / "tests/lab"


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


@pytest.fixture(scope="session", params=["machine's", "newer"])
def start_lab(request, tmp_path_factory):
    """Starts a real, throw-away Slurm of each release, and gives its environment. Keywords go to `lab up`."""
    prefix = []
    if request.param == "newer":
        shared = ["-s", tmp_path_factory.getbasetemp(), "-s", BINARY.parent, "-s", PROJECT]
        prefix = [PROJECT / "tests/newer-slurm", "run", *shared, os.environ["SLEDGER_NEWER_SLURM"]]

    @contextlib.contextmanager
    def start(**settings):
        folder = tmp_path_factory.mktemp("lab")
        subprocess.run([*prefix, LAB, "up", folder], check=True, env={**os.environ, **settings})
        path = f"{folder}/bin:{BINARY.parent}:{os.environ['PATH']}"
        try:
            yield {**os.environ, "PATH": path, "USER": "root", "SLURM_LAB_DIR": str(folder)}
        finally:
            subprocess.run([LAB, "down", folder], check=True)

    return start


@pytest.fixture(scope="session")
def slurm(start_lab):
    with start_lab() as environment:
        yield environment


def command(slurm, *words, **options):
    return subprocess.run(words, env=slurm, check=True, capture_output=True, text=True, **options).stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def submit(slurm, user, name, script, *options):
    words = ["sbatch", "--parsable", "-o", "/dev/null", "-D", "/tmp", "-J", name, *options, "--wrap", script]
    return command({**slurm, "SLURM_LAB_USER": user}, *words).split(";")[0]


def wait_for_state(slurm, job, state):
    wait_until(lambda: command(slurm, "sacct", "-X", "-n", "-P", "-o", "State", "-j", job).startswith(state))


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The environment in which a run meets the faults of `fault.c`."""
    library = tmp_path_factory.mktemp("shim") / "fault.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("fault.c"), "-ldl"], check=True)
    return {**os.environ, "LD_PRELOAD": str(library)}
