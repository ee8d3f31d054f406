//! Inputs to base tables. Rows are added as the inputs gave them, and nothing is merged.
//!
//! Must not know: the derived tables, energy, reports.

pub mod archive_index;
mod archive_plan;
mod archives;
mod buffer;
mod dump_plan;
mod dump_reader;
mod dumps;
pub mod piece;
mod reason;
mod reconcile;
mod rejects;
mod series;
mod session;

pub use self::archive_index::{ArchiveIndex, JOB};
pub use self::archive_plan::{ArchivePlan, Piece, cluster_in_force, job_settings};
pub use self::buffer::{BaseBatches, Buffer, Period};
pub use self::dump_plan::stale_dumps;
pub use self::reason::{Reason, Selection};
pub use self::reconcile::RowOrigin;
pub use self::series::drop_series_without_sighting;
pub use self::session::{Ingest, Ingested};
