//! Which id a sighting goes by. An array task has two, and a dump may show only one of them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::JobView;
use super::attempts::{PAIRING_SECONDS, distance, is_same_attempt};
use crate::tables::Source;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id<'a> {
    Raw(i64),
    Printed(&'a str),
}

pub struct Identified<'s, 'a> {
    pub id: Id<'a>,
    pub job: &'s JobView<'a>,
}

/// The ids under which other sightings of the same job may go.
pub fn ids_of<'a>(job: &JobView<'a>) -> impl Iterator<Item = Id<'a>> + use<'a> {
    let needs_printed = job.job_id.is_none() || is_compound(job);
    let printed = needs_printed.then_some(Id::Printed(job.slurm_id));
    job.job_id.map(Id::Raw).into_iter().chain(printed)
}

/// A task without its raw id takes it from a sighting that has both, else from its twin that has only the raw one.
pub fn identify<'s, 'a>(
    sightings: impl Iterator<Item = &'s JobView<'a>>,
) -> Vec<Identified<'s, 'a>> {
    let by_own_id = |job: &'s JobView<'a>| Identified {
        id: job.job_id.map_or(Id::Printed(job.slurm_id), Id::Raw),
        job,
    };
    let mut all: Vec<_> = sightings.map(by_own_id).collect();
    if all.iter().any(|one| one.job.job_id.is_none()) {
        adopt_raw_ids(&mut all);
        pair_twins(&mut all);
    }
    all
}

fn is_compound(job: &JobView) -> bool {
    job.slurm_id.contains(['_', '+'])
}

fn adopt_raw_ids(all: &mut [Identified]) {
    let mut with_both = FxHashMap::<&str, Vec<&JobView>>::default();
    for job in all
        .iter()
        .map(|one| one.job)
        .filter(|job| job.job_id.is_some() && is_compound(job))
    {
        with_both.entry(job.slurm_id).or_default().push(job);
    }
    for Identified { id, job } in all.iter_mut().filter(|one| one.job.job_id.is_none()) {
        let others = with_both.get(job.slurm_id).into_iter().flatten();
        let fitting = others
            .filter(|other| distance(job, other) <= PAIRING_SECONDS || is_same_attempt(job, other));
        if let Some(raw) = fitting.filter_map(|other| other.job_id).min() {
            *id = Id::Raw(raw);
        }
    }
}

/// gqueue's format and the archive print a task as `40`, where sacct without JobIDRaw prints `39_1`.
fn pair_twins(all: &mut [Identified]) {
    let shows_its_kind = |job: &&JobView| is_compound(job) || job.is_only_from(Source::Sacct);
    let settled: FxHashSet<i64> = all
        .iter()
        .map(|one| one.job)
        .filter(shows_its_kind)
        .filter_map(|job| job.job_id)
        .collect();

    let mut only_raw = BTreeMap::<(i64, i64), Vec<&JobView>>::new();
    let mut only_printed = BTreeMap::<_, Vec<usize>>::new();
    for (index, &Identified { id, job }) in all.iter().enumerate() {
        let Some(start) = job.start_time.filter(|_| !job.start_inferred) else {
            continue;
        };
        match id {
            Id::Raw(raw) if settled.contains(&raw) => {}
            Id::Raw(raw) => only_raw.entry((start.0, raw)).or_default().push(job),
            // By length first, so that task 9 comes before task 10, as their raw ids do.
            Id::Printed(id) => only_printed
                .entry((start.0, id.len(), id))
                .or_default()
                .push(index),
        }
    }

    let mut taken = FxHashSet::default();
    for ((start, ..), rows) in only_printed {
        let fits = |other: &&JobView| rows.iter().any(|&at| could_be_twins(all[at].job, other));
        let near = only_raw.range((start - PAIRING_SECONDS, 0)..(start + PAIRING_SECONDS + 1, 0));
        let twins =
            near.filter(|((_, raw), others)| !taken.contains(raw) && others.iter().any(fits));
        if let Some((&(_, raw), _)) = twins.min_by_key(|((other, _), _)| (other - start).abs()) {
            taken.insert(raw);
            for at in rows {
                all[at].id = Id::Raw(raw);
            }
        }
    }
}

fn could_be_twins(task: &JobView, raw: &JobView) -> bool {
    fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    let is_close = task.start_time == raw.start_time
        || (raw.is_only_from(Source::Archive) && task.node_list.is_some());
    // A task's raw id is never below its array's.
    is_close
        && task.printed_number() <= raw.job_id
        && agree(task.cpus, raw.cpus)
        && agree(task.user_name, raw.user_name)
        && agree(task.node_list, raw.node_list)
        && agree(task.partition, raw.partition)
}
