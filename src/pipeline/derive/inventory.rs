//! `nodes` and `partitions`, and each cluster's history of them.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::Draft;
use crate::pipeline::corrections::{Corrections, read_all};
use crate::stages::merge::History;
use crate::tables::*;
use crate::text::Text;

/// Returns each cluster's history, in the order of `clusters`.
pub fn run(
    runner: &mut Runner,
    clusters: &BTreeSet<Text>,
    corrections: &Corrections,
    zone: &TimeZone,
) -> Result<Vec<History>> {
    let lake = &*runner.draft;
    let mut histories = Vec::new();
    let mut keys = Vec::new();
    for cluster in clusters {
        let groups = corrections.files(lake, &SOURCE_NODE_GROUPS, cluster);
        let partitions = corrections.files(lake, &SOURCE_PARTITION_STATES, cluster);
        keys.push(Stage::Inventory.key(&(&groups, &partitions)));
        let groups = read_all(lake, &SOURCE_NODE_GROUPS, &groups, cluster)?;
        let partitions = read_all(lake, &SOURCE_PARTITION_STATES, &partitions, cluster)?;
        histories.push(History::new(&groups, &partitions, zone)?);
    }
    let plan = |((cluster, history), key): ((&Text, _), u64)| Task {
        id: TaskId::new(Stage::Inventory, cluster, "all"),
        key,
        bytes: 0,
        work: history,
    };
    let tasks = clusters
        .iter()
        .zip(&histories)
        .zip(keys)
        .map(plan)
        .collect();
    runner.run(Stage::Inventory, tasks, write_latest)?;
    Ok(histories)
}

fn write_latest(draft: &Draft, task: &Task<&History>) -> Result<Output> {
    let history = task.work;
    let part = &task.id.part;
    let mut output = Output::default();
    output.write_rows(draft, &NODES, part, &history.latest.nodes)?;
    output.write_rows(draft, &PARTITIONS, part, &history.latest.partitions)?;
    output.write_rows(draft, &SOURCE_NODES, part, &history.node_forms)?;
    output.write_rows(draft, &SOURCE_PARTITIONS, part, &history.partition_forms)?;
    Ok(output)
}
