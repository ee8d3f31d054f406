//! One cluster's month by day: use, energy, waste and findings.

use anyhow::Result;

use super::frame::Frame;
use crate::stages::account::{Account, Slice, Source};
use crate::tables::{DailyEnergy, DailyFinding, DailyUsage, DailyWaste, Job, JobCarbon};
use crate::text::Text;
use crate::time::Day;

fn count(counts: bool) -> Option<f64> {
    Some(f64::from(u8::from(counts)))
}

fn whole(sum: Option<f64>) -> i64 {
    sum.unwrap_or(0.0) as i64
}

pub fn daily_usage(account: &Account) -> Result<Vec<DailyUsage>> {
    let frame = Frame::new(&account.slices)
        .by(|slice| slice.day)
        .by(|slice| (slice.partition, slice.account, slice.user));
    let groups = frame.sum(|slice| {
        let Slice {
            cpu_hours,
            gpu_hours,
            node_hours,
            it_kwh,
            facility_kwh,
            co2e_kg,
            embodied_kg,
            cost,
            ..
        } = *slice;
        [
            count(slice.ended),
            cpu_hours,
            gpu_hours,
            node_hours,
            it_kwh,
            facility_kwh,
            co2e_kg,
            embodied_kg,
            cost,
        ]
    })?;
    let rows = groups.into_iter().map(|group| {
        let (
            first,
            [
                runs,
                cpu_hours,
                gpu_hours,
                node_hours,
                it_kwh,
                facility_kwh,
                co2e_kg,
                embodied_kg,
                cost,
            ],
        ) = (group.rows[0], group.sums);
        DailyUsage {
            day: first.day,
            cluster: account.records.cluster.into(),
            partition: first.partition.map(Text::from),
            account: first.account.map(Text::from),
            user_name: first.user.map(Text::from),
            runs: whole(runs),
            cpu_hours,
            gpu_hours,
            node_hours,
            it_kwh,
            facility_kwh,
            co2e_kg,
            embodied_kg,
            cost,
            source: Text::const_new(
                if first.run.is_some() {
                    Source::Jobs
                } else {
                    Source::Sreport
                }
                .name(),
            ),
        }
    });
    Ok(by_day(rows, |row| row.day))
}

pub fn daily_energy(account: &Account) -> Result<Vec<DailyEnergy>> {
    let groups = Frame::new(&account.slices)
        .by(|slice| (slice.day, slice.label as u8))
        .sum(|slice| {
            let times = |factor: f64| slice.it_kwh.map(|kwh| kwh * factor);
            let of_gpu_jobs = times(f64::from(u8::from(
                slice.run.is_some() && slice.gpu_hours > Some(0.0),
            )));
            [
                count(slice.ended),
                slice.cpu_hours,
                slice.gpu_hours,
                slice.it_kwh,
                of_gpu_jobs,
                times(slice.range.0),
                times(slice.range.1),
            ]
        })?;
    let rows = groups.into_iter().map(|group| {
        let (
            first,
            [
                runs,
                cpu_hours,
                gpu_hours,
                it_kwh,
                gpu_job_kwh,
                low_kwh,
                high_kwh,
            ],
        ) = (group.rows[0], group.sums);
        let (cluster, basis) = (
            account.records.cluster.into(),
            Text::const_new(first.label.name()),
        );
        DailyEnergy {
            day: first.day,
            cluster,
            basis,
            runs: whole(runs),
            cpu_hours,
            gpu_hours,
            it_kwh,
            gpu_job_kwh,
            low_kwh,
            high_kwh,
        }
    });
    Ok(by_day(rows, |row| row.day))
}

/// The runs that ended in the month, with the day. A job's outcome is judged on that day.
fn ended<'a>(account: &'a Account) -> impl Iterator<Item = (usize, Day, &'a Job, &'a JobCarbon)> {
    let slices = account.slices.iter().filter(|slice| slice.ended);
    slices.filter_map(|slice| {
        Some((
            slice.run?,
            slice.day,
            account.records.runs[slice.run?],
            account.carbon[slice.run?].as_ref()?,
        ))
    })
}

