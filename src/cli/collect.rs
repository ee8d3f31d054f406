//! `sledger collect`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::lake::{Place, default_pipeline};
use super::terminal;
use crate::config::Config;
use crate::error::usage;
use crate::pipeline;
use crate::sources::slurm::collect::{Beginning, Collected, Collector, Compression, Folder};
use crate::sources::slurm::command::{Slurm, Target};
use crate::text::counted;
use crate::time::{DAY, Day, Time};

/// How far the first collection reaches back.
const FIRST_DAYS: i32 = 7;

/// Run Slurm's commands and save lossless, time-stamped dumps
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger collect /var/lib/sledger/dumps --since 2026-01-01\n  sledger collect /var/lib/sledger/dumps --snapshots\n  sledger collect /var/lib/sledger/dumps --gzip --keep-days 90 --pipeline pipeline.toml"
)]
pub struct Args {
    /// The folder for the dumps
    dir: PathBuf,
    /// Only the queue and the nodes, which is light enough for every few minutes
    #[arg(long)]
    snapshots: bool,
    /// Accounting from this day on [default: from the last success, or the last 7 days]
    #[arg(long, value_name = "DAY", value_parser = super::lake::day, conflicts_with = "snapshots")]
    since: Option<Day>,
    /// How long each of Slurm's commands may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// Compress the dumps
    #[arg(long)]
    gzip: bool,
    /// Remove dumps older than this, once the lake has read them whole
    #[arg(long, value_name = "DAYS")]
    keep_days: Option<u32>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<()> {
    let names_a_lake =
        args.place.pipeline.is_some() || args.place.out.is_some() || default_pipeline().is_some();
    if args.keep_days.is_some() && !names_a_lake {
        return Err(usage(
            "`--keep-days` removes only dumps that a lake has read\nhelp: name the lake with `--pipeline FILE` or `--out DIR`",
        ));
    }
    let collected = collect(args)?;
    for warning in &collected.warnings {
        terminal::warn(&format!("{warning:#}"));
    }
    let saved = format!(
        "saved {} in {}",
        counted(collected.dumps.len(), "dump"),
        args.dir.display()
    );
    if !collected.failures.is_empty() {
        let failures: Vec<String> = collected
            .failures
            .iter()
            .map(|failure| format!("{failure:#}"))
            .collect();
        bail!(
            "{}\nnote: {saved}; the next `collect` catches up on accounting",
            failures.join("\n")
        );
    }
    if terminal::is_watched() {
        terminal::note(&saved);
    }
    match args.keep_days {
        Some(days) => prune(args, days),
        None => Ok(()),
    }
}

fn collect(args: &Args) -> Result<Collected> {
    let slurm = Slurm {
        timeout: Duration::from_secs(args.timeout),
        target: Target::ThisCluster,
    };
    let compression = if args.gzip {
        Compression::Gzip
    } else {
        Compression::None
    };
    let folder = Folder {
        path: &args.dir,
        compression,
    };
    // Accounting can be had while the controller is down, and names its own cluster.
    let settings = slurm.controller_settings().unwrap_or_default();

    let mut collector = Collector::new(&slurm, &settings, folder)?;
    collector.snapshots();
    if !args.snapshots {
        let beginning = beginning(args.since);
        collector.hardware();
        collector.accounting(beginning);
        collector.database_lists(beginning);
    }
    Ok(collector.finish())
}

fn beginning(since: Option<Day>) -> Beginning {
    let start_of = |day: Day| Time(day.start(&jiff::tz::TimeZone::UTC));
    match since {
        Some(day) => Beginning::At(start_of(day)),
        None => Beginning::LastCollectionOr(start_of(Time::now().utc_day().plus(-FIRST_DAYS))),
    }
}

fn prune(args: &Args, keep_days: u32) -> Result<()> {
    let config = Config::new(args.place.site()?)?;
    let limit = Time(Time::now().0 - i64::from(keep_days) * DAY);
    let pruned = pipeline::prune(&config, &args.dir, limit).context("no dump was removed")?;
    if terminal::is_watched() {
        terminal::note(&format!(
            "removed {}, and kept {} that the lake has not read whole",
            counted(pruned.removed, "old dump"),
            pruned.kept
        ));
    }
    Ok(())
}
