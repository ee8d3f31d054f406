//! ClusterCockpit's job archive: its files as a job with a topology and series.
//!
//! Everything is decided by the fields that are present, never by `version.txt`: upgrades leave old jobs as they
//! were. Statistics and energy are worked out from the series, not taken from `meta.json`.
//! Start at [`walk`], which lists jobs, [`Opener`], which fetches their bytes, and [`load`].

mod budget;
mod cluster;
mod data;
mod fault;
mod hosts;
mod inflate;
mod meta;
mod rows;
pub mod scan;
mod slurm_info;
mod store;

use ring::digest::{Context, SHA256};

pub use self::budget::{Budget, Loan};
pub use self::cluster::{Cluster, SubCluster};
pub use self::fault::Fault;
pub use self::hosts::Host;
pub use self::meta::{Meta, SHARING};
pub use self::rows::{JobRows, Samples};
pub use self::slurm_info::SlurmInfo;
pub use self::store::{
    Address, CLUSTER_FILE, JobFiles, ListedJob, Listing, Opener, cluster_file_facts, find_job,
    refusal, walk,
};
use crate::error::Warnings;
use crate::metrics::{Aggregation, Block, Scope};
use crate::tables::ArchivedContent;
use crate::text::Text;
use crate::time::Time;

/// Rises when a job would be read differently, so that every one that still exists is read again.
pub const READER_VERSION: u32 = 4;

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
    pub content: ArchivedContent,
    pub warnings: Warnings,
}

pub struct Metric {
    pub name: Text,
    pub unit: Option<Text>,
    pub aggregation: Aggregation,
    /// The scope at which it is measured.
    pub native: Scope,
    /// The stored blocks, from fine to coarse, and then those made from them. One is at node scope.
    /// Of those made, only that one is sure to have its samples.
    pub blocks: Vec<Block>,
    pub stored: usize,
}

impl Metric {
    pub fn at(&self, scope: Scope) -> Option<&Block> {
        self.blocks.iter().find(|block| block.scope == scope)
    }
}

/// Reads a job. One without a data file is a job without metrics.
pub fn load<'a>(
    files: JobFiles,
    cluster: &'a Cluster,
    budget: &'a Budget,
    most_json_bytes: usize,
) -> Result<Job<'a>, Fault> {
    let meta = Meta::read(&files.meta)?;
    let content = files.content();
    let mut digest = Context::new(&SHA256);
    digest.update(&files.meta.bytes);
    let meta_sha256 = hex::encode(digest.clone().finish());
    let data_path = files.data.as_ref().unwrap_or(&files.meta).path.clone();
    let (stored, memory) = match files.data {
        Some(file) => {
            digest.update(&file.bytes);
            inflate::read(&file.path, &file.bytes, budget, most_json_bytes)?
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
    let sha256 = hex::encode(digest.finish());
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
        content,
        warnings: Warnings::default(),
    };
    data::attach(&mut job, stored).map_err(|why| Fault::new(&data_path, why))?;
    Ok(job)
}

/// A job's path ends in its start, except in the old layout of folders.
pub fn start_of(job: &ListedJob) -> Option<Time> {
    let name = job.path.file_name()?.to_str()?;
    let named = name.parse().ok().and_then(Time::plausible);
    named.or_else(|| Some(Time(Meta::read(&store::meta_file(job)?).ok()?.start_time)))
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
