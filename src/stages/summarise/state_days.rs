//! A day's snapshots of the nodes, summed into hours.

use anyhow::Result;
use polars::prelude::*;

use super::frames;
use super::frames::{collect, frame_of_all, known_sum};
use crate::tables::{Batch, NodeSnapshot, NodeStateDay};
use crate::time::{Day, HOUR, Span};

/// A day's snapshots as hours. Each holds until the node's next one, and its first holds from midnight.
/// A node that is down has been so since its reason was set, where that lies after the snapshot before.
pub fn state_days(
    snapshots: &[Batch<NodeSnapshot>],
    cluster: &str,
    day: Day,
    span: Span,
) -> Result<Batch<NodeStateDay>> {
    let columns = [
        "time",
        "node",
        "in_service",
        "powered_off",
        "cpus_allocated",
        "gpus_used",
        "reason_age_s",
    ];
    let hours_between =
        |start: Expr, end: Expr| (end - start).cast(DataType::Float64) / lit(HOUR as f64);

    let until = col("from")
        .shift(lit(-1))
        .over(["node"])?
        .fill_null(lit(span.end));
    let during = |amount: Expr| amount.cast(DataType::Float64) * col("hours");
    let is_out = col("in_service").not().or(col("powered_off"));
    let until_midnight = hours_between(col("time"), lit(span.end));

    let query = frame_of_all(snapshots, &columns)?
        .with_column(valid_from(span)?.alias("from"))
        .with_column(hours_between(col("from"), until).alias("hours"))
        .select([
            col("node"),
            during(is_down()).alias("down_hours"),
            during(col("powered_off")).alias("off_hours"),
            (is_out.cast(DataType::Float64) * until_midnight).alias("assumed_hours"),
            during(col("cpus_allocated")).alias("cpu_hours"),
            during(col("gpus_used")).alias("gpu_hours"),
            down_since().alias("down_since_time"),
        ])
        .group_by_stable(["node"])
        .agg([
            col("down_hours").sum(),
            col("off_hours").sum(),
            col("assumed_hours").last(),
            col("down_since_time").first(),
            known_sum("cpu_hours"),
            known_sum("gpu_hours"),
        ])
        .with_columns([frames::day(day).alias("day"), lit(cluster).alias("cluster")]);
    collect(query)
}

fn is_down() -> Expr {
    col("in_service").not().and(col("powered_off").not())
}

fn down_since() -> Expr {
    col("time") - col("reason_age_s")
}

/// From when a snapshot's state is taken to hold.
fn valid_from(day: Span) -> Result<Expr> {
    let before = |column: Expr| column.shift(lit(1)).over(["node"]);
    let earliest = before(col("time"))?.fill_null(lit(day.start));
    let is_newly_down = is_down().and(before(is_down())?.fill_null(false).not());
    let went_down_between = is_newly_down
        .and(down_since().gt(earliest))
        .fill_null(false);
    let is_first_of_day = before(col("time"))?.is_null();
    Ok(when(went_down_between)
        .then(down_since())
        .when(is_first_of_day)
        .then(lit(day.start))
        .otherwise(col("time")))
}
