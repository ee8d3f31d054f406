//! Reports, from the lake alone.
//!
//! A page in `pages` builds one [`document::Document`], which `render` turns into HTML and Markdown.
//! Invariants: users' text stays text; a report is as of its newest input, never of the clock; its size does not grow
//! with the centre. Start at [`refresh`].

mod document;
mod numbers;
mod pages;
mod render;
mod table;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::document::Document;
pub use self::numbers::Numbers;
pub use self::pages::hardware::Hardware;
pub use self::pages::statement::Subject;
use self::pages::{History, Page};
pub use self::render::csv_text;
use crate::config::Site;
use crate::error::usage;
use crate::files::{self, Access};
use crate::lake::Lake;
use crate::tables::{MONTH_FIGURES, NODES, PARTITIONS};
use crate::text;
use crate::time::Month;

/// Holds the generation that the reports show. It is written last, so a crash before it makes them again.
const STAMP: &str = ".rendered";
const PRIVATE: &str = "private";

fn folder(site: &Site) -> PathBuf {
    site.out().join("reports")
}

fn months(lake: &Lake) -> BTreeSet<Month> {
    lake.files(MONTH_FIGURES.name)
        .filter_map(|file| Month::parse(&file.part.period))
        .collect()
}

pub fn known_months(lake: &Lake) -> String {
    let months = months(lake);
    months
        .first()
        .zip(months.last())
        .map_or("it holds no month yet".into(), |(first, last)| {
            format!("it holds {first} to {last}")
        })
}

fn check_month(lake: &Lake, month: Month) -> Result<()> {
    let known = months(lake).contains(&month);
    known.then_some(()).ok_or_else(|| {
        usage(format!(
            "the lake has nothing for {month}\nhelp: {}",
            known_months(lake)
        ))
    })
}

/// Writes the reports that the lake has outdated, or `all`. Returns the path of the front page.
pub fn refresh(lake: &Lake, site: &Site, all: bool) -> Result<PathBuf> {
    let (folder, generation) = (folder(site), lake.manifest.generation);
    let made_with = format!("{} {}", env!("CARGO_PKG_VERSION"), site.hash);
    let stamp = fs::read_to_string(folder.join(STAMP)).unwrap_or_default();
    let shown = stamp
        .trim()
        .strip_prefix(&made_with)
        .and_then(|rest| rest.trim().parse::<u64>().ok())
        .filter(|&shown| !all && shown <= generation);
    let is_stale = |month: &Month| {
        let derived = lake
            .state()
            .months
            .get(&month.to_string())
            .map(|derived| derived.generation);
        derived > shown
            || !folder
                .join(month.to_string())
                .join("sustainability.html")
                .exists()
    };
    // A month is compared with those before it, so all after a stale one are stale too.
    let stale: Vec<Month> = months(lake)
        .into_iter()
        .skip_while(|month| !is_stale(month))
        .collect();
    let front = folder.join("index.html");
    if shown == Some(generation)
        && stale.is_empty()
        && front.exists()
        && folder.join("summary.html").exists()
    {
        return Ok(front);
    }
    let attempt = || -> Result<()> {
        let history = History::read(lake)?;
        remove_gone_months(lake, &folder, &history)?;
        let monthly = || {
            stale
                .par_iter()
                .try_for_each(|&month| write_month(lake, site, &history, month))
        };
        let nightly = || {
            let hardware = Hardware::new(
                lake.read_all(&NODES)?,
                lake.read_all(&PARTITIONS)?,
                &site.settings,
            )?;
            write(
                &folder,
                "hardware",
                &hardware.document(Page::new(site, "")),
                Access::Shared,
            )?;
            write(
                &folder,
                "summary",
                &pages::summary::document(lake, &history, Page::new(site, "summary/"))?,
                Access::Shared,
            )
        };
        let (monthly, nightly) = rayon::join(monthly, nightly);
        monthly.and(nightly)?;
        files::replace(
            &front,
            render::html(&pages::index::document(
                lake,
                &history,
                Page::new(site, ""),
            )?)?,
        )?;
        files::replace(&folder.join(STAMP), format!("{made_with} {generation}\n"))
    };
    attempt().context("the lake is published, but its reports are not; the next run makes them")?;
    Ok(front)
}

