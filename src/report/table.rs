//! A table of raw values. In full it becomes CSV; cut to its top rows and rounded, it goes on the page.

use super::document::{Cell, Heading, Table, Tone};
use super::numbers::{Numbers, UNKNOWN, Unit, share};
use super::render::{self, spreadsheet_text};
use crate::stages::account::known_sum;

const MOST_ROWS: usize = 25;

#[derive(Clone)]
pub enum Datum {
    Text(String),
    Code(String),
    /// Text with code between backticks.
    Message(String),
    Toned(String, Tone),
    Link(String, String),
    Number(Option<f64>),
}

pub struct Data {
    title: String,
    columns: Vec<(String, Unit)>,
    pub rows: Vec<Vec<Datum>>,
    limit: usize,
    has_total: bool,
    meter: Option<usize>,
}

/// Builds a row from values of different types.
macro_rules! data {
    ($($value:expr),+ $(,)?) => { vec![$($crate::report::table::Datum::from($value)),+] };
}
pub(super) use data;

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Datum {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Option<&str>> for Datum {
    fn from(text: Option<&str>) -> Self {
        text.unwrap_or(UNKNOWN).into()
    }
}

impl From<f64> for Datum {
    fn from(number: f64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<Option<f64>> for Datum {
    fn from(number: Option<f64>) -> Self {
        Self::Number(number)
    }
}

impl Datum {
    fn cell(&self, unit: Unit, largest: f64, numbers: &Numbers) -> Cell {
        let plain = |text: &str| Cell {
            text: super::shown(text),
            ..Cell::default()
        };
        match self {
            Self::Text(text) => plain(text),
            Self::Code(text) => Cell {
                is_code: true,
                ..plain(text)
            },
            Self::Message(text) => Cell {
                quotes_code: true,
                ..plain(text)
            },
            Self::Toned(text, tone) => Cell {
                tone: *tone,
                ..plain(text)
            },
            Self::Link(text, link) => Cell {
                link: Some(link.clone()),
                ..plain(text)
            },
            Self::Number(value) => {
                let factor = unit.scale(largest).factor;
                Cell {
                    text: numbers.scaled(*value, unit, factor),
                    ..Cell::default()
                }
            }
        }
    }

    fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            *number
        } else {
            None
        }
    }
}

impl Data {
    pub fn new(
        title: &str,
        columns: &[(&str, Unit)],
        rows: impl IntoIterator<Item = Vec<Datum>>,
    ) -> Self {
        let columns = columns
            .iter()
            .map(|&(name, unit)| (name.to_owned(), unit))
            .collect();
        Self {
            title: title.into(),
            columns,
            rows: rows.into_iter().collect(),
            limit: MOST_ROWS,
            has_total: false,
            meter: None,
        }
    }

    /// Shows this many rows, and sums the rest in one that keeps the total true.
    pub fn top(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// The same rows with only these columns.
    pub fn with_columns(&self, indices: &[usize]) -> Self {
        Self {
            title: self.title.clone(),
            columns: indices.iter().map(|&at| self.columns[at].clone()).collect(),
            rows: self
                .rows
                .iter()
                .map(|row| indices.iter().map(|&at| row[at].clone()).collect())
                .collect(),
            ..*self
        }
    }

    pub fn with_total(self) -> Self {
        Self {
            has_total: true,
            ..self
        }
    }

    pub fn with_meter(self, column: usize) -> Self {
        Self {
            meter: Some(column),
            ..self
        }
    }

    pub fn largest_first(mut self, column: usize) -> Self {
        let size = |row: &[Datum]| row[column].number().unwrap_or(f64::NEG_INFINITY);
        self.rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
        self
    }

    fn sum(&self, name: String, rows: &[Vec<Datum>]) -> Vec<Datum> {
        let sum = |(at, (_, unit)): (usize, &(String, Unit))| {
            if unit.adds_up() {
                known_sum(rows.iter().map(|row| row[at].number())).into()
            } else {
                "".into()
            }
        };
        [name.into()]
            .into_iter()
            .chain(self.columns.iter().enumerate().skip(1).map(sum))
            .collect()
    }

    pub fn shown(&self, numbers: &Numbers) -> Table {
        let body = self.top_rows(numbers);
        let largest_in = |at: usize| {
            let values = body.iter().filter_map(|row| row[at].number());
            values.map(f64::abs).fold(0.0, f64::max)
        };
        let largest: Vec<f64> = (0..self.columns.len()).map(largest_in).collect();
        let mut rows: Vec<Vec<Cell>> = body
            .iter()
            .map(|row| self.cells(row, &largest, numbers))
            .collect();
        if let Some(at) = self.meter {
            for (cells, row) in rows.iter_mut().zip(&body) {
                cells[at].meter = meter(&row[at], self.columns[at].1, largest[at]);
            }
        }
        let has_total = self.has_total && self.rows.len() > 1;
        if has_total {
            rows.push(self.cells(&self.sum("Total".into(), &self.rows), &largest, numbers));
        }
        let headings = self
            .columns
            .iter()
            .zip(&largest)
            .map(|((name, unit), &largest)| heading(name, *unit, largest));
        Table {
            title: super::shown(&self.title),
            headings: headings.collect(),
            rows,
            has_total,
            csv: None,
        }
    }

    /// As many as are shown, and one for all the others.
    fn top_rows(&self, numbers: &Numbers) -> Vec<Vec<Datum>> {
        if self.rows.len() <= self.limit.saturating_add(1) {
            return self.rows.clone();
        }
        let (top, rest) = self.rows.split_at(self.limit);
        let mut rows = top.to_vec();
        rows.push(self.sum(format!("{} others", numbers.count(rest.len() as f64)), rest));
        rows
    }

    /// Each number is in the unit that suits the largest of its column.
    fn cells(&self, row: &[Datum], largest: &[f64], numbers: &Numbers) -> Vec<Cell> {
        let cell =
            |(at, datum): (usize, &Datum)| datum.cell(self.columns[at].1, largest[at], numbers);
        row.iter().enumerate().map(cell).collect()
    }

    pub fn csv(&self) -> String {
        let field = |datum: &Datum| match datum {
            Datum::Number(number) => number
                .map(|number| (number + 0.0).to_string())
                .unwrap_or_default(),
            Datum::Text(text)
            | Datum::Code(text)
            | Datum::Message(text)
            | Datum::Toned(text, _)
            | Datum::Link(text, _) => spreadsheet_text(text),
        };
        let header = self
            .columns
            .iter()
            .map(|(name, unit)| csv_heading(name, *unit))
            .collect();
        let records = self.rows.iter().map(|row| row.iter().map(field).collect());
        render::csv([header].into_iter().chain(records))
    }
}

/// How full a number's bar is, from 0 to 1.
fn meter(datum: &Datum, unit: Unit, largest: f64) -> Option<f64> {
    let full = if unit == Unit::Percent { 1.0 } else { largest };
    let filled = share(datum.number(), full)?.clamp(0.0, 1.0);
    Some((filled * 1e3).round() / 1e3)
}

fn heading(name: &str, unit: Unit, largest: f64) -> Heading {
    let mut unit_name = unit.scale(largest).name;
    if name.ends_with("CO2e") {
        unit_name = unit_name.trim_end_matches(" CO2e");
    }
    Heading {
        name: name.into(),
        unit: unit_name.into(),
        is_number: unit != Unit::Text,
    }
}

fn csv_heading(name: &str, unit: Unit) -> String {
    let name = name.to_lowercase();
    let mut words: Vec<&str> = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match unit {
        Unit::Energy => words.push("kwh"),
        Unit::Mass => words.push("kg"),
        Unit::Percent => words.push("share"),
        _ => {}
    }
    words.join("_")
}
