//! A record of sinfo, `scontrol show node` or slurm.conf as nodes.

use super::fields::Field;
use super::partitions;
use super::reader::Reader;
use super::record::Record;
use crate::sources::slurm::values::{self, Gpus, MIB, hostlist};
use crate::tables::{Node, NodeSnapshot};
use crate::text::Text;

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
    let names = hosts_in(record, Field::NodeList)?;
    let hosts = hosts_in(record, Field::Hostname)?;
    let count = names.len().max(hosts.len());
    let partitions: Vec<&str> = record
        .get(Field::Partition)
        .map(|list| list.split(',').collect())
        .unwrap_or_default();
    if count == 0 && partitions.is_empty() {
        return Err(
            "the row names no node and no partition; dump it again with `sledger collect`".into(),
        );
    }
    let hardware = hardware(record, count)?;
    let mut state = state(record, count)?;
    if let Some(state) = state.as_mut().filter(|state| !state.in_service) {
        state.reason_age_s = reason_age_s(reader, record);
    }
    warn_of_summary(reader, record, count);

    for name in &partitions {
        let row = partitions::mentioned(reader, record, name);
        if !reader.rows.partitions.contains(&row) {
            reader.rows.partitions.push(row);
        }
    }
    for index in 0..count {
        let host = if hosts.len() == count {
            &hosts[index]
        } else {
            ""
        };
        let mut node = named(reader, names.get(index).map(Text::as_str), host);
        node.cluster = reader.cluster_of(record);
        node.fill_unknown(&hardware);
        let row = add_once(reader, node, state.as_ref());
        add_partitions(&mut reader.rows.nodes[row], &partitions);
    }
    Ok(())
}

fn hosts_in(record: &Record, field: Field) -> Result<Vec<Text>, String> {
    let list = record.hosts(field)?;
    Ok(list
        .and_then(|(list, _)| hostlist::expand(list))
        .unwrap_or_default())
}

/// Without `-N`, sinfo sums up several nodes in a row.
fn warn_of_summary(reader: &mut Reader, record: &Record, nodes: usize) {
    let is_least = |field| record.raw(field).trim().ends_with('+');
    if !record.has(Field::NodeList) && !record.has(Field::Hostname) && !record.has(Field::TimeLimit)
    {
        reader.warn("sinfo's rows name no node, so only their partitions are kept; `sinfo -N -O NodeList,...` names them");
    } else if nodes > 1 && (is_least(Field::Cpus) || is_least(Field::Memory)) {
        reader.warn("a size ending in `+` is the least of unlike nodes, and is left unknown; `sinfo -N` keeps each node's");
    }
}

/// Returns where the node's row is.
fn add_once(reader: &mut Reader, node: Node, state: Option<&NodeSnapshot>) -> usize {
    let key = (reader.summary.time, node.cluster.clone(), node.node.clone());
    let next_row = reader.rows.nodes.len();
    let row = *reader.nodes.entry(key).or_insert(next_row);
    if row != next_row {
        return row;
    }
    if let Some(state) = state {
        reader.rows.node_states.push(NodeSnapshot {
            time: reader.summary.time,
            cluster: node.cluster.clone(),
            node: node.node.clone(),
            cpus: node.cpus,
            gpus: node.gpus,
            path: reader.path.clone(),
            written_snapshot: reader.summary.written_time,
            ..state.clone()
        });
    }
    reader.rows.nodes.push(node);
    row
}

fn add_partitions(node: &mut Node, partitions: &[&str]) {
    for name in partitions {
        let name = Text::from(name.trim_end_matches('*'));
        let all = node.partitions.get_or_insert_default();
        if let Err(place) = all.binary_search(&name) {
            all.insert(place, name);
        }
    }
}

struct CpuStates {
    allocated: i64,
    total: i64,
}

/// From `A/I/O/T`.
fn cpu_states(record: &Record) -> Result<Option<CpuStates>, String> {
    record.essential(Field::CpuStates, |cell| {
        let counts: Vec<i64> = cell.split('/').map(values::count).collect::<Option<_>>()?;
        let [allocated, _, _, total] = counts[..] else {
            return None;
        };
        Some(CpuStates { allocated, total })
    })
}

/// Unknown if a `+` marks it as the least of unlike nodes.
fn exact(
    record: &Record,
    field: Field,
    parse: fn(&str) -> Option<i64>,
) -> Result<Option<i64>, String> {
    if record.raw(field).trim().ends_with('+') {
        return Ok(None);
    }
    record.essential(field, parse)
}

