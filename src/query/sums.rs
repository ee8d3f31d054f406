//! A month's sums by any keys. A row of a result has only its keys and its sums filled in.

use anyhow::Result;
use polars::prelude::*;

use crate::lake::Lake;
use crate::stages::account::AccountEnergy;
use crate::stages::summarise::frames::{collect, frame_of_all, known_sum};
use crate::tables::{
    DAILY_FINDINGS, DAILY_USAGE, DAILY_WASTE, DailyFinding, DailyUsage, DailyWaste, Row, Table,
};
use crate::time::Month;

fn summed<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    month: Month,
    keys: &[&str],
    amounts: &[&str],
) -> Result<LazyFrame> {
    let columns = [keys, amounts].concat();
    let period = month.to_string();
    let files = lake
        .files(table.name)
        .filter(|file| file.part.period == period);
    let batches = files
        .map(|file| lake.columns(table, file, &columns))
        .collect::<Result<Vec<_>>>()?;
    let sums: Vec<Expr> = amounts.iter().map(|amount| known_sum(amount)).collect();
    Ok(frame_of_all(&batches, &columns)?
        .group_by_stable(keys)
        .agg(sums))
}

fn rows<R: Row>(query: LazyFrame) -> Result<Vec<R>> {
    Ok(collect::<R>(query)?.owned_rows().collect())
}

pub fn usage_by(lake: &Lake, month: Month, keys: &[&str]) -> Result<Vec<DailyUsage>> {
    let amounts = [
        "runs",
        "cpu_hours",
        "gpu_hours",
        "it_kwh",
        "facility_kwh",
        "co2e_kg",
    ];
    rows(summed(lake, &DAILY_USAGE, month, keys, &amounts)?)
}

pub fn waste_by(lake: &Lake, month: Month, keys: &[&str]) -> Result<Vec<DailyWaste>> {
    let amounts = ["runs", "it_kwh", "avoidable_kwh", "memory_saving_kg"];
    rows(summed(lake, &DAILY_WASTE, month, keys, &amounts)?)
}

pub fn findings_by(lake: &Lake, month: Month, keys: &[&str]) -> Result<Vec<DailyFinding>> {
    rows(summed(
        lake,
        &DAILY_FINDINGS,
        month,
        keys,
        &["runs", "cpu_hours", "gpu_hours", "it_kwh"],
    )?)
}

pub fn energy_by_account(lake: &Lake, month: Month) -> Result<Vec<AccountEnergy>> {
    rows(summed(
        lake,
        &DAILY_USAGE,
        month,
        &["account"],
        &["it_kwh"],
    )?)
}
