//! The next generation, while it is being written.

use std::borrow::Borrow;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::manifest::{self, FORMAT};
use super::{DataFile, Encoded, Lake, Lease, Part, State, generations, parquet};
use crate::error::Failure;
use crate::files;
use crate::tables::{self, Row, Table};
use crate::text::path_safe;
use crate::time::DAY;

/// Reads like the lake that it will become. Dropped without a commit, it leaves nothing behind.
pub struct Draft {
    lake: Lake,
    base: Lake,
    folder: PathBuf,
    lease: Lease,
    mends: bool,
}

impl Deref for Draft {
    type Target = Lake;
    fn deref(&self) -> &Lake {
        &self.lake
    }
}

impl Draft {
    pub fn new(base: Lake) -> Result<Self> {
        let name = format!(
            "{}-{}-{:08x}",
            path_safe(&files::host_name()),
            std::process::id(),
            fastrand::u32(..)
        );
        let lease = Lease::for_this_process(base.root.join("_staging").join(name), DAY)?;
        let folder = lease.folder().join("next");
        let mut lake = base.clone();
        lake.folders.insert(0, folder.clone());
        lake.manifest.generation += 1;
        lake.manifest.format_version = FORMAT;
        Ok(Self {
            lake,
            base,
            folder,
            lease,
            mends: false,
        })
    }

    pub fn state_mut(&mut self) -> &mut State {
        &mut self.lake.manifest.state
    }

    /// Adds a file to what its part holds, and returns its name.
    pub fn append(&mut self, file: Encoded) -> Result<Option<String>> {
        let Encoded {
            table,
            part,
            rows,
            reach,
            bytes,
        } = file;
        if bytes.is_empty() {
            return Ok(None);
        }
        let name = file_name(&part, &bytes);
        // Compared and not trusted by its name, so that deriving a table again mends a damaged file.
        let is_there = |old: &DataFile| {
            old.name == name && fs::read(self.base.path(&table, old)).is_ok_and(|old| old == bytes)
        };
        if !self.base.files(&table).any(is_there) {
            self.mends |= self.base.files(&table).any(|old| old.name == name);
            let folder = self.folder.join(&table);
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(&name), &bytes))
                .map_err(|error| {
                    anyhow::anyhow!(
                        "cannot write table `{table}` for {}: {error}\n\
                     note: nothing was published; the lake is as it was before this run\n\
                     help: see to space and permissions under {}, then run the same command again",
                        format!("{} {}", part.cluster, part.period).trim(),
                        self.root.display()
                    )
                })?;
            self.lease.renew();
        }
        let file = DataFile {
            name: name.clone(),
            part,
            rows,
            bytes: bytes.len() as u64,
            reach,
        };
        let files = self.lake.manifest.tables.entry(table).or_default();
        if !files.contains(&file) {
            files.insert(files.partition_point(|other| other.part <= file.part), file);
        }
        Ok(Some(name))
    }

    /// Makes a file all that its part holds, and returns its name.
    pub fn replace(&mut self, file: Encoded) -> Result<Option<String>> {
        self.remove(&file.table, |old| old.part == file.part);
        self.append(file)
    }

    pub fn remove(&mut self, table: &str, unwanted: impl Fn(&DataFile) -> bool) {
        if let Some(files) = self.lake.manifest.tables.get_mut(table) {
            files.retain(|file| file.rows == 0 || !unwanted(file));
        }
    }

    pub fn put<R: Row>(
        &mut self,
        table: &Table<R>,
        part: &Part,
        rows: impl IntoIterator<Item: Borrow<R>>,
    ) -> Result<()> {
        self.replace(parquet::encode(table, part, rows)?).map(drop)
    }

    /// Drops rows from the files that `within` picks. `unwanted` may look only at `columns`, or at all if there are none.
    pub fn drop_rows<R: Row>(
        &mut self,
        table: &Table<R>,
        within: impl Fn(&DataFile) -> bool,
        columns: &[&str],
        mut unwanted: impl FnMut(&R) -> bool,
    ) -> Result<()> {
        for file in self
            .files(table.name)
            .filter(|file| within(file))
            .cloned()
            .collect::<Vec<_>>()
        {
            let (path, mut kept) = (self.path(table.name, &file), Vec::with_capacity(file.rows));
            parquet::scan(&path, columns, &mut |row| kept.push(!unwanted(&row)))?;
            if kept.contains(&false) {
                let rows = if kept.contains(&true) {
                    parquet::read::<R>(&path)?
                } else {
                    Vec::new()
                };
                self.remove(table.name, |other| *other == file);
                let rows = rows
                    .iter()
                    .zip(kept)
                    .filter_map(|(row, kept)| kept.then_some(row));
                self.append(parquet::encode(table, &file.part, rows)?)?;
            }
        }
        Ok(())
    }

    /// Publishes all tables at once. A draft that changes nothing makes no generation.
    pub fn commit(mut self) -> Result<Lake> {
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
                let bytes = parquet::encode_batches(&table.schema(), &mut std::iter::empty())?;
                self.append(Encoded {
                    table: table.name().into(),
                    part: Part::placeholder(),
                    rows: 0,
                    reach: None,
                    bytes,
                })?;
            }
        }
        let (old, new) = (&self.base.manifest, &self.lake.manifest);
        if old.tables == new.tables && old.state == new.state && !self.mends {
            return Ok(self.base);
        }
        let target = generations::folder(&self.root, new.generation);
        // This rename is the commit. It fails if another writer took the number, whose folder is never empty.
        let published = self
            .complete()
            .and_then(|()| Ok(fs::rename(&self.folder, &target)?));
        if let Err(error) = published {
            return Err(if target.exists() {
                Failure::Busy(
                    "another run published first; nothing of this one was kept\nhelp: run it again"
                        .into(),
                )
                .into()
            } else {
                error.context("cannot publish; the lake is as it was before this run")
            });
        }
        files::sync(&self.root.join("_gen"))?;
        generations::repair(&self.root)?;
        Ok(Lake {
            folders: vec![target],
            ..self.lake
        })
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
                    fs::copy(&old, &new)
                        .with_context(|| format!("cannot copy {}", old.display()))?;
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
        let sync = |chunk: &[PathBuf]| {
            chunk
                .iter()
                .map(PathBuf::as_path)
                .try_for_each(|path: &Path| files::sync(path))
        };
        let spawn = |chunk| {
            std::thread::Builder::new()
                .stack_size(1 << 17)
                .spawn_scoped(scope, move || sync(chunk))
        };
        let threads: Vec<_> = paths.chunks(paths.len().div_ceil(8)).map(spawn).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread?.join().ok().context("a sync did not finish")?)
    })
}

pub(super) fn file_name(part: &Part, content: &[u8]) -> String {
    let cluster = if part.cluster.is_empty() {
        String::new()
    } else {
        path_safe(&part.cluster) + "-"
    };
    format!(
        "{cluster}{}-{:032x}.parquet",
        part.period,
        xxhash_rust::xxh3::xxh3_128(content)
    )
}
