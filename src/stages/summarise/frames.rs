//! The bridge to Polars: a batch in, a lazy query, a batch out.
//!
//! In a frame, a day is its number and a time its seconds since 1970. Lists do not cross.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float64Type as ArrowFloat, Int64Type as ArrowInt, TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch,
    TimestampMicrosecondArray,
};
use arrow_schema::DataType as ArrowType;
use polars::prelude::*;

use crate::tables::cell::{
    ColumnBuilder, ColumnReader, MICROSECONDS, TextBuilder, TextReader, stored_float,
};
use crate::tables::{Batch, Builder, Row};
use crate::time::Day;

pub fn frame<R: Row>(batch: &Batch<R>) -> Result<LazyFrame> {
    Ok(data_frame(batch.arrow())?.lazy())
}

/// The rows of all batches, with only `columns`.
pub fn frame_of_all<R: Row>(batches: &[Batch<R>], columns: &[&str]) -> Result<LazyFrame> {
    let without_rows = Builder::<R>::new().finish()?;
    let mut all = data_frame(without_rows.select(columns)?.arrow())?;
    for batch in batches {
        all.vstack_mut_owned(data_frame(batch.select(columns)?.arrow())?)?;
    }
    Ok(all.lazy())
}

/// Runs a query on the calling thread. Each sum is then taken in the order of the rows, whatever the thread count.
pub fn evaluate(query: LazyFrame) -> Result<DataFrame> {
    // Polars makes the thread a pool of one, which a thread of another pool cannot become.
    if rayon::current_thread_index().is_none() {
        polars_async::executor::ALLOW_RAYON_THREADS.set(false);
    }
    Ok(query.collect()?)
}

/// The columns of a query's result that are fields of `R`.
pub fn collect<R: Row>(query: LazyFrame) -> Result<Batch<R>> {
    to_batch(&evaluate(query)?)
}

pub fn to_batch<R: Row>(frame: &DataFrame) -> Result<Batch<R>> {
    let mut arrays = Vec::new();
    for field in R::COLUMNS {
        if let Some(index) = frame.get_column_index(field.name) {
            let series = frame.columns()[index].as_materialized_series();
            arrays.push((field.name, to_array(series, &(field.stored_type)())?, true));
        }
    }
    Batch::new(RecordBatch::try_from_iter_with_nullable(arrays)?)
}

/// The sum of the values that are known. Where none is, Polars' own sum would give 0, and this gives NULL.
pub fn known_sum(name: &str) -> Expr {
    (col(name).sum() + col(name).max() * lit(0.0)).alias(name)
}

pub fn day(day: Day) -> Expr {
    lit(day.0).cast(DataType::Int32)
}

pub fn unknown() -> Expr {
    lit(NULL)
}

/// Keeps every row of `left`, in its order.
pub fn left_join(left: LazyFrame, right: LazyFrame, on: &[&str]) -> LazyFrame {
    join(left, right, on, JoinType::Left)
}

/// Keeps the order of `left`.
pub fn inner_join(left: LazyFrame, right: LazyFrame, on: &[&str]) -> LazyFrame {
    join(left, right, on, JoinType::Inner)
}

fn join(left: LazyFrame, right: LazyFrame, on: &[&str], how: JoinType) -> LazyFrame {
    let keys: Vec<Expr> = on.iter().copied().map(col).collect();
    let arguments = JoinArgs {
        maintain_order: MaintainOrderJoin::LeftRight,
        ..JoinArgs::new(how)
    };
    left.join(right, keys.clone(), keys, arguments)
}

/// Unknown comes last, and equal rows keep their order.
pub fn largest_first(rows: LazyFrame, column: &str) -> LazyFrame {
    let options = SortMultipleOptions::new()
        .with_order_descending(true)
        .with_nulls_last(true)
        .with_maintain_order(true);
    rows.sort([column], options)
}

