//! A `cluster.json`, in any version. Real ones are wrong in places, so a fault in one is a warning.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Meta, store};
use crate::error::Warnings;
use crate::metrics::{Aggregation, Scope, Topology};
use crate::sources::slurm::values::hostlist;
use crate::tables::Node;
use crate::text::{self, Text};

#[derive(Debug, Default)]
pub struct Cluster {
    pub name: Text,
    metrics: Vec<MetricConfig>,
    sub_clusters: Vec<SubCluster>,
    /// For a job that no subcluster claims.
    unknown: SubCluster,
    pub sha256: Option<String>,
    /// The file's text.
    pub text: String,
}

#[derive(Debug, Default)]
pub struct SubCluster {
    pub name: Text,
    hosts: Vec<Text>,
    model: Option<Text>,
    gpu_model: Option<String>,
    pub sockets: Option<i64>,
    pub cores_per_socket: Option<i64>,
    pub threads_per_core: Option<i64>,
    /// Each with its unit.
    pub flop_rate_scalar: Option<Rate>,
    pub flop_rate_simd: Option<Rate>,
    pub memory_bandwidth: Option<Rate>,
    pub topology: Topology,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(alias = "clusterID")]
    name: Option<Text>,
    metric_config: Option<Vec<MetricConfig>>,
    #[serde(alias = "partitions")]
    sub_clusters: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetricConfig {
    name: Text,
    #[serde(default)]
    unit: Value,
    scope: Option<Text>,
    timestep: Option<f64>,
    aggregation: Option<Text>,
    peak: Option<f64>,
    normal: Option<f64>,
    caution: Option<f64>,
    alert: Option<f64>,
    remove: Option<bool>,
    /// `power` if cc-backend counts the metric towards a job's energy.
    energy: Option<Text>,
    sub_clusters: Option<Vec<MetricConfig>>,
}

/// A unit in either form, as `prefix + base`.
pub fn unit_text(unit: &Value) -> Option<Text> {
    let part = |key: &str| unit.get(key).and_then(Value::as_str);
    unit.as_str()
        .map(Text::from)
        .or_else(|| Some(Text::from(part("prefix").unwrap_or_default()) + part("base")?))
}

