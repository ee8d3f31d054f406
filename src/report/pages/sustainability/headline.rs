//! The period's main figures, each with its range.

use super::Books;
use crate::query::Figure;
use crate::report::document::Block;
use crate::report::numbers::{Scale, Unit};
use crate::report::pages::page::Page;
use crate::report::table::{Data, Datum, data};

struct Line<'a> {
    name: &'static str,
    figure: &'static str,
    unit: Unit,
    /// For a unit that does not scale.
    unit_name: &'a str,
    /// What to say if the figure is missing.
    needs: Option<&'static str>,
}

const COLUMNS: [(&str, Unit); 5] = [
    ("Figure", Unit::Text),
    ("Value", Unit::Rate),
    ("Low", Unit::Rate),
    ("High", Unit::Rate),
    ("Unit", Unit::Text),
];
const GUIDE: &str = "Low and high give a plausible range, not a confidence interval. The emission lines stand apart and are never added.";

pub fn section(books: &Books, page: &mut Page) {
    let mut shown = Vec::new();
    let mut in_file = Vec::new();
    let mut missing = Vec::new();
    for line in lines(books) {
        match books.figures.get(line.figure) {
            Some(figure) => {
                shown.push(line.row(figure, figure.value));
                // Every period's file has the same units.
                in_file.push(line.row(figure, 1.0));
            }
            None => {
                if let Some(needs) = line.needs {
                    missing.push(needs);
                }
            }
        }
    }
    let title = format!("Figures of the {}", books.period.noun());
    let mut blocks = vec![page.exported_as(
        "headline",
        &Data::new(&title, &COLUMNS, shown),
        &Data::new("", &COLUMNS, in_file),
    )];
    if let Some(coverage) = books.value("water_coverage") {
        let coverage = page.numbers.percent(coverage);
        blocks.push(Block::text(format!(
            "The water meter covers only {coverage} of the {}, and the rest is not counted.",
            books.period.noun()
        )));
    }
    if books.value("market_co2e_kg").is_some() && lacks_a_residual_mix(books) {
        blocks.push(Block::hint("Electricity outside the contracts takes the grid's factor where `carbon.residual_mix` is not set."));
    }
    if !missing.is_empty() {
        blocks.push(Block::hint(format!(
            "Not configured: {}.",
            missing.join("; ")
        )));
    }
    page.document
        .section("headline", "3. Headline", GUIDE, blocks);
}

fn lacks_a_residual_mix(books: &Books) -> bool {
    let mut months = books.factors.chunk_by(|a, b| a.month == b.month);
    months.any(|factors| {
        factors
            .iter()
            .all(|factor| factor.key != "carbon.residual_mix")
    })
}

fn lines<'a>(books: &'a Books) -> [Line<'a>; 9] {
    let line = |name, figure, unit| Line {
        name,
        figure,
        unit,
        unit_name: "",
        needs: None,
    };
    let located = if books.is_life_cycle() {
        "Location-based, life-cycle factor (not scope 2)"
    } else {
        "Scope 2, location-based"
    };
    let bought = if books.month().is_some() {
        "Scope 3, hardware bought this month"
    } else {
        "Scope 3, hardware bought"
    };
    [
        line("IT energy", "it_kwh", Unit::Energy),
        line("Facility energy", "facility_kwh", Unit::Energy),
        line(located, "co2e_kg", Unit::Mass),
        line("Scope 2, market-based", "market_co2e_kg", Unit::Mass)
            .needing("market-based scope 2 needs `[[carbon.contract]]` or `carbon.residual_mix`"),
        line(
            "Scope 3, upstream of electricity",
            "upstream_kg",
            Unit::Mass,
        )
        .needing("upstream emissions need an intensity file with direct and life-cycle values"),
        line(bought, "embodied_purchased_kg", Unit::Mass),
        line(
            "Embodied, amortised (for information)",
            "embodied_kg",
            Unit::Mass,
        )
        .needing("embodied emissions need `embodied_kg` and `lifetime_years`"),
        Line {
            unit_name: "L",
            ..line("Water on site", "water_litres", Unit::Amount)
        }
        .needing("water needs `carbon.wue`"),
        Line {
            unit_name: books.currency(),
            ..line("Cost of electricity", "cost", Unit::Amount)
        }
        .needing("cost needs `carbon.tariff`"),
    ]
}

impl Line<'_> {
    fn needing(self, needs: &'static str) -> Self {
        Self {
            needs: Some(needs),
            ..self
        }
    }

    /// In the unit that suits a value of this size.
    fn row(&self, figure: Figure, size: f64) -> Vec<Datum> {
        let Scale { factor, name: unit } = self.unit.scale(size);
        let scaled = |value: Option<f64>| value.map(|value| value * factor);
        data![
            self.name,
            figure.value * factor,
            scaled(figure.low),
            scaled(figure.high),
            format!("{unit}{}", self.unit_name)
        ]
    }
}
