//! How each Rust type of a row's field becomes an Arrow column, and comes back.

use std::ops::Deref;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, ListBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Int32Array, ListArray, PrimitiveArray,
    StringArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::builders::{DictionaryBuilder, Values};
use crate::text::Text;
use crate::time::{Day, Time};

pub const MICROSECONDS: i64 = 1_000_000;

/// The text of a row: [`Text`] where the row owns it, and `&str` where it is a view of a batch.
pub trait Str: Clone + Default + Ord + Deref<Target = str> {}

impl Str for Text {}
impl Str for &str {}

/// Whether a column's text repeats from row to row, so that a dictionary pays.
pub fn repeats(column: &str) -> bool {
    !matches!(
        column,
        "run_id" | "slurm_id" | "message" | "sha256" | "meta_sha256"
    )
}

pub trait ColumnBuilder: Send {
    fn for_column(name: &str) -> Self;
    /// The type that readers of the lake see.
    fn stored_type() -> DataType;
    /// The cells that were not set are NULL.
    fn into_array(self, rows: usize) -> ArrayRef;
}

pub trait ColumnReader: Sized + Send + Sync {
    /// `None` if the array has another type.
    fn of(array: &ArrayRef) -> Option<Self>;
}

pub trait Cell: Default {
    type Builder: ColumnBuilder;
    type Reader: ColumnReader;
    /// Rows come in order.
    fn store(&self, builder: &mut Self::Builder, row: usize);
}

pub trait ReadCell<'a>: Cell {
    fn read(reader: &'a Self::Reader, row: usize) -> Option<Self>;
}

/// A field of a row: a cell, or an optional one.
pub trait Slot {
    type Cell: Cell;
    fn cell(&self) -> Option<&Self::Cell>;
    fn from_cell(cell: Option<Self::Cell>) -> Self;
}

impl<C: Cell> Slot for C {
    type Cell = C;

    fn cell(&self) -> Option<&C> {
        Some(self)
    }

    fn from_cell(cell: Option<C>) -> Self {
        cell.unwrap_or_default()
    }
}

impl<C: Cell> Slot for Option<C> {
    type Cell = C;

    fn cell(&self) -> Option<&C> {
        self.as_ref()
    }

    fn from_cell(cell: Option<C>) -> Self {
        cell
    }
}

pub type BuilderOf<S> = <<S as Slot>::Cell as Cell>::Builder;
pub type ReaderOf<S> = <<S as Slot>::Cell as Cell>::Reader;

/// A column that the table does not store has no builder.
#[inline]
pub fn store<S: Slot>(field: &S, builder: &mut Option<BuilderOf<S>>, row: usize) {
    if let Some(cell) = field.cell()
        && let Some(builder) = builder
    {
        cell.store(builder, row);
    }
}

#[inline]
pub fn fill<S: Slot + Clone>(field: &mut S, other: &S) {
    if field.cell().is_none() {
        field.clone_from(other);
    }
}

/// A column that the batch lacks reads as NULL.
#[inline]
pub fn read<'a, S: Slot<Cell: ReadCell<'a>>>(reader: &'a Option<ReaderOf<S>>, row: usize) -> S {
    let cell = reader
        .as_ref()
        .and_then(|reader| S::Cell::read(reader, row));
    S::from_cell(cell)
}

/// Fills one field of many rows. A loop over one column is several times faster than one over a row's fields.
#[inline]
pub fn read_each<'a, 'f, S: Slot<Cell: ReadCell<'a>> + 'f>(
    reader: &'a Option<ReaderOf<S>>,
    rows: &[usize],
    fields: impl Iterator<Item = &'f mut S>,
) {
    let Some(reader) = reader else {
        return;
    };
    for (field, &row) in fields.zip(rows) {
        *field = S::from_cell(S::Cell::read(reader, row));
    }
}

pub enum TextBuilder {
    Plain(StringBuilder),
    Dictionary(DictionaryBuilder),
}

impl ColumnBuilder for TextBuilder {
    fn for_column(name: &str) -> Self {
        if repeats(name) {
            Self::Dictionary(DictionaryBuilder::new())
        } else {
            Self::Plain(StringBuilder::with_capacity(0, 0))
        }
    }

    fn stored_type() -> DataType {
        DataType::Utf8
    }

    fn into_array(self, rows: usize) -> ArrayRef {
        match self {
            Self::Plain(mut builder) => {
                builder.append_nulls(rows - builder.len());
                Arc::new(builder.finish())
            }
            Self::Dictionary(builder) => builder.finish(rows),
        }
    }
}

