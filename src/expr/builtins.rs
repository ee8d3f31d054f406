//! The functions that an expression can call.

use super::eval::{Arguments, required};
use super::reduce::Reduction;
use super::syntax::Binary;
use super::{Array, Env, Error, Form, Number, Result, Unit, Value, fail, parse_quantity};

pub const BUILTINS: &[&str] = &[
    "abs",
    "all",
    "any",
    "bool",
    "float",
    "int",
    "len",
    "max",
    "min",
    "range",
    "round",
    "str",
    "sum",
    "hasattr",
    "getattr",
    "sorted",
    "list",
    "tuple",
    "zip",
    "enumerate",
    "quantity",
    "mean",
    "median",
    "std",
    "sqrt",
    "ceil",
    "floor",
];

/// A template sees prule's functions, and of Python's only these two.
pub const IN_TEMPLATES: &[&str] = &[
    "float", "range", "quantity", "mean", "median", "std", "sqrt",
];

pub fn builtin(name: &str) -> Option<Value> {
    BUILTINS
        .iter()
        .find(|&&known| known == name)
        .map(|name| Value::Function(name))
}

pub fn length(value: &Value) -> Result<usize> {
    Ok(match value {
        Value::Str(text) => text.chars().count(),
        Value::List(items) | Value::Tuple(items) => items.len(),
        Value::Dict(pairs) => pairs.len(),
        Value::Array(array) => array.shape()[0],
        Value::Undefined => 0,
        other => {
            return fail(format!(
                "{} has no length, and cannot be looped over",
                other.type_name()
            ));
        }
    })
}

fn to_integer(number: f64) -> Result<i64> {
    if number.abs() < 9e18 {
        Ok(number as i64)
    } else {
        fail(format!("{number} cannot be made a whole number"))
    }
}

pub fn int(value: &Value) -> Result<Value> {
    match value {
        Value::Int(_) => Ok(value.clone()),
        Value::Str(text) => text
            .trim()
            .parse()
            .map(Value::Int)
            .map_err(|_| Error::new(format!("`{text}` is not a whole number"))),
        other => to_integer(other.float()?).map(Value::Int),
    }
}

/// Python's rounding: to even, on the exact decimal value.
fn round_decimal(number: f64, digits: i64) -> f64 {
    match usize::try_from(digits) {
        Ok(digits) => format!("{number:.0$}", digits.min(340))
            .parse()
            .unwrap_or(number),
        Err(_) => {
            (number / 10_f64.powi(-digits.max(-300) as i32)).round_ties_even()
                * 10_f64.powi(-digits.max(-300) as i32)
        }
    }
}

