//! `Key=value` records: `scontrol show job`, `node` and `partition`, and slurm.conf.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::fields::{Field, Pairs};
use super::lines::{Line, Lines, MOST_LINE_BYTES};
use super::{Reader, Stop, nodes};
use crate::sources::slurm::values::{self, hostlist};
use crate::sources::slurm::{Kind, Source};
use crate::text::lenient_utf8;

/// Keys in lower case. Of two keys for one field, the one listed first counts.
const JOB: &[(&str, Field)] = &[
    ("jobid", Field::JobId),
    ("arrayjobid", Field::ArrayJobId),
    ("arraytaskid", Field::ArrayTaskId),
    ("hetjobid", Field::HetJobId),
    ("hetjoboffset", Field::HetJobOffset),
    ("jobname", Field::Name),
    ("userid", Field::User),
    ("account", Field::Account),
    ("qos", Field::Qos),
    ("jobstate", Field::State),
    ("reason", Field::Reason),
    ("runtime", Field::Elapsed),
    ("timelimit", Field::TimeLimit),
    ("submittime", Field::Submit),
    ("starttime", Field::Start),
    ("endtime", Field::End),
    ("partition", Field::Partition),
    ("nodelist", Field::NodeList),
    ("numnodes", Field::Nodes),
    ("numcpus", Field::Cpus),
    ("alloctres", Field::Tres),
    ("tres", Field::Tres),
    ("reqtres", Field::RequestedTres),
    ("workdir", Field::WorkDir),
];

const NODE: &[(&str, Field)] = &[
    ("nodename", Field::NodeList),
    ("nodehostname", Field::Hostname),
    ("cputot", Field::Cpus),
    ("cpus", Field::Cpus),
    ("cpualloc", Field::CpusAllocated),
    ("cpuload", Field::Load),
    ("sockets", Field::Sockets),
    ("corespersocket", Field::Cores),
    ("threadspercore", Field::Threads),
    ("realmemory", Field::Memory),
    ("memspeclimit", Field::ReservedMemory),
    ("availablefeatures", Field::Features),
    ("features", Field::Features),
    ("gres", Field::Gres),
    ("gresused", Field::GresUsed),
    ("alloctres", Field::Tres),
    ("partitions", Field::Partition),
    ("state", Field::NodeState),
    ("reason", Field::Reason),
];

const PARTITION: &[(&str, Field)] = &[
    ("nodes", Field::NodeList),
    ("maxtime", Field::TimeLimit),
    ("default", Field::IsDefault),
    ("oversubscribe", Field::OverSubscribe),
    ("preemptmode", Field::PreemptMode),
];

/// Values that run to the end of their line, unless the whole record is on one.
const TO_LINE_END: &[&str] = &[
    "jobname",
    "command",
    "workdir",
    "comment",
    "admincomment",
    "stdout",
    "stderr",
    "stdin",
    "os",
];
const MOST_INCLUDES: usize = 8;

type Values = HashMap<String, String>;

