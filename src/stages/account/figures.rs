//! A month's figures, each with its plausible range.

use super::energy::Label;
use super::ledger::{self, LINES, Ledger};
use super::month::ClusterMonth;
use super::ranges::Range;
use super::rates::Fill;
use super::{Factors, Gauge, checks, disclosure, known_sum};
use crate::sources::slurm::values::hostlist;
use crate::tables::{Check, DailyEnergy, DailyRate, DayTotal, Factor, LedgerLine, MonthFigure};
use crate::time::{Day, Month};

/// All that is said of the site for one month.
pub struct Statement {
    pub ledger: Vec<LedgerLine>,
    pub figures: Vec<MonthFigure>,
    pub checks: Vec<Check>,
    pub factors: Vec<Factor>,
}

/// The month's daily sums, of all clusters.
#[derive(Default)]
pub struct MonthSums {
    pub energy: Vec<DailyEnergy>,
    pub rates: Vec<DailyRate>,
    /// The IT energy of `daily_usage`, which is checked against the runs that it was summed from.
    pub usage_kwh: f64,
}

fn ratio(top: Option<f64>, bottom: Option<f64>) -> Option<f64> {
    Some(top? / bottom.filter(|&bottom| bottom > 0.0)?)
}

struct Figures<'a> {
    accounts: &'a [ClusterMonth<'a>],
    sums: &'a MonthSums,
    ledger: &'a Ledger,
    factors: &'a Factors,
    month: Month,
    rows: Vec<MonthFigure>,
}

impl Statement {
    pub fn new(
        accounts: &[ClusterMonth],
        sums: &MonthSums,
        factors: &Factors,
        month: Month,
    ) -> Self {
        let ledger = Ledger::new(accounts, factors, month);
        let mut figures = Figures {
            accounts,
            sums,
            ledger: &ledger,
            factors,
            month,
            rows: Vec::new(),
        };
        if !ledger.rows.is_empty() {
            figures.headlines();
            figures.rates();
            figures.quality();
        }
        Self {
            figures: figures.rows,
            checks: checks::all(accounts, sums.usage_kwh, &ledger, month),
            factors: disclosure::factors(accounts, &ledger, factors, month),
            ledger: ledger.rows,
        }
    }
}

