//! What the site's meters read in a period.

use std::collections::BTreeMap;

use anyhow::Result;

use super::days::rows_in;
use crate::lake::Lake;
use crate::tables::{METER_DAYS, MeterDay};
use crate::time::{Day, Period};

pub struct MeterTotal {
    /// In kWh, or for water in litres. It is never scaled up to the whole period.
    pub amount: f64,
    /// The share of the period that the readings cover.
    pub coverage: f64,
}

/// On each day the site's own meter counts, or else the sum of the clusters'. `None` without any reading.
pub fn meter_totals(lake: &Lake, period: Period, measures: &str) -> Result<Option<MeterTotal>> {
    let rows = rows_in(lake, &METER_DAYS, period, |row| row.day)?;
    let mut by_day = BTreeMap::<Day, Vec<&MeterDay>>::new();
    for row in rows.iter().filter(|row| row.measures == measures) {
        by_day.entry(row.day).or_default().push(row);
    }
    if by_day.is_empty() {
        return Ok(None);
    }
    let mut total = MeterTotal {
        amount: 0.0,
        coverage: 0.0,
    };
    for mut meters in by_day.into_values() {
        if meters.iter().any(|meter| meter.cluster.is_none()) {
            meters.retain(|meter| meter.cluster.is_none());
        }
        total.amount += meters
            .iter()
            .filter_map(|meter| meter.kwh.or(meter.litres))
            .sum::<f64>();
        let least_coverage = meters
            .iter()
            .map(|meter| meter.coverage)
            .fold(1.0, f64::min);
        total.coverage += least_coverage / period.day_count() as f64;
    }
    Ok(Some(total))
}