fn first_key(line: &str) -> Option<String> {
    let (key, _) = line.split_once('=')?;
    (!key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        .then(|| key.to_ascii_lowercase())
}

pub fn is_record(line: &str) -> bool {
    let starts = [
        "jobid",
        "nodename",
        "partitionname",
        "clustername",
        "slurmctldhost",
        "controlmachine",
        "autodetect",
    ];
    first_key(line.trim_start()).is_some_and(|key| starts.contains(&key.as_str()))
}

/// What earlier lines of slurm.conf have set for later ones.
#[derive(Default)]
struct Conf {
    node_defaults: Values,
    partition_defaults: Values,
    node_sets: Values,
    preempt_mode: Option<String>,
    gres: Vec<(usize, Values)>,
}

pub fn read(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    let mut conf = Conf::default();
    let folder = reader
        .source
        .path()
        .and_then(Path::parent)
        .map(Path::to_owned)
        .unwrap_or_default();
    read_records(reader, lines, &mut conf, &folder, 0)?;
    gres_conf(reader, &conf)?;
    if reader.summary.kind == Kind::Unknown {
        return Err(Stop::Refused(super::UNKNOWN.into()));
    }
    // These two settings hold for the whole file, wherever they stand.
    let cluster = reader.cluster.clone();
    reader
        .rows
        .clusters_mut()
        .filter(|name| name.is_empty())
        .for_each(|name| *name = cluster.clone());
    if let Some(mode) = conf.preempt_mode.map(|mode| mode.to_uppercase()) {
        for partition in &mut reader.rows.partitions {
            let own = partition
                .preempt_mode
                .take()
                .filter(|own| mode.contains("GANG") && own != "OFF");
            partition.preempt_mode =
                Some(own.map_or(mode.clone(), |own| format!("GANG,{own}")).into());
        }
    }
    Ok(())
}

fn read_records(
    reader: &mut Reader,
    lines: &mut Lines,
    conf: &mut Conf,
    folder: &Path,
    depth: usize,
) -> Result<(), Stop> {
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let mut text = lenient_utf8(&line.bytes).into_owned();
        if reader.is_note(&text) || text.starts_with("No jobs in the system") {
            continue;
        }
        let is_job = text.starts_with("JobId=");
        let is_live = is_job || text.starts_with("NodeName=") || text.starts_with("PartitionName=");
        while text.len() < MOST_LINE_BYTES
            && let Some(next) = lines.peek(0)?.map(|next| lenient_utf8(&next.bytes))
        {
            let indented = next.starts_with([' ', '\t'])
                && !is_record(&next)
                && !next.trim_start().starts_with('#');
            if let Some(continued) = without_comment(&text)
                .trim_end()
                .strip_suffix('\\')
                .filter(|_| !is_job)
            {
                text = format!("{continued} {next}");
            } else if (is_live && indented)
                || (is_job && !next.starts_with("JobId=") && !next.starts_with('#'))
            {
                text = format!("{text}\n{next}");
            } else {
                break;
            }
            lines.skip(1);
        }
        match text
            .trim()
            .split_once([' ', '\t'])
            .filter(|(word, _)| word.eq_ignore_ascii_case("include"))
        {
            Some((_, name)) => include(
                reader,
                conf,
                folder.join(without_comment(name).trim()),
                line.number,
                depth,
            )?,
            None => record(reader, conf, text.trim(), line.number)?,
        }
    }
    Ok(())
}

fn include(
    reader: &mut Reader,
    conf: &mut Conf,
    path: PathBuf,
    line: usize,
    depth: usize,
) -> Result<(), Stop> {
    // A copy of slurm.conf still names the files where the original had them.
    let beside = reader
        .source
        .path()
        .zip(path.file_name())
        .map(|(own, name)| own.with_file_name(name));
    let found = beside
        .into_iter()
        .chain([path.clone()])
        .rev()
        .find(|path| path.is_file())
        .filter(|_| depth < MOST_INCLUDES);
    let Some(found) = found else {
        return reader.reject(
            line,
            format!(
                "cannot include {}; put it beside this file, or dump `scontrol show node`",
                path.display()
            ),
        );
    };
    let folder = found.parent().map(Path::to_owned).unwrap_or_default();
    read_records(
        reader,
        &mut Lines::open(&Source::File(found))?,
        conf,
        &folder,
        depth + 1,
    )
}

fn without_comment(line: &str) -> &str {
    line.match_indices('#')
        .find(|(at, _)| !line[..*at].ends_with('\\'))
        .map_or(line, |(at, _)| &line[..at])
}

/// The first value of each key. A value runs up to the next word that looks like a key.
fn pairs(text: &str) -> Values {
    let mut values = Values::new();
    let one_line = !text.contains("\n ");
    for line in text.split("\n ").map(str::trim_start) {
        let is_key = |at: usize| {
            let key = line[at..]
                .split(['=', ' ', '\t'])
                .next()
                .unwrap_or_default();
            let is_name = key
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"/:_".contains(&byte));
            is_name
                && key.starts_with(|c: char| c.is_ascii_alphabetic())
                && line[at + key.len()..].starts_with('=')
        };
        let mut starts = std::iter::once(0)
            .chain(line.match_indices([' ', '\t']).map(|(at, _)| at + 1))
            .filter(|&at| is_key(at));
        let mut start = starts.next();
        while let Some((key, rest)) = start.and_then(|at| line[at..].split_once('=')) {
            let key = key.to_ascii_lowercase();
            let from = line.len() - rest.len();
            let quoted_to = rest
                .strip_prefix('"')
                .and_then(|inner| inner.find('"'))
                .map(|length| from + length + 2);
            start = match key.as_str() {
                "jobname" if one_line => starts.find(|&at| line[at..].starts_with("UserId=")),
                "workdir" if one_line => {
                    starts.find(|&at| line[at..].starts_with(|c: char| c.is_ascii_uppercase()))
                }
                "reason" if !text.starts_with("JobId=") && !one_line && quoted_to.is_none() => None,
                _ if !one_line && TO_LINE_END.contains(&key.as_str()) => None,
                _ => starts.find(|&at| at >= quoted_to.unwrap_or(0)),
            };
            let value = line[from..start.unwrap_or(line.len())].trim_end();
            values.entry(key).or_insert_with(|| {
                if quoted_to.is_some() {
                    value.trim_matches('"')
                } else {
                    value
                }
                .to_owned()
            });
        }
    }
    values
}

