//! The monthly report. Its first screen is for a director; the twelve parts after it are for an auditor. It names no user.

mod audit;
mod headline;
mod ledger;
mod power;
mod usage;

use anyhow::Result;
use serde_json::json;

pub use self::ledger::{line_groups, line_series};
use super::{History, Page, clusters_in};
use crate::lake::Lake;
use crate::report::document::{Block, Document, Signer};
use crate::stages::account::Basis;
use crate::tables::*;
use crate::time::Month;

/// The month's rows.
struct Books<'a> {
    lake: &'a Lake,
    history: &'a History,
    month: Month,
    ledger: Vec<LedgerLine>,
    checks: Vec<Check>,
    factors: Vec<Factor>,
    energy: Vec<DailyEnergy>,
    fullness: Vec<PartitionDay>,
}

impl Books<'_> {
    fn value(&self, figure: &str) -> Option<f64> {
        self.history.value(self.month, figure)
    }

    fn is_jobs_only(&self) -> bool {
        self.value("idle_kwh").is_none() && self.value("metered_share").is_none()
    }

    fn is_life_cycle(&self) -> bool {
        let life_cycle = Some(Basis::LifeCycle.name());
        self.factors
            .iter()
            .any(|factor| factor.basis.as_deref() == life_cycle)
    }

    fn currency(&self) -> &str {
        self.factors
            .iter()
            .find(|factor| factor.key == "carbon.tariff")
            .map_or("", |factor| factor.unit.trim_end_matches("/kWh"))
    }
}

pub fn document(lake: &Lake, history: &History, month: Month, mut page: Page) -> Result<Document> {
    let books = Books {
        lake,
        history,
        month,
        ledger: lake.read_period(&SITE_LEDGER, month)?,
        checks: lake.read_period(&CHECKS, month)?,
        factors: lake.read_period(&FACTORS, month)?,
        energy: lake.read_period(&DAILY_ENERGY, month)?,
        fullness: lake
            .read_period(&PARTITION_DAYS, month)?
            .into_iter()
            .filter(|row| row.partition.is_none())
            .collect(),
    };
    let (clusters, zone) = (
        clusters_in(books.fullness.iter().map(|row| &row.cluster)),
        page.site.zone.iana_name().unwrap_or("UTC").to_owned(),
    );
    let title = month.name()
        + if books.is_jobs_only() {
            ", jobs only"
        } else {
            ""
        };
    page.head("Sustainability report", &title, [clusters.clone(), zone]);
    page.document.status = Some(history.status(month));
    page.document.running_title += &match history.revision(month) {
        Some(revision) => format!(", revision {revision}"),
        None => ", provisional".into(),
    };
    headline::first_screen(&books, &mut page);
    identity(&books, &clusters, &mut page);
    boundary(&books, &mut page);
    headline::figures(&books, &mut page);
    headline::comparison(&books, &mut page);
    ledger::section(&books, &mut page);
    usage::breakdowns(&books, &mut page)?;
    usage::rates(&books, &mut page);
    usage::waste(&books, &mut page)?;
    audit::quality(&books, &mut page)?;
    audit::factors(&books, &mut page);
    audit::trail(&books, &mut page)?;
    audit::restatements(&books, &mut page);
    signatures(&mut page);
    let figure = |row: &MonthFigure| {
        (
            row.figure.to_string(),
            json!({ "value": row.value, "low": row.low, "high": row.high }),
        )
    };
    let figures = json!({
        "month": month.to_string(),
        "organisation": page.site.settings.organisation,
        "timezone": page.site.zone.iana_name(),
        "status": history.revision(month).map_or("provisional", |revision| if revision == 1 { "final" } else { "restated" }),
        "revision": history.revision(month),
        "jobs_only": books.is_jobs_only(),
        "figures": history.figures(month).iter().map(figure).collect::<serde_json::Map<_, _>>(),
        "checks": books.checks,
        "factors": books.factors,
    });
    page.document.attachments.push((
        "sustainability.json".into(),
        serde_json::to_string_pretty(&figures)? + "\n",
    ));
    Ok(page.document)
}

fn identity(books: &Books, clusters: &str, page: &mut Page) {
    let (settings, month) = (&page.site.settings, books.month);
    let named = |name: &Option<String>, key: &str| {
        name.clone().unwrap_or_else(|| format!("not named ({key})"))
    };
    let status = match books.history.revision(month) {
        Some(revision) => format!(
            "{}, revision {revision}",
            if revision == 1 { "final" } else { "restated" }
        ),
        None => format!("provisional until sledger close {month}"),
    };
    let facts = Block::facts([
        (
            "Organisation",
            named(&settings.organisation, "organisation"),
        ),
        ("Covers", clusters.into()),
        (
            "Period",
            format!(
                "{} to {}, {}",
                month.first_day(),
                month.last_day(),
                page.site.zone.iana_name().unwrap_or("UTC")
            ),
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
    ]);
    page.document
        .section("identity", "1. Identity", "", vec![facts]);
}

pub(super) fn signatures(page: &mut Page) {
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
    let parts = [
        (true, "the electricity of jobs on compute nodes", ""),
        (
            books.value("idle_kwh").is_some() || is_metered,
            "idle and down nodes",
            "their power is not configured",
        ),
        (
            books.value("other_it_kwh").is_some() || is_metered,
            "storage, network and login nodes",
            "they are neither metered nor configured",
        ),
        (true, "cooling and power distribution", ""),
        (
            books.value("embodied_kg").is_some(),
            "the making of the nodes, shown apart",
            "no embodied emissions are configured",
        ),
        (
            false,
            "scope 1 (generators, refrigerants) and the building",
            "sledger has no record of them",
        ),
    ];
    let inside: Vec<&str> = parts
        .iter()
        .filter(|(is_in, ..)| *is_in)
        .map(|(_, what, _)| *what)
        .collect();
    let outside: Vec<String> = parts
        .iter()
        .filter(|(is_in, ..)| !is_in)
        .map(|(_, what, why)| format!("{}, since {why}", what.trim_end_matches(", shown apart")))
        .collect();
    page.document.section(
        "boundary",
        "2. Boundary",
        "",
        vec![Block::facts([
            ("Included", inside.join("; ")),
            ("Left out", outside.join("; ")),
        ])],
    );
}
