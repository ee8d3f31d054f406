//! `sledger notify`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::options::WhichLake;
use super::{show, terminal};
use crate::config::Site;
use crate::text::counted;
use crate::time::{Period, Time};
use crate::tools::notify;
use crate::tools::place::Opened;

/// Draft a mail for each user whose work is inefficient and costly. Only --send sends
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger notify pipeline.toml\n  sledger notify pipeline.toml --period 2026-11 --send"
)]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    lake: WhichLake,
    /// Such as 2026-11 or 2026-11-01..2026-11-14 [default: the last seven days of data]
    #[arg(long, value_name = "P")]
    period: Option<String>,
    /// Send the mails through sendmail, and record them in the lake
    #[arg(long)]
    send: bool,
    /// Print the mails as JSON. With --send, those that were sent
    #[arg(long)]
    json: bool,
    /// With --send: wait this long for a run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let Opened { lake, site } = args.lake.place(args.file.as_deref()).open()?;
    let period = notify::period(&lake, &site, args.period.as_deref())?;
    if args.send {
        return send(args, &site, period);
    }
    let drafts = notify::draft(&lake, &site, period, Time::now())?;
    if let Some(why) = notify::objection(&lake, &site, period, Time::now())? {
        terminal::warn(&format!("`--send` would send nothing: {why}"));
    }
    if args.json {
        return terminal::json(&drafts.mails);
    }
    show::mails::drafts(&drafts, period)
}

fn send(args: &Args, site: &Site, period: Period) -> Result<()> {
    let delivery = notify::deliver(site, period, Duration::from_secs(args.lock_wait))?;
    for failure in &delivery.failures {
        terminal::error(failure);
    }
    if args.json {
        terminal::json(&delivery.sent)?;
    } else {
        show::mails::sent(&delivery.sent)?;
    }
    let failed = delivery.failures.len();
    if failed > 0 {
        bail!(
            "{failed} of {} failed; the next `notify --send` tries again",
            counted(failed + delivery.sent.len(), "mail")
        );
    }
    Ok(())
}
