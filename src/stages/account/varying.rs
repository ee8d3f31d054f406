//! Factors that change over time: PUE, intensity and tariff.

use serde::Serialize;

use crate::text;
use crate::time::Span;

/// What a kWh of IT energy comes to.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    pub pue: Varying,
    pub intensity: Varying,
    pub life_cycle: Varying,
    pub tariff: Varying,
}

/// A step function over time, a constant, both or neither.
#[derive(Clone, Debug, Default)]
pub struct Varying {
    /// In order, and without overlap.
    pub steps: Vec<(Span, f64)>,
    pub constant: Option<f64>,
    pub source: String,
    /// In order. Within its year, each takes the place of the constant.
    pub years: Vec<YearlyValue>,
}

#[derive(Clone, Debug, Serialize)]
pub struct YearlyValue {
    pub year: Span,
    pub value: f64,
    pub source: String,
}

impl Varying {
    pub fn is_set(&self) -> bool {
        self.constant.is_some() || !self.steps.is_empty()
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_set() {
            self
        } else {
            Self {
                years: self.years,
                ..other
            }
        }
    }

    /// The steps that touch `span`, and one on either side, by which a hole's length is known.
    pub fn around(&self, span: Span) -> &[(Span, f64)] {
        let first = self
            .steps
            .partition_point(|(step, _)| step.end <= span.start);
        let last = self
            .steps
            .partition_point(|(step, _)| step.start < span.end);
        &self.steps[first.saturating_sub(1)..self.steps.len().min(last + 1)]
    }

    fn of_year(&self, month: Span) -> Option<&YearlyValue> {
        self.years
            .iter()
            .find(|yearly| yearly.year.contains(month.start))
    }

    pub fn constant_in(&self, month: Span) -> Option<f64> {
        self.of_year(month)
            .map(|yearly| yearly.value)
            .or(self.constant)
    }

    pub fn source_in(&self, month: Span) -> &str {
        let yearly = self.of_year(month).filter(|_| self.mean(month).is_none());
        yearly.map_or(&self.source, |yearly| &yearly.source)
    }

    pub(super) fn fingerprint(&self, month: Span) -> u64 {
        text::fingerprint_of(&(
            self.constant_in(month),
            self.source_in(month),
            self.around(month),
        ))
    }

    /// The mean of its last 30 days.
    pub fn latest(&self) -> Option<f64> {
        let end = self.steps.last().map_or(0, |(span, _)| span.end);
        self.mean(Span::new(end - 30 * crate::time::DAY, end))
            .or(self.years.last().map(|yearly| yearly.value))
            .or(self.constant)
    }

    /// Over the part of `span` that has steps.
    pub fn mean(&self, span: Span) -> Option<f64> {
        let parts = || {
            self.around(span)
                .iter()
                .map(|(step, value)| (step.overlap(span) as f64, value))
        };
        let seconds: f64 = parts().map(|(seconds, _)| seconds).sum();
        (seconds > 0.0)
            .then(|| parts().map(|(seconds, value)| seconds * value).sum::<f64>() / seconds)
    }
}

impl Prices {
    pub(super) fn fingerprint(&self, month: Span) -> u64 {
        let all = [&self.pue, &self.intensity, &self.life_cycle, &self.tariff];
        text::fingerprint_of(&all.map(|varying| varying.fingerprint(month)))
    }
}
