//! From the stored series of a job to metrics whose series know their place in the topology.

use compact_str::ToCompactString;
use rustc_hash::FxHashMap;

use super::cluster::unit_text;
use super::hosts::short;
use super::job::{Job, Metric};
use super::scan::Unreadable;
use super::stored::{Scopes, Stored, StoredBlock, core_of};
use crate::metrics::{Aggregation, Block, Keep, Place, Scope, Series, Topology, Units, kernels};
use crate::text::Text;

/// Places the stored series, takes their statistics, and adds the coarser scopes that were not stored.
pub fn attach(job: &mut Job, stored: Stored) -> Result<(), Unreadable> {
    let hosts = host_indexes(job);
    for (name, scopes) in stored.0 {
        let Some(mut metric) = stored_metric(job, &hosts, name, scopes)? else {
            continue;
        };
        add_coarser(
            &mut metric,
            &job.sub_cluster.topology,
            &mut job.memory.buffers.scanned.values,
        )?;
        let at_nodes = metric.at(Scope::Node);
        if at_nodes.is_some_and(|block| block.series.len() < job.hosts.len()) {
            let name = &metric.name;
            job.warn(format!(
                "some of a job's hosts have no `{name}` series; its coverage says so"
            ));
        }
        job.metrics.push(metric);
    }
    job.metrics.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(())
}

/// Each host's place among the job's, by its whole name and by its short one.
type HostIndexes = FxHashMap<Text, u32>;

fn host_indexes(job: &Job) -> HostIndexes {
    let mut indexes = HostIndexes::default();
    for (host, index) in job.hosts.iter().zip(0..) {
        indexes.insert(short(&host.name).into(), index);
    }
    for (host, index) in job.hosts.iter().zip(0..) {
        indexes.insert(host.name.clone(), index);
    }
    indexes
}

/// `None` if no series is of one of the job's hosts.
fn stored_metric(
    job: &mut Job,
    hosts: &HostIndexes,
    name: Text,
    Scopes(mut scopes): Scopes,
) -> Result<Option<Metric>, Unreadable> {
    scopes.sort_by_key(|(scope, _)| *scope);
    scopes.dedup_by_key(|(scope, _)| *scope);
    let stored_unit = scopes
        .iter()
        .rev()
        .find_map(|(_, block)| unit_text(&block.unit));
    let unit = unit_of(job, &name, stored_unit);
    let mut blocks = Vec::new();
    for (scope, block) in scopes {
        blocks.push(place_block(job, hosts, &name, scope, block).map_err(Unreadable::Content)?);
    }
    blocks.retain(|block| !block.series.is_empty());
    let Some(finest) = blocks.first().map(|block| block.scope) else {
        return Ok(None);
    };
    let native = job.cluster.native_scope(&name).or(scope_by_name(&name));
    let aggregation = job.cluster.aggregation(&name);
    Ok(Some(Metric {
        aggregation: aggregation.unwrap_or(aggregation_by_unit(unit.as_deref())),
        native: native.map_or(finest, |scope| scope.min(finest)),
        name,
        unit,
        stored: blocks.len(),
        blocks,
    }))
}

/// By data.json, else meta.json, else cluster.json.
fn unit_of(job: &mut Job, metric: &str, stored: Option<Text>) -> Option<Text> {
    let statistics = job.meta.statistics.get(metric);
    let in_meta = statistics.and_then(|statistics| unit_text(statistics.get("unit")?));
    if let (Some(data), Some(meta)) = (&stored, &in_meta)
        && conflict(data, meta)
    {
        job.warn(format!(
            "`{metric}` is in {data} in data.json and in {meta} in meta.json; the first is used"
        ));
    }
    stored.or(in_meta).or_else(|| job.cluster.unit(metric))
}

fn scope_by_name(metric: &str) -> Option<Scope> {
    let is_of_accelerators = metric.starts_with("acc_") || metric.starts_with("nv_");
    is_of_accelerators.then_some(Scope::Accelerator)
}

