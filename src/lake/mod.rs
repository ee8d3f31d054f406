//! The Parquet lake: generations of immutable files, committed by one rename.
//!
//! ```text
//! lake/jobs -> _current/jobs      lake/_current -> _gen/000124      lake/_staging/RUN/
//! lake/_gen/000124/manifest.json  lake/_gen/000124/jobs/alder-2025-03-01-CONTENT_HASH.parquet
//! ```
//!
//! Invariants: a file name never gets other content; no file is decoded before its hash is checked;
//! a generation is whole before it gets its number; a number is never given twice. None of them
//! rests on the lock.
//! Must not know: Slurm, carbon, what is stale.
//! Read through a [`Lake`], and write through a [`Draft`].

mod cache;
mod damage;
mod draft;
mod generations;
mod handover;
mod lease;
mod lock;
mod manifest;
mod migrate;
pub mod parquet;
mod part;
mod reference;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;

use self::cache::Cache;
pub use self::damage::Damage;
pub use self::draft::Draft;
pub use self::generations::{prune_before, repair};
pub use self::lease::Lease;
pub use self::lock::Lock;
pub use self::manifest::{FORMAT, Manifest, State, TaskRecord};
pub use self::parquet::{Encoded, encode, encode_each};
pub use self::part::{DataFile, Part, UNDATED};
pub use self::reference::reference;
use crate::error::usage;
use crate::tables::{self, AnyTable, Batch, Row, Table};
use crate::text::Text;

/// One generation, as it was when it was opened.
#[derive(Clone)]
pub struct Lake {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// Where the files are: a draft's own folder comes before the generation's.
    folders: Vec<PathBuf>,
    cache: Arc<Cache>,
}

impl Lake {
    /// The newest generation under `out`, or an empty lake if there is none.
    pub fn open(out: &Path) -> Result<Self> {
        let root = out.join("lake");
        let manifest = Manifest {
            format_version: FORMAT,
            ..Manifest::default()
        };
        let mut lake = Self {
            root,
            manifest,
            folders: Vec::new(),
            cache: Arc::default(),
        };
        if let Some(generation) = generations::newest(&lake.root)? {
            let folder = generations::folder(&lake.root, generation);
            lake.manifest = Manifest {
                generation,
                ..Manifest::read(&folder)?
            };
            lake.folders.push(folder);
        }
        Ok(lake)
    }

    pub fn open_existing(out: &Path) -> Result<Self> {
        let lake = Self::open(out)?;
        if lake.is_new() {
            let help = "help: name the pipeline file or `--out DIR` of an earlier `sledger run`\n\
                help: to make one, run `sledger collect dumps`, and then `sledger run --dumps dumps`";
            return Err(usage(format!(
                "there is no lake in {}\n{help}",
                out.display()
            )));
        }
        Ok(lake)
    }

    /// Whether no other run has published since this generation was opened.
    pub fn is_newest(&self) -> Result<bool> {
        Ok(generations::newest(&self.root)?.unwrap_or(0) == self.manifest.generation)
    }

    /// From now on, keeps up to `bytes` of decoded files in memory.
    pub fn keep_batches(&mut self, bytes: usize) {
        self.cache = Arc::new(Cache::new(bytes));
    }

    pub fn is_new(&self) -> bool {
        self.manifest.generation == 0
    }

    pub fn state(&self) -> &State {
        &self.manifest.state
    }

    fn listed(&self, table: &str) -> &[DataFile] {
        self.manifest.tables.get(table).map_or(&[], Vec::as_slice)
    }

