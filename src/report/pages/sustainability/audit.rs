//! Factors, the audit trail and restatements.

use anyhow::Result;
use indexmap::IndexMap;

use super::Books;
use crate::config::Site;
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::words::month_names;
use crate::report::table::{Data, Datum, data};
use crate::stages::account::CAR_KM_GRAMS;
use crate::tables::{Factor, INPUTS, Input, Revision};
use crate::time::Month;

const METHOD_VERSION: u32 = 2;
const MOST_FACTORS: usize = 120;
const MOST_INPUTS: usize = 12;
const QUERIES: &str = include_str!("queries.sql");
/// A revision is shown by these, unless none of them moved.
const HEADLINES: [&str; 8] = [
    "it_kwh",
    "facility_kwh",
    "co2e_kg",
    "market_co2e_kg",
    "upstream_kg",
    "embodied_kg",
    "water_litres",
    "cost",
];

pub fn factors(books: &Books, page: &mut Page) {
    let mut alike = IndexMap::<_, Vec<&Factor>>::new();
    for factor in &books.factors {
        alike
            .entry((
                &factor.key,
                &factor.applies_to,
                factor.value.to_bits(),
                &factor.source,
            ))
            .or_default()
            .push(factor);
    }
    if books.month().is_none() {
        alike.sort_by(|a, _, b, _| (a.0, a.1).cmp(&(b.0, b.1)));
    }
    let all_months = books.factors.chunk_by(|a, b| a.month == b.month).count();
    let groups: Vec<Vec<&Factor>> = alike.into_values().collect();
    let in_file = groups.iter().map(|factors| factor_row(factors, all_months));
    let on_page = groups
        .chunk_by(|a, b| is_same_factor(a[0], b[0]))
        .flat_map(|values| rows_of_one_factor(values, all_months));
    let columns = [
        ("Factor", Unit::Text),
        ("Applies to", Unit::Text),
        ("Value", Unit::Exact),
        ("Unit", Unit::Text),
        ("Source", Unit::Text),
        ("Note", Unit::Text),
    ];
    let table = page.exported_as(
        "factors",
        &Data::new("In force", &columns, on_page).top(MOST_FACTORS),
        &Data::new("In force", &columns, in_file),
    );
    let guide = format!("Every constant in force in this {}.", books.period.noun());
    page.document
        .section("factors", "10. Factors", &guide, vec![table]);
}

fn is_same_factor(a: &Factor, b: &Factor) -> bool {
    a.key == b.key && a.applies_to == b.applies_to && a.source == b.source
}

/// A factor that changes from month to month gets one row, with the mean of its months.
fn rows_of_one_factor(values: &[Vec<&Factor>], all_months: usize) -> Vec<Vec<Datum>> {
    const MOST_VALUES_SHOWN: usize = 3;
    if values.len() <= MOST_VALUES_SHOWN {
        return values
            .iter()
            .map(|factors| factor_row(factors, all_months))
            .collect();
    }
    let months = values.concat();
    let mean = Factor {
        value: months.iter().map(|factor| factor.value).sum::<f64>() / months.len() as f64,
        applies_to: format!("{}, mean of {} months", months[0].applies_to, months.len()).into(),
        ..months[0].clone()
    };
    vec![factor_row(&[&mean], 1)]
}

/// `factors` are those of the months in which it was the same.
fn factor_row(factors: &[&Factor], all_months: usize) -> Vec<Datum> {
    let factor = factors[0];
    let months: Vec<Month> = factors.iter().map(|factor| factor.month.month()).collect();
    let applies_to = if months.len() < all_months {
        format!("{}, in {}", factor.applies_to, month_names(&months))
    } else {
        factor.applies_to.to_string()
    };
    let note = if factor.is_default {
        Datum::Toned("default".into(), Tone::Warn)
    } else {
        "".into()
    };
    let key = Datum::Code(factor.key.trim_start_matches("cluster.hardware.").into());
    data![
        key,
        applies_to,
        factor.value,
        factor.unit.as_str(),
        factor.source.as_str(),
        note
    ]
}

