//! Everything that turns time and resources into energy, emissions and cost.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Hardware;
use crate::metrics::Scope;
use crate::text::{self, Text};
use crate::time::{Day, Month, Span};

pub const DEFAULT_PUE: f64 = 1.57;
pub const DEFAULT_INTENSITY: f64 = 475.0;
pub const DEFAULT_WATTS_PER_CPU: f64 = 12.0;
pub const DEFAULT_WATTS_PER_GPU: f64 = 200.0;
pub const WATTS_PER_GB: f64 = 0.3725;
pub const DEFAULT_GRANULARITY_GB: f64 = 1.0;
/// Everyday equivalents in gCO2e, from Green Algorithms.
pub const TREE_MONTH_GRAMS: f64 = 917.0;
pub const CAR_KM_GRAMS: f64 = 175.0;
pub const PARIS_DUBLIN_GRAMS: f64 = 110_000.0;

#[derive(Debug)]
pub struct Factors {
    pub zone: TimeZone,
    /// For energy that belongs to no cluster.
    pub prices: Prices,
    pub basis: Basis,
    pub meter: Vec<Reading>,
    pub meter_files: Vec<MeterFile>,
    /// What was odd in those files.
    pub meter_warnings: Vec<String>,
    /// Whether power models may be fitted.
    pub calibrate: bool,
    pub compatibility: Option<Compatibility>,
    pub other_it_share: Option<f64>,
    pub other_it_watts: Option<f64>,
    pub currency: Option<String>,
    pub wue: Option<f64>,
    pub residual_mix: Varying,
    pub contracts: Vec<Contract>,
    pub successful_states: Vec<Text>,
    pub ranges: Ranges,
    pub clusters: Vec<(Text, ClusterFactors)>,
    pub other_clusters: ClusterFactors,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterFactors {
    /// Prices are hashed for the time that a task needs, so that a file can gain rows.
    #[serde(skip)]
    pub prices: Prices,
    pub hardware: Vec<Hardware>,
    /// Stands in for a partition without hardware.
    pub default_partition: Option<Text>,
    pub sensor: Option<Sensor>,
    pub power_metrics: BTreeMap<Text, Domain>,
    pub gpus_outside_node_power: bool,
    pub memory_granularity_gb: Option<f64>,
}

/// What a kWh of IT energy comes to.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    pub pue: Varying,
    pub intensity: Varying,
    pub life_cycle: Varying,
    pub tariff: Varying,
}

/// A step function over time, a constant, both or neither.
#[derive(Clone, Debug, Default)]
pub struct Varying {
    /// In order, and without overlap.
    pub steps: Vec<(Span, f64)>,
    pub constant: Option<f64>,
    pub source: String,
    /// In order. Within its year, each takes the place of the constant.
    pub years: Vec<YearlyValue>,
}

#[derive(Clone, Debug, Serialize)]
pub struct YearlyValue {
    pub year: Span,
    pub value: f64,
    pub source: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    pub cluster: Option<Text>,
    pub gauge: Gauge,
    pub span: Span,
    pub amount: f64,
}

/// For messages on a gauge's readings.
#[derive(Clone, Debug, Serialize)]
pub struct MeterFile {
    pub gauge: Gauge,
    pub cluster: Option<Text>,
    pub name: String,
}

/// What a meter measures.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Gauge {
    It,
    Facility,
    OtherIt,
    Water,
    ReusedHeat,
    Renewable,
}

/// What Slurm's ConsumedEnergy measures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensor {
    Node,
    Cpu,
    Gpu,
}

/// What a power metric covers. The node holds all others, and a socket its cores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    Node,
    Socket,
    Core,
    Memory,
    Gpu,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Direct,
    LifeCycle,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compatibility {
    Ga4hpc,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub reference: String,
    pub intensity: f64,
    pub share: Option<f64>,
    pub kwh_per_month: Option<f64>,
    pub valid_from: Option<Day>,
    pub valid_until: Option<Day>,
}

/// How far a figure may plausibly be off, as a share of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ranges {
    pub measured_node: f64,
    pub measured_parts_low: f64,
    pub measured_parts_high: f64,
    pub measured_shared: f64,
    pub model_node: f64,
    pub model_typical: f64,
    pub model_usage: f64,
    pub model_allocation: f64,
    pub model_aggregate: f64,
    pub idle: f64,
    pub meter: f64,
    pub pue: f64,
    pub default_pue: f64,
    pub intensity: f64,
    pub embodied: f64,
}

