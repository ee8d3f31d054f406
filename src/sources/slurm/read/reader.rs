//! What is known while one dump is read: the rows so far, the rejects and the warnings.

use std::io;
use std::ops::ControlFlow;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::account_tree::Accounts;
use super::day_order::{DayOrders, Search};
use super::fields::Field;
use super::lines::{Line, Lines};
use super::record::Record;
use super::steps::Steps;
use crate::sources::slurm::collect::Mark;
use crate::sources::slurm::dump::{Options, Rows, Sink, Source, Summary};
use crate::tables::Reject;
use crate::text::Text;
use crate::time::Time;

/// Few enough that a share is still in cache when the sink takes it.
pub const SHARE_ROWS: usize = 512;

/// Past this, a file is not what its header says, and the rest is refused as one.
pub const MOST_REJECTS: usize = 100_000;

pub const OVERLONG: &str =
    "the line is longer than the limit of 16 MiB; check that the file is a dump";

/// Why reading ended before the end of the file.
pub enum Stop {
    Refused(String),
    /// The system failed to give the file.
    Interrupted(String),
    /// The sink has enough, or has failed.
    Sink(Result<()>),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        let reason = format!(
            "cannot be read to its end: {error}; check the file and its permissions, or copy it again"
        );
        if error.raw_os_error().is_some() {
            Self::Interrupted(reason)
        } else {
            Self::Refused(reason)
        }
    }
}

pub struct Reader<'a, 'sink> {
    pub source: &'a Source,
    pub options: &'a Options,
    pub sink: Sink<'sink>,
    pub path: Text,
    /// The line with which `collect` begins a dump.
    pub mark: Option<Mark>,
    pub has_slurm_error: bool,
    pub is_from_spreadsheet: bool,
    /// Of the runs so far.
    pub earliest_start: Option<Time>,
    pub day_orders: DayOrders,
    /// The cluster that a line above the rows has named.
    pub cluster: Text,
    pub rows: Rows,
    pub summary: Summary,
    pub steps: Steps,
    pub nodes: NodeRows,
    pub accounts: Accounts,
}

impl<'a, 'sink> Reader<'a, 'sink> {
    pub fn new(
        source: &'a Source,
        options: &'a Options,
        sink: Sink<'sink>,
        search: Search,
    ) -> Self {
        Self {
            source,
            options,
            sink,
            path: source.name().into(),
            mark: None,
            has_slurm_error: false,
            is_from_spreadsheet: false,
            earliest_start: None,
            day_orders: DayOrders::new(search),
            cluster: Text::default(),
            rows: Rows::default(),
            summary: Summary::default(),
            steps: Steps::default(),
            nodes: NodeRows::default(),
            accounts: Accounts::default(),
        }
    }

    #[inline]
    pub fn warn_of_odd_fields(&mut self, record: &Record, line: usize) {
        for odd in record.take_odd_fields() {
            self.warn_at(odd.warning(), line);
        }
    }

    pub fn settle(&mut self, outcome: Result<(), String>, line: usize) -> Result<(), Stop> {
        match outcome {
            Ok(()) => self.summary.records += 1,
            Err(reason) => self.reject(line, reason)?,
        }
        if self.rows.jobs.len() + self.rows.queued.len() >= SHARE_ROWS {
            self.hand_over()
        } else {
            Ok(())
        }
    }

    pub fn reject(&mut self, line: usize, reason: impl Into<Text>) -> Result<(), Stop> {
        if self.summary.rejects.len() == MOST_REJECTS {
            return Err(Stop::Refused(format!(
                "too many rows were refused, so reading ended at line {line}"
            )));
        }
        self.summary.rejects.push(Reject {
            path: self.path.clone(),
            line: Some(line as i64),
            reason: reason.into(),
        });
        Ok(())
    }

    /// Warns once for the file.
    pub fn warn(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        if self.summary.warnings.iter().all(|(given, _)| given != text) {
            self.summary.warnings.add(text, &self.path);
        }
    }

    #[cold]
    pub fn warn_at(&mut self, text: impl Into<String>, line: usize) {
        self.summary
            .warnings
            .add(text, format_args!("{}:{line}", self.path));
    }

    /// The next line that is within the limit.
    pub fn next_line(&mut self, lines: &mut Lines, line: &mut Line) -> Result<bool, Stop> {
        while lines.next(line)? {
            if !line.overlong {
                return Ok(true);
            }
            self.reject(line.number, OVERLONG)?;
        }
        Ok(false)
    }

    pub fn cluster_of(&self, record: &Record) -> Text {
        record
            .text(Field::Cluster)
            .unwrap_or_else(|| self.cluster.clone())
    }

    pub fn hand_over(&mut self) -> Result<(), Stop> {
        self.nodes.clear();
        let next = Rows {
            jobs: Vec::with_capacity(self.rows.jobs.len()),
            ..Rows::default()
        };
        match (self.sink)(std::mem::replace(&mut self.rows, next)) {
            Ok(ControlFlow::Continue(())) => Ok(()),
            other => Err(Stop::Sink(other.map(|_| ()))),
        }
    }
}

/// Where each node's row is, since sinfo lists a node once for each of its partitions.
pub type NodeRows = FxHashMap<(Time, Text, Text), usize>;

pub const UNKNOWN: &str = "this is not a dump that sledger knows; if it has no header, name its fields in \
                           `sacct_columns`, `squeue_columns` or `sinfo_columns`";
