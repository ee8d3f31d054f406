//! A cluster's nodes, from its inventory and its configured hardware.

use rustc_hash::FxHashMap;

use super::factors::ClusterFactors;
use super::hardware::Spec;
use super::power::NodeType;
use crate::sources::slurm::values::{GIB, hostlist};
use crate::stages::merge::{History, NodeSize};
use crate::tables::Node;
use crate::text::Text;
use crate::time::Day;

/// A node that dumps have not shown for this long, while they showed others, was not part of the cluster.
const ABSENT_DAYS: i32 = 30;

pub struct Machine<'a> {
    pub factors: &'a ClusterFactors,
    pub history: &'a History,
    /// Those of the inventory in its order, and then those that only the hardware lists.
    nodes: Vec<KnownNode>,
    index: FxHashMap<Text, usize>,
}

#[derive(Default)]
struct KnownNode {
    name: Text,
    /// The hardware that lists it, and that hardware's partitions.
    listed_by: Vec<usize>,
    configured_partitions: Vec<Text>,
    /// Where the inventory shows that it was added or retired.
    first_day: Option<Day>,
    last_day: Option<Day>,
}

/// What is known of one node on one day.
#[derive(Clone, Copy, Default)]
pub struct NodeFacts<'a> {
    listed_by: &'a [usize],
    pub partitions: &'a [Text],
    /// True where only a hardware table for several partitions tells of them. It does not say which has which node.
    pub has_unsure_partitions: bool,
    pub cpus: Option<f64>,
    pub gpus: Option<f64>,
    cores: Option<f64>,
    gpu_cards: Option<f64>,
    memory_gb: Option<f64>,
    /// Those of `cpus` that no job gets.
    pub reserved_cpus: i64,
}

impl<'a> Machine<'a> {
    pub fn new(factors: &'a ClusterFactors, history: &'a History) -> Self {
        let nodes = inventory_nodes(&history.latest.nodes);
        let index = nodes
            .iter()
            .enumerate()
            .map(|(at, node)| (node.name.clone(), at))
            .collect();
        let mut machine = Self {
            factors,
            history,
            nodes,
            index,
        };
        for (kind, hardware) in factors.hardware.iter().enumerate() {
            hostlist::for_each(hardware.nodes.as_deref().unwrap_or_default(), |host| {
                let node = machine.find_or_add(host);
                node.listed_by.push(kind);
                for partition in &hardware.partitions {
                    if !node.configured_partitions.contains(partition) {
                        node.configured_partitions.push(partition.clone());
                    }
                }
            });
        }
        machine
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn name(&self, node: usize) -> Option<&str> {
        Some(&self.nodes.get(node)?.name)
    }

    pub fn find(&self, host: &str) -> Option<usize> {
        self.index
            .get(host)
            .or_else(|| self.index.get(host.split_once('.')?.0))
            .copied()
    }

    fn find_or_add(&mut self, host: &str) -> &mut KnownNode {
        let at = self.find(host).unwrap_or_else(|| {
            self.index.insert(host.into(), self.nodes.len());
            self.nodes.push(KnownNode {
                name: host.into(),
                ..KnownNode::default()
            });
            self.nodes.len() - 1
        });
        &mut self.nodes[at]
    }

    /// Nothing is known of a node that only runs tell of.
    pub fn facts(&self, node: usize, day: Day) -> NodeFacts<'_> {
        let Some(known) = self.nodes.get(node) else {
            return NodeFacts::default();
        };
        let stock = self.history.on(day);
        let size: Option<&NodeSize> = stock.nodes.get(node);
        let has_gpus = size.is_some_and(|size| size.gpus > Some(0));
        // Slurm knows better which of the hardware's partitions hold the node.
        let of_slurm = size.and_then(|size| size.partitions.as_ref());
        let serves_several = |&kind: &usize| self.factors.hardware[kind].partitions.len() > 1;
        NodeFacts {
            listed_by: &known.listed_by,
            partitions: of_slurm.unwrap_or(&known.configured_partitions),
            has_unsure_partitions: of_slurm.is_none() && known.listed_by.iter().any(serves_several),
            cpus: size
                .and_then(|size| size.cpus)
                .filter(|&cpus| cpus > 0)
                .map(|cpus| cpus as f64),
            reserved_cpus: size.and_then(|size| size.reserved_cpus).unwrap_or(0),
            cores: size.and_then(|size| size.cores).map(|cores| cores as f64),
            gpu_cards: has_gpus
                .then(|| stock.equipment.gpus_of(&known.name))
                .flatten()
                .map(|gpus| gpus.cards),
            gpus: size.and_then(|size| size.gpus).map(|gpus| gpus as f64),
            memory_gb: size
                .and_then(|size| size.memory_bytes)
                .map(|bytes| bytes as f64 / GIB as f64),
        }
    }

    pub fn is_exclusive(&self, partition: Option<&str>, day: Day) -> bool {
        let exclusive = &self.history.on(day).exclusive_partitions;
        exclusive
            .iter()
            .any(|name| Some(name.as_str()) == partition)
    }

    pub fn is_in_use(&self, node: usize, day: Day) -> bool {
        let Some(node) = self.nodes.get(node) else {
            return true;
        };
        let has_valid_hardware = node
            .listed_by
            .iter()
            .any(|&kind| self.factors.hardware[kind].is_valid(day));
        (has_valid_hardware || node.listed_by.is_empty())
            && node.first_day.is_none_or(|first| first <= day)
            && node.last_day.is_none_or(|last| day <= last)
    }

