//! What the month emitted, how that compares, and why it changed.

use super::Books;
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::{Page, total};
use crate::report::table::{Data, data};
use crate::stages::account::known_sum;
use crate::text::counted;
use crate::time::Month;

/// A restatement that moves a headline by more than this goes on the first page.
const MATERIAL: f64 = 0.05;

/// The change in a day's mean emissions since `earlier`, in kg, by cause. The three add up to it.
fn causes(books: &Books, earlier: Month) -> Option<[(&'static str, f64); 3]> {
    let factors = |month| {
        Some((
            books.history.daily_mean(month, "it_kwh")?,
            books.history.value(month, "pue")?,
            books.history.value(month, "intensity_g_per_kwh")? / 1000.0,
        ))
    };
    let ((old_it, old_pue, old_grid), (it, pue, grid)) = (factors(earlier)?, factors(books.month)?);
    Some([
        ("IT load", (it - old_it) * old_pue * old_grid),
        ("PUE", it * (pue - old_pue) * old_grid),
        ("Grid intensity", it * pue * (grid - old_grid)),
    ])
}

pub fn change(numbers: &Numbers, now: Option<f64>, before: Option<f64>) -> Option<String> {
    let change = share(now? - before?, before)?;
    Some(if change.abs() < 5e-4 {
        "the same as".into()
    } else {
        format!(
            "{} {} than",
            numbers.percent(change.abs()),
            if change > 0.0 { "more" } else { "less" }
        )
    })
}

fn range(books: &Books, numbers: &Numbers, figure: &str, unit: Unit) -> Option<String> {
    let figure = books.history.figure(books.month, figure)?;
    let (factor, name) = unit.scale(figure.value);
    Some(
        format!(
            "{} to {} {name}",
            numbers.scaled(Some(figure.low?), unit, factor),
            numbers.scaled(figure.high, unit, factor)
        )
        .trim_end()
        .to_owned(),
    )
}

fn notices(books: &Books, page: &mut Page) {
    let numbers = page.numbers.clone();
    for check in books
        .checks
        .iter()
        .filter(|check| check.passed == Some(false))
    {
        let (tone, title) = if check.name == "Days covered" {
            (Tone::Warn, "Incomplete month, a failed check".into())
        } else {
            (
                Tone::Bad,
                format!("Failed check: {}", check.name.to_lowercase()),
            )
        };
        page.document
            .notice(tone, &title, &format!("{}.", check.detail), "");
    }
    let revision = books.history.revision(books.month);
    let emissions = |revision| {
        let of_month = books
            .history
            .revisions
            .iter()
            .filter(|row| row.month == books.month.first_day());
        of_month
            .filter(|row| row.figure == "co2e_kg")
            .find(|row| Some(row.revision) == revision)
    };
    let is_material = |old: &f64, new: f64| (new - old).abs() > MATERIAL * old;
    // Against the closed figure too, so that small steps cannot add up unseen.
    if let Some(row) = emissions(revision)
        && let Some(old) = [
            emissions(Some(1)).and_then(|closed| closed.value),
            row.previous,
        ]
        .into_iter()
        .flatten()
        .find(|old| is_material(old, row.value.unwrap_or(0.0)))
    {
        page.document.notice(
            Tone::Warn,
            "Restated",
            &format!(
                "Emissions were {} and are now {}. The latest revision was made because {}.",
                numbers.mass(Some(old)),
                numbers.mass(row.value),
                row.cause
            ),
            "",
        );
    }
    if books
        .energy
        .iter()
        .any(|row| row.basis == "model-aggregate")
    {
        page.document.notice(
            Tone::Warn,
            "Estimated from sreport's totals",
            "",
            "Days without job records are labelled `model-aggregate`. Dumps of sacct would narrow the range.",
        );
    }
    page.notice_defaults(&books.factors);
}

pub fn first_screen(books: &Books, page: &mut Page) {
    notices(books, page);
    let (numbers, earlier) = (page.numbers.clone(), books.month.plus(-1));
    let (kg, days, before) = (
        books.value("co2e_kg"),
        books.value("days").unwrap_or(0.0) as usize,
        |name| books.history.value(earlier, name),
    );
    let when = if days < books.month.days().count() {
        format!("In {} of {}", counted(days, "day"), books.month.name())
    } else {
        format!("In {}", books.month.name())
    };
    let mut lead = format!(
        "{when}, {} emitted {}",
        if books.is_jobs_only() {
            "jobs"
        } else {
            "computing"
        },
        numbers.mass(kg)
    );
    let daily = |month, figure| books.history.daily_mean(month, figure);
    if let Some(change) = change(
        &numbers,
        daily(books.month, "co2e_kg"),
        daily(earlier, "co2e_kg"),
    ) {
        let each_day = numbers.mass(daily(books.month, "co2e_kg"));
        lead += &format!(". That is {each_day} a day, {change} in {}", earlier.name());
    }
    let causes = causes(books, earlier);
    if let Some((cause, kg)) = causes
        .iter()
        .flatten()
        .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        .filter(|(_, kg)| *kg != 0.0)
    {
        lead += &format!(
            ". The largest cause was {} {}",
            if *kg > 0.0 { "higher" } else { "lower" },
            cause.replace("Grid", "grid")
        );
    }
    let measured = books.history.measured_share(books.month);
    page.document.lead = Some(match measured {
        Some(0.9995..) => lead + ". All of the energy was measured.",
        Some(5e-4..) => {
            format!(
                "{lead}. Of the energy, {} was measured and the rest estimated.",
                numbers.percent(measured)
            )
        }
        _ => lead + ". All of the energy is estimated.",
    });
    let notes = |figure: &'static str, unit| {
        let compared = change(&numbers, daily(books.month, figure), daily(earlier, figure))
            .map(|change| format!("a day, {change} last month"));
        range(books, &numbers, figure, unit)
            .map(|range| format!("plausibly {range}"))
            .into_iter()
            .chain(compared)
    };
    let document = &mut page.document;
    document.figure(
        "Emissions, location-based",
        numbers.parts(kg, Unit::Mass),
        notes("co2e_kg", Unit::Mass),
    );
    document.figure(
        "Facility energy",
        numbers.parts(books.value("facility_kwh"), Unit::Energy),
        notes("facility_kwh", Unit::Energy),
    );
    let by_meter = books
        .value("metered_share")
        .map_or("no meter".into(), |share| {
            match books.value("facility_metered_share") {
                Some(of_facility) if share - of_facility < 1e-6 => {
                    format!("{} of the total by meter", numbers.percent(share))
                }
                _ => format!("{} of IT energy by meter", numbers.percent(share)),
            }
        });
    let by_sensor = share(books.value("measured_job_kwh"), books.value("jobs_kwh"))
        .map(|share| format!("{} of jobs' energy by sensors", numbers.percent(share)));
    document.figure(
        "Measured",
        numbers.parts(measured, Unit::Percent),
        [by_meter].into_iter().chain(by_sensor),
    );
    let [held, all] = total(
        books
            .fullness
            .iter()
            .filter(|row| row.idle_cpu_hours.is_some()),
        |row| {
            [
                row.allocated_cpu_hours,
                known_sum([
                    row.allocated_cpu_hours,
                    row.idle_cpu_hours,
                    row.down_cpu_hours,
                ]),
            ]
        },
    );
    match share(held, all) {
        Some(share) => document.figure(
            "CPUs allocated",
            numbers.parts(share, Unit::Percent),
            [format!(
                "{} of {} CPU-hours",
                numbers.plain(held),
                numbers.plain(all)
            )],
        ),
        None => document.figure(
            "CPU-hours allocated",
            numbers.parts(books.value("cpu_hours"), Unit::Hours),
            ["the machine's size is not known".into()],
        ),
    }
    let why = causes.map(|causes| {
        let both = |name, show: &dyn Fn(Option<f64>) -> String| {
            [show(before(name)), show(books.value(name))]
        };
        let values = [
            [earlier, books.month].map(|month| numbers.energy(daily(month, "it_kwh")) + " a day"),
            both("pue", &|pue| numbers.plain(pue)),
            both("intensity_g_per_kwh", &|grams| {
                numbers.plain(grams) + " g/kWh"
            }),
        ];
        let rows = causes
            .into_iter()
            .zip(values)
            .map(|((cause, kg), [old, new])| data![cause, old, new, kg]);
        let names = [earlier, books.month]
            .map(|month| crate::report::pages::day_name(month.first_day(), "%B"));
        page.table(
            &Data::new(
                "Why a day's emissions changed",
                &[
                    ("Cause", Unit::Text),
                    (&names[0], Unit::Rate),
                    (&names[1], Unit::Rate),
                    ("Effect", Unit::Mass),
                ],
                rows,
            )
            .with_total(),
        )
    });
    let chart = books.history.chart(page, books.month);
    page.document
        .overview
        .push(Block::pair([chart].into_iter().chain(why)));
}

