//! `sledger collect`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::terminal;
use crate::sources::slurm::collect::Collector;
use crate::sources::slurm::command::Slurm;
use crate::text::counted;
use crate::time::{DAY, Day, Time};

/// How far the first collection reaches back.
const FIRST_DAYS: i64 = 7;

/// Run Slurm's commands and save lossless, time-stamped dumps
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger collect /var/lib/sledger/dumps --since 2026-01-01\n  sledger collect /var/lib/sledger/dumps --snapshots"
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
}

pub fn run(args: &Args) -> Result<()> {
    let slurm = Slurm {
        timeout: Duration::from_secs(args.timeout),
    };
    let mut collector = Collector::new(&slurm, &args.dir)?;
    collector.snapshots();
    if !args.snapshots {
        collector.hardware();
        collector.accounting(
            args.since
                .map(|day| Time(day.start(&jiff::tz::TimeZone::UTC))),
            Time((Time::now().0 / DAY - FIRST_DAYS) * DAY),
        );
    }
    let saved = format!(
        "saved {} in {}",
        counted(collector.written.len(), "dump"),
        args.dir.display()
    );
    if !collector.failures.is_empty() {
        let failures: Vec<String> = collector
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
