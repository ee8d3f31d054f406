//! Sizes a request from the earlier runs of one job name.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Serialize;

use super::System;
use super::request::Request;
use crate::sources::slurm::values::{GIB, MIB};
use crate::tables::Job;
use crate::text::{Text, counted};

const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 200;
/// A run that hit a limit says only that it needed more than that.
const AFTER_A_LIMIT: f64 = 1.5;
/// A request is raised to leave at least this much room above what was used.
const LEAST_MARGIN: f64 = 0.25;
/// The user's request is the largest of this many latest runs.
const RECENT_RUNS: usize = 10;
/// With this many runs, a less even history still shows how long the next may take.
const MANY_RUNS: usize = 10;
const IDLE_GPU_SHARE: f64 = 0.05;

/// The columns of `jobs` that a plan reads.
pub const COLUMNS: &[&str] = &[
    "cluster",
    "name",
    "user_name",
    "account",
    "partition",
    "qos",
    "state",
    "start_time",
    "elapsed_s",
    "time_limit_s",
    "nodes",
    "cpus",
    "tasks",
    "gpus",
    "gpu_type",
    "gpu_utilisation",
    "constraints",
    "memory_bytes",
    "cpu_used_s",
    "first_node_only",
    "peak_memory_bytes",
];

#[derive(Debug, Serialize)]
pub struct Evidence {
    pub runs: usize,
    pub timeouts: usize,
    pub out_of_memory: usize,
    pub margin: f64,
    pub cluster: String,
    pub partition: Option<String>,
    pub longest_min: Option<f64>,
    /// For each node.
    pub peak_memory_mib: Option<f64>,
    pub most_cpus_used: Option<f64>,
    /// What the latest run asked for.
    pub requested_min: Option<f64>,
    pub requested_memory_mib: Option<f64>,
    pub requested_cpus: Option<i64>,
    /// What the runs would have left free with the new request. Negative where it is larger.
    pub saved_cpu_hours: f64,
    pub saved_gib_hours: f64,
    pub saved_limit_hours: f64,
}

pub struct Plan {
    pub request: Request,
    pub evidence: Evidence,
    /// What was kept as it was and why, and what else the runs show.
    pub notes: Vec<String>,
}

/// The runs that a plan rests on, the latest first.
struct History {
    runs: Vec<Job>,
    /// The room above what was used, if the user has chosen it.
    margin: Option<f64>,
}

/// Something that a job is killed for using too much of.
struct Resource {
    used: fn(&Job) -> Option<f64>,
    requested: fn(&Job) -> Option<f64>,
    /// The state of a run that used too much.
    exhausted: &'static str,
    /// Differences of this size say nothing.
    slack: f64,
}

const MINUTES: Resource = Resource {
    used: |run| Some(run.elapsed_s? as f64 / 60.0),
    requested: |run| Some(run.time_limit_s? as f64 / 60.0),
    exhausted: "TIMEOUT",
    slack: 10.0,
};

const MIB_ON_EACH_NODE: Resource = Resource {
    used: |run| mib_on_each_node(run, run.peak_memory_bytes.filter(|_| !run.first_node_only)),
    requested: |run| mib_on_each_node(run, run.memory_bytes),
    exhausted: "OUT_OF_MEMORY",
    slack: 1024.0,
};

fn mib_on_each_node(run: &Job, bytes: Option<i64>) -> Option<f64> {
    Some(bytes? as f64 / MIB as f64 / run.nodes.unwrap_or(1).max(1) as f64)
}

/// `margin` is a share, such as 0.25.
pub fn from_history(name: &str, runs: Vec<Job>, margin: Option<f64>) -> Result<Plan> {
    let history = History {
        runs: usual_runs(name, runs)?,
        margin,
    };
    let latest = &history.runs[0];

    let nodes = latest.nodes.unwrap_or(1).max(1);
    // The program decides its number of ranks, so only the CPUs of each can shrink.
    let tasks = latest
        .tasks
        .filter(|&tasks| tasks >= nodes)
        .or((nodes == 1).then_some(1));
    let cpus = history.cpus().max(nodes);
    let memory_mib = history.amount(
        &MIB_ON_EACH_NODE,
        history
            .safe_amount(&MIB_ON_EACH_NODE)
            .filter(|_| history.is_even()),
    );
    let request = Request {
        job: name.into(),
        system: latest.partition.as_ref().map(ToString::to_string),
        ncores: tasks.map_or(cpus, |tasks| (cpus + tasks - 1) / tasks * tasks),
        nodes,
        runtime_min: history
            .amount(&MINUTES, history.safe_amount(&MINUTES))
            .unwrap_or(1.0)
            .ceil(),
        memory_mib: memory_mib.map(|mib| history.in_round_mib(mib)),
        gpus: latest.gpus.unwrap_or(0),
        options: options(latest),
        tasks,
        reservation: None,
    };
    Ok(Plan {
        evidence: history.evidence(&request),
        notes: history.notes(),
        request,
    })
}

