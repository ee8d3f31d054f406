//! A dump before and after it is read: where it comes from, its rows, and what is known of it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::error::Warnings;
use crate::tables::{
    Account, Job, Node, NodeEvent, NodeSnapshot, Partition, QueueRow, Reject, ReportedCapacity,
    ReportedUsage, Reservation,
};
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Kind {
    Sacct,
    Squeue,
    Sinfo,
    Sreport,
    Scontrol,
    Conf,
    Processors,
    Sacctmgr,
    #[default]
    Unknown,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sacct => "sacct",
            Self::Squeue => "squeue",
            Self::Sinfo => "sinfo",
            Self::Sreport => "sreport",
            Self::Scontrol => "scontrol",
            Self::Conf => "slurm.conf",
            Self::Processors => "processors",
            Self::Sacctmgr => "sacctmgr",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The zone of times without an offset.
    pub zone: TimeZone,
    /// For dumps without a header: the fields given to each command, joined by commas.
    pub columns: Vec<(Kind, String)>,
    /// The `SLURM_TIME_FORMAT` that wrote the dumps, where their times alone do not show it.
    pub time_format: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            zone: TimeZone::UTC,
            columns: Vec::new(),
            time_format: None,
        }
    }
}

pub enum Source {
    File(PathBuf),
    /// A name to report, and the bytes of a command's output or of standard input.
    Bytes(String, Vec<u8>),
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.to_string_lossy().into_owned(),
            Self::Bytes(name, _) => name.clone(),
        }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Bytes(..) => None,
        }
    }
}

/// A dump's rows, or the next share of a large one's. A row's cluster is empty unless the dump names it.
#[derive(Debug, Default, serde::Serialize)]
pub struct Rows {
    pub jobs: Vec<Job>,
    /// The rows of the queue with all that they say of their jobs.
    #[serde(skip)]
    pub queued: Vec<Job>,
    /// Only [`read_all`] fills this, from `queued`.
    pub queue: Vec<QueueRow>,
    pub nodes: Vec<Node>,
    pub node_states: Vec<NodeSnapshot>,
    pub partitions: Vec<Partition>,
    pub usage: Vec<ReportedUsage>,
    pub capacity: Vec<ReportedCapacity>,
    pub accounts: Vec<Account>,
    pub node_events: Vec<NodeEvent>,
    pub reservations: Vec<Reservation>,
}

/// What is known of a dump once all of it has been read.
#[derive(Debug, Default)]
pub struct Summary {
    pub kind: Kind,
    /// The time of the snapshot.
    pub time: Time,
    /// That time as written, if it has no offset.
    pub written_time: Option<i64>,
    /// True if only the file's modification time says when it was taken.
    pub is_dated_by_file: bool,
    /// The cluster that a line above the rows names. Empty if none does.
    pub cluster: crate::text::Text,
    /// Rows or records read, steps included.
    pub records: usize,
    pub steps: usize,
    /// Whether a dump of the queue says whose jobs it shows.
    pub has_users: bool,
    /// Whether it is known to show every job in the queue, as a dump of `collect` does.
    pub is_whole_queue: bool,
    pub sha256: Option<String>,
    /// True if the system failed to give the file, which says nothing of its content.
    pub is_interrupted: bool,
    pub rejects: Vec<Reject>,
    pub warnings: Warnings,
}

pub type Sink<'a> = &'a mut dyn FnMut(Rows) -> Result<ControlFlow<()>>;

impl Rows {
    pub fn absorb(&mut self, other: Self) {
        if self.jobs.is_empty() {
            self.jobs = other.jobs
        } else {
            self.jobs.extend(other.jobs)
        }
        self.queued.extend(other.queued);
        self.queue.extend(other.queue);
        self.nodes.extend(other.nodes);
        self.node_states.extend(other.node_states);
        self.partitions.extend(other.partitions);
        self.usage.extend(other.usage);
        self.capacity.extend(other.capacity);
        self.accounts.extend(other.accounts);
        self.node_events.extend(other.node_events);
        self.reservations.extend(other.reservations);
    }

    pub fn clusters_mut(&mut self) -> impl Iterator<Item = &mut crate::text::Text> {
        (self.jobs.iter_mut().map(|row| &mut row.cluster))
            .chain(self.queued.iter_mut().map(|row| &mut row.cluster))
            .chain(self.queue.iter_mut().map(|row| &mut row.cluster))
            .chain(self.nodes.iter_mut().map(|row| &mut row.cluster))
            .chain(self.node_states.iter_mut().map(|row| &mut row.cluster))
            .chain(self.partitions.iter_mut().map(|row| &mut row.cluster))
            .chain(self.usage.iter_mut().map(|row| &mut row.cluster))
            .chain(self.capacity.iter_mut().map(|row| &mut row.cluster))
            .chain(self.accounts.iter_mut().map(|row| &mut row.cluster))
            .chain(self.node_events.iter_mut().map(|row| &mut row.cluster))
            .chain(self.reservations.iter_mut().map(|row| &mut row.cluster))
    }
}
