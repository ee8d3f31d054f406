//! Makes a month final.

use std::time::Duration;

use anyhow::Result;

use crate::config::Site;
use crate::error::usage;
use crate::lake::{Draft, Lake, Lock, Part};
use crate::report;
use crate::stages::account;
use crate::tables::{DAILY_USAGE, FACTORS, MONTH_FIGURES, REVISIONS};
use crate::time::Month;

/// Returns the month's revision, and whether it was closed just now.
pub fn close(site: &Site, month: Month, lock_wait: Duration) -> Result<(i64, bool)> {
    Lake::open_existing(site.out())?;
    let _lock = Lock::take(site.out(), lock_wait, || Ok(()))?;
    let lake = Lake::open_existing(site.out())?;
    let (figures, mut revisions) = (
        lake.read_period(&MONTH_FIGURES, month)?,
        lake.read_all(&REVISIONS)?,
    );
    if let Some(last) = revisions
        .iter()
        .filter(|row| row.month == month.first_day())
        .map(|row| row.revision)
        .max()
    {
        return report::refresh(&lake, site, false).map(|_| (last, false));
    }
    if figures.is_empty() {
        return Err(usage(format!(
            "the lake has nothing for {month}\nhelp: {}",
            report::known_months(&lake)
        )));
    }
    revisions.extend(account::revise(
        &revisions,
        month,
        &account::snapshot(
            &figures,
            &lake.read_period(&FACTORS, month)?,
            &lake.read_period(&DAILY_USAGE, month)?,
        ),
        None,
    ));
    let mut draft = Draft::new(lake)?;
    draft.put(&REVISIONS, &Part::whole(), &revisions)?;
    let generation = draft.manifest.generation;
    draft
        .state_mut()
        .months
        .entry(month.to_string())
        .and_modify(|derived| derived.generation = generation);
    report::refresh(&draft.commit()?, site, false)?;
    Ok((1, true))
}
