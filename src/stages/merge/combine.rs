//! The fields of one run, from its sightings.

use super::JobView;
use crate::tables::Source;
use crate::time::Time;

/// Of two sightings of one run, the greater is believed. The last keys only make the order total.
pub fn rank<'a>(job: &JobView<'a>) -> impl Ord + use<'a> {
    (credibility(job), measurements(job), tie_breakers(job))
}

fn credibility(job: &JobView) -> impl Ord + use<> {
    let source = job.source();
    (
        job.is_final(),
        source.filter(|_| job.is_final()),
        job.elapsed_s,
        source,
        !job.start_inferred,
    )
}

fn measurements(job: &JobView) -> impl Ord + use<> {
    (
        job.cpu_used_s.map(f64::to_bits),
        job.peak_memory_bytes,
        job.consumed_energy_j,
        job.memory_bytes,
    )
}

fn tie_breakers<'a>(job: &JobView<'a>) -> impl Ord + use<'a> {
    let held = (
        job.end_time,
        job.submit_time,
        job.cpus,
        job.gpus,
        job.nodes,
        job.time_limit_s,
    );
    let names = [
        job.name,
        job.user_name,
        job.account,
        job.partition,
        job.node_list,
        job.work_dir,
        job.qos,
        job.state,
    ];
    // Fixed-width dumps cut names, so the longer is the truer.
    let name_lengths = names.map(|name| name.map(str::len));
    let outcome = (
        job.exit_code,
        job.exit_signal,
        job.reason,
        job.eligible_time,
        job.comment,
        job.gpu_utilisation.map(f64::to_bits),
    );
    (held, name_lengths, names, job.slurm_id, outcome, job.form)
}

/// The best sighting, with what it lacks taken from the others.
pub fn combine<'a>(sightings: &[&JobView<'a>]) -> JobView<'a> {
    let mut best_first = sightings.to_vec();
    best_first.sort_by_cached_key(|job| std::cmp::Reverse(rank(job)));
    let mut run = best_first[0].clone();
    for other in &best_first[1..] {
        fill_from(&mut run, other);
    }
    run.sources = sources(sightings);
    run
}

fn sources(sightings: &[&JobView]) -> &'static str {
    let saw = |source| sightings.iter().any(|job| job.is_only_from(source));
    match (
        saw(Source::Archive),
        saw(Source::Sacct),
        saw(Source::Squeue),
    ) {
        (true, true, true) => "archive,sacct,squeue",
        (true, true, false) => "archive,sacct",
        (true, false, true) => "archive,squeue",
        (true, false, false) => "archive",
        (false, true, true) => "sacct,squeue",
        (false, true, false) => "sacct",
        (false, false, _) => "squeue",
    }
}

pub fn fill_from<'a>(run: &mut JobView<'a>, other: &JobView<'a>) {
    let mut other = other.clone();
    // What a run had used part of the way through says nothing of its end.
    if !other.is_final() && other.state.is_some() {
        drop_outcome(&mut other);
    }
    take_better_start(run, &other);
    take_better_gpus(run, &other);
    if other.slurm_id.contains(['_', '+']) && !run.slurm_id.contains(['_', '+']) {
        run.slurm_id = other.slurm_id;
    }
    if run.unlimited {
        other.time_limit_s = None;
    }
    if run.state.is_some() && !run.is_final() {
        other.end_time = None;
    }
    run.unlimited |= other.unlimited && run.time_limit_s.is_none();
    run.step_failed |= other.step_failed;
    run.first_node_only |= other.first_node_only;

    other.gpu_utilisation_source = None;
    // These say which sighting this is.
    other.start_time = None;
    other.last_version = None;
    other.form = None;
    run.fill_unknown(&other);
}

fn drop_outcome(job: &mut JobView) {
    job.state = None;
    job.reason = None;
    job.elapsed_s = None;
    job.end_time = None;
    job.cpu_used_s = None;
    job.peak_memory_bytes = None;
    job.max_rss_decimal_gb = None;
    job.consumed_energy_j = None;
    job.extern_energy_j = None;
    job.step_failed = false;
    job.first_node_only = false;
}

fn take_better_start(run: &mut JobView, other: &JobView) {
    if other.start_inferred || other.start_time.is_none() {
        return;
    }
    let lacks_seconds =
        other.is_only_from(Source::Sacct) && is_cut_to_minute(run.start_time, other.start_time);
    if run.start_inferred || lacks_seconds {
        run.start_time = other.start_time;
        run.start_inferred = false;
    }
    if lacks_seconds && is_cut_to_minute(run.end_time, other.end_time) {
        run.end_time = other.end_time;
    }
}

fn take_better_gpus<'a>(run: &mut JobView<'a>, other: &JobView<'a>) {
    // A TRES list has no GPUs at a site that does not track them.
    let is_in_doubt = run.gpus == Some(0) && run.gpus_from_tres;
    if run.gpus.is_none() || (is_in_doubt && other.gpus.is_some() && !other.gpus_from_tres) {
        run.gpus = other.gpus;
        run.gpus_from_tres = other.gpus_from_tres;
    }
    if other.gpu_use_source() > run.gpu_use_source() {
        run.gpu_utilisation = other.gpu_utilisation;
        run.gpu_utilisation_source = other.gpu_use_source().map(|source| source.name());
    }
}

pub fn is_cut_to_minute(rough: Option<Time>, exact: Option<Time>) -> bool {
    rough
        .zip(exact)
        .is_some_and(|(rough, exact)| rough.0 == exact.0 - exact.0 % 60)
}
