//! The columns of a Parquet archive, as the keys of a `meta.json`.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use serde_json::Value;

use super::damage;
use crate::sources::archive::Fault;
use crate::sources::archive::store::file::MOST_META_BYTES;

pub const DATA_COLUMN: &str = "metric_data_gz";

/// Each column with its key. `exclusive` is left out, since cc-backend never fills it.
const META_COLUMNS: [(&str, &str); 19] = [
    ("job_id", "jobId"),
    ("cluster", "cluster"),
    ("sub_cluster", "subCluster"),
    ("partition", "partition"),
    ("project", "project"),
    ("user", "user"),
    ("job_state", "jobState"),
    ("start_time", "startTime"),
    ("duration", "duration"),
    ("walltime", "walltime"),
    ("num_nodes", "numNodes"),
    ("num_hwthreads", "numHwthreads"),
    ("num_acc", "numAcc"),
    ("energy", "energy"),
    ("smt", "smt"),
    ("resources_json", "resources"),
    ("statistics_json", "statistics"),
    ("tags_json", "tags"),
    ("meta_data_json", "metaData"),
];

/// In these a 0 stands for a key that `meta.json` lacked.
const ZERO_IF_ABSENT: [&str; 4] = ["walltime", "num_hwthreads", "num_acc", "smt"];

#[derive(PartialEq, Eq, Hash)]
pub struct JobKey {
    pub job_id: i64,
    pub start_time: i64,
}

pub fn footer(file: &Path) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let footer = ArrowReaderMetadata::load(&File::open(file)?, options)?;
    for column in ["job_id", "start_time", DATA_COLUMN] {
        if footer.schema().column_with_name(column).is_none() {
            bail!("it has no column `{column}`, and so is no job archive of cc-backend");
        }
    }
    Ok(footer)
}

fn select(
    file: &Path,
    footer: &ArrowReaderMetadata,
    columns: &[&str],
) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let mask = ProjectionMask::columns(footer.parquet_schema(), columns.iter().copied());
    let builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(file)?, footer.clone());
    Ok(builder.with_projection(mask))
}

/// One for each row.
pub fn job_keys(file: &Path) -> Result<Vec<JobKey>> {
    let footer = footer(file)?;
    let mut keys = Vec::new();
    for batch in select(file, &footer, &["job_id", "start_time"])?.build()? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let number = |column: &str| {
                batch
                    .column_by_name(column)
                    .and_then(|values| integer(values, row))
            };
            keys.push(JobKey {
                job_id: number("job_id").unwrap_or_default(),
                start_time: number("start_time").unwrap_or_default(),
            });
        }
    }
    Ok(keys)
}

fn integer(values: &dyn Array, row: usize) -> Option<i64> {
    match values.data_type() {
        _ if values.is_null(row) => None,
        DataType::Int32 => Some(values.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Some(values.as_primitive::<Int64Type>().value(row)),
        _ => None,
    }
}

/// The value of a batch of one row.
fn bytes(values: &dyn Array) -> Option<&[u8]> {
    match values.data_type() {
        _ if values.is_null(0) => None,
        DataType::Binary => Some(values.as_binary::<i32>().value(0)),
        DataType::Utf8 => Some(values.as_string::<i32>().value(0).as_bytes()),
        _ => None,
    }
}

/// The JSON of a value in a batch of one row. `None` if it is absent.
fn json_of(column: &str, values: &dyn Array) -> Option<Vec<u8>> {
    if column.ends_with("_json") {
        return bytes(values)
            .filter(|json| !json.is_empty())
            .map(<[u8]>::to_vec);
    }
    let value = match values.data_type() {
        _ if values.is_null(0) => return None,
        DataType::Utf8 | DataType::Binary => Value::from(String::from_utf8_lossy(bytes(values)?)),
        DataType::Float64 => Value::from(values.as_primitive::<Float64Type>().value(0)),
        _ => Value::from(integer(values, 0)?),
    };
    let is_absent = value == 0 && ZERO_IF_ABSENT.contains(&column);
    (!is_absent).then(|| value.to_string().into_bytes())
}

/// Some columns of a file, a row at a time.
pub struct Rows {
    file: Arc<Path>,
    footer: ArrowReaderMetadata,
    columns: Vec<&'static str>,
    /// With the row that it gives next.
    reader: Option<(ParquetRecordBatchReader, usize)>,
}

impl Rows {
    pub fn of_meta(file: &Arc<Path>, footer: &ArrowReaderMetadata) -> Self {
        Self::new(
            file,
            footer,
            META_COLUMNS.map(|(column, _)| column).to_vec(),
        )
    }

    pub fn of_data(file: &Arc<Path>, footer: &ArrowReaderMetadata) -> Self {
        Self::new(file, footer, vec![DATA_COLUMN])
    }

    fn new(file: &Arc<Path>, footer: &ArrowReaderMetadata, columns: Vec<&'static str>) -> Self {
        Self {
            file: Arc::clone(file),
            footer: footer.clone(),
            columns,
            reader: None,
        }
    }

    /// After an error the next row starts afresh, so a damaged page costs only its own rows.
    fn row(&mut self, row: usize) -> Result<RecordBatch> {
        damage::as_error(|| self.unguarded_row(row))
    }

    fn unguarded_row(&mut self, row: usize) -> Result<RecordBatch> {
        let mut reader = match self.reader.take() {
            Some((reader, next)) if next == row => reader,
            _ => select(&self.file, &self.footer, &self.columns)?
                .with_offset(row)
                .with_batch_size(1)
                .build()?,
        };
        let batch = reader.next().context("the file has become shorter")??;
        self.reader = Some((reader, row + 1));
        Ok(batch)
    }

    pub fn meta_json(&mut self, row: usize, path: &Path) -> Result<Vec<u8>> {
        let batch = self.row(row)?;
        let mut members = Vec::new();
        for (column, key) in META_COLUMNS {
            if let Some(json) = batch
                .column_by_name(column)
                .and_then(|values| json_of(column, values))
            {
                members.push([format!("\"{key}\":").into_bytes(), json].concat());
            }
        }
        let json = [b"{", &members.join(&b',')[..], b"}"].concat();
        if json.len() > MOST_META_BYTES {
            bail!(Fault::too_large(path, MOST_META_BYTES));
        }
        Ok(json)
    }

    /// Empty for a job without data.
    pub fn data(&mut self, row: usize, path: &Path, limit: usize) -> Result<Vec<u8>> {
        let batch = self.row(row)?;
        let data = bytes(batch.column(0)).unwrap_or_default();
        if data.len() > limit {
            bail!(Fault::too_large(path, limit));
        }
        Ok(data.to_vec())
    }
}
