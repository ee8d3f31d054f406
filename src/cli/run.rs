//! `sledger run`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::terminal::{self, BOLD, Progress};
use super::{Done, lake, prometheus};
use crate::config::{Config, Overrides, Site};
use crate::error::usage;
use crate::lake::Lake;
use crate::pipeline::{self, Options, Outcome};
use crate::query;
use crate::text::counted;
use crate::time::Time;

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
    super::start_threads(args.threads)?;
    // `--dumps` takes what a shell's glob gives, and would swallow a pipeline file after it.
    if args.pipeline.is_none() {
        args.pipeline = args.dumps.pop_if(|last| lake::is_pipeline(last));
    }
    let has_inputs = !args.archive.is_empty() || !args.dumps.is_empty();
    let pipeline = args
        .pipeline
        .or_else(|| lake::default_pipeline().filter(|_| !has_inputs && args.out.is_none()));
    let overrides = Overrides {
        archives: args.archive,
        dumps: args.dumps,
        cluster: args.cluster,
        rules: args.rules,
        parameters: args.parameters,
        out: args.out,
        prometheus: args.prometheus,
    };
    let mut site = Site::load(pipeline.as_deref(), &overrides)?;
    if pipeline.is_none() && !has_inputs {
        let lake = Lake::open(site.out())?;
        if lake.is_new() {
            return Err(usage(
                "there is nothing to read\nhelp: give a pipeline file, `--archive DIR` or `--dumps PATH`; `sledger demo DIR` makes an example",
            ));
        }
        site = Site::remembered(&lake.state().settings, site.out())?.overridden(&overrides)?;
    }
    if args.dry_run {
        return dry_run(&Config::new(site)?, args.full, args.json);
    }
    let settings = site.settings.clone();
    let options = Options {
        full: args.full,
        give_up_damaged: args.give_up_damaged,
        lock_wait: Duration::from_secs(args.lock_wait),
        ..Options::default()
    };
    let outcome =
        Config::new(site).and_then(|config| pipeline::run(&config, &options, &Progress::start()?));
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
    show(&outcome, args.json)?;
    Ok(if outcome.new_rejects.is_empty() {
        Done::Whole
    } else {
        Done::Partly
    })
}

pub fn show(outcome: &Outcome, json: bool) -> Result<()> {
    outcome
        .warnings
        .iter()
        .for_each(|warning| terminal::warn(warning));
    terminal::list_rejects(
        &outcome.new_rejects,
        "the table `rejects` and the nightly summary list all",
    );
    if json {
        return terminal::json(outcome);
    }
    if terminal::is_watched() {
        let Outcome {
            dumps_read,
            archive_jobs_read,
            inputs_unchanged,
            jobs,
            rejects,
            ..
        } = *outcome;
        let seconds: f64 = outcome.stage_seconds.values().sum();
        let read = format!(
            "{} and {} in {seconds:.1} s; {} unchanged",
            counted(dumps_read, "dump"),
            counted(archive_jobs_read, "archived job"),
            counted(inputs_unchanged, "input")
        );
        terminal::tell(BOLD, "   read ", &read);
        terminal::tell(
            BOLD,
            "   lake ",
            &format!(
                "{}, {}, generation {}",
                counted(jobs, "job"),
                counted(rejects, "reject"),
                outcome.generation
            ),
        );
        terminal::tell(BOLD, " report ", &outcome.report.to_string_lossy());
    }
    Ok(())
}

fn dry_run(config: &Config, full: bool, json: bool) -> Result<Done> {
    let intentions = pipeline::dry_run(config, full)?;
    if json {
        terminal::json(&serde_json::json!({ "dry_run": true, "would": intentions }))?;
    } else if intentions.is_empty() {
        say!("Nothing to do: the lake is up to date.")?;
    }
    for intention in intentions.iter().filter(|_| !json) {
        say!(
            "Would {} ({}), because {}:",
            intention.action,
            intention.count,
            intention.reason
        )?;
        let more = (intention.count > intention.examples.len()).then(|| "...".to_owned());
        intention
            .examples
            .iter()
            .chain(&more)
            .try_for_each(|example| say!("  {}", crate::text::printable(example)))?;
    }
    Ok(Done::Whole)
}
