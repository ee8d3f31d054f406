//! A cluster's nodes, from its inventory, its configured hardware and its runs; and where each run sat on them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ClusterFactors;
use super::hardware::Spec;
use crate::sources::slurm::values::{GIB, hostlist};
use crate::tables::{Allocation, Job, Node, Partition};
use crate::text::Text;
use crate::time::Day;

pub struct Machine<'a> {
    pub factors: &'a ClusterFactors,
    pub nodes: Vec<MachineNode>,
    index: FxHashMap<Text, usize>,
    partitions: &'a [Partition],
    /// What each run held on each of its nodes.
    pub holdings: Vec<Holding>,
}

#[derive(Default)]
pub struct MachineNode {
    pub name: Text,
    pub partitions: Vec<Text>,
    cpus: Option<f64>,
    gpus: Option<f64>,
    memory_gb: Option<f64>,
    /// The hardware that lists it.
    listed_by: Vec<usize>,
    /// True if only runs tell of it.
    is_inferred: bool,
    /// Where the inventory shows that it was added or retired.
    first_day: Option<Day>,
    last_day: Option<Day>,
}

#[derive(Clone, Copy)]
pub struct Holding {
    pub node: usize,
    pub cpus: Option<f64>,
    pub gpus: Option<f64>,
    pub node_cpus: Option<f64>,
}

#[derive(Clone)]
pub struct Placement {
    pub spec: Spec,
    pub holdings: Range<usize>,
    /// False if the CPUs were shared out evenly for want of better knowledge.
    pub is_exact: bool,
    pub nodes: f64,
    pub exclusive: bool,
    /// The idle power of those of its nodes for which it is known.
    pub idle_watts: f64,
}

/// A node that dumps have not shown for this long, while they showed others, was not part of the cluster.
const ABSENT_DAYS: i32 = 30;

impl<'a> Machine<'a> {
    pub fn new(
        factors: &'a ClusterFactors,
        inventory: &[Node],
        partitions: &'a [Partition],
    ) -> Self {
        let mut machine = Self {
            factors,
            nodes: Vec::new(),
            index: FxHashMap::default(),
            partitions,
            holdings: Vec::new(),
        };
        for (node, (first_day, last_day)) in inventory.iter().zip(Self::days_in_use(inventory)) {
            let at = machine.find_or_add(&node.node);
            machine.nodes[at] = MachineNode {
                name: node.node.clone(),
                partitions: node.partitions.clone().unwrap_or_default(),
                cpus: node.cpus.filter(|&cpus| cpus > 0).map(|cpus| cpus as f64),
                gpus: node.gpus.map(|gpus| gpus as f64),
                memory_gb: node.memory_bytes.map(|bytes| bytes as f64 / GIB as f64),
                first_day,
                last_day,
                ..MachineNode::default()
            };
        }
        for (kind, hardware) in factors.hardware.iter().enumerate() {
            hostlist::for_each(hardware.nodes.as_deref().unwrap_or_default(), |host| {
                let at = machine.find_or_add(host);
                let node = &mut machine.nodes[at];
                node.listed_by.push(kind);
                node.is_inferred = false;
                // Slurm knows better which of the hardware's partitions hold the node.
                if inventory
                    .get(at)
                    .is_none_or(|known| known.partitions.is_none())
                {
                    hardware
                        .partitions
                        .iter()
                        .for_each(|partition| node.join(partition));
                }
            });
        }
        machine
    }

    /// For each node, the day on which it was added and that on which it was retired, if dumps show either.
    pub fn days_in_use(inventory: &[Node]) -> impl Iterator<Item = (Option<Day>, Option<Day>)> {
        let seen = |node: &Node| {
            (
                node.first_seen_time.map(|time| time.utc_day()),
                node.last_seen_time.map(|time| time.utc_day()),
            )
        };
        let first = inventory
            .iter()
            .filter_map(|node| seen(node).0)
            .min()
            .unwrap_or_default();
        let last = inventory
            .iter()
            .filter_map(|node| seen(node).1)
            .max()
            .unwrap_or_default();
        inventory.iter().map(seen).map(move |(from, until)| {
            (
                from.filter(|&day| day > first.plus(ABSENT_DAYS)),
                until.filter(|&day| day < last.plus(-ABSENT_DAYS)),
            )
        })
    }

