//! ClusterCockpit's job archive: its files as a job with a topology and series.
//!
//! Everything is decided by the fields that are present, never by `version.txt`: upgrades leave old jobs as they
//! were. Statistics and energy are worked out from the series, not taken from `meta.json`.
//! Start at [`walk`], which lists jobs, [`Opener`], which fetches their bytes, and [`load()`].
//!
//! Must not know: the lake, rules, or dumps.

mod budget;
mod cluster;
mod data;
mod fault;
mod hosts;
mod inflate;
mod job;
mod load;
mod meta;
mod rows;
pub mod scan;
mod sighting;
mod slurm_info;
mod store;
mod stored;

pub use self::budget::{Budget, Loan};
pub use self::cluster::{Cluster, Rate, SubCluster};
pub use self::fault::Fault;
pub use self::hosts::Host;
pub use self::job::{Job, Metric};
pub use self::load::{load, start_of};
pub use self::meta::{Meta, SHARING};
pub use self::rows::{JobRows, Samples};
pub use self::slurm_info::SlurmInfo;
pub use self::store::{
    Address, CLUSTER_FILE, JobFiles, ListedJob, Listing, Opener, cluster_file_facts, find_job,
    refusal, walk,
};

/// Rises when a job would be read differently, so that every one that still exists is read again.
pub const READER_VERSION: u32 = 4;
