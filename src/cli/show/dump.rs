//! The rows of one dump, as they were read.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::cli::terminal;
use crate::sources::slurm::{Kind, Rows, Summary};
use crate::text::{counted, printable, shorten};
use crate::tools::dumps::Dump;

/// What is shown on a terminal of each kind of row. JSON has every column.
const COLUMNS: [(&str, &str); 10] = [
    (
        "jobs",
        "slurm_id name user_name account partition state start_time elapsed_s nodes cpus gpus node_list",
    ),
    (
        "queue",
        "slurm_id name user_name partition state tasks nodes cpus gpus elapsed_s time_limit_s node_list",
    ),
    (
        "nodes",
        "node cpus cores memory_bytes gres cpu_model partitions",
    ),
    (
        "node_states",
        "node state cpus_allocated gpus_used cpu_load reason",
    ),
    (
        "partitions",
        "partition max_time_s unlimited is_default over_subscribe",
    ),
    (
        "usage",
        "period_start period_end cluster account user_name tres used_s",
    ),
    (
        "capacity",
        "period_start period_end cluster tres allocated_s down_s idle_s planned_s reported_s",
    ),
    ("accounts", "cluster account parent"),
    ("node_events", "node start_time end_time state reason"),
    ("reservations", "reservation start_time end_time node_list"),
];

type Row = Map<String, Value>;

pub fn json(path: &Path, Dump { rows, summary }: &Dump) -> Result<()> {
    let mut all = json!({
        "path": path.to_string_lossy(),
        "kind": summary.kind.name(),
        "records": summary.records,
        "steps": summary.steps,
        "time": summary.time,
        "rejects": summary.rejects,
        "warnings": warnings(summary),
    });
    for (name, rows) in tables(rows)? {
        all[name] = super::json::rows(&rows)?.into();
    }
    terminal::json(&all)
}

pub fn text(path: &Path, Dump { rows, summary }: &Dump) -> Result<()> {
    say!(
        "{}: {}",
        printable(&path.to_string_lossy()),
        heading(summary)
    )?;
    let tables = tables(rows)?;
    for (name, columns) in COLUMNS {
        if let Some(rows) = tables.get(name)
            && !rows.is_empty()
        {
            say!("")?;
            print_rows(rows, columns)?;
        }
    }
    for reject in &summary.rejects {
        say!("refused: {}", printable(&reject.to_string()))?;
    }
    terminal::warn_of_each(&warnings(summary));
    Ok(())
}

fn tables(rows: &Rows) -> Result<IndexMap<String, Vec<Row>>> {
    let mut tables: IndexMap<String, Vec<Row>> =
        serde_json::from_value(serde_json::to_value(rows)?)?;
    // The jobs of a queue only repeat its rows.
    if !rows.queue.is_empty() {
        tables.insert("jobs".into(), Vec::new());
    }
    Ok(tables)
}

fn warnings(summary: &Summary) -> Vec<String> {
    summary.warnings.lines().map(|(_, line)| line).collect()
}

fn heading(summary: &Summary) -> String {
    let mut parts = vec![
        summary.kind.name().to_owned(),
        counted(summary.records, "record"),
    ];
    if summary.steps > 0 {
        parts.push(format!("of which {} steps", summary.steps));
    }
    parts.push(format!("{} refused", summary.rejects.len()));
    if matches!(summary.kind, Kind::Squeue | Kind::Sinfo | Kind::Scontrol) {
        parts.push(format!("as of {}", summary.time));
    }
    parts.join(", ")
}

fn print_rows(rows: &[Row], columns: &str) -> Result<()> {
    let is_filled = |value: &Value| !value.is_null() && value != "";
    let has_values = |column: &&str| {
        rows.iter()
            .any(|row| row.get(*column).is_some_and(is_filled))
    };
    let columns: Vec<&str> = columns.split(' ').filter(has_values).collect();
    let mut table = vec![columns.iter().map(|&column| column.to_owned()).collect()];
    for row in rows {
        table.push(
            columns
                .iter()
                .map(|&column| cell(row.get(column)))
                .collect(),
        );
    }
    terminal::table(&table)
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => "-".into(),
        Some(Value::String(text)) => shorten(text, 48),
        Some(Value::Array(items)) => {
            let texts: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
            texts.join(",")
        }
        Some(other) => other.to_string(),
    }
}
