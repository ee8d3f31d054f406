//! Loops over samples, written so that the compiler vectorises them.
//!
//! Each works in eight fixed lanes, so its result is the same with any instruction set. AVX2 is chosen at run time,
//! since login nodes differ.

use multiversion::multiversion;

const LANES: usize = 8;

/// Over the measured samples only.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    pub count: usize,
    sum: f64,
    min: f64,
    max: f64,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            count: 0,
            sum: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
        }
    }
}

impl Stats {
    pub fn merge(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub fn min(self) -> Option<f64> {
        (self.count > 0).then_some(self.min)
    }

    pub fn max(self) -> Option<f64> {
        (self.count > 0).then_some(self.max)
    }

    /// Kept between the extremes, which rounding alone could push it past.
    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| (self.sum / self.count as f64).max(self.min).min(self.max))
    }
}

/// The last samples as a whole set of lanes.
#[inline(always)]
fn padded(rest: &[f64], filler: f64) -> [f64; LANES] {
    std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(filler))
}

#[multiversion(targets("x86_64+avx2"))]
pub fn stats(series: &[f64]) -> Stats {
    let mut count = [0.0; LANES];
    let mut sum = [0.0; LANES];
    let mut min = [f64::INFINITY; LANES];
    let mut max = [f64::NEG_INFINITY; LANES];
    let (chunks, rest) = series.as_chunks::<LANES>();
    let last = [padded(rest, f64::NAN)];
    for part in [chunks, &last] {
        for chunk in part {
            // A comparison with NaN is false, so these need no branch for a missing sample.
            min = std::array::from_fn(|lane| {
                if chunk[lane] < min[lane] {
                    chunk[lane]
                } else {
                    min[lane]
                }
            });
            max = std::array::from_fn(|lane| {
                if chunk[lane] > max[lane] {
                    chunk[lane]
                } else {
                    max[lane]
                }
            });
            sum = std::array::from_fn(|lane| {
                sum[lane]
                    + if chunk[lane].is_nan() {
                        0.0
                    } else {
                        chunk[lane]
                    }
            });
            count = std::array::from_fn(|lane| {
                count[lane] + if chunk[lane].is_nan() { 0.0 } else { 1.0 }
            });
        }
    }
    finish(&count, &sum, &min, &max)
}

/// Not inlined: next to this, the compiler no longer keeps the lanes in vectors.
#[inline(never)]
fn finish(
    count: &[f64; LANES],
    sum: &[f64; LANES],
    min: &[f64; LANES],
    max: &[f64; LANES],
) -> Stats {
    Stats {
        count: count.iter().sum::<f64>() as usize,
        sum: sum.iter().sum(),
        min: min.iter().fold(
            f64::INFINITY,
            |least, &value| if value < least { value } else { least },
        ),
        max: max.iter().fold(
            f64::NEG_INFINITY,
            |most, &value| if value > most { value } else { most },
        ),
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn sum(series: &[f64]) -> f64 {
    let mut sum = [0.0; LANES];
    let (chunks, rest) = series.as_chunks::<LANES>();
    for chunk in chunks {
        sum = std::array::from_fn(|lane| sum[lane] + chunk[lane]);
    }
    sum.iter().chain(rest).sum::<f64>() + 0.0
}

/// Adds the series of `members` to `total`, in their order.
pub fn add_all_into<'a>(
    total: &mut [f64],
    members: &[usize],
    series_of: impl Fn(usize) -> &'a [f64],
) {
    let (fours, rest) = members.as_chunks::<4>();
    for four in fours {
        add_four_into(total, four.map(&series_of));
    }
    for &member in rest {
        add_into(total, series_of(member));
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn add_into(total: &mut [f64], series: &[f64]) {
    for (total, value) in total.iter_mut().zip(series) {
        *total += value;
    }
}

/// The same as four calls of [`add_into`], in one pass over `total`.
#[multiversion(targets("x86_64+avx2"))]
fn add_four_into(total: &mut [f64], four: [&[f64]; 4]) {
    let [a, b, c, d] = four.map(|series| &series[..total.len()]);
    for (at, total) in total.iter_mut().enumerate() {
        *total = *total + a[at] + b[at] + c[at] + d[at];
    }
}

/// The position of the first missing sample.
#[multiversion(targets("x86_64+avx2"))]
pub fn first_gap(series: &[f64]) -> Option<usize> {
    let (chunks, _) = series.as_chunks::<LANES>();
    let whole = chunks
        .iter()
        .take_while(|chunk| !chunk.iter().fold(false, |gap, value| gap | value.is_nan()))
        .count()
        * LANES;
    series[whole..]
        .iter()
        .position(|value| value.is_nan())
        .map(|at| whole + at)
}

/// Linear between ranks, as numpy. Selects rather than sorts, and leaves `values` in another order.
pub fn quantile(values: &mut [f64], q: f64) -> f64 {
    if values.is_empty() || first_gap(values).is_some() {
        return f64::NAN;
    }
    let rank = q * (values.len() - 1) as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let share = rank.fract();
    if share == 0.0 {
        return low;
    }
    let high = stats(above).min;
    if q == 0.5 {
        (low + high) / 2.0
    } else if share < 0.5 {
        low + (high - low) * share
    } else {
        high - (high - low) * (1.0 - share)
    }
}
