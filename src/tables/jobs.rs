//! Runs, as sources saw them and as merged, and what the rules say of them.

use super::{Day, Span, Table, Text, Time, day_reach};

row! {
    /// One source's sighting of a run, or the run merged from all of them.
    Job {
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
        /// Slurm's base state, in capitals.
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
        /// Run time, without any time spent suspended.
        elapsed_s: Option<i64>,
        /// The time limit. NULL if there is none or it is not known.
        time_limit_s: Option<i64>,
        /// Nodes allocated.
        nodes: Option<i64>,
        /// CPUs allocated, as Slurm counts them: hardware threads.
        cpus: Option<i64>,
        /// The most tasks of any step whose count the dump gives.
        tasks: Option<i64>,
        /// GPUs allocated. A MIG slice counts as one.
        gpus: Option<i64>,
        /// Whole cards that the GPUs amount to, where some are MIG slices.
        gpu_cards: Option<f64>,
        /// Memory allocated, over all nodes.
        memory_bytes: Option<i64>,
        /// Memory asked for, as GreenAlgorithms4HPC reads ReqMem: in GB, with K and M as powers of 1000.
        requested_decimal_gb: Option<f64>,
        /// CPU time used (TotalCPU). NULL while the job runs.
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
        /// Mean use of the job's GPUs in the archive, from 0 to 1.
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
        /// The input that the row was read from.
        path: Text,
        /// Tells apart the versions of that input, and the settings that it was read with.
        stamp: i64,
    }
}

pub const JOBS: Table<Job> = Table::new("jobs", "One row for each run, or job that never started.")
    .without(&[
        "gpu_cards",
        "requested_decimal_gb",
        "max_rss_decimal_gb",
        "step_failed",
        "extern_energy_j",
        "node_cpus",
        "node_gpus",
        "path",
        "stamp",
    ])
    .reach(Job::reach);

pub const SOURCE_RUNS: Table<Job> = Table::new(
    "source_runs",
    "One row for each run and source that saw it, unmerged. Of squeue's sightings, the best.",
)
.without(&["run_id", "wait_s", "cpu_efficiency", "memory_efficiency"])
.reach(Job::reach);

impl Job {
    pub const ARCHIVE: &'static str = "archive";
    pub const SACCT: &'static str = "sacct";
    pub const SQUEUE: &'static str = "squeue";

    pub fn state(&self) -> &str {
        self.state.as_deref().unwrap_or_default()
    }

    pub fn is_pending(&self) -> bool {
        self.state() == "PENDING"
            || (self.state.is_none() && !self.ran() && self.end_time.is_none())
    }

    pub fn is_final(&self) -> bool {
        match self.state.as_deref() {
            Some(state) => !matches!(state, "PENDING" | "RUNNING" | "SUSPENDED"),
            None => self.end_time.is_some(),
        }
    }

    /// Whether the job held resources, even if no dump says when.
    pub fn ran(&self) -> bool {
        self.start_time.is_some() || self.elapsed_s.is_some_and(|seconds| seconds > 0)
    }

    /// The time in the run's key.
    pub fn key_time(&self) -> Option<Time> {
        self.start_time.or(self.submit_time).or(self.end_time)
    }

    /// When the run held its resources. One that still runs counts up to Start + Elapsed.
    pub fn span(&self) -> Option<Span> {
        let start = self.start_time?.0;
        let least = start + self.elapsed_s.unwrap_or(0);
        Some(Span::new(
            start,
            self.end_time.map_or(least, |end| end.0.max(start)),
        ))
    }

    pub fn reach(&self) -> Option<Span> {
        self.span().or(self.key_time().map(Span::at))
    }

    pub fn hours(&self) -> Option<f64> {
        self.elapsed_s.map(|seconds| seconds as f64 / 3600.0)
    }

    /// The hours for which the run held `count` things.
    pub fn hours_of(&self, count: Option<i64>) -> Option<f64> {
        Some(self.hours()? * count? as f64)
    }

    /// The run's name, if `time` is the start that names it.
    pub fn run_id_at(&self, time: Option<Time>) -> Text {
        use compact_str::ToCompactString;
        let mut id = self.cluster.clone();
        id.push('/');
        match self.job_id {
            Some(number) => id.push_str(&number.to_compact_string()),
            None => id.push_str(&self.slurm_id),
        }
        if let Some(time) = time {
            id.push('/');
            id.push_str(&time.0.to_compact_string());
        }
        id
    }
}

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
        /// True if the rules have changed since, and the job has left the archive.
        outdated: bool,
        /// A fingerprint of the rules that gave the verdict.
        rule_set: i64,
    }
}

pub const FINDINGS: Table<Finding> = Table::new(
    "findings",
    "One row for each run and rule. A run that the archive lacks has rows only for the rules that need no metric.",
)
.without(&["rule_set"]);

pub const SOURCE_FINDINGS: Table<Finding> = Table::new(
    "source_findings",
    "One row for each archived run and rule, as evaluated on the archive alone.",
)
.without(&["outdated"]);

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

pub const DAILY_FINDINGS: Table<DailyFinding> = Table::new(
    "daily_findings",
    "One row for each site day, cluster, rule, account and user with a match.",
)
.reach(|row| day_reach(row.day));