/// A test on another partition or fewer nodes says nothing of the usual run.
fn usual_runs(name: &str, mut runs: Vec<Job>) -> Result<Vec<Job>> {
    runs.retain(|run| {
        matches!(run.state(), "COMPLETED" | "TIMEOUT" | "OUT_OF_MEMORY") && run.elapsed_s > Some(0)
    });
    runs.sort_by_key(|run| std::cmp::Reverse(run.key_time()));
    runs.truncate(MOST_RUNS);
    let shape = |run: &Job| (run.cluster.clone(), run.partition.clone(), run.nodes);
    let count_alike = |one: &Job| runs.iter().filter(|run| shape(run) == shape(one)).count();
    let commonest = runs.iter().rev().max_by_key(|run| count_alike(run));
    if let Some(usual) = commonest
        .filter(|run| count_alike(run) >= LEAST_RUNS)
        .map(shape)
    {
        runs.retain(|run| shape(run) == usual);
    }
    if runs.len() < LEAST_RUNS {
        let mend = if runs.is_empty() {
            "check the name against `sledger jobs`"
        } else {
            "run it a few more times"
        };
        bail!(
            "too few runs: `{name}` has {} that completed or hit a limit, and sizing needs {LEAST_RUNS}\nhelp: {mend}, or use a recipe",
            counted(runs.len(), "run")
        );
    }
    Ok(runs)
}

/// What the latest run asked for beside its size.
fn options(latest: &Job) -> Vec<String> {
    let gpus = latest
        .gpus
        .filter(|&gpus| gpus > 0)
        .map(|gpus| match &latest.gpu_type {
            Some(kind) if !kind.contains(',') => Text::from(format!("{kind}:{gpus}")),
            _ => gpus.to_string().into(),
        });
    let values = [
        ("partition", &latest.partition),
        ("account", &latest.account),
        ("qos", &latest.qos),
        ("constraint", &latest.constraints),
        ("gpus", &gpus),
    ];
    values
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)))
        .collect()
}

impl History {
    fn most(&self, amount: impl Fn(&Job) -> Option<f64>) -> Option<f64> {
        self.runs.iter().filter_map(amount).reduce(f64::max)
    }

    fn least(&self, amount: impl Fn(&Job) -> Option<f64>) -> Option<f64> {
        self.runs.iter().filter_map(amount).reduce(f64::min)
    }

    fn requested(&self, resource: &Resource) -> Option<f64> {
        self.runs
            .iter()
            .take(RECENT_RUNS)
            .filter_map(resource.requested)
            .reduce(f64::max)
    }

    /// What the next run will hardly pass. `None` if the runs are too uneven to say.
    fn safe_amount(&self, resource: &Resource) -> Option<f64> {
        let most = self.most(resource.used)?;
        let spread = (most + resource.slack) / (self.least(resource.used)? + resource.slack);
        let safe = match spread {
            ..=2.0 => 2.0 * most + resource.slack,
            ..=4.0 if self.runs.len() >= MANY_RUNS => 4.0 * most + 3.0 * resource.slack,
            _ => return None,
        };
        Some(self.margin.map_or(safe, |margin| most * (1.0 + margin)))
    }

    /// The safe amount where it is less than the user's request, and otherwise that request, unless it is too tight.
    fn amount(&self, resource: &Resource, safe: Option<f64>) -> Option<f64> {
        let most = self.most(resource.used);
        let requested = self.requested(resource);
        let chosen = match (safe, requested) {
            (Some(safe), Some(requested)) if self.margin.is_none() => {
                safe.min(requested).max(most? * (1.0 + LEAST_MARGIN))
            }
            (Some(safe), _) => safe,
            (None, Some(requested)) => requested,
            (None, None) => 4.0 * most? + 3.0 * resource.slack,
        };
        let limit_of_exhausted = |run: &Job| {
            let limit = (resource.requested)(run).or((resource.used)(run));
            limit.filter(|_| run.state() == resource.exhausted)
        };
        let after_limit = self
            .most(limit_of_exhausted)
            .map_or(0.0, |limit| limit * AFTER_A_LIMIT);
        Some(chosen.max(after_limit))
    }

    /// Whether the runs took about the same time.
    fn is_even(&self) -> bool {
        self.safe_amount(&MINUTES).is_some()
    }

    fn in_round_mib(&self, mib: f64) -> i64 {
        let is_kept = Some(mib) == self.requested(&MIB_ON_EACH_NODE);
        let step = if is_kept { 1.0 } else { 64.0 };
        ((mib / step).ceil().max(1.0) * step) as i64
    }

