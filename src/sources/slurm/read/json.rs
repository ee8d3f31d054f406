//! `--json` of sacct, squeue, sinfo and scontrol.
//!
//! The schema changes with each release, so each field is sought in all the places where it has been, and is spelled
//! as the text dumps spell it.

use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::{Field, Pairs};
use super::{Reader, Stop, nodes};
use crate::sources::slurm::Kind;
use crate::sources::slurm::values::show_duration;
use crate::text;
use crate::time::{Time, Written};

type Paths = &'static [(Field, &'static str)];

const ACCOUNTED: Paths = &[
    (Field::JobIdRaw, "/job_id"),
    (Field::Cluster, "/cluster"),
    (Field::Name, "/name"),
    (Field::User, "/user"),
    (Field::Account, "/account"),
    (Field::Partition, "/partition"),
    (Field::Qos, "/qos"),
    (Field::State, "/state/current"),
    (Field::Submit, "/time/submission"),
    (Field::Start, "/time/start"),
    (Field::End, "/time/end"),
    (Field::ElapsedRaw, "/time/elapsed"),
    (Field::TimeLimitRaw, "/time/limit"),
    (Field::NodeList, "/nodes"),
    (Field::WorkDir, "/working_directory"),
];

const STEP: Paths = &[
    (Field::State, "/state"),
    (Field::Start, "/time/start"),
    (Field::Tasks, "/tasks/count"),
];

const QUEUED: Paths = &[
    (Field::JobId, "/job_id"),
    (Field::ArrayJobId, "/array_job_id"),
    (Field::ArrayTaskId, "/array_task_string /array_task_id"),
    (Field::HetJobId, "/het_job_id"),
    (Field::HetJobOffset, "/het_job_offset"),
    (Field::Cluster, "/cluster"),
    (Field::Name, "/name"),
    (Field::User, "/user_name"),
    (Field::Account, "/account"),
    (Field::Partition, "/partition"),
    (Field::Qos, "/qos"),
    (Field::State, "/job_state"),
    (Field::Reason, "/state_reason"),
    (Field::Submit, "/submit_time"),
    (Field::Start, "/start_time"),
    (Field::End, "/end_time"),
    (Field::TimeLimitRaw, "/time_limit"),
    (Field::Nodes, "/node_count"),
    (Field::Cpus, "/cpus"),
    (Field::NodeList, "/nodes"),
    (Field::Tres, "/tres_alloc_str"),
    (Field::RequestedTres, "/tres_req_str"),
    (Field::WorkDir, "/current_working_directory"),
];

/// A node of `scontrol --json` and early `sinfo --json`, or a group of nodes of the later one.
const NODE: Paths = &[
    (Field::NodeList, "/name"),
    (Field::Hostname, "/hostname"),
    (Field::Cpus, "/cpus/maximum /cpus"),
    (Field::CpusAllocated, "/alloc_cpus"),
    (Field::Sockets, "/sockets/maximum /sockets"),
    (Field::Cores, "/cores/maximum /cores"),
    (Field::Threads, "/threads/maximum /threads"),
    (Field::Memory, "/real_memory /memory/minimum"),
    (Field::ReservedMemory, "/specialized_memory"),
    (Field::Features, "/features/total /features"),
    (Field::Partition, "/partitions /partition/name"),
    (Field::Reason, "/reason/description /reason"),
];

/// A value as text. Numbers may be wrapped as `{set, infinite, number}`, and lists are joined by commas.
fn spell(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        Value::Array(items) => Some(items.iter().filter_map(spell).collect::<Vec<_>>().join(",")),
        Value::Object(wrapped) if wrapped.get("infinite") == Some(&true.into()) => {
            Some("UNLIMITED".into())
        }
        Value::Object(wrapped) if wrapped.get("set") == Some(&true.into()) => {
            spell(wrapped.get("number")?)
        }
        _ => None,
    }
}

fn find(object: &Value, paths: &str) -> Option<String> {
    paths
        .split(' ')
        .find_map(|path| spell(object.pointer(path)?))
}

fn number(object: &Value, paths: &str) -> Option<i64> {
    find(object, paths)?.parse().ok()
}

fn fields(object: &Value, paths: Paths) -> Pairs {
    let mut pairs = Pairs::default();
    for (field, paths) in paths {
        let is_time = matches!(field, Field::Submit | Field::Start | Field::End);
        pairs.push(
            *field,
            &find(object, paths)
                .filter(|value| !(is_time && value == "0"))
                .unwrap_or_default(),
        );
    }
    pairs
}

