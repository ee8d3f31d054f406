//! Data quality, factors, the audit trail and restatements.

use anyhow::Result;

use super::Books;

use crate::report::document::{Block, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::{Page, sums};
use crate::report::table::{Data, Datum, data};
use crate::stages::account::{CAR_KM_GRAMS, Label};
use crate::tables::{INPUTS, Input, REJECTS};

const METHOD_VERSION: u32 = 2;
const MOST_FACTORS: usize = 120;
const MOST_INPUTS: usize = 12;
const QUERIES: &str = include_str!("queries.sql");

pub fn quality(books: &Books, page: &mut Page) -> Result<()> {
    let by_basis = sums(
        &books.energy,
        |row| {
            Label::ALL
                .iter()
                .position(|label| label.name() == row.basis)
        },
        |row| {
            [
                Some(row.runs as f64),
                row.cpu_hours,
                row.it_kwh,
                row.low_kwh,
                row.high_kwh,
            ]
        },
    );
    let rows = by_basis
        .into_iter()
        .map(|(label, [runs, hours, kwh, low, high])| {
            data![
                label.map(|at| Label::ALL[at].name()),
                runs,
                hours,
                kwh,
                low,
                high,
                share(kwh, books.value("jobs_kwh"))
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
    let mut blocks = vec![
        page.exported(
            "data-quality",
            &Data::new("Jobs' energy by basis", &columns, rows)
                .with_meter(6)
                .with_total(),
        ),
    ];
    let numbers = &page.numbers;
    let fills = [
        ("series", "from the series"),
        ("previous", "from the previous value"),
        ("month_mean", "from the month's mean"),
        ("constant", "from the constant"),
        ("default", "from the default"),
    ];
    let filled = fills.into_iter().filter_map(|(fill, how)| {
        Some(format!(
            "{} {how}",
            numbers.percent(share(
                books.value(&format!("intensity_{fill}_kwh")),
                books.value("facility_kwh")
            )?)
        ))
    });
    let (rejects, count) = (books.lake.read_all(&REJECTS)?, |figure| {
        numbers.count(books.value(figure))
    });
    blocks.push(Block::facts([
        (
            "Days without any record",
            numbers.count(
                books
                    .value("days")
                    .map(|days| books.month.days().count() as f64 - days),
            ),
        ),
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
            filled.collect::<Vec<_>>().join(", "),
        ),
        (
            "Rejected files and rows, in the whole lake",
            numbers.count(rejects.len() as f64),
        ),
    ]));
    if !rejects.is_empty() {
        // What a reason quotes from its row could name a user.
        let cause = |reason: &str| {
            reason
                .split(';')
                .next()
                .unwrap_or_default()
                .split(['`', '"'])
                .step_by(2)
                .collect::<Vec<_>>()
                .join("…")
        };
        let rows = sums(&rejects, |reject| cause(&reject.reason), |_| [Some(1.0)])
            .into_iter()
            .map(|(cause, [count])| data![cause, count]);
        blocks.push(
            page.table(
                &Data::new(
                    "Rejects by reason",
                    &[("Reason", Unit::Text), ("Count", Unit::Count)],
                    rows,
                )
                .largest_first(1)
                .top(8),
            ),
        );
    }
    blocks.extend(super::power::blocks(books, page)?);
    page.document.section(
        "quality",
        "9. Data quality",
        "Each run takes the best basis that its inputs allow. `job_carbon.notes` says why a reading was refused.",
        blocks,
    );
    Ok(())
}

pub fn factors(books: &Books, page: &mut Page) {
    let rows = books.factors.iter().map(|factor| {
        let mark = if factor.is_default {
            Datum::Toned("default".into(), Tone::Warn)
        } else {
            "".into()
        };
        data![
            Datum::Code(factor.key.trim_start_matches("cluster.hardware.").into()),
            factor.applies_to.as_str(),
            factor.value,
            factor.unit.as_str(),
            factor.source.as_str(),
            mark
        ]
    });
    let columns = [
        ("Factor", Unit::Text),
        ("Applies to", Unit::Text),
        ("Value", Unit::Exact),
        ("Unit", Unit::Text),
        ("Source", Unit::Text),
        ("Note", Unit::Text),
    ];
    let table = page.exported(
        "factors",
        &Data::new("In force", &columns, rows).top(MOST_FACTORS),
    );
    page.document.section(
        "factors",
        "10. Factors",
        "Every constant in force in this month.",
        vec![table],
    );
}

pub fn trail(books: &Books, page: &mut Page) -> Result<()> {
    let (span, zone) = (books.month.span(&page.site.zone), &page.site.zone);
    let mut inputs = books.lake.read(&INPUTS, |file| {
        file.part.month().is_none() || file.touches(span)
    })?;
    let factor_files: Vec<_> = page.site.settings.factor_files().collect();
    let is_in_force = |input: &Input| {
        input.kind == "cluster"
            || factor_files
                .iter()
                .any(|path| path.as_os_str() == input.path.as_str())
    };
    let is_of_month = |input: &Input| {
        input
            .time_range()
            .map_or_else(|| is_in_force(input), |time| time.touches(span))
    };
    inputs.retain(|input| !input.forgotten && is_of_month(input));
    inputs.sort_by_cached_key(|input| {
        (
            input.kind != "factors",
            std::cmp::Reverse(input.rows),
            input.kind == "job",
            input.path.clone(),
        )
    });
    let rows = inputs.iter().map(|input| {
        // The folders above may be someone's home.
        let parts: Vec<&str> = input
            .path
            .rsplit('/')
            .take(if input.kind == "job" { 4 } else { 1 })
            .collect();
        let period = input
            .first_time
            .zip(input.last_time)
            .map(|(first, last)| format!("{} to {}", first.day(zone), last.day(zone)));
        data![
            parts.into_iter().rev().collect::<Vec<_>>().join("/"),
            input.kind.as_str(),
            input.rows as f64,
            period.unwrap_or_default(),
            Datum::Code(input.sha256.as_deref().unwrap_or("").into())
        ]
    });
    let columns = [
        ("Input", Unit::Text),
        ("Kind", Unit::Text),
        ("Rows", Unit::Count),
        ("Period", Unit::Text),
        ("SHA-256", Unit::Text),
    ];
    let blocks = vec![
        Block::facts([
            ("Program", format!("sledger {}", env!("CARGO_PKG_VERSION"))),
            ("Method", format!("version {METHOD_VERSION}")),
            ("SHA-256 of the configuration", page.site.hash.clone()),
        ]),
        page.exported(
            "inputs",
            &Data::new("Inputs", &columns, rows).top(MOST_INPUTS),
        ),
        Block::Code {
            title: "SQL that rebuilds the tables, after duckdb -init lake/views.sql".into(),
            code: QUERIES.trim().replace("YYYY-MM", &books.month.to_string()),
        },
    ];
    page.document.section(
        "audit",
        "11. Audit trail",
        "The same inputs give the same report, byte for byte.",
        blocks,
    );
    Ok(())
}

pub fn restatements(books: &Books, page: &mut Page) {
    let headlines = [
        "it_kwh",
        "facility_kwh",
        "co2e_kg",
        "market_co2e_kg",
        "upstream_kg",
        "embodied_kg",
        "water_litres",
        "cost",
    ];
    let of_month = books
        .history
        .revisions
        .iter()
        .filter(|row| row.month == books.month.first_day() && row.revision > 1);
    let (main, minor): (Vec<_>, Vec<_>) = of_month
        .rev()
        .filter(|row| row.has_moved())
        .partition(|row| headlines.contains(&row.figure.as_str()));
    let rows = (if main.is_empty() { minor } else { main })
        .into_iter()
        .map(|row| {
            data![
                row.revision.to_string(),
                Datum::Code(row.figure.to_string()),
                row.previous,
                row.value,
                row.value
                    .zip(row.previous)
                    .and_then(|(new, old)| share(new - old, old)),
                row.cause.as_str()
            ]
        });
    let columns = [
        ("Revision", Unit::Text),
        ("Figure", Unit::Text),
        ("Old value", Unit::Exact),
        ("New value", Unit::Exact),
        ("Change", Unit::Percent),
        ("Cause", Unit::Text),
    ];
    let table = Data::new("Revisions", &columns, rows);
    let first = if table.rows.is_empty() {
        Block::hint("This month has not been restated.")
    } else {
        page.exported("restatements", &table)
    };
    let km = page
        .numbers
        .plain(books.value("co2e_kg").map(|kg| kg * 1000.0 / CAR_KM_GRAMS));
    let limits = format!(
        "For illustration only: the month's emissions equal {km} km in a European car. Modelled energy is better for a sum than for a single job; part 9 gives its error. Offsets are not subtracted."
    );
    page.document.section(
        "restatements",
        "12. Restatements and limits",
        "A closed month is never silently rewritten. Each revision is kept in its own `revision-N` folder.",
        vec![first, Block::text(limits)],
    );
}
