//! The models of a run's IT energy, and the labels that say where a figure comes from.

use super::hardware::Spec;
use super::machine::Footprint;
use super::power::{Load, PowerSource};
use super::ranges::Range;
use super::{Hardware, Ranges};
use crate::sources::slurm::values::GIB;
use crate::stages::merge::JobView;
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

    pub(super) fn range(self, ranges: &Ranges) -> Range {
        let either_way = match self {
            Self::MeasuredParts => {
                return Range {
                    low: 1.0 - ranges.measured_parts_low,
                    high: 1.0 + ranges.measured_parts_high,
                };
            }
            Self::MeasuredNode => ranges.measured_node,
            Self::MeasuredShared => ranges.measured_shared,
            Self::ModelNode => ranges.model_node,
            Self::ModelUsage => ranges.model_usage,
            Self::ModelAllocation => ranges.model_allocation,
            Self::ModelAggregate | Self::Unknown => ranges.model_aggregate,
        };
        Range::either_way(either_way)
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
    pub fn new(run: &JobView, spec: &Spec, as_ga4hpc: bool) -> Option<Self> {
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

    /// Formula C's u.
    fn usage(&self) -> f64 {
        if self.at_full_use() > 0.0 {
            self.at_actual_use() / self.at_full_use()
        } else {
            1.0
        }
    }

    /// The best model that the hardware allows.
    pub fn best(&self, run: &JobView, place: &Footprint, share: Option<f64>) -> Modelled {
        if let Some((power, share)) = place.spec.power.zip(share) {
            let watts = match power.source {
                PowerSource::Configured => {
                    share
                        * (power.idle_watts
                            + self.usage() * (power.busy_watts() - power.idle_watts))
                }
                _ => power.watts(&Load::of(run, place, share)),
            };
            let formula = match power.source {
                PowerSource::Configured => "formula C",
                PowerSource::FittedJobs => "node model fitted on jobs",
                PowerSource::FittedMeter => "node model fitted on the meter",
                PowerSource::Typical => "typical node",
            };
            return Modelled {
                label: Label::ModelNode,
                formula,
                kwh: self.hours * place.nodes * watts / 1000.0,
            };
        }
        if self.has_cpu_time {
            return Modelled {
                label: Label::ModelUsage,
                formula: "formula B",
                kwh: self.at_actual_use(),
            };
        }
        let formula = if run.memory_bytes.is_some() {
            "formula B"
        } else {
            "formula A"
        };
        Modelled {
            label: Label::ModelAllocation,
            formula,
            kwh: self.at_full_use(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Modelled {
    pub label: Label,
    pub formula: &'static str,
    pub kwh: f64,
}

/// A run's weight on each of its nodes: its share of them, or where their size is not known, its watts.
pub fn weight(run: &JobView, place: &Footprint) -> Option<f64> {
    if place.spec.cpus.is_some() {
        return share(run, place);
    }
    let (held_watts, _) = held_and_whole_watts(run, place)?;
    Some(held_watts / place.nodes)
}

/// The power at full use of what a run holds, and of its whole nodes. Memory counts only where both are known.
fn held_and_whole_watts(run: &JobView, place: &Footprint) -> Option<(f64, Option<f64>)> {
    let spec = &place.spec;
    let cpus = run.cpus? as f64;
    // A node's MIG slices are counted as the run's are, and a shard is no GPU of its own.
    let whole_gpus = run.gpus.filter(|&gpus| gpus > 0).map(|gpus| gpus as f64);
    let gpus = whole_gpus.or(run.gpu_cards).unwrap_or(0.0);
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
pub fn share(run: &JobView, place: &Footprint) -> Option<f64> {
    if place.exclusive {
        return Some(1.0);
    }
    asked_share(run, place)
}

/// The share of its nodes that a run would hold if they were shared.
pub fn asked_share(run: &JobView, place: &Footprint) -> Option<f64> {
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
