//! `sledger usage`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value};

use super::lake::Place;
use super::terminal::{self, Cell};
use crate::error::usage;
use crate::query::{self, AccountTree, Accounts, Filter, Key, Usage};
use crate::report::{self, Numbers};
use crate::tables::DailyUsage;
use crate::text;
use crate::time::Period;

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
    place: Place,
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

#[derive(clap::Args)]
pub struct Whose {
    /// Only this cluster
    #[arg(long, value_name = "C")]
    cluster: Option<String>,
    /// Only this account, and those below it
    #[arg(long, value_name = "A")]
    account: Option<String>,
    /// Only this user
    #[arg(long, value_name = "U")]
    user: Option<String>,
    /// Only this partition
    #[arg(long, value_name = "P")]
    partition: Option<String>,
}

impl Whose {
    pub fn filter(&self) -> Filter {
        Filter {
            cluster: self.cluster.clone(),
            account: self.account.clone(),
            user: self.user.clone(),
            partition: self.partition.clone(),
        }
    }
}

/// One of the sums: its key in JSON and CSV, its heading in a table, and its value.
type Amount = (&'static str, &'static str, fn(&DailyUsage) -> Option<f64>);

const AMOUNTS: [Amount; 7] = [
    ("cpu_hours", "CPU-hours", |row| row.cpu_hours),
    ("gpu_hours", "GPU-hours", |row| row.gpu_hours),
    ("node_hours", "Node-hours", |row| row.node_hours),
    ("billing_hours", "Billing hours", |row| row.billing_hours),
    ("it_kwh", "IT kWh", |row| row.it_kwh),
    ("co2e_kg", "kg CO2e", |row| row.co2e_kg),
    ("cost", "Cost", |row| row.cost),
];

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
    let (lake, site) = args.place.open(args.file.as_deref())?;
    let period = match &args.period {
        Some(text) => site.period(text)?,
        None => query::whole_period(&lake).ok_or_else(|| {
            usage("the lake has no dated use\nhelp: dump sacct with Start and End")
        })?,
    };
    query::check_period(&lake, period)?;
    let tree = AccountTree::read(&lake, &site)?;
    let filter = args.whose.filter();
    query::check_names(&lake, &tree, &filter)?;
    if args.tree && tree.names().is_empty() {
        terminal::warn(
            "the lake has no tree of accounts, so each stands alone\nhelp: add a dump of `sacctmgr -P show assoc`, or set `accounts.hierarchy`",
        );
    }

    let mut keys = args.by.clone();
    if args.tree && !keys.contains(&Key::Account) {
        keys.insert(0, Key::Account);
    }
    let accounts = if args.tree {
        Accounts::Tree
    } else {
        Accounts::Own
    };
    let usage = Usage {
        lake: &lake,
        tree: &tree,
        period,
        filter: &filter,
    };
    let mut rows = usage.by_accounts(&keys, accounts)?;
    query::sort_usage(&mut rows, &keys, args.tree.then_some(&tree));

    if args.json {
        return terminal::json(
            &rows
                .iter()
                .map(|row| object(row, &keys))
                .collect::<Vec<_>>(),
        );
    }
    if args.csv {
        return print_csv(&rows, &keys);
    }
    let total = usage.by(&[])?.pop().filter(|_| rows.len() > 1);
    Table {
        keys: &keys,
        tree: args.tree.then_some(&tree),
        numbers: Numbers::of(&site),
    }
    .print(period, &rows, total)
}

fn object(row: &DailyUsage, keys: &[Key]) -> Map<String, Value> {
    let mut object = Map::new();
    for key in keys {
        object.insert(key.name().into(), key.of(row).as_deref().into());
    }
    object.insert("runs".into(), row.runs.into());
    for (name, _, amount) in AMOUNTS {
        object.insert(name.into(), amount(row).into());
    }
    object
}

fn print_csv(rows: &[DailyUsage], keys: &[Key]) -> Result<()> {
    let field = |value: Value| match value {
        Value::Null => String::new(),
        Value::String(text) => report::spreadsheet_text(&text),
        number => number.to_string(),
    };
    let header = object(&DailyUsage::default(), keys)
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let records = rows.iter().map(|row| {
        object(row, keys)
            .into_iter()
            .map(|(_, value)| field(value))
            .collect()
    });
    terminal::data(&report::csv([header].into_iter().chain(records)))
}

struct Table<'a> {
    keys: &'a [Key],
    tree: Option<&'a AccountTree>,
    numbers: Numbers,
}

impl Table<'_> {
    fn print(&self, period: Period, rows: &[DailyUsage], total: Option<DailyUsage>) -> Result<()> {
        if rows.is_empty() {
            return Ok(say!("No use from {} to {}.", period.first, period.last)?);
        }
        let amounts: Vec<Amount> = AMOUNTS
            .into_iter()
            .filter(|(.., amount)| rows.iter().any(|row| amount(row).is_some()))
            .collect();
        let mut header: Vec<Cell> = self.keys.iter().map(|key| Cell::text(key.name())).collect();
        header.push(Cell::number("Runs"));
        header.extend(amounts.iter().map(|(_, heading, _)| Cell::number(*heading)));

        let mut table = vec![header];
        for row in rows {
            let names = self.keys.iter().map(|&key| Cell::text(self.name(key, row)));
            table.push(names.chain(self.numbers(row, &amounts)).collect());
        }
        if let Some(total) = total {
            let names =
                (0..self.keys.len()).map(|at| Cell::text(if at == 0 { "Total" } else { "" }));
            table.push(
                names
                    .chain(self.numbers(&total, &amounts))
                    .map(|cell| cell.styled(terminal::BOLD))
                    .collect(),
            );
        }
        say!("Use from {} to {}\n", period.first, period.last)?;
        terminal::styled_table(&table)
    }

    fn name(&self, key: Key, row: &DailyUsage) -> String {
        let Some(name) = key.of(row) else {
            return "-".into();
        };
        let depth = self
            .tree
            .filter(|_| key == Key::Account)
            .map_or(0, |tree| tree.path(&name).len() - 1);
        format!("{}{name}", "  ".repeat(depth))
    }

    fn numbers(&self, row: &DailyUsage, amounts: &[Amount]) -> Vec<Cell> {
        let in_full = |value: Option<f64>| match value {
            Some(small @ ..100.0) => self.numbers.plain(small),
            other => self.numbers.count(other),
        };
        let sums = amounts
            .iter()
            .map(|(.., amount)| Cell::number(in_full(amount(row))));
        [Cell::number(self.numbers.count(row.runs as f64))]
            .into_iter()
            .chain(sums)
            .collect()
    }
}
