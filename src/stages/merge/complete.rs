//! Completes a merged run with what follows from its fields and from the machine, and takes out what cannot be true.

use std::collections::BTreeSet;

use super::JobView;
use super::equipment::{Equipment, NodeGpus};
use crate::error::Warnings;
use crate::sources::applications::Applications;
use crate::sources::slurm::values;
use crate::tables::{GpuUseSource, Source};
use crate::time::HOUR;

/// Slurm lets a job run over its limit by OverTimeLimit, which sites set to minutes.
const RUNAWAY_GRACE_SECONDS: i64 = 6 * HOUR;
/// A job that is not confined can use more CPUs than it holds, but hardly this many times more.
const MOST_CPU_TIME_OVER_HELD: f64 = 8.0;
/// Elapsed is in whole seconds, and leaves out the time that a job takes to end.
const LEAST_HELD_SECONDS: i64 = 60;

/// So many users do not all leave their GPUs untouched.
const LEAST_USERS_OF_DEAD_SENSOR: usize = 4;

const RUNAWAY: &str = "sacct shows a job as running long after its time limit, so it is a likely runaway, and is booked only up to the limit; `sacctmgr show runawayjobs` ends such records";
const IMPOSSIBLE_CPU_TIME: &str =
    "TotalCPU was not used: it is many times the CPU time that the job held";
const UNTRACKED_GPUS: &str = "the GPUs of jobs on GPU nodes are unknown, because Slurm does not record them; add `gres/gpu` to AccountingStorageTRES";
const UNMEASURED_GPUS: &str = "`gres/gpuutil` was not used: it is 0 for every job of a day, without any GPU memory, so Slurm does not measure it; see AutoDetect in gres.conf";
const UNKNOWN_DIVISION: &str = "a job held shards or an MPS share of GPUs whose division no dump shows, so their energy is left out; dump `scontrol show node`";

pub struct Completer<'a, 'w> {
    pub equipment: &'a Equipment,
    pub applications: &'a Applications,
    /// Whether any TRES list of the day names a GPU. That counts for more than a dump of the nodes from another day.
    pub has_gpus_in_tres: bool,
    /// Whether the day's runs show that Slurm's figure for GPUs is no measurement.
    pub lacks_gpu_sensor: bool,
    pub warnings: &'w mut Warnings,
}

pub fn lacks_gpu_sensor<'r, 'a: 'r>(runs: impl Iterator<Item = &'r JobView<'a>>) -> bool {
    let mut users = BTreeSet::new();
    for run in runs.filter(|run| run.gpu_use_source() == Some(GpuUseSource::Gpuutil)) {
        if run.gpu_utilisation > Some(0.0) || run.peak_gpu_memory_bytes > Some(0) {
            return false;
        }
        users.insert(run.user_name);
    }
    users.len() >= LEAST_USERS_OF_DEAD_SENSOR
}

