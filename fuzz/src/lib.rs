//! The parsers, compiled from the project's own files: they are private, and instrumenting Polars would take long.
#![allow(dead_code, unused_imports)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/expr/mod.rs"]
mod expr;
#[path = "../../src/files.rs"]
mod files;
#[path = "../../src/json.rs"]
mod json;
#[path = "../../src/metrics/mod.rs"]
mod metrics;
#[path = "../../src/panics.rs"]
mod panics;
#[path = "../../src/sources/mod.rs"]
mod sources;
#[path = "../../src/stages"]
mod stages {
    pub mod account;
    pub mod health;
    pub mod judge;
    pub mod merge;
}
#[path = "../../src/tables/mod.rs"]
mod tables;
mod targets;
#[path = "../../src/text.rs"]
mod text;
#[path = "../../src/time/mod.rs"]
mod time;

pub use targets::named;
