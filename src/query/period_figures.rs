//! The figures of any period.
//!
//! A whole month gives its own rows. A part of one is summed from its days, and ratios are taken last, of the sums.

use std::collections::BTreeSet;

use anyhow::Result;

use super::days::rows_in;
use super::figures::{Figures, ratio};
use super::history::History;
use crate::config::Settings;
use crate::lake::Lake;
use crate::stages::account::known_sum;
use crate::stages::account::metering::{Indicator, Ratio};
use crate::tables::*;
use crate::time::{Form, Month, Period};

/// The figures that are shares of another, with that other.
const SHARES: [(&str, &str); 2] = [
    ("metered_share", "it_kwh"),
    ("facility_metered_share", "facility_kwh"),
];

fn grams(kg: Option<f64>) -> Option<f64> {
    kg.map(|kg| kg * 1000.0)
}

fn adds_up(name: &str) -> bool {
    let is_ratio = name.contains("_per_")
        || name.starts_with("metered_")
        || name.ends_with("_share")
        || name.ends_with("_coverage");
    !is_ratio && name != "pue"
}

impl Figures {
    pub fn of_period(
        lake: &Lake,
        history: &History,
        settings: &Settings,
        period: Period,
    ) -> Result<Self> {
        if period.form == Form::Month {
            return Ok(history.figures(period.first.month()).clone());
        }
        let mut months = Vec::new();
        for month in period.months() {
            let whole = history.figures(month);
            let days = period.within(month);
            months.push(
                if days.day_count() == month.days().count() || whole.is_empty() {
                    whole.clone()
                } else {
                    PartOfMonth {
                        lake,
                        settings,
                        whole,
                        month,
                        days,
                    }
                    .figures()?
                },
            );
        }
        let mut figures = Self::sum_of(&months);
        if !figures.is_empty() {
            figures.add_ratios(lake, period)?;
        }
        Ok(figures)
    }

    fn sum_of(months: &[Self]) -> Self {
        let mut sums = Self::default();
        let has_market = months
            .iter()
            .any(|month| month.get("market_co2e_kg").is_some());
        for month in months {
            for (name, &figure) in month.iter().filter(|(name, _)| adds_up(name)) {
                sums.add(name, figure);
            }
            // Without a contract or a residual mix, the grid's factor is the market's too.
            if has_market
                && month.get("market_co2e_kg").is_none()
                && let Some(of_grid) = month.get("co2e_kg")
            {
                sums.add("market_co2e_kg", of_grid);
            }
        }
        // A sum of some months' cost would pass for that of all.
        for name in ["cost", "upstream_kg"] {
            if months
                .iter()
                .any(|month| !month.is_empty() && month.get(name).is_none())
            {
                sums.remove(name);
            }
        }
        for (share, whole) in SHARES {
            let parts = months
                .iter()
                .map(|month| Some(month.value(share)? * month.value(whole)?));
            sums.set(share, ratio(known_sum(parts), sums.value(whole)));
        }
        let covered_days = |month: &Self| {
            month.value("water_litres")?;
            Some(month.value("days")? * month.value("water_coverage").unwrap_or(1.0))
        };
        let water_coverage = ratio(
            known_sum(months.iter().map(covered_days)),
            sums.value("days"),
        );
        sums.set(
            "water_coverage",
            water_coverage.filter(|&share| share < 1.0),
        );
        sums
    }

    fn add_rates(&mut self, unit: &str, rows: &[&DailyRate], hours: fn(&DailyRate) -> Option<f64>) {
        let sum =
            |amount: fn(&DailyRate) -> Option<f64>| known_sum(rows.iter().map(|row| amount(row)));
        let hours = sum(hours);
        let kg = sum(|row| row.co2e_kg);
        let with_embodied = kg
            .zip(sum(|row| row.embodied_kg))
            .map(|(kg, embodied)| kg + embodied);
        self.set(
            &format!("kwh_per_{unit}_hour"),
            ratio(sum(|row| row.facility_kwh), hours),
        );
        self.set(&format!("g_per_{unit}_hour"), ratio(grams(kg), hours));
        self.set(
            &format!("sci_g_per_{unit}_hour"),
            ratio(grams(with_embodied), hours),
        );
    }

    fn add_ratios(&mut self, lake: &Lake, period: Period) -> Result<()> {
        self.set(
            "pue",
            ratio(self.value("facility_kwh"), self.value("it_kwh")),
        );
        self.set(
            "intensity_g_per_kwh",
            ratio(grams(self.value("co2e_kg")), self.value("facility_kwh")),
        );

        let rates = rows_in(lake, &DAILY_RATES, period, |row| row.day)?;
        let (with_gpu, without_gpu): (Vec<_>, Vec<_>) = rates.iter().partition(|row| row.has_gpu);
        self.add_rates("cpu", &without_gpu, |row| row.cpu_hours);
        self.add_rates("gpu", &with_gpu, |row| row.gpu_hours);

        let days = rows_in(lake, &INDICATOR_DAYS, period, |row| row.day)?;
        for indicator in Indicator::ALL {
            if let Some(Ratio { value, coverage }) = Ratio::of(&days, indicator, period.day_count())
            {
                self.set(&format!("metered_{}", indicator.name), Some(value));
                self.set(
                    &format!("metered_{}_coverage", indicator.name),
                    Some(coverage),
                );
            }
        }
        Ok(())
    }
}

