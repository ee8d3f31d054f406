//! Snapshots of the nodes, joined to the queue of the same moment, and summed into hours.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use polars::prelude::*;
use serde::{Deserialize, Serialize};

use super::frames::{self, collect, frame, frame_of_all, known_sum, left_join, unknown};
use crate::sources::slurm::values::hostlist;
use crate::tables::row::row;
use crate::tables::{Batch, Builder, Node, NodeSnapshot, NodeStateDay, QueueRow};
use crate::time::{Day, HOUR, Span, Time};

/// The most by which a dump of the queue and one of the nodes may differ in time and be one snapshot.
pub const PAIRING_SECONDS: i64 = 600;

/// A full node's load hovers around its CPUs. Above this multiple of them it is crowded.
const CROWDED: f64 = 1.05;
/// A node is overloaded above this load, or the nearest to it that lies within these multiples of its CPUs.
const HIGH_LOAD: f64 = 100.0;
const LEAST_OVERLOAD: f64 = 1.25;
const MOST_OVERLOAD: f64 = 2.0;

/// Loads above which a node is overloaded. The first two count only on a crowded node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoadLimits {
    pub load_per_job: f64,
    pub load_per_gpu: f64,
    /// Without it, a node's load is compared with its CPUs.
    pub load: Option<f64>,
}

impl Default for LoadLimits {
    fn default() -> Self {
        Self {
            load_per_job: 14.0,
            load_per_gpu: 20.0,
            load: None,
        }
    }
}

impl LoadLimits {
    /// The same test as [`Self::passed`], on a frame. NULL where the load is not known.
    fn any_passed(&self) -> Expr {
        let is_over = |column: &str, limit: Expr| col(column).gt(limit).fill_null(false);
        let times_cpus = |factor: f64| col("cpus").cast(DataType::Float64) * lit(factor);
        let is_crowded = is_over("cpu_load", times_cpus(CROWDED));
        let by_jobs = is_over("load_per_job", lit(self.load_per_job))
            .or(is_over("load_per_gpu", lit(self.load_per_gpu)));
        let by_load = match self.load {
            Some(limit) => col("cpu_load").gt(lit(limit)),
            None => col("cpu_load")
                .gt(lit(HIGH_LOAD))
                .and(is_over("cpu_load", times_cpus(LEAST_OVERLOAD)).or(col("cpus").is_null()))
                .or(is_over("cpu_load", times_cpus(MOST_OVERLOAD))),
        };
        let passed = by_load.or(is_crowded.and(by_jobs));
        when(col("cpu_load").is_null())
            .then(unknown())
            .otherwise(passed)
    }

    /// Whether the load, the load a job and the load a GPU are past their limits.
    pub fn passed(&self, node: &NodeSnapshot) -> [bool; 3] {
        let cpus = node.cpus.map(|cpus| cpus as f64);
        let is_crowded = cpus.is_some_and(|cpus| node.cpu_load > Some(CROWDED * cpus));
        let by_size = cpus.map_or(HIGH_LOAD, |cpus| {
            HIGH_LOAD
                .max(LEAST_OVERLOAD * cpus)
                .min(MOST_OVERLOAD * cpus)
        });
        [
            node.cpu_load > Some(self.load.unwrap_or(by_size)),
            is_crowded && node.load_per_job > Some(self.load_per_job),
            is_crowded && node.load_per_gpu > Some(self.load_per_gpu),
        ]
    }
}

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
    let times: BTreeSet<Time> = states
        .select(&["time"])?
        .views()
        .map(|state| state.time)
        .collect();
    let mut presences = Builder::new();
    let mut times_with_queue = Vec::new();
    for time in times {
        if let Some(rows) = queue.nearest(time) {
            queue.add_presences(rows, time, &mut presences);
            times_with_queue.push(time.0);
        }
    }
    let has_queue = df!("time" => times_with_queue)?
        .lazy()
        .with_column(lit(0_i64).alias("without_jobs"));
    let running = frame(&presences.finish()?)?
        .group_by_stable(["time", "node"])
        .agg([
            col("gpu_jobs").sum(),
            col("cpu_jobs").sum(),
            col("queued_gpus").sum(),
        ]);
    let sizes = frame(&sizes.select(&["node", "cpus", "gpus"])?)?.select([
        col("node"),
        col("cpus").alias("usual_cpus"),
        col("gpus").alias("usual_gpus"),
    ]);

    let snapshots = left_join(frame(&states.select(OF_SINFO)?)?, sizes, &["node"]);
    let snapshots = left_join(snapshots, has_queue, &["time"]);
    let snapshots = left_join(snapshots, running, &["time", "node"]);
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

/// A day's snapshots as hours. Each holds until the node's next one, and its first holds from midnight.
/// A node that is down has been so since its reason was set, where that lies after the snapshot before.
pub fn state_days(
    snapshots: &[Batch<NodeSnapshot>],
    cluster: &str,
    day: Day,
    span: Span,
) -> Result<Batch<NodeStateDay>> {
    let columns = [
        "time",
        "node",
        "in_service",
        "powered_off",
        "cpus_allocated",
        "gpus_used",
        "reason_age_s",
    ];
    let hours_between =
        |start: Expr, end: Expr| (end - start).cast(DataType::Float64) / lit(HOUR as f64);
    let is_down = col("in_service").not().and(col("powered_off").not());
    let before = |column: Expr| column.shift(lit(1)).over(["node"]);
    let down_since = col("time") - col("reason_age_s");
    let earliest = before(col("time"))?.fill_null(lit(span.start));
    let is_newly_down = is_down
        .clone()
        .and(before(is_down.clone())?.fill_null(false).not());
    let from = when(
        is_newly_down
            .and(down_since.clone().gt(earliest))
            .fill_null(false),
    )
    .then(down_since.clone())
    .when(before(col("time"))?.is_null())
    .then(lit(span.start))
    .otherwise(col("time"));
    let until = col("from")
        .shift(lit(-1))
        .over(["node"])?
        .fill_null(lit(span.end));
    let during = |amount: Expr| amount.cast(DataType::Float64) * col("hours");
    let is_out = col("in_service").not().or(col("powered_off"));
    let until_midnight = hours_between(col("time"), lit(span.end));

    let query = frame_of_all(snapshots, &columns)?
        .with_column(from.alias("from"))
        .with_column(hours_between(col("from"), until).alias("hours"))
        .select([
            col("node"),
            during(is_down).alias("down_hours"),
            during(col("powered_off")).alias("off_hours"),
            (is_out.cast(DataType::Float64) * until_midnight).alias("assumed_hours"),
            during(col("cpus_allocated")).alias("cpu_hours"),
            during(col("gpus_used")).alias("gpu_hours"),
            down_since.alias("down_since_time"),
        ])
        .group_by_stable(["node"])
        .agg([
            col("down_hours").sum(),
            col("off_hours").sum(),
            col("assumed_hours").last(),
            col("down_since_time").first(),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
        ])
        .with_columns([frames::day(day).alias("day"), lit(cluster).alias("cluster")]);
    collect(query)
}
