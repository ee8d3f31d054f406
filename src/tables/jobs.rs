//! Runs, as sources saw them and as merged, and what the rules say of them.

use super::row::{ASSUMPTIONS, INPUT, row};
use super::{Bounds, Table};
use crate::time::{Day, Time};

row! {
    /// One source's sighting of a run, or the run merged from all of them.
    Job from_dump {
        /// Names one execution of a job: cluster, id and start. Joins all job tables.
        run_id: Text,
        /// Cluster that ran the job.
        cluster: Text,
        /// Slurm's raw job number. Numbers are reused, so join on `run_id`. NULL for an array task whose dump lacks it.
        job_id: Option<i64>,
        /// The id as Slurm prints it, such as `39_1` or `21+0`.
        slurm_id: Text,
        /// The job's name.
        name: Option<Text>,
        /// The owner's login.
        user_name: Option<Text>,
        /// Slurm account, or the archive's project.
        account: Option<Text>,
        /// Partition. A list while the job waits in several.
        partition: Option<Text>,
        /// Quality of service.
        qos: Option<Text>,
        /// Slurm's base state, in capitals. NULL for a job that left the queue without a record.
        state: Option<Text>,
        /// When the job was submitted.
        submit_time: Option<Time>,
        /// When the run started. NULL if it never did, or if no dump has a time for it.
        start_time: Option<Time>,
        /// When the run ended. NULL while it runs.
        end_time: Option<Time>,
        /// True if the dump had no Start, so that `start_time` is End minus Elapsed, or else Submit.
        start_inferred: bool,
        /// From submission to start.
        wait_s: Option<i64>,
        /// Run time, without any time spent suspended. For a runaway, its time limit.
        elapsed_s: Option<i64>,
        /// The time limit. NULL if there is none or it is not known.
        time_limit_s: Option<i64>,
        /// Nodes allocated.
        nodes: Option<i64>,
        /// CPUs allocated, as Slurm counts them: hardware threads.
        cpus: Option<i64>,
        /// The most tasks of any step whose count the dump gives.
        tasks: Option<i64>,
        /// GPUs allocated. A MIG slice counts as one. NULL on a GPU node if Slurm does not record them.
        gpus: Option<i64>,
        /// Whole cards that the run held, where it had MIG slices, shards or an MPS share.
        gpu_cards: Option<f64>,
        /// Memory allocated, over all nodes.
        memory_bytes: Option<i64>,
        /// Memory asked for, as GreenAlgorithms4HPC reads ReqMem: in GB, with K and M as powers of 1000.
        requested_decimal_gb: Option<f64>,
        /// CPU time used (TotalCPU). NULL while the job runs, and if Slurm measured none.
        cpu_used_s: Option<f64>,
        /// True if the run had several nodes and Slurm measured only the first.
        first_node_only: bool,
        /// The largest step's peak memory, over all its tasks. NULL if a parallel step lacks its task count.
        peak_memory_bytes: Option<i64>,
        /// The largest MaxRSS, as GreenAlgorithms4HPC reads it: in GB, with K and M as powers of 1000.
        max_rss_decimal_gb: Option<f64>,
        /// True if a step did not complete.
        step_failed: bool,
        /// As seff: `cpu_used_s` over `cpus` times `elapsed_s`, from 0 to 1.
        cpu_efficiency: Option<f64>,
        /// As seff: `peak_memory_bytes` over `memory_bytes`.
        memory_efficiency: Option<f64>,
        /// Mean use of the job's own CPUs in the archive, from 0 to 1.
        cpu_utilisation: Option<f64>,
        /// Use of the job's GPUs, from 0 to 1. `gpu_utilisation_source` says whether it is a mean or a peak.
        gpu_utilisation: Option<f64>,
        /// Slurm's ConsumedEnergy. What it covers depends on the sensor; use `job_carbon`.
        consumed_energy_j: Option<i64>,
        /// The same counter on the `extern` step.
        extern_energy_j: Option<i64>,
        /// Whether the run had its nodes to itself, where a source says so.
        exclusive: Option<bool>,
        /// CPUs of one node, by the archive's topology.
        node_cpus: Option<i64>,
        /// GPUs of one node, by the archive's topology.
        node_gpus: Option<i64>,
        /// The nodes, as a Slurm host list.
        node_list: Option<Text>,
        /// Working directory.
        work_dir: Option<Text>,
        /// Who saw the run: `archive`, `sacct` or `squeue` (scontrol too), joined by commas.
        sources: Text,
        /// When the job could first start: its begin time had come, and no hold or dependency kept it.
        eligible_time: Option<Time>,
        /// From `eligible_time` to the start: the wait that the cluster caused.
        queued_s: Option<i64>,
        /// The batch script's exit status, the first number of Slurm's ExitCode. NULL until the run ends.
        exit_code: Option<i64>,
        /// The signal that ended it, the second number. 0 for none.
        exit_signal: Option<i64>,
        /// The highest exit status of any step.
        derived_exit_code: Option<i64>,
        /// Slurm's last reason why the job waited or failed.
        reason: Option<Text>,
        /// The node whose failure ended the run.
        failed_node: Option<Text>,
        /// How often the job had been restarted before this run.
        restarts: Option<i64>,
        /// The array that it is a task of.
        array_job_id: Option<i64>,
        /// Its index in that array. NULL for a row that stands for several waiting tasks.
        array_task_id: Option<i64>,
        /// The heterogeneous job that it is a part of.
        het_job_id: Option<i64>,
        /// `node_list` as a list. The view `run_nodes` has a row for each.
        hosts: Option<Vec<Text>>,
        /// The type of its GPUs, or else the only type that its nodes have. Several are joined by commas.
        gpu_type: Option<Text>,
        /// `archive` or `jobstats` for a mean over the run. `gpuutil` is Slurm's peak, and so only an upper bound.
        gpu_utilisation_source: Option<Text>,
        /// Peak GPU memory, summed over its GPUs.
        peak_gpu_memory_bytes: Option<i64>,
        /// Slurm's billing TRES. The charge is this times the run time.
        billing: Option<i64>,
        /// The reservation that it ran in.
        reservation: Option<Text>,
        /// The node features that it asked for.
        constraints: Option<Text>,
        /// Its workload characterization key.
        wckey: Option<Text>,
        /// The owner's comment.
        comment: Option<Text>,
        /// The owner's Unix group.
        group_name: Option<Text>,
        /// True if sacct shows it as running over six hours after its time limit, and squeue does not.
        runaway: bool,
        /// The code that it ran, by the archive's tags, its script or its name. NULL if no pattern matches.
        application: Option<Text>,
        /// True if the dump says that the job has no time limit.
        #[serde(skip)]
        unlimited: bool,
        /// True if `gpus` comes from a TRES list, which has them only where the site tracks them.
        #[serde(skip)]
        gpus_from_tres: bool,
        /// Shards of GPUs held.
        #[serde(skip)]
        gpu_shards: Option<i64>,
        /// The MPS share held.
        #[serde(skip)]
        gpu_mps: Option<i64>,
        /// True if the start may be only that of the dump's window, as `sacct -T` prints it.
        #[serde(skip)]
        start_may_be_cut: bool,
        /// Submit as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_submit: Option<i64>,
        /// Start, in the same way.
        #[serde(skip)]
        written_start: Option<i64>,
        /// End, in the same way.
        #[serde(skip)]
        written_end: Option<i64>,
        /// Eligible, in the same way.
        #[serde(skip)]
        written_eligible: Option<i64>,
        /// True if the dump had no Elapsed, so that `elapsed_s` is End minus Start.
        #[serde(skip)]
        elapsed_inferred: bool,
        /// A fingerprint of the fields that the input had.
        #[serde(skip)]
        form: Option<i64>,
        /// When the snapshot of the queue was taken.
        #[serde(skip)]
        snapshot_time: Option<Time>,
        /// That time as written, in the same way as `written_submit`.
        #[serde(skip)]
        written_snapshot: Option<i64>,
        /// Why the job waits.
        #[serde(skip)]
        queue_reason: Option<Text>,
        /// Jobs that the row stands for: more than one for an array that waits.
        #[serde(skip)]
        queue_tasks: Option<i64>,
    }
}