    pub fn find(&self, host: &str) -> Option<usize> {
        self.index
            .get(host)
            .or_else(|| self.index.get(host.split_once('.')?.0))
            .copied()
    }

    fn find_or_add(&mut self, host: &str) -> usize {
        self.find(host).unwrap_or_else(|| {
            self.index.insert(host.into(), self.nodes.len());
            self.nodes.push(MachineNode {
                name: host.into(),
                is_inferred: true,
                ..MachineNode::default()
            });
            self.nodes.len() - 1
        })
    }

    pub fn is_in_use(&self, node: usize, day: Day) -> bool {
        let node = &self.nodes[node];
        let is_valid = node.listed_by.is_empty()
            || node
                .listed_by
                .iter()
                .any(|&kind| self.factors.hardware[kind].is_valid(day));
        is_valid
            && node.first_day.is_none_or(|first| first <= day)
            && node.last_day.is_none_or(|last| day <= last)
    }

    /// Hardware is looked up by node, then by partition, then as a catch-all, then as the default partition's.
    pub fn spec(&self, node: Option<usize>, partition: Option<&str>, day: Day) -> Spec {
        let (all, node) = (&self.factors.hardware, node.map(|node| &self.nodes[node]));
        let valid = || (0..all.len()).filter(|&kind| all[kind].is_valid(day));
        let serves =
            |kind: usize, name: &str| all[kind].partitions.iter().any(|listed| listed == name);
        let by_partition = |name: &str| valid().find(|&kind| serves(kind, name));
        let by_node = || {
            node.into_iter()
                .flat_map(|node| &node.listed_by)
                .copied()
                .filter(|&kind| all[kind].is_valid(day))
        };
        let own = (by_node().find(|&kind| partition.is_some_and(|name| serves(kind, name))))
            .or_else(|| by_node().next())
            .or_else(|| partition?.split(',').find_map(by_partition))
            .or_else(|| {
                node.filter(|_| partition.is_none())?
                    .partitions
                    .iter()
                    .find_map(|name| by_partition(name))
            })
            .or_else(|| {
                valid().find(|&kind| all[kind].partitions.is_empty() && all[kind].nodes.is_none())
            });
        let kind = own.or_else(|| by_partition(self.factors.default_partition.as_deref()?));
        let mut spec = kind.map_or_else(Spec::default, |kind| Spec {
            borrowed: own.is_none(),
            ..all[kind].spec(kind, day)
        });
        // The nodes of an exclusive partition can serve a shared one too.
        spec.exclusive &= kind
            .zip(partition)
            .is_none_or(|(kind, name)| all[kind].partitions.is_empty() || serves(kind, name));
        if let Some(node) = node {
            (spec.cpus, spec.gpus, spec.memory_gb) = (
                spec.cpus.or(node.cpus),
                spec.gpus.or(node.gpus),
                spec.memory_gb.or(node.memory_gb),
            );
        }
        spec
    }

    /// What sreport's totals are priced as.
    pub fn default_spec(&self, day: Day) -> Spec {
        let of_slurm = self
            .partitions
            .iter()
            .find(|partition| partition.is_default == Some(true))
            .map(|partition| &partition.partition);
        let first = self
            .factors
            .hardware
            .iter()
            .find_map(|hardware| hardware.partitions.first());
        let name = self
            .factors
            .default_partition
            .as_ref()
            .or(of_slurm)
            .or(first);
        let node = self
            .nodes
            .iter()
            .position(|node| name.is_none_or(|name| node.partitions.contains(name)));
        self.spec(node, name.map(Text::as_str), day)
    }

