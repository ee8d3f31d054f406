//! `sledger job` and `sledger jobs`

use serde_json::Value;

use crate::support::*;

const ARRAY: &str = "\
JobID|JobIDRaw|User|Account|State|ExitCode|Start|End|AllocCPUS|TotalCPU|Timelimit|NodeList
7_0|8|ada|a|COMPLETED|0:0|2026-03-02T00:00:00|2026-03-02T01:00:00|2|01:00:00|04:00:00|n1
7_1|9|ada|a|COMPLETED|0:0|2026-03-02T00:00:00|2026-03-02T03:00:00|2|06:00:00|04:00:00|n1
7_2|7|ada|a|FAILED|3:0|2026-03-02T00:00:00|2026-03-02T00:10:00|2|00:10:00|04:00:00|n2
20|20|bob|b|TIMEOUT|0:0|2026-03-31T22:00:00|2026-04-01T02:00:00|1|04:00:00|04:00:00|n1
";

fn lake() -> Scratch {
    let scratch = Scratch::with_jobs("", "", ARRAY);
    scratch.run();
    scratch
}

fn ids(scratch: &Scratch, more: &[&str]) -> Vec<Value> {
    let words = [&["jobs", "--json"], more].concat();
    let runs = scratch.sledger(&words).exits(0).json();
    let runs = runs.as_array().unwrap().iter();
    runs.map(|run| run["slurm_id"].clone()).collect()
}

#[test]
fn an_arrays_id_gives_the_whole_array() {
    let scratch = lake();
    scratch
        .sledger(&["job", "7"])
        .exits(0)
        .says("3 tasks")
        .says("2 COMPLETED, 1 FAILED")
        .says("exit code 3");
    let task = scratch.sledger(&["job", "7_0"]).exits(0);
    assert!(!task.says("CPU 50.0 %").stdout.contains("tasks"));
}

#[test]
fn jobs_lists_the_runs_that_were_active_and_fit() {
    let scratch = lake();
    assert_eq!(ids(&scratch, &["--period", "2026-04"]), ["20"]);
    assert_eq!(ids(&scratch, &["--period", "2026-03"]).len(), 4);
    assert_eq!(ids(&scratch, &["--user", "bob"]), ["20"]);
    assert_eq!(ids(&scratch, &["--account", "a", "--state", "f"]), ["7_2"]);
    let wrong = scratch.sledger(&["jobs", "--state", "FAILD"]);
    wrong.exits(2).says("`FAILED`");
}

#[test]
fn dumps_give_the_lakes_figures_and_leave_nothing_behind() {
    let scratch = lake();
    let of_lake = scratch.sledger(&["jobs", "--json"]).json();
    scratch.remove("out");
    let words = ["jobs", "--json", "--dumps", "dumps"];
    let of_dumps = scratch.sledger(&words).exits(0).json();
    for key in ["slurm_id", "cpu_efficiency", "it_kwh", "co2e_kg"] {
        assert!(!of_lake[0][key].is_null(), "{key}");
        assert_eq!(of_dumps[0][key], of_lake[0][key], "{key}");
    }
    assert!(!scratch.path("out").exists());
}

#[test]
fn without_a_lake_or_slurm_the_message_names_both_ways() {
    let output = Scratch::new().sledger(&["job", "7"]);
    output.exits(2).says("--dumps").says("pipeline file");
}

#[test]
fn colour_is_for_terminals_and_follows_no_color() {
    let scratch = lake();
    let has_colour = |variables: &[(&str, &str)]| {
        let mut command = scratch.command(&["jobs"]);
        command.envs(variables.iter().copied());
        finish(command, "").exits(0).stdout.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_card_says_why_its_job_ended() {
    let endings = [
        ("FAILED|127:0", "exit code 127 (usually command not found)"),
        ("FAILED|137:0", "exit code 137 (usually SIGKILL)"),
        ("FAILED|0:11", "signal 11 (SIGSEGV)"),
        ("TIMEOUT|0:0", "raise --time"),
        ("NODE_FAIL|0:0", "through no fault of the job"),
        ("CANCELLED by 7|0:0", "cancelled by its owner"),
    ];
    let mut text = "JobID|State|ExitCode|Start|ElapsedRaw|AllocCPUS\n".to_owned();
    for (id, (ending, _)) in (1..).zip(endings) {
        text += &format!("{id}|{ending}|2026-03-02T00:00:00|60|1\n");
    }
    let scratch = Scratch::with_jobs("", "", &text);
    scratch.run();
    for (id, (_, words)) in (1..).zip(endings) {
        let card = scratch.sledger(&["job", &id.to_string()]).exits(0);
        card.says(words).says("skipped: the job did not complete");
    }
}