pub fn figures(books: &Books, page: &mut Page) {
    let located = if books.is_life_cycle() {
        "Location-based, life-cycle factor (not scope 2)"
    } else {
        "Scope 2, location-based"
    };
    let lines = [
        ("IT energy", "it_kwh", Unit::Energy, "", ""),
        ("Facility energy", "facility_kwh", Unit::Energy, "", ""),
        (located, "co2e_kg", Unit::Mass, "", ""),
        (
            "Scope 2, market-based",
            "market_co2e_kg",
            Unit::Mass,
            "",
            "market-based scope 2 needs `[[carbon.contract]]` or `carbon.residual_mix`",
        ),
        (
            "Scope 3, upstream of electricity",
            "upstream_kg",
            Unit::Mass,
            "",
            "upstream emissions need an intensity file with direct and life-cycle values",
        ),
        (
            "Scope 3, hardware bought this month",
            "embodied_purchased_kg",
            Unit::Mass,
            "",
            "",
        ),
        (
            "Embodied, amortised (for information)",
            "embodied_kg",
            Unit::Mass,
            "",
            "embodied emissions need `embodied_kg` and `lifetime_years`",
        ),
        (
            "Water on site",
            "water_litres",
            Unit::Amount,
            "L",
            "water needs `carbon.wue`",
        ),
        (
            "Cost of electricity",
            "cost",
            Unit::Amount,
            books.currency(),
            "cost needs `carbon.tariff`",
        ),
    ];
    let mut rows = Vec::new();
    let mut csv_rows = Vec::new();
    let mut missing = Vec::new();
    for (name, figure, unit, unit_name, how) in lines {
        let Some(figure) = books.history.figure(books.month, figure) else {
            missing.extend(Some(how).filter(|how| !how.is_empty()));
            continue;
        };
        let row = |(factor, scaled_name): (f64, &str)| {
            let scaled = |value: Option<f64>| value.map(|value| value * factor);
            data![
                name,
                figure.value * factor,
                scaled(figure.low),
                scaled(figure.high),
                format!("{scaled_name}{unit_name}")
            ]
        };
        rows.push(row(unit.scale(figure.value)));
        // Every month's file has the same units.
        csv_rows.push(row(unit.scale(1.0)));
    }
    let columns = [
        ("Figure", Unit::Text),
        ("Value", Unit::Rate),
        ("Low", Unit::Rate),
        ("High", Unit::Rate),
        ("Unit", Unit::Text),
    ];
    let shown = Data::new("Figures of the month", &columns, rows);
    let mut blocks = vec![page.exported_as("headline", &shown, &Data::new("", &columns, csv_rows))];
    if let Some(coverage) = books.value("water_coverage") {
        blocks.push(Block::text(format!(
            "The water meter covers only {} of the month, and the rest is not counted.",
            page.numbers.percent(coverage)
        )));
    }
    if books.value("market_co2e_kg").is_some()
        && books
            .factors
            .iter()
            .all(|factor| factor.key != "carbon.residual_mix")
    {
        blocks.push(Block::hint(
            "Electricity outside the contracts takes the grid's factor, since `carbon.residual_mix` is not set.",
        ));
    }
    blocks.extend(
        (!missing.is_empty())
            .then(|| Block::hint(format!("Not configured: {}.", missing.join("; ")))),
    );
    page.document.section("headline", "3. Headline", "Low and high give a plausible range, not a confidence interval. The emission lines stand apart and are never added.", blocks);
}

