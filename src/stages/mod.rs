//! Pure functions from batches to batches, in the order merge, judge, account, summarise.
//!
//! A stage opens no file of the lake, and does not know what is stale.

pub mod account;
pub mod health;
pub mod judge;
pub mod merge;
pub mod summarise;
