//! Sums in which unknown stays unknown.

/// The sum of the values that are known, or `None` if none is.
pub fn known_sum(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values
        .into_iter()
        .flatten()
        .reduce(|sum, value| sum + value)
}
