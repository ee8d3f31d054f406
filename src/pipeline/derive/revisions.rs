//! `revisions`: the record of each month's close, and of every later change to its figures.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::lake::{Draft, Lake, Part};
use crate::pipeline::workers;
use crate::query;
use crate::stages::account;
use crate::tables::{FACTORS, MONTH_FIGURES, REVISIONS, Revision};
use crate::time::Month;

/// The month's next revision, or no rows if none of its figures has moved.
fn next_revision(
    lake: &Lake,
    earlier: &[Revision],
    month: Month,
    cause: Option<&str>,
) -> Result<Vec<Revision>> {
    let figures = lake.read_period(&MONTH_FIGURES, month)?;
    let factors = lake.read_period(&FACTORS, month)?;
    let now = account::snapshot(&figures, &factors, &query::energy_by_account(lake, month)?);
    Ok(account::revise(earlier, month, &now, cause))
}

fn append(draft: &mut Draft, months: &[Month], cause: Option<&str>) -> Result<Vec<Revision>> {
    let mut all = draft.read_all(&REVISIONS)?;
    let added =
        workers::map_small(months, |&month| next_revision(draft, &all, month, cause))?.concat();
    if !added.is_empty() {
        all.extend_from_slice(&added);
        draft.put(&REVISIONS, &Part::whole(), &all)?;
    }
    Ok(added)
}

pub fn close_month(draft: &mut Draft, month: Month) -> Result<()> {
    append(draft, &[month], None).map(drop)
}

/// Returns the rows added. `cause` is why a month changes, where the caller knows.
pub fn revise_closed_months(
    draft: &mut Draft,
    derived: &BTreeSet<Month>,
    cause: Option<&str>,
) -> Result<Vec<Revision>> {
    let closed: BTreeSet<Month> = draft
        .read_all(&REVISIONS)?
        .iter()
        .map(|row| row.month.month())
        .collect();
    append(
        draft,
        &closed.intersection(derived).copied().collect::<Vec<_>>(),
        cause,
    )
}
