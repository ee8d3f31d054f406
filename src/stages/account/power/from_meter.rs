//! A month's fit on an IT meter, for the types of node that have no better model.
//!
//! In each interval the meter shows all nodes' idle power, and what their use adds. Intervals that stand out do not
//! shape the fit, so that another load on the same meter stays unexplained.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::least_squares::{self, Observation};
use super::models::{DAYS_OF_ENOUGH_EVIDENCE, Fit};
use super::node_power::{Errors, NodePower, PowerSource};
use super::percentiles::{median, range_of};
use super::typical::{prior, typical};
use super::{NodeType, PowerModels};
use crate::stages::account::machine::Machine;
use crate::stages::account::metering::{Amount, Gauges};
use crate::stages::account::ranges::Range;
use crate::stages::account::slices::Quarters;
use crate::stages::account::{Factors, Gauge};
use crate::tables::{self, Batch, NodeStateDay, PowerFit, PowerLoad};
use crate::time::{DAY, Day, HOUR, Month, Span};

const LEAST_INTERVALS: usize = 24;
const LEAST_SECONDS: i64 = DAYS_OF_ENOUGH_EVIDENCE * DAY;
/// A meter outside these multiples of the typical figures is in another unit, or is not this machine's.
const CREDIBLE_LEVEL: std::ops::RangeInclusive<f64> = 0.15..=4.0;
/// A steady load above this multiple of the typical idle power is not the nodes', and stays unexplained.
const MOST_IDLE_SCALE: f64 = 5.0;
const ROUNDS: usize = 12;
/// An interval that misses the fit by this many times the median miss has no weight.
const OUTLYING: f64 = 7.0;
/// Misses below this share of a reading never stand out.
const LEAST_MISS: f64 = 0.003;

/// What the lake holds of one cluster's month.
pub struct ClusterLoads<'a> {
    pub name: &'a str,
    pub machine: &'a Machine<'a>,
    /// The times for which every job is on record.
    pub covered: &'a [Span],
    pub loads: Vec<Batch<PowerLoad>>,
    pub states: Vec<Batch<NodeStateDay>>,
}

/// One type of node in one cluster.
struct Nodes<'a> {
    cluster: &'a str,
    node_type: NodeType,
    role: Role,
    /// Node-hours for which they were switched on.
    powered: Quarters,
    /// What their use adds, by the prior.
    added_kwh: Quarters,
    unlisted: i64,
}

#[derive(Clone, Copy)]
enum Role {
    /// To be fitted, starting from this.
    Free(NodePower),
    /// It has a better model: this idle power, and this multiple of what use adds by the prior.
    Fixed { idle_watts: f64, scale: f64 },
}

/// `fits` holds the month's fits on jobs, and gains those on meters. A cluster's own meter comes before the site's.
pub fn fit_on_meters(
    clusters: &[ClusterLoads],
    factors: &Factors,
    month: Month,
    fits: &mut Vec<PowerFit>,
) {
    let gauges = Gauges::during(&factors.meter, month.span(&factors.zone));
    for cluster in clusters {
        let found = fit_on_meter(
            std::slice::from_ref(cluster),
            Some(cluster.name),
            &gauges,
            factors,
            month,
            fits,
        );
        fits.extend(found.unwrap_or_default());
    }
    let found = fit_on_meter(clusters, None, &gauges, factors, month, fits);
    fits.extend(found.unwrap_or_default());
}

fn fit_on_meter<'a>(
    clusters: &[ClusterLoads],
    meter: Option<&'a str>,
    gauges: &Gauges<'a>,
    factors: &Factors,
    month: Month,
    fits: &[PowerFit],
) -> Option<Vec<PowerFit>> {
    let intervals = intervals(clusters, meter, gauges, factors);
    let seconds: i64 = intervals
        .iter()
        .map(|interval| interval.span.seconds())
        .sum();
    if intervals.len() < LEAST_INTERVALS || seconds < LEAST_SECONDS {
        return None;
    }
    let nodes: Vec<Nodes> = clusters
        .iter()
        .flat_map(|cluster| nodes_by_type(cluster, factors, month, fits))
        .collect();
    let mut observations: Vec<Observation> = intervals
        .iter()
        .map(|interval| observation(interval, &nodes))
        .collect();
    if !has_credible_level(&observations) {
        return None;
    }
    let mut scales = robust_scales(&mut observations, seconds as f64 / DAY as f64)?;
    scales[0] = scales[0].min(MOST_IDLE_SCALE);

    let (errors, median_error) = misses(&observations, &scales, factors)?;
    let row = |((nodes, prior), scale): ((&Nodes, NodePower), &f64)| {
        let power = NodePower {
            source: PowerSource::FittedMeter,
            idle_watts: prior.idle_watts * scales[0],
            cpu_watts: prior.cpu_watts * scale,
            gpu_watts: prior.gpu_watts * scale,
            ..prior
        };
        let fit = Fit {
            month,
            power: Some(power),
            errors,
            runs: None,
            days: seconds / DAY,
            median_error,
            unlisted_nodes: nodes.unlisted,
        };
        fit.row(nodes.cluster, nodes.node_type)
    };
    Some(free(&nodes).zip(&scales[1..]).map(row).collect())
}

