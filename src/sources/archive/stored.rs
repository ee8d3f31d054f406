//! A job's `data.json` as it is stored, in any version.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::json::or_empty;
use crate::metrics::{Place, Scope, Topology};
use crate::text::Text;

/// The file, with each array of samples replaced by its index.
#[derive(Default, Deserialize)]
pub struct Stored(pub IndexMap<Text, Scopes>);

#[derive(Default)]
pub struct Scopes(pub Vec<(Scope, StoredBlock)>);

#[derive(Default, Deserialize)]
pub struct StoredBlock {
    #[serde(default)]
    pub unit: Value,
    pub timestep: Option<f64>,
    #[serde(default, deserialize_with = "or_empty")]
    pub series: Vec<StoredSeries>,
}

#[derive(Deserialize)]
pub struct StoredSeries {
    #[serde(alias = "node_id")]
    pub hostname: Text,
    #[serde(default)]
    pub id: Id,
    #[serde(default, deserialize_with = "or_empty")]
    pub data: Vec<usize>,
}

/// A string, or in old archives an integer.
#[derive(Default)]
pub struct Id(pub Option<Text>);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&serde_json::value::RawValue>::deserialize(deserializer)?.get();
        Ok(Self((raw != "null").then(|| raw.trim_matches('"').into())))
    }
}

impl<'de> Deserialize<'de> for Scopes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Scopes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a metric's scopes")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        // Before December 2021 there was no level of scopes, and everything was by node.
        let mut unscoped = StoredBlock::default();
        while let Some(key) = map.next_key::<Text>()? {
            match (Scope::parse(&key), key.as_str()) {
                (Some(scope), _) => {
                    if let Some(block) = map.next_value()? {
                        self.0.push((scope, block));
                    }
                }
                (_, "unit") => unscoped.unit = map.next_value()?,
                (_, "timestep") => unscoped.timestep = map.next_value()?,
                (_, "series") => unscoped.series = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        self.0.push((Scope::Node, unscoped));
        self.0.retain(|(_, block)| !block.series.is_empty());
        Ok(self)
    }

    /// The schema's `filesystems`, which cc-backend neither writes nor reads.
    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| self)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }
}

impl Stored {
    pub fn blocks(&self) -> impl Iterator<Item = (&str, Scope, &StoredBlock)> {
        self.0.iter().flat_map(|(name, scopes)| {
            scopes
                .0
                .iter()
                .map(move |(scope, block)| (name.as_str(), *scope, block))
        })
    }
}

/// For a metric measured by hwthread, a core's id is its first hwthread; else it is the core's index.
pub fn core_of(topology: &Topology, id: u32, native: Option<Scope>) -> Place {
    let by_thread = topology.of_thread(id).within(Scope::Core);
    let first_thread = by_thread
        .get(Scope::Core)
        .and_then(|core| topology.units(Scope::Core)[core as usize].first());
    if native == Some(Scope::Thread) && first_thread == Some(&id) {
        by_thread
    } else {
        topology.of_unit(Scope::Core, id)
    }
}
