//! `sledger plan`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::WhichLake;
use super::show;
use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::tools::place::{Opened, is_pipeline};
use crate::tools::plan::{Answer, Earlier, Question, Recipes, Systems, Wishes};

/// Size a Slurm request from a recipe, or from a job's earlier runs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger plan arc --recipes desi --systems batch_config.yaml --system perlmutter-cpu --set ncameras=30\n  sledger plan --from-history relax --pipeline pipeline.toml --sbatch"
)]
pub struct Args {
    /// The job type, as the recipes name it
    #[arg(required_unless_present = "from_history")]
    job: Option<String>,
    /// A pipeline file, for its lake's partitions and runs and for its carbon factors
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    /// A recipe file, or `desi`
    #[arg(
        long,
        value_name = "NAME_OR_FILE",
        required_unless_present = "from_history"
    )]
    recipes: Option<String>,
    /// Systems in desispec's YAML form [default: the lake's partitions]
    #[arg(long, value_name = "FILE")]
    systems: Option<PathBuf>,
    /// The system or partition [default: as the recipes choose]
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// An input of the recipes
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// This run time in place of the recipe's
    #[arg(long, value_name = "MIN", value_parser = at_least_zero)]
    runtime: Option<f64>,
    /// Choose a default system without GPUs
    #[arg(long)]
    no_gpu: bool,
    /// A reservation, or one for CPU systems and one for GPU systems; either can be `none`
    #[arg(long, value_name = "CPU,GPU")]
    reservation: Option<String>,
    /// Size from the earlier runs of this job name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["recipes", "systems", "set", "runtime", "reservation"])]
    from_history: Option<String>,
    /// With --from-history: only this user's runs
    #[arg(long, value_name = "U", requires = "from_history")]
    user: Option<String>,
    /// With --from-history: the room above what was used [default: enough to be safe, at least 100]
    #[arg(long, value_name = "PERCENT", value_parser = at_least_zero)]
    margin: Option<f64>,
    #[command(flatten)]
    lake: WhichLake,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a job script's #SBATCH header
    #[arg(long, visible_alias = "header", conflicts_with = "json")]
    sbatch: bool,
}

fn at_least_zero(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| (0.0..1e9).contains(number))
        .ok_or_else(|| "expected a number of at least 0".into())
}

pub fn run(args: &Args) -> Result<()> {
    let answer = match &args.from_history {
        Some(name) => from_history(args, name)?,
        None => from_recipe(args)?,
    };
    if args.json {
        show::plan::json(&answer)
    } else if args.sbatch {
        show::plan::header(&answer)
    } else {
        show::plan::text(&answer)
    }
}

fn from_history(args: &Args, name: &str) -> Result<Answer> {
    // Without a job type, the pipeline file is the first word.
    let first_word = args
        .job
        .as_deref()
        .map(Path::new)
        .filter(|path| is_pipeline(path));
    let Opened { lake, site } = args
        .lake
        .place(args.file.as_deref().or(first_word))
        .open()?;
    let earlier = Earlier {
        name,
        user: args.user.as_deref(),
        partition: args.system.as_deref(),
    };
    Answer::from_history(
        &lake,
        &site,
        &earlier,
        args.margin.map(|percent| percent / 100.0),
    )
}

fn from_recipe(args: &Args) -> Result<Answer> {
    let recipes = Recipes::load(args.recipes.as_deref().unwrap_or_default())?;
    let question = Question {
        job: args.job.as_deref().unwrap_or_default(),
        settings: &args.set,
        runtime_min: args.runtime,
        no_gpu: args.no_gpu,
    };
    let wishes = Wishes {
        system: args.system.as_deref(),
        reservation: args.reservation.as_deref(),
    };
    let place = args.lake.place(args.file.as_deref());
    if let Some(path) = &args.systems {
        let systems = Systems::read(path)?;
        let site = Site::load(place.pipeline.as_deref(), &Overrides::default())?;
        return Answer::from_recipe(&recipes, &question, &wishes, &systems, &site);
    }
    let Opened { lake, site } = place
        .open()
        .map_err(|error| usage(format!("{error:#}, or give `--systems FILE`")))?;
    Answer::from_recipe(
        &recipes,
        &question,
        &wishes,
        &Systems::of_lake(&lake)?,
        &site,
    )
}
