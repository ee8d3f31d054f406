//! Nodes, partitions and the queue.

use super::jobs::Job;
use super::row::{ASSUMPTIONS, INPUT, row};
use super::{Bounds, Str, Table};
use crate::time::{Day, Span, Time};

const AS_WRITTEN: &[&str] = &["written_snapshot"];

row! {
    Node {
        /// The cluster.
        cluster: Text,
        /// The name that jobs use.
        node: Text,
        /// The host name, which may be fully qualified.
        hostname: Option<Text>,
        /// Hardware threads.
        cpus: Option<i64>,
        /// Physical cores.
        cores: Option<i64>,
        /// RealMemory.
        memory_bytes: Option<i64>,
        /// The part kept for the system (MemSpecLimit). Only scontrol and slurm.conf give it.
        reserved_memory_bytes: Option<i64>,
        /// GPUs. A MIG slice counts as one.
        gpus: Option<i64>,
        /// The GPUs by type, as in `gpu:v100:2,gpu:a100:4`.
        gres: Option<Text>,
        /// Features, joined by commas.
        features: Option<Text>,
        /// Processor model.
        cpu_model: Option<Text>,
        /// The partitions that hold the node.
        partitions: Option<Vec<Text>>,
        /// When a dump first showed it.
        first_seen_time: Option<Time>,
        /// When a dump last showed it.
        last_seen_time: Option<Time>,
        /// The hardware threads kept for the system, which no job gets (CoreSpecCount or CpuSpecList).
        reserved_cpus: Option<i64>,
        /// The shards into which its GPUs are divided.
        gpu_shards: Option<i64>,
        /// The MPS shares into which they are divided.
        gpu_mps: Option<i64>,
        /// Whether Slurm records which jobs hold its GPUs. It does if AccountingStorageTRES names `gres/gpu`.
        gpus_tracked: Option<bool>,
        /// The snapshot's time as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_snapshot: Option<i64>,
    }
}

pub const NODES: Table<Node> = Table::new("nodes", "One row for each node, as last seen.")
    .at_version(2)
    .without(&[AS_WRITTEN]);

pub const SOURCE_NODES: Table<Node> = Table::new(
    "source_nodes",
    "One row for each node and set of columns that a dump gave for it: the latest.",
)
.at_version(2)
.without(&[AS_WRITTEN]);

row! {
    NodeGroup from_dump {
        /// When the dump was taken. NULL for a cluster.json, which has no date.
        time: Option<Time>,
        /// The cluster.
        cluster: Text,
        /// The nodes, as a Slurm host list. For a group of one, its name.
        node_list: Text,
        /// How many they are.
        nodes: i64,
        /// What follows each node's name in its host name.
        hostname_suffix: Option<Text>,
        /// For a group of one, a host name that does not begin with the node's name.
        hostname: Option<Text>,
        /// As in `nodes`.
        cpus: Option<i64>,
        /// As in `nodes`.
        cores: Option<i64>,
        /// As in `nodes`.
        memory_bytes: Option<i64>,
        /// As in `nodes`.
        reserved_memory_bytes: Option<i64>,
        /// As in `nodes`.
        gpus: Option<i64>,
        /// As in `nodes`.
        gres: Option<Text>,
        /// As in `nodes`.
        features: Option<Text>,
        /// As in `nodes`.
        cpu_model: Option<Text>,
        /// As in `nodes`.
        partitions: Option<Vec<Text>>,
        /// As in `nodes`.
        reserved_cpus: Option<i64>,
        /// As in `nodes`.
        gpu_shards: Option<i64>,
        /// As in `nodes`.
        gpu_mps: Option<i64>,
        /// As in `nodes`.
        gpus_tracked: Option<bool>,
        /// The snapshot's time as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_snapshot: Option<i64>,
    }
}

pub const SOURCE_NODE_GROUPS: Table<NodeGroup> = Table::<NodeGroup>::new(
    "source_node_groups",
    "One row for each dump and group of nodes that it described alike.",
)
.at_version(2)
.bounded(&["time"], |row| Bounds::of_time(row.time.map(Span::at)));

row! {
    Partition from_dump {
        /// The cluster.
        cluster: Text,
        /// The name, without the star of the default partition.
        partition: Text,
        /// The longest time limit allowed. NULL if there is none or it is not known.
        max_time_s: Option<i64>,
        /// True if there is no limit.
        unlimited: Option<bool>,
        /// True for the default partition.
        is_default: Option<bool>,
        /// OverSubscribe, such as `NO` or `FORCE:2`. `EXCLUSIVE` if jobs get whole nodes, however Slurm says so.
        over_subscribe: Option<Text>,
        /// PreemptMode, where a dump gives it.
        preempt_mode: Option<Text>,
        /// Its nodes, as a Slurm host list.
        node_list: Option<Text>,
        /// When a dump last showed it.
        last_seen_time: Option<Time>,
        /// Whether jobs get whole nodes. NULL if only sinfo shows the partition, which from Slurm 26.05 cannot tell.
        exclusive: Option<bool>,
        /// The snapshot's time as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_snapshot: Option<i64>,
    }
}

