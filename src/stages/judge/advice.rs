//! What following a rule's advice would free, by which the one piece of advice for a run is chosen.

use crate::sources::slurm::values::GIB;
use crate::stages::account::{DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, WATTS_PER_GB};
use crate::tables::{Job, Str};

/// The tags of the advice for runs that did not work, which no rule gives.
pub const FAILED: &str = "failed";
pub const OUT_OF_MEMORY: &str = "out_of_memory";
/// The part of a run that `hang` finds to be without activity.
const STALLED_SHARE: f64 = 0.3;

#[derive(Clone, Copy, Default)]
pub struct Saving {
    pub cpu_hours: f64,
    pub gpu_hours: f64,
    pub gib_hours: f64,
}

impl Saving {
    /// Nothing, for a rule that frees no resource or whose scalar has no known meaning.
    pub fn of_rule<S: Str>(tag: &str, scalar: Option<f64>, run: &Job<S>) -> Self {
        let all = Self::of_whole(run);
        let scalar = scalar.filter(|share| (0.0..=1.0).contains(share));
        let unused = scalar.map_or(0.0, |used| 1.0 - used);
        let cpus = |share: f64| Self {
            // No request is for less than one CPU.
            cpu_hours: (all.cpu_hours * share)
                .min(all.cpu_hours - run.hours().unwrap_or(0.0))
                .max(0.0),
            ..Self::default()
        };
        match tag {
            "idle_gpu" => Self {
                gpu_hours: all.gpu_hours * scalar.unwrap_or(0.0),
                ..Self::default()
            },
            "memory_overrequest" => Self {
                gib_hours: all.gib_hours * unused,
                ..Self::default()
            },
            "idle_cpu" | "low_cpu_efficiency" => cpus(unused),
            "load_imbalance" => cpus(run.cpu_utilisation.map_or(0.0, |used| 1.0 - used)),
            "idle_nodes" => all.times(scalar.unwrap_or(0.0)),
            "hang" => all.times(STALLED_SHARE),
            _ => Self::default(),
        }
    }

    pub fn of_whole<S: Str>(run: &Job<S>) -> Self {
        Self {
            cpu_hours: run.hours_of(run.cpus).unwrap_or(0.0),
            gpu_hours: run.hours_of(run.gpus).unwrap_or(0.0),
            gib_hours: run.hours_of(run.memory_bytes).unwrap_or(0.0) / GIB as f64,
        }
    }

    fn times(self, share: f64) -> Self {
        Self {
            cpu_hours: self.cpu_hours * share,
            gpu_hours: self.gpu_hours * share,
            gib_hours: self.gib_hours * share,
        }
    }

    /// Makes unlike resources comparable, by the power that each usually draws.
    pub fn weight(self) -> f64 {
        self.cpu_hours * DEFAULT_WATTS_PER_CPU
            + self.gpu_hours * DEFAULT_WATTS_PER_GPU
            + self.gib_hours * WATTS_PER_GB
    }
}
