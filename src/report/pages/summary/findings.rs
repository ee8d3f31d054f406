//! Which jobs matched which rules, and what to tell their owners.

use anyhow::Result;

use super::Week;
use crate::report::document::{Advice, Block};
use crate::report::numbers::Unit;
use crate::report::pages::{Page, rule_title, sums};
use crate::report::shown;
use crate::report::table::{Data, data};
use crate::tables::{DAILY_FINDINGS, DailyFinding};
use crate::text::counted;

const MOST_CARDS: usize = 24;

fn amounts(row: &&DailyFinding) -> [Option<f64>; 3] {
    [Some(row.runs as f64), row.cpu_hours, row.gpu_hours]
}

/// A card for each rule, the one with the most CPU-hours first, with its message for its largest job.
pub fn advice(findings: &[DailyFinding], page: &Page, title: impl Fn(&str) -> String) -> Block {
    let mut rules: Vec<_> = sums(findings, |row| row.tag.as_str(), amounts)
        .into_iter()
        .collect();
    rules.sort_by(|a, b| b.1[1].unwrap_or(0.0).total_cmp(&a.1[1].unwrap_or(0.0)));
    let size = |row: &&DailyFinding| row.cpu_hours.unwrap_or(0.0) / row.runs as f64;
    let card = |(tag, [runs, cpu_hours, gpu_hours]): (&str, [Option<f64>; 3])| {
        let example = findings
            .iter()
            .filter(|row| row.tag == tag)
            .max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let gpus = gpu_hours
            .filter(|&hours| hours > 0.0)
            .map(|hours| format!(" and {} GPU-hours", page.numbers.plain(hours)));
        let owner = example.user_name.as_ref().map(|user| format!(" of {user}"));
        Some(Advice {
            title: shown(&title(tag)),
            tag: shown(tag),
            size: format!(
                "{} holding {} CPU-hours{}",
                counted(runs? as usize, "run"),
                page.numbers.plain(cpu_hours),
                gpus.unwrap_or_default()
            ),
            about: shown(&format!(
                "Job {}{} on {}",
                example.example_id,
                owner.unwrap_or_default(),
                example.cluster
            )),
            text: crate::text::shorten(
                &crate::text::printable(
                    example
                        .example_message
                        .as_deref()
                        .unwrap_or("The rule has no message.")
                        .trim(),
                ),
                1000,
            ),
        })
    };
    Block::Advice {
        cards: rules
            .into_iter()
            .take(MOST_CARDS)
            .filter_map(card)
            .collect(),
    }
}

pub fn section(week: &Week, runs: Option<f64>, page: &mut Page) -> Result<()> {
    let findings = week.read(&DAILY_FINDINGS, |row| row.day)?;
    let matches: f64 = findings.iter().map(|row| row.runs as f64).sum();
    page.document.figure(
        "Findings",
        page.numbers.parts(matches, Unit::Count),
        [format!(
            "on the {} that ended",
            counted(runs.unwrap_or(0.0) as usize, "run")
        )],
    );
    let by_rule = sums(&findings, |row| row.tag.as_str(), amounts)
        .into_iter()
        .map(|(tag, [runs, cpu, gpu])| data![tag, runs, cpu, gpu]);
    let by_rule = Data::new(
        "",
        &[
            ("Rule", Unit::Text),
            ("Runs", Unit::Count),
            ("CPU-hours", Unit::Hours),
            ("GPU-hours", Unit::Hours),
        ],
        by_rule,
    );
    page.exported("findings-by-rule", &by_rule);
    let mut by = |name: &str, key: fn(&DailyFinding) -> Option<&str>| {
        let rows = sums(&findings, |row| (key(row), row.tag.as_str()), amounts)
            .into_iter()
            .map(|((owner, tag), [runs, cpu, gpu])| data![owner, tag, runs, cpu, gpu]);
        let columns = [
            (name, Unit::Text),
            ("Rule", Unit::Text),
            ("Runs", Unit::Count),
            ("CPU-hours", Unit::Hours),
            ("GPU-hours", Unit::Hours),
        ];
        let name = name.to_lowercase();
        page.exported(
            &format!("findings-by-{name}"),
            &Data::new(&format!("By {name}"), &columns, rows)
                .largest_first(3)
                .top(10),
        )
    };
    let tables = Block::pair([
        by("User", |row| row.user_name.as_deref()),
        by("Account", |row| row.account.as_deref()),
    ]);
    let blocks = if findings.is_empty() {
        vec![Block::hint(
            "No run that ended in these days matched a rule.",
        )]
    } else {
        vec![
            advice(&findings, page, |tag| rule_title(week.lake, tag).to_owned()),
            tables,
        ]
    };
    page.document.section("findings", "What to tell job owners", "Each card quotes a rule's message for one of its largest jobs. A run can match several rules. `sledger job ID` shows one job.", blocks);
    Ok(())
}