impl<S> Partition<S> {
    /// Whether `exclusive` is from scontrol or slurm.conf, which can also say that it is not.
    pub fn says_if_exclusive(&self) -> bool {
        self.exclusive.is_some() && self.node_list.is_some()
    }
}

/// `over_subscribe` of a partition whose jobs get whole nodes.
pub const EXCLUSIVE: &str = "EXCLUSIVE";

pub const PARTITIONS: Table<Partition> =
    Table::new("partitions", "One row for each partition, as last seen.")
        .at_version(2)
        .without(&[INPUT, ASSUMPTIONS, AS_WRITTEN]);

pub const SOURCE_PARTITIONS: Table<Partition> = Table::new(
    "source_partitions",
    "One row for each partition and set of columns that a dump gave for it: the latest.",
)
.at_version(2)
.without(&[INPUT, ASSUMPTIONS, AS_WRITTEN]);

pub const SOURCE_PARTITION_STATES: Table<Partition> = Table::<Partition>::new(
    "source_partition_states",
    "One row for each dump and partition that it described.",
)
.at_version(2)
.bounded(&["last_seen_time"], |row| {
    Bounds::of_time(row.last_seen_time.map(Span::at))
});

row! {
    NodeSnapshot from_dump {
        /// When the snapshot was taken.
        time: Time,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// As sinfo's long form, without suffix: `allocated`, `mixed`, `idle`, `draining`, `drained`, `down`, `maint` and so on.
        state: Option<Text>,
        /// False if the node is down, drained, failed, in maintenance or does not respond.
        in_service: bool,
        /// True if it is powered off.
        powered_off: bool,
        /// Why it was taken out of service.
        reason: Option<Text>,
        /// Hardware threads.
        cpus: Option<i64>,
        /// Those held by jobs.
        cpus_allocated: Option<i64>,
        /// GPUs.
        gpus: Option<i64>,
        /// Those held by jobs, whole or in part: GresUsed, else counted from the queue.
        gpus_used: Option<i64>,
        /// Running jobs with a GPU. NULL without a queue snapshot within ten minutes.
        gpu_jobs: Option<i64>,
        /// Running jobs without one.
        cpu_jobs: Option<i64>,
        /// Load average. NULL on a node that is down or silent, where Slurm's figure is stale.
        cpu_load: Option<f64>,
        /// Load over running jobs.
        load_per_job: Option<f64>,
        /// Load over GPUs in use.
        load_per_gpu: Option<f64>,
        /// True if the load passes one of the limits in `[nodes]`.
        overloaded: Option<bool>,
        /// The time from when its reason was set to the snapshot, for a node that is out of service.
        reason_age_s: Option<i64>,
        /// The snapshot's time as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_snapshot: Option<i64>,
    }
}

pub const NODE_SNAPSHOTS: Table<NodeSnapshot> =
    Table::<NodeSnapshot>::new("node_snapshots", "One row for each snapshot and node.")
        .at_version(2)
        .without(&[INPUT, ASSUMPTIONS, AS_WRITTEN])
        .bounded(&["time"], |row| Bounds::at(row.time));

pub const SOURCE_NODE_STATES: Table<NodeSnapshot> = Table::<NodeSnapshot>::new(
    "source_node_states",
    "One row for each snapshot, node and dump, before the queue is joined to it.",
)
.at_version(3)
.without(&[&[
    "gpu_jobs",
    "cpu_jobs",
    "load_per_job",
    "load_per_gpu",
    "overloaded",
]])
.bounded(&["time"], |row| Bounds::at(row.time));

row! {
    QueueRow {
        /// When the snapshot was taken.
        time: Time,
        /// The cluster.
        cluster: Text,
        /// The id as Slurm prints it. NULL in node_usage.awk's format, which has none.
        slurm_id: Option<Text>,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// Jobs that the row stands for: more than one for an array that waits. NULL if the list was cut.
        tasks: Option<i64>,
        /// The job's name.
        name: Option<Text>,
        /// The owner's login.
        user_name: Option<Text>,
        /// The account.
        account: Option<Text>,
        /// Slurm's base state, in capitals.
        state: Option<Text>,
        /// Why the job waits.
        reason: Option<Text>,
        /// Partition, or a list of them.
        partition: Option<Text>,
        /// Nodes held, or asked for.
        nodes: Option<i64>,
        /// CPUs held, or asked for.
        cpus: Option<i64>,
        /// GPUs held, or asked for. NULL if the format cannot show them.
        gpus: Option<i64>,
        /// Run time so far.
        elapsed_s: Option<i64>,
        /// The time limit. NULL if there is none.
        time_limit_s: Option<i64>,
        /// The nodes, as a Slurm host list.
        node_list: Option<Text>,
        /// Working directory.
        work_dir: Option<Text>,
        /// The input that the row was read from.
        path: Text,
        /// The version of that input in which the row was first read.
        stamp: i64,
    }
}

