//! `sledger inspect`

use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::inspect_meters::{self, MeterKeys};
use super::lake::is_pipeline;
use super::{Done, dumps, terminal};
use crate::error::usage;
use crate::sources::facility::meter::{Meters, may_be_meter};
use crate::sources::slurm::values::hostlist;
use crate::sources::slurm::{Kind, Options};
use crate::text::{counted, printable, shorten};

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

/// Say what kind of dump a file is, and print its rows as read and those that were refused. Or say how a meter file is read
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger inspect dumps/sacct.txt\n  sledger inspect pdu.xlsx --sheet 2026 --reading interval"
)]
pub struct Args {
    /// A dump, a meter file, or a pipeline file for all its meters; `-` is standard input
    file: PathBuf,
    /// Print every column, as JSON
    #[arg(long)]
    json: bool,
    /// The zone of times without an offset [default: UTC, and for a meter file that of ./pipeline.toml]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    #[command(flatten)]
    meter: MeterKeys,
}

pub fn run(args: &Args) -> Result<Done> {
    if args.file.is_dir() {
        return Err(usage(format!(
            "{} is a folder\nhelp: give one of its files",
            args.file.display()
        )));
    }
    let zone = args.timezone.as_deref().map(zone_named).transpose()?;
    let meter_zone = zone.clone().unwrap_or_else(inspect_meters::default_zone);
    if is_pipeline(&args.file) {
        return show_meters(args, &inspect_meters::of_pipeline(&args.file)?);
    }
    if args.meter.has_any() {
        return show_meters(
            args,
            &inspect_meters::of_file(&args.file, &args.meter, &meter_zone)?,
        );
    }
    let options = Options {
        zone: zone.unwrap_or(TimeZone::UTC),
        ..Options::default()
    };
    let dumps = dumps::read(&args.file, &options)?;
    let is_refused =
        |(_, summary): &dumps::Dump| summary.records == 0 && !summary.rejects.is_empty();
    if args.file.is_file() && dumps.iter().all(is_refused) {
        if let Some(meters) = inspect_meters::as_in_pipeline(&args.file)? {
            return show_meters(args, &meters);
        }
        if may_be_meter(&args.file) {
            return show_meters(
                args,
                &inspect_meters::of_file(&args.file, &args.meter, &meter_zone)?,
            );
        }
    }
    show_dumps(args, dumps)
}

fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| usage(format!("`{name}` is not an IANA time zone")))
}

fn show_meters(args: &Args, meters: &Meters) -> Result<Done> {
    if args.json {
        inspect_meters::print_json(&args.file, meters)?;
    } else {
        inspect_meters::print(&args.file, meters)?;
    }
    Ok(Done::Whole)
}

fn show_dumps(args: &Args, dumps: Vec<dumps::Dump>) -> Result<Done> {
    let mut done = Done::Whole;
    for (mut rows, summary) in dumps {
        for job in &mut rows.jobs {
            job.run_id = job.run_id_at(job.key_time());
            job.hosts = job.node_list.as_deref().and_then(hostlist::expand);
            job.add_id_parts();
            job.add_waits();
            job.add_efficiencies();
        }
        let warnings: Vec<String> = summary.warnings.lines().map(|(_, line)| line).collect();
        let mut tables = serde_json::to_value(&rows)?;
        if !rows.queue.is_empty() {
            tables["jobs"] = json!([]);
        }
        done = if summary.rejects.is_empty() {
            done
        } else {
            Done::Partly
        };
        if args.json {
            let mut all = json!({ "path": args.file.to_string_lossy(), "kind": summary.kind.name(), "records": summary.records, "steps": summary.steps, "time": summary.time, "rejects": summary.rejects, "warnings": warnings });
            for (table, mut rows) in tables.as_object().cloned().unwrap_or_default() {
                rows.as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_object_mut)
                    .for_each(|row| row.retain(|key, _| key != "path" && key != "stamp"));
                all[table] = rows;
            }
            terminal::json(&all)?;
            continue;
        }
        let steps = if summary.steps > 0 {
            format!(", of which {} steps", summary.steps)
        } else {
            String::new()
        };
        let time = if matches!(summary.kind, Kind::Squeue | Kind::Sinfo | Kind::Scontrol) {
            format!(", as of {}", summary.time)
        } else {
            String::new()
        };
        say!(
            "{}: {}, {}{steps}, {} refused{time}",
            printable(&args.file.to_string_lossy()),
            summary.kind.name(),
            counted(summary.records, "record"),
            summary.rejects.len()
        )?;
        for (table, columns) in COLUMNS {
            print_rows(tables[table].as_array().map_or(&[], Vec::as_slice), columns)?;
        }
        summary
            .rejects
            .iter()
            .try_for_each(|reject| say!("refused: {}", printable(&reject.to_string())))?;
        warnings.iter().for_each(|warning| terminal::warn(warning));
    }
    Ok(done)
}

fn print_rows(rows: &[Value], columns: &str) -> Result<()> {
    let columns: Vec<&str> = columns
        .split(' ')
        .filter(|column| {
            rows.iter()
                .any(|row| !row[column].is_null() && row[column] != "")
        })
        .collect();
    let cell = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => shorten(text, 48),
        Value::Array(items) => items
            .iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(","),
        other => other.to_string(),
    };
    if !rows.is_empty() {
        say!("")?;
        let body = rows
            .iter()
            .map(|row| columns.iter().map(|column| cell(&row[column])).collect());
        terminal::table(
            &[columns.iter().map(|&column| column.to_owned()).collect()]
                .into_iter()
                .chain(body)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}
