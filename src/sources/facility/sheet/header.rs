//! Finds a table's header and its rows, between a title above and totals below.

use super::row::{SheetRow, TIME_NAMES};

/// How many lines of units and the like can stand between the names and the first row.
const MOST_HEADER_LINES: usize = 4;
const TOTAL_WORDS: [&str; 9] = [
    "total",
    "sum",
    "gesamt",
    "zwischensumme",
    "subtotal",
    "average",
    "mean",
    "min",
    "max",
];

pub struct Table {
    /// As written. Empty if the file has none.
    pub names: Vec<String>,
    pub rows: Vec<SheetRow>,
}

/// `None` if no row has a time and a number.
pub fn find_table(mut rows: Vec<SheetRow>) -> Option<Table> {
    let first_data = rows.iter().position(SheetRow::is_data)?;
    let header =
        with_time_name(&rows).or_else(|| rows[..first_data].iter().rposition(could_be_header));
    let mut body = rows.split_off(header.map_or(first_data, |header| header + 1));
    let Some(header) = header.map(|at| &rows[at]) else {
        drop_totals(&mut body);
        return Some(Table {
            names: Vec::new(),
            rows: body,
        });
    };

    let mut names = header.cells.clone();
    let first_row = body.iter().position(could_be_row)?;
    for below in body.drain(..first_row).filter(could_be_units) {
        for (name, unit) in names.iter_mut().zip(&below.cells) {
            *name = format!("{name} {unit}").trim().to_owned();
        }
    }
    // Downloads that were joined repeat their header.
    body.retain(|row| row.cells != header.cells);
    drop_totals(&mut body);
    Some(Table { names, rows: body })
}

/// Of several lines above the data, such as a title, names and units, the header is the one that names the time.
fn with_time_name(rows: &[SheetRow]) -> Option<usize> {
    let names_time = |row: &SheetRow| {
        let is_time_name = |cell: &String| {
            TIME_NAMES
                .iter()
                .any(|name| cell.to_lowercase().starts_with(name))
        };
        could_be_header(row) && row.cells.iter().any(is_time_name)
    };
    let heads_rows = |at: usize| {
        let mut below = rows[at + 1..].iter().take(MOST_HEADER_LINES);
        below
            .find(|row| row.has_time() || names_time(row))
            .is_some_and(SheetRow::has_time)
    };
    let first = (0..rows.len()).find(|&at| names_time(&rows[at]) && heads_rows(at))?;
    // A few lines above it, such as the date of the export, may look like rows.
    let is_below_rows = rows[..first]
        .windows(2)
        .filter(|pair| pair.iter().all(SheetRow::is_data))
        .count()
        > 1;
    (!is_below_rows).then_some(first)
}

fn could_be_header(row: &SheetRow) -> bool {
    row.cells.iter().filter(|cell| !cell.is_empty()).count() > 1 && !row.has_time()
}

fn could_be_units(row: &SheetRow) -> bool {
    !row.cells.iter().any(|cell| super::numbers::is_number(cell))
}

/// A row with a mistyped date is one too, so that it is not passed over in silence.
fn could_be_row(row: &SheetRow) -> bool {
    let first = row.cells.iter().find(|cell| !cell.is_empty());
    let looks_like_date = |cell: &String| {
        cell.starts_with(|c: char| c.is_ascii_digit())
            && cell.matches(['-', '/', '.', ':']).count() > 1
    };
    !is_total(row)
        && (row.has_time()
            || first.is_some_and(|cell| looks_like_date(cell) && !super::numbers::is_number(cell)))
}

fn is_total(row: &SheetRow) -> bool {
    let first = row
        .cells
        .iter()
        .find(|cell| !cell.is_empty())
        .map(|cell| cell.to_lowercase())
        .unwrap_or_default();
    let has_date = row
        .cells
        .iter()
        .any(|cell| super::dates::is_time(cell) && !super::numbers::is_number(cell));
    !has_date && TOTAL_WORDS.iter().any(|word| first.starts_with(word))
}

fn drop_totals(rows: &mut Vec<SheetRow>) {
    rows.retain(|row| !is_total(row));
    rows.truncate(
        rows.iter()
            .rposition(could_be_row)
            .map_or(0, |last| last + 1),
    );
}
