//! Lists the inputs that are there now, without opening any of them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;
use xxhash_rust::xxh3::Xxh3;

use crate::config::Config;
use crate::error::{Warnings, usage};
use crate::files;
pub use crate::files::matches;
use crate::files::{GLOB_OPTIONS, glob_pattern};
pub use crate::sources::archive::CLUSTER_FILE;
use crate::sources::archive::{self, Address, Fault};
use crate::sources::facility::sheet;
use crate::tables::Input;
use crate::text::{self, Text};
use crate::time::Time;

#[derive(Default)]
pub struct Listing {
    pub dumps: Vec<Dump>,
    /// Each cluster's folder in an archive.
    pub clusters: Vec<archive::Listing>,
    /// The files of factors. They give no base rows, and are listed for the audit trail.
    pub factor_files: Vec<Input>,
    /// What could not be listed.
    pub faults: Vec<Fault>,
    /// Paths of the configuration at which there is nothing.
    pub missing_sources: Vec<PathBuf>,
    /// Archives that are there, and hold nothing.
    pub empty_archives: Vec<PathBuf>,
    /// About what was left for a later run.
    pub warnings: Warnings,
    /// The jobs that stand inside an SQLite or Parquet file, gathered when first needed.
    inner_jobs: OnceLock<HashSet<PathBuf>>,
}

pub struct Dump {
    pub path: PathBuf,
    /// Its place in the configuration's dump sources.
    pub source: usize,
    /// Changes when the file does.
    pub stamp: i64,
    pub bytes: u64,
    pub modified: Time,
}

impl Dump {
    fn new(path: PathBuf, file: &walkdir::Metadata) -> Self {
        let facts = [
            file.len() as i64,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ];
        Self {
            path,
            source: 0,
            stamp: files::stamp_of(&facts),
            bytes: file.len(),
            modified: Time(file.mtime()),
        }
    }
}

/// How the lake spells a path.
pub fn name(path: &Path) -> Text {
    path.to_string_lossy().as_ref().into()
}

impl Listing {
    pub fn new(config: &Config) -> Result<Self> {
        check_archives(&config.site.settings.archives)?;
        let mut listing = Self::default();
        listing.add_dumps(config);
        listing.add_archives(config);
        listing.factor_files = factor_files(config)?;
        Ok(listing)
    }

    fn add_dumps(&mut self, config: &Config) {
        for (index, source) in config.dumps.iter().enumerate() {
            if matches(&source.path).is_empty() {
                self.missing_sources.push(source.path.clone());
            }
            let Found {
                dumps: mut found,
                faults,
            } = list_dumps(&source.path, Some(config.site.out()));
            self.faults.extend(faults);
            // A file that two sources list is read as the first of them says.
            let taken: HashSet<_> = self
                .dumps
                .iter()
                .map(|dump| dump.path.as_os_str())
                .collect();
            found.retain(|dump| !taken.contains(dump.path.as_os_str()));
            self.dumps.extend(found.into_iter().map(|dump| Dump {
                source: index,
                ..dump
            }));
        }
    }

    fn add_archives(&mut self, config: &Config) {
        let mut seen = HashSet::new();
        for root in config
            .site
            .settings
            .archives
            .iter()
            .filter(|root| seen.insert(*root))
        {
            match archive::walk(root) {
                Err(_) if !root.exists() => self.missing_sources.push(root.clone()),
                Err(fault) => self.faults.push(fault),
                Ok(clusters) if clusters.is_empty() => self.empty_archives.push(root.clone()),
                Ok(clusters) => self.clusters.extend(clusters),
            }
        }
        for cluster in &mut self.clusters {
            self.faults.append(&mut cluster.faults);
            self.warnings.absorb(std::mem::take(&mut cluster.warnings));
        }
    }

    pub fn inputs(&self) -> usize {
        self.dumps.len()
            + self
                .clusters
                .iter()
                .map(|cluster| cluster.jobs.len())
                .sum::<usize>()
    }

    pub fn lacks_a_source(&self) -> bool {
        !self.missing_sources.is_empty() || !self.empty_archives.is_empty()
    }

    /// Whether the file has been removed, and is not merely on a source that is not mounted.
    pub fn is_removed(&self, path: &str) -> bool {
        let path = Path::new(path);
        let mut absent = self.missing_sources.iter().chain(&self.empty_archives);
        path.symlink_metadata().is_err()
            && !absent.any(|source| path.starts_with(source))
            && !self.inner_jobs().contains(path)
    }

