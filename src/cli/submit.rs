//! `sledger submit`, and the hidden command that its job scripts run.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::exit::Done;
use super::progress::Progress;
use super::{show, terminal};
use crate::config::{Config, Overrides, Site};
use crate::pipeline;
use crate::pipeline::backfill::{self, Backfill};
use crate::tools::dumps::LIVE;
use crate::tools::submit::{self, Choices, Scripts, Submitted};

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
    pipeline::start_threads(Some(step.threads))?;
    if let Some(shard) = step.shard {
        return backfill::work(&step.submission, shard, &Progress::start()?).map(|()| Done::Whole);
    }
    let outcome = backfill::publish(&step.submission, &Progress::start()?)?;
    show::outcome::problems(&outcome);
    terminal::json(&outcome)?;
    Ok(Done::Whole)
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
    let choices = Choices {
        throttle: args.throttle,
        partition: args.partition.as_deref(),
        account: args.account.as_deref(),
        sbatch_options: &args.sbatch_option,
    };
    let scripts = Scripts::new(&choices, site, &backfill, &logs)?;
    if args.dry_run {
        show::submission::scripts(&scripts)?;
        return Ok(Done::Whole);
    }

    backfill.write(site)?;
    let submitted = submit::submit(&LIVE, &scripts, &logs)?;
    show::submission::announce(&submitted, &backfill, &logs)?;
    if !args.wait {
        return Ok(Done::Whole);
    }

    wait(&submitted, &backfill, site, &logs)
}

fn wait(submitted: &Submitted, backfill: &Backfill, site: &Site, logs: &Path) -> Result<Done> {
    submitted.wait(&LIVE)?;
    // sbatch --wait exits 0 for a job that was cancelled, so only what the jobs left counts.
    let Some(outcome) = backfill.outcome(site.out()) else {
        bail!(
            "{} did not finish, so nothing was published\nhelp: see the logs in {}, then submit again, which redoes only what is missing",
            submitted.unfinished(backfill),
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
    Ok(Done::with_rejects(&rejects))
}
