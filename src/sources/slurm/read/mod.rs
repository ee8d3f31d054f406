//! Tells what a dump is from its content, and sends it to the reader for that form.
//!
//! To add a form: recognise it in [`Reader::dispatch`], cut it into [`fields::Record`]s, and pass them to
//! [`Reader::record`].

mod aligned;
mod delimited;
mod fields;
mod header;
mod jobs;
mod json;
mod key_values;
mod lines;
mod nodes;
mod originals;
mod sreport;
mod steps;

use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use self::fields::{Columns, Field, Record};
use self::header::Layout;
use self::lines::{Line, Lines};
use super::{Kind, Options, Rows, Sink, Source, Summary, collect, values};
use crate::tables::Reject;
use crate::text::{Text, lenient_utf8};
use crate::time::{Time, Written};

/// Lines searched for a header, below any title.
const HEAD_LINES: usize = 40;
/// Few enough that a share is still in cache when the sink takes it.
const SHARE_ROWS: usize = 512;
/// Past this, a file is not what its header says, and the rest is refused as one.
const MOST_REJECTS: usize = 100_000;
const UNKNOWN: &str = "this is not a dump that sledger knows; if it has no header, name its fields in \
                       `sacct_columns`, `squeue_columns` or `sinfo_columns`";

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
    /// True once the dump has said that its times are in UTC.
    is_in_utc: bool,
    /// The cluster that a line above the rows has named.
    cluster: Text,
    rows: Rows,
    summary: Summary,
    steps: steps::Steps,
    nodes: nodes::Seen,
}

pub fn read(source: &Source, options: &Options, sink: Sink) -> Result<Summary> {
    let (mut summary, strays) = pass(source, options, sink, steps::Steps::default())?;
    if !strays.is_empty() {
        let (_, orphans) = pass(source, options, sink, strays.for_second_pass())?;
        for id in orphans.ids() {
            summary.warnings.add(
                "steps without a job row were counted and left out",
                format_args!("{id} in {}", source.name()),
            );
        }
    }
    Ok(summary)
}

fn pass(
    source: &Source,
    options: &Options,
    sink: Sink,
    steps: steps::Steps,
) -> Result<(Summary, steps::Steps)> {
    let mut reader = Reader {
        source,
        options,
        sink,
        path: source.name().into(),
        is_in_utc: false,
        cluster: Text::default(),
        rows: Rows::default(),
        summary: Summary::default(),
        steps,
        nodes: nodes::Seen::default(),
    };
    match time_in_path(source) {
        Some(written) => reader.date_snapshot(written),
        None => {
            reader.summary.time = modified_time(source).unwrap_or_else(Time::now);
            reader.summary.is_dated_by_file = true;
        }
    }
    let mut outcome = Lines::open(source)
        .map_err(Stop::from)
        .and_then(|mut lines| {
            reader.dispatch(&mut lines)?;
            reader.summary.sha256 = Some(lines.sha256());
            Ok(())
        });
    if !matches!(outcome, Err(Stop::Sink(_))) {
        reader.summary.is_interrupted = matches!(outcome, Err(Stop::Interrupted(_)));
        if let Err(Stop::Refused(reason) | Stop::Interrupted(reason)) = outcome {
            reader.summary.rejects.push(Reject {
                path: reader.path.clone(),
                line: None,
                reason: reason.into(),
            });
        }
        reader.summary.cluster.clone_from(&reader.cluster);
        reader.steps.close(&mut reader.rows.jobs);
        outcome = reader.hand_over();
    }
    match outcome {
        Err(Stop::Sink(result)) => result.map(|()| (reader.summary, steps::Steps::default())),
        _ => Ok((reader.summary, reader.steps)),
    }
}

/// The time in the file's or its folders' names. A time inside the dump overrides it.
fn time_in_path(source: &Source) -> Option<Written> {
    let mut tail = String::new();
    for (depth, name) in source.path()?.iter().rev().take(4).enumerate() {
        let name = name.to_string_lossy();
        tail = if depth == 0 {
            name.to_string()
        } else {
            format!("{name}/{tail}")
        };
        // Folders further up count only where they begin with the year, as in `2026/12/25/1030.txt`.
        if (depth < 2 || name.len() == 4)
            && let Some(written) = values::time_in_name(&tail)
        {
            return Some(written);
        }
    }
    None
}

fn modified_time(source: &Source) -> Option<Time> {
    Time::plausible(source.path()?.metadata().ok()?.mtime())
}

pub fn check_columns(kind: Kind, columns: &str) -> Result<(), String> {
    if let Some((name, meant)) =
        header::names(columns).find_map(|name| Some((name, Field::meant(kind, name)?)))
    {
        return Err(format!(
            "`{}_columns` has `{name}`, which is not known\nhelp: write `{meant}`, or `skip` for a column to pass over",
            kind.name()
        ));
    }
    if header::usable(kind, &header::declared(kind, columns)) {
        return Ok(());
    }
    let needed = if kind == Kind::Sinfo {
        "NodeList, NodeHost or Partition"
    } else {
        "JobID"
    };
    Err(format!(
        "`{}_columns` must list the dump's fields, joined by commas, with {needed} among them",
        kind.name()
    ))
}

