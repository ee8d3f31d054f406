//! A type of node, as configured, and what is known of one node once the inventory is added.

use serde::{Deserialize, Serialize};

use super::constants::{DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, WATTS_PER_GB};
use super::power::{Errors, NodePower, PowerSource};
use crate::sources::slurm::values::hostlist;
use crate::text::Text;
use crate::time::Day;

const YEAR_DAYS: f64 = 365.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    pub partitions: Vec<Text>,
    pub nodes: Option<String>,
    pub exclusive: Option<bool>,
    pub cpus: Option<u32>,
    pub memory_mib: Option<f64>,
    pub memory_gb_per_cpu: Option<f64>,
    pub gpus: Option<u32>,
    pub watts_per_cpu: Option<f64>,
    pub watts_per_gpu: Option<f64>,
    pub idle_watts: Option<f64>,
    pub busy_watts: Option<f64>,
    /// What a node draws beside its processors, memory and GPUs.
    pub rest_watts: Option<f64>,
    pub embodied_kg: Option<f64>,
    pub embodied_g_per_node_hour: Option<f64>,
    pub lifetime_years: Option<f64>,
    pub purchased: Option<Day>,
    pub valid_from: Option<Day>,
    pub valid_until: Option<Day>,
    pub source: Option<String>,
}

/// One node, or the mean of a run's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spec {
    pub cpus: Option<f64>,
    pub cores: Option<f64>,
    pub gpus: Option<f64>,
    /// Whole cards, of which a MIG slice is a part.
    pub gpu_cards: Option<f64>,
    pub memory_gb: Option<f64>,
    pub memory_gb_per_cpu: Option<f64>,
    pub watts_per_cpu: Option<f64>,
    pub watts_per_gpu: Option<f64>,
    pub idle_watts: Option<f64>,
    pub busy_watts: Option<f64>,
    pub rest_watts: Option<f64>,
    pub embodied_kg_per_hour: Option<f64>,
    pub exclusive: bool,
    /// Which of the cluster's hardware it is.
    pub kind: Option<usize>,
    /// True if the default partition's hardware stands in.
    pub borrowed: bool,
    /// `None` where formula B applies.
    pub power: Option<NodePower>,
    /// How far the site's readings lie from its model.
    pub errors: Option<Errors>,
}

impl Hardware {
    pub fn name(&self) -> String {
        let partitions = Some(self.partitions.join(", ")).filter(|names| !names.is_empty());
        self.nodes
            .clone()
            .or(partitions)
            .unwrap_or_else(|| "all nodes".into())
    }

    /// Each key that holds an amount, with its unit.
    pub fn amounts(&self) -> [(&'static str, Option<f64>, &'static str); 10] {
        [
            ("watts_per_cpu", self.watts_per_cpu, "W"),
            ("watts_per_gpu", self.watts_per_gpu, "W"),
            ("idle_watts", self.idle_watts, "W"),
            ("busy_watts", self.busy_watts, "W"),
            ("rest_watts", self.rest_watts, "W"),
            ("memory_mib", self.memory_mib, "MiB"),
            ("memory_gb_per_cpu", self.memory_gb_per_cpu, "GB"),
            ("embodied_kg", self.embodied_kg, "kgCO2e"),
            (
                "embodied_g_per_node_hour",
                self.embodied_g_per_node_hour,
                "gCO2e/h",
            ),
            ("lifetime_years", self.lifetime_years, "years"),
        ]
    }

    /// The emissions of making all of its nodes.
    pub fn embodied_kg_of_all(&self) -> Option<f64> {
        Some(self.embodied_kg? * hostlist::len(self.nodes.as_deref()?).ok()? as f64)
    }

    pub fn serves(&self, partition: &str) -> bool {
        self.partitions.iter().any(|listed| listed == partition)
    }

