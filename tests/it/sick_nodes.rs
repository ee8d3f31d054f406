//! Sick nodes are named, sound ones are not, and a node's downtime is what Slurm recorded.

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3600;

/// Twenty users complete an hour's job each, on the nodes `n2` to `n5`, in each of these hours.
fn usual_work(hours: std::ops::Range<i64>) -> Vec<Run> {
    let of_hour = |hour: i64| {
        (0..20).map(move |user| {
            Run::new(
                &format!("u{user}"),
                &format!("n{}", 2 + user % 4),
                hour * HOUR + user,
                HOUR,
            )
        })
    };
    hours.flat_map(of_hour).collect()
}

fn failures(node: &str, from: i64, users: i64, count: i64) -> Vec<Run> {
    (0..count)
        .map(|at| Run::new(&format!("u{}", at % users), node, from + 300 * at, 3).ending("FAILED"))
        .collect()
}

fn lake_of(runs: Vec<Run>) -> Scratch {
    let scratch = Scratch::with_jobs("", "", &dump(&runs));
    scratch.run();
    scratch
}

fn named(scratch: &Scratch) -> Value {
    let findings = scratch.table("node_findings");
    findings
        .iter()
        .map(|row| json!([row["node"], row["tag"], row["runs"], row["users"]]))
        .collect()
}

#[test]
fn a_black_hole_is_named_and_its_victims_are_not_blamed() {
    let own_fault = Run::new("u1", "n1", 9 * HOUR, 900).ending("FAILED");
    let scratch = lake_of(
        [
            failures("n1", 10 * HOUR, 6, 12),
            vec![own_fault],
            usual_work(9..12),
        ]
        .concat(),
    );
    assert_eq!(named(&scratch), json!([["n1", "black_hole", 12, 6]]));
    let carbon = scratch.table("job_carbon");
    assert_eq!(having(&carbon, "waste_heading", "lost").len(), 12);
    assert_eq!(one(&carbon, "waste_heading", "failed")["job_id"], 13);
    assert_eq!(sum(&scratch.table("daily_advice"), "runs"), 1.0);
    let text = scratch.read("out/reports/summary.txt");
    assert!(
        text.contains("Needs action today\n- n1 of c: Black hole. 12 jobs of 6 users"),
        "{text}"
    );
}

#[test]
fn a_black_hole_across_midnight_is_found_on_the_second_night() {
    let all = [failures("n1", 24 * HOUR - 900, 6, 7), usual_work(22..26)].concat();
    let scratch = Scratch::with_jobs("", "", &dump(&all[..3]));
    scratch.run();
    assert_eq!(named(&scratch), json!([]));
    scratch.write("dumps/next.txt", dump(&all)).run();
    assert_eq!(named(&scratch), json!([["n1", "black_hole", 7, 6]]));
    assert_eq!(
        having(&scratch.table("job_carbon"), "waste_heading", "lost").len(),
        7
    );
}

#[test]
fn failures_with_another_cause_name_no_node() {
    let broken_array = failures("n1", 10 * HOUR, 1, 60);
    let everywhere = (1..=5)
        .flat_map(|node| failures(&format!("n{node}"), 15 * HOUR, 6, 12))
        .collect();
    let between_successes = (0..12).flat_map(|at| {
        let start = 10 * HOUR + 600 * at;
        [
            Run::new(&format!("u{at}"), "n1", start, 3).ending("FAILED"),
            Run::new("u0", "n1", start + 60, 400),
        ]
    });
    for (case, runs) in [
        ("array", broken_array),
        ("file system", everywhere),
        ("mixed", between_successes.collect()),
    ] {
        let scratch = lake_of([runs, usual_work(9..12)].concat());
        assert_eq!(named(&scratch), json!([]), "{case}");
        assert!(
            having(&scratch.table("job_carbon"), "waste_heading", "lost").is_empty(),
            "{case}"
        );
    }
}

