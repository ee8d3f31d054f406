//! The small CSV files of names that a site keeps: its tree of accounts, and its users' addresses.
//!
//! Must not know: the pipeline file, or the accounts that Slurm lists.
pub mod hierarchy;
pub mod lines;
