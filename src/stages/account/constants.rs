//! Published figures that stand in for what a site has not configured. `docs/carbon.md` gives their sources.

pub const DEFAULT_PUE: f64 = 1.57;

pub const DEFAULT_INTENSITY: f64 = 475.0;

pub const DEFAULT_WATTS_PER_CPU: f64 = 12.0;

pub const DEFAULT_WATTS_PER_GPU: f64 = 200.0;

pub const WATTS_PER_GB: f64 = 0.3725;

pub const DEFAULT_GRANULARITY_GB: f64 = 1.0;

/// Everyday equivalents in gCO2e, from Green Algorithms.
pub const TREE_MONTH_GRAMS: f64 = 917.0;

pub const CAR_KM_GRAMS: f64 = 175.0;

pub const PARIS_DUBLIN_GRAMS: f64 = 110_000.0;
