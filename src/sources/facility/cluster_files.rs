//! The cluster files of gqueue and GreenAlgorithms4HPC, read as they are.

use std::path::Path;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Number;

use crate::stages::account::Hardware;
use crate::text;
use crate::text::Text;

/// Numbers keep their written form, since gqueue prints `32` and `4.0` as it finds them.
#[derive(Debug, Deserialize)]
pub struct Gqueue {
    #[serde(default)]
    pub hostnames: Vec<String>,
    #[serde(default)]
    pub country: String,
    #[serde(deserialize_with = "number_or_text")]
    pub carbon_intensity: f64,
    #[serde(rename = "PUE")]
    pub pue: Option<Number>,
    pub default_partition: Text,
    pub partitions: Vec<GqueuePartition>,
}

#[derive(Debug, Deserialize)]
pub struct GqueuePartition {
    pub partition_names: Vec<Text>,
    #[serde(rename = "TDP_per_core")]
    pub watts_per_core: Number,
    #[serde(rename = "RAM_per_core")]
    pub gb_per_core: Number,
    /// Not in gqueue, whose GPUs draw nothing.
    #[serde(rename = "TDP_per_GPU")]
    pub watts_per_gpu: Option<f64>,
}

fn number_or_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    number.ok_or_else(|| serde::de::Error::custom(format!("expected a number, found {value}")))
}

/// What either file says of a cluster.
pub struct FileFactors {
    pub hardware: Vec<Hardware>,
    pub pue: Option<f64>,
    pub intensity: Option<f64>,
    pub tariff: Option<f64>,
}

impl Gqueue {
    pub fn factors(&self) -> FileFactors {
        FileFactors {
            hardware: self
                .partitions
                .iter()
                .map(GqueuePartition::hardware)
                .collect(),
            pue: self.pue.as_ref().and_then(Number::as_f64),
            intensity: Some(self.carbon_intensity),
            tariff: None,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file: Self = text::parse_json(&path.to_string_lossy(), &text::read(path)?)?;
        if file.partition(&file.default_partition).is_none() {
            bail!(
                "{}: `default_partition` is `{}`, which no `partition_names` lists",
                path.display(),
                file.default_partition
            );
        }
        Ok(file)
    }

    pub fn partition(&self, name: &str) -> Option<&GqueuePartition> {
        self.partitions.iter().find(|partition| {
            partition
                .partition_names
                .iter()
                .any(|listed| listed == name)
        })
    }
}

impl GqueuePartition {
    pub fn hardware(&self) -> Hardware {
        Hardware {
            partitions: self.partition_names.clone(),
            watts_per_cpu: self.watts_per_core.as_f64(),
            watts_per_gpu: self.watts_per_gpu,
            memory_gb_per_cpu: self.gb_per_core.as_f64(),
            ..Hardware::default()
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Ga4hpc {
    pub granularity_memory_request: Option<f64>,
    partitions: IndexMap<Text, Ga4hpcPartition>,
    #[serde(rename = "PUE")]
    pub pue: Option<f64>,
    #[serde(rename = "CI")]
    pub intensity: Option<f64>,
    pub energy_cost: Option<Cost>,
}

#[derive(Debug, Deserialize)]
struct Ga4hpcPartition {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "TDP")]
    watts: f64,
    #[serde(rename = "TDP_CPU")]
    cpu_watts: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Cost {
    pub cost: f64,
    pub currency: Option<String>,
}

impl Ga4hpc {
    pub fn read(path: &Path) -> Result<Self> {
        let source = text::read(path)?;
        let is_placeholder = |line: &str| {
            line.split('#')
                .next()
                .is_some_and(|code| code.contains(": <"))
        };
        if let Some(index) = source.lines().position(is_placeholder) {
            bail!(
                "{}:{}: this is still the template\nhelp: replace each <placeholder> with the site's value",
                path.display(),
                index + 1
            );
        }
        let file: Self = text::read_yaml(path)?;
        if let Some((name, odd)) = file
            .partitions
            .iter()
            .find(|(_, one)| !["CPU", "GPU"].contains(&&*one.kind.to_uppercase()))
        {
            bail!(
                "{}: partition `{name}` has the type `{}`\nhelp: write CPU or GPU",
                path.display(),
                odd.kind
            );
        }
        Ok(file)
    }

    pub fn factors(&self) -> FileFactors {
        FileFactors {
            hardware: self.hardware().collect(),
            pue: self.pue,
            intensity: self.intensity,
            tariff: self.energy_cost.as_ref().map(|cost| cost.cost),
        }
    }

    fn hardware(&self) -> impl Iterator<Item = Hardware> {
        self.partitions.iter().map(|(name, partition)| {
            let is_gpu = partition.kind.eq_ignore_ascii_case("GPU");
            Hardware {
                partitions: vec![name.clone()],
                watts_per_cpu: if is_gpu {
                    partition.cpu_watts
                } else {
                    Some(partition.watts)
                },
                watts_per_gpu: Some(if is_gpu { partition.watts } else { 0.0 }),
                ..Hardware::default()
            }
        })
    }
}
