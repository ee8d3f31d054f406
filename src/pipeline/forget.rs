//! Removes a user's or a period's rows on purpose, and keeps them out.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ingest::Base;
use super::journal::Journal;
use super::{backfill, derive};
use crate::config::Config;
use crate::lake::{self, Draft, Lake, Lock};
use crate::sources::slurm::Rows;
use crate::stages::merge::PAIRING_SECONDS;
use crate::tables::{JOBS, Job, QUEUE_SNAPSHOTS, REJECTS, REVISIONS, SOURCE_RUNS};
use crate::text::{self, Text};
use crate::time::Span;
use crate::{files, report};

pub struct Forget {
    pub users: Vec<String>,
    pub period: Option<Span>,
    pub lock_wait: Duration,
}

/// What must not be ingested again. Users are known only by a hash of their name.
#[derive(Debug)]
pub struct Forgotten {
    users: BTreeSet<String>,
    periods: Vec<Span>,
}

impl Forgotten {
    pub fn of(lake: &Lake) -> Self {
        Self {
            users: lake.state().forgotten_users.clone(),
            periods: lake.state().forgotten_periods.clone(),
        }
    }

    /// A dump without users can still name one in a working directory.
    fn holds(&self, time: Option<Span>, user: Option<&str>, work_dir: Option<&str>) -> bool {
        let is_forgotten = |name: &str| self.users.contains(&text::sha256(name));
        let in_period = |span: Span| {
            self.periods
                .iter()
                .any(|period| period.contains(span.start) || period.overlap(span) > 0)
        };
        let of_user = || {
            user.map_or_else(
                || work_dir.is_some_and(|path| path.split('/').any(is_forgotten)),
                is_forgotten,
            )
        };
        time.is_some_and(in_period) || (!self.users.is_empty() && of_user())
    }

    pub fn holds_job(&self, job: &Job) -> bool {
        self.holds(
            job.key_time().map(Span::at),
            job.user_name.as_deref(),
            job.work_dir.as_deref(),
        )
    }

    pub fn filter(&self, rows: &mut Rows) {
        if self.users.is_empty() && self.periods.is_empty() {
            return;
        }
        rows.jobs.retain(|job| !self.holds_job(job));
        rows.queue.retain(|row| {
            !self.holds(
                Some(Span::at(row.time)),
                row.user_name.as_deref(),
                row.work_dir.as_deref(),
            )
        });
        rows.node_states
            .retain(|row| !self.holds(Some(Span::at(row.time)), None, None));
        rows.usage
            .retain(|row| !self.holds(Some(row.period()), Some(&row.user_name), None));
        rows.capacity
            .retain(|row| !self.holds(Some(row.period()), None, None));
    }
}

/// Returns the number of rows that left `jobs`.
pub fn forget(config: &Config, request: &Forget) -> Result<usize> {
    let out = config.site.out();
    Lake::open_existing(out)?;
    let _lock = Lock::take(out, request.lock_wait, || Ok(()))?;
    let before = Lake::open_existing(out)?;
    let (jobs, journal) = (before.row_count(JOBS.name), Journal::read(&before)?);
    let mut base = Base::new(Draft::new(before)?);
    let state = base.draft.state_mut();
    state
        .forgotten_users
        .extend(request.users.iter().map(text::sha256));
    state.forgotten_periods.extend(
        request
            .period
            .filter(|period| !state.forgotten_periods.contains(period)),
    );
    let forgotten = Forgotten::of(&base.draft);

    // Other sightings of the same runs may not say whose they are.
    let mut starts = FxHashMap::<(Text, Text), Vec<i64>>::default();
    let ids = |cluster: &Text, slurm_id: &Text, raw: Option<i64>| {
        [
            Some(slurm_id.clone()),
            raw.map(|raw| raw.to_string().into()),
        ]
        .into_iter()
        .flatten()
        .map(|id| (cluster.clone(), id))
        .collect::<Vec<_>>()
    };
    base.draft.scan(
        &SOURCE_RUNS,
        &[],
        |_| true,
        |job| {
            for id in ids(&job.cluster, &job.slurm_id, job.job_id)
                .into_iter()
                .filter(|_| {
                    forgotten.holds(None, job.user_name.as_deref(), job.work_dir.as_deref())
                })
            {
                starts
                    .entry(id)
                    .or_default()
                    .extend(job.key_time().map(|time| time.0));
            }
        },
    )?;
    let mut archived = FxHashSet::default();
    base.drop_sightings(|job| {
        let is_near = |starts: &Vec<i64>| {
            job.key_time().is_none_or(|time| {
                starts
                    .iter()
                    .any(|start| (start - time.0).abs() <= PAIRING_SECONDS)
            })
        };
        let is_theirs = job.user_name.is_none()
            && ids(&job.cluster, &job.slurm_id, job.job_id)
                .iter()
                .filter_map(|id| starts.get(id))
                .any(is_near);
        let is_unwanted = is_theirs || forgotten.holds_job(job);
        archived.extend(
            (is_unwanted && job.sources == Job::ARCHIVE).then(|| job.run_id_at(job.start_time)),
        );
        is_unwanted
    })?;
    base.drop_archived(&archived, None)?;
    base.drop_others(|time, user, work_dir, _, _| forgotten.holds(Some(time), user, work_dir))?;
    base.draft.drop_rows(
        &QUEUE_SNAPSHOTS,
        |_| true,
        &[],
        |row| {
            row.user_name.is_none()
                && row
                    .slurm_id
                    .as_ref()
                    .is_some_and(|id| starts.contains_key(&(row.cluster.clone(), id.clone())))
        },
    )?;
    base.draft.drop_rows(
        &REJECTS,
        |_| true,
        &[],
        |reject| {
            request
                .users
                .iter()
                .any(|user| reject.reason.contains(user.as_str()))
        },
    )?;
    let is_inside = |span: Span| {
        request
            .period
            .is_some_and(|period| period.start <= span.start && span.end <= period.end)
    };
    base.draft.drop_rows(
        &REVISIONS,
        |_| true,
        &[],
        |row| is_inside(row.month.month().span(&config.site.zone)),
    )?;

    let (draft, _) = derive::derive(
        base,
        config,
        &journal,
        false,
        Some("rows were removed with `sledger forget`"),
        &(),
    )?;
    let lake = draft.commit()?;
    lake::prune_all_but_newest(&lake.root)?;
    files::remove_tree(&backfill::folder(out))?;
    report::purge(&lake, &config.site)?;
    Ok(jobs.saturating_sub(lake.row_count(JOBS.name)))
}
