//! Sizes a request from the earlier runs of one job name.

use anyhow::{Result, bail};
use serde::Serialize;

use super::Request;
use crate::sources::slurm::values::{GIB, MIB};
use crate::tables::Job;
use crate::text::counted;

const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 200;
/// A run that hit a limit says only that it needed more than that.
const AFTER_A_LIMIT: f64 = 1.5;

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

/// `margin` is a share, such as 0.25.
pub fn from_history(name: &str, mut runs: Vec<Job>, margin: f64) -> Result<(Request, Evidence)> {
    runs.retain(|run| {
        matches!(run.state(), "COMPLETED" | "TIMEOUT" | "OUT_OF_MEMORY") && run.elapsed_s > Some(0)
    });
    runs.sort_by_key(|run| std::cmp::Reverse(run.key_time()));
    runs.truncate(MOST_RUNS);
    // A test on another partition or fewer nodes says nothing of the usual run.
    let shape = |run: &Job| (run.cluster.clone(), run.partition.clone(), run.nodes);
    let usual = runs
        .iter()
        .rev()
        .map(shape)
        .max_by_key(|one| runs.iter().filter(|run| shape(run) == *one).count());
    let alike = runs.iter().filter(|run| Some(shape(run)) == usual).count();
    runs.retain(|run| alike < LEAST_RUNS || Some(shape(run)) == usual);
    if runs.len() < LEAST_RUNS {
        bail!(
            "too few runs: `{name}` has {} that completed or hit a limit, and sizing needs {LEAST_RUNS}\nhelp: run it a few more times, or use a recipe",
            counted(runs.len(), "run")
        );
    }
    let (latest, room) = (&runs[0], 1.0 + margin);
    let most = |state: &str, amount: &dyn Fn(&Job) -> Option<f64>| {
        runs.iter()
            .filter(|run| state.is_empty() || run.state() == state)
            .filter_map(amount)
            .reduce(f64::max)
    };
    let on_each_node = |run: &Job, bytes: Option<i64>| {
        Some(bytes? as f64 / MIB as f64 / run.nodes.unwrap_or(1).max(1) as f64)
    };
    let pushed = |used: Option<f64>, limit: Option<f64>| {
        used.map(|used| used * room)
            .into_iter()
            .chain(limit.map(|limit| limit * room.max(AFTER_A_LIMIT)))
            .reduce(f64::max)
    };
    let longest_min = most("", &|run| Some(run.elapsed_s? as f64 / 60.0));
    let runtime = pushed(
        longest_min,
        most("TIMEOUT", &|run| {
            Some(run.time_limit_s.max(run.elapsed_s)? as f64 / 60.0)
        }),
    );
    let peak_memory_mib = most("", &|run| {
        on_each_node(run, run.peak_memory_bytes.filter(|_| !run.first_node_only))
    });
    let requested_memory_mib = on_each_node(latest, latest.memory_bytes);
    let memory = pushed(
        peak_memory_mib,
        most("OUT_OF_MEMORY", &|run| on_each_node(run, run.memory_bytes)),
    )
    .or(requested_memory_mib);
    let most_cpus_used = most("COMPLETED", &|run| {
        Some(
            run.cpu_used_s
                .filter(|&used| used > 0.0 && !run.first_node_only)?
                / run.elapsed_s? as f64,
        )
    });
    let (nodes, held) = (
        latest.nodes.unwrap_or(1).max(1),
        most("", &|run| Some(run.cpus? as f64)).unwrap_or(1.0),
    );
    let ncores =
        (most_cpus_used.map_or(held, |used| (used * room).ceil().min(held)) as i64).max(nodes);
    // The program decides its number of ranks, so only the CPUs of each can shrink.
    let tasks = latest
        .tasks
        .filter(|&tasks| tasks >= nodes)
        .or((nodes == 1).then_some(1));
    let ncores = tasks.map_or(ncores, |tasks| (ncores + tasks - 1) / tasks * tasks);
    let gpus = latest.gpus.unwrap_or(0);
    let request = Request {
        job: name.into(),
        system: latest.partition.as_ref().map(ToString::to_string),
        ncores,
        nodes,
        runtime_min: runtime.unwrap_or(1.0).ceil(),
        memory_mib: memory.map(|mib| (mib / 64.0).ceil().max(1.0) as i64 * 64),
        gpus,
        options: latest
            .partition
            .iter()
            .map(|name| format!("--partition={name}"))
            .chain((gpus > 0).then(|| format!("--gpus={gpus}")))
            .collect(),
        tasks,
        reservation: None,
    };
    let saved = |amount: &dyn Fn(&Job) -> Option<f64>| runs.iter().filter_map(amount).sum::<f64>();
    let evidence = Evidence {
        runs: runs.len(),
        timeouts: runs.iter().filter(|run| run.state() == "TIMEOUT").count(),
        out_of_memory: runs
            .iter()
            .filter(|run| run.state() == "OUT_OF_MEMORY")
            .count(),
        margin,
        cluster: latest.cluster.to_string(),
        partition: request.system.clone(),
        longest_min,
        peak_memory_mib,
        most_cpus_used,
        requested_min: latest.time_limit_s.map(|seconds| seconds as f64 / 60.0),
        requested_memory_mib,
        requested_cpus: latest.cpus,
        saved_cpu_hours: saved(&|run| run.hours_of(Some(run.cpus? - ncores))),
        saved_gib_hours: saved(&|run| {
            Some(
                run.hours_of(Some(run.memory_bytes? - request.memory_mib? * MIB * nodes))?
                    / GIB as f64,
            )
        }),
        saved_limit_hours: saved(&|run| {
            Some((run.time_limit_s? as f64 / 60.0 - request.runtime_min) / 60.0)
        }),
    };
    Ok((request, evidence))
}
