//! A table of values over time, as a spreadsheet or a download saves it.
//!
//! Separator, decimal mark and date order are each decided once, from the whole column.
//! Invariant: where two readings remain possible, the file is refused with both named.
//!
//! Must not know: what the values measure.

pub mod dates;
mod fault;
mod file;
mod header;
pub mod numbers;
mod row;
pub mod step;
mod workbook;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::tz::TimeZone;

pub use self::dates::{Cadence, DateOrder, Precision, Stamp};
pub use self::fault::Fault;
pub use self::file::{count_rows, is_workbook, quoted};
use self::file::{in_text, in_workbook};
pub use self::row::SheetRow;
use self::row::TIME_NAMES;
use crate::text;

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

    pub fn times(&self, rows: &[&SheetRow], cadence: Cadence) -> Result<Vec<Stamp>> {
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
        dates::read(&cells, zone, self.order, cadence)
            .map_err(|fault| self.fault(rows[fault.index], &fault.cause, fault.mend))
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
            .map_err(|fault| self.fault(rows[fault.index], &fault.cause, fault.mend))
    }
}
