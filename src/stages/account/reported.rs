//! sreport's totals: which are safe to sum, and their energy where there are no job records.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::account::{Account, Slice, Source};
use super::energy::Label;
use crate::tables::{ReportedCapacity, ReportedUsage};
use crate::time::{Day, Span};

pub const CPU: &str = "cpu";
pub const GPU: &str = "gres/gpu";

/// Sets `counted` on the rows of one cluster. Of overlapping periods, those that together hold the most are counted.
pub fn mark_disjoint(usage: &mut [ReportedUsage], capacity: &mut [ReportedCapacity]) {
    // A report that groups a user's accounts repeats one that does not, and counts only without it.
    let mut reports = BTreeMap::<_, BTreeMap<_, (i64, Vec<usize>)>>::new();
    for (index, row) in usage.iter().enumerate() {
        let is_grouped = row
            .account
            .as_ref()
            .is_none_or(|account| account.contains(','));
        let report = reports
            .entry((&row.user_name, &row.tres))
            .or_default()
            .entry((row.period(), is_grouped))
            .or_default();
        report.0 = report.0.saturating_add(row.used_s);
        report.1.push(index);
    }
    let mut counted = vec![false; usage.len()];
    for reports in reports.into_values() {
        let mut best = BTreeMap::new();
        for ((period, _), (used, rows)) in reports {
            best.entry(period).or_insert((period, used, rows));
        }
        heaviest_disjoint(best.into_values().collect())
            .into_iter()
            .flatten()
            .for_each(|index| counted[index] = true);
    }
    usage
        .iter_mut()
        .zip(counted)
        .for_each(|(row, counted)| row.counted = counted);

    let mut by_tres = BTreeMap::<_, Vec<_>>::new();
    for (index, row) in capacity.iter_mut().enumerate() {
        row.counted = false;
        by_tres.entry(row.tres.clone()).or_default().push((
            row.period(),
            row.period().seconds(),
            index,
        ));
    }
    by_tres
        .into_values()
        .flat_map(heaviest_disjoint)
        .for_each(|index| capacity[index].counted = true);
}

/// Weighted interval scheduling. Of equal weights it takes more and shorter periods, which place the use better.
fn heaviest_disjoint<T>(mut periods: Vec<(Span, i64, T)>) -> Vec<T> {
    periods.sort_by_key(|(span, ..)| (span.end, span.start));
    let before = |periods: &[(Span, i64, T)], index: usize| {
        periods[..index].partition_point(|(other, ..)| other.end <= periods[index].0.start)
    };
    let mut best = vec![(0_i64, 0)];
    for index in 0..periods.len() {
        let (weight, count) = best[before(&periods, index)];
        best.push(best[index].max((weight.saturating_add(periods[index].1), count + 1)));
    }
    let mut chosen = Vec::new();
    while let Some(last) = periods.len().checked_sub(1) {
        let (is_taken, rest) = (best[last + 1] != best[last], before(&periods, last));
        chosen.extend(periods.pop().filter(|_| is_taken).map(|(.., item)| item));
        periods.truncate(if is_taken { rest } else { last });
    }
    chosen
}

impl Account<'_> {
    /// A day's even part of an amount in sreport's utilisation, in hours.
    pub fn reported_hours(
        &self,
        day: Day,
        tres: &str,
        amount: fn(&ReportedCapacity) -> Option<i64>,
    ) -> Option<f64> {
        let span = day.span(&self.factors.zone);
        let rows = self
            .records
            .capacity
            .iter()
            .filter(|row| row.tres == tres && row.period().overlap(span) > 0);
        super::known_sum(
            rows.map(|row| Some(amount(row)? as f64 / 3600.0 * part(row.period(), span))),
        )
    }
}

fn part(period: Span, of: Span) -> f64 {
    period.overlap(of) as f64 / period.seconds().max(1) as f64
}

type ByUserDay<'a> = FxHashMap<(Day, Option<&'a str>), f64>;

/// Where a day's runs exceed its even part of a total, the period's other days give up that much: the share they keep.
fn beyond_runs<'a>(
    usage: &[&'a ReportedUsage],
    of_runs: &ByUserDay,
    days: &[(Day, Span)],
) -> ByUserDay<'a> {
    let mut totals = BTreeMap::<(&str, Span), f64>::new();
    for row in usage.iter().filter(|row| row.tres == CPU) {
        *totals.entry((&row.user_name, row.period())).or_default() += row.used_s as f64 / 3600.0;
    }
    let mut shares = ByUserDay::default();
    for ((user, period), hours) in totals {
        let within = || days.iter().filter(|(_, span)| period.overlap(*span) > 0);
        let rests = || {
            within().map(|&(day, span)| {
                hours * part(period, span) - of_runs.get(&(day, Some(user))).unwrap_or(&0.0)
            })
        };
        let (rest, spread) = (
            rests().sum::<f64>().max(0.0),
            rests().map(|rest| rest.max(0.0)).sum::<f64>(),
        );
        shares.extend(
            within()
                .filter(|_| rest < spread)
                .map(|&(day, _)| ((day, Some(user)), rest / spread)),
        );
    }
    shares
}

