//! One run for each execution of a job, whichever sources saw it.

use std::borrow::Cow;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::JobView;
use super::attempts::{part_resized, split_into_attempts};
use super::combine::combine;
use super::complete::{Completer, lacks_gpu_sensor};
use super::equipment::Equipment;
use super::identity::{Id, identify, ids_of};
use super::versions::current_sightings;
use super::waiting::Seen;
use super::windows::restore_starts;
use crate::error::Warnings;
use crate::sources::applications::Applications;
use crate::sources::slurm::values::hostlist;
use crate::tables::{self, Batch, IDS_AND_TIMES, JOBS, Job, Source};
use crate::text::Text;
use crate::time::{Span, Time};

/// A task that starts this near to midnight may have its twin on the other side.
const TWIN_MARGIN_SECONDS: i64 = 600;

pub struct DayRuns {
    /// In order of time.
    pub runs: Batch<Job>,
    /// Jobs that were seen waiting, and not yet seen to start. A later day's run may still replace them.
    pub waiting: Batch<Job>,
}

struct Run<'s, 'a> {
    key_time: Option<Time>,
    id: Text,
    job: Borrowed<'s, 'a>,
    /// The longest run time that squeue has shown.
    longest_in_queue_s: Option<i64>,
}

/// Most runs have one sighting, which is not copied.
enum Borrowed<'s, 'a> {
    Sighting(&'s JobView<'a>),
    Combined(Box<JobView<'a>>),
}

/// The runs that start in `day`. `sightings` are one cluster's, and hold all that could be of those runs.
pub fn runs_of_day(
    sightings: &[Batch<Job>],
    day: Span,
    equipment: &Equipment,
    applications: &Applications,
    warnings: &mut Warnings,
) -> Result<DayRuns> {
    let related = sightings_related_to(sightings, day)?;
    let is_of_day = |run: &Run| run.key_time.is_some_and(|time| day.contains(time.0));

    let mut runs = merge(related.iter().filter(|job| !job.is_pending()));
    runs.retain(is_of_day);

    let mut seen = Seen::among(related.iter().filter(|job| job.is_pending()));
    for job in &related {
        seen.note(job);
    }
    let mut waiting = merge(
        related
            .iter()
            .filter(|job| job.is_pending() && !seen.replaces(job)),
    );
    waiting.retain(is_of_day);

    let has_gpus_in_tres = runs
        .iter()
        .any(|run| run.job().gpus_from_tres && run.job().gpus > Some(0));
    let mut completer = Completer {
        equipment,
        applications,
        has_gpus_in_tres,
        lacks_gpu_sensor: lacks_gpu_sensor(runs.iter().map(Run::job)),
        warnings,
    };
    Ok(DayRuns {
        runs: to_batch(runs, &mut completer)?,
        waiting: to_batch(waiting, &mut completer)?,
    })
}

/// The runs and the waiting jobs of which no input gives any time.
pub fn undated_runs(
    sightings: &[Batch<Job>],
    applications: &Applications,
    warnings: &mut Warnings,
) -> Result<Batch<Job>> {
    let undated: Vec<JobView> = tables::views(sightings)
        .filter(|job| job.key_time().is_none())
        .collect();
    let mut runs = merge(undated.iter().filter(|job| !job.is_pending()));
    runs.extend(merge(undated.iter().filter(|job| job.is_pending())));
    let equipment = &Equipment::default();
    to_batch(
        runs,
        &mut Completer {
            equipment,
            applications,
            has_gpus_in_tres: false,
            lacks_gpu_sensor: false,
            warnings,
        },
    )
}

/// Every dated sighting of each job that may have a run starting in `day`.
fn sightings_related_to(sightings: &[Batch<Job>], day: Span) -> Result<Vec<JobView<'_>>> {
    let near = day.widened(TWIN_MARGIN_SECONDS);
    let columns = sightings
        .iter()
        .map(|batch| batch.select(IDS_AND_TIMES))
        .collect::<Result<Vec<_>>>()?;
    let outlines: Vec<Vec<Outline>> = columns
        .iter()
        .map(|batch| batch.map(|job| Outline::of(job, near)))
        .collect();
    let starting = outlines.iter().flatten().filter(|job| job.may_start_in_day);
    let ids: FxHashSet<Id> = starting.flat_map(Outline::ids).collect();

