//! One line of a sheet, and whether it holds data.

use super::{dates, numbers};

/// Names of a time column, the most telling first.
pub const TIME_NAMES: [&str; 14] = [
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

#[derive(Clone)]
pub struct SheetRow {
    pub line: u64,
    pub(super) cells: Vec<String>,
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

    pub(super) fn has_time(&self) -> bool {
        self.time_position().is_some()
    }

    pub(super) fn is_data(&self) -> bool {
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
