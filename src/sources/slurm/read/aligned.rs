//! Tables whose cells are padded with spaces.
//!
//! Slurm cuts a value that does not fit its column: sacct and sreport mark that with a `+`, squeue and sinfo do not.
//! A number or list that may have been cut is left unknown, with a warning.

use std::ops::Range;

use super::fields::{Columns, Field, Record};
use super::header::{self, Table};
use super::lines::{Line, Lines};
use super::{Reader, Stop, delimited, originals};
use crate::sources::slurm::values;
use crate::text::lenient_utf8;

type Cells = Vec<Range<usize>>;

pub enum Alignment {
    /// Columns are where the row of dashes says, in bytes.
    Ruled(Cells),
    /// Columns are where the header's words are, and a value that is too long may push the rest along.
    Padded(Cells),
    /// One or more spaces between cells, and no cutting.
    Words,
}

pub fn words(text: &str) -> Cells {
    let start = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
    text.split([' ', '\t'])
        .filter(|word| !word.is_empty())
        .map(|word| start(word)..start(word) + word.len())
        .collect()
}

impl Alignment {
    pub fn new(header: &str, next: &str) -> Self {
        if next.starts_with('-') && next.bytes().all(|byte| matches!(byte, b'-' | b' ')) {
            Self::Ruled(words(next))
        } else if header.contains("  ") {
            Self::Padded(words(header))
        } else {
            Self::Words
        }
    }

    pub fn names<'a>(&self, header: &'a str) -> Vec<&'a str> {
        match self {
            Self::Ruled(columns) => columns
                .iter()
                .map(|at| {
                    header
                        .get(at.start..at.end.min(header.len()))
                        .unwrap_or_default()
                        .trim()
                })
                .collect(),
            _ => words(header)
                .into_iter()
                .map(|word| &header[word])
                .collect(),
        }
    }
}

/// The cells at these byte positions, as a new text and its cells.
pub fn cut_at(bytes: &[u8], columns: &[Range<usize>]) -> (String, Cells) {
    let (mut text, mut cells) = (String::new(), Cells::new());
    for column in columns {
        let start = text.len();
        text.push_str(&lenient_utf8(
            bytes
                .get(column.start..column.end.min(bytes.len()))
                .unwrap_or_default()
                .trim_ascii(),
        ));
        cells.push(start..text.len());
    }
    (text, cells)
}

/// Returns the next table, if another header follows.
pub fn read(
    reader: &mut Reader,
    lines: &mut Lines,
    table: &Table,
    alignment: &Alignment,
) -> Result<Option<Table>, Stop> {
    let (columns, mut line) = (&table.columns, Line::default());
    while reader.next_line(lines, &mut line)? {
        let text = lenient_utf8(&line.bytes).into_owned();
        if text == table.header || reader.is_note(&text) {
            continue;
        }
        if text.starts_with(originals::JOB_MARK) {
            originals::node_usage_job(reader, &text, line.number)?;
            continue;
        }
        if !text.contains(|c: char| c.is_ascii_digit())
            && let Some(other) = header::following(&text, lines)?
        {
            return Ok(Some(other));
        }
        let row = match alignment {
            Alignment::Ruled(ruled) => ruled_row(&line.bytes, ruled, columns, lines)?,
            Alignment::Padded(header) => padded_row(&line.bytes, header, table),
            Alignment::Words => by_words(columns, &text).map(|cells| (text, cells, Vec::new())),
        };
        let (text, mut cells, cut) = match row {
            Ok(row) => row,
            Err(reason) => {
                reader.reject(line.number, reason)?;
                continue;
            }
        };
        for at in cut {
            let field = columns.fields[at];
            let is_label = matches!(
                field,
                Field::User | Field::Account | Field::Partition | Field::Cluster
            );
            if !is_label && !field.is_amount() {
                continue;
            }
            let fate = if is_label {
                "is kept as printed"
            } else {
                "is left unknown"
            };
            reader.warn(format!("{field:?} may have been cut to the width of its column, and {fate}; `sledger collect`, `sacct -P`, or a separator in `sinfo -o` and `squeue -o` keeps it whole"));
            if !is_label {
                cells[at] = 0..0;
            }
        }
        reader.record(
            table.kind,
            &Record {
                columns,
                text: &text,
                cells: &cells,
            },
            line.number,
        )?;
    }
    Ok(None)
}

/// A row's text, its cells, and which of them may have been cut; or why it is no row.
type Row = Result<(String, Cells, Vec<usize>), String>;