impl Default for Ranges {
    fn default() -> Self {
        Self {
            measured_node: 0.05,
            measured_parts_low: 0.10,
            measured_parts_high: 0.30,
            measured_shared: 0.25,
            model_node: 0.25,
            model_typical: 0.59,
            model_usage: 0.5,
            model_allocation: 0.5,
            model_aggregate: 0.6,
            idle: 0.25,
            meter: 0.02,
            pue: 0.05,
            default_pue: 0.20,
            intensity: 0.10,
            embodied: 0.5,
        }
    }
}

impl Ranges {
    /// Each share with its key.
    pub fn by_key(&self) -> Vec<(String, Option<f64>)> {
        let shares = serde_json::to_value(self)
            .ok()
            .and_then(|all| all.as_object().cloned());
        shares
            .into_iter()
            .flatten()
            .map(|(key, share)| (key, share.as_f64()))
            .collect()
    }
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::LifeCycle => "life-cycle",
        }
    }
}

impl Gauge {
    pub const ALL: [Self; 6] = [
        Self::It,
        Self::Facility,
        Self::OtherIt,
        Self::Water,
        Self::ReusedHeat,
        Self::Renewable,
    ];

    pub fn name(self) -> &'static str {
        self.column().rsplit_once('_').map_or("", |(name, _)| name)
    }

    pub fn quantity(self) -> &'static str {
        if self == Self::Water {
            "water"
        } else {
            "energy or power"
        }
    }

    pub fn column(self) -> &'static str {
        match self {
            Self::It => "it_kwh",
            Self::Facility => "facility_kwh",
            Self::OtherIt => "other_it_kwh",
            Self::Water => "water_litres",
            Self::ReusedHeat => "reused_heat_kwh",
            Self::Renewable => "renewable_kwh",
        }
    }
}

impl ClusterFactors {
    /// `declared` is the metric's scope, if cluster.json declares it a power.
    pub fn domain_of(&self, metric: &str, declared: Option<Scope>) -> Option<Domain> {
        let configured = self.power_metrics.get(metric).copied();
        configured
            .or(Domain::of_usual_name(metric))
            .or(declared.map(Domain::of_scope))
    }

    /// A warning for each pair of declared metrics of which only a scope says that one may hold the other.
    pub fn possible_overlaps(&self, declared: &[(&str, Scope)]) -> Vec<String> {
        let is_guessed = |metric: &str| self.domain_of(metric, None).is_none();
        let mut warnings = Vec::new();
        for (index, &(first, first_scope)) in declared.iter().enumerate() {
            for &(second, second_scope) in &declared[index + 1..] {
                let domains = self
                    .domain_of(first, Some(first_scope))
                    .zip(self.domain_of(second, Some(second_scope)));
                if domains.is_some_and(|(a, b)| a.overlaps(b))
                    && (is_guessed(first) || is_guessed(second))
                {
                    warnings.push(format!(
                        "the power metrics `{first}` and `{second}` could overlap, so they are not added; say what each covers in `power_metrics`"
                    ));
                }
            }
        }
        warnings
    }
}

impl Domain {
    fn of_scope(scope: Scope) -> Self {
        match scope {
            Scope::Node => Self::Node,
            Scope::Socket | Scope::Die => Self::Socket,
            Scope::Core | Scope::Thread => Self::Core,
            Scope::MemoryDomain => Self::Memory,
            Scope::Accelerator => Self::Gpu,
        }
    }

    fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Self::Ignore, _) | (_, Self::Ignore) => false,
            (Self::Node, _) | (_, Self::Node) => true,
            (Self::Socket, Self::Core) | (Self::Core, Self::Socket) => true,
            _ => self == other,
        }
    }

    pub fn of_usual_name(metric: &str) -> Option<Self> {
        Some(match metric {
            "node_power" | "node_total_power" | "ipmi_power" => Self::Node,
            "cpu_power" | "rapl_power" | "pkg_power" => Self::Socket,
            "core_power" | "cpu_core_power" => Self::Core,
            "mem_power" | "dram_power" => Self::Memory,
            "acc_power" | "gpu_power" | "nv_power_usage" => Self::Gpu,
            _ => return None,
        })
    }
}

impl Reading {
    /// The part of the amount that falls in `span`, by time.
    pub fn during(&self, span: Span) -> f64 {
        self.amount * self.span.overlap(span) as f64 / self.span.seconds() as f64
    }
}

impl Varying {
    pub fn is_set(&self) -> bool {
        self.constant.is_some() || !self.steps.is_empty()
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_set() {
            self
        } else {
            Self {
                years: self.years,
                ..other
            }
        }
    }

    /// The steps that touch `span`, and one on either side, by which a hole's length is known.
    pub fn around(&self, span: Span) -> &[(Span, f64)] {
        let first = self
            .steps
            .partition_point(|(step, _)| step.end <= span.start);
        let last = self
            .steps
            .partition_point(|(step, _)| step.start < span.end);
        &self.steps[first.saturating_sub(1)..self.steps.len().min(last + 1)]
    }