    /// `allocations` are the archive's, host by host. Without them a run's load is shared evenly over its nodes.
    pub fn place(&mut self, run: &Job, allocations: &[Allocation], day: Day) -> Placement {
        let (first, partition) = (self.holdings.len(), run.partition.as_deref());
        let hold = |machine: &mut Self, host: &str, cpus: Option<i64>, gpus: Option<i64>| {
            let node = machine.find_or_add(host);
            machine.holdings.push(Holding {
                node,
                cpus: cpus.map(|cpus| cpus as f64),
                gpus: gpus.map(|gpus| gpus as f64),
                node_cpus: None,
            });
        };
        if allocations.is_empty() {
            hostlist::for_each(run.node_list.as_deref().unwrap_or_default(), |host| {
                hold(self, host, None, None)
            });
        }
        allocations
            .iter()
            .for_each(|host| hold(self, &host.host, host.cpus, host.gpus));
        let holdings = first..self.holdings.len();
        let (mut mean, mut idle_watts) = (None::<Spec>, 0.0);
        for at in holdings.clone() {
            let node = &mut self.nodes[self.holdings[at].node];
            node.cpus = node.cpus.or(run.node_cpus.map(|cpus| cpus as f64));
            node.gpus = node.gpus.or(run.node_gpus.map(|gpus| gpus as f64));
            if node.is_inferred || node.partitions.is_empty() {
                partition.inspect(|name| node.join(name));
            }
            let spec = self.spec(Some(self.holdings[at].node), partition, day);
            self.holdings[at].node_cpus = spec.cpus;
            idle_watts += spec.idle_watts.unwrap_or(0.0);
            mean.get_or_insert(spec).blend(&spec, at - first + 1);
        }
        let spec = mean.unwrap_or_else(|| self.spec(None, partition, day));
        let nodes = run
            .nodes
            .filter(|&nodes| nodes > 0)
            .map_or(holdings.len().max(1) as f64, |nodes| nodes as f64);
        let holds_all = run
            .cpus
            .zip(spec.cpus)
            .is_some_and(|(cpus, each)| cpus as f64 >= each * nodes - 1e-6);
        let is_exclusive = |known: &Partition| {
            Some(known.partition.as_str()) == partition
                && known.over_subscribe.as_deref() == Some("EXCLUSIVE")
        };
        let exclusive = run.exclusive == Some(true)
            || spec.exclusive
            || holds_all
            || self.partitions.iter().any(is_exclusive);
        let held = &mut self.holdings[holdings.clone()];
        let is_exact = held.len() == 1 || holds_all || held.iter().all(|host| host.cpus.is_some());
        if holds_all {
            held.iter_mut().for_each(|host| host.cpus = host.node_cpus);
        }
        share_out(held, run.cpus, |host| &mut host.cpus);
        share_out(held, run.gpus, |host| &mut host.gpus);
        let idle_watts = if held.is_empty() {
            nodes * spec.idle_watts.unwrap_or(0.0)
        } else {
            idle_watts
        };
        Placement {
            spec,
            holdings,
            is_exact,
            nodes,
            exclusive,
            idle_watts,
        }
    }
}

/// Makes the hosts' amounts add up to the run's: in proportion if all are known, else evenly.
fn share_out(
    hosts: &mut [Holding],
    total: Option<i64>,
    amount: impl Fn(&mut Holding) -> &mut Option<f64>,
) {
    let Some(total) = total.map(|total| total as f64) else {
        return;
    };
    let sum = hosts
        .iter_mut()
        .map(|host| *amount(host))
        .sum::<Option<f64>>()
        .filter(|&sum| sum > 0.0);
    let even = total / hosts.len() as f64;
    for amount in hosts.iter_mut().map(amount) {
        *amount = Some(amount.zip(sum).map_or(even, |(own, sum)| own * total / sum));
    }
}

impl MachineNode {
    fn join(&mut self, partition: &str) {
        if !self.partitions.iter().any(|known| known == partition) {
            self.partitions.push(partition.into());
        }
    }
}