/// Sorts the largest first, so that they become each group's examples.
fn largest_first<T: Copy>(
    rows: impl Iterator<Item = T>,
    size: impl Fn(&T) -> Option<f64>,
) -> Vec<T> {
    let mut sized: Vec<(f64, T)> = rows.map(|row| (size(&row).unwrap_or(-1.0), row)).collect();
    sized.sort_by(|a, b| b.0.total_cmp(&a.0));
    sized.into_iter().map(|(_, row)| row).collect()
}

pub fn daily_waste(account: &Account) -> Result<Vec<DailyWaste>> {
    // Each run is read once, in order, before sorting scatters them.
    let runs: Vec<_> = ended(account)
        .map(|(_, day, run, carbon)| {
            let amounts = [
                Some(1.0),
                run.hours_of(run.cpus),
                run.hours_of(run.gpus),
                carbon.it_kwh,
                carbon.co2e_kg,
                carbon.avoidable_kwh,
                carbon.memory_saving_kg,
            ];
            (
                day,
                (
                    run.account.as_deref(),
                    run.user_name.as_deref(),
                    carbon.waste_heading.as_deref(),
                ),
                amounts,
                run,
            )
        })
        .collect();
    let runs = largest_first(runs.iter(), |(_, _, amounts, _)| amounts[5]);
    let groups = Frame::new(&runs)
        .by(|run| run.0)
        .by(|run| run.1)
        .sum(|run| run.2)?;
    let rows = groups.into_iter().map(|group| {
        let [
            runs,
            cpu_hours,
            gpu_hours,
            it_kwh,
            co2e_kg,
            avoidable_kwh,
            memory_saving_kg,
        ] = group.sums;
        let (day, (owner, user, heading), _, first) = **group.rows[0];
        DailyWaste {
            day,
            cluster: first.cluster.clone(),
            account: owner.map(Text::from),
            user_name: user.map(Text::from),
            waste_heading: heading.unwrap_or_default().into(),
            runs: whole(runs),
            cpu_hours,
            gpu_hours,
            it_kwh,
            co2e_kg,
            avoidable_kwh,
            memory_saving_kg,
            example_ids: group
                .rows
                .iter()
                .map(|run| run.3.slurm_id.as_str())
                .collect::<Vec<_>>()
                .join(" ")
                .into(),
        }
    });
    Ok(by_day(rows, |row| row.day))
}

/// `matches` holds each run's matched rules, as tag and message.
pub fn daily_findings(
    account: &Account,
    matches: &[Vec<(Text, Option<Text>)>],
) -> Result<Vec<DailyFinding>> {
    let found = ended(account).flat_map(|(index, day, run, carbon)| {
        matches[index]
            .iter()
            .map(move |found| (day, run, carbon, found))
    });
    let found = largest_first(found, |(_, run, ..)| run.hours_of(run.cpus));
    let frame = Frame::new(&found)
        .by(|(day, ..)| *day)
        .by(|(_, run, _, (tag, _))| (tag, &run.account, &run.user_name));
    let groups = frame.sum(|(_, run, carbon, _)| {
        [
            Some(1.0),
            run.hours_of(run.cpus),
            run.hours_of(run.gpus),
            carbon.it_kwh,
        ]
    })?;
    let rows = groups.into_iter().map(|group| {
        let (&(day, run, _, (tag, message)), [runs, cpu_hours, gpu_hours, it_kwh]) =
            (group.rows[0], group.sums);
        DailyFinding {
            day,
            cluster: run.cluster.clone(),
            tag: tag.clone(),
            account: run.account.clone(),
            user_name: run.user_name.clone(),
            runs: whole(runs),
            cpu_hours,
            gpu_hours,
            it_kwh,
            example_id: run.slurm_id.clone(),
            example_message: message.clone(),
        }
    });
    Ok(by_day(rows, |row| row.day))
}

fn by_day<R>(rows: impl Iterator<Item = R>, day: impl Fn(&R) -> Day) -> Vec<R> {
    let mut rows: Vec<R> = rows.collect();
    rows.sort_by_cached_key(day);
    rows
}
