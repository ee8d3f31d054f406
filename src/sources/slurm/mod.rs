//! What Slurm prints, as typed rows; and running Slurm's commands.
//!
//! Every form of dump is first cut into records of named fields, so one piece of code makes each kind of row.
//! Invariants: a row is read or rejected, never dropped; what a form has lost stays unknown.
//!
//! Must not know: the lake, or any other source. Start at [`read()`].

pub mod collect;
pub mod command;
mod dump;
mod names;
mod read;
pub mod values;

pub use self::dump::{Kind, Options, Rows, Sink, Source, Summary};
pub use self::read::{Dump, check_columns, read, read_all};

/// Rises when a dump would be read differently, so that every one that still exists is read again.
pub const READER_VERSION: u32 = 4;
