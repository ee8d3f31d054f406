//! The hashes of closed months' reports. Somebody has signed those, so a file that changes or goes must be noticed.
//!
//! A revision is sealed when its folder is first seen whole. The record lies in the lake, apart from the reports.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::lake::Lake;
use crate::query::History;
use crate::time::{Day, Month};
use crate::{files, report};

const RECORD_FILE: &str = "_closed.json";

pub struct Seals {
    record: PathBuf,
    reports: PathBuf,
    /// In order of month and revision.
    seals: Vec<Seal>,
}

#[derive(Serialize, Deserialize)]
struct Seal {
    month: Day,
    revision: i64,
    /// By file name.
    sha256: BTreeMap<String, String>,
}

/// A file that is not as it was sealed.
pub struct Broken {
    pub path: PathBuf,
    is_missing: bool,
    /// Another place that still has the sealed bytes.
    whole_copy: Option<PathBuf>,
}

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = if self.is_missing {
            "is missing"
        } else {
            "was changed after its month was closed"
        };
        write!(f, "{} {what}", self.path.display())
    }
}

impl Seals {
    pub fn read(lake: &Lake, reports: &Path) -> Result<Self> {
        let record = lake.root.join(RECORD_FILE);
        let damaged = || {
            format!(
                "cannot read {}\nhelp: restore it, or remove it to accept the closed reports as they are",
                record.display()
            )
        };
        let seals = match fs::read(&record) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => serde_json::from_slice(&bytes.with_context(damaged)?).with_context(damaged)?,
        };
        Ok(Self {
            record,
            reports: reports.to_owned(),
            seals,
        })
    }

    fn write(&self) -> Result<()> {
        if self.seals.is_empty() {
            return files::remove_file(&self.record);
        }
        files::replace(&self.record, serde_json::to_vec_pretty(&self.seals)?)
    }

    fn folder(&self, month: Month, revision: i64) -> PathBuf {
        self.reports.join(report::revision_folder(month, revision))
    }

    /// The revision's own folder, and the month's while no later revision has taken its place there.
    fn places(&self, seal: &Seal) -> Vec<PathBuf> {
        let month = seal.month.month();
        let mut places = vec![self.folder(month, seal.revision)];
        let has_later_seal = self
            .seals
            .iter()
            .any(|other| other.month == seal.month && other.revision > seal.revision);
        if !has_later_seal && !self.folder(month, seal.revision + 1).exists() {
            places.push(self.reports.join(month.to_string()));
        }
        places
    }

    fn broken_of(&self, seal: &Seal) -> Vec<Broken> {
        let places = self.places(seal);
        let mut broken = Vec::new();
        for (name, sealed) in &seal.sha256 {
            let copies = places.iter().map(|place| place.join(name));
            let (whole, damaged): (Vec<_>, Vec<_>) =
                copies.partition(|path| files::sha256(path).is_ok_and(|hash| hash == *sealed));
            broken.extend(damaged.into_iter().map(|path| Broken {
                is_missing: !path.exists(),
                path,
                whole_copy: whole.first().cloned(),
            }));
        }
        broken
    }

    pub fn broken(&self) -> Vec<Broken> {
        self.seals
            .iter()
            .flat_map(|seal| self.broken_of(seal))
            .collect()
    }

    /// Forgets the seals that are broken, and moves what is left of those revisions aside.
    pub fn give_up_broken(&mut self) -> Result<()> {
        let is_whole: Vec<bool> = self
            .seals
            .iter()
            .map(|seal| self.broken_of(seal).is_empty())
            .collect();
        let seals = std::mem::take(&mut self.seals);
        for (seal, is_whole) in seals.into_iter().zip(is_whole) {
            if is_whole {
                self.seals.push(seal);
            } else {
                self.set_aside(&seal)?;
            }
        }
        self.write()
    }

    fn set_aside(&self, seal: &Seal) -> Result<()> {
        let folder = self.folder(seal.month.month(), seal.revision);
        if !folder.exists() {
            return Ok(());
        }
        let aside = folder.with_extension("damaged");
        files::remove_tree(&aside)?;
        fs::rename(&folder, &aside).with_context(|| format!("cannot move {}", folder.display()))
    }

    /// Seals the revisions that are new, and drops those of months that were forgotten.
    pub fn update(&mut self, history: &History) -> Result<()> {
        self.seals
            .retain(|seal| history.revision(seal.month.month()).is_some());
        let mut revisions: Vec<(Day, i64)> = history
            .revisions
            .iter()
            .map(|row| (row.month, row.revision))
            .collect();
        revisions.dedup();
        for (month, revision) in revisions {
            let folder = self.folder(month.month(), revision);
            let is_sealed = self
                .seals
                .iter()
                .any(|seal| seal.month == month && seal.revision == revision);
            // The page is written last.
            if !is_sealed && folder.join("sustainability.html").exists() {
                self.seals.push(Seal {
                    month,
                    revision,
                    sha256: hashes_in(&folder)?,
                });
            }
        }
        self.seals.sort_by_key(|seal| (seal.month, seal.revision));
        self.write()
    }
}

fn hashes_in(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut hashes = BTreeMap::new();
    for name in report::visible_names(folder) {
        let path = folder.join(&name);
        if path.is_file() {
            hashes.insert(
                name,
                files::sha256(&path).with_context(|| format!("cannot read {}", path.display()))?,
            );
        }
    }
    Ok(hashes)
}

/// Puts back each file of which a whole copy is left.
pub fn restore(broken: &[Broken]) -> Result<()> {
    for file in broken {
        if let Some(copy) = &file.whole_copy {
            files::replace(&file.path, fs::read(copy)?)?;
        }
    }
    Ok(())
}

/// One line for each folder.
pub fn by_folder<'b>(broken: impl IntoIterator<Item = &'b Broken>) -> Vec<String> {
    let mut folders = BTreeMap::<Option<&Path>, Vec<&Broken>>::new();
    for file in broken {
        folders.entry(file.path.parent()).or_default().push(file);
    }
    let line = |files: Vec<&Broken>| {
        let page = files
            .iter()
            .find(|file| file.path.ends_with("sustainability.html"));
        let first = page.unwrap_or(&files[0]);
        match files.len() - 1 {
            0 => first.to_string(),
            more => format!(
                "{first}, with {} beside it",
                crate::text::counted(more, "file")
            ),
        }
    };
    folders.into_values().map(line).collect()
}
