//! The users and periods that `forget` took out, and that no input may bring back.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::lake::State;
use crate::sources::slurm::Rows;
use crate::tables::{Job, NodeSnapshot, Reject, ReportedCapacity, ReportedUsage, Str};
use crate::text::{self, Text};
use crate::time::{DAY, Span, Time};

/// A run without a user is known by its id and its time, which a corrected zone can move by this much.
const SAME_RUN_SECONDS: i64 = DAY + DAY / 12;

/// Users are known only by a hash of their name.
#[derive(Serialize)]
pub struct Forgotten {
    users: BTreeSet<String>,
    periods: Vec<Span>,
    runs: BTreeMap<Text, BTreeSet<i64>>,
}

/// The ids under which other inputs may show a job.
pub fn ids_of<S: Str>(job: &Job<S>) -> impl Iterator<Item = Text> + use<S> {
    let raw = job.job_id.map(|raw| Text::from(raw.to_string()));
    raw.into_iter().chain([Text::from(&*job.slurm_id)])
}

/// Whether one of `runs` has the job's id, and about its time.
pub fn is_among<S: Str>(runs: &BTreeMap<Text, BTreeSet<i64>>, job: &Job<S>) -> bool {
    let is_near = |times: &BTreeSet<i64>| {
        job.key_time().is_none_or(|time| {
            times
                .range(time.0 - SAME_RUN_SECONDS..=time.0 + SAME_RUN_SECONDS)
                .next()
                .is_some()
        })
    };
    !runs.is_empty() && ids_of(job).filter_map(|id| runs.get(&id)).any(is_near)
}

impl Forgotten {
    pub fn of(state: &State) -> Self {
        Self {
            users: state.forgotten_users.clone(),
            periods: state.forgotten_periods.clone(),
            runs: state.forgotten_runs.clone(),
        }
    }

    fn has_user(&self, name: &str) -> bool {
        !self.users.is_empty() && self.users.contains(&text::sha256(name))
    }

    fn has_time(&self, span: Span) -> bool {
        self.periods
            .iter()
            .any(|period| period.contains(span.start) || period.overlap(span) > 0)
    }

    /// A dump without users can still name one in a working directory.
    pub fn has_owner_of<S: Str>(&self, job: &Job<S>) -> bool {
        match (&job.user_name, &job.work_dir) {
            (Some(user), _) => self.has_user(user),
            (None, Some(path)) if path.split('/').any(|name| self.has_user(name)) => true,
            (None, _) => is_among(&self.runs, job),
        }
    }

    pub fn has_job<S: Str>(&self, job: &Job<S>) -> bool {
        self.has_owner_of(job) || self.began_in_period(job)
    }

    pub fn has_moment(&self, time: Time) -> bool {
        self.has_time(Span::at(time))
    }

    fn began_in_period<S: Str>(&self, job: &Job<S>) -> bool {
        job.key_time()
            .is_some_and(|time| self.has_time(Span::at(time)))
    }

    pub fn has_queue_row<S: Str>(&self, job: &Job<S>) -> bool {
        self.has_owner_of(job)
            || job
                .snapshot_time
                .is_some_and(|time| self.has_time(Span::at(time)))
    }

    pub fn has_node_state<S>(&self, state: &NodeSnapshot<S>) -> bool {
        self.has_time(Span::at(state.time))
    }

    pub fn has_usage<S: Str>(&self, row: &ReportedUsage<S>) -> bool {
        self.has_user(&row.user_name) || self.has_time(row.period())
    }

    pub fn has_capacity<S>(&self, row: &ReportedCapacity<S>) -> bool {
        self.has_time(row.period())
    }

    /// Whether what the reason quotes from its row holds a forgotten login, as a whole word.
    pub fn has_reject(&self, reject: &Reject) -> bool {
        let quoted = reject.reason.split(['`', '"']).skip(1).step_by(2);
        let ends_login = |c: char| !(c.is_alphanumeric() || "._-".contains(c));
        quoted
            .flat_map(|cell| cell.split(ends_login))
            .any(|word| self.has_user(word))
    }

    pub fn filter(&self, rows: &mut Rows) {
        if self.users.is_empty() && self.periods.is_empty() {
            return;
        }
        rows.jobs.retain(|job| !self.has_job(job));
        rows.queued.retain(|job| !self.has_queue_row(job));
        rows.node_states.retain(|state| !self.has_node_state(state));
        rows.usage.retain(|row| !self.has_usage(row));
        rows.capacity.retain(|row| !self.has_capacity(row));
        rows.node_events
            .retain(|row| !self.has_moment(row.start_time));
        rows.reservations
            .retain(|row| !self.has_moment(row.start_time));
    }
}
