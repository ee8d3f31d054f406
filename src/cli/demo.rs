//! `sledger demo`

use std::path::PathBuf;

use anyhow::Result;

use super::terminal;
use crate::tools::demo::{self, Shape};

/// Write a simulated centre and its pipeline file, to try sledger on
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger demo /tmp/centre && sledger run /tmp/centre/pipeline.toml"
)]
pub struct Args {
    /// The folder to write
    dir: PathBuf,
    /// Jobs in all
    #[arg(long, value_name = "N", default_value_t = 2400, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    jobs: u32,
    /// The same number gives the same centre
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// The newest jobs that are also in the job archive
    #[arg(long, value_name = "N", default_value_t = 150)]
    archived: u32,
    /// The days that the jobs span, up to the end of November 2026
    #[arg(long, value_name = "N", default_value_t = 91, value_parser = clap::value_parser!(u16).range(1..=3660))]
    days: u16,
    /// Archive every core each minute, as large real archives do
    #[arg(long)]
    per_core: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let shape = Shape {
        jobs: args.jobs as usize,
        seed: args.seed,
        archived: args.archived as usize,
        days: args.days.into(),
        per_core: args.per_core,
    };
    demo::write(&args.dir, &shape)?;
    if terminal::is_watched() {
        terminal::note(&format!(
            "wrote a simulated centre; next: sledger run {}",
            args.dir.join("pipeline.toml").display()
        ));
    }
    Ok(())
}
