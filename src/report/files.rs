//! Which reports there are, and the files that each is written to.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::document::Document;
use super::pages::hardware::Hardware;
use super::pages::{self, Page};
use super::render;
use crate::config::Site;
use crate::files::{self, Access};
use crate::lake::Lake;
use crate::query::{self, Filter, History};
use crate::tables::{NODES, PARTITIONS};
use crate::time::{Month, Period};

const PRIVATE: &str = "private";
const CONTACTS: &str = "contacts-";
const REVISION: &str = "revision-";

/// A report that every run keeps up to date.
#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Sustainability(Month),
    Contacts(Month),
    Hardware,
    Summary,
    Index,
}

pub fn folder(site: &Site) -> PathBuf {
    site.out().join("reports")
}

/// Where a closed month's revision is kept, within the folder of reports.
pub fn revision_folder(month: Month, revision: i64) -> PathBuf {
    format!("{month}/{REVISION}{revision}").into()
}

impl Report {
    /// Its HTML page, within the folder of reports.
    pub fn page(self) -> String {
        match self {
            Self::Sustainability(month) => format!("{month}/sustainability.html"),
            Self::Contacts(month) => format!("{PRIVATE}/{CONTACTS}{month}.html"),
            Self::Hardware => "hardware.html".into(),
            Self::Summary => "summary.html".into(),
            Self::Index => "index.html".into(),
        }
    }

    pub fn month(self) -> Option<Month> {
        match self {
            Self::Sustainability(month) | Self::Contacts(month) => Some(month),
            _ => None,
        }
    }

    /// Returns its files, within the folder of reports.
    pub fn write(self, lake: &Lake, site: &Site, history: &History) -> Result<Vec<PathBuf>> {
        let root = folder(site);
        let page = root.join(self.page());
        let written = match self {
            Self::Sustainability(month) => write_month(lake, site, history, month)?,
            Self::Contacts(month) => {
                let document = pages::contacts::document(
                    lake,
                    history,
                    month,
                    Page::new(site, &format!("{CONTACTS}{month}-")),
                )?;
                make_private_folder(site)?;
                write_document(&page, &document, Access::Owner)?
            }
            Self::Hardware => {
                let hardware = Hardware::new(
                    lake.read_all(&NODES)?,
                    lake.read_all(&PARTITIONS)?,
                    &site.settings,
                )?;
                write_document(
                    &page,
                    &hardware.document(Page::new(site, "")),
                    Access::Shared,
                )?
            }
            Self::Summary => {
                let document = pages::summary::document(lake, Page::new(site, "summary/"))?;
                write_document(&page, &document, Access::Shared)?
            }
            Self::Index => {
                files::replace(
                    &page,
                    render::html(&pages::index::document(lake, history, Page::new(site, ""))?)?,
                )?;
                vec![page]
            }
        };
        written
            .iter()
            .map(|path| Ok(path.strip_prefix(&root)?.to_owned()))
            .collect()
    }
}

/// Writes a user's or an account's statement. Returns its path and its Markdown.
pub fn statement(
    lake: &Lake,
    site: &Site,
    subject: &Filter,
    period: Option<Period>,
) -> Result<(PathBuf, String)> {
    if let Some(period) = period {
        query::check_period(lake, period)?;
    }
    let document = pages::statement::document(
        lake,
        &History::read(lake)?,
        subject,
        period,
        Page::new(site, ""),
    )?;
    let period = period.map_or("all".into(), |period| period.to_string());
    let name = format!(
        "statement-{}-{period}.html",
        pages::statement::file_name(subject)
    );
    let page = make_private_folder(site)?.join(name);
    write_document(&page, &document, Access::Owner)?;
    Ok((page, render::markdown(&document)))
}