fn tres_list(object: &Value, path: &str) -> String {
    let item = |tres: &Value| {
        let name = find(tres, "/name")
            .map(|name| format!("/{name}"))
            .unwrap_or_default();
        Some(format!(
            "{}{name}={}",
            find(tres, "/type")?,
            number(tres, "/count").filter(|&count| count >= 0)?
        ))
    };
    object
        .pointer(path)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(item)
        .collect::<Vec<_>>()
        .join(",")
}

pub fn read(reader: &mut Reader, bytes: &[u8]) -> Result<(), Stop> {
    let source = text::lenient_utf8(bytes);
    let refuse =
        |why: String| Stop::Refused(format!("cannot read this JSON: {why}; dump it again"));
    crate::json::check_depth(bytes).map_err(refuse)?;
    let document: indexmap::IndexMap<String, &RawValue> =
        serde_json::from_str(&source).map_err(|error| refuse(error.to_string()))?;
    let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).unwrap_or_default();
    let (list, items) = (["jobs", "nodes", "sinfo", "partitions"].into_iter())
        .find_map(|list| {
            Some((
                list,
                serde_json::from_str::<Vec<&RawValue>>(document.get(list)?.get()).ok()?,
            ))
        })
        .ok_or_else(|| {
            Stop::Refused("this JSON is not the output of sacct, squeue, sinfo or scontrol".into())
        })?;
    if let Some(cluster) = document
        .get("meta")
        .and_then(|meta| find(&parse(meta), "/slurm/cluster"))
    {
        reader.cluster = cluster.into();
    }
    let updated = document
        .get("last_update")
        .and_then(|time| Time::plausible(spell(&parse(time))?.parse().ok()?));
    if let Some(time) = updated {
        reader.date_snapshot(Written::Exact(time));
    }
    reader.summary.kind = if list == "jobs" {
        Kind::Squeue
    } else {
        Kind::Sinfo
    };
    reader.summary.has_users = true;
    let (mut line, mut counted) = (1, 0);
    for item in items {
        let offset = item.get().as_ptr() as usize - source.as_ptr() as usize;
        line += memchr::memchr_iter(b'\n', &source.as_bytes()[counted..offset]).count();
        counted = offset;
        let object = parse(item);
        match list {
            "jobs" if object.get("job_state").is_some() => queued(reader, &object, updated, line)?,
            "jobs" => accounted(reader, &object, line)?,
            "partitions" => partition(reader, &object, line)?,
            _ => node(reader, &object, line)?,
        }
    }
    Ok(())
}

fn accounted(reader: &mut Reader, job: &Value, line: usize) -> Result<(), Stop> {
    reader.summary.kind = Kind::Sacct;
    let parent = |path| number(job, path).filter(|&id| id != 0);
    let id = match (
        parent("/array/job_id"),
        find(job, "/array/task"),
        number(job, "/array/task_id"),
        parent("/het/job_id"),
    ) {
        (Some(array), Some(tasks), ..) if !tasks.starts_with("0x") => format!("{array}_[{tasks}]"),
        (Some(array), _, Some(task), _) => format!("{array}_{task}"),
        (.., Some(het)) => format!("{het}+{}", number(job, "/het/job_offset").unwrap_or(0)),
        _ => find(job, "/job_id").unwrap_or_default(),
    };
    let steps = job
        .get("steps")
        .and_then(Value::as_array)
        .map_or(&[][..], Vec::as_slice);
    let cpu_micros = |of: &Value| {
        let part = |path| number(of, path).unwrap_or(0).clamp(0, 1 << 40);
        part("/time/total/seconds") * 1_000_000 + part("/time/total/microseconds")
    };
    // Some releases leave the job's own total at 0.
    let micros = cpu_micros(job).max(steps.iter().map(cpu_micros).fold(0, i64::saturating_add));
    let joules = |of: &Value| {
        tres_list(of, "/tres/allocated")
            .split(',')
            .find_map(|item| item.strip_prefix("energy=").map(str::to_owned))
    };
    let mut pairs = fields(job, ACCOUNTED);
    pairs.push(Field::JobId, &id);
    pairs.push(Field::Tres, &tres_list(job, "/tres/allocated"));
    pairs.push(Field::RequestedTres, &tres_list(job, "/tres/requested"));
    pairs.push(
        Field::TotalCpu,
        &format!(
            "{}.{:06}",
            show_duration(micros / 1_000_000),
            micros % 1_000_000
        ),
    );
    pairs.push(Field::EnergyRaw, &joules(job).unwrap_or_default());
    pairs.with_record(|record| reader.record(Kind::Sacct, record, line))?;
    for step in steps {
        let name = find(step, "/step/id/step_id /step/id").unwrap_or_default();
        let mut pairs = fields(step, STEP);
        pairs.push(
            Field::JobId,
            &format!(
                "{id}.{}",
                name.rsplit('.')
                    .next()
                    .filter(|name| !name.is_empty())
                    .unwrap_or("0")
            ),
        );
        let largest = tres_list(step, "/tres/requested/max");
        pairs.push(
            Field::MaxRss,
            largest
                .split(',')
                .find_map(|item| item.strip_prefix("mem="))
                .unwrap_or_default(),
        );
        pairs.push(Field::UsageTotal, &tres_list(step, "/tres/requested/total"));
        pairs.push(Field::EnergyRaw, &joules(step).unwrap_or_default());
        pairs.with_record(|record| reader.record(Kind::Sacct, record, line))?;
    }
    Ok(())
}

