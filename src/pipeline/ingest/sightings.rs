//! Keeps `source_runs`: for each run, what each sacct dump said, what the archive said, and the best that squeue said.

use anyhow::Result;
use rayon::prelude::*;

use super::Base;
use crate::lake::{self, Part};
use crate::stages::merge;
use crate::tables::{Job, SOURCE_RUNS};
use crate::text::Text;
use crate::time::{Month, Span};

/// The part for jobs that wait or have no time.
pub const OPEN: &str = "open";

/// A UTC month with its span. `None` for the open part.
type Period = Option<(Month, Span)>;

/// A row is 700 bytes. Boxed, a growing list does not copy them, which cost 7 % of a run on sacct.
pub type Boxed = Vec<Box<Job>>;

/// Sightings on their way to the lake, by part.
#[derive(Default)]
pub struct Sightings {
    parts: Vec<(Text, Period, Boxed)>,
    pub count: usize,
}

impl Sightings {
    pub fn push(&mut self, job: Job) {
        let mut job = Box::new(job);
        merge::complete(&mut job);
        let time = job.key_time().filter(|_| !job.is_pending());
        let fits = |month: &Period| {
            month
                .zip(time)
                .map_or(month.is_none() && time.is_none(), |((_, span), time)| {
                    span.contains(time.0)
                })
        };
        self.count += 1;
        match self
            .parts
            .iter_mut()
            .rev()
            .find(|(cluster, month, _)| fits(month) && *cluster == job.cluster)
        {
            Some((.., rows)) => rows.push(job),
            None => {
                let month = time
                    .map(|time| time.utc_day().month())
                    .map(|month| (month, month.span(&jiff::tz::TimeZone::UTC)));
                self.parts.push((job.cluster.clone(), month, vec![job]));
            }
        }
    }
}

/// Rows with one key are versions of one sighting.
fn key(job: &Job) -> (&str, &str, &str, bool, Option<&str>) {
    (
        &job.run_id,
        &job.sources,
        &job.slurm_id,
        job.ran(),
        (job.sources == Job::SACCT).then_some(&job.path),
    )
}

fn replaces(new: &Job, old: &Job) -> bool {
    match new.sources.as_str() {
        Job::ARCHIVE => true,
        Job::SQUEUE => (merge::rank(new), &old.path) > (merge::rank(old), &new.path),
        // A file that was written anew may correct a row, but a final state is never undone.
        _ if new.stamp != old.stamp => new.is_final() || !old.is_final(),
        _ => (new.is_final(), new.elapsed_s) >= (old.is_final(), old.elapsed_s),
    }
}

/// The places of the rows that stay, in order of time. Later rows are newer.
fn survivors(rows: &Boxed) -> Vec<usize> {
    let mut order: Vec<_> = rows
        .iter()
        .enumerate()
        .map(|(index, job)| ((job.key_time(), job.job_id), index))
        .collect();
    order.sort_unstable_by(|a, b| {
        a.0.cmp(&b.0)
            .then_with(|| key(&rows[a.1]).cmp(&key(&rows[b.1])))
            .then(a.1.cmp(&b.1))
    });
    order.dedup_by(|next, kept| {
        let is_version = next.0 == kept.0 && key(&rows[next.1]) == key(&rows[kept.1]);
        if is_version && replaces(&rows[next.1], &rows[kept.1]) {
            kept.1 = next.1;
        }
        is_version
    });
    order.into_iter().map(|(_, index)| index).collect()
}

impl Base {
    pub(super) fn add_sightings(&mut self, sightings: Sightings) -> Result<()> {
        let (draft, decoded) = (&self.draft, std::mem::take(&mut self.decoded));
        let decoded = std::sync::Mutex::new(decoded);
        let merged = sightings
            .parts
            .into_par_iter()
            .map(|(cluster, month, new)| {
                let part = Part::new(
                    &cluster,
                    month.map_or(OPEN.to_owned(), |(month, _)| month.to_string()),
                );
                let reach = new
                    .iter()
                    .filter_map(|job| job.reach())
                    .reduce(Span::hull)
                    .filter(|_| month.is_some());
                let old = draft.files(SOURCE_RUNS.name).find(|file| file.part == part);
                let mut rows = match old.and_then(|file| decoded.lock().ok()?.remove(&file.name)) {
                    Some(rows) => rows,
                    None => Self::read_sightings(draft, |file| file.part == part)?,
                };
                let old_count = rows.len();
                if rows.is_empty() {
                    rows = new
                } else {
                    rows.extend(new)
                }
                let (order, mut stays) = (survivors(&rows), vec![false; rows.len()]);
                let file = lake::encode(
                    &SOURCE_RUNS,
                    &part,
                    order.iter().map(|&index| &*rows[index]),
                )?;
                order.into_iter().for_each(|index| stays[index] = true);
                // A corrected row may be shorter than the one that it replaces.
                let replaced = rows
                    .iter()
                    .zip(&stays)
                    .take(old_count)
                    .filter(|(_, stays)| !**stays)
                    .filter_map(|(job, _)| job.reach());
                let reach = reach.map(|reach| replaced.fold(reach, Span::hull));
                let mut stays = stays.into_iter();
                rows.retain(|_| stays.next() == Some(true));
                Ok((file, old.map(|file| file.name.clone()), rows, reach))
            });
        for (file, old_name, rows, reach) in merged.collect::<Result<Vec<_>>>()? {
            let name = self.draft.replace(file)?;
            self.dirty.extend(reach.filter(|_| name != old_name));
            self.decoded.extend(name.map(|name| (name, rows)));
        }
        Ok(())
    }

    pub fn read_sightings(
        lake: &lake::Lake,
        wanted: impl Fn(&lake::DataFile) -> bool,
    ) -> Result<Boxed> {
        let mut rows = Vec::new();
        lake.scan(&SOURCE_RUNS, &[], wanted, |mut job| {
            merge::complete(&mut job);
            rows.push(Box::new(job));
        })?;
        Ok(rows)
    }

    pub fn drop_sightings(&mut self, mut unwanted: impl FnMut(&Job) -> bool) -> Result<()> {
        let mut dropped = std::collections::BTreeMap::<Month, Span>::new();
        self.draft.drop_rows(
            &SOURCE_RUNS,
            |_| true,
            &[],
            |job| {
                let is_unwanted = unwanted(job);
                if let Some((time, reach)) = job.key_time().zip(job.reach()).filter(|_| is_unwanted)
                {
                    dropped
                        .entry(time.utc_day().month())
                        .and_modify(|all| *all = all.hull(reach))
                        .or_insert(reach);
                }
                is_unwanted
            },
        )?;
        self.dirty.extend(dropped.into_values());
        Ok(())
    }
}