fn hardware(record: &Record, nodes: usize) -> Result<Node, String> {
    let layout: Vec<_> = record
        .get(Field::Layout)
        .unwrap_or_default()
        .split(':')
        .map(values::count)
        .collect();
    let in_layout = |at: usize| layout.get(at).copied().flatten();
    let sockets = exact(record, Field::Sockets, values::count)?.or(in_layout(0));
    let cores_per_socket = exact(record, Field::Cores, values::count)?.or(in_layout(1));
    let threads_per_core = exact(record, Field::Threads, values::count)?.or(in_layout(2));
    let product = |a: Option<i64>, b: Option<i64>| a?.checked_mul(b?);
    let cores = product(sockets, cores_per_socket);

    let listed = cpu_states(record)?
        .filter(|_| nodes == 1)
        .map(|states| states.total);
    let cpus = exact(record, Field::Cpus, values::count)?
        .or(listed)
        .or(product(cores, threads_per_core));
    let mebibytes = |cell: &str| values::size(cell, MIB);
    let mut node = Node {
        cpus,
        cores,
        reserved_cpus: reserved_cpus(record, cpus, threads_per_core),
        memory_bytes: exact(record, Field::Memory, mebibytes)?,
        reserved_memory_bytes: exact(record, Field::ReservedMemory, mebibytes)?,
        features: record.text(Field::Features),
        ..Node::default()
    };
    add_gpus(&mut node, record);
    Ok(node)
}

fn reserved_cpus(record: &Record, cpus: Option<i64>, threads_per_core: Option<i64>) -> Option<i64> {
    let effective = record
        .optional(Field::EffectiveCpus, values::count)
        .filter(|&cpus| cpus > 0);
    if let Some((all, effective)) = cpus.zip(effective) {
        return Some((all - effective).max(0));
    }
    if let Some(listed) = record.optional(Field::ReservedCpuList, hostlist::numbers) {
        return Some(listed.len() as i64);
    }
    record
        .optional(Field::ReservedCores, values::count)?
        .checked_mul(threads_per_core.unwrap_or(1))
}

fn add_gpus(node: &mut Node, record: &Record) {
    let Some(all) = gres(record, Field::Gres) else {
        return;
    };
    let show = |gpus: &Gpus| match gpus.model {
        Some(model) => format!("gpu:{model}:{}", gpus.count),
        None => format!("gpu:{}", gpus.count),
    };
    node.gpus = Some(all.iter().map(|gpus| gpus.count).sum());
    node.gres = Some(all.iter().map(show).collect::<Vec<_>>().join(",").into());
    if all.is_empty() {
        return;
    }
    let text = record.raw(Field::Gres).trim();
    node.gpu_shards = values::gres_count(text, "shard");
    node.gpu_mps = values::gres_count(text, "mps");
    node.gpus_tracked = record
        .optional(Field::ConfiguredTres, values::tres)
        .map(|tres| tres.gpus > 0);
}

/// `(null)` says that there are none; an empty cell says nothing.
fn gres<'a>(record: &Record<'a>, field: Field) -> Option<Vec<Gpus<'a>>> {
    if record.raw(field).trim() == "(null)" {
        return Some(Vec::new());
    }
    record.optional(field, values::gres)
}

fn state(record: &Record, nodes: usize) -> Result<Option<NodeSnapshot>, String> {
    let Some(state) = record.essential(Field::NodeState, values::node_state)? else {
        return Ok(None);
    };
    // For several nodes, sinfo prints a range of loads, and the sum of their CPUs.
    let load = record.optional(Field::Load, |cell| {
        cell.split('-')
            .next()?
            .parse::<f64>()
            .ok()
            .filter(|load| load.is_finite())
    });
    let listed = cpu_states(record)?
        .map(|states| states.allocated)
        .filter(|&cpus| nodes == 1 || cpus == 0);
    let allocated = record
        .essential(Field::CpusAllocated, values::count)?
        .or(listed);
    let is_live = state.responding && !state.powered_off && state.name != "down";
    Ok(Some(NodeSnapshot {
        state: Some(state.name),
        in_service: state.in_service,
        powered_off: state.powered_off,
        reason: record.text(Field::Reason).filter(|reason| reason != "none"),
        cpus_allocated: allocated,
        gpus_used: gpus_used(record).or((allocated == Some(0)).then_some(0)),
        cpu_load: load.filter(|_| is_live && nodes == 1),
        ..NodeSnapshot::default()
    }))
}

/// An age, unlike a time, stays right when the dump's zone is corrected. scontrol ends a reason with `[user@time]`.
fn reason_age_s(reader: &Reader, record: &Record) -> Option<i64> {
    let in_reason = || {
        Some(
            record
                .get(Field::Reason)?
                .strip_suffix(']')?
                .rsplit_once('@')?
                .1,
        )
    };
    let cell = record.value(Field::ReasonTime).or_else(in_reason)?;
    let set_at = reader
        .time(cell)
        .ok()?
        .earlier_reading(&reader.options.zone)?;
    Some(reader.summary.time.0 - set_at.0).filter(|&age| age >= 0)
}

fn gpus_used(record: &Record) -> Option<i64> {
    let Some(whole) = gres(record, Field::GresUsed) else {
        let allocated = record.optional(Field::Tres, values::tres)?;
        return Some(allocated.gpus).filter(|&gpus| gpus > 0);
    };
    let partly_used = values::cards_partly_used(record.raw(Field::GresUsed).trim());
    Some(whole.iter().map(|gpus| gpus.count).sum::<i64>() + partly_used)
}
