//! A record of sinfo, `scontrol show node`, `scontrol show partition` or slurm.conf as nodes and partitions.

use rustc_hash::FxHashMap;

use super::Reader;
use super::fields::{Field, Record};
use crate::sources::slurm::values::{self, MIB, hostlist};
use crate::tables::{Node, NodeSnapshot, Partition};
use crate::text::Text;
use crate::time::Time;

/// Where each node's row is, since sinfo lists a node once for each of its partitions.
pub type Seen = FxHashMap<(Time, Text, Text), usize>;

/// A node of which only the name is known. Jobs use the short name, where a host name may be fully qualified.
pub fn named(reader: &Reader, name: Option<&str>, host: &str) -> Node {
    let is_address = host
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    let short = if is_address {
        host
    } else {
        host.split('.').next().unwrap_or(host)
    };
    let time = Some(reader.summary.time);
    Node {
        cluster: reader.cluster.clone(),
        node: name.unwrap_or(short).into(),
        hostname: Some(host.into()).filter(|host: &Text| !host.is_empty()),
        first_seen_time: time,
        last_seen_time: time,
        written_snapshot: reader.summary.written_time,
        ..Node::default()
    }
}

pub fn read(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let expand = |field| {
        Ok::<_, String>(
            record
                .hosts(field)?
                .and_then(|(list, _)| hostlist::expand(list))
                .unwrap_or_default(),
        )
    };
    let (names, hosts) = (expand(Field::NodeList)?, expand(Field::Hostname)?);
    let count = names.len().max(hosts.len());
    let partitions: Vec<&str> = record
        .get(Field::Partition)
        .map(|list| list.split(',').collect())
        .unwrap_or_default();
    let (shape, state) = (hardware(record, count)?, state(record, count)?);
    if count == 0 && partitions.is_empty() {
        return Err(
            "the row names no node and no partition; dump it again with `sledger collect`".into(),
        );
    }
    if !record.has(Field::NodeList) && !record.has(Field::Hostname) && !record.has(Field::TimeLimit)
    {
        reader.warn(
            "sinfo's rows name no node, so only their partitions are kept; `sinfo -N -O NodeList,...` names them",
        );
    } else if count > 1
        && [Field::Cpus, Field::Memory]
            .iter()
            .any(|&field| record.raw(field).trim().ends_with('+'))
    {
        reader.warn(
            "a size ending in `+` is the least of unlike nodes, and is left unknown; `sinfo -N` keeps each node's",
        );
    }
    for name in &partitions {
        let row = partition(reader, record, name)?;
        if !reader.rows.partitions.contains(&row) {
            reader.rows.partitions.push(row);
        }
    }
    let cluster = reader.cluster_of(record);
    for index in 0..count {
        let host = hosts
            .get(index)
            .filter(|_| hosts.len() == count)
            .map_or("", Text::as_str);
        let Node {
            node,
            hostname,
            first_seen_time,
            last_seen_time,
            ..
        } = named(reader, names.get(index).map(Text::as_str), host);
        let rows = &mut reader.rows;
        let at = *reader
            .nodes
            .entry((reader.summary.time, cluster.clone(), node.clone()))
            .or_insert_with(|| {
                if let Some(state) = &state {
                    let (time, path) = (reader.summary.time, reader.path.clone());
                    let (cpus, gpus) = (shape.cpus, shape.gpus);
                    rows.node_states.push(NodeSnapshot {
                        time,
                        cluster: cluster.clone(),
                        node: node.clone(),
                        cpus,
                        gpus,
                        path,
                        written_snapshot: reader.summary.written_time,
                        ..state.clone()
                    });
                }
                rows.nodes.push(Node {
                    cluster: cluster.clone(),
                    node,
                    hostname,
                    first_seen_time,
                    last_seen_time,
                    written_snapshot: reader.summary.written_time,
                    ..shape.clone()
                });
                rows.nodes.len() - 1
            });
        for name in partitions.iter().map(|name| name.trim_end_matches('*')) {
            let all = rows.nodes[at].partitions.get_or_insert_default();
            if let Err(place) = all.binary_search(&name.into()) {
                all.insert(place, name.into());
            }
        }
    }
    Ok(())
}

pub fn partition(reader: &Reader, record: &Record, name: &str) -> Result<Partition, String> {
    let limit = record.get(Field::TimeLimit);
    let unlimited = limit.map(values::is_unlimited);
    Ok(Partition {
        cluster: reader.cluster_of(record),
        partition: name.trim_end_matches('*').into(),
        max_time_s: if unlimited == Some(false) {
            record.parse(Field::TimeLimit, values::limit)?
        } else {
            None
        },
        unlimited,
        is_default: record
            .get(Field::IsDefault)
            .map(|word| word.eq_ignore_ascii_case("yes"))
            .or(name.ends_with('*').then_some(true)),
        over_subscribe: record
            .get(Field::OverSubscribe)
            .map(|word| word.to_uppercase().into()),
        preempt_mode: record
            .get(Field::PreemptMode)
            .map(|word| word.to_uppercase().into()),
        node_list: None,
        last_seen_time: Some(reader.summary.time),
        written_snapshot: reader.summary.written_time,
        ..Partition::default()
    })
}

