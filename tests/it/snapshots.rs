//! Snapshots of what users read: the Markdown reports, the help, the table reference and the main errors.
//!
//! They catch a change that was not meant. Other tests say whether a figure is right.
//! After a change that was meant: `UPDATE_EXPECT=1 cargo test --test it snapshots`, and read the diff.

use std::collections::BTreeSet;
use std::fmt::Write;

use expect_test::expect_file;
use serde_json::Value;

use crate::support::*;

const COMMANDS_HEAD: &str = "# Commands\n\n\
    This page is the output of `--help` for each command. `sledger man` gives the same as man pages.\n";

fn assert_is_file(path: &str, actual: &str) {
    expect_file![project(path)].assert_eq(actual);
}

#[test]
fn the_reports_of_the_sample() {
    let scratch = Scratch::new();
    let sample = project("pipelines/sample.toml");
    scratch.sledger(&["run", &sample, "--out", "out"]).exits(0);
    scratch
        .sledger(&["report", "--out", "out", "--period", "2026"])
        .exits(0);
    scratch
        .sledger(&["report", "--out", "out", "--account", "earth"])
        .exits(0);
    let reports = [
        ("summary.md", "summary.md"),
        ("summary.txt", "summary.txt"),
        ("hardware.md", "hardware.md"),
        ("month.md", "2026-11/sustainability.md"),
        ("year.md", "2026/sustainability.md"),
        ("contacts.md", "private/contacts-2026-11.md"),
        ("statement.md", "private/statement-account-earth-all.md"),
    ];
    for (snapshot, report) in reports {
        let written = scratch.read(&format!("out/reports/{report}"));
        assert_is_file(&format!("tests/snapshots/{snapshot}"), &written);
    }
}

#[test]
fn the_table_reference() {
    let printed = Scratch::new().sledger(&["schema"]).exits(0).stdout;
    assert_is_file("docs/tables.md", &printed);
}

#[test]
fn the_help() {
    let mut page = COMMANDS_HEAD.to_owned();
    add_help(&Scratch::new(), &[], &mut page);
    assert_is_file("docs/commands.md", &page);
}

fn add_help(scratch: &Scratch, command: &[&str], page: &mut String) {
    let help = scratch
        .sledger(&[command, &["--help"]].concat())
        .exits(0)
        .stdout;
    let title = [&["sledger"], command].concat().join(" ");
    write!(page, "\n## {title}\n\n```text\n{help}```\n").unwrap();
    for name in subcommands(&help) {
        add_help(scratch, &[command, &[name]].concat(), page);
    }
}

fn subcommands(help: &str) -> Vec<&str> {
    let after_heading = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let list = after_heading.take_while(|line| !line.is_empty());
    let first_lines = list.filter(|line| !line.starts_with("   "));
    let names = first_lines.filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

const JOB: &str =
    "1|ada|physics|main|COMPLETED|2026-03-02T00:00:00|2026-03-02T01:00:00|n1|4|cpu=4|04:00:00|\n";

const BAD_FILES: [(&str, &str); 9] = [
    ("key.toml", "[carbon]\nintensty = 300\n"),
    ("syntax.toml", "out = \"out\n"),
    ("zone.toml", "timezone = \"Europe/Berln\"\n"),
    ("path.toml", "out = \"elsewhere\"\ndumps = [\"dumsp\"]\n"),
    ("pue.toml", "[carbon]\npue = 0.8\n"),
    (
        "meter.csv",
        "Date;Energy (kWh)\n2026-03-01;100\n2026-03-02;110\n2026-03-03;120\n",
    ),
    (
        "units.json",
        r#"{"tag": "t", "metrics": [], "terms": [{"t": "job.duration > quantity('4 kW')"}], "output": "t"}"#,
    ),
    (
        "name.json",
        r#"{"tag": "t", "metrics": ["cpu_load"], "terms": [{"t": "cpu_laod.mean() < 1"}], "output": "t"}"#,
    ),
    (
        "row.txt",
        "JobID|State|Start|End|AllocCPUS\n1|COMPLETED|yesterday-ish|2026-03-02T01:00:00|4\n",
    ),
];

const MISTAKES: [&str; 21] = [
    "run --out nothing",
    "run key.toml",
    "run syntax.toml",
    "run zone.toml",
    "run path.toml",
    "run pue.toml",
    "run --dumps row.txt --out rejected",
    "inspect meter.csv --measures it",
    "rules check units.json",
    "rules check name.json",
    "usage --out nothing",
    "usage --period 2026-13",
    "usage --period 2025",
    "usage --by acount",
    "usage --account phisics",
    "job 2",
    "close March",
    "notify --send",
    "plan --from-history relax",
    "forget --input dumps/sact.txt",
    "demo dumps",
];

#[test]
fn the_main_errors() {
    let scratch = Scratch::with_jobs("", "", JOB);
    scratch.run();
    for (name, content) in BAD_FILES {
        scratch.write(name, content);
    }
    let mut transcript = String::new();
    for command in MISTAKES {
        let words: Vec<&str> = command.split(' ').collect();
        let Output {
            code,
            stdout,
            stderr,
        } = scratch.sledger(&words);
        assert_ne!(code, 0, "{command}");
        writeln!(
            transcript,
            "$ sledger {command}\n{stdout}{stderr}[exit code {code}]\n"
        )
        .unwrap();
    }
    let folder = scratch.path("").canonicalize().unwrap();
    let transcript = transcript.replace(folder.to_str().unwrap(), "/site");
    assert_is_file("tests/snapshots/errors.txt", &transcript);
}

/// The manifest remembers the settings with every key, set or not.
#[test]
fn the_manual_names_every_key_of_the_pipeline_file() {
    let lists = "[[carbon.years]]\nyear = 2026\n[[carbon.contract]]\nreference = 'r'\nshare = 1\nintensity = 0";
    let scratch = Scratch::with_jobs(lists, "[[cluster.hardware]]", JOB);
    scratch.run();
    let manifest: Value =
        serde_json::from_str(&scratch.read("out/lake/_current/manifest.json")).unwrap();
    let mut keys = BTreeSet::new();
    collect_keys(&manifest["state"]["settings"]["settings"], &mut keys);
    assert!(
        keys.contains("idle_watts") && keys.contains("sendmail"),
        "{keys:?}"
    );
    let manual = std::fs::read_to_string(project("docs/configuration.md")).unwrap();
    let in_backticks = manual.split('`').skip(1).step_by(2);
    let named: BTreeSet<&str> = in_backticks
        .flat_map(|code| code.split(['.', '[', ']']))
        .collect();
    let missing: Vec<_> = keys.difference(&named).collect();
    assert!(
        missing.is_empty(),
        "add to docs/configuration.md: {missing:?}"
    );
}

fn collect_keys<'a>(value: &'a Value, keys: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(table) => {
            for (key, inner) in table {
                keys.insert(key);
                collect_keys(inner, keys);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_keys(item, keys)),
        _ => {}
    }
}
