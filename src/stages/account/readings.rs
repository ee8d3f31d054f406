//! What one day's runs tell other days about energy readings.
//!
//! A reading of a shared node is split among the runs that were there, so a run needs the shares of
//! every day that it ran on. A month's power models are fitted on its readings, or on its loads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::day::DayRuns;
use super::energy::{self, Label};
use super::footprint::Footprint;
use super::occupancy::{Hold, Occupancy};
use super::power::{self, Load, NodeType, PowerSource};
use super::run::Accountant;
use super::slices::Quarters;
use crate::stages::merge::JobView;
use crate::tables::{
    self, Batch, Builder, NODE_SHARES, NodeShare, POWER_LOADS, POWER_READINGS, PowerLoad,
    PowerReading,
};
use crate::time::{Day, HOUR, QUARTER_HOUR, Span, Time};

pub struct Readings {
    pub shares: Batch<NodeShare>,
    pub readings: Batch<PowerReading>,
    pub loads: Batch<PowerLoad>,
}

/// What a cluster's power can be learnt from.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Instruments {
    pub has_sensors: bool,
    pub has_it_meter: bool,
}

/// What a day's runs did with one type of node.
struct TypeLoad {
    added_kwh: Quarters,
    node_hours: Quarters,
    other_hosts: BTreeSet<usize>,
    has_unplaced_runs: bool,
}

/// The runs of a day whose readings must be split: when and where they ran.
pub struct SharedReadings {
    pub window: Span,
    nodes: Vec<usize>,
}

impl TypeLoad {
    fn new(day: Span) -> Self {
        Self {
            added_kwh: Quarters::over(day),
            node_hours: Quarters::over(day),
            other_hosts: BTreeSet::new(),
            has_unplaced_runs: false,
        }
    }
}

