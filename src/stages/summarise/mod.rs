//! Sums by day, node and partition. Every group-by and join here is a Polars query over the stages' batches.
//!
//! Nothing here opens a file, or knows how an energy was worked out.

mod coded;
mod daily;
mod downtime;
pub mod frames;
mod nodes;
mod partitions;
mod snapshots;

pub use self::daily::{USAGE_AMOUNTS, node_loads, sum_outcomes, sum_slices};
pub use self::downtime::Downtime;
pub use self::nodes::node_days;
pub use self::partitions::partition_days;
pub use self::snapshots::{LoadLimits, PAIRING_SECONDS, Queue, join_queue, state_days};
