//! Meter files, as a facilities team has them, turned into amounts for periods of time.
//!
//! ```text
//! files -> columns and times -> one series of samples for each meter -> amounts -> their sum
//! ```
//!
//! Invariants: time without a reading is a gap, and never 0; a file with two meanings is refused with the key that
//! settles it.
//!
//! Must not know: jobs, or the ledger that the readings close. Start at [`Meters`].

mod amounts;
mod choice;
mod entry;
mod plain;
mod register;
mod samples;
mod steps;
mod times;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use self::entry::{Edge, Entry};
pub use self::plain::is_plain;
use self::samples::Series;
use self::times::TimeColumns;
pub use self::units::{Kind, Unit};
use super::sheet::{DateOrder, Sheet};
use crate::stages::account::metering::{self, Amount};
use crate::stages::account::{Gauge, MeterFile, Reading};
use crate::text::Text;
use crate::time::Time;

/// All of a site's meters, while they are read.
#[derive(Default)]
pub struct Meters {
    /// The amounts of each meter, by the cluster that it is for and what it measures.
    amounts: BTreeMap<(Option<Text>, Gauge), Vec<Vec<Amount>>>,
    pub understood: Vec<Understood>,
    pub warnings: Vec<String>,
}

/// How one meter's file was read.
#[derive(Serialize)]
pub struct Understood {
    pub files: Vec<PathBuf>,
    pub sheet: Option<String>,
    pub meter: String,
    pub measures: Gauge,
    pub cluster: Option<Text>,
    pub time_columns: String,
    pub timezone: String,
    pub stamp: &'static str,
    pub reading: Kind,
    pub unit: Unit,
    pub readings: usize,
    pub first_time: Option<Time>,
    pub last_time: Option<Time>,
    /// In kWh, or for water in litres.
    pub total: f64,
    /// The share of the time from first to last that has readings.
    pub coverage: f64,
}

/// Whether a file that is no dump may be a meter's: a table over time, or a workbook.
pub fn may_be_meter(path: &Path) -> bool {
    let is_workbook = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("xlsx"));
    let is_table_over_time = || {
        Sheet::read(path, None, &TimeZone::UTC, None).is_ok_and(|sheet| {
            units::has_unit(&sheet) || sheet.width() <= 3 && !sheet.header.is_empty()
        })
    };
    is_workbook || is_table_over_time()
}

impl Meters {
    pub fn add_entry(
        &mut self,
        entry: &Entry,
        zone: &TimeZone,
        order: Option<DateOrder>,
    ) -> Result<()> {
        let files = entry.files();
        if files.is_empty() {
            anyhow::bail!(
                "there is no meter file at {}\nhelp: give `file` as a file, or as a glob such as `meters/*.csv`",
                entry.file.display()
            );
        }
        let mut by_name = indexmap::IndexMap::<String, Series>::new();
        for path in &files {
            let sheet = Sheet::read(
                path,
                entry.sheet.as_deref(),
                zone,
                entry.date_order.or(order),
            )?;
            let times = TimeColumns::find(&sheet, entry.stamp)?;
            let channels = choice::channels(&sheet, &times, entry, &mut self.warnings)?;
            // A lone meter is the same one in each file, whatever its column is called.
            let is_lone = channels.len() == 1;
            for channel in channels {
                let name = if is_lone {
                    String::new()
                } else {
                    channel.name.to_lowercase()
                };
                let series = Series::read(&sheet, &times, &channel)?;
                match by_name.get_mut(&name) {
                    Some(earlier) => earlier.absorb(series)?,
                    None => _ = by_name.insert(name, series),
                }
            }
        }
        for series in by_name.into_values() {
            let amounts = amounts::of(&series, &mut self.warnings)?;
            self.add(series, amounts, entry.measures, entry.cluster.clone());
        }
        Ok(())
    }

    /// Reads the file of the key `meter`, whose columns are named for what they measure.
    pub fn add_plain(&mut self, sheet: &Sheet) -> Result<()> {
        let times = TimeColumns::find(sheet, None)?;
        for plain::Meter {
            gauge,
            cluster,
            channel,
        } in plain::meters(sheet, &times, &mut self.warnings)?
        {
            let series = Series::read(sheet, &times, &channel)?;
            let mut amounts = amounts::of(&series, &mut self.warnings)?;
            plain::give_weekends_to_fridays(&series, &mut amounts);
            self.add(series, amounts, gauge, cluster);
        }
        plain::check_facility_above_it(sheet, &self.readings())
    }

    fn add(&mut self, series: Series, amounts: Vec<Amount>, gauge: Gauge, cluster: Option<Text>) {
        let covered: i64 = amounts.iter().map(|amount| amount.span.seconds()).sum();
        let service = metering::time_in_service(&amounts);
        self.understood.push(Understood {
            measures: gauge,
            cluster: cluster.clone(),
            readings: series
                .samples
                .iter()
                .filter(|sample| sample.value.is_some())
                .count(),
            first_time: service.map(|span| Time(span.start)),
            last_time: service.map(|span| Time(span.end)),
            total: amounts.iter().map(|amount| amount.value).sum(),
            coverage: service.map_or(0.0, |span| covered as f64 / span.seconds() as f64),
            stamp: series.stamp_name(),
            files: series.files,
            sheet: series.worksheet,
            meter: series.name,
            time_columns: series.time_columns,
            timezone: series.zone.iana_name().unwrap_or("UTC").to_owned(),
            reading: series.kind,
            unit: series.unit,
        });
        self.amounts
            .entry((cluster, gauge))
            .or_default()
            .push(amounts);
    }

    /// For each cluster and gauge, the sum of its meters in order of time.
    pub fn readings(&self) -> Vec<Reading> {
        let mut readings = Vec::new();
        for ((cluster, gauge), meters) in &self.amounts {
            let reading = |Amount { span, value }| Reading {
                cluster: cluster.clone(),
                gauge: *gauge,
                span,
                amount: value,
            };
            readings.extend(metering::of_meters(meters).into_iter().map(reading));
        }
        readings
    }

    pub fn files(&self) -> Vec<MeterFile> {
        let file_name = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let of_meter = |meter: &Understood| MeterFile {
            gauge: meter.measures,
            cluster: meter.cluster.clone(),
            name: meter
                .files
                .first()
                .map(|path| file_name(path))
                .unwrap_or_default(),
        };
        self.understood.iter().map(of_meter).collect()
    }
}
