//! Meter files as they arrive. `data/meters` has one simulated series in many forms.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

const DAYS: [&str; 5] = [
    "2023-10-27",
    "2023-10-28",
    "2023-10-29",
    "2023-10-30",
    "2023-10-31",
];

/// What each case's message must hold, beside the file's name.
const WORDS: [(&str, &[&str]); 10] = [
    ("a register that rolls over", &["87"]),
    ("a register that falls", &["41"]),
    ("kWh that may be", &["`reading"]),
    ("columns of both", &["`columns", "Pwr.kW"]),
    ("one glob over two meters", &["pdu-b.txt", "entry"]),
    ("a total beside", &["`columns", "Total (kWh)"]),
    ("several sheets", &["`sheet", "2022", "2023"]),
    ("a column that is not", &["PDU C", "PDU A"]),
    ("no unit anywhere", &["`unit"]),
    ("billing periods that overlap", &["2", "3"]),
];

fn site_with(toml: &str) -> Scratch {
    let scratch = Scratch::new();
    for (path, bytes) in files(data("meters").as_ref()) {
        scratch.write(path.to_str().unwrap(), bytes);
    }
    scratch.write("pipeline.toml", scratch.read("pipeline.toml") + toml + "\n");
    scratch
}

fn check_message(case: &BTreeMap<String, String>, message: &str) {
    let name = &case["case"];
    if case["message"].is_empty() {
        return assert_eq!(message, "", "{name}");
    }
    let (_, words) = WORDS
        .iter()
        .find(|(start, _)| name.starts_with(start))
        .unwrap();
    let file = case["file"].split(' ').next().unwrap();
    for word in words.iter().chain([&file]) {
        assert!(message.contains(word), "{name}: no {word} in {message}");
    }
}

fn check_days(case: &BTreeMap<String, String>, scratch: &Scratch) {
    let name = &case["case"];
    let rows = having(
        &scratch.table("meter_days"),
        "measures",
        case["measures"].as_str(),
    );
    let expected = case["kwh"].split(' ').zip(case["coverage"].split(' '));
    for (day, (kwh, coverage)) in DAYS.into_iter().zip(expected) {
        if kwh == "-" {
            assert!(having(&rows, "day", day).is_empty(), "{name}, {day}");
            continue;
        }
        let row = one(&rows, "day", day);
        let is_near = |value: &Value, text: &str, step| {
            (value.as_f64().unwrap() - text.parse::<f64>().unwrap()).abs() < step
        };
        assert!(
            is_near(&row["kwh"], kwh, 1e-3) && is_near(&row["coverage"], coverage, 1e-4),
            "{name}: {row}"
        );

        let mut lines = having(&scratch.table("site_ledger"), "day", day);
        lines.retain(|line| case["measures"] == "facility" || line["line"] != "overhead");
        // The ledger shares a bill among its days by their load, and `meter_days` by time.
        if coverage == "1" && !name.starts_with("billing") {
            assert!(
                is_near(&sum(&lines, "kwh").into(), kwh, 1e-3),
                "{name}: the ledger of {day}"
            );
        }
    }
}

#[test]
fn each_form_gives_the_series_or_names_its_fault() {
    let cases = tsv("meters/cases.tsv");
    assert_eq!(cases.len(), 27);
    for case in cases {
        let scratch = site_with(&case["toml"]);
        let output = scratch.sledger(&["run", "pipeline.toml"]);
        assert_eq!(
            output.code.to_string(),
            case["exit"],
            "{}: {output:?}",
            case["case"]
        );
        check_message(&case, &output.stderr);
        if output.code == 0 {
            check_days(&case, &scratch);
        }
    }
}

#[test]
fn inspect_says_how_a_meter_file_is_read() {
    let scratch = site_with("");
    let found = scratch
        .sledger(&[
            "inspect",
            "portal-quarters.csv",
            "--timezone",
            "Europe/Berlin",
            "--json",
        ])
        .exits(0)
        .json();
    let meter = &found["meters"][0];
    assert_eq!([&meter["reading"], &meter["unit"]], ["interval", "kWh"]);
    close(
        meter["total"].clone(),
        1255.0 + 1171.0 + 1247.0 + 1239.5 + 1241.5,
    );

    scratch
        .sledger(&["inspect", "register-reset.csv"])
        .exits(2)
        .says("`reading");
    scratch
        .sledger(&["inspect", "register-reset.csv", "--reading", "register"])
        .exits(0)
        .says("line 41");
}

#[test]
fn inspect_reads_a_meter_with_the_keys_of_the_pipeline_file() {
    let scratch = site_with(
        r#"meters = [{ file = "pdu.xlsx", measures = "it", sheet = "2023", reading = "interval", columns = ["PDU B"] }]"#,
    );
    for file in ["pdu.xlsx", "pipeline.toml"] {
        scratch
            .sledger(&["inspect", file])
            .exits(0)
            .says("PDU B")
            .says("1,899.2 kWh");
    }
}

#[test]
fn the_audit_trail_counts_the_rows_of_a_workbook() {
    let scratch = site_with(
        r#"meters = [{ file = "pdu.xlsx", measures = "it", sheet = "2023", reading = "interval", columns = ["PDU B"] }]"#,
    );
    scratch.sledger(&["run"]).exits(0);
    let inputs = scratch.table("inputs");
    // The XML of its three sheets has this many rows with a value.
    assert_eq!(one(&inputs, "kind", "factors")["rows"], 1 + 27 + 124);
}
