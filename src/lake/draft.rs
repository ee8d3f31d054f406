//! The next generation, while it is being written.

use std::collections::HashSet;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use arrow_array::RecordBatch;

use super::manifest::{self, FORMAT};
use super::{Damage, DataFile, Encoded, Lake, Lease, Manifest, Part, generations, parquet};
use crate::error::Failure;
use crate::files;
use crate::tables::{self, AnyTable, Row, Table};
use crate::text::path_safe;
use crate::time::DAY;

/// Reads like the lake that it will become. Dropped without a commit, it leaves nothing behind.
pub struct Draft {
    lake: Lake,
    base: Lake,
    staging: PathBuf,
    /// Taken with the first write, so that a dry run writes nothing.
    lease: Mutex<Option<Lease>>,
    /// True if `base` has lost a file, so that even an equal manifest must be published.
    is_mending: bool,
}

impl Deref for Draft {
    type Target = Lake;

    fn deref(&self) -> &Lake {
        &self.lake
    }
}

impl Draft {
    pub fn new(base: Lake) -> Self {
        let host = path_safe(&files::host_name());
        let name = format!("{host}-{}-{:08x}", std::process::id(), fastrand::u32(..));
        let staging = base.root.join("_staging").join(name);
        let mut lake = base.clone();
        lake.folders.insert(0, staging.join("next"));
        lake.manifest.generation += 1;
        let mut draft = Self {
            lake,
            base,
            staging,
            lease: Mutex::new(None),
            is_mending: false,
        };
        if draft.base.is_new() {
            draft.mark_tables_current();
        }
        draft
    }

    fn folder(&self) -> PathBuf {
        self.staging.join("next")
    }

    /// The generation that it follows.
    pub fn base(&self) -> &Lake {
        &self.base
    }

    pub fn manifest_mut(&mut self) -> &mut Manifest {
        &mut self.lake.manifest
    }

    pub(super) fn mark_tables_current(&mut self) {
        let versions = tables::ALL
            .iter()
            .map(|table| (table.name().to_owned(), table.version()));
        self.lake.manifest.table_versions = versions.collect();
    }

    fn hold_lease(&self) -> Result<()> {
        let mut lease = self.lease.lock().ok().context("a writer has failed")?;
        match &*lease {
            Some(lease) => lease.renew(),
            None => *lease = Some(Lease::for_this_process(self.staging.clone(), DAY)?),
        }
        Ok(())
    }

