//! The model of a node's power, on a site whose nodes truly draw 200 W idle and 500 W busy.

use jiff::ToSpan;
use jiff::civil::{DateTime, date};
use serde_json::Value;

use crate::support::*;

const NODES: &str =
    "energy_sensor = 'node'\n[[cluster.hardware]]\nnodes = 'n[1-4]'\nexclusive = true\ncpus = 10\n";
const SLOT_HOURS: i64 = 6;

/// One run on one node, for one slot.
struct Run {
    start: DateTime,
    node: i64,
    cpu_use: f64,
}

impl Run {
    fn watts(&self) -> f64 {
        200.0 + 300.0 * self.cpu_use
    }

    fn row(&self, id: usize, reading_watts: f64) -> String {
        let end = self.start + SLOT_HOURS.hours();
        let cpu_hours = self.cpu_use * 10.0 * SLOT_HOURS as f64;
        let joules = reading_watts * 3600.0 * SLOT_HOURS as f64;
        format!(
            "{id}|ada|a|p|COMPLETED|{}|{end}|n{}|10|cpu=10,node=1|{cpu_hours:02.0}:00:00|{joules:.0}\n",
            self.start, self.node
        )
    }
}

/// From the first of the month on. The first node is never free, and the others are about a third of the time.
fn runs(month: i8, days: i64) -> Vec<Run> {
    let mut random = fastrand::Rng::with_seed(month as u64);
    let mut runs = Vec::new();
    for slot in 0..days * 24 / SLOT_HOURS {
        for node in 1..=4 {
            let start = date(2025, month, 1).at(0, 0, 0, 0) + (slot * SLOT_HOURS).hours();
            if node == 1 || random.f64() < 0.66 {
                runs.push(Run {
                    start,
                    node,
                    cpu_use: f64::from(random.u8(1..=10)) / 10.0,
                });
            }
        }
    }
    runs
}

/// Runs with an even id have a reading, of `scale` times the truth.
fn half_measured(runs: &[Run], first_id: usize, scale: f64) -> String {
    let row = |(id, run): (usize, &Run)| {
        run.row(
            id,
            if id % 2 == 0 {
                run.watts() * scale
            } else {
                0.0
            },
        )
    };
    (first_id..).zip(runs).map(row).collect()
}

fn unmeasured(runs: &[Run]) -> String {
    half_measured(runs, 1, 0.0)
}

fn model(scratch: &Scratch, month: &str) -> Value {
    one(
        &scratch.table("power_models"),
        "month",
        format!("{month}-01"),
    )
}

#[track_caller]
fn near(value: &Value, expected: f64, share: f64) {
    assert!(
        (value.as_f64().unwrap() / expected - 1.0).abs() <= share,
        "{value} is not near {expected}"
    );
}

#[test]
fn a_model_is_fitted_on_the_measured_jobs_without_those_that_cannot_be_true() {
    let runs = runs(3, 31);
    let faulty = Run {
        start: date(2025, 3, 9).at(0, 0, 0, 0),
        node: 9,
        cpu_use: 0.5,
    };
    let scratch = Scratch::with_jobs(
        "",
        NODES,
        &(half_measured(&runs, 1, 1.0) + &faulty.row(9000, 4e6).replace("n9", "n4")),
    );
    scratch.run();
    let model = model(&scratch, "2025-03");
    assert_eq!(model["source"], "fitted-jobs");
    near(&model["idle_watts"], 200.0, 0.02);
    near(&model["busy_watts"], 500.0, 0.02);

    let carbon = scratch.table("job_carbon");
    for (id, run) in (1..).zip(&runs).take(20) {
        let row = one(&carbon, "job_id", id);
        let is_measured = id % 2 == 0;
        assert_eq!(
            row["basis"],
            if is_measured {
                "measured-node"
            } else {
                "model-node"
            }
        );
        near(
            &row["it_kwh"],
            run.watts() * 6.0 / 1000.0,
            if is_measured { 1e-9 } else { 0.02 },
        );
    }
    let report = scratch.read("out/reports/2025-03/sustainability.html");
    assert!(
        report.contains("measured runs of March 2025") && report.contains("Reading against model")
    );
}

#[test]
fn a_model_comes_from_the_first_source_that_exists() {
    let runs = runs(3, 10);
    let measured = half_measured(&runs, 1, 1.0);
    let typical_busy = 17.0 * 10_f64.powf(0.76);
    let cases = [
        (
            "",
            "idle_watts = 180\nbusy_watts = 480",
            &measured,
            "configured",
            480.0,
        ),
        ("", "watts_per_cpu = 30", &measured, "fitted-jobs", 500.0),
        (
            "",
            "watts_per_cpu = 30",
            &unmeasured(&runs),
            "configured",
            300.0,
        ),
        (
            "[carbon]\ncalibrate = false",
            "",
            &measured,
            "typical",
            typical_busy,
        ),
        ("", "", &unmeasured(&runs), "typical", typical_busy),
    ];
    for (carbon, watts, rows, source, busy_watts) in cases {
        let scratch = Scratch::with_jobs(carbon, &format!("{NODES}{watts}"), rows);
        scratch.run();
        let model = model(&scratch, "2025-03");
        assert_eq!(model["source"], source, "{carbon} {watts}");
        near(&model["busy_watts"], busy_watts, 0.04);
    }
}

