//! expr-lang's built-in functions.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::operators::{arithmetic, compare};
use super::syntax::{Function, Operator};
use super::value::Go;
use crate::expr::Env;
use crate::expr::error::{Error, Result, fail};

/// All that expr-lang has. `let` cannot declare one of these.
#[rustfmt::skip]
pub const BUILTIN_NAMES: &[&str] = &[
    "abs", "all", "any", "bitand", "bitnand", "bitnot", "bitor", "bitshl", "bitshr", "bitushr", "bitxor", "ceil",
    "concat", "count", "date", "duration", "filter", "find", "findIndex", "findLast", "findLastIndex", "first",
    "flatten", "float", "floor", "fromBase64", "fromJSON", "fromPairs", "get", "groupBy", "hasPrefix", "hasSuffix",
    "indexOf", "int", "join", "keys", "last", "lastIndexOf", "len", "lower", "map", "max", "mean", "median", "min",
    "none", "now", "one", "reduce", "repeat", "replace", "reverse", "round", "sort", "sortBy", "split", "splitAfter",
    "string", "sum", "take", "timezone", "toBase64", "toJSON", "toPairs", "trim", "trimPrefix", "trimSuffix", "type",
    "uniq", "upper", "values",
];

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "abs" => Self::Abs,
            "ceil" => Self::Ceil,
            "floor" => Self::Floor,
            "round" => Self::Round,
            "int" => Self::Int,
            "float" => Self::Float,
            "string" => Self::String,
            "len" => Self::Len,
            "upper" => Self::Upper,
            "lower" => Self::Lower,
            "sum" => Self::Sum,
            "min" => Self::Min,
            "max" => Self::Max,
            "mean" => Self::Mean,
            "median" => Self::Median,
            _ => return None,
        })
    }

    /// How many it takes.
    pub fn arguments(self) -> RangeInclusive<usize> {
        match self {
            Self::Min | Self::Max | Self::Mean | Self::Median => 1..=usize::MAX,
            _ => 1..=1,
        }
    }

    pub fn call(self, arguments: &[Go], env: &mut Env) -> Result<Go> {
        let first = &arguments[0];
        Ok(match (self, first) {
            (Self::Abs, Go::Int(number)) => Go::Int(number.wrapping_abs()),
            (Self::Abs, _) => Go::Float(first.number()?.abs()),
            (Self::Ceil, _) => Go::Float(first.number()?.ceil()),
            (Self::Floor, _) => Go::Float(first.number()?.floor()),
            (Self::Round, _) => Go::Float(first.number()?.round()),
            (Self::Int, Go::Str(text)) => Go::Int(parsed(text)?),
            (Self::Int, _) => Go::Int(first.integer()?),
            (Self::Float, Go::Str(text)) => Go::Float(parsed(text)?),
            (Self::Float, _) => Go::Float(first.number()?),
            (Self::String, Go::Job) => return fail("`job` has no text; name one of its fields"),
            (Self::String, _) => string(first.to_string(), env)?,
            (Self::Upper, _) => string(first.text()?.to_uppercase(), env)?,
            (Self::Lower, _) => string(first.text()?.to_lowercase(), env)?,
            (Self::Len, Go::Str(text) | Go::State(text)) => Go::Int(text.chars().count() as i64),
            (Self::Len, Go::Map(fields)) => Go::Int(fields.len() as i64),
            (Self::Len, _) => Go::Int(first.items()?.len() as i64),
            (Self::Sum, _) => sum(first.items()?, env)?,
            (Self::Min, _) => extreme(arguments, Ordering::Less)?,
            (Self::Max, _) => extreme(arguments, Ordering::Greater)?,
            (Self::Mean, _) => Go::Float(mean(&numbers(arguments)?)),
            (Self::Median, _) => Go::Float(median(numbers(arguments)?)),
        })
    }
}

fn parsed<T: std::str::FromStr>(text: &str) -> Result<T> {
    let no_number = |_| {
        Error::new(format!(
            "`{}` is no such number",
            crate::text::shorten(text, 40)
        ))
    };
    text.parse().map_err(no_number)
}

fn string(text: String, env: &mut Env) -> Result<Go> {
    env.spend_bytes(text.len())?;
    Ok(Go::Str(text.into()))
}

fn sum(items: &[Go], env: &mut Env) -> Result<Go> {
    let add = |sum, item| arithmetic(Operator::Add, &sum, item, env);
    items.iter().try_fold(Go::Int(0), add)
}

/// The values, with the items of each array in its place.
fn flattened(values: &[Go]) -> Vec<&Go> {
    let mut all = Vec::new();
    for value in values {
        match value {
            Go::List(items) => all.extend(flattened(items)),
            _ => all.push(value),
        }
    }
    all
}

fn numbers(values: &[Go]) -> Result<Vec<f64>> {
    flattened(values).into_iter().map(Go::number).collect()
}

fn extreme(values: &[Go], wanted: Ordering) -> Result<Go> {
    let mut best = &Go::Nil;
    for value in flattened(values) {
        value.number()?;
        if matches!(best, Go::Nil) || compare(value, best)? == Some(wanted) {
            best = value;
        }
    }
    Ok(best.clone())
}

/// 0 for no numbers, as in expr-lang.
fn mean(numbers: &[f64]) -> f64 {
    let sum = numbers.iter().fold(0.0, |sum, number| sum + number);
    sum / numbers.len().max(1) as f64
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    let count = numbers.len();
    let middle = count.saturating_sub(1) / 2..count.min(count / 2 + 1);
    mean(&numbers[middle])
}
