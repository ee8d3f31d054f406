//! Takes readers from one generation to the next without a wrong answer.
//!
//! DuckDB lists a table's folder and then looks each name up again, and silently leaves out one that has gone. If
//! `_current` moves between the two, it reads the table without the files that were replaced. So `_current` goes by
//! way of a view of the new generation in which such a table shares no name with either side. A listing that meets a
//! move then finds all of its files or none, and none is an error.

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
    let old = root.join(shown);
    let new = root.join(generation);
    let loses_a_file = |table: &String| has_file_that_goes(&old.join(table), &new.join(table));
    let (renamed, same): (Vec<_>, Vec<_>) =
        files::names_in(&new)?.into_iter().partition(loses_a_file);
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
        let source = Path::new("../../..").join(generation).join(&table);
        let target = folder.join(&table);
        fs::create_dir(&target)?;
        for file in files::names_in(&new.join(&table))? {
            symlink(
                source.join(&file),
                target.join(file).with_extension("new.parquet"),
            )?;
        }
        files::sync(&target)?;
    }
    files::sync(&folder)?;
    Ok(Some(view))
}

fn has_file_that_goes(old_table: &Path, new_table: &Path) -> bool {
    let kept = files::names_in(new_table).unwrap_or_default();
    let shown = files::names_in(old_table).unwrap_or_default();
    shown.iter().any(|name| kept.binary_search(name).is_err())
}
