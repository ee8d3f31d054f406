"""`collect` and `submit` on real Slurms that are set up as other sites have them."""

import datetime
import re
import shutil
import subprocess

import pytest
from conftest import LAB, command, rows, sledger, submit, wait_for_state, wait_until


@pytest.fixture
def centre(tmp_path):
    sledger("demo", tmp_path / "centre", "--jobs", "20", "--days", "2", "--archived", "20")
    return tmp_path / "centre"


def ledger(folder):
    sledger("run", "--dumps", "dumps", cwd=folder)
    return folder / "out"


def queued(slurm, cluster, columns):
    lines = command(slurm, "squeue", "-h", "-M", cluster, "-o", columns).splitlines()
    return [line for line in lines if not line.startswith("CLUSTER")]


@pytest.fixture(scope="class")
def two(start_lab):
    with start_lab(SLURM_LAB_CONF="FederationParameters=fed_display") as slurm:
        subprocess.run([LAB, "annex", slurm["SLURM_LAB_DIR"]], check=True)
        yield slurm


class TestTwoClusters:
    def test_a_failed_submission_cancels_its_own_array_and_no_local_job(self, two, centre, tmp_path):
        innocent = submit(two, "bob", "innocent", "true", "--hold")
        refusing = tmp_path / "sbatch"
        real = shutil.which("sbatch", path=two["PATH"])
        refusing.write_text(
            f'#!/bin/sh\nmkdir "{tmp_path}/used" || exit 1\n"{real}" "$@" >"{tmp_path}/id"\ncat "{tmp_path}/id"\n'
        )
        refusing.chmod(0o755)
        options = ["--sbatch-option=--clusters=annex", "--sbatch-option=--hold"]
        sledger(
            "submit", "pipeline.toml", *options, cwd=centre, env={**two, "PATH": f"{tmp_path}:{two['PATH']}"}, code=1
        )
        assert (tmp_path / "id").read_text() == f"{innocent};annex\n"
        assert queued(two, "annex", "%j") == []
        assert queued(two, "lab", "%j %T") == ["innocent PENDING"]
        command(two, "scancel", innocent)

    def test_waiting_asks_the_cluster_that_took_the_jobs(self, two, centre):
        options = ["--sbatch-option=--clusters=annex", "--sbatch-option=--begin=now+5", "--wait"]
        sledger("submit", "pipeline.toml", *options, cwd=centre, env=two, timeout=180)
        assert rows(centre / "out", "SELECT count(*) > 0 FROM jobs") == [(True,)]

    def test_sbatchs_variables_do_not_override_the_options(self, two, centre):
        environment = {**two, "SBATCH_PARTITION": "gpu", "SBATCH_TIMELIMIT": "1"}
        sledger(
            "submit", "pipeline.toml", "--partition", "batch", "--sbatch-option=--hold", cwd=centre, env=environment
        )
        jobs = [line.split() for line in queued(two, "lab", "%F %P %l")]
        assert len(jobs) == 2 and all(partition == "batch" and limit != "1:00" for _, partition, limit in jobs)
        command(two, "scancel", *(job for job, *_ in jobs))

    def test_slurm_clusters_does_not_redirect_collect(self, two, tmp_path):
        sledger("collect", "dumps", cwd=tmp_path, env={**two, "SLURM_CLUSTERS": "annex"})
        assert rows(ledger(tmp_path), "SELECT cluster, count(*) FROM nodes GROUP BY ALL") == [("lab", 11)]

    def test_a_member_of_a_federation_collects_only_itself(self, two, tmp_path):
        command(two, "sacctmgr", "-i", "add", "federation", "ring", "clusters=lab,annex")
        wait_until(lambda: "ax01" in command(two, "sinfo", "-N"))
        submit(two, "alice", "away", "sleep 600", "-M", "annex")
        wait_for_state(two, submit(two, "alice", "home", "sleep 600", "-M", "lab"), "RUNNING")
        wait_until(lambda: "away" in command(two, "sacct", "-a", "-o", "JobName"))
        sledger("collect", "dumps", cwd=tmp_path, env=two)
        out = ledger(tmp_path)
        assert rows(out, "SELECT cluster, count(*) FROM nodes GROUP BY ALL") == [("lab", 11)]
        assert rows(out, "SELECT cluster, name FROM jobs WHERE user_name = 'alice'") == [("lab", "home")]
        assert rows(out, "SELECT DISTINCT cluster FROM accounts") == [("lab",)]


