//! Which archived jobs are to be opened, in pieces of one cluster and day.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::archive_index::{self, ArchiveIndex};
use super::reason::{Fingerprints, Reason, Selection};
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::Lake;
use crate::pipeline::catalogue::Catalogue;
use crate::pipeline::listing::{self, CLUSTER_FILE, Listing};
use crate::sources::archive::{self, Address, Cluster, Fault, ListedJob};
use crate::tables::Input;
use crate::text::{self, Text};
use crate::time::{Day, Time};

/// The stored bytes of the jobs that are read and written together. Memory follows this, not the size of a day.
const PIECE_BYTES: u64 = 16 << 20;
const PIECE_JOBS: usize = 4096;

/// Stale jobs of one cluster and day, or that follow each other in a Parquet file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    pub folder: PathBuf,
    pub settings: i64,
    pub jobs: Vec<StaleJob>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StaleJob {
    pub listed: ListedJob,
    pub reason: Reason,
    /// The hashes of a version that was forgotten, and must give no row.
    pub barred: Vec<Text>,
}

impl Piece {
    pub fn bytes(&self) -> u64 {
        self.jobs.iter().map(|job| job.listed.bytes).sum()
    }

    pub fn largest_job_bytes(&self) -> u64 {
        self.jobs
            .iter()
            .map(|job| job.listed.bytes)
            .max()
            .unwrap_or(0)
    }

    /// Where the piece starts, if it is in a Parquet file, whose jobs must be read in order.
    pub fn start_in_parquet(&self) -> Option<&Address> {
        let address = &self.jobs.first()?.listed.address;
        address.parquet_file().map(|_| address)
    }

    fn has_room_for(&self, job: &StaleJob, bytes_so_far: u64) -> bool {
        self.jobs.len() < PIECE_JOBS && bytes_so_far + job.listed.bytes <= PIECE_BYTES
    }
}

/// One cluster's folder, with the cluster.json that is in force for it.
pub struct ClusterFolder {
    pub folder: PathBuf,
    pub cluster: Cluster,
    pub fault: Option<Fault>,
    pub warnings: Warnings,
}

pub struct ArchivePlan {
    pub folders: Vec<ClusterFolder>,
    /// Those of Parquet files first, so that a form with more facts replaces their rows. The rest in order of day.
    pub pieces: Vec<Piece>,
    /// The rows of `inputs` for the stale jobs that were read before.
    pub earlier: FxHashMap<Text, Input>,
    pub unchanged: usize,
    pub warnings: Warnings,
}

/// What the jobs of one piece have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    ParquetFile(PathBuf),
    Day(Option<Day>),
}

/// A cluster.json that is purged or broken keeps the content with which it was last read.
pub fn cluster_in_force(folder: &Path, catalogue: &Catalogue) -> ClusterFolder {
    let mut warnings = Warnings::default();
    let (mut cluster, fault) = Cluster::read(folder, &mut warnings);
    let path = folder.join(CLUSTER_FILE);
    let last = catalogue.newest(&listing::name(&path));
    if let Some(last) = last.filter(|last| cluster.sha256.is_none() && !last.forgotten)
        && let Some((content, sha256)) = last.content.as_ref().zip(last.sha256.as_ref())
    {
        warnings = Warnings::default();
        let parsed = Cluster::parse(
            &path,
            content.to_string(),
            sha256.to_string(),
            &cluster.name,
            &mut warnings,
        );
        cluster = parsed.unwrap_or(cluster);
    }
    ClusterFolder {
        folder: folder.to_owned(),
        cluster,
        fault,
        warnings,
    }
}

/// Covers all that an archived job's rows depend on beside its own files.
pub fn job_settings(config: &Config, cluster: &Cluster) -> i64 {
    let settings = &config.site.settings;
    let read_with = (
        settings.metrics,
        settings.limits.job_mib,
        &cluster.sha256,
        config.applications.fingerprint(),
    );
    text::fingerprint_of(&(archive::READER_VERSION, config.rules.fingerprint, read_with)) as i64
}