    let is_related = |job: &Outline| {
        job.is_dated && (job.may_start_in_day || job.ids().any(|id| ids.contains(&id)))
    };
    let rows: Vec<Vec<usize>> = outlines
        .iter()
        .map(|jobs| {
            (0..jobs.len())
                .filter(|&row| is_related(&jobs[row]))
                .collect()
        })
        .collect();
    let mut related = Vec::with_capacity(rows.iter().map(Vec::len).sum());
    for (batch, rows) in sightings.iter().zip(&rows) {
        batch.add_views(rows, &mut related);
    }
    Ok(related)
}

/// What tells whether a sighting bears on a day.
struct Outline<'a> {
    ids: [Option<Id<'a>>; 2],
    is_dated: bool,
    may_start_in_day: bool,
}

impl<'a> Outline<'a> {
    fn of(job: &JobView<'a>, day: Span) -> Self {
        let mut ids = ids_of(job);
        let key_time = job.key_time();
        let mut starts = key_time.into_iter().chain(job.resized_at());
        Self {
            ids: [ids.next(), ids.next()],
            is_dated: key_time.is_some(),
            may_start_in_day: starts.any(|time| day.contains(time.0)),
        }
    }

    fn ids(&self) -> impl Iterator<Item = Id<'a>> + use<'a> {
        self.ids.into_iter().flatten()
    }
}

fn merge<'s, 'a: 's>(sightings: impl Iterator<Item = &'s JobView<'a>>) -> Vec<Run<'s, 'a>> {
    let mut identified = identify(sightings);
    identified.sort_by_key(|one| one.id);
    let mut runs = Vec::with_capacity(identified.len());
    for of_one_id in identified.chunk_by(|a, b| a.id == b.id) {
        match of_one_id {
            [only] if only.job.last_version.is_none() => runs.push(Run::seen_once(only.job)),
            _ => runs.extend(merge_one_id(
                &of_one_id.iter().map(|one| one.job).collect::<Vec<_>>(),
            )),
        }
    }
    runs
}

fn merge_one_id<'s, 'a>(sightings: &[&JobView<'a>]) -> Vec<Run<'s, 'a>> {
    let mut current = current_sightings(sightings);
    restore_starts(&mut current);
    part_resized(&mut current);
    let attempts = split_into_attempts(current.iter().map(Cow::as_ref).collect());
    attempts
        .iter()
        .map(|attempt| Run::combined(attempt))
        .collect()
}

impl<'s, 'a> Run<'s, 'a> {
    fn seen_once(job: &'s JobView<'a>) -> Self {
        let key_time = job.key_time();
        Self {
            key_time,
            id: job.run_id_at(key_time),
            job: Borrowed::Sighting(job),
            longest_in_queue_s: None,
        }
    }

    fn combined(sightings: &[&JobView<'a>]) -> Self {
        let job = combine(sightings);
        // The archive's start names the run, so that its large tables never need rewriting.
        let archived = sightings
            .iter()
            .copied()
            .find(|job| job.is_only_from(Source::Archive));
        let namesake = archived.unwrap_or(&job);
        let id = namesake.run_id_at(namesake.key_time());
        let in_queue = sightings
            .iter()
            .filter(|job| job.is_only_from(Source::Squeue));
        Self {
            key_time: job.key_time(),
            id,
            job: Borrowed::Combined(Box::new(job)),
            longest_in_queue_s: in_queue.filter_map(|job| job.elapsed_s).max(),
        }
    }

    fn job(&self) -> &JobView<'a> {
        match &self.job {
            Borrowed::Sighting(job) => job,
            Borrowed::Combined(job) => job,
        }
    }
}

fn to_batch(mut runs: Vec<Run>, completer: &mut Completer) -> Result<Batch<Job>> {
    // A federated job leaves such a record on each cluster that did not run it.
    runs.retain(|run| run.job().state() != "REVOKED");
    runs.sort_by(|a, b| (a.key_time, &a.id).cmp(&(b.key_time, &b.id)));
    let mut batch = JOBS.builder();
    for run in &runs {
        let hosts;
        let mut row = run.job().clone();
        row.run_id = &run.id;
        row.hosts = match row.node_list {
            Some(only) if hostlist::is_one_name(only) => Some(vec![only]),
            list => {
                hosts = list.and_then(hostlist::expand);
                hosts
                    .as_ref()
                    .map(|hosts| hosts.iter().map(Text::as_str).collect())
            }
        };
        completer.complete(&mut row, run.longest_in_queue_s);
        batch.push(&row);
    }
    batch.finish()
}

#[cfg(test)]
mod tests;
