//! `sledger collect`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::options::{WhichLake, day};
use super::terminal;
use crate::config::Config;
use crate::error::usage;
use crate::pipeline;
use crate::sources::slurm::collect::{Collected, Compression, Folder};
use crate::text::counted;
use crate::time::{DAY, Day, Time};
use crate::tools::collect::{Extent, collect};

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
    #[arg(long, value_name = "DAY", value_parser = day, conflicts_with = "snapshots")]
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
    lake: WhichLake,
}

pub fn run(args: &Args) -> Result<()> {
    if args.keep_days.is_some() && !args.lake.place(None).is_known() {
        return Err(usage(
            "`--keep-days` removes only dumps that a lake has read\nhelp: name the lake with `--pipeline FILE` or `--out DIR`",
        ));
    }
    let compression = if args.gzip {
        Compression::Gzip
    } else {
        Compression::None
    };
    let extent = if args.snapshots {
        Extent::Snapshots
    } else {
        Extent::Everything { since: args.since }
    };
    let folder = Folder {
        path: &args.dir,
        compression,
    };
    let collected = collect(folder, extent, Duration::from_secs(args.timeout))?;
    announce(args, &collected)?;
    match args.keep_days {
        Some(days) => prune(args, days),
        None => Ok(()),
    }
}

fn announce(args: &Args, collected: &Collected) -> Result<()> {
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
    Ok(())
}

fn prune(args: &Args, keep_days: u32) -> Result<()> {
    let config = Config::new(args.lake.place(None).site()?)?;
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
