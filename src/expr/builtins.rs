//! The functions that an expression can call.

use std::sync::Arc;

use super::arguments::{Arguments, is_set, required};
use super::error::{Result, fail};
use super::members::no_member;
use super::number::to_integer;
use super::reduce::Reduction;
use super::syntax::Binary;
use super::{Array, Env, Number, Unit, Value};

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

pub fn builtin(name: &str) -> Option<Value> {
    BUILTINS
        .iter()
        .find(|&&known| known == name)
        .map(|name| Value::Function(name))
}

/// Python's rounding: to even, on the exact decimal value.
fn round_decimal(number: f64, digits: i64) -> f64 {
    if let Ok(decimals) = usize::try_from(digits.min(340)) {
        return format!("{number:.decimals$}").parse().unwrap_or(number);
    }
    let step = 10_f64.powi(-digits.max(-300) as i32);
    (number / step).round_ties_even() * step
}

#[derive(Clone, Copy)]
enum Extreme {
    Least,
    Greatest,
}

impl Env<'_> {
    pub(super) fn builtin(&mut self, name: &str, arguments: &Arguments) -> Result<Value> {
        let only = || arguments.single("x");
        match name {
            "abs" => self.each(only()?, f64::abs),
            "ceil" => to_integer(only()?.float()?.ceil()).map(Value::Int),
            "floor" => to_integer(only()?.float()?.floor()).map(Value::Int),
            "sqrt" => self.binary(Binary::Power, only()?, &Value::Float(0.5)),
            "bool" => only()?.truth().map(Value::Bool),
            "float" => only()?.float().map(Value::Float),
            "int" => only()?.int().map(Value::Int),
            "len" => Ok(Value::Int(only()?.length()? as i64)),
            "str" => self.string(only()?.to_string()),
            "list" => self.items(only()?).map(Value::List),
            "tuple" => self.items(only()?).map(Value::Tuple),
            "all" => Ok(Value::Bool(!self.truths(only()?)?.contains(&false))),
            "any" => Ok(Value::Bool(self.truths(only()?)?.contains(&true))),
            "round" => {
                let [value, digits] = arguments.bind(["number", "ndigits"])?;
                self.round(required(value)?, digits.map(Value::whole).transpose()?)
            }
            "sum" => self.sum(arguments),
            "min" => self.extreme(Extreme::Least, arguments),
            "max" => self.extreme(Extreme::Greatest, arguments),
            "sorted" => {
                let [items, reverse] = arguments.bind(["iterable", "reverse"])?;
                self.sorted(required(items)?, is_set(reverse)?)
            }
            "range" => self.range(arguments),
            "zip" => {
                let lists = self.lists(arguments)?;
                self.list(zipped(&lists))
            }
            "enumerate" => self.enumerate(arguments),
            "hasattr" => {
                let [owner, field, _] = arguments.bind(["object", "name", "default"])?;
                let found = self.attribute(required(owner)?, required(field)?.text()?);
                Ok(Value::Bool(found.is_some()))
            }
            "getattr" => self.getattr(arguments),
            "quantity" => quantity(arguments),
            _ => self.statistic(name, arguments),
        }
    }

    fn truths(&mut self, items: &Value) -> Result<Vec<bool>> {
        self.items(items)?.iter().map(Value::truth).collect()
    }

    fn sum(&mut self, arguments: &Arguments) -> Result<Value> {
        let [items, start] = arguments.bind(["iterable", "start"])?;
        let mut sum = start.cloned().unwrap_or(Value::Int(0));
        for item in self.items(required(items)?)?.iter() {
            sum = self.binary(Binary::Add, &sum, item)?;
        }
        Ok(sum)
    }

    /// The items of each argument.
    fn lists(&mut self, arguments: &Arguments) -> Result<Vec<Arc<[Value]>>> {
        arguments
            .positional
            .iter()
            .map(|list| self.items(list))
            .collect()
    }

    fn enumerate(&mut self, arguments: &Arguments) -> Result<Value> {
        let mut lists = self.lists(arguments)?;
        let positions = 0..shortest_length(&lists) as i64;
        lists.insert(0, positions.map(Value::Int).collect());
        self.list(zipped(&lists))
    }

    fn getattr(&self, arguments: &Arguments) -> Result<Value> {
        let [owner, field, default] = arguments.bind(["object", "name", "default"])?;
        let owner = required(owner)?;
        let field = required(field)?.text()?;
        let found = self.attribute(owner, field).or(default.cloned());
        found.ok_or_else(|| no_member(owner, field))
    }

    /// Changes a number or each element, and keeps the unit.
    fn each(&mut self, value: &Value, change: impl Fn(f64) -> f64) -> Result<Value> {
        match (value, value.scalar()) {
            (Value::Array(array), _) => {
                self.spend_on_array(array.size())?;
                Ok(array.map(change).numeric().into())
            }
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

    fn extreme(&mut self, wanted: Extreme, arguments: &Arguments) -> Result<Value> {
        let items = match &arguments.positional[..] {
            [all] => self.items(all)?,
            several => several.into(),
        };
        let default = arguments.by_name("default");
        if arguments.named.len() > usize::from(default.is_some()) {
            return fail("`min` and `max` take no named argument but `default`");
        }
        let Some(mut best) = items.first().or(default) else {
            return fail("there is nothing to take the least or greatest of");
        };
        for item in items.iter().skip(1) {
            let is_better = match wanted {
                Extreme::Least => self.less(item, best)?,
                Extreme::Greatest => self.less(best, item)?,
            };
            if is_better {
                best = item;
            }
        }
        Ok(best.clone())
    }

    /// By insertion, since a comparison can fail or contradict another, which the standard sort does not allow for.
    pub(super) fn sorted(&mut self, items: &Value, reverse: bool) -> Result<Value> {
        let mut sorted: Vec<Value> = Vec::new();
        for item in self.items(items)?.iter() {
            let mut low = 0;
            let mut high = sorted.len();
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
        // Wider than the bounds, so that their difference cannot overflow.
        let first = i128::from(required(first)?.whole()?);
        let step = i128::from(step.map_or(Ok(1), Value::whole)?);
        let span = match second {
            Some(stop) => first..stop.whole()?.into(),
            None => 0..first,
        };
        if step == 0 {
            return fail("a range's step cannot be zero");
        }
        let count = ((span.end - span.start + step - step.signum()) / step).max(0);
        self.spend_on_items(usize::try_from(count).unwrap_or(usize::MAX))?;
        let item = |position| Value::Int((span.start + position * step) as i64);
        Ok(Value::List((0..count).map(item).collect()))
    }

    /// `mean`, `median` and `std`: of Data over a scope, or of plain numbers.
    fn statistic(&mut self, name: &str, arguments: &Arguments) -> Result<Value> {
        let first = required(arguments.positional.first())?;
        let rest = &arguments.positional[1..];
        if let Value::Array(_) = first {
            let of_method = Arguments {
                positional: rest.to_vec(),
                named: arguments.named.clone(),
            };
            return self.method(first, name, &of_method);
        }
        let items = if rest.is_empty() {
            self.items(first)?
        } else {
            arguments.positional[..].into()
        };
        let numbers = items.iter().map(Value::float).collect::<Result<_>>()?;
        let reduction = Reduction::named(name).unwrap_or(Reduction::Mean);
        Array::vector(numbers).reduce(reduction, "all")?.item()
    }
}

fn quantity(arguments: &Arguments) -> Result<Value> {
    let [value, unit] = arguments.bind(["value", "unit"])?;
    match (required(value)?, unit.map(Value::text).transpose()?) {
        (Value::Str(text), unit) => {
            Value::parse_quantity(&format!("{text} {}", unit.unwrap_or_default()))
        }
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

fn shortest_length(lists: &[Arc<[Value]>]) -> usize {
    lists.iter().map(|list| list.len()).min().unwrap_or(0)
}

fn zipped(lists: &[Arc<[Value]>]) -> Vec<Value> {
    let tuple = |at: usize| Value::Tuple(lists.iter().map(|list| list[at].clone()).collect());
    (0..shortest_length(lists)).map(tuple).collect()
}