    fn of_year(&self, month: Span) -> Option<&YearlyValue> {
        self.years
            .iter()
            .find(|yearly| yearly.year.contains(month.start))
    }

    pub fn constant_in(&self, month: Span) -> Option<f64> {
        self.of_year(month)
            .map(|yearly| yearly.value)
            .or(self.constant)
    }

    pub fn source_in(&self, month: Span) -> &str {
        let yearly = self.of_year(month).filter(|_| self.mean(month).is_none());
        yearly.map_or(&self.source, |yearly| &yearly.source)
    }

    fn fingerprint(&self, month: Span) -> u64 {
        text::fingerprint_of(&(
            self.constant_in(month),
            self.source_in(month),
            self.around(month),
        ))
    }

    /// The mean of its last 30 days.
    pub fn latest(&self) -> Option<f64> {
        let end = self.steps.last().map_or(0, |(span, _)| span.end);
        self.mean(Span::new(end - 30 * crate::time::DAY, end))
            .or(self.years.last().map(|yearly| yearly.value))
            .or(self.constant)
    }

    /// Over the part of `span` that has steps.
    pub fn mean(&self, span: Span) -> Option<f64> {
        let parts = || {
            self.around(span)
                .iter()
                .map(|(step, value)| (step.overlap(span) as f64, value))
        };
        let seconds: f64 = parts().map(|(seconds, _)| seconds).sum();
        (seconds > 0.0)
            .then(|| parts().map(|(seconds, value)| seconds * value).sum::<f64>() / seconds)
    }
}

impl Factors {
    pub fn of(&self, cluster: &str) -> &ClusterFactors {
        self.clusters
            .iter()
            .find(|(name, _)| name == cluster)
            .map_or(&self.other_clusters, |(_, factors)| factors)
    }

    /// The emissions of a kWh of IT energy that is yet to be used.
    pub fn latest_kg_per_kwh(&self, cluster: &str) -> f64 {
        let prices = &self.of(cluster).prices;
        let pue = prices.pue.latest().unwrap_or(DEFAULT_PUE);
        let intensity = prices.intensity.latest().unwrap_or(DEFAULT_INTENSITY);
        self.with_other_it(1.0) * pue * intensity / 1000.0
    }

    pub fn is_ga4hpc(&self) -> bool {
        self.compatibility == Some(Compatibility::Ga4hpc)
    }

    pub fn has_it_meter(&self, cluster: &str) -> bool {
        let is_over_it = |file: &MeterFile| {
            file.gauge == Gauge::It && file.cluster.as_ref().is_none_or(|name| name == cluster)
        };
        self.meter_files.iter().any(is_over_it)
    }

    /// IT energy with the share that storage, network and login nodes add.
    pub fn with_other_it(&self, kwh: f64) -> f64 {
        kwh * (1.0 + self.other_it_share.unwrap_or(0.0))
    }

    /// Covers the settings that a cluster's runs are accounted with, but for the prices.
    pub fn fingerprint_for_runs(&self, cluster: &str) -> u64 {
        let site = (
            self.zone.iana_name(),
            self.compatibility,
            self.other_it_share,
            self.calibrate,
        );
        text::fingerprint_of(&(site, &self.successful_states, self.ranges, self.of(cluster)))
    }

    /// Covers the settings, prices and readings of a month's ledger, for the site and these clusters.
    pub fn fingerprint_for_month<'a>(
        &self,
        month: Month,
        clusters: impl Iterator<Item = &'a str>,
    ) -> u64 {
        let span = month.span(&self.zone);
        let readings: Vec<_> = self
            .meter
            .iter()
            .filter(|reading| reading.span.overlap(span) > 0)
            .collect();
        let of_cluster = |name| {
            (
                name,
                self.fingerprint_for_runs(name),
                self.of(name).prices.fingerprint(span),
            )
        };
        let clusters: Vec<_> = clusters.map(of_cluster).collect();
        let site = (
            self.basis,
            self.other_it_watts,
            &self.currency,
            self.wue,
            self.residual_mix.fingerprint(span),
            &self.contracts,
            &self.meter_files,
        );
        text::fingerprint_of(&(site, self.prices.fingerprint(span), readings, clusters))
    }
}

impl Prices {
    fn fingerprint(&self, month: Span) -> u64 {
        let all = [&self.pue, &self.intensity, &self.life_cycle, &self.tariff];
        text::fingerprint_of(&all.map(|varying| varying.fingerprint(month)))
    }
}
