//! One cluster's month, put together from its days, its snapshots and sreport.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Factors;
use super::defaults::Defaults;
use super::footprint::Hosts;
use super::hardware::Spec;
use super::machine::{Machine, NodeFacts};
use super::power::PowerModels;
use super::rates::Rates;
use super::slices::{Quarters, Slice};
use crate::tables::{
    self, Batch, Builder, DailyUsage, DayTotal, NodeLoad, NodeStateDay, ReportedCapacity,
    ReportedUsage,
};
use crate::text::Text;
use crate::time::{DAY, Day, Month, Span};

/// What the lake holds of one cluster around one month.
pub struct MonthRecords {
    pub cluster: Text,
    /// Also of the days of other months that a checked period of sreport reaches into.
    pub totals: Vec<DayTotal>,
    pub usage_of_runs: Vec<Batch<DailyUsage>>,
    pub loads: Vec<Batch<NodeLoad>>,
    pub states: Vec<Batch<NodeStateDay>>,
    pub reported_usage: Vec<Batch<ReportedUsage>>,
    /// The rows that are safe to sum and reach into the month.
    pub reported_capacity: Vec<ReportedCapacity>,
    /// The times for which sacct or the archive has every job.
    pub covered: Vec<Span>,
}

/// What a day's use is known from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Jobs,
    Snapshots,
    Sreport,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Snapshots => "snapshots",
            Self::Sreport => "sreport",
        }
    }
}

/// What runs tell of a node, where neither dumps nor hardware do.
#[derive(Clone, Default)]
struct FromRuns {
    partitions: Vec<Text>,
    cpus: Option<f64>,
    gpus: Option<f64>,
}

pub struct ClusterMonth<'a> {
    pub records: &'a MonthRecords,
    pub factors: &'a Factors,
    pub models: &'a PowerModels,
    pub month: Month,
    pub span: Span,
    pub hosts: Hosts<'a>,
    from_runs: Vec<FromRuns>,
    pub days: BTreeMap<Day, Evidence>,
    /// sreport's totals for the periods without job records.
    pub reported: Batch<Slice>,
    pub(super) rates: Rates,
    pub(super) jobs_kwh: Quarters,
    /// What the nodes that jobs held would have drawn idle.
    pub(super) held_idle_kwh: Quarters,
    pub(super) defaults: Defaults,
}

impl<'a> ClusterMonth<'a> {
    pub fn new(
        records: &'a MonthRecords,
        factors: &'a Factors,
        machine: &'a Machine<'a>,
        models: &'a PowerModels,
        month: Month,
    ) -> Result<Self> {
        let span = month.span(&factors.zone);
        let mut cluster = Self {
            records,
            factors,
            models,
            month,
            span,
            hosts: Hosts::new(machine),
            from_runs: Vec::new(),
            days: BTreeMap::new(),
            reported: Builder::new().finish()?,
            rates: Rates::new(&machine.factors.prices, &factors.zone, span),
            jobs_kwh: Quarters::over(span),
            held_idle_kwh: Quarters::over(span),
            defaults: Defaults::default(),
        };
        cluster.add_days();
        cluster.learn_nodes_from_runs();
        cluster.add_reported()?;
        Ok(cluster)
    }

    /// Whether one of sreport's periods is compared with the jobs of `month`.
    pub fn is_checked_in(period: Span, month: Span) -> bool {
        period.seconds() <= 32 * DAY && month.contains(period.start + period.seconds() / 2)
    }

    pub fn machine(&self) -> &'a Machine<'a> {
        self.hosts.machine
    }

    /// Those of the month's own days.
    pub fn totals(&self) -> impl Iterator<Item = &'a DayTotal> + use<'a> {
        let days = self.month.first_day()..=self.month.last_day();
        self.records
            .totals
            .iter()
            .filter(move |total| days.contains(&total.day))
    }

    fn add_days(&mut self) {
        let zone = &self.factors.zone;
        for state in tables::views(&self.records.states) {
            self.days.insert(state.day, Evidence::Snapshots);
        }
        for total in self.totals() {
            let start = total.day.start(zone);
            self.jobs_kwh.add(start, &total.quarter_hour_kwh);
            self.held_idle_kwh.add(start, &total.quarter_hour_idle_kwh);
            self.defaults.absorb(Defaults::from_keys(
                total.defaults.as_deref().unwrap_or_default(),
            ));
            // squeue sees only some of the jobs, so snapshots of the nodes come before it.
            if total.has_accounted_runs || (total.has_runs && !self.days.contains_key(&total.day)) {
                self.days.insert(total.day, Evidence::Jobs);
            }
        }
        for day in self.month.days() {
            if self.is_covered(day.span(zone)) {
                self.days.insert(day, Evidence::Jobs);
            }
        }
    }

    fn learn_nodes_from_runs(&mut self) {
        self.from_runs.resize(self.hosts.len(), FromRuns::default());
        for load in tables::views(&self.records.loads) {
            let number = self.hosts.number(load.node);
            self.from_runs.resize(self.hosts.len(), FromRuns::default());
            let node = &mut self.from_runs[number];
            node.cpus = node.cpus.or(load.node_cpus.map(|cpus| cpus as f64));
            node.gpus = node.gpus.or(load.node_gpus.map(|gpus| gpus as f64));
            if let Some(partition) = load
                .partition
                .filter(|name| node.partitions.iter().all(|known| known != name))
            {
                node.partitions.push(partition.into());
            }
        }
    }

    pub fn node(&self, node: usize, day: Day) -> NodeFacts<'_> {
        let from_runs = &self.from_runs[node];
        let mut facts = self.machine().facts(node, day);
        facts.cpus = facts.cpus.or(from_runs.cpus);
        facts.gpus = facts.gpus.or(from_runs.gpus);
        if facts.partitions.is_empty() {
            facts.partitions = &from_runs.partitions;
        }
        facts
    }

    /// With its model in this month.
    pub(super) fn spec(&self, node: &NodeFacts, day: Day) -> Spec {
        self.with_model(self.machine().spec(node, None, day))
    }

    pub(super) fn default_spec(&self, day: Day) -> Spec {
        self.with_model(self.machine().default_spec(day))
    }

    fn with_model(&self, mut spec: Spec) -> Spec {
        if self.factors.method().uses_node_power() {
            self.models
                .apply(&mut spec, &self.machine().factors.hardware, self.month);
        }
        spec
    }

    pub(super) fn nodes_in_use(&self, day: Day) -> Vec<Spec> {
        let in_use = (0..self.hosts.len()).filter(|&node| self.machine().is_in_use(node, day));
        in_use
            .map(|node| self.spec(&self.node(node, day), day))
            .collect()
    }

    pub(super) fn is_covered(&self, span: Span) -> bool {
        // A dump of one job of no length covers its moment.
        let reaches_in = |covered: &Span| {
            Span::new(covered.start, covered.end.max(covered.start + 1)).overlap(span) > 0
        };
        self.records.covered.iter().any(reaches_in)
    }
}
