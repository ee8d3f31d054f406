//! The carbon footprint of a user's jobs, as gqueue works it out.
//!
//! Must not know: the lake.

mod cluster;
mod cluster_file;
mod history;
mod jobs;

pub use self::cluster::Cluster;
pub use self::history::History;
pub use self::jobs::{PricedJob, PricedQueue};