/// The range of the fit, and the median share by which it misses an interval.
fn misses(
    observations: &[Observation],
    scales: &[f64],
    factors: &Factors,
) -> Option<(Errors, f64)> {
    let ratios = observations
        .iter()
        .map(|one| one.measured / one.modelled(scales))
        .filter(|ratio| ratio.is_finite());
    // A meter sees many jobs at once, so one job can miss by more than any interval does.
    let range = range_of(ratios.clone())?.hull(Range::either_way(factors.ranges.model_node));
    let errors = Errors {
        of_long_runs: range,
        of_short_runs: range.hull(Range::either_way(factors.ranges.model_allocation)),
    };
    Some((
        errors,
        median(ratios.map(|ratio| (1.0 / ratio - 1.0).abs()))?,
    ))
}

/// Whether the meter is near enough to the typical figures to be this machine's, in this unit.
fn has_credible_level(observations: &[Observation]) -> bool {
    let level = |one: &Observation| one.measured / one.terms.iter().sum::<f64>();
    median(observations.iter().map(level)).is_some_and(|level| CREDIBLE_LEVEL.contains(&level))
}

/// What the nodes alone drew, in intervals of an hour or more for which every job is on record.
fn intervals<'a>(
    clusters: &[ClusterLoads],
    meter: Option<&'a str>,
    gauges: &Gauges<'a>,
    factors: &Factors,
) -> Vec<Amount> {
    let mut intervals: Vec<Amount> = Vec::new();
    for &reading in gauges.of(Gauge::It, meter) {
        match intervals.last_mut() {
            Some(last)
                if last.span.end == reading.span.start && last.span.seconds() < HOUR - 60 =>
            {
                last.span.end = reading.span.end;
                last.value += reading.value;
            }
            _ => intervals.push(reading),
        }
    }
    let is_on_record = |span: Span| {
        clusters.iter().all(|cluster| {
            cluster
                .covered
                .iter()
                .any(|covered| covered.overlap(span) == span.seconds())
        })
    };
    intervals.retain(|interval| interval.value > 0.0 && is_on_record(interval.span));

    let other_it = gauges.of(Gauge::OtherIt, meter);
    let steady_kw = factors
        .other_it_watts
        .filter(|_| meter.is_none())
        .unwrap_or(0.0)
        / 1000.0;
    for Amount { span, value } in &mut intervals {
        let from = other_it.partition_point(|other| other.span.end <= span.start);
        let metered: f64 = other_it[from..]
            .iter()
            .take_while(|other| other.span.start < span.end)
            .map(|other| other.during(*span))
            .sum();
        *value = (*value - metered - steady_kw * span.hours()) / factors.with_other_it(1.0);
    }
    intervals
}

fn free<'n>(nodes: &'n [Nodes<'n>]) -> impl Iterator<Item = (&'n Nodes<'n>, NodePower)> {
    nodes.iter().filter_map(|nodes| match nodes.role {
        Role::Free(prior) => Some((nodes, prior)),
        Role::Fixed { .. } => None,
    })
}

/// In kW. The first term is the idle power of all free types, which no meter can tell apart.
fn observation(interval: &Amount, nodes: &[Nodes]) -> Observation {
    let span = interval.span;
    let mut terms = vec![0.0];
    let mut measured = interval.value;
    for nodes in nodes {
        let idle_kwh = |watts: f64| nodes.powered.during(span) * watts / 1000.0;
        match nodes.role {
            Role::Free(prior) => {
                terms[0] += idle_kwh(prior.idle_watts) / span.hours();
                terms.push(nodes.added_kwh.during(span) / span.hours());
            }
            Role::Fixed { idle_watts, scale } => {
                measured -= idle_kwh(idle_watts) + scale * nodes.added_kwh.during(span)
            }
        }
    }
    Observation {
        terms,
        measured: measured / span.hours(),
        weight: 1.0,
    }
}

/// First towards the least absolute misses, and then without the intervals that stand out. Hours follow one another
/// closely, so only the `days` count as independent.
fn robust_scales(observations: &mut [Observation], days: f64) -> Option<Vec<f64>> {
    let least_miss = LEAST_MISS * median(observations.iter().map(|one| one.measured))?;
    let by_absolute_miss = |misses: f64| 1.0 / misses.max(1.0);
    let without_outliers = |misses: f64| (1.0 - (misses / OUTLYING).powi(2)).max(0.0).powi(2);
    let mut scales = least_squares::scales(observations, days)?;
    for weight_of in [by_absolute_miss, without_outliers] {
        for _ in 0..ROUNDS {
            let miss = |one: &Observation| (one.measured - one.modelled(&scales)).abs();
            let usual_miss = median(observations.iter().map(miss))?.max(least_miss);
            for one in observations.iter_mut() {
                one.weight = weight_of(miss(one) / usual_miss);
            }
            scales = least_squares::scales(observations, days)?;
        }
    }
    Some(scales)
}

