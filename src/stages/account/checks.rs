//! The checks of a month's accounts.

use super::ledger::{Ledger, Line};
use super::month::{ClusterMonth, Evidence};
use super::plausibility::{Doubt, number};
use super::reported::CPU;
use crate::tables::Check;
use crate::text::counted;
use crate::time::{Day, HOUR, Month, QUARTER_HOUR, Span};

struct Verdict {
    /// `None` if the inputs for the check are missing.
    passed: Option<bool>,
    detail: String,
}

impl Verdict {
    fn needs(inputs: &str) -> Self {
        Self {
            passed: None,
            detail: format!("needs {inputs}"),
        }
    }
}

/// `daily_kwh` is the sum of the month's `daily_usage`.
pub fn all(
    clusters: &[ClusterMonth],
    daily_kwh: f64,
    ledger: &Ledger,
    doubts: &[Doubt],
    month: Month,
) -> Vec<Check> {
    if ledger.rows.is_empty() {
        return Vec::new();
    }
    let mut verdicts = vec![
        ("Sums agree", sums_agree(clusters, daily_kwh, ledger)),
        ("CPU-hours match sreport", against_sreport(clusters)),
        ("No node is over-allocated", fullest_node(clusters)),
        ("Unexplained energy", unexplained(ledger)),
        ("Days covered", days_covered(clusters, month)),
    ];
    for of_check in doubts.chunk_by(|a, b| a.check == b.check) {
        let details: Vec<String> = of_check.iter().map(Doubt::detail).collect();
        verdicts.push((
            of_check[0].check,
            Verdict {
                passed: Some(false),
                detail: details.join(". Also, "),
            },
        ));
    }
    let check = |(name, verdict): (&str, Verdict)| Check {
        month: month.first_day(),
        name: name.into(),
        passed: verdict.passed,
        detail: verdict.detail.into(),
    };
    verdicts.into_iter().map(check).collect()
}

fn sums_agree(clusters: &[ClusterMonth], daily_kwh: f64, ledger: &Ledger) -> Verdict {
    let of_runs = clusters
        .iter()
        .flat_map(ClusterMonth::totals)
        .map(|total| total.runs_kwh);
    let of_sreport = clusters
        .iter()
        .flat_map(|cluster| cluster.reported.views())
        .filter_map(|slice| slice.it_kwh);
    let runs_kwh: f64 = of_runs.chain(of_sreport).sum();
    let booked_kwh = ledger.kwh(Line::Jobs).unwrap_or(0.0);
    let agrees = |other: f64| (other - runs_kwh).abs() <= 1e-9 * runs_kwh.abs().max(1.0);
    let detail = format!(
        "runs {} kWh, by account, user and partition {} kWh, ledger {} kWh",
        number(runs_kwh),
        number(daily_kwh),
        number(booked_kwh)
    );
    Verdict {
        passed: Some(agrees(daily_kwh) && agrees(booked_kwh)),
        detail,
    }
}

fn cpu_hours_during(cluster: &ClusterMonth, period: Span) -> f64 {
    let mut cpu_hours = 0.0;
    for total in &cluster.records.totals {
        let day = total.day.span(&cluster.factors.zone);
        if day.overlap(period) == 0 {
            continue;
        }
        for (start, hours) in (day.start..)
            .step_by(QUARTER_HOUR as usize)
            .zip(&total.quarter_hour_cpu_hours)
        {
            let quarter = Span::new(start, start + QUARTER_HOUR);
            cpu_hours += hours * quarter.overlap(period) as f64 / QUARTER_HOUR as f64;
        }
    }
    cpu_hours
}

fn against_sreport(clusters: &[ClusterMonth]) -> Verdict {
    let mut of_jobs = 0.0;
    let mut of_sreport = 0.0;
    let mut periods = 0;
    for cluster in clusters {
        for row in cluster
            .records
            .reported_capacity
            .iter()
            .filter(|row| row.tres == CPU)
        {
            let is_comparable = ClusterMonth::is_checked_in(row.period(), cluster.span)
                && cluster.is_covered(row.period());
            if let Some(seconds) = row.allocated_s.filter(|_| is_comparable) {
                of_jobs += cpu_hours_during(cluster, row.period());
                of_sreport += seconds as f64 / HOUR as f64;
                periods += 1;
            }
        }
    }
    if periods == 0 {
        return Verdict::needs("job records and sreport's cluster utilization for the same time");
    }
    let passed = (of_jobs - of_sreport).abs() <= 0.01 * of_sreport;
    let note = if !passed && of_sreport > of_jobs {
        "; sreport also counts unused reservations"
    } else {
        ""
    };
    let detail = format!(
        "jobs {} h, sreport {} h, over {}; the limit is 1 %{note}",
        number(of_jobs),
        number(of_sreport),
        counted(periods, "period")
    );
    Verdict {
        passed: Some(passed),
        detail,
    }
}

fn fullest_node(clusters: &[ClusterMonth]) -> Verdict {
    let totals = clusters.iter().flat_map(ClusterMonth::totals);
    let peaks = totals.filter_map(|total| total.fullest_share.zip(total.fullest_node.as_ref()));
    let Some((share, node)) = peaks.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1))) else {
        return Verdict::needs("the nodes' sizes, and jobs with their node lists");
    };
    let detail = format!(
        "at most {:.0} % of a node's CPUs were allocated, on {node}",
        share * 100.0
    );
    Verdict {
        passed: Some(share <= 1.0 + 1e-6),
        detail,
    }
}

fn unexplained(ledger: &Ledger) -> Verdict {
    let Some(kwh) = ledger.kwh(Line::Unexplained) else {
        return Verdict::needs("carbon.meter");
    };
    if ledger.kwh(Line::Jobs).is_none() {
        return Verdict::needs("job records");
    }
    let share = kwh / ledger.metered.reconciled_kwh.max(f64::MIN_POSITIVE);
    let detail = format!(
        "{} of {} kWh metered, or {:.1} %; the limit is 10 %",
        number(kwh),
        number(ledger.metered.reconciled_kwh),
        (share * 100.0).clamp(-9999.0, 9999.0)
    );
    Verdict {
        passed: Some(share.abs() <= 0.1),
        detail,
    }
}

fn has_records(cluster: &ClusterMonth, day: Day) -> bool {
    let span = day.span(&cluster.factors.zone);
    let mut reported = cluster
        .records
        .reported_capacity
        .iter()
        .map(|row| row.period());
    cluster.is_covered(span)
        || cluster.days.get(&day) == Some(&Evidence::Sreport)
        || reported.any(|period| period.overlap(span) > 0 && !cluster.is_covered(period))
}

fn days_covered(clusters: &[ClusterMonth], month: Month) -> Verdict {
    let all = month.days().count();
    let mut gaps = Vec::new();
    if clusters.iter().all(|cluster| cluster.days.is_empty()) {
        gaps.push(format!(
            "no cluster has records for any of the {all} days, so only the meters tell of them"
        ));
    }
    for cluster in clusters.iter().filter(|cluster| !cluster.days.is_empty()) {
        let missing: Vec<Day> = month
            .days()
            .filter(|&day| !has_records(cluster, day))
            .collect();
        if let Some(first) = missing.first() {
            let name = &cluster.records.cluster;
            gaps.push(format!(
                "{name} lacks {} of {all} days, the first being {first}",
                missing.len()
            ));
        }
    }
    let detail = if gaps.is_empty() {
        format!("all {all} days")
    } else {
        gaps.join("; ")
    };
    Verdict {
        passed: Some(gaps.is_empty()),
        detail,
    }
}
