//! Finding, linking and pruning generations. Each step may be cut short and done again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Lease, handover, manifest, reference};
use crate::{files, tables};

/// Generations that stay whole, for queries that began before a commit.
const KEPT: u64 = 3;
/// Keeps a pruned folder from being empty: a stalled writer's rename onto an empty folder would succeed.
const TOMBSTONE: &str = "pruned";

pub fn folder(root: &Path, number: u64) -> PathBuf {
    root.join("_gen").join(format!("{number:06}"))
}

fn numbers(root: &Path) -> Result<Vec<u64>> {
    let names = files::names_in(&root.join("_gen"))?;
    let mut numbers: Vec<u64> = names.iter().filter_map(|name| name.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn newest(root: &Path) -> Result<Option<u64>> {
    Ok(numbers(root)?.pop())
}

/// Does all that follows a commit: points the links at the newest generation, prunes, and sweeps dead staging.
pub fn repair(root: &Path) -> Result<()> {
    Lease::sweep(&root.join("_staging"));
    adopt_copied_generation(root)?;
    let Some(mut number) = newest(root)? else {
        return Ok(());
    };
    // The tables' links come first, so that on the first commit all of them begin to work at once.
    let generation = folder(root, number);
    for table in tables::ALL.iter().map(|table| table.name()) {
        // A lake of an older format lacks some.
        if generation.join(table).exists() {
            link(&root.join(table), &Path::new("_current").join(table))?;
        }
    }
    // Without room for the view, the commit must still be shown.
    if let Ok(Some(view)) = handover::prepare(root, &folder(Path::new(""), number)) {
        link(&root.join("_current"), &view)?;
        std::thread::sleep(handover::PAUSE);
        number = newest(root)?.unwrap_or(number);
    }
    loop {
        link(&root.join("_current"), &folder(Path::new(""), number))?;
        // Another writer may have committed and linked meanwhile, and must not be left behind.
        match newest(root)? {
            Some(newer) if newer > number => number = newer,
            _ => break,
        }
    }
    files::remove_tree(&root.join(handover::FOLDER))?;
    let views = reference::views(&fs::canonicalize(root)?, |table| root.join(table).exists());
    files::replace(&root.join("views.sql"), views)?;
    prune_before(root, (number + 1).saturating_sub(KEPT))
}

/// A copy that followed `_current` and left `_gen` behind still holds a whole generation.
fn adopt_copied_generation(root: &Path) -> Result<()> {
    let copy = root.join("_current");
    if copy.is_symlink() || !copy.is_dir() || newest(root)?.is_some() {
        return Ok(());
    }
    let number = manifest::Manifest::read(&copy)?.generation;
    fs::create_dir_all(root.join("_gen"))?;
    fs::rename(&copy, folder(root, number))
        .with_context(|| format!("cannot move {}", copy.display()))
}

fn link(path: &Path, target: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|old| old == target) {
        return Ok(());
    }
    // A copy made without links has a folder here, which only repeats a generation.
    if path.is_dir() && !path.is_symlink() {
        files::remove_tree(path)?;
    }
    let folder = path.parent().unwrap_or(path);
    let draft = files::drafts().make_in(folder, |draft| std::os::unix::fs::symlink(target, draft));
    draft
        .and_then(|draft| Ok(draft.persist(path)?))
        .with_context(|| format!("cannot link {}", path.display()))
}

/// Empties the generations below `first_kept`.
pub fn prune_before(root: &Path, first_kept: u64) -> Result<()> {
    for number in numbers(root)? {
        let folder = folder(root, number);
        if number < first_kept && folder.join(manifest::FILE_NAME).exists() {
            prune(&folder).with_context(|| format!("cannot prune {}", folder.display()))?;
        }
    }
    Ok(())
}

fn prune(generation: &Path) -> Result<()> {
    fs::write(generation.join(TOMBSTONE), "")?;
    for name in files::names_in(generation)? {
        let table = generation.join(name);
        if table.is_dir() {
            files::remove_tree(&table)?;
        }
    }
    // Last, so that a prune that was cut short is taken up again.
    files::remove_file(&generation.join(manifest::FILE_NAME))
}
