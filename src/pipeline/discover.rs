//! Lists the inputs, and decides which are stale without opening them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::journal::{self, Journal};
use crate::config::Config;
use crate::error::{Warnings, usage};
use crate::lake::Lake;
use crate::sources::archive::{self, Cluster, Fault, JobFolder, Listing};
use crate::tables::{Input, Node};
use crate::time::{Day, Time};
use crate::{files, text};

/// The stored bytes of the jobs that are read and written together. Memory follows this, not the size of a day.
const PIECE_BYTES: u64 = 16 << 20;
const PIECE_JOBS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    New,
    Changed,
    Settings,
    Full,
}

#[derive(Default)]
pub struct Work {
    /// All that are there, stale or not.
    pub dumps: Vec<Dump>,
    /// Each cluster folder of an archive, with its description.
    pub clusters: Vec<(PathBuf, Cluster)>,
    /// The nodes of cluster files that are new.
    pub nodes: Vec<Node>,
    pub pieces: Vec<Piece>,
    pub unchanged: usize,
    /// Sources that gave inputs before, and are not there now.
    pub absent: Vec<PathBuf>,
}

pub struct Dump {
    pub path: PathBuf,
    /// Its place in the configuration's dump sources.
    pub source: usize,
    pub stamp: i64,
    pub settings: i64,
    pub bytes: u64,
    pub reason: Option<Reason>,
}

/// Stale jobs of one cluster and day.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    pub folder: PathBuf,
    pub settings: i64,
    pub jobs: Vec<StaleJob>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StaleJob {
    pub path: PathBuf,
    pub stamp: i64,
    pub bytes: u64,
    pub reason: Reason,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::New => "it is new",
            Self::Changed => "it has changed",
            Self::Settings => "the rules or settings that it is read with have changed",
            Self::Full => "`--full` was given",
        }
    }

    fn of(
        known: Option<(i64, i64)>,
        stamp: i64,
        settings: Option<i64>,
        full: bool,
    ) -> Option<Self> {
        match known {
            None => Some(Self::New),
            Some((old, _)) if old != stamp => Some(Self::Changed),
            Some((_, old)) if settings.is_some_and(|settings| settings != old) => {
                Some(Self::Settings)
            }
            _ => (full && settings.is_some()).then_some(Self::Full),
        }
    }
}

impl Piece {
    pub fn bytes(&self) -> u64 {
        self.jobs.iter().map(|job| job.bytes).sum()
    }
}

impl Work {
    pub fn absences(&self) -> Vec<String> {
        self.absent
            .iter()
            .map(|path| {
                format!(
                    "{} is missing or not mounted; its rows are kept",
                    path.display()
                )
            })
            .collect()
    }
}

fn matches(source: &Path) -> Vec<PathBuf> {
    if source.exists() {
        return vec![source.to_owned()];
    }
    // Only the part that does not exist is a pattern: the folders above it may have brackets in their names.
    let root = source
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(Path::new(""));
    let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy()))
        .join(source.strip_prefix(root).unwrap_or(source));
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    glob::glob_with(&pattern.to_string_lossy(), options)
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// A source that was never there is a mistake. One that was may only be purged or unmounted.
pub fn check_sources(config: &Config, lake: &Lake) -> Result<()> {
    if let Some(refusal) = config
        .site
        .settings
        .archives
        .iter()
        .find_map(|root| archive::back_end(root))
    {
        return Err(usage(refusal));
    }
    if let Some(file) = config
        .site
        .settings
        .archives
        .iter()
        .find(|root| root.is_file())
    {
        return Err(usage(format!(
            "{} is a file\nhelp: give the archive's folder, which holds a folder for each cluster",
            file.display()
        )));
    }
    let sources = config
        .site
        .settings
        .archives
        .iter()
        .chain(config.dumps.iter().map(|source| &source.path));
    let missing: Vec<_> = sources
        .filter(|source| matches(source).is_empty())
        .collect();
    let journal = if missing.is_empty() {
        return Ok(());
    } else {
        Journal::read(lake)?
    };
    match missing.into_iter().find(|source| !journal.has_seen(source)) {
        Some(source) => Err(usage(format!(
            "there is nothing at {}\nhelp: check the path; in a pipeline file it is relative to that file",
            source.display()
        ))),
        None => Ok(()),
    }
}

