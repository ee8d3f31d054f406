#!/usr/bin/env python3
"""Tests `sledger plan --from-history` on a centre's own past, and prints a table.

Each user's job name is cut at its median submission. The plan sees the runs that had ended by then. A later completed
job of the same partition and node count is advised if the plan cuts its time or its memory.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from dataclasses import asdict, dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb

BINARY = os.environ.get("SLEDGER", str(Path(__file__).resolve().parent.parent / "target/release/sledger"))
MIB = 2**20
LEAST_RUNS = 5
RUNS = """
SELECT user_name, name, epoch(coalesce(submit_time, start_time)), epoch(start_time), epoch(end_time), state, elapsed_s,
  time_limit_s, partition, nodes, cpus, memory_bytes, peak_memory_bytes
FROM jobs WHERE start_time IS NOT NULL AND name IS NOT NULL AND user_name IS NOT NULL ORDER BY 1, 2, 3
"""
HEADER = "JobID|JobName|State|Start|End|ElapsedRaw|TimelimitRaw|Partition|NNodes|AllocCPUS|ReqMem|NTasks|MaxRSS"


@dataclass
class Run:
    user: str
    name: str
    submit: float
    start: float
    end: float | None
    state: str
    elapsed_s: int
    limit_s: int | None
    partition: str | None
    nodes: int | None
    cpus: int | None
    memory_bytes: int | None
    peak_bytes: int | None

    def dump_rows(self, number: int, name: str) -> list[str]:
        limit = self.limit_s and self.limit_s // 60
        memory = self.memory_bytes and f"{self.memory_bytes // MIB}M"
        times = [int(self.start), int(self.end or 0), self.elapsed_s]
        rows: list[list[object]] = [
            [number, name, self.state, *times, limit, self.partition, self.nodes, self.cpus, memory, None, None]
        ]
        if self.peak_bytes:
            peak = f"{self.peak_bytes // 1024}K"
            rows.append([f"{number}.0", name, self.state, *times, None, None, self.nodes, self.cpus, None, 1, peak])
        return ["|".join("" if cell is None else str(cell) for cell in row) for row in rows]


@dataclass
class Score:
    later: int = 0
    advised: int = 0
    timed_out: int = 0
    out_of_memory: int = 0
    requested_minutes: float = 0
    freed_minutes: float = 0

    def add_run(self, run: Run, plan: dict[str, Any]) -> None:
        if run.state != "COMPLETED" or (run.partition, run.nodes or 1) != (plan["system"], plan["nodes"]):
            return
        self.later += 1
        requested_minutes = (run.limit_s or 0) / 60
        planned_bytes = (plan["memory_mib"] or math.inf) * MIB * plan["nodes"]
        cuts_time = plan["runtime_min"] < requested_minutes
        cuts_memory = planned_bytes < (run.memory_bytes or 0)
        if not cuts_time and not cuts_memory:
            return
        self.advised += 1
        self.timed_out += cuts_time and run.elapsed_s > 60 * plan["runtime_min"]
        self.out_of_memory += cuts_memory and (run.peak_bytes or 0) > planned_bytes
        self.requested_minutes += requested_minutes
        self.freed_minutes += max(0, requested_minutes - plan["runtime_min"])

    def add(self, other: "Score") -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))

    def row(self, name: str) -> str:
        freed = self.freed_minutes / max(1, self.requested_minutes)
        return f"| {name} | {self.later} | {self.advised} | {self.timed_out} | {self.out_of_memory} | {freed:.0%} |"


def sledger(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BINARY, *words], capture_output=True, text=True, check=False)


def runs_of(pipeline: Path, out: Path) -> list[Run]:
    sledger("run", pipeline, "--out", out).check_returncode()
    db = duckdb.connect()
    db.execute((out / "lake/views.sql").read_text())
    return [Run(*row) for row in db.execute(RUNS).fetchall()]


def backtest(pipeline: Path, work: Path) -> Score:
    dump = [HEADER]
    later: dict[str, list[Run]] = {}
    for _, group in groupby(runs_of(pipeline, work / "whole"), lambda run: (run.user, run.name)):
        runs = list(group)
        cut = statistics.median(run.submit for run in runs)
        history = [run for run in runs if run.end is not None and run.end <= cut]
        if len(history) >= LEAST_RUNS:
            name = f"job{len(later)}"
            later[name] = [run for run in runs if run.submit > cut]
            for run in history:
                dump += run.dump_rows(len(dump), name)
    (work / "history.txt").write_text("\n".join(dump) + "\n")
    sledger("run", "--dumps", work / "history.txt", "--out", work / "history").check_returncode()

    score = Score()
    for name, runs in later.items():
        plan = sledger("plan", "--from-history", name, "--out", work / "history", "--json")
        if "too few runs" not in plan.stderr:
            for run in runs:
                score.add_run(run, json.loads(plan.stdout))
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", type=Path, nargs="+", metavar="PIPELINE")
    parser.add_argument("--json", action="store_true", help="print only the pooled counts")
    args = parser.parse_args()
    table = [
        "| Centre | Later jobs | Advised | Timed out | Out of memory | Their time freed |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    pooled = Score()
    for pipeline in args.pipelines:
        with tempfile.TemporaryDirectory() as work:
            score = backtest(pipeline, Path(work))
        table.append(score.row(pipeline.stem))
        pooled.add(score)
    print(json.dumps(asdict(pooled)) if args.json else "\n".join([*table, pooled.row("pooled")]))


if __name__ == "__main__":
    main()
