//! Snapshots of the nodes, joined to the queue of the same moment.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::sources::slurm::values::hostlist;
use crate::stages::account::known_sum;
use crate::tables::{Node, NodeSnapshot, NodeStateDay, QueueRow};
use crate::text::Text;
use crate::time::{Day, Span, Time};

/// The most by which a dump of the queue and one of the nodes may differ in time and be one snapshot.
pub const PAIRING_SECONDS: i64 = 600;

/// Loads above which a node is overloaded. The first two count only while the load is above the node's threads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoadLimits {
    pub load_per_job: f64,
    pub load_per_gpu: f64,
    pub load: f64,
}

impl Default for LoadLimits {
    fn default() -> Self {
        Self {
            load_per_job: 14.0,
            load_per_gpu: 20.0,
            load: 100.0,
        }
    }
}

impl LoadLimits {
    /// Whether the load, the load a job and the load a GPU are past their limits.
    pub fn passed(&self, node: &NodeSnapshot) -> [bool; 3] {
        let is_crowded = node
            .cpu_load
            .zip(node.cpus)
            .is_some_and(|(load, cpus)| load > cpus as f64);
        [
            node.cpu_load > Some(self.load),
            is_crowded && node.load_per_job > Some(self.load_per_job),
            is_crowded && node.load_per_gpu > Some(self.load_per_gpu),
        ]
    }
}

#[derive(Clone, Copy, Default)]
struct Running {
    gpu_jobs: i64,
    cpu_jobs: i64,
    gpus: i64,
}

fn running_by_node(queue: &[&QueueRow]) -> FxHashMap<Text, Running> {
    // Rows without an id repeat those with one, if a moment has both.
    let has_ids = queue.iter().any(|row| row.slurm_id.is_some());
    let mut nodes = FxHashMap::<Text, Running>::default();
    for row in queue
        .iter()
        .filter(|row| row.state.as_deref() == Some("RUNNING") && row.slurm_id.is_some() == has_ids)
    {
        let hosts = row
            .node_list
            .as_deref()
            .and_then(hostlist::expand)
            .unwrap_or_default();
        let (gpus, count) = (row.gpus.unwrap_or(0), hosts.len() as i64);
        for (index, host) in (0..).zip(hosts) {
            let node = nodes.entry(host).or_default();
            node.gpus += gpus / count + i64::from(index < gpus % count);
            *(if gpus > 0 {
                &mut node.gpu_jobs
            } else {
                &mut node.cpu_jobs
            }) += 1;
        }
    }
    nodes
}

/// One row for each time and node of one cluster. `queue_times` also holds the times of queues that were empty.
pub fn join_queue(
    mut states: Vec<NodeSnapshot>,
    queue: &[QueueRow],
    queue_times: &[Time],
    inventory: &[Node],
    limits: LoadLimits,
) -> Vec<NodeSnapshot> {
    states.sort_by(|a, b| {
        (
            a.time,
            &a.node,
            b.cpus_allocated,
            b.gpus_used,
            &b.state,
            &b.reason,
        )
            .cmp(&(
                b.time,
                &b.node,
                a.cpus_allocated,
                a.gpus_used,
                &a.state,
                &a.reason,
            ))
    });
    states.dedup_by(|other, kept| {
        let is_same = (other.time, &other.node) == (kept.time, &kept.node);
        if is_same {
            (kept.cpus, kept.gpus, kept.gpus_used) = (
                kept.cpus.or(other.cpus),
                kept.gpus.or(other.gpus),
                kept.gpus_used.or(other.gpus_used),
            );
            (kept.cpu_load, kept.reason) = (
                kept.cpu_load.or(other.cpu_load),
                kept.reason.take().or(other.reason.take()),
            );
        }
        is_same
    });
    let mut queues: BTreeMap<Time, Vec<&QueueRow>> =
        queue_times.iter().map(|&time| (time, Vec::new())).collect();
    queue
        .iter()
        .for_each(|row| queues.entry(row.time).or_default().push(row));
    // A queue that does not say where its jobs run would make every node look empty.
    queues.retain(|_, rows| {
        rows.iter()
            .all(|row| row.state.as_deref() != Some("RUNNING"))
            || rows.iter().any(|row| row.node_list.is_some())
    });
    for snapshot in states.chunk_by_mut(|a, b| a.time == b.time) {
        let time = snapshot[0].time.0;
        let nearest = queues
            .range(Time(time - PAIRING_SECONDS)..=Time(time + PAIRING_SECONDS))
            .min_by_key(|(other, _)| (other.0 - time).abs());
        let running = nearest.map(|(_, rows)| running_by_node(rows));
        for node in snapshot {
            if let Ok(known) = inventory.binary_search_by(|known| known.node.cmp(&node.node)) {
                (node.cpus, node.gpus) = (
                    node.cpus.or(inventory[known].cpus),
                    node.gpus.or(inventory[known].gpus),
                );
            }
            let jobs = running
                .as_ref()
                .map(|running| running.get(&node.node).copied().unwrap_or_default());
            (node.gpu_jobs, node.cpu_jobs) =
                jobs.map(|jobs| (jobs.gpu_jobs, jobs.cpu_jobs)).unzip();
            node.gpus_used = node.gpus_used.or(jobs.map(|jobs| jobs.gpus));
            let load = node.cpu_load;
            let per = |count: Option<i64>| Some(load? / count.filter(|&count| count > 0)? as f64);
            (node.load_per_job, node.load_per_gpu) = (
                per(jobs.map(|jobs| jobs.gpu_jobs + jobs.cpu_jobs)),
                per(node.gpus_used),
            );
            node.overloaded = load.map(|_| limits.passed(node).contains(&true));
        }
    }
    states
}

/// A day's snapshots as hours. Each holds until the node's next one, and its first holds from midnight.
pub fn state_days(snapshots: &[NodeSnapshot], day: Day, span: Span) -> Vec<NodeStateDay> {
    let mut by_node = BTreeMap::<&Text, Vec<&NodeSnapshot>>::new();
    snapshots
        .iter()
        .for_each(|snapshot| by_node.entry(&snapshot.node).or_default().push(snapshot));
    let summarise = |seen: Vec<&NodeSnapshot>| {
        let edge = |index: usize| {
            if index == 0 {
                span.start
            } else {
                seen.get(index).map_or(span.end, |snapshot| snapshot.time.0)
            }
        };
        let hours = |amount: fn(&NodeSnapshot) -> Option<i64>| {
            known_sum(seen.iter().enumerate().map(|(index, snapshot)| {
                Some(amount(snapshot)? as f64 * Span::new(edge(index), edge(index + 1)).hours())
            }))
        };
        NodeStateDay {
            day,
            cluster: seen[0].cluster.clone(),
            node: seen[0].node.clone(),
            down_hours: hours(|node| Some((!node.in_service && !node.powered_off).into()))
                .unwrap_or(0.0),
            off_hours: hours(|node| Some(node.powered_off.into())).unwrap_or(0.0),
            assumed_hours: seen
                .last()
                .filter(|last| !last.in_service || last.powered_off)
                .map_or(0.0, |last| Span::new(last.time.0, span.end).hours()),
            cpu_hours: hours(|node| node.cpus_allocated),
            gpu_hours: hours(|node| node.gpus_used),
        }
    };
    by_node.into_values().map(summarise).collect()
}
