//! What only several runs together can show: sick nodes, and runs that continue each other.
//!
//! ```text
//! a day's runs -> signs -> a month's episodes, judged with the months beside it -> findings
//! ```
//!
//! Invariant: a node is named only where chance, one user or the whole machine explains the runs less well.
//! Nothing here opens a file, or knows of energy. Start at [`Signs::of_day`].

mod black_holes;
mod chains;
mod crashes;
mod excuses;
mod findings;
mod pace;
mod stretches;

pub use self::chains::{CHAIN_COLUMNS, LONGEST_WAIT_DAYS, checkpointed_runs};
pub use self::excuses::{Excuse, Excuses};
pub use self::findings::{Sickness, join_episodes};
use crate::stages::merge::JobView;
use crate::tables::{Batch, CrashedRun, Episode, FailureStreak, Job, NodePace, TimedOutRun};
use crate::time::{Day, Month, Span};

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

/// The runs that started on one of a cluster's days, in order of time.
pub struct DayOfRuns<'a> {
    pub cluster: &'a str,
    pub day: Day,
    pub span: Span,
    pub runs: &'a Batch<Job>,
}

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
            signs.crashes.extend(crashes::crashed_run(run, day));
            signs.timeouts.extend(chains::timed_out_run(run, day.day));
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

/// Runs whose owner no dump names count as one user's.
fn owner<'a>(run: &JobView<'a>) -> &'a str {
    run.user_name.unwrap_or_default()
}
