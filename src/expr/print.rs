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
    let indent = if array.form == Form::Vector { 1 } else { 2 };
    let show_row = |row: usize| {
        let elements = abridged(array, array.width(), |at| show(array.series(at)[row]));
        wrapped(&elements, indent)
    };
    if array.form == Form::Vector {
        return show_row(0);
    }
    format!("[{}]", abridged(array, array.rows, show_row).join("\n "))
}

/// The items along one axis. Of a large array, only the first three and the last three.
fn abridged(array: &Array, length: usize, show: impl Fn(usize) -> String) -> Vec<String> {
    if array.size() <= SUMMARY_ABOVE || length <= 6 {
        return (0..length).map(show).collect();
    }
    let mut shown: Vec<String> = (0..3).map(&show).collect();
    shown.push("...".to_owned());
    shown.extend((length - 3..length).map(show));
    shown
}

/// In brackets, broken into lines.
fn wrapped(elements: &[String], indent: usize) -> String {
    let mut text = "[".to_owned();
    let mut column = indent;
    for element in elements {
        if column > indent && column + element.len() > LINE_WIDTH - indent {
            text = format!("{}\n{}", text.trim_end(), " ".repeat(indent));
            column = indent;
        }
        column += element.len() + 1;
        text.push_str(element);
        text.push(' ');
    }
    format!("{}]", text.strip_suffix(' ').unwrap_or(&text))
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
    let mut before = if array.element == Element::Bool {
        "False".len()
    } else {
        0
    };
    let mut after = 0;
    for &value in array.all_series().flatten().take(SUMMARY_ABOVE * 100) {
        let (whole, fraction) = parts(value);
        before = before.max(whole.len());
        after = after.max(fraction.len());
    }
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
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", joined(items)),
            Self::Tuple(items) => write!(f, "({})", joined(items)),
            Self::Dict(pairs) => {
                let entries = pairs
                    .iter()
                    .map(|(key, value)| format!("'{key}': {}", repr(value)));
                write!(f, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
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
    let unit = match value {
        Value::Quantity(_, unit) => Some(*unit),
        Value::Array(array) => array.unit,
        _ => None,
    };
    if let Some(unit) = unit {
        described["unit"] = json!(unit.to_string());
    }
    if let Value::Array(array) = value {
        described["shape"] = json!(array.shape());
    }
    described["value"] = plain(value);
    described
}
