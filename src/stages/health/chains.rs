//! Runs that reach their time limit on purpose: each writes a checkpoint, from which the next goes on.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::black_holes::is_quick_failure;
use super::day::DayOfRuns;
use crate::stages::merge::JobView;
use crate::tables::{CheckpointedRun, TimedOutRun};
use crate::time::{DAY, Day, HOUR};

/// The columns of `jobs` that show a run to follow another.
pub const CHAIN_COLUMNS: &[&str] = &[
    "run_id",
    "name",
    "user_name",
    "state",
    "submit_time",
    "eligible_time",
    "start_time",
    "elapsed_s",
    "cpus",
];
/// How long the next run may wait in the queue.
pub const LONGEST_WAIT_DAYS: i32 = 7;
/// A script may submit the next run shortly before its own limit.
const EARLY_SECONDS: i64 = 900;

pub fn timed_out_run(run: &JobView, day: Day) -> Option<TimedOutRun> {
    if run.state() != "TIMEOUT" {
        return None;
    }
    Some(TimedOutRun {
        day,
        run_id: run.run_id.into(),
        user_name: run.user_name?.into(),
        name: run.name.map(Into::into),
        cpus: run.cpus,
        end_time: run.end_time?,
    })
}

/// The timeouts that one of the day's runs continues, and those of its runs that do so and time out in turn.
pub fn checkpointed_runs(day: &DayOfRuns, timeouts: &[TimedOutRun]) -> Vec<CheckpointedRun> {
    let mut by_user = FxHashMap::<&str, Vec<&TimedOutRun>>::default();
    for timeout in timeouts {
        by_user.entry(&timeout.user_name).or_default().push(timeout);
    }
    let mut links = BTreeSet::new();
    day.runs.for_each(|run| {
        let Some(of_user) = run.user_name.and_then(|user| by_user.get_mut(user)) else {
            return;
        };
        // A run continues one other, so a single job does not excuse an array of timeouts.
        let Some(index) = of_user.iter().position(|timeout| continues(run, timeout)) else {
            return;
        };
        let earlier = of_user.swap_remove(index);
        links.insert((earlier.day, earlier.run_id.as_str()));
        if run.state() == "TIMEOUT" {
            links.insert((day.day, run.run_id));
        }
    });
    let row = |(start_day, run_id): (Day, &str)| CheckpointedRun {
        day: day.day,
        run_id: run_id.into(),
        start_day,
    };
    links.into_iter().map(row).collect()
}

fn continues(run: &JobView, earlier: &TimedOutRun) -> bool {
    run.cpus == earlier.cpus
        && takes_over_at(run, earlier.end_time.0)
        && run.run_id != earlier.run_id
        && !is_quick_failure(run)
        && letters(run.name).eq(letters(earlier.name.as_deref()))
}

/// The runs of a chain are often numbered.
fn letters(name: Option<&str>) -> impl Iterator<Item = char> {
    name.unwrap_or_default()
        .chars()
        .filter(|c| !c.is_ascii_digit())
}

/// Whether the run was let go just when the other ended.
fn takes_over_at(run: &JobView, end: i64) -> bool {
    let Some(start) = run.start_time.filter(|start| start.0 >= end) else {
        return false;
    };
    let is_at_end = |time: i64| (end - EARLY_SECONDS..=end + HOUR).contains(&time);
    match (run.eligible_time, run.submit_time) {
        (Some(eligible), _) => is_at_end(eligible.0),
        // Without the eligible time, a dependency shows only as a start soon after.
        (None, Some(submit)) => is_at_end(submit.0) || (submit.0 < end && start.0 - end <= DAY),
        (None, None) => is_at_end(start.0),
    }
}
