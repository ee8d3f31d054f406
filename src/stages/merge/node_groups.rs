//! Nodes that a dump describes alike, kept as one row. A snapshot then costs a few rows, and not one for each node.

use indexmap::IndexMap;

use crate::sources::slurm::values::hostlist;
use crate::tables::{Node, NodeGroup};
use crate::text::Text;

pub fn group_nodes(nodes: &[Node]) -> Vec<NodeGroup> {
    let mut alike = IndexMap::<_, Vec<&Node>, rustc_hash::FxBuildHasher>::default();
    for node in nodes {
        let sizes = [
            node.cpus,
            node.cores,
            node.memory_bytes,
            node.reserved_memory_bytes,
            node.gpus,
            node.reserved_cpus,
            node.gpu_shards,
            node.gpu_mps,
        ];
        let texts = [&node.gres, &node.features, &node.cpu_model];
        let own_name = stands_alone(node).then_some(&node.node);
        let key = (
            node.last_seen_time,
            &node.cluster,
            sizes,
            texts,
            node.gpus_tracked,
            &node.partitions,
            hostname_suffix(node),
            own_name,
        );
        alike.entry(key).or_default().push(node);
    }
    alike.values().map(|members| group_of(members)).collect()
}

fn hostname_suffix(node: &Node) -> Option<&str> {
    node.hostname.as_deref()?.strip_prefix(node.node.as_str())
}

/// Whether a host list and a suffix could not give the node's names back.
fn stands_alone(node: &Node) -> bool {
    let is_plain = node
        .node
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let has_own_hostname = node.hostname.is_some() && hostname_suffix(node).is_none();
    !is_plain || hostlist::len(&node.node) != Ok(1) || has_own_hostname
}

fn group_of(members: &[&Node]) -> NodeGroup {
    let first = members[0];
    let mut names: Vec<&str> = members.iter().map(|node| node.node.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let suffix = hostname_suffix(first);
    NodeGroup {
        time: first.last_seen_time,
        cluster: first.cluster.clone(),
        nodes: names.len() as i64,
        node_list: if let [only] = names[..] {
            only.into()
        } else {
            hostlist::compress(names).into()
        },
        hostname_suffix: suffix.map(Text::from),
        hostname: first.hostname.clone().filter(|_| suffix.is_none()),
        cpus: first.cpus,
        cores: first.cores,
        memory_bytes: first.memory_bytes,
        reserved_memory_bytes: first.reserved_memory_bytes,
        gpus: first.gpus,
        reserved_cpus: first.reserved_cpus,
        gpu_shards: first.gpu_shards,
        gpu_mps: first.gpu_mps,
        gpus_tracked: first.gpus_tracked,
        gres: first.gres.clone(),
        features: first.features.clone(),
        cpu_model: first.cpu_model.clone(),
        partitions: first.partitions.clone(),
        written_snapshot: first.written_snapshot,
        ..NodeGroup::default()
    }
}

pub fn for_each_name(group: &NodeGroup<&str>, mut visit: impl FnMut(&str)) {
    if group.nodes == 1 {
        visit(group.node_list);
    } else {
        hostlist::for_each(group.node_list, visit);
    }
}

/// One of the group's nodes, without its times.
pub fn member(group: &NodeGroup<&str>, name: &str) -> Node {
    let with_suffix = group
        .hostname_suffix
        .map(|suffix| Text::from(name) + suffix);
    Node {
        cluster: group.cluster.into(),
        node: name.into(),
        hostname: with_suffix.or(group.hostname.map(Text::from)),
        cpus: group.cpus,
        cores: group.cores,
        memory_bytes: group.memory_bytes,
        reserved_memory_bytes: group.reserved_memory_bytes,
        gpus: group.gpus,
        reserved_cpus: group.reserved_cpus,
        gpu_shards: group.gpu_shards,
        gpu_mps: group.gpu_mps,
        gpus_tracked: group.gpus_tracked,
        gres: group.gres.map(Text::from),
        features: group.features.map(Text::from),
        cpu_model: group.cpu_model.map(Text::from),
        partitions: group
            .partitions
            .as_ref()
            .map(|names| names.iter().copied().map(Text::from).collect()),
        ..Node::default()
    }
}
