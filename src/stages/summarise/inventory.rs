//! Nodes and partitions as last seen. Dumps show different columns, so each column takes its own latest value.

use std::collections::BTreeMap;

use crate::sources::slurm::values::hostlist;
use crate::tables::{Node, Partition};
use crate::text::Text;

#[derive(Default)]
pub struct Inventory {
    /// Both are in order of cluster and name.
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
}

/// Of the rows with one key keeps the latest. Rows of one time are told apart by content, never by order.
fn latest<R: std::fmt::Debug + PartialEq, K: Ord, T: Ord>(
    rows: Vec<R>,
    key: impl Fn(&R) -> K,
    time: impl Fn(&R) -> T,
    join: impl Fn(&mut R, R),
) -> Vec<R> {
    let mut kept = BTreeMap::new();
    for mut row in rows {
        let key = key(&row);
        if let Some(mut other) = kept.remove(&key) {
            let by_content = || {
                if other == row {
                    std::cmp::Ordering::Equal
                } else {
                    format!("{other:?}").cmp(&format!("{row:?}"))
                }
            };
            if time(&other).cmp(&time(&row)).then_with(by_content).is_gt() {
                std::mem::swap(&mut row, &mut other);
            }
            join(&mut row, other);
        }
        kept.insert(key, row);
    }
    kept.into_values().collect()
}

fn first_seen(newer: &mut Node, older: &Node) {
    newer.first_seen_time = newer
        .first_seen_time
        .into_iter()
        .chain(older.first_seen_time)
        .min();
}

/// Keeps, for each node and set of columns, the latest row.
pub fn reduce_nodes(rows: Vec<Node>) -> Vec<Node> {
    let key = |node: &Node| {
        let counts = [
            node.cpus,
            node.cores,
            node.memory_bytes,
            node.reserved_memory_bytes,
            node.gpus,
        ]
        .map(|count| count.is_some());
        let texts =
            [&node.hostname, &node.gres, &node.features, &node.cpu_model].map(Option::is_some);
        (
            node.cluster.clone(),
            node.node.clone(),
            counts,
            texts,
            node.partitions.is_some(),
        )
    };
    latest(
        rows,
        key,
        |node| node.last_seen_time,
        |newer, older| first_seen(newer, &older),
    )
}

pub fn reduce_partitions(rows: Vec<Partition>) -> Vec<Partition> {
    let key = |one: &Partition| {
        let texts = [&one.over_subscribe, &one.preempt_mode].map(Option::is_some);
        (
            one.cluster.clone(),
            one.partition.clone(),
            one.unlimited.is_some(),
            one.is_default.is_some(),
            texts,
        )
    };
    latest(rows, key, |one| one.last_seen_time, |_, _| ())
}

impl Inventory {
    pub fn new(nodes: Vec<Node>, partitions: Vec<Partition>) -> Self {
        let (mut nodes, mut partitions) = (reduce_nodes(nodes), reduce_partitions(partitions));
        nodes.sort_by_key(|node| node.last_seen_time);
        partitions.sort_by_key(|one| one.last_seen_time);
        let mut nodes = latest(
            nodes,
            |node| (node.cluster.clone(), node.node.clone()),
            |node| node.last_seen_time,
            |node, older| {
                first_seen(node, &older);
                node.hostname = node.hostname.take().or(older.hostname);
                node.cpus = node.cpus.or(older.cpus);
                node.cores = node.cores.or(older.cores);
                node.memory_bytes = node.memory_bytes.or(older.memory_bytes);
                node.reserved_memory_bytes =
                    node.reserved_memory_bytes.or(older.reserved_memory_bytes);
                node.gpus = node.gpus.or(older.gpus);
                node.gres = node.gres.take().or(older.gres);
                node.features = node.features.take().or(older.features);
                node.cpu_model = node.cpu_model.take().or(older.cpu_model);
                node.partitions = node.partitions.take().or(older.partitions);
            },
        );
        let mut partitions = latest(
            partitions,
            |one| (one.cluster.clone(), one.partition.clone()),
            |one| one.last_seen_time,
            |one, older| {
                if one.unlimited.is_none() {
                    (one.unlimited, one.max_time_s) = (older.unlimited, older.max_time_s);
                }
                one.is_default = one.is_default.or(older.is_default);
                one.over_subscribe = one.over_subscribe.take().or(older.over_subscribe);
                one.preempt_mode = one.preempt_mode.take().or(older.preempt_mode);
                one.node_list = one.node_list.take().or(older.node_list);
            },
        );
        // slurm.conf lists the nodes of each partition, where sinfo lists the partitions of each node.
        let unplaced: Vec<bool> = nodes.iter().map(|node| node.partitions.is_none()).collect();
        for one in &partitions {
            hostlist::for_each(one.node_list.as_deref().unwrap_or_default(), |host| {
                let found = nodes.binary_search_by(|node| {
                    (node.cluster.as_str(), node.node.as_str()).cmp(&(&one.cluster, host))
                });
                if let Some(at) = found.ok().filter(|&at| unplaced[at]) {
                    nodes[at]
                        .partitions
                        .get_or_insert_default()
                        .push(one.partition.clone());
                }
            });
        }
        for one in &mut partitions {
            let is_member = |node: &&Node| {
                node.cluster == one.cluster
                    && node
                        .partitions
                        .iter()
                        .flatten()
                        .any(|name| *name == one.partition)
            };
            let members = hostlist::compress(
                nodes
                    .iter()
                    .filter(is_member)
                    .map(|node| node.node.as_str()),
            );
            one.node_list = Some(Text::from(members))
                .filter(|list| !list.is_empty())
                .or(one.node_list.take());
        }
        Self { nodes, partitions }
    }

    pub fn of(&self, cluster: &str) -> (&[Node], &[Partition]) {
        fn within<'a, R>(rows: &'a [R], cluster: &str, of: fn(&R) -> &str) -> &'a [R] {
            &rows[rows.partition_point(|row| of(row) < cluster)
                ..rows.partition_point(|row| of(row) <= cluster)]
        }
        (
            within(&self.nodes, cluster, |node| &node.cluster),
            within(&self.partitions, cluster, |one| &one.cluster),
        )
    }
}
