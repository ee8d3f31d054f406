//! States of jobs and nodes.

use super::words::digits;
use crate::text::Text;

/// Each job state with squeue's code for it, and the base state that it stands for.
const JOB_STATES: &[(&str, &str, &str)] = &[
    ("COMPLETED", "CD", "COMPLETED"),
    ("RUNNING", "R", "RUNNING"),
    ("PENDING", "PD", "PENDING"),
    ("CANCELLED", "CA", "CANCELLED"),
    ("FAILED", "F", "FAILED"),
    ("TIMEOUT", "TO", "TIMEOUT"),
    ("OUT_OF_MEMORY", "OOM", "OUT_OF_MEMORY"),
    ("NODE_FAIL", "NF", "NODE_FAIL"),
    ("PREEMPTED", "PR", "PREEMPTED"),
    ("SUSPENDED", "S", "SUSPENDED"),
    ("BOOT_FAIL", "BF", "BOOT_FAIL"),
    ("DEADLINE", "DL", "DEADLINE"),
    ("REQUEUED", "RQ", "REQUEUED"),
    ("RESIZING", "RS", "RESIZING"),
    ("REVOKED", "RV", "REVOKED"),
    // These flags are shown in place of the base state, while the job still holds its nodes or waits again.
    ("COMPLETING", "CG", "RUNNING"),
    ("CONFIGURING", "CF", "RUNNING"),
    ("SIGNALING", "SI", "RUNNING"),
    ("STAGE_OUT", "SO", "RUNNING"),
    ("STOPPED", "ST", "RUNNING"),
    ("REQUEUE_HOLD", "RH", "PENDING"),
    ("REQUEUE_FED", "RF", "PENDING"),
    ("RESV_DEL_HOLD", "RD", "PENDING"),
    ("SPECIAL_EXIT", "SE", "PENDING"),
    ("EXPEDITING", "EX", "PENDING"),
];

/// The base state. One that this version does not know is kept as it is.
pub fn job_state(text: &str) -> Option<Text> {
    let word_end = text
        .bytes()
        .position(|byte| matches!(byte, b' ' | b'+' | b','));
    let word = &text[..word_end.unwrap_or(text.len())];
    if let Some(base) = known_job_state(word) {
        return Some(Text::const_new(base));
    }
    // sacct marks a cut with a plus; `squeue -l` cuts at eight letters with no mark.
    let may_be_cut = (text.ends_with('+') && !word.is_empty()) || word.len() >= 8;
    if may_be_cut
        && let Some((.., base)) = JOB_STATES.iter().find(|(name, ..)| name.starts_with(word))
    {
        return Some(Text::const_new(base));
    }
    let is_name = word.len() > 3
        && word
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    is_name.then(|| word.into())
}

/// The base state of a name or code that Slurm has, as a user types it.
pub fn known_job_state(word: &str) -> Option<&'static str> {
    let mut states = JOB_STATES.iter();
    let (.., base) = states.find(|(name, code, _)| *name == word || *code == word)?;
    Some(base)
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExitStatus {
    pub code: i64,
    pub signal: i64,
}

/// From `CODE:SIGNAL`. A spreadsheet takes that for a time of day, and may add seconds.
pub fn exit_status(text: &str) -> Option<ExitStatus> {
    let (code, rest) = text.split_once(':')?;
    let signal = rest.strip_suffix(":00").unwrap_or(rest);
    Some(ExitStatus {
        code: digits(code)?,
        signal: digits(signal)?,
    })
}

const NODE_STATES: &[(&str, &str)] = &[
    ("allocated", "alloc"),
    ("mixed", "mix"),
    ("idle", "idle"),
    ("completing", "comp"),
    ("down", "down"),
    ("drained", "drain"),
    ("draining", "drng"),
    ("fail", "fail"),
    ("failing", "failg"),
    ("future", "futr"),
    ("maint", "maintenance"),
    ("reboot", "boot"),
    ("reserved", "resv"),
    ("planned", "plnd"),
    ("inval", "invalid_reg"),
    ("blocked", "block"),
    ("unknown", "unk"),
    ("powered_down", "pow_dn"),
    ("powering_up", "pow_up"),
];

#[derive(Debug, PartialEq)]
pub struct NodeState {
    /// As sinfo's `%T`, without suffix.
    pub name: Text,
    pub in_service: bool,
    pub responding: bool,
    pub powered_off: bool,
}

/// Reads sinfo's `%t` and `%T`, and the base-and-flags form of `StateComplete` and scontrol.
pub fn node_state(text: &str) -> Option<NodeState> {
    const SUFFIXES: [char; 10] = ['*', '~', '#', '!', '%', '$', '@', '^', '-', '+'];
    let text = text.to_ascii_lowercase();
    let mut parts = text.split('+');
    let marked = parts.next()?;
    let base = marked.trim_end_matches(SUFFIXES);
    if base.is_empty()
        || !base
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    {
        return None;
    }
    let flags: Vec<&str> = parts.map(|flag| flag.trim_end_matches(SUFFIXES)).collect();
    let has = |flag: &str| flags.contains(&flag);
    let base = NODE_STATES
        .iter()
        .find(|(_, short)| *short == base)
        .map_or(base, |(long, _)| long);
    let busy = matches!(
        base,
        "allocated" | "mixed" | "completing" | "draining" | "failing"
    );
    let name = match base {
        "down" => "down",
        _ if has("drain") && busy => "draining",
        _ if has("drain") => "drained",
        _ if has("fail") && busy => "failing",
        _ if has("fail") => "fail",
        _ if !busy && (has("maintenance") || has("maint") || text.contains('$')) => "maint",
        "idle" if has("reserved") => "reserved",
        other => other,
    };
    let responding = !text.contains('*') && !has("not_responding");
    let out = matches!(
        name,
        "down" | "drained" | "fail" | "maint" | "future" | "inval" | "unknown" | "reboot"
    );
    Some(NodeState {
        name: name.into(),
        in_service: !out && (responding || busy),
        responding,
        powered_off: text.contains('~')
            || has("powered_down")
            || has("power")
            || matches!(name, "powered_down" | "future"),
    })
}
