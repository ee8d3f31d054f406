//! `sledger jobs`: a table of runs with their efficiencies.

use std::path::PathBuf;

use anyhow::Result;

use super::job::efficiency::{Efficiency, state_style};
use super::job::records::{Origin, Records};
use super::terminal::{self, Cell};
use super::usage::Whose;
use super::{Done, dumps, job};
use crate::query::{self, AccountTree, Filter, Run, Selection};
use crate::report::Numbers;
use crate::sources::slurm::collect::Question;
use crate::sources::slurm::values::{self, show_duration};
use crate::text::{self, Text};
use crate::time::{Period, Time};

const LONGEST_NAME: usize = 20;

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
    origin: Origin,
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
    let records = match args.origin.stored(args.file.as_deref())? {
        Some(records) => records,
        None => ask_slurm(args, &mut filter)?,
    };
    let Records { lake, site, .. } = &records;
    let period = args
        .period
        .as_deref()
        .map(|text| site.period(text))
        .transpose()?;
    let tree = AccountTree::read(lake, site)?;
    let selection = Selection {
        tree: &tree,
        filter: &filter,
        active_in: period.map(|period| period.span(&site.zone)),
        states: &args.state,
    };
    let count = if args.json {
        print_json(&selection, &records)?
    } else {
        print_table(&selection, &records)?
    };
    if count == 0 && records.is_sites_lake() {
        query::check_names(lake, &tree, &filter)?;
    }
    if count == 0 && !args.json {
        terminal::note("no run fits; `--period` and `--user` ask for others");
    }
    Ok(records.finish())
}

fn ask_slurm(args: &Args, filter: &mut Filter) -> Result<Records> {
    let site = args.origin.site(args.file.as_deref())?;
    let period = match &args.period {
        Some(text) => site.period(text)?,
        None => Period::week_until(Time::now().day(&site.zone)),
    };
    if filter.user.is_none() && filter.account.is_none() {
        filter.user = Some(dumps::own_login());
    }
    let question = Question::Jobs {
        window: period.span(&site.zone),
        user: filter.user.as_deref(),
    };
    Records::of_slurm(site, &question)
}

/// Prints each run as it is found, and returns how many there were.
fn print_json(selection: &Selection, records: &Records) -> Result<usize> {
    let mut count = 0;
    selection.for_each(&records.lake, |run| {
        let before = if count == 0 { "[" } else { "," };
        count += 1;
        terminal::data(&format!(
            "{before}\n{}",
            serde_json::to_string(&job::object(&run)?)?
        ))
    })?;
    terminal::data(if count == 0 { "[]\n" } else { "\n]\n" })?;
    Ok(count)
}

fn print_table(selection: &Selection, records: &Records) -> Result<usize> {
    let numbers = Numbers::of(&records.site);
    let mut header = Vec::from(["Job", "User", "Name", "State"].map(Cell::text));
    header.push(Cell::number("Elapsed"));
    header.extend(Efficiency::ALL.map(|efficiency| Cell::number(efficiency.name())));
    header.extend([
        Cell::number("IT kWh"),
        Cell::number("kg CO2e"),
        Cell::text("Advice"),
    ]);
    let mut rows = vec![header];
    selection.for_each(&records.lake, |run| {
        rows.push(row(&run, &numbers));
        Ok(())
    })?;
    if rows.len() > 1 {
        terminal::styled_table(&rows)?;
    }
    Ok(rows.len() - 1)
}

fn row(run: &Run, numbers: &Numbers) -> Vec<Cell> {
    let job = &run.job;
    let mut cells = vec![
        Cell::text(&job.slurm_id),
        Cell::text(job.user_name.as_deref().unwrap_or("-")),
        Cell::text(text::shorten(
            job.name.as_deref().unwrap_or("-"),
            LONGEST_NAME,
        )),
        Cell::text(job.state()).styled(state_style(job.state())),
        Cell::number(job.elapsed_s.map_or("-".into(), show_duration)),
    ];
    cells.extend(Efficiency::ALL.map(|efficiency| efficiency.cell(efficiency.of(job), numbers)));
    let carbon = run.carbon.as_ref();
    cells.push(Cell::number(
        numbers.plain(carbon.and_then(|carbon| carbon.it_kwh)),
    ));
    cells.push(Cell::number(
        numbers.plain(carbon.and_then(|carbon| carbon.co2e_kg)),
    ));
    cells.push(Cell::text(
        run.matches().next().map_or("", |finding| &finding.tag),
    ));
    cells
}
