//! A simulated centre, for the sample, tests and benchmarks.
//!
//! One schedule of jobs is drawn, and every file is written from it, so all of them agree. It knows nothing of the readers.

mod archive;
mod centre;
mod dumps;
mod facility;
mod schedule;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use self::schedule::Schedule;

const README: &str = "\
# Simulated data

`sledger demo` made up everything in this folder: the centre, its users, its jobs, the grid and the meter.
Run `sledger run pipeline.toml` on it.
";

pub struct Shape {
    pub jobs: usize,
    pub seed: u64,
    pub archived: usize,
    pub days: i32,
    pub per_core: bool,
}

pub fn is_demo(folder: &Path) -> bool {
    std::fs::read_to_string(folder.join("README.md")).is_ok_and(|text| text == README)
}

pub fn write(folder: &Path, shape: &Shape) -> Result<()> {
    // What an earlier demo left would mix with the new one.
    ["job-archive", "dumps", "out"]
        .into_iter()
        .try_for_each(|part| crate::files::remove_tree(&folder.join(part)))?;
    save(&folder.join("README.md"), README)?;
    save(&folder.join("pipeline.toml"), include_str!("pipeline.toml"))?;
    let schedule = Schedule::draw(shape)?;
    dumps::write(&folder.join("dumps"), &schedule)?;
    archive::write(&folder.join("job-archive"), &schedule, shape)?;
    facility::write(folder, &schedule, shape.seed)
}

/// Compresses a file whose name asks for it.
fn save(path: &Path, text: &str) -> Result<()> {
    let attempt = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        if path.extension().is_none_or(|end| end != "gz") {
            return std::fs::write(path, text);
        }
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes())?;
        std::fs::write(path, encoder.finish()?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
