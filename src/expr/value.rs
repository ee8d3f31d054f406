//! What an expression can be.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Array, Element, Form, Result, Unit, fail};
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i64),
    Float(f64),
}

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    None,
    /// Jinja's value of a missing name.
    Undefined,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Text),
    Quantity(Number, Unit),
    List(Arc<[Value]>),
    Tuple(Arc<[Value]>),
    /// Its keys can be read as attributes too.
    Dict(Arc<IndexMap<Text, Value>>),
    Array(Arc<Array>),
    /// Start, stop and step, inside a subscript.
    Slice(Arc<[Option<i64>; 3]>),
    /// Such as `job`. The host gives its fields when they are asked for.
    Object(&'static str),
    Function(&'static str),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }
}

impl Value {
    pub fn seconds(seconds: i64) -> Self {
        Self::Quantity(Number::Int(seconds), Unit::SECOND)
    }

    pub fn dict<K: Into<Text>>(pairs: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Dict(Arc::new(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        ))
    }

    pub fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::None,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => number.as_i64().map_or_else(
                || Self::Float(number.as_f64().unwrap_or(f64::NAN)),
                Self::Int,
            ),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(items.iter().map(Self::from_json).collect()),
            Json::Object(pairs) => Self::dict(
                pairs
                    .iter()
                    .map(|(key, value)| (key.as_str(), Self::from_json(value))),
            ),
        }
    }

    pub(super) fn number(number: Number, unit: Option<Unit>) -> Self {
        match (number, unit) {
            (number, Some(unit)) => Self::Quantity(number, unit),
            (Number::Int(number), None) => Self::Int(number),
            (Number::Float(number), None) => Self::Float(number),
        }
    }

    /// A number with its unit, if this is one.
    #[inline]
    pub(super) fn scalar(&self) -> Option<(Number, Option<Unit>)> {
        Some(match *self {
            Self::Bool(truth) => (Number::Int(truth.into()), None),
            Self::Int(number) => (Number::Int(number), None),
            Self::Float(number) => (Number::Float(number), None),
            Self::Quantity(number, unit) => (number, Some(unit)),
            _ => return None,
        })
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Undefined => "undefined",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Quantity(..) => "quantity",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Array(array) if array.form == Form::Data => "data",
            Self::Array(array) if array.unit.is_some() => "quantity",
            Self::Array(_) => "array",
            Self::Slice(_) => "slice",
            Self::Object(_) => "object",
            Self::Function(_) => "function",
        }
    }

    pub fn truth(&self) -> Result<bool> {
        Ok(match self {
            Self::Bool(truth) => *truth,
            Self::None | Self::Undefined => false,
            Self::Str(text) => !text.is_empty(),
            Self::List(items) | Self::Tuple(items) => !items.is_empty(),
            Self::Dict(pairs) => !pairs.is_empty(),
            Self::Array(array) => array.item()?.truth()?,
            other => other
                .scalar()
                .is_none_or(|(number, _)| number.float() != 0.0),
        })
    }

    /// As a rule's output or requirement must be: one truth value.
    pub fn verdict(&self) -> Result<bool> {
        match self {
            Self::Bool(truth) => Ok(*truth),
            Self::List(items) if let [Self::Bool(truth)] = **items => Ok(truth),
            Self::Array(array) if array.form == Form::Data || array.unit.is_none() => self.truth(),
            other => fail(format!(
                "expected one truth value, found {}",
                other.type_name()
            )),
        }
    }

    /// Python's `float(x)`: a quantity must have no dimension.
    pub fn float(&self) -> Result<f64> {
        match (self, self.scalar()) {
            (_, Some((number, unit))) => Ok(unit
                .unwrap_or_default()
                .to(Unit::DIMENSIONLESS)?
                .apply(number.float())),
            (Self::Array(array), _) => array.item()?.float(),
            (Self::Str(text), _) if let Ok(number) = text.trim().parse() => Ok(number),
            _ => fail(format!("expected a number, found {}", self.type_name())),
        }
    }

    /// The number to store for a rule: in the value's own unit, once units of one dimension have cancelled.
    pub fn magnitude(&self) -> Result<f64> {
        let (number, unit) = match self {
            Self::Array(array) if array.element != Element::Bool => {
                (array.only()?, array.unit.unwrap_or_default())
            }
            Self::Quantity(number, unit) if !unit.is_dimensionless() => (number.float(), *unit),
            other => return other.float(),
        };
        Ok(unit.to(unit.cancelled())?.apply(number))
    }

    /// An index or a count. Parameter files give these as floats such as `11.0`.
    pub(super) fn whole(&self) -> Result<i64> {
        match self {
            Self::Int(number) => Ok(*number),
            Self::Str(_) => fail("expected a whole number, found str"),
            other => match other.float()? {
                number if number.fract() == 0.0 => Ok(number as i64),
                number => fail(format!("{number} is not a whole number")),
            },
        }
    }

    pub(super) fn text(&self) -> Result<&str> {
        if let Self::Str(text) = self {
            Ok(text)
        } else {
            fail(format!("expected a string, found {}", self.type_name()))
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}