/// Writes the report of a period other than a month, which no run keeps up to date. Returns its path.
pub fn write_period(lake: &Lake, site: &Site, period: Period) -> Result<PathBuf> {
    query::check_period(lake, period)?;
    let document =
        pages::sustainability::document(lake, &History::read(lake)?, period, Page::new(site, ""))?;
    let target = folder(site).join(period.to_string());
    let page = target.join("sustainability.html");
    let written = write_document(&page, &document, Access::Shared)?;
    let outdated = visible_names(&target)
        .into_iter()
        .map(|name| target.join(name));
    for path in outdated
        .filter(|path| path.extension().is_some_and(|end| end == "csv") && !written.contains(path))
    {
        files::remove_file(&path)?;
    }
    Ok(page)
}

fn write_month(lake: &Lake, site: &Site, history: &History, month: Month) -> Result<Vec<PathBuf>> {
    let target = folder(site).join(month.to_string());
    let write_into = |folder: &Path| {
        let document = pages::sustainability::document(
            lake,
            history,
            Period::month(month),
            Page::new(site, ""),
        )?;
        write_document(
            &folder.join("sustainability.html"),
            &document,
            Access::Shared,
        )
    };
    let Some(revision) = history.revision(month) else {
        return write_into(&target);
    };
    // A revision is written once, and is the month's report until the next.
    let kept = folder(site).join(revision_folder(month, revision));
    if !kept.join("sustainability.html").exists() {
        write_into(&kept)?;
    }
    let mut written = vec![kept.join("sustainability.html")];
    for name in visible_names(&kept) {
        files::replace(&target.join(&name), fs::read(kept.join(&name))?)?;
        written.push(target.join(name));
    }
    Ok(written)
}

/// The HTML comes last, so that all it links to is there.
fn write_document(page: &Path, document: &Document, access: Access) -> Result<Vec<PathBuf>> {
    let beside = document
        .attachments
        .iter()
        .map(|(name, content)| (page.with_file_name(name), content.clone()));
    let pages = [
        (page.with_extension("md"), render::markdown(document)),
        (page.to_owned(), render::html(document)?),
    ];
    let mut written = Vec::new();
    for (path, content) in beside.chain(pages) {
        files::replace_as(&path, content.as_bytes(), access)?;
        written.push(path);
    }
    Ok(written)
}

fn make_private_folder(site: &Site) -> Result<PathBuf> {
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

/// In order.
pub fn visible_names(folder: &Path) -> Vec<String> {
    let mut names = files::names_in(folder).unwrap_or_default();
    names.retain(|name| !name.starts_with('.'));
    names
}

/// Removes the files that a report once had and now has not. A revision keeps all of its.
pub fn remove_attachments(site: &Site, outdated: impl Iterator<Item = PathBuf>) -> Result<()> {
    let is_of_revision = |file: &PathBuf| {
        file.iter()
            .any(|name| name.to_string_lossy().starts_with(REVISION))
    };
    let stays_inside = |file: &PathBuf| {
        file.components()
            .all(|part| matches!(part, std::path::Component::Normal(_)))
    };
    let mut files = outdated.filter(|file| stays_inside(file) && !is_of_revision(file));
    files.try_for_each(|file| files::remove_file(&folder(site).join(file)))
}

/// Removes every page that may name a user, and is not written again by itself.
pub fn remove_personal_pages(site: &Site) -> Result<()> {
    [PRIVATE, "summary"]
        .into_iter()
        .try_for_each(|name| files::remove_tree(&folder(site).join(name)))
}

/// A closed month's sustainability report stays, even if the lake no longer has its rows.
pub fn remove_gone_months(site: &Site, history: &History) -> Result<()> {
    let root = folder(site);
    let is_gone = |month: Month| history.figures(month).is_empty();
    for name in visible_names(&root) {
        if Month::parse(&name)
            .is_some_and(|month| is_gone(month) && history.revision(month).is_none())
        {
            files::remove_tree(&root.join(name))?;
        }
    }
    for name in visible_names(&root.join(PRIVATE)) {
        if name
            .strip_prefix(CONTACTS)
            .and_then(|rest| Month::parse(rest.get(..7)?))
            .is_some_and(is_gone)
        {
            files::remove_file(&root.join(PRIVATE).join(name))?;
        }
    }
    Ok(())
}