fn nodes_by_type<'a>(
    cluster: &ClusterLoads<'a>,
    factors: &Factors,
    month: Month,
    fits: &[PowerFit],
) -> Vec<Nodes<'a>> {
    let mut census = Census {
        machine: cluster.machine,
        zone: &factors.zone,
        month,
        by_type: BTreeMap::new(),
    };
    census.add_loads(&cluster.loads);
    census.add_listed_nodes();
    census.subtract_powered_off(&cluster.states);
    let span = month.span(&factors.zone);
    let models = PowerModels::new(fits.iter().filter(|fit| fit.cluster == cluster.name));
    let mut all = Vec::new();
    for (node_type, mut count) in census.by_type {
        let unlisted = count.unlisted();
        let always_on = count.named_by_runs.len() as i64 + unlisted;
        count.powered.spread(span, always_on as f64 * span.hours());
        all.push(Nodes {
            cluster: cluster.name,
            node_type,
            role: role(node_type, cluster.machine, &models, month),
            powered: count.powered,
            added_kwh: count.added_kwh,
            unlisted,
        });
    }
    all
}

/// Counts one cluster's nodes over a month.
struct Census<'a> {
    machine: &'a Machine<'a>,
    zone: &'a TimeZone,
    month: Month,
    by_type: BTreeMap<NodeType, Count<'a>>,
}

impl<'a> Census<'a> {
    fn of(&mut self, node_type: NodeType) -> &mut Count<'a> {
        self.by_type
            .entry(node_type)
            .or_insert_with(|| Count::over(self.month.span(self.zone)))
    }

    fn type_of(&self, node: usize, day: Day) -> NodeType {
        NodeType::of(&self.machine.spec(&self.machine.facts(node, day), None, day))
    }

    fn add_loads(&mut self, loads: &'a [Batch<PowerLoad>]) {
        for load in tables::views(loads) {
            let start = load.day.start(self.zone);
            let count = self.of(NodeType::from_key(load.type_key));
            count.added_kwh.add(start, &load.quarter_hour_added_kwh);
            count.named_by_runs.extend(load.other_hosts);
            count.most_held = count.most_held.max(load.most_nodes_held.unwrap_or(0.0));
        }
    }

    fn add_listed_nodes(&mut self) {
        for day in self.month.days() {
            let mut listed = BTreeMap::<NodeType, usize>::new();
            for node in
                (0..self.machine.node_count()).filter(|&node| self.machine.is_in_use(node, day))
            {
                *listed.entry(self.type_of(node, day)).or_default() += 1;
            }
            let span = day.span(self.zone);
            for (node_type, nodes) in listed {
                let count = self.of(node_type);
                count.listed = count.listed.max(nodes);
                count.powered.spread(span, nodes as f64 * span.hours());
            }
        }
    }

    fn subtract_powered_off(&mut self, states: &[Batch<NodeStateDay>]) {
        for state in tables::views(states).filter(|state| state.off_hours > 0.0) {
            if let Some(node) = self.machine.find(state.node) {
                let span = state.day.span(self.zone);
                self.of(self.type_of(node, state.day))
                    .powered
                    .spread(span, -state.off_hours);
            }
        }
    }
}

/// How many nodes of one type there are.
struct Count<'a> {
    powered: Quarters,
    added_kwh: Quarters,
    listed: usize,
    named_by_runs: BTreeSet<&'a str>,
    /// At once, on days when runs did not name their nodes.
    most_held: f64,
}

impl Count<'_> {
    fn over(month: Span) -> Self {
        Self {
            powered: Quarters::over(month),
            added_kwh: Quarters::over(month),
            listed: 0,
            named_by_runs: BTreeSet::new(),
            most_held: 0.0,
        }
    }

    fn unlisted(&self) -> i64 {
        (self.most_held.round() as i64 - (self.listed + self.named_by_runs.len()) as i64).max(0)
    }
}

fn role(node_type: NodeType, machine: &Machine, models: &PowerModels, month: Month) -> Role {
    let all_hardware = &machine.factors.hardware;
    let hardware = node_type.hardware(all_hardware);
    let added_watts = |power: NodePower| power.cpu_watts + power.gpu_watts;
    let better = models
        .power(node_type, all_hardware, month)
        .filter(|power| power.source < PowerSource::Typical);
    match (better, typical(node_type, hardware)) {
        (Some(power), _) if power.source == PowerSource::Configured => Role::Fixed {
            idle_watts: power.idle_watts,
            scale: 1.0,
        },
        (Some(power), Some(_)) => Role::Fixed {
            idle_watts: power.idle_watts,
            scale: added_watts(power) / added_watts(prior(node_type, hardware)),
        },
        (None, Some(prior)) => Role::Free(prior),
        (_, None) => Role::Fixed {
            idle_watts: hardware
                .and_then(|hardware| hardware.idle_watts)
                .unwrap_or(0.0),
            scale: 1.0,
        },
    }
}
