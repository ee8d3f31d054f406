//! Nodes and partitions as last seen. Dumps show different columns, so each column takes its own latest value.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::sources::slurm::values::hostlist;
use crate::tables::{EXCLUSIVE, Node, Partition};
use crate::text;
use crate::time::Time;

#[derive(Default)]
pub struct Inventory {
    /// Both are in order of cluster and name.
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
}

impl Inventory {
    pub fn new(nodes: Vec<Node>, partitions: Vec<Partition>) -> Self {
        let node_key = |node: &Node| (node.cluster.clone(), node.node.clone());
        let partition_key = |one: &Partition| (one.cluster.clone(), one.partition.clone());
        let mut inventory = Self {
            nodes: fold_by_time(
                latest_node_forms(nodes),
                node_key,
                |node| node.last_seen_time,
                fill_node,
            ),
            partitions: fold_by_time(
                latest_partition_forms(partitions),
                partition_key,
                |one| one.last_seen_time,
                fill_partition,
            ),
        };
        inventory.give_nodes_their_partitions();
        inventory.give_partitions_their_nodes();
        inventory
    }

    /// slurm.conf lists the nodes of each partition, where sinfo lists the partitions of each node.
    fn give_nodes_their_partitions(&mut self) {
        let is_unplaced: Vec<bool> = self
            .nodes
            .iter()
            .map(|node| node.partitions.is_none())
            .collect();
        for one in &self.partitions {
            hostlist::for_each(one.node_list.as_deref().unwrap_or_default(), |host| {
                let wanted = (one.cluster.as_str(), host);
                let found = self.nodes.binary_search_by(|node| {
                    (node.cluster.as_str(), node.node.as_str()).cmp(&wanted)
                });
                if let Some(at) = found.ok().filter(|&at| is_unplaced[at]) {
                    self.nodes[at]
                        .partitions
                        .get_or_insert_default()
                        .push(one.partition.clone());
                }
            });
        }
    }

    fn give_partitions_their_nodes(&mut self) {
        for one in &mut self.partitions {
            let is_member = |node: &&Node| {
                node.cluster == one.cluster
                    && node
                        .partitions
                        .iter()
                        .flatten()
                        .any(|name| *name == one.partition)
            };
            let members = hostlist::compress(
                self.nodes
                    .iter()
                    .filter(is_member)
                    .map(|node| node.node.as_str()),
            );
            if !members.is_empty() {
                one.node_list = Some(members.into());
            }
        }
    }
}

/// The latest row for each key. `fill` gives it what it should keep of each earlier one.
fn fold_by_time<R: Serialize, K: Ord>(
    rows: Vec<R>,
    key: impl Fn(&R) -> K,
    time: impl Fn(&R) -> Option<Time>,
    fill: impl Fn(&mut R, R),
) -> Vec<R> {
    let mut by_key = BTreeMap::<K, Vec<R>>::new();
    for row in rows {
        by_key.entry(key(&row)).or_default().push(row);
    }
    let latest = |mut rows: Vec<R>| {
        // Rows of one time are told apart by content, never by the order in which they were read.
        rows.sort_by(|a, b| {
            time(a)
                .cmp(&time(b))
                .then_with(|| text::fingerprint_of(a).cmp(&text::fingerprint_of(b)))
        });
        rows.into_iter().reduce(|earlier, mut later| {
            fill(&mut later, earlier);
            later
        })
    };
    by_key.into_values().filter_map(latest).collect()
}

fn keep_first_seen(later: &mut Node, earlier: &Node) {
    later.first_seen_time = later
        .first_seen_time
        .into_iter()
        .chain(earlier.first_seen_time)
        .min();
}

/// The latest row for each node and set of columns.
pub fn latest_node_forms(rows: Vec<Node>) -> Vec<Node> {
    let form = |node: &Node| {
        let undated = Node {
            first_seen_time: None,
            last_seen_time: None,
            written_snapshot: None,
            ..node.clone()
        };
        (
            node.cluster.clone(),
            node.node.clone(),
            undated.known_fields(),
        )
    };
    fold_by_time(
        rows,
        form,
        |node| node.last_seen_time,
        |later, earlier| keep_first_seen(later, &earlier),
    )
}

/// The latest row for each partition and set of columns.
pub fn latest_partition_forms(rows: Vec<Partition>) -> Vec<Partition> {
    let form = |one: &Partition| {
        let texts = [&one.over_subscribe, &one.preempt_mode].map(Option::is_some);
        let present = (
            one.unlimited.is_some(),
            one.is_default.is_some(),
            texts,
            one.exclusive.is_some(),
        );
        (one.cluster.clone(), one.partition.clone(), present)
    };
    fold_by_time(rows, form, |one| one.last_seen_time, |_, _| ())
}

fn fill_node(node: &mut Node, earlier: Node) {
    keep_first_seen(node, &earlier);
    node.fill_unknown(&earlier);
}

fn fill_partition(one: &mut Partition, earlier: Partition) {
    if one.unlimited.is_none() {
        one.unlimited = earlier.unlimited;
        one.max_time_s = earlier.max_time_s;
    }
    // From Slurm 26.05, sinfo shows a partition of whole nodes as any other.
    if one.exclusive.is_none() && earlier.says_if_exclusive() {
        one.exclusive = earlier.exclusive;
        if earlier.exclusive == Some(true) {
            one.over_subscribe = Some(EXCLUSIVE.into());
        }
    }
    one.is_default = one.is_default.or(earlier.is_default);
    one.over_subscribe = one.over_subscribe.take().or(earlier.over_subscribe);
    one.preempt_mode = one.preempt_mode.take().or(earlier.preempt_mode);
    one.node_list = one.node_list.take().or(earlier.node_list);
}
