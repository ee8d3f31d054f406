//! The plausible range of a figure.

use serde::{Deserialize, Serialize};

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

/// How far a figure may plausibly be off, as a share of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ranges {
    pub measured_node: f64,
    pub measured_parts_low: f64,
    pub measured_parts_high: f64,
    pub measured_shared: f64,
    pub model_node: f64,
    pub model_typical: f64,
    pub model_usage: f64,
    pub model_allocation: f64,
    pub model_aggregate: f64,
    pub idle: f64,
    pub meter: f64,
    pub pue: f64,
    pub default_pue: f64,
    pub intensity: f64,
    pub embodied: f64,
}

impl Default for Ranges {
    fn default() -> Self {
        Self {
            measured_node: 0.05,
            measured_parts_low: 0.10,
            measured_parts_high: 0.30,
            measured_shared: 0.25,
            model_node: 0.25,
            model_typical: 0.59,
            model_usage: 0.5,
            model_allocation: 0.5,
            model_aggregate: 0.6,
            idle: 0.25,
            meter: 0.02,
            pue: 0.05,
            default_pue: 0.20,
            intensity: 0.10,
            embodied: 0.5,
        }
    }
}

impl Ranges {
    /// Each share with its key.
    pub fn by_key(&self) -> Vec<(String, Option<f64>)> {
        let shares = serde_json::to_value(self)
            .ok()
            .and_then(|all| all.as_object().cloned());
        shares
            .into_iter()
            .flatten()
            .map(|(key, share)| (key, share.as_f64()))
            .collect()
    }
}
