//! The rule language gives what prule gave, but for prule's defects.

use serde_json::{Value, json};

use crate::support::*;

fn cases(file: &str) -> (Scratch, Vec<Value>) {
    let scratch = Scratch::new();
    let all = serde_json::from_slice::<Value>(&std::fs::read(data(file)).unwrap()).unwrap();
    scratch.write("parameters.json", all["parameters"].to_string());
    (scratch, all["cases"].as_array().unwrap().clone())
}

fn agrees(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Number(a), Value::Number(b)) => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs()
                <= 1e-12 + 1e-9 * b.as_f64().unwrap().abs()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b))
        }
        (Value::Object(_), Value::Object(b)) => b.iter().all(|(key, b)| agrees(&actual[key], b)),
        _ => actual == expected,
    }
}

/// prule's own, but for its defects.
fn expected_value(case: &Value) -> Value {
    match case["id"].as_str().unwrap() {
        "job-22" => json!({ "value": 2 * 4 }),
        "units-08" | "units-10" => json!({ "type": "bool", "value": true }),
        "units-19" => json!({ "error": "bytes are not plain numbers" }),
        // By host, and then by numeric id.
        "input-09" => {
            json!({ "shape": [1, 14], "unit": "megahertz", "value": [[2000, 2025, 2050, 2100, 2200, 2225, 2250, 2300, 2125, 2150, 2175, 2325, 2350, 2375]] })
        }
        "broadcast-09" => json!({ "type": "data" }),
        _ => case["expect"].clone(),
    }
}

#[test]
fn expressions() {
    let (scratch, cases) = cases("conformance/expressions.json");
    let job = data("conformance/tiny/tiny/1/234/1700000000");
    let mut wrong = Vec::new();
    for case in &cases {
        let expected = expected_value(case);
        let source = case["expr"].as_str().or(case["template"].as_str()).unwrap();
        let flags: &[&str] = if case["template"].is_null() {
            &["--json", "--"]
        } else {
            &["--json", "--template", "--"]
        };
        let output = scratch.sledger(
            &[
                &[
                    "rules",
                    "eval",
                    "--parameters",
                    "parameters.json",
                    "--job",
                    &job,
                ],
                flags,
                &[source],
            ]
            .concat(),
        );
        let is_right = if expected["error"].is_null() {
            output.code == 0 && agrees(&output.json(), &expected)
        } else {
            output.code == 1
        };
        if !is_right {
            wrong.push(format!(
                "{} {source}: {}{}, not {expected}",
                case["id"],
                output.stdout.replace([' ', '\n'], ""),
                output.stderr
            ));
        }
    }
    assert!(wrong.is_empty() && cases.len() == 164, "{wrong:#?}");
}

/// prule's own, but for its defects.
fn expected_outcome(id: &str, case: &Value) -> Value {
    let mut expected = case["expect"].clone();
    let mended = match id {
        "requirement-false-data" | "requirement-false-numpy" => {
            json!({ "evaluated": false, "match": false, "message": null })
        }
        "early-term-fails" => json!({ "error": true }),
        "term-named-like-parameter" => json!({ "scalar": 10 }),
        "input-inside-generator" => json!({ "match": true, "error": false, "message": "hit" }),
        "scalar-data-unreduced-ratio" => json!({ "scalar": 0.931_322_574_615_478_5 }),
        "scalar-quantity-with-dimension" => json!({ "scalar": 360 }),
        "scalar-one-row-many-series" | "no-metrics-key" => {
            json!({ "evaluated": true, "match": true, "error": false, "message": "hit" })
        }
        _ => json!({}),
    };
    expected
        .as_object_mut()
        .unwrap()
        .extend(mended.as_object().unwrap().clone());
    expected.as_object_mut().unwrap().remove("errors");
    expected
}

