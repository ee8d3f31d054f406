//! How full each node was, day by day.

use anyhow::Result;
use polars::prelude::*;

use super::frames::{self, frame, frame_of_all, known_sum, left_join, unknown};
use crate::stages::account::{ClusterMonth, Evidence};
use crate::tables::row::row;
use crate::tables::{Batch, Builder, NodeDay};
use crate::time::{Day, Span};

row! {
    /// What a node could have given on a day.
    Capacity {
        /// The site's day.
        day: Day,
        /// The node.
        node: Text,
        /// Its CPUs.
        cpus: Option<f64>,
        /// Its GPUs.
        gpus: Option<f64>,
        /// The day's length.
        hours: f64,
        /// As in `node_days`.
        known_hours: f64,
        /// True if the day has job records.
        has_job_records: bool,
        /// True if the node was part of the cluster.
        is_in_use: bool,
        /// What it held if no run names it: nothing, unless some runs do not say where they ran.
        unheld_hours: Option<f64>,
    }
}

pub struct NodeDays {
    pub rows: Batch<NodeDay>,
    /// The same rows with each node's capacity, for the sums by partition.
    pub(super) with_capacity: DataFrame,
}

pub fn node_days(cluster: &ClusterMonth) -> Result<NodeDays> {
    let capacities = frame(&capacities(cluster)?)?;
    let nodes = left_join(capacities, held_by_runs(cluster)?, &["day", "node"]);
    let nodes = left_join(nodes, seen_in_snapshots(cluster)?, &["day", "node"]);

    let is_held = col("is_held").is_not_null();
    let has_snapshots = col("down_hours").is_not_null();
    let was_free = col("has_job_records").and(col("is_in_use"));
    let by_snapshots = col("has_job_records")
        .not()
        .and(col("cpu_hours").is_not_null());
    let used = |of_snapshots: &str, of_runs: &str| {
        when(by_snapshots.clone())
            .then(col(of_snapshots))
            .when(is_held.clone())
            .then(col(of_runs))
            .otherwise(col("unheld_hours"))
            .alias(of_snapshots)
    };
    let source = when(by_snapshots.clone())
        .then(lit(Evidence::Snapshots.name()))
        .otherwise(lit(Evidence::Jobs.name()));
    let query = nodes
        .filter(is_held.clone().or(has_snapshots).or(was_free))
        .with_columns([
            lit(cluster.records.cluster.as_str()).alias("cluster"),
            used("cpu_hours", "held_cpu_hours"),
            used("gpu_hours", "held_gpu_hours"),
            down_hours().alias("down_hours"),
            source.alias("source"),
        ])
        .with_column((col("cpu_hours") / (col("cpus") * col("hours"))).alias("utilisation"));
    let with_capacity = frames::evaluate(query)?;
    Ok(NodeDays {
        rows: frames::to_batch(&with_capacity)?,
        with_capacity,
    })
}

/// A node's last snapshot is assumed to hold until midnight, but not beyond the newest input.
fn down_hours() -> Expr {
    let least = |a: Expr, b: Expr| when(a.clone().lt(b.clone())).then(a).otherwise(b);
    let unknown_hours = col("hours") - col("known_hours");
    let hours = col("down_hours") + col("off_hours") - least(col("assumed_hours"), unknown_hours);
    when(hours.clone().is_null())
        .then(unknown())
        .when(hours.clone().lt(lit(0.0)))
        .then(lit(0.0))
        .otherwise(least(hours, col("known_hours")))
}

fn capacities(cluster: &ClusterMonth) -> Result<Batch<Capacity>> {
    let machine = cluster.machine();
    let mut by_name: Vec<usize> = (0..cluster.hosts.len()).collect();
    by_name.sort_by_key(|&node| cluster.hosts.name(node));
    let mut rows = Builder::new();
    for (&day, &evidence) in &cluster.days {
        let span = day.span(&cluster.factors.zone);
        let has_job_records = evidence == Evidence::Jobs;
        // Nodes are not idle or down after the newest input, only unknown.
        let newest = cluster.records.covered.last().map(|covered| covered.end);
        let known_until = newest
            .filter(|end| has_job_records && span.contains(end - 1))
            .unwrap_or(span.end);
        let has_unplaced_runs = cluster
            .totals()
            .any(|total| total.day == day && total.has_unplaced_runs);
        for &node in &by_name {
            let spec = machine.spec(&cluster.node(node, day), None, day);
            rows.push(&Capacity {
                day,
                node: cluster.hosts.name(node),
                cpus: spec.cpus,
                gpus: spec.gpus,
                hours: span.hours(),
                known_hours: Span::new(span.start, known_until).hours(),
                has_job_records,
                is_in_use: machine.is_in_use(node, day),
                unheld_hours: (!has_unplaced_runs).then_some(0.0),
            });
        }
    }
    rows.finish()
}

fn held_by_runs(cluster: &ClusterMonth) -> Result<LazyFrame> {
    let loads = frame_of_all(
        &cluster.records.loads,
        &["day", "node", "cpu_hours", "gpu_hours"],
    )?;
    let sums = [
        known_sum("cpu_hours").alias("held_cpu_hours"),
        known_sum("gpu_hours").alias("held_gpu_hours"),
    ];
    Ok(loads
        .group_by_stable(["day", "node"])
        .agg(sums)
        .with_column(lit(true).alias("is_held")))
}

fn seen_in_snapshots(cluster: &ClusterMonth) -> Result<LazyFrame> {
    let columns = [
        "day",
        "node",
        "down_hours",
        "off_hours",
        "assumed_hours",
        "cpu_hours",
        "gpu_hours",
    ];
    frame_of_all(&cluster.records.states, &columns)
}