#[test]
fn a_month_takes_the_fit_of_the_newest_month_before_it() {
    let rows = half_measured(&runs(3, 31), 1, 1.0)
        + &half_measured(&runs(4, 30), 1001, 1.2)
        + &half_measured(&runs(5, 10), 2001, 1.4);
    let scratch = Scratch::with_jobs("", NODES, &rows);
    scratch.run();
    for (month, busy_watts) in [("2025-03", 500.0), ("2025-04", 500.0), ("2025-05", 600.0)] {
        near(&model(&scratch, month)["busy_watts"], busy_watts, 0.02);
    }
}

#[test]
fn a_few_days_are_not_enough_evidence_for_the_next_month() {
    let rows = half_measured(&runs(3, 6), 1, 1.0) + &half_measured(&runs(4, 30), 1001, 1.2);
    let scratch = Scratch::with_jobs("", NODES, &rows);
    scratch.run();
    near(&model(&scratch, "2025-03")["busy_watts"], 500.0, 0.03);
    near(&model(&scratch, "2025-04")["busy_watts"], 600.0, 0.02);
}

#[test]
fn a_fit_on_the_meter_leaves_a_foreign_load_unexplained() {
    let runs = runs(3, 31);
    let mut meter = "time,it_kwh\n".to_owned();
    for hour in 0..31 * 24 {
        let time = date(2025, 3, 1).at(0, 0, 0, 0) + hour.hours();
        let running = runs
            .iter()
            .filter(|run| run.start <= time && time < run.start + SLOT_HOURS.hours());
        let foreign_watts = if time.day() == 12 { 1000.0 } else { 0.0 };
        let watts =
            4.0 * 200.0 + running.map(|run| run.watts() - 200.0).sum::<f64>() + foreign_watts;
        meter += &format!("{time},{}\n", watts / 1000.0);
    }
    let scratch = Scratch::with_jobs(
        "[carbon]\nmeter = 'meter.csv'",
        &format!("{NODES}memory_mib = 262144"),
        &unmeasured(&runs),
    );
    scratch.write("meter.csv", meter).run();

    assert_eq!(model(&scratch, "2025-03")["source"], "fitted-meter");
    for day in having(&scratch.table("site_ledger"), "line", "unexplained") {
        let foreign_kwh = if day["day"] == "2025-03-12" {
            24.0
        } else {
            0.0
        };
        assert!(
            (day["kwh"].as_f64().unwrap() - foreign_kwh).abs() < 0.5,
            "{day}"
        );
    }
    assert!(
        scratch
            .read("out/reports/2025-03/sustainability.md")
            .contains("fitted on the IT meter")
    );
}

#[test]
fn a_closed_month_keeps_its_report_and_gets_a_revision_for_a_new_model() {
    let scratch = Scratch::with_jobs(
        "[carbon]\ncalibrate = false",
        NODES,
        &half_measured(&runs(3, 31), 1, 1.0),
    );
    scratch.run();
    scratch.sledger(&["close", "2025-03"]).exits(0);
    let closed = files(&scratch.path("out/reports/2025-03/revision-1"));

    scratch.write(
        "pipeline.toml",
        scratch.read("pipeline.toml").replace("false", "true"),
    );
    scratch.run();
    assert!(closed == files(&scratch.path("out/reports/2025-03/revision-1")));
    let revised = one(
        &having(&scratch.table("revisions"), "revision", 2),
        "figure",
        "it_kwh",
    );
    assert!(
        revised["cause"].as_str().unwrap().contains("power model"),
        "{revised}"
    );
}

#[test]
fn a_month_of_sreport_alone_takes_the_fit_before_a_configured_tdp() {
    let runs = runs(3, 10);
    let nodes = format!("{NODES}watts_per_cpu = 30");
    let scratch = Scratch::with_jobs("", &nodes, &half_measured(&runs, 1, 1.0));
    scratch.write(
        "dumps/april.txt",
        "----------\nTop 10 Users 2025-04-01T00:00:00 - 2025-04-30T23:59:59\nUsage reported in CPU Hours\n----------\n\
         Cluster|Login|Proper Name|Account|Used|Energy\nc|ada||a|10000|0\n",
    );
    scratch.run();
    let node_hours = 1000.0;
    let mean_watts = runs.iter().map(Run::watts).sum::<f64>() / runs.len() as f64;
    let of_sreport = having(&scratch.table("daily_energy"), "basis", "model-aggregate");
    let kwh = sum(&of_sreport, "it_kwh");
    near(&kwh.into(), node_hours * mean_watts / 1000.0, 0.05);
}