/// Writes one month's report again, and returns its path.
pub fn month(lake: &Lake, site: &Site, month: Month) -> Result<PathBuf> {
    check_month(lake, month)?;
    write_month(lake, site, &History::read(lake)?, month)?;
    Ok(folder(site)
        .join(month.to_string())
        .join("sustainability.html"))
}

/// Writes a user's or an account's statement. Returns its path and its Markdown.
pub fn statement(
    lake: &Lake,
    site: &Site,
    subject: &Subject,
    month: Option<Month>,
) -> Result<(PathBuf, String)> {
    month.map(|month| check_month(lake, month)).transpose()?;
    let document = pages::statement::document(
        lake,
        &History::read(lake)?,
        subject,
        month,
        Page::new(site, ""),
    )?;
    let name = format!(
        "statement-{}-{}",
        subject.file_name(),
        month.map_or("all".into(), |month| month.to_string())
    );
    let folder = private_folder(site)?;
    write(&folder, &name, &document, Access::Owner)?;
    Ok((folder.join(name + ".html"), render::markdown(&document)))
}

/// Makes the reports again after rows were forgotten, and removes those that only the old rows gave.
pub fn purge(lake: &Lake, site: &Site) -> Result<()> {
    [PRIVATE, "summary"]
        .into_iter()
        .try_for_each(|name| files::remove_tree(&folder(site).join(name)))?;
    refresh(lake, site, true).map(drop)
}

/// A closed month's reports stay, even if the lake no longer has its rows.
fn remove_gone_months(lake: &Lake, folder: &Path, history: &History) -> Result<()> {
    let months = months(lake);
    let is_gone = |month: Month| !months.contains(&month) && history.revision(month).is_none();
    let mut entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| {
            entry
                .file_name()
                .to_str()
                .and_then(Month::parse)
                .is_some_and(is_gone)
        });
    entries.try_for_each(|entry| files::remove_tree(&entry.path()))
}

fn private_folder(site: &Site) -> Result<PathBuf> {
    let private = folder(site).join(PRIVATE);
    fs::create_dir_all(folder(site))
        .and_then(|()| {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&private)
        })
        .and_then(|()| fs::set_permissions(&private, fs::Permissions::from_mode(0o700)))
        .with_context(|| format!("cannot make {}", private.display()))?;
    Ok(private)
}

fn write_month(lake: &Lake, site: &Site, history: &History, month: Month) -> Result<()> {
    let contacts = pages::contacts::document(
        lake,
        history,
        month,
        Page::new(site, &format!("contacts-{month}-")),
    )?;
    write(
        &private_folder(site)?,
        &format!("contacts-{month}"),
        &contacts,
        Access::Owner,
    )?;
    let target = folder(site).join(month.to_string());
    let make = || pages::sustainability::document(lake, history, month, Page::new(site, ""));
    let Some(revision) = history.revision(month) else {
        return write(&target, "sustainability", &make()?, Access::Shared);
    };
    // A revision is written once, and is the month's report until the next.
    let kept = target.join(format!("revision-{revision}"));
    if !kept.join("sustainability.html").exists() {
        write(&kept, "sustainability", &make()?, Access::Shared)?;
    }
    for entry in fs::read_dir(&kept)?
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
    {
        files::replace(&target.join(entry.file_name()), fs::read(entry.path())?)?;
    }
    Ok(())
}

/// The HTML comes last, so that all it links to is there.
fn write(folder: &Path, name: &str, document: &Document, access: Access) -> Result<()> {
    for (file, content) in &document.attachments {
        files::replace_as(&folder.join(file), content.as_bytes(), access)?;
    }
    files::replace_as(
        &folder.join(format!("{name}.md")),
        render::markdown(document).as_bytes(),
        access,
    )?;
    files::replace_as(
        &folder.join(format!("{name}.html")),
        render::html(document)?.as_bytes(),
        access,
    )
}

/// A user's text on one line, and short enough that no name can blow up a report.
fn shown(text: &str) -> String {
    text::shorten(&text::printable(text), 400)
}
