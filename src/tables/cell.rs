//! How each Rust type of a row's field becomes an Arrow column, and comes back.

use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Date32Builder, Float64Builder, Int64Builder, ListBuilder, StringBuilder,
    TimestampMicrosecondBuilder,
};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Float64Array, ListArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use crate::text::Text;
use crate::time::{Day, Time};

pub trait Cell: Default + 'static {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef;
    /// `None` if the column has another type.
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>>;
}

/// A field of a row: a cell, or an optional one.
pub trait Slot {
    type Cell: Cell;
    fn get(&self) -> Option<&Self::Cell>;
    fn set(&mut self, cell: Option<Self::Cell>);
}

impl<C: Cell> Slot for C {
    type Cell = C;
    fn get(&self) -> Option<&C> {
        Some(self)
    }
    fn set(&mut self, cell: Option<C>) {
        *self = cell.unwrap_or_default();
    }
}

impl<C: Cell> Slot for Option<C> {
    type Cell = C;
    fn get(&self) -> Option<&C> {
        self.as_ref()
    }
    fn set(&mut self, cell: Option<C>) {
        *self = cell;
    }
}

pub fn encode<R, S: Slot>(rows: &[&R], field: impl Fn(&R) -> &S) -> ArrayRef {
    S::Cell::encode(rows.iter().map(|row| field(row).get()))
}

pub fn decode<R, S: Slot>(
    column: &dyn Array,
    rows: &mut [R],
    field: impl Fn(&mut R) -> &mut S,
) -> Option<()> {
    rows.iter_mut()
        .zip(S::Cell::decode(column)?)
        .for_each(|(row, cell)| field(row).set(cell));
    Some(())
}

impl Cell for Text {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = StringBuilder::with_capacity(cells.len(), cells.len() * 16);
        cells.for_each(|cell| column.append_option(cell));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        Some(
            column
                .as_string_opt::<i32>()?
                .iter()
                .map(|cell| cell.map(Text::from)),
        )
    }
}

impl Cell for bool {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = BooleanBuilder::with_capacity(cells.len());
        cells.for_each(|cell| column.append_option(cell.copied()));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        Some(column.as_boolean_opt()?.iter())
    }
}

impl Cell for i64 {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = Int64Builder::with_capacity(cells.len());
        cells.for_each(|cell| column.append_option(cell.copied()));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        Some(column.as_primitive_opt::<Int64Type>()?.iter())
    }
}

impl Cell for f64 {
    /// What is not finite is written as NULL: in DuckDB one NaN spoils `avg` and passes `x > 100`.
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = Float64Builder::with_capacity(cells.len());
        cells.for_each(|cell| {
            column.append_option(
                cell.map(|value| value + 0.0)
                    .filter(|value| value.is_finite()),
            )
        });
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        Some(column.as_primitive_opt::<Float64Type>()?.iter())
    }
}

impl Cell for Time {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = TimestampMicrosecondBuilder::with_capacity(cells.len());
        cells.for_each(|cell| column.append_option(cell.map(|time| time.0 * 1_000_000)));
        Arc::new(column.finish().with_timezone("UTC"))
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        let micros = column.as_primitive_opt::<TimestampMicrosecondType>()?;
        Some(
            micros
                .iter()
                .map(|cell| cell.map(|micros| Time(micros / 1_000_000))),
        )
    }
}

impl Cell for Day {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = Date32Builder::with_capacity(cells.len());
        cells.for_each(|cell| column.append_option(cell.map(|day| day.0)));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        Some(
            column
                .as_primitive_opt::<Date32Type>()?
                .iter()
                .map(|cell| cell.map(Day)),
        )
    }
}

/// A series. In memory a missing sample is NaN; in the lake it is NULL.
impl Cell for Vec<f64> {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let series: Vec<&[f64]> = cells
            .map(|cell| cell.map_or(&[][..], Vec::as_slice))
            .collect();
        let values = series.concat();
        let present = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |index| {
            values[index].is_finite()
        }));
        Arc::new(ListArray::new(
            Arc::new(Field::new_list_field(DataType::Float64, true)),
            OffsetBuffer::from_lengths(series.iter().map(|one| one.len())),
            Arc::new(Float64Array::new(values.into(), Some(present))),
            None,
        ))
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        decode_lists(column, f64::NAN)
    }
}

impl Cell for Vec<i64> {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = ListBuilder::new(Int64Builder::new());
        cells
            .for_each(|cell| column.append_option(cell.map(|list| list.iter().copied().map(Some))));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        decode_lists(column, 0)
    }
}

impl Cell for Vec<Text> {
    fn encode<'a>(cells: impl ExactSizeIterator<Item = Option<&'a Self>>) -> ArrayRef {
        let mut column = ListBuilder::new(StringBuilder::new());
        cells.for_each(|cell| column.append_option(cell.map(|list| list.iter().map(Some))));
        Arc::new(column.finish())
    }
    fn decode(column: &dyn Array) -> Option<impl Iterator<Item = Option<Self>>> {
        decode_lists(column, Text::default())
    }
}

fn decode_lists<C: Cell + Clone>(
    column: &dyn Array,
    missing: C,
) -> Option<impl Iterator<Item = Option<Vec<C>>>> {
    Some(column.as_list_opt::<i32>()?.iter().map(move |list| {
        let list = list?;
        Some(
            C::decode(&list)?
                .map(|cell| cell.unwrap_or_else(|| missing.clone()))
                .collect(),
        )
    }))
}