/// Amounts and rates add up. Shares, clocks and temperatures do not.
fn aggregation_by_unit(unit: Option<&str>) -> Aggregation {
    match unit {
        Some(unit) if unit.ends_with("/s") || unit.ends_with(['B', 'W', 'J']) => Aggregation::Sum,
        _ => Aggregation::Mean,
    }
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
    hosts: &HostIndexes,
    name: &str,
    scope: Scope,
    block: StoredBlock,
) -> Result<Block, String> {
    let timestep = block
        .timestep
        .or_else(|| job.cluster.timestep(name))
        .filter(|step| (1.0..1e7).contains(step))
        .ok_or_else(|| format!("`{name}` has no `timestep` of a second or more"))?;
    let units = Placer {
        topology: &job.sub_cluster.topology,
        scope,
        native: job.cluster.native_scope(name),
    };
    let scanned = &job.memory.buffers.scanned;
    let mut series = Vec::with_capacity(block.series.len());
    for stored in block.series {
        let host = &stored.hostname;
        let Some(&node) = hosts.get(host).or_else(|| hosts.get(short(host))) else {
            job.warnings.add(
                "series of a host that the job did not have were left out",
                format_args!("{host} in job {}", job.meta.job_id),
            );
            continue;
        };
        let range = match stored.data[..] {
            [] => 0..0,
            [index] if index < scanned.arrays.len() => scanned.arrays[index].clone(),
            _ => return Err(format!("`{name}` has a sample that is not a number")),
        };
        let id = stored.id.0.filter(|_| scope != Scope::Node);
        series.push(Series {
            place: units
                .place(id.as_deref(), series.len())
                .with(Scope::Node, node),
            id: units.device_id(id.as_deref()).or(id),
            stats: kernels::stats(&scanned.values[range.clone()]),
            range,
        });
    }
    put_in_order(&mut series, scope, job);
    Ok(Block {
        scope,
        timestep: timestep as i64,
        series,
    })
}

/// Finds the units of one scope by the ids of their series.
struct Placer<'a> {
    topology: &'a Topology,
    scope: Scope,
    /// The scope at which the metric is measured.
    native: Option<Scope>,
}

impl Placer<'_> {
    /// `position` is that of the series in its block, and sets apart devices that the topology does not list.
    fn place(&self, id: Option<&str>, position: usize) -> Place {
        let number = id.and_then(|id| id.parse::<u32>().ok());
        match (self.scope, number) {
            (Scope::Thread, Some(thread)) => self.topology.of_thread(thread),
            (Scope::Core, Some(core)) => core_of(self.topology, core, self.native),
            (Scope::Accelerator, Some(index)) => Place::default().with(self.scope, index),
            (Scope::Accelerator, None) => {
                let known = &self.topology.accelerators;
                let index = id.and_then(|id| {
                    known
                        .iter()
                        .position(|known| known.eq_ignore_ascii_case(id))
                });
                Place::default().with(self.scope, index.unwrap_or(known.len() + position) as u32)
            }
            (_, number) => self.topology.of_unit(self.scope, number.unwrap_or(0)),
        }
    }

    /// The id of an accelerator that an old archive gives by its index.
    fn device_id(&self, id: Option<&str>) -> Option<Text> {
        if self.scope != Scope::Accelerator {
            return None;
        }
        let index: usize = id?.parse().ok()?;
        self.topology.accelerators.get(index).cloned()
    }
}

fn put_in_order(series: &mut Vec<Series>, scope: Scope, job: &Job) {
    series.sort_by_key(|series| (series.place.node(), series.place.get(scope)));
    if scope == Scope::Node {
        series.dedup_by_key(|series| series.place.node());
    }
    for of_host in series.chunk_by_mut(|a, b| a.place.node() == b.place.node()) {
        if of_host.len() > 1 && of_host.iter().all(|series| series.id == of_host[0].id) {
            renumber(of_host, scope, job);
        }
    }
}

/// Before 1.3.0, cc-backend gave every series of a host the first one's id. They stand in the order of their units.
fn renumber(of_host: &mut [Series], scope: Scope, job: &Job) {
    let topology = &job.sub_cluster.topology;
    let first = of_host[0].place;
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
) -> Result<(), Unreadable> {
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
        let keep = if is_source || scope == Scope::Node {
            Keep::Samples
        } else {
            Keep::Statistics
        };
        let kept_series = if keep == Keep::Samples {
            units.len()
        } else {
            1
        };
        values.try_reserve(finer.longest() * kept_series)?;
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