pub fn trail(books: &Books, page: &mut Page) -> Result<()> {
    let rows: Vec<_> = inputs(books, page)?
        .iter()
        .map(|input| input_row(input, page))
        .collect();
    let columns = [
        ("Input", Unit::Text),
        ("Kind", Unit::Text),
        ("Rows", Unit::Count),
        ("Period", Unit::Text),
        ("SHA-256", Unit::Text),
    ];
    let period = books.period;
    let queries = QUERIES
        .trim()
        .replace("DAYS", &format!("'{}' AND '{}'", period.first, period.last))
        .replace(
            "MONTHS",
            &format!(
                "'{}' AND '{}'",
                period.first.month().first_day(),
                period.last.month().first_day()
            ),
        );
    // The figures rest on the settings of the last run, whatever the pipeline file says by now.
    let of_last_run = Site::remembered(&books.lake.state().settings, page.site.out())?;
    let blocks = vec![
        Block::facts([
            ("Program", format!("sledger {}", env!("CARGO_PKG_VERSION"))),
            ("Method", format!("version {METHOD_VERSION}")),
            ("SHA-256 of the configuration", of_last_run.hash),
        ]),
        page.exported(
            "inputs",
            &Data::new("Inputs", &columns, rows).top(MOST_INPUTS),
        ),
        Block::Code {
            title: "SQL that rebuilds the tables, after duckdb -init lake/views.sql".into(),
            code: queries,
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

/// The files of factors first, and then the largest.
fn inputs(books: &Books, page: &Page) -> Result<Vec<Input>> {
    let span = books.period.span(&page.site.zone);
    let factor_files: Vec<_> = page.site.settings.factor_files().collect();
    let bears_on_period = |input: &Input| match input.time_range() {
        Some(time) => time.touches(span),
        None => {
            input.kind == "cluster"
                || factor_files
                    .iter()
                    .any(|path| path.as_os_str() == input.path.as_str())
        }
    };
    let mut inputs = books.lake.read(&INPUTS, |file| {
        file.part.month().is_none() || file.touches(span)
    })?;
    inputs.retain(|input| !input.forgotten && bears_on_period(input));
    inputs.sort_by_cached_key(|input| {
        (
            input.kind != "factors",
            std::cmp::Reverse(input.rows),
            input.kind == "job",
            input.path.clone(),
        )
    });
    Ok(inputs)
}

fn input_row(input: &Input, page: &Page) -> Vec<Datum> {
    // The folders above may be someone's home.
    let parts: Vec<&str> = input.path.split('/').collect();
    let shown_parts = if input.kind == "job" { 4 } else { 1 };
    let name = parts[parts.len().saturating_sub(shown_parts)..].join("/");
    let zone = &page.site.zone;
    let period = input
        .first_time
        .zip(input.last_time)
        .map(|(first, last)| format!("{} to {}", first.day(zone), last.day(zone)));
    let hash = Datum::Code(input.sha256.as_deref().unwrap_or("").into());
    data![
        name,
        input.kind.as_str(),
        input.rows as f64,
        period.unwrap_or_default(),
        hash
    ]
}

pub fn restatements(books: &Books, page: &mut Page) {
    let rows: Vec<_> = books
        .period
        .months()
        .flat_map(|month| moved_figures(books, month))
        .map(|row| revision_row(books, row))
        .collect();
    let noun = books.period.noun();
    let columns = [
        ("Revision", Unit::Text),
        ("Figure", Unit::Text),
        ("Old value", Unit::Exact),
        ("New value", Unit::Exact),
        ("Change", Unit::Percent),
        ("Cause", Unit::Text),
    ];
    let revisions = if rows.is_empty() {
        Block::hint(format!("This {noun} has not been restated."))
    } else {
        page.exported("restatements", &Data::new("Revisions", &columns, rows))
    };
    let km = page
        .numbers
        .plain(books.value("co2e_kg").map(|kg| kg * 1000.0 / CAR_KM_GRAMS));
    let limits = format!(
        "For illustration only: the {noun}'s emissions equal {km} km in a European car. Modelled energy is better for a sum than for a single job; part 9 gives its error. Offsets are not subtracted."
    );
    let guide = "A closed month is never silently rewritten. Each revision is kept in its own `revision-N` folder.";
    page.document.section(
        "restatements",
        "12. Restatements and limits",
        guide,
        vec![revisions, Block::text(limits)],
    );
}

/// The latest revision first.
fn moved_figures<'a>(books: &Books<'a>, month: Month) -> Vec<&'a Revision> {
    let revisions = books.history.revisions.iter().rev();
    let moved = revisions
        .filter(|row| row.month == month.first_day() && row.revision > 1 && row.has_moved());
    let (main, minor): (Vec<_>, Vec<_>) =
        moved.partition(|row| HEADLINES.contains(&row.figure.as_str()));
    if main.is_empty() { minor } else { main }
}

fn revision_row(books: &Books, row: &Revision) -> Vec<Datum> {
    let number = match books.month() {
        Some(_) => row.revision.to_string(),
        None => format!("{} of {}", row.revision, row.month.month()),
    };
    let change = row
        .value
        .zip(row.previous)
        .and_then(|(new, old)| share(new - old, old));
    data![
        number,
        Datum::Code(row.figure.to_string()),
        row.previous,
        row.value,
        change,
        row.cause.as_str()
    ]
}
