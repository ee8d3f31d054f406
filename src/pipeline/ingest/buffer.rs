//! Rows on their way into the base tables of dumps, sorted by part and written as memory fills.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;

use super::reconcile::{self, Reread, Rereads};
use crate::lake::{DataFile, Draft, Part, UNDATED};
use crate::pipeline::workers;
use crate::tables::{self, AnyTable, Builder, Record, Row, SOURCE_RUNS, Table};
use crate::text::Text;
use crate::time::{Day, Month, Time};

/// New rows join a part's last files while those are this small, so that it does not get a file for each night.
const SMALL_FILE_ROWS: usize = 2048;

/// The UTC time by which a base table is laid out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Period {
    Day(Day),
    Month(Month),
    Undated,
}

impl Period {
    pub fn day_of(time: Option<Time>) -> Self {
        time.map_or(Self::Undated, |time| Self::Day(time.utc_day()))
    }

    pub fn month_of(time: Option<Time>) -> Self {
        time.map_or(Self::Undated, |time| Self::Month(time.utc_day().month()))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Day(day) => day.fmt(f),
            Self::Month(month) => month.fmt(f),
            Self::Undated => f.write_str(UNDATED),
        }
    }
}

/// Some rows of one part.
pub struct PartRows {
    pub table: &'static dyn AnyTable,
    pub part: Part,
    pub batch: RecordBatch,
}

/// Sorts the rows of one table by part.
pub struct BaseBatches<R: Row> {
    table: &'static Table<R>,
    builders: BTreeMap<(Period, Text), Builder<R>>,
}

impl<R: Row> BaseBatches<R> {
    pub fn new(table: &'static Table<R>) -> Self {
        Self {
            table,
            builders: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, cluster: &str, period: Period, row: &impl Record<Row = R>) {
        self.builders
            .entry((period, cluster.into()))
            .or_insert_with(|| self.table.builder())
            .push(row);
    }

    pub fn take(&mut self) -> Result<Vec<PartRows>> {
        let finish = |((period, cluster), builder): ((Period, Text), Builder<R>)| {
            Ok(PartRows {
                table: self.table,
                part: Part::new(&cluster, period),
                batch: builder.finish()?.arrow().clone(),
            })
        };
        std::mem::take(&mut self.builders)
            .into_iter()
            .map(finish)
            .collect()
    }
}

/// What this run has read for one part.
struct Fresh {
    table: &'static dyn AnyTable,
    part: Part,
    /// Staged, and not yet in the draft.
    files: Vec<DataFile>,
    batches: Vec<RecordBatch>,
    bytes: usize,
    last_added: usize,
}

pub struct Buffer {
    most_bytes: usize,
    bytes: usize,
    additions: usize,
    fresh: BTreeMap<(&'static str, Part), Fresh>,
    rereads: Rereads,
    /// The parts that hold, or get, rows of the inputs in `rereads`.
    reread_parts: BTreeSet<Part>,
}

impl Buffer {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            most_bytes,
            bytes: 0,
            additions: 0,
            fresh: BTreeMap::new(),
            rereads: Rereads::default(),
            reread_parts: BTreeSet::new(),
        }
    }

    fn entry(&mut self, table: &'static dyn AnyTable, part: Part) -> &mut Fresh {
        let empty = || Fresh {
            table,
            part: part.clone(),
            files: Vec::new(),
            batches: Vec::new(),
            bytes: 0,
            last_added: 0,
        };
        self.fresh
            .entry((table.name(), part.clone()))
            .or_insert_with(empty)
    }

    pub fn add(&mut self, draft: &Draft, rows: Vec<PartRows>) -> Result<()> {
        for PartRows { table, part, batch } in rows {
            let bytes = batch.get_array_memory_size();
            self.bytes += bytes;
            self.additions += 1;
            let now = self.additions;
            let fresh = self.entry(table, part);
            fresh.batches.push(batch);
            fresh.bytes += bytes;
            fresh.last_added = now;
        }
        if self.bytes > self.most_bytes {
            self.stage_oldest(draft)
        } else {
            Ok(())
        }
    }

