//! A run's metrics for node_exporter's textfile collector.

use std::path::Path;

use anyhow::Result;

use crate::pipeline::Outcome;
use crate::time::Time;

const LAST_SUCCESS: &str = "last_success_timestamp_seconds";

/// A run that failed has no `outcome`, and keeps the time of the last success.
pub fn write(path: &Path, outcome: Option<&Outcome>) -> Result<()> {
    let before = std::fs::read_to_string(path).unwrap_or_default();
    let earlier = before.lines().find_map(|line| {
        line.strip_prefix("sledger_")?
            .strip_prefix(LAST_SUCCESS)?
            .trim()
            .parse::<f64>()
            .ok()
    });
    let (now, one) = (Time::now().0 as f64, |value: f64| {
        vec![(String::new(), value)]
    });
    let mut gauges = vec![
        (
            LAST_SUCCESS,
            "When a run last published, or found nothing to do.",
            one(outcome.map(|_| now).or(earlier).unwrap_or(0.0)),
        ),
        (
            "last_finish_timestamp_seconds",
            "When a run last ended.",
            one(now),
        ),
        (
            "last_run_success",
            "1 if the last run did not fail.",
            one(f64::from(u8::from(outcome.is_some()))),
        ),
    ];
    if let Some(outcome) = outcome {
        let read = [
            ("dump", outcome.dumps_read),
            ("job", outcome.archive_jobs_read),
        ]
        .map(|(kind, count)| (format!("{{kind=\"{kind}\"}}"), count as f64));
        gauges.extend([
            (
                "stage_duration_seconds",
                "Wall time of each stage.",
                outcome
                    .stage_seconds
                    .iter()
                    .map(|(stage, seconds)| (format!("{{stage=\"{stage}\"}}"), *seconds))
                    .collect(),
            ),
            (
                "inputs_read",
                "Inputs that the last run opened.",
                read.into(),
            ),
            ("jobs", "Rows of the table jobs.", one(outcome.jobs as f64)),
            (
                "rejects",
                "Rows of the table rejects.",
                one(outcome.rejects as f64),
            ),
            (
                "new_rejects",
                "Rejects that the last run added.",
                one(outcome.new_rejects.len() as f64),
            ),
            (
                "generation",
                "The lake's generation.",
                one(outcome.generation as f64),
            ),
        ]);
    }
    let lines = gauges.into_iter().map(|(name, help, values)| {
        let samples: String = values
            .iter()
            .map(|(labels, value)| format!("sledger_{name}{labels} {value}\n"))
            .collect();
        format!("# HELP sledger_{name} {help}\n# TYPE sledger_{name} gauge\n{samples}")
    });
    crate::files::replace(path, lines.collect::<String>())
}
