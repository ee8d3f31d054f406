//! Waste, findings and energy by some keys. A row of a result has only its keys and its sums filled in.

use anyhow::Result;
use polars::prelude::*;

use super::days::{frame_in, rows};
use crate::lake::Lake;
use crate::stages::account::AccountEnergy;
use crate::stages::summarise::frames::known_sum;
use crate::tables::{
    DAILY_FINDINGS, DAILY_USAGE, DAILY_WASTE, DAILY_WORK, DailyFinding, DailyUsage, DailyWaste,
    EFFICIENCY_AMOUNTS, Row, Table,
};
use crate::time::{Month, Period};

fn summed<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    period: Period,
    keys: &[&str],
    amounts: &[&str],
) -> Result<LazyFrame> {
    let sums: Vec<Expr> = amounts.iter().map(|amount| known_sum(amount)).collect();
    Ok(frame_in(lake, table, period, &[keys, amounts].concat())?
        .group_by_stable(keys)
        .agg(sums))
}

pub fn waste_by(lake: &Lake, period: Period, keys: &[&str]) -> Result<Vec<DailyWaste>> {
    let amounts = [
        "runs",
        "it_kwh",
        "co2e_kg",
        "avoidable_kwh",
        "memory_saving_kg",
    ];
    rows(summed(lake, &DAILY_WASTE, period, keys, &amounts)?)
}

pub fn findings_by(lake: &Lake, period: Period, keys: &[&str]) -> Result<Vec<DailyFinding>> {
    let amounts = ["runs", "cpu_hours", "gpu_hours", "it_kwh"];
    rows(summed(lake, &DAILY_FINDINGS, period, keys, &amounts)?)
}

pub fn work_by_application(lake: &Lake, period: Period) -> Result<Vec<DailyUsage>> {
    let amounts = [
        &["runs", "cpu_hours", "gpu_hours", "it_kwh"],
        EFFICIENCY_AMOUNTS,
    ]
    .concat();
    rows(summed(
        lake,
        &DAILY_WORK,
        period,
        &["application"],
        &amounts,
    )?)
}

pub fn energy_by_account(lake: &Lake, month: Month) -> Result<Vec<AccountEnergy>> {
    rows(summed(
        lake,
        &DAILY_USAGE,
        Period::month(month),
        &["account"],
        &["it_kwh"],
    )?)
}
