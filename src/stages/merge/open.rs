//! Sightings that no month can hold: jobs that wait, and rows without any time. Both give way to better ones.

use rustc_hash::FxHashMap;

use crate::tables::Job;
use crate::text::Text;
use crate::time::Time;

/// For each id of an open sighting, the last time that it was seen to start or end.
pub struct Seen(FxHashMap<Text, Option<Time>>);

/// A range of tasks stands for its array.
fn name(job: &Job) -> &str {
    job.slurm_id
        .find("_[")
        .map_or(&job.slurm_id, |at| &job.slurm_id[..=at])
}

impl Seen {
    pub fn among(open: &[Job]) -> Self {
        Self(open.iter().map(|job| (name(job).into(), None)).collect())
    }

    /// Takes note of any other sighting of the cluster.
    pub fn note(&mut self, job: &Job) {
        if job.is_pending() {
            return;
        }
        // One without a time ended at some point, which is later than any submission.
        let time = Some(
            job.start_time
                .or(job.end_time)
                .or(job.submit_time)
                .unwrap_or(Time(i64::MAX)),
        );
        let array = job.slurm_id.find('_').map(|at| &job.slurm_id[..=at]);
        // gqueue's format prints the raw id, also for tasks and for the parts of a heterogeneous job.
        let plain = job.slurm_id.find(['_', '+']).map(|at| &job.slurm_id[..at]);
        let raw = plain.and(job.job_id).map(|raw| raw.to_string());
        for name in [Some(job.slurm_id.as_str()), array, plain, raw.as_deref()]
            .into_iter()
            .flatten()
        {
            if let Some(last) = self.0.get_mut(name) {
                *last = time.max(*last);
            }
        }
    }

    /// A job that was requeued waits again, with a later Submit, and does not give way to its earlier run.
    pub fn replaces(&self, open: &Job) -> bool {
        self.0
            .get(name(open))
            .is_some_and(|last| last.is_some() && *last >= open.submit_time)
    }
}