impl Cluster {
    /// A cluster of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The cluster of a listing's folder. Without a cluster.json that can be read, only its name is known.
    pub fn read(folder: &Path, warnings: &mut Warnings) -> (Self, Option<Fault>) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let Some(file) = store::cluster_file(folder).transpose() else {
            warnings.add(
                "there is no cluster.json, so metrics are taken without a topology",
                folder.display(),
            );
            return (Self::named(&name), None);
        };
        let parsed = file.and_then(|file| {
            let sha256 = text::sha256(&file.bytes);
            Self::parse(&file.path, file.json_text()?, sha256, &name, warnings)
        });
        match parsed {
            Ok(cluster) => (cluster, None),
            Err(fault) => (Self::named(&name), Some(fault)),
        }
    }

    pub fn parse(
        path: &Path,
        text: String,
        sha256: String,
        folder_name: &str,
        warnings: &mut Warnings,
    ) -> Result<Self, Fault> {
        let file: File = serde_json::from_str(&text).map_err(|error| Fault::json(path, &error))?;
        let name = file
            .name
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| folder_name.into());
        let sub_clusters: Vec<_> = file
            .sub_clusters
            .iter()
            .flatten()
            .map(SubCluster::from_json)
            .collect();
        for sub in &sub_clusters {
            let declared = sub.declared_cpus();
            let listed = sub.topology.threads.len();
            let miscount = declared
                .filter(|&declared| declared != listed)
                .map(|declared| format!("it declares {declared} hwthreads and lists {listed}"));
            if let Some(fault) = sub.topology.fault().or(miscount) {
                warnings.add(
                    format!(
                        "the topology of subcluster `{}` is faulty, and is used as far as it goes: {fault}",
                        sub.name
                    ),
                    path.display(),
                );
            }
        }
        let metrics = file.metric_config.unwrap_or_default();
        Ok(Self {
            name,
            metrics,
            sub_clusters,
            unknown: SubCluster::default(),
            sha256: Some(sha256),
            text,
        })
    }

    pub fn sub_cluster_of(&self, meta: &Meta) -> &SubCluster {
        let find =
            |wanted: &dyn Fn(&SubCluster) -> bool| self.sub_clusters.iter().find(|sub| wanted(sub));
        let first_host = meta
            .resources
            .iter()
            .flatten()
            .next()
            .map(|resource| &resource.hostname);
        find(&|sub| Some(&sub.name) == meta.sub_cluster.as_ref())
            .or_else(|| find(&|sub| first_host.is_some_and(|host| sub.hosts.contains(host))))
            .or_else(|| find(&|sub| Some(&sub.name) == meta.partition.as_ref()))
            .or_else(|| find(&|sub| sub.hosts.is_empty() || self.sub_clusters.len() == 1))
            .unwrap_or(&self.unknown)
    }

    fn metric(&self, name: &str) -> Option<&MetricConfig> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    pub fn metric_names(&self) -> impl Iterator<Item = (&str, Option<Text>)> {
        self.metrics
            .iter()
            .map(|metric| (metric.name.as_str(), unit_text(&metric.unit)))
    }

    pub fn unit(&self, metric: &str) -> Option<Text> {
        unit_text(&self.metric(metric)?.unit)
    }

    pub fn native_scope(&self, metric: &str) -> Option<Scope> {
        Scope::parse(self.metric(metric)?.scope.as_ref()?)
    }

    pub fn timestep(&self, metric: &str) -> Option<f64> {
        self.metric(metric)?.timestep
    }

    pub fn aggregation(&self, metric: &str) -> Option<Aggregation> {
        match self.metric(metric)?.aggregation.as_deref()? {
            "sum" => Some(Aggregation::Sum),
            "avg" => Some(Aggregation::Mean),
            _ => None,
        }
    }

    /// Peak, normal, caution and alert for one node. A subcluster's entry replaces all four.
    pub fn limits(&self, metric: &str, sub_cluster: &SubCluster) -> Option<[f64; 4]> {
        let general = self.metric(metric)?;
        let special = general
            .sub_clusters
            .iter()
            .flatten()
            .find(|entry| entry.name == sub_cluster.name);
        let config =
            Some(special.unwrap_or(general)).filter(|config| config.remove != Some(true))?;
        Some(
            [config.peak, config.normal, config.caution, config.alert]
                .map(|limit| limit.unwrap_or(0.0)),
        )
    }

    /// The metrics that the file declares as a part of a job's power, each with its scope.
    pub fn declared_power<'a>(
        &'a self,
        sub_cluster: &'a SubCluster,
    ) -> impl Iterator<Item = (&'a str, Scope)> {
        self.metrics.iter().filter_map(|general| {
            let mut entries = general.sub_clusters.iter().flatten();
            let special = entries.find(|entry| entry.name == sub_cluster.name);
            let energy = special
                .and_then(|entry| entry.energy.as_ref())
                .or(general.energy.as_ref())?;
            let is_removed = special.is_some_and(|entry| entry.remove == Some(true));
            let scope = self.native_scope(&general.name).unwrap_or(Scope::Node);
            (energy == "power" && !is_removed).then_some((general.name.as_str(), scope))
        })
    }

    pub fn sub_clusters(&self) -> &[SubCluster] {
        &self.sub_clusters
    }

    /// The nodes that the file lists. They have no time, so anything that Slurm says of them comes first.
    pub fn nodes(&self) -> Vec<Node> {
        let mut seen = rustc_hash::FxHashSet::default();
        let hosts = self
            .sub_clusters
            .iter()
            .flat_map(|sub| sub.hosts.iter().map(move |host| (sub, host)));
        let node = |(sub, host): (&SubCluster, &Text)| Node {
            cluster: self.name.clone(),
            node: host.clone(),
            cpus: sub.cpus().map(|cpus| cpus as i64),
            cores: sub.cores(),
            gpus: Some(sub.topology.accelerators.len() as i64),
            gres: sub
                .gpu_model
                .as_ref()
                .map(|model| format!("gpu:{model}:{}", sub.topology.accelerators.len()).into()),
            cpu_model: sub.model.clone(),
            ..Node::default()
        };
        hosts
            .filter(|(_, host)| seen.insert(*host))
            .map(node)
            .collect()
    }
}

