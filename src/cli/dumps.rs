//! Rows for the commands that show a cluster without a lake: from dumps, or from the live Slurm.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Done, terminal};
use crate::config::Site;
use crate::error::usage;
use crate::pipeline::list_dumps;
use crate::sources::slurm::command::{Slurm, Target};
use crate::sources::slurm::{self, Options, Rows, Source, Summary};
use crate::text::Text;

/// For a person who waits at a terminal.
pub const LIVE: Slurm = Slurm {
    timeout: Duration::from_secs(60),
    target: Target::UsersChoice,
};

pub type Dump = (Rows, Summary);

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
    Ok(is_pipe.then(|| std::fs::read(path)).transpose()?)
}

/// The path itself, or `copy` with what a pipe held.
pub fn as_file(path: &Path, copy: &Path) -> Result<PathBuf> {
    let Some(bytes) = piped(path)? else {
        return Ok(path.into());
    };
    std::fs::write(copy, bytes)?;
    Ok(copy.into())
}

pub fn read(path: &Path, options: &Options) -> Result<Vec<Dump>> {
    if let Some(bytes) = piped(path)? {
        return Ok(vec![slurm::read_all(
            &Source::Bytes("standard input".into(), bytes),
            options,
        )?]);
    }
    let (files, faults) = list_dumps(path, None);
    faults
        .iter()
        .for_each(|fault| terminal::warn(&format!("{}: {}", fault.path.display(), fault.reason)));
    if files.is_empty() {
        return Err(usage(format!("there is no dump at {}", path.display())));
    }
    files
        .into_iter()
        .map(|dump| slurm::read_all(&Source::File(dump.path), options))
        .collect()
}

pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Dump>> {
    let mut all = Vec::new();
    for path in paths {
        all.extend(read(path, &Options::default())?);
    }
    Ok(all)
}

/// Runs one of Slurm's commands, and reads what it prints.
pub fn ask(command: &[String]) -> Result<Dump> {
    LIVE.read(command).map_err(away_from_slurm)
}

pub fn away_from_slurm(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}\nhelp: away from Slurm, give `--dumps PATH`")
}

pub fn own_login() -> String {
    let named = ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    named
        .or_else(|| LIVE.text(&["id", "-un"]).ok())
        .unwrap_or_default()
}

/// The dumps at `paths`, else those of the pipeline file, else what `live` asks of Slurm.
pub fn gather(
    paths: &[PathBuf],
    site: Option<&Site>,
    live: impl FnOnce() -> Result<Vec<Vec<String>>>,
) -> Result<Vec<Dump>> {
    let mut all = read_all(paths)?;
    for source in site
        .filter(|_| paths.is_empty())
        .map(Site::dump_sources)
        .transpose()?
        .unwrap_or_default()
    {
        for (mut rows, summary) in read(&source.path, &source.options)? {
            if let Some(name) = source
                .cluster
                .as_ref()
                .filter(|_| named_clusters(&mut rows).len() < 2)
            {
                rows.clusters_mut()
                    .for_each(|cluster| cluster.clone_from(name));
            }
            all.push((rows, summary));
        }
    }
    if all.is_empty() {
        let commands = live().map_err(away_from_slurm)?;
        return commands.iter().map(|command| ask(command)).collect();
    }
    Ok(all)
}

/// Shows what could not be read.
pub fn complain(dumps: &[Dump]) -> Done {
    let rejects: Vec<String> = dumps
        .iter()
        .flat_map(|(_, summary)| &summary.rejects)
        .map(ToString::to_string)
        .collect();
    terminal::list_rejects(&rejects, "`sledger inspect FILE` lists all");
    if rejects.is_empty() {
        Done::Whole
    } else {
        Done::Partly
    }
}

/// All rows together. Those that name no cluster take the only one named.
pub fn joined(dumps: Vec<Dump>) -> Rows {
    let mut all = Rows::default();
    dumps.into_iter().for_each(|(rows, _)| all.absorb(rows));
    let named = named_clusters(&mut all);
    if let Some(only) = named.first().filter(|_| named.len() == 1) {
        all.clusters_mut()
            .for_each(|cluster| cluster.clone_from(only));
    }
    all
}

fn named_clusters(rows: &mut Rows) -> BTreeSet<Text> {
    rows.clusters_mut()
        .filter(|name| !name.is_empty())
        .map(|name| name.clone())
        .collect()
}
