//! The ledger, and its checks.

use std::collections::BTreeMap;

use super::Books;
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::{Page, Series, sums};
use crate::report::table::{Data, Datum, data};
use crate::tables::LedgerLine;
use crate::time::Day;

const LINES: [(&str, &str, &str); 6] = [
    ("jobs", "Jobs", "the runs' own energy"),
    ("idle", "Idle", "nodes in service without a job"),
    ("down", "Down", "nodes out of service but powered"),
    ("other_it", "Other IT", "storage, network and login nodes"),
    (
        "unexplained",
        "Unexplained",
        "the meter less the lines above",
    ),
    ("overhead", "Overhead", "cooling and power distribution"),
];

/// A line's energy under the three headings that charts show.
pub fn line_groups(row: &&LedgerLine) -> [Option<f64>; 3] {
    let group = match row.line.as_str() {
        "jobs" => 0,
        "overhead" => 2,
        _ => 1,
    };
    std::array::from_fn(|index| (index == group).then_some(row.kwh))
}

pub fn line_series(by_day: &BTreeMap<Day, [Option<f64>; 3]>, days: Vec<Day>) -> Vec<Series> {
    let groups = [
        ("Jobs", "s1"),
        ("Idle and other IT", "s3"),
        ("Overhead", "free"),
    ]
    .into_iter()
    .enumerate();
    groups
        .map(|(index, (name, class))| {
            (
                name,
                class,
                days.iter().map(|day| by_day.get(day)?[index]).collect(),
            )
        })
        .collect()
}

pub fn section(books: &Books, page: &mut Page) {
    let lines = sums(
        &books.ledger,
        |row| row.line.as_str(),
        |row| [Some(row.kwh), Some(row.co2e_kg)],
    );
    let rows = LINES.iter().filter_map(|(line, name, meaning)| {
        lines.get(line).map(|&[kwh, kg]| {
            data![
                *name,
                *meaning,
                kwh,
                share(kwh, books.value("facility_kwh")),
                kg
            ]
        })
    });
    let columns = [
        ("Line", Unit::Text),
        ("What it is", Unit::Text),
        ("Energy", Unit::Energy),
        ("Share", Unit::Percent),
        ("Emissions", Unit::Mass),
    ];
    let mut blocks = vec![
        page.exported(
            "ledger",
            &Data::new("Facility energy by line", &columns, rows)
                .with_meter(3)
                .with_total(),
        ),
    ];
    blocks.push(Block::hint("Each figure is rounded to three digits, so the lines may not add up to the printed total. The CSV has them in full."));
    if !lines.contains_key("idle") {
        blocks.push(Block::hint(
            "Idle and down nodes need the nodes' names and sizes: a dump of sinfo, or `nodes` with `cpus` or `idle_watts` under `[[cluster.hardware]]`.",
        ));
    }
    let rows = books.checks.iter().map(|check| {
        let result = check.passed.map_or("not checked".into(), |passed| {
            if passed {
                Datum::Toned("pass".into(), Tone::Good)
            } else {
                Datum::Toned("fail".into(), Tone::Bad)
            }
        });
        data![check.name.as_str(), result, check.detail.as_str()]
    });
    blocks.push(page.exported(
        "checks",
        &Data::new(
            "Checks",
            &[
                ("Check", Unit::Text),
                ("Result", Unit::Text),
                ("Figures", Unit::Text),
            ],
            rows,
        ),
    ));
    page.document.section("ledger", "5. Ledger", "The lines add up to the facility's energy, and to its meter where there is one. Jobs are never scaled to hide a difference.", blocks);
}
