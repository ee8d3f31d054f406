//! What the period emitted, how that compares, and what a reader must know before believing it.

use super::Books;
use super::comparison::{self, Cause};
use crate::query::{Figures, Standing};
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::total;
use crate::report::pages::words::month_names;
use crate::stages::account::known_sum;
use crate::tables::Check;
use crate::text::counted;
use crate::time::{Form, Month, Period};

/// A restatement that moves a headline by more than this goes on the first page.
const MATERIAL: f64 = 0.05;
const DAYS_COVERED: &str = "Days covered";
const LOCATION_BASED: &str = "co2e_kg";
const MARKET_BASED: &str = "market_co2e_kg";

pub fn write(books: &Books, page: &mut Page) {
    notices(books, page);
    let causes = comparison::causes(books, &page.numbers);
    page.document.lead = Some(lead(books, &causes, &page.numbers));
    emissions(books, page);
    energy(books, page);

    measured(books, page);
    allocated(books, page);

    let mut blocks = vec![books.history.chart(page, books.last_month_on_record())];
    if !causes.is_empty() {
        blocks.push(comparison::table_of_causes(books, &causes, page));
    }
    page.document.overview.push(Block::pair(blocks));
}

fn notices(books: &Books, page: &mut Page) {
    let missing: Vec<Month> = books
        .period
        .months()
        .filter(|&month| books.history.standing(month) == Standing::Missing)
        .collect();
    if !missing.is_empty() {
        let text = format!(
            "The lake has nothing for {}. No sum is scaled up to make up for that.",
            month_names(&missing)
        );
        page.document
            .notice(Tone::Warn, "Missing months", &text, "");
    }
    let mut failed: Vec<&Check> = books
        .checks
        .iter()
        .filter(|check| check.passed == Some(false))
        .collect();
    if books.month().is_none() {
        failed.sort_by_key(|check| &check.name);
    }
    for checks in failed.chunk_by(|a, b| a.name == b.name) {
        notice_failed_check(books, checks, page);
    }
    for month in books.period.months() {
        notice_restatement(books, month, page);
    }
    if books
        .energy
        .iter()
        .any(|row| row.basis == "model-aggregate")
    {
        let prose = "Days without job records are labelled `model-aggregate`. Dumps of sacct would narrow the range.";
        page.document
            .notice(Tone::Warn, "Estimated from sreport's totals", "", prose);
    }
    page.notice_defaults(&books.factors);
}

/// `checks` are one check's failures.
fn notice_failed_check(books: &Books, checks: &[&Check], page: &mut Page) {
    let name = &checks[0].name;
    let text = match books.month() {
        Some(_) => checks
            .iter()
            .map(|check| format!("{}.", check.detail))
            .collect::<Vec<_>>()
            .join(" "),
        None => format!(
            "In {}; part 5 has the figures.",
            month_names(
                &checks
                    .iter()
                    .map(|check| check.month.month())
                    .collect::<Vec<_>>()
            )
        ),
    };
    if name == DAYS_COVERED {
        let title = "Incomplete month, a failed check";
        page.document
            .notice(Tone::Warn, title, &text, effect_of_missing_days(books));
    } else {
        page.document.notice(
            Tone::Bad,
            &format!("Failed check: {}", name.to_lowercase()),
            &text,
            "",
        );
    }
}

fn effect_of_missing_days(books: &Books) -> &'static str {
    let has_each_day = books.value("days") == Some(books.period.day_count() as f64);
    let is_metered = matches!(books.value("metered_share"), Some(0.9995..));
    if has_each_day && is_metered {
        "The totals rest on meters, which cover each day. What is said of jobs and hours covers only the days with job records."
    } else {
        ""
    }
}

fn notice_restatement(books: &Books, month: Month, page: &mut Page) {
    let text_of = |figure, label| restatement(books, month, figure, label, &page.numbers);
    let of_market = || text_of(MARKET_BASED, "Market-based emissions");
    let Some(text) = text_of(LOCATION_BASED, "Emissions").or_else(of_market) else {
        return;
    };
    let title = match books.month() {
        Some(_) => "Restated".into(),
        None => format!("Restated: {}", month.name()),
    };
    page.document.notice(Tone::Warn, &title, &text, "");
}

/// `None` unless the figure has moved by a material amount.
fn restatement(
    books: &Books,
    month: Month,
    figure: &str,
    label: &str,
    numbers: &Numbers,
) -> Option<String> {
    let in_revision = |revision: i64| {
        let mut rows = books.history.revisions.iter();
        rows.find(|row| {
            row.month == month.first_day() && row.figure == figure && row.revision == revision
        })
    };
    let latest = in_revision(books.history.revision(month)?)?;
    // Against the closed figure too, so that small steps cannot add up unseen.
    let earlier = [
        in_revision(1).and_then(|closed| closed.value),
        latest.previous,
    ];
    let is_material = |old: &f64| (latest.value.unwrap_or(0.0) - old).abs() > MATERIAL * old;
    let old = earlier.into_iter().flatten().find(is_material)?;
    Some(format!(
        "{label} were {} and are now {}. The latest revision was made because {}.",
        numbers.mass(old),
        numbers.mass(latest.value),
        latest.cause
    ))
}

