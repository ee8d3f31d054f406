//! Files of `Key=value` records: `scontrol show job`, `node` and `partition`, slurm.conf, and the log of
//! `jobcomp/filetxt`.

use std::path::{Path, PathBuf};

use super::key_pairs::{self, begins_with_key, first_key};
use super::key_records::{node, partition};
use super::lines::{Line, Lines, MOST_LINE_BYTES};
use super::reader::{Reader, Stop};
use super::slurm_conf::{self, Conf};
use super::{blanks, notes, reader};
use crate::sources::slurm::dump::{Kind, Source};
use crate::sources::slurm::names;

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

const CUT_SHORT: &str = "the job's record is cut short; dump it again";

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
    read_records(reader, lines, &mut conf, &Place { folder, depth: 0 })?;
    conf.finish(reader)?;
    if reader.summary.kind == Kind::Unknown {
        return Err(Stop::Refused(reader::UNKNOWN.into()));
    }
    Ok(())
}

/// Where a file stands among those that include each other.
struct Place<'a> {
    /// Where its `Include` lines start from.
    folder: &'a Path,
    /// How many files include it.
    depth: usize,
}

fn include(
    reader: &mut Reader,
    conf: &mut Conf,
    from: &Place,
    name: &str,
    line: usize,
) -> Result<(), Stop> {
    let named = from.folder.join(name.replace("%c", &reader.cluster));
    let found = find_included(&named, reader.source);
    let Some(path) = found.filter(|_| from.depth < MOST_INCLUDES) else {
        let reason = format!(
            "cannot include {}; put it beside this file, or dump `scontrol show node`",
            named.display()
        );
        return reader.reject(line, reason);
    };
    let place = Place {
        folder: path.parent().unwrap_or(Path::new("")),
        depth: from.depth + 1,
    };
    let source = Source::File(path.clone());
    read_records(reader, &mut Lines::open(&source)?, conf, &place)
}

fn read_records(
    reader: &mut Reader,
    lines: &mut Lines,
    conf: &mut Conf,
    place: &Place,
) -> Result<(), Stop> {
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let first = line.text();
        if reader.is_note(&first) || first.starts_with("No jobs in the system") {
            continue;
        }
        if let Some(name) = slurm_conf::included_name(&first) {
            include(reader, conf, place, name, line.number)?;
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
    if is_logged {
        reader.summary.kind = Kind::Sacct;
        if !has("proccnt") {
            return reader.reject(line, CUT_SHORT);
        }
        let pairs = key_pairs::fields(&values, names::JOBCOMP);
        return pairs.with_record(|record| reader.record(Kind::Sacct, record, line));
    }
    reader.summary.kind = Kind::Scontrol;
    if !has("jobstate") && (has("userid") || !has("jobname")) {
        return reader.reject(line, CUT_SHORT);
    }
    let pairs = key_pairs::fields(&values, names::SCONTROL_JOB);
    pairs.with_record(|record| reader.record(Kind::Squeue, record, line))
}

const MOST_INCLUDES: usize = 8;

/// A copy of slurm.conf still names the files where the original had them, so they are also sought beside it.
fn find_included(named: &Path, source: &Source) -> Option<PathBuf> {
    if named.is_file() {
        return Some(named.to_owned());
    }
    Some(source.path()?.with_file_name(named.file_name()?)).filter(|beside| beside.is_file())
}
