//! Each table, declared once, with its version; and the Arrow batches that hold its rows.
//!
//! One declaration gives the struct, the schema, both conversions and the column reference.
//!
//! Must not know: files, which are the business of `lake`.

mod advice;
mod batch;
mod builders;
mod carbon;
mod catalogue;
pub mod cell;
mod database;
mod hash;
mod health;
mod jobs;
mod machine;
mod metrics;
mod power;
pub mod row;
mod run;
mod sources;
mod table;

pub use self::advice::*;
pub use self::batch::{Batch, Builder, keep_rows, owned_rows, views};
pub use self::carbon::*;
pub use self::catalogue::{ALL, OF_ARCHIVED_RUNS, OF_DUMPS, named};
pub use self::cell::Str;
pub use self::database::*;
pub use self::hash::row_hashes;
pub use self::health::*;
pub use self::jobs::*;
pub use self::machine::*;
pub use self::metrics::*;
pub use self::power::*;
pub use self::row::{Column, HasOrigin, Origin, Record, Row};
pub use self::run::{
    ArchivedContent, GpuUseSource, RunTimes, Source, printed_number, run_ids, start_in_run_id,
};
pub use self::sources::*;
pub use self::table::{AnyTable, Bounds, Table, conform, sql_type, with_columns};
