//! An entry of `[[carbon.meters]]`.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use super::units::{Kind, Unit};
use crate::sources::facility::sheet::DateOrder;
use crate::stages::account::Gauge;
use crate::text::Text;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// A file, or a glob whose files are one meter.
    pub file: PathBuf,
    pub measures: Gauge,
    pub reading: Option<Kind>,
    pub unit: Option<Unit>,
    #[serde(default, deserialize_with = "names")]
    pub columns: Vec<String>,
    pub stamp: Option<Edge>,
    #[serde(default, deserialize_with = "name")]
    pub sheet: Option<String>,
    pub timezone: Option<String>,
    pub date_order: Option<DateOrder>,
    pub cluster: Option<Text>,
}

/// Which end of its period a time names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Edge {
    Start,
    End,
}

impl Entry {
    /// In order. Excel's lock files, which begin with `~$`, are left out.
    pub fn files(&self) -> Vec<PathBuf> {
        let is_lock = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("~$"))
        };
        let mut files = crate::files::matches(&self.file);
        files.retain(|path| path.is_file() && !is_lock(path));
        files
    }
}

/// A sheet or a meter is often called by a number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes")]
enum Name {
    Text(String),
    Number(i64),
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        match name {
            Name::Text(text) => text,
            Name::Number(number) => number.to_string(),
        }
    }
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Name>::deserialize(deserializer)?.map(String::from))
}

fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name in quotes, or a list of them")]
    enum Names {
        One(Name),
        Many(Vec<Name>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name.into()],
        Names::Many(names) => names.into_iter().map(String::from).collect(),
    })
}
