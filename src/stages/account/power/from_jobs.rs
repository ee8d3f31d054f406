//! A month's fit on the runs that had whole nodes and a reading of them.

use std::collections::{BTreeMap, BTreeSet};

use super::NodeType;
use super::least_squares::{self, Observation};
use super::models::Fit;
use super::node_power::{Errors, Load, NodePower, PowerSource, SHORT_RUN_HOURS};
use super::percentiles::{median, range_of};
use super::typical::{prior, unfitted};
use crate::stages::account::Factors;
use crate::stages::account::ranges::Range;
use crate::tables::{self, Batch, PowerFit, PowerReading};
use crate::time::Month;

const LEAST_RUNS: usize = 30;
/// With fewer short runs than this, or long ones, they have no range of their own.
const LEAST_RUNS_FOR_RANGE: usize = 20;
/// No node that is switched on draws less.
const LEAST_WATTS: f64 = 10.0;
/// Readings outside these multiples of their type's median come from a faulty counter.
const POSSIBLE: std::ops::RangeInclusive<f64> = 0.05..=6.0;
/// Those outside these multiples of a first fit do not shape the second.
const CREDIBLE: std::ops::RangeInclusive<f64> = 0.3..=2.5;

type Reading<'a> = PowerReading<&'a str>;

pub fn fit_on_jobs(
    readings: &[Batch<PowerReading>],
    cluster: &str,
    factors: &Factors,
    month: Month,
) -> Vec<PowerFit> {
    let mut rows = Vec::new();
    for (node_type, readings) in possible_by_type(readings) {
        let hardware = node_type.hardware(&factors.of(cluster).hardware);
        let is_configured = unfitted(node_type, hardware)
            .is_some_and(|power| power.source == PowerSource::Configured);
        if readings.len() < LEAST_RUNS {
            continue;
        }
        let power = if factors.calibrate && !is_configured {
            fitted(&readings, prior(node_type, hardware))
        } else {
            None
        };
        let fit = with_errors(&readings, power, factors, month);
        rows.extend(fit.map(|fit| fit.row(cluster, node_type)));
    }
    rows
}

/// The readings that can be true.
pub fn possible_by_type(readings: &[Batch<PowerReading>]) -> BTreeMap<NodeType, Vec<Reading<'_>>> {
    let mut by_type = BTreeMap::<NodeType, Vec<Reading>>::new();
    for reading in tables::views(readings).filter(|reading| reading.watts >= LEAST_WATTS) {
        by_type
            .entry(NodeType::from_key(reading.type_key))
            .or_default()
            .push(reading);
    }
    for readings in by_type.values_mut() {
        let usual = median(readings.iter().map(|reading| reading.watts)).unwrap_or(1.0);
        readings.retain(|reading| POSSIBLE.contains(&(reading.watts / usual)));
    }
    by_type
}

fn load(reading: &Reading) -> Load {
    Load {
        node_share: 1.0,
        cpus_held: reading.cpus_held,
        cpu_use: reading.cpu_use,
        gpus_busy: reading.gpus_busy,
    }
}

fn node_hours(reading: &Reading) -> f64 {
    reading.hours * reading.nodes
}

/// By the fitted model if there is one.
pub fn modelled_watts(reading: &Reading, fitted: Option<NodePower>) -> Option<f64> {
    let watts = fitted
        .map(|power| power.watts(&load(reading)))
        .or(reading.unfitted_watts);
    watts.filter(|&watts| watts > 0.0)
}

fn fitted(readings: &[Reading], prior: NodePower) -> Option<NodePower> {
    // Each run counts once at first, so that one large run with a wrong reading cannot draw the line to itself.
    let all: Vec<&Reading> = readings.iter().collect();
    let rough = weighted_fit(&all, prior, |_| 1.0)?;
    let is_credible =
        |reading: &&Reading| CREDIBLE.contains(&(reading.watts / rough.watts(&load(reading))));
    let credible: Vec<&Reading> = readings.iter().filter(is_credible).collect();
    weighted_fit(&credible, prior, node_hours)
}

fn weighted_fit(
    readings: &[&Reading],
    prior: NodePower,
    weight: fn(&Reading) -> f64,
) -> Option<NodePower> {
    let with_use = readings
        .iter()
        .filter_map(|reading| Some((weight(reading), reading.cpu_use?)));
    let weight_with_use: f64 = with_use.clone().map(|(weight, _)| weight).sum();
    let usual_cpu_use = if weight_with_use > 0.0 {
        with_use.map(|(weight, share)| weight * share).sum::<f64>() / weight_with_use
    } else {
        1.0
    };

    let observation = |reading: &&Reading| Observation {
        terms: vec![
            prior.idle_watts,
            prior.cpu_watts * load(reading).cpus_busy(usual_cpu_use),
            prior.gpu_watts * reading.gpus_busy,
        ],
        measured: reading.watts,
        weight: weight(reading),
    };
    let observations: Vec<Observation> = readings.iter().map(observation).collect();
    let weights = observations.iter().map(|one| one.weight);
    let independent =
        weights.clone().sum::<f64>().powi(2) / weights.map(|weight| weight * weight).sum::<f64>();
    let scales = least_squares::scales(&observations, independent)?;
    Some(NodePower {
        source: PowerSource::FittedJobs,
        idle_watts: prior.idle_watts * scales[0],
        cpu_watts: prior.cpu_watts * scales[1],
        gpu_watts: prior.gpu_watts * scales[2],
        usual_cpu_use,
    })
}

/// How far the model misses a reading, as a share of the reading.
pub fn median_error(readings: &[Reading], fitted: Option<NodePower>) -> Option<f64> {
    median(
        readings.iter().filter_map(|reading| {
            Some((modelled_watts(reading, fitted)? / reading.watts - 1.0).abs())
        }),
    )
}

fn with_errors(
    readings: &[Reading],
    power: Option<NodePower>,
    factors: &Factors,
    month: Month,
) -> Option<Fit> {
    let range_among = |is_among: fn(&Reading) -> bool| {
        let among = readings.iter().filter(|reading| is_among(reading));
        let ratios: Vec<f64> = among
            .filter_map(|reading| Some(reading.watts / modelled_watts(reading, power)?))
            .collect();
        range_of(ratios.iter().copied()).filter(|_| ratios.len() >= LEAST_RUNS_FOR_RANGE)
    };
    let of_all = range_among(|_| true)?;
    let without_evidence = of_all.hull(Range::either_way(factors.ranges.model_allocation));
    let days: BTreeSet<_> = readings.iter().map(|reading| reading.day).collect();
    Some(Fit {
        month,
        power,
        errors: Errors {
            of_long_runs: range_among(|reading| reading.hours >= SHORT_RUN_HOURS).unwrap_or(of_all),
            of_short_runs: range_among(|reading| reading.hours < SHORT_RUN_HOURS)
                .unwrap_or(without_evidence),
        },
        runs: Some(readings.len() as i64),
        days: days.len() as i64,
        median_error: median_error(readings, power)?,
        unlisted_nodes: 0,
    })
}