impl TextBuilder {
    #[inline]
    pub fn set(&mut self, row: usize, text: &str) {
        match self {
            Self::Plain(builder) => {
                if builder.len() < row {
                    builder.append_nulls(row - builder.len());
                }
                builder.append_value(text);
            }
            Self::Dictionary(builder) => builder.set(row, text),
        }
    }
}

pub struct TextReader {
    codes: Option<Int32Array>,
    values: StringArray,
}

impl ColumnReader for TextReader {
    fn of(array: &ArrayRef) -> Option<Self> {
        let (codes, values) = match array.as_dictionary_opt::<Int32Type>() {
            Some(dictionary) => (Some(dictionary.keys().clone()), dictionary.values()),
            None => (None, array),
        };
        let values = values.as_string_opt()?.clone();
        Some(Self { codes, values })
    }
}

impl TextReader {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        let index = match &self.codes {
            Some(codes) => number(codes, row)? as usize,
            None => row,
        };
        self.values
            .is_valid(index)
            .then(|| self.values.value(index))
    }
}

impl<S: Str> Cell for S {
    type Builder = TextBuilder;
    type Reader = TextReader;

    #[inline]
    fn store(&self, builder: &mut TextBuilder, row: usize) {
        builder.set(row, self);
    }
}

impl<'a, S: Str + From<&'a str>> ReadCell<'a> for S {
    #[inline]
    fn read(reader: &'a TextReader, row: usize) -> Option<Self> {
        reader.get(row).map(S::from)
    }
}

impl ColumnBuilder for Values<bool> {
    fn for_column(_: &str) -> Self {
        Self::default()
    }

    fn stored_type() -> DataType {
        DataType::Boolean
    }

    fn into_array(self, rows: usize) -> ArrayRef {
        let (values, nulls) = self.finish(rows);
        let values = BooleanBuffer::collect_bool(values.len(), |row| values[row]);
        Arc::new(BooleanArray::new(values, nulls))
    }
}

impl ColumnReader for BooleanArray {
    fn of(array: &ArrayRef) -> Option<Self> {
        array.as_boolean_opt().cloned()
    }
}

impl Cell for bool {
    type Builder = Values<bool>;
    type Reader = BooleanArray;

    #[inline]
    fn store(&self, builder: &mut Values<bool>, row: usize) {
        builder.set(row, *self);
    }
}

impl ReadCell<'_> for bool {
    #[inline]
    fn read(reader: &BooleanArray, row: usize) -> Option<Self> {
        reader.is_valid(row).then(|| reader.values().value(row))
    }
}

pub struct NumberBuilder<T: ArrowPrimitiveType>(Values<T::Native>);

impl<T: ArrowPrimitiveType> ColumnBuilder for NumberBuilder<T> {
    fn for_column(_: &str) -> Self {
        Self(Values::default())
    }

    fn stored_type() -> DataType {
        match T::DATA_TYPE {
            DataType::Timestamp(unit, _) => DataType::Timestamp(unit, Some("UTC".into())),
            other => other,
        }
    }

    fn into_array(self, rows: usize) -> ArrayRef {
        let (values, nulls) = self.0.finish(rows);
        let array = PrimitiveArray::<T>::new(values.into(), nulls);
        Arc::new(array.with_data_type(Self::stored_type()))
    }
}

impl<T: ArrowPrimitiveType> ColumnReader for PrimitiveArray<T> {
    fn of(array: &ArrayRef) -> Option<Self> {
        array.as_primitive_opt().cloned()
    }
}

#[inline]
fn number<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, row: usize) -> Option<T::Native> {
    let value = array.values()[row];
    array.is_valid(row).then_some(value)
}

/// Makes `$type` a cell of the Arrow type `$arrow`, given the conversion each way.
macro_rules! number_cell {
    ($type:ty, $arrow:ty, $store:expr, $load:expr) => {
        impl Cell for $type {
            type Builder = NumberBuilder<$arrow>;
            type Reader = PrimitiveArray<$arrow>;

            #[inline]
            fn store(&self, builder: &mut Self::Builder, row: usize) {
                if let Some(stored) = $store(*self) {
                    builder.0.set(row, stored);
                }
            }
        }

        impl ReadCell<'_> for $type {
            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
                number(reader, row).map($load)
            }
        }
    };
}

number_cell!(i64, Int64Type, Some, i64::from);
number_cell!(f64, Float64Type, stored_float, f64::from);
number_cell!(Day, Date32Type, |day: Day| Some(day.0), Day);
number_cell!(
    Time,
    TimestampMicrosecondType,
    |time: Time| Some(time.0 * MICROSECONDS),
    |microseconds| Time(microseconds / MICROSECONDS)
);

