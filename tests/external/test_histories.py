"""Short histories of runs that could lose or double a fact, on data that generators outside the project simulate."""

import itertools
import json
import os
import random
import resource
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, SHARED, make_archive, rows, sledger

BERLIN = 'timezone = "Europe/Berlin"'
ALDER = '[[cluster]]\nname = "alder"\n'
BIRCH = '[[cluster]]\nname = "birch"\n'
HEADER = "JobID|User|Account|State|Start|ElapsedRaw|AllocCPUS|NodeList\n"
BAD_ROW = "1|u1|a|COMPLETED|noon|600|4|n1"


def generate(program, *words):
    command = [sys.executable, SHARED / program, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Site:
    """A folder whose dumps are in `d`."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        (folder / "d").mkdir()

    def sledger(self, *words, **options):
        return sledger(*words, cwd=self.folder, **options)

    def run(self, settings="", *flags, **options):
        (self.folder / "p.toml").write_text(f'dumps = ["d"]\n{settings}\n')
        return self.sledger("run", "p.toml", *flags, **options)

    def dump(self, name, lines):
        (self.folder / "d" / name).write_text("".join(lines))

    def dump_row(self, name, row):
        self.dump(name, [HEADER, row, "\n"])

    def collect(self, *flags):
        generate("slurm/make-centre", self.folder / "d", *flags)

    def archive(self, name, jobs, seed, *flags):
        return make_archive(self.folder / name, jobs, seed, *flags)

    def purge(self, pattern, keep=lambda path: False):
        for path in list(self.folder.glob(pattern)):
            if path.is_file() and not keep(path):
                path.unlink()

    def value(self, query):
        ((value,),) = rows(self.out, query)
        return value

    def count(self, table):
        return self.value(f"SELECT count(*) FROM {table}")

    def jobs_by_cluster(self):
        return dict(rows(self.out, "SELECT cluster, count(*) FROM jobs GROUP BY ALL"))

    def reports(self, out="out"):
        folder = self.folder / out / "reports"
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*.*")}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="module")
def lines():
    """A dump of 800 jobs with their steps."""
    return generate("carbon/make-sacct", "--jobs", 800, "--seed", 1, "--days", 10).splitlines(keepends=True)


@pytest.fixture(scope="module")
def without_cluster(lines):
    return ["|".join(fields[:2] + fields[3:]) for fields in (line.split("|") for line in lines)]


def test_purged_data_files_leave_their_series(site):
    site.archive("a", 10, 1)
    site.run("", "--archive", "a")
    site.purge("a/**/data.json*")
    site.run("", "--archive", "a")
    assert (site.count("samples"), site.count("job_metrics")) == (122, 110)


def test_a_new_zone_keeps_the_jobs_that_only_squeue_saw(site):
    site.collect("--days", 2)
    site.purge("d/*/*sacct*")
    site.run()
    site.run(BERLIN)
    assert site.count("jobs") == 155


def test_a_dump_is_overwritten_on_the_night_that_a_setting_changes(site):
    for night, settings in enumerate(["", BERLIN], start=1):
        time = 1772300000 + night * 100000
        site.dump_row("x", f"{night}|u1|a|COMPLETED|{time}|600|4|n1")
        site.dump("nodes", ["NODELIST|STATE|CPUS\nn1|idle|4\n"])
        os.utime(site.folder / "d/nodes", (time, time))
        site.run(settings)
    assert (site.count("jobs"), site.count("node_snapshots")) == (2, 2)


def test_a_flipped_bit_stops_the_run_once_the_dumps_are_purged(site):
    site.collect("--write", "0:6")
    site.run()
    site.purge("d/**/*")
    site.collect("--write", "6:7")
    chance = random.Random(1)
    files = sorted(site.out.glob("lake/source_runs/alder-2026-03-*.parquet"))
    for _ in range(30):
        file = chance.choice(files)
        right = file.read_bytes()
        wrong = bytearray(right)
        wrong[chance.randrange(len(wrong))] ^= 1 << chance.randrange(8)
        file.write_bytes(wrong)
        message = site.run(code=1).stderr
        assert file.name in message and "backup" in message and "--give-up-damaged" in message
        assert file.name in site.sledger("verify", "--out", "out", code=1).stderr
        assert os.readlink(site.out / "lake/_current") == "_gen/000001"
        file.write_bytes(right)
    files[0].unlink()
    assert "given up" in site.run("", "--give-up-damaged").stderr
    site.sledger("verify", "--out", "out")


def test_a_purged_archive_keeps_the_verdicts_that_need_only_sacct(site):
    site.sledger("demo", "x")
    centre = site.folder / "x"
    sledger("run", cwd=centre)
    query = "SELECT run_id FROM findings WHERE tag = 'low_cpu_efficiency' AND matched ORDER BY 1"
    before = rows(centre / "out", query)
    for folder in centre.glob("job-archive/*/*/"):
        shutil.rmtree(folder)
    (centre / "p.json").write_text('{"idle_gpu_share": 0.1}')
    sledger("run", "--parameters", "p.json", cwd=centre)
    assert len(before) > 100
    assert rows(centre / "out", query) == before


def test_a_month_that_only_sreport_has_stays_between_two_of_the_archive(site):
    site.collect("--cluster", "birch", "--start", "2026-04-01", "--days", 2)
    site.purge("d/**/*", keep=lambda path: "sreport" in path.name)
    site.archive("a", 5, 1)
    site.archive("b", 5, 2, "--start", "2026-06-01")
    site.run("", "--archive", "a")
    site.run("", "--archive", "a", "--archive", "b")
    assert site.value("SELECT round(sum(cpu_hours)) FROM daily_usage WHERE month(day) = 4") == 22606


def test_forget_takes_no_reject_for_a_login_that_is_part_of_a_word(site, lines):
    site.dump("all.txt", lines)
    site.dump_row("x", BAD_ROW)
    site.run(code=3)
    site.sledger("forget", "p.toml", "--user", "art")
    assert site.count("rejects") == 1


def test_the_next_run_finishes_a_forget_that_was_killed(site, lines, shim):
    site.dump("all.txt", lines)
    site.run()
    site.sledger("report", "--user", "u001", "--out", "out")
    subprocess.run(["cp", "-a", site.out, site.folder / "before"], check=True)
    kills_after_the_commit = 0
    for step in itertools.count(1, 7):
        shutil.rmtree(site.out)
        subprocess.run(["cp", "-a", site.folder / "before", site.out], check=True)
        environment = {**shim, "FAULT": "crash", "FAULT_STEP": str(step)}
        command = [BINARY, "forget", "p.toml", "--user", "u001"]
        if subprocess.run(command, cwd=site.folder, env=environment, capture_output=True, check=False).returncode == 0:
            break
        if not (site.out / "lake/_gen/000002").exists():
            continue
        kills_after_the_commit += 1
        site.run()
        every_generation = f"'{site.out}/lake/_gen/*/jobs/*.parquet' WHERE user_name = 'u001'"
        assert site.count(every_generation) == 0
        assert not [path for path, text in site.reports().items() if "u001" in str(path) or b"u001" in text]
    assert kills_after_the_commit > 10


@pytest.mark.parametrize("settings", [BERLIN, BIRCH + 'dumps = ["d"]'])
@pytest.mark.parametrize("fate", ["grows", "is overwritten", "is purged"])
def test_a_new_zone_or_cluster_moves_the_rows_of_every_version(site, lines, settings, fate):
    def run(out, settings):
        top = "" if "dumps" in settings else 'dumps = ["d"]\n'
        (site.folder / "p.toml").write_text(top + settings)
        site.sledger("run", "p.toml", "--out", out)

    site.dump("x", lines[:2000])
    run("out", "")
    if fate == "is purged":
        site.purge("d/x")
    site.dump("y" if fate == "is purged" else "x", lines if fate == "grows" else lines[:1] + lines[1900:])
    run("out", settings)
    site.purge("d/*")
    site.dump("x", lines)
    run("clean", settings)
    query = "SELECT run_id, cluster, start_time::VARCHAR FROM jobs ORDER BY ALL"
    assert site.count("jobs") == 800
    assert rows(site.out, query) == rows(site.folder / "clean", query)


def test_one_row_of_2036_adds_no_years_of_idle_nodes(site, lines):
    site.dump("x", [*lines, lines[1].replace("2025-", "2036-")])
    done = site.run(ALDER + '[[cluster.hardware]]\nnodes = "cn[0001-0032]"\nidle_watts = 190')
    months = dict(rows(site.out, "SELECT strftime(day, '%Y-%m'), sum(co2e_kg) FROM site_ledger GROUP BY ALL"))
    assert set(months) == {"2025-01", "2036-01"}
    assert months["2025-01"] == pytest.approx(2380, rel=0.01)
    assert "years apart" in done.stderr


@pytest.mark.parametrize(("first", "then", "cluster"), [(ALDER, ALDER + BIRCH, "default"), ("", ALDER, "alder")])
def test_a_growing_dump_without_a_cluster_is_of_one_cluster(site, without_cluster, first, then, cluster):
    site.dump("x", without_cluster[:2000])
    site.run(first)
    site.dump("x", without_cluster)
    site.run(then)
    assert site.jobs_by_cluster() == {cluster: 800}


def test_a_node_keeps_the_size_that_it_had(site):
    site.collect("--days", 3)
    site.run()
    site.collect("--days", 1, "--start", "2026-05-01", "--cpus", 128)
    site.run()
    assert site.value("SELECT round(avg(utilisation), 3) FROM node_days WHERE day = '2026-03-02'") == 0.576


def test_a_rule_that_fails_is_named(site, lines):
    terms = [{"x": "job.numNodes // 0 > 1"}]
    rule = {"name": "R", "tag": "broken", "metrics": [], "terms": terms, "output": "x", "template": ""}
    (site.folder / "r.json").write_text(json.dumps(rule))
    site.dump("all.txt", lines)
    said = site.run("", "--rules", "r.json").stderr
    for text in (said, (site.out / "reports/summary.md").read_text()):
        assert [line for line in text.splitlines() if "broken" in line and "777" in line]


def test_each_file_gets_its_own_warning(site, lines):
    without_first_job = lines[:1] + lines[2:]
    site.dump("first", without_first_job[:99])
    assert "d/first" in site.run().stderr
    site.dump("second", without_first_job)
    said = site.run().stderr
    assert "d/second" in said and "d/first" not in said
    summary = (site.out / "reports/summary.md").read_text()
    assert "d/first" in summary and "d/second" in summary


@pytest.mark.parametrize("mistake", ["nodes", "threads"])
def test_a_corrected_cluster_file_takes_effect(site, mistake):
    file = site.archive("a", 10, 1) / "birch/cluster.json"
    right = file.read_text()
    wrong = json.loads(right.replace("00481-00512", "00481-00999") if mistake == "nodes" else right)
    for sub_cluster in wrong["subClusters"] if mistake == "threads" else []:
        threads = sub_cluster["topology"]["node"]
        del threads[len(threads) // 2 :]
        sub_cluster["coresPerSocket"] //= 2
    file.write_text(json.dumps(wrong))
    site.run("", "--archive", "a")
    query = "SELECT count(*), sum(cpus) FROM nodes"
    mistaken = rows(site.out, query)
    file.write_text(right)
    site.run("", "--archive", "a")
    site.run("", "--archive", "a", "--out", "clean")
    assert site.count("nodes WHERE cluster = 'birch'") == 512 and rows(site.out, query) != mistaken
    for table in ("nodes", "node_days"):
        assert rows(site.out, f"FROM {table} ORDER BY ALL") == rows(site.folder / "clean", f"FROM {table} ORDER BY ALL")


def test_a_bad_row_reaches_the_reports_of_earlier_months(site, lines):
    site.dump("all.txt", lines)
    site.run()
    site.dump_row("x", BAD_ROW)
    site.run(code=3)
    site.run("", "--out", "clean", code=3)
    assert site.reports() == site.reports("clean")


def test_a_dry_run_lists_the_reports_that_the_run_writes(site, lines):
    def pages_written(action):
        before = {path: path.stat().st_mtime_ns for path in site.out.rglob("reports/**/*.html")}
        action()
        return {path for path in site.out.rglob("reports/**/*.html") if path.stat().st_mtime_ns != before.get(path)}

    settings = 'organisation = "Example"'
    site.dump("all.txt", lines)
    site.run()
    for removed in (None, site.out / "reports/2025-01/sustainability.html"):
        if removed:
            removed.unlink()
        listed = site.run(settings, "--dry-run").stdout
        written = pages_written(lambda: site.run(settings))
        assert written and all(str(path.relative_to(site.out)) in listed for path in written)
    assert "Nothing to do" in site.run(settings, "--dry-run").stdout


@pytest.mark.parametrize("flags", [[], ["--full"]])
@pytest.mark.parametrize("table", ["queue_snapshots", "source_queue", "source_runs"])
def test_a_lost_file_is_made_again_from_its_inputs(site, table, flags):
    site.collect()
    site.run()
    count = site.count(table)
    site.purge(f"out/lake/{table}/alder-2026-03-01-*")
    assert site.count(table) < count
    assert "made again" in site.run("", *flags).stderr
    assert site.count(table) == count
    site.sledger("verify", "--out", "out")


def test_a_copy_without_links_is_repaired(site, lines):
    site.dump("all.txt", lines)
    site.run()
    subprocess.run(["cp", "-rL", "out", "copy"], cwd=site.folder, check=True)
    site.run("", "--out", "copy")
    site.sledger("verify", "--out", "copy")
    assert (site.folder / "copy/lake/jobs").is_symlink()
    assert rows(site.folder / "copy", "SELECT count(*) FROM jobs") == [(800,)]


def test_a_row_of_a_million_hosts_is_refused_alone(site, lines):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4_000_000 << 10, 4_000_000 << 10))

    site.dump("all.txt", lines)
    site.dump_row("x", "1|u1|a|COMPLETED|1735800000|600|4|r[1-999]n[1-1000]")
    assert "d/x:2" in site.run(code=3, preexec_fn=cap).stderr
    assert site.count("jobs") == 800


def test_no_report_holds_a_terminal_escape(site):
    site.dump_row("x", "1|u1|a\x1b[2Jb|COMPLETED|1735800000|600|4|n1")
    site.run()
    reports = site.reports()
    assert [path for path, text in reports.items() if b"[2Jb" in text]
    assert not [path for path, text in reports.items() if b"\x1b" in text]


def test_a_dump_that_is_corrected_in_place_takes_effect(site):
    for cpus in (8, 4):
        site.dump_row("x", f"1|u1|a|COMPLETED|1772400000|3600|{cpus}|n1")
        site.run()
    assert rows(site.out, "SELECT cpus FROM jobs") == [(4,)]
    assert site.value("SELECT sum(cpu_hours) FROM daily_usage") == 4


def test_forgetting_an_input_takes_back_what_it_alone_said(site, lines):
    site.dump("right", lines[:2000])
    site.run("", "--out", "clean")
    site.dump("wrong", lines[:1] + lines[1000:])
    site.run()
    site.sledger("forget", "p.toml", "--input", "d/wrong")
    site.run()
    assert site.reports() == site.reports("clean")
    site.dump("wrong", lines)
    site.run()
    assert site.count("jobs") == 800
