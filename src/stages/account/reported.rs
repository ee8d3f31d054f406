//! The energy of sreport's totals, for periods without job records.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::energy::Label;
use super::hardware::Spec;
use super::month::{ClusterMonth, Evidence};
use super::power::NodePower;
use super::rates::Priced;
use super::slices::Slice;
use super::sums::known_sum;
use crate::tables::{self, Builder, ReportedCapacity, ReportedUsage};
use crate::time::{Day, HOUR, Span};

pub const CPU: &str = "cpu";
pub const GPU: &str = "gres/gpu";

type Usage<'a> = ReportedUsage<&'a str>;
type ByUserDay<'a> = FxHashMap<(Day, Option<&'a str>), f64>;

/// Whose use it is. Both are unknown for the use of those whom a report does not list.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Owner<'a> {
    user: Option<&'a str>,
    account: Option<&'a str>,
}

#[derive(Clone, Copy, Default)]
struct Use {
    during: Option<Span>,
    cpu_hours: Option<f64>,
    gpu_hours: Option<f64>,
}

impl Use {
    fn node_hours(&self, spec: &Spec) -> Option<f64> {
        Some(self.cpu_hours? / spec.cpus?)
    }

    /// A configured TDP keeps gqueue's formula, unless the site's own readings know better.
    fn node_model(&self, spec: &Spec) -> Option<NodePower> {
        self.node_hours(spec)?;
        spec.power
            .filter(|power| spec.watts_per_cpu.is_none() || power.source.is_fitted())
    }

    fn it_kwh(&self, spec: &Spec) -> Option<f64> {
        if let Some(power) = self.node_model(spec) {
            let watts = power.idle_watts + power.usual_cpu_use * power.cpu_watts;
            return Some(self.node_hours(spec)? * watts / 1000.0);
        }
        let cpu_hours = self.cpu_hours?;
        let gb_hours = cpu_hours * spec.gb_per_cpu().unwrap_or(0.0);
        Some(spec.watts(cpu_hours, 0.0, gb_hours) / 1000.0)
    }
}

/// The even part of a period's amount that falls in `day`, in hours.
fn hours_in(day: Span, period: Span, seconds: i64) -> f64 {
    seconds as f64 / HOUR as f64 * (period.overlap(day) as f64 / period.seconds().max(1) as f64)
}

impl ClusterMonth<'_> {
    /// A day's even part of an amount in sreport's utilisation, in hours.
    pub fn reported_hours(
        &self,
        day: Day,
        tres: &str,
        amount: fn(&ReportedCapacity) -> Option<i64>,
    ) -> Option<f64> {
        let span = day.span(&self.factors.zone);
        let rows = self.records.reported_capacity.iter();
        let of_day = rows.filter(|row| row.tres == tres && row.period().overlap(span) > 0);
        known_sum(of_day.map(|row| Some(hours_in(span, row.period(), amount(row)?))))
    }

    /// Spreads each period without job records evenly over its days.
    pub(super) fn add_reported(&mut self) -> Result<()> {
        let records = self.records;
        let lacks_jobs = |period: Span| period.overlap(self.span) > 0 && !self.is_covered(period);
        let usage: Vec<Usage> = tables::views(&records.reported_usage)
            .filter(|row| row.counted && lacks_jobs(row.period()) && [CPU, GPU].contains(&row.tres))
            .collect();
        let capacity: Vec<&ReportedCapacity> = records
            .reported_capacity
            .iter()
            .filter(|row| row.tres == CPU && lacks_jobs(row.period()))
            .collect();
        if usage.is_empty() && capacity.is_empty() {
            return Ok(());
        }

        // Long runs reach back into a period without records, and are in its totals too.
        let mut hours_of_runs = ByUserDay::default();
        for row in tables::views(&records.usage_of_runs) {
            *hours_of_runs.entry((row.day, row.user_name)).or_default() +=
                row.cpu_hours.unwrap_or(0.0);
        }
        let days: Vec<(Day, Span)> = self
            .month
            .days()
            .map(|day| (day, day.span(&self.factors.zone)))
            .collect();
        let kept_shares = shares_beyond_runs(&usage, &hours_of_runs, &days);

        let mut slices = Builder::new();
        for (day, span) in days {
            let uses = uses_of_day(&usage, &capacity, span);
            let is_reported =
                !uses.is_empty() || capacity.iter().any(|row| row.period().overlap(span) > 0);
            if is_reported && self.days.get(&day) != Some(&Evidence::Snapshots) {
                self.days.insert(day, Evidence::Sreport);
            }
            let spec = self.default_spec(day);
            for (owner, mut used) in uses {
                let not_yet_subtracted = hours_of_runs.entry((day, owner.user)).or_default();
                let repeated = not_yet_subtracted.min(used.cpu_hours.unwrap_or(0.0));
                *not_yet_subtracted -= repeated;
                let kept_share = kept_shares.get(&(day, owner.user)).unwrap_or(&1.0);
                used.cpu_hours = used.cpu_hours.map(|hours| (hours - repeated) * kept_share);
                slices.push(&self.book_reported(day, owner, used, &spec));
            }
        }
        self.reported = slices.finish()?;
        Ok(())
    }

    fn book_reported<'o>(
        &mut self,
        day: Day,
        owner: Owner<'o>,
        used: Use,
        spec: &Spec,
    ) -> Slice<&'o str> {
        let during = used.during.unwrap_or(day.span(&self.factors.zone));
        let node_hours = used.node_hours(spec);
        let power = used.node_model(spec);
        let it_kwh = used.it_kwh(spec);
        let mut priced = Priced::default();
        if let Some(kwh) = it_kwh {
            let rate = self.rates.over(during);
            priced = rate.price(self.factors.with_other_it(kwh));
            self.defaults.note(&rate);
            self.defaults.watts_per_cpu |= power.is_none() && spec.watts_per_cpu.is_none();
            self.defaults.typical_node |= power.is_some() && spec.is_typical();
            self.defaults.memory |= power.is_none() && spec.gb_per_cpu().is_none();
            self.jobs_kwh.spread(during, kwh);
            let idle_kwh = node_hours
                .zip(spec.idle_power())
                .map_or(0.0, |(hours, watts)| hours * watts / 1000.0);
            self.held_idle_kwh.spread(during, idle_kwh);
        }
        let range = Label::ModelAggregate.range(&self.factors.ranges);
        Slice {
            day,
            account: owner.account,
            user_name: owner.user,
            basis: Label::ModelAggregate.name(),
            cpu_hours: used.cpu_hours,
            gpu_hours: used.gpu_hours,
            node_hours,

            it_kwh,
            low_kwh: it_kwh.map(|kwh| kwh * range.low),
            high_kwh: it_kwh.map(|kwh| kwh * range.high),
            measured_kwh: it_kwh.map(|_| 0.0),
            facility_kwh: priced.facility_kwh,
            co2e_kg: priced.co2e_kg,
            embodied_kg: node_hours
                .zip(spec.embodied_kg_per_hour)
                .map(|(hours, rate)| hours * rate),
            cost: priced.cost,
            ..Slice::default()
        }
    }
}

