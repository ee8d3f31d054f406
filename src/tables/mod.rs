//! The rows that the stages hand to each other, and the tables that hold them.
//!
//! One declaration gives the struct, the Arrow schema, both conversions and the column reference.
//! A column's unit is the end of its name. No I/O happens here: files are the business of `lake`.

mod cell;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

pub use self::{carbon::*, jobs::*, machine::*, metrics::*, sources::*};
use crate::text::Text;
use crate::time::{Day, Span, Time};

/// Declares a row. Each field becomes a column, and its doc comment the column's documentation.
macro_rules! row {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])+ $field:ident: $type:ty,)+ }) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl $crate::tables::Row for $name {
            const COLUMNS: &'static [$crate::tables::Column<Self>] = &[$($crate::tables::Column {
                name: stringify!($field),
                doc: concat!($($doc),+),
                encode: |rows| $crate::tables::cell::encode(rows, |row: &Self| &row.$field),
                decode: |column, rows| $crate::tables::cell::decode(column, rows, |row: &mut Self| &mut row.$field),
            },)+];
        }
    };
}

mod carbon;
mod jobs;
mod machine;
mod metrics;
mod sources;

/// Every table, in the order of the reference.
pub const ALL: &[&dyn AnyTable] = &[
    &JOBS,
    &JOB_METRICS,
    &SCOPE_METRICS,
    &SAMPLES,
    &FINDINGS,
    &JOB_CARBON,
    &DAILY_USAGE,
    &DAILY_FINDINGS,
    &DAILY_WASTE,
    &DAILY_ENERGY,
    &SITE_LEDGER,
    &MONTH_FIGURES,
    &CHECKS,
    &FACTORS,
    &REVISIONS,
    &NODES,
    &PARTITIONS,
    &NODE_SNAPSHOTS,
    &NODE_DAYS,
    &PARTITION_DAYS,
    &QUEUE_SNAPSHOTS,
    &SREPORT_USAGE,
    &SREPORT_CAPACITY,
    &INPUTS,
    &REJECTS,
    &SOURCE_RUNS,
    &SOURCE_ALLOCATIONS,
    &SOURCE_ENERGY,
    &SOURCE_FINDINGS,
    &SOURCE_NODES,
    &SOURCE_PARTITIONS,
    &SOURCE_NODE_STATES,
    &NODE_STATE_DAYS,
];

pub trait Row: Clone + Default + PartialEq + Send + Sync + 'static {
    const COLUMNS: &'static [Column<Self>];
}

pub struct Column<R> {
    name: &'static str,
    doc: &'static str,
    encode: fn(&[&R]) -> ArrayRef,
    decode: fn(&dyn Array, &mut [R]) -> Option<()>,
}

pub struct Table<R> {
    pub name: &'static str,
    /// What one row stands for.
    grain: &'static str,
    /// Fields of the row that this table does not store.
    without: &'static [&'static str],
    /// The time that a row covers. A file's rows together give its reach, by which readers pass it over.
    pub reach: fn(&R) -> Option<Span>,
}

/// What can be said of a table without knowing its row type.
pub trait AnyTable: Sync {
    fn name(&self) -> &'static str;
    fn grain(&self) -> &'static str;
    fn schema(&self) -> SchemaRef;
}

impl<R: Row> Table<R> {
    const fn new(name: &'static str, grain: &'static str) -> Self {
        Self {
            name,
            grain,
            without: &[],
            reach: |_| None,
        }
    }

    const fn without(self, without: &'static [&'static str]) -> Self {
        Self { without, ..self }
    }

    const fn reach(self, reach: fn(&R) -> Option<Span>) -> Self {
        Self { reach, ..self }
    }

    fn columns(&self) -> impl Iterator<Item = &'static Column<R>> {
        R::COLUMNS
            .iter()
            .filter(|column| !self.without.contains(&column.name))
    }

    /// The rows' columns, in the order of the schema.
    pub fn arrays(&self, rows: &[&R]) -> Vec<ArrayRef> {
        self.columns().map(|column| (column.encode)(rows)).collect()
    }
}

impl<R: Row> AnyTable for Table<R> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn grain(&self) -> &'static str {
        self.grain
    }

    fn schema(&self) -> SchemaRef {
        let fields = self.columns().map(|column| {
            let mut metadata = HashMap::from([("doc".to_owned(), column.doc.trim().to_owned())]);
            metadata.extend(unit(column.name).map(|unit| ("unit".to_owned(), unit.to_owned())));
            Field::new(column.name, (column.encode)(&[]).data_type().clone(), true)
                .with_metadata(metadata)
        });
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }
}

/// Appends a batch's rows. Columns are matched by name; a field without a column keeps its default.
pub fn append_rows<R: Row>(batch: &RecordBatch, rows: &mut Vec<R>) -> Result<()> {
    let first = rows.len();
    rows.resize_with(first + batch.num_rows(), R::default);
    for column in R::COLUMNS {
        if let Some(array) = batch.column_by_name(column.name) {
            (column.decode)(array, &mut rows[first..]).with_context(|| {
                format!(
                    "column `{}` has the wrong type, {}",
                    column.name,
                    array.data_type()
                )
            })?;
        }
    }
    Ok(())
}

fn unit(column: &str) -> Option<&'static str> {
    Some(match column.rsplit('_').next()? {
        "s" => "s",
        "hours" => "h",
        "bytes" => "B",
        "j" => "J",
        "kwh" => "kWh",
        "kg" => "kg",
        "litres" => "L",
        "time" => "UTC",
        _ => return None,
    })
}

/// A day's reach. Zones differ, so this only says roughly where the day lies.
fn day_reach(day: Day) -> Option<Span> {
    Some(Span::at(Time(
        i64::from(day.0) * crate::time::DAY + crate::time::DAY / 2,
    )))
}

/// The name of a column's type in DuckDB.
pub fn sql_type(data_type: &DataType) -> String {
    match data_type {
        DataType::List(item) => return sql_type(item.data_type()) + "[]",
        DataType::Boolean => "BOOLEAN",
        DataType::Int64 => "BIGINT",
        DataType::Float64 => "DOUBLE",
        DataType::Date32 => "DATE",
        DataType::Timestamp(..) => "TIMESTAMPTZ",
        _ => "VARCHAR",
    }
    .to_owned()
}
