//! A job's `meta.json`, in any version.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Fault;
use super::store::StoredFile;
use crate::text::Text;
use crate::time::{DAY, Time};

/// The values of `shared`, each at the number that `exclusive` had for it.
pub const SHARING: [&str; 3] = ["multi_user", "none", "single_user"];

const MOST_DURATION: i64 = 3 * 366 * DAY;
const MOST_NODES: i64 = 1_000_000;
const MOST_THREADS: i64 = 100_000_000;

/// The aliases are the keys from before December 2021.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    #[serde(alias = "job_id", deserialize_with = "integer")]
    pub job_id: i64,
    #[serde(alias = "user_id")]
    pub user: Option<Text>,
    #[serde(alias = "project_id")]
    pub project: Option<Text>,
    #[serde(alias = "cluster_id")]
    pub cluster: Option<Text>,
    pub sub_cluster: Option<Text>,
    pub partition: Option<Text>,
    #[serde(alias = "num_nodes")]
    pub num_nodes: Option<i64>,
    pub num_hwthreads: Option<i64>,
    pub num_acc: Option<i64>,
    #[serde(alias = "start_time", deserialize_with = "integer")]
    pub start_time: i64,
    #[serde(default, deserialize_with = "any_integer")]
    pub submit_time: Option<i64>,
    #[serde(deserialize_with = "integer")]
    pub duration: i64,
    #[serde(default, deserialize_with = "any_integer")]
    pub walltime: Option<i64>,
    pub requested_memory: Option<i64>,
    #[serde(alias = "job_state")]
    pub job_state: Option<Text>,
    #[serde(default, deserialize_with = "any_integer")]
    exclusive: Option<i64>,
    shared: Option<Text>,
    pub resources: Option<Vec<Resource>>,
    pub nodes: Option<Vec<Text>>,
    #[serde(default)]
    meta_data: Value,
    #[serde(default)]
    tags: Value,
    /// As the archiver wrote them, by metric.
    #[serde(default)]
    pub statistics: Value,
    /// Every key that is not a list or an object, for rules.
    #[serde(skip)]
    pub scalars: IndexMap<Text, Value>,
}

#[derive(Debug, Deserialize)]
pub struct Resource {
    pub hostname: Text,
    pub hwthreads: Option<Vec<u32>>,
    /// Device ids, or in old archives indexes into the topology's list.
    pub accelerators: Option<Vec<Value>>,
}

/// A number however it was written: as a float, a boolean, in quotes, or for a time in RFC 3339.
fn any_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = match &value {
        Value::Null => return Ok(None),
        Value::Bool(truth) => Some(i64::from(*truth)),
        Value::Number(number) => number.as_f64().map(|number| number as i64),
        Value::String(text) => text
            .parse()
            .ok()
            .or_else(|| Some(text.parse::<jiff::Timestamp>().ok()?.as_second())),
        _ => None,
    };
    let shown = || crate::text::shorten(&value.to_string(), 40);
    number
        .map(Some)
        .ok_or_else(|| serde::de::Error::custom(format!("expected a number, found {}", shown())))
}

fn integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    any_integer(deserializer)?
        .ok_or_else(|| serde::de::Error::custom("expected a number, found null"))
}

fn start(path: &Path, seconds: i64) -> Result<Time, Fault> {
    Time::plausible(seconds).ok_or_else(|| {
        Fault::new(
            path,
            format_args!("`startTime` {seconds} is not between 1990 and 2100"),
        )
    })
}

impl Meta {
    pub(super) fn read(file: &StoredFile) -> Result<Self, Fault> {
        let path = &file.path;
        let text = &file.json_text()?;
        let mut meta: Self =
            serde_json::from_str(text).map_err(|error| Fault::json(path, &error))?;
        start(path, meta.start_time)?;
        let counts = [
            ("jobId", Some(meta.job_id), 1 << 53),
            ("duration", Some(meta.duration), MOST_DURATION),
            ("numNodes", meta.num_nodes, MOST_NODES),
            ("numHwthreads", meta.num_hwthreads, MOST_THREADS),
            ("numAcc", meta.num_acc, MOST_THREADS),
        ];
        if let Some((key, Some(value), most)) = counts
            .into_iter()
            .find(|(_, value, most)| !(0..=*most).contains(&value.unwrap_or(0)))
        {
            return Err(Fault::new(
                path,
                format_args!("`{key}` {value} is not between 0 and {most}"),
            ));
        }
        let all: IndexMap<Text, &RawValue> =
            serde_json::from_str(text).map_err(|error| Fault::json(path, &error))?;
        let scalars = all
            .into_iter()
            .filter(|(_, raw)| !raw.get().starts_with(['[', '{']));
        meta.scalars = scalars
            .filter_map(|(key, raw)| Some((key, serde_json::from_str(raw.get()).ok()?)))
            .collect();
        Ok(meta)
    }

    /// 1 if the job had its nodes to itself, 0 if it shared them, 2 if only with its owner's other jobs.
    pub fn sharing(&self) -> Option<i64> {
        let position = |name: &Text| SHARING.iter().position(|known| known == name);
        self.shared
            .as_ref()
            .and_then(position)
            .map(|position| position as i64)
            .or(self.exclusive)
    }

    /// The names of the tags of type `app`. A user's private tag is not the centre's to report.
    pub fn application_tags(&self) -> impl Iterator<Item = &str> {
        let tags = self.tags.as_array().into_iter().flatten();
        let is_public =
            |tag: &Value| matches!(tag["scope"].as_str(), None | Some("" | "global" | "admin"));
        tags.filter(move |tag| tag["type"] == "app" && is_public(tag))
            .filter_map(|tag| tag["name"].as_str())
    }

    /// A text under `metaData`.
    pub fn note(&self, key: &str) -> Option<&str> {
        self.meta_data.get(key)?.as_str()
    }
}
