//! A few columns of names, with or without a header.

use std::path::Path;

use anyhow::{Context, Result};

use crate::text;
use crate::text::Text;

pub struct Line {
    /// Counted from 1.
    pub number: u64,
    pub cells: Vec<Text>,
}

impl Line {
    /// Empty if the line has no such cell.
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", Text::as_str)
    }

    pub fn position(&self, names: &[&str]) -> Option<usize> {
        self.cells
            .iter()
            .position(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name)))
    }
}

/// The lines that are not empty.
pub fn read_list(path: &Path) -> Result<Vec<Line>> {
    let text = text::read(path)?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .comment(Some(b'#'))
        .delimiter(separator(&text))
        .from_reader(text.as_bytes());
    let mut lines = Vec::new();
    for record in reader.records() {
        let record = record.with_context(|| format!("cannot read {}", path.display()))?;
        let is_for_excel = record.get(0).is_some_and(|cell| cell.starts_with("sep="));
        if record.iter().any(|cell| !cell.is_empty()) && !is_for_excel {
            lines.push(Line {
                number: record.position().map_or(0, csv::Position::line),
                cells: record.iter().map(Text::from).collect(),
            });
        }
    }
    Ok(lines)
}

/// A spreadsheet writes the separator of its language.
fn separator(text: &str) -> u8 {
    let rows = text.lines().filter(|line| !line.starts_with('#'));
    rows.flat_map(str::bytes)
        .find(|byte| b",;\t|".contains(byte))
        .unwrap_or(b',')
}
