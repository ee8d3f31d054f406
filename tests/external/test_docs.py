"""Runs every example in the docs, page by page, in a fresh copy of the sample with the Slurm lab at hand.

| Block              | What happens                                                              |
|--------------------|---------------------------------------------------------------------------|
| `sh`               | It must succeed                                                           |
| `console`          | Each line after `$ ` must print what follows it; `...` stands for any text |
| `toml`             | It must run as a pipeline file                                            |
| `sql`              | It must give rows                                                         |
| `file=`, `append=` | It is written to that file, or added to its end                           |
"""

import doctest
import re
import shutil
import subprocess
import tomllib

import pytest
from conftest import PROJECT, lake, sledger

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: (file|append)=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These build, test or measure the project itself. .ci/run does the first two.
OF_THE_PROJECT = ("cargo ", "RUSTFLAGS=", "benches/", "fuzz/", ".ci/")
END_OF_OUTPUT = "@@ end"


class Terminal:
    """A reader's shell, which stays in the folder that its last command went to."""

    def __init__(self, folder, environment):
        self.home = folder
        self.folder = folder
        self.environment = environment

    def run(self, script, options):
        done = subprocess.run(
            ["bash", options, f"exec 2>&1\n{script}\npwd"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout
        self.folder = done.stdout.splitlines()[-1].removeprefix("> ")
        return done.stdout.replace(str(self.home), "/var/lib/sledger")

    def outputs(self, commands):
        script = "".join(f"{command}\necho {END_OF_OUTPUT}\n" for command in commands)
        return self.run(script, "-uc").split(END_OF_OUTPUT + "\n")[:-1]


def check_transcript(terminal, body):
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]]
    outputs = terminal.outputs([command for command, _ in steps])
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for (command, shown), printed in zip(steps, outputs, strict=True):
        assert doctest.OutputChecker().check_output(shown, printed, flags), f"$ {command}\n{printed}"


def run_examples(page, folder, slurm, check=check_transcript):
    shutil.copytree(PROJECT / "sample-data", folder, dirs_exist_ok=True)
    shutil.copy(PROJECT / "tests/data/planner/batch_config.yaml", folder)
    sledger("run", cwd=folder)
    terminal = Terminal(folder, slurm)
    for language, action, name, body in BLOCK.findall(page.read_text()):
        if action:
            with (folder / name).open("a" if action == "append" else "w") as file:
                file.write(body)
        elif language == "console":
            check(terminal, body)
        elif language == "sh" and not body.startswith(OF_THE_PROJECT):
            terminal.run(body, "-euc")
        elif language == "toml":
            (folder / "example.toml").write_text(body)
            sledger("run", "example.toml", "--out", "example", cwd=folder)
        elif language == "sql":
            assert lake(folder / "out").execute(body).fetchall(), body


def name_of(page):
    return str(page.relative_to(PROJECT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_run(page, tmp_path, slurm):
    run_examples(page, tmp_path, slurm)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({name_of(page)})" not in readme] == []


def test_the_files_to_copy_work(tmp_path, slurm):
    nightly = (PROJECT / "pipelines/nightly.toml").read_text()
    (tmp_path / "pipeline.toml").write_text(nightly)
    assert tomllib.loads(nightly)["dumps"] == ["dumps"]
    commands = re.findall(r"\bsledger [a-z]+ /.*", (PROJECT / "pipelines/crontab").read_text())
    commands += re.findall(r"^ExecStart=-?(.*)", (PROJECT / "pipelines/sledger.service").read_text(), re.MULTILINE)
    assert len(commands) == 5
    assert all(command in (PROJECT / "docs/how-to/cron.md").read_text() for command in commands[:3])
    for command in commands:
        command = command.replace("/var/lib/sledger", str(tmp_path)).replace("/usr/local/bin/", "")
        done = subprocess.run(command, shell=True, env=slurm, capture_output=True, text=True, check=True)
        assert done.stdout + done.stderr == ""


def test_the_reports_own_sql_rebuilds_its_ledger(sample):
    report = (sample / "reports/2026-11/sustainability.md").read_text()
    db = lake(sample)
    results = [db.execute(query).fetchall() for query in BLOCK.findall(report)[0][-1].split(";")[:-1]]
    by_line = {row[0]: row[3] for row in results[4] if row[0]}
    stated = (sample / "reports/2026-11/ledger.csv").read_text().splitlines()[1].split(",")
    assert (stated[0], float(stated[2])) == ("Jobs", pytest.approx(by_line["jobs"]))


def test_every_table_can_be_queried_when_empty(tmp_path):
    (tmp_path / "pipeline.toml").write_text('out = "it\'s [an] out"')
    sledger("run", cwd=tmp_path)
    db = lake(tmp_path / "it's [an] out")
    views = db.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()
    assert len(views) > 30
    assert all(db.execute(f"FROM {name}").fetchall() == [] for (name,) in views)
