//! The models of a run's IT energy, and the labels that say where a figure comes from.

use super::footprint::Footprint;
use super::hardware::Spec;
use super::method::Method;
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
    pub fn new(run: &JobView, spec: &Spec, method: &dyn Method) -> Option<Self> {
        let hours = run.hours()?;
        let cpus = run.cpus.filter(|&cpus| cpus > 0)? as f64;
        let memory_gb = method
            .memory_gb(run)
            .or_else(|| Some(cpus * spec.gb_per_cpu()?));
        let gpus = method.gpus(run).unwrap_or(0.0);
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
    pub fn best(&self, run: &JobView, footprint: &Footprint, share: Option<f64>) -> Modelled {
        if let Some((power, share)) = footprint.spec.power.zip(share) {
            let watts = match power.source {
                PowerSource::Configured => {
                    share
                        * (power.idle_watts
                            + self.usage() * (power.busy_watts() - power.idle_watts))
                }
                _ => power.watts(&Load::of(run, footprint, share)),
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
                kwh: self.hours * footprint.nodes * watts / 1000.0,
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
pub fn weight(run: &JobView, footprint: &Footprint) -> Option<f64> {
    if footprint.spec.cpus.is_some() {
        return share(run, footprint);
    }
    Some(Rating::of(run, footprint)?.held_watts / footprint.nodes)
}

/// Power at full use.
struct Rating {
    /// Of what a run holds.
    held_watts: f64,
    /// Of its whole nodes.
    nodes_watts: Option<f64>,
}

impl Rating {
    /// Memory counts only where that of both the run and the node is known.
    fn of(run: &JobView, footprint: &Footprint) -> Option<Self> {
        let spec = &footprint.spec;
        let cpus = run.cpus? as f64;
        // A node's MIG slices are counted as the run's are, and a shard is no GPU of its own.
        let whole_gpus = run.gpus.filter(|&gpus| gpus > 0).map(|gpus| gpus as f64);
        let gpus = whole_gpus.or(run.gpu_cards).unwrap_or(0.0);
        let memory_gb = run.memory_bytes.map(|bytes| bytes as f64 / GIB as f64);
        let (memory_gb, node_memory_gb) = memory_gb.zip(spec.memory_gb).unwrap_or_default();
        let node_gpus = spec.gpus.unwrap_or(gpus / footprint.nodes);
        Some(Self {
            held_watts: spec.watts(cpus, gpus, memory_gb),
            nodes_watts: spec.cpus.map(|node_cpus| {
                footprint.nodes * spec.watts(node_cpus, node_gpus, node_memory_gb)
            }),
        })
    }
}

/// The share of its nodes that a run holds.
pub fn share(run: &JobView, footprint: &Footprint) -> Option<f64> {
    if footprint.exclusive {
        return Some(1.0);
    }
    asked_share(run, footprint)
}

/// The share of its nodes that a run would hold if they were shared.
pub fn asked_share(run: &JobView, footprint: &Footprint) -> Option<f64> {
    let rating = Rating::of(run, footprint)?;
    let nodes_watts = rating.nodes_watts.filter(|&watts| watts > 0.0)?;
    Some((rating.held_watts / nodes_watts).min(1.0))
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
    let memory_gb = memory_gb.or(spec.gb_per_cpu().map(|each| each * cpus));
    hours * spec.watts(cpus, gpus, memory_gb.unwrap_or(0.0)) / 1000.0
}