#[test]
fn the_node_in_all_crashes_is_named_and_not_its_neighbours() {
    let crash =
        |day: i64, nodes: &str| Run::new("u1", nodes, 24 * HOUR * day, HOUR).ending("NODE_FAIL");
    // The last two fall in April.
    let of_n1 = [
        crash(24, "n[1-2]"),
        crash(26, "n[1-2]"),
        crash(31, "n[1-3]"),
        crash(33, "n1"),
    ];
    let power_cuts = [1, 2, 3]
        .into_iter()
        .flat_map(|day| ["n6", "n7", "n8"].map(|node| crash(day, node)));
    let one_crash_of_three_jobs = vec![crash(5, "n9"); 3];
    let scratch = lake_of(
        of_n1
            .into_iter()
            .chain(power_cuts)
            .chain(one_crash_of_three_jobs)
            .collect(),
    );
    assert_eq!(named(&scratch), json!([["n1", "repeated_failures", 4, 1]]));
}

#[test]
fn a_node_is_slow_if_the_work_of_several_users_takes_longer() {
    let sweeps = |users: i64, seconds_on_n1: i64| {
        let task = move |sweep: i64, task: i64| {
            let seconds = if task % 4 == 0 {
                seconds_on_n1
            } else {
                1000 + 10 * task
            };
            Run::new(
                &format!("u{}", sweep % users),
                &format!("n{}", 1 + task % 4),
                sweep * 24 * HOUR,
                seconds,
            )
        };
        (0..4)
            .flat_map(|sweep| (0..12).map(move |at| task(sweep, at)))
            .collect()
    };
    let scratch = lake_of(sweeps(2, 1590));
    assert_eq!(named(&scratch), json!([["n1", "slow", 12, 2]]));
    assert!(
        scratch.table("node_findings")[0]["message"]
            .as_str()
            .unwrap()
            .contains("1.5 times")
    );
    assert_eq!(named(&lake_of(sweeps(2, 1200))), json!([]));
    assert_eq!(named(&lake_of(sweeps(1, 1590))), json!([]));
}

fn snapshot(nodes: &[(&str, f64, &str)]) -> String {
    let node = |(name, load, state): &(&str, f64, &str)| {
        format!(
            "NodeName={name} CPUAlloc=0 CPUTot=128 CPULoad={load}\n   Partitions=p\n   State={state}\n\n"
        )
    };
    nodes.iter().map(node).collect()
}

fn down_hours(scratch: &Scratch, node: &str) -> Value {
    having(&scratch.table("node_days"), "node", node)
        .iter()
        .map(|day| day["down_hours"].clone())
        .collect()
}

#[test]
fn downtime_counts_from_an_event_or_the_reasons_time_and_load_against_the_cpus() {
    let scratch = Scratch::with_jobs("", "", &dump(&usual_work(0..73)));
    let drained = |since: &str| format!("IDLE+DRAIN\n   Reason=fan [root@2026-03-{since}]");
    let n1 = drained("04T18:00:00");
    let n6 = drained("02T12:00:00");
    let nodes = [
        ("n1", 0.0, n1.as_str()),
        ("n6", 0.0, &n6),
        ("n7", 0.0, "IDLE"),
        ("n8", 129.0, "ALLOCATED"),
        ("n9", 384.0, "ALLOCATED"),
    ];
    scratch.write("dumps/nodes-2026-03-04T230000.txt", snapshot(&nodes));
    scratch.write(
        "dumps/events-2026-03-05T000000.txt",
        "Cluster|NodeName|TimeStart|TimeEnd|State|Reason\nc|n7|2026-03-02T22:00:00|2026-03-03T03:30:00|DOWN|psu\n",
    );
    scratch.run();
    assert_eq!(down_hours(&scratch, "n1"), json!([null, null, 6.0, null]));
    assert_eq!(down_hours(&scratch, "n6"), json!([12.0, 24.0, 24.0, null]));
    assert_eq!(down_hours(&scratch, "n7"), json!([2.0, 3.5, 0.0, null]));
    assert_eq!(
        one(&scratch.table("node_snapshots"), "overloaded", true)["node"],
        "n9"
    );
}
