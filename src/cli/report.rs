//! `sledger report`

use std::path::PathBuf;

use anyhow::Result;

use super::options::{WhichLake, month};
use super::terminal;
use crate::pipeline::reports::{self, Mode};
use crate::query::Filter;
use crate::report;
use crate::time::{Form, Month, Period};
use crate::tools::place::Opened;

/// Write the report of any period, or a statement for one user or account. Without either, write the nightly reports again
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger report pipeline.toml --period 2026\n  sledger report pipeline.toml --period 2026-Q4 --account physics\n  sledger report pipeline.toml --user ada"
)]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    lake: WhichLake,
    /// Such as 2026-03, 2026-Q1, 2026, FY2026 or 2026-03-15..2026-09-14
    #[arg(long, value_name = "P")]
    period: Option<String>,
    /// The same as --period, for a month
    #[arg(long, value_name = "YYYY-MM", value_parser = month, conflicts_with = "period")]
    month: Option<Month>,
    /// Print this user's statement, and save it under reports/private
    #[arg(long, value_name = "U")]
    user: Option<String>,
    /// The same for an account, with those below it
    #[arg(long, value_name = "A")]
    account: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let opened = args.lake.place(args.file.as_deref()).open()?;
    if opened.has_new_settings()? {
        terminal::warn(
            "the pipeline file has changed since the last run, and the figures are still those of the old settings\n\
             help: run `sledger run` first",
        );
    }
    let Opened { lake, site } = opened;

    let period = match &args.period {
        Some(text) => Some(site.period(text)?),
        None => args.month.map(Period::month),
    };
    if args.user.is_some() || args.account.is_some() {
        let subject = Filter {
            user: args.user,
            account: args.account,
            ..Filter::default()
        };
        let (path, markdown) = report::statement(&lake, &site, &subject, period)?;
        terminal::note(&format!("saved as {}", path.display()));
        return Ok(say!("{}", markdown.trim_end())?);
    }
    let path = match period {
        None => reports::refresh(&lake, &site, Mode::All)?,
        Some(Period {
            form: Form::Month,
            first,
            ..
        }) => reports::refresh_month(&lake, &site, first.month())?,
        Some(period) => report::write_period(&lake, &site, period)?,
    };
    Ok(say!("{}", path.display())?)
}
