"""Against real files of real centres, and against independent generators and tools."""

import csv
import gzip
import json
import subprocess
import sys

import pytest
from conftest import PROJECT, SHARED, make_archive, rows, sledger

ARCHIVES, CARBON = SHARED / "clustercockpit/public", SHARED / "carbon/public"
CONFORMANCE, CASES = PROJECT / "tests/data/conformance", PROJECT / "tests/data/carbon"
RULES = ["--rules", CONFORMANCE / "rules.json", "--parameters", CONFORMANCE / "parameters.json"]
XDMOD = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,"
    "nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)
SONAR = (
    "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,ElapsedRaw,ExitCode,"
    "Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU,TimelimitRaw,UserCPU,"
    "NodeList,Partition,AllocTRES,Priority,JobName"
)
EXPORTER = "NodeList,AllocMem,Memory,CPUsState,StateLong,Partition,Gres,GresUsed"
HEADERLESS = {
    "xdmod_sacct.txt": f"sacct_columns = '{XDMOD}'",
    "xdmod_sacct_arrays.txt": f"sacct_columns = '{XDMOD}'",
    "sonar_sacct.txt": f"sacct_columns = '{SONAR}'",
    "exporter_sinfo_25.05.txt": f"sinfo_columns = '{EXPORTER}'",
    "exporter_sinfo_25.11.txt": "sinfo_columns = 'Nodes,Partition,Gres,GresUsed'",
}


def tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def run(folder, pipeline):
    (folder / "pipeline.toml").write_text(pipeline)
    sledger("run", cwd=folder)
    return folder / "out"


@pytest.mark.parametrize("root", ["v0", "v0-unit-objects", "v1", "v2", "v3", "meta-only"])
def test_every_public_archive_is_read(root, tmp_path):
    sledger("run", "--archive", ARCHIVES / root, "--out", tmp_path)
    metas = [json.loads(path.read_text()) for path in (ARCHIVES / root).rglob("meta.json")]
    assert sorted(rows(tmp_path, "SELECT elapsed_s FROM runs")) == sorted((meta["duration"],) for meta in metas) != []
    assert rows(tmp_path, "FROM findings WHERE error IS NOT NULL") == []


def test_emmys_statistics_equal_its_meta_json(tmp_path):
    sledger("run", "--archive", ARCHIVES / "v3", "--out", tmp_path)
    stated = json.loads(next((ARCHIVES / "v3/emmy").rglob("meta.json")).read_text())["statistics"]
    found = rows(tmp_path, "SELECT metric, min, avg, max FROM job_metrics WHERE cluster = 'emmy' AND metric != 'ipc'")
    assert len(found) == len(stated) - 1
    for metric, *values in found:
        assert values == pytest.approx([stated[metric][key] for key in ("min", "avg", "max")], abs=0.0051), metric


@pytest.mark.parametrize("row", tsv(SHARED / "slurm/public/SOURCES.tsv"), ids=lambda row: row["file"])
def test_every_public_dump_is_read(row, tmp_path):
    dump = SHARED / "slurm/public" / row["file"]
    out = run(tmp_path, f"[[cluster]]\ndumps = ['{dump}']\n{HEADERLESS.get(row['file'], '')}")
    assert rows(out, "SELECT rows FROM inputs")[0][0] > 0
    assert rows(
        out, "FROM (SELECT cluster FROM jobs UNION SELECT cluster FROM nodes UNION SELECT cluster FROM partitions)"
    )


def test_hardware_counts_all_of_prontos_gpus():
    dumps = (SHARED / "slurm/public").glob("pronto_*")
    found = json.loads(sledger("hardware", "--json", "--dumps", *dumps).stdout)
    assert sum(card["quantity"] for card in found["gpu_info"].values()) == 96


