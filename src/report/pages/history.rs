//! The figures of all months, by which any one is compared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::{Columns, Page, day_name};
use crate::lake::Lake;
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::render::svg::HATCHED;
use crate::tables::{DAILY_WASTE, MONTH_FIGURES, MonthFigure, REVISIONS, Revision};
use crate::text::Text;
use crate::time::Month;

/// Avoidable kWh by user.
pub type Avoidable = BTreeMap<Text, f64>;

pub struct History {
    figures: BTreeMap<Month, Vec<MonthFigure>>,
    pub revisions: Vec<Revision>,
    avoidable: BTreeMap<Month, OnceLock<Avoidable>>,
}

impl History {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut figures = BTreeMap::<Month, Vec<MonthFigure>>::new();
        lake.read_all(&MONTH_FIGURES)?
            .into_iter()
            .for_each(|row| figures.entry(row.month.month()).or_default().push(row));
        let avoidable = figures
            .keys()
            .map(|&month| (month, OnceLock::new()))
            .collect();
        Ok(Self {
            figures,
            revisions: lake.read_all(&REVISIONS)?,
            avoidable,
        })
    }

    pub fn months(&self) -> impl DoubleEndedIterator<Item = Month> {
        self.figures.keys().copied()
    }

    pub fn figures(&self, month: Month) -> &[MonthFigure] {
        self.figures.get(&month).map_or(&[], Vec::as_slice)
    }

    pub fn figure(&self, month: Month, name: &str) -> Option<&MonthFigure> {
        self.figures(month).iter().find(|row| row.figure == name)
    }

    pub fn value(&self, month: Month, name: &str) -> Option<f64> {
        self.figure(month, name).map(|row| row.value)
    }

    pub fn revision(&self, month: Month) -> Option<i64> {
        self.revisions
            .iter()
            .filter(|row| row.month == month.first_day())
            .map(|row| row.revision)
            .max()
    }

    pub fn status(&self, month: Month) -> (String, Tone) {
        match self.revision(month) {
            None => ("Provisional".into(), Tone::Warn),
            Some(1) => ("Final".into(), Tone::Good),
            Some(number) => (format!("Restated, revision {number}"), Tone::Good),
        }
    }

    /// The share of the month's energy that rests on a meter, or else on the nodes' sensors.
    pub fn measured_share(&self, month: Month) -> Option<f64> {
        let (metered, of_jobs) = (
            self.value(month, "metered_share").unwrap_or(0.0),
            share(
                self.value(month, "measured_job_kwh"),
                self.value(month, "it_kwh"),
            )?,
        );
        // Rounded, so that the noise of a sum does not leave a sliver estimated.
        Some(((metered + (1.0 - metered) * of_jobs.min(1.0)) * 1e9).round() / 1e9)
    }

    /// Read when first asked for, since a contact list looks back only until it finds its users.
    pub fn avoidable(&self, lake: &Lake, month: Month) -> Result<Option<&Avoidable>> {
        let Some(cell) = self.avoidable.get(&month) else {
            return Ok(None);
        };
        if cell.get().is_none() {
            let (mut users, period) = (Avoidable::new(), month.to_string());
            lake.scan(
                &DAILY_WASTE,
                &["user_name", "waste_heading", "avoidable_kwh"],
                |file| file.part.period == period,
                |row| {
                    if let Some((user, kwh)) = row
                        .user_name
                        .zip(row.avoidable_kwh)
                        .filter(|_| super::contacts::is_the_users(&row.waste_heading))
                    {
                        *users.entry(user).or_default() += kwh;
                    }
                },
            )?;
            cell.get_or_init(|| users);
        }
        Ok(cell.get())
    }

    /// The thirteen months up to `last`, with the estimated part hatched.
    pub fn chart(&self, page: &mut Page, last: Month) -> Block {
        let months: Vec<Month> = last.plus(-12).through(last).collect();
        let part = |of: fn(f64) -> f64| {
            months
                .iter()
                .map(|&month| {
                    Some(
                        self.value(month, "co2e_kg")?
                            * of(self.measured_share(month).unwrap_or(0.0)),
                    )
                })
                .collect()
        };
        let known: Vec<(Month, f64)> = months
            .iter()
            .filter_map(|&month| Some((month, self.value(month, "co2e_kg")?)))
            .collect();
        let caption = match known.iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((month, kg)) if known.len() > 1 => format!(
                "Of these {} months, {} emitted the most: {}.",
                known.len(),
                month.name(),
                page.numbers.mass(*kg)
            ),
            _ => "This is the first month on record.".into(),
        };
        page.chart(Columns {
            title: "Emissions by month",
            caption,
            unit: Unit::Mass,
            unit_name: "",
            label_name: "Month",
            labels: months
                .iter()
                .map(|month| day_name(month.first_day(), "%b"))
                .collect(),
            series: vec![
                ("Measured", "s1", part(|share| share)),
                ("Estimated", HATCHED, part(|share| 1.0 - share)),
            ],
            as_line: false,
        })
    }
}
