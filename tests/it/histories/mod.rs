//! After any history, the lake and the reports are those of one clean run over every version of every input.
//!
//! `SLEDGER_HISTORIES=FIRST..END` draws other histories than the few that are drawn by default.

mod centre;
mod history;
mod inputs;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use self::centre::{Job, MARCH_30, user_of};
use self::history::{END_OF_FEBRUARY, History};
use crate::support::*;

const NIGHTS: usize = 6;

#[test]
fn any_history_equals_one_clean_run_over_every_version() {
    for seed in seeds() {
        println!("history {seed}");
        let mut history = History::new(seed);
        for _ in 0..NIGHTS {
            history.pass_a_night();
        }
        history.restore_backup();
        history.scratch.sledger(&["verify"]).exits(0);

        assert_no_job_is_lost_or_doubled(&history);
        let clean = clean_run(&history);
        assert_same_derived_tables(&history.scratch, &clean);
        assert_same_reports(&history, &clean);
        assert_closed_month_keeps_its_files(&history);
        assert_no_report_is_stale(&history.scratch);
    }
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SLEDGER_HISTORIES") else {
        return 0..6;
    };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Needs no second run of sledger to say what is right.
fn assert_no_job_is_lost_or_doubled(history: &History) {
    let archived = history.inputs.ids_in_archive();
    let mut expected = &history.inputs.ids_in_dumps() | &archived;
    expected.retain(|&id| !history.forgotten_users.contains(&user_of(id)));
    if history.is_february_forgotten {
        expected.retain(|&id| Job::new(id).start >= MARCH_30);
    }
    let jobs = history.scratch.table("jobs");
    let ids: BTreeSet<i64> = jobs
        .iter()
        .filter_map(|job| job["job_id"].as_i64())
        .collect();
    assert_eq!(ids, expected);
    // In a wrong zone or cluster, what the archive says of a job is rightly taken for another run.
    for &id in ids.difference(&archived) {
        one(&jobs, "job_id", id);
    }
}

/// What was forgotten binds the clean run too, so its lake is told before it has read anything.
fn clean_run(history: &History) -> Scratch {
    let clean = Scratch::new();
    history.settings.set_up(&clean);
    clean.run();
    for user in &history.forgotten_users {
        clean
            .sledger(&["forget", "pipeline.toml", "--user", user])
            .exits(0);
    }
    if history.is_february_forgotten {
        clean
            .sledger(&["forget", "pipeline.toml", "--before", END_OF_FEBRUARY])
            .exits(0);
    }
    history.inputs.write_every_version(&clean);
    clean.run();
    clean
}

fn assert_same_derived_tables(scratch: &Scratch, clean: &Scratch) {
    let mut tables = contents(&scratch.path("out"));
    let mut expected = contents(&clean.path("out"));
    // The first is a record of what was done. The second names files, which have other names in the clean run.
    for name in ["revisions", "warnings"] {
        tables.remove(name);
        expected.remove(name);
    }
    assert_same_contents(tables, expected);
}

fn reports(scratch: &Scratch) -> BTreeMap<PathBuf, String> {
    let mut reports = files(&scratch.path("out/reports"));
    reports.retain(|path, _| !path.file_name().unwrap().to_str().unwrap().starts_with('.'));
    let as_text = |(path, bytes)| (path, String::from_utf8(bytes).unwrap());
    reports.into_iter().map(as_text).collect()
}

/// Leaves out the files that name the inputs, and a closed month's, which stay as they were closed.
fn assert_same_reports(history: &History, clean: &Scratch) {
    let is_comparable = |path: &PathBuf| {
        let path = path.to_str().unwrap();
        let names_inputs = [
            "inputs.csv",
            "sustainability.md",
            "sustainability.html",
            "summary.md",
            "summary.html",
            "warnings.csv",
        ];
        let tells_of_closing = ["2026-03", "index.html"];
        let is_closed = history.closed_files.is_some();
        let is_left_out = names_inputs.iter().any(|name| path.ends_with(name))
            || (is_closed && tells_of_closing.iter().any(|name| path.contains(name)));
        !is_left_out
    };
    let mut actual = reports(&history.scratch);
    let mut expected = reports(clean);
    actual.retain(|path, _| is_comparable(path));
    expected.retain(|path, _| is_comparable(path));
    assert_same_files(&actual, &expected);
}

fn assert_closed_month_keeps_its_files(history: &History) {
    if let Some(closed) = &history.closed_files {
        let folder = history.scratch.path("out/reports/2026-03/revision-1");

        assert!(files(&folder) == *closed);
    }
}

/// Covers the files that the comparison with the clean run leaves out.
fn assert_no_report_is_stale(scratch: &Scratch) {
    let nightly = reports(scratch);
    let tables = contents(&scratch.path("out"));
    scratch.sledger(&["run", "--full"]).exits(0);
    assert_same_contents(tables, contents(&scratch.path("out")));
    assert_same_files(&nightly, &reports(scratch));
}

#[track_caller]
fn assert_same_files(actual: &BTreeMap<PathBuf, String>, expected: &BTreeMap<PathBuf, String>) {
    assert_eq!(
        Vec::from_iter(actual.keys()),
        Vec::from_iter(expected.keys())
    );
    for (path, text) in actual {
        let mut lines = text.lines().zip(expected[path].lines());
        assert_eq!(lines.find(|(a, b)| a != b), None, "{}", path.display());
        assert_eq!(text.len(), expected[path].len(), "{}", path.display());
    }
}
