//! What a job held or asked for: nodes, CPUs, memory and GPUs.

use super::fields::Field;
use super::record::{Record, UNREADABLE};
use crate::sources::slurm::values::{self, GIB, Gpus, MIB, Tres};
use crate::tables::{Job, Source};
use crate::text::Text;

/// More nodes than any cluster has. Each one that a job lists gets a row for every day.
const MOST_JOB_HOSTS: i64 = 200_000;
/// Up to this many, hosts beyond a job's CPUs do no harm.
const HARMLESS_HOSTS: i64 = 1_000;
/// More than any node has. Some releases print their flag for "each CPU" as 2 PiB more.
const MOST_NODE_BYTES: i64 = 128 * 1024 * GIB;

/// What a record shows of whether its job was given resources.
#[derive(Clone, Copy)]
pub enum Allocation {
    Given,
    NotGiven,
    NotShown,
}

pub fn add(job: &mut Job, record: &Record) -> Result<Allocation, String> {
    let allocated = record.optional(Field::Tres, values::tres);
    let requested = match allocated {
        Some(_) => None,
        None => record.optional(Field::RequestedTres, values::tres),
    };
    let tres = allocated.as_ref().or(requested.as_ref());
    let hosts = add_node_list(job, record)?;

    job.nodes = allocated.as_ref().and_then(|tres| tres.nodes);
    job.nodes = job
        .nodes
        .or_else(|| record.optional(Field::Nodes, least_count))
        .or(hosts);
    job.nodes = job.nodes.or(tres.and_then(|tres| tres.nodes));
    job.cpus = cpus(record, tres)?;
    check_host_count(hosts.unwrap_or(0), job.cpus)?;
    add_memory(job, record, tres);
    add_gpus(job, record, tres);
    job.billing = allocated.as_ref().and_then(|tres| tres.billing);
    job.exclusive = exclusive(record);

    // For a job that waits, squeue prints the request in place of the allocation.
    let has_tres = allocated.is_some() && job.is_only_from(Source::Sacct);
    Ok(if hosts.is_some() || has_tres {
        Allocation::Given
    } else if record.has(Field::Tres) || record.has(Field::NodeList) {
        Allocation::NotGiven
    } else {
        Allocation::NotShown
    })
}

/// Returns the number of hosts.
fn add_node_list(job: &mut Job, record: &Record) -> Result<Option<i64>, String> {
    let field = if record.has(Field::NodeList) {
        Field::NodeList
    } else {
        Field::NodeListOrReason
    };
    if record.raw(field).starts_with('(') {
        return Ok(None);
    }
    let hosts = record.hosts_unless_odd(field)?;
    job.node_list = hosts.map(|(list, _)| list.into());
    Ok(hosts.map(|(_, count)| count as i64))
}

/// A job that waits may ask for a range, as in `2-4`, and a script may have written 2 as `2.0`.
fn least_count(cell: &str) -> Option<i64> {
    values::count(cell)
        .or_else(|| values::count(cell.strip_suffix(".0").or(cell.split('-').next())?))
}

fn cpus(record: &Record, tres: Option<&Tres>) -> Result<Option<i64>, String> {
    let held = record
        .essential(Field::Cpus, least_count)?
        .filter(|&cpus| cpus > 0);
    let listed = tres.and_then(|tres| tres.cpus);
    Ok(held
        .or(listed)
        .or_else(|| record.optional(Field::RequestedCpus, least_count)))
}

fn check_host_count(hosts: i64, cpus: Option<i64>) -> Result<(), String> {
    let why = match cpus {
        _ if hosts > MOST_JOB_HOSTS => format!("and the limit for one job is {MOST_JOB_HOSTS}"),
        Some(cpus) if hosts > cpus.max(HARMLESS_HOSTS) => {
            format!("and the job has only {cpus} CPUs")
        }
        _ => return Ok(()),
    };
    Err(format!(
        "NodeList names {hosts} hosts, {why}; correct the row"
    ))
}

fn exclusive(record: &Record) -> Option<bool> {
    if !record.has(Field::Exclusive) {
        // This is how scontrol marks an exclusive job before Slurm 26.05.
        return (record.get(Field::OverSubscribe) == Some("NO")).then_some(true);
    }
    let word = record.get(Field::Exclusive)?;
    Some(
        ["NODE", "TOPO", "true"]
            .iter()
            .any(|whole| word.eq_ignore_ascii_case(whole)),
    )
}

struct RequestedMemory {
    bytes: i64,
    decimal_gb: f64,
}

fn add_memory(job: &mut Job, record: &Record, tres: Option<&Tres>) {
    const IMPOSSIBLE: &str = "gives more memory than a node can have";
    let most_nodes = job.nodes.or(job.cpus).unwrap_or(1).max(1);
    let is_possible = |bytes: i64| bytes / most_nodes < MOST_NODE_BYTES;

    let mut listed = tres.and_then(|tres| tres.memory_bytes);
    if listed.take_if(|bytes| !is_possible(*bytes)).is_some() {
        record.note_odd(Field::Tres, IMPOSSIBLE);
    }
    let mut requested = requested_memory(job, record);
    if requested
        .take_if(|memory| !is_possible(memory.bytes))
        .is_some()
        && listed.is_none()
    {
        record.note_odd(Field::RequestedMemory, IMPOSSIBLE);
    }
    job.requested_decimal_gb = requested.as_ref().map(|memory| memory.decimal_gb);
    job.memory_bytes = listed
        .or(requested.map(|memory| memory.bytes))
        .filter(|&bytes| bytes > 0);
}

