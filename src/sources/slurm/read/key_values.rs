//! Files of `Key=value` records: `scontrol show job`, `node` and `partition`, slurm.conf, and the log of
//! `jobcomp/filetxt`.

use std::path::Path;

use super::key_pairs::{self, Values, begins_with_key, first_key};
use super::lines::{Line, Lines, MOST_LINE_BYTES};
use super::slurm_conf::{self, Conf};
use super::{Reader, Stop, blanks, detect, notes, partitions};
use crate::sources::slurm::{Kind, names};

const FIRST_KEYS: &[&str] = &[
    "jobid",
    "nodename",
    "partitionname",
    "clustername",
    "slurmctldhost",
    "controlmachine",
    "autodetect",
];
/// What begins the second line of a node's or a partition's record.
const SECOND_LINES: &[&str] = &["CPUAlloc=", "AllowGroups="];

pub fn is_record(line: &str) -> bool {
    first_key(line.trim_start()).is_some_and(|key| FIRST_KEYS.contains(&key.as_str()))
}

/// Whether a line above the first record belongs to the file.
pub fn is_setting(line: &str) -> bool {
    begins_with_key(line.trim_start()) || slurm_conf::included_name(line).is_some()
}

pub fn read(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    let mut conf = Conf::default();
    let folder = reader
        .source
        .path()
        .and_then(Path::parent)
        .unwrap_or(Path::new(""));
    read_records(reader, lines, &mut conf, folder)?;
    conf.finish(reader)?;
    if reader.summary.kind == Kind::Unknown {
        return Err(Stop::Refused(detect::UNKNOWN.into()));
    }
    Ok(())
}

/// `folder` is where the file's `Include` lines start from.
pub fn read_records(
    reader: &mut Reader,
    lines: &mut Lines,
    conf: &mut Conf,
    folder: &Path,
) -> Result<(), Stop> {
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let first = line.text();
        if reader.is_note(&first) || first.starts_with("No jobs in the system") {
            continue;
        }
        if let Some(name) = slurm_conf::included_name(&first) {
            conf.include(reader, folder, name, line.number)?;
            continue;
        }
        let text = whole_record(first.trim_start(), lines)?;
        match first_key(&text) {
            Some(key) => record(reader, conf, &key, text.trim(), line.number)?,
            None => {
                let reason = "expected `Key=value`; correct the line, or dump it again";
                reader.reject_unless_after_rows(&line, lines, reason, |text| text.contains('='))?;
            }
        }
    }
    Ok(())
}

/// The record that `first` begins, with a blank at the start of each further line of keys.
fn whole_record(first: &str, lines: &mut Lines) -> Result<String, Stop> {
    if first.starts_with("JobId=") {
        return whole_job(first, lines);
    }
    let is_of_scontrol = first.starts_with("NodeName=") || first.starts_with("PartitionName=");
    let second = lines.peek_text(0)?.unwrap_or_default();
    let has_lost_indent =
        is_of_scontrol && SECOND_LINES.iter().any(|start| second.starts_with(start));

    let mut text = blanks::plain(first).into_owned();
    while text.len() < MOST_LINE_BYTES
        && let Some(next) = lines.peek_text(0)?
    {
        let next = blanks::plain(&next);
        let is_indented = next.starts_with(' ') || (has_lost_indent && !next.is_empty());
        let goes_on = is_of_scontrol && is_indented && !is_record(&next) && !notes::is_note(&next);
        if let Some(continued) = slurm_conf::without_comment(&text)
            .trim_end()
            .strip_suffix('\\')
        {
            text = format!("{continued} {next}");
        } else if goes_on {
            text += &format!("\n {}", next.trim_start());
        } else {
            break;
        }
        lines.skip(1);
    }
    Ok(text)
}