    /// Notes that the lake already has rows of `path`. Its old and its new rows are in `parts`.
    pub fn note_reread(
        &mut self,
        path: &Text,
        reread: Reread,
        parts: impl IntoIterator<Item = Part>,
    ) {
        self.rereads.insert(path.clone(), reread);
        self.reread_parts.extend(parts);
    }

    /// Inputs come roughly in order of time, so the parts that got rows longest ago are likely complete.
    fn stage_oldest(&mut self, draft: &Draft) -> Result<()> {
        let mut waiting: Vec<&mut Fresh> = self
            .fresh
            .values_mut()
            .filter(|fresh| fresh.bytes > 0)
            .collect();
        waiting.sort_by_key(|fresh| std::cmp::Reverse(fresh.last_added));
        let mut oldest = Vec::new();
        while self.bytes > self.most_bytes / 2
            && let Some(fresh) = waiting.pop()
        {
            self.bytes -= std::mem::take(&mut fresh.bytes);
            oldest.push(fresh);
        }
        let files = workers::map_small(&oldest, |fresh| {
            draft.write(fresh.table, &fresh.part, &fresh.batches)
        })?;
        for (fresh, file) in oldest.into_iter().zip(files) {
            fresh.batches = Vec::new();
            if let Some(file) = file {
                fresh.files.push(file);
            }
        }
        Ok(())
    }

    /// Puts all rows into the draft, and returns the parts that have changed.
    pub fn finish(mut self, draft: &mut Draft) -> Result<BTreeSet<Part>> {
        for part in self.reread_parts.clone() {
            for &table in tables::OF_DUMPS
                .iter()
                .filter(|table| !draft.files_of(table.name(), &part).is_empty())
            {
                self.entry(table, part.clone());
            }
        }
        let all: Vec<Fresh> = std::mem::take(&mut self.fresh).into_values().collect();
        let settled = workers::map_small(&all, |fresh| self.settle(draft, fresh))?;
        let mut changed = BTreeSet::new();
        for (Fresh { table, part, .. }, files) in all.into_iter().zip(settled) {
            if files != draft.files_of(table.name(), &part) {
                draft.replace_part(table.name(), &part, files);
                changed.insert(part);
            }
        }
        Ok(changed)
    }

    /// The files that the part is to have.
    fn settle(&self, draft: &Draft, fresh: &Fresh) -> Result<Vec<DataFile>> {
        let Fresh {
            table, ref part, ..
        } = *fresh;
        let mut files = draft.files_of(table.name(), part).to_vec();
        let mut batches = fresh.batches.clone();
        if self.reread_parts.contains(part) && !files.is_empty() {
            let staged = fresh
                .files
                .iter()
                .map(|file| draft.decode(table, file, &[]));
            let new_rows = staged
                .chain(batches.into_iter().map(Ok))
                .collect::<Result<_>>()?;
            (files, batches) = reconcile::part(draft, table, files, new_rows, &self.rereads)?;
        } else {
            files.extend_from_slice(&fresh.files);
        }
        batches.retain(|batch| batch.num_rows() > 0);
        if batches.is_empty() {
            return Ok(files);
        }
        while let Some(small) = files.pop_if(|last| last.rows < SMALL_FILE_ROWS) {
            batches.insert(0, draft.decode(table, &small, &[])?);
        }
        if let Some(file) = draft.write(table, part, &batches)? {
            if table.name() == SOURCE_RUNS.name
                && batches
                    .iter()
                    .all(|batch| batch.schema_ref() == batches[0].schema_ref())
            {
                draft.keep_in_memory(
                    table,
                    &file,
                    &concat_batches(batches[0].schema_ref(), &batches)?,
                );
            }
            files.push(file);
        }
        Ok(files)
    }
}
