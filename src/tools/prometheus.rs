//! A run's metrics for node_exporter's textfile collector.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use crate::pipeline::Outcome;
use crate::time::Time;

const LAST_SUCCESS: &str = "last_success_timestamp_seconds";
const NEWEST_RECORD: &str = "newest_record_timestamp_seconds";

#[derive(Default)]
struct Textfile(String);

/// A run that failed has no `outcome`, and keeps the times of the last success and of the newest record.
pub fn write(path: &Path, outcome: Option<&Outcome>) -> Result<()> {
    let before = std::fs::read_to_string(path).unwrap_or_default();
    let now = Time::now().0 as f64;
    let last_success = match outcome {
        Some(_) => now,
        None => value_in(&before, LAST_SUCCESS),
    };
    let newest_record = match outcome {
        Some(outcome) => outcome.newest_record_timestamp.unwrap_or(0) as f64,
        None => value_in(&before, NEWEST_RECORD),
    };
    let mut file = Textfile::default();
    file.gauge(
        LAST_SUCCESS,
        "When a run last published, or found nothing to do.",
        last_success,
    );
    file.gauge(
        NEWEST_RECORD,
        "The time of the lake's newest record. 0 if it has none.",
        newest_record,
    );
    file.gauge(
        "last_finish_timestamp_seconds",
        "When a run last ended.",
        now,
    );
    file.gauge(
        "last_run_success",
        "1 if the last run did not fail.",
        f64::from(outcome.is_some()),
    );
    if let Some(outcome) = outcome {
        file.add_counts(outcome);
    }
    crate::files::replace(path, file.0)
}

fn value_in(file: &str, gauge: &str) -> f64 {
    let prefix = format!("sledger_{gauge} ");
    let value = file.lines().find_map(|line| line.strip_prefix(&prefix));
    value.and_then(|value| value.parse().ok()).unwrap_or(0.0)
}

impl Textfile {
    fn add_counts(&mut self, outcome: &Outcome) {
        self.describe("stage_duration_seconds", "Wall time of each stage.");
        for (stage, seconds) in &outcome.stage_seconds {
            self.sample(
                &format!("stage_duration_seconds{{stage=\"{stage}\"}}"),
                *seconds,
            );
        }
        self.describe("inputs_read", "Inputs that the last run opened.");
        self.sample("inputs_read{kind=\"dump\"}", outcome.dumps_read as f64);
        self.sample(
            "inputs_read{kind=\"job\"}",
            outcome.archive_jobs_read as f64,
        );
        self.gauge("jobs", "Rows of the table jobs.", outcome.jobs as f64);
        self.gauge(
            "rejects",
            "Rows of the table rejects.",
            outcome.rejects as f64,
        );
        self.gauge(
            "new_rejects",
            "Rejects that the last run added.",
            outcome.new_rejects.len() as f64,
        );
        self.gauge(
            "generation",
            "The lake's generation.",
            outcome.generation as f64,
        );
    }

    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.describe(name, help);
        self.sample(name, value);
    }

    fn describe(&mut self, name: &str, help: &str) {
        let _ = writeln!(
            self.0,
            "# HELP sledger_{name} {help}\n# TYPE sledger_{name} gauge"
        );
    }

    fn sample(&mut self, name: &str, value: f64) {
        let _ = writeln!(self.0, "sledger_{name} {value}");
    }
}
