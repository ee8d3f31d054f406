//! `sledger notify`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::lake::Place;
use super::terminal::{self, BOLD, paint};
use crate::config::Site;
use crate::error::usage;
use crate::lake::Lake;
use crate::pipeline::Outbox;
use crate::query;
use crate::tables::DAILY_ADVICE;
use crate::text::{counted, printable};
use crate::time::{Period, Time};
use crate::tools::notify::{self, Drafts, Mail, Sender};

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
    place: Place,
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
    let (lake, site) = args.place.open(args.file.as_deref())?;
    let period = period(args, &lake, &site)?;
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
    show(&drafts, period)
}

fn period(args: &Args, lake: &Lake, site: &Site) -> Result<Period> {
    if !lake.manifest.tables.contains_key(DAILY_ADVICE.name) {
        return Err(usage(
            "an earlier sledger wrote this lake, and gave no advice\nhelp: run `sledger run` first",
        ));
    }
    match (&args.period, query::whole_period(lake)) {
        (Some(text), _) => site.period(text),
        (None, Some(whole)) => Ok(Period::week_until(whole.last)),
        (None, None) => bail!("the lake has no dated run\nhelp: dump sacct with Start and End"),
    }
}

fn show(drafts: &Drafts, period: Period) -> Result<()> {
    for mail in &drafts.mails {
        let to = mail
            .address
            .clone()
            .unwrap_or_else(|| format!("{} (no address)", mail.user));
        say!("{}", paint(BOLD, format_args!("To: {}", printable(&to))))?;
        say!(
            "{}\n",
            paint(BOLD, format_args!("Subject: {}", printable(&mail.subject)))
        )?;
        for line in mail.body.lines() {
            say!("{}", printable(line))?;
        }
        say!("")?;
    }
    for sent in &drafts.held_back {
        terminal::note(&format!(
            "{} was told of `{}` at {}",
            sent.user_name, sent.tag, sent.sent_time
        ));
    }
    terminal::note(&format!(
        "{} drafted for {period}; nothing was sent",
        counted(drafts.mails.len(), "mail")
    ));
    Ok(())
}

fn send(args: &Args, site: &Site, period: Period) -> Result<()> {
    let sender = Sender::new(&site.settings.notify)?;
    let mut outbox = Outbox::open(site, Duration::from_secs(args.lock_wait))?;
    if let Some(why) = notify::objection(&outbox.lake, site, period, Time::now())? {
        bail!("nothing was sent: {why}");
    }
    let mails = notify::draft(&outbox.lake, site, period, Time::now())?.mails;
    let mut sent: Vec<&Mail> = Vec::new();
    for mail in &mails {
        match sender.send(mail) {
            Ok(()) => {
                outbox.record(mail.notifications(period, Time::now()))?;
                sent.push(mail);
            }
            Err(error) => terminal::error(&format!("no mail went to {}: {error:#}", mail.user)),
        }
    }
    if args.json {
        terminal::json(&sent)?;
    } else {
        for mail in &sent {
            say!(
                "Sent to {}: {}",
                printable(mail.address.as_deref().unwrap_or_default()),
                printable(&mail.subject)
            )?;
        }
    }
    if sent.len() < mails.len() {
        bail!(
            "{} of {} failed; the next `notify --send` tries again",
            mails.len() - sent.len(),
            counted(mails.len(), "mail")
        );
    }
    Ok(())
}
