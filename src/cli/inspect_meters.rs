//! `sledger inspect` on a meter file, or on the meters of a pipeline file.

use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;

use super::lake::default_pipeline;
use super::terminal;
use crate::config::{Overrides, Site};
use crate::error::{as_usage, usage};
use crate::report::Numbers;
use crate::sources::facility::meter::{self, Edge, Entry, Kind, Meters, Understood, Unit};
use crate::sources::facility::sheet::Sheet;
use crate::stages::account::Gauge;
use crate::text::{counted, printable};
use crate::time::Time;

/// The keys of `[[carbon.meters]]`, to try them out.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For a meter file")]
pub struct MeterKeys {
    /// What the meter measures [default: it]
    #[arg(long)]
    measures: Option<Gauge>,
    /// What its numbers are
    #[arg(long)]
    reading: Option<Kind>,
    /// Wh, kWh, MWh, W, kW, MW, L or m³
    #[arg(long)]
    unit: Option<Unit>,
    /// The columns to sum
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// Which end of its interval a time names
    #[arg(long)]
    stamp: Option<Edge>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl MeterKeys {
    pub fn has_any(&self) -> bool {
        *self != Self::default()
    }
}

pub fn of_pipeline(pipeline: &Path) -> Result<Meters> {
    let meters = Site::load(Some(pipeline), &Overrides::default())?.meters()?;
    if meters.understood.is_empty() {
        return Err(usage(format!(
            "{} names no meter\nhelp: give a dump or a meter file",
            pipeline.display()
        )));
    }
    Ok(meters)
}

fn site_of_folder() -> Option<Site> {
    Site::load(Some(&default_pipeline()?), &Overrides::default()).ok()
}

pub fn default_zone() -> TimeZone {
    site_of_folder().map_or(TimeZone::UTC, |site| site.zone)
}

/// A file that the folder's pipeline file names is read as a run would read it.
pub fn as_in_pipeline(file: &Path) -> Result<Option<Meters>> {
    let Some(mut site) = site_of_folder() else {
        return Ok(None);
    };
    let file = crate::files::absolute(&std::env::current_dir()?, file);
    let carbon = &mut site.settings.carbon;
    carbon.meter.take_if(|plain| *plain != file);
    carbon.meters.retain(|entry| entry.files().contains(&file));
    Ok(Some(site.meters()?).filter(|meters| !meters.understood.is_empty()))
}

pub fn of_file(file: &Path, keys: &MeterKeys, zone: &TimeZone) -> Result<Meters> {
    let mut meters = Meters::default();
    let sheet = Sheet::read(file, keys.sheet.as_deref(), zone, None).map_err(as_usage)?;
    if meter::is_plain(&sheet) && !keys.has_any() {
        meters.add_plain(&sheet).map_err(as_usage)?;
        return Ok(meters);
    }
    let entry = Entry {
        file: file.to_owned(),
        measures: keys.measures.unwrap_or(Gauge::It),
        reading: keys.reading,
        unit: keys.unit,
        columns: keys.columns.clone(),
        stamp: keys.stamp,
        sheet: keys.sheet.clone(),
        timezone: None,
        date_order: None,
        cluster: None,
    };
    let as_flags = |error| {
        usage(format!(
            "{error:#}\nnote: `inspect` takes each key as a flag, such as `--reading register` or `--timezone Europe/Berlin`"
        ))
    };
    meters.add_entry(&entry, zone, None).map_err(as_flags)?;
    Ok(meters)
}

pub fn print_json(path: &Path, meters: &Meters) -> Result<()> {
    terminal::json(
        &json!({ "path": path.to_string_lossy(), "kind": "meter", "meters": meters.understood, "warnings": meters.warnings }),
    )
}

pub fn print(path: &Path, meters: &Meters) -> Result<()> {
    say!(
        "{}: {}",
        printable(&path.to_string_lossy()),
        counted(meters.understood.len(), "meter")
    )?;
    for meter in &meters.understood {
        say!("")?;
        let rows: Vec<Vec<String>> = facts(meter)
            .into_iter()
            .map(|(name, value)| vec![name.to_owned(), value])
            .collect();
        terminal::table(&rows)?;
    }
    for warning in &meters.warnings {
        terminal::warn(warning);
    }
    Ok(())
}

fn facts(meter: &Understood) -> Vec<(&'static str, String)> {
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
    let mut facts = vec![("meter", meter.meter.clone()), ("file", files.join(", "))];
    facts.extend(meter.sheet.clone().map(|sheet| ("sheet", sheet)));
    facts.extend(
        meter
            .cluster
            .as_ref()
            .map(|cluster| ("cluster", cluster.to_string())),
    );
    facts.extend([
        ("measures", meter.measures.name().to_owned()),
        ("reading", meter.reading.name().to_owned()),
        ("unit", meter.unit.name.to_owned()),
        (
            "time",
            format!("{}, in {}", meter.time_columns, meter.timezone),
        ),
        ("stamp", meter.stamp.to_owned()),
        ("readings", numbers.count(meter.readings as f64)),
        (
            "period",
            format!("{} to {}", time(meter.first_time), time(meter.last_time)),
        ),
        ("coverage", numbers.percent(meter.coverage)),
        (
            "total",
            format!("{} {total_unit}", numbers.exact(meter.total)),
        ),
    ]);
    facts
}
