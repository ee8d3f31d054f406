//! A table of values over time, as a spreadsheet or a download saves it.
//!
//! Separator, decimal mark and date order are each decided once, from the whole column.
//! Invariant: where two readings remain possible, the file is refused with both named.

pub mod dates;
mod header;
pub mod numbers;
mod workbook;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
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
    /// The same, as written.
    pub names: Vec<String>,
    /// Its name in a workbook.
    pub worksheet: Option<String>,
    pub rows: Vec<SheetRow>,
    pub zone: TimeZone,
    separator: u8,
    pub order: Option<DateOrder>,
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

    fn time_position(&self) -> Option<usize> {
        self.cells
            .iter()
            .position(|cell| dates::is_time(cell) || dates::period(cell).is_some())
    }

    fn has_time(&self) -> bool {
        self.time_position().is_some()
    }

    fn is_data(&self) -> bool {
        let Some(time) = self.time_position() else {
            return false;
        };
        let is_amount = |cell: &str| numbers::is_number(numbers::split_unit(cell).0);
        self.cells
            .iter()
            .enumerate()
            .any(|(at, cell)| at != time && is_amount(cell))
    }
}

impl Sheet {
    /// `worksheet` is needed only if a workbook has readings on several.
    pub fn read(
        path: &Path,
        worksheet: Option<&str>,
        zone: &TimeZone,
        order: Option<DateOrder>,
    ) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let found = if is_workbook(&bytes) {
            in_workbook(path, &bytes, worksheet)?
        } else {
            in_text(path, &bytes)?
        };
        let sheet = Self {
            path: path.to_owned(),
            header: found
                .table
                .names
                .iter()
                .map(|name| name.to_lowercase())
                .collect(),
            names: found.table.names,
            worksheet: found.worksheet,
            rows: found.table.rows,
            zone: zone.clone(),
            separator: found.separator,
            order,
        };
        sheet.check_width()?;
        Ok(sheet)
    }

    pub fn width(&self) -> usize {
        self.header.len().max(2)
    }

    fn check_width(&self) -> Result<()> {
        let width = self.width();
        let has_more = |row: &&SheetRow| {
            row.cells
                .iter()
                .skip(width)
                .any(|cell| numbers::is_number(cell))
        };
        // A workbook's columns cannot shift, and people make notes beside the table.
        let Some(row) = self
            .rows
            .iter()
            .find(has_more)
            .filter(|_| self.worksheet.is_none() || self.header.is_empty())
        else {
            return Ok(());
        };
        let mend = "name every column in a header, and put numbers with a decimal comma in quotes or use semicolons";
        Err(self.fault(row, &format!("the row has more than {width} columns"), mend))
    }

    pub fn fault(&self, row: &SheetRow, cause: &str, mend: &str) -> anyhow::Error {
        anyhow!(
            "{}:{}: {}\nhelp: {mend}",
            self.path.display(),
            row.line,
            text::printable(cause)
        )
    }

    /// A fault of the file as a whole.
    pub fn refusal(&self, cause: &str, mend: &str) -> anyhow::Error {
        anyhow!(
            "{}: {}\nhelp: {}",
            self.path.display(),
            text::printable(cause),
            text::printable(mend)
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
        self.numbers_in(rows, &cells, plausible)
    }

    /// The same for `cells`, of which each row has one.
    pub fn numbers_in(
        &self,
        rows: &[&SheetRow],
        cells: &[&str],
        plausible: RangeInclusive<f64>,
    ) -> Result<Vec<Option<f64>>> {
        numbers::read(cells, self.separator, plausible)
            .map_err(|(at, cause, mend)| self.fault(rows[at], &cause, mend))
    }
}

/// The row's index, the cause and the mend.
pub type Fault = (usize, String, &'static str);

struct Found {
    table: header::Table,
    worksheet: Option<String>,
    separator: u8,
}

const NO_ROWS: &str =
    "no row has a time and a number\nhelp: write rows such as `2026-03-01 00:00,312.5`";

/// Whether the file is a zip file, as an xlsx workbook is.
pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

fn in_text(path: &Path, bytes: &[u8]) -> Result<Found> {
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        bail!(
            "{} is an old or a locked Excel workbook\nhelp: save it as xlsx or CSV, without a password",
            path.display()
        );
    }
    let source = text::decode(bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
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

fn in_workbook(path: &Path, bytes: &[u8], wanted: Option<&str>) -> Result<Found> {
    let path = path.display();
    let mut sheets = workbook::read(bytes).map_err(|error| {
        anyhow!("{path} cannot be read as an xlsx workbook: {error}\nhelp: save it as xlsx or CSV")
    })?;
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
