//! The period beside others, its months, and why its emissions changed.

use anyhow::Result;

use super::Books;
use crate::query::{Figures, Standing};
use crate::report::document::{Block, Tone};
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums;
use crate::report::pages::words::day_name;
use crate::report::table::{Data, Datum, data};
use crate::time::{FiscalStart, Period};

/// One part of the change in a day's mean emissions. The three add up to it.
pub struct Cause {
    pub name: &'static str,
    pub kg: f64,
    before: String,
    now: String,
}

/// The three factors whose product is a day's mean emissions.
struct Drivers {
    it_kwh: f64,
    pue: f64,
    grams_per_kwh: f64,
}

impl Drivers {
    fn of(figures: &Figures) -> Option<Self> {
        Some(Self {
            it_kwh: figures.daily_mean("it_kwh")?,
            pue: figures.value("pue")?,
            grams_per_kwh: figures.value("intensity_g_per_kwh")?,
        })
    }
}

/// None if the period before has no figures.
pub fn causes(books: &Books, numbers: &Numbers) -> Vec<Cause> {
    let Some((old, new)) = Drivers::of(&books.before).zip(Drivers::of(&books.figures)) else {
        return Vec::new();
    };
    vec![
        Cause {
            name: "IT load",
            kg: (new.it_kwh - old.it_kwh) * old.pue * old.grams_per_kwh / 1000.0,
            before: numbers.energy(old.it_kwh) + " a day",
            now: numbers.energy(new.it_kwh) + " a day",
        },
        Cause {
            name: "PUE",
            kg: new.it_kwh * (new.pue - old.pue) * old.grams_per_kwh / 1000.0,
            before: numbers.plain(old.pue),
            now: numbers.plain(new.pue),
        },
        Cause {
            name: "Grid intensity",
            kg: new.it_kwh * new.pue * (new.grams_per_kwh - old.grams_per_kwh) / 1000.0,
            before: numbers.plain(old.grams_per_kwh) + " g/kWh",
            now: numbers.plain(new.grams_per_kwh) + " g/kWh",
        },
    ]
}

pub fn table_of_causes(books: &Books, causes: &[Cause], page: &Page) -> Block {
    let [before, now] = match books.month() {
        Some(month) => [month.plus(-1), month].map(|month| day_name(month.first_day(), "%B")),
        None => ["Before", "Now"].map(String::from),
    };
    let columns = [
        ("Cause", Unit::Text),
        (&before, Unit::Rate),
        (&now, Unit::Rate),
        ("Effect", Unit::Mass),
    ];
    let rows = causes.iter().map(|cause| {
        data![
            cause.name,
            cause.before.as_str(),
            cause.now.as_str(),
            cause.kg
        ]
    });
    page.table(&Data::new("Why a day's emissions changed", &columns, rows).with_total())
}

/// Each month's standing, and its part of the period's sums.
pub fn months(books: &Books, page: &mut Page) -> Block {
    let row = |month| {
        let standing = books.history.standing(month);
        let tone = match standing {
            Standing::Missing => Tone::Bad,
            Standing::Open => Tone::Warn,
            Standing::Revised | Standing::Closed => Tone::Good,
        };
        let lines = books.ledger.iter().filter(|line| line.day.month() == month);
        let days: std::collections::BTreeSet<_> = lines.clone().map(|line| line.day).collect();
        let [kwh, kg] = sums::total(lines, |line| [Some(line.kwh), Some(line.co2e_kg)]);
        let revision = books
            .history
            .revision(month)
            .map(|number| number.to_string());
        data![
            month.to_string(),
            Datum::Toned(standing.name().into(), tone),
            revision.unwrap_or_default(),
            days.len() as f64,
            kwh,
            kg
        ]
    };
    let columns = [
        ("Month", Unit::Text),
        ("Status", Unit::Text),
        ("Revision", Unit::Text),
        ("Days on record", Unit::Count),
        ("Facility energy", Unit::Energy),
        ("Emissions", Unit::Mass),
    ];
    let table = Data::new("Its months", &columns, books.period.months().map(row));
    page.exported("months", &table.top(usize::MAX).with_meter(5).with_total())
}

pub fn section(books: &Books, page: &mut Page) -> Result<()> {
    let settings = &page.site.settings;
    let mut rows = Vec::new();
    for (name, period) in periods(books, settings.report.base_year) {
        let figures = Figures::of_period(books.lake, books.history, settings, period)?;
        if !figures.is_empty() {
            let [days, it, facility, pue, intensity, kg] = [
                "days",
                "it_kwh",
                "facility_kwh",
                "pue",
                "intensity_g_per_kwh",
                "co2e_kg",
            ]
            .map(|name| figures.value(name));
            rows.push(data![
                name,
                days,
                it,
                facility,
                pue,
                intensity,
                kg,
                figures.daily_mean("co2e_kg")
            ]);
        }
    }
    let columns = [
        ("Period", Unit::Text),
        ("Days on record", Unit::Count),
        ("IT energy", Unit::Energy),
        ("Facility energy", Unit::Energy),
        ("PUE", Unit::Rate),
        ("Intensity, g/kWh", Unit::Rate),
        ("Emissions", Unit::Mass),
        ("A day", Unit::Mass),
    ];
    let mut blocks = vec![page.exported("comparison", &Data::new("By period", &columns, rows))];
    if let Some(target) = target(books, page) {
        blocks.push(target);
    }
    let guide = "An earlier period appears once it is on record. A PUE is a ratio of sums.";
    page.document
        .section("comparison", "4. Comparison", guide, blocks);
    Ok(())
}

fn periods(books: &Books, base_year: Option<i16>) -> Vec<(String, Period)> {
    let mut periods = vec![books.period, books.period.before()];
    if let Some(month) = books.month() {
        periods.push(Period::month(month.plus(-12)));
    }
    let mut named: Vec<_> = periods
        .into_iter()
        .map(|period| (period.name(), period))
        .collect();
    if let Some(month) = books.month() {
        named.push((
            "Year to date".into(),
            Period::days(month.january().first_day(), month.last_day()),
        ));
    }
    let base = base_year.and_then(|year| Period::parse(&year.to_string(), FiscalStart::default()));
    if let Some(year) = base {
        named.push((format!("Base year {year}"), year));
    }
    named
}

fn target(books: &Books, page: &Page) -> Option<Block> {
    let settings = &page.site.settings.report;
    let Some(target) = settings.yearly_target_kg else {
        let hint = "`report.base_year` and `report.yearly_target_kg` add a base year and a target.";
        return settings.base_year.is_none().then(|| Block::hint(hint));
    };
    let so_far = match books.month() {
        Some(month) => month
            .january()
            .through(month)
            .filter_map(|month| books.history.value(month, "co2e_kg"))
            .sum(),
        None if books.period.noun() == "year" => books.value("co2e_kg")?,
        None => return None,
    };
    let numbers = &page.numbers;
    Some(Block::text(format!(
        "The year so far has emitted {} of its target: {} of {}.",
        numbers.percent(share(so_far, target)),
        numbers.mass(so_far),
        numbers.mass(target)
    )))
}
