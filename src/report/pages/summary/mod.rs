//! The nightly summary of the last seven days of data.

mod findings;
mod machine;
mod morning;
mod nodes;

use anyhow::Result;

pub use self::findings::advice;
use self::morning::Morning;
use self::nodes::NodeWeek;
use super::{Columns, Page, clusters_in, day_name, read_months, sums, total};
use crate::lake::Lake;
use crate::query;
use crate::report::document::{Block, Document, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::table::{Data, Datum, data};
use crate::stages::account::Label;
use crate::tables::*;
use crate::text::counted;
use crate::time::{Day, Period, Span};

/// The days that the summary covers.
struct Week<'a> {
    lake: &'a Lake,
    period: Period,
    span: Span,
}

impl Week<'_> {
    fn read<R: Row>(&self, table: &Table<R>, day: fn(&R) -> Day) -> Result<Vec<R>> {
        query::rows_in(self.lake, table, self.period, day)
    }

    fn days(&self) -> impl Iterator<Item = Day> {
        self.period.each_day()
    }

    fn labels(&self) -> Vec<String> {
        self.days().map(|day| day_name(day, "%a %-d")).collect()
    }
}

pub fn document(lake: &Lake, mut page: Page) -> Result<Document> {
    let rejects = lake.read_all(&REJECTS)?;
    if !rejects.is_empty() {
        page.document.notice(
            Tone::Bad,
            "Incomplete data",
            &format!(
                "{} could not be read; see the last section.",
                if rejects.len() == 1 {
                    "One file or row".into()
                } else {
                    format!("{} files or rows", rejects.len())
                }
            ),
            "",
        );
    }
    let warnings = lake.read_all(&WARNINGS)?;
    if !warnings.is_empty() {
        let title = format!(
            "{} about the inputs or the settings",
            counted(warnings.len(), "warning")
        );
        page.document
            .notice(Tone::Warn, &title, "", "See the section on warnings.");
    }
    let mut morning = None;
    match query::whole_period(lake) {
        Some(whole) => {
            let period = Period::week_until(whole.last);
            let span = period.span(&page.site.zone);
            morning = Some(week(&Week { lake, period, span }, &mut page)?);
        }
        None => {
            page.head(
                "Nightly summary",
                "No dated use yet",
                [
                    clusters_in(&lake.clusters()),
                    counted(lake.row_count(JOBS.name), "job"),
                ],
            );
            page.document.overview.push(Block::hint(
                "No input says when jobs ran. Dump sacct with Start and End, or let `sledger collect` do it.",
            ));
        }
    }
    list_warnings(&warnings, &mut page);
    let rows = rejects.iter().map(|reject| {
        data![
            Datum::Code(reject.path.to_string()),
            reject
                .line
                .map_or("whole file".into(), |line| line.to_string()),
            reject.reason.as_str()
        ]
    });
    let table = page.exported(
        "rejects",
        &Data::new(
            "Rejects",
            &[
                ("File", Unit::Text),
                ("Line", Unit::Text),
                ("Cause and mend", Unit::Text),
            ],
            rows,
        ),
    );
    page.document.section(
        "rejects",
        "What could not be read",
        "",
        vec![if rejects.is_empty() {
            Block::hint("Every input was read.")
        } else {
            table
        }],
    );
    let text = morning::plain_text(&page.document, morning.as_ref());
    page.document.attachments.push(("summary.txt".into(), text));
    Ok(page.document)
}

fn list_warnings(warnings: &[Warning], page: &mut Page) {
    if warnings.is_empty() {
        return;
    }
    let rows = warnings.iter().map(|row| {
        data![
            row.warning.as_str(),
            row.count as f64,
            row.examples.join(", ")
        ]
    });
    let columns = [
        ("Warning", Unit::Text),
        ("Times", Unit::Count),
        ("Examples", Unit::Text),
    ];
    let table = page.exported("warnings", &Data::new("Warnings", &columns, rows));
    page.document.section(
        "warnings",
        "Warnings that still hold",
        "A run prints each of these only once.",
        vec![table],
    );
}

fn week(week: &Week, page: &mut Page) -> Result<Morning> {
    let (fullness, energy) = (
        week.read(&PARTITION_DAYS, |row| row.day)?,
        week.read(&DAILY_ENERGY, |row| row.day)?,
    );
    let zone = page.site.zone.iana_name().unwrap_or("UTC").to_owned();
    page.head(
        "Nightly summary",
        &week.period.name(),
        [clusters_in(fullness.iter().map(|row| &row.cluster)), zone],
    );
    page.notice_defaults(&read_months(week.lake, &FACTORS, week.period.months())?);
    machine::figures(&fullness, page);
    let ledger = week.read(&SITE_LEDGER, |row| row.day)?;
    let [kwh, kg] = total(&ledger, |row| [Some(row.kwh), Some(row.co2e_kg)]);
    let [runs, of_jobs] = total(&energy, |row| [Some(row.runs as f64), row.it_kwh]);
    let [measured] = total(
        energy
            .iter()
            .filter(|row| row.basis.starts_with("measured")),
        |row| [row.it_kwh],
    );
    let (numbers, is_whole) = (
        page.numbers.clone(),
        ledger
            .iter()
            .any(|row| row.line == "idle" || row.line == "unexplained"),
    );
    let measured = format!(
        "{} of jobs' energy measured",
        numbers.percent(share(measured.unwrap_or(0.0), of_jobs))
    );
    page.document.figure(
        if is_whole {
            "Facility energy"
        } else {
            "Energy of jobs, with PUE"
        },
        numbers.parts(kwh, Unit::Energy),
        [measured],
    );
    page.document.figure(
        "Emissions",
        numbers.parts(kg, Unit::Mass),
        [format!(
            "at {} g CO2e/kWh",
            numbers.plain(share(kg.map(|kg| kg * 1000.0), kwh))
        )],
    );
    findings::section(week, runs, page)?;
    machine::section(week, &fullness, page)?;
    let nodes = NodeWeek::read(week, page)?;
    let remarks = nodes.remarks(week, page)?;
    nodes.section(week, &remarks, page);
    let morning = Morning::new(week, &remarks, page)?;
    morning.open(page);

    let by_day = sums(&ledger, |row| row.day, super::sustainability::line_groups);
    let chart = page.chart(Columns {
        title: "Facility energy by day",
        caption: format!(
            "The week used {} and emitted {}.",
            numbers.energy(kwh),
            numbers.mass(kg)
        ),
        unit: Unit::Energy,
        unit_name: "",
        label_name: "Day",
        labels: week.labels(),
        series: super::sustainability::line_series(&by_day, week.days().collect()),
        as_line: false,
    });
    let by_basis = sums(
        &energy,
        |row| {
            Label::ALL
                .iter()
                .position(|label| label.name() == row.basis)
        },
        |row| [Some(row.runs as f64), row.cpu_hours, row.it_kwh],
    );
    let rows = by_basis.into_iter().map(|(label, [runs, hours, kwh])| {
        data![label.map(|at| Label::ALL[at].name()), runs, hours, kwh]
    });
    let columns = [
        ("Basis", Unit::Text),
        ("Runs", Unit::Count),
        ("CPU-hours", Unit::Hours),
        ("IT energy", Unit::Energy),
    ];
    let table = page
        .table(&Data::new("Where the jobs' energy figures come from", &columns, rows).with_total());
    page.document.section(
        "energy",
        "Energy and CO2e",
        "Emissions are location-based. The monthly report has the factors, ranges and checks.",
        vec![Block::pair([chart, table])],
    );
    Ok(morning)
}
