//! Reports are tasks too. They are written after the commit, so their keys are kept beside them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

pub use super::derive::Mode;
use super::derive::{Stage, TaskId};
use super::ingest::piece::backfill_folder;
use super::mend::IfLost;
use super::seals::{self, Seals};
use super::workers;
use crate::config::Site;
use crate::lake::{self, DataFile, Lake, UNDATED};
use crate::query::{self, History};
use crate::report::{self, Report};
use crate::tables::*;
use crate::time::{Month, Period};
use crate::{files, text};

const RECORD_FILE: &str = ".rendered";

/// What the folder of reports holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Rendered {
    /// The generation of the last `forget` that the reports have followed.
    erased_at: u64,
    /// By the path of the report's page.
    reports: BTreeMap<String, Written>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Written {
    /// `None` while its files are being replaced.
    key: Option<u64>,
    files: Vec<PathBuf>,
}

impl Rendered {
    /// A record that cannot be read only costs writing every report again.
    fn read(folder: &Path) -> Self {
        fs::read(folder.join(RECORD_FILE))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(RECORD_FILE), serde_json::to_vec(self)?)
    }

    fn is_current(&self, task: &ReportTask, folder: &Path) -> bool {
        let written = self.reports.get(&task.report.page());
        written.is_some_and(|written| {
            written.key == Some(task.key)
                && written.files.iter().all(|file| folder.join(file).exists())
        })
    }
}

struct ReportTask {
    report: Report,
    key: u64,
}

/// The pages that a run would write, by their paths.
pub struct Pages {
    pub stale: Vec<PathBuf>,
    pub current: Vec<PathBuf>,
}

pub fn pages(lake: &Lake, site: &Site, mode: Mode) -> Result<Pages> {
    let folder = report::folder(site);
    let rendered = Rendered::read(&folder);
    let tasks = plan(lake, site)?.into_iter();
    let (current, stale): (Vec<_>, _) =
        tasks.partition(|task| mode == Mode::Stale && rendered.is_current(task, &folder));
    let with_paths = |tasks: Vec<ReportTask>| {
        tasks
            .into_iter()
            .map(|task| folder.join(task.report.page()))
            .collect()
    };
    Ok(Pages {
        stale: with_paths(stale),
        current: with_paths(current),
    })
}

/// Writes the reports that are stale, or all. Returns the path of the front page.
pub fn refresh(lake: &Lake, site: &Site, mode: Mode) -> Result<PathBuf> {
    write(lake, site, |_| mode == Mode::All)
        .context("the lake is published, but its reports are not; the next run makes them")?;
    Ok(front_page(site))
}

pub(super) fn front_page(site: &Site) -> PathBuf {
    report::folder(site).join(Report::Index.page())
}

/// Like [`refresh`], and mends the reports of closed months. Returns a warning for each folder that was damaged.
pub(super) fn refresh_and_mend(
    lake: &Lake,
    site: &Site,
    mode: Mode,
    if_lost: IfLost,
) -> Result<Vec<String>> {
    let folder = report::folder(site);
    let mut seals = Seals::read(lake, &folder)?;
    let broken = seals.broken();
    seals::restore(&broken)?;
    // A revision that is gone is written again, and often comes out the same.
    refresh(lake, site, mode)?;
    if broken.is_empty() {
        return Ok(Vec::new());
    }

    seals = Seals::read(lake, &folder)?;
    let lost = seals.broken();
    let restored = broken
        .iter()
        .filter(|file| lost.iter().all(|other| other.path != file.path));
    let mut warnings: Vec<String> = seals::by_folder(restored)
        .into_iter()
        .map(|what| format!("{what}, and was restored"))
        .collect();
    let outcome = match if_lost {
        IfLost::Stop => "restore it from a backup, or run with `--give-up-damaged`",
        IfLost::GiveUp => "it was given up",
    };
    warnings.extend(
        seals::by_folder(&lost)
            .into_iter()
            .map(|what| format!("{what}; {outcome}")),
    );
    if if_lost == IfLost::GiveUp && !lost.is_empty() {
        seals.give_up_broken()?;
        refresh(lake, site, Mode::Stale)?;
    }
    Ok(warnings)
}

/// What is wrong with the reports of closed months.
pub fn faults(lake: &Lake, site: &Site) -> Result<Vec<String>> {
    let broken = Seals::read(lake, &report::folder(site))?.broken();
    Ok(broken.iter().map(ToString::to_string).collect())
}

/// Writes one month's report again, and returns its path.
pub fn refresh_month(lake: &Lake, site: &Site, month: Month) -> Result<PathBuf> {
    query::check_period(lake, Period::month(month))?;
    write(lake, site, |report| report.month() == Some(month))?;
    Ok(report::folder(site).join(Report::Sustainability(month).page()))
}

