//! Pure functions from batches to batches, in the order merge, judge, account, summarise.
//!
//! Must not know: the files of the lake, what is stale, how a result is shown.

pub mod account;
pub mod health;
pub mod judge;
pub mod merge;
pub mod summarise;
