//! The series of archived runs in the lake: which stay, and which give way to those that were read again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use rustc_hash::FxHashSet;

use super::piece::{PieceRows, day_part, has_data_file};
use crate::lake::{Draft, Encoded, Lake, Part};
use crate::tables::*;
use crate::text::Text;
use crate::{lake, tables};

pub type RunIds = FxHashSet<Text>;

fn without_runs(file: Encoded, unwanted: &RunIds) -> Result<Encoded> {
    let table = tables::named(&file.table).context("a piece has an unknown table")?;
    let rows = lake::parquet::decode(file.bytes, &[])?;
    let ids = tables::run_ids(&rows)?;
    let wanted = ids
        .views()
        .map(|row| !unwanted.contains(row.run_id))
        .collect();
    lake::encode(table, &file.part, &[tables::keep_rows(&rows, wanted)?])
}

fn ids_by_part<'r>(runs: impl Iterator<Item = &'r Job>) -> BTreeMap<Part, RunIds> {
    let mut by_part = BTreeMap::<Part, RunIds>::new();
    for run in runs {
        by_part
            .entry(day_part(run))
            .or_default()
            .insert(run.run_id.clone());
    }
    by_part
}

fn append<'r, R: Row>(
    draft: &mut Draft,
    table: &Table<R>,
    part: &Part,
    rows: impl Iterator<Item = &'r R>,
) -> Result<()> {
    if let Some(file) = draft.write(table, part, &[table.batch(rows)?.arrow().clone()])? {
        draft.add(table.name, file);
    }
    Ok(())
}

/// Keeps of one day's rows, in all tables of archived runs, those of the runs that are `wanted`.
fn keep_series(draft: &mut Draft, part: &Part, wanted: impl Fn(&str) -> bool) -> Result<()> {
    let mask = |batch: &RecordBatch| {
        Ok(tables::run_ids(batch)?
            .views()
            .map(|row| wanted(row.run_id))
            .collect())
    };
    for &table in tables::OF_ARCHIVED_RUNS {
        let files = draft.files_of(table.name(), part).to_vec();
        draft.filter_files(table, files, &["run_id"], mask)?;
    }
    Ok(())
}

/// Drops the series of the runs that no archived job stands for any more: it was forgotten, or its start corrected.
pub fn drop_series_without_sighting(draft: &mut Draft, parts: &BTreeSet<Part>) -> Result<()> {
    for part in parts {
        let sightings = draft.part_batches(&SOURCE_RUNS, part)?;
        let archived =
            tables::views(&sightings).filter(|job| job.is_archived() && job.last_version.is_none());
        let ids: RunIds = archived.map(|job| job.run_id_at(job.start_time)).collect();
        keep_series(draft, part, |run_id| ids.contains(run_id))?;
    }
    Ok(())
}

/// The runs that come without a data file, though the lake has their series.
pub fn runs_with_purged_series(lake: &Lake, runs: &[Job]) -> Result<RunIds> {
    runs_with_series(lake, runs.iter().filter(|run| !has_data_file(run)))
}

fn runs_with_series<'r>(lake: &Lake, runs: impl Iterator<Item = &'r Job>) -> Result<RunIds> {
    let mut found = RunIds::default();
    for (part, ids) in ids_by_part(runs) {
        for file in lake.files_of(JOB_METRICS.name, &part) {
            let metrics = lake.columns(&JOB_METRICS, file, &["run_id"])?;
            found.extend(
                metrics
                    .views()
                    .filter_map(|metric| ids.get(metric.run_id).cloned()),
            );
        }
    }
    Ok(found)
}

/// The runs that come from Parquet, though the lake has their series from a form that knew more of them.
pub fn runs_moved_to_parquet(lake: &Lake, runs: &[Job]) -> Result<RunIds> {
    let retained = runs
        .iter()
        .filter(|run| run.has_content(ArchivedContent::Retained));
    let mut found = RunIds::default();
    for (part, ids) in ids_by_part(retained) {
        let sightings = lake.part_batches(&SOURCE_RUNS, &part)?;
        let whole = tables::views(&sightings).filter(|job| job.has_content(ArchivedContent::Whole));
        let whole_ids = whole.map(|job| job.run_id_at(job.start_time));
        found.extend(whole_ids.filter(|id| ids.contains(id)));
    }
    runs_with_series(lake, runs.iter().filter(|run| found.contains(&run.run_id)))
}

/// The rows that the lake has of the `kept` runs stay, and the piece's are dropped.
pub fn replace_series(draft: &mut Draft, piece: &mut PieceRows, kept: &RunIds) -> Result<()> {
    for (part, ids) in ids_by_part(piece.runs.iter().filter(|run| !kept.contains(&run.run_id))) {
        keep_series(draft, &part, |run_id| !ids.contains(run_id))?;
        let allocations = piece
            .bare_allocations
            .iter()
            .filter(|row| ids.contains(&row.run_id));
        append(draft, &SOURCE_ALLOCATIONS, &part, allocations)?;
        let findings = piece
            .bare_findings
            .iter()
            .filter(|row| ids.contains(&row.run_id));
        append(draft, &SOURCE_FINDINGS, &part, findings)?;
    }
    for mut encoded in std::mem::take(&mut piece.files) {
        if !kept.is_empty() {
            encoded = without_runs(encoded, kept)?;
        }
        if encoded.rows == 0 {
            continue;
        }
        let table = encoded.table.clone();
        let file = draft.stage(encoded)?;
        draft.add(&table, file);
    }
    Ok(())
}
