"""After any crash, DuckDB sees the old lake or the new one, and the next run ends in the right one."""

import gzip
import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import duckdb
import pytest
from conftest import BINARY, PROJECT, rows, sledger, tables

HEADER = "JobID|User|State|Start|End|AllocCPUS\n"


def add_night(site, number):
    (site / "dumps").mkdir(exist_ok=True)
    row = f"{number}|u|COMPLETED|2026-03-02T00:00:00|2026-03-02T01:00:00|1\n"
    (site / f"dumps/{number}.txt").write_text(HEADER + row)


def state(out):
    """The number of jobs, by four tables that must always agree."""
    query = f"""SELECT (SELECT count(*) FROM '{out}/lake/jobs/*.parquet'),
        (SELECT count(*) FROM '{out}/lake/job_carbon/*.parquet'), (SELECT count(*) FROM '{out}/lake/inputs/*.parquet'),
        (SELECT sum(cpu_hours)::BIGINT FROM '{out}/lake/daily_usage/*.parquet')"""
    (count,) = set(duckdb.execute(query).fetchone())
    return count


def listing(out):
    """File names hold a hash of the content, so equal listings are equal lakes."""
    lake = sorted(path.resolve().parts[-2:] for path in out.glob("lake/_current/*/*"))
    return lake, {path.relative_to(out): path.read_bytes() for path in out.glob("reports/**/[!.]*.*")}


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)


@pytest.fixture
def site(tmp_path):
    """A lake of four jobs, old enough to be pruned, with a fifth waiting. `new` is what it should become."""
    (tmp_path / "pipeline.toml").write_text("dumps = ['dumps']")
    for night in range(1, 5):
        add_night(tmp_path, night)
        sledger("run", cwd=tmp_path)
    add_night(tmp_path, 5)
    copy(tmp_path / "out", tmp_path / "old")
    copy(tmp_path / "out", tmp_path / "new")
    sledger("run", "pipeline.toml", "--out", "new", cwd=tmp_path)
    return tmp_path


def recovers(site):
    out = site / "out"
    lake, reports = listing(out)
    (old_lake, old_reports), (new_lake, new_reports) = listing(site / "old"), listing(site / "new")
    assert lake in (old_lake, new_lake) and state(out) == (4 if lake == old_lake else 5)
    assert all(content in (old_reports.get(name), new_reports[name]) for name, content in reports.items())
    sledger("run", cwd=site)
    assert listing(out) == (new_lake, new_reports)


