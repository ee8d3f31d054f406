//! What a generation holds: its files, and what the next run must know to go on from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::DataFile;
use crate::error::{Warnings, usage};
use crate::tables;
use crate::text::Text;
use crate::time::Span;

/// The format that this version writes, and the newest that it reads.
pub const FORMAT: u32 = 2;
pub const FILE_NAME: &str = "manifest.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub generation: u64,
    /// Each table's files, in order of their parts.
    pub tables: BTreeMap<String, Vec<DataFile>>,
    /// A table that is not listed has version 1.
    #[serde(default)]
    pub table_versions: BTreeMap<String, u32>,
    #[serde(default)]
    pub tasks: BTreeMap<Text, TaskRecord>,
    pub state: State,
}

/// What is kept of a task that has run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskRecord {
    /// The hash of all that it read. While that stays the same, it does not run again.
    pub key: u64,
    /// For each other period that its rows bear on, a hash of those rows.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<Text, u64>,
    /// The time that it turned out to need beyond its own period.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Span>,
    #[serde(default, skip_serializing_if = "Warnings::is_empty")]
    pub warnings: Warnings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The settings of the last run, so that `--out` alone is enough for other commands.
    pub settings: serde_json::Value,
    /// The key of the last run as a whole: its settings, and the list of its inputs.
    pub run_key: Option<u64>,
    /// Titles of the rules, by tag.
    pub rules: BTreeMap<Text, String>,
    /// SHA-256 of each forgotten user's name.
    pub forgotten_users: BTreeSet<String>,
    pub forgotten_periods: Vec<Span>,
    /// The times of forgotten users' runs that some input shows without a user, by job id.
    pub forgotten_runs: BTreeMap<Text, BTreeSet<i64>>,
    /// The generation of the last `forget`. No older one may stay.
    pub erased_at: u64,
    /// Fingerprints of the warnings about no single input that were given, so that cron gets each once.
    pub warned: BTreeSet<u64>,
}

impl State {
    /// What a rule, or the advice on runs that did not work, is called.
    pub fn title<'a>(&'a self, tag: &'a str) -> &'a str {
        match (self.rules.get(tag), tag) {
            (Some(title), _) => title,
            (None, "failed") => "Failed jobs",
            (None, "out_of_memory") => "Out of memory",
            (None, _) => tag,
        }
    }
}

impl Manifest {
    pub fn read(generation: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format_version: u64,
        }
        let path = generation.join(FILE_NAME);
        let damaged = || format!("{} is damaged; restore it from a backup", path.display());
        let too_new = |what: String| {
            usage(format!(
                "{} {what}\nnote: the lake was not touched\nhelp: upgrade sledger",
                path.display()
            ))
        };
        let bytes = std::fs::read(&path).with_context(damaged)?;
        let manifest = serde_json::from_slice::<Self>(&bytes);
        let format = match &manifest {
            Ok(manifest) => manifest.format_version.into(),
            Err(_) => {
                serde_json::from_slice::<Head>(&bytes)
                    .with_context(damaged)?
                    .format_version
            }
        };
        if format > FORMAT.into() {
            let what =
                format!("has format {format}, which is newer than this sledger's ({FORMAT})");
            return Err(too_new(what));
        }
        let manifest = manifest.with_context(damaged)?;
        if let Some(table) = manifest.table_from_the_future() {
            return Err(too_new(format!(
                "has a version of the table `{table}` that is newer than this sledger's"
            )));
        }
        Ok(manifest)
    }

    fn table_from_the_future(&self) -> Option<&str> {
        let is_newer = |name: &str, version: u32| {
            tables::named(name).is_none_or(|known| known.version() < version)
        };
        let newer = self
            .table_versions
            .iter()
            .find(|(name, version)| is_newer(name, **version));
        newer.map(|(name, _)| name.as_str())
    }

    pub fn table_version(&self, table: &str) -> u32 {
        self.table_versions.get(table).copied().unwrap_or(1)
    }
}
