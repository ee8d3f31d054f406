//! The Parquet lake: generations of immutable files, committed by one rename.
//!
//! ```text
//! lake/jobs -> _current/jobs      lake/_current -> _gen/000124      lake/_staging/RUN/
//! lake/_gen/000124/manifest.json  lake/_gen/000124/jobs/alder-2025-03-CONTENT_HASH.parquet
//! ```
//!
//! Invariants: a file name never gets other content; a generation is whole before it gets its number;
//! a number is never given twice. None of them rests on the lock.
//! Read through a [`Lake`], and write through a [`Draft`].

mod draft;
mod generations;
mod handover;
mod lock;
mod manifest;
pub mod parquet;
mod reference;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::draft::Draft;
pub use self::generations::{prune_all_but_newest, repair};
pub use self::lock::{Lease, Lock};
pub use self::manifest::{DataFile, DerivedMonth, Manifest, Part, State};
pub use self::parquet::{Encoded, encode};
pub use self::reference::reference;
use crate::error::usage;
use crate::tables::{Row, Table};
use crate::text::Text;
use crate::time::Span;

/// One generation, as it was when it was opened.
#[derive(Clone)]
pub struct Lake {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// Where the files are: a draft's own folder comes before the generation's.
    folders: Vec<PathBuf>,
}

impl Lake {
    /// The newest generation under `out`, or an empty lake if there is none.
    pub fn open(out: &Path) -> Result<Self> {
        let root = out.join("lake");
        let Some(number) = generations::newest(&root)? else {
            return Ok(Self {
                root,
                manifest: Manifest::default(),
                folders: Vec::new(),
            });
        };
        let folder = generations::folder(&root, number);
        let manifest = Manifest {
            generation: number,
            ..Manifest::read(&folder)?
        };
        Ok(Self {
            root,
            manifest,
            folders: vec![folder],
        })
    }

    pub fn open_existing(out: &Path) -> Result<Self> {
        let lake = Self::open(out)?;
        if lake.is_new() {
            let help = "help: name the pipeline file or `--out DIR` of an earlier `sledger run`";
            return Err(usage(format!(
                "there is no lake in {}\n{help}",
                out.display()
            )));
        }
        Ok(lake)
    }

    pub fn is_new(&self) -> bool {
        self.manifest.generation == 0
    }

    pub fn state(&self) -> &State {
        &self.manifest.state
    }

    pub fn files(&self, table: &str) -> impl DoubleEndedIterator<Item = &DataFile> + use<'_> {
        self.manifest
            .tables
            .get(table)
            .into_iter()
            .flatten()
            .filter(|file| file.rows > 0)
    }

    pub fn parts(&self, table: &str) -> BTreeSet<Part> {
        self.files(table).map(|file| file.part.clone()).collect()
    }

    pub fn clusters(&self) -> BTreeSet<Text> {
        let files = self.manifest.tables.values().flatten();
        files
            .map(|file| &file.part.cluster)
            .filter(|name| !name.is_empty())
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

    /// All rows of the files that `wanted` picks.
    pub fn read<R: Row>(
        &self,
        table: &Table<R>,
        wanted: impl Fn(&DataFile) -> bool,
    ) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        for file in self.files(table.name).filter(|file| wanted(file)) {
            let more = parquet::read(&self.path(table.name, file))?;
            if rows.is_empty() {
                rows = more
            } else {
                rows.extend(more)
            }
        }
        Ok(rows)
    }

    pub fn read_all<R: Row>(&self, table: &Table<R>) -> Result<Vec<R>> {
        self.read(table, |_| true)
    }

    pub fn read_part<R: Row>(&self, table: &Table<R>, part: &Part) -> Result<Vec<R>> {
        self.read(table, |file| file.part == *part)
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
        let mut files = self.files(table.name).filter(|file| wanted(file));
        files.try_for_each(|file| parquet::scan(&self.path(table.name, file), columns, &mut visit))
    }

    /// Everything that is not as the manifest says, a line for each.
    pub fn damage(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (table, files) in &self.manifest.tables {
            for file in files {
                let path = self.path(table, file);
                let fault = match std::fs::read(&path) {
                    Err(error) => format!("cannot be read: {error}"),
                    Ok(bytes) if bytes.len() as u64 != file.bytes => {
                        format!("has {} bytes, and should have {}", bytes.len(), file.bytes)
                    }
                    Ok(bytes) if draft::file_name(&file.part, &bytes) != file.name => {
                        "has been altered".to_owned()
                    }
                    Ok(_) => continue,
                };
                found.push(format!("{} {fault}", path.display()));
            }
            let entries = self
                .folders
                .iter()
                .flat_map(|folder| std::fs::read_dir(folder.join(table)))
                .flatten();
            for entry in entries
                .flatten()
                .filter(|entry| files.iter().all(|file| entry.file_name() != *file.name))
            {
                found.push(format!("{} is not in the manifest", entry.path().display()));
            }
            if !self.root.join(table).is_dir() {
                found.push(format!(
                    "{} is missing; the next run makes this link again",
                    self.root.join(table).display()
                ));
            }
        }
        found
    }
}

impl DataFile {
    pub fn reaches(&self, span: Span) -> bool {
        self.reach.is_some_and(|reach| reach.touches(span))
    }
}
