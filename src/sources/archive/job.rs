//! An archived job in memory, with its topology and its series.

use super::budget::Loan;
use super::cluster::{Cluster, SubCluster};
use super::hosts::Host;
use super::meta::Meta;
use super::slurm_info::SlurmInfo;
use crate::error::Warnings;
use crate::metrics::{Aggregation, Block, Scope};
use crate::tables::ArchivedContent;
use crate::text::Text;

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

impl Job<'_> {
    pub(super) fn warn(&mut self, text: String) {
        self.warnings
            .add(text, format_args!("job {}", self.meta.job_id));
    }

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
        let topology = &self.sub_cluster.topology;
        let scope = metric.native;
        let holds_whole_units = |host: &Host| {
            let Some(threads) = &host.threads else {
                return false;
            };
            let counts = topology.count_in(scope, threads);
            let units = topology.units(scope);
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
