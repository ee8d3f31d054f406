//! The nightly ledger of a Slurm cluster: use, waste, energy and CO2e as a Parquet lake and reports.
//!
//! The `sledger` binary is the product. This library only lets another program run a pipeline:
//!
//! ```no_run
//! let outcome = sledger::run("pipeline.toml".as_ref())?;
//! println!("{} jobs; see {}", outcome.jobs, outcome.report.display());
//! # anyhow::Ok(())
//! ```

mod cli;
mod config;
mod error;
mod expr;
mod files;
mod json;
mod lake;
mod metrics;
mod panics;
mod pipeline;
mod query;
mod report;
mod sources;
mod stages;
mod tables;
mod text;
mod time;
mod tools;

pub use self::cli::main;
pub use self::pipeline::Outcome;

/// Does what `sledger run PIPELINE` does, and prints nothing.
///
/// Input that cannot be read is no error: it is listed in [`Outcome::new_rejects`], and the rest is published.
pub fn run(pipeline: &std::path::Path) -> anyhow::Result<Outcome> {
    let site = config::Site::load(Some(pipeline), &config::Overrides::default())?;
    let config = config::Config::new(site)?;
    let threads = pipeline::thread_pool(None).build()?;
    threads.install(|| pipeline::run(&config, &pipeline::Options::default(), &()))
}

/// Property tests draw the same cases on every run, and leave no files.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..Config::default()
    }
}
