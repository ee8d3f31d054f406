//! The rows of `inputs` for archived jobs. They are many, so only a few columns are ever held of all.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reason::Fingerprints;
use crate::error::Warnings;
use crate::lake::{DataFile, Draft, Lake, Part};
use crate::stages::merge::Completeness;
use crate::tables::{INPUTS, Input};
use crate::text::Text;
use crate::time::Span;

/// The kind of an archived job.
pub const JOB: &str = "job";

#[derive(Clone, Copy)]
pub struct KnownJob {
    pub fingerprints: Fingerprints,
    /// False if it has only ever been rejected.
    pub was_read: bool,
    pub forgotten: bool,
}

#[derive(Default)]
pub struct ArchiveIndex(FxHashMap<Text, KnownJob>);

/// The other files of `inputs` are derived from the catalogue.
fn files(lake: &Lake) -> impl Iterator<Item = &DataFile> {
    lake.files(INPUTS.name).filter(|file| file.task.is_none())
}

fn unread_part() -> Part {
    Part::of_site("unread")
}

pub fn part_of(job: &Input) -> Part {
    match job.clusters.first().zip(job.first_time) {
        Some((cluster, start)) => Part::new(cluster, start.utc_day().month()),
        None => unread_part(),
    }
}

/// Where the rows of a job that was read are kept.
pub fn series_part(job: &Input) -> Option<Part> {
    Some(Part::new(job.clusters.first()?, job.first_time?.utc_day()))
}

impl ArchiveIndex {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut jobs = FxHashMap::default();
        for file in files(lake) {
            for job in lake
                .columns(
                    &INPUTS,
                    file,
                    &["path", "stamp", "settings", "rows", "forgotten"],
                )?
                .views()
            {
                let fingerprints = Fingerprints {
                    stamp: job.stamp,
                    settings: job.settings,
                };
                jobs.insert(
                    job.path.into(),
                    KnownJob {
                        fingerprints,
                        was_read: job.rows > 0,
                        forgotten: job.forgotten,
                    },
                );
            }
        }
        Ok(Self(jobs))
    }

    pub fn job(&self, path: &str) -> Option<KnownJob> {
        self.0.get(path).copied()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Text> {
        self.0.keys()
    }
}

/// The whole rows of these jobs.
pub fn rows_of(lake: &Lake, paths: &FxHashSet<Text>) -> Result<FxHashMap<Text, Input>> {
    let mut found = FxHashMap::default();
    for file in files(lake).filter(|_| !paths.is_empty()) {
        if lake
            .columns(&INPUTS, file, &["path"])?
            .views()
            .any(|job| paths.contains(job.path))
        {
            let rows = lake.batch(&INPUTS, file)?;
            let wanted = rows.owned_rows().filter(|job| paths.contains(&job.path));
            found.extend(wanted.map(|job| (job.path.clone(), job)));
        }
    }
    Ok(found)
}

/// Puts `rows` in place of the `earlier` rows of the same jobs, which may stand in other parts.
pub fn update(draft: &mut Draft, rows: Vec<Input>, earlier: &FxHashMap<Text, Input>) -> Result<()> {
    let paths: FxHashSet<Text> = rows.iter().map(|job| job.path.clone()).collect();
    let mut by_part = BTreeMap::<Part, Vec<Input>>::new();
    for job in rows {
        if let Some(earlier) = earlier.get(&job.path) {
            by_part.entry(part_of(earlier)).or_default();
        }
        by_part.entry(part_of(&job)).or_default().push(job);
    }
    for (part, mut rows) in by_part {
        rows.extend(
            draft
                .read_part(&INPUTS, &part)?
                .into_iter()
                .filter(|job| !paths.contains(&job.path)),
        );
        rows.sort_by(|a, b| a.path.cmp(&b.path));
        draft.put(&INPUTS, &part, &rows)?;
    }
    Ok(())
}

pub fn remove_unread(draft: &mut Draft, path: &str) -> Result<()> {
    let mut rows = draft.read_part(&INPUTS, &unread_part())?;
    rows.retain(|job| job.path != path);
    draft.put(&INPUTS, &unread_part(), &rows)
}

/// The clusters that have archived jobs.
pub fn clusters(lake: &Lake) -> BTreeSet<Text> {
    lake.files(crate::tables::SOURCE_ALLOCATIONS.name)
        .filter_map(|file| file.part.cluster.clone())
        .collect()
}

/// What the archived jobs tell as a whole.
#[derive(Default)]
pub struct ArchiveFacts {
    /// For each cluster, the times for which the archive has every job.
    pub covered: BTreeMap<Text, Vec<Span>>,
    pub warnings: Warnings,
}

pub fn facts(lake: &Lake) -> Result<ArchiveFacts> {
    let mut warnings = Warnings::default();
    let mut completeness = BTreeMap::<Text, Completeness>::new();
    for file in files(lake) {
        let jobs = lake.columns(
            &INPUTS,
            file,
            &["first_time", "last_time", "warnings", "forgotten"],
        )?;
        for job in jobs.views().filter(|job| !job.forgotten) {
            if let Some(span) = job.time_range() {
                completeness
                    .entry(file.part.cluster_name().into())
                    .or_default()
                    .note_period(span);
            }
            warnings.absorb(Warnings::from_json(job.warnings));
        }
    }
    let covered = completeness
        .into_iter()
        .map(|(cluster, seen)| (cluster, seen.spans()))
        .collect();
    Ok(ArchiveFacts { covered, warnings })
}

/// The jobs that started on the day of a part of the archive's tables.
pub fn paths_of_day(lake: &Lake, part: &Part) -> Result<Vec<Text>> {
    let (Some(day), Some(month)) = (part.day(), part.month()) else {
        return Ok(Vec::new());
    };
    let jobs = lake.read_part(&INPUTS, &Part::new(part.cluster_name(), month))?;
    let of_day = jobs
        .into_iter()
        .filter(|job| job.first_time.is_some_and(|start| start.utc_day() == day));
    Ok(of_day.map(|job| job.path).collect())
}
