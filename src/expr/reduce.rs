//! Reductions of an array over time, over the topology, or over everything.

use std::sync::Arc;

use super::error::{Result, fail};
use super::{Array, Element, Form, Labels, Unit};
use crate::metrics::{Place, Scope, kernels};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Mean,
    Sum,
    Min,
    Max,
    Quantile(f64),
    Std,
    Var,
    Any,
    All,
}

pub const SCOPES: &[&str] = &[
    "all",
    "time",
    "job",
    "node",
    "socket",
    "die",
    "memoryDomain",
    "core",
    "thread",
    "hwthread",
    "accelerator",
];

impl Reduction {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "mean" => Self::Mean,
            "sum" => Self::Sum,
            "min" => Self::Min,
            "max" => Self::Max,
            "median" | "quantile" => Self::Quantile(0.5),
            "std" => Self::Std,
            "var" => Self::Var,
            "any" => Self::Any,
            "all" => Self::All,
            _ => return None,
        })
    }

    /// One value from all samples of these series.
    fn over<'a>(
        self,
        series: impl Iterator<Item = &'a [f64]> + Clone,
        scratch: &mut Vec<f64>,
    ) -> f64 {
        let count = series.clone().map(<[f64]>::len).sum::<usize>();
        // The sum of nothing is -0.0, and Python's is 0.0.
        let sum = || series.clone().map(kernels::sum).sum::<f64>() + 0.0;
        let variance = || {
            let mean = sum() / count as f64;
            let squares = series
                .clone()
                .flatten()
                .map(|value| (value - mean) * (value - mean));
            squares.sum::<f64>() / count as f64
        };
        match self {
            Self::Sum => sum(),
            Self::Mean => sum() / count as f64,
            Self::Min | Self::Max => {
                let stats = series
                    .map(kernels::stats)
                    .fold(Default::default(), kernels::Stats::merge);
                let extreme = if self == Self::Min {
                    stats.min()
                } else {
                    stats.max()
                };
                let has_gaps = stats.count < count;
                extreme.filter(|_| !has_gaps).unwrap_or(f64::NAN)
            }
            Self::Quantile(q) => {
                scratch.clear();
                for one in series {
                    scratch.extend_from_slice(one);
                }
                kernels::quantile(scratch, q)
            }
            Self::Std => variance().sqrt(),
            Self::Var => variance(),
            Self::Any => series.flatten().any(|&value| value != 0.0).into(),
            Self::All => series.flatten().all(|&value| value != 0.0).into(),
        }
    }

    /// Appends one series: at each time, the value over the members. Whole series are added at once where that works.
    fn across(self, array: &Array, members: &[usize], out: &mut Vec<f64>, scratch: &mut Vec<f64>) {
        let first = out.len();
        if matches!(self, Self::Sum | Self::Mean) {
            out.resize(first + array.rows, 0.0);
            kernels::add_all_into(&mut out[first..], members, |member| array.series(member));
            if self == Self::Mean {
                out[first..]
                    .iter_mut()
                    .for_each(|value| *value /= members.len() as f64);
            }
            return;
        }
        let mut at_one_time = Vec::with_capacity(members.len());
        for row in 0..array.rows {
            at_one_time.clear();
            at_one_time.extend(members.iter().map(|&member| array.series(member)[row]));
            out.push(self.over(std::iter::once(&at_one_time[..]), scratch));
        }
    }
}

impl Array {
    pub(super) fn reduce(&self, how: Reduction, scope: &str) -> Result<Self> {
        let is_empty = match scope {
            "time" => self.rows == 0,
            "all" => self.size() == 0,
            _ => self.width() == 0,
        };
        if is_empty && matches!(how, Reduction::Min | Reduction::Max) {
            return fail("there are no samples to take the least or greatest of");
        }
        let mut result = self.reduce_values(how, scope)?;
        result.allocated = None;
        match how {
            Reduction::Any | Reduction::All => {
                result.element = Element::Bool;
                result.unit = None;
                return Ok(result);
            }
            Reduction::Min | Reduction::Max if self.form != Form::Data => return Ok(result),
            Reduction::Sum | Reduction::Min | Reduction::Max => {}
            Reduction::Var => {
                result.element = Element::Float;
                result.unit = result.unit.map(|unit| unit.power(2.0)).transpose()?;
            }
            Reduction::Mean | Reduction::Quantile(_) | Reduction::Std => {
                result.element = Element::Float
            }
        }
        Ok(result.numeric())
    }

