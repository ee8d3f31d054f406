//! The rows of the daily tables within a period, and which days the lake has records of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use polars::prelude::*;

use crate::lake::{DataFile, Lake};
use crate::stages::account::Label;
use crate::stages::summarise::frames::{self, collect, frame_of_all};
use crate::tables::*;
use crate::text::Text;
use crate::time::{Day, Period, Time};

/// On a cluster where this many runs end on most days, a day without any lacks its records.
const BUSY_DAY_RUNS: i64 = 5;

fn files_in<'l>(lake: &'l Lake, table: &str, period: Period) -> impl Iterator<Item = &'l DataFile> {
    let months = period.first.month()..=period.last.month();
    lake.files(table).filter(move |file| {
        file.part
            .month()
            .is_some_and(|month| months.contains(&month))
    })
}

/// A daily table's rows in the period, with `day` and these columns.
pub(super) fn frame_in<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    period: Period,
    columns: &[&str],
) -> Result<LazyFrame> {
    let mut columns = [&["day"], columns].concat();
    columns.sort_unstable();
    columns.dedup();
    let mut batches = Vec::new();
    for file in files_in(lake, table.name, period) {
        // A lake that has not been migrated lacks the newer columns.
        let stored = lake.decode(table, file, &columns)?;
        batches.push(Batch::<R>::new(with_columns::<R>(&stored, &columns)?)?);
    }
    let is_inside = col("day")
        .gt_eq(frames::day(period.first))
        .and(col("day").lt_eq(frames::day(period.last)));
    Ok(frame_of_all(&batches, &columns)?.filter(is_inside))
}

pub(super) fn rows<R: Row>(query: LazyFrame) -> Result<Vec<R>> {
    Ok(collect::<R>(query)?.owned_rows().collect())
}

/// All of a small daily table's rows in the period.
pub fn rows_in<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    period: Period,
    day: fn(&R) -> Day,
) -> Result<Vec<R>> {
    let mut rows = owned_rows(&lake.batches(table, files_in(lake, table.name, period))?);
    rows.retain(|row| period.contains(day(row)));
    Ok(rows)
}

/// From the first day that the lake has figures for to the last.
pub fn whole_period(lake: &Lake) -> Option<Period> {
    let files = lake
        .files(PARTITION_DAYS.name)
        .chain(lake.files(DAILY_USAGE.name));
    let time = files
        .filter_map(|file| file.bounds.time)
        .reduce(|a, b| a.hull(b))?;
    Some(Period::days(
        Time(time.start).utc_day(),
        Time(time.end).utc_day(),
    ))
}

/// The latest moment that a run, a snapshot or sreport tells of.
pub fn newest_record(lake: &Lake) -> Option<Time> {
    let tables = [
        JOBS.name,
        QUEUE_SNAPSHOTS.name,
        NODE_SNAPSHOTS.name,
        SREPORT_USAGE.name,
        SREPORT_CAPACITY.name,
    ];
    let files = tables.into_iter().flat_map(|table| lake.files(table));
    files
        .filter_map(|file| file.bounds.time)
        .map(|time| Time(time.end))
        .max()
}

/// The days on which no run ended, on any cluster or on one that is otherwise busy.
/// Long jobs run into a day whose dump is missing, so it is not enough that a day has hours.
pub fn days_without_records(lake: &Lake, period: Period) -> Result<BTreeSet<Day>> {
    let mut ended = BTreeMap::<Text, BTreeMap<Day, i64>>::new();
    for row in rows_in(lake, &DAILY_ENERGY, period, |row| row.day)? {
        if row.basis != Label::ModelAggregate.name() {
            *ended
                .entry(row.cluster)
                .or_default()
                .entry(row.day)
                .or_default() += row.runs;
        }
    }
    // The newest day may have only just begun.
    let newest = whole_period(lake).map(|whole| whole.last);
    let has_records = |runs: &BTreeMap<Day, i64>, day: Day| {
        runs.get(&day)
            .is_some_and(|&runs| runs > 0 || Some(day) == newest)
    };
    let is_busy = |runs: &&BTreeMap<Day, i64>| {
        2 * runs.values().filter(|&&runs| runs >= BUSY_DAY_RUNS).count() > period.day_count()
    };
    let lacks_records = |&day: &Day| {
        ended.values().all(|runs| !has_records(runs, day))
            || ended
                .values()
                .filter(is_busy)
                .any(|runs| !has_records(runs, day))
    };
    Ok(period.each_day().filter(lacks_records).collect())
}
