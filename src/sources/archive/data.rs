//! A job's `data.json`: from its content to series that know their place in the topology.

use std::fmt;

use compact_str::ToCompactString;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::cluster::unit_text;
use super::hosts::short;
use super::scan::NO_MEMORY;
use super::{Job, Metric};
use crate::json::or_empty;
use crate::metrics::{Aggregation, Block, Place, Scope, Series, Topology, Units, kernels};
use crate::text::Text;

/// The file, with each array of samples replaced by its index.
#[derive(Default, Deserialize)]
pub struct Stored(IndexMap<Text, Scopes>);

#[derive(Default)]
struct Scopes(Vec<(Scope, StoredBlock)>);

#[derive(Default, Deserialize)]
pub struct StoredBlock {
    #[serde(default)]
    unit: Value,
    timestep: Option<f64>,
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
    data: Vec<usize>,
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
                (Some(scope), _) => self
                    .0
                    .extend(map.next_value::<Option<_>>()?.map(|block| (scope, block))),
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

/// Places the stored series, takes their statistics, and adds the coarser scopes that were not stored.
pub fn attach(job: &mut Job, stored: Stored) -> Result<(), String> {
    let mut hosts: FxHashMap<Text, u32> = job
        .hosts
        .iter()
        .zip(0..)
        .map(|(host, at)| (short(&host.name).into(), at))
        .collect();
    hosts.extend(
        job.hosts
            .iter()
            .zip(0..)
            .map(|(host, at)| (host.name.clone(), at)),
    );
    for (name, Scopes(mut scopes)) in stored.0 {
        scopes.sort_by_key(|(scope, _)| *scope);
        scopes.dedup_by_key(|(scope, _)| *scope);
        let unit = scopes
            .iter()
            .rev()
            .find_map(|(_, block)| unit_text(&block.unit));
        let in_meta = job
            .meta
            .statistics
            .get(name.as_str())
            .and_then(|stats| unit_text(stats.get("unit")?));
        if let Some((data, meta)) = unit
            .as_ref()
            .zip(in_meta.as_ref())
            .filter(|(data, meta)| conflict(data, meta))
        {
            job.warnings.add(
                format!("`{name}` is in {data} in data.json and in {meta} in meta.json; the first is used"),
                format_args!("job {}", job.meta.job_id),
            );
        }
        let unit = unit.or(in_meta).or_else(|| job.cluster.unit(&name));
        let declared = job.cluster.native_scope(&name);
        let mut blocks = Vec::new();
        for (scope, block) in scopes {
            blocks.push(place_block(job, &hosts, &name, (scope, declared), block)?);
        }
        blocks.retain(|block| !block.series.is_empty());
        let Some(finest) = blocks.first().map(|block| block.scope) else {
            continue;
        };
        let of_accelerators =
            (name.starts_with("acc_") || name.starts_with("nv_")).then_some(Scope::Accelerator);
        let is_extensive = |unit: &Text| unit.ends_with("/s") || unit.ends_with(['B', 'W', 'J']);
        let guessed = if unit.as_ref().is_some_and(is_extensive) {
            Aggregation::Sum
        } else {
            Aggregation::Mean
        };
        let aggregation = job.cluster.aggregation(&name).unwrap_or(guessed);
        let native = declared
            .or(of_accelerators)
            .map_or(finest, |scope| scope.min(finest));
        let mut metric = Metric {
            name,
            unit,
            aggregation,
            native,
            stored: blocks.len(),
            blocks,
        };
        add_coarser(
            &mut metric,
            &job.sub_cluster.topology,
            &mut job.memory.buffers.scanned.values,
        )?;
        if metric
            .at(Scope::Node)
            .is_some_and(|block| block.series.len() < job.hosts.len())
        {
            job.warnings.add(
                format!(
                    "some of a job's hosts have no `{}` series; its coverage says so",
                    metric.name
                ),
                format_args!("job {}", job.meta.job_id),
            );
        }
        job.metrics.push(metric);
    }
    job.metrics.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(())
}

/// Spellings of one unit differ freely; a conflict is another prefix, or a rate against an amount.
fn conflict(a: &str, b: &str) -> bool {
    let prefix = |unit: &str| {
        unit.chars()
            .next()
            .filter(|first| "KMGTP".contains(*first) && unit.len() > 1)
    };
    !a.is_empty()
        && !b.is_empty()
        && (prefix(a) != prefix(b) || a.ends_with("/s") != b.ends_with("/s"))
}

fn place_block(
    job: &mut Job,
    hosts: &FxHashMap<Text, u32>,
    name: &str,
    (scope, native): (Scope, Option<Scope>),
    block: StoredBlock,
) -> Result<Block, String> {
    let timestep = block
        .timestep
        .or_else(|| job.cluster.timestep(name))
        .filter(|step| (1.0..1e7).contains(step))
        .ok_or_else(|| format!("`{name}` has no `timestep` of a second or more"))?;
    let (topology, scanned) = (&job.sub_cluster.topology, &job.memory.buffers.scanned);
    let mut series = Vec::with_capacity(block.series.len());
    for stored in block.series {
        let Some(&node) = hosts
            .get(&stored.hostname)
            .or_else(|| hosts.get(short(&stored.hostname)))
        else {
            job.warnings.add(
                "series of a host that the job did not have were left out",
                format_args!("{} in job {}", stored.hostname, job.meta.job_id),
            );
            continue;
        };
        let range = match stored.data[..] {
            [] => 0..0,
            [index] if index < scanned.arrays.len() => scanned.arrays[index].clone(),
            _ => return Err(format!("`{name}` has a sample that is not a number")),
        };
        let mut id = stored.id.0.filter(|_| scope != Scope::Node);
        let number = id.as_ref().and_then(|id| id.parse::<u32>().ok());
        let place = match (scope, number) {
            (Scope::Thread, Some(thread)) => topology.of_thread(thread),
            (Scope::Core, Some(core)) => core_of(topology, core, native),
            (Scope::Accelerator, Some(index)) => {
                id = topology.accelerators.get(index as usize).cloned().or(id);
                Place::default().with(scope, index)
            }
            (Scope::Accelerator, None) => {
                let index = topology
                    .accelerators
                    .iter()
                    .position(|known| id.as_ref().is_some_and(|id| known.eq_ignore_ascii_case(id)));
                Place::default().with(
                    scope,
                    index.unwrap_or(topology.accelerators.len() + series.len()) as u32,
                )
            }
            (_, number) => topology.of_unit(scope, number.unwrap_or(0)),
        };
        series.push(Series {
            place: place.with(Scope::Node, node),
            id,
            stats: kernels::stats(&scanned.values[range.clone()]),
            range,
        });
    }
    series.sort_by_key(|series| (series.place.node(), series.place.get(scope)));
    if scope == Scope::Node {
        series.dedup_by_key(|series| series.place.node());
    }
    for of_host in series.chunk_by_mut(|a, b| a.place.node() == b.place.node()) {
        if of_host.len() > 1 && of_host.iter().all(|series| series.id == of_host[0].id) {
            renumber(of_host, scope, job);
        }
    }
    Ok(Block {
        scope,
        timestep: timestep as i64,
        series,
    })
}

/// Before 1.3.0, cc-backend gave every series of a host the first one's id. They stand in the order of their units.
fn renumber(of_host: &mut [Series], scope: Scope, job: &Job) {
    let (topology, first) = (&job.sub_cluster.topology, of_host[0].place);
    let held = job.hosts[first.node()]
        .threads
        .as_ref()
        .map(|threads| topology.count_in(scope, threads))
        .unwrap_or_default();
    let mut units: Vec<u32> = (0..)
        .zip(held)
        .filter(|(_, count)| *count > 0)
        .map(|(unit, _)| unit)
        .collect();
    if units.len() != of_host.len() {
        units = (0..of_host.len() as u32)
            .map(|offset| first.get(scope).unwrap_or(0).saturating_add(offset))
            .collect();
    }
    for (series, unit) in of_host.iter_mut().zip(units) {
        series.place = topology
            .of_unit(scope, unit)
            .with(Scope::Node, first.node() as u32);
        let device = topology
            .accelerators
            .get(unit as usize)
            .filter(|_| scope == Scope::Accelerator);
        series.id = Some(device.cloned().unwrap_or_else(|| unit.to_string().into()));
    }
}

fn add_coarser(
    metric: &mut Metric,
    topology: &Topology,
    values: &mut Vec<f64>,
) -> Result<(), String> {
    // The block that the next one is made from.
    let mut source = 0;
    for scope in [Scope::Core, Scope::MemoryDomain, Scope::Socket, Scope::Node] {
        if scope < metric.blocks[0].scope || metric.at(scope).is_some() {
            continue;
        }
        let finer = &metric.blocks[source];
        let units = Units::of(finer, scope);
        // Keeping the samples of the cores would take half as much memory again.
        let is_source = scope != Scope::Core && units.are_even();
        let keep = is_source || scope == Scope::Node;
        let kept_series = if keep { units.len() } else { 1 };
        values
            .try_reserve(finer.longest() * kept_series)
            .map_err(|_| NO_MEMORY)?;
        let mut block = units.aggregate(metric.aggregation, keep, values);
        if block.series.is_empty() {
            continue;
        }
        if scope != Scope::Node {
            name_units(&mut block, topology);
        }
        if is_source {
            source = metric.blocks.len();
        }
        metric.blocks.push(block);
    }
    Ok(())
}

/// A core goes by its first hwthread, and any other unit by its index.
fn name_units(block: &mut Block, topology: &Topology) {
    let scope = block.scope;
    for series in &mut block.series {
        let unit = series.place.get(scope).unwrap_or(0);
        let threads = topology.units(scope).get(unit as usize);
        let first_thread = threads
            .and_then(|threads| threads.first())
            .filter(|_| scope == Scope::Core);
        series.id = Some(first_thread.unwrap_or(&unit).to_compact_string());
    }
}
