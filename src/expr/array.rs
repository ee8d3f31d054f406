//! Rows of time by series: prule's Data, and the plain arrays beside it.
//!
//! Each series is contiguous, and a metric or a slice of one is a view into the job's buffer, never a copy.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Number, Result, Unit, Value, fail};
use crate::metrics::{Place, Scope};

/// Start, stop and step.
type Slice = [Option<i64>; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Element {
    #[default]
    Float,
    Int,
    /// Stored as 0 and 1.
    Bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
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
        self.labels.as_ref().map_or("job", |labels| {
            if labels.scope == Scope::Thread {
                "thread"
            } else {
                labels.scope.name()
            }
        })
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

    pub(super) fn item(&self) -> Result<Value> {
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
            (self.element, self.unit) = (Element::Float, Some(self.unit.unwrap_or_default()));
        } else if self.element == Element::Bool {
            self.element = Element::Int;
        }
        self
    }

    pub(super) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let mut values = Vec::with_capacity(self.size());
        self.all_series()
            .for_each(|series| values.extend(series.iter().map(|&value| change(value))));
        self.with_values(values, self.rows)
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

    /// Both operands, ready to be combined by position, and the shape of the result.
    pub(super) fn broadcast(
        left: &Arc<Self>,
        right: &Arc<Self>,
    ) -> Result<([Arc<Self>; 2], usize, usize)> {
        let fitted = |own: &Arc<Self>, other: &Self| match &own.allocated {
            Some(held)
                if other.form == Form::Data
                    && other.width() != own.width()
                    && other.width() == held.len() =>
            {
                Arc::new(own.select_series(held))
            }
            _ => Arc::clone(own),
        };
        let (left, right) = (fitted(left, right), fitted(right, left));
        let axis = |a: usize, b: usize| {
            if a == b || b == 1 {
                Some(a)
            } else {
                (a == 1).then_some(b)
            }
        };
        let Some((rows, width)) =
            axis(left.rows, right.rows).zip(axis(left.width(), right.width()))
        else {
            return fail(format!(
                "shapes {}x{} and {}x{} do not fit; reduce both to one scope first",
                left.rows,
                left.width(),
                right.rows,
                right.width()
            ));
        };
        if let Some((a, b)) = left.clock.zip(right.clock)
            && a.sampled != b.sampled
            && a.step != b.step
            && left.rows.min(right.rows) > 1
        {
            return fail(format!(
                "one side is sampled every {} s and the other every {} s; reduce over 'time' first",
                a.step, b.step
            ));
        }
        Ok(([left, right], rows, width))
    }

    /// Combines two arrays that [`Self::broadcast`] has accepted.
    pub(super) fn zip(
        [left, right]: &[Arc<Self>; 2],
        rows: usize,
        width: usize,
        combine: impl Fn(f64, f64) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(rows * width);
        for index in 0..width {
            match (
                left.series(index.min(left.width() - 1)),
                right.series(index.min(right.width() - 1)),
            ) {
                (a, &[b]) => values.extend(a.iter().map(|&a| combine(a, b))),
                (&[a], b) => values.extend(b.iter().map(|&b| combine(a, b))),
                (a, b) => values.extend(a.iter().zip(b).map(|(&a, &b)| combine(a, b))),
            }
        }
        let data = || {
            [left, right]
                .into_iter()
                .filter(|side| side.form == Form::Data)
        };
        let like = Self {
            starts: vec![0; width],
            form: if left.form > right.form {
                left.form
            } else {
                right.form
            },
            clock: data()
                .find(|side| side.rows == rows)
                .and_then(|side| side.clock),
            labels: data()
                .find(|side| side.width() == width)
                .and_then(|side| side.labels.clone()),
            allocated: [left, right]
                .into_iter()
                .filter(|side| side.width() == width && data().count() == 0)
                .find_map(|side| side.allocated.clone()),
            ..Self::default()
        };
        like.with_values(values, rows)
    }
}
