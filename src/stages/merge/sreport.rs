//! sreport's totals, once each, and which of them are safe to sum.
//!
//! A site that saves both daily and monthly reports has each hour twice. To count it once, the reports
//! are chosen that do not overlap and together hold the most use.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::versions::{Provenance, keep_last_versions, without_repeats};
use crate::tables::{self, Batch, ReportedCapacity, ReportedUsage, Str};
use crate::time::Span;

fn by_period<R>(
    rows: impl Iterator<Item = R>,
    period: impl Fn(&R) -> Span,
) -> impl Iterator<Item = Vec<R>> {
    let mut periods = BTreeMap::<Span, Vec<R>>::new();
    for row in rows {
        periods.entry(period(&row)).or_default().push(row);
    }
    periods.into_values()
}

/// One cluster's rows of `sreport_usage`, in order of period.
pub fn usage_rows(batches: &[Batch<ReportedUsage>]) -> Vec<ReportedUsage<&str>> {
    fn key<'a>(row: &ReportedUsage<&'a str>) -> (Option<&'a str>, &'a str, &'a str) {
        (row.account, row.user_name, row.tres)
    }
    let mut all = Vec::new();
    for mut rows in by_period(tables::views(batches), ReportedUsage::period) {
        keep_last_versions(&mut rows, |row| Provenance {
            path: row.path,
            last_version: row.last_version,
        });
        rows.sort_by_key(key);
        all.extend(without_repeats(
            rows,
            |row| row.path,
            key,
            |row| (row.resolution_s, Reverse(row.used_s)),
        ));
    }
    mark_counted_usage(&mut all);
    all
}

/// One cluster's rows of `sreport_capacity`, in order of period.
pub fn capacity_rows(batches: &[Batch<ReportedCapacity>]) -> Vec<ReportedCapacity<&str>> {
    let mut all = Vec::new();
    for mut rows in by_period(tables::views(batches), ReportedCapacity::period) {
        keep_last_versions(&mut rows, |row| Provenance {
            path: row.path,
            last_version: row.last_version,
        });
        rows.sort_by_key(|row| row.tres);
        let flaw = |row: &ReportedCapacity<&str>| (row.resolution_s, Reverse(row.allocated_s));
        all.extend(without_repeats(rows, |row| row.path, |row| row.tres, flaw));
    }

    let mut by_tres = BTreeMap::<&str, Vec<Candidate>>::new();
    for (index, row) in all.iter().enumerate() {
        let period = row.period();
        by_tres.entry(row.tres).or_default().push(Candidate {
            period,
            weight: period.seconds(),
            rows: vec![index],
        });
    }
    for index in by_tres.into_values().flat_map(heaviest_disjoint) {
        all[index].counted = true;
    }
    all
}

/// Sets `counted` on the rows of one cluster.
pub fn mark_counted_usage<S: Str>(usage: &mut [ReportedUsage<S>]) {
    let groups_accounts = |index: usize| {
        usage[index]
            .account
            .as_deref()
            .is_none_or(|account| account.contains(','))
    };
    let subject = |index: usize| (&usage[index].user_name, &usage[index].tres);
    let mut order: Vec<usize> = (0..usage.len()).collect();
    order.sort_by_cached_key(|&index| {
        (
            subject(index),
            usage[index].period(),
            groups_accounts(index),
        )
    });

    let mut is_counted = vec![false; usage.len()];
    for of_one_user in order.chunk_by(|&a, &b| subject(a) == subject(b)) {
        let candidate = |rows: &[usize]| {
            // A report that groups a user's accounts repeats one that does not, and counts only without it.
            let is_like_first = |index: &usize| groups_accounts(*index) == groups_accounts(rows[0]);
            let rows: Vec<usize> = rows.iter().copied().take_while(is_like_first).collect();
            let weight = rows
                .iter()
                .fold(0_i64, |sum, &index| sum.saturating_add(usage[index].used_s));
            Candidate {
                period: usage[rows[0]].period(),
                weight,
                rows,
            }
        };
        let periods = of_one_user.chunk_by(|&a, &b| usage[a].period() == usage[b].period());
        for index in heaviest_disjoint(periods.map(candidate).collect()) {
            is_counted[index] = true;
        }
    }
    for (row, counted) in usage.iter_mut().zip(is_counted) {
        row.counted = counted;
    }
}

struct Candidate {
    period: Span,
    weight: i64,
    rows: Vec<usize>,
}

/// Weighted interval scheduling. Of equal weights it takes more and shorter periods, which place the use better.
fn heaviest_disjoint(mut candidates: Vec<Candidate>) -> Vec<usize> {
    candidates.sort_by_key(|one| (one.period.end, one.period.start));
    let ending_before = |index: usize| {
        candidates[..index]
            .partition_point(|other| other.period.end <= candidates[index].period.start)
    };

    // `best[n]` is the weight and the count of the best choice among the first n.
    let mut best = vec![(0_i64, 0)];
    for (index, candidate) in candidates.iter().enumerate() {
        let (weight, count) = best[ending_before(index)];
        best.push(best[index].max((weight.saturating_add(candidate.weight), count + 1)));
    }

    let mut chosen = Vec::new();
    let mut remaining = candidates.len();
    while let Some(last) = remaining.checked_sub(1) {
        if best[remaining] == best[last] {
            remaining = last;
        } else {
            chosen.extend(&candidates[last].rows);
            remaining = ending_before(last);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_overlapping_windows_the_fullest_set_is_counted() {
        let chosen = |periods: &[(i64, i64, i64)]| {
            let candidates = periods
                .iter()
                .enumerate()
                .map(|(index, &(start, end, weight))| Candidate {
                    period: Span::new(start, end),
                    weight,
                    rows: vec![index],
                });
            let mut chosen = heaviest_disjoint(candidates.collect());
            chosen.sort_unstable();
            chosen
        };
        assert_eq!(
            chosen(&[(89, 90, 1), (83, 90, 7), (60, 90, 30), (0, 90, 90)]),
            [3]
        );
        assert_eq!(
            chosen(&[(0, 2, 10), (0, 1, 4), (1, 2, 6), (2, 3, 1)]),
            [1, 2, 3]
        );
    }
}
