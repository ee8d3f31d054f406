//! One account of each moment of the queue and of the nodes, however many dumps tell of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::JobView;
use super::combine::rank;
use super::versions::{Provenance, keep_last_versions, without_repeats};
use crate::tables::{
    Batch, Job, NODE_SNAPSHOTS, NodeSnapshot, QUEUE_RUNS, QUEUE_SNAPSHOTS, QueueRow, Row,
};
use crate::time::{Span, Time};

/// The states of a day are cut into batches of about this many rows, to bound the memory of a join.
const BATCH_ROWS: usize = 32 * 1024;

/// Where the rows of each moment are, so that only one moment's need to be looked at together.
struct Moments<'a, R: Row> {
    batches: &'a [Batch<R>],
    rows: BTreeMap<Time, Vec<(u32, u32)>>,
}

impl<'a, R: Row> Moments<'a, R> {
    fn within(
        batches: &'a [Batch<R>],
        span: Span,
        time_column: &str,
        time: for<'v> fn(&R::View<'v>) -> Option<Time>,
    ) -> Result<Self> {
        let mut rows = BTreeMap::<Time, Vec<_>>::new();
        for (index, batch) in (0..).zip(batches) {
            for (row, view) in (0..).zip(batch.select(&[time_column])?.views()) {
                if let Some(time) = time(&view).filter(|time| span.contains(time.0)) {
                    rows.entry(time).or_default().push((index, row));
                }
            }
        }
        Ok(Self { batches, rows })
    }

    fn in_order(self) -> impl Iterator<Item = Vec<R::View<'a>>> {
        let batches = self.batches;
        let view = move |(batch, row): (u32, u32)| batches[batch as usize].view(row as usize);
        self.rows
            .into_values()
            .map(move |rows| rows.into_iter().map(view).collect())
    }
}

fn queue_moments(
    batches: &[Batch<Job>],
    span: Span,
) -> Result<impl Iterator<Item = Vec<JobView<'_>>>> {
    let moments = Moments::within(batches, span, "snapshot_time", |job| job.snapshot_time)?;
    Ok(moments.in_order().map(|mut rows| {
        keep_last_versions(&mut rows, |job| Provenance {
            path: job.path,
            last_version: job.last_version,
        });
        rows
    }))
}

/// The rows of `queue_snapshots` within `span`, in order of time.
pub fn queue_rows(batches: &[Batch<Job>], span: Span) -> Result<Batch<QueueRow>> {
    let known_fields = |job: &JobView| {
        let names = [job.user_name, job.account, job.node_list, job.work_dir];
        names.into_iter().flatten().count() + usize::from(job.gpus.is_some())
    };
    let mut queue = QUEUE_SNAPSHOTS.builder();
    for rows in queue_moments(batches, span)? {
        for job in without_repeats(
            rows,
            |job| job.path,
            |job| job.slurm_id,
            |job| Reverse(known_fields(job)),
        ) {
            queue.push(&QueueRow::of(&job));
        }
    }
    queue.finish()
}

/// The best sighting of each run in the snapshots of `day`.
///
/// One that the first snapshot of `next_day` improves on is left to that day. A job that runs for
/// a year then stands in one file, and not in 365.
pub fn queue_runs(batches: &[Batch<Job>], day: Span, next_day: Span) -> Result<Batch<Job>> {
    fn key<'a>(job: &JobView<'a>) -> (&'a str, Option<i64>, Option<Time>, bool, bool) {
        (
            job.slurm_id,
            job.job_id,
            job.key_time(),
            job.ran(),
            job.is_pending(),
        )
    }
    // A lake of format 1 kept too little of its queues for a sighting, and has no form for them.
    let is_sighting = |job: &JobView| !job.slurm_id.is_empty() && job.form.is_some();

    let mut best = FxHashMap::<_, JobView>::default();
    for job in queue_moments(batches, day)?.flatten().filter(is_sighting) {
        let is_better = |other: &JobView| (rank(&job), job.path) > (rank(other), other.path);
        if best.get(&key(&job)).is_none_or(is_better) {
            best.insert(key(&job), job);
        }
    }
    for job in queue_moments(batches, next_day)?
        .take(1)
        .flatten()
        .filter(is_sighting)
    {
        if best
            .get(&key(&job))
            .is_some_and(|earlier| rank(&job) >= rank(earlier))
        {
            best.remove(&key(&job));
        }
    }
    let mut sightings: Vec<&JobView> = best.values().collect();
    sightings.sort_by_key(|job| key(job));
    QUEUE_RUNS.batch(sightings)
}

/// One row for each moment within `span` and node, in that order. No moment is split between batches.
pub fn node_states(
    batches: &[Batch<NodeSnapshot>],
    span: Span,
) -> Result<Vec<Batch<NodeSnapshot>>> {
    let mut finished = Vec::new();
    let mut states = NODE_SNAPSHOTS.builder();
    for mut rows in Moments::within(batches, span, "time", |state| Some(state.time))?.in_order() {
        keep_last_versions(&mut rows, |state| Provenance {
            path: state.path,
            last_version: state.last_version,
        });
        rows.sort_by_cached_key(|state| {
            (
                state.node,
                Reverse((
                    state.cpus_allocated,
                    state.gpus_used,
                    state.state,
                    state.reason,
                )),
                state.path,
            )
        });
        for of_one_node in rows.chunk_by(|a, b| a.node == b.node) {
            states.push(&combine_states(of_one_node));
        }
        if states.len() >= BATCH_ROWS {
            finished.push(std::mem::replace(&mut states, NODE_SNAPSHOTS.builder()).finish()?);
        }
    }
    if states.len() > 0 {
        finished.push(states.finish()?);
    }
    Ok(finished)
}

fn combine_states<'a>(best_first: &[NodeSnapshot<&'a str>]) -> NodeSnapshot<&'a str> {
    let mut state = best_first[0].clone();
    for other in &best_first[1..] {
        state.cpus = state.cpus.or(other.cpus);
        state.gpus = state.gpus.or(other.gpus);
        state.gpus_used = state.gpus_used.or(other.gpus_used);
        state.cpu_load = state.cpu_load.or(other.cpu_load);
        state.reason = state.reason.or(other.reason);
        state.reason_age_s = state.reason_age_s.or(other.reason_age_s);
    }
    state
}