def assert_equals_prule(out, lines):
    query = "SELECT cluster, job_id, epoch(start_time), tag, evaluated, matched, scalar, message FROM findings"
    found = {row[:4]: row[4:] for row in rows(out, query + " JOIN jobs USING (run_id, cluster, job_id)")}
    verdicts = [json.loads(line) for line in lines.splitlines()]
    assert len(verdicts) >= 15
    for one in verdicts:
        scalar = None if one["scalar"] is None else pytest.approx(one["scalar"], rel=1e-9, abs=1e-12)
        key = (one["cluster"], one["job_id"], one["start_time"], one["tag"])
        assert found[key] == (one["evaluated"], one["match"], scalar, one["message"]), key


def test_rules_equal_prule_on_emmy(tmp_path):
    sledger("run", "--archive", ARCHIVES / "v3", "--out", tmp_path, *RULES)
    assert_equals_prule(tmp_path, (SHARED / "rules/conformance/expected-emmy.jsonl").read_text())


@pytest.mark.parametrize("seed", [2, 5])
def test_rules_and_energy_equal_the_references_on_generated_jobs(seed, tmp_path):
    archive = make_archive(tmp_path / "archive", 100, seed)
    sledger("run", "--archive", archive, "--out", tmp_path, *RULES)
    prule = [sys.executable, "-m", "prule", "--archive", archive, "--jobs", "2", "--log", "quiet", *RULES]
    assert_equals_prule(tmp_path, subprocess.check_output(prule, cwd=SHARED / "rules", text=True))
    stated = {}
    for path in archive.rglob("meta.json"):
        meta = json.loads(path.read_text())
        stated |= {
            (meta["cluster"], meta["jobId"], meta["startTime"], name): of for name, of in meta["statistics"].items()
        }
    query = """SELECT cluster, job_id, epoch(start_time), metric, avg
        FROM job_metrics JOIN jobs USING (run_id, cluster, job_id) WHERE coverage = 1"""
    means = rows(tmp_path, query)
    assert means
    for *key, mean in means:
        assert mean == pytest.approx(stated[tuple(key)]["avg"], abs=0.011), key


@pytest.mark.parametrize("rules", ["rules/conformance/attested", *ARCHIVES.glob("tagger/jobclasses*")], ids=str)
def test_other_centres_rule_files_run_unchanged(rules, tmp_path):
    archive = make_archive(tmp_path / "archive", 100, 3)
    found = json.loads(sledger("rules", "test", "--json", "--rules", SHARED / rules, "--archive", archive).stdout)[
        "rules"
    ]
    assert sum(rule["errors"] for rule in found) == 0
    assert sum(rule["matched"] for rule in found) > 0


def score(out, archive):
    """The share of planted pathologies that got their tag, and of healthy jobs that got any."""
    query = """SELECT cluster, job_id, epoch(start_time), list(tag)
        FROM findings JOIN jobs USING (run_id, cluster, job_id) WHERE matched
        AND tag NOT IN ('short_job', 'loose_walltime', 'low_cpu_efficiency', 'memory_overrequest') GROUP BY ALL"""
    found, planted, healthy = {row[:3]: row[3] for row in rows(out, query)}, [], []
    for job in (job for job in tsv(archive.with_suffix(".truth.tsv")) if int(job["duration_s"]) >= 900):
        tags, pathology = found.get((job["cluster"], int(job["job_id"]), int(job["start_time"])), []), job["pathology"]
        if pathology == "none":
            healthy.append(bool(tags))
        elif job["shared"] == "none" or pathology not in ("oversubscription", "memory_leak", "io_heavy"):
            planted.append(pathology in tags)
    print(f"{sum(planted)} of {len(planted)} planted, {sum(healthy)} of {len(healthy)} healthy")
    return sum(planted) / len(planted), sum(healthy) / len(healthy)


def test_the_pack_finds_planted_waste_and_spares_healthy_jobs(tmp_path):
    archive = make_archive(tmp_path / "archive", 3000, 11, "--days", 70)
    sledger("run", "--archive", archive, "--out", tmp_path / "out")
    recall, false_alarms = score(tmp_path / "out", archive)
    assert recall >= 0.95 and false_alarms <= 0.02
    assert rows(tmp_path / "out", "FROM findings WHERE error IS NOT NULL") == []


