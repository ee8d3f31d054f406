//! What one day's runs show of their nodes, and the episodes that a month's signs add up to.

use super::day::DayOfRuns;
use super::{black_holes, chains, crashes, pace};
use crate::tables::{CrashedRun, Episode, FailureStreak, NodePace, TimedOutRun};
use crate::time::Month;

/// The columns of `jobs` that the signs are taken from.
pub const SIGN_COLUMNS: &[&str] = &[
    "run_id",
    "name",
    "user_name",
    "partition",
    "state",
    "start_time",
    "end_time",
    "elapsed_s",
    "cpus",
    "gpu_type",
    "node_list",
    "failed_node",
    "array_job_id",
];

#[derive(Default)]
pub struct Signs {
    pub streaks: Vec<FailureStreak>,
    pub crashes: Vec<CrashedRun>,
    pub paces: Vec<NodePace>,
    pub timeouts: Vec<TimedOutRun>,
}

impl Signs {
    pub fn of_day(day: &DayOfRuns) -> Self {
        let mut streaks = black_holes::Attempts::default();
        let mut groups = pace::Groups::default();
        let mut signs = Self::default();
        day.runs.for_each(|run| {
            if run.start_time.is_none() {
                return;
            }
            streaks.add(run);
            groups.add(run);
            if let Some(crash) = crashes::crashed_run(run, day) {
                signs.crashes.push(crash);
            }
            if let Some(timeout) = chains::timed_out_run(run, day.day) {
                signs.timeouts.push(timeout);
            }
        });
        signs.streaks = streaks.into_streaks(day);
        signs.paces = groups.into_paces(day);
        signs
    }

    /// The parts of episodes that lie in `month`. The signs are those of the months beside it too, in order of day.
    pub fn episodes(&self, month: Month, node_count: usize) -> Vec<Episode> {
        let mut episodes = black_holes::episodes(&self.streaks, month);
        episodes.extend(crashes::episodes(&self.crashes, month, node_count));
        episodes.extend(pace::episodes(&self.paces, month));
        episodes
    }
}
