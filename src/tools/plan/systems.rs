//! The machines that a request is sized for: from desispec's YAML form, or from a cluster's partitions.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{as_usage, usage};
use crate::lake::Lake;
use crate::sources::slurm::values::GIB;
use crate::tables::{NODES, Node, PARTITIONS, Partition};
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
    origin: Origin,
}

#[derive(PartialEq)]
enum Origin {
    File,
    Partitions,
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
            origin: Origin::File,
        })
    }

    /// The lake's partitions.
    pub fn of_lake(lake: &Lake) -> Result<Self> {
        let nodes = lake.read_all(&NODES)?;
        let partitions = lake.read_all(&PARTITIONS)?;
        let system = |partition| {
            System::of_partition(unique_name(partition, &partitions), partition, &nodes)
        };
        let default = partitions
            .iter()
            .find(|partition| partition.is_default == Some(true));
        Ok(Self {
            all: partitions.iter().filter_map(system).collect(),
            default: default.map(|partition| unique_name(partition, &partitions)),
            origin: Origin::Partitions,
        })
    }

    pub fn are_partitions(&self) -> bool {
        self.origin == Origin::Partitions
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

/// `given` is one name, or one for CPU systems and one for GPU systems. Either can be `none`.
pub fn reservation(given: &str, system: &System) -> Result<Option<String>> {
    let name = match given.split(',').collect::<Vec<_>>()[..] {
        [both] => both,
        [cpu, gpu] => {
            if system.gpus_per_node > 0 {
                gpu
            } else {
                cpu
            }
        }
        _ => {
            return Err(usage(format!(
                "cannot read the reservation `{given}`\nhelp: give NAME, or CPU_NAME,GPU_NAME"
            )));
        }
    };
    Ok(Some(name.trim().to_owned())
        .filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("none")))
}

/// With its cluster, where two clusters have a partition of this name.
fn unique_name(partition: &Partition, all: &[Partition]) -> String {
    let is_shared = all
        .iter()
        .any(|other| other.partition == partition.partition && other.cluster != partition.cluster);
    if is_shared {
        format!("{}/{}", partition.cluster, partition.partition)
    } else {
        partition.partition.to_string()
    }
}

impl System {
    /// A partition is as large as its smallest node, so that a request fits any of them.
    fn of_partition(name: String, partition: &Partition, nodes: &[Node]) -> Option<Self> {
        let is_member = |node: &&Node| {
            node.cluster == partition.cluster
                && node
                    .partitions
                    .iter()
                    .flatten()
                    .any(|name| *name == partition.partition)
        };
        let members: Vec<&Node> = nodes.iter().filter(is_member).collect();
        let least =
            |amount: fn(&Node) -> Option<i64>| members.iter().filter_map(|node| amount(node)).min();
        let cpus = u32::try_from(least(|node| node.cpus)?).ok()?;
        let memory_bytes =
            least(|node| Some(node.memory_bytes? - node.reserved_memory_bytes.unwrap_or(0)));
        let gpus = least(|node| node.gpus).unwrap_or(0);
        if cpus == 0 {
            return None;
        }
        let mut batch_opts = vec![format!("--partition={}", partition.partition)];
        if gpus > 0 {
            batch_opts.push(format!("--gpus-per-node={gpus}"));
        }
        Some(Self {
            name,
            cores_per_node: cpus,
            threads_per_core: 1.0,
            memory: memory_bytes.map(|bytes| bytes as f64 / GIB as f64),
            timefactor: 1.0,
            gpus_per_node: gpus as u32,
            batch_opts,
            max_nodes: Some(members.len() as i64),
            max_runtime: partition.max_time_s.map(|seconds| seconds as f64 / 60.0),
            cluster: Some(partition.cluster.to_string()),
            partition: Some(partition.partition.to_string()),
            ..Self::default()
        })
    }
}