def test_the_pack_works_with_node_scope_alone(tmp_path):
    archive = make_archive(tmp_path / "archive", 300, 12)
    for path in archive.rglob("data.json.gz"):
        metrics = {
            name: {"node": scopes["node"]} for name, scopes in json.loads(gzip.decompress(path.read_bytes())).items()
        }
        path.write_bytes(gzip.compress(json.dumps(metrics).encode(), compresslevel=1))
    sledger("run", "--archive", archive, "--out", tmp_path / "out")
    recall, false_alarms = score(tmp_path / "out", archive)
    assert recall >= 0.85 and false_alarms <= 0.02


def expected(prefix):
    found = [row for row in tsv(CASES / "expected.tsv") if row["case"].startswith(prefix)]
    assert found
    return [(row, pytest.approx(float(row["value"]), abs=float(row["tolerance"]) + 1e-12)) for row in found]


def test_gqueues_figures(tmp_path):
    # A core-hour, or the job's whole limit, as a finished job.
    whole = {
        "gqueue-running": ("batch", 400, 60),
        "gqueue-minutes": ("amd", 64, 12),
        "gqueue-readme-job": ("batch", 400, 60),
    }
    whole["gqueue-unlisted-partition"] = ("serial", 40, 1)
    for index, (row, value) in enumerate(expected("gqueue-")):
        partition, cpus, hours = whole.get(row["case"], (row["case"].split("-")[-1], 1, 1))
        dump, site = tmp_path / f"{index}.txt", tmp_path / str(index)
        dump.write_text(
            f"JobID|Partition|AllocCPUS|Start|ElapsedRaw\n1|{partition}|{cpus}|2021-11-18T10:00:00|{hours * 3600}\n"
        )
        query = "SELECT sum(co2e_kg) FROM daily_usage"
        if row["quantity"] == "emissions so far":
            dump, query = (
                CASES / "gqueue-squeue.txt",
                f"SELECT co2e_kg FROM job_carbon WHERE job_id = {row['inputs'][-6:]}",
            )
        elif row["case"] == "gqueue-history":
            dump = CASES / "gqueue-sreport.txt"
        site.mkdir()
        cluster = f"[[cluster]]\ndumps = ['{dump}']\ngqueue = '{CARBON.parent / row['inputs'].split(';')[0]}'"
        out = run(site, ("[carbon]\npue = 1.67\n" if "readme" in row["case"] else "") + cluster)
        assert rows(out, query)[0][0] * (1 if row["unit"] == "kgCO2e" else 1000) == value, row["case"]


def test_ga4hpcs_own_example(tmp_path):
    header, cpu, gpu = (CARBON / "ga4hpc/example_sacctOutput_raw.txt").read_text().splitlines()
    lines = [header, cpu.replace("myPartition", "cpu"), gpu.replace("myPartition", "gpu")]
    lines += [
        f"1|m|2022-02-11T19:11:21|01:00:00|cpu|1|1|||102.6G||/w|COMPLETED|a|\n1.0|m{'|' * 9}347312K||COMPLETED||\n"
    ]
    (tmp_path / "sacct.txt").write_text("\n".join(lines))
    cluster = "[carbon]\ncompatibility = 'ga4hpc'\n[[cluster]]\ndumps = ['sacct.txt']\nga4hpc = '{}'"
    out = run(tmp_path, cluster.format(CASES / "ga4hpc-cluster.yaml"))
    columns = {
        "facility energy": "facility_kwh",
        "emissions": "co2e_kg * 1000",
        "failed": "(waste_heading = 'failed')::INT",
    }
    columns |= {"over-allocation": "memory_over_allocation", "memory needed": "102.6 / memory_over_allocation"}
    for row, value in expected("ga4hpc-example") + expected("ga4hpc-shipped"):
        job = {"ga4hpc-example-gpu": 552375, "ga4hpc-example-cpu": 556141}.get(row["case"], 1)
        assert rows(out, f"SELECT {columns[row['quantity']]} FROM job_carbon WHERE job_id = {job}") == [(value,)], row
    (tmp_path / "pipeline.toml").write_text(cluster.format(CARBON / "ga4hpc/cluster_info.yaml"))
    assert "still the template" in sledger("run", cwd=tmp_path, code=2).stderr