/// The files of a file, folder or glob, in order, and what could not be listed. Nothing under `except` is a dump.
pub fn list_dumps(
    source: &Path,
    except: Option<&Path>,
) -> (Vec<(PathBuf, fs::Metadata)>, Vec<Fault>) {
    use std::os::unix::fs::MetadataExt;
    let (mut found, mut faults, mut visited, mut pending) =
        (Vec::new(), Vec::new(), BTreeSet::new(), matches(source));
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_litter = name.starts_with('.')
            || name.starts_with("README")
            || [".tmp", "~", ".toml"].iter().any(|end| name.ends_with(end));
        !is_litter && Some(path.as_path()) != except
    };
    while let Some(path) = pending.pop() {
        let listed = fs::metadata(&path).and_then(|file| {
            if file.is_file() {
                found.push((path.clone(), file));
            } else if !file.is_dir() {
                return Err(std::io::Error::other("it is not a regular file"));
            } else if visited.insert((file.dev(), file.ino())) {
                let entries = fs::read_dir(&path)?
                    .map(|entry| Ok(entry?.path()))
                    .collect::<std::io::Result<BTreeSet<_>>>()?;
                pending.extend(entries.into_iter().rev().filter(is_wanted));
            }
            Ok(())
        });
        faults.extend(listed.err().map(|error| Fault::io(&path, &error)));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    (found, faults)
}

pub fn discover(
    config: &Config,
    journal: &mut Journal,
    full: bool,
    warnings: &mut Warnings,
) -> Result<Work> {
    let (mut work, mut seen) = (Work::default(), BTreeSet::new());
    for (index, source) in config.dumps.iter().enumerate() {
        let settings = text::fingerprint(format!(
            "{:?}",
            (
                &source.cluster,
                source.options.zone.iana_name(),
                &source.options.columns
            )
        )) as i64;
        let (found, faults) = list_dumps(&source.path, Some(config.site.out()));
        faults.iter().for_each(|fault| journal.record_fault(fault));
        work.absent
            .extend((found.is_empty() && !source.path.exists()).then(|| source.path.clone()));
        for (path, file) in found
            .into_iter()
            .filter(|(path, _)| seen.insert(path.clone()))
        {
            let (bytes, stamp) = (file.len(), files::stamp(&[file]));
            let reason = Reason::of(
                journal.known(&journal::name(&path)),
                stamp,
                Some(settings),
                full,
            );
            work.unchanged += usize::from(reason.is_none());
            work.dumps.push(Dump {
                path,
                source: index,
                stamp,
                settings,
                bytes,
                reason,
            });
        }
    }
    // These are no source of rows, and are listed for the audit trail.
    for path in config.site.settings.factor_files() {
        let bytes = fs::read(path)?;
        let (size_bytes, sha256) = (bytes.len() as i64, Some(text::sha256(&bytes).into()));
        let rows = memchr::memchr_iter(b'\n', &bytes).count() as i64;
        journal.record(
            &Input {
                path: journal::name(path),
                kind: "factors".into(),
                rows,
                size_bytes,
                sha256,
                ..Input::default()
            },
            [],
        );
    }
    let mut stale = Vec::new();
    for root in config
        .site
        .settings
        .archives
        .iter()
        .filter(|root| seen.insert(root.to_path_buf()))
    {
        let listings = match archive::walk(root) {
            Err(_) if !root.exists() => Vec::new(),
            Err(fault) => vec![Listing {
                faults: vec![fault],
                ..Listing::default()
            }],
            Ok(listings) => listings,
        };
        if listings.is_empty() && journal.has_seen(root) {
            work.absent.push(root.clone());
        } else if listings.is_empty() {
            warnings.add(
                "no job was found; an archive holds CLUSTER/123/456/START/meta.json",
                root.display(),
            );
        }
        for listing in listings {
            listing
                .faults
                .iter()
                .for_each(|fault| journal.record_fault(fault));
            if !listing.folder.as_os_str().is_empty() {
                stale.extend(stale_pieces(
                    config, listing, &mut work, journal, full, warnings,
                ));
            }
        }
    }
    stale.sort_by_key(|(day, _)| *day);
    work.pieces = stale.into_iter().map(|(_, piece)| piece).collect();
    Ok(work)
}

