//! A table: a row, a name, a version, and the columns that it stores.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Batch, Builder, Column, Record, Row};
use crate::time::{DAY, Day, Span, Time};

/// What the rows of a file lie within. By it, readers pass the file over without opening it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub time: Option<Span>,
    /// The time of the sightings whose start was inferred, and may be far from their run's.
    pub inferred_time: Option<Span>,
    /// When jobs were resized, which begins another run.
    pub resized_time: Option<Span>,
    /// The least and the greatest job number.
    pub job_ids: Option<(i64, i64)>,
}

impl Bounds {
    pub fn of_time(time: Option<Span>) -> Self {
        Self {
            time,
            ..Self::default()
        }
    }

    pub fn at(time: Time) -> Self {
        Self::of_time(Some(Span::at(time)))
    }

    /// Zones differ, so this only says roughly where the day lies.
    pub fn of_day(day: Day) -> Self {
        Self::at(Time(i64::from(day.0) * DAY + DAY / 2))
    }

    pub fn union(self, other: Self) -> Self {
        let hull = |a: Option<Span>, b: Option<Span>| a.into_iter().chain(b).reduce(Span::hull);
        let ids = self.job_ids.into_iter().chain(other.job_ids);
        Self {
            time: hull(self.time, other.time),
            inferred_time: hull(self.inferred_time, other.inferred_time),
            resized_time: hull(self.resized_time, other.resized_time),
            job_ids: ids.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))),
        }
    }
}

type RowBounds<R> = for<'a> fn(&<R as Row>::View<'a>) -> Bounds;

pub struct Table<R: Row> {
    pub name: &'static str,
    /// What one row stands for.
    grain: &'static str,
    version: u32,
    /// Groups of the row's fields that this table does not store.
    without: &'static [&'static [&'static str]],
    /// The columns that a row's bounds follow from, and how.
    bounds: Option<(&'static [&'static str], RowBounds<R>)>,
}

/// What can be done with a table without knowing its row type.
pub trait AnyTable: Sync {
    fn name(&self) -> &'static str;
    fn grain(&self) -> &'static str;
    /// Rises when a column is added. The next run then adds it to the older parts, as NULL.
    fn version(&self) -> u32;
    fn schema(&self) -> SchemaRef;
    fn bounds_of(&self, batch: &RecordBatch) -> Result<Bounds>;
}

impl<R: Row> Table<R> {
    pub(super) const fn new(name: &'static str, grain: &'static str) -> Self {
        Self {
            name,
            grain,
            version: 1,
            without: &[],
            bounds: None,
        }
    }

    pub(super) const fn at_version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    pub(super) const fn without(self, without: &'static [&'static [&'static str]]) -> Self {
        Self { without, ..self }
    }

    pub(super) const fn bounded(
        self,
        columns: &'static [&'static str],
        of_row: RowBounds<R>,
    ) -> Self {
        Self {
            bounds: Some((columns, of_row)),
            ..self
        }
    }

    fn stores(&self, column: &str) -> bool {
        !self.without.iter().any(|group| group.contains(&column))
    }

    pub fn builder(&self) -> Builder<R> {
        Builder::of_columns(&|column| self.stores(column))
    }

    pub fn batch<'a, V: Record<Row = R> + 'a>(
        &self,
        rows: impl IntoIterator<Item = &'a V>,
    ) -> Result<Batch<R>> {
        self.builder().with(rows)
    }
}

impl<R: Row> AnyTable for Table<R> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn grain(&self) -> &'static str {
        self.grain
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn schema(&self) -> SchemaRef {
        let stored = R::COLUMNS.iter().filter(|column| self.stores(column.name));
        Arc::new(Schema::new(stored.map(field).collect::<Vec<_>>()))
    }

    fn bounds_of(&self, batch: &RecordBatch) -> Result<Bounds> {
        let Some((columns, of_row)) = self.bounds else {
            return Ok(Bounds::default());
        };
        let rows = Batch::<R>::new(batch.clone())?.select(columns)?;
        let mut bounds = Bounds::default();
        rows.for_each(|row| bounds = bounds.union(of_row(row)));
        Ok(bounds)
    }
}

fn field(column: &Column) -> Field {
    let mut metadata = HashMap::from([("doc".to_owned(), column.doc.trim().to_owned())]);
    if let Some(unit) = unit(column.name) {
        metadata.insert("unit".to_owned(), unit.to_owned());
    }
    Field::new(column.name, (column.stored_type)(), true).with_metadata(metadata)
}

/// A column's unit is the end of its name.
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

/// The batch with exactly the schema's columns, in their order. One that it lacks is NULL.
pub fn conform(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| {
        let nulls = || new_null_array(field.data_type(), batch.num_rows());
        let array = batch.column_by_name(field.name()).cloned();
        (field.name(), array.unwrap_or_else(nulls), true)
    });
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// The batch with exactly these of the row's columns.
pub fn with_columns<R: Row>(batch: &RecordBatch, columns: &[&str]) -> Result<RecordBatch> {
    let wanted = R::COLUMNS
        .iter()
        .filter(|column| columns.contains(&column.name));
    conform(batch, &Schema::new(wanted.map(field).collect::<Vec<_>>()))
}

/// The name of a column's type in DuckDB.
pub fn sql_type(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::List(item) => return sql_type(item.data_type()) + "[]",
        DataType::Boolean => "BOOLEAN",
        DataType::Int64 => "BIGINT",
        DataType::Float64 => "DOUBLE",
        DataType::Date32 => "DATE",
        DataType::Timestamp(..) => "TIMESTAMPTZ",
        _ => "VARCHAR",
    };
    name.to_owned()
}
