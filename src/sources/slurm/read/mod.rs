//! Reads one dump: tells its form, cuts it into records, and makes rows of them.
//!
//! To add a form: recognise it in [`detect`], cut it into [`Record`]s, and pass them to [`Reader::record`].

mod aligned;
mod blanks;
mod chatter;
mod clock;
mod delimited;
mod detect;
mod fields;
mod header;
mod headerless;
mod jobs;
mod jobstats;
mod json;
mod key_pairs;
mod key_values;
mod lines;
mod mend;
mod nodes;
mod notes;
mod originals;
mod partitions;
mod record;
mod resources;
mod run_times;
mod sacctmgr;
mod slurm_conf;
mod sreport;
mod steps;
mod vocabulary;

use std::io;
use std::ops::ControlFlow;

use anyhow::Result;

use self::clock::DayOrders;
use self::fields::Field;
use self::header::{Layout, Table};
pub use self::headerless::check_columns;
use self::lines::{Line, Lines};
use self::mend::Mended;
use self::record::Record;
use self::steps::Steps;
use super::collect::Mark;
use super::values::DayOrder;
use super::{Kind, Options, Rows, Sink, Source, Summary};
use crate::tables::Reject;
use crate::text::Text;
use crate::time::Time;

/// Few enough that a share is still in cache when the sink takes it.
const SHARE_ROWS: usize = 512;
/// Past this, a file is not what its header says, and the rest is refused as one.
const MOST_REJECTS: usize = 100_000;
const OVERLONG: &str = "the line is longer than the limit of 16 MiB; check that the file is a dump";

/// Why reading ended before the end of the file.
enum Stop {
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

struct Reader<'a, 'sink> {
    source: &'a Source,
    options: &'a Options,
    sink: Sink<'sink>,
    path: Text,
    /// The line with which `collect` begins a dump.
    mark: Option<Mark>,
    has_slurm_error: bool,
    is_from_spreadsheet: bool,
    /// Of the runs so far.
    earliest_start: Option<Time>,
    day_orders: DayOrders,
    /// The cluster that a line above the rows has named.
    cluster: Text,
    rows: Rows,
    summary: Summary,
    steps: Steps,
    nodes: nodes::Seen,
    accounts: sacctmgr::Accounts,
}

pub fn read(source: &Source, options: &Options, sink: Sink) -> Result<Summary> {
    let mut first = Reader::new(source, options, sink);
    first.read_all()?;
    let Reader {
        mut summary, steps, ..
    } = first;
    if steps.is_empty() {
        return Ok(summary);
    }

    let mut second = Reader::new(source, options, sink);
    second.steps = steps.for_second_pass();
    second.read_all()?;
    for id in second.steps.ids() {
        summary.warnings.add(
            "steps without a job row were counted and left out",
            format_args!("{id} in {}", source.name()),
        );
    }
    Ok(summary)
}

/// Reads the dump just to see whether its dates have the day or the month first.
fn day_order(source: &Source, options: &Options) -> Option<DayOrder> {
    let mut discard = |_| Ok(ControlFlow::Continue(()));
    let mut reader = Reader::new(source, options, &mut discard);
    reader.day_orders = DayOrders::to_be_found();
    reader.read_all().ok()?;
    reader.day_orders.found()
}

impl<'a, 'sink> Reader<'a, 'sink> {
    fn new(source: &'a Source, options: &'a Options, sink: Sink<'sink>) -> Self {
        Self {
            source,
            options,
            sink,
            path: source.name().into(),
            mark: None,
            has_slurm_error: false,
            is_from_spreadsheet: false,
            earliest_start: None,
            day_orders: DayOrders::default(),
            cluster: Text::default(),
            rows: Rows::default(),
            summary: Summary::default(),
            steps: Steps::default(),
            nodes: nodes::Seen::default(),
            accounts: sacctmgr::Accounts::default(),
        }
    }

