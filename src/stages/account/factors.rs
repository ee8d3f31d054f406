//! Everything that turns time and resources into energy, emissions and cost.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Hardware;
use super::constants::{DEFAULT_INTENSITY, DEFAULT_PUE};
use super::ga4hpc::Ga4hpc;
use super::gauges::{Gauge, MeterFile, Reading};
use super::method::{Method, Standard};
use super::ranges::Ranges;
use super::varying::{Prices, Varying};
use crate::metrics::Scope;
use crate::text::{self, Text};
use crate::time::{Day, Month};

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

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::LifeCycle => "life-cycle",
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

    pub fn method(&self) -> &'static dyn Method {
        match self.compatibility {
            None => &Standard,
            Some(Compatibility::Ga4hpc) => &Ga4hpc,
        }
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
