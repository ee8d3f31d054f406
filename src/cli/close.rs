//! `sledger close`

use std::time::Duration;

use anyhow::Result;

use super::options::{self, WhichLake, Words};
use super::terminal;
use crate::error::usage;
use crate::pipeline::{self, Closed};
use crate::tables::CHECKS;
use crate::tools::place::Opened;

/// Make a month's report final. Later changes then make numbered revisions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sledger close 2026-11 pipeline.toml")]
pub struct Args {
    /// The month, as YYYY-MM
    month: String,
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<String>,
    #[command(flatten)]
    lake: WhichLake,
    /// Wait this long for a run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let words = Words::new(&args.month, args.file.as_deref());
    let month = options::month(words.word).map_err(usage)?;
    let Opened { lake, site } = args.lake.place(words.pipeline).open()?;
    let announce = |status: &str, revision| {
        let path = site.out().join(format!(
            "reports/{month}/revision-{revision}/sustainability.html"
        ));
        say!(
            "{} {status} as revision {revision}: {}",
            month.name(),
            path.display()
        )
    };
    if let Closed::Before { revision } =
        pipeline::close(&site, month, Duration::from_secs(args.lock_wait))?
    {
        return Ok(announce("was already closed, and stands", revision)?);
    }
    for check in lake.read_period(&CHECKS, month)? {
        if check.passed == Some(false) {
            terminal::warn(&format!(
                "the month is closed with a failed check: {}: {}",
                check.name, check.detail
            ));
        }
    }
    Ok(announce("is final", 1)?)
}