/// A job's name and comment can hold line breaks, so its record ends only where the next begins.
fn whole_job(first: &str, lines: &mut Lines) -> Result<String, Stop> {
    let mut below = Vec::new();
    let mut length = first.len();
    while length < MOST_LINE_BYTES
        && let Some(next) = lines.peek_text(0)?
    {
        if next.starts_with("JobId=") || (!next.trim().is_empty() && notes::is_note(&next)) {
            break;
        }
        length += next.len() + 1;
        below.push(blanks::plain(&next).into_owned());
        lines.skip(1);
    }
    // What follows the last key, after an empty line, is text below the dump.
    let keyed = below
        .iter()
        .rposition(|line| line.split(' ').any(begins_with_key))
        .map_or(0, |last| last + 1);
    let further = below[keyed..]
        .iter()
        .take_while(|line| !line.trim().is_empty())
        .count();
    let is_on_one_line = first.contains(" JobState=");
    below.truncate(if is_on_one_line {
        keyed
    } else {
        keyed + further
    });

    let has_lost_indent = !is_on_one_line && below.iter().all(|line| !line.starts_with(' '));
    let mut text = first.to_owned();
    for line in below {
        text += if has_lost_indent && begins_with_key(&line) {
            "\n "
        } else {
            "\n"
        };
        text += &line;
    }
    Ok(text)
}

fn record(
    reader: &mut Reader,
    conf: &mut Conf,
    key: &str,
    text: &str,
    line: usize,
) -> Result<(), Stop> {
    reader.summary.has_users = true;
    let is_of_scontrol = text.contains(" CPUTot=") || text.contains(" TotalCPUs=");
    match key {
        "jobid" => job(reader, text, line),
        "nodename" if is_of_scontrol => {
            reader.summary.kind = Kind::Scontrol;
            node(reader, key_pairs::values(text), line)
        }
        "partitionname" if is_of_scontrol => {
            reader.summary.kind = Kind::Scontrol;
            partition(reader, key_pairs::values(text), line)
        }
        _ => {
            reader.summary.kind = Kind::Conf;
            conf.add(reader, key, text, line)
        }
    }
}

fn job(reader: &mut Reader, text: &str, line: usize) -> Result<(), Stop> {
    let values = key_pairs::values(text);
    let has = |key: &str| values.contains_key(key);
    let is_logged = text
        .split(' ')
        .nth(1)
        .is_some_and(|second| second.starts_with("UserId="));
    reader.summary.kind = if is_logged {
        Kind::Sacct
    } else {
        Kind::Scontrol
    };

    let is_cut_short = if is_logged {
        !has("proccnt")
    } else {
        !has("jobstate") && (has("userid") || !has("jobname"))
    };
    if is_cut_short {
        return reader.reject(line, "the job's record is cut short; dump it again");
    }
    let (kind, names) = if is_logged {
        (Kind::Sacct, names::JOBCOMP)
    } else {
        (Kind::Squeue, names::SCONTROL_JOB)
    };
    key_pairs::fields(&values, names).with_record(|record| reader.record(kind, record, line))
}

pub fn node(reader: &mut Reader, mut values: Values, line: usize) -> Result<(), Stop> {
    add_defaults(
        &mut values,
        &[
            ("gres", "(null)"),
            ("memspeclimit", "0"),
            ("corespeccount", "0"),
        ],
    );
    key_pairs::fields(&values, names::NODE_KEYS)
        .with_record(|record| reader.record(Kind::Sinfo, record, line))
}

pub fn partition(reader: &mut Reader, mut values: Values, line: usize) -> Result<(), Stop> {
    slurm_conf::respell(&mut values);
    add_defaults(
        &mut values,
        &[("maxtime", "UNLIMITED"), ("oversubscribe", "NO")],
    );
    let name = values.get("partitionname").map_or("", String::as_str);
    key_pairs::fields(&values, names::PARTITION_KEYS)
        .with_record(|record| partitions::read(reader, record, name, line))
}

/// Slurm's own, for keys that it leaves out.
fn add_defaults(values: &mut Values, defaults: &[(&str, &str)]) {
    for &(key, value) in defaults {
        values.entry(key.into()).or_insert_with(|| value.into());
    }
}
