//! PUE, intensity and tariff over a window of time, with every hole filled.

use jiff::tz::TimeZone;

use super::sums::known_sum;
use super::{DEFAULT_INTENSITY, DEFAULT_PUE, Prices, Varying};
use crate::time::{HOUR, Span};

const BRIDGED: i64 = 2 * HOUR;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Series,
    Previous,
    MonthMean,
    Constant,
    Default,
}

/// What one kWh of IT energy comes to, on average over some time.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Rate {
    pub pue: f64,
    pub intensity: f64,
    /// The mean of PUE times intensity.
    pub grams: f64,
    pub upstream: Option<f64>,
    pub tariff: Option<f64>,
    /// The mean of PUE times tariff.
    pub cost: Option<f64>,
    pub default_pue: bool,
    pub default_intensity: bool,
}

/// What some IT energy comes to.
#[derive(Clone, Copy, Default)]
pub struct Priced {
    pub facility_kwh: Option<f64>,
    pub co2e_kg: Option<f64>,
    pub cost: Option<f64>,
}

impl Priced {
    pub fn add(&mut self, more: Self) {
        self.facility_kwh = known_sum([self.facility_kwh, more.facility_kwh]);
        self.co2e_kg = known_sum([self.co2e_kg, more.co2e_kg]);
        self.cost = known_sum([self.cost, more.cost]);
    }
}

impl Rate {
    pub fn price(&self, it_kwh: f64) -> Priced {
        Priced {
            facility_kwh: Some(it_kwh * self.pue),
            co2e_kg: Some(it_kwh * self.grams / 1000.0),
            cost: self.cost.map(|cost| it_kwh * cost),
        }
    }
}

pub struct Rates {
    /// Back to back, over whole months.
    steps: Vec<(Span, Rate, Fill)>,
}

impl Fill {
    pub const ALL: [Self; 5] = [
        Self::Series,
        Self::Previous,
        Self::MonthMean,
        Self::Constant,
        Self::Default,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Series => "series",
            Self::Previous => "previous",
            Self::MonthMean => "month_mean",
            Self::Constant => "constant",
            Self::Default => "default",
        }
    }
}

/// A factor's value up to some time.
#[derive(Clone, Copy)]
struct Stretch {
    end: i64,
    value: Option<f64>,
    fill: Fill,
}

/// A factor over one month, with every hole filled.
fn resolve(varying: &Varying, month: Span) -> Vec<Stretch> {
    let (value, fill) = match (varying.mean(month), varying.constant_in(month)) {
        (Some(mean), _) => (Some(mean), Fill::MonthMean),
        (_, Some(constant)) => (Some(constant), Fill::Constant),
        _ => (None, Fill::Default),
    };
    let mut stretches: Vec<Stretch> = Vec::new();
    for &(span, step_value) in varying.around(month) {
        let end = span.start;
        let hole = match stretches.last() {
            Some(&before) if end - before.end <= BRIDGED => Stretch {
                end,
                fill: Fill::Previous,
                ..before
            },
            _ => Stretch { end, value, fill },
        };
        stretches.push(hole);
        stretches.push(Stretch {
            end: span.end,
            value: Some(step_value),
            fill: Fill::Series,
        });
    }
    stretches.push(Stretch {
        end: i64::MAX,
        value,
        fill,
    });
    stretches
}

impl Rate {
    fn new([pue, intensity, life_cycle, tariff]: [Stretch; 4]) -> Self {
        let pue_in_force = pue.value.unwrap_or(DEFAULT_PUE);
        let grams_per_kwh = intensity.value.unwrap_or(DEFAULT_INTENSITY);
        Self {
            pue: pue_in_force,
            intensity: grams_per_kwh,
            grams: pue_in_force * grams_per_kwh,
            upstream: life_cycle.value.map(|whole| whole - grams_per_kwh),
            tariff: tariff.value,
            cost: tariff.value.map(|tariff| tariff * pue_in_force),
            default_pue: pue.value.is_none(),
            default_intensity: intensity.value.is_none(),
        }
    }
}

