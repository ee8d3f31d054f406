//! Fills the gaps in a series.
//!
//! Collectors drop samples, and a hole read as zero looks like an idle job. A gap between two measured samples is
//! bridged with a straight line. Invariant: a measured sample never changes.

use std::ops::Range;

use super::kernels::first_gap;

/// What stands in for a series' missing ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edges {
    /// A ramp to zero at the outermost sample, as prule.
    #[default]
    Zero,
    /// The nearest measured value.
    Hold,
}

/// From the first measured sample to the last. Empty if there is none.
pub fn measured_range(series: &[f64]) -> Range<usize> {
    let measured = |value: &f64| !value.is_nan();
    series.iter().position(measured).unwrap_or(0)
        ..series.iter().rposition(measured).map_or(0, |last| last + 1)
}

/// Bridges the inner gaps and tells `filled` where each was. The ends stay missing.
pub fn fill_inner(series: &mut [f64], mut filled: impl FnMut(Range<usize>)) {
    let Range { start: mut at, end } = measured_range(series);
    while let Some(gap) = first_gap(&series[at..end]).map(|offset| at + offset) {
        let missing = series[gap..end]
            .iter()
            .take_while(|value| value.is_nan())
            .count();
        at = gap + missing;
        let before = series[gap - 1];
        let step = (series[at] - before) / (missing + 1) as f64;
        for (k, value) in series[gap..at].iter_mut().enumerate() {
            *value = before + step * (k + 1) as f64;
        }
        filled(gap..at);
    }
}

/// Leaves no sample missing. With nothing measured, either policy gives zeros.
pub fn fill_all(series: &mut [f64], edges: Edges) {
    let measured = measured_range(series);
    if measured.is_empty() {
        return series.fill(0.0);
    }
    let first = series[measured.start];
    let last = series[measured.end - 1];
    let length = series.len();
    match edges {
        Edges::Hold => {
            series[..measured.start].fill(first);
            series[measured.end..].fill(last);
        }
        Edges::Zero => {
            series[..measured.start.min(1)].fill(0.0);
            series[measured.end.max(length - 1)..].fill(0.0);
        }
    }
    fill_inner(series, |_| ());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(input: &str, fill: impl Fn(&mut [f64])) -> String {
        let mut series: Vec<f64> = input
            .split(' ')
            .map(|word| word.parse().unwrap_or(f64::NAN))
            .collect();
        fill(&mut series);
        series
            .iter()
            .map(|value| value.to_string().replace("NaN", "_"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn each_policy_fills_as_defined() {
        let cases = [
            ("1 _ _ 7", "1 3 5 7", "1 3 5 7", "1 3 5 7"),
            ("_ _ 6 8", "_ _ 6 8", "0 3 6 8", "6 6 6 8"),
            ("8 6 _ _", "8 6 _ _", "8 6 3 0", "8 6 6 6"),
            ("_ 5 _", "_ 5 _", "0 5 0", "5 5 5"),
            ("_ _ _", "_ _ _", "0 0 0", "0 0 0"),
            ("5", "5", "5", "5"),
            (
                "0 1 2 3 4 5 6 7 8 _ 10 _ 12",
                "0 1 2 3 4 5 6 7 8 9 10 11 12",
                "0 1 2 3 4 5 6 7 8 9 10 11 12",
                "0 1 2 3 4 5 6 7 8 9 10 11 12",
            ),
        ];
        for (input, inner, zero, hold) in cases {
            assert_eq!(filled(input, |series| fill_inner(series, |_| ())), inner);
            assert_eq!(filled(input, |series| fill_all(series, Edges::Zero)), zero);
            assert_eq!(filled(input, |series| fill_all(series, Edges::Hold)), hold);
        }
    }
}