    /// Writes a file to staging. It is part of the draft once it is given to [`Self::add`].
    pub fn stage(&self, encoded: Encoded) -> Result<DataFile> {
        let Encoded {
            table,
            part,
            rows,
            bounds,
            bytes,
        } = encoded;
        let name = part.file_name(&bytes);
        let is_published = self
            .base
            .files_of(&table, &part)
            .iter()
            .any(|old| old.name == name);
        if !is_published {
            self.hold_lease()?;
            let folder = self.folder().join(&table);
            let written =
                fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&name), &bytes));
            written.map_err(|error| {
                anyhow!(
                    "cannot write table `{table}` for {}: {error}\n\
                     note: nothing was published; the lake is as it was before this run\n\
                     help: see to space and permissions under {}, then run the same command again",
                    format!("{} {}", part.cluster_name(), part.period).trim(),
                    self.root.display()
                )
            })?;
        }
        Ok(DataFile {
            name,
            part,
            rows,
            bytes: bytes.len() as u64,
            bounds,
            task: None,
        })
    }

    /// Encodes and stages these rows as one file. No rows give no file.
    pub fn write(
        &self,
        table: &dyn AnyTable,
        part: &Part,
        batches: &[RecordBatch],
    ) -> Result<Option<DataFile>> {
        if batches.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(None);
        }
        self.stage(parquet::encode(table, part, batches)?).map(Some)
    }

    /// Keeps a file's rows in memory for the stage that reads them next.
    pub fn keep_in_memory(&self, table: &dyn AnyTable, file: &DataFile, batch: &RecordBatch) {
        self.cache.put(table.name(), file, batch);
    }

    /// Base files of one part stay in the order in which they were added.
    pub fn add(&mut self, table: &str, file: DataFile) {
        let is_listed = self
            .files_of(table, &file.part)
            .iter()
            .any(|other| other.name == file.name);
        if !is_listed {
            let files = self
                .lake
                .manifest
                .tables
                .entry(table.to_owned())
                .or_default();
            let place = files
                .partition_point(|other| (&other.part, &other.task) <= (&file.part, &file.task));
            files.insert(place, file);
        }
    }

    pub fn remove(&mut self, table: &str, unwanted: impl Fn(&DataFile) -> bool) {
        if let Some(files) = self.lake.manifest.tables.get_mut(table) {
            files.retain(|file| file.rows == 0 || !unwanted(file));
        }
    }

    /// Gives a part of a base table exactly these files, in this order.
    pub fn replace_part(&mut self, table: &str, part: &Part, files: Vec<DataFile>) {
        let all = self
            .lake
            .manifest
            .tables
            .entry(table.to_owned())
            .or_default();
        let first = all.partition_point(|file| file.part < *part);
        let end = all.partition_point(|file| file.part <= *part);
        all.splice(first..end, files);
    }

    /// Makes these tasks stale. Their records stay, so that their other files go if they turn out obsolete.
    pub fn forget_tasks(&mut self, is_meant: impl Fn(&str) -> bool) {
        for (_, record) in self
            .lake
            .manifest
            .tasks
            .iter_mut()
            .filter(|(name, _)| is_meant(name))
        {
            record.key = 0;
        }
    }

    /// Removes a table's files, even the empty one that shows its columns.
    pub fn clear(&mut self, table: &str) {
        self.lake.manifest.tables.remove(table);
    }

    /// Leaves a damaged file out, so that a file of the same name is written anew.
    pub fn discard(&mut self, damage: &Damage) {
        for lake in [&mut self.lake, &mut self.base] {
            if let Some(files) = lake.manifest.tables.get_mut(&damage.table) {
                files.retain(|file| file.name != damage.file.name);
            }
        }
        self.is_mending = true;
    }

    /// Makes these rows all that a part of a base table holds.
    pub fn put<R: Row>(&mut self, table: &Table<R>, part: &Part, rows: &[R]) -> Result<()> {
        let file = self.write(table, part, &[table.batch(rows)?.arrow().clone()])?;
        self.remove(table.name, |old| old.part == *part && old.task.is_none());
        if let Some(file) = file {
            self.add(table.name, file);
        }
        Ok(())
    }

    /// Drops rows from these base files. `keep` gets at least `columns`, and says which rows stay.
    pub fn filter_files(
        &mut self,
        table: &dyn AnyTable,
        files: Vec<DataFile>,
        columns: &[&str],
        mut keep: impl FnMut(&RecordBatch) -> Result<Vec<bool>>,
    ) -> Result<()> {
        for old in files {
            let mask = keep(&self.decode(table, &old, columns)?)?;
            if !mask.contains(&false) {
                continue;
            }
            let kept = tables::keep_rows(&self.decode(table, &old, &[])?, mask)?;
            let new = self.write(table, &old.part, &[kept])?;
            self.remove(table.name(), |file| file.name == old.name);
            if let Some(new) = new {
                self.add(table.name(), new);
            }
        }
        Ok(())
    }

    /// Publishes all tables at once. A draft that changes nothing makes no generation.
    pub fn commit(mut self) -> Result<Lake> {
        if self.manifest.format_version == FORMAT {
            self.show_empty_tables()?;
        }
        if !self.has_changes() {
            return Ok(self.base);
        }
        let target = generations::folder(&self.root, self.manifest.generation);
        // This rename is the commit. It fails if another writer took the number, whose folder is never empty.
        let published = self
            .complete()
            .and_then(|()| Ok(fs::rename(self.folder(), &target)?));
        if let Err(error) = published {
            if target.exists() {
                let message =
                    "another run published first; nothing of this one was kept\nhelp: run it again";
                return Err(Failure::Busy(message.into()).into());
            }
            return Err(error.context("cannot publish; the lake is as it was before this run"));
        }
        files::sync(&self.root.join("_gen"))?;
        generations::repair(&self.root)?;
        Ok(Lake {
            folders: vec![target],
            ..self.lake
        })
    }

    /// The run's key only saves work, so a new one is not worth a generation.
    fn has_changes(&self) -> bool {
        let old = &self.base.manifest;
        let new = &self.lake.manifest;
        let state = super::State {
            run_key: old.state.run_key,
            ..new.state.clone()
        };
        self.is_mending || old.tables != new.tables || old.tasks != new.tasks || old.state != state
    }

    /// A table without rows gets one empty file, so that its folder can be queried.
    fn show_empty_tables(&mut self) -> Result<()> {
        for table in tables::ALL {
            let files = self
                .lake
                .manifest
                .tables
                .entry(table.name().to_owned())
                .or_default();
            if files.len() > 1 {
                files.retain(|file| file.rows > 0);
            } else if files.is_empty() {
                let empty = self.stage(parquet::encode(*table, &Part::of_site("empty"), &[])?)?;
                self.add(table.name(), empty);
            }
        }
        Ok(())
    }

    /// Gives the folder exactly the manifest's files, and gets them onto the disk.
    fn complete(&self) -> Result<()> {
        self.hold_lease()?;
        let mut unsynced = Vec::new();
        for (table, files) in &self.manifest.tables {
            unsynced.extend(self.complete_table(table, files)?);
        }
        let manifest = self.folder().join(manifest::FILE_NAME);
        fs::write(&manifest, serde_json::to_vec(&self.manifest)?)?;
        unsynced.extend([manifest, self.folder()]);
        fs::create_dir_all(self.root.join("_gen"))?;
        sync_all(&unsynced)
    }

    /// Returns what is yet to be synced.
    fn complete_table(&self, table: &str, files: &[DataFile]) -> Result<Vec<PathBuf>> {
        let folder = self.folder().join(table);
        fs::create_dir_all(&folder)?;
        let mut staged: HashSet<String> = files::names_in(&folder)?.into_iter().collect();
        let mut unsynced = Vec::new();
        for file in files {
            let new = folder.join(&file.name);
            if staged.remove(&file.name) {
                unsynced.push(new);
                continue;
            }
            let old = self.base.path(table, file);
            if fs::hard_link(&old, &new).is_err() {
                fs::copy(&old, &new).with_context(|| format!("cannot copy {}", old.display()))?;
                unsynced.push(new);
            }
        }
        for unused in staged {
            fs::remove_file(folder.join(unused))?;
        }
        unsynced.push(folder);
        Ok(unsynced)
    }
}

/// Syncs wait for the disk and not for a core, and a file system commits those that wait together as one.
fn sync_all(paths: &[PathBuf]) -> Result<()> {
    const THREADS: usize = 8;
    let sync = |chunk: &[PathBuf]| {
        chunk
            .iter()
            .try_for_each(|path| files::sync(Path::new(path)))
    };
    std::thread::scope(|scope| {
        let spawn = |chunk| {
            std::thread::Builder::new()
                .stack_size(1 << 17)
                .spawn_scoped(scope, move || sync(chunk))
        };
        let threads: Vec<_> = paths
            .chunks(paths.len().div_ceil(THREADS))
            .map(spawn)
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread?.join().ok().context("a sync did not finish")?)
    })
}
