//! How long jobs waited in the queue, and how many still do.

use std::collections::BTreeMap;

use anyhow::Result;

use super::week::Week;
use crate::lake::DataFile;
use crate::report::document::Block;
use crate::report::numbers::{Numbers, Unit};
use crate::report::pages::Page;
use crate::report::table::{Data, Datum, data};
use crate::tables::{JOBS, QUEUE_SNAPSHOTS};
use crate::text::Text;

const TITLE: &str = "Queue waits, from when each job could first start";
const COLUMNS: [(&str, Unit); 7] = [
    ("Cluster", Unit::Text),
    ("Partition", Unit::Text),
    ("Started", Unit::Count),
    ("Median", Unit::Rate),
    ("95th percentile", Unit::Rate),
    ("Longest", Unit::Rate),
    ("Waiting at the last snapshot", Unit::Count),
];

#[derive(Default)]
struct Waits {
    /// Of the jobs that started in the week.
    seconds: Vec<i64>,
    /// `None` without a snapshot of the queue.
    waiting_tasks: Option<i64>,
}

type ByPartition = BTreeMap<Option<Text>, Waits>;

pub fn block(week: &Week, page: &mut Page) -> Result<Block> {
    let mut rows = Vec::new();
    for cluster in week.lake.clusters() {
        let mut partitions = ByPartition::new();
        let is_meant = |file: &&DataFile| file.part.is_of(&cluster) && file.touches(week.span);
        for file in week.lake.files(JOBS.name).filter(is_meant) {
            add_started(week, file, &mut partitions)?;
        }
        if let Some(newest) = week.lake.files(QUEUE_SNAPSHOTS.name).rfind(is_meant) {
            add_waiting(week, newest, &mut partitions)?;
        }
        for (partition, waits) in partitions {
            rows.push(row(&cluster, partition.as_deref(), waits, &page.numbers));
        }
    }
    if rows.is_empty() {
        return Ok(Block::hint(
            "Queue waits need sacct's Submit and Start, or a dump of squeue.",
        ));
    }
    Ok(page.exported("waits", &Data::new(TITLE, &COLUMNS, rows).largest_first(2)))
}

fn add_started(week: &Week, file: &DataFile, partitions: &mut ByPartition) -> Result<()> {
    let columns = ["partition", "start_time", "wait_s", "queued_s"];
    for job in week.lake.columns(&JOBS, file, &columns)?.views() {
        let started_this_week = job
            .start_time
            .is_some_and(|start| week.span.contains(start.0));
        // Without an eligible time, the wait counts from the submission.
        if started_this_week && let Some(wait) = job.queued_s.or(job.wait_s) {
            partitions
                .entry(job.partition.map(Text::from))
                .or_default()
                .seconds
                .push(wait);
        }
    }
    Ok(())
}

fn add_waiting(week: &Week, file: &DataFile, partitions: &mut ByPartition) -> Result<()> {
    for waits in partitions.values_mut() {
        waits.waiting_tasks = Some(0);
    }
    let last_snapshot = file.bounds.time.map(|time| time.end);
    let columns = ["time", "partition", "state", "tasks"];
    for row in week.lake.columns(&QUEUE_SNAPSHOTS, file, &columns)?.views() {
        if Some(row.time.0) == last_snapshot && row.state == Some("PENDING") {
            let waits = partitions.entry(row.partition.map(Text::from)).or_default();
            *waits.waiting_tasks.get_or_insert(0) += row.tasks.unwrap_or(1);
        }
    }
    Ok(())
}

fn row(cluster: &str, partition: Option<&str>, mut waits: Waits, numbers: &Numbers) -> Vec<Datum> {
    waits.seconds.sort_unstable();
    let at = |share: f64| quantile(&waits.seconds, share).map(|wait| numbers.duration(wait));
    data![
        cluster,
        partition,
        waits.seconds.len() as f64,
        at(0.5).as_deref(),
        at(0.95).as_deref(),
        at(1.0).as_deref(),
        waits.waiting_tasks.map(|tasks| tasks as f64)
    ]
}

/// Between the two nearest values, as DuckDB's `quantile_cont`.
fn quantile(sorted: &[i64], share: f64) -> Option<f64> {
    let place = sorted.len().checked_sub(1)? as f64 * share;
    let below = sorted[place.floor() as usize] as f64;
    let above = sorted[place.ceil() as usize] as f64;
    Some(below + (above - below) * place.fract())
}
