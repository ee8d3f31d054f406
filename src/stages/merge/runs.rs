//! One run for each execution of a job, whichever sources saw it.

use std::borrow::Cow;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::JobView;
use super::attempts::{part_resized, split_into_attempts};
use super::combine::combine;
use super::complete::{Completer, lacks_gpu_sensor};
use super::equipment::Equipment;
use super::identity::{identify, ids_of};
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
    let outlines = sightings
        .iter()
        .map(|batch| batch.select(IDS_AND_TIMES))
        .collect::<Result<Vec<_>>>()?;
    let near = day.widened(TWIN_MARGIN_SECONDS);
    let may_start_in_day = |job: &JobView| {
        [job.key_time(), job.resized_at()]
            .into_iter()
            .flatten()
            .any(|time| near.contains(time.0))
    };
    let ids: FxHashSet<_> = tables::views(&outlines)
        .filter(may_start_in_day)
        .flat_map(|job| ids_of(&job))
        .collect();

    let mut rows = Vec::new();
    for (batch, outline) in sightings.iter().zip(&outlines) {
        for (row, job) in outline.views().enumerate() {
            if job.key_time().is_some() && ids_of(&job).any(|id| ids.contains(&id)) {
                rows.push((batch, row));
            }
        }
    }
    Ok(rows
        .into_iter()
        .map(|(batch, row)| batch.view(row))
        .collect())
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
        let hosts = run.job().node_list.and_then(hostlist::expand);
        let mut row = run.job().clone();
        row.run_id = &run.id;
        row.hosts = hosts
            .as_ref()
            .map(|hosts| hosts.iter().map(Text::as_str).collect());
        completer.complete(&mut row, run.longest_in_queue_s);
        batch.push(&row);
    }
    batch.finish()
}

#[cfg(test)]
mod tests;
