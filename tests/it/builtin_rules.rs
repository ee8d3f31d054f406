//! Each built-in rule, on a job just past its threshold and on one just short of it.
//!
//! The thresholds are those that `docs/rules.md` states.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3600;
/// One for each minute of a job.
const SAMPLES: usize = 60;

/// A rule, and how to make a job from the one amount that decides it.
struct Case<Job> {
    tag: &'static str,
    job: fn(f64) -> Job,
    matches_at: f64,
    passes_at: f64,
}

struct Archived {
    nodes: usize,
    gpus: usize,
    metrics: Value,
}

fn on_one_node(metrics: Value) -> Archived {
    Archived {
        nodes: 1,
        gpus: 0,
        metrics,
    }
}

fn steady(unit: &str, by_node: &[f64]) -> Value {
    let series: Vec<_> = by_node.iter().map(|&value| vec![value; SAMPLES]).collect();
    at_nodes(unit, 60, json!(series))
}

fn changing(unit: &str, at_minute: impl Fn(usize) -> f64) -> Value {
    let series: Vec<f64> = (0..SAMPLES).map(at_minute).collect();
    at_nodes(unit, 60, json!([series]))
}

fn beside_a_busy_node(percent: f64) -> Archived {
    Archived {
        nodes: 2,
        gpus: 0,
        metrics: json!({ "cpu_user": steady("", &[90.0, percent]) }),
    }
}

const ON_SERIES: [Case<Archived>; 11] = [
    Case {
        tag: "idle_cpu",
        job: |percent| on_one_node(json!({ "cpu_user": steady("", &[percent]) })),
        matches_at: 9.0,
        passes_at: 11.0,
    },
    Case {
        tag: "idle_gpu",
        job: |percent| Archived {
            gpus: 1,
            ..on_one_node(json!({ "acc_utilization": steady("", &[percent]) }))
        },
        matches_at: 4.0,
        passes_at: 6.0,
    },
    // A tenth of the busy node's 90 %.
    Case {
        tag: "idle_nodes",
        job: beside_a_busy_node,
        matches_at: 8.0,
        passes_at: 10.0,
    },
    // Six tenths of it.
    Case {
        tag: "load_imbalance",
        job: beside_a_busy_node,
        matches_at: 53.0,
        passes_at: 55.0,
    },
    // 1.3 times the node's four threads.
    Case {
        tag: "oversubscription",
        job: |load| on_one_node(json!({ "cpu_load": steady("", &[load]) })),
        matches_at: 5.3,
        passes_at: 5.1,
    },
    // The middles of the first and the last quarter are 45 minutes apart, and a node has 100 GB.
    Case {
        tag: "memory_leak",
        job: |gb| {
            let used = changing("GB", |minute| 10.0 + gb * minute as f64 / 45.0);
            on_one_node(json!({ "mem_used": used }))
        },
        matches_at: 16.0,
        passes_at: 14.0,
    },
    Case {
        tag: "high_memory",
        job: |gb| on_one_node(json!({ "mem_used": steady("GB", &[gb]) })),
        matches_at: 91.0,
        passes_at: 89.0,
    },
    Case {
        tag: "memory_bound",
        job: |rate| on_one_node(json!({ "mem_bw": steady("GB/s", &[rate]) })),
        matches_at: 71.0,
        passes_at: 69.0,
    },
    Case {
        tag: "low_clock",
        job: |mhz| {
            let clock = steady("MHz", &[mhz]);
            on_one_node(json!({ "clock": clock, "cpu_user": steady("", &[90.0]) }))
        },
        matches_at: 1380.0,
        passes_at: 1420.0,
    },
    // Half of the peak, since the cluster sets no limit for caution.
    Case {
        tag: "io_heavy",
        job: |rate| on_one_node(json!({ "io_bw": steady("MB/s", &[rate]) })),
        matches_at: 51.0,
        passes_at: 49.0,
    },
    // A twentieth of the earlier 90 %, for the last 18 minutes.
    Case {
        tag: "hang",
        job: |percent| {
            let used = changing("", |minute| if minute < 42 { 90.0 } else { percent });
            on_one_node(json!({ "cpu_user": used }))
        },
        matches_at: 4.0,
        passes_at: 5.0,
    },
];

fn an_hour() -> Run {
    Run::new("ada", "n1", 0, HOUR)
}

