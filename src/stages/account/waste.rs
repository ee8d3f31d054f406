//! The one heading of a run, and the energy that it could have saved.

use super::energy::Model;
use super::{ClusterFactors, DEFAULT_GRANULARITY_GB, Factors, WATTS_PER_GB};
use crate::sources::slurm::values::GIB;
use crate::stages::merge::JobView;

#[derive(Clone, Copy, PartialEq)]
pub enum Heading {
    Lost,
    Failed,
    TimedOut,
    Cancelled,
    UnderUsed,
}

/// `None` while the job runs.
pub fn heading(run: &JobView, factors: &Factors) -> Option<Heading> {
    let state = run.state();
    Some(match state {
        _ if !run.is_final() => return None,
        _ if factors
            .successful_states
            .iter()
            .any(|success| success == state) =>
        {
            Heading::UnderUsed
        }
        _ if factors.is_ga4hpc() && (state != "COMPLETED" || run.step_failed) => Heading::Failed,
        "NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED" => Heading::Lost,
        "FAILED" | "OUT_OF_MEMORY" => Heading::Failed,
        "TIMEOUT" | "DEADLINE" => Heading::TimedOut,
        "CANCELLED" => Heading::Cancelled,
        _ => Heading::UnderUsed,
    })
}

impl Heading {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Failed => "failed",
            Self::TimedOut => "timed-out",
            Self::Cancelled => "cancelled",
            Self::UnderUsed => "under-used",
        }
    }

    pub fn avoidable_kwh(
        self,
        run: &JobView,
        model: Option<&Model>,
        it_kwh: Option<f64>,
    ) -> Option<f64> {
        match self {
            Self::UnderUsed => unused_kwh(run, model?),
            _ => it_kwh,
        }
    }
}

/// A job can shrink only until its scarcest resource is full. Missing data is not evidence.
fn unused_kwh(run: &JobView, model: &Model) -> Option<f64> {
    // TotalCPU misses the children of killed steps, and ranks started outside srun.
    let was_killed = matches!(run.state(), "TIMEOUT" | "CANCELLED");
    let efficiency = run
        .cpu_efficiency
        .filter(|_| model.has_cpu_time && !run.first_node_only && !was_killed);
    let cpu_use = efficiency
        .into_iter()
        .chain(run.cpu_utilisation)
        .reduce(f64::max)?;
    let gpu_use = if run.gpus > Some(0) {
        run.gpu_utilisation?
    } else {
        0.0
    };
    let fullest = cpu_use
        .max(gpu_use)
        .max(run.memory_efficiency.unwrap_or(0.0))
        .min(1.0);
    Some(model.at_full_use() * (1.0 - fullest))
}

#[derive(Clone, Copy)]
pub struct MemorySaving {
    pub held_over_needed: f64,
    /// The energy of the memory that was not needed.
    pub it_kwh: f64,
}

pub fn memory_saving(
    run: &JobView,
    model: &Model,
    own: &ClusterFactors,
    as_ga4hpc: bool,
) -> Option<MemorySaving> {
    let held_gb = model.memory_gb?;
    let step_gb = own.memory_granularity_gb.unwrap_or(DEFAULT_GRANULARITY_GB);
    let rounded_up = |peak_gb: f64| ((peak_gb / step_gb).floor() + 1.0) * step_gb;
    let needed_gb = if as_ga4hpc {
        match run.max_rss_decimal_gb {
            Some(peak_gb) if peak_gb > held_gb => rounded_up(peak_gb),
            Some(peak_gb) => rounded_up(peak_gb).min(held_gb),
            None => held_gb,
        }
    } else {
        let peak = run
            .peak_memory_bytes
            .filter(|_| run.memory_bytes.is_some() && !run.first_node_only)?;
        rounded_up(peak as f64 / GIB as f64).min(held_gb)
    };
    (needed_gb > 0.0).then(|| MemorySaving {
        held_over_needed: (held_gb / needed_gb).max(1.0),
        it_kwh: model.hours * (held_gb - needed_gb) * WATTS_PER_GB / 1000.0,
    })
}
