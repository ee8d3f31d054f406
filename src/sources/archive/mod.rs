//! ClusterCockpit's job archive: its files as a job with a topology and series.
//!
//! Everything is decided by the fields that are present, never by `version.txt`: upgrades leave old jobs as they
//! were. Statistics and energy are worked out from the series, not taken from `meta.json`.
//! Start at [`walk`] and [`load`].

mod budget;
mod cluster;
mod data;
mod hosts;
mod inflate;
mod meta;
mod rows;
pub mod scan;
mod slurm_info;
mod walk;

use std::io::Read;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};

pub use self::budget::{Budget, Loan};
pub use self::cluster::{Cluster, SubCluster};
pub use self::hosts::Host;
pub use self::meta::Meta;
pub use self::rows::{JobRows, Samples};
pub use self::slurm_info::SlurmInfo;
pub use self::walk::{JobFolder, Listing, back_end, walk};
use crate::error::Warnings;
use crate::metrics::{Aggregation, Block, Scope};
use crate::text::{self, Text};

/// Rises when a job would be read differently, so that every one that still exists is read again.
pub const READER_VERSION: u32 = 3;

const MOST_META_BYTES: usize = 64 << 20;

pub struct Job<'a> {
    pub meta: Meta,
    pub slurm_info: Option<SlurmInfo>,
    pub cluster: &'a Cluster,
    pub sub_cluster: &'a SubCluster,
    pub hosts: Vec<Host>,
    pub exclusive: bool,
    pub metrics: Vec<Metric>,
    /// Holds the samples of all series.
    pub memory: Loan<'a>,
    /// Of `meta.json` followed by the data file.
    pub sha256: String,
    pub meta_sha256: String,
    pub has_data_file: bool,
    pub warnings: Warnings,
}

pub struct Metric {
    pub name: Text,
    pub unit: Option<Text>,
    pub aggregation: Aggregation,
    /// The scope at which it is measured.
    pub native: Scope,
    /// The stored blocks, from fine to coarse, and then those made from them. One is at node scope.
    /// Of those made, only that one has its samples.
    pub blocks: Vec<Block>,
    pub stored: usize,
}

impl Metric {
    pub fn at(&self, scope: Scope) -> Option<&Block> {
        self.blocks.iter().find(|block| block.scope == scope)
    }
}

/// Why a file cannot be used.
#[derive(Debug)]
pub struct Fault {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub reason: String,
    /// The cause is not in the file's content, so it may pass without the file changing.
    pub passing: bool,
}

impl Fault {
    fn new(path: &Path, cause: impl std::fmt::Display) -> Self {
        let reason = format!("{cause}; it is read again once the file is mended or complete");
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            passing: cause.to_string() == scan::NO_MEMORY,
        }
    }

    pub fn io(path: &Path, error: &std::io::Error) -> Self {
        let reason = format!("cannot be read: {error}; check the file and its permissions");
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            passing: true,
        }
    }

    fn json(path: &Path, error: &serde_json::Error) -> Self {
        let what = if error.is_eof() {
            "the JSON is empty or cut short"
        } else {
            "cannot read this JSON"
        };
        Self {
            line: Some(error.line().max(1)),
            ..Self::new(path, format_args!("{what}: {error}"))
        }
    }

    fn too_large(path: &Path, limit: usize) -> Self {
        let size = if limit.is_multiple_of(1 << 30) {
            format!("{} GiB", limit >> 30)
        } else {
            format!("{} MiB", limit >> 20)
        };
        let reason = format!(
            "it holds more JSON than the limit of {size}; raise `limits.job_mib` if it is sound"
        );
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            passing: false,
        }
    }
}

fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, Fault> {
    let io = |error| Fault::io(path, &error);
    // Looked at before it is opened, since opening a pipe would wait for ever.
    let file = std::fs::metadata(path).map_err(io)?;
    if !file.is_file() {
        return Err(Fault::new(path, "this is not a regular file"));
    }
    if file.len() > limit as u64 {
        return Err(Fault::too_large(path, limit));
    }
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(file.len() as usize + 1)
        .map_err(|_| Fault::new(path, scan::NO_MEMORY))?;
    std::fs::File::open(path)
        .and_then(|file| file.take(limit as u64).read_to_end(&mut bytes))
        .map_err(io)?;
    Ok(bytes)
}

/// A small JSON file's bytes as stored, and its text.
fn read_json(path: &Path) -> Result<(Vec<u8>, String), Fault> {
    let bytes = read_file(path, MOST_META_BYTES)?;
    let text = text::decode(&bytes).into_owned();
    crate::json::check_depth(text.as_bytes()).map_err(|why| Fault::new(path, why))?;
    Ok((bytes, text))
}

