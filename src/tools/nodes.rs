//! The state of each node at one moment, with the jobs that it runs.

use anyhow::{Result, bail};

use crate::sources::slurm::Rows;
use crate::stages::merge::{self, Inventory};
use crate::stages::summarise::{self, LoadLimits, Queue};
use crate::tables::{Batch, NodeSnapshot, QueueRow};
use crate::time::{Span, Time};

/// The newest snapshot of the nodes in the order of its dump, joined with the queue nearest to it.
///
/// `saw_queue` tells an empty queue from an unknown one.
pub fn newest_states(
    mut rows: Rows,
    saw_queue: bool,
    limits: LoadLimits,
) -> Result<Vec<NodeSnapshot>> {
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
