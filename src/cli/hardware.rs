//! `sledger hardware`

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Done, dumps, terminal};
use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::report::Hardware;
use crate::sources::slurm::command::requests;
use crate::stages::merge::Inventory;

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
        let (key, value) = setting.split_once('=').ok_or_else(|| {
            usage(format!(
                "`--set {setting}` has no value\nhelp: write KEY=VALUE"
            ))
        })?;
        site.settings.site.insert(key.into(), value.into());
    }
    let dumps = dumps::gather(&args.dumps, Some(&site), || {
        Ok(vec![requests::nodes(), requests::partitions()])
    })?;
    let (done, rows) = (dumps::complain(&dumps), dumps::joined(dumps));
    let Inventory { nodes, partitions } = Inventory::new(rows.nodes, rows.partitions);
    if nodes.is_empty() && partitions.is_empty() {
        bail!(
            "these dumps describe no node\nhelp: give a dump of `sinfo -N`, `scontrol show node` or slurm.conf"
        );
    }
    let hardware = Hardware::new(nodes, partitions, &site.settings)?;
    if let Some(folder) = &args.out {
        let json = (
            "hardware.json".to_owned(),
            serde_json::to_string_pretty(&hardware.json())?,
        );
        hardware
            .fragments()
            .into_iter()
            .chain([json])
            .try_for_each(|(name, content)| crate::files::replace(&folder.join(name), content))?;
    }
    if args.json {
        terminal::json(&hardware.json())?;
    } else if args.out.is_none() {
        say!("{}", hardware.markdown(&site).trim_end())?;
    }
    Ok(done)
}
