//! Makes a month final.

use std::time::Duration;

use anyhow::Result;

use super::derive::{self, Mode};
use super::reports;
use crate::config::Site;
use crate::lake::{Draft, Lake, Lock};
use crate::query;
use crate::tables::REVISIONS;
use crate::time::{Month, Period};

pub enum Closed {
    JustNow,
    Before { revision: i64 },
}

pub fn close(site: &Site, month: Month, lock_wait: Duration) -> Result<Closed> {
    Lake::open_existing(site.out())?;
    let _lock = Lock::take(site.out(), lock_wait, || Ok(()))?;
    let lake = Lake::open_existing(site.out())?;
    let revisions = lake.read_all(&REVISIONS)?;
    let of_month = revisions
        .iter()
        .filter(|row| row.month == month.first_day());
    if let Some(revision) = of_month.map(|row| row.revision).max() {
        reports::refresh(&lake, site, Mode::Stale)?;
        return Ok(Closed::Before { revision });
    }
    query::check_period(&lake, Period::month(month))?;
    let mut draft = Draft::new(lake);
    derive::close_month(&mut draft, month)?;
    reports::refresh(&draft.commit()?, site, Mode::Stale)?;
    Ok(Closed::JustNow)
}