/// Fields that follow from the others.
const COMPUTED: &[&str] = &[
    "run_id",
    "wait_s",
    "cpu_efficiency",
    "memory_efficiency",
    "array_task_id",
    "het_job_id",
    "hosts",
    "runaway",
];
/// Fields that only the merge needs.
const FOR_MERGE: &[&str] = &[
    "unlimited",
    "gpus_from_tres",
    "gpu_shards",
    "gpu_mps",
    "start_may_be_cut",
];
/// Fields that tell of the input, and not of the run.
const AS_WRITTEN: &[&str] = &[
    "written_submit",
    "written_start",
    "written_end",
    "written_eligible",
    "elapsed_inferred",
    "form",
];
/// Fields that only a row of the queue has.
const OF_QUEUE: &[&str] = &[
    "snapshot_time",
    "written_snapshot",
    "queue_reason",
    "queue_tasks",
];
/// Fields that squeue never gives.
const OF_ACCOUNTING: &[&str] = &[
    "tasks",
    "cpu_used_s",
    "first_node_only",
    "peak_memory_bytes",
    "max_rss_decimal_gb",
    "step_failed",
    "cpu_utilisation",
    "gpu_utilisation",
    "consumed_energy_j",
    "extern_energy_j",
    "gpu_utilisation_source",
    "peak_gpu_memory_bytes",
    "start_may_be_cut",
    "node_cpus",
    "node_gpus",
    "application",
];

/// Rises when `Job` gains a field. The lake is then migrated, and the dumps that still exist are read again.
pub const JOB_VERSION: u32 = 4;

