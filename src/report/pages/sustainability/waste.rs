//! What was wasted, by heading and by rule.

use anyhow::Result;

use super::{Books, savings};
use crate::query;
use crate::report::document::Block;
use crate::report::numbers::Unit;
use crate::report::pages::page::Page;
use crate::report::pages::sums::total;
use crate::report::pages::words::{heading_name, is_plain_waste, rule_title};
use crate::report::table::{Data, data};
use crate::tables::{DailyFinding, DailyWaste};

const GUIDE: &str = "Each run that ended in these days has one heading, so those add up. Every run that ended well stands under \"Under-used\", however little it left unused. Rules overlap, and are not summed. A run without measurements claims no waste.";

pub fn section(books: &Books, page: &mut Page) -> Result<()> {
    let mut waste = query::waste_by(books.lake, books.period, &["waste_heading"])?;
    waste.sort_by_key(|row| {
        (
            !is_plain_waste(&row.waste_heading),
            row.waste_heading.clone(),
        )
    });
    let mut blocks = savings::blocks(books, &waste, page);
    if waste.is_empty() {
        blocks.push(Block::hint(
            "Waste is judged on runs that ended, which needs sacct or a job archive.",
        ));
    } else {
        blocks.push(by_heading(&waste, page));
    }
    if let [Some(kg)] = total(&waste, |row| [row.memory_saving_kg]) {
        let saving = page.numbers.mass(kg);
        blocks.push(Block::text(format!(
            "Apart from this, asking only for the memory needed would have saved {saving}."
        )));
    }
    let findings = query::findings_by(books.lake, books.period, &["tag"])?;
    if !findings.is_empty() {
        blocks.push(by_rule(books, &findings, page));
    }
    page.document.section("waste", "8. Waste", GUIDE, blocks);
    Ok(())
}

fn by_heading(waste: &[DailyWaste], page: &mut Page) -> Block {
    let rows = waste.iter().map(|row| {
        let (avoidable, apart) = if is_plain_waste(&row.waste_heading) {
            (row.avoidable_kwh, Some(0.0))
        } else {
            (Some(0.0), row.avoidable_kwh)
        };
        data![
            heading_name(&row.waste_heading),
            row.runs as f64,
            row.it_kwh,
            avoidable,
            apart
        ]
    });
    let columns = [
        ("Heading", Unit::Text),
        ("Runs", Unit::Count),
        ("IT energy", Unit::Energy),
        ("Avoidable", Unit::Energy),
        ("Lost unless checkpointed", Unit::Energy),
    ];
    page.exported(
        "waste-by-heading",
        &Data::new("By heading", &columns, rows)
            .with_meter(3)
            .with_total(),
    )
}

fn by_rule(books: &Books, findings: &[DailyFinding], page: &mut Page) -> Block {
    let rows = findings.iter().map(|row| {
        data![
            rule_title(books.lake, &row.tag),
            row.tag.as_str(),
            row.runs as f64,
            row.cpu_hours,
            row.gpu_hours,
            row.it_kwh
        ]
    });
    let columns = [
        ("Rule", Unit::Text),
        ("Tag", Unit::Text),
        ("Runs", Unit::Count),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("IT energy of the runs", Unit::Energy),
    ];
    page.exported(
        "waste-by-rule",
        &Data::new("By performance rule", &columns, rows)
            .largest_first(5)
            .with_meter(5),
    )
}
