//! A whole array: its tasks by state, their spread, and those that failed.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::query::Run;
use crate::sources::slurm::values;
use crate::stages::account::known_sum;
use crate::tables::{Finding, Job, JobCarbon};

pub struct Array<'a> {
    runs: &'a [Run],
    /// The last run of each task.
    tasks: Vec<&'a Run>,
}

pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

/// The best advice for some of the tasks.
pub struct SharedAdvice<'a> {
    pub tasks: usize,
    pub first_id: &'a str,
    /// That of the first task.
    pub finding: &'a Finding,
}

impl<'a> Array<'a> {
    /// `runs` are of one array, and there is at least one.
    pub fn new(runs: &'a [Run]) -> Self {
        Self {
            runs,
            tasks: last_runs(runs),
        }
    }

    pub fn first(&self) -> &Job {
        &self.tasks[0].job
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.tasks.iter().map(|task| &task.job)
    }

    /// The commonest state first.
    pub fn tasks_by_state(&self) -> IndexMap<&str, usize> {
        let mut counts = IndexMap::<&str, usize>::new();
        for job in self.jobs() {
            *counts.entry(job.state()).or_default() += task_count(job);
        }
        counts.sort_by(|_, a, _, b| b.cmp(a));
        counts
    }

    pub fn hours_of(&self, count: fn(&Job) -> Option<i64>) -> Option<f64> {
        known_sum(
            self.runs
                .iter()
                .map(|run| run.job.hours_of(count(&run.job))),
        )
    }

    pub fn sum_of(&self, amount: fn(&JobCarbon) -> Option<f64>) -> Option<f64> {
        known_sum(
            self.runs
                .iter()
                .map(|run| run.carbon.as_ref().and_then(amount)),
        )
    }

    /// Over the tasks that completed.
    pub fn spread_of(&self, amount: impl Fn(&Job) -> Option<f64>) -> Option<Spread> {
        let completed = self.jobs().filter(|job| job.state() == "COMPLETED");
        let mut values: Vec<f64> = completed.filter_map(amount).collect();
        values.sort_by(f64::total_cmp);
        Some(Spread {
            least: *values.first()?,
            median: values[values.len() / 2],
            most: *values.last()?,
        })
    }

    /// The tasks that ended and did not complete. Those that were cancelled come last.
    pub fn failed(&self) -> Vec<&Job> {
        let mut failed: Vec<&Job> = self
            .jobs()
            .filter(|job| job.is_final() && job.state() != "COMPLETED")
            .collect();
        failed.sort_by_key(|job| job.state() == "CANCELLED");
        failed
    }

    pub fn advice(&self) -> Vec<SharedAdvice<'a>> {
        let mut by_tag = BTreeMap::new();
        for task in &self.tasks {
            let Some(finding) = task.matches().next() else {
                continue;
            };
            let first = SharedAdvice {
                tasks: 0,
                first_id: &task.job.slurm_id,
                finding,
            };
            by_tag.entry(&finding.tag).or_insert(first).tasks += 1;
        }
        by_tag.into_values().collect()
    }
}

/// A task that was requeued counts by its last run.
fn last_runs(runs: &[Run]) -> Vec<&Run> {
    let by_id: IndexMap<&str, &Run> = runs
        .iter()
        .map(|run| (run.job.slurm_id.as_str(), run))
        .collect();
    let mut tasks: Vec<&Run> = by_id.into_values().collect();
    tasks.sort_by_key(|task| task.job.array_task_id.unwrap_or(i64::MAX));
    tasks
}

/// Tasks that have not started share a row.
fn task_count(job: &Job) -> usize {
    values::job_id(&job.slurm_id)
        .and_then(|id| id.tasks)
        .unwrap_or(1) as usize
}
