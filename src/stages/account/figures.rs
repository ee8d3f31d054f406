//! A month's figures, each with its plausible range.

use super::energy::Label;
use super::ledger::{Ledger, Line};
use super::metering::{Gauges, Indicator, Ratio};
use super::month::ClusterMonth;
use super::plausibility::{Doubt, MonthToCheck};
use super::ranges::Range;
use super::rates::Fill;
use super::sums::known_sum;
use super::{Factors, Gauge, checks, disclosure};
use crate::error::Warnings;
use crate::tables::{
    Check, DailyEnergy, DailyRate, DayTotal, Factor, IndicatorDay, LedgerLine, MeterDay,
    MonthFigure, PowerModel,
};
use crate::time::{Day, Month};

/// All that is said of the site for one month.
pub struct Statement {
    pub ledger: Vec<LedgerLine>,
    pub figures: Vec<MonthFigure>,
    pub checks: Vec<Check>,
    pub factors: Vec<Factor>,
    pub meter_days: Vec<MeterDay>,
    pub indicator_days: Vec<IndicatorDay>,
    pub warnings: Warnings,
}

/// The month's daily sums, of all clusters.
#[derive(Default)]
pub struct MonthSums {
    pub energy: Vec<DailyEnergy>,
    pub rates: Vec<DailyRate>,
    /// The IT energy of `daily_usage`, which is checked against the runs that it was summed from.
    pub usage_kwh: f64,
    pub models: Vec<PowerModel>,
}

fn ratio(top: Option<f64>, bottom: Option<f64>) -> Option<f64> {
    Some(top? / bottom.filter(|&bottom| bottom > 0.0)?)
}

struct Figures<'a> {
    accounts: &'a [ClusterMonth<'a>],
    sums: &'a MonthSums,
    ledger: &'a Ledger,
    gauges: &'a Gauges<'a>,
    factors: &'a Factors,
    month: Month,
    rows: Vec<MonthFigure>,
}

impl MonthSums {
    fn measured(&self) -> impl Iterator<Item = &DailyEnergy> {
        let is_measured = |basis: &str| {
            Label::ALL
                .iter()
                .any(|label| label.is_measured() && label.name() == basis)
        };
        self.energy
            .iter()
            .filter(move |row| is_measured(&row.basis))
    }
}

