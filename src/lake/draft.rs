//! The next generation, while it is being written.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::manifest::{self, FORMAT};
use super::{DataFile, Lake, Lease, Part, State, generations, parquet};
use crate::error::Failure;
use crate::files;
use crate::tables::{self, Row, Table};
use crate::text::path_safe;
use crate::time::{DAY, Span};

/// Reads like the lake that it will become. Dropped without a commit, it leaves nothing behind.
pub struct Draft {
    lake: Lake,
    base: Lake,
    folder: PathBuf,
    lease: Lease,
}

/// A file in the draft's folder that is not yet part of a table.
pub struct Written {
    table: &'static str,
    part: Part,
    file: Option<DataFile>,
}

impl Deref for Draft {
    type Target = Lake;
    fn deref(&self) -> &Lake {
        &self.lake
    }
}

impl Draft {
    pub fn new(base: Lake) -> Result<Self> {
        let name = format!("{}-{}-{:08x}", path_safe(&files::host_name()), std::process::id(), fastrand::u32(..));
        let lease = Lease::for_this_process(base.root.join("_staging").join(name), DAY)?;
        let folder = lease.folder().join("next");
        let mut lake = base.clone();
        lake.folders.insert(0, folder.clone());
        lake.manifest.generation += 1;
        lake.manifest.format_version = FORMAT;
        Ok(Self { lake, base, folder, lease })
    }

    pub fn state_mut(&mut self) -> &mut State {
        &mut self.lake.manifest.state
    }

    /// Writes rows without changing any table yet, so that many threads can do it at once.
    pub fn write<R: Row>(&self, table: &Table<R>, part: &Part, rows: &[R]) -> Result<Written> {
        if rows.is_empty() {
            return Ok(Written { table: table.name, part: part.clone(), file: None });
        }
        let reach = rows.iter().filter_map(table.reach).reduce(Span::hull);
        self.store(table.name, part, &parquet::encode(table, rows)?, rows.len(), reach)
    }

