//! `sledger job`: one job's card, or a whole array's.

mod array;
mod card;
pub mod efficiency;
pub mod records;
mod series;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use self::records::{Origin, Records};
use super::Done;
use super::lake::word_and_pipeline;
use super::terminal::{self, DIM, paint};
use crate::query::{self, Run};
use crate::sources::slurm::collect::Question;
use crate::tables::JobCarbon;
use crate::text::{counted, printable};

const MOST_RUNS: usize = 5;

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
    origin: Origin,
    /// Only in this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Print a JSON list, with an object for each run
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Done> {
    let (id, pipeline) = word_and_pipeline(&args.id, args.file.as_deref());
    let records = match args.origin.stored(pipeline)? {
        Some(records) => records,
        None => Records::of_slurm(args.origin.site(pipeline)?, &Question::Job(id))?,
    };
    let runs = query::runs_with_id(&records.lake, id, args.cluster.as_deref())?;
    let done = records.finish();
    if runs.is_empty() && records.is_sites_lake() {
        bail!(
            "the lake has no job {id}\nhelp: it appears after the next `sledger run` that reads it"
        );
    } else if runs.is_empty() {
        bail!(
            "Slurm's records have no job {id}\nhelp: check the id; a job that was just submitted takes some seconds to appear"
        );
    }
    if args.json {
        terminal::json(&runs.iter().map(object).collect::<Result<Vec<_>>>()?)?;
    } else {
        show(id, runs, &records)?;
    }
    Ok(done)
}

fn show(id: &str, runs: Vec<Run>, records: &Records) -> Result<()> {
    let is_task = |run: &Run| {
        run.job
            .slurm_id
            .split_once('_')
            .is_some_and(|(array, _)| array == id)
    };
    let (tasks, others): (Vec<Run>, Vec<Run>) = runs.into_iter().partition(is_task);
    for of_cluster in tasks.chunk_by(|a, b| a.job.cluster == b.job.cluster) {
        array::print(id, of_cluster, records)?;
    }
    if others.len() > MOST_RUNS {
        terminal::note(&format!(
            "{} have this id; these are the last {MOST_RUNS}",
            counted(others.len(), "run")
        ));
    }
    for run in &others[others.len().saturating_sub(MOST_RUNS)..] {
        card::print(run, records)?;
    }
    Ok(())
}

/// The columns of `jobs` and `job_carbon`, and the advice that saves most first.
pub fn object(run: &Run) -> Result<Map<String, Value>> {
    let columns = |row: Value| row.as_object().cloned().unwrap_or_default();
    let mut object = columns(serde_json::to_value(&run.job)?);
    object.retain(|key, _| key != "path" && key != "stamp");
    let unknown = JobCarbon::default();
    for (key, value) in columns(serde_json::to_value(
        run.carbon.as_ref().unwrap_or(&unknown),
    )?) {
        object.entry(key).or_insert(if run.carbon.is_some() {
            value
        } else {
            Value::Null
        });
    }
    let advice = run
        .matches()
        .map(|finding| serde_json::json!({ "tag": finding.tag, "message": finding.message }));
    object.insert("advice".into(), advice.collect());
    Ok(object)
}

/// One line of a card. `text` may be a user's.
fn line(label: &str, text: &str) -> Result<()> {
    painted_line(label, &printable(text))
}

fn painted_line(label: &str, text: &str) -> Result<()> {
    Ok(say!("  {}{text}", paint(DIM, format_args!("{label:<12}")))?)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
