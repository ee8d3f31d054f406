//! Sums by day, node and partition. Every group-by and join here is a Polars query over the stages' batches.
//!
//! Must not know: files, how an energy was worked out.

mod coded;
mod daily;
mod downtime;
pub mod frames;
mod load_limits;
mod nodes;
mod partitions;
mod snapshots;
mod state_days;

pub use self::daily::{USAGE_AMOUNTS, node_loads, sum_outcomes, sum_slices};
pub use self::downtime::Downtime;
pub use self::load_limits::LoadLimits;
pub use self::nodes::node_days;
pub use self::partitions::partition_days;
pub use self::snapshots::{PAIRING_SECONDS, Queue, join_queue};
pub use self::state_days::state_days;
