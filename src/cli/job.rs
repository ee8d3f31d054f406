//! `sledger job`

use anyhow::Result;

use super::exit::Done;
use super::options::{WhichRuns, Words};
use super::{show, terminal};
use crate::tools::runs::Records;

/// Show one job or array: efficiency, energy, CO2e and advice. Without a lake, it asks Slurm
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger job 4711\n  sledger job 4711_3 pipeline.toml\n  sledger job 4711 --dumps sacct.txt --json"
)]
pub struct Args {
    /// The job's id as Slurm prints it, its raw number, or a run_id. An array's id gives all its tasks
    id: String,
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<String>,
    #[command(flatten)]
    runs: WhichRuns,
    /// Only in this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Print a JSON list, with an object for each run
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Done> {
    let Words { word: id, pipeline } = Words::new(&args.id, args.file.as_deref());
    let place = args.runs.lake.place(pipeline);
    let records = Records::for_job(&place, &args.runs.dumps, id)?;

    let done = show::rejects::list(records.rejects());
    let runs = records.with_id(id, args.cluster.as_deref())?;
    if args.json {
        let objects: Vec<_> = runs.iter().map(show::json::run).collect::<Result<_>>()?;
        terminal::json(&objects)?;
    } else {
        show::runs::print_cards(id, runs, &records)?;
    }
    Ok(done)
}