impl Accountant<'_> {
    pub fn readings(&mut self, runs: &DayRuns, instruments: Instruments) -> Result<Readings> {
        let mut shares = NODE_SHARES.builder();
        let mut readings = POWER_READINGS.builder();
        let mut loads = BTreeMap::new();
        runs.for_each_started(self.booking, |run, start_day| {
            let footprint = self.footprint(run, start_day);
            let today = run
                .span()
                .map(|span| span.clip(runs.span))
                .filter(|span| span.seconds() > 0);
            if let Some(span) = today.filter(|_| instruments.has_sensors) {
                self.add_shares(run, &footprint, span, &mut shares);
            }
            if let Some(span) = today.filter(|_| instruments.has_it_meter) {
                let load = loads
                    .entry(footprint.node_type)
                    .or_insert_with(|| TypeLoad::new(runs.span));
                self.add_load(run, &footprint, span, load);
            }
            if start_day == runs.day
                && let Some(reading) = self.reading(run, &footprint, runs.day)
            {
                readings.push(&reading);
            }
        });
        Ok(Readings {
            shares: shares.finish()?,
            readings: readings.finish()?,
            loads: self.load_rows(loads, runs.day)?,
        })
    }

    fn add_shares(
        &self,
        run: &JobView,
        footprint: &Footprint,
        span: Span,
        shares: &mut Builder<NodeShare>,
    ) {
        let Some(weight) = energy::weight(run, footprint).filter(|_| !footprint.exclusive) else {
            return;
        };
        for holding in &footprint.holdings {
            let node = self.hosts.name(holding.node);
            shares.push(&NodeShare {
                cluster: self.cluster,
                node,
                start_time: Time(span.start),
                end_time: Time(span.end),
                weight,
            });
        }
    }

    fn reading(
        &self,
        run: &JobView,
        footprint: &Footprint,
        day: Day,
    ) -> Option<PowerReading<&str>> {
        if !(run.is_final()
            && footprint.exclusive
            && footprint.has_one_type
            && self.has_reading(run))
        {
            return None;
        }
        let energy = self.energy(run, footprint);
        let hours = run.hours()?;
        let watts = |kwh: f64| kwh * 1000.0 / (hours * footprint.nodes);
        let load = Load::of(run, footprint, 1.0);
        Some(PowerReading {
            day,
            cluster: self.cluster,
            type_key: footprint.node_type.key(),
            watts: watts(
                energy
                    .it_kwh
                    .filter(|_| energy.label == Label::MeasuredNode)?,
            ),
            hours,
            nodes: footprint.nodes,
            cpus_held: load.cpus_held,
            cpu_use: load.cpu_use,
            gpus_busy: load.gpus_busy,
            unfitted_watts: energy.model_kwh.map(watts),
        })
    }

    fn add_load(&self, run: &JobView, footprint: &Footprint, today: Span, load: &mut TypeLoad) {
        let share = energy::share(run, footprint);
        let of_run = today.seconds() as f64 / run.span().map_or(1, Span::seconds) as f64;
        let node_hours = run.hours().unwrap_or(0.0) * footprint.nodes * of_run;
        let hardware = footprint
            .node_type
            .hardware(&self.hosts.machine.factors.hardware);
        let is_configured = footprint
            .spec
            .power
            .is_some_and(|power| power.source == PowerSource::Configured);
        let added_kwh = match power::typical(footprint.node_type, hardware).zip(share) {
            Some((typical, share)) if !is_configured => {
                typical.watts_above_idle(&Load::of(run, footprint, share)) * node_hours / 1000.0
            }
            _ => {
                let idle_kwh =
                    footprint.spec.idle_watts.unwrap_or(0.0) * share.unwrap_or(1.0) * node_hours
                        / 1000.0;
                self.energy(run, footprint).model_kwh.unwrap_or(0.0) * of_run - idle_kwh
            }
        };
        load.added_kwh.spread(today, added_kwh);
        load.node_hours
            .spread(today, node_hours * share.unwrap_or(0.0));
        load.has_unplaced_runs |= footprint.holdings.is_empty();
        let nodes = footprint.holdings.iter().map(|holding| holding.node);
        load.other_hosts
            .extend(nodes.filter(|&node| node >= self.hosts.machine.node_count()));
    }

    fn load_rows(&self, loads: BTreeMap<NodeType, TypeLoad>, day: Day) -> Result<Batch<PowerLoad>> {
        let mut rows = POWER_LOADS.builder();
        for (node_type, load) in loads {
            let most_node_hours = load.node_hours.amounts.iter().copied().fold(0.0, f64::max);
            rows.push(&PowerLoad {
                day,
                cluster: self.cluster,
                type_key: node_type.key(),
                quarter_hour_added_kwh: load.added_kwh.amounts,
                other_hosts: load
                    .other_hosts
                    .iter()
                    .map(|&node| self.hosts.name(node))
                    .collect(),
                most_nodes_held: load
                    .has_unplaced_runs
                    .then_some(most_node_hours * (HOUR / QUARTER_HOUR) as f64),
            });
        }
        rows.finish()
    }

    pub fn shared_readings(&mut self, runs: &DayRuns) -> Option<SharedReadings> {
        let mut window: Option<Span> = None;
        let mut nodes = Vec::new();
        runs.for_each_started(self.booking, |run, start_day| {
            let Some(span) = run.span().filter(|_| self.has_reading(run)) else {
                return;
            };
            let footprint = self.footprint(run, start_day);
            if !footprint.exclusive {
                window = Some(window.map_or(span, |window| window.hull(span)));
                nodes.extend(footprint.holdings.iter().map(|holding| holding.node));
            }
        });
        Some(SharedReadings {
            window: window?,
            nodes,
        })
    }

    /// `shares` are those of every day in the window of `readings`.
    pub fn meet_neighbours(&mut self, readings: &SharedReadings, shares: &[Batch<NodeShare>]) {
        let nodes: FxHashMap<&str, usize> = readings
            .nodes
            .iter()
            .map(|&node| (self.hosts.name(node), node))
            .collect();
        let hold = |share: NodeShare<&str>| {
            let span = Span::new(share.start_time.0, share.end_time.0);
            Some(Hold {
                node: *nodes.get(share.node)?,
                span,
                amount: share.weight,
            })
        };
        let holds: Vec<Hold> = tables::views(shares).filter_map(hold).collect();
        self.neighbours = Occupancy::new(self.hosts.len(), &holds);
    }
}
