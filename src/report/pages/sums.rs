//! Sums over the few rows that a page has read.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::lake::Lake;
use crate::stages::account::{Label, known_sum};
use crate::tables::{DailyEnergy, Factor, Row, Table};
use crate::time::Month;

/// Sums `amounts` over the rows that share a key, in the order of the keys.
pub fn sums<R, K: Ord, const N: usize>(
    rows: impl IntoIterator<Item = R>,
    key: impl Fn(&R) -> K,
    amounts: impl Fn(&R) -> [Option<f64>; N],
) -> BTreeMap<K, [Option<f64>; N]> {
    let mut groups = BTreeMap::new();
    for row in rows {
        let sums = groups.entry(key(&row)).or_insert([None; N]);
        sums.iter_mut()
            .zip(amounts(&row))
            .for_each(|(sum, amount)| *sum = known_sum([*sum, amount]));
    }
    groups
}

pub fn total<R, const N: usize>(
    rows: impl IntoIterator<Item = R>,
    amounts: impl Fn(&R) -> [Option<f64>; N],
) -> [Option<f64>; N] {
    sums(rows, |_| (), amounts).remove(&()).unwrap_or([None; N])
}

pub fn read_months<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    months: impl IntoIterator<Item = Month>,
) -> Result<Vec<R>> {
    let periods: Vec<String> = months.into_iter().map(|month| month.to_string()).collect();
    lake.read(table, |file| {
        periods.iter().any(|period| file.part.period == period)
    })
}

pub fn currency(factors: &[Factor]) -> &str {
    let tariff = factors.iter().find(|factor| factor.key == "carbon.tariff");
    tariff.map_or("", |factor| factor.unit.trim_end_matches("/kWh"))
}

/// One row for each basis, the best first.
pub fn by_basis(days: &[DailyEnergy]) -> Vec<DailyEnergy> {
    let of_label = |label: Label| {
        let of_basis = days.iter().filter(|row| row.basis == label.name());
        let [runs, cpu_hours, it_kwh, low_kwh, high_kwh] = total(of_basis, |row| {
            [
                Some(row.runs as f64),
                row.cpu_hours,
                row.it_kwh,
                row.low_kwh,
                row.high_kwh,
            ]
        });
        Some(DailyEnergy {
            basis: label.name().into(),
            runs: runs? as i64,
            cpu_hours,
            it_kwh,
            low_kwh,
            high_kwh,
            ..DailyEnergy::default()
        })
    };
    Label::ALL.into_iter().filter_map(of_label).collect()
}
