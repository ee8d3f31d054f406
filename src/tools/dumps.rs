//! Rows for the commands that show a cluster without a lake: from dumps, or from the live Slurm.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::config::Site;
use crate::error::usage;
use crate::pipeline::{Found, list_dumps};
pub use crate::sources::slurm::Dump;
use crate::sources::slurm::command::{Slurm, Target};
use crate::sources::slurm::{self, Kind, Options, Rows, Source};
use crate::text::Text;

/// For a person who waits at a terminal.
pub const LIVE: Slurm = Slurm {
    timeout: Duration::from_secs(60),
    target: Target::UsersChoice,
};

#[derive(Default)]
pub struct Dumps {
    pub all: Vec<Dump>,
    /// Of the files that could not be listed.
    pub warnings: Vec<String>,
}

impl Dumps {
    pub fn at(paths: &[PathBuf]) -> Result<Self> {
        let mut dumps = Self::default();
        for path in paths {
            dumps.read(path, &Options::default())?;
        }
        Ok(dumps)
    }

    /// Those that a pipeline file names. A dump of one cluster takes the name that the file gives it.
    pub fn of_site(site: &Site) -> Result<Self> {
        let mut dumps = Self::default();
        for source in site.dump_sources()? {
            let first = dumps.all.len();
            dumps.read(&source.path, &source.options)?;
            if let Some(name) = &source.cluster {
                for dump in &mut dumps.all[first..] {
                    if named_clusters(&mut dump.rows).len() < 2 {
                        name_cluster(&mut dump.rows, name);
                    }
                }
            }
        }
        Ok(dumps)
    }

    /// Adds a file, a folder, a glob, a pipe, or `-` for standard input.
    pub fn read(&mut self, path: &Path, options: &Options) -> Result<()> {
        if let Some(bytes) = piped(path)? {
            return self.add(&Source::Bytes("standard input".into(), bytes), options);
        }
        let Found {
            dumps: files,
            faults,
        } = list_dumps(path, None);
        let faults = faults
            .iter()
            .map(|fault| format!("{}: {}", fault.path.display(), fault.reason));
        if files.is_empty() {
            let notes: String = faults.map(|fault| format!("\nnote: {fault}")).collect();
            return Err(usage(format!(
                "there is no dump at {}{notes}",
                path.display()
            )));
        }
        self.warnings.extend(faults);
        for file in files {
            self.add(&Source::File(file.path), options)?;
        }
        Ok(())
    }

    fn add(&mut self, source: &Source, options: &Options) -> Result<()> {
        self.all.push(slurm::read_all(source, options)?);
        Ok(())
    }

    /// Runs one of Slurm's commands, and adds what it prints.
    pub fn ask(&mut self, command: &[String]) -> Result<&Dump> {
        self.all.push(LIVE.read(command).map_err(away_from_slurm)?);
        Ok(&self.all[self.all.len() - 1])
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.all.iter().any(|dump| dump.summary.kind == kind)
    }

    pub fn rejects(&self) -> Vec<String> {
        self.all
            .iter()
            .flat_map(|dump| &dump.summary.rejects)
            .map(ToString::to_string)
            .collect()
    }

    /// All rows together. Those that name no cluster take the only one named.
    pub fn into_rows(self) -> Rows {
        let mut rows = Rows::default();
        for dump in self.all {
            rows.absorb(dump.rows);
        }
        let named = named_clusters(&mut rows);
        if named.len() == 1
            && let Some(only) = named.first()
        {
            name_cluster(&mut rows, only);
        }
        rows
    }
}

fn name_cluster(rows: &mut Rows, name: &Text) {
    for cluster in rows.clusters_mut() {
        cluster.clone_from(name);
    }
}

fn named_clusters(rows: &mut Rows) -> BTreeSet<Text> {
    rows.clusters_mut()
        .filter(|name| !name.is_empty())
        .map(|name| name.clone())
        .collect()
}

/// What standard input, as `-`, or a pipe holds. `None` for any other path.
fn piped(path: &Path) -> Result<Option<Vec<u8>>> {
    if path.as_os_str() == "-" {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        return Ok(Some(bytes));
    }
    let is_pipe = path
        .metadata()
        .is_ok_and(|file| !file.is_file() && !file.is_dir());
    if !is_pipe {
        return Ok(None);
    }
    Ok(Some(std::fs::read(path)?))
}

/// The path itself, or `copy` with what a pipe held.
pub fn as_file(path: &Path, copy: &Path) -> Result<PathBuf> {
    let Some(bytes) = piped(path)? else {
        return Ok(path.into());
    };
    std::fs::write(copy, bytes)?;
    Ok(copy.into())
}

pub fn away_from_slurm(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}\nhelp: away from Slurm, give `--dumps PATH`")
}

pub fn current_login() -> String {
    let named = ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    named
        .or_else(|| LIVE.text(&["id", "-un"]).ok())
        .unwrap_or_default()
}
