//! What the snapshots of some days say of each node.

use anyhow::Result;
use polars::prelude::*;

use crate::lake::Lake;
use crate::stages::health::Sickness;
use crate::stages::summarise::frames::{collect, frame, frame_of_all};
use crate::tables::row::row;
use crate::tables::{Batch, NODE_FINDINGS, NODE_SNAPSHOTS, NodeFinding};
use crate::time::Span;

row! {
    NodeStatus {
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// Snapshots that show it.
        snapshots: i64,
        /// Those in which it was overloaded.
        overloaded: i64,
        /// Its highest load.
        cpu_load: Option<f64>,
        /// Its state in the last snapshot.
        state: Option<Text>,
        /// Whether it was in service then.
        in_service: bool,
        /// Why it was not.
        reason: Option<Text>,
    }
}

const OF_SNAPSHOT: &[&str] = &[
    "cluster",
    "node",
    "overloaded",
    "cpu_load",
    "state",
    "in_service",
    "reason",
];

fn by_node(rows: LazyFrame, snapshots: Expr) -> LazyFrame {
    rows.group_by_stable(["cluster", "node"]).agg([
        snapshots.alias("snapshots"),
        col("overloaded").sum(),
        col("cpu_load").max(),
        col("state").last(),
        col("in_service").last(),
        col("reason").last(),
    ])
}

/// Day by day first, so that memory follows one day's snapshots.
pub fn node_statuses(lake: &Lake, span: Span) -> Result<Vec<NodeStatus>> {
    let mut days: Vec<Batch<NodeStatus>> = Vec::new();
    for file in lake
        .files(NODE_SNAPSHOTS.name)
        .filter(|file| file.touches(span))
    {
        days.push(collect(by_node(
            frame(&lake.columns(&NODE_SNAPSHOTS, file, OF_SNAPSHOT)?)?,
            len(),
        ))?);
    }
    let days = frame_of_all(&days, &[OF_SNAPSHOT, &["snapshots"]].concat())?;
    Ok(
        collect::<NodeStatus>(by_node(days, col("snapshots").sum()))?
            .owned_rows()
            .collect(),
    )
}

/// The episodes that overlap `span`: the most urgent kind first, and of one kind the latest.
pub fn sick_nodes(lake: &Lake, span: Span) -> Result<Vec<NodeFinding>> {
    let mut findings = lake.read(&NODE_FINDINGS, |file| file.touches(span))?;
    findings.retain(|finding| finding.span().touches(span));
    findings.sort_by_key(|finding| {
        (
            Sickness::tagged(&finding.tag),
            std::cmp::Reverse(finding.end_time),
        )
    });
    Ok(findings)
}
