//! Attributes and methods of values.

use std::sync::Arc;

use super::eval::{Arguments, required};
use super::reduce::Reduction;
use super::syntax::Binary;
use super::{Array, Env, Error, Form, Number, Result, Unit, Value, fail, format};
use crate::metrics::Scope;

/// Every method that any value has.
pub const METHODS: &[&str] = &[
    "mean",
    "sum",
    "min",
    "max",
    "median",
    "std",
    "var",
    "quantile",
    "any",
    "all",
    "slope",
    "diff",
    "to",
    "m_as",
    "sqrt",
    "item",
    "tolist",
    "flatten",
    "measured",
    "startswith",
    "endswith",
    "lower",
    "upper",
    "strip",
    "lstrip",
    "rstrip",
    "title",
    "capitalize",
    "split",
    "join",
    "replace",
    "format",
    "find",
    "count",
    "isdigit",
    "get",
    "keys",
    "values",
    "items",
    "index",
];

/// The attributes of a metric.
pub const ATTRIBUTES: &[&str] = &[
    "shape",
    "scope",
    "array",
    "size",
    "magnitude",
    "m",
    "units",
    "coverage",
    "limits",
    "whole_node",
];

pub fn no_member(owner: &Value, name: &str) -> Error {
    if let Value::Object(object) = owner {
        return Error::new(format!(
            "`{object}` has no `{name}` for this job\nhelp: ask first, with hasattr({object}, '{name}')"
        ))
        .lacking(object, name);
    }
    let others = METHODS
        .iter()
        .chain(ATTRIBUTES)
        .copied()
        .filter(|known| *known != name);
    Error::new(format!(
        "{} has no `{name}`{}",
        owner.type_name(),
        crate::text::suggestion(name, others)
    ))
}

pub fn title_case(text: &str, each_word: bool) -> String {
    let mut starts_word = true;
    let change = |c: char| {
        let changed: String = if starts_word {
            c.to_uppercase().collect()
        } else {
            c.to_lowercase().collect()
        };
        starts_word = each_word && !c.is_alphabetic();
        changed
    };
    text.chars().map(change).collect()
}

