//! A calendar year's indicators under Delegated Regulation (EU) 2024/1364, and what the site must add to them.

use anyhow::Result;

use super::Books;
use crate::query;
use crate::report::document::Block;
use crate::report::numbers::Unit;
use crate::report::pages::page::Page;
use crate::report::table::{Data, data};

const GUIDE: &str = "For Article 12 of Directive (EU) 2023/1791 and Delegated Regulation (EU) 2024/1364, which apply from 500 kW of installed IT power. Only meters count here: a modelled figure or a configured PUE is no measurement. Coverage is the share of the year that the meters cover, and no sum is scaled up. This is no legal advice.";

/// One of Annex II's sums.
struct Sum {
    name: &'static str,
    measures: &'static str,
    unit: &'static str,
    per_reading: f64,
    to_supply: &'static str,
}

const SUMS: [Sum; 5] = [
    Sum {
        name: "EDC: total energy",
        measures: "facility",
        unit: "kWh",
        per_reading: 1.0,
        to_supply: "Fuels, bought cooling and back-up generators; that the meter spans the whole centre",
    },
    Sum {
        name: "EIT: energy of IT",
        measures: "it",
        unit: "kWh",
        per_reading: 1.0,
        to_supply: "The measuring point; IT outside the clusters",
    },
    Sum {
        name: "WIN: water taken in",
        measures: "water",
        unit: "m³",
        per_reading: 1e-3,
        to_supply: "The potable part (WIN-POT), and the category of EN 50600-4-9",
    },
    Sum {
        name: "EREUSE: heat reused",
        measures: "reused_heat",
        unit: "kWh",
        per_reading: 1.0,
        to_supply: "That the heat was used outside the centre",
    },
    Sum {
        name: "ERES-TOT: renewable energy",
        measures: "renewable",
        unit: "kWh",
        per_reading: 1.0,
        to_supply: "Its parts from guarantees of origin, purchase agreements and the site itself, with proof",
    },
];

/// The name, the figure and the unit of each of Annex III's ratios.
const RATIOS: [(&str, &str, &str); 4] = [
    ("PUE: EDC over EIT", "metered_pue", ""),
    ("WUE: WIN over EIT", "metered_wue", "m³/MWh"),
    ("ERF: EREUSE over EDC", "metered_erf", ""),
    ("REF: ERES-TOT over EDC", "metered_ref", ""),
];

const ONLY_FROM_SITE: &str = "The site must still supply what sledger has no record of: the centre's name, operator, LAU code, type, first month and redundancy; installed IT power; floor areas; grid services and batteries; waste-heat and intake temperatures; refrigerants; cooling degree days; server and storage capacity; bandwidth and traffic.";

const COLUMNS: [(&str, Unit); 5] = [
    ("Indicator", Unit::Text),
    ("Value", Unit::Exact),
    ("Unit", Unit::Text),
    ("Coverage", Unit::Percent),
    ("The site must supply", Unit::Text),
];

pub fn section(books: &Books, page: &mut Page) -> Result<()> {
    let mut rows = Vec::new();
    for sum in SUMS {
        let total = query::meter_totals(books.lake, books.period, sum.measures)?;
        rows.push(match total {
            Some(total) => data![
                sum.name,
                total.amount * sum.per_reading,
                sum.unit,
                total.coverage,
                sum.to_supply
            ],
            None => data![
                sum.name,
                None::<f64>,
                sum.unit,
                0.0,
                format!("The figure itself: no meter measures {}", sum.measures)
            ],
        });
    }
    for (name, figure, unit) in RATIOS {
        let coverage = books.value(&format!("{figure}_coverage"));
        let to_supply = if coverage.is_some() {
            ""
        } else {
            "Readings of both meters for the same time"
        };
        rows.push(data![
            name,
            books.value(figure),
            unit,
            coverage.unwrap_or(0.0),
            to_supply
        ]);
    }
    let table = page.exported("eu-indicators", &Data::new("From meters", &COLUMNS, rows));
    page.document.section(
        "eu",
        "7a. The EU's indicators",
        GUIDE,
        vec![table, Block::text(ONLY_FROM_SITE)],
    );
    Ok(())
}
