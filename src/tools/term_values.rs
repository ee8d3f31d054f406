//! A term's value, for a rule's author to read or to plot.

use crate::expr::{Array, Form, Value};
use crate::report::{self, spreadsheet_text};

const MOST_SHOWN: usize = 8;

/// Data with its first numbers, where the language prints only its shape. Any other value as the language prints it.
pub fn shown(value: &Value) -> String {
    let array = match value {
        Value::Array(array) if array.form == Form::Data && array.item().is_err() => array,
        _ => return value.to_string(),
    };
    let mut lines = vec![match array.unit {
        Some(unit) => format!("{value} in {unit}"),
        None => value.to_string(),
    }];
    for row in 0..array.rows.min(MOST_SHOWN) {
        let mut cells: Vec<String> = array
            .row(row)
            .take(MOST_SHOWN)
            .map(|value| without_unit(array, value))
            .collect();
        if array.starts.len() > MOST_SHOWN {
            cells.push("…".into());
        }
        lines.push(cells.join("  "));
    }
    if array.rows > MOST_SHOWN {
        lines.push("…".into());
    }
    lines.join("\n")
}

/// As prule: no header and no unit, and a row for each time, which comes first in nanoseconds.
pub fn csv(value: &Value) -> String {
    match value {
        Value::Array(array) => report::csv((0..array.rows).map(|row| record(array, row))),
        Value::Quantity(number, _) => report::csv([vec![number.float().to_string()]]),
        Value::Int(_) | Value::Float(_) => report::csv([vec![value.to_string()]]),
        other => report::csv([vec![spreadsheet_text(&other.to_string())]]),
    }
}

fn record(array: &Array, row: usize) -> Vec<String> {
    let mut fields = Vec::new();
    if let Some(clock) = &array.clock {
        fields.push(format!(
            "{:.0}",
            (clock.start + row as f64 * clock.step) * 1e9
        ));
    } else if array.form == Form::Data {
        fields.push(String::new());
    }
    fields.extend(array.row(row).map(|value| without_unit(array, value)));
    fields
}

fn without_unit(array: &Array, value: f64) -> String {
    match array.element_value(value) {
        Value::Quantity(number, _) => Value::Float(number.float()).to_string(),
        plain => plain.to_string(),
    }
}
