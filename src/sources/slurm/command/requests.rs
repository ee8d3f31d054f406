//! The command lines that ask Slurm for its records.
//!
//! Each has `--local`: a federation can be set to answer for all of its members.

use jiff::tz::TimeZone;

use crate::sources::slurm::names::{COLLECTED_SACCT, COLLECTED_SINFO, COLLECTED_SQUEUE};
use crate::time::{Span, Time};

const SEPARATOR: char = '\x1f';
/// The first version of sinfo that has `StateComplete`.
const COMPLETE_STATES_FROM: u32 = 21;

pub type Request = Vec<String>;

pub fn queue(user: Option<&str>) -> Request {
    let mut request = words(&["squeue", "--local", "-a", "-O", &uncut(COLLECTED_SQUEUE)]);
    if let Some(user) = user {
        request.push(format!("--user={user}"));
    }
    request
}

pub fn node_states(version: &str) -> Request {
    let major = version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok());
    let fields = if major.unwrap_or(0) >= COMPLETE_STATES_FROM {
        COLLECTED_SINFO.to_owned()
    } else {
        COLLECTED_SINFO.replace("StateComplete", "StateLong")
    };
    words(&["sinfo", "--local", "-a", "-N", "-O", &uncut(&fields)])
}

pub fn nodes() -> Request {
    words(&["scontrol", "--local", "-a", "show", "node", "-d"])
}

pub fn partitions() -> Request {
    words(&["scontrol", "--local", "-a", "-o", "show", "partition"])
}

pub fn accounting_fields() -> Request {
    words(&["sacct", "--helpformat"])
}

pub fn accounting(offered: &str, window: Span) -> Request {
    let mut request = accounting_of_all(offered);
    request.extend(words(&[
        "-S",
        &in_utc(window.start),
        "-E",
        &in_utc(window.end),
    ]));
    request
}

/// Without a window, sacct looks for the job in all time.
pub fn accounting_of_job(offered: &str, id: &str) -> Request {
    let mut request = accounting_of_all(offered);
    request.push(format!("--jobs={id}"));
    request
}

/// An unknown field is a fatal error in sacct, so only those among `offered` are asked for.
fn accounting_of_all(offered: &str) -> Request {
    let is_offered = |field: &&str| {
        let mut known = offered.split_whitespace();
        known.any(|known| known.eq_ignore_ascii_case(field))
    };
    let fields: Vec<&str> = COLLECTED_SACCT
        .split_whitespace()
        .filter(is_offered)
        .collect();
    words(&[
        "sacct",
        "--local",
        "-a",
        "-D",
        // With a separator after the last cell too, a line break in a name cannot pass for the row's end.
        "-p",
        "--noconvert",
        &format!("--delimiter={SEPARATOR}"),
        "-o",
        &fields.join(","),
    ])
}

/// `report` is what follows sreport's own options, as in `cluster utilization`.
pub fn report(report: &[&str], period: Span) -> Request {
    let mut request = words(&["sreport", "--local", "-P", "-t", "seconds"]);
    request.extend(words(report));
    request.push(format!("Start={}", in_utc(period.start)));
    request.push(format!("End={}", in_utc(period.end)));
    request
}

pub fn accounts(cluster: &str) -> Request {
    let format = "format=Cluster,ID,ParentID,Account,ParentName,User,Partition";
    database_list(&["assoc", format], cluster)
}

/// The times that nodes were down or drained, from those that lasted until `since`.
pub fn node_events(cluster: &str, since: Time) -> Request {
    // A reason can hold the separator, so it comes last.
    let format = "format=Cluster,NodeName,TimeStart,TimeEnd,State,User,TRES,Reason";
    let start = format!("Start={}", in_utc(since.0));
    database_list(&["event", "Event=Node", &start, format], cluster)
}

pub fn reservations(cluster: &str, since: Time) -> Request {
    let format = "format=Cluster,ID,Name,TimeStart,TimeEnd,Flags,NodeName,TRES,UnusedWall";
    let start = format!("Start={}", in_utc(since.0));
    database_list(&["reservation", &start, format], cluster)
}

/// slurmdbd lists all of its clusters unless one is named.
fn database_list(what: &[&str], cluster: &str) -> Request {
    let mut request = words(&["sacctmgr", "-P", "show"]);
    request.extend(words(what));
    if !cluster.is_empty() {
        request.push(format!("Cluster={cluster}"));
    }
    request
}

fn words(words: &[&str]) -> Request {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The commands run with `TZ=UTC`.
fn in_utc(time: i64) -> String {
    Time(time).civil(&TimeZone::UTC).to_string()
}

/// A colon with no width after it turns cutting off.
fn uncut(fields: &str) -> String {
    let with_separator = |field| format!("{field}:{SEPARATOR}");
    let fields: Vec<String> = fields.split_whitespace().map(with_separator).collect();
    fields.join(",")
}
