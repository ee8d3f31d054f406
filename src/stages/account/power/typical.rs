//! The power of a typical node of some size, and the model that a node has without a fit.

use super::NodeType;
use super::node_power::{NodePower, PowerSource};
use crate::stages::account::Hardware;
use crate::stages::account::constants::{DEFAULT_WATTS_PER_GPU, WATTS_PER_GB};

pub const SOURCE: &str = "typical of its size, after SPECpower_ssj2008 results since 2016";

/// A server at full load draws this times its cores to the power below: where there are many, each draws less.
const WATTS_OF_ONE_CORE: f64 = 17.0;
const CORE_EXPONENT: f64 = 0.76;
/// Of the power at full load. It is taken for GPUs too.
const IDLE_SHARE: f64 = 0.2;
const USUAL_CORES: u32 = 64;

/// `None` if the node's size is not known.
pub fn typical(node: NodeType, hardware: Option<&Hardware>) -> Option<NodePower> {
    (node.cores > 0).then(|| prior(node, hardware))
}

/// What a fit starts from. For a node of unknown size, only the proportions mean anything.
pub fn prior(node: NodeType, hardware: Option<&Hardware>) -> NodePower {
    let cores = if node.cores > 0 {
        node.cores
    } else {
        USUAL_CORES
    };
    let processors = WATTS_OF_ONE_CORE * f64::from(cores).powf(CORE_EXPONENT);
    let watts_per_gpu = hardware
        .and_then(|hardware| hardware.watts_per_gpu)
        .unwrap_or(DEFAULT_WATTS_PER_GPU);
    let gpus = node.gpu_cards() * watts_per_gpu;
    let memory = f64::from(node.memory_gib) * WATTS_PER_GB;
    NodePower {
        source: PowerSource::Typical,
        idle_watts: IDLE_SHARE * (processors + gpus) + memory,
        cpu_watts: (1.0 - IDLE_SHARE) * processors,
        gpu_watts: (1.0 - IDLE_SHARE) * gpus,
        usual_cpu_use: 1.0,
    }
}

/// `None` where formula B applies: with a configured TDP, or without a size.
pub fn unfitted(node: NodeType, hardware: Option<&Hardware>) -> Option<NodePower> {
    let idle = hardware.and_then(|hardware| hardware.idle_watts);
    let busy = hardware.and_then(|hardware| hardware.busy_watts);
    if let Some((idle, busy)) = idle.zip(busy) {
        return Some(NodePower {
            source: PowerSource::Configured,
            ..between(prior(node, hardware), idle, busy)
        });
    }
    if hardware.is_some_and(|hardware| hardware.watts_per_cpu.is_some()) {
        return None;
    }
    let typical = typical(node, hardware)?;
    Some(match (idle, busy) {
        (Some(idle), _) => between(typical, idle, typical.busy_watts().max(idle)),
        (_, Some(busy)) => between(
            typical,
            typical.idle_watts * busy / typical.busy_watts(),
            busy,
        ),
        _ => typical,
    })
}

/// With these idle and busy watts, and the CPUs and GPUs in the same proportion.
fn between(shape: NodePower, idle_watts: f64, busy_watts: f64) -> NodePower {
    let scale = (busy_watts - idle_watts) / (shape.cpu_watts + shape.gpu_watts);
    NodePower {
        idle_watts,
        cpu_watts: shape.cpu_watts * scale,
        gpu_watts: shape.gpu_watts * scale,
        ..shape
    }
}