impl<'a> Completer<'a, '_> {
    /// `longest_in_queue_s` is the longest run time that squeue has shown for it.
    pub fn complete<'r>(&mut self, run: &mut JobView<'r>, longest_in_queue_s: Option<i64>)
    where
        'a: 'r,
    {
        self.end_runaway(run, longest_in_queue_s);
        self.check_cpu_time(run);
        self.check_gpu_count(run);
        self.check_gpu_use(run);
        self.add_gpu_type(run);
        self.add_gpu_cards(run);
        run.application = run
            .application
            .or_else(|| self.applications.in_text(run.name?));
        run.gpu_utilisation_source = run.gpu_use_source().map(|source| source.name());
        run.add_id_parts();
        run.add_waits();
        run.add_efficiencies();
    }

    fn warn(&mut self, text: &str, run: &JobView) {
        self.warnings.add(
            text,
            format_args!("job {} of {}", run.slurm_id, run.cluster),
        );
    }

    fn end_runaway(&mut self, run: &mut JobView, longest_in_queue_s: Option<i64>) {
        if run.state() != "RUNNING" || run.unlimited || !run.sources.contains(Source::Sacct.name())
        {
            return;
        }
        let Some(limit) = run
            .time_limit_s
            .or_else(|| self.equipment.time_limit_s(run.partition?))
        else {
            return;
        };
        let latest_end = Some(limit + RUNAWAY_GRACE_SECONDS);
        if run.elapsed_s > latest_end && longest_in_queue_s <= latest_end {
            run.runaway = true;
            run.elapsed_s = Some(limit);
            self.warn(RUNAWAY, run);
        }
    }

    fn check_cpu_time(&mut self, run: &mut JobView) {
        run.cpu_used_s = run.cpu_used_s.filter(|&seconds| seconds > 0.0);
        let (Some(used), Some(cpus @ 1..), Some(elapsed)) =
            (run.cpu_used_s, run.cpus, run.elapsed_s)
        else {
            return;
        };
        let held = cpus as f64 * elapsed.max(LEAST_HELD_SECONDS) as f64;
        if used > held * MOST_CPU_TIME_OVER_HELD {
            run.cpu_used_s = None;
            self.warn(IMPOSSIBLE_CPU_TIME, run);
        }
    }

    fn check_gpu_count(&mut self, run: &mut JobView) {
        if self.has_gpus_in_tres || !run.gpus_from_tres || run.gpus != Some(0) {
            return;
        }
        let is_on_untracked_node = match run.hosts {
            Some(_) => self
                .gpus_of_hosts(run)
                .flatten()
                .any(|gpus| gpus.is_untracked),
            None => run
                .partition
                .is_some_and(|name| self.equipment.has_untracked_gpus_in(name)),
        };
        if is_on_untracked_node {
            run.gpus = None;
            self.warn(UNTRACKED_GPUS, run);
        }
    }

    fn check_gpu_use(&mut self, run: &mut JobView) {
        if self.lacks_gpu_sensor && run.gpu_use_source() == Some(GpuUseSource::Gpuutil) {
            run.gpu_utilisation = None;
            run.peak_gpu_memory_bytes = None;
            self.warn(UNMEASURED_GPUS, run);
        }
    }

    fn add_gpu_type<'r>(&self, run: &mut JobView<'r>)
    where
        'a: 'r,
    {
        let has_gpus = run.gpus.max(run.gpu_shards).max(run.gpu_mps) > Some(0);
        if run.gpu_type.is_some() || !has_gpus {
            return;
        }
        let mut models: Vec<_> = self
            .gpus_of_hosts(run)
            .map(|gpus| gpus?.model.as_deref())
            .collect();
        models.dedup();
        if let [only] = models[..] {
            run.gpu_type = only;
        }
    }

    fn add_gpu_cards(&mut self, run: &mut JobView) {
        if run.gpu_cards.is_some() {
            return;
        }
        if let Some(gpus @ 1..) = run.gpus {
            let share = run
                .gpu_type
                .filter(|types| !types.contains(','))
                .map(values::card_share);
            run.gpu_cards = share
                .filter(|&share| share < 1.0)
                .map(|share| share * gpus as f64);
            return;
        }
        let (parts, per_part) = match (run.gpu_shards, run.gpu_mps) {
            (Some(shards @ 1..), _) => (shards, self.cards_per_part(run, |gpus| gpus.shards)),
            (_, Some(share @ 1..)) => (share, self.cards_per_part(run, |gpus| gpus.mps)),
            _ => return,
        };
        run.gpu_cards = per_part.map(|cards| cards * parts as f64);
        if run.gpu_cards.is_none() && run.ran() {
            self.warn(UNKNOWN_DIVISION, run);
        }
    }

    /// The mean over the run's nodes.
    fn cards_per_part(&self, run: &JobView, parts: fn(&NodeGpus) -> Option<i64>) -> Option<f64> {
        let of_node = |gpus: Option<&NodeGpus>| {
            Some(gpus?.cards / parts(gpus?).filter(|&parts| parts > 0)? as f64)
        };
        let sum: f64 = self.gpus_of_hosts(run).map(of_node).sum::<Option<f64>>()?;
        Some(sum / run.hosts.as_ref()?.len() as f64)
    }

    fn gpus_of_hosts(&self, run: &JobView) -> impl Iterator<Item = Option<&'a NodeGpus>> {
        run.hosts
            .iter()
            .flatten()
            .map(|host| self.equipment.gpus_of(host))
    }
}