/// What is not finite is stored as NULL: in DuckDB one NaN spoils `avg` and passes `x > 100`.
#[inline]
pub fn stored_float(value: f64) -> Option<f64> {
    // Adding zero turns -0 into 0.
    value.is_finite().then_some(value + 0.0)
}

fn list_of(item: DataType) -> DataType {
    DataType::List(Arc::new(Field::new_list_field(item, true)))
}

pub struct ListReader<R> {
    lists: ListArray,
    items: R,
}

impl<R: ColumnReader> ColumnReader for ListReader<R> {
    fn of(array: &ArrayRef) -> Option<Self> {
        let lists = array.as_list_opt::<i32>()?.clone();
        let items = R::of(lists.values())?;
        Some(Self { lists, items })
    }
}

impl<R> ListReader<R> {
    fn list<T>(&self, row: usize, item: impl Fn(usize) -> T) -> Option<Vec<T>> {
        let offsets = self.lists.value_offsets();
        let range = offsets[row] as usize..offsets[row + 1] as usize;
        self.lists.is_valid(row).then(|| range.map(item).collect())
    }
}

/// Series are most of a lake, so they are copied whole and not value by value.
#[derive(Default)]
pub struct SeriesBuilder {
    values: Vec<f64>,
    lengths: Vec<usize>,
}

impl ColumnBuilder for SeriesBuilder {
    fn for_column(_: &str) -> Self {
        Self::default()
    }

    fn stored_type() -> DataType {
        list_of(DataType::Float64)
    }

    fn into_array(mut self, rows: usize) -> ArrayRef {
        self.lengths.resize(rows, 0);
        let is_present = |index: usize| self.values[index].is_finite();
        let present = NullBuffer::new(BooleanBuffer::collect_bool(self.values.len(), is_present));
        let values = PrimitiveArray::<Float64Type>::new(self.values.into(), Some(present));
        let item = Arc::new(Field::new_list_field(DataType::Float64, true));
        let offsets = OffsetBuffer::from_lengths(self.lengths);
        Arc::new(ListArray::new(item, offsets, Arc::new(values), None))
    }
}

/// A series. In a row a missing sample is NaN; in a column it is NULL.
impl Cell for Vec<f64> {
    type Builder = SeriesBuilder;
    type Reader = ListReader<PrimitiveArray<Float64Type>>;

    fn store(&self, builder: &mut SeriesBuilder, row: usize) {
        builder.values.extend_from_slice(self);
        builder.lengths.resize(row, 0);
        builder.lengths.push(self.len());
    }
}

impl ReadCell<'_> for Vec<f64> {
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        reader.list(row, |index| {
            number(&reader.items, index).unwrap_or(f64::NAN)
        })
    }
}

impl ColumnBuilder for ListBuilder<PrimitiveBuilder<Int64Type>> {
    fn for_column(_: &str) -> Self {
        Self::with_capacity(PrimitiveBuilder::with_capacity(0), 0)
    }

    fn stored_type() -> DataType {
        list_of(DataType::Int64)
    }

    fn into_array(mut self, rows: usize) -> ArrayRef {
        self.append_nulls(rows - self.len());
        Arc::new(self.finish())
    }
}

impl Cell for Vec<i64> {
    type Builder = ListBuilder<PrimitiveBuilder<Int64Type>>;
    type Reader = ListReader<PrimitiveArray<Int64Type>>;

    fn store(&self, builder: &mut Self::Builder, row: usize) {
        if builder.len() < row {
            builder.append_nulls(row - builder.len());
        }
        builder.append_value(self.iter().copied().map(Some));
    }
}

impl ReadCell<'_> for Vec<i64> {
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        reader.list(row, |index| reader.items.value(index))
    }
}

impl ColumnBuilder for ListBuilder<StringBuilder> {
    fn for_column(_: &str) -> Self {
        Self::with_capacity(StringBuilder::with_capacity(0, 0), 0)
    }

    fn stored_type() -> DataType {
        list_of(DataType::Utf8)
    }

    fn into_array(mut self, rows: usize) -> ArrayRef {
        self.append_nulls(rows - self.len());
        Arc::new(self.finish())
    }
}

impl<S: Str> Cell for Vec<S> {
    type Builder = ListBuilder<StringBuilder>;
    type Reader = ListReader<TextReader>;

    fn store(&self, builder: &mut Self::Builder, row: usize) {
        if builder.len() < row {
            builder.append_nulls(row - builder.len());
        }
        builder.append_value(self.iter().map(|text| Some(&**text)));
    }
}

impl<'a, S: Str + From<&'a str>> ReadCell<'a> for Vec<S> {
    fn read(reader: &'a Self::Reader, row: usize) -> Option<Self> {
        reader.list(row, |index| {
            S::from(reader.items.get(index).unwrap_or_default())
        })
    }
}