/// The columns that say which job a row is of, and when.
pub const IDS_AND_TIMES: &[&str] = &[
    "job_id",
    "slurm_id",
    "state",
    "submit_time",
    "start_time",
    "end_time",
    "start_inferred",
    "start_may_be_cut",
    "elapsed_s",
];

pub const JOBS: Table<Job> =
    Table::<Job>::new("jobs", "One row for each run, or job that never started.")
        .at_version(JOB_VERSION)
        .without(&[INPUT, ASSUMPTIONS, AS_WRITTEN, OF_QUEUE, FOR_MERGE])
        .bounded(IDS_AND_TIMES, |run| run.run_bounds());

pub const SOURCE_RUNS: Table<Job> = Table::<Job>::new(
    "source_runs",
    "One row for each thing that a dump of sacct or an archived job said of a run, unmerged.",
)
.at_version(JOB_VERSION)
.without(&[COMPUTED, OF_QUEUE])
.bounded(IDS_AND_TIMES, |sighting| sighting.sighting_bounds());

pub const SOURCE_QUEUE: Table<Job> = Table::<Job>::new(
    "source_queue",
    "One row for each row of each dump of squeue or `scontrol show job`.",
)
.at_version(JOB_VERSION)
.without(&[COMPUTED, OF_ACCOUNTING])
.bounded(&["snapshot_time"], |row| {
    Bounds::at(row.snapshot_time.unwrap_or_default())
});

pub const QUEUE_RUNS: Table<Job> = Table::<Job>::new(
    "queue_runs",
    "One row for each run and site day: the best that the queue's snapshots said, unless the next day's first says more.",
)
.at_version(JOB_VERSION)
.without(&[COMPUTED, &["named_cluster", "assumed_zone"], AS_WRITTEN, OF_QUEUE, OF_ACCOUNTING])
.bounded(IDS_AND_TIMES, |sighting| sighting.sighting_bounds());

pub const WAITING_RUNS: Table<Job> = Table::<Job>::new(
    "waiting_runs",
    "One row for each job that was seen waiting or without any time, and that no run of the same day replaces.",
)
.at_version(JOB_VERSION)
.without(&[INPUT, ASSUMPTIONS, AS_WRITTEN, OF_QUEUE, FOR_MERGE])
.bounded(IDS_AND_TIMES, |run| run.run_bounds());

row! {
    Allocation {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// The node.
        host: Text,
        /// Hardware threads held there.
        cpus: Option<i64>,
        /// Accelerators held there.
        gpus: Option<i64>,
        /// The node's cores: `B` if held, else `-`, with a bar between memory domains and two between sockets.
        core_map: Option<Text>,
    }
}

pub const SOURCE_ALLOCATIONS: Table<Allocation> = Table::new(
    "source_allocations",
    "One row for each archived run and node. Slurm's dumps give only `node_list`, which is shared out evenly.",
);

row! {
    Finding {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// The rule's tag.
        tag: Text,
        /// False if the rule was skipped, or failed before its terms.
        evaluated: bool,
        /// The verdict.
        matched: bool,
        /// The rule's `output_scalar`.
        scalar: Option<f64>,
        /// What to tell the owner. Only on a match.
        message: Option<Text>,
        /// Why the rule was skipped.
        reason: Option<Text>,
        /// Why the rule failed.
        error: Option<Text>,
        /// True if the rule has changed since, and the job's series have left the archive.
        outdated: bool,
        /// A fingerprint of the rules that gave the verdict.
        rule_set: i64,
        /// A fingerprint of this one rule, with the parameters that it uses.
        #[serde(skip)]
        rule_hash: Option<i64>,
        /// True if the rule reads a metric.
        #[serde(skip)]
        needs_series: Option<bool>,
    }
}

pub const FINDINGS: Table<Finding> = Table::new(
    "findings",
    "One row for each run and rule. A run that the archive lacks has rows only for the rules that need no metric.",
)
.without(&[&["rule_set", "rule_hash", "needs_series"]]);

pub const SOURCE_FINDINGS: Table<Finding> = Table::new(
    "source_findings",
    "One row for each archived run and rule, as evaluated on the archive alone.",
)
.at_version(2)
.without(&[&["outdated"]]);

row! {
    DailyFinding {
        /// The site's day on which the runs ended.
        day: Day,
        /// Their cluster.
        cluster: Text,
        /// The rule's tag.
        tag: Text,
        /// Their account.
        account: Option<Text>,
        /// Their owner.
        user_name: Option<Text>,
        /// Runs that matched.
        runs: i64,
        /// CPU-hours that they held. A run can match several rules, so do not sum over tags.
        cpu_hours: Option<f64>,
        /// GPU-hours that they held.
        gpu_hours: Option<f64>,
        /// IT energy that they used.
        it_kwh: Option<f64>,
        /// The largest of those runs.
        example_id: Text,
        /// The rule's message for it.
        example_message: Option<Text>,
    }
}

pub const DAILY_FINDINGS: Table<DailyFinding> = Table::<DailyFinding>::new(
    "daily_findings",
    "One row for each site day, cluster, rule, account and user with a match.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));
