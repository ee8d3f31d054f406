#!/usr/bin/env python3
"""Measures how the cost of `sledger run` grows with the jobs, the nodes and the age of a lake.

The dumps come from a generator outside the project, which writes what `sledger collect` would have saved.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compare import Cost, measure, row

MONTH_DAYS = 30


@dataclass(frozen=True)
class Centre:
    nodes: int
    days: int
    jobs_a_day: int
    snapshots_a_day: int = 0
    long_job: bool = False

    def flags(self) -> list[str]:
        flags = [f"--nodes={self.nodes}", f"--days={self.days}", f"--jobs={self.jobs_a_day}"]
        flags.append(f"--snapshots={self.snapshots_a_day}")
        if self.long_job:
            flags.append("--long-job")
        return flags


class Bench:
    def __init__(self, sledger: Path, generator: Path, data: Path, work: Path, repeats: int) -> None:
        self.sledger = sledger
        self.generator = generator
        self.data = data
        self.out = work / "out"
        self.saved = work / "saved"
        self.repeats = repeats

    def dumps(self, centre: Centre, first_day: int, end_day: int) -> Path:
        """The folder with the dumps of these days. It is written once and kept."""
        flags = [*centre.flags(), f"--write={first_day}:{end_day}"]
        folder = self.data / "".join(flags).replace("--", "_").replace(":", "-")
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            subprocess.run([sys.executable, self.generator, unfinished, *flags], check=True, capture_output=True)
            unfinished.rename(folder)
        return folder

    def median(self, once: Callable[[], Cost]) -> Cost:
        costs = sorted(once() for _ in range(self.repeats))
        return costs[self.repeats // 2]

    def run(self, *folders: Path) -> Cost:
        flags = [f"--dumps={folder}" for folder in folders]
        return measure([self.sledger, "run", "--out", self.out, *flags])

    def load(self, *folders: Path) -> Cost:
        shutil.rmtree(self.out, ignore_errors=True)
        return self.run(*folders)

    def last_month(self, centre: Centre) -> Cost:
        """Loads the centre's last 30 days into an empty lake."""
        last_day = centre.days - 1
        earlier = self.dumps(centre, centre.days - MONTH_DAYS, last_day)
        last = self.dumps(centre, last_day, centre.days)
        return self.median(lambda: self.load(earlier, last))

    def last_night(self, centre: Centre) -> Cost:
        """Adds the centre's last day to a lake that holds all days before it."""
        last_day = centre.days - 1
        earlier = self.dumps(centre, 0, last_day)
        last = self.dumps(centre, last_day, centre.days)
        self.load(earlier)
        shutil.rmtree(self.saved, ignore_errors=True)
        self.out.rename(self.saved)

        def once() -> Cost:
            shutil.rmtree(self.out, ignore_errors=True)
            subprocess.run(["cp", "-a", self.saved, self.out], check=True)
            os.sync()
            return self.run(earlier, last)

        return self.median(once)

    def night_beside(self, work: str, centre: Centre, month: Cost) -> None:
        night = self.last_night(centre)
        row(work, night, f"loading its month, {month.cpu:.2f} s", f"{100 * night.cpu / month.cpu:.0f} %")

    def jobs(self) -> None:
        small_centre = Centre(nodes=400, days=MONTH_DAYS, jobs_a_day=3_400)
        large_centre = Centre(nodes=400, days=MONTH_DAYS, jobs_a_day=34_000)
        small = self.last_month(small_centre)
        row("A month of 3,400 jobs a day on 400 nodes", small, "", "")
        self.night_beside("Its last night", small_centre, small)
        large = self.last_month(large_centre)
        row("A month of 34,000 jobs a day", large, "the memory of the first row", f"{large.mib / small.mib:.2f}")
        self.night_beside("Its last night", large_centre, large)

    def millions(self) -> None:
        month = self.last_month(Centre(nodes=1_200, days=MONTH_DAYS, jobs_a_day=105_000))
        row("A month of 105,000 jobs a day on 1,200 nodes", month, "", "")

    def year(self) -> None:
        for nodes, jobs_a_day in [(400, 3_400), (16, 300)]:
            for long_job in (False, True):
                centre = Centre(nodes=nodes, days=360, jobs_a_day=jobs_a_day, long_job=long_job)
                work = "The same, with a job that has run all year"
                if not long_job:
                    work = f"The 360th night of {jobs_a_day:,} jobs a day on {nodes} nodes"
                self.night_beside(work, centre, self.last_month(centre))

    def snapshots(self) -> None:
        def day_of(nodes: int) -> Cost:
            dumps = self.dumps(Centre(nodes=nodes, days=1, jobs_a_day=100, snapshots_a_day=288), 0, 1)
            return self.median(lambda: self.load(dumps))

        small = day_of(300)
        row("A day of 288 snapshots of 300 nodes", small, "", "")
        large = day_of(3_000)
        row("The same of 3,000 nodes", large, "the CPU of the row above", f"{large.cpu / small.cpu:.1f}")

    def nothing_new(self) -> None:
        centre = Centre(nodes=8, days=1_825, jobs_a_day=20, snapshots_a_day=12)
        dumps = self.dumps(centre, 0, centre.days)
        self.load(dumps)
        own = self.median(lambda: self.run(dumps))
        find = self.median(lambda: measure(["find", dumps, "-type", "f", "-printf", "%s %T@\n"]))
        row("Nothing new after five years", own, f"`find` calling stat, {find.cpu:.2f} s", f"{own.cpu / find.cpu:.1f}")


GROUPS: dict[str, Callable[[Bench], None]] = {
    "jobs": Bench.jobs,
    "millions": Bench.millions,
    "year": Bench.year,
    "snapshots": Bench.snapshots,
    "nothing-new": Bench.nothing_new,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="the program `make-centre`")
    parser.add_argument("--sledger", type=Path, default=Path("target/release/sledger"), help="the binary")
    parser.add_argument("--data", type=Path, help="a folder that keeps the generated dumps for the next time")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the median is taken")
    parser.add_argument("--only", choices=GROUPS, action="append", help="one group of rows")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        bench = Bench(args.sledger.resolve(), args.generator, args.data or work, work, args.repeats)
        print("| Work | CPU (s) | Memory (MiB) | Beside | Ratio |\n|---|--:|--:|---|--:|")
        for group in args.only or GROUPS:
            GROUPS[group](bench)


if __name__ == "__main__":
    main()
