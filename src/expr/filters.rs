//! Jinja's filters and tests.

use super::eval::{Arguments, required};
use super::syntax::{Binary, Comparison};
use super::{Env, Result, Value, builtins, fail, format, index};

pub const FILTERS: &[&str] = &[
    "abs",
    "capitalize",
    "count",
    "d",
    "default",
    "e",
    "escape",
    "first",
    "float",
    "format",
    "int",
    "items",
    "join",
    "last",
    "length",
    "list",
    "lower",
    "map",
    "max",
    "min",
    "reject",
    "replace",
    "reverse",
    "round",
    "safe",
    "select",
    "sort",
    "string",
    "sum",
    "title",
    "trim",
    "truncate",
    "unique",
    "upper",
];

pub const TESTS: &[&str] = &[
    "defined",
    "undefined",
    "none",
    "true",
    "false",
    "boolean",
    "number",
    "integer",
    "float",
    "string",
    "mapping",
    "sequence",
    "iterable",
    "even",
    "odd",
    "divisibleby",
    "in",
    "eq",
    "equalto",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "lessthan",
    "greaterthan",
];

impl Env<'_> {
    pub(super) fn filter(
        &mut self,
        name: &str,
        value: Value,
        arguments: &Arguments,
    ) -> Result<Value> {
        let alone = |value| Arguments {
            positional: vec![value],
            named: Vec::new(),
        };
        let flag = |value: Option<&Value>| value.map_or(Ok(false), Value::truth);
        match name {
            "safe" => Ok(value),
            "default" | "d" => {
                let [default, if_false] = arguments.bind(["default_value", "boolean"])?;
                let replaced =
                    matches!(value, Value::Undefined) || (flag(if_false)? && !value.truth()?);
                Ok(if replaced {
                    default.cloned().unwrap_or_else(|| "".into())
                } else {
                    value
                })
            }
            "format" => self.string(format::printf(&value.to_string(), &arguments.positional)?),
            "round" => {
                let [digits, method] = arguments.bind(["precision", "method"])?;
                let digits = digits.map_or(Ok(0), Value::whole)?;
                let scale = 10_f64.powi(digits.clamp(-300, 300) as i32);
                match method.map_or(Ok("common"), Value::text)? {
                    "ceil" => Ok(Value::Float((value.float()? * scale).ceil() / scale)),
                    "floor" => Ok(Value::Float((value.float()? * scale).floor() / scale)),
                    _ => self.round(&value, Some(digits)),
                }
            }
            "int" | "float" => {
                let default = arguments.bind(["default"])?[0].cloned();
                let result = if name == "int" {
                    builtins::int(&value).or_else(|_| builtins::int(&Value::Float(value.float()?)))
                } else {
                    value.float().map(Value::Float)
                };
                // Jinja gives 0 for whatever fails. That is kept for text, and not for a quantity, where it would hide a mistake.
                let zero =
                    matches!(value, Value::Str(_) | Value::None).then_some(if name == "int" {
                        Value::Int(0)
                    } else {
                        Value::Float(0.0)
                    });
                result.or_else(|error| default.or(zero).ok_or(error))
            }
            "abs" | "list" | "sum" | "min" | "max" => self.builtin(name, &alone(value)),
            "length" | "count" => self.builtin("len", &alone(value)),
            "string" => self.string(value.to_string()),
            "items" => self.method(&value, name, arguments),
            "upper" | "lower" | "title" | "capitalize" | "replace" => {
                self.string_method(&value.to_string(), name, arguments)
            }
            "trim" => self.string_method(&value.to_string(), "strip", arguments),
            "escape" | "e" => self.string(minijinja::HtmlEscape(&value.to_string()).to_string()),
            "truncate" => {
                let (text, most) = (
                    value.to_string(),
                    arguments.bind(["length", "killwords"])?[0]
                        .map_or(Ok(255), Value::whole)?
                        .max(3) as usize,
                );
                let head: String = text.chars().take(most - 3).collect();
                let head = if flag(arguments.positional.get(1))? {
                    &head
                } else {
                    head.rsplit_once(' ')
                        .map_or(head.as_str(), |(words, _)| words)
                };
                self.string(if text.chars().count() <= most.saturating_add(5) {
                    text
                } else {
                    format!("{head}...")
                })
            }
            "join" => {
                let separator = arguments.bind(["d"])?[0]
                    .map(Value::to_string)
                    .unwrap_or_default();
                self.string_method(&separator, "join", &alone(value))
            }
            "first" | "last" => Ok(index::index(
                &value,
                &Value::Int(if name == "first" { 0 } else { -1 }),
            )
            .unwrap_or(Value::Undefined)),
            "reverse" => index::index(&value, &Value::Slice([None, None, Some(-1)].into())),
            "sort" => self.sorted(&value, flag(arguments.bind(["reverse"])?[0])?),
            _ => self.filter_items(name, &value, arguments),
        }
    }

    fn filter_items(&mut self, name: &str, value: &Value, arguments: &Arguments) -> Result<Value> {
        let inner = arguments.positional.first().map(Value::text).transpose()?;
        let rest = Arguments {
            positional: arguments.positional.iter().skip(1).cloned().collect(),
            named: Vec::new(),
        };
        let mut kept = Vec::new();
        for item in self.items(value)?.iter() {
            match (name, inner) {
                ("map", Some(filter)) => kept.push(self.filter(filter, item.clone(), &rest)?),
                ("map", None) => kept.push(
                    self.attribute(item, required(arguments.bind(["attribute"])?[0])?.text()?)
                        .unwrap_or(Value::Undefined),
                ),
                ("select" | "reject", test) => {
                    let holds =
                        test.map_or_else(|| item.truth(), |test| self.test(test, item, &rest))?;
                    kept.extend((holds == (name == "select")).then(|| item.clone()));
                }
                ("unique", _)
                    if kept.iter().try_fold(false, |seen, other| {
                        self.equal(item, other).map(|same| seen || same)
                    })? => {}
                ("unique", _) => kept.push(item.clone()),
                _ => return fail(format!("unknown filter `{name}`")),
            }
        }
        self.list(kept)
    }

    pub(super) fn test(
        &mut self,
        name: &str,
        value: &Value,
        arguments: &Arguments,
    ) -> Result<bool> {
        let other = || required(arguments.positional.first());
        let comparison = match name {
            "defined" | "undefined" => {
                return Ok(matches!(value, Value::Undefined) == (name == "undefined"));
            }
            "none" => return Ok(matches!(value, Value::None)),
            "true" | "false" => {
                return Ok(matches!(value, Value::Bool(truth) if *truth == (name == "true")));
            }
            "boolean" => return Ok(matches!(value, Value::Bool(_))),
            "number" => {
                return Ok(matches!(
                    value,
                    Value::Bool(_) | Value::Int(_) | Value::Float(_)
                ));
            }
            "integer" => return Ok(matches!(value, Value::Int(_))),
            "float" => return Ok(matches!(value, Value::Float(_))),
            "string" => return Ok(matches!(value, Value::Str(_))),
            "mapping" => return Ok(matches!(value, Value::Dict(_))),
            "sequence" | "iterable" => return Ok(builtins::length(value).is_ok()),
            "even" | "odd" => {
                return Ok(self
                    .binary(Binary::Modulo, value, &Value::Int(2))?
                    .truth()?
                    == (name == "odd"));
            }
            "divisibleby" => return Ok(!self.binary(Binary::Modulo, value, other()?)?.truth()?),
            "in" => Comparison::In,
            "eq" | "equalto" => Comparison::Equal,
            "ne" => Comparison::NotEqual,
            "lt" | "lessthan" => Comparison::Less,
            "le" => Comparison::LessOrEqual,
            "gt" | "greaterthan" => Comparison::Greater,
            "ge" => Comparison::GreaterOrEqual,
            _ => return fail(format!("unknown test `{name}`")),
        };
        self.compare(comparison, value, other()?)?.truth()
    }
}
