//! Finds the table in a CSV file or a workbook.

use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::row::SheetRow;
use super::{header, workbook};
use crate::text;

pub struct Found {
    pub table: header::Table,
    pub worksheet: Option<String>,
    pub separator: u8,
}

pub const NO_ROWS: &str =
    "no row has a time and a number\nhelp: write rows such as `2026-03-01 00:00,312.5`";

/// Whether the file is a zip file, as an xlsx workbook is.
pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

pub fn in_text(path: &Path, bytes: &[u8]) -> Result<Found> {
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        bail!(
            "{} is an old or a locked Excel workbook\nhelp: save it as xlsx or CSV, without a password",
            path.display()
        );
    }
    let source = text::with_unix_line_ends(&text::decode(bytes));
    let with = |separator: u8| {
        let table = header::find_table(split(&source, separator))?;
        Some(Found {
            table,
            worksheet: None,
            separator,
        })
    };
    let separators = [b'\t', b';', b',', b'|'].into_iter();
    separators
        .filter(|&separator| source.contains(char::from(separator)))
        .find_map(with)
        .ok_or_else(|| anyhow!("{}: {NO_ROWS}", path.display()))
}

/// The lines of a text, or the rows with content on all sheets of a workbook.
pub fn count_rows(path: &Path, bytes: &[u8]) -> Result<usize> {
    if !is_workbook(bytes) {
        return Ok(memchr::memchr_iter(b'\n', bytes).count());
    }
    let sheets = worksheets(path, bytes)?;
    Ok(sheets.iter().map(|sheet| sheet.rows.len()).sum())
}

fn worksheets(path: &Path, bytes: &[u8]) -> Result<Vec<workbook::Worksheet>> {
    let path = path.display();
    workbook::read(bytes).map_err(|error| {
        anyhow!("{path} cannot be read as an xlsx workbook: {error}\nhelp: save it as xlsx or CSV")
    })
}

pub fn in_workbook(path: &Path, bytes: &[u8], wanted: Option<&str>) -> Result<Found> {
    let mut sheets = worksheets(path, bytes)?;
    let path = path.display();
    if let Some(wanted) = wanted {
        let names = quoted(sheets.iter().map(|sheet| sheet.name.as_str()));
        sheets.retain(|sheet| sheet.name.trim().eq_ignore_ascii_case(wanted.trim()));
        if sheets.is_empty() {
            bail!("{path} has no sheet `{wanted}`\nhelp: set `sheet` to one of {names}");
        }
    }
    // A number in a cell has a decimal point, as in a file with commas.
    let with_rows = |sheet: workbook::Worksheet| {
        Some(Found {
            table: header::find_table(sheet.rows)?,
            worksheet: Some(sheet.name),
            separator: b',',
        })
    };
    let mut found: Vec<Found> = sheets.into_iter().filter_map(with_rows).collect();
    if found.len() > 1 {
        let names = quoted(found.iter().filter_map(|one| one.worksheet.as_deref()));
        bail!(
            "{path} has readings on the sheets {names}\nhelp: name one in `sheet`, in an entry of `[[carbon.meters]]` for each"
        );
    }
    found.pop().ok_or_else(|| anyhow!("{path}: {NO_ROWS}"))
}

/// As in "`a`, `b`".
pub fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let mut names: Vec<String> = names
        .into_iter()
        .map(|name| format!("`{}`", text::printable(name)))
        .collect();
    if names.len() > MOST {
        let more = names.split_off(MOST).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

pub fn split(source: &str, separator: u8) -> Vec<SheetRow> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(source.as_bytes());
    let rows = reader.records().flatten().map(|record| {
        // A record's position is that of the empty lines before it.
        let position = record
            .position()
            .map(|at| (at.line(), &source[at.byte() as usize..]));
        let line = position.map_or(0, |(line, rest)| {
            line + rest.bytes().take_while(|&byte| byte == b'\n').count() as u64
        });
        SheetRow {
            line,
            cells: record
                .iter()
                .map(|cell| cell.trim().trim_matches('"').to_owned())
                .collect(),
        }
    });
    let is_blank = |row: &SheetRow| {
        row.cells
            .iter()
            .all(|cell| cell.is_empty() || cell == "\u{1a}")
    };
    rows.filter(|row| !is_blank(row) && !row.cell(0).starts_with('#'))
        .collect()
}
