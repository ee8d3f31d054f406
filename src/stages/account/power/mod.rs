//! What a node draws: its idle power, and more with the use of its CPUs and GPUs.
//!
//! A type of node takes the first model that exists: configured idle and busy watts; a fit on the site's measured
//! jobs, or else on its IT meter; a configured TDP, which is formula B and no model here; typical figures.
//! Start at [`PowerModels::apply`].

mod from_jobs;
mod from_meter;
mod least_squares;
mod models;
mod node_type;
mod rows;
mod typical;

use serde::Serialize;

pub use self::from_jobs::fit_on_jobs;
pub use self::from_meter::{ClusterLoads, fit_on_meters};
pub use self::models::PowerModels;
pub use self::node_type::NodeType;
pub use self::rows::describe_month;
pub use self::typical::{SOURCE as TYPICAL_SOURCE, typical};
use super::machine::Footprint;
use super::ranges::Range;
use crate::stages::merge::JobView;

/// A shorter run spends much of its time starting and ending, so its power varies more.
const SHORT_RUN_HOURS: f64 = 1.0 / 6.0;

/// From the most believed to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum PowerSource {
    Configured,
    FittedJobs,
    FittedMeter,
    Typical,
}

impl PowerSource {
    pub const ALL: [Self; 4] = [
        Self::Configured,
        Self::FittedJobs,
        Self::FittedMeter,
        Self::Typical,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Configured => "configured",
            Self::FittedJobs => "fitted-jobs",
            Self::FittedMeter => "fitted-meter",
            Self::Typical => "typical",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|source| source.name() == name)
    }

    pub fn is_fitted(self) -> bool {
        matches!(self, Self::FittedJobs | Self::FittedMeter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct NodePower {
    pub source: PowerSource,
    pub idle_watts: f64,
    /// What the CPUs add at full use, and the GPUs.
    pub cpu_watts: f64,
    pub gpu_watts: f64,
    /// Stands in for the CPU use of a run that has none on record.
    pub usual_cpu_use: f64,
}

/// How far readings lie from a model, as multiples of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Errors {
    pub of_long_runs: Range,
    pub of_short_runs: Range,
}

/// What a run did with its nodes. Each figure is a share of all that they have.
#[derive(Clone, Copy)]
pub struct Load {
    pub node_share: f64,
    pub cpus_held: f64,
    /// Of the CPUs held.
    pub cpu_use: Option<f64>,
    pub gpus_busy: f64,
}

impl NodePower {
    pub fn busy_watts(&self) -> f64 {
        self.idle_watts + self.cpu_watts + self.gpu_watts
    }

    /// For each of the run's nodes.
    pub fn watts(&self, load: &Load) -> f64 {
        load.node_share * self.idle_watts + self.watts_above_idle(load)
    }

    pub fn watts_above_idle(&self, load: &Load) -> f64 {
        self.cpu_watts * load.cpus_busy(self.usual_cpu_use) + self.gpu_watts * load.gpus_busy
    }

    /// Takes the `count`th node into the mean of those before it.
    pub fn blend(self, other: Self, count: usize) -> Self {
        let mean = |own: f64, other: f64| own + (other - own) / count as f64;
        Self {
            source: self.source.max(other.source),
            idle_watts: mean(self.idle_watts, other.idle_watts),
            cpu_watts: mean(self.cpu_watts, other.cpu_watts),
            gpu_watts: mean(self.gpu_watts, other.gpu_watts),
            usual_cpu_use: mean(self.usual_cpu_use, other.usual_cpu_use),
        }
    }
}

impl Errors {
    pub fn of_run(&self, hours: f64) -> Range {
        if hours < SHORT_RUN_HOURS {
            self.of_short_runs
        } else {
            self.of_long_runs
        }
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            of_long_runs: self.of_long_runs.hull(other.of_long_runs),
            of_short_runs: self.of_short_runs.hull(other.of_short_runs),
        }
    }
}

impl Load {
    pub fn of(run: &JobView, footprint: &Footprint, node_share: f64) -> Self {
        let spec = &footprint.spec;
        let share_of = |held: Option<f64>, each: Option<f64>| {
            Some((held? / (each.filter(|&each| each > 0.0)? * footprint.nodes)).min(1.0))
        };
        let cpu_use = cpu_use(run);
        // Of nodes that a run has to itself, it may use more CPUs than it asked for.
        let is_counted = cpu_use.is_some() || !footprint.exclusive;
        let cpus_held =
            share_of(run.cpus.map(|cpus| cpus as f64), spec.cpus).filter(|_| is_counted);

        let gpus = run.gpus.map(|gpus| gpus as f64);
        let gpus_held = share_of(run.gpu_cards, spec.gpu_cards)
            .or_else(|| share_of(gpus, spec.gpus))
            .or_else(|| share_of(gpus, spec.gpu_cards));
        Self {
            node_share,
            cpus_held: cpus_held.unwrap_or(node_share),
            cpu_use,
            gpus_busy: gpus_held.unwrap_or(node_share) * run.gpu_utilisation.unwrap_or(1.0),
        }
    }

    fn cpus_busy(&self, usual_use: f64) -> f64 {
        self.cpus_held * self.cpu_use.unwrap_or(usual_use)
    }
}

fn cpu_use(run: &JobView) -> Option<f64> {
    // Where Slurm saw only the first node, the others most likely did as it did.
    let of_first_node = run
        .cpu_efficiency
        .zip(run.nodes)
        .map(|(share, nodes)| share * nodes as f64);
    let scaled = of_first_node.filter(|&share| run.first_node_only && share <= 1.05);
    let of_archive = run.cpu_utilisation.filter(|_| run.first_node_only);
    of_archive
        .or(scaled)
        .or(run.cpu_efficiency)
        .or(run.cpu_utilisation)
        .map(|share| share.min(1.0))
}

/// Of values in order.
fn percentile(sorted: &[f64], share: f64) -> Option<f64> {
    sorted
        .get((sorted.len().checked_sub(1)? as f64 * share).round() as usize)
        .copied()
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    percentile(&sorted(values), 0.5)
}

/// The 5th to the 95th percentile of readings over their model. It always holds the model itself.
fn range_of(ratios: impl Iterator<Item = f64>) -> Option<Range> {
    let ratios = sorted(ratios);
    Some(Range {
        low: percentile(&ratios, 0.05)?.min(1.0),
        high: percentile(&ratios, 0.95)?.max(1.0),
    })
}
