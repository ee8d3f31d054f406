//! How one input is read: a dump, a meter file, or the meters of a pipeline file.

use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::dumps::{Dump, Dumps};
use super::place::{default_pipeline, is_pipeline};
use crate::config::{Overrides, Site};
use crate::error::{as_usage, usage};
use crate::sources::facility::meter::{self, Entry, Meters};
use crate::sources::facility::sheet::Sheet;
use crate::sources::slurm::Options;
use crate::sources::slurm::values::hostlist;
use crate::stages::account::Gauge;
use crate::tables::Job;

pub enum Inspection {
    Dumps(Dumps),
    Meters(Meters),
}

/// With `keys`, the file is taken for a meter's.
pub fn inspect(path: &Path, keys: Option<Entry>, zone: Option<TimeZone>) -> Result<Inspection> {
    if path.is_dir() {
        return Err(usage(format!(
            "{} is a folder\nhelp: give one of its files",
            path.display()
        )));
    }
    if is_pipeline(path) {
        return of_pipeline(path).map(Inspection::Meters);
    }
    let meter_zone = zone.clone().unwrap_or_else(default_zone);
    if let Some(entry) = keys {
        return of_entry(&entry, &meter_zone).map(Inspection::Meters);
    }
    let dumps = as_dump(path, zone.unwrap_or(TimeZone::UTC))?;
    if path.is_file() && dumps.all.iter().all(is_refused) {
        if let Some(meters) = as_in_pipeline(path)? {
            return Ok(Inspection::Meters(meters));
        }
        if meter::may_be_meter(path) {
            return of_file(path, &meter_zone).map(Inspection::Meters);
        }
    }
    Ok(Inspection::Dumps(dumps))
}

fn as_dump(path: &Path, zone: TimeZone) -> Result<Dumps> {
    let mut dumps = Dumps::default();
    dumps.read(
        path,
        &Options {
            zone,
            ..Options::default()
        },
    )?;
    for dump in &mut dumps.all {
        dump.rows.jobs.iter_mut().for_each(add_derived_columns);
    }
    Ok(dumps)
}

fn add_derived_columns(job: &mut Job) {
    job.run_id = job.run_id_at(job.key_time());
    job.hosts = job.node_list.as_deref().and_then(hostlist::expand);
    job.add_id_parts();
    job.add_waits();
    job.add_efficiencies();
}

fn is_refused(dump: &Dump) -> bool {
    dump.summary.records == 0 && !dump.summary.rejects.is_empty()
}

fn of_pipeline(pipeline: &Path) -> Result<Meters> {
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

fn default_zone() -> TimeZone {
    site_of_folder().map_or(TimeZone::UTC, |site| site.zone)
}

/// A file that the folder's pipeline file names is read as a run would read it.
fn as_in_pipeline(file: &Path) -> Result<Option<Meters>> {
    let Some(mut site) = site_of_folder() else {
        return Ok(None);
    };
    let file = crate::files::absolute(&std::env::current_dir()?, file);
    let carbon = &mut site.settings.carbon;
    carbon.meter.take_if(|plain| *plain != file);
    carbon.meters.retain(|entry| entry.files().contains(&file));
    Ok(Some(site.meters()?).filter(|meters| !meters.understood.is_empty()))
}

fn of_file(file: &Path, zone: &TimeZone) -> Result<Meters> {
    let sheet = Sheet::read(file, None, zone, None).map_err(as_usage)?;
    if !meter::is_plain(&sheet) {
        return of_entry(&entry_without_keys(file), zone);
    }
    let mut meters = Meters::default();
    meters.add_plain(&sheet).map_err(as_usage)?;
    Ok(meters)
}

pub fn entry_without_keys(file: &Path) -> Entry {
    Entry {
        file: file.to_owned(),
        measures: Gauge::It,
        reading: None,
        unit: None,
        columns: Vec::new(),
        stamp: None,
        sheet: None,
        timezone: None,
        date_order: None,
        cluster: None,
    }
}

fn of_entry(entry: &Entry, zone: &TimeZone) -> Result<Meters> {
    let note = "note: `inspect` takes each key as a flag, such as `--reading register` or `--timezone Europe/Berlin`";
    let mut meters = Meters::default();
    meters
        .add_entry(entry, zone, None)
        .map_err(|error| usage(format!("{error:#}\n{note}")))?;
    Ok(meters)
}
