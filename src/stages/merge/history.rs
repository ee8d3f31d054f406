//! One cluster's nodes and partitions over time.
//!
//! A value holds from the day on which a dump shows it until a dump shows another. Before the first
//! dump that shows it, the earliest value holds.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::equipment::{Equipment, NodeSize};
use super::inventory::{Inventory, latest_node_forms, latest_partition_forms};
use super::node_groups::{for_each_name, member};
use super::timeline::{Description, Timeline, timeline};
use crate::tables::{Batch, EXCLUSIVE, Node, NodeGroup, Partition};
use crate::text::{self, Text};
use crate::time::Day;

pub struct History {
    pub latest: Inventory,
    /// The rows of `source_nodes` and `source_partitions`.
    pub node_forms: Vec<Node>,
    pub partition_forms: Vec<Partition>,
    earliest: Stock,
    changes: Vec<(Day, Stock)>,
}

/// What the accounts need of the machine on one day.
pub struct Stock {
    /// In the order of the latest inventory's nodes.
    pub nodes: Vec<NodeSize>,
    pub default_partition: Option<Text>,
    pub exclusive_partitions: Vec<Text>,
    pub fingerprint: u64,
    pub equipment: Equipment,
}

impl History {
    pub fn new(
        groups: &[Batch<NodeGroup>],
        partitions: &[Batch<Partition>],
        zone: &TimeZone,
    ) -> Result<Self> {
        let groups = timeline(groups, zone)?;
        let partitions = timeline(partitions, zone)?;
        let node_forms = latest_node_forms(nodes_of(&groups));
        let partition_forms =
            latest_partition_forms(partitions.descriptions.iter().map(partition_of).collect());
        let latest = Inventory::new(node_forms.clone(), partition_forms.clone());

        let days: BTreeSet<Day> = groups
            .days
            .keys()
            .chain(partitions.days.keys())
            .copied()
            .collect();
        let mut replay = Replay::new(&latest, &groups, &partitions);
        for &day in days.iter().rev() {
            replay.undo(day);
        }
        let earliest = replay.stock();
        let mut changes = Vec::new();
        for &day in &days {
            let before = replay.state.clone();
            replay.apply(day);
            if replay.state != before {
                changes.push((day, replay.stock()));
            }
        }
        Ok(Self {
            latest,
            node_forms,
            partition_forms,
            earliest,
            changes,
        })
    }

    pub fn on(&self, day: Day) -> &Stock {
        let since = &self.changes[..self.changes.partition_point(|(first, _)| *first <= day)];
        since.last().map_or(&self.earliest, |(_, stock)| stock)
    }
}

fn nodes_of(groups: &Timeline<NodeGroup<&str>>) -> Vec<Node> {
    let mut nodes = Vec::new();
    for Description { row, first, last } in &groups.descriptions {
        for_each_name(row, |name| {
            nodes.push(Node {
                first_seen_time: *first,
                last_seen_time: *last,
                ..member(row, name)
            });
        });
    }
    nodes
}

fn partition_of(description: &Description<Partition<&str>>) -> Partition {
    let row = &description.row;
    Partition {
        cluster: row.cluster.into(),
        partition: row.partition.into(),
        max_time_s: row.max_time_s,
        unlimited: row.unlimited,
        is_default: row.is_default,
        exclusive: row.exclusive,
        over_subscribe: row.over_subscribe.map(Text::from),
        preempt_mode: row.preempt_mode.map(Text::from),
        node_list: row.node_list.map(Text::from),
        last_seen_time: description.last,
        ..Partition::default()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct PartitionUse {
    is_default: bool,
    is_exclusive: bool,
    /// Whether a dump has said so that can also say otherwise.
    is_exclusive_known: bool,
    time_limit_s: Option<i64>,
}

#[derive(Clone, PartialEq)]
struct State<'r> {
    nodes: Vec<NodeSize<&'r [&'r str], &'r str>>,
    partitions: BTreeMap<&'r str, PartitionUse>,
}

/// Goes through the days, and keeps what is known at the end of each.
struct Replay<'r> {
    latest: &'r Inventory,
    groups: &'r Timeline<NodeGroup<&'r str>>,
    partitions: &'r Timeline<Partition<&'r str>>,
    /// For each description of a group, where its nodes are in `latest`.
    members: Vec<Vec<usize>>,
    state: State<'r>,
}

