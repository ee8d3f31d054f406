//! `sledger verify`

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::options::WhichLake;
use super::terminal;
use crate::pipeline;
use crate::text::counted;
use crate::tools::place::Opened;

/// Check every file of the lake, and the reports of closed months, against their hashes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sledger verify --out out")]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    lake: WhichLake,
}

pub fn run(args: &Args) -> Result<()> {
    let Opened { lake, site } = args.lake.place(args.file.as_deref()).open()?;
    let files = lake.manifest.tables.values().map(Vec::len).sum();
    let mut damage = lake.faults();
    damage.extend(pipeline::reports::faults(&lake, &site)?);
    if !damage.is_empty() {
        let help = "help: `sledger run --full` makes links again, and files where it can. Restore other files from a backup";
        bail!("the lake is damaged:\n  {}\n{help}", damage.join("\n  "));
    }
    if terminal::is_watched() {
        say!(
            "Generation {} is whole: {} match the manifest.",
            lake.manifest.generation,
            counted(files, "file")
        )?;
    }
    Ok(())
}
