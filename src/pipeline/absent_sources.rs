//! A source that was never there is a mistake. One that was may only be purged, or not mounted.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::catalogue::Catalogue;
use super::ingest::ArchiveIndex;
use super::listing::{self, Listing, SourcePattern};
use crate::config::Config;
use crate::error::{Warnings, usage};

#[derive(Default)]
pub struct Absences {
    /// Sources that gave inputs before, and are not there now.
    pub unmounted: Vec<PathBuf>,
    /// Archives that have never held a job.
    pub without_jobs: Warnings,
}

const CHECK_THE_PATH: &str = "help: check the path; in a pipeline file it is relative to that file";

fn mistyped(source: &Path) -> anyhow::Error {
    usage(format!(
        "there is nothing at {}\n{CHECK_THE_PATH}",
        source.display()
    ))
}

/// A lake that was moved knows its inputs by their old paths.
fn mistyped_or_moved(source: &Path) -> anyhow::Error {
    let help = "help: if the lake was moved after these files were removed, make an empty folder there; their rows are kept";
    usage(format!("{}\n{help}", mistyped(source)))
}

/// For a lake that has read nothing yet.
pub fn check_exist(config: &Config) -> Result<()> {
    listing::check_archives(&config.site.settings.archives)?;
    let mut sources = config
        .site
        .settings
        .archives
        .iter()
        .chain(config.dumps.iter().map(|source| &source.path));
    sources
        .find(|source| listing::matches(source).is_empty())
        .map_or(Ok(()), |source| Err(mistyped(source)))
}

pub fn absences(
    listing: &Listing,
    catalogue: &Catalogue,
    index: &ArchiveIndex,
) -> Result<Absences> {
    let gave_inputs = |source: &Path| {
        let pattern = SourcePattern::new(source);
        catalogue
            .paths()
            .chain(index.paths())
            .any(|path| pattern.takes_in(path))
    };
    let mut absences = Absences::default();
    for source in &listing.missing_sources {
        if !gave_inputs(source) {
            return Err(mistyped_or_moved(source));
        }
        absences.unmounted.push(source.clone());
    }
    for root in &listing.empty_archives {
        if gave_inputs(root) {
            absences.unmounted.push(root.clone());
        } else {
            absences.without_jobs.add(
                "no job was found; an archive holds CLUSTER/123/456/START/meta.json",
                root.display(),
            );
        }
    }
    Ok(absences)
}
