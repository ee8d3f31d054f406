//! How the months before are shown.

use super::Columns;
use super::page::Page;
use super::words::day_name;
use crate::query::History;
use crate::report::document::{Block, Tone};
use crate::report::numbers::Unit;
use crate::report::render::svg::{HATCHED, Series, Shape};
use crate::time::Month;

impl History {
    pub fn status(&self, month: Month) -> (String, Tone) {
        match self.revision(month) {
            None => ("Provisional".into(), Tone::Warn),
            Some(1) => ("Final".into(), Tone::Good),
            Some(number) => (format!("Restated, revision {number}"), Tone::Good),
        }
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
                            * of(self.figures(month).measured_share().unwrap_or(0.0)),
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
                Series::new("Measured", "s1", part(|share| share)),
                Series::new("Estimated", HATCHED, part(|share| 1.0 - share)),
            ],
            shape: Shape::Bars,
        })
    }
}
