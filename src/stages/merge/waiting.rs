//! Jobs that wait, and rows without any time. Both give way to better sightings of any day.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::JobView;
use crate::tables::{self, Batch, Bounds, JOBS, Job, QueueRow};
use crate::text::Text;
use crate::time::Time;

/// The rows of `waiting` that nothing replaces.
///
/// `dated` holds the cluster's runs that may have the same ids, and `undated` its rows without any time.
pub fn still_waiting(
    waiting: &Batch<Job>,
    dated: impl Iterator<Item = Result<Batch<Job>>>,
    undated: &[Batch<Job>],
) -> Result<Batch<Job>> {
    let rows: Vec<JobView> = waiting.views().collect();
    let mut seen_with_date = Seen::among(rows.iter());
    for runs in dated {
        for job in runs?.views() {
            seen_with_date.note(&job);
        }
    }
    let mut seen_at_all = seen_with_date.clone();
    for job in tables::views(undated) {
        seen_at_all.note(&job);
    }
    waiting.filter(|job| {
        let seen = if job.is_pending() {
            &seen_at_all
        } else {
            &seen_with_date
        };
        !seen.replaces(&job)
    })
}

/// A snapshot that shows every job. sacct never lists one that is cancelled before it could start, so only this
/// shows that it has gone.
#[derive(serde::Serialize)]
pub struct WholeQueue {
    time: Time,
    /// Whether no snapshot of any kind is later.
    is_last: bool,
    /// Raw ids, and those of arrays.
    numbers: BTreeSet<i64>,
}

impl WholeQueue {
    pub fn new(time: Time, is_last: bool) -> Self {
        Self {
            time,
            is_last,
            numbers: BTreeSet::new(),
        }
    }

    pub fn add_rows(&mut self, rows: &Batch<QueueRow>) {
        for row in rows.views().filter(|row| row.time == self.time) {
            self.numbers.extend(row.job_id);
            self.numbers
                .extend(row.slurm_id.and_then(tables::printed_number));
        }
    }

    /// Just what it says of the jobs within `bounds`, which stays the same from night to night.
    pub fn as_it_bears_on(&self, bounds: &Bounds) -> Self {
        let (least, greatest) = bounds.job_ids.unwrap_or((i64::MIN, i64::MAX));
        Self {
            time: bounds
                .time
                .map_or(Time(0), |submitted| self.time.min(Time(submitted.end + 1))),
            is_last: self.is_last && bounds.time.is_none(),
            numbers: self.numbers.range(least..=greatest).copied().collect(),
        }
    }

    pub fn without_state_if_gone(&self, waiting: &Batch<Job>) -> Result<Batch<Job>> {
        let mut rows = JOBS.builder();
        for mut job in waiting.views() {
            if job.state() == "PENDING" && self.lacks(&job) {
                job.state = None;
            }
            rows.push(&job);
        }
        rows.finish()
    }

    fn lacks(&self, job: &JobView) -> bool {
        let was_submitted = job
            .submit_time
            .map_or(self.is_last, |submit| submit < self.time);
        let mut numbers = job.job_id.into_iter().chain(job.printed_number());
        was_submitted && !numbers.any(|number| self.numbers.contains(&number))
    }
}

/// For each id of a waiting job, the last time that it was seen to start or end.
#[derive(Clone)]
pub struct Seen(FxHashMap<Text, Option<Time>>);

/// A range of tasks stands for its array: `39_[2-5]` goes by `39_`.
fn name<'a>(job: &JobView<'a>) -> &'a str {
    job.slurm_id
        .find("_[")
        .map_or(job.slurm_id, |at| &job.slurm_id[..=at])
}

impl Seen {
    pub fn among<'s, 'a: 's>(waiting: impl Iterator<Item = &'s JobView<'a>>) -> Self {
        Self(waiting.map(|job| (name(job).into(), None)).collect())
    }

    /// Takes note of any other sighting of the cluster.
    pub fn note(&mut self, job: &JobView) {
        if self.0.is_empty() || job.is_pending() {
            return;
        }
        // One without a time ended at some point, which is later than any submission.
        let time = job
            .start_time
            .or(job.end_time)
            .or(job.submit_time)
            .unwrap_or(Time(i64::MAX));
        let array = job.slurm_id.find('_').map(|at| &job.slurm_id[..=at]);
        // gqueue's format prints the raw id, also for tasks and for the parts of a heterogeneous job.
        let plain = job.slurm_id.find(['_', '+']).map(|at| &job.slurm_id[..at]);
        let raw = plain.and(job.job_id).map(|raw| raw.to_string());
        for name in [Some(job.slurm_id), array, plain, raw.as_deref()]
            .into_iter()
            .flatten()
        {
            if let Some(last) = self.0.get_mut(name) {
                *last = Some(time).max(*last);
            }
        }
    }

    /// A job that was requeued waits again, with a later Submit, and does not give way to its earlier run.
    pub fn replaces(&self, waiting: &JobView) -> bool {
        let last = self.0.get(name(waiting)).copied().flatten();
        last.is_some() && last >= waiting.submit_time
    }
}
