//! When a node counts as overloaded.

use polars::prelude::*;
use serde::{Deserialize, Serialize};

use super::frames::unknown;
use crate::tables::NodeSnapshot;

/// A full node's load hovers around its CPUs. This multiple of them allows for that.
const FULL_LOAD: f64 = 1.05;

/// A node is overloaded above this load, or the nearest to it that lies within these multiples of its CPUs.
const HIGH_LOAD: f64 = 100.0;

const LEAST_OVERLOAD: f64 = 1.25;

const MOST_OVERLOAD: f64 = 2.0;

/// Loads above which a node is overloaded. The first two count only where the load is above the number of CPUs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoadLimits {
    pub load_per_job: f64,
    pub load_per_gpu: f64,
    /// Without it, a node's load is compared with its CPUs.
    pub load: Option<f64>,
}

impl Default for LoadLimits {
    fn default() -> Self {
        Self {
            load_per_job: 14.0,
            load_per_gpu: 20.0,
            load: None,
        }
    }
}

impl LoadLimits {
    /// The same test as [`Self::passed`], on a frame. NULL where the load is not known.
    pub(super) fn any_passed(&self) -> Expr {
        let is_over = |column: &str, limit: Expr| col(column).gt(limit).fill_null(false);
        let times_cpus = |factor: f64| col("cpus").cast(DataType::Float64) * lit(factor);
        let is_above_full_load = is_over("cpu_load", times_cpus(FULL_LOAD));
        let by_jobs = is_over("load_per_job", lit(self.load_per_job))
            .or(is_over("load_per_gpu", lit(self.load_per_gpu)));
        let by_load = match self.load {
            Some(limit) => col("cpu_load").gt(lit(limit)),
            None => col("cpu_load")
                .gt(lit(HIGH_LOAD))
                .and(is_over("cpu_load", times_cpus(LEAST_OVERLOAD)).or(col("cpus").is_null()))
                .or(is_over("cpu_load", times_cpus(MOST_OVERLOAD))),
        };
        let passed = by_load.or(is_above_full_load.and(by_jobs));
        when(col("cpu_load").is_null())
            .then(unknown())
            .otherwise(passed)
    }

    pub fn passed(&self, node: &NodeSnapshot) -> PassedLimits {
        let cpus = node.cpus.map(|cpus| cpus as f64);
        let is_above_full_load = cpus.is_some_and(|cpus| node.cpu_load > Some(FULL_LOAD * cpus));
        let by_size = cpus.map_or(HIGH_LOAD, |cpus| {
            HIGH_LOAD
                .max(LEAST_OVERLOAD * cpus)
                .min(MOST_OVERLOAD * cpus)
        });
        PassedLimits {
            load: node.cpu_load > Some(self.load.unwrap_or(by_size)),
            load_per_job: is_above_full_load && node.load_per_job > Some(self.load_per_job),
            load_per_gpu: is_above_full_load && node.load_per_gpu > Some(self.load_per_gpu),
        }
    }
}

/// Which of its limits a node is past.
pub struct PassedLimits {
    pub load: bool,
    pub load_per_job: bool,
    pub load_per_gpu: bool,
}
