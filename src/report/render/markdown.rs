//! A document as Markdown that also reads well unrendered, in a mail.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::report::document::{Block, Cell, Document, Figure, Heading, Notice, Section, Table};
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
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub fn markdown(document: &Document) -> String {
    let mut page = head(document);
    for one in &document.opening {
        section(&mut page, one);
    }
    if !document.opening.is_empty() {
        page.push_str("\n## In figures\n");
    }
    page.extend(document.notices.iter().map(notice));
    if let Some(lead) = &document.lead {
        let _ = writeln!(page, "\n{}", escape(lead));
    }
    if !document.figures.is_empty() {
        page.push('\n');
    }
    page.extend(document.figures.iter().map(figure));
    for one in &document.overview {
        block(&mut page, one);
    }
    for one in &document.sections {
        section(&mut page, one);
    }
    page + "\n---\n\n" + &escape(&document.footer) + "\n"
}

fn head(document: &Document) -> String {
    let mut head = format!(
        "# {}: {}\n\nFor {}",
        escape(&document.kind),
        escape(&document.title),
        escape(&document.subtitle)
    );
    if let Some((status, _)) = &document.status {
        let _ = write!(head, " · **{}**", escape(status));
    }
    head + "\n"
}

fn notice(notice: &Notice) -> String {
    let mut words = vec![escape(&notice.text), notice.prose.clone()];
    words.retain(|words| !words.is_empty());
    format!("\n> **{}.** {}\n", escape(&notice.title), words.join(" "))
}

fn figure(figure: &Figure) -> String {
    let value = format!("{} {}", figure.value, figure.unit);
    let mut line = format!("- {}: **{}**", escape(&figure.label), escape(value.trim()));
    if !figure.notes.is_empty() {
        let _ = write!(line, " ({})", escape(&figure.notes.join("; ")));
    }
    line + "\n"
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
    let mut columns: Vec<_> = (0..table.headings.len())
        .map(|at| column(table, at).into_iter())
        .collect();
    let mut text = String::new();
    // The heading and the rule come before the rows.
    for _ in 0..table.rows.len() + 2 {
        let cells: Vec<String> = columns.iter_mut().filter_map(Iterator::next).collect();
        let _ = writeln!(text, "| {} |", cells.join(" | "));
    }
    text
}

/// The heading, the rule and the cells of one column, padded to one width.
fn column(table: &Table, at: usize) -> Vec<String> {
    let heading = &table.headings[at];
    let has_meters = table.rows.iter().any(|row| row[at].meter.is_some());
    let mut texts = vec![heading_text(heading)];
    for row in &table.rows {
        let mut text = cell_text(&row[at]);
        if has_meters && row[at].meter.is_none() {
            text.push_str(&" ".repeat(METER_WIDTH + 1));
        }
        texts.push(text);
    }
    // One very long name must not pad every other row.
    let width = texts
        .iter()
        .map(|text| text.width())
        .max()
        .unwrap_or(0)
        .clamp(3, 80);
    let rule_end = if heading.is_number { ":" } else { "-" };
    texts.insert(1, "-".repeat(width - 1) + rule_end);
    let padded = |text: String| {
        let padding = " ".repeat(width.saturating_sub(text.width()));
        if heading.is_number {
            padding + &text
        } else {
            text + &padding
        }
    };
    texts.into_iter().map(padded).collect()
}

fn heading_text(heading: &Heading) -> String {
    if heading.unit.is_empty() {
        escape(&heading.name)
    } else {
        escape(&format!("{} ({})", heading.name, heading.unit))
    }
}

fn cell_text(cell: &Cell) -> String {
    let text = escape(&cell.text);
    if let Some(meter) = cell.meter {
        let filled = (meter * METER_WIDTH as f64).round() as usize;
        return format!(
            "{text} {}{}",
            "█".repeat(filled),
            "░".repeat(METER_WIDTH - filled)
        );
    }
    match &cell.link {
        Some(link) => format!("[{text}]({link})"),
        None => text,
    }
}
