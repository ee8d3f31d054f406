//! What an expression can be: Python's values, pint's quantities, and arrays.
//!
//! An array is rows of time by series: prule's Data, or a plain array beside it. Each series is contiguous, and a metric
//! or a slice of one is a view into the job's buffer, never a copy.

use std::fmt::Debug;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Unit;
use super::error::{Result, fail};
use super::number::{Number, to_integer};
use super::units::Quantity;
use crate::metrics::{Place, Scope};
use crate::text::Text;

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
    Slice(Arc<Slice>),
    /// Such as `job`. The host gives its fields when they are asked for.
    Object(&'static str),
    Function(&'static str),
}

impl Value {
    pub fn seconds(seconds: i64) -> Self {
        Self::Quantity(Number::Int(seconds), Unit::SECOND)
    }

    /// From a pint expression such as `600 s`, `1.5 GB/s` or `2 * 3 kW h`.
    pub fn parse_quantity(text: &str) -> Result<Self> {
        let Quantity { number, unit } = Quantity::parse(text)?;
        Ok(Self::Quantity(number, unit))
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

    /// Python's `len(x)`.
    pub(super) fn length(&self) -> Result<usize> {
        match self {
            Self::Str(text) => Ok(text.chars().count()),
            Self::List(items) | Self::Tuple(items) => Ok(items.len()),
            Self::Dict(pairs) => Ok(pairs.len()),
            Self::Array(array) => Ok(array.shape()[0]),
            Self::Undefined => Ok(0),
            other => fail(format!(
                "{} has no length, and cannot be looped over",
                other.type_name()
            )),
        }
    }

    /// Python's `int(x)`.
    pub(super) fn int(&self) -> Result<i64> {
        match self {
            Self::Int(number) => Ok(*number),
            Self::Str(text) => text
                .trim()
                .parse()
                .or_else(|_| fail(format!("`{text}` is not a whole number"))),
            other => to_integer(other.float()?),
        }
    }

    pub(super) fn is_numeric(&self) -> bool {
        matches!(self, Self::Array(_)) || self.scalar().is_some()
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

/// Start, stop and step.
pub type Slice = [Option<i64>; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Element {
    #[default]
    Float,
    Int,
    /// Stored as 0 and 1.
    Bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// One axis, kept as one row.
    #[default]
    Vector,
    Matrix,
    /// Two axes that no operation removes.
    Data,
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub start: f64,
    pub step: f64,
    /// The step at which the metric was sampled, before any slicing.
    pub sampled: f64,
}

#[derive(Debug)]
pub struct Labels {
    pub scope: Scope,
    pub places: Vec<Place>,
}

/// The metric that an array is, or is some rows of.
pub trait Origin: Debug + Send + Sync {
    fn attribute(&self, name: &str) -> Option<Value>;
    /// Another stored scope, from which a reduction to `scope` can be made.
    fn stored_for(&self, scope: Scope) -> Option<Array>;
    /// The series that were mostly measured, over the time in which all of them were.
    fn measured(&self, scope: Option<Scope>) -> Option<Array>;
}

#[derive(Clone, Debug, Default)]
pub struct Array {
    pub values: Arc<Vec<f64>>,
    /// Where each series begins in `values`.
    pub starts: Vec<usize>,
    pub rows: usize,
    pub element: Element,
    pub unit: Option<Unit>,
    pub form: Form,
    pub clock: Option<Clock>,
    /// `None` once the series have been reduced to the job.
    pub labels: Option<Arc<Labels>>,
    /// With the row slices taken of it so far.
    pub origin: Option<(Arc<dyn Origin>, Vec<Slice>)>,
    /// For `numthreads`: which units the job holds. The others are dropped where Data has no series for them.
    pub allocated: Option<Arc<[usize]>>,
}

impl Array {
    pub fn vector(values: Vec<f64>) -> Self {
        Self::default().with_values(values, 1)
    }

    /// Like this array in all but its values, given series after series.
    pub(super) fn with_values(&self, values: Vec<f64>, rows: usize) -> Self {
        let width = values.len().checked_div(rows).unwrap_or(self.width());
        Self {
            values: Arc::new(values),
            starts: (0..width).map(|series| series * rows).collect(),
            rows,
            labels: self.labels.clone(),
            allocated: self.allocated.clone(),
            origin: None,
            ..*self
        }
    }

    pub fn width(&self) -> usize {
        self.starts.len()
    }

    pub fn size(&self) -> usize {
        self.rows * self.width()
    }

    pub fn shape(&self) -> Vec<usize> {
        if self.form == Form::Vector {
            vec![self.width()]
        } else {
            vec![self.rows, self.width()]
        }
    }

    #[inline]
    pub fn series(&self, index: usize) -> &[f64] {
        &self.values[self.starts[index]..self.starts[index] + self.rows]
    }

    pub fn all_series(&self) -> impl Iterator<Item = &[f64]> + Clone {
        (0..self.width()).map(|index| self.series(index))
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.all_series().map(move |series| series[row])
    }

    pub fn scope_name(&self) -> &'static str {
        match &self.labels {
            None => "job",
            Some(labels) if labels.scope == Scope::Thread => "thread",
            Some(labels) => labels.scope.name(),
        }
    }

    pub(super) fn only(&self) -> Result<f64> {
        match self.size() {
            1 => Ok(self.series(0)[0]),
            _ => fail(format!(
                "expected one value, found {}x{}; reduce it first, as with `.any('all')` or `.mean('all')`",
                self.rows,
                self.width()
            )),
        }
    }

    pub fn item(&self) -> Result<Value> {
        self.only().map(|value| self.element_value(value))
    }

    pub fn element_value(&self, value: f64) -> Value {
        match self.element {
            Element::Bool => Value::Bool(value != 0.0),
            Element::Int => Value::number(Number::Int(value as i64), self.unit),
            Element::Float => Value::number(Number::Float(value), self.unit),
        }
    }

    /// The same array as numbers: truth values count as 0 and 1.
    pub(super) fn numeric(mut self) -> Self {
        if self.form == Form::Data {
            self.element = Element::Float;
            self.unit = Some(self.unit.unwrap_or_default());
        } else if self.element == Element::Bool {
            self.element = Element::Int;
        }
        self
    }

    pub(super) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let mut values = Vec::with_capacity(self.size());
        for series in self.all_series() {
            values.extend(series.iter().map(|&value| change(value)));
        }
        self.with_values(values, self.rows)
    }

    /// All values, series after series, as an array of one axis.
    pub(super) fn to_vector(&self) -> Self {
        let values = self.all_series().flatten().copied().collect();
        Self {
            form: Form::Vector,
            ..self.with_values(values, 1)
        }
    }

    pub(super) fn select_series(&self, picked: &[usize]) -> Self {
        let labels = self.labels.as_ref().map(|labels| Labels {
            scope: labels.scope,
            places: picked.iter().map(|&at| labels.places[at]).collect(),
        });
        Self {
            starts: picked.iter().map(|&at| self.starts[at]).collect(),
            labels: labels.map(Arc::new),
            origin: None,
            allocated: None,
            ..self.clone()
        }
    }
}
