"""The power model against the readings of a real machine, and against published servers."""

import csv
import gzip
import hashlib
import shutil
import statistics

import pytest
from conftest import SHARED, rows, sledger

CENTRES = SHARED / "centres"


def score(folder, is_blanked):
    """Runs Kestrel without some readings. Gives the total's error, a job's median error, and the share in range."""
    header, *lines = gzip.decompress((CENTRES / "kestrel.txt.gz").read_bytes()).decode().splitlines()
    column = header.split("|").index("ConsumedEnergyRaw")
    true_kwh, kept = {}, [header]
    for line in lines:
        cells = line.split("|")
        if is_blanked(cells[0]):
            true_kwh[cells[0]] = int(cells[column]) / 3.6e6
            cells[column] = "0"
        kept.append("|".join(cells))
    (folder / "kestrel.txt.gz").write_bytes(gzip.compress("\n".join([*kept, ""]).encode(), 1))
    shutil.copy(CENTRES / "kestrel.toml", folder)
    sledger("run", folder / "kestrel.toml")
    found = rows(folder / "out", "SELECT job_id::TEXT, it_kwh, low_kwh, high_kwh FROM job_carbon")
    jobs = [(true_kwh[job], *figures) for job, *figures in found if true_kwh.get(job)]
    total = sum(kwh for _, kwh, _, _ in jobs) / sum(true for true, *_ in jobs) - 1
    median = statistics.median(abs(kwh / true - 1) for true, kwh, _, _ in jobs)
    inside = statistics.fmean(low <= true <= high for true, _, low, high in jobs)
    print(f"total {total:+.1%}, median {median:.0%}, inside {inside:.0%}")
    return total, inside, max(high / low for _, _, low, high in jobs if low)


def test_a_fit_on_half_of_kestrel_gives_the_other_half(tmp_path):
    total, inside, _ = score(tmp_path, lambda job: hashlib.sha256(job.encode()).digest()[0] % 2 == 0)
    assert abs(total) <= 0.05
    assert 0.80 <= inside <= 0.99


def test_typical_figures_give_kestrel(tmp_path):
    total, inside, widest = score(tmp_path, lambda _: True)
    assert abs(total) <= 0.35
    assert inside >= 0.80
    assert widest <= 4


def test_typical_figures_hold_most_published_servers(tmp_path):
    with (CENTRES / "specpower.csv").open() as file:
        servers = [row for row in csv.DictReader(file) if int(row["year"]) >= 2016]
    hardware = "".join(
        f"[[cluster.hardware]]\nnodes = 'n{at}'\ncpus = {row['cores']}\n" for at, row in enumerate(servers)
    )
    (tmp_path / "pipeline.toml").write_text(f"[[cluster]]\nname = 'c'\ndumps = ['jobs.txt']\n{hardware}")
    jobs = "".join(
        f"{at + 1}|2025-03-01T00:00:00|2025-03-01T01:00:00|n{at}|{row['cores']}\n" for at, row in enumerate(servers)
    )
    (tmp_path / "jobs.txt").write_text(f"JobID|Start|End|NodeList|AllocCPUS\n{jobs}")
    sledger("run", tmp_path / "pipeline.toml")
    found = rows(tmp_path / "out", "SELECT it_kwh, low_kwh, high_kwh FROM job_carbon ORDER BY job_id")
    pairs = [(float(row["full_load_watts"]) / 1000, *kwh) for row, kwh in zip(servers, found, strict=True)]
    inside = statistics.fmean(low <= true <= high for true, _, low, high in pairs)
    print(f"inside {inside:.0%}, median error {statistics.median(abs(kwh / true - 1) for true, kwh, *_ in pairs):.0%}")
    assert statistics.median(kwh / true for true, kwh, *_ in pairs) == pytest.approx(1, abs=0.1)
    assert inside >= 0.80
