//! A closed month is never silently rewritten: any change to its figures makes a numbered revision.

use indexmap::IndexMap;

use super::POWER_MODEL;
use crate::tables::row::row;
use crate::tables::{Factor, MonthFigure, Revision};
use crate::text::Text;
use crate::time::Month;

const FACTOR: &str = "factor: ";

row! {
    /// An account's part of a month.
    AccountEnergy {
        /// The account.
        account: Option<Text>,
        /// Its IT energy.
        it_kwh: Option<f64>,
    }
}

/// The values that a revision holds on to.
pub fn snapshot(
    figures: &[MonthFigure],
    factors: &[Factor],
    accounts: &[AccountEnergy],
) -> IndexMap<Text, f64> {
    let factors = factors.iter().map(|factor| {
        (
            format!("{FACTOR}{} ({})", factor.key, factor.applies_to).into(),
            factor.value,
        )
    });
    let mut values: IndexMap<Text, f64> = figures
        .iter()
        .map(|figure| (figure.figure.clone(), figure.value))
        .chain(factors)
        .collect();
    // Use can move between accounts without any total changing.
    for row in accounts {
        if let Some((account, kwh)) = row.account.as_ref().zip(row.it_kwh) {
            values.insert(
                compact_str::format_compact!("it_kwh of account {account}"),
                kwh,
            );
        }
    }
    values
}

/// The rows of the month's next revision, or none if nothing moved. With no `earlier` rows, this closes the month.
pub fn revise(
    earlier: &[Revision],
    month: Month,
    now: &IndexMap<Text, f64>,
    known_cause: Option<&str>,
) -> Vec<Revision> {
    let of_month = || earlier.iter().filter(|row| row.month == month.first_day());
    let last = of_month().map(|row| row.revision).max().unwrap_or(0);
    let before: IndexMap<&Text, f64> = of_month()
        .filter(|row| row.revision == last)
        .filter_map(|row| Some((&row.figure, row.value?)))
        .collect();
    let names = now.keys().chain(
        before
            .keys()
            .copied()
            .filter(|name| !now.contains_key(*name)),
    );
    let row = |name: &Text| Revision {
        month: month.first_day(),
        revision: last + 1,
        figure: name.clone(),
        value: now.get(name).copied(),
        previous: before.get(name).copied(),
        cause: Text::default(),
    };
    let mut rows: Vec<Revision> = names.map(row).collect();
    let moved: Vec<&Revision> = rows
        .iter()
        .filter(|row| row.has_moved() && (last == 0 || !row.only_adds_detail()))
        .collect();
    if moved.is_empty() {
        return Vec::new();
    }
    let cause = if last == 0 {
        "the month was closed".into()
    } else {
        known_cause.map_or_else(|| cause(&moved), str::to_owned)
    };
    for row in &mut rows {
        row.cause = cause.as_str().into();
    }
    rows
}

fn cause(moved: &[&Revision]) -> String {
    let shown = |value: Option<f64>| {
        value.map_or("unset".into(), |value| {
            ((value * 1e4).round() / 1e4).to_string()
        })
    };
    let change = |row: &Revision| format!("from {} to {}", shown(row.previous), shown(row.value));
    let find = |name: &str| moved.iter().find(|row| row.figure == name);
    let of_factor = |row: &&Revision| {
        Some(format!(
            "the factor {} changed {}",
            row.figure.strip_prefix(FACTOR)?,
            change(row)
        ))
    };
    let mut causes: Vec<String> = moved.iter().filter_map(of_factor).take(4).collect();
    if let Some(row) = find("runs")
        .or_else(|| find("cpu_hours"))
        .or_else(|| find("runs_merged"))
    {
        causes.push(format!("late data changed {} {}", row.figure, change(row)));
    }
    if causes.is_empty() {
        let is_meter = find("jobs_kwh").or_else(|| find("idle_kwh")).is_none()
            && find("facility_kwh").is_some();
        causes.push(
            if is_meter {
                "the meter's readings changed"
            } else {
                "late data, or a change to the inventory, the sensors or a series"
            }
            .into(),
        );
    }
    causes.join("; ")
}

impl Revision {
    /// A month that was closed before sledger gave these is not revised for them alone.
    fn only_adds_detail(&self) -> bool {
        let is_of_model = self
            .figure
            .strip_prefix(FACTOR)
            .is_some_and(|key| key.starts_with(POWER_MODEL));
        let is_detail = is_of_model
            || self.figure.ends_with("_coverage")
            || self.figure == "facility_metered_share";
        is_detail && self.previous.is_none()
    }

    pub fn has_moved(&self) -> bool {
        match (self.previous, self.value) {
            (Some(old), Some(new)) => (old - new).abs() > 1e-9 * old.abs().max(new.abs()).max(1e-3),
            (old, new) => old != new,
        }
    }
}
