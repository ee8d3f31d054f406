//! The state of each node at one moment, with the jobs that it runs.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::dumps::{Dumps, LIVE, away_from_slurm};
use crate::sources::slurm::Kind;
use crate::sources::slurm::command::requests;
use crate::stages::merge::{self, Inventory};
use crate::stages::summarise::{self, LoadLimits, Queue};
use crate::tables::{Batch, NodeSnapshot, QueueRow};
use crate::time::{Span, Time};

/// The dumps at `paths`, or else what Slurm says now.
pub fn gather(paths: &[PathBuf]) -> Result<Dumps> {
    let mut dumps = Dumps::at(paths)?;
    if paths.is_empty() {
        let version = LIVE.version().map_err(away_from_slurm)?;
        dumps.ask(&requests::node_states(&version))?;
        dumps.ask(&requests::queue(None))?;
    }
    Ok(dumps)
}

/// The newest snapshot of the nodes in the order of its dump, joined with the queue nearest to it.
pub fn newest_states(dumps: Dumps, limits: LoadLimits) -> Result<Vec<NodeSnapshot>> {
    // An empty queue is not an unknown one.
    let saw_queue = dumps.has(Kind::Squeue);
    let mut rows = dumps.into_rows();
    let moments = rows
        .node_states
        .iter()
        .map(|state| (state.time, state.cluster.clone()));
    let Some((time, cluster)) = moments.max() else {
        bail!(
            "these dumps give no node's state\nhelp: add a dump of `sinfo -N -O NodeList,StateLong,CPUsState,CPUsLoad,Gres,GresUsed`"
        );
    };
    rows.node_states
        .retain(|state| state.time == time && state.cluster == cluster);
    rows.nodes.retain(|node| node.cluster == cluster);
    rows.queue.retain(|row| row.cluster == cluster);

    let sizes = Batch::of(&Inventory::new(rows.nodes, Vec::new()).nodes)?;
    let queue_rows = Batch::of(&nearest_queue(rows.queue, time))?;
    let queue = Queue::new(&queue_rows, saw_queue.then_some(time).as_slice())?;
    let states = [Batch::of(&rows.node_states)?];
    let mut nodes = Vec::new();
    for merged in merge::node_states(&states, Span::new(time.0, time.0 + 1))? {
        nodes.extend(summarise::join_queue(&merged, &queue, &sizes, limits)?.owned_rows());
    }
    nodes.sort_by_cached_key(|node| {
        rows.node_states
            .iter()
            .position(|state| state.node == node.node)
    });
    Ok(nodes)
}

/// Dumps that are given together are shown together, so its rows are dated at `time`.
fn nearest_queue(mut queue: Vec<QueueRow>, time: Time) -> Vec<QueueRow> {
    let times = queue.iter().map(|row| row.time);
    let nearest = times.min_by_key(|other| (other.0 - time.0).abs());
    queue.retain(|row| Some(row.time) == nearest);
    for row in &mut queue {
        row.time = time;
    }
    queue
}
