//! What each command prints: tables, cards and JSON.
//!
//! Must not know: flags, or where a figure came from.

pub mod array;
pub mod card;
pub mod dump;
mod ending;
pub mod json;
mod lines;
pub mod mails;
pub mod meters;
pub mod nodes;
pub mod outcome;
pub mod plan;
pub mod queue;
pub mod rejects;
pub mod runs;
mod series;
pub mod styles;
pub mod submission;
pub mod tallies;
pub mod usage;
