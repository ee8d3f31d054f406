//! Each capture of a real Slurm gives the facts that `index.tsv` lists for it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// These have lost the unit or the amount, and must be refused with the command that keeps it.
const LOSSY: [&str; 3] = [
    "sreport_top_noheader.txt",
    "sreport_top_percent.txt",
    "sreport_utilization_percent.txt",
];

fn capture(name: &str) -> String {
    data(&format!("captures/{name}"))
}

fn period_seconds(row: &Value) -> f64 {
    let time = |column: &str| {
        row[column]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
    };
    (time("end_time") - time("start_time")) as f64
}

/// `None` for a fact about the file's text, or about what its form does not show.
fn fact(name: &str, file: &str, dump: &Value) -> Option<f64> {
    let rows = |table: &str| dump[table].as_array().unwrap().clone();
    let count = |rows: Vec<Value>| rows.len() as f64;
    let queue = rows("queue");
    let jobs = [rows("jobs"), rows("queue")].concat();
    let job = |id: &str| having(&jobs, "slurm_id", id).remove(0);
    let nodes: Vec<Value> = rows("nodes")
        .into_iter()
        .map(|node| (node["node"].to_string(), node))
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_values()
        .collect();
    let limit = |partition: &str| {
        having(&rows("partitions"), "partition", partition)[0]["max_time_s"].as_f64()
    };
    Some(match name {
        "rows" if file.starts_with("sreport_account") => return None,
        "rows" | "records" => dump["records"].as_f64()?,
        "jobs" | "allocations" => count(jobs),
        "job_rows" => count(queue),
        "user_rows" if file.contains("sacctmgr") => return None,
        "account_rows" if file.contains("sacctmgr") => count(rows("accounts")),
        "node_events" => count(rows("node_events")),
        "cn004_down_seconds" => having(&rows("node_events"), "node", "cn004")
            .iter()
            .map(period_seconds)
            .sum(),
        "reserved_cpu_seconds" => rows("reservations")
            .iter()
            .map(|row| period_seconds(row) * row["cpus"].as_f64().unwrap())
            .sum(),
        "steps" => dump["steps"].as_f64()?,
        "started" => jobs
            .iter()
            .filter(|job| !job["start_time"].is_null())
            .count() as f64,
        "running" | "pending" => count(having(&queue, "state", name.to_uppercase())),
        "running_cpus" | "running_gpus" => sum(&having(&queue, "state", "RUNNING"), &name[8..]),
        "gpus_visible_in_rows" => sum(&queue, "gpus"),
        "nodes" => count(nodes),
        "cpus" | "gpus" => sum(&nodes, name),
        "allocated_cpus" => sum(&rows("node_states"), "cpus_allocated"),
        "gpus_in_use" if file == "node_usage_input.txt" => return None,
        "gpus_in_use" => sum(&rows("node_states"), "gpus_used"),
        "partitions" => rows("partitions")
            .iter()
            .map(|row| row["partition"].to_string())
            .collect::<BTreeSet<_>>()
            .len() as f64,
        "batch_max_seconds" | "gpu_max_seconds" => limit(name.split('_').next()?).unwrap(),
        "job31_elapsed" | "job32_elapsed" | "job3_elapsed" => {
            job(&name[3..name.len() - 8])["elapsed_s"].as_f64().unwrap()
        }
        "job1_totalcpu_seconds" => job("1")["cpu_used_s"].as_f64().unwrap(),
        "job1_energy_joules" => job("1")["consumed_energy_j"].as_f64().unwrap(),
        "sum_cputimeraw" => jobs
            .iter()
            .map(|job| job["cpus"].as_f64().unwrap() * job["elapsed_s"].as_f64().unwrap())
            .sum(),
        "columns"
        | "account_rows"
        | "sum_of_all_rows"
        | "allocated_percent"
        | "cpu_seconds_in_window" => return None,
        _ if name == name.to_uppercase() => count(having(&jobs, "state", name)),
        _ => fact_of_sreport(name, dump),
    })
}

fn fact_of_sreport(name: &str, dump: &Value) -> f64 {
    let rows = |table: &str| dump[table].as_array().unwrap().clone();
    let used = |tres: &str| having(&rows("usage"), "tres", tres);
    let capacity = |tres: &str, column: &str| sum(&having(&rows("capacity"), "tres", tres), column);
    let seconds = |tres: &str| sum(&used(tres), "used_s") + capacity(tres, "allocated_s");
    match name {
        "user_rows" => used("cpu").len() as f64,
        "cpu_seconds" | "allocated" => seconds("cpu"),
        "cpu_minutes" | "allocated_minutes" => seconds("cpu") / 60.0,
        "cpu_hours" | "allocated_hours" => seconds("cpu") / 3600.0,
        "gpu_seconds" => seconds("gres/gpu"),
        "down" | "planned_down" | "idle" | "planned" | "reported" => {
            capacity("cpu", &format!("{name}_s"))
        }
        "reported_minutes" => capacity("cpu", "reported_s") / 60.0,
        "reported_hours" => capacity("cpu", "reported_s") / 3600.0,
        "gpu_reported" => capacity("gres/gpu", "reported_s"),
        "alice/physics_mem" => sum(
            &having(
                &having(&used("mem"), "user_name", "alice"),
                "account",
                "physics",
            ),
            "used_s",
        ),
        _ => {
            let (user, account) = name
                .split_once('/')
                .unwrap_or_else(|| panic!("no check for the fact {name}"));
            sum(
                &having(&having(&used("cpu"), "user_name", user), "account", account),
                "used_s",
            )
        }
    }
}

