//! Values as Python, pint and numpy print them, and as JSON.

use std::fmt;

use serde_json::{Value as Json, json};

use super::{Array, Element, Form, Value};

/// numpy's defaults.
const LINE_WIDTH: usize = 75;
const SUMMARY_ABOVE: usize = 1000;

/// Rust writes `1e-5`, and Python `1e-05`.
pub fn python_exponent(scientific: &str) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

pub fn float(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => "nan".to_owned(),
        size if size.is_infinite() => number.to_string(),
        size if size != 0.0 && !(1e-4..1e16).contains(&size) => {
            python_exponent(&format!("{number:e}"))
        }
        size if size.fract() == 0.0 => format!("{number}.0"),
        _ => number.to_string(),
    }
}

pub fn with_unit(magnitude: String, unit: &str) -> String {
    if unit.is_empty() {
        magnitude
    } else {
        format!("{magnitude} {}", unit.strip_prefix("1 ").unwrap_or(unit))
    }
}

pub fn repr(value: &Value) -> String {
    match value {
        Value::Str(text) if text.contains('\'') && !text.contains('"') => format!("\"{text}\""),
        Value::Str(text) => format!(
            "'{}'",
            text.replace('\\', "\\\\")
                .replace('\'', "\\'")
                .replace('\n', "\\n")
        ),
        other => other.to_string(),
    }
}

/// An array's brackets and line breaks, around elements that `show` prints.
pub fn grid(array: &Array, show: impl Fn(f64) -> String) -> String {
    let shown = |length: usize| -> Vec<Option<usize>> {
        let shortened = array.size() > SUMMARY_ABOVE && length > 6;
        if shortened {
            (0..3)
                .map(Some)
                .chain([None])
                .chain((length - 3..length).map(Some))
                .collect()
        } else {
            (0..length).map(Some).collect()
        }
    };
    let indent = if array.form == Form::Vector { 1 } else { 2 };
    let row = |row: usize| {
        let (mut text, mut column) = ("[".to_owned(), indent);
        for word in shown(array.width())
            .into_iter()
            .map(|at| at.map_or("...".to_owned(), |at| show(array.series(at)[row])))
        {
            if column > indent && column + word.len() > LINE_WIDTH - indent {
                text = format!("{}\n{}", text.trim_end(), " ".repeat(indent));
                column = indent;
            }
            column += word.len() + 1;
            text += &(word + " ");
        }
        format!("{}]", text.strip_suffix(' ').unwrap_or(&text))
    };
    match array.form {
        Form::Vector => row(0),
        _ => format!(
            "[{}]",
            shown(array.rows)
                .into_iter()
                .map(|at| at.map_or("...".to_owned(), row))
                .collect::<Vec<_>>()
                .join("\n ")
        ),
    }
}

/// numpy lines its elements up on the decimal point, with at most eight decimals.
fn plain_array(array: &Array) -> String {
    let parts = |value: f64| match array.element {
        Element::Float if value.is_finite() => {
            let text = format!("{value:.8}");
            let (whole, fraction) = text
                .trim_end_matches('0')
                .split_once('.')
                .unwrap_or_default();
            (whole.to_owned(), format!(".{fraction}"))
        }
        _ => (array.element_value(value).to_string(), String::new()),
    };
    let least = if array.element == Element::Bool { 5 } else { 0 };
    let widths = array
        .all_series()
        .flatten()
        .take(SUMMARY_ABOVE * 100)
        .map(|&value| parts(value));
    let (before, after) = widths.fold((least, 0), |(before, after), (whole, fraction)| {
        (before.max(whole.len()), after.max(fraction.len()))
    });
    grid(array, |value| {
        let (whole, fraction) = parts(value);
        format!("{whole:>before$}{fraction:<after$}")
    })
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &[Self]| items.iter().map(repr).collect::<Vec<_>>().join(", ");
        match self {
            Self::None => f.write_str("None"),
            Self::Undefined => Ok(()),
            Self::Bool(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => f.write_str(&float(*number)),
            Self::Str(text) => f.write_str(text),
            Self::Quantity(number, unit) => f.write_str(&with_unit(
                Self::number(*number, None).to_string(),
                &unit.to_string(),
            )),
            Self::List(items) => write!(f, "[{}]", joined(items)),
            Self::Tuple(items) => write!(
                f,
                "({}{})",
                joined(items),
                if items.len() == 1 { "," } else { "" }
            ),
            Self::Dict(pairs) => write!(
                f,
                "{{{}}}",
                pairs
                    .iter()
                    .map(|(key, value)| format!("'{key}': {}", repr(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Self::Array(array) => match (array.form, array.unit) {
                (Form::Data, _) if let Ok(only) = array.item() => only.fmt(f),
                (Form::Data, _) => write!(f, "Data({}x{})", array.rows, array.width()),
                (_, Some(unit)) => f.write_str(&with_unit(
                    grid(array, float).replace('\n', ""),
                    &unit.to_string(),
                )),
                (_, None) => f.write_str(&plain_array(array)),
            },
            Self::Slice(_) => f.write_str("slice"),
            Self::Object(name) | Self::Function(name) => write!(f, "<{name}>"),
        }
    }
}

fn plain(value: &Value) -> Json {
    match value {
        Value::None | Value::Undefined => Json::Null,
        Value::Bool(truth) => json!(truth),
        Value::Int(number) => json!(number),
        Value::Float(number) if number.is_finite() => json!(number),
        Value::Quantity(number, _) => plain(&Value::number(*number, None)),
        Value::List(items) | Value::Tuple(items) => items.iter().map(plain).collect(),
        Value::Dict(pairs) => pairs
            .iter()
            .map(|(key, value)| (key.to_string(), plain(value)))
            .collect(),
        Value::Array(array) => {
            let row = |row: usize| {
                array
                    .row(row)
                    .map(|value| plain(&array.element_value(value)))
                    .collect()
            };
            if array.form == Form::Vector {
                row(0)
            } else {
                (0..array.rows).map(row).collect()
            }
        }
        other => json!(other.to_string()),
    }
}

/// `{type, unit, shape, value}`, without the keys that do not apply.
pub fn describe(value: &Value) -> Json {
    let mut described = json!({ "type": value.type_name() });
    let (unit, shape) = match value {
        Value::Quantity(_, unit) => (Some(*unit), None),
        Value::Array(array) => (array.unit, Some(array.shape())),
        _ => (None, None),
    };
    if let Some(unit) = unit {
        described["unit"] = json!(unit.to_string());
    }
    if let Some(shape) = shape {
        described["shape"] = json!(shape);
    }
    described["value"] = plain(value);
    described
}
