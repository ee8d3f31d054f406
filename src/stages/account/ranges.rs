//! The plausible range of a model, from the runs that have both a reading and a model.
//!
//! A month takes the ranges of the newest earlier month with enough such runs, and only without one
//! its own. A night then does not move the days before it.

use std::collections::BTreeMap;

use crate::tables::{self, Batch, ModelRange, ModelRatio};
use crate::time::Month;

const LEAST_RUNS: usize = 30;

/// Low and high, as multiples of a figure.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub const EXACT: Self = Self {
        low: 1.0,
        high: 1.0,
    };

    pub fn either_way(share: f64) -> Self {
        Self {
            low: 1.0 - share,
            high: 1.0 + share,
        }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            low: self.low * other.low,
            high: self.high * other.high,
        }
    }

    /// The range of a sum, from each part's weight and range. Errors are systematic, so they add up linearly.
    pub fn of_sum(parts: impl IntoIterator<Item = (f64, Self)>) -> Self {
        let mut all = 0.0;
        let mut sum = Self {
            low: 0.0,
            high: 0.0,
        };
        for (weight, range) in parts {
            all += weight;
            sum.low += weight * range.low;
            sum.high += weight * range.high;
        }
        if all > 0.0 {
            Self {
                low: sum.low / all,
                high: sum.high / all,
            }
        } else {
            Self::EXACT
        }
    }
}

pub fn ranges_of_month(
    ratios: &[Batch<ModelRatio>],
    cluster: &str,
    month: Month,
) -> Vec<ModelRange> {
    let mut by_hardware = BTreeMap::<i64, Vec<f64>>::new();
    for row in tables::views(ratios) {
        by_hardware.entry(row.hardware).or_default().push(row.ratio);
    }
    by_hardware.retain(|_, ratios| ratios.len() >= LEAST_RUNS);
    let range = |(hardware, mut ratios): (i64, Vec<f64>)| {
        ratios.sort_by(f64::total_cmp);
        let percentile = |share: f64| ratios[((ratios.len() - 1) as f64 * share).round() as usize];
        ModelRange {
            month: month.first_day(),
            cluster: cluster.into(),
            hardware,
            runs: ratios.len() as i64,
            low: percentile(0.1).min(1.0),
            high: percentile(0.9).max(1.0),
        }
    };
    by_hardware.into_iter().map(range).collect()
}

/// One cluster's rows of `model_ranges`, in order of month.
#[derive(Default)]
pub struct ModelRanges(pub Vec<ModelRange>);

impl ModelRanges {
    pub fn in_force(&self, hardware: usize, month: Month) -> Option<Range> {
        let mut rows = self.0.iter().filter(|row| row.hardware == hardware as i64);
        let first_day = month.first_day();
        let earlier = rows.clone().rfind(|row| row.month < first_day);
        let row = earlier.or_else(|| rows.find(|row| row.month == first_day))?;
        Some(Range {
            low: row.low,
            high: row.high,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_takes_the_newest_earlier_range_and_else_its_own() {
        let month = |name: &str| Month::parse(name).unwrap();
        let row = |name: &str, high: f64| ModelRange {
            month: month(name).first_day(),
            high,
            ..ModelRange::default()
        };
        let ranges = ModelRanges(vec![
            row("2026-02", 2.0),
            row("2026-03", 3.0),
            row("2026-06", 6.0),
        ]);
        let highs = [
            "2026-01", "2026-02", "2026-03", "2026-05", "2026-06", "2026-07",
        ]
        .map(|name| ranges.in_force(0, month(name)).map(|range| range.high));
        assert_eq!(
            highs,
            [None, Some(2.0), Some(2.0), Some(3.0), Some(3.0), Some(6.0)]
        );
    }
}
