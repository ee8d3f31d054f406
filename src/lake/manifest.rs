//! What a generation holds: its files, and what the next run must know to go on from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::error::usage;
use crate::text::Text;
use crate::time::Span;

/// The format that this version writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
pub const FILE_NAME: &str = "manifest.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub generation: u64,
    pub tables: BTreeMap<String, Vec<DataFile>>,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// Ends in a hash of the content, so a name never gets other content.
    pub name: String,
    #[serde(flatten)]
    pub part: Part,
    pub rows: usize,
    pub bytes: u64,
    pub reach: Option<Span>,
}

/// The share of a table that is replaced as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Part {
    /// Empty for the site as a whole.
    pub cluster: Text,
    /// A month, a day, or a word such as `all`.
    pub period: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The settings of the last run, so that `--out` alone is enough for other commands.
    pub settings: serde_json::Value,
    pub months: BTreeMap<String, DerivedMonth>,
    /// For each cluster and site day, a fingerprint of what its snapshots were summarised from.
    pub snapshot_days: BTreeMap<Text, BTreeMap<String, u64>>,
    /// A fingerprint of what the jobs that wait, or have no date, were derived from.
    pub open: u64,
    /// Titles of the rules, by tag.
    pub rules: BTreeMap<Text, String>,
    /// SHA-256 of each forgotten user's name.
    pub forgotten_users: BTreeSet<String>,
    pub forgotten_periods: Vec<Span>,
    /// Fingerprints of the warnings given so far, which cron does not get again.
    pub warned: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DerivedMonth {
    /// The time whose rows went into the month. A change there makes it stale.
    pub window: Span,
    /// Covers the rules, factors and inventory that it was made with.
    pub fingerprint: u64,
    /// The generation that last made it.
    pub generation: u64,
}

impl Part {
    pub fn new(cluster: &str, period: impl ToString) -> Self {
        Self {
            cluster: cluster.into(),
            period: period.to_string().into(),
        }
    }

    /// The one part of a small table.
    pub fn whole() -> Self {
        Self::new("", "all")
    }

    /// Where a table without rows keeps the file that lets its folder be queried.
    pub(super) fn placeholder() -> Self {
        Self::new("", "empty")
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
        let bytes = std::fs::read(&path).with_context(damaged)?;
        let Head { format_version } = serde_json::from_slice(&bytes).with_context(damaged)?;
        if format_version > FORMAT.into() {
            return Err(usage(format!(
                "{} has format {format_version}, which is newer than this sledger's ({FORMAT})\n\
                 note: the lake was not touched\nhelp: upgrade sledger",
                path.display()
            )));
        }
        serde_json::from_slice(&bytes).with_context(damaged)
    }
}
