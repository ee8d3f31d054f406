//! The ledger, and its checks.

use std::collections::BTreeMap;

use super::Books;
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::sums;
use crate::report::pages::words::month_names;
use crate::report::render::svg::Series;
use crate::report::table::{Data, Datum, data};
use crate::tables::{Check, LedgerLine};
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
    let values = |group: usize| days.iter().map(|day| by_day.get(day)?[group]).collect();
    vec![
        Series::new("Jobs", "s1", values(0)),
        Series::new("Idle, other or unexplained IT", "s3", values(1)),
        Series::new("Overhead", "free", values(2)),
    ]
}

pub fn section(books: &Books, page: &mut Page) {
    let mut blocks = vec![
        lines(books, page),
        Block::hint(
            "Each figure is rounded to three digits, so the lines may not add up to the printed total. The CSV has them in full.",
        ),
    ];
    if books.ledger.iter().all(|row| row.line != "idle") {
        blocks.push(Block::hint(
            "Idle and down nodes need the nodes' names and sizes: a dump of sinfo, or `nodes` with `cpus` or `idle_watts` under `[[cluster.hardware]]`.",
        ));
    }
    let rows = match books.month() {
        Some(_) => books
            .checks
            .iter()
            .map(|check| {
                data![
                    check.name.as_str(),
                    result(check.passed),
                    check.detail.as_str()
                ]
            })
            .collect(),
        None => checks_of_months(&books.checks),
    };
    let columns = [
        ("Check", Unit::Text),
        ("Result", Unit::Text),
        ("Figures", Unit::Text),
    ];
    blocks.push(page.exported("checks", &Data::new("Checks", &columns, rows)));
    let guide = "The lines add up to the facility's energy, and to its meter where there is one. Jobs are never scaled to hide a difference.";
    page.document.section("ledger", "5. Ledger", guide, blocks);
}

fn lines(books: &Books, page: &mut Page) -> Block {
    let totals = sums(
        &books.ledger,
        |row| row.line.as_str(),
        |row| [Some(row.kwh), Some(row.co2e_kg)],
    );
    let rows = LINES.into_iter().filter_map(|(line, name, meaning)| {
        let &[kwh, kg] = totals.get(line)?;
        Some(data![
            name,
            meaning,
            kwh,
            share(kwh, books.value("facility_kwh")),
            kg
        ])
    });
    let columns = [
        ("Line", Unit::Text),
        ("What it is", Unit::Text),
        ("Energy", Unit::Energy),
        ("Share", Unit::Percent),
        ("Emissions", Unit::Mass),
    ];
    page.exported(
        "ledger",
        &Data::new("Facility energy by line", &columns, rows)
            .with_meter(3)
            .with_total(),
    )
}

fn result(passed: Option<bool>) -> Datum {
    match passed {
        Some(true) => Datum::Toned("pass".into(), Tone::Good),
        Some(false) => Datum::Toned("fail".into(), Tone::Bad),
        None => "not checked".into(),
    }
}

/// Each failure has a row of its own. The months that passed, or were not checked, share one.
fn checks_of_months(checks: &[Check]) -> Vec<Vec<Datum>> {
    let mut groups = BTreeMap::<_, Vec<&Check>>::new();
    for check in checks {
        groups
            .entry((&check.name, check.passed))
            .or_default()
            .push(check);
    }
    let mut rows = Vec::new();
    for ((name, passed), checks) in groups {
        let row = |detail: String| data![name.as_str(), result(passed), detail];
        if passed == Some(false) {
            rows.extend(
                checks
                    .iter()
                    .map(|check| row(format!("{}: {}", check.month.month().name(), check.detail))),
            );
        } else {
            let months: Vec<_> = checks.iter().map(|check| check.month.month()).collect();
            rows.push(row(month_names(&months)));
        }
    }
    rows
}