impl Reader<'_, '_> {
    fn dispatch(&mut self, lines: &mut Lines) -> Result<(), Stop> {
        if lines.at_json()? {
            return json::read(self, &lines.rest()?);
        }
        let mut head = Vec::new();
        while head.len() < HEAD_LINES
            && let Some(line) = lines.peek(head.len())?
        {
            head.push(lenient_utf8(&line.bytes).into_owned());
        }
        for (index, text) in head.iter().enumerate() {
            if self.is_note(text) {
                continue;
            }
            if sreport::is_title(text) {
                return sreport::read(self, lines);
            }
            if key_values::is_record(text) {
                return key_values::read(self, lines);
            }
            if let Some(table) =
                header::detect(text, head.get(index + 1).map_or("", String::as_str))
            {
                lines.skip(index + 1);
                return self.table(lines, table);
            }
            if let Some(table) = header::for_headerless(text, &self.options.columns) {
                return self.table(lines, table);
            }
            if let Some(form) = originals::detect(text) {
                return originals::read(self, lines, form);
            }
        }
        let first = head.iter().find(|text| !self.is_note(text));
        match first {
            // slurm.conf can open with any number of comments.
            None if head.len() == HEAD_LINES => key_values::read(self, lines),
            None if head.iter().any(|text| text.starts_with(collect::MARK)) => Ok(()),
            None if self
                .path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains("squeue")) =>
            {
                // `squeue -h` prints nothing for an empty queue.
                self.summary.kind = Kind::Squeue;
                Ok(())
            }
            None => Err(Stop::Refused(
                "the file is empty; check the command that wrote it".into(),
            )),
            Some(text) if sreport::lacks_title(text) => {
                self.summary.kind = Kind::Sreport;
                Err(Stop::Refused(sreport::NO_TITLE.into()))
            }
            Some(_) if lines.peek(0)?.is_some_and(|line| line.overlong) => {
                Err(Stop::Refused(OVERLONG.into()))
            }
            Some(_) => Err(Stop::Refused(UNKNOWN.into())),
        }
    }

    fn table(&mut self, lines: &mut Lines, first: header::Table) -> Result<(), Stop> {
        let mut next = Some(first);
        while let Some(table) = next {
            self.summary.kind = table.kind;
            self.summary.has_users = table.columns.position(Field::User).is_some();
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

    /// Whether a line holds no row. One that dates the snapshot or names the cluster is taken note of.
    fn is_note(&mut self, text: &str) -> bool {
        let text = text.trim();
        if let Some(mark) = collect::Mark::parse(text) {
            self.date_snapshot(Written::Exact(mark.time));
            self.cluster = mark.cluster;
            self.is_in_utc = true;
        } else if let Some(cluster) = text.strip_prefix("CLUSTER: ") {
            self.cluster = cluster.into();
        } else if let Some(written) = date_line(text) {
            self.date_snapshot(self.as_meant(written));
        } else {
            let is_filler = |c: char| matches!(c, ' ' | '\t' | '-' | ',' | ';' | '\x1a');
            return text.starts_with('#')
                || text.chars().all(is_filler)
                || (text.starts_with("sep=") && text.len() == 5);
        }
        true
    }

    fn date_snapshot(&mut self, written: Written) {
        if let Some(time) = written.earlier_reading(&self.options.zone) {
            self.summary.time = time;
            self.summary.written_time = written.local_seconds();
            self.summary.is_dated_by_file = false;
        }
    }

    fn as_meant(&self, written: Written) -> Written {
        if self.is_in_utc {
            written.in_utc()
        } else {
            written
        }
    }

    fn time(&self, cell: &str) -> Option<Written> {
        values::time(cell).map(|written| self.as_meant(written))
    }

    /// Makes the rows of one record, or rejects it.
    fn record(&mut self, kind: Kind, record: &Record, line: usize) -> Result<(), Stop> {
        let outcome = match kind {
            Kind::Sacct => jobs::accounted(self, record),
            Kind::Squeue => jobs::queued(self, record),
            _ => nodes::read(self, record),
        };
        self.settle(outcome, line)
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

    fn warn(&mut self, text: impl Into<String>) {
        let mut once = crate::error::Warnings::default();
        once.add(text, &self.path);
        if !once
            .lines()
            .all(|(new, _)| self.summary.warnings.lines().any(|(old, _)| old == new))
        {
            self.summary.warnings.absorb(once);
        }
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

const OVERLONG: &str = "the line is longer than the limit of 16 MiB; check that the file is a dump";

/// The line that `-l` prints above the header, or that `date` printed there.
fn date_line(text: &str) -> Option<Written> {
    if !(10..=32).contains(&text.len()) {
        return None;
    }
    let parse = |format| {
        jiff::civil::DateTime::strptime(format, text)
            .ok()
            .map(Written::Local)
    };
    let in_utc = || parse("%a %b %e %H:%M:%S UTC %Y").map(Written::in_utc);
    parse("%a %b %e %H:%M:%S %Y")
        .or_else(in_utc)
        .or_else(|| values::time(text))?
        .plausible()
}

/// The columns of a format that is fixed in the code.
fn fixed_columns(kind: Kind, format: &str) -> Columns {
    Columns::named(kind, format.split(' '))
}