    /// A table's files that hold rows.
    pub fn files(
        &self,
        table: &str,
    ) -> impl DoubleEndedIterator<Item = &DataFile> + Clone + use<'_> {
        self.listed(table).iter().filter(|file| file.rows > 0)
    }

    pub fn files_of(&self, table: &str, part: &Part) -> &[DataFile] {
        let files = self.listed(table);
        let first = files.partition_point(|file| file.part < *part);
        let end = files.partition_point(|file| file.part <= *part);
        &files[first..end]
    }

    /// The clusters under today's names, which only the derived tables have.
    pub fn clusters(&self) -> BTreeSet<Text> {
        let files = self.manifest.tables.values().flatten();
        let shown =
            files.filter(|file| file.task.is_some() || self.manifest.format_version < FORMAT);
        shown
            .filter_map(|file| file.part.cluster.as_ref())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }

    pub fn row_count(&self, table: &str) -> usize {
        self.files(table).map(|file| file.rows).sum()
    }

    pub fn path(&self, table: &str, file: &DataFile) -> PathBuf {
        let mut paths: Vec<_> = self
            .folders
            .iter()
            .map(|folder| folder.join(table).join(&file.name))
            .collect();
        let last = paths.pop().unwrap_or_default();
        paths.into_iter().find(|path| path.exists()).unwrap_or(last)
    }

    /// A file's rows with at least `columns`, or with all if there are none.
    pub fn decode(
        &self,
        table: &dyn AnyTable,
        file: &DataFile,
        columns: &[&str],
    ) -> Result<RecordBatch> {
        if let Some(batch) = self.cache.get(table.name(), file) {
            return Ok(batch);
        }
        let bytes = self.checked_bytes(table.name(), file)?;
        let batch = parquet::decode(bytes, columns)
            .with_context(|| format!("cannot read {}", self.path(table.name(), file).display()))?;
        if columns.is_empty() {
            self.cache.put(table.name(), file, &batch);
        }
        Ok(batch)
    }

    pub fn batch<R: Row>(&self, table: &Table<R>, file: &DataFile) -> Result<Batch<R>> {
        Batch::new(self.decode(table, file, &[])?)
    }

    /// A file's rows with only these columns.
    pub fn columns<R: Row>(
        &self,
        table: &Table<R>,
        file: &DataFile,
        columns: &[&str],
    ) -> Result<Batch<R>> {
        Batch::new(self.decode(table, file, columns)?)?.select(columns)
    }

    pub fn batches<'a, R: Row>(
        &self,
        table: &Table<R>,
        files: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<Vec<Batch<R>>> {
        files
            .into_iter()
            .map(|file| self.batch(table, file))
            .collect()
    }

    pub fn part_batches<R: Row>(&self, table: &Table<R>, part: &Part) -> Result<Vec<Batch<R>>> {
        self.batches(table, self.files_of(table.name, part))
    }

    /// All rows of the files that `wanted` picks. For small tables.
    pub fn read<R: Row>(
        &self,
        table: &Table<R>,
        wanted: impl Fn(&DataFile) -> bool,
    ) -> Result<Vec<R>> {
        let batches = self.batches(table, self.files(table.name).filter(|file| wanted(file)))?;
        Ok(tables::owned_rows(&batches))
    }

    pub fn read_all<R: Row>(&self, table: &Table<R>) -> Result<Vec<R>> {
        self.read(table, |_| true)
    }

    pub fn read_part<R: Row>(&self, table: &Table<R>, part: &Part) -> Result<Vec<R>> {
        Ok(tables::owned_rows(&self.part_batches(table, part)?))
    }

    /// The rows of all clusters for one period.
    pub fn read_period<R: Row>(&self, table: &Table<R>, period: impl ToString) -> Result<Vec<R>> {
        let period = period.to_string();
        self.read(table, |file| file.part.period == period)
    }

    /// Visits rows one at a time, with only `columns` filled in, or all if there are none.
    pub fn scan<R: Row>(
        &self,
        table: &Table<R>,
        columns: &[&str],
        wanted: impl Fn(&DataFile) -> bool,
        mut visit: impl FnMut(R),
    ) -> Result<()> {
        for file in self.files(table.name).filter(|file| wanted(file)) {
            let batch = match columns {
                [] => self.batch(table, file)?,
                _ => self.columns(table, file, columns)?,
            };
            batch.owned_rows().for_each(&mut visit);
        }
        Ok(())
    }
}