    /// The days from `first` through `last` on which the inventory adds or retires a node.
    pub fn arrivals_and_departures(
        &self,
        first: Day,
        last: Day,
    ) -> Vec<(Option<i32>, Option<i32>)> {
        let clamped = |day: Option<Day>| day.map(|day| day.0.clamp(first.0 - 1, last.0 + 1));
        let of_node = |node: &KnownNode| {
            let added = clamped(node.first_day).filter(|&day| day > first.0);
            let retired = clamped(node.last_day).filter(|&day| day < last.0);
            (added, retired)
        };
        self.nodes.iter().map(of_node).collect()
    }

    /// Hardware is looked up by node, then by partition, then as a catch-all.
    fn own_hardware(&self, node: &NodeFacts, partition: Option<&str>, day: Day) -> Option<usize> {
        let all = &self.factors.hardware;
        let mut listing = node
            .listed_by
            .iter()
            .copied()
            .filter(|&kind| all[kind].is_valid(day));
        let serves_run = |&kind: &usize| partition.is_some_and(|name| all[kind].serves(name));
        let by_partition = || match partition {
            Some(names) => names
                .split(',')
                .find_map(|name| self.hardware_of_partition(name, day)),
            None => node
                .partitions
                .iter()
                .find_map(|name| self.hardware_of_partition(name, day)),
        };
        let catch_all = || {
            all.iter().position(|one| {
                one.is_valid(day) && one.partitions.is_empty() && one.nodes.is_none()
            })
        };
        listing
            .clone()
            .find(serves_run)
            .or_else(|| listing.next())
            .or_else(by_partition)
            .or_else(catch_all)
    }

    fn hardware_of_partition(&self, name: &str, day: Day) -> Option<usize> {
        self.factors
            .hardware
            .iter()
            .position(|hardware| hardware.is_valid(day) && hardware.serves(name))
    }

    /// Where no hardware is the node's own, that of the default partition stands in.
    pub fn spec(&self, node: &NodeFacts, partition: Option<&str>, day: Day) -> Spec {
        let configured = self.own_hardware(node, partition, day);
        let stand_in =
            || self.hardware_of_partition(self.factors.default_partition.as_deref()?, day);
        let mut spec = Spec::default();
        if let Some(kind) = configured.or_else(stand_in) {
            let hardware = &self.factors.hardware[kind];
            spec = Spec {
                borrowed: configured.is_none(),
                ..hardware.spec(kind, day)
            };
            // The nodes of an exclusive partition can serve a shared one too.
            spec.exclusive &= partition
                .is_none_or(|name| hardware.partitions.is_empty() || hardware.serves(name));
        }
        spec.cpus = spec.cpus.or(node.cpus);
        spec.cores = node.cores;
        spec.gpu_cards = node.gpu_cards.or(spec.gpus).or(node.gpus);
        spec.gpus = spec.gpus.or(node.gpus);
        spec.memory_gb = spec.memory_gb.or(node.memory_gb);
        spec
    }

    /// A node that stands for all of a partition's. `None` if they are of several types.
    pub fn node_like_all_in(&self, partition: &str, day: Day) -> Option<usize> {
        let mut members = (0..self.nodes.len()).filter(|&node| {
            self.facts(node, day)
                .partitions
                .iter()
                .any(|name| name == partition)
        });
        let type_of = |node| NodeType::of(&self.spec(&self.facts(node, day), Some(partition), day));
        let first = members.next()?;
        members
            .all(|node| type_of(node) == type_of(first))
            .then_some(first)
    }

    /// What sreport's totals are priced as.
    pub fn default_spec(&self, day: Day) -> Spec {
        let of_slurm = self.history.on(day).default_partition.as_ref();
        let of_hardware = self
            .factors
            .hardware
            .iter()
            .find_map(|hardware| hardware.partitions.first());
        let partition = self
            .factors
            .default_partition
            .as_ref()
            .or(of_slurm)
            .or(of_hardware);
        let mut nodes = (0..self.nodes.len()).map(|node| self.facts(node, day));
        let node = nodes.find(|node| partition.is_none_or(|name| node.partitions.contains(name)));
        self.spec(&node.unwrap_or_default(), partition.map(Text::as_str), day)
    }
}

fn inventory_nodes(inventory: &[Node]) -> Vec<KnownNode> {
    let first_seen = |node: &Node| node.first_seen_time.map(|time| time.utc_day());
    let last_seen = |node: &Node| node.last_seen_time.map(|time| time.utc_day());
    let first_dump = inventory
        .iter()
        .filter_map(first_seen)
        .min()
        .unwrap_or_default();
    let last_dump = inventory
        .iter()
        .filter_map(last_seen)
        .max()
        .unwrap_or_default();
    let known = |node: &Node| KnownNode {
        name: node.node.clone(),
        first_day: first_seen(node).filter(|&day| day > first_dump.plus(ABSENT_DAYS)),
        last_day: last_seen(node).filter(|&day| day < last_dump.plus(-ABSENT_DAYS)),
        ..KnownNode::default()
    };
    inventory.iter().map(known).collect()
}
