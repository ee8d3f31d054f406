//! The nightly ledger of a Slurm cluster.
#![allow(dead_code, unused_imports)]

mod archive;
mod pipeline;
mod report;
mod carbon;
mod config;
mod runs;
mod usage;
mod error;
mod expr;
mod files;
mod json;
mod lake;
mod metrics;
mod rules;
mod slurm;
mod tables;
mod text;
mod time;

/// Property tests draw the same cases on every run, and leave no files.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}
