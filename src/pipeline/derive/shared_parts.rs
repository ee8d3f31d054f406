//! The small tables that are made day by day, and stored by month.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;

use super::task::{Output, TaskId};
use crate::lake::{DataFile, Draft};
use crate::pipeline::workers;
use crate::tables::AnyTable;
use crate::time::Day;

/// A task of the month that has run, or without an output one that is obsolete.
type Change<'a> = (&'a TaskId, Option<&'a Output>);

/// Puts the rows of the changed days in place of those that the month's files had for them.
pub fn update(draft: &mut Draft, month: &TaskId, changes: &[Change]) -> Result<()> {
    let tables = month.stage.shared_tables();
    let files = workers::map_small(tables, |&table| rewritten(draft, table, month, changes))?;
    let owner = Some(month.name());
    for (table, file) in tables.iter().zip(files) {
        draft.remove(table.name(), |old| old.task == owner);
        if let Some(file) = file {
            draft.add(
                table.name(),
                DataFile {
                    task: owner.clone(),
                    ..file
                },
            );
        }
    }
    Ok(())
}

fn rewritten(
    draft: &Draft,
    table: &dyn AnyTable,
    month: &TaskId,
    changes: &[Change],
) -> Result<Option<DataFile>> {
    let mut days = match month.file(draft, table) {
        Some(old) => split_by_day(&draft.decode(table, old, &[])?)?,
        None => BTreeMap::new(),
    };
    for (id, output) in changes {
        let day = id
            .part
            .day()
            .context("a task that shares a file has no day")?;
        match output
            .and_then(|output| output.day_rows.get(table.name()))
            .filter(|rows| rows.num_rows() > 0)
        {
            Some(rows) => days.insert(day, rows.clone()),
            None => days.remove(&day),
        };
    }
    draft.write(table, &month.part, &days.into_values().collect::<Vec<_>>())
}

/// The rows are in order of day.
fn split_by_day(rows: &RecordBatch) -> Result<BTreeMap<Day, RecordBatch>> {
    let column = rows
        .column_by_name("day")
        .and_then(|column| column.as_primitive_opt::<Date32Type>());
    let mut days = BTreeMap::new();
    let mut first = 0;
    for of_day in column
        .context("a shared table has no column `day`")?
        .values()
        .chunk_by(|a, b| a == b)
    {
        days.insert(Day(of_day[0]), rows.slice(first, of_day.len()));
        first += of_day.len();
    }
    Ok(days)
}
