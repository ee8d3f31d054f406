//! Which months the lake has figures for.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::error::usage;
use crate::lake::Lake;
use crate::tables::MONTH_FIGURES;
use crate::time::Month;

pub fn months(lake: &Lake) -> BTreeSet<Month> {
    lake.files(MONTH_FIGURES.name)
        .filter_map(|file| file.part.month())
        .collect()
}

pub fn check_month(lake: &Lake, month: Month) -> Result<()> {
    let months = months(lake);
    if months.contains(&month) {
        return Ok(());
    }
    let known = match months.first().zip(months.last()) {
        Some((first, last)) => format!("it holds {first} to {last}"),
        None => "it holds no month yet".into(),
    };
    Err(usage(format!(
        "the lake has nothing for {month}\nhelp: {known}"
    )))
}
