//! `sledger hardware`

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Done;
use super::{show, terminal};
use crate::config::{Overrides, Site, key_and_value};
use crate::tools::hardware;

/// Print the hardware tables, or write them as fragments for a documentation site
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger hardware --dumps sinfo.txt --dumps slurm.conf --out docs/hardware"
)]
pub struct Args {
    /// A pipeline file, for its dumps, `[gpus]` and `[site]`
    pipeline: Option<PathBuf>,
    /// Dumps of sinfo, scontrol, slurm.conf or host-to-processor lists, in place of the live Slurm
    #[arg(long, value_name = "PATH", num_args = 1..)]
    dumps: Vec<PathBuf>,
    /// Write Markdown and HTML fragments into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print gpu_names, gpu_info and partition_info as JSON
    #[arg(long)]
    json: bool,
    /// A site value to pass through
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(args: &Args) -> Result<Done> {
    let mut site = Site::load(args.pipeline.as_deref(), &Overrides::default())?;
    for setting in &args.set {
        let (key, value) = key_and_value(setting)?;
        site.settings.site.insert(key.into(), value.into());
    }
    let dumps = hardware::gather(&args.dumps, &site)?;
    let done = show::rejects::of_dumps(&dumps);
    let hardware = hardware::describe(dumps.into_rows(), &site)?;
    if let Some(folder) = &args.out {
        hardware::write_fragments(&hardware, folder)?;
    }
    if args.json {
        terminal::json(&hardware.json())?;
    } else if args.out.is_none() {
        say!("{}", hardware.markdown(&site).trim_end())?;
    }
    Ok(done)
}
