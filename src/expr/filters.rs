//! Jinja's filters and tests.

use super::arguments::{Arguments, is_set, required};
use super::error::{Result, fail};
use super::number::to_integer;
use super::syntax::{Binary, Comparison};
use super::{Env, Value, format, index};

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
        let alone = |value| Arguments::by_position(vec![value]);
        let item_at = |at| index::index(&value, &Value::Int(at)).unwrap_or(Value::Undefined);
        match name {
            "safe" => Ok(value),
            "default" | "d" => default(value, arguments),
            "format" => self.string(format::printf(&value.to_string(), &arguments.positional)?),
            "round" => self.round_filter(&value, arguments),
            "int" => {
                let whole = value.int().or_else(|_| to_integer(value.float()?));
                or_default(whole.map(Value::Int), &value, arguments, Value::Int(0))
            }
            "float" => or_default(
                value.float().map(Value::Float),
                &value,
                arguments,
                Value::Float(0.0),
            ),
            "abs" | "list" | "sum" | "min" | "max" => self.builtin(name, &alone(value)),
            "length" | "count" => self.builtin("len", &alone(value)),
            "string" => self.string(value.to_string()),
            "items" => self.method(&value, name, arguments),
            "upper" | "lower" | "title" | "capitalize" | "replace" => {
                self.string_method(&value.to_string(), name, arguments)
            }
            "trim" => self.string_method(&value.to_string(), "strip", arguments),
            "escape" | "e" => self.string(minijinja::HtmlEscape(&value.to_string()).to_string()),
            "truncate" => self.string(truncate(value.to_string(), arguments)?),
            "join" => {
                let separator = arguments.optional("d")?.map(Value::to_string);
                self.string_method(&separator.unwrap_or_default(), "join", &alone(value))
            }
            "first" => Ok(item_at(0)),
            "last" => Ok(item_at(-1)),
            "reverse" => index::index(&value, &Value::Slice([None, None, Some(-1)].into())),
            "sort" => self.sorted(&value, is_set(arguments.optional("reverse")?)?),
            _ => self.filter_items(name, &value, arguments),
        }
    }

    fn round_filter(&mut self, value: &Value, arguments: &Arguments) -> Result<Value> {
        let [digits, method] = arguments.bind(["precision", "method"])?;
        let digits = digits.map_or(Ok(0), Value::whole)?;
        let scale = 10_f64.powi(digits.clamp(-300, 300) as i32);
        match method.map_or(Ok("common"), Value::text)? {
            "ceil" => Ok(Value::Float((value.float()? * scale).ceil() / scale)),
            "floor" => Ok(Value::Float((value.float()? * scale).floor() / scale)),
            _ => self.round(value, Some(digits)),
        }
    }

    fn filter_items(&mut self, name: &str, value: &Value, arguments: &Arguments) -> Result<Value> {
        let inner_name = arguments.positional.first().map(Value::text).transpose()?;
        let inner_arguments =
            Arguments::by_position(arguments.positional.iter().skip(1).cloned().collect());
        let mut kept = Vec::new();
        for item in self.items(value)?.iter() {
            let result = match (name, inner_name) {
                ("map", Some(filter)) => self.filter(filter, item.clone(), &inner_arguments)?,
                ("map", None) => {
                    let attribute = arguments.single("attribute")?.text()?;
                    self.attribute(item, attribute).unwrap_or(Value::Undefined)
                }
                ("select", test) if !self.passes(test, item, &inner_arguments)? => continue,
                ("reject", test) if self.passes(test, item, &inner_arguments)? => continue,
                ("unique", _) if self.is_among(item, &kept)? => continue,
                ("select" | "reject" | "unique", _) => item.clone(),
                _ => return fail(format!("unknown filter `{name}`")),
            };
            kept.push(result);
        }
        self.list(kept)
    }

    /// Without a test, whether the item is true.
    fn passes(&mut self, test: Option<&str>, item: &Value, arguments: &Arguments) -> Result<bool> {
        match test {
            Some(test) => self.test(test, item, arguments),
            None => item.truth(),
        }
    }

    pub(super) fn test(
        &mut self,
        name: &str,
        value: &Value,
        arguments: &Arguments,
    ) -> Result<bool> {
        if let Some(holds) = test_type(name, value) {
            return Ok(holds);
        }
        let other = || required(arguments.positional.first());
        let comparison = match name {
            "even" => return self.is_divisible(value, &Value::Int(2)),
            "odd" => return Ok(!self.is_divisible(value, &Value::Int(2))?),
            "divisibleby" => return self.is_divisible(value, other()?),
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

    fn is_divisible(&mut self, value: &Value, divisor: &Value) -> Result<bool> {
        let remainder = self.binary(Binary::Modulo, value, divisor)?;
        Ok(!remainder.truth()?)
    }
}

/// `None` if the test asks for something other than a type.
fn test_type(name: &str, value: &Value) -> Option<bool> {
    Some(match name {
        "defined" => !matches!(value, Value::Undefined),
        "undefined" => matches!(value, Value::Undefined),
        "none" => matches!(value, Value::None),
        "true" => matches!(value, Value::Bool(true)),
        "false" => matches!(value, Value::Bool(false)),
        "boolean" => matches!(value, Value::Bool(_)),
        "number" => matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_)),
        "integer" => matches!(value, Value::Int(_)),
        "float" => matches!(value, Value::Float(_)),
        "string" => matches!(value, Value::Str(_)),
        "mapping" => matches!(value, Value::Dict(_)),
        "sequence" | "iterable" => value.length().is_ok(),
        _ => return None,
    })
}

fn default(value: Value, arguments: &Arguments) -> Result<Value> {
    let [default, also_if_false] = arguments.bind(["default_value", "boolean"])?;
    let is_missing =
        matches!(value, Value::Undefined) || (is_set(also_if_false)? && !value.truth()?);
    if !is_missing {
        return Ok(value);
    }
    Ok(default.cloned().unwrap_or_else(|| "".into()))
}

/// Jinja gives 0 for whatever is no number. That is kept for text, and not for a quantity, where it would hide a mistake.
fn or_default(
    number: Result<Value>,
    value: &Value,
    arguments: &Arguments,
    zero: Value,
) -> Result<Value> {
    match (number, arguments.optional("default")?) {
        (Ok(number), _) => Ok(number),
        (Err(_), Some(default)) => Ok(default.clone()),
        (Err(_), None) if matches!(value, Value::Str(_) | Value::None) => Ok(zero),
        (Err(error), None) => Err(error),
    }
}

fn truncate(text: String, arguments: &Arguments) -> Result<String> {
    const ELLIPSIS: &str = "...";
    /// Jinja leaves a text alone that is only this much too long.
    const LEEWAY: usize = 5;
    let [length, cuts_words] = arguments.bind(["length", "killwords"])?;
    let length = length
        .map_or(Ok(255), Value::whole)?
        .max(ELLIPSIS.len() as i64) as usize;
    if text.chars().count() <= length.saturating_add(LEEWAY) {
        return Ok(text);
    }
    let mut head: String = text.chars().take(length - ELLIPSIS.len()).collect();
    if !is_set(cuts_words)?
        && let Some(last_space) = head.rfind(' ')
    {
        head.truncate(last_space);
    }
    Ok(head + ELLIPSIS)
}
