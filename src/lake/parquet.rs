//! Rows to and from the bytes of one Parquet file.

use std::borrow::Borrow;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Part;
use crate::tables::{AnyTable, Row, Table, append_rows};
use crate::time::Span;

/// Rows are turned into columns this many at a time, so that they stay in cache from one column to the next.
const BATCH_ROWS: usize = 4096;
const ROW_GROUP_ROWS: usize = 32 * 1024;

/// A Parquet file that is not yet on disk.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Encoded {
    pub table: String,
    pub part: Part,
    pub rows: usize,
    pub reach: Option<Span>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// Takes the rows as they come, so that they need not all exist at once. No rows give no bytes.
pub fn encode<R: Row>(
    table: &Table<R>,
    part: &Part,
    rows: impl IntoIterator<Item: Borrow<R>>,
) -> Result<Encoded> {
    let mut file = Encoded {
        table: table.name.into(),
        part: part.clone(),
        rows: 0,
        reach: None,
        bytes: Vec::new(),
    };
    let (mut rows, mut batch) = (rows.into_iter().peekable(), Vec::new());
    if rows.peek().is_none() {
        return Ok(file);
    }
    let mut batches = std::iter::from_fn(|| {
        batch.clear();
        batch.extend(rows.by_ref().take(BATCH_ROWS));
        let batch: Vec<&R> = batch.iter().map(Borrow::borrow).collect();
        file.rows += batch.len();
        file.reach = batch
            .iter()
            .filter_map(|row| (table.reach)(row))
            .chain(file.reach)
            .reduce(Span::hull);
        (!batch.is_empty()).then(|| table.arrays(&batch))
    });
    file.bytes = encode_batches(&table.schema(), &mut batches)?;
    Ok(file)
}

pub fn encode_batches(
    schema: &SchemaRef,
    batches: &mut dyn Iterator<Item = Vec<ArrayRef>>,
) -> Result<Vec<u8>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(BATCH_ROWS)
        .set_dictionary_enabled(false);
    for field in schema
        .fields()
        .iter()
        .filter(|field| *field.data_type() == DataType::Utf8)
    {
        // A dictionary only pays where values repeat.
        let repeats = !matches!(
            field.name().as_str(),
            "run_id" | "slurm_id" | "message" | "sha256"
        );
        properties =
            properties.set_column_dictionary_enabled(field.name().as_str().into(), repeats);
        // Readers skip files by these two alone; comparing every other text is wasted.
        if !matches!(field.name().as_str(), "cluster" | "metric") {
            properties = properties.set_column_statistics_enabled(
                field.name().as_str().into(),
                EnabledStatistics::None,
            );
        }
    }
    let mut writer =
        ArrowWriter::try_new(Vec::new(), Arc::clone(schema), Some(properties.build()))?;
    for columns in batches {
        writer.write(&RecordBatch::try_new(Arc::clone(schema), columns)?)?;
    }
    Ok(writer.into_inner()?)
}

pub fn read<R: Row>(path: &Path) -> Result<Vec<R>> {
    let mut rows = Vec::new();
    batches(path, &[], &mut |batch, total| {
        rows.reserve_exact(total.saturating_sub(rows.len()));
        append_rows(batch, &mut rows)
    })?;
    Ok(rows)
}

/// Visits each row without holding the file's. Only `columns` are filled in, or all if there are none.
pub fn scan<R: Row>(path: &Path, columns: &[&str], visit: &mut dyn FnMut(R)) -> Result<()> {
    let mut rows = Vec::new();
    batches(path, columns, &mut |batch, _| {
        append_rows(batch, &mut rows)?;
        rows.drain(..).for_each(&mut *visit);
        Ok(())
    })
}

fn batches(
    path: &Path,
    columns: &[&str],
    visit: &mut dyn FnMut(&RecordBatch, usize) -> Result<()>,
) -> Result<()> {
    let mut attempt = || -> Result<()> {
        // One read: from a `File`, parquet makes four system calls for each page.
        let mut reader =
            ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(std::fs::read(path)?))?;
        let total = usize::try_from(reader.metadata().file_metadata().num_rows())?;
        if !columns.is_empty() {
            let mask = ProjectionMask::columns(reader.parquet_schema(), columns.iter().copied());
            reader = reader.with_projection(mask);
        }
        reader
            .with_batch_size(BATCH_ROWS)
            .build()?
            .try_for_each(|batch| visit(&batch?, total))
    };
    attempt().with_context(|| {
        format!(
            "cannot read {} (`sledger verify` checks the whole lake)",
            path.display()
        )
    })
}
