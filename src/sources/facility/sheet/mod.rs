//! A table of values over time, as a spreadsheet or a download saves it.
//!
//! Separator, decimal mark and date order are each decided once, from the whole column.
//! Invariant: where two readings remain possible, the file is refused with both named.

mod dates;
mod numbers;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use self::dates::{Precision, Stamp};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Names of a time column, the most telling first.
const TIME_NAMES: [&str; 14] = [
    "date - heure",
    "date et heure",
    "datetime",
    "timestamp",
    "start",
    "from",
    "date",
    "datum",
    "time",
    "zeit",
    "day",
    "month",
    "monat",
    "year",
];

pub struct Sheet {
    pub path: PathBuf,
    /// In lower case. Empty if the file has none.
    pub header: Vec<String>,
    pub rows: Vec<SheetRow>,
    pub zone: TimeZone,
    separator: u8,
    order: Option<DateOrder>,
}

#[derive(Clone)]
pub struct SheetRow {
    pub line: u64,
    cells: Vec<String>,
}

impl SheetRow {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn is_data(&self) -> bool {
        let time = self.cells.iter().position(|cell| dates::is_time(cell));
        time.is_some_and(|time| {
            self.cells
                .iter()
                .enumerate()
                .any(|(at, cell)| at != time && numbers::is_number(cell))
        })
    }
}

impl Sheet {
    pub fn read(path: &Path, zone: &TimeZone, order: Option<DateOrder>) -> Result<Self> {
        let source = text::read(path)?;
        if source.starts_with("PK\u{3}\u{4}") {
            bail!(
                "{} is a workbook or a zip file\nhelp: save the sheet as CSV",
                path.display()
            );
        }
        for separator in [b'\t', b';', b',', b'|'] {
            if !source.contains(char::from(separator)) {
                continue;
            }
            let mut rows = split(&source, separator);
            let Some(first) = rows.iter().position(SheetRow::is_data) else {
                continue;
            };
            let is_header = |row: &SheetRow| {
                row.cells.iter().filter(|cell| !cell.is_empty()).count() > 1
                    && !row.cells.iter().any(|cell| dates::is_time(cell))
            };
            // Of several lines above the data, such as a title, names and units, the header is the one that names the time.
            let names_time = |row: &SheetRow| {
                is_header(row)
                    && row.cells.iter().any(|cell| {
                        TIME_NAMES
                            .iter()
                            .any(|name| cell.to_lowercase().starts_with(name))
                    })
            };
            let last = rows[..first].iter().rposition(is_header);
            let header = rows[..first].iter().rposition(names_time).or(last);
            let header = header
                .map(|at| {
                    rows[at]
                        .cells
                        .iter()
                        .map(|cell| cell.to_lowercase())
                        .collect()
                })
                .unwrap_or_default();
            rows.drain(..last.map_or(first, |last| last + 1));
            let sheet = Self {
                path: path.to_owned(),
                header,
                rows,
                zone: zone.clone(),
                separator,
                order,
            };
            let width = if sheet.header.is_empty() {
                2
            } else {
                sheet.header.len()
            };
            if let Some(row) = sheet.rows.iter().find(|row| {
                row.cells
                    .iter()
                    .skip(width)
                    .any(|cell| numbers::is_number(cell))
            }) {
                let mend = "name every column in a header, and put numbers with a decimal comma in quotes or use semicolons";
                return Err(sheet.fault(
                    row,
                    &format!("the row has more than {width} columns"),
                    mend,
                ));
            }
            return Ok(sheet);
        }
        bail!(
            "{}: no row has a time and a number\nhelp: write rows such as `2026-03-01 00:00,312.5`",
            path.display()
        )
    }

    pub fn fault(&self, row: &SheetRow, cause: &str, mend: &str) -> anyhow::Error {
        anyhow!(
            "{}:{}: {}\nhelp: {mend}",
            self.path.display(),
            row.line,
            text::printable(cause)
        )
    }

    pub fn column(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.header.iter().position(|name| wanted(name))
    }

    pub fn time_column(&self) -> usize {
        let holds_times =
            |&column: &usize| self.rows.iter().any(|row| dates::is_time(row.cell(column)));
        let mut named = TIME_NAMES
            .iter()
            .filter_map(|start| self.column(|name| name.starts_with(start)));
        named
            .find(holds_times)
            .or_else(|| (0..self.header.len()).find(holds_times))
            .unwrap_or(0)
    }

    /// Where the year has a column of its own.
    fn month_column(&self) -> Option<usize> {
        self.column(|name| name == "month")
            .filter(|_| self.header[self.time_column()] == "year")
    }

    /// The columns beside the time that hold numbers.
    pub fn number_columns(&self) -> Vec<usize> {
        let holds_numbers = |&column: &usize| {
            self.rows
                .iter()
                .any(|row| numbers::is_number(row.cell(column)))
        };
        (0..self.header.len().max(2))
            .filter(|&column| column != self.time_column() && Some(column) != self.month_column())
            .filter(holds_numbers)
            .collect()
    }

    /// `monthly` says that rows for whole months are expected, which can settle the order of day and month.
    pub fn times(&self, rows: &[&SheetRow], monthly: bool) -> Result<Vec<Stamp>> {
        let column = self.time_column();
        let name = self.header.get(column).map_or("", String::as_str);
        // NESO's header does not say that its times are in UTC.
        let is_neso =
            name == "datetime" && self.column(|name| name == "carbon_intensity").is_some();
        let is_utc = name.contains("utc") || name.contains("gmt") || is_neso;
        let clock = self.column(|name| {
            ["time", "heure", "zeit", "uhrzeit", "hour"]
                .iter()
                .any(|start| name.starts_with(start))
        });
        let is_utc = is_utc || clock.is_some_and(|clock| self.header[clock].contains("utc"));
        let cell = |row: &&SheetRow| match clock
            .filter(|&clock| clock != column && !row.cell(column).contains(':'))
        {
            Some(clock) => format!("{} {}", row.cell(column), row.cell(clock)),
            None if let Some(month) = self.month_column() => {
                format!("{}-{}", row.cell(column), row.cell(month))
            }
            None => row.cell(column).to_owned(),
        };
        let cells: Vec<String> = rows.iter().map(cell).collect();
        let zone = if is_utc { &TimeZone::UTC } else { &self.zone };
        dates::read(&cells, zone, self.order, monthly)
            .map_err(|(at, cause, mend)| self.fault(rows[at], &cause, mend))
    }

    /// An empty cell is `None`. `plausible` settles whether `1.234` has a decimal point or groups thousands.
    pub fn numbers(
        &self,
        rows: &[&SheetRow],
        column: usize,
        plausible: RangeInclusive<f64>,
    ) -> Result<Vec<Option<f64>>> {
        let cells: Vec<&str> = rows.iter().map(|row| row.cell(column)).collect();
        numbers::read(&cells, self.separator, plausible)
            .map_err(|(at, cause, mend)| self.fault(rows[at], &cause, mend))
    }
}

/// The row's index, the cause and the mend.
type Fault = (usize, String, &'static str);

fn split(source: &str, separator: u8) -> Vec<SheetRow> {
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
