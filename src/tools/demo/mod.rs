//! A simulated centre, for the sample, tests and benchmarks.
//!
//! One schedule of jobs is drawn, and every file is written from it, so all of them agree.
//! Must not know: the readers, or what they make of these files.

mod archive;
mod centre;
mod draw;
mod dumps;
mod facility;
mod file;
mod job;
mod schedule;
mod series;

use std::path::Path;

use anyhow::Result;

pub use self::centre::Shape;
use self::file::save;
use self::schedule::Schedule;
use crate::error::usage;
use crate::files;

const README: &str = "\
# Simulated data

`sledger demo` made up everything in this folder: the centre, its users, its jobs, the grid and the meter.
Run `sledger run pipeline.toml` on it.
";

/// Only an earlier demo may be written over.
fn is_free(folder: &Path) -> bool {
    let is_demo =
        std::fs::read_to_string(folder.join("README.md")).is_ok_and(|text| text == README);
    is_demo || files::names_in(folder).is_ok_and(|names| names.is_empty())
}

pub fn write(folder: &Path, shape: &Shape) -> Result<()> {
    if !is_free(folder) {
        return Err(usage(format!(
            "{} is not empty\nhelp: name a new folder",
            folder.display()
        )));
    }
    // What an earlier demo left would mix with the new one.
    for part in ["job-archive", "dumps", "out"] {
        files::remove_tree(&folder.join(part))?;
    }
    save(&folder.join("README.md"), README)?;
    save(&folder.join("pipeline.toml"), include_str!("pipeline.toml"))?;
    let schedule = Schedule::draw(shape)?;
    dumps::write(&folder.join("dumps"), &schedule)?;
    archive::write(&folder.join("job-archive"), &schedule, shape)?;
    facility::write(folder, &schedule, shape.seed)
}
