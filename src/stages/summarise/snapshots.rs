//! Snapshots of the nodes, joined to the queue of the same moment.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use polars::prelude::*;

use super::frames::{collect, frame, left_join, unknown};
use super::load_limits::LoadLimits;
use crate::sources::slurm::values::hostlist;
use crate::tables::row::row;
use crate::tables::{Batch, Builder, Node, NodeSnapshot, QueueRow};
use crate::time::Time;

/// The most by which a dump of the queue and one of the nodes may differ in time and be one snapshot.
pub const PAIRING_SECONDS: i64 = 600;

row! {
    /// A running job on one of its nodes, at the time of a snapshot of the nodes.
    Presence {
        /// The time of that snapshot.
        time: Time,
        /// The node.
        node: Text,
        /// 1 for a job with a GPU.
        gpu_jobs: i64,
        /// 1 for a job without one.
        cpu_jobs: i64,
        /// Its GPUs, shared evenly over its nodes.
        queued_gpus: i64,
    }
}

/// One cluster's snapshots of the queue.
pub struct Queue<'a> {
    rows: &'a Batch<QueueRow>,
    moments: BTreeMap<Time, Range<usize>>,
}

impl<'a> Queue<'a> {
    /// `rows` are in order of time. `times` also holds those of queues that were empty.
    pub fn new(rows: &'a Batch<QueueRow>, times: &[Time]) -> Result<Self> {
        let mut moments: BTreeMap<Time, Range<usize>> = BTreeMap::new();
        let mut has_running = BTreeSet::new();
        let mut names_nodes = BTreeSet::new();
        for (index, row) in rows
            .select(&["time", "state", "node_list"])?
            .views()
            .enumerate()
        {
            moments.entry(row.time).or_insert(index..index).end = index + 1;
            if row.state == Some("RUNNING") {
                has_running.insert(row.time);
            }
            if row.node_list.is_some() {
                names_nodes.insert(row.time);
            }
        }
        for &time in times {
            moments.entry(time).or_default();
        }
        // A queue that does not say where its jobs run would make every node look empty.
        moments.retain(|time, _| names_nodes.contains(time) || !has_running.contains(time));
        Ok(Self { rows, moments })
    }

    fn nearest(&self, time: Time) -> Option<Range<usize>> {
        let near = self
            .moments
            .range(Time(time.0 - PAIRING_SECONDS)..=Time(time.0 + PAIRING_SECONDS));
        near.min_by_key(|(other, _)| (other.0 - time.0).abs())
            .map(|(_, rows)| rows.clone())
    }

    fn add_presences(&self, rows: Range<usize>, time: Time, presences: &mut Builder<Presence>) {
        let rows: Vec<_> = rows.map(|row| self.rows.view(row)).collect();
        // Rows without an id repeat those with one, if a moment has both.
        let has_ids = rows.iter().any(|row| row.slurm_id.is_some());
        for row in rows
            .iter()
            .filter(|row| row.state == Some("RUNNING") && row.slurm_id.is_some() == has_ids)
        {
            let hosts = row.node_list.and_then(hostlist::expand).unwrap_or_default();
            let count = hosts.len() as i64;
            let gpus = row.gpus.unwrap_or(0);
            for (index, host) in (0..).zip(&hosts) {
                presences.push(&Presence {
                    time,
                    node: host.as_str(),
                    gpu_jobs: i64::from(gpus > 0),
                    cpu_jobs: i64::from(gpus == 0),
                    queued_gpus: gpus / count + i64::from(index < gpus % count),
                });
            }
        }
    }
}

/// The rows of `node_snapshots`. `sizes` gives a node the CPUs and GPUs that its snapshot lacks.
pub fn join_queue(
    states: &Batch<NodeSnapshot>,
    queue: &Queue,
    sizes: &Batch<Node>,
    limits: LoadLimits,
) -> Result<Batch<NodeSnapshot>> {
    let Running {
        times_with_queue,
        jobs_by_node,
    } = queue.running_at(states)?;
    let sizes = frame(&sizes.select(&["node", "cpus", "gpus"])?)?.select([
        col("node"),
        col("cpus").alias("usual_cpus"),
        col("gpus").alias("usual_gpus"),
    ]);

    let snapshots = left_join(frame(&states.select(OF_SINFO)?)?, sizes, &["node"]);
    let snapshots = left_join(snapshots, times_with_queue, &["time"]);
    let snapshots = left_join(snapshots, jobs_by_node, &["time", "node"]);
    let load_per = |count: Expr| {
        when(count.clone().gt(lit(0)))
            .then(col("cpu_load") / count.cast(DataType::Float64))
            .otherwise(unknown())
    };
    let query = snapshots
        .with_columns([
            col("cpus").fill_null(col("usual_cpus")),
            col("gpus").fill_null(col("usual_gpus")),
            col("gpu_jobs").fill_null(col("without_jobs")),
            col("cpu_jobs").fill_null(col("without_jobs")),
            col("gpus_used")
                .fill_null(col("queued_gpus"))
                .fill_null(col("without_jobs")),
        ])
        .with_columns([
            load_per(col("gpu_jobs") + col("cpu_jobs")).alias("load_per_job"),
            load_per(col("gpus_used")).alias("load_per_gpu"),
        ])
        .with_column(limits.any_passed().alias("overloaded"));
    collect(query)
}

const OF_SINFO: &[&str] = &[
    "time",
    "cluster",
    "node",
    "state",
    "in_service",
    "powered_off",
    "reason",
    "cpus",
    "cpus_allocated",
    "gpus",
    "gpus_used",
    "cpu_load",
    "reason_age_s",
];

/// What the queue showed at the times of the nodes' snapshots.
struct Running {
    times_with_queue: LazyFrame,
    jobs_by_node: LazyFrame,
}

impl Queue<'_> {
    fn running_at(&self, states: &Batch<NodeSnapshot>) -> Result<Running> {
        let times: BTreeSet<Time> = states
            .select(&["time"])?
            .views()
            .map(|state| state.time)
            .collect();
        let mut presences = Builder::new();
        let mut times_with_queue = Vec::new();
        for time in times {
            if let Some(rows) = self.nearest(time) {
                self.add_presences(rows, time, &mut presences);
                times_with_queue.push(time.0);
            }
        }
        Ok(Running {
            times_with_queue: df!("time" => times_with_queue)?
                .lazy()
                .with_column(lit(0_i64).alias("without_jobs")),
            jobs_by_node: frame(&presences.finish()?)?
                .group_by_stable(["time", "node"])
                .agg([
                    col("gpu_jobs").sum(),
                    col("cpu_jobs").sum(),
                    col("queued_gpus").sum(),
                ]),
        })
    }
}
