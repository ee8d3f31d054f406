//! The one heading of a run, and the energy that it could have saved.

use super::energy::Model;
use super::{ClusterFactors, DEFAULT_GRANULARITY_GB, Factors, WATTS_PER_GB};
use crate::sources::slurm::values::GIB;
use crate::tables::Job;

pub const UNDER_USED: &str = "under-used";

/// `None` while the job runs.
pub fn heading(run: &Job, factors: &Factors) -> Option<&'static str> {
    let state = run.state();
    Some(match state {
        _ if !run.is_final() => return None,
        _ if factors
            .successful_states
            .iter()
            .any(|success| success == state) =>
        {
            UNDER_USED
        }
        _ if factors.is_ga4hpc() && (state != "COMPLETED" || run.step_failed) => "failed",
        "NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED" => "lost",
        "FAILED" | "OUT_OF_MEMORY" => "failed",
        "TIMEOUT" | "DEADLINE" => "timed-out",
        "CANCELLED" => "cancelled",
        _ => UNDER_USED,
    })
}

/// A job can shrink only until its scarcest resource is full. Missing data is not evidence.
pub fn unused_kwh(run: &Job, model: &Model) -> Option<f64> {
    // TotalCPU misses the children of killed steps, and ranks started outside srun.
    let is_sound = model.has_cpu_time
        && !run.first_node_only
        && !matches!(run.state(), "TIMEOUT" | "CANCELLED");
    let cpu = run
        .cpu_efficiency
        .filter(|_| is_sound)
        .into_iter()
        .chain(run.cpu_utilisation)
        .reduce(f64::max)?;
    let gpu = if run.gpus > Some(0) {
        run.gpu_utilisation?
    } else {
        0.0
    };
    Some(
        model.at_full_use()
            * (1.0
                - cpu
                    .max(gpu)
                    .max(run.memory_efficiency.unwrap_or(0.0))
                    .min(1.0)),
    )
}

/// Memory held over memory needed, and the IT energy of the difference.
pub fn memory_saving(
    run: &Job,
    model: &Model,
    own: &ClusterFactors,
    as_ga4hpc: bool,
) -> Option<(f64, f64)> {
    let (held, step) = (
        model.memory_gb?,
        own.memory_granularity_gb.unwrap_or(DEFAULT_GRANULARITY_GB),
    );
    let rounded_up = |peak: f64| ((peak / step).floor() + 1.0) * step;
    let needed = if as_ga4hpc {
        run.max_rss_decimal_gb.map_or(held, |peak| {
            if peak > held {
                rounded_up(peak)
            } else {
                rounded_up(peak).min(held)
            }
        })
    } else {
        let peak = run
            .peak_memory_bytes
            .filter(|_| run.memory_bytes.is_some() && !run.first_node_only)?;
        rounded_up(peak as f64 / GIB as f64).min(held)
    };
    (needed > 0.0).then(|| {
        (
            (held / needed).max(1.0),
            model.hours * (held - needed) * WATTS_PER_GB / 1000.0,
        )
    })
}
