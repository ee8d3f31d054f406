//! Arrow batches of a declared row: what the stages hand to each other.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{BooleanArray, RecordBatch};

use super::{Record, Row};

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
        (0..self.len()).map(|row| self.view(row))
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
        row.push_to(&mut self.builders);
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
        let columns = R::arrays(self.builders)
            .into_iter()
            .map(|(name, array)| (name, array, true));
        Batch::new(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}
