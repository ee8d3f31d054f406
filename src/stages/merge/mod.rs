//! One run for each execution of a job, whichever sources saw it.
//!
//! Invariant: the result depends on the sightings held, never on their order. No I/O happens here.
//! Start at [`Merged::new`].

mod combine;
mod identity;
mod open;

pub use self::combine::{complete, rank};
pub use self::open::Seen;
use crate::tables::Job;
use crate::time::HOUR;

/// The most by which the archive's and Slurm's start of one run differ.
pub const PAIRING_SECONDS: i64 = 120;

/// Most runs have one sighting, which is not copied.
pub struct Merged<'a> {
    single: Vec<&'a Job>,
    combined: Vec<Job>,
}

impl<'a> Merged<'a> {
    /// Takes one cluster's sightings, each already passed through [`complete`].
    pub fn new(sightings: Vec<&'a Job>) -> Self {
        let mut keyed = identity::with_ids(sightings);
        keyed.sort_unstable_by_key(|(id, _)| *id);
        let mut merged = Self {
            single: Vec::with_capacity(keyed.len()),
            combined: Vec::new(),
        };
        for group in keyed.chunk_by(|a, b| a.0 == b.0) {
            if let [(_, only)] = group {
                merged.single.push(only);
                continue;
            }
            let group: Vec<&Job> = group.iter().map(|(_, sighting)| *sighting).collect();
            if let Some(parted) = parted(&group) {
                merged.combined.extend(
                    split_into_runs(parted.iter().collect())
                        .into_iter()
                        .map(combine::combine),
                );
                continue;
            }
            for run in split_into_runs(group) {
                match run[..] {
                    [only] => merged.single.push(only),
                    _ => merged.combined.push(combine::combine(run)),
                }
            }
        }
        merged
    }

    /// In order of time.
    pub fn runs(&self) -> Vec<&Job> {
        let mut runs: Vec<_> = self
            .single
            .iter()
            .copied()
            .chain(&self.combined)
            .map(|run| (run.key_time(), run))
            .collect();
        runs.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.run_id.cmp(&b.1.run_id)));
        runs.into_iter().map(|(_, run)| run).collect()
    }
}

/// Without Submit, a resized job's second row shows the first's Start. Only the first row, of any dump, parts them.
fn parted(sightings: &[&Job]) -> Option<Vec<Job>> {
    let resized_at = |job: &Job| {
        let is_first =
            |first: &&&Job| first.state() == "RESIZING" && first.start_time == job.start_time;
        let ends = sightings
            .iter()
            .filter(is_first)
            .filter_map(|first| first.end_time);
        ends.max().filter(|at| {
            job.state() != "RESIZING" && job.span().is_some_and(|span| span.end > at.0)
        })
    };
    let part = |job: &&Job| {
        let mut job = (*job).clone();
        if let Some((at, span)) = resized_at(&job).zip(job.span()) {
            (job.start_time, job.elapsed_s) = (
                Some(at),
                job.elapsed_s.map(|elapsed| elapsed.min(span.end - at.0)),
            );
            complete(&mut job);
        }
        job
    };
    sightings
        .iter()
        .any(|job| job.sources != Job::ARCHIVE && resized_at(job).is_some())
        .then(|| {
            sightings
                .iter()
                .map(|job| {
                    if job.sources == Job::ARCHIVE {
                        (*job).clone()
                    } else {
                        part(job)
                    }
                })
                .collect()
        })
}

fn distance(a: &Job, b: &Job) -> i64 {
    match (a.key_time(), b.key_time()) {
        (Some(a), Some(b)) => (a.0 - b.0).abs(),
        (None, None) => 0,
        _ => i64::MAX,
    }
}

/// Whether `vague`, whose start may not be the run's, is a sighting of the same attempt as `other`.
fn is_same_attempt(vague: &Job, other: &Job) -> bool {
    let overlaps = vague
        .span()
        .zip(other.span())
        .is_some_and(|(a, b)| a.overlap(b) > 0);
    let same_submit = vague.submit_time.is_some() && vague.submit_time == other.submit_time;
    let from_one_dump = vague.path == other.path && vague.stamp == other.stamp;
    let is_live = vague.sources == Job::SQUEUE && !vague.is_final();
    // In the hour that repeats, only the End tells which reading of Start is meant.
    let is_an_hour_off = !vague.is_final()
        && other.is_final()
        && distance(vague, other) == HOUR
        && vague.submit_time == other.submit_time;
    !from_one_dump
        && other.ran()
        && ((vague.start_inferred && (overlaps || same_submit))
            || (is_live && overlaps)
            || is_an_hour_off)
}