fn ruled_row(
    bytes: &[u8],
    ruled: &Cells,
    columns: &Columns,
    lines: &mut Lines,
) -> Result<Row, Stop> {
    let mut bytes = bytes.to_vec();
    let width = ruled.last().map_or(0, |last| last.end) + 1;
    let ends_in_text = |length: usize| {
        ruled
            .iter()
            .zip(&columns.fields)
            .any(|(at, field)| field.is_free_text() && (at.start..at.end).contains(&length))
    };
    // A line break in a name takes up one byte of its column, and the row goes on below.
    while ends_in_text(bytes.len())
        && let Some(next) = lines
            .peek(0)?
            .filter(|next| !next.bytes.is_empty() && bytes.len() + next.bytes.len() < width)
    {
        bytes = [&bytes[..], b"\n", &next.bytes].concat();
        lines.skip(1);
    }
    if ruled
        .iter()
        .any(|column| bytes.get(column.end).is_some_and(|&byte| byte != b' '))
    {
        return Ok(Err(
            "the row does not line up with the dashes under the header; dump with `sacct -P`"
                .into(),
        ));
    }
    let (text, cells) = cut_at(&bytes, ruled);
    let is_cut = |at: &usize| text[cells[*at].clone()].ends_with('+');
    let cut: Vec<usize> = (0..cells.len()).filter(is_cut).collect();
    let id = columns
        .position(Field::JobId)
        .filter(is_cut)
        .map(|at| &text[cells[at].clone()]);
    if id.is_some_and(|id| values::job_id(id).is_none()) {
        return Ok(Err(
            "the job id was cut to the width of its column; dump with `sacct -P`".into(),
        ));
    }
    Ok(Ok((text, cells, cut)))
}

fn by_words(columns: &Columns, text: &str) -> Result<Cells, String> {
    let fitted = |cells: Cells| {
        if cells.len() == columns.fields.len() {
            Ok(cells)
        } else {
            delimited::mend(columns, text, &cells)
        }
    };
    let plain = fitted(words(text));
    if plain.as_ref().is_ok_and(|cells| columns.fit(text, cells))
        || !columns.fields.contains(&Field::State)
    {
        return plain;
    }
    // A job that waits has no nodes, and so one word fewer.
    let without_nodes = columns.position(Field::NodeList).and_then(|at| {
        let mut cells = words(text);
        let after_name = columns.position(Field::Name).is_some_and(|name| name < at);
        let place = if after_name {
            (cells.len() + at + 1).checked_sub(columns.fields.len())?
        } else {
            at
        };
        let end = cells.get(place.checked_sub(1)?)?.end;
        cells.insert(place, end..end);
        fitted(cells).ok().filter(|cells| columns.fit(text, cells))
    });
    without_nodes.map_or(plain, Ok)
}

fn padded_row(bytes: &[u8], header: &Cells, table: &Table) -> Row {
    let columns = &table.columns;
    let last = header.len() - 1;
    let next_start = |at: usize| header.get(at + 1).map_or(usize::MAX, |next| next.start);
    // `-O` makes every column 20 bytes wide, with no gap after a full one.
    let gapless = header
        .iter()
        .enumerate()
        .all(|(at, word)| word.start == at * 20);
    let text = lenient_utf8(bytes).into_owned();
    let mut attempt = by_words(columns, &text)
        .ok()
        .filter(|cells| !gapless && columns.fit(&text, cells));
    if let Some(cells) = attempt.take() {
        let room = |at: usize| {
            let right_aligned =
                header[at].end - at.checked_sub(1).map_or(0, |before| header[before].end + 1);
            right_aligned.max(next_start(at) - header[at].start - 1)
        };
        // Counts and times are never cut, only pushed along; sinfo fits its own partition column to the names.
        let can_be_cut = |at: usize| match columns.fields[at] {
            Field::Partition => columns.position(Field::JobId).is_some(),
            Field::Memory | Field::Gres | Field::GresUsed | Field::Tres | Field::TresPerNode => {
                true
            }
            field => matches!(field, Field::Features | Field::User | Field::Account),
        };
        // The last column has a width only if it is padded, on either side.
        let is_full = |at: usize| match table.header.len() - header[last].end {
            _ if at < last => cells[at].len() == room(at),
            0 => {
                at > 0
                    && cells[at] == (header[at - 1].end + 1..header[at].end)
                    && cells[at].start < header[at].start
            }
            padding => cells[at].len() == header[at].len() + padding,
        };
        let cut = (0..=last)
            .filter(|&at| can_be_cut(at) && is_full(at))
            .collect();
        return Ok((text, cells, cut));
    }
    let left: Cells = (0..=last)
        .map(|at| header[at].start..next_start(at))
        .collect();
    let end = |at: usize| {
        if at == last {
            usize::MAX
        } else {
            header[at].end
        }
    };
    let right: Cells = (0..=last)
        .map(|at| at.checked_sub(1).map_or(0, end)..end(at))
        .collect();
    let positions = if header[0].start == 0 { left } else { right };
    let (text, cells) = cut_at(bytes, &positions);
    let width = |at: usize| {
        if at == last && gapless {
            20
        } else {
            positions[at].len()
        }
    };
    let cut: Vec<usize> = (0..=last)
        .filter(|&at| cells[at].len() == width(at))
        .collect();
    let sound =
        (0..=last).all(|at| cut.contains(&at) || columns.fields[at].fits(&text[cells[at].clone()]));
    sound.then_some((text, cells, cut)).ok_or_else(|| {
        "the row does not line up with the header; dump with `sledger collect`".into()
    })
}