impl<'r> Replay<'r> {
    fn new(
        latest: &'r Inventory,
        groups: &'r Timeline<NodeGroup<&'r str>>,
        partitions: &'r Timeline<Partition<&'r str>>,
    ) -> Self {
        let members_of = |description: &Description<NodeGroup<&str>>| {
            let mut members = Vec::new();
            for_each_name(&description.row, |name| {
                members.extend(
                    latest
                        .nodes
                        .binary_search_by(|node| node.node.as_str().cmp(name)),
                );
            });
            members
        };
        let state = State {
            nodes: vec![NodeSize::default(); latest.nodes.len()],
            partitions: BTreeMap::new(),
        };
        Self {
            latest,
            groups,
            partitions,
            members: groups.descriptions.iter().map(members_of).collect(),
            state,
        }
    }

    fn apply(&mut self, day: Day) {
        self.groups
            .on(day)
            .for_each(|index| self.describe_nodes(index));
        self.partitions
            .on(day)
            .for_each(|index| self.describe_partition(index));
    }

    /// Applied to all days from the last to the first, this leaves the earliest value of each column.
    fn undo(&mut self, day: Day) {
        self.groups
            .on(day)
            .rev()
            .for_each(|index| self.describe_nodes(index));
        self.partitions
            .on(day)
            .rev()
            .for_each(|index| self.describe_partition(index));
    }

    fn describe_nodes(&mut self, index: usize) {
        let group = &self.groups.descriptions[index].row;
        for &member in &self.members[index] {
            let size = &mut self.state.nodes[member];
            size.cpus = group.cpus.or(size.cpus);
            size.cores = group.cores.or(size.cores);
            size.gpus = group.gpus.or(size.gpus);
            size.gres = group.gres.or(size.gres);
            size.reserved_cpus = group.reserved_cpus.or(size.reserved_cpus);
            size.gpu_shards = group.gpu_shards.or(size.gpu_shards);
            size.gpu_mps = group.gpu_mps.or(size.gpu_mps);
            size.gpus_tracked = group.gpus_tracked.or(size.gpus_tracked);
            size.memory_bytes = group.memory_bytes.or(size.memory_bytes);
            size.partitions = group.partitions.as_deref().or(size.partitions);
        }
    }

    fn describe_partition(&mut self, index: usize) {
        let row = &self.partitions.descriptions[index].row;
        let partition = self.state.partitions.entry(row.partition).or_default();
        if let Some(is_default) = row.is_default {
            partition.is_default = is_default;
        }
        if row.unlimited.is_some() {
            partition.time_limit_s = row.max_time_s;
        }
        if row.says_if_exclusive() {
            partition.is_exclusive = row.exclusive == Some(true);
            partition.is_exclusive_known = true;
        } else if let Some(sharing) = row.over_subscribe {
            let stays_exclusive = partition.is_exclusive && partition.is_exclusive_known;
            partition.is_exclusive = stays_exclusive || sharing == EXCLUSIVE;
            partition.is_exclusive_known = stays_exclusive;
        }
    }

    /// What no dated dump gives comes from the latest inventory, which also has cluster.json.
    fn stock(&self) -> Stock {
        let nodes: Vec<NodeSize> = self
            .state
            .nodes
            .iter()
            .zip(&self.latest.nodes)
            .map(|(dated, latest)| node_size(dated, latest))
            .collect();
        let partitions_that = |holds: fn(&PartitionUse) -> bool| {
            self.state
                .partitions
                .iter()
                .filter(move |(_, used)| holds(used))
                .map(|(name, _)| Text::from(*name))
        };
        let default_partition = partitions_that(|used| used.is_default).next();
        let exclusive_partitions: Vec<Text> = partitions_that(|used| used.is_exclusive).collect();
        let names: Vec<&Text> = self.latest.nodes.iter().map(|node| &node.node).collect();
        let fingerprint =
            text::fingerprint_of(&(&names, &nodes, &default_partition, &exclusive_partitions));
        let limits = self
            .state
            .partitions
            .iter()
            .filter_map(|(&name, used)| Some((name.into(), used.time_limit_s?)));
        let equipment = Equipment::new(names.into_iter().zip(&nodes), limits.collect());
        Stock {
            nodes,
            default_partition,
            exclusive_partitions,
            fingerprint,
            equipment,
        }
    }
}

fn node_size(dated: &NodeSize<&[&str], &str>, latest: &Node) -> NodeSize {
    let partitions = dated
        .partitions
        .map(|names| names.iter().copied().map(Text::from).collect());
    NodeSize {
        cpus: dated.cpus.or(latest.cpus),
        cores: dated.cores.or(latest.cores),
        gpus: dated.gpus.or(latest.gpus),
        gres: dated.gres.map(Text::from).or_else(|| latest.gres.clone()),
        reserved_cpus: dated.reserved_cpus,
        gpu_shards: dated.gpu_shards,
        gpu_mps: dated.gpu_mps,
        gpus_tracked: dated.gpus_tracked,
        memory_bytes: dated.memory_bytes.or(latest.memory_bytes),
        partitions: partitions.or_else(|| latest.partitions.clone()),
    }
}