pub fn comparison(books: &Books, page: &mut Page) {
    let (month, settings) = (books.month, &page.site.settings.report);
    let period = |name: String, first: Month, last: Month| {
        let [days, it, facility, kg] =
            ["days", "it_kwh", "facility_kwh", "co2e_kg"].map(|figure| {
                known_sum(
                    first
                        .through(last)
                        .map(|month| books.history.value(month, figure)),
                )
            });
        days.map(|days| {
            data![
                name,
                days,
                it,
                facility,
                share(facility, it),
                share(kg.map(|kg| kg * 1000.0), facility),
                kg
            ]
        })
    };
    let single = |month: Month| period(month.name(), month, month);
    let base = settings
        .base_year
        .and_then(|year| Month::parse(&format!("{year}-01")))
        .and_then(|first| {
            period(
                format!("Base year {}", first.first_day().date().year()),
                first,
                first.plus(11),
            )
        });
    let rows = [
        single(month),
        single(month.plus(-1)),
        single(month.plus(-12)),
        period("Year to date".into(), month.january(), month),
        base,
    ];
    let columns = [
        ("Period", Unit::Text),
        ("Days on record", Unit::Count),
        ("IT energy", Unit::Energy),
        ("Facility energy", Unit::Energy),
        ("PUE", Unit::Rate),
        ("Intensity, g/kWh", Unit::Rate),
        ("Emissions", Unit::Mass),
    ];
    let so_far = known_sum(
        month
            .january()
            .through(month)
            .map(|month| books.history.value(month, "co2e_kg")),
    );
    let target = match settings.yearly_target_kg {
        Some(target) => Some(Block::text(format!(
            "The year so far has emitted {} of its target: {} of {}.",
            page.numbers.percent(share(so_far, target)),
            page.numbers.mass(so_far),
            page.numbers.mass(target)
        ))),
        None => settings.base_year.is_none().then(|| {
            Block::hint(
                "`report.base_year` and `report.yearly_target_kg` add a base year and a target.",
            )
        }),
    };
    let table = page.exported(
        "comparison",
        &Data::new("By period", &columns, rows.into_iter().flatten()),
    );
    page.document.section("comparison", "4. Comparison", "The previous month and the same month a year before appear once they are on record. A year's PUE is a ratio of sums.", [table].into_iter().chain(target).collect());
}
