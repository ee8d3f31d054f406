//! Whom to contact first about avoidable energy. It names users, so only its owner may read it.

use anyhow::Result;

use super::{History, Page, heading_name, rule_title, sums, total};
use crate::lake::Lake;
use crate::query::Avoidable;
use crate::report::document::{Advice, Block, Document, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::shown;
use crate::report::table::{Data, data};
use crate::tables::{DAILY_FINDINGS, DAILY_WASTE, DailyFinding, DailyWaste, Row, Table};
use crate::time::Month;

const MOST_USERS: usize = 25;
const MONTHS_BACK: i32 = 12;

/// What the site lost is not the user's doing, and what was stopped may have been checkpointed.
fn is_the_users(heading: &str) -> bool {
    heading != "lost" && super::is_plain_waste(heading)
}

fn listed(users: &Avoidable, least_share: f64) -> Vec<(&str, f64)> {
    let least = users.values().sum::<f64>() * least_share;
    let mut listed: Vec<_> = users
        .iter()
        .filter(|(_, kwh)| **kwh > 0.0 && **kwh >= least)
        .map(|(user, kwh)| (user.as_str(), *kwh))
        .collect();
    listed.sort_by(|a, b| b.1.total_cmp(&a.1));
    listed.truncate(MOST_USERS);
    listed
}

fn largest<K>(groups: std::collections::BTreeMap<K, [Option<f64>; 1]>) -> Option<K> {
    groups
        .into_iter()
        .max_by(|a, b| a.1[0].unwrap_or(0.0).total_cmp(&b.1[0].unwrap_or(0.0)))
        .map(|(key, _)| key)
}

fn rows_of_month<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    month: Month,
    is_wanted: impl for<'a> Fn(R::View<'a>) -> bool,
) -> Result<Vec<R>> {
    let mut rows = Vec::new();
    for file in lake
        .files(table.name)
        .filter(|file| file.part.month() == Some(month))
    {
        rows.extend(lake.batch(table, file)?.filter(&is_wanted)?.owned_rows());
    }
    Ok(rows)
}

pub fn document(lake: &Lake, history: &History, month: Month, mut page: Page) -> Result<Document> {
    page.head(
        "Contact list",
        &month.name(),
        ["users with the most avoidable energy".to_owned()],
    );
    page.document.status = Some(("Personal data".into(), Tone::Bad));
    page.notice_defaults(&lake.read_period(&crate::tables::FACTORS, month)?);
    let (least, none) = (page.site.settings.report.contact_share, Avoidable::new());
    let users = history
        .avoidable(lake, month, is_the_users)?
        .unwrap_or(&none);
    let listed_users = listed(users, least);
    let is_listed =
        |user: Option<&str>| listed_users.iter().any(|(listed, _)| Some(*listed) == user);
    let waste = rows_of_month(lake, &DAILY_WASTE, month, |row| is_listed(row.user_name))?;
    let findings = rows_of_month(lake, &DAILY_FINDINGS, month, |row| is_listed(row.user_name))?;
    let (mut rows, mut cards) = (Vec::new(), Vec::new());
    for (user, kwh) in listed_users.iter().copied() {
        let mut own: Vec<&DailyWaste> = waste
            .iter()
            .filter(|row| {
                row.user_name.as_deref() == Some(user)
                    && is_the_users(&row.waste_heading)
                    && row.avoidable_kwh > Some(0.0)
            })
            .collect();
        own.sort_by(|a, b| {
            b.avoidable_kwh
                .unwrap_or(0.0)
                .total_cmp(&a.avoidable_kwh.unwrap_or(0.0))
        });
        let cause = largest(sums(
            &own,
            |row| row.waste_heading.as_str(),
            |row| [row.avoidable_kwh],
        ))
        .unwrap_or_default();
        let account = largest(sums(
            &own,
            |row| row.account.as_deref(),
            |row| [row.avoidable_kwh],
        ))
        .flatten();
        let [cpu_hours, gpu_hours] = total(&own, |row| [row.cpu_hours, row.gpu_hours]);
        let by_rank = (0..3).flat_map(|rank| {
            own.iter()
                .filter_map(move |row| row.example_ids.split(' ').nth(rank))
        });
        let examples = by_rank.take(3).collect::<Vec<_>>().join(", ");
        let before = history
            .avoidable(lake, month.plus(-1), is_the_users)?
            .and_then(|users| users.get(user).copied());
        let mut last_listed = None;
        for earlier in (1..=MONTHS_BACK).map(|back| month.plus(-back)) {
            if history
                .avoidable(lake, earlier, is_the_users)?
                .is_some_and(|users| listed(users, least).iter().any(|(other, _)| *other == user))
            {
                last_listed = Some(earlier.to_string());
                break;
            }
        }
        let change = share(before.map(|before| kwh - before), before);
        rows.push(data![
            user,
            account,
            heading_name(cause),
            kwh,
            cpu_hours,
            gpu_hours,
            examples.clone(),
            change,
            last_listed.as_deref().unwrap_or("never")
        ]);
        let (tag, text) = advice(lake, &findings, user, cause);
        let size = format!(
            "{} avoidable, {} of all users'",
            page.numbers.energy(kwh),
            page.numbers
                .percent(share(kwh, users.values().sum::<f64>()))
        );
        cards.push(Advice {
            title: shown(user),
            tag: shown(tag),
            size,
            about: shown(&format!("Jobs {examples}")),
            text: shown(&text),
        });
    }
    if rows.is_empty() {
        page.document.overview.push(Block::hint(
            "No user has avoidable energy with evidence in this month.",
        ));
        return Ok(page.document);
    }
    let columns = [
        ("User", Unit::Text),
        ("Account", Unit::Text),
        ("Main cause", Unit::Text),
        ("Avoidable", Unit::Energy),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("Example jobs", Unit::Text),
        ("On last month", Unit::Percent),
        ("Last listed", Unit::Text),
    ];
    let table = page.exported(
        "users",
        &Data::new("By avoidable energy", &columns, rows).with_meter(3),
    );
    let guide = "Failed and under-used runs count. Runs that were lost to the site, timed out or were cancelled do not, nor do those without measurements. `report.contact_share` sets the least share that is listed.";
    page.document
        .section("users", "Whom to contact first", guide, vec![table]);
    page.document.section(
        "advice",
        "One thing to change",
        "",
        vec![Block::Advice { cards }],
    );
    Ok(page.document)
}

/// The message of the user's largest finding, or else what the cause calls for.
fn advice<'a>(
    lake: &Lake,
    findings: &'a [DailyFinding],
    user: &str,
    cause: &'a str,
) -> (&'a str, String) {
    let own = findings.iter().filter(|row| {
        row.user_name.as_deref() == Some(user)
            && !matches!(row.tag.as_str(), "short_job" | "loose_walltime")
    });
    match own.max_by(|a, b| a.it_kwh.unwrap_or(0.0).total_cmp(&b.it_kwh.unwrap_or(0.0))) {
        _ if cause == "failed" => (
            cause,
            "Most of the loss is in runs that failed. Try changes in a short, small job first, and write checkpoints."
                .into(),
        ),
        Some(row) => (
            &row.tag,
            format!(
                "A rule says of job {}: {}",
                row.example_id,
                row.example_message.as_deref().unwrap_or(rule_title(lake, &row.tag))
            ),
        ),
        None => {
            (cause, "The jobs left much of what they held unused. Ask for less with --ntasks, --gpus and --mem.".into())
        }
    }
}
