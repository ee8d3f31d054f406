//! `--json` of sacct, squeue, sinfo and scontrol.
//!
//! The schema changes with each release, so each field is sought in all the places where it has been, and is spelled
//! as the text dumps spell it.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::Field;
use super::reader::{Reader, Stop};
use super::record::Pairs;
use super::{lines, partitions};
use crate::sources::slurm::dump::Kind;
use crate::sources::slurm::names::{self, Names};
use crate::sources::slurm::values::show_duration;
use crate::tables::EXCLUSIVE;
use crate::time::{Time, Written};

type Document<'a> = IndexMap<String, &'a RawValue>;

/// In sacct's list of states, these flags say how a run ended, and the base state what the job did next.
const ENDINGS: [&str; 3] = ["REVOKED", "RESIZING", "REQUEUED"];
/// The flag in a partition's `shares`.
const FORCED: i64 = 32768;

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

fn fields(object: &Value, names: Names) -> Pairs {
    use Field::*;
    let mut pairs = Pairs::default();
    for &(field, paths) in names {
        let value = find(object, paths).unwrap_or_default();
        match field {
            Submit | Eligible | Start | End | Reservation if value == "0" => pairs.push(field, ""),
            Exclusive if value.is_empty() => {}
            _ => pairs.push(field, &value),
        }
    }
    pairs
}

fn add_exit_codes(pairs: &mut Pairs, job: &Value) {
    for (field, key) in [
        (Field::ExitCode, "exit_code"),
        (Field::DerivedExitCode, "derived_exit_code"),
    ] {
        pairs.push(
            field,
            &job.get(key).and_then(exit_status).unwrap_or_default(),
        );
    }
}

/// As `CODE:SIGNAL`.
fn exit_status(status: &Value) -> Option<String> {
    // Earlier releases give the number that wait(2) does.
    if let Some(waited) = number(status, "") {
        return (0..=0xffff)
            .contains(&waited)
            .then(|| format!("{}:{}", waited >> 8, waited & 0x7f));
    }
    if let Some(signal) =
        number(status, "/signal/id /signal/signal_id").filter(|&signal| signal > 0)
    {
        return Some(format!("0:{signal}"));
    }
    let code = number(status, "/return_code").filter(|code| (0..256).contains(code))?;
    Some(format!("{code}:0"))
}

fn tres_count(object: &Value, path: &str, name: &str) -> String {
    let list = tres_list(object, path);
    let count = list
        .split(',')
        .find_map(|item| item.strip_prefix(name)?.strip_prefix('='));
    count.unwrap_or_default().to_owned()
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

/// Reads each JSON document in the file. Text around them is passed over.
pub fn read(reader: &mut Reader, bytes: &[u8]) -> Result<(), Stop> {
    let file = lines::lenient_utf8(bytes);
    let mut counter = LineCounter {
        file: &file,
        offset: 0,
        line: 1,
    };
    let mut rest: &str = &file;
    while let Some(line) = rest.split_inclusive('\n').next() {
        if !line.trim_start().starts_with('{') {
            reader.is_note(line);
            rest = &rest[line.len()..];
            continue;
        }
        let refuse =
            |why: String| Stop::Refused(format!("cannot read this JSON: {why}; dump it again"));
        crate::json::check_depth(rest.as_bytes()).map_err(refuse)?;
        let mut documents = serde_json::Deserializer::from_str(rest).into_iter::<Document>();
        let Some(document) = documents.next() else {
            break;
        };
        read_document(
            reader,
            &document.map_err(|error| refuse(error.to_string()))?,
            &mut counter,
        )?;
        rest = &rest[documents.byte_offset()..];
    }
    Ok(())
}

struct LineCounter<'a> {
    file: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    /// The line on which an item of the file begins. Items are asked for in their order.
    fn line_of(&mut self, item: &RawValue) -> usize {
        let offset = item.get().as_ptr() as usize - self.file.as_ptr() as usize;
        self.line += memchr::memchr_iter(b'\n', &self.file.as_bytes()[self.offset..offset]).count();
        self.offset = offset;
        self.line
    }
}

fn parse(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).unwrap_or_default()
}

