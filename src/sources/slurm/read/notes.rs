//! Lines that hold no row, and what they tell of the dump: its time and its cluster.

use std::os::unix::fs::MetadataExt;

use super::chatter;
use super::lines::{Line, Lines};
use super::reader::{Reader, Stop};
use crate::sources::slurm::collect::Mark;
use crate::sources::slurm::dump::Source;
use crate::sources::slurm::values;
use crate::time::{Time, Written};

/// More lines than this below the last row are rejected one by one.
const MOST_LINES_AFTER_ROWS: usize = 200;

enum Note<'a> {
    Mark(Mark),
    Cluster(&'a str),
    Date(Written),
    SlurmError,
    Filler,
}

pub fn is_note(line: &str) -> bool {
    Note::parse(line).is_some()
}

impl<'a> Note<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        if let Some(mark) = Mark::parse(line) {
            Some(Self::Mark(mark))
        } else if let Some(cluster) = line.strip_prefix("CLUSTER: ") {
            Some(Self::Cluster(cluster))
        } else if let Some(written) = date_line(line) {
            Some(Self::Date(written))
        } else if chatter::is_slurm_error(line) {
            Some(Self::SlurmError)
        } else {
            is_filler(line).then_some(Self::Filler)
        }
    }
}

fn is_filler(line: &str) -> bool {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '-' | ',' | ';' | '\x1a');
    let is_hint_for_excel = line.starts_with("sep=") && line.len() == 5;
    line.starts_with('#')
        || line.chars().all(is_blank)
        || is_hint_for_excel
        || chatter::is_chatter(line)
}

impl Reader<'_, '_> {
    /// Whether a line holds no row. One that dates the snapshot or names the cluster is taken note of.
    pub(super) fn is_note(&mut self, line: &str) -> bool {
        match Note::parse(line) {
            None => return false,
            Some(Note::Mark(mark)) => {
                self.date_snapshot(Written::Exact(mark.time));
                self.cluster = mark.cluster.clone();
                self.mark = Some(mark);
            }
            Some(Note::Cluster(name)) => self.cluster = name.into(),
            Some(Note::Date(written)) => self.date_snapshot(self.as_meant(written)),
            Some(Note::SlurmError) => {
                self.has_slurm_error = true;
                self.warn("Slurm printed an error into the dump, so rows may be missing; check it, and dump again");
            }
            Some(Note::Filler) => {}
        }
        true
    }

    /// A time inside the dump overrides this one.
    pub(super) fn date_by_path(&mut self) {
        if let Some(written) = time_in_path(self.source) {
            self.date_snapshot(written);
            return;
        }
        self.summary.time = modified_time(self.source).unwrap_or_else(Time::now);
        self.summary.is_dated_by_file = true;
    }

    pub(super) fn date_snapshot(&mut self, written: Written) {
        if let Some(time) = written.earlier_reading(&self.options.zone) {
            self.summary.time = time;
            self.summary.written_time = written.local_seconds();
            self.summary.is_dated_by_file = false;
        }
    }

    /// Rejects a line that is no row. But if nothing from there on could be one, it is text below the dump.
    pub(super) fn reject_unless_after_rows(
        &mut self,
        line: &Line,
        lines: &mut Lines,
        reason: &str,
        could_be_row: impl Fn(&str) -> bool,
    ) -> Result<(), Stop> {
        let could_be_row = |line: &Line| {
            line.bytes.first().is_some_and(u8::is_ascii_digit) || could_be_row(&line.text())
        };
        let is_sentence = line.bytes.contains(&b' ') && !could_be_row(line);
        if line.unfinished && !is_sentence {
            return self.reject(
                line.number,
                "the file ends in the middle of this row; dump it again",
            );
        }
        if could_be_row(line) {
            return self.reject(line.number, reason);
        }
        for below in 0..MOST_LINES_AFTER_ROWS {
            match lines.peek(below)? {
                Some(next) if could_be_row(next) && !is_note(&next.text()) => break,
                Some(_) => {}
                None => {
                    lines.skip(below);
                    self.warn_at("text below the last row was passed over", line.number);
                    return Ok(());
                }
            }
        }
        self.reject(line.number, reason)
    }
}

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

/// The time in the file's or its folders' names.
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
