//! `sledger jobs`

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Done;
use super::options::{WhichRuns, Whose};
use super::{show, terminal};
use crate::query::{self, AccountTree, Selection};
use crate::sources::slurm::values;
use crate::text::{self, Text};
use crate::tools::runs::Records;

/// List runs with their efficiency, energy and advice. Without a lake, it asks Slurm for your last week
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger jobs\n  sledger jobs pipeline.toml --user ada --period 2026-11 --state FAILED,TIMEOUT"
)]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    runs: WhichRuns,
    #[command(flatten)]
    whose: Whose,
    /// Only runs that were active in this period, such as 2026-03 or 2026-03-15..2026-03-21
    #[arg(long, value_name = "P")]
    period: Option<String>,
    /// Only jobs in these states, such as FAILED or OOM [default: all that started]
    #[arg(long, value_name = "S,...", value_delimiter = ',', value_parser = state)]
    state: Vec<Text>,
    /// Print a JSON list, with an object for each run
    #[arg(long)]
    json: bool,
}

fn state(name: &str) -> Result<Text, String> {
    const USUAL: [&str; 9] = [
        "COMPLETED",
        "FAILED",
        "TIMEOUT",
        "OUT_OF_MEMORY",
        "CANCELLED",
        "NODE_FAIL",
        "PREEMPTED",
        "RUNNING",
        "PENDING",
    ];
    values::known_job_state(&name.to_uppercase())
        .map(Text::from)
        .ok_or_else(|| format!("Slurm has no such state{}", text::suggestion(name, USUAL)))
}

pub fn run(args: &Args) -> Result<Done> {
    let mut filter = args.whose.filter();
    let period = args.period.as_deref();
    let place = args.runs.lake.place(args.file.as_deref());
    let records = match Records::stored(&place, &args.runs.dumps)? {
        Some(records) => records,
        None => Records::of_live_jobs(place.site_without_lake()?, period, &mut filter)?,
    };
    let Records { lake, site, .. } = &records;
    let period = period.map(|text| site.period(text)).transpose()?;
    let tree = AccountTree::read(lake, site)?;
    let selection = Selection {
        tree: &tree,
        filter: &filter,
        active_in: period.map(|period| period.span(&site.zone)),
        states: &args.state,
    };
    let count = if args.json {
        show::runs::print_json(&selection, &records)?
    } else {
        show::runs::print_table(&selection, &records)?
    };
    if count == 0 && records.is_sites_lake() {
        query::check_names(lake, &tree, &filter)?;
    }
    if count == 0 && !args.json {
        terminal::note("no run fits; `--period` and `--user` ask for others");
    }
    Ok(show::rejects::list(records.rejects()))
}