    /// The result, still with the element type and the unit of this array.
    fn reduce_values(&self, how: Reduction, scope: &str) -> Result<Self> {
        let mut scratch = Vec::new();
        match scope {
            "all" => {
                let value = how.over(self.all_series(), &mut scratch);
                Ok(Self {
                    clock: None,
                    labels: None,
                    ..self.with_values(vec![value], 1)
                })
            }
            "time" => {
                let values = self
                    .all_series()
                    .map(|series| how.over(std::iter::once(series), &mut scratch));
                Ok(Self {
                    clock: None,
                    ..self.with_values(values.collect(), 1)
                })
            }
            "job" => {
                let every_series = (0..self.width()).collect();
                Ok(Self {
                    labels: None,
                    ..self.by_groups(how, &[every_series])
                })
            }
            name if let Some(scope) = Scope::parse(name) => self.to_scope(how, scope),
            name => {
                let help = crate::text::suggestion(name, SCOPES.iter().copied());
                fail(format!("unknown scope `{name}`{help}"))
            }
        }
    }

    fn by_groups(&self, how: Reduction, groups: &[Vec<usize>]) -> Self {
        let keeps_a_lone_series = !matches!(
            how,
            Reduction::Std | Reduction::Var | Reduction::Any | Reduction::All
        );
        if keeps_a_lone_series && groups.iter().all(|group| group.len() == 1) {
            return self.select_series(&groups.concat());
        }
        let mut values = Vec::with_capacity(groups.len() * self.rows);
        let mut scratch = Vec::new();
        for members in groups {
            how.across(self, members, &mut values, &mut scratch);
        }
        Self {
            starts: (0..groups.len()).map(|group| group * self.rows).collect(),
            ..self.with_values(values, self.rows)
        }
    }

    fn to_scope(&self, how: Reduction, scope: Scope) -> Result<Self> {
        // A faulty topology can leave a thread in no unit. Such a series is left out, as long as others are placed.
        let places_a_series =
            |labels: &&Arc<Labels>| labels.places.iter().any(|place| place.get(scope).is_some());
        let Some(labels) = self.labels.as_ref().filter(places_a_series) else {
            return self.stored_for(scope)?.to_scope(how, scope);
        };
        let groups = Place::groups(labels.places.iter().copied(), scope);
        let places = groups
            .iter()
            .map(|group| labels.places[group[0]].within(scope))
            .collect();
        Ok(Self {
            labels: Some(Arc::new(Labels { scope, places })),
            ..self.by_groups(how, &groups)
        })
    }

    /// The same rows of the metric, from another stored scope that can be reduced to `scope`.
    fn stored_for(&self, scope: Scope) -> Result<Self> {
        if let Some((origin, slices)) = &self.origin
            && let Some(mut finer) = origin.stored_for(scope)
        {
            for slice in slices {
                finer = finer.slice_rows(*slice)?;
            }
            // The other scope may have its own unit.
            return finer.to(self.unit.unwrap_or_default());
        }
        fail(format!(
            "{} data cannot be reduced to scope {}",
            self.scope_name(),
            scope.name()
        ))
    }

    pub(super) fn to(&self, unit: Unit) -> Result<Self> {
        if self.unit == Some(unit) {
            return Ok(Self {
                origin: None,
                ..self.clone()
            });
        }
        let conversion = self.unit.unwrap_or_default().to(unit)?;
        Ok(Self {
            unit: Some(unit),
            element: Element::Float,
            ..self.map(|value| conversion.apply(value))
        })
    }

    /// The least-squares slope of each series, per second.
    pub(super) fn slope(&self) -> Result<Self> {
        let Some(clock) = self.clock else {
            return fail("slope needs data that still has a time axis");
        };
        let seconds: Vec<f64> = (0..self.rows)
            .map(|row| (row as f64 - (self.rows - 1) as f64 / 2.0) * clock.step)
            .collect();
        let spread: f64 = seconds.iter().map(|second| second * second).sum();
        let slope = |series: &[f64]| {
            let mean = kernels::sum(series) / series.len() as f64;
            series
                .iter()
                .zip(&seconds)
                .map(|(value, second)| (value - mean) * second)
                .sum::<f64>()
                / spread
        };
        let unit = Some(
            self.unit
                .unwrap_or_default()
                .times(Unit::SECOND.inverse())?,
        );
        Ok(Self {
            clock: None,
            unit,
            ..self
                .with_values(self.all_series().map(slope).collect(), 1)
                .numeric()
        })
    }
}