impl Env<'_> {
    pub(super) fn builtin(&mut self, name: &str, arguments: &Arguments) -> Result<Value> {
        let only = || required(arguments.bind(["x"])?[0]);
        match name {
            "abs" => self.each(only()?, f64::abs),
            "ceil" => to_integer(only()?.float()?.ceil()).map(Value::Int),
            "floor" => to_integer(only()?.float()?.floor()).map(Value::Int),
            "sqrt" => self.binary(Binary::Power, only()?, &Value::Float(0.5)),
            "bool" => only()?.truth().map(Value::Bool),
            "float" => only()?.float().map(Value::Float),
            "int" => int(only()?),
            "len" => length(only()?).map(|length| Value::Int(length as i64)),
            "str" => self.string(only()?.to_string()),
            "list" => self.items(only()?).map(Value::List),
            "tuple" => self.items(only()?).map(Value::Tuple),
            "all" | "any" => {
                let truths = self
                    .items(only()?)?
                    .iter()
                    .map(Value::truth)
                    .collect::<Result<Vec<_>>>()?;
                Ok(if name == "all" {
                    !truths.contains(&false)
                } else {
                    truths.contains(&true)
                }
                .into())
            }
            "round" => {
                let [value, digits] = arguments.bind(["number", "ndigits"])?;
                self.round(required(value)?, digits.map(Value::whole).transpose()?)
            }
            "sum" => {
                let [items, start] = arguments.bind(["iterable", "start"])?;
                let start = start.cloned().unwrap_or(Value::Int(0));
                self.items(required(items)?)?
                    .iter()
                    .try_fold(start, |sum, item| self.binary(Binary::Add, &sum, item))
            }
            "min" | "max" => self.extreme(name == "max", arguments),
            "sorted" => {
                let [items, reverse] = arguments.bind(["iterable", "reverse"])?;
                self.sorted(required(items)?, reverse.map_or(Ok(false), Value::truth)?)
            }
            "range" => self.range(arguments),
            "zip" | "enumerate" => {
                let mut lists = arguments
                    .positional
                    .iter()
                    .map(|list| self.items(list))
                    .collect::<Result<Vec<_>>>()?;
                let count = lists.iter().map(|list| list.len()).min().unwrap_or(0);
                if name == "enumerate" {
                    lists.insert(0, (0..count as i64).map(Value::Int).collect());
                }
                self.list(
                    (0..count)
                        .map(|at| Value::Tuple(lists.iter().map(|list| list[at].clone()).collect()))
                        .collect(),
                )
            }
            "hasattr" | "getattr" => {
                let [owner, field, default] = arguments.bind(["object", "name", "default"])?;
                let (owner, field) = (required(owner)?, required(field)?.text()?);
                match self.attribute(owner, field) {
                    found if name == "hasattr" => Ok(found.is_some().into()),
                    found => found
                        .or(default.cloned())
                        .ok_or_else(|| super::methods::no_member(owner, field)),
                }
            }
            "quantity" => quantity(arguments),
            _ => self.statistic(name, arguments),
        }
    }

    /// Changes a number or each element, and keeps the unit.
    fn each(&mut self, value: &Value, change: impl Fn(f64) -> f64) -> Result<Value> {
        match (value, value.scalar()) {
            (Value::Array(array), _) => self
                .spend_on_array(array.size())
                .map(|()| array.map(change).numeric().into()),
            (_, Some((Number::Int(number), unit))) => Ok(Value::number(
                Number::Int(change(number as f64) as i64),
                unit,
            )),
            (_, Some((Number::Float(number), unit))) => {
                Ok(Value::number(Number::Float(change(number)), unit))
            }
            _ => fail(format!("expected a number, found {}", value.type_name())),
        }
    }

    pub(super) fn round(&mut self, value: &Value, digits: Option<i64>) -> Result<Value> {
        match (value, value.scalar(), digits) {
            (Value::Array(_), ..) => {
                let scale = 10_f64.powi(digits.unwrap_or(0).clamp(-300, 300) as i32);
                self.each(value, |number| (number * scale).round_ties_even() / scale)
            }

            (_, Some((number, unit)), None) => Ok(Value::number(
                Number::Int(to_integer(number.float().round_ties_even())?),
                unit,
            )),
            (.., digits) => self.each(value, |number| round_decimal(number, digits.unwrap_or(0))),
        }
    }

    pub(super) fn extreme(&mut self, greatest: bool, arguments: &Arguments) -> Result<Value> {
        let items = match &arguments.positional[..] {
            [all] => self.items(all)?,
            several => several.into(),
        };
        let default = arguments
            .named
            .iter()
            .find(|(name, _)| name == "default")
            .map(|(_, value)| value);
        if arguments.named.len() > usize::from(default.is_some()) {
            return fail("`min` and `max` take no named argument but `default`");
        }
        let first = items
            .first()
            .or(default)
            .ok_or_else(|| Error::new("there is nothing to take the least or greatest of"))?;
        let better = |best, item| {
            Ok(
                if if greatest {
                    self.less(best, item)?
                } else {
                    self.less(item, best)?
                } {
                    item
                } else {
                    best
                },
            )
        };
        items.iter().skip(1).try_fold(first, better).cloned()
    }

    /// By insertion, since a comparison can fail or contradict another, which the standard sort does not allow for.
    pub(super) fn sorted(&mut self, items: &Value, reverse: bool) -> Result<Value> {
        let mut sorted: Vec<Value> = Vec::new();
        for item in self.items(items)?.iter() {
            let (mut low, mut high) = (0, sorted.len());
            while low < high {
                let middle = low.midpoint(high);
                if self.less(item, &sorted[middle])? {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            self.spend_steps((sorted.len() - low) / 16)?;
            sorted.insert(low, item.clone());
        }
        if reverse {
            sorted.reverse();
        }
        self.list(sorted)
    }

    fn range(&mut self, arguments: &Arguments) -> Result<Value> {
        let [first, second, step] = arguments.bind(["start", "stop", "step"])?;
        let (first, step) = (
            i128::from(required(first)?.whole()?),
            i128::from(step.map_or(Ok(1), Value::whole)?),
        );
        let (start, stop) = second.map_or(Ok((0, first)), |stop| {
            stop.whole().map(|stop| (first, stop.into()))
        })?;
        let count = (stop - start + step - step.signum())
            .checked_div(step)
            .ok_or_else(|| Error::new("a range's step cannot be zero"))?
            .max(0);
        self.spend_on_items(usize::try_from(count).unwrap_or(usize::MAX))?;
        Ok(Value::List(
            (0..count)
                .map(|k| Value::Int((start + k * step) as i64))
                .collect(),
        ))
    }

    /// `mean`, `median` and `std`: of Data over a scope, or of plain numbers.
    fn statistic(&mut self, name: &str, arguments: &Arguments) -> Result<Value> {
        let (first, rest) = arguments
            .positional
            .split_first()
            .ok_or_else(|| Error::new("an argument is missing"))?;
        if let Value::Array(_) = first {
            return self.method(
                first,
                name,
                &Arguments {
                    positional: rest.to_vec(),
                    named: arguments.named.clone(),
                },
            );
        }
        let numbers = if rest.is_empty() {
            self.items(first)?
        } else {
            arguments.positional[..].into()
        };
        let numbers = Array {
            form: Form::Vector,
            ..Array::vector(numbers.iter().map(Value::float).collect::<Result<_>>()?)
        };
        numbers
            .reduce(Reduction::named(name).unwrap_or(Reduction::Mean), "all")?
            .item()
    }
}

fn quantity(arguments: &Arguments) -> Result<Value> {
    let [value, unit] = arguments.bind(["value", "unit"])?;
    match (required(value)?, unit.map(Value::text).transpose()?) {
        (Value::Str(text), unit) => parse_quantity(&format!("{text} {}", unit.unwrap_or_default())),
        (Value::Array(array), Some(unit)) => Ok(Array {
            unit: Some(Unit::parse(unit)?),
            ..(**array).clone().numeric()
        }
        .into()),
        (value, Some(unit)) if let Some((number, None)) = value.scalar() => {
            Ok(Value::Quantity(number, Unit::parse(unit)?))
        }
        (value, Some(unit)) => Ok(Value::Quantity(
            Number::Float(value.float()?),
            Unit::parse(unit)?,
        )),
        _ => fail("a quantity needs a unit, as in quantity('2 GB') or quantity(2, 'GB')"),
    }
}