fn queued(
    reader: &mut Reader,
    job: &Value,
    updated: Option<Time>,
    line: usize,
) -> Result<(), Stop> {
    let mut pairs = fields(job, QUEUED);
    // The JSON has no run time. Only a time inside the dump may stand in for the present.
    if find(job, "/job_state").is_some_and(|state| state.starts_with("RUNNING"))
        && let (Some(now), Some(start)) = (updated, number(job, "/start_time"))
    {
        pairs.push(
            Field::ElapsedRaw,
            &now.0.saturating_sub(start).max(0).to_string(),
        );
    }
    pairs.with_record(|record| reader.record(Kind::Squeue, record, line))
}

fn node(reader: &mut Reader, node: &Value, line: usize) -> Result<(), Stop> {
    let mut pairs = Pairs::default();
    if let Some(names) = find(node, "/nodes/nodes") {
        pairs.push(Field::NodeList, &names);
        // A group's sizes are those of each node only if all are alike, and its use only if it is one node.
        for (field, size) in [(Field::Cpus, "/cpus"), (Field::Memory, "/memory")] {
            if number(node, &format!("{size}/minimum")) != number(node, &format!("{size}/maximum"))
            {
                pairs.push(field, "0+");
            }
        }
        if !names.contains(',') {
            pairs.push(
                Field::CpusAllocated,
                &find(node, "/cpus/allocated").unwrap_or_default(),
            );
        }
    }
    NODE.iter()
        .for_each(|(field, paths)| pairs.push(*field, &find(node, paths).unwrap_or_default()));
    let state = [find(node, "/node/state /state"), find(node, "/state_flags")];
    pairs.push(
        Field::NodeState,
        &state
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("+")
            .replace(',', "+"),
    );
    pairs.push(
        Field::Gres,
        &find(node, "/gres/total /gres").unwrap_or_else(|| "(null)".into()),
    );
    pairs.push(
        Field::GresUsed,
        &find(node, "/gres/used /gres_used").unwrap_or_default(),
    );
    let load =
        number(node, "/cpu_load /cpus/load/maximum").filter(|&load| load < u32::MAX as i64 - 1);
    pairs.push(
        Field::Load,
        &load
            .map(|hundredths| (hundredths as f64 / 100.0).to_string())
            .unwrap_or_default(),
    );
    pairs.with_record(|record| reader.record(Kind::Sinfo, record, line))
}

fn partition(reader: &mut Reader, partition: &Value, line: usize) -> Result<(), Stop> {
    let pairs = fields(
        partition,
        &[
            (Field::TimeLimit, "/maximums/time /max_time_limit"),
            (Field::NodeList, "/nodes/configured /nodes"),
        ],
    );
    let outcome = pairs.with_record(|record| {
        let name = find(partition, "/name").ok_or("the partition has no name; dump it again")?;
        let node_list = record.hosts(Field::NodeList)?.map(|(list, _)| list.into());
        let row = crate::tables::Partition {
            node_list,
            ..nodes::partition(reader, record, &name)?
        };
        reader.rows.partitions.push(row);
        Ok(())
    });
    reader.settle(outcome, line)
}
