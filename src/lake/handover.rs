//! Takes readers from one generation to the next without a wrong answer.
//!
//! DuckDB lists a table's folder and then looks each name up again, and silently leaves out one that has gone. If
//! `_current` moves between the two, it reads the table without the files that were replaced. So `_current` goes by
//! way of a view of the new generation in which such a table shares no name with either side. A listing that meets a
//! move then finds all of its files or none, and none is an error.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::files;

pub const FOLDER: &str = "_handover";
/// Far longer than a listing takes.
pub const PAUSE: Duration = Duration::from_millis(50);

/// Builds the view of `generation`, if a table needs one. Both it and the result are relative to `root`.
pub fn prepare(root: &Path, generation: &Path) -> Result<Option<PathBuf>> {
    let shown = fs::read_link(root.join("_current"))?;
    if shown == generation || shown.starts_with(FOLDER) {
        return Ok(None);
    }
    let names = |folder: PathBuf| -> Result<Vec<PathBuf>> {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.file_name().into()))
            .collect()
    };
    let (old, new) = (root.join(shown), root.join(generation));
    let loses_a_file = |table: &PathBuf| {
        let kept: HashSet<PathBuf> = names(new.join(table)).into_iter().flatten().collect();
        names(old.join(table)).is_ok_and(|files| files.iter().any(|file| !kept.contains(file)))
    };
    let (renamed, same): (Vec<_>, Vec<_>) = names(new.clone())?.into_iter().partition(loses_a_file);
    if renamed.is_empty() {
        return Ok(None);
    }
    let view = Path::new(FOLDER).join(generation.file_name().unwrap_or_default());
    let folder = root.join(&view);
    files::remove_tree(&folder)?;
    fs::create_dir_all(&folder)?;
    for name in same {
        symlink(
            Path::new("../..").join(generation).join(&name),
            folder.join(name),
        )?;
    }
    for table in renamed {
        let (source, target) = (
            Path::new("../../..").join(generation).join(&table),
            folder.join(&table),
        );
        fs::create_dir(&target)?;
        for file in names(new.join(&table))? {
            symlink(
                source.join(&file),
                target.join(file.with_extension("new.parquet")),
            )?;
        }
        files::sync(&target)?;
    }
    files::sync(&folder)?;
    Ok(Some(view))
}