@pytest.mark.parametrize("fault", ["crash", "fail"])
def test_a_fault_at_every_step(site, shim, fault):
    for step in itertools.count(1):
        copy(site / "old", site / "out")
        environment = {**shim, "FAULT": fault, "FAULT_STEP": str(step)}
        done = subprocess.run([BINARY, "run"], cwd=site, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode in ((0, 137) if fault == "crash" else (0, 1)), done.stderr
        recovers(site)
        # A run survives some failures, such as those of pruning, so only a run that met no fault is the last.
        if "<fault>" not in done.stderr:
            break
    assert done.returncode == 0 and step > 200


def test_a_migration_that_is_killed_at_any_step(tmp_path, shim):
    """SLEDGER_STRIDE=1 tries every step, which takes some minutes."""
    site, out = tmp_path / "site", tmp_path / "site/out"
    shutil.copytree(PROJECT / "tests/data/lake-purged", site)
    for folder in ("dumps/alder", "dumps/birch", "job-archive"):
        (site / folder).mkdir(parents=True)
    (out / "lake/_current").symlink_to("_gen/000003")
    for table in out.glob("lake/_current/*/"):
        (out / "lake" / table.name).symlink_to(f"_current/{table.name}")
    copy(out, tmp_path / "old")
    old_lake, old_reports = listing(out)
    closed = {name: content for name, content in old_reports.items() if "2026-11" in name.parts}
    sledger("run", cwd=site)
    migrated = listing(out)

    for step in itertools.count(1, int(os.environ.get("SLEDGER_STRIDE", "7"))):
        copy(tmp_path / "old", out)
        environment = {**shim, "FAULT": "crash", "FAULT_STEP": str(step)}
        done = subprocess.run([BINARY, "run"], cwd=site, env=environment, capture_output=True, check=False)
        lake, reports = listing(out)
        assert lake in (old_lake, migrated[0]) and closed.items() <= reports.items()
        sledger("run", cwd=site)
        assert listing(out) == migrated
        if done.returncode == 0:
            break
    assert step > 200 and len(closed) > 30


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_signals_at_random_instants(site, number):
    copy(site / "old", site / "out")
    start = time.monotonic()
    sledger("run", cwd=site)
    length, instants, codes = time.monotonic() - start, random.Random(1), set()
    for _ in range(40):
        copy(site / "old", site / "out")
        child = subprocess.Popen([BINARY, "run"], cwd=site, stderr=subprocess.DEVNULL)
        time.sleep(instants.random() ** 2 * length)
        child.send_signal(number)
        codes.add(child.wait())
        recovers(site)
    assert {0} != codes <= {0, -number, 128 + number}


def test_a_really_full_disk(site):
    out = site / "out"
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", out], check=True)
    try:
        failures = 0
        for free in range(0, 400_000, 20_000):
            subprocess.run(f"rm -rf {out}/*; cp -a {site}/old/. {out}", shell=True, check=True)
            (out / "ballast").write_bytes(bytes(shutil.disk_usage(out).free - free))
            done = subprocess.run([BINARY, "run"], cwd=site, capture_output=True, text=True, check=False)
            assert done.returncode == 0 or (done.returncode == 1 and "No space left" in done.stderr), done.stderr
            failures += done.returncode
            (out / "ballast").unlink()
            recovers(site)
        assert failures >= 3
    finally:
        subprocess.run(["umount", out], check=True)


@pytest.mark.parametrize("generations", [1, 6])
def test_a_stalled_writer_loses_the_race(site, shim, generations):
    stalled = subprocess.Popen([BINARY, "run"], cwd=site, env={**shim, "FAULT": "stall"}, stderr=subprocess.DEVNULL)
    os.waitpid(stalled.pid, os.WUNTRACED)
    assert f"pid {stalled.pid}" in sledger("run", cwd=site, code=11).stderr
    # As on a file system that does not honour the lock.
    (site / "out/lake/_lock").unlink()
    for night in range(6, 6 + generations):
        add_night(site, night)
        sledger("run", cwd=site)
    stalled.send_signal(signal.SIGCONT)
    assert (stalled.wait(), state(site / "out")) == (11, 5 + generations)
    sledger("verify", cwd=site)


def test_a_reader_never_gets_a_wrong_answer(site):
    query, answers = f"SELECT count(*), sum(job_id), max(job_id) FROM '{site}/out/lake/jobs/*.parquet'", 0
    for night in range(6, 206):
        # Each night changes one of several files.
        row = f"{night}|u|COMPLETED|2026-0{night % 4 + 1}-02T00:00:00|2026-0{night % 4 + 1}-02T01:00:00|1\n"
        (site / f"dumps/{night}.txt").write_text(HEADER + row)
        writer = subprocess.Popen([BINARY, "run"], cwd=site)
        while writer.poll() is None:
            try:
                count, total, last = duckdb.execute(query).fetchone()
            except duckdb.IOException:
                continue
            assert (count, total) == (last, last * (last + 1) // 2)
            answers += 1
        assert writer.returncode == 0
    assert answers > 40


def test_limits_hold_under_a_cap_on_memory(tmp_path):
    sledger("demo", tmp_path / "site", "--jobs", "40", "--days", "4", "--archived", "12")
    bomb, *huge = sorted(tmp_path.glob("site/job-archive/*/*/*/*/data.json.gz"))[:6]
    with gzip.open(bomb, "wb", compresslevel=1) as file:
        for _ in range(2100):
            file.write(b" " * (1 << 20))
    for path in huge:
        text = gzip.decompress(path.read_bytes()).replace(b"{", b'{"pad":{"x":[' + b"12.34," * 30_000_000 + b"1]},", 1)
        path.write_bytes(gzip.compress(text, compresslevel=1))

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1536 << 20, 1536 << 20))

    done = sledger("run", "--threads", "8", cwd=tmp_path / "site", code=3, preexec_fn=cap)
    assert str(bomb) in done.stderr and "2 GiB" in done.stderr
    assert rows(tmp_path / "site/out", "SELECT count(DISTINCT run_id) FROM job_metrics") == [(11,)]
    assert len(tables(tmp_path / "site/out")["rejects"]) == 1
