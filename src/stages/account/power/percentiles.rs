//! How far readings lie from a model.

use crate::stages::account::ranges::Range;

/// Of values in order.
pub fn percentile(sorted: &[f64], share: f64) -> Option<f64> {
    sorted
        .get((sorted.len().checked_sub(1)? as f64 * share).round() as usize)
        .copied()
}

pub fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    percentile(&sorted(values), 0.5)
}

/// The 5th to the 95th percentile of readings over their model. It always holds the model itself.
pub fn range_of(ratios: impl Iterator<Item = f64>) -> Option<Range> {
    let ratios = sorted(ratios);
    Some(Range {
        low: percentile(&ratios, 0.05)?.min(1.0),
        high: percentile(&ratios, 0.95)?.max(1.0),
    })
}
