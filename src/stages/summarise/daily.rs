//! One cluster's use, energy, waste and findings by day.

use anyhow::Result;
use polars::prelude::*;

use super::coded::Coded;
use super::frames::{self, inner_join, largest_first};
use crate::stages::account::{Evidence, NodeSlice, Outcome, Slice};
use crate::stages::judge::Match;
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

pub struct OutcomeSums {
    pub waste: Batch<DailyWaste>,
    pub findings: Batch<DailyFinding>,
    pub advice: Batch<DailyAdvice>,
}

pub fn sum_slices(slices: &Batch<Slice>, cluster: &str, source: Evidence) -> Result<SliceSums> {
    let slices = Coded::of(slices)?;
    let of_cluster = |query: LazyFrame| query.with_column(lit(cluster).alias("cluster"));
    let of_source =
        |query: LazyFrame| of_cluster(query).with_column(lit(source.name()).alias("source"));
    let work_keys = [USAGE_KEYS, WORK_KEYS].concat();
    let work_amounts = [&USAGE_AMOUNTS, EFFICIENCY_AMOUNTS].concat();
    let work = slices.evaluate(of_source(sums_by(&slices, &work_keys, &work_amounts)))?;
    Ok(SliceSums {
        work: work.to_batch()?,
        usage: work.collect(of_source(sums_by(&work, USAGE_KEYS, &USAGE_AMOUNTS)))?,
        energy: slices.collect(of_cluster(daily_energy(&slices)))?,
        rates: slices.collect(of_cluster(daily_rates(&slices)))?,
    })
}

fn sums_by(rows: &Coded, keys: &[&str], amounts: &[&str]) -> LazyFrame {
    let sums: Vec<Expr> = amounts.iter().map(|amount| rows.sum(amount)).collect();
    rows.rows().group_by_stable(keys).agg(sums)
}

fn daily_energy(slices: &Coded) -> LazyFrame {
    let gpu_job_kwh = col("it_kwh") * col("has_gpu").cast(DataType::Float64);
    slices
        .rows()
        .with_column(gpu_job_kwh.alias("gpu_job_kwh"))
        .group_by_stable(["day", "basis"])
        .agg([
            col("runs").sum(),
            slices.sum("cpu_hours"),
            slices.sum("gpu_hours"),
            slices.sum("it_kwh"),
            slices.sum("gpu_job_kwh"),
            slices.sum("low_kwh"),
            slices.sum("high_kwh"),
        ])
}

fn daily_rates(slices: &Coded) -> LazyFrame {
    slices
        .rows()
        .filter(col("it_kwh").is_not_null())
        .group_by_stable(["day", "has_gpu"])
        .agg([
            slices.sum("cpu_hours"),
            slices.sum("gpu_hours"),
            slices.sum("facility_kwh"),
            slices.sum("co2e_kg"),
            slices.sum("embodied_kg"),
        ])
}

fn of_day(query: LazyFrame, cluster: &str, day: Day) -> LazyFrame {
    query.with_columns([frames::day(day).alias("day"), lit(cluster).alias("cluster")])
}

/// `advice` has at most one row for each run.
pub fn sum_outcomes(
    outcomes: &Batch<Outcome>,
    matches: &Batch<Match>,
    advice: &Batch<Match>,
    cluster: &str,
    day: Day,
) -> Result<OutcomeSums> {
    let outcomes = Coded::of(outcomes)?;
    let matches = Coded::of(&matches.select(&["run", "tag", "message"])?)?;
    let advice = Coded::of(advice)?;
    let waste = of_day(daily_waste(&outcomes), cluster, day);
    let findings = of_day(daily_findings(&outcomes, matches.rows()), cluster, day);
    let advised = of_day(daily_advice(&outcomes, advice.rows()), cluster, day);
    let outcomes = outcomes.also_named("slurm_id", &["example_id", "example_ids"]);
    let matches = matches.also_named("message", &["example_message"]);
    let advice = advice.also_named("message", &["example_message"]);
    Ok(OutcomeSums {
        waste: outcomes.collect(waste)?,
        findings: outcomes.with_texts_of(&matches).collect(findings)?,
        advice: outcomes.with_texts_of(&advice).collect(advised)?,
    })
}

fn daily_waste(outcomes: &Coded) -> LazyFrame {
    largest_first(outcomes.rows(), "avoidable_kwh")
        .group_by_stable(["account", "user_name", "waste_heading"])
        .agg([
            len().alias("runs"),
            outcomes.sum("cpu_hours"),
            outcomes.sum("gpu_hours"),
            outcomes.sum("it_kwh"),
            outcomes.sum("co2e_kg"),
            outcomes.sum("avoidable_kwh"),
            outcomes.sum("memory_saving_kg"),
            col("slurm_id").head(Some(3)).alias("example_ids"),
        ])
}

fn daily_findings(outcomes: &Coded, matches: LazyFrame) -> LazyFrame {
    let matched = inner_join(outcomes.rows(), matches, &["run"]);
    largest_first(matched, "cpu_hours")
        .group_by_stable(["tag", "account", "user_name"])
        .agg([
            len().alias("runs"),
            outcomes.sum("cpu_hours"),
            outcomes.sum("gpu_hours"),
            outcomes.sum("it_kwh"),
            col("slurm_id").first().alias("example_id"),
            col("message").first().alias("example_message"),
        ])
}

fn daily_advice(outcomes: &Coded, advice: LazyFrame) -> LazyFrame {
    // A site can count a failed state as a success.
    let advised = inner_join(outcomes.rows(), advice, &["run"])
        .filter(col("is_on_failure").not().or(col("has_failed")));
    largest_first(advised, "saving")
        .group_by_stable(["tag", "account", "user_name"])
        .agg([
            len().alias("runs"),
            outcomes.sum("cpu_hours"),
            outcomes.sum("gpu_hours"),
            col("unused_cpu_hours").sum(),
            col("unused_gpu_hours").sum(),
            col("unused_gib_hours").sum(),
            outcomes.sum("it_kwh"),
            outcomes.sum("co2e_kg"),
            outcomes.sum("avoidable_kwh"),
            col("slurm_id").head(Some(3)).alias("example_ids"),
            col("message").first().alias("example_message"),
        ])
}

pub fn node_loads(slices: &Batch<NodeSlice>, cluster: &str, day: Day) -> Result<Batch<NodeLoad>> {
    let slices = Coded::of(slices)?;
    let query = slices.rows().group_by_stable(["node", "partition"]).agg([
        slices.sum("cpu_hours"),
        slices.sum("gpu_hours"),
        col("node_cpus").max(),
        col("node_gpus").max(),
    ]);
    slices.collect(of_day(query, cluster, day))
}
