//! A month's rows of `power_models`, and the readings that its report plots against them.

use std::collections::BTreeSet;

use super::NodeType;
use super::from_jobs::{median_error, modelled_watts, possible_by_type};
use super::node_power::PowerSource;
use crate::stages::account::ranges::Range;
use crate::stages::account::{ClusterMonth, DEFAULT_WATTS_PER_GPU, Hardware, WATTS_PER_GB};
use crate::tables::{Batch, PowerModel, PowerReading, PowerSample};

/// For each type of node: enough to see the spread, and few enough for a page.
const MOST_SAMPLES: usize = 200;

#[derive(Default)]
pub struct Described {
    pub models: Vec<PowerModel>,
    pub samples: Vec<PowerSample>,
}

pub fn describe_month(cluster: &ClusterMonth, readings: &[Batch<PowerReading>]) -> Described {
    let readings = possible_by_type(readings);
    let mut described = Described::default();
    for node_type in types_in_use(cluster) {
        let Some(mut model) = model_row(cluster, node_type) else {
            continue;
        };
        let readings = readings.get(&node_type).map_or(&[][..], Vec::as_slice);
        let fitted = cluster
            .models
            .in_force(node_type, cluster.month)
            .and_then(|fit| fit.power);
        model.month_error = median_error(readings, fitted);
        for reading in readings
            .iter()
            .step_by(readings.len().div_ceil(MOST_SAMPLES).max(1))
        {
            let Some(model_watts) = modelled_watts(reading, fitted) else {
                continue;
            };
            described.samples.push(PowerSample {
                month: model.month,
                cluster: model.cluster.clone(),
                node_type: model.node_type.clone(),
                model_watts,
                reading_watts: reading.watts,
            });
        }
        described.models.push(model);
    }
    described
}

fn types_in_use(cluster: &ClusterMonth) -> BTreeSet<NodeType> {
    let of_runs = cluster.totals().flat_map(|total| &total.node_types);
    let mut types: BTreeSet<NodeType> = of_runs
        .filter_map(|key| key.parse().ok())
        .map(NodeType::from_key)
        .collect();
    for day in cluster
        .days
        .first_key_value()
        .into_iter()
        .chain(cluster.days.last_key_value())
        .map(|(day, _)| *day)
    {
        types.extend(cluster.nodes_in_use(day).iter().map(NodeType::of));
        if !cluster.reported.is_empty() {
            types.insert(NodeType::of(&cluster.default_spec(day)));
        }
    }
    types
}

/// `None` for nodes of which neither size nor power is known.
fn model_row(cluster: &ClusterMonth, node_type: NodeType) -> Option<PowerModel> {
    let all_hardware = &cluster.machine().factors.hardware;
    let hardware = node_type.hardware(all_hardware);
    let ranges = &cluster.factors.ranges;
    let fit = cluster.models.in_force(node_type, cluster.month);
    let power = cluster
        .models
        .power(node_type, all_hardware, cluster.month)
        .filter(|_| cluster.factors.method().uses_node_power());
    let source = match power {
        Some(power) => power.source,
        None => hardware?.watts_per_cpu.map(|_| PowerSource::Configured)?,
    };
    let assumed = Range::either_way(match power {
        Some(_) if source == PowerSource::Typical => ranges.model_typical,
        Some(_) => ranges.model_node,
        None => ranges.model_usage,
    });
    let range = fit.map_or(assumed, |fit| fit.errors.of_long_runs);
    Some(PowerModel {
        month: cluster.month.first_day(),
        cluster: cluster.records.cluster.clone(),
        node_type: node_type.name(all_hardware).into(),
        source: source.name().into(),
        idle_watts: power
            .map(|power| power.idle_watts)
            .or_else(|| hardware?.idle_watts),
        busy_watts: power
            .map(|power| power.busy_watts())
            .or_else(|| rated_watts(node_type, hardware?)),
        runs: fit.and_then(|fit| fit.runs),
        median_error: fit.map(|fit| fit.median_error),
        evidence_month: fit.map(|fit| fit.month.first_day()),
        month_error: None,
        low: range.low,
        high: range.high,
    })
}

/// Formula B for a whole node at full use.
fn rated_watts(node_type: NodeType, hardware: &Hardware) -> Option<f64> {
    let cpus = Some(f64::from(node_type.cpus)).filter(|&cpus| cpus > 0.0)?;
    let gpus = node_type.gpu_cards() * hardware.watts_per_gpu.unwrap_or(DEFAULT_WATTS_PER_GPU);
    Some(cpus * hardware.watts_per_cpu? + gpus + f64::from(node_type.memory_gib) * WATTS_PER_GB)
}
