//! Which months the lake has figures for.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::error::usage;
use crate::lake::Lake;
use crate::tables::MONTH_FIGURES;
use crate::time::{Month, Period};

pub fn months(lake: &Lake) -> BTreeSet<Month> {
    lake.files(MONTH_FIGURES.name)
        .filter_map(|file| file.part.month())
        .collect()
}

/// Refuses a period of which the lake has nothing.
pub fn check_period(lake: &Lake, period: Period) -> Result<()> {
    let months = months(lake);
    if period.months().any(|month| months.contains(&month)) {
        return Ok(());
    }
    let known = match months.first().zip(months.last()) {
        Some((first, last)) => format!("it holds {first} to {last}"),
        None => "it holds no month yet".into(),
    };
    Err(usage(format!(
        "the lake has nothing for {period}\nhelp: {known}"
    )))
}
