//! Arrow batches of a declared row: what the stages hand to each other.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{BooleanArray, RecordBatch};

use super::{Record, Row};

/// Views are made this many at a time, so that they stay in the first cache while each column is read.
const VIEWS_AT_ONCE: usize = 32;
/// Enough to spread the cost of a call, and few enough to stay in the second cache.
const CHUNK_ROWS: usize = 128;

/// Cheap to clone. A column that the batch lacks reads as NULL.
pub struct Batch<R: Row> {
    arrow: RecordBatch,
    readers: Arc<R::Readers>,
}

impl<R: Row> Clone for Batch<R> {
    fn clone(&self) -> Self {
        Self {
            arrow: self.arrow.clone(),
            readers: Arc::clone(&self.readers),
        }
    }
}

impl<R: Row> Batch<R> {
    pub fn new(arrow: RecordBatch) -> Result<Self> {
        let readers = Arc::new(R::readers(&arrow)?);
        Ok(Self { arrow, readers })
    }

    /// A batch with every field of these rows.
    pub fn of<'a, V: Record<Row = R> + 'a>(rows: impl IntoIterator<Item = &'a V>) -> Result<Self> {
        Builder::new().with(rows)
    }

    pub fn arrow(&self) -> &RecordBatch {
        &self.arrow
    }

    pub fn len(&self) -> usize {
        self.arrow.num_rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn view(&self, row: usize) -> R::View<'_> {
        R::view(&self.readers, row)
    }

    pub fn views(&self) -> impl DoubleEndedIterator<Item = R::View<'_>> + Clone {
        (0..self.len()).step_by(VIEWS_AT_ONCE).flat_map(|first| {
            let rows: [usize; VIEWS_AT_ONCE] = std::array::from_fn(|index| first + index);
            let count = VIEWS_AT_ONCE.min(self.len() - first);
            let mut views = Vec::with_capacity(count);
            self.add_views(&rows[..count], &mut views);
            views
        })
    }

    /// Visits the views of all rows, some at a time. The same memory serves each time, so no view is ever moved.
    pub fn for_each_chunk<'a>(&'a self, mut visit: impl FnMut(&[R::View<'a>])) {
        let mut views = vec![R::View::default(); CHUNK_ROWS.min(self.len())];
        for first in (0..self.len()).step_by(CHUNK_ROWS) {
            let rows: [usize; CHUNK_ROWS] = std::array::from_fn(|index| first + index);
            let count = CHUNK_ROWS.min(self.len() - first);
            self.fill_views(&rows[..count], &mut views[..count]);
            visit(&views[..count]);
        }
    }

    /// For rows of many fields, this takes half the time of a loop over [`Self::views`].
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(&R::View<'a>)) {
        self.for_each_chunk(|views| views.iter().for_each(&mut visit));
    }

    /// Something of each row.
    pub fn map<'a, T>(&'a self, mut of_row: impl FnMut(&R::View<'a>) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.len());
        self.for_each_chunk(|views| all.extend(views.iter().map(&mut of_row)));
        all
    }

    /// Appends the views of these rows.
    pub fn add_views<'a>(&'a self, rows: &[usize], views: &mut Vec<R::View<'a>>) {
        views.reserve(rows.len());
        for some_rows in rows.chunks(VIEWS_AT_ONCE) {
            let first = views.len();
            views.resize_with(first + some_rows.len(), Default::default);
            self.fill_views(some_rows, &mut views[first..]);
        }
    }

    fn fill_views<'a>(&'a self, rows: &[usize], views: &mut [R::View<'a>]) {
        for (rows, views) in rows
            .chunks(VIEWS_AT_ONCE)
            .zip(views.chunks_mut(VIEWS_AT_ONCE))
        {
            R::fill_views(&self.readers, rows, views);
        }
    }

    pub fn owned_rows(&self) -> impl Iterator<Item = R> {
        (0..self.len()).map(|row| R::owned(&self.readers, row))
    }

    /// The same rows with only these columns, whose views cost less to make.
    pub fn select(&self, columns: &[&str]) -> Result<Self> {
        let schema = self.arrow.schema_ref();
        let indices: Vec<usize> = columns
            .iter()
            .filter_map(|name| schema.index_of(name).ok())
            .collect();
        Self::new(self.arrow.project(&indices)?)
    }

    pub fn filter<'a>(&'a self, keep: impl FnMut(R::View<'a>) -> bool) -> Result<Self> {
        let mask: Vec<bool> = self.views().map(keep).collect();
        Self::new(keep_rows(&self.arrow, mask)?)
    }
}

pub fn views<R: Row>(batches: &[Batch<R>]) -> impl DoubleEndedIterator<Item = R::View<'_>> + Clone {
    batches.iter().flat_map(Batch::views)
}

pub fn owned_rows<R: Row>(batches: &[Batch<R>]) -> Vec<R> {
    batches.iter().flat_map(Batch::owned_rows).collect()
}

/// The rows for which `mask` is true.
pub fn keep_rows(batch: &RecordBatch, mask: Vec<bool>) -> Result<RecordBatch> {
    Ok(arrow_select::filter::filter_record_batch(
        batch,
        &BooleanArray::from(mask),
    )?)
}

pub struct Builder<R: Row> {
    builders: R::Builders,
    rows: usize,
}

impl<R: Row> Builder<R> {
    /// A builder of every field.
    pub fn new() -> Self {
        Self::of_columns(&|_| true)
    }

    pub fn of_columns(is_stored: &dyn Fn(&str) -> bool) -> Self {
        Self {
            builders: R::builders(is_stored),
            rows: 0,
        }
    }

    pub fn push(&mut self, row: &impl Record<Row = R>) {
        row.store(&mut self.builders, self.rows);
        self.rows += 1;
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Adds these rows, and finishes.
    pub fn with<'a, V: Record<Row = R> + 'a>(
        mut self,
        rows: impl IntoIterator<Item = &'a V>,
    ) -> Result<Batch<R>> {
        for row in rows {
            self.push(row);
        }
        self.finish()
    }

    pub fn finish(self) -> Result<Batch<R>> {
        let columns = R::arrays(self.builders, self.rows)
            .into_iter()
            .map(|(name, array)| (name, array, true));
        Batch::new(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}