fn read_document(
    reader: &mut Reader,
    document: &Document,
    counter: &mut LineCounter,
) -> Result<(), Stop> {
    let items_of = |list: &'static str| {
        Some((
            list,
            serde_json::from_str::<Vec<&RawValue>>(document.get(list)?.get()).ok()?,
        ))
    };
    let Some((list, items)) = ["jobs", "nodes", "sinfo", "partitions"]
        .into_iter()
        .find_map(items_of)
    else {
        return Err(Stop::Refused(
            "this JSON is not the output of sacct, squeue, sinfo or scontrol".into(),
        ));
    };
    if let Some(cluster) = document
        .get("meta")
        .and_then(|meta| find(&parse(meta), "/slurm/cluster"))
    {
        reader.cluster = cluster.into();
    }
    let updated = document
        .get("last_update")
        .and_then(|time| Time::plausible(number(&parse(time), "")?));
    if let Some(time) = updated {
        reader.date_snapshot(Written::Exact(time));
    }
    reader.summary.kind = if list == "jobs" {
        Kind::Squeue
    } else {
        Kind::Sinfo
    };
    reader.summary.has_users = true;
    for item in items {
        let line = counter.line_of(item);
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
    let id = printed_id(job);
    let steps = job
        .get("steps")
        .and_then(Value::as_array)
        .map_or(&[][..], Vec::as_slice);
    let states = find(job, "/state/current").unwrap_or_default();
    let ending = ENDINGS
        .into_iter()
        .find(|&ending| states.split(',').any(|state| state == ending));

    let mut pairs = fields(job, names::SACCT_JSON);
    pairs.push(Field::JobId, &id);
    pairs.push(Field::State, ending.unwrap_or(&states));
    pairs.push(Field::Tres, &tres_list(job, "/tres/allocated"));
    pairs.push(Field::RequestedTres, &tres_list(job, "/tres/requested"));
    pairs.push(Field::TotalCpu, &total_cpu(job, steps));
    pairs.push(
        Field::EnergyRaw,
        &tres_count(job, "/tres/allocated", "energy"),
    );
    add_exit_codes(&mut pairs, job);
    pairs.with_record(|record| reader.record(Kind::Sacct, record, line))?;
    for step in steps {
        step_fields(step, &id).with_record(|record| reader.record(Kind::Sacct, record, line))?;
    }
    Ok(())
}

fn printed_id(job: &Value) -> String {
    let parent = |path| number(job, path).filter(|&id| id != 0);
    if let Some(array) = parent("/array/job_id") {
        if let Some(tasks) = find(job, "/array/task").filter(|tasks| !tasks.starts_with("0x")) {
            return format!("{array}_[{tasks}]");
        }
        if let Some(task) = number(job, "/array/task_id") {
            return format!("{array}_{task}");
        }
    }
    match parent("/het/job_id") {
        Some(het_job) => format!("{het_job}+{}", number(job, "/het/job_offset").unwrap_or(0)),
        None => find(job, "/job_id").unwrap_or_default(),
    }
}

fn total_cpu(job: &Value, steps: &[Value]) -> String {
    let micros_of = |object: &Value| {
        let part = |path| number(object, path).unwrap_or(0).clamp(0, 1 << 40);
        part("/time/total/seconds") * 1_000_000 + part("/time/total/microseconds")
    };
    // Some releases leave the job's own total at 0.
    let micros = micros_of(job).max(steps.iter().map(micros_of).fold(0, i64::saturating_add));
    format!(
        "{}.{:06}",
        show_duration(micros / 1_000_000),
        micros % 1_000_000
    )
}

fn step_fields(step: &Value, job_id: &str) -> Pairs {
    let step_id = find(step, "/step/id/step_id /step/id").unwrap_or_default();
    let name = step_id
        .rsplit('.')
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or("0");
    let mut pairs = fields(step, names::STEP_JSON);
    pairs.push(Field::JobId, &format!("{job_id}.{name}"));
    pairs.push(Field::Tres, &tres_list(step, "/tres/allocated"));
    pairs.push(
        Field::MaxRss,
        &tres_count(step, "/tres/requested/max", "mem"),
    );
    pairs.push(Field::UsageTotal, &tres_list(step, "/tres/requested/total"));
    pairs.push(
        Field::EnergyRaw,
        &tres_count(step, "/tres/allocated", "energy"),
    );
    pairs
}

fn queued(
    reader: &mut Reader,
    job: &Value,
    updated: Option<Time>,
    line: usize,
) -> Result<(), Stop> {
    let states = find(job, "/job_state").unwrap_or_default();
    let mut pairs = fields(job, names::SQUEUE_JSON);
    pairs.push(Field::State, &states);
    add_exit_codes(&mut pairs, job);
    if find(job, "/shared").as_deref() == Some("none") {
        pairs.push(Field::OverSubscribe, "NO");
    }
    if let Some(of_nodes) = find(job, "/gres_detail").filter(|list| !list.is_empty()) {
        pairs.push(Field::AllocatedGres, &of_nodes);
    }
    // The JSON has no run time. Only a time inside the dump may stand in for the present.
    if states.starts_with("RUNNING")
        && let Some((now, start)) = updated.zip(number(job, "/start_time"))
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
    for &(field, paths) in names::NODE_JSON {
        pairs.push(field, &find(node, paths).unwrap_or_default());
    }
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
    let name = find(partition, "/name").unwrap_or_default();
    let mut pairs = fields(partition, names::PARTITION_JSON);
    pairs.push(
        Field::OverSubscribe,
        &over_subscribe(partition).unwrap_or_default(),
    );
    if find(partition, "/flags").is_some_and(|flags| {
        flags
            .to_uppercase()
            .split(',')
            .any(|flag| flag == "DEFAULT")
    }) {
        pairs.push(Field::IsDefault, "YES");
    }
    pairs.with_record(|record| partitions::read(reader, record, &name, line))
}

/// As scontrol's text spells it.
fn over_subscribe(partition: &Value) -> Option<String> {
    // A release that has this leaves `shares` at 0.
    if let Some(word) = find(partition, "/partition/oversubscribe") {
        return Some(word);
    }
    Some(match number(partition, "/maximums/shares")? {
        0 => EXCLUSIVE.into(),
        1 => "NO".into(),
        jobs @ ..FORCED => format!("YES:{jobs}"),
        forced => format!("FORCE:{}", forced - FORCED),
    })
}
