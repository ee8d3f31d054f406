//! One Parquet file of a table, as the manifest lists it.

use serde::{Deserialize, Serialize};

use crate::tables::Bounds;
use crate::text::{Text, path_safe};
use crate::time::{Day, Month, Span};

/// The period of rows that have no time.
pub const UNDATED: &str = "undated";

/// The cluster and the period that a file's rows are of.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Part {
    /// `None` for the site as a whole.
    pub cluster: Option<Text>,
    /// A month, a day, or a word such as `all`.
    pub period: Text,
}

impl Part {
    pub fn new(cluster: &str, period: impl ToString) -> Self {
        Self {
            cluster: Some(cluster.into()),
            period: period.to_string().into(),
        }
    }

    pub fn of_site(period: impl ToString) -> Self {
        Self {
            cluster: None,
            period: period.to_string().into(),
        }
    }

    /// The one part of a small table.
    pub fn whole() -> Self {
        Self::of_site("all")
    }

    pub fn is_of(&self, cluster: &str) -> bool {
        self.cluster.as_deref() == Some(cluster)
    }

    pub fn cluster_name(&self) -> &str {
        self.cluster.as_deref().unwrap_or_default()
    }

    pub fn day(&self) -> Option<Day> {
        Day::parse(&self.period)
    }

    /// The month that it is, or that its day lies in.
    pub fn month(&self) -> Option<Month> {
        Month::parse(self.period.get(..7)?)
    }

    /// As `CLUSTER/PERIOD`.
    pub fn label(&self) -> Text {
        compact_str::format_compact!("{}/{}", self.cluster_name(), self.period)
    }

    pub fn from_label(label: &str) -> Option<Self> {
        let (cluster, period) = label.rsplit_once('/')?;
        Some(if cluster.is_empty() {
            Self::of_site(period)
        } else {
            Self::new(cluster, period)
        })
    }

    /// Ends in a hash of the content, so a name never gets other content.
    pub(super) fn file_name(&self, content: &[u8]) -> String {
        let hash = xxhash_rust::xxh3::xxh3_128(content);
        match &self.cluster {
            Some(cluster) => format!("{}-{}-{hash:032x}.parquet", path_safe(cluster), self.period),
            None => format!("{}-{hash:032x}.parquet", self.period),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct DataFile {
    pub name: String,
    pub part: Part,
    pub rows: usize,
    pub bytes: u64,
    pub bounds: Bounds,
    /// The name of the task that made it, or the start of the names of those that share it.
    /// `None` for a base file, which no task can make again.
    pub task: Option<Text>,
}

impl DataFile {
    pub fn touches(&self, span: Span) -> bool {
        self.bounds.time.is_some_and(|time| time.touches(span))
    }
}

/// A file as the manifest spells it. serde's `flatten` would triple the time of reading a manifest.
#[derive(Serialize, Deserialize)]
struct Stored {
    name: String,
    cluster: Text,
    period: Text,
    rows: usize,
    bytes: u64,
    #[serde(rename = "reach")]
    time: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inferred_time: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resized_time: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    job_ids: Option<(i64, i64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<Text>,
}

impl From<Stored> for DataFile {
    fn from(stored: Stored) -> Self {
        let cluster = Some(stored.cluster).filter(|name| !name.is_empty());
        Self {
            name: stored.name,
            part: Part {
                cluster,
                period: stored.period,
            },
            rows: stored.rows,
            bytes: stored.bytes,
            bounds: Bounds {
                time: stored.time,
                inferred_time: stored.inferred_time,
                resized_time: stored.resized_time,
                job_ids: stored.job_ids,
            },
            task: stored.task,
        }
    }
}

impl From<DataFile> for Stored {
    fn from(file: DataFile) -> Self {
        Self {
            name: file.name,
            cluster: file.part.cluster.unwrap_or_default(),
            period: file.part.period,
            rows: file.rows,
            bytes: file.bytes,
            time: file.bounds.time,
            inferred_time: file.bounds.inferred_time,
            resized_time: file.bounds.resized_time,
            job_ids: file.bounds.job_ids,
            task: file.task,
        }
    }
}
