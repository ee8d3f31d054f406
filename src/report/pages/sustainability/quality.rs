//! How much of the data was measured, filled in or refused.

use anyhow::Result;

use super::{Books, power};
use crate::report::document::Block;
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::{by_basis, sums};
use crate::report::table::{Data, data};
use crate::tables::{REJECTS, Reject};

const MOST_REASONS: usize = 8;
const GUIDE: &str = "Each run takes the best basis that its inputs allow. `job_carbon.notes` says why a reading was refused.";

pub fn section(books: &Books, page: &mut Page) -> Result<()> {
    let rejects = books.lake.read_all(&REJECTS)?;
    let mut blocks = vec![
        bases(books, page),
        facts(books, rejects.len(), &page.numbers),
    ];
    if !rejects.is_empty() {
        blocks.push(rejects_by_reason(&rejects, page));
    }
    blocks.extend(power::blocks(books, page)?);
    page.document
        .section("quality", "9. Data quality", GUIDE, blocks);
    Ok(())
}

fn bases(books: &Books, page: &mut Page) -> Block {
    let rows = by_basis(&books.energy).into_iter().map(|row| {
        let of_all = share(row.it_kwh, books.value("jobs_kwh"));
        data![
            row.basis.as_str(),
            row.runs as f64,
            row.cpu_hours,
            row.it_kwh,
            row.low_kwh,
            row.high_kwh,
            of_all
        ]
    });
    let columns = [
        ("Basis", Unit::Text),
        ("Runs", Unit::Count),
        ("Core-hours", Unit::Hours),
        ("IT energy", Unit::Energy),
        ("Low", Unit::Energy),
        ("High", Unit::Energy),
        ("Share", Unit::Percent),
    ];
    page.exported(
        "data-quality",
        &Data::new("Jobs' energy by basis", &columns, rows)
            .with_meter(6)
            .with_total(),
    )
}

fn facts(books: &Books, rejects: usize, numbers: &Numbers) -> Block {
    let count = |figure| numbers.count(books.value(figure));
    let missing_days = books
        .value("days")
        .map(|days| books.period.day_count() as f64 - days);
    Block::facts([
        ("Days without any record", numbers.count(missing_days)),
        ("Runs merged from several sources", count("runs_merged")),
        (
            "Runs with a refused reading",
            count("runs_with_refused_reading"),
        ),
        (
            "Runs whose energy is a lower bound",
            count("runs_with_lower_bound"),
        ),
        (
            "Intensity, by share of energy",
            origins_of_intensity(books, numbers),
        ),
        (
            "Rejected files and rows, in the whole lake",
            numbers.count(rejects as f64),
        ),
    ])
}

fn origins_of_intensity(books: &Books, numbers: &Numbers) -> String {
    let origins = [
        ("series", "from the series"),
        ("previous", "from the previous value"),
        ("month_mean", "from the month's mean"),
        ("constant", "from the constant"),
        ("default", "from the default"),
    ];
    let in_words = |(fill, origin): (&str, &str)| {
        let kwh = books.value(&format!("intensity_{fill}_kwh"));
        Some(format!(
            "{} {origin}",
            numbers.percent(share(kwh, books.value("facility_kwh"))?)
        ))
    };
    origins
        .into_iter()
        .filter_map(in_words)
        .collect::<Vec<_>>()
        .join(", ")
}

/// What a reason quotes from its row could name a user.
fn without_quotes(reason: &str) -> String {
    let cause = reason.split(';').next().unwrap_or_default();
    cause
        .split(['`', '"'])
        .step_by(2)
        .collect::<Vec<_>>()
        .join("…")
}

fn rejects_by_reason(rejects: &[Reject], page: &Page) -> Block {
    let counts = sums(
        rejects,
        |reject| without_quotes(&reject.reason),
        |_| [Some(1.0)],
    );
    let rows = counts
        .into_iter()
        .map(|(cause, [count])| data![cause, count]);
    let table = Data::new(
        "Rejects by reason",
        &[("Reason", Unit::Text), ("Count", Unit::Count)],
        rows,
    );
    page.table(&table.largest_first(1).top(MOST_REASONS))
}
