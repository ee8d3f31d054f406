//! The fields of one run, from its sightings.

use crate::tables::Job;

/// Fills in the columns that follow from the others.
pub fn complete(job: &mut Job) {
    job.run_id = job.run_id_at(job.key_time());
    let waited = job
        .start_time
        .zip(job.submit_time)
        .map(|(start, submit)| start.0 - submit.0);
    job.wait_s =
        waited.filter(|&wait| wait >= 0 && !(job.start_inferred && job.end_time.is_none()));
    let held = job
        .elapsed_s
        .zip(job.cpus)
        .map(|(seconds, cpus)| seconds as f64 * cpus as f64)
        .filter(|&held| held > 0.0);
    job.cpu_efficiency = job
        .cpu_used_s
        .zip(held)
        .map(|(used, held)| (used / held).min(1.0));
    job.memory_efficiency = job
        .peak_memory_bytes
        .zip(job.memory_bytes)
        .map(|(peak, held)| peak as f64 / held as f64);
}

/// Of two sightings of one run, the greater is believed. The last keys only make the order total.
pub fn rank(job: &Job) -> impl Ord + '_ {
    let source = [Job::SQUEUE, Job::ARCHIVE, Job::SACCT]
        .iter()
        .position(|source| job.sources == source);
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
    let length = |text: &Option<crate::text::Text>| text.as_ref().map(|text| text.len());
    // Fixed-width dumps cut names, so the longer is the truer.
    let names = [
        &job.name,
        &job.user_name,
        &job.account,
        &job.partition,
        &job.node_list,
        &job.work_dir,
        &job.qos,
        &job.state,
    ];
    let names = (names.map(length), names);
    (
        job.is_final(),
        source.filter(|_| job.is_final()),
        job.elapsed_s,
        source,
        !job.start_inferred,
        measured,
        held,
        names,
    )
}

pub fn combine(mut sightings: Vec<&Job>) -> Job {
    sightings.sort_by(|a, b| rank(b).cmp(&rank(a)));
    let mut run = sightings[0].clone();
    for other in &sightings[1..] {
        fill_from(&mut run, other);
    }
    let sources = [Job::ARCHIVE, Job::SACCT, Job::SQUEUE]
        .into_iter()
        .filter(|source| sightings.iter().any(|job| job.sources == source));
    run.sources = sources.collect::<Vec<_>>().join(",").into();
    complete(&mut run);
    // The archive's start names the run, so that its large tables never need rewriting.
    if let Some(archived) = sightings.iter().find(|job| job.sources == Job::ARCHIVE) {
        run.run_id.clone_from(&archived.run_id);
    }
    run
}

fn fill_from(run: &mut Job, other: &Job) {
    fn fill<T: Clone>(field: &mut Option<T>, other: &Option<T>) {
        if field.is_none() {
            field.clone_from(other);
        }
    }
    if run.start_inferred && !other.start_inferred && other.start_time.is_some() {
        (run.start_time, run.start_inferred) = (other.start_time, false);
    }
    if other.slurm_id.contains(['_', '+']) && !run.slurm_id.contains(['_', '+']) {
        run.slurm_id.clone_from(&other.slurm_id);
    }
    for (field, other) in [
        (&mut run.name, &other.name),
        (&mut run.user_name, &other.user_name),
        (&mut run.account, &other.account),
        (&mut run.partition, &other.partition),
        (&mut run.qos, &other.qos),
        (&mut run.node_list, &other.node_list),
        (&mut run.work_dir, &other.work_dir),
    ] {
        fill(field, other);
    }
    for (field, other) in [
        (&mut run.job_id, &other.job_id),
        (&mut run.time_limit_s, &other.time_limit_s),
        (&mut run.nodes, &other.nodes),
        (&mut run.cpus, &other.cpus),
        (&mut run.tasks, &other.tasks),
        (&mut run.gpus, &other.gpus),
        (&mut run.memory_bytes, &other.memory_bytes),
        (&mut run.node_cpus, &other.node_cpus),
        (&mut run.node_gpus, &other.node_gpus),
    ] {
        fill(field, other);
    }
    for (field, other) in [
        (&mut run.gpu_cards, &other.gpu_cards),
        (&mut run.requested_decimal_gb, &other.requested_decimal_gb),
        (&mut run.cpu_utilisation, &other.cpu_utilisation),
        (&mut run.gpu_utilisation, &other.gpu_utilisation),
    ] {
        fill(field, other);
    }
    fill(&mut run.submit_time, &other.submit_time);
    fill(&mut run.exclusive, &other.exclusive);
    // What a run had used part of the way through says nothing of its end.
    if other.is_final() || other.state.is_none() {
        fill(&mut run.state, &other.state);
        fill(&mut run.elapsed_s, &other.elapsed_s);
        run.end_time = run.end_time.or(other.end_time.filter(|_| run.is_final()));
        fill(&mut run.cpu_used_s, &other.cpu_used_s);
        fill(&mut run.peak_memory_bytes, &other.peak_memory_bytes);
        fill(&mut run.max_rss_decimal_gb, &other.max_rss_decimal_gb);
        fill(&mut run.consumed_energy_j, &other.consumed_energy_j);
        fill(&mut run.extern_energy_j, &other.extern_energy_j);
        run.step_failed |= other.step_failed;
        run.first_node_only |= other.first_node_only;
    }
}
