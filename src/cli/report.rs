//! `sledger report`

use std::path::PathBuf;

use anyhow::Result;

use super::lake::{Place, month};
use super::terminal;
use crate::pipeline::reports::{self, Mode};
use crate::report::{self, Subject};
use crate::time::Month;

/// Write the reports again from the lake, or a statement for one user or account
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger report pipeline.toml --month 2026-11\n  sledger report pipeline.toml --user ada"
)]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// Only this month
    #[arg(long, value_name = "YYYY-MM", value_parser = month)]
    month: Option<Month>,
    /// Print this user's statement, and save it under reports/private
    #[arg(long, value_name = "U")]
    user: Option<String>,
    /// The same for an account
    #[arg(long, value_name = "A")]
    account: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (lake, site) = args.place.open(args.file.as_deref())?;
    if args.user.is_some() || args.account.is_some() {
        let (path, markdown) = report::statement(
            &lake,
            &site,
            &Subject {
                user: args.user,
                account: args.account,
            },
            args.month,
        )?;
        terminal::note(&format!("saved as {}", path.display()));
        return Ok(say!("{}", markdown.trim_end())?);
    }
    let path = args.month.map_or_else(
        || reports::refresh(&lake, &site, Mode::All),
        |month| reports::refresh_month(&lake, &site, month),
    )?;
    Ok(say!("{}", path.display())?)
}