    fn most_cpus_used(&self) -> Option<f64> {
        self.most(|run| {
            let is_measured = run.state() == "COMPLETED" && !run.first_node_only;
            Some(run.cpu_used_s.filter(|&used| used > 0.0 && is_measured)? / run.elapsed_s? as f64)
        })
    }

    fn cpus(&self) -> i64 {
        let held = self.most(|run| Some(run.cpus? as f64)).unwrap_or(1.0);
        let room = 1.0 + self.margin.unwrap_or(LEAST_MARGIN);
        let needed = self
            .most_cpus_used()
            .filter(|_| self.is_even())
            .map(|used| (used * room).ceil());
        needed.map_or(held, |needed| needed.min(held)) as i64
    }

    fn notes(&self) -> Vec<String> {
        let range = |resource: &Resource| {
            Some(format!(
                "{:.0} to {:.0}",
                self.least(resource.used)?.ceil(),
                self.most(resource.used)?.ceil()
            ))
        };
        let mut notes = Vec::from_iter(self.note_of_owners());
        if let Some(range) = range(&MINUTES).filter(|_| !self.is_even()) {
            notes.push(format!("the runs took {range} minutes, which is too uneven to size from, so the request is not cut: it starts from the largest of the last {RECENT_RUNS} runs"));
        } else if let Some(range) =
            range(&MIB_ON_EACH_NODE).filter(|_| self.safe_amount(&MIB_ON_EACH_NODE).is_none())
        {
            notes.push(format!("the runs used {range} MiB a node, which is too uneven to size from, so the memory is not cut"));
        }
        if self.runs.iter().any(|run| run.state() == MINUTES.exhausted) {
            notes.push(format!("a run that timed out may need any time more, so the request is at least {AFTER_A_LIMIT} times its limit"));
        }
        if let Some(share) = self
            .most(|run| run.gpu_utilisation)
            .filter(|&share| share < IDLE_GPU_SHARE)
        {
            notes.push(format!(
                "the GPUs stayed idle in every measured run (at most {:.0} % use); check that the program uses them, or leave them out",
                100.0 * share
            ));
        }
        notes
    }

    fn note_of_owners(&self) -> Option<String> {
        let owners: BTreeSet<&Text> = self.runs.iter().flat_map(|run| &run.user_name).collect();
        (owners.len() > 1).then(|| {
            format!(
                "these are the runs of {} users; give `--user` to size from your own",
                owners.len()
            )
        })
    }

    fn evidence(&self, request: &Request) -> Evidence {
        let latest = &self.runs[0];
        let runs_in = |state: &str| self.runs.iter().filter(|run| run.state() == state).count();
        let sum =
            |amount: &dyn Fn(&Job) -> Option<f64>| self.runs.iter().filter_map(amount).sum::<f64>();
        let memory_bytes = request.memory_mib.map(|mib| mib * MIB * request.nodes);
        Evidence {
            runs: self.runs.len(),
            timeouts: runs_in("TIMEOUT"),
            out_of_memory: runs_in("OUT_OF_MEMORY"),
            margin: self.margin.unwrap_or(1.0),
            cluster: latest.cluster.to_string(),
            partition: request.system.clone(),
            longest_min: self.most(MINUTES.used),
            peak_memory_mib: self.most(MIB_ON_EACH_NODE.used),
            most_cpus_used: self.most_cpus_used(),
            requested_min: (MINUTES.requested)(latest),
            requested_memory_mib: (MIB_ON_EACH_NODE.requested)(latest),
            requested_cpus: latest.cpus,
            saved_cpu_hours: sum(&|run| run.hours_of(Some(run.cpus? - request.ncores))),
            saved_gib_hours: sum(&|run| run.hours_of(Some(run.memory_bytes? - memory_bytes?)))
                / GIB as f64,
            saved_limit_hours: sum(&|run| Some((MINUTES.requested)(run)? - request.runtime_min))
                / 60.0,
        }
    }
}

impl Plan {
    /// Cuts the request to what its partition allows.
    pub fn fit_into(&mut self, system: &System) {
        let request = &mut self.request;
        if let Some(most) = system
            .max_runtime
            .filter(|&most| request.runtime_min > most)
        {
            self.notes.push(format!(
                "the runs call for {} minutes, and the partition allows {most}; write checkpoints",
                request.runtime_min
            ));
            request.runtime_min = most;
        }
        let node_mib = system.memory.map(|gb| (gb * 1024.0) as i64);
        if let Some(most) = node_mib.filter(|&most| request.memory_mib > Some(most)) {
            self.notes.push(format!(
                "the runs call for more memory than the {most} MiB of the partition's smallest node"
            ));
            request.memory_mib = Some(most);
        }
    }
}