impl SubCluster {
    fn from_json(sub: &Value) -> Self {
        let text = |key: &str| sub[key].as_str().map(Text::from);
        let count = |key: &str| {
            sub[key]
                .as_i64()
                .filter(|count| (1..100_000).contains(count))
        };
        let hosts = text("nodes").and_then(|list| hostlist::expand(&list.replace(' ', "")));
        Self {
            name: text("name").unwrap_or_default(),
            hosts: hosts.unwrap_or_default(),
            model: text("processorType"),
            gpu_model: only_model(items(&sub["topology"]["accelerators"])),
            sockets: count("socketsPerNode"),
            cores_per_socket: count("coresPerSocket"),
            threads_per_core: count("threadsPerCore"),
            flop_rate_scalar: rate(&sub["flopRateScalar"], "GF/s"),
            flop_rate_simd: rate(&sub["flopRateSimd"], "GF/s"),
            memory_bandwidth: rate(&sub["memoryBandwidth"], "GB/s"),
            topology: topology(&sub["topology"]),
        }
    }

    pub fn cores(&self) -> Option<i64> {
        Some(self.sockets? * self.cores_per_socket?)
    }

    fn declared_cpus(&self) -> Option<usize> {
        usize::try_from(self.cores()? * self.threads_per_core.unwrap_or(1)).ok()
    }

    /// Hardware threads of a node. Where the file contradicts itself, the larger figure: no job is then thought to own a node that it shares.
    pub fn cpus(&self) -> Option<usize> {
        self.declared_cpus()
            .max(Some(self.topology.threads.len()))
            .filter(|&cpus| cpus > 0)
    }
}

/// The model of all these accelerators, spelled as Slurm's AutoDetect would: `Nvidia A100` is `nvidia_a100`.
fn only_model<'a>(devices: impl Iterator<Item = &'a Value>) -> Option<String> {
    let mut models: Vec<_> = devices
        .map(|device| device.get("model")?.as_str())
        .collect();
    models.dedup();
    let [Some(model)] = models[..] else {
        return None;
    };
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c);
    let words: Vec<&str> = model
        .split(is_gap)
        .filter(|word| !word.is_empty())
        .collect();
    Some(words.join("_").to_lowercase()).filter(|model| !model.is_empty())
}

#[derive(Clone, Debug)]
pub struct Rate {
    pub value: f64,
    pub unit: Text,
}

/// Old files give a bare number, in `old_unit`.
fn rate(rate: &Value, old_unit: &str) -> Option<Rate> {
    match rate.as_f64() {
        Some(value) => Some(Rate {
            value,
            unit: old_unit.into(),
        }),
        None => Some(Rate {
            value: rate["value"].as_f64()?,
            unit: unit_text(&rate["unit"])?,
        }),
    }
}

fn topology(lists: &Value) -> Topology {
    let devices = items(&lists["accelerators"])
        .map(|device| device["id"].as_str().unwrap_or_default().into());
    let scopes = [Scope::Core, Scope::MemoryDomain, Scope::Die, Scope::Socket];
    let units = scopes.map(|scope| (scope, items(&lists[scope.name()]).map(threads).collect()));
    Topology::new(threads(&lists["node"]), devices.collect(), units)
}

fn threads(list: &Value) -> Vec<u32> {
    items(list)
        .filter_map(|thread| u32::try_from(thread.as_u64()?).ok())
        .collect()
}

/// Nothing, if the value is no list.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