impl Statement {
    pub fn new(
        accounts: &[ClusterMonth],
        sums: &MonthSums,
        factors: &Factors,
        month: Month,
    ) -> Self {
        let gauges = Gauges::during(&factors.meter, month.span(&factors.zone));
        let ledger = Ledger::new(accounts, factors, &gauges, month);
        let clusters_on_record = accounts
            .iter()
            .filter(|account| !account.days.is_empty())
            .count();
        let indicator_days = gauges.indicator_days(&factors.zone, clusters_on_record);

        let mut figures = Figures {
            accounts,
            sums,
            ledger: &ledger,
            gauges: &gauges,
            factors,
            month,
            rows: Vec::new(),
        };
        let mut doubts = Vec::new();
        if !ledger.rows.is_empty() {
            figures.headlines();
            figures.rates();
            figures.indicators(&indicator_days);
            figures.quality();
            doubts = figures.doubts(&indicator_days);
        }
        let mut warnings = Warnings::default();
        for doubt in &doubts {
            warnings.add(&doubt.cause, month);
        }
        Self {
            figures: figures.rows,
            checks: checks::all(accounts, sums.usage_kwh, &ledger, &doubts, month),
            factors: disclosure::factors(accounts, &ledger, &sums.models, factors, month),
            meter_days: gauges.meter_days(&factors.zone),
            indicator_days,
            warnings,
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

    fn doubts(&self, indicators: &[IndicatorDay]) -> Vec<Doubt> {
        let month = MonthToCheck {
            month: self.month,
            factors: self.factors,
            clusters: self.accounts,
            ledger: self.ledger,
            indicators,
            measured_runs: self.sums.measured().map(|row| row.runs).sum(),
        };
        month.doubts()
    }

    /// A figure without a range.
    fn put_plain(&mut self, figure: &str, value: Option<f64>) {
        self.put(figure, value, None);
    }

    fn ledger_sum(&self, amount: fn(&LedgerLine) -> Option<f64>) -> Option<f64> {
        self.ledger.rows.iter().map(amount).sum()
    }

    /// The range of the IT energy that no meter covers.
    fn range_of_computed(&self) -> Range {
        let ranges = &self.factors.ranges;
        let of_row = |row: &DailyEnergy| {
            let kwh = row.it_kwh.filter(|&kwh| kwh != 0.0)?;
            Some((
                kwh,
                Range {
                    low: row.low_kwh? / kwh,
                    high: row.high_kwh? / kwh,
                },
            ))
        };
        let standing =
            known_sum([Line::Idle, Line::Down, Line::OtherIt].map(|line| self.ledger.kwh(line)))
                .unwrap_or(0.0);
        let typical = self.ledger.typical_standing_kwh;
        let of_standing = [
            (standing - typical, Range::either_way(ranges.idle)),
            (typical, Range::either_way(ranges.model_typical)),
        ];
        Range::of_sum(
            self.sums
                .energy
                .iter()
                .filter_map(of_row)
                .chain(of_standing),
        )
    }

    fn range_of_pue(&self) -> Range {
        let is_default =
            self.ledger.default_pue || self.accounts.iter().any(|account| account.defaults.pue);
        Range::either_way(if is_default {
            self.factors.ranges.default_pue
        } else {
            self.factors.ranges.pue
        })
    }

    /// `by_it` and `by_facility` are the shares that each kind of meter covers.
    fn energy_ranges(&self, by_it: f64, by_facility: f64) -> EnergyRanges {
        let unmetered = 1.0 - by_it.max(by_facility);
        let meter = Range::either_way(self.factors.ranges.meter);
        let pue = self.range_of_pue();
        let computed = self.range_of_computed();
        EnergyRanges {
            it: Range::of_sum([
                (by_it, meter),
                ((by_facility - by_it).max(0.0), meter.times(pue)),
                (unmetered, computed),
            ]),
            facility: Range::of_sum([
                (by_facility, meter),
                ((by_it - by_facility).max(0.0), meter.times(pue)),
                (unmetered, computed.times(pue)),
            ]),
        }
    }

    fn headlines(&mut self) {
        let ledger = self.ledger;
        let ranges = self.factors.ranges;
        let facility: f64 = ledger.rows.iter().map(|row| row.kwh).sum();
        let it = facility - ledger.kwh(Line::Overhead).unwrap_or(0.0);
        let co2e: f64 = ledger.rows.iter().map(|row| row.co2e_kg).sum();

        let share = |part: f64, whole: f64| ratio(Some(part), Some(whole)).unwrap_or(0.0).min(1.0);
        let by_it = share(ledger.metered.it_kwh, it);
        let by_facility = share(ledger.metered.facility_kwh, facility);
        let unmetered = 1.0 - by_it.max(by_facility);
        let EnergyRanges {
            it: it_range,
            facility: range,
        } = self.energy_ranges(by_it, by_facility);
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
            self.ledger_sum(|row| row.upstream_kg),
            Some(grid),
        );
        self.embodied();
        self.water(it, it_range);
        self.put("cost", self.ledger_sum(|row| row.cost), Some(range));
        self.put_plain("pue", ratio(Some(facility), Some(it)));
        self.put_plain(
            "intensity_g_per_kwh",
            ratio(Some(co2e * 1000.0), Some(facility)),
        );
        self.put_plain(
            "metered_share",
            (unmetered < 1.0).then_some(1.0 - unmetered),
        );
        self.put_plain(
            "facility_metered_share",
            (by_facility > 0.0).then_some(by_facility),
        );
        for line in Line::ALL {
            self.put_plain(&format!("{}_kwh", line.name()), ledger.kwh(line));
        }
    }

    fn embodied(&mut self) {
        let range = Some(Range::either_way(self.factors.ranges.embodied));
        let of_jobs = known_sum(self.sums.rates.iter().map(|row| row.embodied_kg));
        self.put("embodied_kg", self.ledger.embodied_kg.or(of_jobs), range);
        self.put("embodied_purchased_kg", self.purchases(), range);
    }

    /// A configured WUE fills the time that the meter does not cover.
    fn water(&mut self, it_kwh: f64, it_range: Range) {
        let readings = self.gauges.of_site(Gauge::Water);
        let seconds: i64 = readings.iter().map(|reading| reading.span.seconds()).sum();
        let coverage = seconds as f64 / self.month.span(&self.factors.zone).seconds() as f64;
        let metered = known_sum(readings.iter().map(|reading| Some(reading.value)));
        let computed = self.factors.wue.map(|wue| it_kwh * wue * (1.0 - coverage));
        let meter = Range::either_way(self.factors.ranges.meter);
        let range = Range::of_sum([
            (metered.unwrap_or(0.0), meter),
            (computed.unwrap_or(0.0), it_range),
        ]);
        self.put("water_litres", known_sum([metered, computed]), Some(range));
        let is_incomplete = metered.is_some() && computed.is_none() && coverage < 1.0;
        self.put_plain("water_coverage", is_incomplete.then_some(coverage));
    }

    fn indicators(&mut self, days: &[IndicatorDay]) {
        for indicator in Indicator::ALL {
            let Some(Ratio { value, coverage }) =
                Ratio::of(days, indicator, self.month.days().count())
            else {
                continue;
            };
            self.put_plain(&format!("metered_{}", indicator.name), Some(value));
            self.put_plain(
                &format!("metered_{}_coverage", indicator.name),
                Some(coverage),
            );
        }
    }

    /// Contracts are capped at consumption. The rest takes the residual mix, else the grid's own factor.
    fn market_based(&self, facility: f64, co2e: f64) -> Option<f64> {
        let residual_mix = self
            .factors
            .residual_mix
            .constant_in(self.month.span(&self.factors.zone));
        if self.factors.contracts.is_empty() && residual_mix.is_none() {
            return None;
        }
        let mut rest = facility;
        let mut kg = 0.0;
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
            rest -= kwh;
            kg += kwh * contract.intensity / 1000.0;
        }
        let of_grid = ratio(Some(co2e), Some(facility));
        let kg_per_kwh = residual_mix.map(|grams| grams / 1000.0).or(of_grid);
        Some(kg + rest * kg_per_kwh.unwrap_or(0.0))
    }