impl Figures<'_> {
    fn put(&mut self, figure: &str, value: Option<f64>, range: Option<Range>) {
        let Some(value) = value else { return };
        let low = range.map(|range| value * range.low);
        let high = range.map(|range| value * range.high);
        self.rows.push(MonthFigure {
            month: self.month.first_day(),
            figure: figure.into(),
            value,
            low,
            high,
        });
    }

    /// The site's gauge if it has one, else the sum of the clusters'.
    fn gauge(&self, gauge: Gauge) -> Option<f64> {
        let span = self.month.span(&self.factors.zone);
        let readings = || {
            self.factors
                .meter
                .iter()
                .filter(|reading| reading.gauge == gauge && reading.span.overlap(span) > 0)
        };
        let sum = |of_site| {
            known_sum(
                readings()
                    .filter(|reading| reading.cluster.is_none() == of_site)
                    .map(|reading| Some(reading.during(span))),
            )
        };
        sum(true).or_else(|| sum(false))
    }

    fn headlines(&mut self) {
        let (ledger, ranges) = (self.ledger, self.factors.ranges);
        let facility: f64 = ledger.rows.iter().map(|row| row.kwh).sum();
        let (it, co2e) = (
            facility - ledger.kwh(ledger::OVERHEAD).unwrap_or(0.0),
            ledger.rows.iter().map(|row| row.co2e_kg).sum::<f64>(),
        );
        let standing =
            known_sum([ledger::IDLE, ledger::DOWN, ledger::OTHER_IT].map(|line| ledger.kwh(line)))
                .unwrap_or(0.0);
        let of_jobs = self.sums.energy.iter().filter_map(|row| {
            let kwh = row.it_kwh.filter(|&kwh| kwh != 0.0)?;
            Some((
                kwh,
                Range {
                    low: row.low_kwh? / kwh,
                    high: row.high_kwh? / kwh,
                },
            ))
        });
        let computed = Range::of_sum(of_jobs.chain([(standing, Range::either_way(ranges.idle))]));
        let is_default =
            ledger.default_pue || self.accounts.iter().any(|account| account.defaults.pue);
        let (meter, pue) = (
            Range::either_way(ranges.meter),
            Range::either_way(if is_default {
                ranges.default_pue
            } else {
                ranges.pue
            }),
        );
        let share = |part: f64, whole: f64| ratio(Some(part), Some(whole)).unwrap_or(0.0).min(1.0);
        let (by_it, by_facility) = (
            share(ledger.metered_it_kwh, it),
            share(ledger.metered_facility_kwh, facility),
        );
        let unmetered = 1.0 - by_it.max(by_facility);
        let it_range = Range::of_sum([
            (by_it, meter),
            ((by_facility - by_it).max(0.0), meter.times(pue)),
            (unmetered, computed),
        ]);
        let range = Range::of_sum([
            (by_facility, meter),
            ((by_it - by_facility).max(0.0), meter.times(pue)),
            (unmetered, computed.times(pue)),
        ]);
        let grid = range.times(Range::either_way(ranges.intensity));
        self.put("it_kwh", Some(it), Some(it_range));
        self.put("facility_kwh", Some(facility), Some(range));
        self.put("co2e_kg", Some(co2e), Some(grid));
        self.put(
            "market_co2e_kg",
            self.market_based(facility, co2e),
            Some(grid),
        );
        self.put(
            "upstream_kg",
            ledger.rows.iter().map(|row| row.upstream_kg).sum(),
            Some(grid),
        );
        let of_jobs = known_sum(self.sums.rates.iter().map(|row| row.embodied_kg));
        self.put(
            "embodied_kg",
            ledger.embodied_kg.or(of_jobs),
            Some(Range::either_way(ranges.embodied)),
        );
        self.put(
            "embodied_purchased_kg",
            self.purchases(),
            Some(Range::either_way(ranges.embodied)),
        );
        let water = self.gauge(Gauge::Water);
        self.put(
            "water_litres",
            water.or(self.factors.wue.map(|wue| it * wue)),
            Some(if water.is_some() { meter } else { it_range }),
        );
        self.put(
            "cost",
            ledger.rows.iter().map(|row| row.cost).sum(),
            Some(range),
        );
        self.put("pue", ratio(Some(facility), Some(it)), None);
        self.put(
            "intensity_g_per_kwh",
            ratio(Some(co2e * 1000.0), Some(facility)),
            None,
        );
        self.put(
            "metered_share",
            (unmetered < 1.0).then_some(1.0 - unmetered),
            None,
        );
        for (line, name) in LINES.iter().enumerate() {
            self.put(&format!("{name}_kwh"), ledger.kwh(line), None);
        }
    }

    /// Contracts are capped at consumption. The rest takes the residual mix, else the grid's own factor.
    fn market_based(&self, facility: f64, co2e: f64) -> Option<f64> {
        if self.factors.contracts.is_empty() && self.factors.residual_mix.is_none() {
            return None;
        }
        let (mut rest, mut kg) = (facility, 0.0);
        for contract in &self.factors.contracts {
            let is_valid = |day: Day| {
                contract.valid_from.is_none_or(|first| first <= day)
                    && contract.valid_until.is_none_or(|last| day <= last)
            };
            let during: f64 = self
                .ledger
                .rows
                .iter()
                .filter(|row| is_valid(row.day))
                .map(|row| row.kwh)
                .sum();
            let kwh = contract
                .share
                .map(|share| share * during)
                .or(contract.kwh_per_month)
                .unwrap_or(0.0)
                .min(during)
                .min(rest);
            (rest, kg) = (rest - kwh, kg + kwh * contract.intensity / 1000.0);
        }
        Some(
            kg + rest
                * self
                    .factors
                    .residual_mix
                    .map(|grams| grams / 1000.0)
                    .or(ratio(Some(co2e), Some(facility)))
                    .unwrap_or(0.0),
        )
    }

    fn purchases(&self) -> Option<f64> {
        let hardware = self
            .accounts
            .iter()
            .flat_map(|account| &account.machine().factors.hardware);
        known_sum(hardware.map(|hardware| {
            let kg = hardware.embodied_kg? * hostlist::len(hardware.nodes.as_deref()?).ok()? as f64;
            Some(if hardware.purchased?.month() == self.month {
                kg
            } else {
                0.0
            })
        }))
    }

    fn rates(&mut self) {
        for (name, has_gpu) in [("cpu", false), ("gpu", true)] {
            let rows = self.sums.rates.iter().filter(|row| row.has_gpu == has_gpu);
            let sum = |amount: fn(&DailyRate) -> Option<f64>| known_sum(rows.clone().map(amount));
            let hours = if has_gpu {
                sum(|row| row.gpu_hours)
            } else {
                sum(|row| row.cpu_hours)
            };
            let kwh = sum(|row| row.facility_kwh);
            let kg = sum(|row| row.co2e_kg);
            let embodied = sum(|row| row.embodied_kg);
            self.put(&format!("kwh_per_{name}_hour"), ratio(kwh, hours), None);
            self.put(
                &format!("g_per_{name}_hour"),
                ratio(kg.map(|kg| kg * 1000.0), hours),
                None,
            );
            self.put(
                &format!("sci_g_per_{name}_hour"),
                ratio(
                    kg.zip(embodied)
                        .map(|(kg, embodied)| (kg + embodied) * 1000.0),
                    hours,
                ),
                None,
            );
        }
        self.put(
            "cpu_hours",
            known_sum(self.sums.energy.iter().map(|row| row.cpu_hours)),
            None,
        );
        self.put(
            "gpu_hours",
            known_sum(self.sums.energy.iter().map(|row| row.gpu_hours)),
            None,
        );
        let (it, facility) = (self.gauge(Gauge::It), self.gauge(Gauge::Facility));
        self.put("metered_pue", ratio(facility, it), None);
        self.put("metered_wue", ratio(self.gauge(Gauge::Water), it), None);
        self.put(
            "metered_erf",
            ratio(self.gauge(Gauge::ReusedHeat), facility),
            None,
        );
        self.put(
            "metered_ref",
            ratio(self.gauge(Gauge::Renewable), facility),
            None,
        );
    }

    fn quality(&mut self) {
        let is_measured = |row: &&DailyEnergy| {
            Label::ALL
                .iter()
                .any(|label| label.is_measured() && label.name() == row.basis)
        };
        let measured_kwh = self
            .sums
            .energy
            .iter()
            .filter(is_measured)
            .filter_map(|row| row.it_kwh)
            .sum();
        self.put("measured_job_kwh", Some(measured_kwh), None);
        let runs: i64 = self.sums.energy.iter().map(|row| row.runs).sum();
        self.put("runs", Some(runs as f64), None);
        let accounts = self.accounts;
        let count = |of_day: fn(&DayTotal) -> i64| {
            Some(
                accounts
                    .iter()
                    .flat_map(ClusterMonth::totals)
                    .map(of_day)
                    .sum::<i64>() as f64,
            )
        };
        self.put("runs_merged", count(|total| total.runs_merged), None);
        self.put(
            "runs_with_refused_reading",
            count(|total| total.runs_with_refused_reading),
            None,
        );
        self.put(
            "runs_with_lower_bound",
            count(|total| total.runs_with_lower_bound),
            None,
        );
        let days = self
            .month
            .days()
            .filter(|&day| self.ledger.rows.iter().any(|row| row.day == day))
            .count();
        self.put("days", Some(days as f64), None);
        for (fill, kwh) in Fill::ALL.into_iter().zip(self.ledger.kwh_by_fill) {
            self.put(
                &format!("intensity_{}_kwh", fill.name()),
                (kwh != 0.0).then_some(kwh),
                None,
            );
        }
    }
}
