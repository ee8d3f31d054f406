//! `sledger inspect`

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::exit::Done;
use super::{show, terminal};
use crate::error::usage;
use crate::sources::facility::meter::{Edge, Entry, Kind, Unit};
use crate::stages::account::Gauge;
use crate::tools::inspect::{self, Inspection};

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

/// The keys of `[[carbon.meters]]`, to try them out.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For a meter file")]
struct MeterKeys {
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
    /// `None` if no key is given.
    fn entry(&self, file: &Path) -> Option<Entry> {
        if *self == Self::default() {
            return None;
        }
        Some(Entry {
            measures: self.measures.unwrap_or(Gauge::It),
            reading: self.reading,
            unit: self.unit,
            columns: self.columns.clone(),
            stamp: self.stamp,
            sheet: self.sheet.clone(),
            ..inspect::entry_without_keys(file)
        })
    }
}

pub fn run(args: &Args) -> Result<Done> {
    let zone = args.timezone.as_deref().map(zone_named).transpose()?;
    let path = &args.file;
    match inspect::inspect(path, args.meter.entry(path), zone)? {
        Inspection::Meters(meters) => {
            if args.json {
                show::meters::json(path, &meters)?;
            } else {
                show::meters::text(path, &meters)?;
            }
            Ok(Done::Whole)
        }
        Inspection::Dumps(dumps) => {
            terminal::warn_of_each(&dumps.warnings);
            for dump in &dumps.all {
                if args.json {
                    show::dump::json(path, dump)?;
                } else {
                    show::dump::text(path, dump)?;
                }
            }
            Ok(Done::with_rejects(&dumps.rejects()))
        }
    }
}

fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| usage(format!("`{name}` is not an IANA time zone")))
}
