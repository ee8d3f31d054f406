//! The nightly summary of the last seven days of data.
//!
//! Must not know: the clock.

mod energy;
mod findings;
mod machine;
mod morning;
mod nodes;
mod waits;
mod week;

use anyhow::Result;

use self::energy::Energy;
pub use self::findings::advice;
use self::morning::Morning;
use self::nodes::NodeWeek;
use self::week::Week;
use super::page::Page;
use super::sums::read_months;
use super::words::clusters_in;
use crate::lake::Lake;
use crate::query;
use crate::report::document::{Block, Document, Tone};
use crate::report::numbers::Unit;
use crate::report::table::{Data, Datum, data};
use crate::tables::*;
use crate::text::counted;
use crate::time::Period;

pub fn document(lake: &Lake, mut page: Page) -> Result<Document> {
    let rejects = lake.read_all(&REJECTS)?;
    let warnings = lake.read_all(&WARNINGS)?;
    notice_faults(rejects.len(), warnings.len(), &mut page);
    let mut morning = None;
    match query::whole_period(lake) {
        Some(whole) => {
            let period = Period::week_until(whole.last);
            let span = period.span(&page.site.zone);
            morning = Some(week(&Week { lake, period, span }, &mut page)?);
        }
        None => without_dates(lake, &mut page),
    }
    list_warnings(&warnings, &mut page);
    list_rejects(&rejects, &mut page);
    let text = morning::plain_text(&page.document, morning.as_ref());
    page.document.attachments.push(("summary.txt".into(), text));
    Ok(page.document)
}

fn notice_faults(rejects: usize, warnings: usize, page: &mut Page) {
    if rejects > 0 {
        let what = if rejects == 1 {
            "One file or row".into()
        } else {
            format!("{rejects} files or rows")
        };
        page.document.notice(
            Tone::Bad,
            "Incomplete data",
            &format!("{what} could not be read; see the last section."),
            "",
        );
    }
    if warnings > 0 {
        let title = format!(
            "{} about the inputs or the settings",
            counted(warnings, "warning")
        );
        page.document
            .notice(Tone::Warn, &title, "", "See the section on warnings.");
    }
}

fn without_dates(lake: &Lake, page: &mut Page) {
    let about = [
        clusters_in(&lake.clusters()),
        counted(lake.row_count(JOBS.name), "job"),
    ];
    page.head("Nightly summary", "No dated use yet", about);
    let hint = "No input says when jobs ran. Dump sacct with Start and End, or let `sledger collect` do it.";
    page.document.overview.push(Block::hint(hint));
}

fn list_rejects(rejects: &[Reject], page: &mut Page) {
    let rows = rejects.iter().map(|reject| {
        let line = reject
            .line
            .map_or("whole file".into(), |line| line.to_string());
        data![
            Datum::Code(reject.path.to_string()),
            line,
            Datum::Message(reject.reason.to_string())
        ]
    });
    let columns = [
        ("File", Unit::Text),
        ("Line", Unit::Text),
        ("Cause and mend", Unit::Text),
    ];
    let table = page.exported("rejects", &Data::new("Rejects", &columns, rows));
    let block = if rejects.is_empty() {
        Block::hint("Every input was read.")
    } else {
        table
    };
    page.document
        .section("rejects", "What could not be read", "", vec![block]);
}

fn list_warnings(warnings: &[Warning], page: &mut Page) {
    if warnings.is_empty() {
        return;
    }
    let rows = warnings.iter().map(|row| {
        data![
            Datum::Message(row.warning.to_string()),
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
    let fullness = week.read(&PARTITION_DAYS, |row| row.day)?;
    let clusters = clusters_in(fullness.iter().map(|row| &row.cluster));
    page.head(
        "Nightly summary",
        &week.period.name(),
        [clusters, page.zone_name().into()],
    );
    page.notice_defaults(&read_months(week.lake, &FACTORS, week.period.months())?);

    let energy = Energy::read(week)?;
    machine::figures(&fullness, page);
    energy.figures(page);
    findings::section(week, energy.runs(), page)?;
    machine::section(week, &fullness, page)?;
    let nodes = NodeWeek::read(week, page)?;
    let remarks = nodes.remarks(week, page)?;
    nodes.section(week, &remarks, page);
    energy.section(week, page)?;

    let morning = Morning::new(week, &remarks, page)?;
    morning.open(page);
    Ok(morning)
}
