//! Sums of use: as a table, JSON or CSV.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::cli::terminal::{self, BOLD, Cell};
use crate::query::Key;
use crate::report::{self, Numbers};
use crate::tables::DailyUsage;
use crate::tools::usage::Sums;

struct Amount {
    /// In JSON and CSV.
    key: &'static str,
    heading: &'static str,
    of: fn(&DailyUsage) -> Option<f64>,
}

static AMOUNTS: [Amount; 7] = [
    Amount {
        key: "cpu_hours",
        heading: "CPU-hours",
        of: |row| row.cpu_hours,
    },
    Amount {
        key: "gpu_hours",
        heading: "GPU-hours",
        of: |row| row.gpu_hours,
    },
    Amount {
        key: "node_hours",
        heading: "Node-hours",
        of: |row| row.node_hours,
    },
    Amount {
        key: "billing_hours",
        heading: "Billing hours",
        of: |row| row.billing_hours,
    },
    Amount {
        key: "it_kwh",
        heading: "IT kWh",
        of: |row| row.it_kwh,
    },
    Amount {
        key: "co2e_kg",
        heading: "kg CO2e",
        of: |row| row.co2e_kg,
    },
    Amount {
        key: "cost",
        heading: "Cost",
        of: |row| row.cost,
    },
];

pub fn json(sums: &Sums) -> Result<()> {
    let objects: Vec<_> = sums
        .rows
        .iter()
        .map(|row| object(row, &sums.keys))
        .collect();
    terminal::json(&objects)
}

pub fn csv(sums: &Sums) -> Result<()> {
    let header = object(&DailyUsage::default(), &sums.keys)
        .keys()
        .cloned()
        .collect();
    let mut records = vec![header];
    for row in &sums.rows {
        records.push(object(row, &sums.keys).values().map(csv_field).collect());
    }
    terminal::data(&report::csv(records))
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => report::spreadsheet_text(text),
        number => number.to_string(),
    }
}

fn object(row: &DailyUsage, keys: &[Key]) -> Map<String, Value> {
    let mut object = Map::new();
    for key in keys {
        object.insert(key.name().into(), key.of(row).as_deref().into());
    }
    object.insert("runs".into(), row.runs.into());
    for amount in &AMOUNTS {
        object.insert(amount.key.into(), (amount.of)(row).into());
    }
    object
}

pub fn table(sums: &Sums, numbers: &Numbers) -> Result<()> {
    let period = sums.period;
    if sums.rows.is_empty() {
        return Ok(say!("No use from {} to {}.", period.first, period.last)?);
    }
    let is_known = |amount: &&Amount| sums.rows.iter().any(|row| (amount.of)(row).is_some());
    let amounts: Vec<&Amount> = AMOUNTS.iter().filter(is_known).collect();
    let mut header: Vec<Cell> = sums.keys.iter().map(|key| Cell::text(key.name())).collect();
    header.push(Cell::number("Runs"));
    header.extend(amounts.iter().map(|amount| Cell::number(amount.heading)));
    let mut table = vec![header];
    for row in &sums.rows {
        let names = sums
            .keys
            .iter()
            .map(|&key| Cell::text(name(key, row, sums)));
        table.push(names.chain(number_cells(row, &amounts, numbers)).collect());
    }
    if let Some(total) = &sums.total {
        let names =
            (0..sums.keys.len()).map(|column| Cell::text(if column == 0 { "Total" } else { "" }));
        let cells = names.chain(number_cells(total, &amounts, numbers));
        table.push(cells.map(|cell| cell.styled(BOLD)).collect());
    }
    say!("Use from {} to {}\n", period.first, period.last)?;
    terminal::styled_table(&table)
}

/// An account is indented by its depth in the tree.
fn name(key: Key, row: &DailyUsage, sums: &Sums) -> String {
    let Some(name) = key.of(row) else {
        return "-".into();
    };
    let depth = match &sums.tree {
        Some(tree) if key == Key::Account => tree.path(&name).len() - 1,
        _ => 0,
    };
    format!("{}{name}", "  ".repeat(depth))
}

fn number_cells(row: &DailyUsage, amounts: &[&Amount], numbers: &Numbers) -> Vec<Cell> {
    let mut cells = vec![Cell::number(numbers.count(row.runs as f64))];
    for amount in amounts {
        let text = match (amount.of)(row) {
            Some(small @ ..100.0) => numbers.plain(small),
            other => numbers.count(other),
        };
        cells.push(Cell::number(text));
    }
    cells
}