/// Sorts the sightings of one id into its attempts.
fn split_into_runs(mut sightings: Vec<&Job>) -> Vec<Vec<&Job>> {
    // The surest first, so that the vague ones find them.
    sightings.sort_by(|a, b| {
        let order = |job: &Job| {
            (
                job.start_inferred,
                job.sources == Job::SQUEUE,
                !job.is_final(),
                job.key_time(),
            )
        };
        order(a).cmp(&order(b)).then_with(|| rank(b).cmp(&rank(a)))
    });
    let (archived, from_slurm): (Vec<&Job>, Vec<&Job>) = sightings
        .into_iter()
        .partition(|job| job.sources == Job::ARCHIVE);
    let mut runs: Vec<Vec<&Job>> = Vec::new();
    for job in from_slurm {
        let exact = runs.iter().position(|run| {
            distance(job, run[0]) == 0 && (job.ran() == run[0].ran() || job.key_time().is_none())
        });
        let vague = || {
            (0..runs.len())
                .filter(|&at| is_same_attempt(job, runs[at][0]))
                .min_by_key(|&at| distance(job, runs[at][0]))
        };
        match exact.or_else(vague) {
            Some(at) => runs[at].push(job),
            None => runs.push(vec![job]),
        }
    }
    let mut pairs = Vec::new();
    for (index, job) in archived.iter().enumerate() {
        let fits = |run: &Job| {
            run.ran()
                && (distance(job, run) <= PAIRING_SECONDS
                    || (run.start_inferred && is_same_attempt(run, job)))
        };
        pairs.extend(
            runs.iter()
                .enumerate()
                .filter(|(_, run)| fits(run[0]))
                .map(|(at, run)| (distance(job, run[0]), index, at)),
        );
    }
    pairs.sort_unstable();
    let (mut unpaired, mut taken): (Vec<_>, _) = (
        archived.into_iter().map(Some).collect(),
        vec![false; runs.len()],
    );
    for (_, index, at) in pairs {
        if !taken[at]
            && let Some(job) = unpaired[index].take()
        {
            taken[at] = true;
            runs[at].push(job);
        }
    }
    runs.extend(unpaired.into_iter().flatten().map(|job| vec![job]));
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Time;

    fn seen(source: &str, state: &str, start: i64, elapsed: i64) -> Job {
        let mut job = Job {
            cluster: "c".into(),
            job_id: Some(7),
            slurm_id: "7".into(),
            state: Some(state.into()),
            start_time: Some(Time(start)),
            elapsed_s: Some(elapsed),
            sources: source.into(),
            path: format!("{source}{start}{elapsed}").into(),
            ..Job::default()
        };
        complete(&mut job);
        job
    }

    #[test]
    fn sightings_merge_the_same_way_in_either_order() {
        let cases: [(&str, Vec<Job>, &[&str]); 5] = [
            (
                "a final state wins",
                vec![
                    seen("sacct", "RUNNING", 1000, 90),
                    seen("sacct", "FAILED", 1000, 60),
                ],
                &["c/7/1000 FAILED 60"],
            ),
            (
                "then the longer",
                vec![
                    seen("sacct", "RUNNING", 1000, 60),
                    seen("squeue", "RUNNING", 1000, 90),
                ],
                &["c/7/1000 RUNNING 90"],
            ),
            (
                "the archive names the run",
                vec![
                    seen("sacct", "TIMEOUT", 1000, 60),
                    seen("archive", "FAILED", 1120, 50),
                ],
                &["c/7/1120 TIMEOUT 60"],
            ),
            (
                "121 s apart",
                vec![
                    seen("sacct", "FAILED", 1000, 60),
                    seen("archive", "FAILED", 1121, 50),
                ],
                &["c/7/1000 FAILED 60", "c/7/1121 FAILED 50"],
            ),
            (
                "the nearest start pairs",
                vec![
                    seen("sacct", "REQUEUED", 1000, 20),
                    seen("sacct", "FAILED", 1050, 60),
                    seen("archive", "FAILED", 1049, 60),
                ],
                &["c/7/1000 REQUEUED 20", "c/7/1049 FAILED 60"],
            ),
        ];
        for (case, sightings, expected) in cases {
            for order in [
                sightings.iter().collect::<Vec<_>>(),
                sightings.iter().rev().collect(),
            ] {
                let merged = Merged::new(order);
                let shown: Vec<_> = merged
                    .runs()
                    .iter()
                    .map(|run| format!("{} {} {}", run.run_id, run.state(), run.elapsed_s.unwrap()))
                    .collect();
                assert_eq!(shown, expected, "{case}");
            }
        }
    }
}
