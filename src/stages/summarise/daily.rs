//! One cluster's use, energy, waste and findings by day.

use anyhow::Result;
use polars::prelude::*;

use super::frames::{self, collect, frame, inner_join, known_sum, largest_first};
use crate::stages::account::{Evidence, NodeSlice, Outcome, Slice};
use crate::stages::judge::{FAILED, Match, OUT_OF_MEMORY};
use crate::tables::{
    Batch, DailyAdvice, DailyEnergy, DailyFinding, DailyRate, DailyUsage, DailyWaste,
    EFFICIENCY_AMOUNTS, NodeLoad, WORK_KEYS,
};
use crate::time::Day;

const USAGE_KEYS: &[&str] = &["day", "partition", "account", "user_name"];
/// The columns of `daily_usage` that add up.
pub const USAGE_AMOUNTS: [&str; 13] = [
    "runs",
    "cpu_hours",
    "gpu_hours",
    "node_hours",
    "billing_hours",
    "it_kwh",
    "low_kwh",
    "high_kwh",
    "measured_kwh",
    "facility_kwh",
    "co2e_kg",
    "embodied_kg",
    "cost",
];

pub struct SliceSums {
    pub usage: Batch<DailyUsage>,
    pub work: Batch<DailyUsage>,
    pub energy: Batch<DailyEnergy>,
    pub rates: Batch<DailyRate>,
}

pub fn sum_slices(slices: &Batch<Slice>, cluster: &str, source: Evidence) -> Result<SliceSums> {
    let slices = frame(slices)?;
    let of_cluster = |query: LazyFrame| query.with_column(lit(cluster).alias("cluster"));
    let of_source =
        |query: LazyFrame| of_cluster(query).with_column(lit(source.name()).alias("source"));
    let work_keys = [USAGE_KEYS, WORK_KEYS].concat();
    let work_amounts = [&USAGE_AMOUNTS, EFFICIENCY_AMOUNTS].concat();
    let work = frames::evaluate(of_source(sums_by(
        slices.clone(),
        &work_keys,
        &work_amounts,
    )))?;
    Ok(SliceSums {
        work: frames::to_batch(&work)?,
        usage: collect(of_source(sums_by(work.lazy(), USAGE_KEYS, &USAGE_AMOUNTS)))?,
        energy: collect(of_cluster(daily_energy(slices.clone())))?,
        rates: collect(of_cluster(daily_rates(slices)))?,
    })
}

fn sums_by(rows: LazyFrame, keys: &[&str], amounts: &[&str]) -> LazyFrame {
    let sums: Vec<Expr> = amounts.iter().map(|amount| known_sum(amount)).collect();
    rows.group_by_stable(keys).agg(sums)
}

fn daily_energy(slices: LazyFrame) -> LazyFrame {
    let gpu_job_kwh = col("it_kwh") * col("has_gpu").cast(DataType::Float64);
    slices
        .with_column(gpu_job_kwh.alias("gpu_job_kwh"))
        .group_by_stable(["day", "basis"])
        .agg([
            col("runs").sum(),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
            known_sum("it_kwh"),
            known_sum("gpu_job_kwh"),
            known_sum("low_kwh"),
            known_sum("high_kwh"),
        ])
}

fn daily_rates(slices: LazyFrame) -> LazyFrame {
    slices
        .filter(col("it_kwh").is_not_null())
        .group_by_stable(["day", "has_gpu"])
        .agg([
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
            known_sum("facility_kwh"),
            known_sum("co2e_kg"),
            known_sum("embodied_kg"),
        ])
}

fn of_day(query: LazyFrame, cluster: &str, day: Day) -> LazyFrame {
    query.with_columns([frames::day(day).alias("day"), lit(cluster).alias("cluster")])
}

pub fn daily_waste(
    outcomes: &Batch<Outcome>,
    cluster: &str,
    day: Day,
) -> Result<Batch<DailyWaste>> {
    let query = largest_first(frame(outcomes)?, "avoidable_kwh")
        .group_by_stable(["account", "user_name", "waste_heading"])
        .agg([
            len().alias("runs"),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
            known_sum("it_kwh"),
            known_sum("co2e_kg"),
            known_sum("avoidable_kwh"),
            known_sum("memory_saving_kg"),
            col("slurm_id").head(Some(3)).alias("example_ids"),
        ]);
    collect(of_day(query, cluster, day))
}

pub fn daily_findings(
    outcomes: &Batch<Outcome>,
    matches: &Batch<Match>,
    cluster: &str,
    day: Day,
) -> Result<Batch<DailyFinding>> {
    let matched = inner_join(frame(outcomes)?, frame(matches)?, &["run_id"]);
    let query = largest_first(matched, "cpu_hours")
        .group_by_stable(["tag", "account", "user_name"])
        .agg([
            len().alias("runs"),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
            known_sum("it_kwh"),
            col("slurm_id").first().alias("example_id"),
            col("message").first().alias("example_message"),
        ]);
    collect(of_day(query, cluster, day))
}

/// `advice` has at most one row for each run.
pub fn daily_advice(
    outcomes: &Batch<Outcome>,
    advice: &Batch<Match>,
    cluster: &str,
    day: Day,
) -> Result<Batch<DailyAdvice>> {
    let advised = inner_join(frame(outcomes)?, frame(advice)?, &["run_id"]);
    // A site can count a failed state as a success.
    let is_on_failure = col("tag")
        .eq(lit(FAILED))
        .or(col("tag").eq(lit(OUT_OF_MEMORY)));
    let advised = advised.filter(
        is_on_failure
            .not()
            .or(col("waste_heading").eq(lit("failed"))),
    );
    let query = largest_first(advised, "saving")
        .group_by_stable(["tag", "account", "user_name"])
        .agg([
            len().alias("runs"),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
            col("unused_cpu_hours").sum(),
            col("unused_gpu_hours").sum(),
            col("unused_gib_hours").sum(),
            known_sum("it_kwh"),
            known_sum("co2e_kg"),
            known_sum("avoidable_kwh"),
            col("slurm_id").head(Some(3)).alias("example_ids"),
            col("message").first().alias("example_message"),
        ]);
    collect(of_day(query, cluster, day))
}

pub fn node_loads(slices: &Batch<NodeSlice>, cluster: &str, day: Day) -> Result<Batch<NodeLoad>> {
    let query = frame(slices)?.group_by_stable(["node", "partition"]).agg([
        known_sum("cpu_hours"),
        known_sum("gpu_hours"),
        col("node_cpus").max(),
        col("node_gpus").max(),
    ]);
    collect(of_day(query, cluster, day))
}
