//! `sledger usage`, and the tree of accounts.

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const TREE: &str = "account,parent\nscience,\nphysics,science\nplasma,physics\narts,\n";

/// 1, 2, 4 and 8 CPU-hours on 2 March, and 96 of `plasma` from noon on 31 March to noon on 2 April.
fn centre(settings: &str) -> Scratch {
    let run = |user, account, cpus| Run {
        account,
        cpus,
        ..Run::new(user, "n1", 0, HOUR)
    };
    let runs = [
        run("ada", "science", 1),
        run("ada", "physics", 2),
        run("bob", "arts", 4),
        run("eve", "stray", 8),
        Run {
            start: 29 * DAY + 12 * HOUR,
            seconds: 2 * DAY,
            limit_seconds: 2 * DAY,
            gpus: 1,
            ..run("cy", "plasma", 2)
        },
    ];
    Scratch::with_jobs(settings, "", &dump(&runs))
}

fn with_tree() -> Scratch {
    let scratch =
        centre("[accounts]\nhierarchy = 'tree.csv'\n[report]\nfiscal_year_start = '04-01'");
    scratch.write("tree.csv", TREE).run();
    scratch
}

/// The CPU-hours for each value of `key`.
fn hours(scratch: &Scratch, key: &str, more: &[&str]) -> Value {
    let words = [&["usage", "--json", "--by", key], more].concat();
    let rows = scratch.sledger(&words).exits(0).json();
    let pair = |row: &Value| {
        let name = row[key].as_str().unwrap_or("null").to_owned();
        (name, row["cpu_hours"].as_f64().unwrap().round() as i64)
    };
    rows.as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn a_run_is_cut_at_the_edge_of_each_kind_of_period() {
    let scratch = with_tree();
    let cases = [
        ("2026-03", 24),
        ("2026-Q1", 24),
        ("2026-Q2", 72),
        ("2026", 96),
        ("FY2025", 24),
        ("FY2026", 72),
        ("2026-03-31..2026-04-01", 72),
        ("2026-04-02..2026-04-02", 24),
    ];
    for (period, expected) in cases {
        let by_user = hours(&scratch, "user", &["--period", period]);
        assert_eq!(by_user["cy"], expected, "{period}");
    }
}

#[test]
fn each_key_splits_the_same_hours() {
    let scratch = with_tree();
    let cases = [
        ("cluster", json!({ "c": 111 })),
        ("partition", json!({ "p": 111 })),
        ("qos", json!({ "q": 111 })),
        ("gpu_type", json!({ "a100": 96, "null": 15 })),
        ("user", json!({ "cy": 96, "eve": 8, "bob": 4, "ada": 3 })),
        ("month", json!({ "2026-03": 39, "2026-04": 72 })),
    ];
    for (key, expected) in cases {
        assert_eq!(hours(&scratch, key, &[]), expected, "{key}");
    }
    assert_eq!(hours(&scratch, "day", &[])["2026-04-01"], 48);
}

#[test]
fn an_account_includes_those_below_it_and_a_stray_one_is_counted() {
    let scratch = with_tree();
    assert_eq!(
        hours(&scratch, "account", &["--tree"]),
        json!({ "science": 99, "physics": 98, "plasma": 96, "arts": 4, "stray": 8 })
    );
    assert_eq!(
        hours(&scratch, "user", &["--account", "physics"]),
        json!({ "cy": 96, "ada": 2 })
    );
}

#[test]
fn open_xdmods_files_give_the_tree() {
    let scratch = centre("[accounts]\nhierarchy = 'hierarchy.csv'\ngroups = 'groups.csv'");
    scratch.write(
        "hierarchy.csv",
        "\"sci\",\"Science, pure\",\"\"\n\"phys\",\"Physics\",\"sci\"\n",
    );
    scratch.write("groups.csv", "\"plasma\",\"phys\"\nphysics,phys\n");
    scratch.run();
    assert_eq!(hours(&scratch, "account", &["--tree"])["sci"], 98);
}

#[test]
fn a_tree_that_is_none_is_refused_with_its_line() {
    let cases = [
        (
            "a,b\nb,a\n",
            "line 1: the accounts form a cycle: a -> b -> a",
        ),
        ("science,\nphysics,sience\n", "line 2: the parent `sience`"),
        ("a,\nb,\nc,a\nc,b\n", "line 4: `c` has another parent"),
    ];
    for (tree, message) in cases {
        let scratch = centre("[accounts]\nhierarchy = 'tree.csv'");
        scratch.write("tree.csv", tree);
        let output = scratch.sledger(&["run", "pipeline.toml"]);
        output.exits(2).says("tree.csv").says(message);
    }
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let scratch = with_tree();
    let cases = [
        (["--account", "physiks"], "`physics`"),
        (["--by", "usr"], "`user`"),
        (["--period", "2026-Q5"], "2026-Q1"),
        (["--period", "2019"], "2026-03 to 2026-04"),
    ];
    for ([flag, value], help) in cases {
        scratch.sledger(&["usage", flag, value]).exits(2).says(help);
    }
}

#[test]
fn csv_has_the_keys_of_json_and_no_formula() {
    let scratch = Scratch::with_jobs("", "", &dump(&[Run::new("=1+1", "n1", 0, HOUR)]));
    scratch.run();
    let csv = scratch.sledger(&["usage", "--by", "user", "--csv"]).stdout;
    let lines: Vec<&str> = csv.lines().collect();
    assert_eq!(
        lines[0],
        "user,runs,cpu_hours,gpu_hours,node_hours,billing_hours,it_kwh,co2e_kg,cost"
    );
    assert!(lines[1].starts_with("'=1+1,1,1.0,"), "{csv}");
}

#[test]
fn a_statement_includes_descendants_and_no_other_accounts_users() {
    let scratch = with_tree();
    let words = ["report", "--account", "physics", "--period", "2026-Q1"];
    let statement = scratch
        .sledger(&words)
        .exits(0)
        .says("includes the account's descendants")
        .says("26.0 CPU-hours")
        .says("## For a paper or a grant report");
    for other in ["bob", "eve ", "arts", "stray"] {
        assert!(!statement.stdout.contains(&format!(" {other}")), "{other}");
    }
}