fn uses_of_day<'a>(
    usage: &[Usage<'a>],
    capacity: &[&ReportedCapacity],
    day: Span,
) -> BTreeMap<Owner<'a>, Use> {
    let mut uses = BTreeMap::<Owner, Use>::new();
    for row in usage.iter().filter(|row| row.period().overlap(day) > 0) {
        let used = uses
            .entry(Owner {
                user: Some(row.user_name),
                account: row.account,
            })
            .or_default();
        used.during = used
            .during
            .into_iter()
            .chain([row.period().clip(day)])
            .reduce(Span::hull);
        let hours = if row.tres == CPU {
            &mut used.cpu_hours
        } else {
            &mut used.gpu_hours
        };
        *hours.get_or_insert(0.0) += hours_in(day, row.period(), row.used_s);
    }

    // `sreport user top` lists only the largest users.
    let totals = capacity.iter().filter(|row| row.period().overlap(day) > 0);
    let allocated: f64 = totals
        .clone()
        .map(|row| hours_in(day, row.period(), row.allocated_s.unwrap_or(0)))
        .sum();
    let unlisted = allocated - uses.values().filter_map(|used| used.cpu_hours).sum::<f64>();
    if unlisted > 0.01 * allocated {
        let during = totals.map(|row| row.period().clip(day)).reduce(Span::hull);
        uses.insert(
            Owner::default(),
            Use {
                during,
                cpu_hours: Some(unlisted),
                gpu_hours: None,
            },
        );
    }
    uses
}

/// Where a day's runs exceed its even part of a total, the period's other days give up that much.
/// Returns the share that they keep.
fn shares_beyond_runs<'a>(
    usage: &[Usage<'a>],
    hours_of_runs: &ByUserDay<'a>,
    days: &[(Day, Span)],
) -> ByUserDay<'a> {
    let mut totals = BTreeMap::<(&str, Span), i64>::new();
    for row in usage.iter().filter(|row| row.tres == CPU) {
        let total = totals.entry((row.user_name, row.period())).or_default();
        *total = total.saturating_add(row.used_s);
    }
    let mut shares = ByUserDay::default();
    for ((user, period), seconds) in totals {
        let within = days.iter().filter(|(_, span)| period.overlap(*span) > 0);
        let beyond_runs = within.clone().map(|&(day, span)| {
            hours_in(span, period, seconds) - hours_of_runs.get(&(day, Some(user))).unwrap_or(&0.0)
        });
        let left = beyond_runs.clone().sum::<f64>().max(0.0);
        let spread: f64 = beyond_runs.map(|hours| hours.max(0.0)).sum();
        if left < spread {
            shares.extend(within.map(|&(day, _)| ((day, Some(user)), left / spread)));
        }
    }
    shares
}
