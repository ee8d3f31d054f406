//! A document as Markdown that also reads well unrendered, in a mail.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::report::document::{Block, Cell, Document, Section, Table};
use crate::text;

const METER_WIDTH: usize = 10;

pub fn escape(text: &str) -> String {
    let letters: Vec<char> = text::printable(text).chars().collect();
    let is_word = |at: usize| letters.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::with_capacity(text.len());
    for (at, &c) in letters.iter().enumerate() {
        // An underscore inside a word is no markup. The last two would make a link of an address.
        let is_markup = match c {
            '_' => !(is_word(at.wrapping_sub(1)) && is_word(at + 1)),
            ':' => letters.get(at + 1) == Some(&'/'),
            '.' => letters[..at].ends_with(&['w'; 3]),
            _ => "\\`*[]<>|&#~$!@".contains(c),
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

pub fn markdown(document: &Document) -> String {
    let status = document
        .status
        .as_ref()
        .map(|(status, _)| format!(" · **{}**", escape(status)))
        .unwrap_or_default();
    let mut page = format!(
        "# {}: {}\n\nFor {}{status}\n",
        escape(&document.kind),
        escape(&document.title),
        escape(&document.subtitle)
    );
    for one in &document.opening {
        section(&mut page, one);
    }
    if !document.opening.is_empty() {
        page.push_str("\n## In figures\n");
    }
    for notice in &document.notices {
        let words = [escape(&notice.text), notice.prose.clone()]
            .into_iter()
            .filter(|words| !words.is_empty());
        let _ = writeln!(
            page,
            "\n> **{}.** {}",
            escape(&notice.title),
            words.collect::<Vec<_>>().join(" ")
        );
    }
    if let Some(lead) = &document.lead {
        let _ = writeln!(page, "\n{}", escape(lead));
    }
    page.push_str(if document.figures.is_empty() {
        ""
    } else {
        "\n"
    });
    for figure in &document.figures {
        let notes = if figure.notes.is_empty() {
            String::new()
        } else {
            format!(" ({})", figure.notes.join("; "))
        };
        let _ = writeln!(
            page,
            "- {}: **{}**{}",
            escape(&figure.label),
            escape(format!("{} {}", figure.value, figure.unit).trim()),
            escape(&notes)
        );
    }
    document
        .overview
        .iter()
        .for_each(|one| block(&mut page, one));
    for one in &document.sections {
        section(&mut page, one);
    }
    page + "\n---\n\n" + &escape(&document.footer) + "\n"
}

fn section(page: &mut String, section: &Section) {
    let _ = writeln!(page, "\n## {}", escape(&section.title));
    if !section.prose.is_empty() {
        let _ = writeln!(page, "\n{}", section.prose);
    }
    for one in &section.blocks {
        block(page, one);
    }
}

fn block(page: &mut String, one: &Block) {
    let title = |title: &str| {
        if title.is_empty() {
            String::new()
        } else {
            format!("### {}\n\n", escape(title))
        }
    };
    let text = match one {
        Block::Pair { blocks } => return blocks.iter().for_each(|one| block(page, one)),
        Block::Text { text } => escape(text) + "\n",
        Block::Hint { prose } => format!("{prose}\n"),
        Block::Facts { facts } => facts
            .iter()
            .map(|(name, value)| format!("- **{}:** {}\n", escape(name), escape(value)))
            .collect(),
        Block::Table(data) => {
            title(&data.title)
                + &table(data)
                + &data
                    .csv
                    .as_ref()
                    .map(|file| format!("\nIn full: [CSV]({file})\n"))
                    .unwrap_or_default()
        }
        Block::Chart(chart) => format!(
            "{}{}\n\n{}",
            title(&chart.title),
            escape(&chart.caption),
            table(&chart.table)
        ),
        // Nobody signs a text file.
        Block::Signatures { .. } => return,
        Block::Code { title: name, code } => format!("{}```sql\n{code}\n```\n", title(name)),
        Block::Advice { cards } => (cards.iter())
            .map(|card| {
                format!(
                    "- **{}** ({}): {}.\n  {}: {}\n",
                    escape(&card.title),
                    escape(&card.tag),
                    escape(&card.size),
                    escape(&card.about),
                    escape(&card.text)
                )
            })
            .collect(),
    };
    let _ = write!(page, "\n{text}");
}

pub fn table(table: &Table) -> String {
    let cell = |cell: &Cell| match (cell.meter, &cell.link) {
        (Some(meter), _) => {
            let filled = (meter * METER_WIDTH as f64).round() as usize;
            format!(
                "{} {}{}",
                escape(&cell.text),
                "█".repeat(filled),
                "░".repeat(METER_WIDTH - filled)
            )
        }
        (_, Some(link)) => format!("[{}]({link})", escape(&cell.text)),
        _ => escape(&cell.text),
    };
    let header = table.headings.iter().map(|heading| {
        escape(&if heading.unit.is_empty() {
            heading.name.clone()
        } else {
            format!("{} ({})", heading.name, heading.unit)
        })
    });
    let mut rows: Vec<Vec<String>> = [header.collect()]
        .into_iter()
        .chain(table.rows.iter().map(|row| row.iter().map(cell).collect()))
        .collect();
    for (at, _) in table
        .headings
        .iter()
        .enumerate()
        .filter(|(at, _)| table.rows.iter().any(|row| row[*at].meter.is_some()))
    {
        let without_meter = rows
            .iter_mut()
            .skip(1)
            .zip(&table.rows)
            .filter(|(_, cells)| cells[at].meter.is_none());
        without_meter.for_each(|(row, _)| row[at].push_str(&" ".repeat(METER_WIDTH + 1)));
    }
    // One very long name must not pad every other row.
    let widths: Vec<usize> = (0..table.headings.len())
        .map(|at| {
            rows.iter()
                .map(|row| row[at].width())
                .max()
                .unwrap_or(0)
                .clamp(3, 80)
        })
        .collect();
    let rule =
        table.headings.iter().zip(&widths).map(|(heading, width)| {
            "-".repeat(width - 1) + if heading.is_number { ":" } else { "-" }
        });
    rows.insert(1, rule.collect());
    let padded = |(at, text): (usize, &String)| {
        let padding = " ".repeat(widths[at].saturating_sub(text.width()));
        if table.headings[at].is_number {
            format!("{padding}{text}")
        } else {
            format!("{text}{padding}")
        }
    };
    rows.iter()
        .map(|row| {
            format!(
                "| {} |\n",
                row.iter()
                    .enumerate()
                    .map(padded)
                    .collect::<Vec<_>>()
                    .join(" | ")
            )
        })
        .collect()
}
