//! Arrow batches to and from the bytes of one Parquet file.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use rustc_hash::FxHashSet;

use super::Part;
use crate::tables::cell::repeats;
use crate::tables::{self, AnyTable, Bounds};

const WRITE_BATCH_ROWS: usize = 4096;
/// With fewer rows, starting zstd for each column costs more than all the rest of writing or reading a file.
const LEAST_ZSTD_ROWS: usize = 8192;
const ROW_GROUP_ROWS: usize = 128 * 1024;

/// A Parquet file that is not yet in the lake.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Encoded {
    pub table: String,
    pub part: Part,
    pub rows: usize,
    pub bounds: Bounds,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// How a table is written. It is worked out once, since a run can write thousands of small files.
struct Layout {
    schema: SchemaRef,
    of_small_files: WriterProperties,
    of_large_files: WriterProperties,
}

static LAYOUTS: LazyLock<HashMap<&str, Layout>> = LazyLock::new(|| {
    tables::ALL
        .iter()
        .map(|table| (table.name(), Layout::of(*table)))
        .collect()
});

impl Layout {
    fn of(table: &dyn AnyTable) -> Self {
        let schema = table.schema();
        let mut builder = WriterProperties::builder()
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_write_batch_size(WRITE_BATCH_ROWS)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(false);
        for field in schema.fields() {
            let column = || ColumnPath::from(field.name().as_str());
            builder = match field.data_type() {
                DataType::Utf8 => {
                    builder.set_column_dictionary_enabled(column(), repeats(field.name()))
                }
                DataType::Int64 | DataType::Timestamp(..) => {
                    // Packed differences leave a compressor little to find.
                    builder
                        .set_column_encoding(column(), Encoding::DELTA_BINARY_PACKED)
                        .set_column_compression(column(), Compression::UNCOMPRESSED)
                }
                _ => builder,
            };
            if readers_skip_files_by(field) {
                builder = builder.set_column_statistics_enabled(column(), EnabledStatistics::Chunk);
            }
        }
        let with_compression = |compression| {
            let mut properties = builder.clone().set_compression(compression).build();
            add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
            properties
        };
        Self {
            of_small_files: with_compression(Compression::SNAPPY),
            of_large_files: with_compression(Compression::ZSTD(ZstdLevel::default())),
            schema,
        }
    }

    fn properties(&self, rows: usize) -> WriterProperties {
        let has_long_rows = self.schema.fields().iter().any(is_series);
        if rows < LEAST_ZSTD_ROWS && !has_long_rows {
            self.of_small_files.clone()
        } else {
            self.of_large_files.clone()
        }
    }

    /// A column without any value gets no dictionary, since the reader is slow to make one of nothing.
    fn properties_for(&self, batches: &[RecordBatch], rows: usize) -> WriterProperties {
        let mut builder = self.properties(rows).into_builder();
        for field in self.schema.fields() {
            let mut columns = batches
                .iter()
                .filter_map(|batch| batch.column_by_name(field.name()));
            if columns.all(|column| column.null_count() == column.len()) {
                let column = ColumnPath::from(field.name().as_str());
                builder = builder
                    .set_column_dictionary_enabled(column.clone(), false)
                    .set_column_compression(column, Compression::UNCOMPRESSED);
            }
        }
        builder.build()
    }
}

fn is_series(field: &FieldRef) -> bool {
    matches!(field.data_type(), DataType::List(item) if item.data_type().is_floating())
}

fn readers_skip_files_by(field: &Field) -> bool {
    let is_time = matches!(
        field.data_type(),
        DataType::Timestamp(..) | DataType::Date32
    );
    is_time || matches!(field.name().as_str(), "cluster" | "metric" | "job_id")
}

/// A column of the table that a batch lacks is written as NULL.
pub fn encode(table: &dyn AnyTable, part: &Part, batches: &[RecordBatch]) -> Result<Encoded> {
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let properties = layout_of(table)?.properties_for(batches, rows);
    write(table, part, properties, batches.iter().cloned().map(Ok))
}

/// Takes the batches as they come, so that they need not all exist at once. They have `rows` rows together.
pub fn encode_each(
    table: &dyn AnyTable,
    part: &Part,
    rows: usize,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Encoded> {
    write(table, part, layout_of(table)?.properties(rows), batches)
}

fn layout_of(table: &dyn AnyTable) -> Result<&'static Layout> {
    LAYOUTS
        .get(table.name())
        .context("a table is missing from `tables::ALL`")
}

fn write(
    table: &dyn AnyTable,
    part: &Part,
    properties: WriterProperties,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Encoded> {
    let layout = layout_of(table)?;
    let options = ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&layout.schema), options)?;
    let mut bounds = Bounds::default();
    let mut rows = 0;
    for batch in batches {
        let batch = &batch?;
        rows += batch.num_rows();
        writer.write(&tables::conform(batch, &layout.schema)?)?;
        bounds = bounds.union(table.bounds_of(batch)?);
    }
    Ok(Encoded {
        table: table.name().into(),
        part: part.clone(),
        rows,
        bounds,
        bytes: writer.into_inner()?,
    })
}

/// The whole file as one batch, with only `columns`, or with all if there are none.
pub fn decode(bytes: Vec<u8>, columns: &[&str]) -> Result<RecordBatch> {
    let bytes = Bytes::from(bytes);
    let plain = ArrowReaderMetadata::load(
        &bytes,
        ArrowReaderOptions::new().with_skip_arrow_metadata(true),
    )?;
    let schema = with_dictionaries(plain.schema(), plain.metadata());
    let options = ArrowReaderOptions::new().with_schema(schema);
    let metadata = ArrowReaderMetadata::try_new(Arc::clone(plain.metadata()), options)?;
    let rows = usize::try_from(metadata.metadata().file_metadata().num_rows())?;
    let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
    if !columns.is_empty() {
        let mask = ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied());
        builder = builder.with_projection(mask);
    }
    let schema = Arc::clone(builder.schema());
    let batch = builder
        .with_batch_size(rows.max(1))
        .build()?
        .next()
        .transpose()?;
    Ok(batch.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

/// Text that was written with a dictionary is read with it.
fn with_dictionaries(schema: &Schema, file: &ParquetMetaData) -> SchemaRef {
    let chunks = file.row_groups().iter().flat_map(|group| group.columns());
    let coded: FxHashSet<&str> = chunks
        .filter(|chunk| chunk.dictionary_page_offset().is_some())
        .map(|chunk| chunk.column_descr().name())
        .collect();
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
    let fields = schema.fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 if coded.contains(field.name().as_str()) => {
            Field::clone(field).with_data_type(dictionary.clone())
        }
        _ => Field::clone(field),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
