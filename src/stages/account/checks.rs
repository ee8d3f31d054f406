//! The checks of a month's accounts.

use super::account::{Account, Source};
use super::ledger::{self, Ledger};
use super::reported::CPU;
use crate::tables::{Check, DailyUsage};
use crate::text::{counted, grouped};
use crate::time::{DAY, Month, Span};

type Outcome = (Option<bool>, String);

pub fn all(
    accounts: &[Account],
    usage: &[DailyUsage],
    ledger: &Ledger,
    month: Month,
) -> Vec<Check> {
    let checks = [
        ("Sums agree", sums(accounts, usage, ledger)),
        ("CPU-hours match sreport", against_sreport(accounts)),
        ("No node is over-allocated", shares(accounts)),
        ("Unexplained energy", unexplained(ledger)),
        ("Days covered", days(accounts, month)),
    ];
    let check = |(name, (passed, detail)): (&str, Outcome)| Check {
        month: month.first_day(),
        name: name.into(),
        passed,
        detail: detail.into(),
    };
    checks
        .into_iter()
        .filter(|_| !ledger.rows.is_empty())
        .map(check)
        .collect()
}

fn number(value: f64) -> String {
    grouped(&format!("{:.1}", value + 0.0))
}

fn sums(accounts: &[Account], usage: &[DailyUsage], ledger: &Ledger) -> Outcome {
    let of_runs = |account: &Account| {
        let dated = account
            .records
            .runs
            .iter()
            .zip(&account.carbon)
            .filter(|(run, _)| Account::booked(run, account.factors).is_some());
        let reported = account
            .slices
            .iter()
            .filter(|slice| slice.run.is_none())
            .filter_map(|slice| slice.it_kwh)
            .sum::<f64>();
        dated
            .filter_map(|(_, carbon)| carbon.as_ref()?.it_kwh)
            .sum::<f64>()
            - account.elsewhere_kwh
            + reported
    };
    let (runs, daily) = (
        accounts.iter().map(of_runs).sum::<f64>(),
        usage.iter().filter_map(|row| row.it_kwh).sum::<f64>(),
    );
    let booked = ledger.kwh(ledger::JOBS).unwrap_or(0.0);
    let agrees = |other: f64| (other - runs).abs() <= 1e-9 * runs.abs().max(1.0);
    let detail = format!(
        "runs {} kWh, by account, user and partition {} kWh, ledger {} kWh",
        number(runs),
        number(daily),
        number(booked)
    );
    (Some(agrees(daily) && agrees(booked)), detail)
}

impl Account<'_> {
    /// Whether one of sreport's periods is compared with the jobs of `month`.
    pub fn is_checked_in(period: Span, month: Span) -> bool {
        period.seconds() <= 32 * DAY && month.contains(period.start + period.seconds() / 2)
    }
}

fn against_sreport(accounts: &[Account]) -> Outcome {
    let (mut of_jobs, mut allocated, mut periods) = (0.0, 0.0, 0);
    for account in accounts {
        let rows =
            account.records.capacity.iter().filter(|row| {
                row.tres == CPU && Account::is_checked_in(row.period(), account.span)
            });
        for (period, seconds) in rows
            .filter_map(|row| Some((row.period(), row.allocated_s?)))
            .filter(|(period, _)| account.is_covered(*period))
        {
            let held = account.records.runs.iter().filter_map(|run| {
                let span = run.span().filter(|span| span.overlap(period) > 0)?;
                Some(run.hours_of(run.cpus)? * span.overlap(period) as f64 / span.seconds() as f64)
            });
            (of_jobs, allocated, periods) = (
                of_jobs + held.sum::<f64>(),
                allocated + seconds as f64 / 3600.0,
                periods + 1,
            );
        }
    }
    if periods == 0 {
        return (
            None,
            "needs job records and sreport's cluster utilization for the same time".into(),
        );
    }
    let passed = (of_jobs - allocated).abs() <= 0.01 * allocated;
    let note = if !passed && allocated > of_jobs {
        "; sreport also counts unused reservations"
    } else {
        ""
    };
    (
        Some(passed),
        format!(
            "jobs {} h, sreport {} h, over {}; the limit is 1 %{note}",
            number(of_jobs),
            number(allocated),
            counted(periods, "period")
        ),
    )
}

fn shares(accounts: &[Account]) -> Outcome {
    match accounts
        .iter()
        .filter_map(|account| account.fullest.as_ref())
        .max_by(|a, b| a.1.total_cmp(&b.1))
    {
        Some((node, share)) => (
            Some(*share <= 1.0 + 1e-6),
            format!(
                "at most {:.0} % of a node's CPUs were allocated, on {node}",
                share * 100.0
            ),
        ),
        None => (
            None,
            "needs the nodes' sizes, and jobs with their node lists".into(),
        ),
    }
}

fn unexplained(ledger: &Ledger) -> Outcome {
    let Some(kwh) = ledger.kwh(ledger::UNEXPLAINED) else {
        return (None, "needs carbon.meter".into());
    };
    let share = kwh / ledger.reconciled_kwh.max(f64::MIN_POSITIVE);
    let detail = format!(
        "{} of {} kWh metered, or {:.1} %; the limit is 10 %",
        number(kwh),
        number(ledger.reconciled_kwh),
        (share * 100.0).clamp(-9999.0, 9999.0)
    );
    (Some(share.abs() <= 0.1), detail)
}

fn days(accounts: &[Account], month: Month) -> Outcome {
    let (mut gaps, all) = (Vec::new(), month.days().count());
    for account in accounts.iter().filter(|account| !account.days.is_empty()) {
        let is_reported = |span: Span| {
            account
                .records
                .capacity
                .iter()
                .any(|row| row.period().overlap(span) > 0 && !account.is_covered(row.period()))
        };
        let is_missing = |&day: &_| {
            let span = crate::time::Day::span(day, &account.factors.zone);
            !account.is_covered(span)
                && account.days.get(&day) != Some(&Source::Sreport)
                && !is_reported(span)
        };
        let missing: Vec<_> = month.days().filter(is_missing).collect();
        if let Some(first) = missing.first() {
            gaps.push(format!(
                "{} lacks {} of {all} days, the first being {first}",
                account.records.cluster,
                missing.len()
            ));
        }
    }
    (
        Some(gaps.is_empty()),
        if gaps.is_empty() {
            format!("all {all} days")
        } else {
            gaps.join("; ")
        },
    )
}
