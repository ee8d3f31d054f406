//! Sets the rows of an input that was read before beside those that it gives now.
//!
//! A row that has not changed stays where it is, so a rolling dump costs only its new rows.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lake::{DataFile, Draft};
use crate::tables::row::row;
use crate::tables::{self, AnyTable, Batch};
use crate::text::Text;

#[derive(Clone, Copy)]
pub enum Reread {
    /// A new version removes no row. Those that it lacks were last held by the version before.
    NewVersion { previous: i64 },
    /// The newest version was read again, and replaces the rows that it held.
    SameVersion,
}

pub type Rereads = FxHashMap<Text, Reread>;

row! {
    /// The columns that every base table of dumps has.
    RowOrigin {
        /// The input.
        path: Text,
        /// The version that first held the row. Rows from a lake of format 1 have 0 or less.
        stamp: i64,
        /// The last version that held it.
        last_version: Option<i64>,
    }
}

const VERSIONS: &[&str] = &["stamp", "last_version"];
/// Which job, moment or period a row is of.
const SUBJECT: &[&str] = &[
    "path",
    "slurm_id",
    "start_time",
    "submit_time",
    "time",
    "last_seen_time",
    "period_start",
    "period_end",
];

/// The rows that were just read, and which of them the lake turns out to have.
struct NewRows {
    batches: Vec<RecordBatch>,
    is_new: Vec<Vec<bool>>,
    by_hash: FxHashMap<u64, Vec<(usize, usize)>>,
}

impl NewRows {
    fn new(batches: Vec<RecordBatch>) -> Result<Self> {
        let mut by_hash = FxHashMap::<u64, Vec<_>>::default();
        for (index, batch) in batches.iter().enumerate() {
            for (row, hash) in tables::row_hashes(batch, VERSIONS)?.into_iter().enumerate() {
                by_hash.entry(hash).or_default().push((index, row));
            }
        }
        let is_new = batches
            .iter()
            .map(|batch| vec![true; batch.num_rows()])
            .collect();
        Ok(Self {
            batches,
            is_new,
            by_hash,
        })
    }

    /// Whether a row with this hash was read. Each row answers only once.
    fn claim(&mut self, hash: u64) -> bool {
        let Some((batch, row)) = self.by_hash.get_mut(&hash).and_then(Vec::pop) else {
            return false;
        };
        self.is_new[batch][row] = false;
        true
    }

    /// A row that has ended stands for its subject both with and without its end.
    fn subjects(&self) -> Result<FxHashSet<u64>> {
        let mut subjects = FxHashSet::default();
        for batch in &self.batches {
            subjects.extend(subject_hashes(batch, &["end_time"])?);
            subjects.extend(subject_hashes(batch, &[])?);
        }
        Ok(subjects)
    }

    fn unclaimed(self) -> Result<Vec<RecordBatch>> {
        self.batches
            .iter()
            .zip(self.is_new)
            .map(|(batch, is_new)| tables::keep_rows(batch, is_new))
            .collect()
    }
}

fn subject_hashes(batch: &RecordBatch, also: &[&str]) -> Result<Vec<u64>> {
    // A lake of format 1 kept no start for the rows of a queue.
    let is_queue = batch.column_by_name("snapshot_time").is_some();
    let subject = if is_queue {
        vec!["path", "snapshot_time"]
    } else {
        [SUBJECT, also].concat()
    };
    let names = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.name().as_str());
    let others: Vec<&str> = names.filter(|name| !subject.contains(name)).collect();
    tables::row_hashes(batch, &others)
}

/// Returns the part's old files as they are to be, and those of the new rows that they lack.
pub fn part(
    draft: &Draft,
    table: &dyn AnyTable,
    old_files: Vec<DataFile>,
    new_rows: Vec<RecordBatch>,
    rereads: &Rereads,
) -> Result<(Vec<DataFile>, Vec<RecordBatch>)> {
    let mut new_rows = NewRows::new(new_rows)?;
    let mut files = Vec::new();
    // From the last file back, so that of two equal rows the one that was held last stays held.
    for file in old_files.into_iter().rev() {
        let paths = Batch::<RowOrigin>::new(draft.decode(table, &file, &["path"])?)?;
        if !paths
            .views()
            .any(|origin| rereads.contains_key(origin.path))
        {
            files.push(file);
            continue;
        }
        match revised(&draft.decode(table, &file, &[])?, &mut new_rows, rereads)? {
            Some(rows) => files.extend(draft.write(table, &file.part, &[rows])?),
            None => files.push(file),
        }
    }
    files.reverse();
    Ok((files, new_rows.unclaimed()?))
}

/// `None` if no row changes.
fn revised(
    old: &RecordBatch,
    new_rows: &mut NewRows,
    rereads: &Rereads,
) -> Result<Option<RecordBatch>> {
    let origins = Batch::<RowOrigin>::new(old.clone())?;
    let hashes = tables::row_hashes(old, VERSIONS)?;
    let before: Vec<Option<i64>> = origins.views().map(|origin| origin.last_version).collect();
    let mut last_versions = before.clone();
    let mut stays = not_replaced_since_migration(&origins, new_rows)?;
    for row in (0..origins.len()).rev() {
        let Some(reread) = rereads.get(origins.view(row).path) else {
            continue;
        };
        if stays[row] && new_rows.claim(hashes[row]) {
            last_versions[row] = None;
        } else if before[row].is_none() {
            match *reread {
                Reread::NewVersion { previous } => last_versions[row] = Some(previous),
                Reread::SameVersion => stays[row] = false,
            }
        }
    }
    if last_versions == before && !stays.contains(&false) {
        return Ok(None);
    }
    let mut columns: Vec<ArrayRef> = old.columns().to_vec();
    columns[old.schema_ref().index_of("last_version")?] = Arc::new(Int64Array::from(last_versions));
    tables::keep_rows(&RecordBatch::try_new(old.schema(), columns)?, stays).map(Some)
}

/// A migrated row has lost what was written, so it gives way to any new row of its input and subject.
fn not_replaced_since_migration(old: &Batch<RowOrigin>, new_rows: &NewRows) -> Result<Vec<bool>> {
    let is_migrated: Vec<bool> = old.views().map(|origin| origin.stamp <= 0).collect();
    if !is_migrated.contains(&true) {
        return Ok(vec![true; old.len()]);
    }
    let new_subjects = new_rows.subjects()?;
    let subjects = subject_hashes(old.arrow(), &["end_time"])?;
    let stays =
        |(is_migrated, subject): (bool, u64)| !(is_migrated && new_subjects.contains(&subject));
    Ok(is_migrated.into_iter().zip(subjects).map(stays).collect())
}
