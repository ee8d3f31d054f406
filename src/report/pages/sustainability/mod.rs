//! The report of a month or any other period. Its first screen is for a director, and the twelve parts after it are for
//! an auditor.
//!
//! Must not know: users. This report names none.

mod audit;
mod books;
mod breakdowns;
mod chargeback;
mod comparison;
mod european;
mod first_screen;
mod headline;
mod ledger;
mod power;
mod quality;
mod rates;
mod savings;
mod waste;

use anyhow::Result;
use serde_json::json;

use self::books::Books;
pub use self::ledger::{line_groups, line_series};
use super::History;
use super::page::Page;
use super::words::clusters_in;
use crate::lake::Lake;
use crate::query::Standing;
use crate::report::document::{Block, Document, Signer, Tone};
use crate::time::{Form, Period};

pub fn document(
    lake: &Lake,
    history: &History,
    period: Period,
    mut page: Page,
) -> Result<Document> {
    let books = Books::read(lake, history, page.site, period)?;
    let clusters = clusters_in(books.fullness.iter().map(|row| &row.cluster));
    head(&books, &clusters, &mut page);
    first_screen::write(&books, &mut page);
    identity(&books, &clusters, &mut page);
    boundary(&books, &mut page);
    headline::section(&books, &mut page);
    comparison::section(&books, &mut page)?;
    ledger::section(&books, &mut page);
    breakdowns::section(&books, &mut page)?;
    rates::section(&books, &mut page);
    if period.form == Form::Year {
        european::section(&books, &mut page)?;
    }
    waste::section(&books, &mut page)?;
    quality::section(&books, &mut page)?;
    audit::factors(&books, &mut page);
    audit::trail(&books, &mut page)?;
    audit::restatements(&books, &mut page);
    signatures(&mut page);
    attach_json(&books, &mut page)?;
    Ok(page.document)
}

fn head(books: &Books, clusters: &str, page: &mut Page) {
    let scope = if books.is_jobs_only() {
        ", jobs only"
    } else {
        ""
    };
    let about = [clusters.to_owned(), page.zone_name().to_owned()];
    page.head(
        "Sustainability report",
        &(books.period.name() + scope),
        about,
    );
    page.document.status = Some(
        match (books.month(), books.history.standing_of(books.period)) {
            (Some(month), _) => books.history.status(month),
            (None, Standing::Closed) => ("Final".into(), Tone::Good),
            (None, Standing::Revised) => ("Restated".into(), Tone::Good),
            (None, _) => ("Provisional".into(), Tone::Warn),
        },
    );
    page.document.running_title += &match books.revision() {
        Some(revision) => format!(", revision {revision}"),
        None => format!(", {}", books.status()),
    };
}

fn attach_json(books: &Books, page: &mut Page) -> Result<()> {
    let history = books.history;
    let of_month = |month| json!({ "month": format!("{month}"), "status": history.standing(month).name(), "revision": history.revision(month) });
    let all = json!({
        "month": books.period.to_string(),
        "organisation": page.site.settings.organisation,
        "timezone": page.site.zone.iana_name(),
        "status": books.status(),
        "revision": books.revision(),
        "jobs_only": books.is_jobs_only(),
        "figures": books.figures,
        "checks": books.checks,
        "factors": books.factors,
        "period": books.period.to_string(),
        "first_day": books.period.first,
        "last_day": books.period.last,
        "months": books.period.months().map(of_month).collect::<Vec<_>>(),
    });
    let text = serde_json::to_string_pretty(&all)? + "\n";
    page.document
        .attachments
        .push(("sustainability.json".into(), text));
    Ok(())
}

fn identity(books: &Books, clusters: &str, page: &mut Page) {
    let settings = &page.site.settings;
    let period = books.period;
    let named = |name: &Option<String>, key: &str| {
        name.clone().unwrap_or_else(|| format!("not named ({key})"))
    };
    let status = match (books.month(), books.revision()) {
        (Some(_), Some(revision)) => format!("{}, revision {revision}", books.status()),
        (Some(month), None) => format!("provisional until sledger close {month}"),
        (None, _) => match books.history.standing_of(period) {
            Standing::Missing | Standing::Open => "provisional until all of its months are closed",
            Standing::Closed => "final, since all of its months are closed",
            Standing::Revised => "restated, since one of its closed months has a revision",
        }
        .into(),
    };
    let mut blocks = vec![Block::facts([
        (
            "Organisation",
            named(&settings.organisation, "organisation"),
        ),
        ("Covers", clusters.into()),
        (
            "Period",
            format!("{} to {}, {}", period.first, period.last, page.zone_name()),
        ),
        ("Status", status),
        (
            "Preparer",
            named(&settings.report.preparer, "report.preparer"),
        ),
        (
            "Approver",
            named(&settings.report.approver, "report.approver"),
        ),
    ])];
    if books.month().is_none() {
        blocks.push(comparison::months(books, page));
    }
    page.document.section("identity", "1. Identity", "", blocks);
}

fn signatures(page: &mut Page) {
    let settings = &page.site.settings.report;
    let signer = |role, name: &Option<String>| Signer {
        role,
        name: crate::report::shown(name.as_deref().unwrap_or_default()),
    };
    let signers = vec![
        signer("preparer", &settings.preparer),
        signer("approver", &settings.approver),
    ];
    if let Some(last) = page.document.sections.last_mut() {
        last.blocks.push(Block::Signatures { signers });
    }
}

fn boundary(books: &Books, page: &mut Page) {
    let is_metered = books.value("metered_share").is_some();
    let mut included = vec!["the electricity of jobs on compute nodes"];
    let mut left_out = Vec::new();
    if is_metered || books.value("idle_kwh").is_some() {
        included.push("idle and down nodes");
    } else {
        left_out.push("idle and down nodes, since their power is not configured");
    }
    if is_metered || books.value("other_it_kwh").is_some() {
        included.push("storage, network and login nodes");
    } else {
        left_out.push(
            "storage, network and login nodes, since they are neither metered nor configured",
        );
    }
    included.push("cooling and power distribution");
    if books.value("embodied_kg").is_some() {
        included.push("the making of the nodes, shown apart");
    } else {
        left_out.push("the making of the nodes, since no embodied emissions are configured");
    }
    left_out.push(
        "scope 1 (generators, refrigerants) and the building, since sledger has no record of them",
    );
    let facts = Block::facts([
        ("Included", included.join("; ")),
        ("Left out", left_out.join("; ")),
    ]);
    page.document
        .section("boundary", "2. Boundary", "", vec![facts]);
}