    fn purchases(&self) -> Option<f64> {
        let hardware = self
            .accounts
            .iter()
            .flat_map(|account| &account.machine().factors.hardware);
        known_sum(hardware.map(|hardware| {
            let kg = hardware.embodied_kg_of_all()?;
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
            self.put_plain(&format!("kwh_per_{name}_hour"), ratio(kwh, hours));
            self.put_plain(
                &format!("g_per_{name}_hour"),
                ratio(kg.map(|kg| kg * 1000.0), hours),
            );
            self.put_plain(
                &format!("sci_g_per_{name}_hour"),
                ratio(
                    kg.zip(embodied)
                        .map(|(kg, embodied)| (kg + embodied) * 1000.0),
                    hours,
                ),
            );
        }
        self.put_plain(
            "cpu_hours",
            known_sum(self.sums.energy.iter().map(|row| row.cpu_hours)),
        );
        self.put_plain(
            "gpu_hours",
            known_sum(self.sums.energy.iter().map(|row| row.gpu_hours)),
        );
    }

    fn quality(&mut self) {
        let measured_kwh = self.sums.measured().filter_map(|row| row.it_kwh).sum();
        self.put_plain("measured_job_kwh", Some(measured_kwh));
        let runs: i64 = self.sums.energy.iter().map(|row| row.runs).sum();
        self.put_plain("runs", Some(runs as f64));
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
        self.put_plain("runs_merged", count(|total| total.runs_merged));
        self.put_plain(
            "runs_with_refused_reading",
            count(|total| total.runs_with_refused_reading),
        );
        self.put_plain(
            "runs_with_lower_bound",
            count(|total| total.runs_with_lower_bound),
        );
        let days = self
            .month
            .days()
            .filter(|&day| self.ledger.rows.iter().any(|row| row.day == day))
            .count();
        self.put_plain("days", Some(days as f64));
        for (fill, kwh) in Fill::ALL.into_iter().zip(self.ledger.kwh_by_fill) {
            self.put_plain(
                &format!("intensity_{}_kwh", fill.name()),
                (kwh != 0.0).then_some(kwh),
            );
        }
    }
}

struct EnergyRanges {
    it: Range,
    facility: Range,
}
