//! Reductions of an array over time, over the topology, or over everything.

use std::sync::Arc;

use super::{Array, Element, Form, Labels, Result, Unit, fail};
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
        let sum = || series.clone().map(kernels::sum).sum::<f64>() + 0.0;
        match self {
            Self::Sum => sum(),
            Self::Mean => sum() / count as f64,
            Self::Min | Self::Max => {
                let stats = series
                    .map(kernels::stats)
                    .fold(Default::default(), kernels::Stats::merge);
                if self == Self::Min {
                    stats.min()
                } else {
                    stats.max()
                }
                .filter(|_| stats.count == count)
                .unwrap_or(f64::NAN)
            }
            Self::Quantile(q) => {
                scratch.clear();
                series.for_each(|one| scratch.extend_from_slice(one));
                kernels::quantile(scratch, q)
            }
            Self::Std | Self::Var => {
                let mean = sum() / count as f64;
                let variance = series
                    .flatten()
                    .map(|value| (value - mean) * (value - mean))
                    .sum::<f64>()
                    / count as f64;
                if self == Self::Std {
                    variance.sqrt()
                } else {
                    variance
                }
            }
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
        let mut scratch = Vec::new();
        let result = match scope {
            "all" => Self {
                clock: None,
                labels: None,
                ..self.with_values(vec![how.over(self.all_series(), &mut scratch)], 1)
            },
            "time" => {
                let values = self
                    .all_series()
                    .map(|series| how.over(std::iter::once(series), &mut scratch))
                    .collect();
                Self {
                    clock: None,
                    ..self.with_values(values, 1)
                }
            }
            "job" => Self {
                labels: None,
                ..self.by_groups(how, &[(0..self.width()).collect()])
            },
            name => match Scope::parse(name) {
                Some(scope) => self.to_scope(how, scope)?,
                None => {
                    return fail(format!(
                        "unknown scope `{name}`{}",
                        crate::text::suggestion(name, SCOPES.iter().copied())
                    ));
                }
            },
        };
        let result = Self {
            allocated: None,
            ..result
        };
        Ok(match how {
            Reduction::Any | Reduction::All => Self {
                element: Element::Bool,
                unit: None,
                ..result
            },
            Reduction::Min | Reduction::Max if self.form != Form::Data => result,
            Reduction::Sum | Reduction::Min | Reduction::Max => result.numeric(),
            Reduction::Var => Self {
                unit: result.unit.map(|unit| unit.power(2.0)).transpose()?,
                element: Element::Float,
                ..result
            }
            .numeric(),
            _ => Self {
                element: Element::Float,
                ..result
            }
            .numeric(),
        })
    }

    fn by_groups(&self, how: Reduction, groups: &[Vec<usize>]) -> Self {
        let keeps_a_lone_series = !matches!(
            how,
            Reduction::Std | Reduction::Var | Reduction::Any | Reduction::All
        );
        if keeps_a_lone_series && groups.iter().all(|group| group.len() == 1) {
            return self.select_series(&groups.concat());
        }
        let (mut values, mut scratch) = (Vec::with_capacity(groups.len() * self.rows), Vec::new());
        groups
            .iter()
            .for_each(|members| how.across(self, members, &mut values, &mut scratch));
        Self {
            starts: (0..groups.len()).map(|group| group * self.rows).collect(),
            ..self.with_values(values, self.rows)
        }
    }

    fn to_scope(&self, how: Reduction, scope: Scope) -> Result<Self> {
        // A faulty topology can leave a thread in no unit. Such a series is left out, as long as others are placed.
        let Some(labels) = self
            .labels
            .as_ref()
            .filter(|labels| labels.places.iter().any(|place| place.get(scope).is_some()))
        else {
            let finer = self
                .origin
                .as_ref()
                .and_then(|(origin, slices)| Some((origin.stored_for(scope)?, slices)));
            let Some((finer, slices)) = finer else {
                return fail(format!(
                    "{} data cannot be reduced to scope {}",
                    self.scope_name(),
                    scope.name()
                ));
            };
            let finer = slices
                .iter()
                .try_fold(finer, |array, slice| array.slice_rows(*slice))?;
            // The other scope may have its own unit.
            return finer
                .to(self.unit.unwrap_or_default())?
                .to_scope(how, scope);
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
