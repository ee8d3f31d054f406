//! Removing old dumps of `collect` whose rows are safe in the lake.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::catalogue::Catalogue;
use super::ingest::{Selection, stale_dumps};
use super::listing::{self, Listing, list_dumps};
use crate::config::Config;
use crate::files;
use crate::lake::{FORMAT, Lake, Part};
use crate::sources::slurm::collect::collection_time;
use crate::tables::{OF_DUMPS, REJECTS};
use crate::text::Text;
use crate::time::Time;

#[derive(Default)]
pub struct Pruned {
    pub removed: usize,
    /// Old dumps that the lake has not read whole, as they are now.
    pub kept: usize,
}

/// Removes the dumps in `folder` that were collected before `limit`, and that the lake has read whole.
pub fn prune(config: &Config, folder: &Path, limit: Time) -> Result<Pruned> {
    let old_dumps = collected_before(folder, limit);
    if old_dumps.is_empty() {
        return Ok(Pruned::default());
    }
    let safe = safe_in_lake(config, &old_dumps)?;
    for path in &safe {
        files::remove_file(path)?;
        // This fails, as it should, while the day's folder holds anything.
        let _ = std::fs::remove_dir(path.parent().unwrap_or(path));
    }
    Ok(Pruned {
        removed: safe.len(),
        kept: old_dumps.len() - safe.len(),
    })
}

/// Links are resolved, since the pipeline file may reach the folder by another path.
fn collected_before(folder: &Path, limit: Time) -> BTreeSet<PathBuf> {
    let dumps = list_dumps(folder, None).dumps;
    let is_old = |path: &PathBuf| collection_time(path).is_some_and(|time| time < limit);
    let paths = dumps.into_iter().map(|dump| dump.path);
    let files = paths.filter(is_old).filter(|path| !path.is_symlink());
    files.filter_map(|path| path.canonicalize().ok()).collect()
}

fn safe_in_lake(config: &Config, dumps: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
    let lake = Lake::open(config.site.out())?;
    // After an upgrade the next run reads the dumps again.
    if lake.is_new() || lake.manifest.format_version < FORMAT {
        return Ok(BTreeSet::new());
    }
    let listing = Listing::new(config)?;
    let catalogue = Catalogue::read(&lake)?;
    let unread = not_read_whole(config, &listing, &lake, &catalogue)?;

    let mut safe = BTreeSet::new();
    let mut parts = BTreeSet::new();
    for dump in &listing.dumps {
        let name = listing::name(&dump.path);
        let Some(version) = catalogue.newest(&name) else {
            continue;
        };
        let Ok(path) = dump.path.canonicalize() else {
            continue;
        };
        if dumps.contains(&path) && !unread.contains(&name) && !version.forgotten {
            safe.insert(path);
            parts.extend(version.base_parts());
        }
    }
    check_files(&lake, &parts)?;
    Ok(safe)
}

fn not_read_whole(
    config: &Config,
    listing: &Listing,
    lake: &Lake,
    catalogue: &Catalogue,
) -> Result<BTreeSet<Text>> {
    let rejects = lake.read_all(&REJECTS)?;
    let mut names: BTreeSet<Text> = rejects.into_iter().map(|reject| reject.path).collect();
    let stale = stale_dumps(config, listing, catalogue, &Selection::Stale, |_| false);
    names.extend(stale.into_iter().map(|stale| stale.path));
    Ok(names)
}

/// A damaged file of the lake is made again from the dumps, so they must stay until it has been.
fn check_files(lake: &Lake, parts: &BTreeSet<Part>) -> Result<()> {
    for table in OF_DUMPS {
        for part in parts {
            for file in lake.files_of(table.name(), part) {
                lake.check(table.name(), file)?;
            }
        }
    }
    Ok(())
}