fn write(lake: &Lake, site: &Site, is_wanted_anyway: impl Fn(Report) -> bool) -> Result<()> {
    let folder = report::folder(site);
    let mut rendered = Rendered::read(&folder);
    let before = rendered.clone();
    if rendered.erased_at != lake.state().erased_at {
        finish_forgetting(lake, site)?;
        rendered.erased_at = lake.state().erased_at;
    }

    let mut tasks = plan(lake, site)?;
    let pages: Vec<String> = tasks.iter().map(|task| task.report.page()).collect();
    rendered.reports.retain(|page, _| pages.contains(page));
    tasks.retain(|task| is_wanted_anyway(task.report) || !rendered.is_current(task, &folder));
    if tasks.is_empty() && rendered == before {
        return Ok(());
    }
    // Were the run cut short, half-replaced files must not pass for those of their old key.
    for task in &tasks {
        rendered
            .reports
            .entry(task.report.page())
            .and_modify(|written| written.key = None);
    }
    rendered.write(&folder)?;

    let history = History::read(lake)?;
    let mut seals = Seals::read(lake, &folder)?;
    // A changed revision must not be copied over the month's whole report.
    seals::restore(&seals.broken())?;
    report::remove_gone_months(site, &history)?;
    let files = workers::map_small(&tasks, |task| task.report.write(lake, site, &history))?;
    for (task, files) in tasks.iter().zip(files) {
        let old = rendered.reports.insert(
            task.report.page(),
            Written {
                key: Some(task.key),
                files: files.clone(),
            },
        );
        let outdated = old
            .into_iter()
            .flat_map(|old| old.files)
            .filter(|file| !files.contains(file));
        report::remove_attachments(site, outdated)?;
    }
    seals.update(&history)?;
    rendered.write(&folder)
}

/// Removes the copies of forgotten rows that lie outside the newest generation.
fn finish_forgetting(lake: &Lake, site: &Site) -> Result<()> {
    lake::prune_before(&lake.root, lake.state().erased_at)?;
    files::remove_tree(&backfill_folder(site.out()))?;
    report::remove_personal_pages(site)
}

/// Hashes the names of files, which stand for their rows.
#[derive(Clone, Default)]
struct Names(Xxh3);

impl Names {
    fn add<'f>(&mut self, files: impl IntoIterator<Item = &'f DataFile>) -> &mut Self {
        for file in files {
            self.0.update(file.name.as_bytes());
        }
        self
    }

    fn add_months(
        &mut self,
        lake: &Lake,
        tables: &[&str],
        is_wanted: impl Fn(&str) -> bool,
    ) -> &mut Self {
        self.add(
            tables
                .iter()
                .flat_map(|table| lake.files(table))
                .filter(|file| is_wanted(&file.part.period)),
        )
    }

    fn digest(&self) -> u64 {
        self.0.digest()
    }
}

fn plan(lake: &Lake, site: &Site) -> Result<Vec<ReportTask>> {
    let settings = text::fingerprint_of(&(
        env!("CARGO_PKG_VERSION"),
        report::VERSION,
        site.to_remember()?,
        &lake.state().rules,
    ));
    let task = |report, rows: u64| ReportTask {
        report,
        key: text::fingerprint_of(&(settings, rows)),
    };
    let mut tasks = Vec::new();
    for month in query::months(lake) {
        tasks.push(task(
            Report::Sustainability(month),
            rows_of_sustainability(lake, site, month),
        ));
        tasks.push(task(Report::Contacts(month), rows_of_contacts(lake, month)));
    }
    let inventory = Names::default()
        .add(lake.files(NODES.name))
        .add(lake.files(PARTITIONS.name))
        .digest();
    tasks.push(task(Report::Hardware, inventory));
    let whole_lake = Names::default()
        .add(lake.manifest.tables.values().flatten())
        .digest();
    tasks.push(task(Report::Summary, whole_lake));
    tasks.push(task(Report::Index, whole_lake));
    Ok(tasks)
}

fn rows_of_sustainability(lake: &Lake, site: &Site, month: Month) -> u64 {
    let period = month.to_string();
    let base_year = site.settings.report.base_year.map(|year| year.to_string());
    let is_compared = |other: &str| {
        other <= period.as_str()
            || base_year
                .as_ref()
                .is_some_and(|year| other.starts_with(year))
    };
    let tables_of_month = [
        SITE_LEDGER.name,
        CHECKS.name,
        FACTORS.name,
        DAILY_USAGE.name,
        DAILY_ENERGY.name,
        DAILY_WASTE.name,
        DAILY_FINDINGS.name,
        PARTITION_DAYS.name,
        POWER_MODELS.name,
        POWER_SAMPLES.name,
    ];
    let span = month.span(&site.zone);
    let archived_jobs = lake
        .files(INPUTS.name)
        .filter(|file| file.task.is_none() && file.touches(span));
    let files = Names::default()
        .add_months(lake, &tables_of_month, |other| other == period)
        .add_months(lake, &[MONTH_FIGURES.name], is_compared)
        .add(lake.files(REJECTS.name))
        .add(lake.files(ACCOUNTS.name))
        .add(lake.files(REVISIONS.name))
        .add(archived_jobs)
        .digest();
    let digests_of = |record: &lake::TaskRecord| {
        [period.as_str(), UNDATED].map(|key| record.digests.get(key).copied())
    };
    let dumps: Vec<u64> = TaskId::recorded(lake, Stage::Inputs)
        .flat_map(|(_, record)| digests_of(record))
        .flatten()
        .collect();
    text::fingerprint_of(&(files, dumps))
}

/// A contact list says since when each user has been on it.
fn rows_of_contacts(lake: &Lake, month: Month) -> u64 {
    let period = month.to_string();
    Names::default()
        .add_months(lake, &[FACTORS.name], |other| other == period)
        .add_months(
            lake,
            &[DAILY_ADVICE.name, DAILY_WASTE.name, MONTH_FIGURES.name],
            |other| other <= period.as_str(),
        )
        .add(lake.files(REVISIONS.name))
        .digest()
}
