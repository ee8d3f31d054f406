//! Figures with their ranges, under the names of `month_figures`.

use indexmap::IndexMap;

use crate::text::Text;

#[derive(Clone, Copy, serde::Serialize)]
pub struct Figure {
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// One that cannot be known is missing.
#[derive(Clone, Default, serde::Serialize)]
pub struct Figures(IndexMap<Text, Figure>);

pub fn ratio(top: Option<f64>, bottom: Option<f64>) -> Option<f64> {
    Some(top? / bottom.filter(|&bottom| bottom > 0.0)?)
}

impl Figure {
    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            low: self.low.map(|low| low * factor),
            high: self.high.map(|high| high * factor),
        }
    }

    /// With a range of the same proportions.
    pub(super) fn with_value(self, value: f64) -> Self {
        let factor = if self.value == 0.0 {
            0.0
        } else {
            value / self.value
        };
        Self {
            value,
            ..self.times(factor)
        }
    }

    fn plus(self, other: Self) -> Self {
        let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        Self {
            value: self.value + other.value,
            low: sum(self.low, other.low),
            high: sum(self.high, other.high),
        }
    }
}

impl Figures {
    pub(super) fn add(&mut self, name: &str, figure: Figure) {
        self.0
            .entry(name.into())
            .and_modify(|sum| *sum = sum.plus(figure))
            .or_insert(figure);
    }

    pub(super) fn set(&mut self, name: &str, value: Option<f64>) {
        if let Some(value) = value {
            self.0.insert(
                name.into(),
                Figure {
                    value,
                    low: None,
                    high: None,
                },
            );
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.shift_remove(name);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Text, &Figure)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<Figure> {
        self.0.get(name).copied()
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.get(name).map(|figure| figure.value)
    }

    /// Over the days on record, so that a part of a period compares with a whole one.
    pub fn daily_mean(&self, name: &str) -> Option<f64> {
        ratio(self.value(name), self.value("days"))
    }

    /// The share of the facility's energy that rests on a meter, or else on the nodes' sensors.
    /// Overhead is measured only by a facility meter: a PUE is an estimate.
    pub fn measured_share(&self) -> Option<f64> {
        let it_kwh = self.value("it_kwh").filter(|&kwh| kwh != 0.0)?;
        let it_share = it_kwh / self.value("facility_kwh")?;
        let by_any_meter = self.value("metered_share").unwrap_or(0.0);
        let by_facility_meter = self.value("facility_metered_share").unwrap_or(0.0);
        let by_sensors = (self.value("measured_job_kwh")? / it_kwh).min(1.0);
        let of_it_alone = by_any_meter - by_facility_meter + (1.0 - by_any_meter) * by_sensors;
        let share = by_facility_meter + of_it_alone * it_share.min(1.0);
        // Rounded, so that the noise of a sum does not leave a sliver estimated.
        Some((share * 1e9).round() / 1e9)
    }
}
