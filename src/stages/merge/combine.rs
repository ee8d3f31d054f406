//! The fields of one run, from its sightings.

use super::JobView;
use crate::tables::Source;

/// Of two sightings of one run, the greater is believed. The last keys only make the order total.
pub fn rank<'a>(job: &JobView<'a>) -> impl Ord + use<'a> {
    let source = job.source();
    let believed = (
        job.is_final(),
        source.filter(|_| job.is_final()),
        job.elapsed_s,
        source,
        !job.start_inferred,
    );
    let measured = (
        job.cpu_used_s.map(f64::to_bits),
        job.peak_memory_bytes,
        job.consumed_energy_j,
        job.memory_bytes,
    );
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
    (believed, measured, held, name_lengths, names, job.slurm_id)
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

fn fill<T: Copy>(field: &mut Option<T>, other: Option<T>) {
    *field = field.or(other);
}

pub fn fill_from<'a>(run: &mut JobView<'a>, other: &JobView<'a>) {
    if run.start_inferred && !other.start_inferred && other.start_time.is_some() {
        run.start_time = other.start_time;
        run.start_inferred = false;
    }
    if other.slurm_id.contains(['_', '+']) && !run.slurm_id.contains(['_', '+']) {
        run.slurm_id = other.slurm_id;
    }
    fill_description(run, other);
    // What a run had used part of the way through says nothing of its end.
    if other.is_final() || other.state.is_none() {
        fill_outcome(run, other);
    }
}

fn fill_description<'a>(run: &mut JobView<'a>, other: &JobView<'a>) {
    fill(&mut run.job_id, other.job_id);
    fill(&mut run.name, other.name);
    fill(&mut run.user_name, other.user_name);
    fill(&mut run.account, other.account);
    fill(&mut run.partition, other.partition);
    fill(&mut run.qos, other.qos);
    fill(&mut run.submit_time, other.submit_time);
    fill(&mut run.time_limit_s, other.time_limit_s);
    fill(&mut run.nodes, other.nodes);
    fill(&mut run.cpus, other.cpus);
    fill(&mut run.tasks, other.tasks);
    fill(&mut run.gpus, other.gpus);
    fill(&mut run.gpu_cards, other.gpu_cards);
    fill(&mut run.memory_bytes, other.memory_bytes);
    fill(&mut run.requested_decimal_gb, other.requested_decimal_gb);
    fill(&mut run.cpu_utilisation, other.cpu_utilisation);
    fill(&mut run.gpu_utilisation, other.gpu_utilisation);
    fill(&mut run.exclusive, other.exclusive);
    fill(&mut run.node_cpus, other.node_cpus);
    fill(&mut run.node_gpus, other.node_gpus);
    fill(&mut run.node_list, other.node_list);
    fill(&mut run.work_dir, other.work_dir);
}

fn fill_outcome<'a>(run: &mut JobView<'a>, other: &JobView<'a>) {
    fill(&mut run.state, other.state);
    fill(&mut run.elapsed_s, other.elapsed_s);
    if run.is_final() {
        fill(&mut run.end_time, other.end_time);
    }
    fill(&mut run.cpu_used_s, other.cpu_used_s);
    fill(&mut run.peak_memory_bytes, other.peak_memory_bytes);
    fill(&mut run.max_rss_decimal_gb, other.max_rss_decimal_gb);
    fill(&mut run.consumed_energy_j, other.consumed_energy_j);
    fill(&mut run.extern_energy_j, other.extern_energy_j);
    run.step_failed |= other.step_failed;
    run.first_node_only |= other.first_node_only;
}
