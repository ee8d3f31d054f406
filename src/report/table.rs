//! A table of raw values. In full it becomes CSV; cut to its top rows and rounded, it goes on the page.

use super::document::{Cell, Heading, Table, Tone};
use super::numbers::{Numbers, UNKNOWN, Unit};
use super::render::{self, spreadsheet_text};
use crate::stages::account::known_sum;

const MOST_ROWS: usize = 25;

#[derive(Clone)]
pub enum Datum {
    Text(String),
    Code(String),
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
        let (top, rest) = self
            .rows
            .split_at(if self.rows.len() > self.limit.saturating_add(1) {
                self.limit
            } else {
                self.rows.len()
            });
        let others = (!rest.is_empty())
            .then(|| self.sum(format!("{} others", numbers.count(rest.len() as f64)), rest));
        let total =
            (self.has_total && self.rows.len() > 1).then(|| self.sum("Total".into(), &self.rows));
        let body: Vec<&Vec<Datum>> = top.iter().chain(&others).collect();
        let largest: Vec<f64> = (0..self.columns.len())
            .map(|at| {
                body.iter()
                    .filter_map(|row| row[at].number())
                    .fold(0.0, |most, value| value.abs().max(most))
            })
            .collect();
        let cell = |at: usize, datum: &Datum, is_total: bool| {
            let (unit, plain) = (self.columns[at].1, |text: &str| Cell {
                text: super::shown(text),
                ..Cell::default()
            });
            match datum {
                Datum::Text(text) => plain(text),
                Datum::Code(text) => Cell {
                    is_code: true,
                    ..plain(text)
                },
                Datum::Toned(text, tone) => Cell {
                    tone: *tone,
                    ..plain(text)
                },
                Datum::Link(text, link) => Cell {
                    link: Some(link.clone()),
                    ..plain(text)
                },
                Datum::Number(value) => {
                    let full = if unit == Unit::Percent {
                        1.0
                    } else {
                        largest[at]
                    };
                    let meter = value
                        .filter(|_| self.meter == Some(at) && !is_total && full > 0.0)
                        .map(|value| ((value / full).clamp(0.0, 1.0) * 1e3).round() / 1e3);
                    Cell {
                        text: numbers.scaled(*value, unit, unit.scale(largest[at]).0),
                        meter,
                        ..Cell::default()
                    }
                }
            }
        };
        let row = |(row, is_total): (&Vec<Datum>, bool)| {
            row.iter()
                .enumerate()
                .map(|(at, datum)| cell(at, datum, is_total))
                .collect()
        };
        let heading = |((name, unit), largest): (&(String, Unit), &f64)| Heading {
            name: name.clone(),
            unit: unit.scale(*largest).1.into(),
            is_number: *unit != Unit::Text,
        };
        Table {
            title: super::shown(&self.title),
            headings: self.columns.iter().zip(&largest).map(heading).collect(),
            rows: body
                .iter()
                .map(|row| (*row, false))
                .chain(total.iter().map(|row| (row, true)))
                .map(row)
                .collect(),
            has_total: total.is_some(),
            csv: None,
        }
    }

    pub fn csv(&self) -> String {
        let heading = |(name, unit): &(String, Unit)| {
            let suffix = [
                (Unit::Energy, " kwh"),
                (Unit::Mass, " kg"),
                (Unit::Percent, " share"),
            ]
            .into_iter()
            .find(|(other, _)| other == unit);
            let name = format!(
                "{}{}",
                name.to_lowercase(),
                suffix.map_or("", |(_, suffix)| suffix)
            );
            name.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("_")
        };
        let field = |datum: &Datum| match datum {
            Datum::Number(number) => number
                .map(|number| (number + 0.0).to_string())
                .unwrap_or_default(),
            Datum::Text(text)
            | Datum::Code(text)
            | Datum::Toned(text, _)
            | Datum::Link(text, _) => spreadsheet_text(text),
        };
        let header = self.columns.iter().map(heading).collect();
        let records = self.rows.iter().map(|row| row.iter().map(field).collect());
        render::csv([header].into_iter().chain(records))
    }
}