    pub fn is_valid(&self, day: Day) -> bool {
        self.valid_from.is_none_or(|first| first <= day)
            && self.valid_until.is_none_or(|last| day <= last)
    }

    pub fn spec(&self, kind: usize, day: Day) -> Spec {
        let amortised = self
            .embodied_kg
            .zip(self.lifetime_years)
            .map(|(kg, years)| kg / (years * YEAR_DAYS * 24.0));
        let is_outside_life =
            self.purchased
                .zip(self.lifetime_years)
                .is_some_and(|(bought, years)| {
                    !(0.0..years * YEAR_DAYS).contains(&f64::from(day.0 - bought.0))
                });
        let embodied = self
            .embodied_g_per_node_hour
            .map(|grams| grams / 1000.0)
            .or(amortised);
        Spec {
            cpus: self.cpus.map(f64::from),
            gpus: self.gpus.map(f64::from),
            memory_gb: self.memory_mib.map(|mib| mib / 1024.0),
            memory_gb_per_cpu: self.memory_gb_per_cpu,
            watts_per_cpu: self.watts_per_cpu,
            watts_per_gpu: self.watts_per_gpu,
            idle_watts: self.idle_watts,
            busy_watts: self.busy_watts,
            rest_watts: self.rest_watts,
            embodied_kg_per_hour: embodied.map(|rate| if is_outside_life { 0.0 } else { rate }),
            exclusive: self.exclusive == Some(true),
            kind: Some(kind),
            ..Spec::default()
        }
    }
}

impl Spec {
    /// By its model, or as configured.
    pub fn idle_power(&self) -> Option<f64> {
        self.power.map(|power| power.idle_watts).or(self.idle_watts)
    }

    pub fn is_typical(&self) -> bool {
        self.power
            .is_some_and(|power| power.source == PowerSource::Typical)
    }

    pub fn cpu_watts(&self) -> f64 {
        self.watts_per_cpu.unwrap_or(DEFAULT_WATTS_PER_CPU)
    }

    pub fn gpu_watts(&self) -> f64 {
        self.watts_per_gpu.unwrap_or(DEFAULT_WATTS_PER_GPU)
    }

    /// The power of these resources at full use.
    pub fn watts(&self, cpus: f64, gpus: f64, memory_gb: f64) -> f64 {
        cpus * self.cpu_watts() + gpus * self.gpu_watts() + memory_gb * WATTS_PER_GB
    }

    pub fn gb_per_cpu(&self) -> Option<f64> {
        self.memory_gb_per_cpu
            .or_else(|| Some(self.memory_gb? / self.cpus?))
    }

    /// Takes the `count`th node into the mean of those before it.
    pub fn blend(&mut self, other: &Self, count: usize) {
        if self == other {
            return;
        }
        for (mean, value) in [
            (&mut self.cpus, other.cpus),
            (&mut self.gpus, other.gpus),
            (&mut self.cores, other.cores),
            (&mut self.gpu_cards, other.gpu_cards),
            (&mut self.memory_gb, other.memory_gb),
            (&mut self.memory_gb_per_cpu, other.memory_gb_per_cpu),
            (&mut self.watts_per_cpu, other.watts_per_cpu),
            (&mut self.watts_per_gpu, other.watts_per_gpu),
            (&mut self.idle_watts, other.idle_watts),
            (&mut self.busy_watts, other.busy_watts),
            (&mut self.rest_watts, other.rest_watts),
            (&mut self.embodied_kg_per_hour, other.embodied_kg_per_hour),
        ] {
            *mean = mean
                .zip(value)
                .map(|(mean, value)| mean + (value - mean) / count as f64);
        }
        self.power = self
            .power
            .zip(other.power)
            .map(|(this, other)| this.blend(other, count));
        self.errors = self
            .errors
            .zip(other.errors)
            .map(|(this, other)| this.hull(other));
        self.exclusive &= other.exclusive;
        self.borrowed |= other.borrowed;
    }
}