impl Rates {
    pub fn new(prices: &Prices, zone: &TimeZone, window: Span) -> Self {
        let mut steps = Vec::new();
        for month in window.widened(1).months(zone).map(|month| month.span(zone)) {
            let factors = [
                &prices.pue,
                &prices.intensity,
                &prices.life_cycle,
                &prices.tariff,
            ]
            .map(|varying| resolve(varying, month));
            let mut start = month.start;
            while start < month.end {
                let now = factors
                    .each_ref()
                    .map(|factor| factor[factor.partition_point(|stretch| stretch.end <= start)]);
                let end = now
                    .iter()
                    .fold(month.end, |end, stretch| end.min(stretch.end));
                let [_, intensity, ..] = now;
                steps.push((Span::new(start, end), Rate::new(now), intensity.fill));
                start = end;
            }
        }
        Self { steps }
    }

    fn index(&self, instant: i64) -> usize {
        self.steps
            .partition_point(|(span, ..)| span.end <= instant)
            .min(self.steps.len() - 1)
    }

    /// Changes with any rate within `span`, and with none outside it.
    pub fn fingerprint(&self, span: Span) -> u64 {
        let steps = self.steps[self.index(span.start)..]
            .iter()
            .take_while(|(step, ..)| step.start < span.end);
        let within: Vec<_> = steps
            .map(|(step, rate, _)| (step.clip(span), rate))
            .collect();
        crate::text::fingerprint_of(&within)
    }

    pub fn fill_at(&self, instant: i64) -> Fill {
        self.steps[self.index(instant)].2
    }

    /// For energy that is spread evenly over `span`.
    pub fn over(&self, span: Span) -> Rate {
        let steps = &self.steps[self.index(span.start)..];
        if span.end <= steps[0].0.end {
            return steps[0].1;
        }
        let mut mean = Rate {
            upstream: Some(0.0),
            tariff: Some(0.0),
            cost: Some(0.0),
            ..Rate::default()
        };
        for (step, rate, _) in steps.iter().take_while(|(step, ..)| step.start < span.end) {
            let weight = step.overlap(span) as f64 / span.seconds() as f64;
            let add = |sum: Option<f64>, value: Option<f64>| Some(sum? + weight * value?);
            mean = Rate {
                pue: mean.pue + weight * rate.pue,
                intensity: mean.intensity + weight * rate.intensity,
                grams: mean.grams + weight * rate.grams,
                upstream: add(mean.upstream, rate.upstream),
                tariff: add(mean.tariff, rate.tariff),
                cost: add(mean.cost, rate.cost),
                default_pue: mean.default_pue || rate.default_pue,
                default_intensity: mean.default_intensity || rate.default_intensity,
            };
        }
        mean
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Month;

    #[test]
    fn holes_take_the_previous_value_then_the_months_mean_then_the_default() {
        let start = Month::parse("2026-03").unwrap().span(&TimeZone::UTC).start;
        let hour = |index: i64| Span::new(start + index * HOUR, start + (index + 1) * HOUR);
        let intensity = Varying {
            steps: vec![(hour(0), 100.0), (hour(3), 200.0), (hour(7), 600.0)],
            ..Varying::default()
        };
        let rates = Rates::new(
            &Prices {
                intensity,
                ..Prices::default()
            },
            &TimeZone::UTC,
            hour(-1).hull(hour(9)),
        );
        let values: Vec<f64> = (-1..9)
            .map(|index| rates.over(hour(index)).intensity)
            .collect();
        assert_eq!(
            values,
            [
                475.0, 100.0, 100.0, 100.0, 200.0, 300.0, 300.0, 300.0, 600.0, 300.0
            ]
        );
        assert_eq!(rates.over(hour(2).hull(hour(3))).intensity, 150.0);
    }
}
