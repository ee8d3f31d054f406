//! `sledger run`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::exit::Done;
use super::progress::Progress;
use super::{show, terminal};
use crate::config::{Config, Overrides, Site};
use crate::pipeline::{self, Options, Outcome};
use crate::query;
use crate::time::Time;
use crate::tools::{place, prometheus};

/// Read new dumps and archived jobs, update the lake, and write the reports
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger run pipeline.toml\n  sledger run --archive /var/lib/job-archive --dumps dumps --out out"
)]
pub struct Args {
    /// The pipeline file. Flags override it, and are enough without one
    pipeline: Option<PathBuf>,
    /// A ClusterCockpit job archive
    #[arg(long, value_name = "DIR")]
    archive: Vec<PathBuf>,
    /// Slurm dumps: files, folders or globs
    #[arg(long, value_name = "PATH", num_args = 1..)]
    dumps: Vec<PathBuf>,
    /// The cluster that those dumps describe
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Rule files or folders, in place of the built-in pack; `builtin` names that pack
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// Parameters for the rules
    #[arg(long, value_name = "FILE")]
    parameters: Option<PathBuf>,
    /// Where the lake and the reports go [default: out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Threads to work on [default: the cores, up to 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Check every file of the lake, read every input again and derive everything. Rows of purged inputs are kept
    #[arg(long)]
    full: bool,
    /// Go on without the rows of a damaged file of the lake that no input can give again
    #[arg(long)]
    give_up_damaged: bool,
    /// Say what would be done and why, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print counts and stage times as JSON
    #[arg(long)]
    json: bool,
    /// Wait this long for another run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
    /// Write metrics for node_exporter's textfile collector here
    #[arg(long, value_name = "FILE")]
    prometheus: Option<PathBuf>,
}

pub fn run(mut args: Args) -> Result<Done> {
    pipeline::start_threads(args.threads)?;
    // `--dumps` takes what a shell's glob gives, and would swallow a pipeline file after it.
    if args.pipeline.is_none() {
        args.pipeline = args.dumps.pop_if(|last| place::is_pipeline(last));
    }
    let site = place::site_to_run(args.pipeline.clone(), &args.overrides())?;
    if args.dry_run {
        return dry_run(&args, site);
    }
    let settings = site.settings.clone();
    let outcome = run_pipeline(&args, site);
    if let Some(path) = &settings.prometheus
        && let Err(error) = prometheus::write(path, outcome.as_ref().ok())
    {
        terminal::warn(&format!("{error:#}"));
    }
    let outcome = outcome?;
    let newest = outcome.newest_record_timestamp.map(Time);
    if let Some(warning) = query::staleness(newest, &settings, Time::now()) {
        terminal::warn(&warning);
    }
    show::outcome::problems(&outcome);
    if args.json {
        terminal::json(&outcome)?;
    } else if terminal::is_watched() {
        show::outcome::counts(&outcome);
    }
    Ok(Done::with_rejects(&outcome.new_rejects))
}

impl Args {
    fn options(&self) -> Options {
        Options {
            full: self.full,
            give_up_damaged: self.give_up_damaged,
            lock_wait: Duration::from_secs(self.lock_wait),
            ..Options::default()
        }
    }

    fn overrides(&self) -> Overrides {
        Overrides {
            archives: self.archive.clone(),
            dumps: self.dumps.clone(),
            cluster: self.cluster.clone(),
            rules: self.rules.clone(),
            parameters: self.parameters.clone(),
            out: self.out.clone(),
            prometheus: self.prometheus.clone(),
        }
    }
}

fn run_pipeline(args: &Args, site: Site) -> Result<Outcome> {
    pipeline::run(&Config::new(site)?, &args.options(), &Progress::start()?)
}

fn dry_run(args: &Args, site: Site) -> Result<Done> {
    let intentions = pipeline::dry_run(&Config::new(site)?, &args.options())?;
    if args.json {
        terminal::json(&serde_json::json!({ "dry_run": true, "would": intentions }))?;
    } else {
        show::outcome::intentions(&intentions)?;
    }
    Ok(Done::Whole)
}
