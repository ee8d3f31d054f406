//! `sledger usage`

use std::path::PathBuf;

use anyhow::Result;

use super::options::{WhichLake, Whose};
use super::{show, terminal};
use crate::query::{Accounts, Key};
use crate::report::Numbers;
use crate::text;
use crate::tools::place::Opened;
use crate::tools::usage::{self, Question};

/// Sum hours, energy, CO2e and cost for any period, by any keys
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger usage pipeline.toml --period 2026-Q4 --by account --tree\n  sledger usage --account physics --by month,user --csv"
)]
pub struct Args {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    lake: WhichLake,
    /// Such as 2026-03, 2026-Q1, 2026, FY2026 or 2026-03-15..2026-09-14 [default: the whole lake]
    #[arg(long, value_name = "P")]
    period: Option<String>,
    /// Any of cluster, account, user, partition, qos, gpu_type, application, month and day
    #[arg(long, value_name = "KEY,...", value_delimiter = ',', value_parser = key)]
    by: Vec<Key>,
    /// Sum by account, where each includes those below it
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    whose: Whose,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn key(name: &str) -> Result<Key, String> {
    let known = Key::ALL
        .into_iter()
        .find(|key| key.name().eq_ignore_ascii_case(name.trim()));
    known.ok_or_else(|| {
        let names = Key::ALL.map(Key::name);
        format!(
            "the keys are {}{}",
            names.join(", "),
            text::suggestion(name, names)
        )
    })
}

pub fn run(args: &Args) -> Result<()> {
    let Opened { lake, site } = args.lake.place(args.file.as_deref()).open()?;
    let question = Question {
        period: args.period.as_deref(),
        keys: &args.by,
        accounts: if args.tree {
            Accounts::Tree
        } else {
            Accounts::Alone
        },
        filter: args.whose.filter(),
    };
    let sums = usage::sum(&lake, &site, &question)?;
    if sums
        .tree
        .as_ref()
        .is_some_and(|tree| tree.names().is_empty())
    {
        terminal::warn(
            "the lake has no tree of accounts, so each stands alone\nhelp: add a dump of `sacctmgr -P show assoc`, or set `accounts.hierarchy`",
        );
    }
    if args.json {
        show::usage::json(&sums)
    } else if args.csv {
        show::usage::csv(&sums)
    } else {
        show::usage::table(&sums, &Numbers::of(&site))
    }
}
