//! The plausible range of a figure.

/// Low and high, as multiples of a figure.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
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

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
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
