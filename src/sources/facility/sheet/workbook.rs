//! The sheets of an xlsx workbook, as the text that a CSV file would have.

use std::collections::BTreeMap;
use std::io::Cursor;

use anyhow::{Result, bail};
use calamine::{DataRef, Reader, Xlsx};
use jiff::civil::{DateTime, Time as Clock};

use super::row::SheetRow;

/// Ten years of quarter hours for 25 meters stay below this.
const MOST_CELLS: usize = 10_000_000;
const MOST_COLUMNS: u32 = 2000;

pub struct Worksheet {
    pub name: String,
    pub rows: Vec<SheetRow>,
}

enum Cell {
    Text(String),
    Time(DateTime),
}

pub fn read(bytes: &[u8]) -> Result<Vec<Worksheet>> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    let is_worksheet = |sheet: &&calamine::Sheet| sheet.typ == calamine::SheetType::WorkSheet;
    let names: Vec<String> = workbook
        .sheets_metadata()
        .iter()
        .filter(is_worksheet)
        .map(|sheet| sheet.name.clone())
        .collect();
    let mut sheets = Vec::new();
    for name in names {
        let mut cells = BTreeMap::new();
        let mut reader = workbook.worksheet_cells_reader(&name)?;
        while let Some(cell) = reader.next_cell()? {
            let Some(content) = content(cell.get_value()) else {
                continue;
            };
            if cells.len() == MOST_CELLS || cell.get_position().1 >= MOST_COLUMNS {
                bail!(
                    "the sheet `{name}` is past the limit of {MOST_CELLS} cells and {MOST_COLUMNS} columns"
                );
            }
            cells.insert(cell.get_position(), content);
        }
        sheets.push(Worksheet {
            name,
            rows: rows_of(cells),
        });
    }
    Ok(sheets)
}

fn content(value: &DataRef) -> Option<Cell> {
    let text = match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) if time.as_f64() <= 1.0 => clock(time.as_f64()),
        DataRef::DateTime(time) => {
            return Some(
                date_time(time).map_or_else(|| Cell::Text(time.as_f64().to_string()), Cell::Time),
            );
        }
    };
    Some(Cell::Text(text.trim().to_owned()))
}

fn clock(share_of_day: f64) -> String {
    let seconds = (share_of_day * 86400.0).round() as i64;
    format!(
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

/// To the second: a time that was filled down a column drifts by a few milliseconds.
fn date_time(time: &calamine::ExcelDateTime) -> Option<DateTime> {
    let (year, month, day, hour, ..) = time.to_ymd_hms_milli();
    let date = jiff::civil::Date::new(year.try_into().ok()?, month as i8, day as i8).ok()?;
    let seconds = (time.as_f64().fract() * 86400.0).round() as i64;
    // Just before midnight, the date may have been rounded up already.
    let seconds = if hour == 0 { seconds % 86400 } else { seconds };
    DateTime::from(date)
        .checked_add(jiff::SignedDuration::from_secs(seconds))
        .ok()
}

fn rows_of(cells: BTreeMap<(u32, u32), Cell>) -> Vec<SheetRow> {
    let has_clock =
        |cell: &Cell| matches!(cell, Cell::Time(time) if time.time() != Clock::midnight());
    let with_clocks: rustc_hash::FxHashSet<u32> = cells
        .iter()
        .filter(|(_, cell)| has_clock(cell))
        .map(|((_, column), _)| *column)
        .collect();
    let mut rows: Vec<SheetRow> = Vec::new();
    for ((row, column), cell) in cells {
        let line = u64::from(row) + 1;
        let mut current = rows.pop_if(|last| last.line == line).unwrap_or(SheetRow {
            line,
            cells: Vec::new(),
        });
        current.cells.resize(column as usize, String::new());
        current.cells.push(match cell {
            Cell::Text(text) => text,
            Cell::Time(time) if with_clocks.contains(&column) => time.strftime("%F %T").to_string(),
            Cell::Time(time) => time.date().to_string(),
        });
        rows.push(current);
    }
    rows
}