/// Spreads each period without job records evenly over its days.
pub fn add_slices(account: &mut Account) {
    let (records, zone) = (account.records, &account.factors.zone);
    let usage: Vec<_> = records
        .usage
        .iter()
        .filter(|row| !account.is_covered(row.period()))
        .collect();
    let capacity: Vec<_> = records
        .capacity
        .iter()
        .filter(|row| row.tres == CPU && !account.is_covered(row.period()))
        .collect();
    if usage.is_empty() && capacity.is_empty() {
        return;
    }
    // Long runs reach back into a period without records, and are in its totals too.
    let mut of_runs = FxHashMap::<(Day, Option<&str>), f64>::default();
    account.slices.iter().for_each(|slice| {
        *of_runs.entry((slice.day, slice.user)).or_default() += slice.cpu_hours.unwrap_or(0.0)
    });
    let days: Vec<(Day, Span)> = account
        .month
        .days()
        .map(|day| (day, day.span(zone)))
        .collect();
    let beyond_runs = beyond_runs(&usage, &of_runs, &days);
    for (day, span) in days {
        let mut hours = BTreeMap::<_, (Option<Span>, Option<f64>, Option<f64>)>::new();
        for row in usage
            .iter()
            .filter(|row| row.period().overlap(span) > 0 && [CPU, GPU].contains(&row.tres.as_str()))
        {
            let (during, cpu, gpu) = hours
                .entry((Some(row.user_name.as_str()), row.account.as_deref()))
                .or_default();
            *during = during
                .iter()
                .copied()
                .chain([row.period().clip(span)])
                .reduce(Span::hull);
            *(if row.tres == CPU { cpu } else { gpu }).get_or_insert(0.0) +=
                row.used_s as f64 / 3600.0 * part(row.period(), span);
        }
        let reported = capacity.iter().filter(|row| row.period().overlap(span) > 0);
        let allocated: f64 = reported
            .clone()
            .map(|row| row.allocated_s.unwrap_or(0) as f64 / 3600.0 * part(row.period(), span))
            .sum();
        let during = reported
            .map(|row| row.period().clip(span))
            .reduce(Span::hull);
        // `sreport user top` lists only the largest users.
        let unlisted = allocated - hours.values().filter_map(|(_, cpu, _)| *cpu).sum::<f64>();
        if unlisted > 0.01 * allocated {
            hours.insert((None, None), (during, Some(unlisted), None));
        }
        if during.is_some() || !hours.is_empty() {
            let source = account.days.entry(day).or_insert(Source::Sreport);
            *source = if *source == Source::Snapshots {
                Source::Snapshots
            } else {
                Source::Sreport
            };
        }
        let spec = account.machine.default_spec(day);
        for ((user, owner), (during, cpu_hours, gpu_hours)) in hours {
            let counted = of_runs.entry((day, user)).or_default();
            let repeated = counted.min(cpu_hours.unwrap_or(0.0));
            *counted -= repeated;
            let scale = beyond_runs.get(&(day, user)).unwrap_or(&1.0);
            let (cpu_hours, during) = (
                cpu_hours.map(|hours| (hours - repeated) * scale),
                during.unwrap_or(span),
            );
            let it_kwh = cpu_hours.map(|hours| {
                spec.watts(hours, 0.0, hours * spec.gb_per_cpu().unwrap_or(0.0)) / 1000.0
            });
            let node_hours = cpu_hours.zip(spec.cpus).map(|(hours, cpus)| hours / cpus);
            let mut slice = Slice {
                day,
                partition: None,
                account: owner,
                user,
                run: None,
                label: Label::ModelAggregate,
                ended: false,
                hours: 0.0,
                cpu_hours,
                gpu_hours,
                node_hours,
                it_kwh,
                facility_kwh: None,
                co2e_kg: None,
                embodied_kg: node_hours
                    .zip(spec.embodied_kg_per_hour)
                    .map(|(hours, rate)| hours * rate),
                cost: None,
                range: Label::ModelAggregate.range(&account.factors.ranges),
            };
            if let Some(kwh) = it_kwh {
                let mut defaults = account.defaults;
                defaults.watts_per_cpu |= spec.watts_per_cpu.is_none();
                defaults.memory |= spec.gb_per_cpu().is_none();
                account.price(&mut slice, during, kwh, &mut defaults);
                account.defaults = defaults;
                Account::spread(&mut account.jobs_kwh, account.span, during, kwh);
                let held = node_hours
                    .zip(spec.idle_watts)
                    .map_or(0.0, |(hours, watts)| hours * watts / 1000.0);
                Account::spread(&mut account.held_idle_kwh, account.span, during, held);
            }
            account.slices.push(slice);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_overlapping_windows_the_fullest_set_is_counted() {
        let chosen = |periods: &[(i64, i64, i64)]| {
            let mut chosen = heaviest_disjoint(
                periods
                    .iter()
                    .map(|&(start, end, used)| (Span::new(start, end), used, (start, end)))
                    .collect(),
            );
            chosen.sort_unstable();
            chosen
        };
        assert_eq!(
            chosen(&[(89, 90, 1), (83, 90, 7), (60, 90, 30), (0, 90, 90)]),
            [(0, 90)]
        );
        assert_eq!(
            chosen(&[(0, 2, 10), (0, 1, 4), (1, 2, 6), (2, 3, 1)]),
            [(0, 1), (1, 2), (2, 3)]
        );
    }
}
