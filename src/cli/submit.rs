//! `sledger submit`, and the hidden command that its job scripts run.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Done;
use super::dumps::LIVE;
use super::terminal::{self, Progress};
use crate::config::{Config, Overrides, Site};
use crate::pipeline::backfill::{self, Backfill};
use crate::text::counted;
use crate::tools::plan::{Question, Recipes, Request, System};
use crate::tools::submit::{self, BatchJob, QueuedJob, Script, Scripts, Submitted};

const THROTTLE: usize = 16;

/// Do a run as a Slurm job array, for archives that outgrow one machine
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger submit pipeline.toml --shards 100 --partition batch --wait"
)]
pub struct Args {
    /// The pipeline file
    pipeline: PathBuf,
    /// Tasks in the array [default: one for each 4 GiB]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
    /// Wait until the result is published, and fail if it is not
    #[arg(long)]
    wait: bool,
    /// Print the job scripts, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Tasks that may run at once [default: 16]
    #[arg(long, value_name = "N")]
    throttle: Option<usize>,
    /// The partition for both jobs
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// The account for both jobs
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// A further option of sbatch, as in --sbatch-option=--qos=low
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch_option: Vec<String>,
    /// Where the lake and the reports go, in place of the file's
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Step {
    submission: PathBuf,
    /// Without it, publish
    #[arg(long)]
    shard: Option<usize>,
    #[arg(long)]
    threads: u16,
}

pub fn step(step: &Step) -> Result<Done> {
    super::start_threads(Some(step.threads))?;
    if let Some(shard) = step.shard {
        return backfill::work(&step.submission, shard, &Progress::start()?).map(|()| Done::Whole);
    }
    let outcome = backfill::publish(&step.submission, &Progress::start()?)?;
    super::run::show(&outcome, true).map(|()| Done::Whole)
}

pub fn run(args: &Args) -> Result<Done> {
    let overrides = Overrides {
        out: args.out.clone(),
        ..Overrides::default()
    };
    let config = Config::new(Site::load(Some(&args.pipeline), &overrides)?)?;
    let site = &config.site;
    // Away from Slurm, a dry run takes Slurm's defaults.
    let slurm_settings = LIVE.controller_settings().unwrap_or_default();
    let shards = args.shards.map(|shards| shards as usize);
    let backfill = Backfill::new(&config, shards, slurm_settings.most_array_tasks())?;
    let logs = site.out().join("submit");
    let scripts = scripts(args, site, &backfill, &logs)?;
    if args.dry_run {
        print_scripts(&scripts)?;
        return Ok(Done::Whole);
    }

    backfill.write(site)?;
    let submitted = submit::submit(&LIVE, &scripts, &logs)?;
    announce(&submitted, &backfill, &logs)?;
    if !args.wait {
        return Ok(Done::Whole);
    }

    submitted.wait(&LIVE)?;
    // sbatch --wait exits 0 for a job that was cancelled, so only what the jobs left counts.
    let Some(outcome) = backfill.outcome(site.out()) else {
        bail!(
            "{} did not finish, so nothing was published\nhelp: see the logs in {}, then submit again, which redoes only what is missing",
            submitted.unfinished(&backfill),
            logs.display()
        );
    };
    let rejects: Vec<String> = serde_json::from_value(outcome["new_rejects"].clone())?;
    terminal::list_rejects(&rejects, "the table `rejects` lists all");
    let front_page = site.out().join("reports/index.html");
    say!(
        "Published generation {}: {}",
        outcome["generation"],
        front_page.display()
    )?;
    Ok(if rejects.is_empty() {
        Done::Whole
    } else {
        Done::Partly
    })
}

fn print_scripts(scripts: &Scripts) -> Result<()> {
    if let Some(array) = &scripts.array {
        say!("{}", array.text)?;
        say!("# The next job is submitted with --dependency=afterok on the array above.")?;
    }
    Ok(say!("{}", scripts.publisher.text.trim_end())?)
}

fn announce(submitted: &Submitted, backfill: &Backfill, logs: &Path) -> Result<()> {
    let mut message = "Submitted ".to_owned();
    if let Some(QueuedJob { id, .. }) = &submitted.array {
        message += &format!(
            "array {id} with {}, and ",
            counted(backfill.shards(), "task")
        );
    }
    message += &format!("job {} to publish", submitted.publisher.id);
    if backfill.saved > 0 {
        message += &format!(
            "; {} from before are kept",
            counted(backfill.saved, "piece")
        );
    }
    Ok(say!("{message}. Logs go to {}.", logs.display())?)
}

fn scripts(args: &Args, site: &Site, backfill: &Backfill, logs: &Path) -> Result<Scripts> {
    let options = common_options(args, site, logs);
    let throttle = args.throttle.or(site.settings.submit.throttle);
    let array = script(
        &BatchJob::array(backfill, throttle.unwrap_or(THROTTLE)),
        backfill,
        &options,
    )?;
    Ok(Scripts {
        array: (backfill.shards() > 0).then_some(array),
        publisher: script(&BatchJob::publisher(backfill), backfill, &options)?,
    })
}

/// The options of sbatch that both jobs get.
fn common_options(args: &Args, site: &Site, logs: &Path) -> Vec<String> {
    let settings = &site.settings.submit;
    let partition = args.partition.as_ref().or(settings.partition.as_ref());
    let account = args.account.as_ref().or(settings.account.as_ref());
    let mut options = Vec::new();
    options.extend(partition.map(|name| format!("--partition={name}")));
    options.extend(account.map(|name| format!("--account={name}")));
    options.push(format!("--chdir={}", logs.display()));
    options.extend_from_slice(&settings.options);
    options.extend_from_slice(&args.sbatch_option);
    options
}

fn script(job: &BatchJob, backfill: &Backfill, common_options: &[String]) -> Result<Script> {
    let gb = |bytes: u64| bytes as f64 / 1e9;
    let inputs = [
        format!("stored_gb={}", gb(job.stored_bytes)),
        format!("largest_job_gb={}", gb(backfill.largest_job_bytes())),
    ];
    let question = Question {
        job: job.name,
        settings: &inputs,
        ..Question::default()
    };
    let any_node = System {
        threads_per_core: 1.0,
        cores_per_node: u32::MAX,
        ..System::default()
    };
    let request = Request {
        job: format!("sledger-{}", job.name),
        tasks: Some(1),
        options: [&job.sbatch_options, common_options].concat(),
        ..Recipes::load("sledger")?.size(&question, &any_node)?
    };
    let command = job.command(backfill, request.ncores)?;
    Ok(Script {
        text: format!("{}\n{command}\n", request.header()?),
        arguments: request.arguments()?,
    })
}