impl Env<'_> {
    pub(super) fn attribute(&self, owner: &Value, name: &str) -> Option<Value> {
        Some(match (owner, name) {
            (Value::Object(object), _) => return self.host.field(object, name),
            (Value::Dict(pairs), _) => pairs.get(name)?.clone(),
            (Value::Quantity(number, _), "magnitude" | "m") => Value::number(*number, None),
            (Value::Quantity(_, unit), "units" | "u") => unit.to_string().as_str().into(),
            (Value::Array(array), _) => match name {
                "shape" => Value::Tuple(
                    array
                        .shape()
                        .into_iter()
                        .map(|length| Value::Int(length as i64))
                        .collect(),
                ),
                "size" => Value::Int(array.size() as i64),
                "scope" if array.form == Form::Data => array.scope_name().into(),
                "array" if array.form == Form::Data => Array {
                    form: Form::Matrix,
                    origin: None,
                    ..(**array).clone()
                }
                .into(),
                "magnitude" | "m" if array.form != Form::Data => Array {
                    unit: None,
                    ..(**array).clone()
                }
                .into(),
                "units" | "u" => array.unit?.to_string().as_str().into(),
                _ => array.origin.as_ref()?.0.attribute(name)?,
            },
            _ => return None,
        })
    }

    pub(super) fn method(
        &mut self,
        owner: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        let only = || required(arguments.bind(["x"])?[0]);
        match (owner, name) {
            (Value::Array(array), _) => self.array_method(array, name, arguments),
            (Value::Str(text), _) => self.string_method(text, name, arguments),
            (Value::Quantity(number, from), "to" | "m_as") => {
                let to = Unit::parse(only()?.text()?)?;
                let number = if *from == to {
                    *number
                } else {
                    Number::Float(from.to(to)?.apply(number.float()))
                };
                Ok(Value::number(number, (name == "to").then_some(to)))
            }
            // numpy's scalars have these, and a reduction of a plain array gives such a scalar.
            (_, "any" | "all") if owner.scalar().is_some() => owner.truth().map(Value::Bool),
            (_, "item" | "sum" | "mean" | "min" | "max") if owner.scalar().is_some() => {
                Ok(owner.clone())
            }
            (Value::Dict(pairs), "get") => {
                let [key, default] = arguments.bind(["key", "default"])?;
                Ok(pairs
                    .get(required(key)?.to_string().as_str())
                    .or(default)
                    .cloned()
                    .unwrap_or_default())
            }
            (Value::Dict(_), "keys") => self.items(owner).map(Value::List),
            (Value::Dict(pairs), "values") => self.list(pairs.values().cloned().collect()),
            (Value::Dict(pairs), "items") => self.list(
                pairs
                    .iter()
                    .map(|(key, value)| {
                        Value::Tuple([Value::Str(key.clone()), value.clone()].into())
                    })
                    .collect(),
            ),
            (Value::List(items) | Value::Tuple(items), "count" | "index") => {
                let equal = items
                    .iter()
                    .map(|item| self.equal(item, only()?))
                    .collect::<Result<Vec<_>>>()?;
                let found = if name == "count" {
                    Some(equal.iter().filter(|&&same| same).count())
                } else {
                    equal.iter().position(|&same| same)
                };
                found
                    .map(|found| Value::Int(found as i64))
                    .ok_or_else(|| Error::new("the value is not in the list"))
            }
            _ => Err(no_member(owner, name)),
        }
    }

    fn array_method(
        &mut self,
        array: &Arc<Array>,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        let owner = || Value::Array(Arc::clone(array));
        let flat = || Array {
            form: Form::Vector,
            ..array.with_values((0..array.rows).flat_map(|row| array.row(row)).collect(), 1)
        };
        self.spend_steps(array.size() / 16)?;
        let result = match name {
            _ if let Some(how) = Reduction::named(name) => {
                return self.reduction(array, how, name == "quantile", arguments);
            }
            "item" => return array.item(),
            "sqrt" => return self.binary(Binary::Power, &owner(), &Value::Float(0.5)),
            "diff" => {
                let (later, earlier) = (
                    array.slice_rows([Some(1), None, None])?,
                    array.slice_rows([None, Some(-1), None])?,
                );
                return self.binary(Binary::Subtract, &later.into(), &earlier.into());
            }
            "slope" if arguments.bind(["scope"])?[0].map_or(Ok("time"), Value::text)? == "time" => {
                array.slope()?
            }
            "slope" => return fail("slope needs the scope 'time'"),
            "to" => array.to(Unit::parse(
                required(arguments.bind(["unit"])?[0])?.text()?,
            )?)?,
            "flatten" if array.form != Form::Data => flat(),
            "tolist" if array.form == Form::Vector => return self.items(&owner()).map(Value::List),
            "tolist" if array.form == Form::Matrix => {
                let rows = self
                    .items(&owner())?
                    .iter()
                    .map(|row| self.items(row).map(Value::List))
                    .collect::<Result<_>>()?;
                return self.list(rows);
            }
            "measured"
                if let Some((origin, _)) = array
                    .origin
                    .as_ref()
                    .filter(|(_, slices)| slices.is_empty()) =>
            {
                let scope = arguments.bind(["scope"])?[0].map(|name| {
                    Scope::parse(name.text()?).ok_or_else(|| {
                        Error::new(format!("`{name}` is not a scope of the topology"))
                    })
                });
                return Ok(origin
                    .measured(scope.transpose()?)
                    .map_or(Value::None, Value::from));
            }
            _ => return Err(no_member(&owner(), name)),
        };
        self.spend_on_array(result.size()).map(|()| result.into())
    }

    fn reduction(
        &mut self,
        array: &Array,
        mut how: Reduction,
        takes_q: bool,
        arguments: &Arguments,
    ) -> Result<Value> {
        let [scope, axis] = if takes_q {
            let [q, scope] = arguments.bind(["q", "scope"])?;
            how = Reduction::Quantile(
                Some(required(q)?.float()?)
                    .filter(|q| (0.0..=1.0).contains(q))
                    .ok_or_else(|| Error::new("q must be between 0 and 1"))?,
            );
            [scope, None]
        } else {
            arguments.bind(["scope", "axis"])?
        };
        if array.form == Form::Data && axis.is_none() {
            let result = array.reduce(how, scope.map_or(Ok("all"), Value::text)?)?;
            // A result that is a view of its input costs nothing.
            let size = if Arc::ptr_eq(&result.values, &array.values) {
                result.width()
            } else {
                result.size()
            };
            return self.spend_on_array(size).map(|()| result.into());
        }
        match (array.form, scope.or(axis).map(Value::whole).transpose()?) {
            (Form::Vector, _) | (Form::Matrix, None) => array.reduce(how, "all")?.item(),
            (Form::Matrix, Some(axis @ 0..=1)) => {
                let result = array.reduce(how, if axis == 0 { "time" } else { "job" })?;
                Ok(Array {
                    form: Form::Vector,
                    ..result.with_values(result.all_series().flatten().copied().collect(), 1)
                }
                .into())
            }
            _ => fail(
                "Data is reduced by scope, as in `.mean('time')`, and a plain array by axis 0 or 1",
            ),
        }
    }

    pub(super) fn string_method(
        &mut self,
        text: &str,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        self.spend_steps(text.len() / 16)?;
        if name == "format" {
            return self.string(format::braces(text, arguments)?);
        }
        let [first, second] = arguments.bind(["sep", "maxsplit"])?;
        let part = || required(first)?.text();
        let strips = first
            .filter(|_| name.ends_with("strip"))
            .map(Value::text)
            .transpose()?;
        let stripped = |c: char| strips.map_or(c.is_whitespace(), |set| set.contains(c));
        let changed = match name {
            "startswith" | "endswith" => {
                let choices = if let Some(Value::Tuple(several)) = first {
                    &several[..]
                } else {
                    std::slice::from_ref(required(first)?)
                };
                let fits = |choice: &Value| {
                    choice.text().map(|part| {
                        if name == "startswith" {
                            text.starts_with(part)
                        } else {
                            text.ends_with(part)
                        }
                    })
                };
                return choices
                    .iter()
                    .try_fold(false, |found, choice| Ok(found || fits(choice)?))
                    .map(Value::Bool);
            }
            "find" => {
                return Ok(Value::Int(
                    text.find(part()?)
                        .map_or(-1, |at| text[..at].chars().count() as i64),
                ));
            }
            "count" => return Ok(Value::Int(text.matches(part()?).count() as i64)),
            "isdigit" => {
                return Ok(
                    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).into(),
                );
            }
            "split" => {
                self.spend_on_items(text.len() / 2)?;
                let most = second
                    .map(Value::whole)
                    .transpose()?
                    .and_then(|splits| usize::try_from(splits).ok())
                    .map_or(usize::MAX, |splits| splits + 1);
                return self.list(if first.is_none() {
                    text.split_whitespace().map(Value::from).collect()
                } else {
                    text.splitn(most, part()?).map(Value::from).collect()
                });
            }
            "lower" => text.to_lowercase(),
            "upper" => text.to_uppercase(),
            "title" | "capitalize" => title_case(text, name == "title"),
            "strip" => text.trim_matches(stripped).to_owned(),
            "lstrip" => text.trim_start_matches(stripped).to_owned(),
            "rstrip" => text.trim_end_matches(stripped).to_owned(),
            "replace" => {
                let new = required(second)?.text()?;
                self.spend_bytes(text.matches(part()?).count().saturating_mul(new.len()))?;
                text.replace(part()?, new)
            }
            "join" => {
                let items = self.items(required(first)?)?;
                self.spend_bytes(items.len().saturating_mul(text.len()))?;
                items
                    .iter()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(text)
            }
            _ => return Err(no_member(&text.into(), name)),
        };
        self.string(changed)
    }
}
