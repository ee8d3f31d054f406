//! A backfill as two Slurm jobs: an array of shards, and a job that publishes what they leave.
//!
//! Must not know: what a shard does.

mod queue;
mod scripts;

pub use self::queue::{QueuedJob, Submitted, submit};
pub use self::scripts::{Choices, Scripts};
