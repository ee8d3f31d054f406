//! `sledger forget`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::options::{WhichLake, day, month};
use crate::config::Config;
use crate::error::usage;
use crate::text::counted;
use crate::time::{Day, Month, Span};
use crate::{files, pipeline};

/// Remove the rows of a user, a period or an input from the lake and the reports, for good
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger forget pipeline.toml --user ada\n  sledger forget pipeline.toml --before 2024-01-01\n  sledger forget pipeline.toml --input dumps/wrong.txt"
)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    lake: WhichLake,
    /// A user, with all their jobs
    #[arg(long, value_name = "NAME", group = "what", conflicts_with_all = ["month", "before"])]
    user: Vec<String>,
    /// All that began in this month
    #[arg(long, value_name = "YYYY-MM", value_parser = month, group = "what", conflicts_with = "before")]
    month: Option<Month>,
    /// All that began before this day
    #[arg(long, value_name = "DAY", value_parser = day, group = "what")]
    before: Option<Day>,
    /// What only this dump or archived job said, in the versions read so far. A folder names all inputs in it
    #[arg(long, value_name = "PATH", group = "what")]
    input: Vec<PathBuf>,
    /// With --before: only from this day on
    #[arg(long, value_name = "DAY", value_parser = day, requires = "before")]
    from: Option<Day>,
    /// Wait this long for a run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
}

pub fn run(args: Args) -> Result<()> {
    pipeline::start_threads(None)?;
    let site = args.lake.place(args.file.as_deref()).open()?.site;
    let period = args.period(&site.zone);
    if period.is_some_and(|period| period.seconds() <= 0) || args.user.iter().any(String::is_empty)
    {
        return Err(usage(
            "that names nothing to forget\nhelp: `--from` must lie before `--before`, and a user needs a name",
        ));
    }
    let here = std::env::current_dir()?;
    let request = pipeline::Forget {
        users: args.user,
        period,
        inputs: args
            .input
            .iter()
            .map(|path| files::absolute(&here, path))
            .collect(),
        lock_wait: Duration::from_secs(args.lock_wait),
    };
    let jobs = pipeline::forget(&Config::new(site)?, &request)?;
    Ok(say!(
        "Removed {} and all that went with them. They will not be read again; the inputs themselves were not touched.",
        counted(jobs, "job")
    )?)
}

impl Args {
    fn period(&self, zone: &TimeZone) -> Option<Span> {
        if let Some(month) = self.month {
            return Some(month.span(zone));
        }
        let start = self.from.map_or(0, |from| from.start(zone));
        Some(Span::new(start, self.before?.start(zone)))
    }
}