/// Allocated and total CPUs, from `A/I/O/T`.
fn cpu_states(record: &Record) -> Result<Option<(i64, i64)>, String> {
    record.parse(Field::CpuStates, |cell| {
        match cell
            .split('/')
            .map(values::count)
            .collect::<Option<Vec<_>>>()?[..]
        {
            [allocated, _, _, total] => Some((allocated, total)),
            _ => None,
        }
    })
}

fn hardware(record: &Record, nodes: usize) -> Result<Node, String> {
    let exact = |cell: &str, parse: &dyn Fn(&str) -> Option<i64>| {
        if cell.ends_with('+') {
            Some(None)
        } else {
            parse(cell).map(Some)
        }
    };
    let count = |field| {
        record
            .parse(field, |cell| exact(cell, &values::count))
            .map(Option::flatten)
    };
    let size = |field| {
        record
            .parse(field, |cell| exact(cell, &|cell| values::size(cell, MIB)))
            .map(Option::flatten)
    };
    let layout: Vec<_> = record
        .get(Field::Layout)
        .unwrap_or_default()
        .split(':')
        .map(values::count)
        .collect();
    let part =
        |field, at: usize| Ok::<_, String>(count(field)?.or(layout.get(at).copied().flatten()));
    let cores = part(Field::Sockets, 0)?
        .zip(part(Field::Cores, 1)?)
        .map(|(sockets, cores)| sockets * cores);
    let threads = cores
        .zip(part(Field::Threads, 2)?)
        .and_then(|(cores, threads)| cores.checked_mul(threads));
    let gres = gres(record, Field::Gres)?;
    let show = |gpus: &values::Gpus| {
        format!(
            "gpu:{}{}",
            gpus.model
                .map_or(String::new(), |model| format!("{model}:")),
            gpus.count
        )
    };
    Ok(Node {
        cpus: count(Field::Cpus)?
            .or(cpu_states(record)?
                .filter(|_| nodes == 1)
                .map(|(_, total)| total))
            .or(threads),
        cores,
        memory_bytes: size(Field::Memory)?,
        reserved_memory_bytes: size(Field::ReservedMemory)?,
        gpus: gres
            .as_ref()
            .map(|all| all.iter().map(|gpus| gpus.count).sum()),
        gres: gres.map(|all| all.iter().map(show).collect::<Vec<_>>().join(",").into()),
        features: record.text(Field::Features),
        ..Node::default()
    })
}

/// `(null)` says that there are none; an empty cell says nothing.
fn gres<'a>(record: &Record<'a>, field: Field) -> Result<Option<Vec<values::Gpus<'a>>>, String> {
    Ok(record
        .parse(field, values::gres)?
        .or((record.raw(field).trim() == "(null)").then(Vec::new)))
}

fn state(record: &Record, nodes: usize) -> Result<Option<NodeSnapshot>, String> {
    let Some(state) = record.parse(Field::NodeState, values::node_state)? else {
        return Ok(None);
    };
    let load = record.parse(Field::Load, |cell| {
        cell.split('-')
            .next()?
            .parse::<f64>()
            .ok()
            .filter(|load| load.is_finite())
    })?;
    let is_live = state.responding && !state.powered_off && state.name != "down";
    let allocated = cpu_states(record)?
        .filter(|(allocated, _)| nodes == 1 || *allocated == 0)
        .map(|(allocated, _)| allocated);
    let listed = record
        .parse(Field::Tres, values::tres)?
        .map(|tres| tres.gpus)
        .filter(|&gpus| gpus > 0);
    let allocated = record
        .parse(Field::CpusAllocated, values::count)?
        .or(allocated);
    let used = gres(record, Field::GresUsed)?.map(|all| all.iter().map(|gpus| gpus.count).sum());
    Ok(Some(NodeSnapshot {
        state: Some(state.name),
        in_service: state.in_service,
        powered_off: state.powered_off,
        reason: record.text(Field::Reason).filter(|reason| reason != "none"),
        cpus_allocated: allocated,
        gpus_used: used.or(listed).or((allocated == Some(0)).then_some(0)),
        cpu_load: load.filter(|_| is_live && nodes == 1),
        ..NodeSnapshot::default()
    }))
}
