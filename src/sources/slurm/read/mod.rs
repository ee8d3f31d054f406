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

use anyhow::Result;
use jiff::tz::TimeZone;

use self::fields::{Columns, Field, Record};
use self::header::Layout;
use self::lines::{Line, Lines};
use super::{Kind, Options, Rows, Sink, Source, Summary, collect, values};
use crate::tables::Reject;
use crate::text::{Text, lenient_utf8};
use crate::time::Time;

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
    /// The sink has enough, or has failed.
    Sink(Result<()>),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Refused(format!(
            "cannot be read to its end: {error}; check the file and its permissions, or copy it again"
        ))
    }
}

struct Reader<'a, 'sink> {
    source: &'a Source,
    options: &'a Options,
    sink: Sink<'sink>,
    path: Text,
    zone: TimeZone,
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
        zone: options.zone.clone(),
        cluster: Text::default(),
        rows: Rows::default(),
        summary: Summary {
            time: snapshot_time(source, &options.zone),
            ..Summary::default()
        },
        steps,
        nodes: nodes::Seen::default(),
    };
    let mut outcome = Lines::open(source)
        .map_err(Stop::from)
        .and_then(|mut lines| {
            reader.dispatch(&mut lines)?;
            reader.summary.sha256 = Some(lines.sha256());
            Ok(())
        });
    if !matches!(outcome, Err(Stop::Sink(_))) {
        if let Err(Stop::Refused(reason)) = outcome {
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

/// The time in the file's or its folder's name, else its modification time. A time inside the dump overrides this.
fn snapshot_time(source: &Source, zone: &TimeZone) -> Time {
    let Some(path) = source.path() else {
        return Time::now();
    };
    let names: Vec<_> = path
        .iter()
        .rev()
        .take(4)
        .map(|name| name.to_string_lossy())
        .collect();
    // The file's name alone, then with its folder, and so on: `2026/12/25/1030.txt` spreads the time over them.
    let mut tails = (1..=names.len()).map(|depth| {
        names[..depth]
            .iter()
            .rev()
            .cloned()
            .collect::<Vec<_>>()
            .join("/")
    });
    let named = tails
        .by_ref()
        .take(2)
        .find_map(|tail| values::time_in_name(&tail, zone))
        .or_else(|| {
            let spread = |tail: &String| tail.split('/').next().is_some_and(|year| year.len() == 4);
            tails
                .filter(spread)
                .find_map(|tail| values::time_in_name(&tail, zone))
        });
    let modified = || {
        let since = path
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .duration_since(std::time::UNIX_EPOCH)
            .ok()?;
        Time::plausible(since.as_secs() as i64)
    };
    named.or_else(modified).unwrap_or_else(Time::now)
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
            (self.summary.time, self.cluster, self.zone) = (mark.time, mark.cluster, TimeZone::UTC);
        } else if let Some(cluster) = text.strip_prefix("CLUSTER: ") {
            self.cluster = cluster.into();
        } else if let Some(time) = date_line(text, &self.zone) {
            self.summary.time = time;
        } else {
            let is_filler = |c: char| matches!(c, ' ' | '\t' | '-' | ',' | ';' | '\x1a');
            return text.starts_with('#')
                || text.chars().all(is_filler)
                || (text.starts_with("sep=") && text.len() == 5);
        }
        true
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
        if self.rows.jobs.len() + self.rows.queue.len() >= SHARE_ROWS {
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
fn date_line(text: &str, zone: &TimeZone) -> Option<Time> {
    if !(10..=32).contains(&text.len()) {
        return None;
    }
    let parse = |format| jiff::civil::DateTime::strptime(format, text).ok();
    let readings = match (
        parse("%a %b %e %H:%M:%S %Y"),
        parse("%a %b %e %H:%M:%S UTC %Y"),
    ) {
        (Some(local), _) => Time::readings(local, zone),
        (_, Some(utc)) => Time::readings(utc, &TimeZone::UTC),
        _ => values::time(text, zone),
    };
    Time::plausible(readings?[0].0)
}

/// The columns of a format that is fixed in the code.
fn fixed_columns(kind: Kind, format: &str) -> Columns {
    Columns::named(kind, format.split(' '))
}
