//! Which rows count where an input was read in several versions, or several inputs say the same.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::JobView;
use super::combine::{fill_from, rank};
use crate::tables::Source;

/// Orders rows by the last version that held them.
pub fn recency(last_version: Option<i64>) -> i64 {
    last_version.unwrap_or(i64::MAX)
}

/// Whether one version of one input held both.
pub fn were_read_together(a: &JobView, b: &JobView) -> bool {
    a.path == b.path && a.stamp <= recency(b.last_version) && b.stamp <= recency(a.last_version)
}

/// Of one job's sightings, keeps for each attempt what each dump of sacct last said, and the best of
/// squeue and of the archives.
pub fn current_sightings<'s, 'a>(sightings: &[&'s JobView<'a>]) -> Vec<Cow<'s, JobView<'a>>> {
    let mut by_attempt = BTreeMap::<_, Vec<&JobView>>::new();
    for &job in sightings {
        let source = job.source();
        let path = (source == Some(Source::Sacct)).then_some(job.path);
        let printed_id = (source != Some(Source::Archive)).then_some(job.slurm_id);
        let key = (
            source,
            path,
            job.job_id,
            printed_id,
            job.key_time(),
            job.ran(),
        );
        by_attempt.entry(key).or_default().push(job);
    }
    by_attempt
        .into_values()
        .filter_map(|versions| last_word(&versions))
        .collect()
}

fn last_word<'s, 'a>(versions: &[&'s JobView<'a>]) -> Option<Cow<'s, JobView<'a>>> {
    let candidates = versions.iter().copied();
    let winner = match versions.first()?.source()? {
        // A later version may correct a row, but a final state is never undone. Of equal rows the
        // last wins: the reader hands a job over again once it has found its stray steps.
        Source::Sacct => candidates
            .max_by_key(|job| (job.is_final(), recency(job.last_version), job.elapsed_s))?,
        // An archived job's form says whether it had a data file.
        Source::Archive => candidates
            .filter(|job| job.last_version.is_none())
            .max_by_key(|job| (job.form, rank(job)))?,
        Source::Squeue => return candidates.max_by_key(|job| rank(job)).map(Cow::Borrowed),
    };
    // An empty cell corrects an earlier value, but a field that is no longer dumped does not.
    let had_other_fields = |job: &&JobView| job.form != winner.form && job.last_version.is_some();
    let mut earlier: Vec<&JobView> = versions.iter().copied().filter(had_other_fields).collect();
    earlier.sort_by_key(|job| std::cmp::Reverse(job.last_version));
    let mut sighting = Cow::Borrowed(winner);
    for job in earlier {
        fill_from(sighting.to_mut(), job);
    }
    Some(sighting)
}

/// A row that tells of one moment or period.
pub struct Provenance<'a> {
    pub path: &'a str,
    pub last_version: Option<i64>,
}

/// Of the rows for one moment, keeps those of each input's last version that spoke of it.
pub fn keep_last_versions<'a, R>(rows: &mut Vec<R>, provenance: impl Fn(&R) -> Provenance<'a>) {
    if rows
        .iter()
        .all(|row| provenance(row).last_version.is_none())
    {
        return;
    }
    let mut last = FxHashMap::<&str, i64>::default();
    for Provenance { path, last_version } in rows.iter().map(&provenance) {
        let newest = last.entry(path).or_default();
        *newest = recency(last_version).max(*newest);
    }
    rows.retain(|row| {
        let Provenance { path, last_version } = provenance(row);
        last[path] == recency(last_version)
    });
}

/// Of the rows that several inputs have for one moment and `key`, keeps the one with the least `flaw`.
pub fn without_repeats<'a, R, K: Ord + Clone, F: Ord>(
    rows: Vec<R>,
    path: impl Fn(&R) -> &'a str,
    key: impl Fn(&R) -> K,
    flaw: impl Fn(&R) -> F,
) -> Vec<R> {
    if rows.iter().all(|row| path(row) == path(&rows[0])) {
        return rows;
    }
    // One input can hold a key several times, such as the rows of a format without ids.
    let mut occurrences = BTreeMap::<(&str, K), usize>::new();
    let mut kept = BTreeMap::new();
    for row in rows {
        let occurrence = occurrences.entry((path(&row), key(&row))).or_default();
        *occurrence += 1;
        let place = (key(&row), *occurrence);
        let is_better = |other: &R| (flaw(&row), path(&row)) < (flaw(other), path(other));
        if kept.get(&place).is_none_or(is_better) {
            kept.insert(place, row);
        }
    }
    kept.into_values().collect()
}