    fn inner_jobs(&self) -> &HashSet<PathBuf> {
        self.inner_jobs.get_or_init(|| {
            let jobs = self.clusters.iter().flat_map(|cluster| &cluster.jobs);
            let inner = jobs.filter(|job| job.address != Address::Folder);
            inner.map(|job| job.path.clone()).collect()
        })
    }

    /// Changes when any input appears, changes or goes.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        let mut add = |path: &Path, stamp: i64| {
            hasher.update(path.as_os_str().as_encoded_bytes());
            hasher.update(&stamp.to_le_bytes());
        };
        for dump in &self.dumps {
            add(&dump.path, dump.stamp);
        }
        for cluster in &self.clusters {
            let cluster_file = archive::cluster_file_facts(&cluster.folder);
            add(
                &cluster.folder.join(CLUSTER_FILE),
                cluster_file.map_or(0, |file| file.stamp),
            );
            for job in &cluster.jobs {
                add(&job.path, job.stamp);
            }
        }
        let faults: Vec<_> = self
            .faults
            .iter()
            .map(|fault| (name(&fault.path), &fault.reason))
            .collect();
        text::fingerprint_of(&(
            hasher.digest(),
            faults,
            self.warnings.to_json(),
            &self.factor_files,
        ))
    }
}

pub fn factor_files(config: &Config) -> Result<Vec<Input>> {
    let paths: std::collections::BTreeSet<PathBuf> = config.site.settings.factor_files().collect();
    paths.iter().map(|path| factor_file(path)).collect()
}

fn factor_file(path: &Path) -> Result<Input> {
    let bytes = fs::read(path)?;
    Ok(Input {
        path: name(path),
        kind: "factors".into(),
        rows: sheet::count_rows(path, &bytes)? as i64,
        size_bytes: bytes.len() as i64,
        sha256: Some(text::sha256(&bytes).into()),
        ..Input::default()
    })
}

pub fn check_archives(roots: &[PathBuf]) -> Result<()> {
    match roots.iter().find_map(|root| archive::refusal(root)) {
        Some(refusal) => Err(usage(refusal)),
        None => Ok(()),
    }
}

/// Tells whether a file, folder or glob takes in a path, whether or not that path still exists.
pub struct SourcePattern {
    literal: Text,
    glob: Option<glob::Pattern>,
}

impl SourcePattern {
    pub fn new(source: &Path) -> Self {
        let glob = if source.exists() {
            None
        } else {
            glob::Pattern::new(&glob_pattern(source)).ok()
        };
        Self {
            literal: name(source).trim_end_matches('/').into(),
            glob,
        }
    }

    pub fn takes_in(&self, path: &str) -> bool {
        let is_below = path
            .strip_prefix(self.literal.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_matched = |glob: &glob::Pattern| {
            Path::new(path)
                .ancestors()
                .any(|part| glob.matches_path_with(part, GLOB_OPTIONS))
        };
        is_below || self.glob.as_ref().is_some_and(is_matched)
    }
}

fn is_ignored_file(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.')
        || name.starts_with("README")
        || [".tmp", "~", ".toml"].iter().any(|end| name.ends_with(end))
}

pub struct Found {
    /// In order of their paths.
    pub dumps: Vec<Dump>,
    /// What could not be listed.
    pub faults: Vec<Fault>,
}

/// The files of a file, folder or glob. Nothing under `except` is a dump.
pub fn list_dumps(source: &Path, except: Option<&Path>) -> Found {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let is_excepted = entry.file_type().is_dir() && Some(entry.path()) == except;
        entry.depth() == 0 || !(is_ignored_file(entry.file_name()) || is_excepted)
    };
    let mut dumps = Vec::new();
    let mut faults = Vec::new();
    for root in matches(source) {
        for entry in WalkDir::new(&root)
            .follow_links(true)
            .into_iter()
            .filter_entry(is_wanted)
        {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((file, _)) if file.is_dir() => {}
                Ok((file, path)) if file.is_file() => dumps.push(Dump::new(path, &file)),
                Ok((_, path)) => faults.push(Fault::io(
                    &path,
                    &std::io::Error::other("it is not a regular file"),
                )),
                Err(error) => {
                    if let Some(fault) = walk_fault(&error, &root) {
                        faults.push(fault);
                    }
                }
            }
        }
    }
    dumps.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Found { dumps, faults }
}

/// A link back to a folder above is no fault: all that it leads to is listed anyway.
fn walk_fault(error: &walkdir::Error, root: &Path) -> Option<Fault> {
    let path = error.path().unwrap_or(root);
    let is_ignored = path != root && path.file_name().is_some_and(is_ignored_file);
    error
        .io_error()
        .filter(|_| !is_ignored)
        .map(|cause| Fault::io(path, cause))
}
