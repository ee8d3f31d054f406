//! How meter files were understood.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::cli::terminal;
use crate::report::Numbers;
use crate::sources::facility::meter::{Meters, Understood};
use crate::stages::account::Gauge;
use crate::text::{counted, printable};
use crate::time::Time;

pub fn json(path: &Path, meters: &Meters) -> Result<()> {
    terminal::json(&json!({
        "path": path.to_string_lossy(),
        "kind": "meter",
        "meters": meters.understood,
        "warnings": meters.warnings,
    }))
}

pub fn text(path: &Path, meters: &Meters) -> Result<()> {
    say!(
        "{}: {}",
        printable(&path.to_string_lossy()),
        counted(meters.understood.len(), "meter")
    )?;
    for meter in &meters.understood {
        say!("")?;
        terminal::table(&facts(meter))?;
    }
    terminal::warn_of_each(&meters.warnings);
    Ok(())
}

fn facts(meter: &Understood) -> Vec<Vec<String>> {
    let numbers = Numbers::default();
    let files: Vec<_> = meter
        .files
        .iter()
        .map(|file| file.file_name().unwrap_or_default().to_string_lossy())
        .collect();
    let time = |time: Option<Time>| time.map_or("-".into(), |time| time.to_string());
    let total_unit = if meter.measures == Gauge::Water {
        "L"
    } else {
        "kWh"
    };
    let mut rows = Vec::new();
    let mut add = |name: &str, value: &str| rows.push(terminal::cells([name, value]));
    add("meter", &meter.meter);
    add("file", &files.join(", "));
    if let Some(sheet) = &meter.sheet {
        add("sheet", sheet);
    }
    if let Some(cluster) = &meter.cluster {
        add("cluster", cluster);
    }
    add("measures", meter.measures.name());
    add("reading", meter.reading.name());
    add("unit", meter.unit.name);
    add(
        "time",
        &format!("{}, in {}", meter.time_columns, meter.timezone),
    );
    add("stamp", meter.stamp);
    add("readings", &numbers.count(meter.readings as f64));
    add(
        "period",
        &format!("{} to {}", time(meter.first_time), time(meter.last_time)),
    );
    add("coverage", &numbers.percent(meter.coverage));
    add(
        "total",
        &format!("{} {total_unit}", numbers.exact(meter.total)),
    );
    rows
}
