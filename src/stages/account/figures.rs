//! A month's figures, each with its plausible range.

use super::account::{Account, Slice};
use super::ledger::{self, LINES, Ledger};
use super::rates::Fill;
use super::{Factors, Gauge, checks, disclosure, known_sum};
use crate::sources::slurm::values::hostlist;
use crate::tables::{Check, DailyUsage, Factor, LedgerLine, MonthFigure};
use crate::time::{Day, Month};

/// All that is said of the site for one month.
pub struct Statement {
    pub ledger: Vec<LedgerLine>,
    pub figures: Vec<MonthFigure>,
    pub checks: Vec<Check>,
    pub factors: Vec<Factor>,
}

/// Low and high, as multiples of a figure.
type Range = (f64, f64);

fn either_way(share: f64) -> Range {
    (1.0 - share, 1.0 + share)
}

fn times(a: Range, b: Range) -> Range {
    (a.0 * b.0, a.1 * b.1)
}

/// Errors are systematic, so lows and highs add up linearly.
fn mixed(parts: impl IntoIterator<Item = (f64, Range)>) -> Range {
    let (all, low, high) = parts
        .into_iter()
        .fold((0.0, 0.0, 0.0), |sum, (weight, range)| {
            (
                sum.0 + weight,
                sum.1 + weight * range.0,
                sum.2 + weight * range.1,
            )
        });
    if all > 0.0 {
        (low / all, high / all)
    } else {
        (1.0, 1.0)
    }
}

fn ratio(top: Option<f64>, bottom: Option<f64>) -> Option<f64> {
    Some(top? / bottom.filter(|&bottom| bottom > 0.0)?)
}

struct Figures<'a> {
    accounts: &'a [Account<'a>],
    ledger: &'a Ledger,
    factors: &'a Factors,
    month: Month,
    rows: Vec<MonthFigure>,
}

impl Statement {
    /// `usage` is the month's `daily_usage`, which is checked against the slices that it was summed from.
    pub fn new(
        accounts: &[Account],
        usage: &[DailyUsage],
        factors: &Factors,
        month: Month,
    ) -> Self {
        let ledger = Ledger::new(accounts, factors, month);
        let mut figures = Figures {
            accounts,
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
            checks: checks::all(accounts, usage, &ledger, month),
            factors: disclosure::factors(accounts, &ledger, factors, month),
            ledger: ledger.rows,
        }
    }
}

impl Figures<'_> {
    fn put(&mut self, figure: &str, value: Option<f64>, range: Option<Range>) {
        let Some(value) = value else { return };
        let (low, high) = range.map(|(low, high)| (value * low, value * high)).unzip();
        self.rows.push(MonthFigure {
            month: self.month.first_day(),
            figure: figure.into(),
            value,
            low,
            high,
        });
    }

    fn slices(&self) -> impl Iterator<Item = &Slice<'_>> {
        self.accounts.iter().flat_map(|account| &account.slices)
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
        let of_jobs = self
            .slices()
            .filter_map(|slice| Some((slice.it_kwh?, slice.range)));
        let computed = mixed(of_jobs.chain([(standing, either_way(ranges.idle))]));
        let is_default =
            ledger.default_pue || self.accounts.iter().any(|account| account.defaults.pue);
        let (meter, pue) = (
            either_way(ranges.meter),
            either_way(if is_default {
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
        let it_range = mixed([
            (by_it, meter),
            ((by_facility - by_it).max(0.0), times(meter, pue)),
            (unmetered, computed),
        ]);
        let range = mixed([
            (by_facility, meter),
            ((by_it - by_facility).max(0.0), times(meter, pue)),
            (unmetered, times(computed, pue)),
        ]);
        let grid = times(range, either_way(ranges.intensity));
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
        let of_jobs = known_sum(self.slices().map(|slice| slice.embodied_kg));
        self.put(
            "embodied_kg",
            ledger.embodied_kg.or(of_jobs),
            Some(either_way(ranges.embodied)),
        );
        self.put(
            "embodied_purchased_kg",
            self.purchases(),
            Some(either_way(ranges.embodied)),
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
            .flat_map(|account| &account.machine.factors.hardware);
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
            let is_wanted = |slice: &&Slice| {
                slice.it_kwh.is_some()
                    && (slice.run.is_some() && slice.gpu_hours > Some(0.0)) == has_gpu
            };
            let sum = |amount: fn(&Slice) -> Option<f64>| {
                known_sum(self.slices().filter(is_wanted).map(amount))
            };
            let hours = sum(if has_gpu {
                |slice| slice.gpu_hours
            } else {
                |slice| slice.cpu_hours
            });
            let (kwh, kg, embodied) = (
                sum(|slice| slice.facility_kwh),
                sum(|slice| slice.co2e_kg),
                sum(|slice| slice.embodied_kg),
            );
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
            known_sum(self.slices().map(|slice| slice.cpu_hours)),
            None,
        );
        self.put(
            "gpu_hours",
            known_sum(self.slices().map(|slice| slice.gpu_hours)),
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
        let measured = self
            .slices()
            .filter(|slice| slice.label.is_measured())
            .filter_map(|slice| slice.it_kwh)
            .sum();
        self.put("measured_job_kwh", Some(measured), None);
        self.put(
            "runs",
            Some(self.slices().filter(|slice| slice.ended).count() as f64),
            None,
        );
        let runs = || {
            self.accounts.iter().flat_map(|account| {
                account
                    .slices
                    .iter()
                    .filter(|slice| slice.ended)
                    .filter_map(|slice| {
                        Some((
                            account.records.runs[slice.run?],
                            account.carbon[slice.run?].as_ref()?,
                        ))
                    })
            })
        };
        let merged = runs().filter(|(run, _)| run.sources.contains(',')).count();
        let refused = runs()
            .filter(|(_, carbon)| {
                carbon
                    .notes
                    .as_ref()
                    .is_some_and(|notes| notes.contains("refused"))
            })
            .count();
        let lower_bounds = runs().filter(|(_, carbon)| carbon.lower_bound).count();
        self.put("runs_merged", Some(merged as f64), None);
        self.put("runs_with_refused_reading", Some(refused as f64), None);
        self.put("runs_with_lower_bound", Some(lower_bounds as f64), None);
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