#[test]
fn outcomes() {
    let (scratch, cases) = cases("conformance/outcomes.json");
    let mut wrong = Vec::new();
    for case in &cases {
        let mut rule = json!({ "name": "case", "tag": "case", "metrics": [], "output": "out", "template": "hit" });
        rule.as_object_mut()
            .unwrap()
            .extend(case["rule"].as_object().unwrap().clone());
        rule.as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        let id = case["id"].as_str().unwrap();
        let mut expected = expected_outcome(id, case);
        let words = [
            "run",
            "--archive",
            &data("conformance/tiny"),
            "--rules",
            "rule.json",
            "--parameters",
            "parameters.json",
            "--out",
            id,
        ];
        let output = scratch
            .write("rule.json", json!([rule]).to_string())
            .sledger(&words);
        if id == "template-syntax" {
            output.exits(0).says("rule.json:1");
            expected["evaluated"] = true.into();
            expected["match"] = true.into();
        }
        let found = table(&scratch.path(id), "findings").remove(0);
        let actual = json!({ "evaluated": found["evaluated"], "match": found["matched"], "scalar": found["scalar"], "error": !found["error"].is_null(), "message": found["message"] });
        if !agrees(&actual, &expected) {
            wrong.push(format!("{id}: {found}, not {expected}"));
        }
    }
    assert!(wrong.is_empty() && cases.len() == 32, "{wrong:#?}");
}

fn rule(terms: Value) -> String {
    serde_json::to_string_pretty(&json!({ "name": "n", "tag": "t", "metrics": ["cpu_load"], "terms": terms, "output": "out", "template": "hit" })).unwrap()
}

#[test]
fn a_mistake_is_shown_in_place_before_any_job_is_read() {
    let scratch = Scratch::new();
    scratch.write("rule.json", rule(json!([{ "out": "cpu_laod.mean() > 1" }])));
    scratch
        .sledger(&["rules", "check", "--rules", "rule.json"])
        .exits(2)
        .says("rule.json:9")
        .says("^^^^^^^^")
        .says("`cpu_load`");
    scratch
        .sledger(&["rules", "check"])
        .exits(0)
        .says("No mistake in");
}

#[test]
fn a_rule_cannot_reach_outside_or_run_for_ever() {
    let scratch = Scratch::new();
    let job = data("conformance/tiny/tiny/1/234/1700000000");
    let deep = "(".repeat(200) + "1" + &")".repeat(200);
    for source in [
        "open('pipeline.toml')",
        "__import__('os')",
        "job.__class__",
        "sum(range(10**12))",
        "'a' * 10**12",
        "[[0] * 10**6 for i in range(10**6)]",
        &deep,
    ] {
        scratch
            .sledger(&["rules", "eval", "--job", &job, source])
            .exits(1);
    }
}

#[test]
fn the_debugger_steps_binds_and_dumps() {
    let scratch = Scratch::new();
    let job = data("conformance/tiny/tiny/1/234/1700000000");
    scratch.write(
        "rule.json",
        rule(json!([{ "nodes": "job.numNodes" }, { "out": "nodes == 2" }])),
    );
    let command = scratch.command(&[
        "rules",
        "debug",
        "--rules",
        "rule.json",
        "--job",
        &job,
        "--dump",
        "terms",
    ]);
    finish(
        command,
        "x = 20 + 1\nx * 2 == 42\n!nt\n!w load.csv cpu_load\n!nr\n",
    )
    .exits(0)
    .says("int: 21")
    .says("bool: True")
    .says("match: hit");
    assert_eq!(scratch.read("terms/t_0_nodes_1234.csv"), "2\r\n");
    assert!(
        scratch
            .read("terms/load.csv")
            .starts_with("1700000000000000000,")
    );
    let tested = scratch
        .sledger(&[
            "rules",
            "test",
            "--rules",
            "rule.json",
            "--archive",
            &data("conformance/tiny"),
            "--json",
        ])
        .exits(0)
        .json();
    assert_eq!(
        (&tested["rules"][0]["matched"], scratch.path("out").exists()),
        (&json!(1), false)
    );
}