impl ArchivePlan {
    pub fn new(
        config: &Config,
        listing: &Listing,
        lake: &Lake,
        catalogue: &Catalogue,
        index: &ArchiveIndex,
        selection: &Selection,
    ) -> Result<Self> {
        let mut folders = Vec::new();
        let mut pieces = Vec::new();
        let mut unchanged = 0;
        let mut warnings = listing.warnings.clone();
        for listed in &listing.clusters {
            let folder = cluster_in_force(&listed.folder, catalogue);
            let settings = job_settings(config, &folder.cluster);
            // Where its cluster.json is lost, what the lake holds of a job is better than a new reading.
            let was_known = catalogue
                .newest(&listing::name(&listed.folder.join(CLUSTER_FILE)))
                .is_some();
            let is_frozen = folder.cluster.sha256.is_none() && was_known;
            let stale = |job| stale_job(job, settings, is_frozen, index, selection);
            let jobs: Vec<_> = listed.jobs.par_iter().filter_map(stale).collect();
            unchanged += listed.jobs.len() - jobs.len();
            pieces.extend(cut_into_pieces(jobs, &listed.folder, settings));
            warn_of_overlapping_power(config, &folder, &mut warnings);
            folders.push(folder);
        }
        pieces.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut pieces: Vec<Piece> = pieces.into_iter().map(|(_, piece)| piece).collect();

        let earlier = earlier_rows(lake, index, &pieces)?;
        bar_forgotten_versions(&mut pieces, &earlier);
        Ok(Self {
            folders,
            pieces,
            earlier,
            unchanged,
            warnings,
        })
    }
}

fn stale_job(
    job: &ListedJob,
    settings: i64,
    is_frozen: bool,
    index: &ArchiveIndex,
    selection: &Selection,
) -> Option<(Group, StaleJob)> {
    let path = job.path.to_string_lossy();
    let known = index.job(&path);
    if known.is_some_and(|known| {
        (known.forgotten || is_frozen) && known.fingerprints.stamp == job.stamp
    }) {
        return None;
    }
    let now = Fingerprints {
        stamp: job.stamp,
        settings,
    };
    let reason = Reason::of(&path, known.map(|known| known.fingerprints), now, selection)?;
    let stale = StaleJob {
        listed: job.clone(),
        reason,
        barred: Vec::new(),
    };
    let group = match job.address.parquet_file() {
        Some(file) => Group::ParquetFile(file.to_owned()),
        None => Group::Day(archive::start_of(job).map(Time::utc_day)),
    };
    Some((group, stale))
}

fn cut_into_pieces(
    mut jobs: Vec<(Group, StaleJob)>,
    folder: &Path,
    settings: i64,
) -> Vec<(Group, Piece)> {
    jobs.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut pieces: Vec<(Group, Piece)> = Vec::new();
    let mut bytes_so_far = 0;
    for (group, job) in jobs {
        match pieces.last_mut() {
            Some((last_group, piece))
                if *last_group == group && piece.has_room_for(&job, bytes_so_far) =>
            {
                bytes_so_far += job.listed.bytes;
                piece.jobs.push(job);
            }
            _ => {
                bytes_so_far = job.listed.bytes;
                let piece = Piece {
                    folder: folder.to_owned(),
                    settings,
                    jobs: vec![job],
                };
                pieces.push((group, piece));
            }
        }
    }
    pieces
}

fn warn_of_overlapping_power(config: &Config, folder: &ClusterFolder, warnings: &mut Warnings) {
    let factors = config.factors.of(&folder.cluster.name);
    let mut overlaps = BTreeSet::new();
    for sub_cluster in folder.cluster.sub_clusters() {
        let declared: Vec<_> = folder.cluster.declared_power(sub_cluster).collect();
        overlaps.extend(factors.possible_overlaps(&declared));
    }
    for overlap in overlaps {
        warnings.add(overlap, folder.folder.join(CLUSTER_FILE).display());
    }
}

fn earlier_rows(
    lake: &Lake,
    index: &ArchiveIndex,
    pieces: &[Piece],
) -> Result<FxHashMap<Text, Input>> {
    let jobs = pieces.iter().flat_map(|piece| &piece.jobs);
    let paths = jobs.map(|job| listing::name(&job.listed.path));
    let known: FxHashSet<Text> = paths.filter(|path| index.job(path).is_some()).collect();
    archive_index::rows_of(lake, &known)
}

fn bar_forgotten_versions(pieces: &mut [Piece], earlier: &FxHashMap<Text, Input>) {
    for job in pieces.iter_mut().flat_map(|piece| &mut piece.jobs) {
        if let Some(input) = earlier.get(&listing::name(&job.listed.path))
            && input.forgotten
        {
            // Without its data file, a job's hash is that of its meta.json.
            job.barred = input
                .sha256
                .iter()
                .chain(&input.meta_sha256)
                .cloned()
                .collect();
        }
    }
}
