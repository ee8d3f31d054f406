//! Which jobs matched which rules, and what to tell their owners.

use std::collections::BTreeMap;

use anyhow::Result;

use super::week::Week;
use crate::lake::Lake;
use crate::report::document::{Advice, Block};
use crate::report::numbers::{Numbers, Unit};
use crate::report::pages::page::Page;
use crate::report::pages::sums::{sums, total};
use crate::report::pages::words::rule_title;
use crate::report::shown;
use crate::report::table::{Data, data};
use crate::stages::judge::Saving;
use crate::tables::{DAILY_ADVICE, DAILY_FINDINGS, DailyAdvice, DailyFinding};
use crate::text::{self, counted};

const MOST_CARDS: usize = 24;
const COLUMNS: [(&str, Unit); 4] = [
    ("Rule", Unit::Text),
    ("Runs", Unit::Count),
    ("CPU-hours", Unit::Hours),
    ("GPU-hours", Unit::Hours),
];

fn amounts(row: &&DailyFinding) -> [Option<f64>; 3] {
    [Some(row.runs as f64), row.cpu_hours, row.gpu_hours]
}

/// A card for each piece of advice, the one that saves most first, with its message for its largest job.
pub fn advice(lake: &Lake, rows: &[DailyAdvice], numbers: &Numbers) -> Block {
    let mut by_tag = BTreeMap::<&str, Vec<&DailyAdvice>>::new();
    for row in rows {
        by_tag.entry(&row.tag).or_default().push(row);
    }
    let mut groups: Vec<Vec<&DailyAdvice>> = by_tag.into_values().collect();
    groups.sort_by(|a, b| saving(b).weight().total_cmp(&saving(a).weight()));
    let cards = groups
        .iter()
        .take(MOST_CARDS)
        .filter_map(|rows| card(lake, rows, numbers));
    Block::Advice {
        cards: cards.collect(),
    }
}

fn saving(rows: &[&DailyAdvice]) -> Saving {
    let [cpu_hours, gpu_hours, gib_hours] = total(rows, |row| {
        [
            row.unused_cpu_hours,
            row.unused_gpu_hours,
            row.unused_gib_hours,
        ]
    });
    Saving {
        cpu_hours: cpu_hours.unwrap_or(0.0),
        gpu_hours: gpu_hours.unwrap_or(0.0),
        gib_hours: gib_hours.unwrap_or(0.0),
    }
}

fn card(lake: &Lake, rows: &[&DailyAdvice], numbers: &Numbers) -> Option<Advice> {
    let size = |row: &&&DailyAdvice| row.cpu_hours.unwrap_or(0.0) / row.runs as f64;
    let example = rows.iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
    let id = example.example_ids.split(' ').next()?;
    let owner = example
        .user_name
        .as_ref()
        .map(|user| format!(" of {user}"))
        .unwrap_or_default();
    let message = example
        .example_message
        .as_deref()
        .unwrap_or("The rule has no message.");

    let runs = counted(rows.iter().map(|row| row.runs as usize).sum(), "run");
    let [cpu_hours] = total(rows, |row| [row.cpu_hours]);
    let size = match saving(rows) {
        saving if saving.weight() > 0.0 => {
            format!("{runs}; {} could be freed", numbers.resources(saving))
        }
        _ => format!("{runs} holding {} CPU-hours", numbers.plain(cpu_hours)),
    };
    Some(Advice {
        title: shown(rule_title(lake, &example.tag)),
        tag: shown(&example.tag),
        size,
        about: shown(&format!("Job {id}{owner} on {}", example.cluster)),
        text: text::shorten(&text::printable(message.trim()), 1000),
    })
}

pub fn section(week: &Week, runs: usize, page: &mut Page) -> Result<()> {
    let findings = week.read(&DAILY_FINDINGS, |row| row.day)?;
    let matches: f64 = findings.iter().map(|row| row.runs as f64).sum();
    page.document.figure(
        "Findings",
        page.numbers.parts(matches, Unit::Count),
        [format!("on the {} that ended", counted(runs, "run"))],
    );
    page.exported("findings-by-rule", &by_rule(&findings));
    let by_user = by_owner(&findings, "User", |row| row.user_name.as_deref());
    let by_account = by_owner(&findings, "Account", |row| row.account.as_deref());
    let tables = Block::pair([
        page.exported("findings-by-user", &by_user),
        page.exported("findings-by-account", &by_account),
    ]);
    // Failures are everyday work, and are advised on only where they make a user worth contacting.
    let mut advised = week.read(&DAILY_ADVICE, |row| row.day)?;
    advised.retain(|row| week.lake.state().rules.contains_key(&row.tag));
    let blocks = if findings.is_empty() {
        vec![Block::hint(
            "No run that ended in these days matched a rule.",
        )]
    } else {
        vec![advice(week.lake, &advised, &page.numbers), tables]
    };
    let guide = "A run counts on the one card whose advice saves most, and in the tables for every rule that it matched. Most findings are too small for a mail. `sledger job ID` shows one job.";
    page.document
        .section("findings", "What to tell job owners", guide, blocks);
    Ok(())
}

fn by_rule(findings: &[DailyFinding]) -> Data {
    let sums = sums(findings, |row| row.tag.as_str(), amounts);
    Data::new(
        "",
        &COLUMNS,
        sums.into_iter()
            .map(|(tag, [runs, cpu, gpu])| data![tag, runs, cpu, gpu]),
    )
}

fn by_owner(
    findings: &[DailyFinding],
    name: &str,
    owner: fn(&DailyFinding) -> Option<&str>,
) -> Data {
    let sums = sums(findings, |row| (owner(row), row.tag.as_str()), amounts);
    let rows = sums
        .into_iter()
        .map(|((owner, tag), [runs, cpu, gpu])| data![owner, tag, runs, cpu, gpu]);
    let columns = [&[(name, Unit::Text)], &COLUMNS[..]].concat();
    Data::new(&format!("By {}", name.to_lowercase()), &columns, rows)
        .largest_first(3)
        .top(10)
}