fn data_frame(batch: &RecordBatch) -> Result<DataFrame> {
    let named = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = named.filter_map(|(field, array)| to_column(field.name().into(), array));
    Ok(DataFrame::new(batch.num_rows(), columns.collect())?)
}

pub(super) fn to_column(name: PlSmallStr, array: &ArrayRef) -> Option<Column> {
    if let Some(texts) = TextReader::of(array) {
        let cells = (0..array.len()).map(|row| texts.get(row));
        return Some(StringChunked::from_iter_options(name, cells).into_column());
    }
    Some(match array.data_type() {
        ArrowType::Float64 if array.null_count() == 0 => {
            Float64Chunked::from_slice(name, array.as_primitive::<ArrowFloat>().values())
                .into_column()
        }
        ArrowType::Int64 if array.null_count() == 0 => {
            Int64Chunked::from_slice(name, array.as_primitive::<ArrowInt>().values()).into_column()
        }
        ArrowType::Float64 if array.null_count() == array.len() => {
            Float64Chunked::full_null(name, array.len()).into_column()
        }
        ArrowType::Boolean => {
            BooleanChunked::from_iter_options(name, array.as_boolean().iter()).into_column()
        }
        ArrowType::Int64 => {
            Int64Chunked::from_iter_options(name, array.as_primitive::<ArrowInt>().iter())
                .into_column()
        }
        ArrowType::Float64 => {
            Float64Chunked::from_iter_options(name, array.as_primitive::<ArrowFloat>().iter())
                .into_column()
        }
        ArrowType::Date32 => {
            Int32Chunked::from_iter_options(name, array.as_primitive::<Date32Type>().iter())
                .into_column()
        }
        ArrowType::Timestamp(..) => {
            let times = array.as_primitive::<TimestampMicrosecondType>().iter();
            let seconds = times.map(|time| time.map(|microseconds| microseconds / MICROSECONDS));
            Int64Chunked::from_iter_options(name, seconds).into_column()
        }
        _ => return None,
    })
}

pub(super) fn to_array(series: &Series, stored_type: &ArrowType) -> Result<ArrayRef> {
    Ok(match stored_type {
        ArrowType::Utf8 => to_text_array(series)?,
        ArrowType::Boolean => Arc::new(
            series
                .cast(&DataType::Boolean)?
                .bool()?
                .iter()
                .collect::<BooleanArray>(),
        ),
        ArrowType::Int64 => Arc::new(
            series
                .cast(&DataType::Int64)?
                .i64()?
                .iter()
                .collect::<Int64Array>(),
        ),
        ArrowType::Date32 => Arc::new(
            series
                .cast(&DataType::Int32)?
                .i32()?
                .iter()
                .collect::<Date32Array>(),
        ),
        ArrowType::Float64 => {
            let values = series.cast(&DataType::Float64)?;
            Arc::new(
                values
                    .f64()?
                    .iter()
                    .map(|value| value.and_then(stored_float))
                    .collect::<Float64Array>(),
            )
        }
        ArrowType::Timestamp(..) => {
            let times = series
                .i64()?
                .iter()
                .map(|time| time.map(|seconds| seconds * MICROSECONDS));
            Arc::new(
                times
                    .collect::<TimestampMicrosecondArray>()
                    .with_timezone("UTC"),
            )
        }
        other => bail!("the column `{}` cannot become {other}", series.name()),
    })
}

/// A list of texts becomes one text, joined by spaces.
fn to_text_array(series: &Series) -> Result<ArrayRef> {
    let mut builder = TextBuilder::for_column(series.name());
    if let Ok(lists) = series.list() {
        for (row, list) in lists.amortized_iter().enumerate() {
            let Some(list) = list else { continue };
            let words: Vec<&str> = list.as_ref().str()?.iter().flatten().collect();
            builder.set(row, &words.join(" "));
        }
    } else {
        for (row, text) in series.cast(&DataType::String)?.str()?.iter().enumerate() {
            if let Some(text) = text {
                builder.set(row, text);
            }
        }
    }
    Ok(builder.into_array(series.len()))
}
