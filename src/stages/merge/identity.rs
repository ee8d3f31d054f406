//! Which id a sighting goes by. An array task has two, and a dump may show only one of them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{PAIRING_SECONDS, distance, is_same_attempt};
use crate::tables::Job;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id<'a> {
    Raw(i64),
    Printed(&'a str),
}

/// A task without its raw id takes it from a sighting that has both, else from its twin that has only the raw one.
pub fn with_ids(sightings: Vec<&Job>) -> Vec<(Id<'_>, &Job)> {
    let mut keyed: Vec<_> = sightings
        .into_iter()
        .map(|job| (job.job_id.map_or(Id::Printed(&job.slurm_id), Id::Raw), job))
        .collect();
    if keyed.iter().all(|(_, job)| job.job_id.is_some()) {
        return keyed;
    }
    let mut with_both = FxHashMap::<&str, Vec<&Job>>::default();
    for (_, job) in keyed
        .iter()
        .filter(|(_, job)| job.job_id.is_some() && is_compound(job))
    {
        with_both.entry(&job.slurm_id).or_default().push(job);
    }
    for (id, job) in keyed.iter_mut().filter(|(_, job)| job.job_id.is_none()) {
        let fits =
            |other: &&&Job| distance(job, other) <= PAIRING_SECONDS || is_same_attempt(job, other);
        let others = with_both.get(job.slurm_id.as_str()).into_iter().flatten();
        *id = others
            .filter(fits)
            .filter_map(|other| other.job_id)
            .min()
            .map_or(*id, Id::Raw);
    }
    pair_twins(&mut keyed);
    keyed
}

fn is_compound(job: &Job) -> bool {
    job.slurm_id.contains(['_', '+'])
}

/// gqueue's format and the archive print a task as `40`, where sacct without JobIDRaw prints `39_1`.
fn pair_twins(keyed: &mut [(Id, &Job)]) {
    let is_placed = |job: &Job| is_compound(job) || job.sources == Job::SACCT;
    let placed: FxHashSet<i64> = keyed
        .iter()
        .filter(|(_, job)| is_placed(job))
        .filter_map(|(_, job)| job.job_id)
        .collect();
    let (mut unplaced, mut tasks) = (
        BTreeMap::<_, Vec<&Job>>::new(),
        BTreeMap::<_, Vec<usize>>::new(),
    );
    for (index, &(id, job)) in keyed.iter().enumerate() {
        match (id, job.start_time.filter(|_| !job.start_inferred)) {
            (Id::Raw(raw), Some(start)) if !placed.contains(&raw) => {
                unplaced.entry((start.0, raw)).or_default().push(job)
            }
            (Id::Printed(_), Some(start)) => tasks
                .entry((start.0, job.slurm_id.len(), &job.slurm_id))
                .or_default()
                .push(index),
            _ => {}
        }
    }
    let mut taken = FxHashSet::default();
    for ((start, ..), rows) in tasks {
        let fits = |others: &[&Job]| {
            rows.iter().any(|&at| {
                others
                    .iter()
                    .any(|other| could_be_twins(keyed[at].1, other))
            })
        };
        let near = unplaced.range((start - PAIRING_SECONDS, 0)..(start + PAIRING_SECONDS + 1, 0));
        let twins = near.filter(|((_, raw), others)| !taken.contains(raw) && fits(others));
        if let Some((&(_, raw), _)) = twins.min_by_key(|((other, _), _)| (other - start).abs()) {
            taken.insert(raw);
            rows.into_iter().for_each(|at| keyed[at].0 = Id::Raw(raw));
        }
    }
}

fn could_be_twins(task: &Job, raw: &Job) -> bool {
    fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    // A task's raw id is never below its array's.
    let array = task
        .slurm_id
        .split(['_', '+'])
        .next()
        .and_then(|number| number.parse().ok());
    let is_close = task.start_time == raw.start_time
        || (raw.sources == Job::ARCHIVE && task.node_list.is_some());
    is_close
        && array <= raw.job_id
        && agree(&task.cpus, &raw.cpus)
        && agree(&task.user_name, &raw.user_name)
        && agree(&task.node_list, &raw.node_list)
        && agree(&task.partition, &raw.partition)
}
