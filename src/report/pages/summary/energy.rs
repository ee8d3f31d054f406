//! The week's energy and emissions.

use anyhow::Result;

use super::week::Week;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::{by_basis, sums, total};
use crate::report::pages::sustainability::{line_groups, line_series};
use crate::report::pages::{Columns, applications};
use crate::report::render::svg::Shape;
use crate::report::table::{Data, data};
use crate::tables::{DAILY_ENERGY, DailyEnergy, LedgerLine, SITE_LEDGER};

pub struct Energy {
    ledger: Vec<LedgerLine>,
    by_basis: Vec<DailyEnergy>,
    facility_kwh: Option<f64>,
    co2e_kg: Option<f64>,
}

impl Energy {
    pub fn read(week: &Week) -> Result<Self> {
        let ledger = week.read(&SITE_LEDGER, |row| row.day)?;
        let [facility_kwh, co2e_kg] = total(&ledger, |row| [Some(row.kwh), Some(row.co2e_kg)]);
        let by_basis = by_basis(&week.read(&DAILY_ENERGY, |row| row.day)?);
        Ok(Self {
            ledger,
            by_basis,
            facility_kwh,
            co2e_kg,
        })
    }

    /// Those that ended.
    pub fn runs(&self) -> usize {
        self.by_basis.iter().map(|row| row.runs as usize).sum()
    }

    pub fn figures(&self, page: &mut Page) {
        let numbers = &page.numbers;
        let [of_jobs] = total(&self.by_basis, |row| [row.it_kwh]);
        let measured = self
            .by_basis
            .iter()
            .filter(|row| row.basis.starts_with("measured"));
        let measured_kwh: f64 = measured.filter_map(|row| row.it_kwh).sum();
        let is_whole = self
            .ledger
            .iter()
            .any(|row| row.line == "idle" || row.line == "unexplained");
        let label = if is_whole {
            "Facility energy"
        } else {
            "Energy of jobs, with PUE"
        };
        let note = format!(
            "{} of jobs' energy measured",
            numbers.percent(share(measured_kwh, of_jobs))
        );
        page.document.figure(
            label,
            numbers.parts(self.facility_kwh, Unit::Energy),
            [note],
        );

        let intensity = share(self.co2e_kg.map(|kg| kg * 1000.0), self.facility_kwh);
        let note = format!("at {} g CO2e/kWh", numbers.plain(intensity));
        page.document
            .figure("Emissions", numbers.parts(self.co2e_kg, Unit::Mass), [note]);
    }

    pub fn section(&self, week: &Week, page: &mut Page) -> Result<()> {
        let numbers = &page.numbers;
        let chart = page.chart(Columns {
            title: "Facility energy by day",
            caption: format!(
                "The week used {} and emitted {}.",
                numbers.energy(self.facility_kwh),
                numbers.mass(self.co2e_kg)
            ),
            unit: Unit::Energy,
            unit_name: "",
            label_name: "Day",
            labels: week.labels(),
            series: line_series(
                &sums(&self.ledger, |row| row.day, line_groups),
                week.days().collect(),
            ),
            shape: Shape::Bars,
        });
        let rows = self.by_basis.iter().map(|row| {
            data![
                row.basis.as_str(),
                row.runs as f64,
                row.cpu_hours,
                row.it_kwh
            ]
        });
        let columns = [
            ("Basis", Unit::Text),
            ("Runs", Unit::Count),
            ("CPU-hours", Unit::Hours),
            ("IT energy", Unit::Energy),
        ];
        let table = page.table(
            &Data::new("Where the jobs' energy figures come from", &columns, rows).with_total(),
        );
        let guide =
            "Emissions are location-based. The monthly report has the factors, ranges and checks.";
        let mut blocks = vec![Block::pair([chart, table])];
        blocks.extend(applications::blocks(week.lake, week.period, page)?);
        page.document
            .section("energy", "Energy and CO2e", guide, blocks);
        Ok(())
    }
}
