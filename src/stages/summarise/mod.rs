//! Summaries of nodes, queues and accounts. This is the only user of Polars, and it knows no file.

mod daily;
mod frame;
mod inventory;
mod nodes;
mod snapshots;

pub use self::daily::{daily_energy, daily_findings, daily_usage, daily_waste};
pub use self::inventory::{Inventory, reduce_nodes, reduce_partitions};
pub use self::nodes::{node_days, partition_days};
pub use self::snapshots::{LoadLimits, PAIRING_SECONDS, join_queue, state_days};
