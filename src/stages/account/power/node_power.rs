//! The model of one node, and the load that it is a function of.

use serde::Serialize;

use crate::stages::account::ranges::Range;

/// A shorter run spends much of its time starting and ending, so its power varies more.
pub const SHORT_RUN_HOURS: f64 = 1.0 / 6.0;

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
        let mean = |this: f64, other: f64| this + (other - this) / count as f64;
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
    pub(super) fn cpus_busy(&self, usual_use: f64) -> f64 {
        self.cpus_held * self.cpu_use.unwrap_or(usual_use)
    }
}
