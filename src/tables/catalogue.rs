//! The list of all tables.

use super::advice::*;
use super::carbon::*;
use super::database::*;
use super::health::*;
use super::jobs::*;
use super::machine::*;
use super::metrics::*;
use super::power::*;
use super::sources::*;
use super::table::AnyTable;

/// Every table, in the order of the reference.
pub const ALL: &[&dyn AnyTable] = &[
    &JOBS,
    &JOB_METRICS,
    &SCOPE_METRICS,
    &SAMPLES,
    &FINDINGS,
    &JOB_CARBON,
    &DAILY_USAGE,
    &DAILY_WORK,
    &DAILY_FINDINGS,
    &DAILY_ADVICE,
    &DAILY_WASTE,
    &DAILY_ENERGY,
    &SITE_LEDGER,
    &POWER_MODELS,
    &METER_DAYS,
    &INDICATOR_DAYS,
    &MONTH_FIGURES,
    &CHECKS,
    &FACTORS,
    &REVISIONS,
    &NOTIFICATIONS,
    &NODES,
    &PARTITIONS,
    &NODE_SNAPSHOTS,
    &NODE_DAYS,
    &NODE_FINDINGS,
    &PARTITION_DAYS,
    &QUEUE_SNAPSHOTS,
    &ACCOUNTS,
    &NODE_EVENTS,
    &RESERVATIONS,
    &SREPORT_USAGE,
    &SREPORT_CAPACITY,
    &INPUTS,
    &REJECTS,
    &WARNINGS,
    &SOURCE_INPUTS,
    &SOURCE_RUNS,
    &SOURCE_QUEUE,
    &SOURCE_ALLOCATIONS,
    &SOURCE_ENERGY,
    &SOURCE_FINDINGS,
    &SOURCE_NODE_GROUPS,
    &SOURCE_PARTITION_STATES,
    &SOURCE_NODE_STATES,
    &SOURCE_USAGE,
    &SOURCE_CAPACITY,
    &SOURCE_ACCOUNTS,
    &SOURCE_NODE_EVENTS,
    &SOURCE_RESERVATIONS,
    &SOURCE_NODES,
    &SOURCE_PARTITIONS,
    &QUEUE_RUNS,
    &WAITING_RUNS,
    &NODE_STATE_DAYS,
    &NODE_LOADS,
    &DAY_TOTALS,
    &DAILY_RATES,
    &NODE_SHARES,
    &POWER_READINGS,
    &POWER_LOADS,
    &POWER_FITS,
    &POWER_SAMPLES,
    &FAILURE_STREAKS,
    &CRASHED_RUNS,
    &NODE_PACES,
    &NODE_EPISODES,
    &TIMED_OUT_RUNS,
    &CHECKPOINTED_RUNS,
];

/// The base tables whose rows come from dumps, and have an [`Origin`].
pub const OF_DUMPS: &[&dyn AnyTable] = &[
    &SOURCE_RUNS,
    &SOURCE_QUEUE,
    &SOURCE_NODE_STATES,
    &SOURCE_NODE_GROUPS,
    &SOURCE_PARTITION_STATES,
    &SOURCE_USAGE,
    &SOURCE_CAPACITY,
    &SOURCE_ACCOUNTS,
    &SOURCE_NODE_EVENTS,
    &SOURCE_RESERVATIONS,
];

/// The base tables that hold an archived job's rows under its `run_id`, by the UTC day of its start.
pub const OF_ARCHIVED_RUNS: &[&dyn AnyTable] = &[
    &SAMPLES,
    &SCOPE_METRICS,
    &JOB_METRICS,
    &SOURCE_ALLOCATIONS,
    &SOURCE_ENERGY,
    &SOURCE_FINDINGS,
];

pub fn named(name: &str) -> Option<&'static dyn AnyTable> {
    ALL.iter().copied().find(|table| table.name() == name)
}