def test_private_records_are_not_taken_for_the_clusters(start_lab, tmp_path):
    with start_lab(SLURM_LAB_CONF="PrivateData=jobs", SLURM_LAB_DBD_CONF="PrivateData=jobs") as slurm:
        for user in ("alice", "bob"):
            wait_for_state(slurm, submit(slurm, user, "job", "true"), "COMPLETED")
        as_alice = {**slurm, "SLURM_LAB_USER": "alice", "USER": "alice"}
        assert "PrivateData" in sledger("collect", "dumps", cwd=tmp_path, env=as_alice, code=1).stderr
        assert not list(tmp_path.glob("dumps/**/*sacct-from*")) and not list(tmp_path.glob("dumps/**/*squeue*"))

        command(slurm, "sacctmgr", "-i", "modify", "user", "alice", "set", "AdminLevel=Operator")
        wait_until(lambda: "bob" in command(as_alice, "sacct", "-a", "-o", "User"))
        sledger("collect", "dumps", cwd=tmp_path, env=as_alice)
        assert rows(ledger(tmp_path), "SELECT user_name FROM jobs ORDER BY 1") == [("alice",), ("bob",)]


@pytest.fixture(scope="class")
def limited(start_lab):
    conf = "SchedulerParameters=max_array_tasks=1"
    with start_lab(SLURM_LAB_CONF=conf, SLURM_LAB_DBD_CONF="MaxQueryTimeRange=3-00:00:00") as slurm:
        wait_for_state(slurm, submit(slurm, "bob", "job", "sleep 1"), "COMPLETED")
        yield slurm


class TestLimits:
    def test_a_window_that_is_too_wide_is_halved(self, limited, tmp_path):
        sledger("collect", "dumps", cwd=tmp_path, env={**limited, "SLURM_LAB_USER": "alice", "USER": "alice"})
        assert rows(ledger(tmp_path), "SELECT user_name, state FROM jobs") == [("bob", "COMPLETED")]

    def test_a_day_that_is_summed_up_late_is_asked_for_again(self, limited, tmp_path):
        today = datetime.datetime.now(datetime.UTC).date()
        day = today - datetime.timedelta(days=5)
        noon = int(datetime.datetime.combine(day, datetime.time(12), datetime.UTC).timestamp())
        move = (
            f"UPDATE lab_job_table SET time_submit={noon}, time_eligible={noon}, time_start={noon},"
            f" time_end={noon + 600};"
            f"UPDATE lab_event_table SET time_start={noon - 86400} WHERE node_name=''"
        )
        command(limited, LAB, "run", limited["SLURM_LAB_DIR"], "mariadb", "slurm_acct_db", "-e", move)
        sledger("collect", "dumps", cwd=tmp_path, env=limited)
        assert rows(ledger(tmp_path), "SELECT count(*) FROM sreport_usage") == [(0,)]

        command(limited, "sacctmgr", "-i", "rollup", str(day), str(today))
        sledger("collect", "dumps", cwd=tmp_path, env=limited)
        assert rows(ledger(tmp_path), "SELECT user_name, used_s FROM sreport_usage WHERE tres = 'cpu'") == [
            ("bob", 600)
        ]

    def test_an_array_stays_within_max_array_tasks(self, limited, centre):
        done = sledger("submit", "pipeline.toml", "--shards", "2", "--wait", cwd=centre, env=limited, timeout=180)
        assert re.search(r"\b1 task\b", done.stdout)


def test_pruning_removes_only_old_dumps_that_the_lake_has_read(slurm, tmp_path):
    sledger("collect", "dumps", "--gzip", cwd=tmp_path, env=slurm)
    queue = next(tmp_path.glob("dumps/**/*squeue*.gz"))
    old = tmp_path / "dumps/2020-01-01"
    old.mkdir()
    read, unread, foreign = (
        old / "20200101T000000Z-squeue.txt.gz",
        old / "20200101T010000Z-squeue.txt.gz",
        old / "mine.gz",
    )
    shutil.copy(queue, read)
    shutil.copy(queue, foreign)
    out = ledger(tmp_path)
    shutil.copy(queue, unread)
    sledger("collect", "dumps", "--snapshots", "--keep-days", "30", "--out", out, cwd=tmp_path, env=slurm)
    assert [path.exists() for path in (read, unread, foreign, queue)] == [False, True, True, True]
