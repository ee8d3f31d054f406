//! The machines that a request is sized for: from desispec's YAML form, or from a cluster's partitions.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{as_usage, usage};
use crate::sources::slurm::values::GIB;
use crate::tables::{Node, Partition};
use crate::text;

/// Recipes see every key under its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct System {
    #[serde(default)]
    pub name: String,
    pub cores_per_node: u32,
    #[serde(default = "one")]
    pub threads_per_core: f64,
    /// GB in a node.
    pub memory: Option<f64>,
    #[serde(default = "one")]
    pub timefactor: f64,
    #[serde(default)]
    pub gpus_per_node: u32,
    #[serde(default, deserialize_with = "crate::json::or_empty")]
    pub batch_opts: Vec<String>,
    pub max_nodes: Option<i64>,
    pub max_runtime: Option<f64>,
    pub watts_per_cpu: Option<f64>,
    pub watts_per_gpu: Option<f64>,
    pub cluster: Option<String>,
    pub partition: Option<String>,
    #[serde(flatten)]
    pub others: IndexMap<String, serde_json::Value>,
}

fn one() -> f64 {
    1.0
}

pub struct Systems {
    all: Vec<System>,
    default: Option<String>,
}

impl Systems {
    pub fn read(path: &Path) -> Result<Self> {
        let file: IndexMap<String, System> = text::read_yaml(path).map_err(as_usage)?;
        if let Some((name, _)) = file.iter().find(|(_, system)| system.cores_per_node == 0) {
            return Err(usage(format!(
                "{}: `cores_per_node` of `{name}` is 0",
                path.display()
            )));
        }
        Ok(Self {
            all: file
                .into_iter()
                .map(|(name, system)| System { name, ..system })
                .collect(),
            default: None,
        })
    }

    /// A partition is as large as its smallest node, so that a request fits any of them.
    pub fn of_partitions(nodes: &[Node], partitions: &[Partition]) -> Self {
        let name = |one: &Partition| {
            let is_shared = partitions
                .iter()
                .any(|other| other.partition == one.partition && other.cluster != one.cluster);
            if is_shared {
                format!("{}/{}", one.cluster, one.partition)
            } else {
                one.partition.to_string()
            }
        };
        let system = |one: &Partition| {
            let members: Vec<&Node> = nodes
                .iter()
                .filter(|node| {
                    node.cluster == one.cluster
                        && node
                            .partitions
                            .iter()
                            .flatten()
                            .any(|name| *name == one.partition)
                })
                .collect();
            let least = |amount: fn(&Node) -> Option<i64>| {
                members.iter().filter_map(|node| amount(node)).min()
            };
            let gpus = least(|node| node.gpus).unwrap_or(0);
            Some(System {
                name: name(one),
                cores_per_node: u32::try_from(least(|node| node.cpus)?)
                    .ok()
                    .filter(|&cpus| cpus > 0)?,
                threads_per_core: 1.0,
                memory: least(|node| {
                    Some(node.memory_bytes? - node.reserved_memory_bytes.unwrap_or(0))
                })
                .map(|bytes| bytes as f64 / GIB as f64),
                timefactor: 1.0,
                gpus_per_node: gpus as u32,
                batch_opts: [format!("--partition={}", one.partition)]
                    .into_iter()
                    .chain((gpus > 0).then(|| format!("--gpus-per-node={gpus}")))
                    .collect(),
                max_nodes: Some(members.len() as i64),
                max_runtime: one.max_time_s.map(|seconds| seconds as f64 / 60.0),
                cluster: Some(one.cluster.to_string()),
                partition: Some(one.partition.to_string()),
                ..System::default()
            })
        };
        Self {
            all: partitions.iter().filter_map(system).collect(),
            default: partitions
                .iter()
                .find(|one| one.is_default == Some(true))
                .map(name),
        }
    }

    /// Without a name: the default partition, or the only system.
    pub fn get(&self, name: Option<&str>) -> Result<&System> {
        let names = || self.all.iter().map(|system| system.name.as_str());
        let known = format!(
            "help: `--system` takes one of: {}",
            names().collect::<Vec<_>>().join(", ")
        );
        let Some(name) = name
            .or(self.default.as_deref())
            .or(names().next().filter(|_| self.all.len() == 1))
        else {
            return Err(usage(if self.all.is_empty() {
                "no system is known\nhelp: give `--systems FILE`, or add a dump of sinfo to the lake".into()
            } else {
                format!("cannot tell the default system here\n{known}")
            }));
        };
        self.all
            .iter()
            .find(|system| system.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| usage(format!("there is no system `{name}`\n{known}")))
    }
}
