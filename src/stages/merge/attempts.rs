//! Sorts the sightings of one job id into its attempts. A requeued or resized job has several.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::JobView;
use super::combine::{is_cut_to_minute, rank};
use super::versions::were_read_together;
use crate::tables::Source;
use crate::time::{HOUR, Time};

/// The most by which the archive's and Slurm's start of one run differ.
pub const PAIRING_SECONDS: i64 = 120;
/// The most by which any two stated starts of one run differ.
pub const MARGIN_SECONDS: i64 = 12 * HOUR;

/// Seconds between the times that name two sightings.
pub fn distance(a: &JobView, b: &JobView) -> i64 {
    match (a.key_time(), b.key_time()) {
        (Some(a), Some(b)) => (a.0 - b.0).abs(),
        (None, None) => 0,
        _ => i64::MAX,
    }
}

/// Whether `vague`, whose start may not be the run's, is a sighting of the same attempt as `other`.
pub fn is_same_attempt(vague: &JobView, other: &JobView) -> bool {
    if !other.ran() || were_read_together(vague, other) {
        return false;
    }
    let overlaps = vague
        .span()
        .zip(other.span())
        .is_some_and(|(a, b)| a.overlap(b) > 0);
    let same_submit = vague.submit_time == other.submit_time;
    let fits_inferred_start =
        vague.start_inferred && (overlaps || (same_submit && vague.submit_time.is_some()));
    let is_live = vague.is_only_from(Source::Squeue) && !vague.is_final();
    let fits_live_start = is_live && overlaps && distance(vague, other) <= MARGIN_SECONDS;
    // In the hour that repeats, only the End tells which reading of Start is meant.
    let is_an_hour_off =
        !vague.is_final() && other.is_final() && distance(vague, other) == HOUR && same_submit;
    fits_inferred_start || fits_live_start || is_an_hour_off || start_in_one_minute(vague, other)
}

/// Some forms of time have no seconds.
fn start_in_one_minute(a: &JobView, b: &JobView) -> bool {
    is_cut_to_minute(a.start_time, b.start_time) || is_cut_to_minute(b.start_time, a.start_time)
}

/// Without Submit, a resized job's second row shows the first's Start. The first row, of any dump, parts them.
pub fn part_resized(sightings: &mut [Cow<JobView>]) {
    let first_rows: Vec<(Option<Time>, Time)> = sightings
        .iter()
        .filter(|job| job.state() == "RESIZING")
        .filter_map(|job| Some((job.start_time, job.end_time?)))
        .collect();
    for job in sightings {
        let ends = first_rows
            .iter()
            .filter(|(start, _)| *start == job.start_time)
            .map(|(_, end)| *end);
        let Some((resized_at, span)) = ends.max().zip(job.span()) else {
            continue;
        };
        if job.state() != "RESIZING"
            && !job.is_only_from(Source::Archive)
            && span.end > resized_at.0
        {
            let job = job.to_mut();
            job.start_time = Some(resized_at);
            job.elapsed_s = job
                .elapsed_s
                .map(|elapsed| elapsed.min(span.end - resized_at.0));
        }
    }
}

type Attempt<'s, 'a> = Vec<&'s JobView<'a>>;

pub fn split_into_attempts<'s, 'a>(mut sightings: Vec<&'s JobView<'a>>) -> Vec<Attempt<'s, 'a>> {
    // The surest first, so that the vague ones find them.
    sightings.sort_by_cached_key(|job| {
        let vagueness = (
            job.start_inferred,
            job.is_only_from(Source::Squeue),
            !job.is_final(),
        );
        (vagueness, job.key_time(), Reverse(rank(job)))
    });
    let (archived, from_slurm) = sightings
        .into_iter()
        .partition(|job| job.is_only_from(Source::Archive));
    let mut attempts = attempts_in_slurm(from_slurm);
    add_archived(&mut attempts, archived);
    attempts
}

fn attempts_in_slurm<'s, 'a>(sightings: Vec<&'s JobView<'a>>) -> Vec<Attempt<'s, 'a>> {
    let mut attempts: Vec<Attempt> = Vec::new();
    for job in sightings {
        let is_exact = |first: &JobView| {
            distance(job, first) == 0 && (job.ran() == first.ran() || job.key_time().is_none())
        };
        let nearest_that_fits = || {
            let fitting = (0..attempts.len()).filter(|&at| is_same_attempt(job, attempts[at][0]));
            fitting.min_by_key(|&at| distance(job, attempts[at][0]))
        };
        match attempts
            .iter()
            .position(|attempt| is_exact(attempt[0]))
            .or_else(nearest_that_fits)
        {
            Some(at) => attempts[at].push(job),
            None => attempts.push(vec![job]),
        }
    }
    attempts
}

/// Pairs each archived sighting with one attempt, the nearest starts first.
fn add_archived<'s, 'a>(attempts: &mut Vec<Attempt<'s, 'a>>, archived: Vec<&'s JobView<'a>>) {
    let mut pairs = Vec::new();
    for (index, job) in archived.iter().enumerate() {
        for (at, attempt) in attempts.iter().enumerate() {
            let first = attempt[0];
            let is_near = distance(job, first) <= PAIRING_SECONDS;
            if first.ran() && (is_near || (first.start_inferred && is_same_attempt(first, job))) {
                pairs.push((distance(job, first), index, at));
            }
        }
    }
    pairs.sort_unstable();

    let mut unpaired: Vec<_> = archived.into_iter().map(Some).collect();
    let mut is_taken = vec![false; attempts.len()];
    for (_, index, at) in pairs {
        if !is_taken[at]
            && let Some(job) = unpaired[index].take()
        {
            is_taken[at] = true;
            attempts[at].push(job);
        }
    }
    attempts.extend(unpaired.into_iter().flatten().map(|job| vec![job]));
}
