//! `sledger nodes`

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Done;
use super::{show, terminal};
use crate::config::{Overrides, Site};
use crate::stages::summarise::LoadLimits;
use crate::tools::nodes;

/// Show each node's GPUs, jobs and load, and the nodes that are out of service
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger nodes\n  sledger nodes --dumps sinfo.txt --dumps squeue.txt --load 140"
)]
pub struct Args {
    /// A pipeline file, for the limits in its `[nodes]`
    pipeline: Option<PathBuf>,
    /// Dumps of sinfo and squeue, in place of the live Slurm; `-` is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    dumps: Vec<PathBuf>,
    /// Print the rows of node_snapshots as JSON
    #[arg(long)]
    json: bool,
    /// The load for each job above which a node with more load than CPUs is overloaded [default: 14]
    #[arg(long, value_name = "N")]
    load_per_job: Option<f64>,
    /// The same for each GPU in use [default: 20]
    #[arg(long, value_name = "N")]
    load_per_gpu: Option<f64>,
    /// The load above which any node is overloaded [default: by its CPUs]
    #[arg(long, value_name = "N")]
    load: Option<f64>,
}

pub fn run(args: &Args) -> Result<Done> {
    let site = Site::load(args.pipeline.as_deref(), &Overrides::default())?;
    let usual = site.settings.nodes;
    let limits = LoadLimits {
        load_per_job: args.load_per_job.unwrap_or(usual.load_per_job),
        load_per_gpu: args.load_per_gpu.unwrap_or(usual.load_per_gpu),
        load: args.load.or(usual.load),
    };
    let dumps = nodes::gather(&args.dumps)?;
    let done = show::rejects::of_dumps(&dumps);
    let nodes = nodes::newest_states(dumps, limits)?;
    if args.json {
        terminal::json(&show::json::rows(&nodes)?)?;
    } else {
        show::nodes::print(&nodes, limits)?;
    }
    Ok(done)
}