    fn store(&self, table: &'static str, part: &Part, bytes: &[u8], rows: usize, reach: Option<Span>) -> Result<Written> {
        let name = file_name(part, bytes);
        if !self.base.files(table).any(|old| old.name == name) {
            let folder = self.folder.join(table);
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&name), bytes)).map_err(|error| {
                anyhow::anyhow!(
                    "cannot write table `{table}` for {} {}: {error}\n\
                     note: nothing was published; the lake is as it was before this run\n\
                     help: see to space and permissions under {}, then run the same command again",
                    part.cluster,
                    part.period,
                    self.root.display()
                )
            })?;
            self.lease.renew();
        }
        let file = DataFile { name, part: part.clone(), rows, bytes: bytes.len() as u64, reach };
        Ok(Written { table, part: part.clone(), file: Some(file) })
    }

    /// Makes these files all that their parts hold.
    pub fn replace(&mut self, written: Vec<Written>) {
        for one in &written {
            self.remove(one.table, |file| file.part == one.part);
        }
        self.append(written);
    }

    /// Adds these files to what their parts hold.
    pub fn append(&mut self, written: Vec<Written>) {
        for Written { table, file, .. } in written {
            let files = self.lake.manifest.tables.entry(table.to_owned()).or_default();
            if let Some(file) = file.filter(|file| !files.contains(file)) {
                files.insert(files.partition_point(|other| other.part <= file.part), file);
            }
        }
    }

    pub fn remove(&mut self, table: &str, unwanted: impl Fn(&DataFile) -> bool) {
        if let Some(files) = self.lake.manifest.tables.get_mut(table) {
            files.retain(|file| !unwanted(file));
        }
    }

    pub fn put<R: Row>(&mut self, table: &Table<R>, part: &Part, rows: &[R]) -> Result<()> {
        let written = self.write(table, part, rows)?;
        self.replace(vec![written]);
        Ok(())
    }

    /// Drops rows from a whole table, one file at a time, and returns them.
    pub fn drop_rows<R: Row>(&mut self, table: &Table<R>, unwanted: impl Fn(&R) -> bool) -> Result<Vec<R>> {
        let mut dropped = Vec::new();
        for file in self.files(table.name).cloned().collect::<Vec<_>>() {
            let mut rows = parquet::read(&self.path(table.name, &file))?;
            dropped.extend(rows.extract_if(.., |row| unwanted(row)));
            if rows.len() != file.rows {
                let written = self.write(table, &file.part, &rows)?;
                self.remove(table.name, |other| *other == file);
                self.append(vec![written]);
            }
        }
        Ok(dropped)
    }

    /// Publishes all tables at once. A draft that changes nothing makes no generation.
    pub fn commit(mut self) -> Result<Lake> {
        for table in tables::ALL {
            if self.row_count(table.name()) > 0 {
                self.remove(table.name(), |file| file.rows == 0);
            } else if self.manifest.tables.get(table.name()).is_none_or(Vec::is_empty) {
                let bytes = parquet::encode_batches(&table.schema(), &mut std::iter::empty())?;
                let placeholder = self.store(table.name(), &Part::placeholder(), &bytes, 0, None)?;
                self.append(vec![placeholder]);
            }
        }
        let (old, new) = (&self.base.manifest, &self.lake.manifest);
        if old.tables == new.tables && old.state == new.state {
            return Ok(self.base);
        }
        let target = generations::folder(&self.root, new.generation);
        // This rename is the commit. It fails if another writer took the number, whose folder is never empty.
        let published = self.complete().and_then(|()| Ok(fs::rename(&self.folder, &target)?));
        if let Err(error) = published {
            return Err(if target.exists() {
                Failure::Busy("another run published first; nothing of this one was kept\nhelp: run it again".into()).into()
            } else {
                error.context("cannot publish; the lake is as it was before this run")
            });
        }
        files::sync(&self.root.join("_gen"))?;
        generations::repair(&self.root)?;
        Ok(Lake { folders: vec![target], ..self.lake })
    }

    /// Gives the folder exactly the manifest's files, and gets them onto the disk.
    fn complete(&self) -> Result<()> {
        let mut unsynced = Vec::new();
        for (table, files) in &self.manifest.tables {
            let folder = self.folder.join(table);
            fs::create_dir_all(&folder)?;
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                if files.iter().any(|file| entry.file_name() == *file.name) {
                    unsynced.push(entry.path());
                } else {
                    fs::remove_file(entry.path())?;
                }
            }
            for file in files {
                let (old, new) = (self.base.path(table, file), folder.join(&file.name));
                if !new.exists() && fs::hard_link(&old, &new).is_err() {
                    fs::copy(&old, &new).with_context(|| format!("cannot copy {}", old.display()))?;
                    unsynced.push(new);
                }
            }
            unsynced.push(folder);
        }
        let manifest = self.folder.join(manifest::FILE_NAME);
        fs::write(&manifest, serde_json::to_vec(&self.manifest)?)?;
        unsynced.extend([manifest, self.folder.clone()]);
        fs::create_dir_all(self.root.join("_gen"))?;
        sync_all(&unsynced)
    }
}

/// Syncs wait for the disk and not for a core, and a file system commits those that wait together as one.
fn sync_all(paths: &[PathBuf]) -> Result<()> {
    std::thread::scope(|scope| {
        let sync = |chunk: &[PathBuf]| chunk.iter().map(PathBuf::as_path).try_for_each(|path: &Path| files::sync(path));
        let spawn = |chunk| std::thread::Builder::new().stack_size(1 << 17).spawn_scoped(scope, move || sync(chunk));
        let threads: Vec<_> = paths.chunks(paths.len().div_ceil(8)).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread?.join().ok().context("a sync did not finish")?)
    })
}

pub(super) fn file_name(part: &Part, content: &[u8]) -> String {
    let cluster = if part.cluster.is_empty() { String::new() } else { path_safe(&part.cluster) + "-" };
    format!("{cluster}{}-{:032x}.parquet", part.period, xxhash_rust::xxh3::xxh3_128(content))
}
