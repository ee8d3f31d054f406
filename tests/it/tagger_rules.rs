//! cc-backend's job classes give its verdict and its hint, or are refused.

use serde_json::{Value, json};

use crate::support::*;

/// A job whose series has a mean of 2, and whose archiver noted 2.5.
fn with_rule(changes: Value) -> Scratch {
    let scratch = Scratch::new();
    let statistics = json!({ "cpu_load": { "min": 1, "avg": 2.5, "max": 3 } });
    let series = at_nodes("", 1800, json!([[1, 3]]));
    scratch.archive().job(
        1,
        json!({ "statistics": statistics }),
        json!({ "cpu_load": series, "cpu_user": series }),
    );
    let mut rule = json!({ "tag": "t", "metrics": ["cpu_load"], "parameters": ["two"], "rule": "true", "hint": "hint" });
    rule.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    scratch
        .write("classes/t.json", rule.to_string())
        .write("classes/parameters.json", r#"{ "two": 2, "unlisted": 1 }"#)
        .write(
            "pipeline.toml",
            "archives = 'archive'\n[rules]\nfiles = 'classes'",
        );
    scratch
}

fn finding(changes: Value) -> Value {
    let scratch = with_rule(changes);
    scratch.run();
    one(&scratch.table("findings"), "tag", "t")
}

#[test]
fn a_rule_sees_what_cc_backend_shows_it() {
    let rules = [
        "cpu_load.avg == 2.5 // 5",
        "-7 % 3 == -1 and job['numNodes'] in 1..4 and job.smt == 0",
        "upper(job.shared) startsWith 'NO'",
        "cpu_user == nil and unlisted == nil and numthreads == nil",
    ];
    for rule in rules {
        assert_eq!(finding(json!({ "rule": rule }))["matched"], true, "{rule}");
    }
}

#[test]
fn what_cc_backend_skips_gets_no_verdict() {
    let cases = [
        json!({ "rule": "cpu_load.avg" }),
        json!({ "rule": "4 % two == 0" }),
        json!({ "requirements": ["job.numNodes"] }),
        json!({ "variables": [{ "name": "v", "expr": "true" }] }),
        json!({ "metrics": [], "rule": "cpu_load.avg > 0" }),
    ];
    for changes in cases {
        assert_eq!(finding(changes.clone())["evaluated"], false, "{changes}");
    }
}

#[test]
fn a_hint_is_gos() {
    let hint = "{{printf \"%.2f\" .cpu_load.avg}} {{- if gt .cpu_load.avg .two}} high{{end}}";
    assert_eq!(finding(json!({ "hint": hint }))["message"], "2.50 high");
}

#[test]
fn what_is_not_supported_is_refused_at_load_by_name() {
    let cases = [
        (json!({ "rule": "now() > 1" }), "the function `now`"),
        (json!({ "hint": "{{range .job}}{{end}}" }), "`range`"),
    ];
    for (changes, construct) in cases {
        with_rule(changes)
            .sledger(&["run", "pipeline.toml"])
            .exits(2)
            .says(construct)
            .says("t.json");
    }
}

#[test]
fn a_comparison_that_never_holds_in_cc_backend_is_warned_of() {
    let scratch = with_rule(json!({ "rule": "job.jobState == 'completed'" }));
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("string(job.jobState)");
    assert_eq!(scratch.table("findings")[0]["matched"], false);
}