fn fields(values: &Values, keys: &[(&str, Field)]) -> Pairs {
    let mut pairs = Pairs::default();
    for (key, field) in keys {
        if let Some(value) = values.get(*key) {
            pairs.push(
                *field,
                if *field == Field::User {
                    value.split('(').next().unwrap_or(value)
                } else {
                    value
                },
            );
        }
    }
    pairs
}

fn record(reader: &mut Reader, conf: &mut Conf, text: &str, line: usize) -> Result<(), Stop> {
    let Some(key) = first_key(text) else {
        return reader.reject(
            line,
            "expected `Key=value`; correct the line, or dump it again",
        );
    };
    let is_live = key == "jobid" || text.contains(" CPUTot=") || text.contains(" TotalCPUs=");
    let mut values = pairs(if is_live { text } else { without_comment(text) });
    reader.summary.kind = if is_live { Kind::Scontrol } else { Kind::Conf };
    reader.summary.has_users = true;
    let name = values.get(&key).cloned().unwrap_or_default();
    let inherit = |mut values: Values, defaults: &mut Values, builtin: &[(&str, &str)]| {
        respell(&mut values);
        if name.eq_ignore_ascii_case("DEFAULT") && !is_live {
            defaults.extend(values.drain());
            return None;
        }
        let inherited = defaults
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .chain(builtin.iter().copied());
        for (key, value) in inherited {
            values.entry(key.into()).or_insert_with(|| value.into());
        }
        Some(values)
    };
    match key.as_str() {
        "jobid"
            if !values.contains_key("jobstate")
                && (values.contains_key("userid") || !values.contains_key("jobname")) =>
        {
            reader.reject(line, "the job's record is cut short; dump it again")?
        }
        "jobid" => {
            fields(&values, JOB).with_record(|record| reader.record(Kind::Squeue, record, line))?
        }
        "nodename" if !is_live && text.to_ascii_lowercase().contains(" name=") => {
            conf.gres.push((line, values))
        }
        "nodename" => {
            let Some(mut node) = inherit(
                values,
                &mut conf.node_defaults,
                &[("gres", "(null)"), ("memspeclimit", "0")],
            ) else {
                return Ok(());
            };
            if !is_live {
                configured_node(&mut node);
            }
            fields(&node, NODE).with_record(|record| reader.record(Kind::Sinfo, record, line))?;
        }
        "partitionname" => {
            let Some(mut partition) = inherit(
                values,
                &mut conf.partition_defaults,
                &[("maxtime", "UNLIMITED"), ("oversubscribe", "NO")],
            ) else {
                return Ok(());
            };
            if let Some(list) = partition.get_mut("nodes") {
                *list = resolve_sets(list, conf, reader);
            }
            let outcome = fields(&partition, PARTITION).with_record(|record| {
                let node_list = record.hosts(Field::NodeList)?.map(|(list, _)| list.into());
                let row = crate::tables::Partition {
                    node_list,
                    ..nodes::partition(reader, record, &name)?
                };
                reader.rows.partitions.push(row);
                Ok(())
            });
            reader.settle(outcome, line)?;
        }
        "nodeset" => {
            let featured = |feature: &String| {
                let has = |node: &&crate::tables::Node| {
                    node.features
                        .iter()
                        .any(|all| all.split(',').any(|one| one == feature))
                };
                hostlist::compress(
                    reader
                        .rows
                        .nodes
                        .iter()
                        .filter(has)
                        .map(|node| node.node.as_str()),
                )
            };
            let members = values
                .remove("nodes")
                .or_else(|| values.get("feature").map(featured));
            conf.node_sets.insert(name, members.unwrap_or_default());
        }
        "clustername" => {
            reader.cluster = name.to_lowercase().into();
            // A whole slurm.conf without the setting has no gang scheduling; a few lines cut from one say nothing.
            conf.preempt_mode.get_or_insert_with(|| "OFF".into());
        }
        "preemptmode" => conf.preempt_mode = Some(name),
        _ => {}
    }
    Ok(())
}

