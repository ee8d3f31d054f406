//! The one heading of a run, and the energy that it could have saved.

use super::energy::{self, Model};
use super::footprint::Footprint;
use super::heading::Heading;
use super::method::Method;
use super::{ClusterFactors, DEFAULT_GRANULARITY_GB, Factors, WATTS_PER_GB};
use crate::stages::health::Excuse;
use crate::stages::merge::JobView;

/// GPUs that are used less could be left out of the request.
const IDLE_GPU_SHARE: f64 = 0.05;

/// For a run that has ended.
pub fn heading(run: &JobView, excuse: Option<Excuse>, factors: &Factors) -> Heading {
    let is_success = factors
        .successful_states
        .iter()
        .any(|state| state == run.state());
    if is_success {
        return Heading::UnderUsed;
    }
    factors.method().heading(run, excuse)
}

/// The shares of its allocation that a run needed.
struct Need {
    cpus_and_memory: f64,
    gpus: f64,
}

impl Need {
    /// A job can shrink only until its scarcest resource is full, but it can do without GPUs that it leaves idle.
    /// Missing data is not evidence.
    fn of(run: &JobView, model: &Model) -> Option<Self> {
        // TotalCPU misses the children of killed steps, and ranks started outside srun.
        let was_killed = matches!(run.state(), "TIMEOUT" | "CANCELLED");
        let efficiency = run
            .cpu_efficiency
            .filter(|_| model.has_cpu_time && !run.first_node_only && !was_killed);
        let cpu_use = efficiency
            .into_iter()
            .chain(run.cpu_utilisation)
            .reduce(f64::max);
        let cpus = cpu_use.map(|share| in_whole_units(share, run.cpus));
        let memory = run.memory_efficiency.unwrap_or(0.0).min(1.0);

        let has_gpus = run.gpus > Some(0) || run.gpu_cards > Some(0.0);
        let gpu_use = if has_gpus {
            Some(run.gpu_utilisation?)
        } else {
            None
        };
        Some(match gpu_use {
            None => Self {
                cpus_and_memory: cpus?.max(memory),
                gpus: 0.0,
            },
            Some(..IDLE_GPU_SHARE) => Self {
                cpus_and_memory: cpus.unwrap_or(1.0).max(memory),
                gpus: 0.0,
            },
            Some(share) => {
                let fullest = cpus?.max(memory).max(in_whole_units(share, run.gpus));
                Self {
                    cpus_and_memory: fullest,
                    gpus: fullest,
                }
            }
        })
    }
}

/// The share of `count` things that must be held to use `share` of them.
fn in_whole_units(share: f64, count: Option<i64>) -> f64 {
    let count = count.unwrap_or(1).max(1) as f64;
    (share * count - 1e-9).ceil().clamp(1.0, count) / count
}

/// Sets the model of the run's energy beside the same model of the same work in a request of the right size.
pub fn saved_by_right_size(run: &JobView, footprint: &Footprint, model: &Model) -> Option<f64> {
    let need = Need::of(run, model)?;
    let shrunk = Model {
        cpu_at_full_use: (model.cpu_at_full_use * need.cpus_and_memory).max(model.cpu),
        memory: model.memory * need.cpus_and_memory,
        gpu: model.gpu * need.gpus,
        ..*model
    };
    // On whole nodes, the cores that the run did not even ask for are unused too.
    let share = energy::share(run, footprint);
    let asked_share = energy::asked_share(run, footprint).or(share);
    let needed_share = asked_share.map(|share| share * shrunk.at_full_use() / model.at_full_use());

    let actual_kwh = model.best(run, footprint, share).kwh;
    let needed_kwh = shrunk.best(run, footprint, needed_share).kwh;
    let saved = 1.0 - needed_kwh / actual_kwh;
    saved.is_finite().then(|| saved.clamp(0.0, 1.0))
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
    cluster: &ClusterFactors,
    method: &dyn Method,
) -> Option<MemorySaving> {
    let held_gb = model.memory_gb?;
    let step_gb = cluster
        .memory_granularity_gb
        .unwrap_or(DEFAULT_GRANULARITY_GB);
    let needed_gb = method.needed_memory_gb(run, held_gb, step_gb)?;
    (needed_gb > 0.0).then(|| MemorySaving {
        held_over_needed: (held_gb / needed_gb).max(1.0),
        it_kwh: model.hours * (held_gb - needed_gb) * WATTS_PER_GB / 1000.0,
    })
}

impl Heading {
    /// The share of the run's energy that could have been saved. `None` where the evidence is missing.
    pub fn avoidable_share(
        self,
        run: &JobView,
        footprint: &Footprint,
        model: Option<&Model>,
    ) -> Option<f64> {
        match self {
            Self::UnderUsed => saved_by_right_size(run, footprint, model?),
            _ => Some(1.0),
        }
    }
}