/// Reads the job in `folder`. One without a data file is a job without metrics.
pub fn load<'a>(
    folder: &Path,
    cluster: &'a Cluster,
    budget: &'a Budget,
    most_json_bytes: usize,
) -> Result<Job<'a>, Fault> {
    let meta_path = folder.join("meta.json");
    let (stored_meta, text) = read_json(&meta_path)?;
    let meta = Meta::parse(&meta_path, &text)?;
    let mut digest = Context::new(&SHA256);
    digest.update(&stored_meta);
    let meta_sha256 = text::hex(digest.clone().finish().as_ref());
    let path = ["data.json.gz", "data.json"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|path| path.symlink_metadata().is_ok());
    let (stored, memory) = match &path {
        Some(path) => {
            let bytes = read_file(path, most_json_bytes)?;
            digest.update(&bytes);
            data::read(path, bytes, budget, most_json_bytes)?
        }
        None => (data::Stored::default(), budget.borrow(0)),
    };
    let sub_cluster = cluster.sub_cluster_of(&meta);
    let slurm_info = meta.note("slurmInfo").map(SlurmInfo::parse);
    let hosts = hosts::resolve(&meta, slurm_info.as_ref(), cluster, sub_cluster, &stored);
    let holds_all = |host: &Host| {
        host.threads
            .as_ref()
            .zip(sub_cluster.cpus())
            .is_some_and(|(held, all)| held.len() >= all)
    };
    let exclusive = meta.sharing() == Some(1) || (!hosts.is_empty() && hosts.iter().all(holds_all));
    let sha256 = text::hex(digest.finish().as_ref());
    let mut job = Job {
        meta,
        slurm_info,
        cluster,
        sub_cluster,
        hosts,
        exclusive,
        metrics: Vec::new(),
        memory,
        sha256,
        meta_sha256,
        has_data_file: path.is_some(),
        warnings: Warnings::default(),
    };
    data::attach(&mut job, stored)
        .map_err(|why| Fault::new(path.as_deref().unwrap_or(folder), why))?;
    Ok(job)
}

/// The start that a job's `meta.json` gives, without reading its data.
pub fn start_of(folder: &Path) -> Option<crate::time::Time> {
    let path = folder.join("meta.json");
    Some(crate::time::Time(
        Meta::parse(&path, &read_json(&path).ok()?.1)
            .ok()?
            .start_time,
    ))
}

impl Job<'_> {
    pub fn values(&self) -> &[f64] {
        &self.memory.buffers.scanned.values
    }

    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    pub fn nodes(&self) -> usize {
        self.meta
            .num_nodes
            .filter(|&nodes| nodes > 0)
            .map_or(self.hosts.len(), |nodes| nodes as usize)
    }

    pub fn threads(&self) -> Option<i64> {
        let listed = || {
            self.hosts
                .iter()
                .map(|host| host.threads.as_ref().map(|threads| threads.len() as i64))
                .sum()
        };
        self.meta
            .num_hwthreads
            .filter(|&threads| threads > 0)
            .or_else(listed)
            .filter(|&threads| threads > 0)
    }

    /// The samples that a whole series has. A collector may well miss one at either end, and no more is held against it.
    pub fn expected_samples(&self, block: &Block) -> usize {
        let by_duration = (self.meta.duration / block.timestep) as usize;
        if block.longest() + 2 >= by_duration {
            block.longest()
        } else {
            by_duration
        }
    }

    /// Measured node-level samples, over those expected from all the job's nodes.
    pub fn coverage(&self, metric: &Metric) -> f64 {
        let Some(block) = metric.at(Scope::Node) else {
            return 0.0;
        };
        let expected = self.expected_samples(block) * self.nodes().max(block.series.len());
        block.stats().count as f64 / expected.max(1) as f64
    }

    /// Whether a metric measures nothing but this job: a node's or socket's sensor sees the job's neighbours too.
    pub fn owns(&self, metric: &Metric) -> bool {
        let (topology, scope) = (&self.sub_cluster.topology, metric.native);
        let holds_whole_units = |host: &Host| {
            let Some(threads) = &host.threads else {
                return false;
            };
            let (counts, units) = (topology.count_in(scope, threads), topology.units(scope));
            let whole = counts
                .iter()
                .zip(units)
                .filter(|(count, unit)| **count >= unit.len())
                .map(|(count, _)| count);
            whole.sum::<usize>() == threads.len()
                && self.sub_cluster.cpus() == Some(topology.threads.len())
        };
        match scope {
            _ if self.exclusive => true,
            Scope::Thread | Scope::Core | Scope::Accelerator => true,
            Scope::Node => false,
            _ => self.hosts.iter().all(holds_whole_units),
        }
    }
}