fn requested_memory(job: &Job, record: &Record) -> Option<RequestedMemory> {
    let cell = record.value(Field::RequestedMemory)?;
    let (size, times) = values::requested_memory(cell, job.cpus, job.nodes);
    let Some(bytes) = values::size(size, MIB) else {
        record.note_odd(Field::RequestedMemory, UNREADABLE);
        return None;
    };
    if bytes > 0 && !cell.ends_with(|c: char| c.is_ascii_alphabetic()) {
        record.note_odd(
            Field::RequestedMemory,
            "has no unit, which sacct always prints",
        );
        return None;
    }
    Some(RequestedMemory {
        bytes: bytes.saturating_mul(times?),
        decimal_gb: values::decimal_gb(size, MIB)? * times? as f64,
    })
}

fn add_gpus(job: &mut Job, record: &Record, tres: Option<&Tres>) {
    if let Some(tres) = tres {
        job.gpus = Some(tres.gpus);
        job.gpu_type = joined(tres.gpu_types.iter().copied());
        job.gpu_cards = tres.gpu_cards;
        job.gpu_shards = tres.gpu_shards;
        job.gpu_mps = tres.gpu_mps;
        job.gpus_from_tres = true;
    }
    let Some(gres) = gres_of_job(job, record) else {
        if job.gpus.unwrap_or(0) == 0 && shows_that_it_has_no_gres(record) {
            job.gpus = Some(0);
            job.gpus_from_tres = false;
        }
        return;
    };
    // A TRES list names GPUs, their types and their shards only where the site tracks each of them.
    if job.gpus.unwrap_or(0) == 0 {
        job.gpus = Some(
            gres.gpus
                .iter()
                .map(|gpus| gpus.count.saturating_mul(gres.times))
                .fold(0, i64::saturating_add),
        );
        job.gpus_from_tres = false;
    }
    if job.gpu_type.is_none() {
        job.gpu_type = joined(gres.gpus.iter().filter_map(|gpus| gpus.model));
    }
    let parts =
        |name| values::gres_count(gres.text, name).map(|count| count.saturating_mul(gres.times));
    job.gpu_shards = job.gpu_shards.or_else(|| parts("shard"));
    job.gpu_mps = job.gpu_mps.or_else(|| parts("mps"));
}

struct JobGres<'a> {
    text: &'a str,
    gpus: Vec<Gpus<'a>>,
    /// How often the job has what the text lists.
    times: i64,
}

/// The first of the record's lists that names a GPU, or a part of one.
fn gres_of_job<'a>(job: &Job, record: &Record<'a>) -> Option<JobGres<'a>> {
    let fields = [
        Field::AllocatedGres,
        Field::TresPerJob,
        Field::RequestedGres,
        Field::TresPerNode,
        Field::TresPerTask,
    ];
    fields.into_iter().find_map(|field| {
        let text = record.value(field)?;
        let gpus = record.optional(field, |cell| {
            values::gres(cell).filter(|_| field.fits(cell))
        })?;
        if gpus.is_empty() && !text.contains("shard") && !text.contains("mps") {
            return None;
        }
        let times = match field {
            Field::AllocatedGres | Field::TresPerJob => 1,
            _ if text.contains("PER_JOB:") => 1,
            _ if field == Field::TresPerTask || text.contains("PER_TASK:") => {
                record.optional(Field::Tasks, values::count)?
            }
            _ => job.nodes.unwrap_or(1),
        };
        Some(JobGres { text, gpus, times })
    })
}

/// N/A in `%b` alone proves nothing: a job that asked with `--gpus` shows it too.
fn shows_that_it_has_no_gres(record: &Record) -> bool {
    let is_readable =
        |field: Field| record.has(field) && field.fits(record.raw(field).trim_ascii());
    let shows_both = !record.raw(Field::TresPerJob).is_empty() && record.has(Field::TresPerNode);
    shows_both || is_readable(Field::AllocatedGres) || is_readable(Field::RequestedGres)
}

fn joined<'a>(types: impl Iterator<Item = &'a str>) -> Option<Text> {
    let mut types: Vec<&str> = types.collect();
    types.sort_unstable();
    types.dedup();
    Some(Text::from(types.join(","))).filter(|text| !text.is_empty())
}

pub fn energy(record: &Record) -> Option<i64> {
    let field = if record.has(Field::EnergyRaw) {
        Field::EnergyRaw
    } else {
        Field::Energy
    };
    let cell = record.value(field)?;
    let joules = values::energy(cell);
    // A counter that ran backwards, with or without wrapping round, is as unknown as one that reads 0.
    let ran_backwards = cell.starts_with('-') || cell.starts_with("1844");
    if joules.is_none() && !ran_backwards {
        record.note_odd(field, UNREADABLE);
    }
    joules.filter(|&joules| joules > 0)
}
