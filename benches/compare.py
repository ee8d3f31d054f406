#!/usr/bin/env python3
"""Measures whole sledger processes beside gzip, DuckDB, find and prule, and prints a table of ratios.

Any input that is not given is made by `sledger demo`.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
CONFORMANCE = PROJECT / "tests/data/conformance"
RULES, PARAMETERS = CONFORMANCE / "rules.json", CONFORMANCE / "parameters.json"
# Python's start and DuckDB's import are left out of its time.
DUCKDB = """
import duckdb, sys, time
db = duckdb.connect(config={"threads": 1})
db.execute("SET enable_progress_bar = false")
before = time.process_time()
values = {"dump": sys.argv[1], "copy": sys.argv[2], "none": ["", "Unknown", "None"]}
db.execute("COPY (FROM read_csv($dump, delim='|', quote='', nullstr=$none)) TO $copy", values)
print(time.process_time() - before)
"""
Command = Sequence[str | Path]


@dataclass(order=True)
class Cost:
    cpu: float
    wall: float
    mib: float


Side = Callable[[], Cost]


def measure(command: Command, cwd: Path | None = None) -> Cost:
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=cwd)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024)


def row(work: str, own: Cost, beside: str, ratio: str) -> None:
    print(f"| {work} | {own.cpu:.2f} | {own.mib:.0f} | {beside} | {ratio} |", flush=True)


def json_bytes(archive: Path) -> int:
    sizes = (int.from_bytes(file.read_bytes()[-4:], "little") for file in archive.rglob("data.json.gz"))
    return sum(sizes)


class Bench:
    def __init__(self, sledger: Path, work: Path, repeats: int) -> None:
        self.sledger, self.work, self.repeats = sledger, work, repeats
        self.out = work / "out"

    def least_in_turn(self, sides: Sequence[Side]) -> list[Cost]:
        """Taken in turn, so that a slow spell of the machine meets all sides."""
        rounds = [[side() for side in sides] for _ in range(self.repeats)]
        return [min(costs) for costs in zip(*rounds, strict=True)]

    def least(self, side: Side) -> Cost:
        return self.least_in_turn([side])[0]

    def night(self, *flags: str | Path) -> Cost:
        return measure([self.sledger, "run", "--out", self.out, *flags])

    def first_run_of(self, *flags: str | Path) -> Side:
        def once() -> Cost:
            shutil.rmtree(self.out, ignore_errors=True)
            return self.night(*flags)

        return once

    def first_run(self, *flags: str | Path) -> Cost:
        return self.least(self.first_run_of(*flags))

    def demo(self, name: str, *flags: str) -> Path:
        subprocess.run([self.sledger, "demo", self.work / name, *flags], check=True)
        return self.work / name

    def demo_archive(self, jobs: int, days: int) -> Path:
        size = ["--jobs", str(jobs), "--archived", str(jobs), "--days", str(days)]
        return self.demo(f"archive-{jobs}", *size, "--per-core") / "job-archive"

    def demo_dump(self, jobs: int, days: int) -> Path:
        centre = self.demo(f"sacct-{jobs}", "--jobs", str(jobs), "--archived", "0", "--days", str(days))
        with (centre / "sacct.txt").open("wb") as dump:
            for index, part in enumerate(sorted(centre.glob("dumps/*/*sacct.txt.gz"))):
                dump.writelines(gzip.decompress(part.read_bytes()).splitlines(keepends=True)[min(index, 1) :])
        return centre / "sacct.txt"

    def archives(self, archive: Path, large: Path, prule: Path | None) -> None:
        flags: list[str | Path] = ["--rules", RULES, "--parameters", PARAMETERS]
        files = sorted(archive.rglob("*.gz"))
        own, peer = self.least_in_turn(
            [self.first_run_of("--archive", archive, *flags), lambda: measure(["gzip", "-dc", *files])]
        )
        name = f"Archive, {json_bytes(archive) / 1e6:.0f} MB of JSON, 15 conformance rules"
        row(name, own, f"`gzip -dc`, {peer.cpu:.2f} s", f"{own.cpu / peer.cpu:.2f}")
        if prule:
            peer = measure([sys.executable, "-B", "-m", "prule", "--log", "quiet", "--archive", archive, *flags], prule)
            row("The same", own, f"prule, {peer.cpu:.0f} s", f"{peer.cpu / own.cpu:.0f} times faster")
        packed = self.first_run("--archive", archive)
        row("The same archive, built-in pack", packed, "the first row", f"{packed.cpu / own.cpu:.2f}")
        (self.work / "all.toml").write_text("[metrics]\nsamples = 'all'\n")
        whole = self.first_run(self.work / "all.toml", "--archive", archive, *flags)
        row('The first row with `samples = "all"`', whole, "the first row", f"{whole.cpu / own.cpu:.2f}")
        big, times = self.first_run("--archive", large, *flags), json_bytes(large) / json_bytes(archive)
        row(
            f"Archive, {times:.1f} times as large",
            big,
            "the first row, for each byte",
            f"{big.cpu / own.cpu / times:.2f}",
        )
        row("The same", big, f"its wall time on {os.cpu_count()} cores", f"{big.cpu / big.wall:.2f}")
        idle = self.least(lambda: self.night("--archive", large, *flags))
        row("The same, nothing new", idle, "its first run", f"{100 * idle.cpu / big.cpu:.1f} %")

    def forms(self, archive: Path, others: Sequence[Path]) -> None:
        files, *costs = self.least_in_turn([self.first_run_of("--archive", form) for form in (archive, *others)])
        for form, cost in zip(others, costs, strict=True):
            row(f"The archive as `{form.name}`", cost, f"its files, {files.cpu:.2f} s", f"{cost.cpu / files.cpu:.2f}")

    def dumps(self, dump: Path, year: Path) -> None:
        def jobs() -> int:
            manifest = json.loads((self.out / "lake/_current/manifest.json").read_text())
            return sum(file["rows"] for file in manifest["tables"]["jobs"])

        def duckdb() -> Cost:
            command: Command = [sys.executable, "-c", DUCKDB, dump, self.work / "copy.parquet"]
            return Cost(float(subprocess.check_output(command)), 0, 0)

        own, copy = self.least_in_turn([self.first_run_of("--dumps", dump), duckdb])
        count, peer = jobs(), copy.cpu
        row(f"sacct, {count:,} jobs", own, f"DuckDB copying it to Parquet, {peer:.2f} s", f"{own.cpu / peer:.2f}")
        big = self.first_run("--dumps", year)
        each = big.cpu / jobs() / (own.cpu / count)
        row(f"sacct, {jobs():,} jobs over a year", big, "the row above, for each job", f"{each:.2f}")
        row("The same", big, f"its wall time on {os.cpu_count()} cores", f"{big.cpu / big.wall:.2f}")
        question: Command = [self.sledger, "usage", "--out", self.out, "--by", "account,user,month", "--json"]
        usage = self.least(lambda: measure(question))
        row("`usage` on that year, by account, user and month", usage, "its wall time", f"{usage.wall:.2f} s")
        # The last day's rows under new ids.
        with year.open("rb") as lines, (self.work / "day.txt").open("wb") as day:
            day.write(lines.readline())
            lines.seek(-year.stat().st_size // 365, os.SEEK_END)
            rows = lines.readlines()[1:]
            start = next(index for index, line in enumerate(rows) if b"." not in line.split(b"|")[0])
            day.writelines(b"9" + line.replace(b"|", b"|9", 1) for line in rows[start:])
        more = self.night("--dumps", year, "--dumps", self.work / "day.txt")
        row("One more day on top", more, "loading the year", f"{100 * more.cpu / big.cpu:.0f} %")

    def many_jobs(self) -> None:
        archive = self.demo("many", "--jobs", "100020", "--archived", "100000", "--days", "365") / "job-archive"
        shutil.rmtree(self.out)
        self.night("--archive", archive)
        own = self.least(lambda: self.night("--archive", archive))
        peer = self.least(lambda: measure(["find", archive, "-type", "f", "-printf", "%s %T@\n"]))
        row(
            "100,000 archived jobs, nothing new",
            own,
            f"`find` calling stat, {peer.cpu:.2f} s",
            f"{own.cpu / peer.cpu:.2f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, about in {
        "sledger": "the binary; default: a release build of this project",
        "archive": "a job archive of a few hundred jobs",
        "large-archive": "one about ten times as large",
        "dump": "a parsable sacct dump",
        "year-dump": "one of a year, with JobID and JobIDRaw first",
        "prule": "the folder that holds the Python package prule",
    }.items():
        parser.add_argument(f"--{name}", type=lambda path: Path(path).resolve(), help=about)
    parser.add_argument("--repeats", type=int, default=9, help="runs of which the least CPU time is taken")
    parser.add_argument("--form", type=Path, action="append", default=[], help="--archive in SQLite or Parquet")
    parser.add_argument("--only", choices=["archives", "forms", "dumps", "many-jobs"], help="one group of rows")
    args = parser.parse_args()
    if not args.sledger:
        subprocess.run(["cargo", "build", "--release"], cwd=PROJECT, check=True)
    built = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "release/sledger"
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args.sledger or built, Path(work), args.repeats)
        bench.out.mkdir()
        print("| Work | CPU (s) | Memory (MiB) | Beside | Ratio |\n|---|--:|--:|---|--:|")
        if args.only in (None, "archives"):
            archive = args.archive or bench.demo_archive(300, 14)
            bench.archives(archive, args.large_archive or bench.demo_archive(3000, 140), args.prule)
        if args.only in (None, "forms") and args.archive and args.form:
            bench.forms(args.archive, args.form)
        if args.only in (None, "dumps"):
            bench.dumps(args.dump or bench.demo_dump(100_000, 30), args.year_dump or bench.demo_dump(1_000_000, 365))
        if args.only in (None, "many-jobs"):
            bench.many_jobs()


if __name__ == "__main__":
    main()
