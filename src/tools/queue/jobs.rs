//! A user's jobs in the queue, each with its footprint.

use std::collections::BTreeSet;

use super::cluster::Cluster;
use crate::sources::slurm::Kind;
use crate::stages::account::{DEFAULT_WATTS_PER_GPU, Hardware};
use crate::tables::QueueRow;
use crate::tools::dumps::Dumps;

pub struct PricedQueue<'a> {
    /// Those that run come first.
    pub jobs: Vec<PricedJob<'a>>,
    /// What was assumed.
    pub notes: BTreeSet<String>,
}

pub struct PricedJob<'a> {
    pub row: &'a QueueRow,
    pub is_running: bool,
    pub grams_so_far: Option<f64>,
    pub grams_at_limit: Option<f64>,
}

impl<'a> PricedQueue<'a> {
    /// The newest queue that the dumps hold, if any.
    pub fn newest(dumps: &'a Dumps, cluster: &Cluster, user: &str) -> Option<Self> {
        let queues = dumps
            .all
            .iter()
            .filter(|dump| dump.summary.kind == Kind::Squeue || !dump.rows.queue.is_empty());
        let dump = queues.max_by_key(|dump| dump.summary.time)?;
        let rows = &dump.rows.queue;
        let newest = rows.iter().map(|row| row.time).max();
        let mut notes = BTreeSet::new();
        let mut jobs = Vec::new();
        for row in rows {
            if Some(row.time) == newest && is_live_job_of(user, row) {
                jobs.push(PricedJob::new(
                    row,
                    cluster,
                    &hardware_of(row, cluster, &mut notes),
                ));
            }
        }
        jobs.sort_by_key(|job| !job.is_running);
        if jobs.is_empty() && dump.summary.has_users && !rows.is_empty() {
            notes.insert(format!(
                "the dump has no job of {user}; name a user with `-u`"
            ));
        }
        Some(Self { jobs, notes })
    }
}

impl<'a> PricedJob<'a> {
    fn new(row: &'a QueueRow, cluster: &Cluster, hardware: &Hardware) -> Self {
        let grams = |seconds: Option<i64>| {
            let of_task = cluster.grams(hardware, seconds?, row.cpus?, row.gpus.unwrap_or(0));
            Some(of_task * row.tasks.unwrap_or(1) as f64)
        };
        let is_running = row.state.as_deref() == Some("RUNNING");
        Self {
            row,
            is_running,
            grams_so_far: grams(row.elapsed_s.filter(|_| is_running)),
            grams_at_limit: grams(row.time_limit_s),
        }
    }
}

fn is_live_job_of(user: &str, row: &QueueRow) -> bool {
    let is_live = matches!(
        row.state.as_deref(),
        None | Some("PENDING" | "RUNNING" | "SUSPENDED")
    );
    is_live && row.user_name.as_ref().is_none_or(|name| name == user)
}

/// Adds a note for each thing that is assumed.
fn hardware_of(job: &QueueRow, cluster: &Cluster, notes: &mut BTreeSet<String>) -> Hardware {
    let partition = job.partition.as_deref().unwrap_or("-");
    let listed = cluster.hardware_of(partition, job.node_list.as_deref());
    if listed.is_none() && !cluster.hardware.is_empty() {
        notes.insert(format!("partition {partition} is not in the cluster file, and is priced as the default partition"));
    }
    let hardware = listed
        .cloned()
        .unwrap_or_else(|| cluster.default_hardware());
    if job.gpus > Some(0) && hardware.watts_per_gpu.is_none() {
        notes.insert(format!("each GPU is taken to draw {DEFAULT_WATTS_PER_GPU} W; `TDP_per_GPU` in the cluster file sets it"));
    }
    if job.tasks.is_none() {
        let id = job.slurm_id.as_deref().unwrap_or("-");
        notes.insert(format!(
            "the task list of {id} was cut, so one task is counted; `squeue -r` lists all"
        ));
    }
    hardware
}