/// A cluster file that cannot be read leaves a cluster of which only the name is known.
pub fn read_cluster(folder: &Path, warnings: &mut Warnings) -> (Cluster, Option<Fault>) {
    let (path, name) = (
        folder.join("cluster.json"),
        folder.file_name().unwrap_or_default().to_string_lossy(),
    );
    if path.symlink_metadata().is_err() {
        warnings.add(
            "there is no cluster.json, so metrics are taken without a topology",
            folder.display(),
        );
        return (Cluster::named(&name), None);
    }
    Cluster::read(&path, &name, warnings).map_or_else(
        |fault| (Cluster::named(&name), Some(fault)),
        |cluster| (cluster, None),
    )
}

/// Covers all that an archived job's rows depend on beside its own files.
pub fn job_settings(config: &Config, cluster: &Cluster) -> i64 {
    let settings = &config.site.settings;
    text::fingerprint(format!(
        "{:?}",
        (
            config.rules.fingerprint,
            settings.metrics,
            settings.limits.job_mib,
            &cluster.sha256
        )
    )) as i64
}

fn stale_pieces(
    config: &Config,
    listing: Listing,
    work: &mut Work,
    journal: &mut Journal,
    full: bool,
    warnings: &mut Warnings,
) -> Vec<(Option<Day>, Piece)> {
    let (cluster, fault) = read_cluster(&listing.folder, warnings);
    if let Ok(file) = fs::metadata(listing.folder.join("cluster.json")) {
        let path = journal::name(&listing.folder.join("cluster.json"));
        if journal
            .files
            .get(&path)
            .is_none_or(|known| known.sha256.as_deref() != cluster.sha256.as_deref())
            || full
        {
            work.nodes.extend(cluster.nodes());
        }
        let (rows, clusters, sha256) = (
            i64::from(fault.is_none()),
            vec![cluster.name.clone()],
            cluster.sha256.as_deref().map(Into::into),
        );
        let input = Input {
            path,
            kind: "cluster".into(),
            rows,
            clusters,
            size_bytes: file.len() as i64,
            sha256,
            stamp: files::stamp(&[file]),
            ..Input::default()
        };
        journal.record(&input, fault.as_ref().map(journal::reject));
    }
    let settings = job_settings(config, &cluster);
    // Without the cluster file, what the lake holds of a job is better than what reading it again would give.
    let comparable = (cluster.sha256.is_some()
        || !journal
            .files
            .contains_key(&journal::name(&listing.folder.join("cluster.json"))))
    .then_some(settings);
    let listed = listing.jobs.len();
    let stale = |JobFolder { path, stamp, bytes }| {
        let reason = Reason::of(
            journal.known(&path.to_string_lossy()),
            stamp,
            comparable,
            full,
        )?;
        Some((
            day_of(&path),
            StaleJob {
                path,
                stamp,
                bytes,
                reason,
            },
        ))
    };
    let mut jobs: Vec<_> = listing.jobs.into_par_iter().filter_map(stale).collect();
    jobs.sort_by_key(|(day, _)| *day);
    work.unchanged += listed - jobs.len();
    let (mut pieces, mut room) = (Vec::<(Option<Day>, Piece)>::new(), 0);
    for (day, job) in jobs {
        match pieces.last_mut().filter(|(last, piece)| {
            *last == day && job.bytes <= room && piece.jobs.len() < PIECE_JOBS
        }) {
            Some((_, piece)) => {
                room -= job.bytes;
                piece.jobs.push(job);
            }
            None => {
                room = PIECE_BYTES.saturating_sub(job.bytes);
                pieces.push((
                    day,
                    Piece {
                        folder: listing.folder.clone(),
                        settings,
                        jobs: vec![job],
                    },
                ));
            }
        }
    }
    work.clusters.push((listing.folder, cluster));
    pieces
}

/// A job's folder is named after its start, except in the old layout.
fn day_of(folder: &Path) -> Option<Day> {
    let named = folder
        .file_name()
        .and_then(|name| Time::plausible(name.to_str()?.parse().ok()?));
    named
        .or_else(|| archive::start_of(folder))
        .map(Time::utc_day)
}