struct PartOfMonth<'a> {
    lake: &'a Lake,
    settings: &'a Settings,
    whole: &'a Figures,
    month: Month,
    days: Period,
}

impl PartOfMonth<'_> {
    fn figures(&self) -> Result<Figures> {
        let mut figures = self.sums_of_days()?;
        if figures.value("days") == Some(0.0) {
            return Ok(Figures::default());
        }
        figures.set("water_litres", self.water_litres(&figures)?);
        figures.set("embodied_purchased_kg", self.purchased_kg());
        let mut part = Figures::default();
        for (name, &whole) in self.whole.iter() {
            let figure = match figures.value(name) {
                Some(value) => whole.with_value(value),
                None if adds_up(name) => whole.times(self.share_of(name, &figures)?),
                None => whole,
            };
            part.add(name, figure);
        }
        Ok(part)
    }

    fn sums_of_days(&self) -> Result<Figures> {
        let mut sums = Figures::default();
        self.sum_ledger(&mut sums)?;
        self.sum_runs(&mut sums)?;
        Ok(sums)
    }

    fn sum_ledger(&self, sums: &mut Figures) -> Result<()> {
        let ledger = rows_in(self.lake, &SITE_LEDGER, self.days, |row| row.day)?;
        let of_ledger = |amount: &dyn Fn(&LedgerLine) -> Option<f64>| {
            Some(ledger.iter().filter_map(amount).sum())
        };
        sums.set("facility_kwh", of_ledger(&|row| Some(row.kwh)));
        sums.set(
            "it_kwh",
            of_ledger(&|row| (row.line != "overhead").then_some(row.kwh)),
        );
        sums.set("co2e_kg", of_ledger(&|row| Some(row.co2e_kg)));
        sums.set("upstream_kg", of_ledger(&|row| row.upstream_kg));
        sums.set("cost", of_ledger(&|row| row.cost));
        for line in [
            "jobs",
            "idle",
            "down",
            "other_it",
            "unexplained",
            "overhead",
        ] {
            sums.set(
                &format!("{line}_kwh"),
                of_ledger(&|row| (row.line == line).then_some(row.kwh)),
            );
        }
        let days: BTreeSet<_> = ledger.iter().map(|row| row.day).collect();
        sums.set("days", Some(days.len() as f64));
        Ok(())
    }

    fn sum_runs(&self, sums: &mut Figures) -> Result<()> {
        let energy = rows_in(self.lake, &DAILY_ENERGY, self.days, |row| row.day)?;
        let of_energy =
            |amount: fn(&DailyEnergy) -> Option<f64>| Some(energy.iter().filter_map(amount).sum());
        sums.set("runs", of_energy(|row| Some(row.runs as f64)));
        sums.set("cpu_hours", of_energy(|row| row.cpu_hours));
        sums.set("gpu_hours", of_energy(|row| row.gpu_hours));
        sums.set(
            "measured_job_kwh",
            of_energy(|row| row.it_kwh.filter(|_| row.basis.starts_with("measured"))),
        );

        let totals = rows_in(self.lake, &DAY_TOTALS, self.days, |row| row.day)?;
        let count = |runs: fn(&DayTotal) -> i64| Some(totals.iter().map(runs).sum::<i64>() as f64);
        sums.set("runs_merged", count(|row| row.runs_merged));
        sums.set(
            "runs_with_refused_reading",
            count(|row| row.runs_with_refused_reading),
        );
        sums.set(
            "runs_with_lower_bound",
            count(|row| row.runs_with_lower_bound),
        );
        Ok(())
    }

    /// These days' share of a figure that is known only by month.
    fn share_of(&self, name: &str, part: &Figures) -> Result<f64> {
        let has_residual_mix = || -> Result<bool> {
            let factors = self.lake.read_period(&FACTORS, self.month)?;
            Ok(factors
                .iter()
                .any(|factor| factor.key == "carbon.residual_mix"))
        };
        let in_proportion_to = match name {
            "embodied_kg" => "days",
            "market_co2e_kg" if !has_residual_mix()? => "co2e_kg",
            _ => "facility_kwh",
        };
        Ok(ratio(
            part.value(in_proportion_to),
            self.whole.value(in_proportion_to),
        )
        .unwrap_or(0.0))
    }

    /// What the meter read on these days, and their share of what was computed.
    fn water_litres(&self, part: &Figures) -> Result<Option<f64>> {
        let Some(of_month) = self.whole.value("water_litres") else {
            return Ok(None);
        };
        let metered = |period: Period| -> Result<f64> {
            Ok(super::meter_totals(self.lake, period, "water")?.map_or(0.0, |total| total.amount))
        };
        let computed = (of_month - metered(Period::month(self.month))?).max(0.0);
        let share = ratio(part.value("it_kwh"), self.whole.value("it_kwh")).unwrap_or(0.0);
        Ok(Some(metered(self.days)? + computed * share))
    }

    fn purchased_kg(&self) -> Option<f64> {
        let hardware = self
            .settings
            .cluster
            .iter()
            .flat_map(|cluster| &cluster.hardware);
        let bought = hardware.filter(|hardware| {
            hardware
                .purchased
                .is_some_and(|day| self.days.contains(day))
        });
        Some(
            bought
                .filter_map(|hardware| hardware.embodied_kg_of_all())
                .sum(),
        )
    }
}
