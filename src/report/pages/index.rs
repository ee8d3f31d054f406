//! The front page: the way to every other report.

use super::History;
use super::page::Page;
use super::words::clusters_in;
use crate::lake::Lake;
use crate::report::document::{Block, Document, Tone};
use crate::report::numbers::Unit;
use crate::report::table::{Data, Datum, data};
use crate::tables::{FACTORS, JOBS, REJECTS};
use crate::text::counted;

pub fn document(lake: &Lake, history: &History, mut page: Page) -> anyhow::Result<Document> {
    page.head(
        "Cluster ledger",
        "Reports",
        [
            clusters_in(&lake.clusters()),
            format!("{} in the lake", counted(lake.row_count(JOBS.name), "job")),
        ],
    );
    if lake.row_count(REJECTS.name) > 0 {
        page.document.notice(
            Tone::Bad,
            "Some input could not be read",
            &format!(
                "The nightly summary lists {}.",
                counted(lake.row_count(REJECTS.name), "reject")
            ),
            "",
        );
    }
    page.document.overview.push(page.table(&other_reports()));
    let Some(last) = history.months().next_back() else {
        page.document.overview.push(Block::hint(
            "No input has a date yet, so there is no monthly report.",
        ));
        return Ok(page.document);
    };
    page.notice_defaults(&lake.read_period(&FACTORS, last)?);
    let blocks = vec![page.table(&months(history)), history.chart(&mut page, last)];
    page.document.section(
        "months",
        "Sustainability reports",
        "A month is provisional until `sledger close` makes it final.",
        blocks,
    );
    Ok(page.document)
}

fn link(text: &str, target: &str) -> Datum {
    Datum::Link(text.into(), target.into())
}

fn other_reports() -> Data {
    let pages = [
        data![
            link("Nightly summary", "summary.html"),
            "The last seven days: how full the machine was, which nodes stand out, and what to tell job owners"
        ],
        data![
            link("Hardware", "hardware.html"),
            "Each partition's nodes, limits and GPUs"
        ],
    ];
    Data::new(
        "",
        &[("Report", Unit::Text), ("What it answers", Unit::Text)],
        pages,
    )
}

fn months(history: &History) -> Data {
    let rows = history.months().rev().map(|month| {
        let value = |name| history.value(month, name);
        let (status, tone) = history.status(month);
        let name = link(&month.name(), &format!("{month}/sustainability.html"));
        data![
            name,
            Datum::Toned(status, tone),
            value("days"),
            value("runs"),
            value("facility_kwh"),
            value("co2e_kg"),
            history.figures(month).measured_share()
        ]
    });
    let columns = [
        ("Month", Unit::Text),
        ("Status", Unit::Text),
        ("Days", Unit::Count),
        ("Runs", Unit::Count),
        ("Facility energy", Unit::Energy),
        ("Emissions", Unit::Mass),
        ("Measured", Unit::Percent),
    ];
    Data::new("", &columns, rows).top(usize::MAX).with_meter(5)
}