@pytest.mark.parametrize(("jobs", "seed"), [(2000, 3), (100_000, 1)])
def test_ga4hpcs_figures_on_generated_jobs(jobs, seed, tmp_path):
    make = [sys.executable, SHARED / "carbon/make-sacct", "--jobs", str(jobs), "--seed", str(seed)]
    (tmp_path / "sacct.txt").write_bytes(subprocess.check_output(make))
    pipeline = "[carbon]\ncompatibility = 'ga4hpc'\npue = 1.2\nintensity = 300\nmemory_granularity_gb = 6\n"
    pipeline += "[[cluster]]\ndumps = ['sacct.txt']\n"
    for kind in csv.DictReader(subprocess.check_output([*make, "--hardware"], text=True).splitlines(), delimiter="\t"):
        pipeline += f"[[cluster.hardware]]\npartitions = ['{kind['partition']}']\n"
        pipeline += f"watts_per_cpu = {kind['tdp_per_core_w']}\nwatts_per_gpu = {kind['tdp_per_gpu_w']}\n"
    out = run(tmp_path, pipeline)
    sums = {
        "jobs": "count(*)",
        "completed": "count(*) FILTER (waste_heading = 'under-used')",
        "facility energy": "sum(facility_kwh)",
        "CPU energy": "sum(cpu_kwh)",
        "GPU energy": "sum(gpu_kwh)",
        "memory energy": "sum(memory_kwh)",
        "emissions of failed jobs": "1000 * sum(co2e_kg) FILTER (waste_heading = 'failed')",
        "emissions with needed memory only": "1000 * (sum(co2e_kg) - sum(memory_saving_kg))",
    }
    for row, value in expected(f"ga4hpc-{jobs}-"):
        query = f"SELECT {sums.get(row['quantity'], 'sum(co2e_kg)')} FROM jobs LEFT JOIN job_carbon USING (run_id)"
        assert rows(out, query + " WHERE state NOT IN ('RUNNING', 'PENDING')") == [(value,)], row["quantity"]


@pytest.mark.parametrize(
    ("file", "start", "setting", "grams"),
    [
        ("electricitymaps_DE_2023-10_hourly.csv", "2023-09-30T00:30:00", "", (318.25 + 319.18) / 2),
        ("neso_GB_2009-01-01_30min.csv", "2009-01-01T00:00:00", "", (524 + 526) / 2),
        ("owid_ember_yearly.csv", "2023-06-01T00:00:00", "intensity_zone = 'DEU'", 371.31064),
        ("eco2mix_FR_2021-12-31_15min.csv", "2021-12-31T10:00:00", "", None),
    ],
)
def test_intensity_exports_as_downloaded(file, start, setting, grams, tmp_path):
    path = CARBON / "intensity" / file
    if grams is None:
        hour = [
            row
            for row in csv.DictReader(path.read_text("utf-8-sig").splitlines(), delimiter=";")
            if "31T11:" in row["Date - Heure"]
        ]
        values = [float(row["Taux de CO2 (g/kWh)"]) for row in hour if row["Taux de CO2 (g/kWh)"]]
        grams = sum(values) / len(values)
    (tmp_path / "sacct.txt").write_text(f"JobID|AllocCPUS|Start|ElapsedRaw\n1|1|{start}|3600\n")
    cluster = "[[cluster]]\ndumps = ['sacct.txt']\ndump_timezone = 'UTC'"
    out = run(tmp_path, f"timezone = 'Asia/Tokyo'\n[carbon]\nintensity = '{path}'\n{setting}\n{cluster}")
    assert rows(out, "SELECT 1000 * co2e_kg / facility_kwh FROM job_carbon") == [(pytest.approx(grams),)]
