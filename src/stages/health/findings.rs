//! The kinds of sick node, and one finding for each episode.

use std::collections::BTreeSet;

use crate::tables::{Episode, NodeFinding};
use crate::text::{Text, counted};
use crate::time::{DAY, HOUR, Span};

/// The most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sickness {
    BlackHole,
    RepeatedFailures,
    Slow,
}

impl Sickness {
    pub fn tag(self) -> &'static str {
        match self {
            Self::BlackHole => "black_hole",
            Self::RepeatedFailures => "repeated_failures",
            Self::Slow => "slow",
        }
    }

    pub fn tagged(tag: &str) -> Option<Self> {
        let all = [Self::BlackHole, Self::RepeatedFailures, Self::Slow];
        all.into_iter().find(|sickness| sickness.tag() == tag)
    }

    /// The most seconds between two signs of one episode.
    pub(super) fn longest_gap(self) -> i64 {
        match self {
            Self::BlackHole => 3 * HOUR,
            Self::RepeatedFailures | Self::Slow => 14 * DAY,
        }
    }
}

/// Joins the parts that an episode has in several days or months. The findings are in order of time.
pub fn join_episodes(mut parts: Vec<Episode>) -> Vec<NodeFinding> {
    parts.sort_by(|a, b| (&a.node, &a.tag, a.start_time).cmp(&(&b.node, &b.tag, b.start_time)));
    let mut findings: Vec<NodeFinding> = parts.chunk_by(goes_on).filter_map(finding).collect();
    findings.sort_by_key(|finding| finding.start_time);
    findings
}

fn goes_on(earlier: &Episode, later: &Episode) -> bool {
    let longest_gap = Sickness::tagged(&later.tag).map_or(0, Sickness::longest_gap);
    earlier.node == later.node
        && earlier.tag == later.tag
        && later.start_time.0 - earlier.end_time.0 <= longest_gap
}

fn finding(parts: &[Episode]) -> Option<NodeFinding> {
    let first = parts.first()?;
    let users: BTreeSet<&Text> = parts.iter().flat_map(|part| &part.user_names).collect();
    let mut finding = NodeFinding {
        cluster: first.cluster.clone(),
        node: first.node.clone(),
        tag: first.tag.clone(),
        start_time: first.start_time,
        end_time: parts.iter().map(|part| part.end_time).max()?,
        runs: parts.iter().map(|part| part.runs).sum(),
        users: users.len() as i64,
        message: Text::default(),
    };
    finding.message = message(Sickness::tagged(&first.tag)?, &finding, parts).into();
    Some(finding)
}

fn message(sickness: Sickness, finding: &NodeFinding, parts: &[Episode]) -> String {
    let runs = counted(finding.runs as usize, "job");
    let users = counted(finding.users as usize, "user");
    let events: i64 = parts.iter().map(|part| part.events).sum();
    let length = length(finding.span());
    match sickness {
        Sickness::BlackHole => {
            format!(
                "{runs} of {users} failed within a minute of starting, one after another, over {length}."
            )
        }
        Sickness::RepeatedFailures => {
            format!("It failed {events} times in {length}, which ended {runs} of {users}.")
        }
        Sickness::Slow => {
            let slowdowns: f64 = parts
                .iter()
                .filter_map(|part| Some(part.slowdown? * part.events as f64))
                .sum();
            let slowdown = slowdowns / events as f64;
            format!(
                "The same work took {slowdown:.1} times as long as on other nodes, in {runs} of {users} over {length}."
            )
        }
    }
}

fn length(span: Span) -> String {
    let whole = |unit: i64| (span.seconds() as usize).div_ceil(unit as usize).max(1);
    match span.seconds() {
        ..HOUR => counted(whole(60), "minute"),
        HOUR..DAY => counted(whole(HOUR), "hour"),
        _ => counted(whole(DAY), "day"),
    }
}