/// Two forms round: energy to four digits, and time to minutes.
fn tolerance(fact: &str, file: &str) -> f64 {
    match (fact, file) {
        ("job1_energy_joules", _) => 5e3,
        ("cpu_seconds", "sreport_top_default.txt") => 30.0,
        _ => 0.0,
    }
}

#[test]
fn every_capture_gives_its_facts() {
    let scratch = Scratch::new();
    let mut wrong = Vec::new();
    let mut checked = 0;
    for row in tsv("captures/index.tsv")
        .iter()
        .filter(|row| row["file"] != "workload.tsv")
    {
        let file = row["file"].as_str();
        let output = scratch.sledger(&[
            "inspect",
            &capture(file),
            "--json",
            "--timezone",
            if file.contains("berlin") {
                "Europe/Berlin"
            } else {
                "UTC"
            },
        ]);
        if LOSSY.contains(&file) {
            output.exits(3).says("sreport -P -t seconds");
            continue;
        }
        let dump = output.exits(0).json();
        for (name, expected) in row["facts"]
            .split("; ")
            .map(|fact| fact.split_once('=').unwrap())
        {
            let Some(actual) = fact(name, file, &dump) else {
                continue;
            };
            if (actual - expected.parse::<f64>().unwrap()).abs() > tolerance(name, file) {
                wrong.push(format!("{file}: {name} is {actual}, not {expected}"));
            }
            checked += 1;
        }
    }
    assert!(
        wrong.is_empty() && checked > 245,
        "{checked} checked: {wrong:#?}"
    );
}

#[test]
fn overlapping_nights_count_each_run_once_in_any_order() {
    for order in [
        ["sacct_day1.txt", "sacct_day2.txt"],
        ["sacct_day2.txt", "sacct_day1.txt"],
    ] {
        let scratch = Scratch::new();
        for (file, in_window) in order.map(|file| {
            (
                file,
                if file.contains('1') {
                    ("2026-10-24", 7_142_500.0)
                } else {
                    ("2026-10-25", 2_592_000.0)
                },
            )
        }) {
            scratch
                .sledger(&["run", "--dumps", &capture(file)])
                .exits(0);
            close(
                sum(
                    &having(&scratch.table("daily_usage"), "day", in_window.0),
                    "cpu_hours",
                ) * 3600.0,
                in_window.1,
            );
        }
        let days = ["2026-10-24", "2026-10-25"].map(|day| {
            sum(
                &having(&scratch.table("daily_usage"), "day", day),
                "cpu_hours",
            )
        });
        close((days[0] + days[1]) * 3600.0, 9_734_500.0);
        assert_eq!(scratch.table("jobs").len(), 5);
    }
}

#[test]
fn sacct_squeue_and_sinfo_make_one_picture() {
    let scratch = Scratch::new();
    let names = ["sacct", "squeue", "sinfo", "sreport"].map(|kind| {
        (
            format!("dumps/2026-10-26T12:00/{kind}.txt"),
            capture(&format!("{kind}_recommended.txt")),
        )
    });
    names
        .iter()
        .for_each(|(name, source)| _ = scratch.write(name, std::fs::read(source).unwrap()));
    assert_eq!(
        scratch
            .sledger(&["run", "--dumps", "dumps"])
            .exits(0)
            .stderr,
        ""
    );
    let jobs = scratch.table("jobs");
    let nodes = scratch.table("node_snapshots");
    assert!(jobs.iter().all(|job| job["cluster"] == "lab"));
    assert_eq!(
        (
            having(&jobs, "state", "RUNNING").len(),
            having(&jobs, "job_id", 17).len()
        ),
        (12, 2)
    );
    close(one(&jobs, "job_id", 1)["cpu_efficiency"].clone(), 0.9);
    for (node, jobs, gpus) in [
        ("cn002", 4, 0),
        ("gpu01", 3, 4),
        ("gpu02", 3, 4),
        ("gpu03", 1, 2),
        ("r1n08", 1, 0),
    ] {
        let node = one(&nodes, "node", node);
        assert_eq!(
            (
                node["gpu_jobs"].as_i64().unwrap() + node["cpu_jobs"].as_i64().unwrap(),
                node["gpus_used"].as_i64().unwrap()
            ),
            (jobs, gpus),
            "{node}"
        );
    }
    assert!(
        scratch
            .table("daily_usage")
            .iter()
            .all(|row| row["source"] == "jobs"),
        "sreport is never added to jobs"
    );
}

#[test]
fn saved_forms_of_a_dump_give_the_same_rows() {
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(capture("sacct_day1.txt")).unwrap();
    let wide: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        text.replace('\n', "\r\n").into_bytes(),
        gzip(text.as_bytes()),
        format!("\u{feff}{text}\n\n").into(),
        text.replace('|', "@@").into(),
        text.replace('|', "\t").into(),
        wide,
    ];
    let clean = scratch
        .sledger(&["inspect", &capture("sacct_day1.txt"), "--json"])
        .json();
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(
            scratch
                .write("dump", form)
                .sledger(&["inspect", "dump", "--json"])
                .exits(0)
                .json()["jobs"],
            clean["jobs"],
            "form {index}"
        );
    }
    let (header, rows) = text.split_once('\n').unwrap();
    scratch
        .write("dumps/bare", rows)
        .write(
            "pipeline.toml",
            format!(
                "[[cluster]]\ndumps = ['dumps']\nsacct_columns = '{}'",
                header.replace('|', ",")
            ),
        )
        .run();
    assert_eq!(scratch.table("jobs").len(), 4);
}
