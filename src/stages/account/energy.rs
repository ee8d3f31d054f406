//! The models of a run's IT energy, and the labels that say where a figure comes from.

use super::hardware::Spec;
use super::machine::Placement;
use super::{Hardware, Ranges};
use crate::sources::slurm::values::GIB;
use crate::tables::Job;
use crate::time::Day;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    MeasuredNode,
    MeasuredParts,
    MeasuredShared,
    ModelNode,
    ModelUsage,
    ModelAllocation,
    ModelAggregate,
    Unknown,
}

impl Label {
    pub const ALL: [Self; 8] = [
        Self::MeasuredNode,
        Self::MeasuredParts,
        Self::MeasuredShared,
        Self::ModelNode,
        Self::ModelUsage,
        Self::ModelAllocation,
        Self::ModelAggregate,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MeasuredNode => "measured-node",
            Self::MeasuredParts => "measured-parts",
            Self::MeasuredShared => "measured-shared",
            Self::ModelNode => "model-node",
            Self::ModelUsage => "model-usage",
            Self::ModelAllocation => "model-allocation",
            Self::ModelAggregate => "model-aggregate",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_measured(self) -> bool {
        matches!(
            self,
            Self::MeasuredNode | Self::MeasuredParts | Self::MeasuredShared
        )
    }

    /// The low and the high end of the plausible range, as multiples of the figure.
    pub(super) fn range(self, ranges: &Ranges) -> (f64, f64) {
        let either_way = match self {
            Self::MeasuredParts => {
                return (
                    1.0 - ranges.measured_parts_low,
                    1.0 + ranges.measured_parts_high,
                );
            }
            Self::MeasuredNode => ranges.measured_node,
            Self::MeasuredShared => ranges.measured_shared,
            Self::ModelNode => ranges.model_node,
            Self::ModelUsage => ranges.model_usage,
            Self::ModelAllocation => ranges.model_allocation,
            Self::ModelAggregate | Self::Unknown => ranges.model_aggregate,
        };
        (1.0 - either_way, 1.0 + either_way)
    }
}

/// Formula B for one run, term by term, in kWh.
#[derive(Clone, Copy)]
pub struct Model {
    pub hours: f64,
    pub cpu: f64,
    pub cpu_at_full_use: f64,
    pub gpu: f64,
    pub memory: f64,
    /// `None` if neither the run nor its hardware tells of memory, which then draws nothing.
    pub memory_gb: Option<f64>,
    pub has_cpu_time: bool,
    pub clamped: bool,
}

impl Model {
    pub fn new(run: &Job, spec: &Spec, as_ga4hpc: bool) -> Option<Self> {
        let (hours, cpus) = (run.hours()?, run.cpus.filter(|&cpus| cpus > 0)? as f64);
        let held = run.memory_bytes.map(|bytes| bytes as f64 / GIB as f64);
        let memory_gb = run
            .requested_decimal_gb
            .filter(|_| as_ga4hpc)
            .or(held)
            .or_else(|| Some(cpus * spec.gb_per_cpu()?));
        let gpus = run
            .gpu_cards
            .filter(|_| !as_ga4hpc)
            .or(run.gpus.map(|gpus| gpus as f64))
            .unwrap_or(0.0);
        let used = run
            .cpu_used_s
            .filter(|&seconds| seconds > 0.0)
            .map(|seconds| seconds / 3600.0);
        let kwh =
            |cpu_hours, gpu_hours, gb_hours| spec.watts(cpu_hours, gpu_hours, gb_hours) / 1000.0;
        Some(Self {
            hours,
            cpu: kwh(used.unwrap_or(f64::INFINITY).min(hours * cpus), 0.0, 0.0),
            cpu_at_full_use: kwh(hours * cpus, 0.0, 0.0),
            gpu: kwh(0.0, hours * gpus, 0.0),
            memory: kwh(0.0, 0.0, hours * memory_gb.unwrap_or(0.0)),
            memory_gb,
            has_cpu_time: used.is_some(),
            // Elapsed is cut to whole seconds, so a busy job can pass it by one.
            clamped: used.is_some_and(|used| used > (hours + 1.0 / 3600.0) * cpus),
        })
    }

    pub fn at_actual_use(&self) -> f64 {
        self.cpu + self.gpu + self.memory
    }

    pub fn at_full_use(&self) -> f64 {
        self.cpu_at_full_use + self.gpu + self.memory
    }

    /// The best model that the hardware allows, with its formula.
    pub fn best(
        &self,
        run: &Job,
        place: &Placement,
        share: Option<f64>,
        as_ga4hpc: bool,
    ) -> (Label, &'static str, f64) {
        match (place.spec.idle_watts, place.spec.busy_watts, share) {
            (Some(idle), Some(busy), Some(share)) if !as_ga4hpc => {
                let usage = if self.at_full_use() > 0.0 {
                    self.at_actual_use() / self.at_full_use()
                } else {
                    1.0
                };
                (
                    Label::ModelNode,
                    "formula C",
                    self.hours * place.nodes * share * (idle + usage * (busy - idle)) / 1000.0,
                )
            }
            _ if self.has_cpu_time => (Label::ModelUsage, "formula B", self.at_actual_use()),
            _ if run.memory_bytes.is_some() => {
                (Label::ModelAllocation, "formula B", self.at_full_use())
            }
            _ => (Label::ModelAllocation, "formula A", self.at_full_use()),
        }
    }
}

/// The power at full use of what a run holds, and of its whole nodes. Memory counts only where both are known.
pub fn held_and_whole_watts(run: &Job, place: &Placement) -> Option<(f64, Option<f64>)> {
    let (spec, cpus, gpus) = (&place.spec, run.cpus? as f64, run.gpus.unwrap_or(0) as f64);
    let (memory, node_memory) = run
        .memory_bytes
        .map(|bytes| bytes as f64 / GIB as f64)
        .zip(spec.memory_gb)
        .unwrap_or_default();
    let node_gpus = spec.gpus.unwrap_or(gpus / place.nodes);
    Some((
        spec.watts(cpus, gpus, memory),
        spec.cpus
            .map(|node_cpus| place.nodes * spec.watts(node_cpus, node_gpus, node_memory)),
    ))
}

/// The share of its nodes that a run holds.
pub fn share(run: &Job, place: &Placement) -> Option<f64> {
    if place.exclusive {
        return Some(1.0);
    }
    let (held, whole) = held_and_whole_watts(run, place)?;
    Some((held / whole.filter(|&whole| whole > 0.0)?).min(1.0))
}

/// The IT energy of a request at full use, before it has run. Without `memory_gb` this is formula A.
pub fn request_kwh(
    hardware: &Hardware,
    hours: f64,
    cpus: f64,
    gpus: f64,
    memory_gb: Option<f64>,
) -> f64 {
    let spec = hardware.spec(0, Day::default());
    hours
        * spec.watts(
            cpus,
            gpus,
            memory_gb
                .or(spec.gb_per_cpu().map(|each| each * cpus))
                .unwrap_or(0.0),
        )
        / 1000.0
}