/// Gives each setting one key, so that a line's own value beats a default in another spelling.
fn respell(values: &mut Values) {
    let count = |key: &str| values.get(key).and_then(|value| values::count(value));
    if let Some(sockets) = count("socketsperboard").map(|each| each * count("boards").unwrap_or(1))
    {
        values.insert("sockets".into(), sockets.to_string());
    }
    for (other, usual) in [
        ("procs", "cpus"),
        ("feature", "features"),
        ("shared", "oversubscribe"),
    ] {
        if let Some(value) = values.remove(other) {
            values.entry(usual.into()).or_insert(value);
        }
    }
}

/// Fills in what slurm.conf leaves out, from CPUs where it is given. Its `State` is no observation.
fn configured_node(node: &mut Values) {
    node.remove("state");
    let count = |key: &str| {
        node.get(key)
            .and_then(|value| values::count(value))
            .filter(|&count| count > 0)
    };
    let (sockets, cores, threads) = (
        count("sockets"),
        count("corespersocket"),
        count("threadspercore"),
    );
    if sockets.or(cores).or(threads).is_none() {
        return;
    }
    let threads = threads.unwrap_or(1);
    let rest = |known: i64| count("cpus").map_or(1, |cpus| (cpus / threads / known).max(1));
    let sockets = sockets.or(cores.map(rest)).unwrap_or(1);
    let layout = [
        ("sockets", sockets),
        ("corespersocket", cores.unwrap_or_else(|| rest(sockets))),
        ("threadspercore", threads),
    ];
    node.extend(layout.map(|(key, count)| (key.to_owned(), count.to_string())));
}

fn resolve_sets(list: &str, conf: &Conf, reader: &Reader) -> String {
    if list.eq_ignore_ascii_case("ALL") && !reader.rows.nodes.is_empty() {
        return hostlist::compress(reader.rows.nodes.iter().map(|node| node.node.as_str()));
    }
    list.split(',')
        .map(|part| conf.node_sets.get(part).map_or(part, String::as_str))
        .collect::<Vec<_>>()
        .join(",")
}

/// gres.conf has a line for each group of devices, which add up to a node's GPUs.
fn gres_conf(reader: &mut Reader, conf: &Conf) -> Result<(), Stop> {
    let mut by_node = indexmap::IndexMap::<_, (usize, indexmap::IndexMap<&str, i64>)>::new();
    for (line, values) in conf
        .gres
        .iter()
        .filter(|(_, values)| values.get("name").is_some_and(|name| name == "gpu"))
    {
        let files = values
            .get("file")
            .and_then(|files| hostlist::len(&files.replace('/', "_")).ok())
            .map(|files| files as i64);
        let count = values
            .get("count")
            .and_then(|count| values::count(count))
            .or(files)
            .unwrap_or(1);
        let model = values.get("type").map_or("", String::as_str);
        for node in values
            .get("nodename")
            .and_then(|list| hostlist::expand(list))
            .unwrap_or_default()
        {
            *by_node
                .entry(node)
                .or_insert_with(|| (*line, Default::default()))
                .1
                .entry(model)
                .or_default() += count;
        }
    }
    for (node, (line, models)) in by_node {
        let gres: Vec<_> = models
            .iter()
            .map(|(model, count)| format!("gpu:{model}:{count}").replace("::", ":"))
            .collect();
        let mut pairs = Pairs::default();
        pairs.push(Field::NodeList, &node);
        pairs.push(Field::Gres, &gres.join(","));
        pairs.with_record(|record| reader.record(Kind::Sinfo, record, line))?;
    }
    Ok(())
}
