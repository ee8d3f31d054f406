//! A cluster's hardware tables, without a lake.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::dumps::Dumps;
use crate::config::Site;
use crate::files;
use crate::report::Hardware;
use crate::sources::slurm::Rows;
use crate::sources::slurm::command::requests;
use crate::stages::merge::Inventory;

/// The dumps at `paths`, else those of the pipeline file, else what Slurm says now.
pub fn gather(paths: &[PathBuf], site: &Site) -> Result<Dumps> {
    if !paths.is_empty() {
        return Dumps::at(paths);
    }
    let mut dumps = Dumps::of_site(site)?;
    if dumps.all.is_empty() {
        dumps.ask(&requests::nodes())?;
        dumps.ask(&requests::partitions())?;
    }
    Ok(dumps)
}

pub fn describe(rows: Rows, site: &Site) -> Result<Hardware> {
    let Inventory { nodes, partitions } = Inventory::new(rows.nodes, rows.partitions);
    if nodes.is_empty() && partitions.is_empty() {
        bail!(
            "these dumps describe no node\nhelp: give a dump of `sinfo -N`, `scontrol show node` or slurm.conf"
        );
    }
    Hardware::new(nodes, partitions, &site.settings)
}

pub fn write_fragments(hardware: &Hardware, folder: &Path) -> Result<()> {
    for (name, content) in hardware.fragments() {
        files::replace(&folder.join(name), content)?;
    }
    files::replace(
        &folder.join("hardware.json"),
        serde_json::to_string_pretty(&hardware.json())?,
    )
}