    /// Fails only if the sink does.
    fn read_all(&mut self) -> Result<()> {
        self.date_by_path();
        let outcome = match self.read_lines() {
            Ok(()) => self.finish(),
            Err(Stop::Refused(reason)) => self.finish_early(reason),
            Err(Stop::Interrupted(reason)) => {
                self.summary.is_interrupted = true;
                self.finish_early(reason)
            }
            Err(stop) => Err(stop),
        };
        if let Err(Stop::Sink(result)) = outcome {
            self.steps = Steps::default();
            return result;
        }
        Ok(())
    }

    fn read_lines(&mut self) -> Result<(), Stop> {
        let mut lines = Lines::open(self.source)?;
        detect::read(self, &mut lines)?;
        self.summary.sha256 = Some(lines.sha256());
        Ok(())
    }

    fn finish_early(&mut self, reason: String) -> Result<(), Stop> {
        self.summary.rejects.push(Reject {
            path: self.path.clone(),
            line: None,
            reason: reason.into(),
        });
        self.finish()
    }

    fn finish(&mut self) -> Result<(), Stop> {
        self.summary.cluster.clone_from(&self.cluster);
        let is_complete = !self.has_slurm_error && self.summary.rejects.is_empty();
        self.summary.is_whole_queue =
            self.summary.kind == Kind::Squeue && self.mark.is_some() && is_complete;
        self.steps.close(&mut self.rows.jobs);
        sacctmgr::finish(self);
        self.hand_over()
    }

    fn table(&mut self, lines: &mut Lines, first: Table) -> Result<(), Stop> {
        let mut next = Some(first);
        while let Some(table) = next {
            self.summary.kind = table.kind;
            self.summary.has_users = table.columns.has(Field::User);
            if let Some(warning) = &table.warning {
                self.warn(warning);
            }
            next = match &table.layout {
                Layout::Delimited {
                    separator,
                    trailing,
                } => delimited::read(self, lines, &table, separator, *trailing)?,
                Layout::Aligned(alignment) => aligned::read(self, lines, &table, alignment)?,
            };
        }
        Ok(())
    }

    /// Makes the rows of one record, or rejects it.
    fn record(&mut self, kind: Kind, record: &Record, line: usize) -> Result<(), Stop> {
        let outcome = match kind {
            Kind::Sacct => jobs::accounted(self, record),
            Kind::Squeue => jobs::queued(self, record),
            Kind::Sacctmgr => sacctmgr::read(self, record),
            _ => nodes::read(self, record),
        };
        if outcome.is_ok() {
            self.warn_of_odd_fields(record, line);
        }
        self.settle(outcome, line)
    }

    fn mended_record(
        &mut self,
        table: &Table,
        text: &str,
        mended: &Mended,
        line: usize,
    ) -> Result<(), Stop> {
        let record = Record::new(&table.columns, text, &mended.cells);
        for &field in &mended.in_doubt {
            record.note_odd(field, "cannot be told from the field beside it; dump with `sledger collect`, or with the separator 0x1F");
        }
        self.record(table.kind, &record, line)
    }

    #[inline]
    fn warn_of_odd_fields(&mut self, record: &Record, line: usize) {
        for odd in record.take_odd_fields() {
            self.warn_at(odd.warning(), line);
        }
    }

    fn settle(&mut self, outcome: Result<(), String>, line: usize) -> Result<(), Stop> {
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

    fn reject(&mut self, line: usize, reason: impl Into<Text>) -> Result<(), Stop> {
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
    fn warn(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        if self.summary.warnings.iter().all(|(given, _)| given != text) {
            self.summary.warnings.add(text, &self.path);
        }
    }

    #[cold]
    fn warn_at(&mut self, text: impl Into<String>, line: usize) {
        self.summary
            .warnings
            .add(text, format_args!("{}:{line}", self.path));
    }

    /// The next line that is within the limit.
    fn next_line(&mut self, lines: &mut Lines, line: &mut Line) -> Result<bool, Stop> {
        while lines.next(line)? {
            if !line.overlong {
                return Ok(true);
            }
            self.reject(line.number, OVERLONG)?;
        }
        Ok(false)
    }

    fn cluster_of(&self, record: &Record) -> Text {
        record
            .text(Field::Cluster)
            .unwrap_or_else(|| self.cluster.clone())
    }

    fn hand_over(&mut self) -> Result<(), Stop> {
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