const ON_ACCOUNTING: [Case<Run>; 5] = [
    Case {
        tag: "short_job",
        job: |seconds| Run::new("ada", "n1", 0, seconds as i64),
        matches_at: 299.0,
        passes_at: 300.0,
    },
    Case {
        tag: "loose_walltime",
        job: |minutes| Run {
            limit_seconds: 60 * minutes as i64,
            ..an_hour()
        },
        matches_at: 241.0,
        passes_at: 240.0,
    },
    Case {
        tag: "low_cpu_efficiency",
        job: |busy_cpus| Run {
            cpus: 10,
            busy_cpus,
            ..an_hour()
        },
        matches_at: 2.9,
        passes_at: 3.1,
    },
    Case {
        tag: "memory_overrequest",
        job: |gib| Run {
            memory_gib: 40,
            peak_gib: gib as i64,
            ..an_hour()
        },
        matches_at: 9.0,
        passes_at: 10.0,
    },
    Case {
        tag: "idle_gpu",
        job: |percent| Run {
            gpus: 1,
            gpu_peak: percent as i64,
            ..an_hour()
        },
        matches_at: 4.0,
        passes_at: 6.0,
    },
];

/// Two for each case: first the one that matches.
fn jobs<Job>(cases: &[Case<Job>]) -> Vec<Job> {
    let of_case = |case: &Case<Job>| [case.matches_at, case.passes_at].map(case.job);
    cases.iter().flat_map(of_case).collect()
}

/// The jobs' ids count from 1.
fn assert_verdicts<Job>(cases: &[Case<Job>], scratch: &Scratch) {
    let findings = scratch.table("findings");
    for (case, first_id) in cases.iter().zip((1..).step_by(2)) {
        let of_rule = having(&findings, "tag", case.tag);
        let matching = one(&of_rule, "job_id", first_id);
        assert_eq!(matching["matched"], true, "{matching}");
        assert!(matching["message"].is_string(), "{matching}");
        let near = one(&of_rule, "job_id", first_id + 1);
        assert_eq!(near["evaluated"], true, "{near}");
        assert_eq!(near["matched"], false, "{near}");
    }
    assert!(findings.iter().all(|finding| finding["error"].is_null()));
}

fn write_cluster(scratch: &Scratch) {
    let metric = |name, unit, peak: f64, normal: f64| {
        json!({
            "name": name,
            "unit": { "base": unit },
            "scope": "node",
            "peak": peak,
            "normal": normal,
        })
    };
    let mut cluster: Value =
        serde_json::from_str(&scratch.archive().read("archive/c/cluster.json")).unwrap();
    cluster["metricConfig"] = json!([
        metric("cpu_user", "", 100.0, 90.0),
        metric("cpu_load", "", 4.0, 4.0),
        metric("acc_utilization", "", 100.0, 80.0),
        metric("mem_used", "GB", 100.0, 50.0),
        metric("mem_bw", "GB/s", 100.0, 50.0),
        metric("clock", "MHz", 3000.0, 2000.0),
        metric("io_bw", "MB/s", 100.0, 10.0)
    ]);
    scratch.write("archive/c/cluster.json", cluster.to_string());
}

#[test]
fn each_rule_on_series_matches_just_past_its_threshold() {
    let scratch = Scratch::new();
    write_cluster(&scratch);
    for (job, id) in jobs(&ON_SERIES).into_iter().zip(1..) {
        let host =
            |node: usize| json!({ "hostname": format!("n{node}"), "hwthreads": [0, 1, 2, 3] });
        let meta = json!({
            "numNodes": job.nodes,
            "numHwthreads": 4 * job.nodes,
            "numAcc": job.gpus,
            "resources": (1..=job.nodes).map(host).collect::<Value>(),
        });
        scratch.job(id, meta, job.metrics);
    }
    scratch.sledger(&["run", "--archive", "archive"]).exits(0);
    assert_verdicts(&ON_SERIES, &scratch);
}

#[test]
fn each_rule_on_accounting_matches_just_past_its_threshold() {
    let scratch = Scratch::with_jobs("", "", &dump(&jobs(&ON_ACCOUNTING)));
    scratch.run();
    assert_verdicts(&ON_ACCOUNTING, &scratch);
}

#[test]
fn every_rule_of_the_pack_has_a_case_and_a_line_in_the_manual() {
    let mut in_pack = BTreeSet::new();
    for content in files(project("pipelines/rules").as_ref()).values() {
        if let Value::Array(rules) = serde_json::from_slice(content).unwrap() {
            in_pack.extend(
                rules
                    .iter()
                    .map(|rule| rule["tag"].as_str().unwrap().to_owned()),
            );
        }
    }
    let mut tested = BTreeSet::from(ON_SERIES.map(|case| case.tag.to_owned()));
    tested.extend(ON_ACCOUNTING.map(|case| case.tag.to_owned()));
    assert_eq!(in_pack, tested, "add a case to this file");
    let manual = std::fs::read_to_string(project("docs/rules.md")).unwrap();
    for tag in in_pack {
        assert!(
            manual.contains(&format!("| `{tag}` |")),
            "add `{tag}` to docs/rules.md"
        );
    }
}