pub const QUEUE_SNAPSHOTS: Table<QueueRow> = Table::<QueueRow>::new(
    "queue_snapshots",
    "One row for each snapshot and row of squeue.",
)
.bounded(&["time"], |row| Bounds::at(row.time));

impl<S: Str> QueueRow<S> {
    /// What `queue_snapshots` shows of a row of `source_queue`.
    pub fn of(job: &Job<S>) -> Self {
        Self {
            time: job.snapshot_time.unwrap_or_default(),
            cluster: job.cluster.clone(),
            slurm_id: Some(job.slurm_id.clone()).filter(|id| !id.is_empty()),
            job_id: job.job_id,
            tasks: job.queue_tasks,
            name: job.name.clone(),
            user_name: job.user_name.clone(),
            account: job.account.clone(),
            state: job.state.clone(),
            reason: job.queue_reason.clone(),
            partition: job.partition.clone(),
            nodes: job.nodes,
            cpus: job.cpus,
            gpus: job.gpus,
            elapsed_s: job.elapsed_s,
            time_limit_s: job.time_limit_s,
            node_list: job.node_list.clone(),
            work_dir: job.work_dir.clone(),
            path: job.path.clone(),
            stamp: job.stamp,
        }
    }
}

row! {
    NodeStateDay {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// Time out of service and powered on. A snapshot holds until the next, and the day's first from midnight, unless a reason's time says better.
        down_hours: f64,
        /// Time powered off.
        off_hours: f64,
        /// The part of those two after the day's last snapshot.
        assumed_hours: f64,
        /// CPUs allocated, times time.
        cpu_hours: Option<f64>,
        /// GPUs in use, times time.
        gpu_hours: Option<f64>,
        /// When the node left service, if it was out in the day's first snapshot and its reason has a time.
        down_since_time: Option<Time>,
    }
}

pub const NODE_STATE_DAYS: Table<NodeStateDay> = Table::<NodeStateDay>::new(
    "node_state_days",
    "One row for each site day and node, from snapshots alone.",
)
.at_version(2)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    NodeLoad {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// The partition of the runs.
        partition: Option<Text>,
        /// CPU-hours that they held there.
        cpu_hours: Option<f64>,
        /// GPU-hours that they held there.
        gpu_hours: Option<f64>,
        /// The node's CPUs, by the archive's topology.
        node_cpus: Option<i64>,
        /// Its GPUs, in the same way.
        node_gpus: Option<i64>,
    }
}

pub const NODE_LOADS: Table<NodeLoad> = Table::<NodeLoad>::new(
    "node_loads",
    "One row for each site day, node and partition with runs, from runs alone.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    NodeDay {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// CPU-hours held by jobs. A run's load is shared over its nodes.
        cpu_hours: Option<f64>,
        /// GPU-hours held by jobs.
        gpu_hours: Option<f64>,
        /// `cpu_hours` over the node's CPUs times the day's hours, from 0 to 1. NULL if its size is not known.
        utilisation: Option<f64>,
        /// The day's length, or on the last day of job records the time up to the newest.
        known_hours: f64,
        /// Time out of service or powered off. NULL without a snapshot or a node event that day.
        down_hours: Option<f64>,
        /// Where the use comes from: `jobs` or `snapshots`.
        source: Text,
    }
}

pub const NODE_DAYS: Table<NodeDay> =
    Table::<NodeDay>::new("node_days", "One row for each site day and node.")
        .bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    PartitionDay {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The partition's nodes, whoever used them. NULL for the whole cluster. Partitions can overlap.
        partition: Option<Text>,
        /// CPU-hours held by jobs.
        allocated_cpu_hours: Option<f64>,
        /// CPU-hours free. On the last day, up to the newest input.
        idle_cpu_hours: Option<f64>,
        /// CPU-hours out of service.
        down_cpu_hours: Option<f64>,
        /// GPU-hours held by jobs.
        allocated_gpu_hours: Option<f64>,
        /// GPU-hours that there were.
        total_gpu_hours: Option<f64>,
        /// Node-hours that there were.
        total_node_hours: Option<f64>,
        /// Where the figures come from: `jobs`, `snapshots` or `sreport`.
        source: Text,
    }
}

pub const PARTITION_DAYS: Table<PartitionDay> = Table::<PartitionDay>::new(
    "partition_days",
    "One row for each site day and partition, and one for the whole cluster.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));