/// Of the daily means, as in "4 % less than".
fn change(books: &Books, figure: &str, numbers: &Numbers) -> Option<String> {
    let before = books.before.daily_mean(figure)?;
    let change = share(books.figures.daily_mean(figure)? - before, before)?;
    let direction = if change > 0.0 { "more" } else { "less" };
    Some(match change.abs() {
        ..5e-4 => "the same as".into(),
        size => format!("{} {direction} than", numbers.percent(size)),
    })
}

/// A period's name, with the number of its days if some are missing.
fn on_record(period: Period, figures: &Figures) -> String {
    let days = figures.value("days").unwrap_or(0.0) as usize;
    let name = period.name().replace("Fiscal", "fiscal");
    if days < period.day_count() {
        format!("{} of {name}", counted(days, "day"))
    } else {
        name
    }
}

fn lead(books: &Books, causes: &[Cause], numbers: &Numbers) -> String {
    let when = match (books.period.form, on_record(books.period, &books.figures)) {
        (Form::Days, name) if name.starts_with(&books.period.name()) && name.contains(" to ") => {
            format!("From {name}")
        }
        (_, name) => format!("In {name}"),
    };
    let emitter = if books.is_jobs_only() {
        "jobs"
    } else {
        "computing"
    };
    let mut sentences = vec![format!(
        "{when}, {emitter} emitted {}.",
        numbers.mass(books.value("co2e_kg"))
    )];

    if let Some(change) = change(books, "co2e_kg", numbers) {
        let each_day = numbers.mass(books.figures.daily_mean("co2e_kg"));
        let before = on_record(books.period.before(), &books.before);
        sentences.push(format!("That is {each_day} a day, {change} in {before}."));
        let largest = causes
            .iter()
            .max_by(|a, b| a.kg.abs().total_cmp(&b.kg.abs()));
        if let Some(cause) = largest.filter(|_| change.ends_with("than")) {
            let direction = if cause.kg > 0.0 { "higher" } else { "lower" };
            sentences.push(format!(
                "The largest cause was {direction} {}.",
                cause.name.replace("Grid", "grid")
            ));
        }
    }
    sentences.push(match books.figures.measured_share() {
        Some(0.9995..) => "All of the energy was measured.".into(),
        Some(share @ 5e-4..) => format!(
            "Of the energy, {} was measured and the rest estimated.",
            numbers.percent(share)
        ),
        _ => "All of the energy is estimated.".into(),
    });
    sentences.join(" ")
}

fn emissions(books: &Books, page: &mut Page) {
    let numbers = &page.numbers;
    let mut notes = range_and_change(books, LOCATION_BASED, Unit::Mass, numbers);
    if let Some(kg) = books.value(MARKET_BASED) {
        notes.push(format!("market-based: {}", numbers.mass(kg)));
    }
    let amount = numbers.parts(books.value(LOCATION_BASED), Unit::Mass);
    page.document
        .figure("Emissions, location-based", amount, notes);
}

fn energy(books: &Books, page: &mut Page) {
    let numbers = &page.numbers;
    let notes = range_and_change(books, "facility_kwh", Unit::Energy, numbers);
    let amount = numbers.parts(books.value("facility_kwh"), Unit::Energy);
    page.document.figure("Facility energy", amount, notes);
}

fn range_and_change(books: &Books, name: &str, unit: Unit, numbers: &Numbers) -> Vec<String> {
    let figure = books.figures.get(name);
    let range = figure.and_then(|figure| {
        Some(format!(
            "plausibly {}",
            numbers.range(figure.value, figure.low?, figure.high?, unit)
        ))
    });
    let compared = change(books, name, numbers)
        .map(|change| format!("daily mean {change} last {}", books.period.noun()));
    range.into_iter().chain(compared).collect()
}

fn measured(books: &Books, page: &mut Page) {
    let numbers = &page.numbers;
    let mut notes = vec![match (
        books.value("metered_share"),
        books.value("facility_metered_share"),
    ) {
        (None, _) => "no meter".into(),
        (Some(any), Some(of_facility)) if any - of_facility < 1e-6 => {
            format!("{} of the total by meter", numbers.percent(any))
        }
        (Some(any), _) => format!("{} of IT energy by meter", numbers.percent(any)),
    }];
    if let Some(by_sensors) = share(books.value("measured_job_kwh"), books.value("jobs_kwh")) {
        notes.push(format!(
            "{} of jobs' energy by sensors",
            numbers.percent(by_sensors)
        ));
    }
    page.document.figure(
        "Measured",
        numbers.parts(books.figures.measured_share(), Unit::Percent),
        notes,
    );
}

fn allocated(books: &Books, page: &mut Page) {
    let numbers = &page.numbers;
    let with_size = books
        .fullness
        .iter()
        .filter(|row| row.idle_cpu_hours.is_some());
    let [held, idle, down] = total(with_size, |row| {
        [
            row.allocated_cpu_hours,
            row.idle_cpu_hours,
            row.down_cpu_hours,
        ]
    });
    let all = known_sum([held, idle, down]);
    match share(held, all) {
        Some(share) => {
            let hours = format!(
                "{} of {} CPU-hours",
                numbers.plain(held),
                numbers.plain(all)
            );
            page.document.figure(
                "CPUs allocated",
                numbers.parts(share, Unit::Percent),
                [hours],
            );
        }
        None => {
            let hours = numbers.parts(books.value("cpu_hours"), Unit::Hours);
            page.document.figure(
                "CPU-hours allocated",
                hours,
                ["the machine's size is not known".into()],
            );
        }
    }
}
