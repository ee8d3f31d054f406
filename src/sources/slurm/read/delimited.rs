//! Tables with a separator between cells.
//!
//! Slurm quotes nothing, so a name may hold the separator or a line break. A row with too many cells is read only
//! if just one way of joining them makes every typed cell valid; one with too few is joined with the lines below.

use std::ops::Range;

use super::fields::{Columns, Field, Record};
use super::header::{self, Table};
use super::lines::{Line, Lines, MOST_LINE_BYTES};
use super::{Reader, Stop};
use crate::sources::slurm::values;
use crate::text::lenient_utf8;

const KEEP_SEPARATORS: &str = "dump with `sledger collect`, or with the separator 0x1F";
/// A value with more line breaks than this is taken for a broken row.
const MOST_BREAKS: usize = 200;

type Cells = Vec<Range<usize>>;

pub fn split(text: &str, separator: &str, cells: &mut Cells) {
    cells.clear();
    let mut start = 0;
    let mut cut = |at: usize| {
        cells.push(start..at);
        start = at + separator.len();
    };
    match *separator.as_bytes() {
        [byte] => for_each_position(text.as_bytes(), byte, cut),
        _ => text.match_indices(separator).for_each(|(at, _)| cut(at)),
    }
    cells.push(start..text.len());
}

/// Eight bytes at a time. Cells average ten bytes, too few to pay for a call to memchr for each.
#[inline]
fn for_each_position(bytes: &[u8], byte: u8, mut visit: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let difference = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([byte; 8]);
        let mut zero_bytes = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        while zero_bytes != 0 {
            visit(index * 8 + zero_bytes.trailing_zeros() as usize / 8);
            zero_bytes &= zero_bytes - 1;
        }
    }
    rest.iter()
        .enumerate()
        .filter(|(_, other)| **other == byte)
        .for_each(|(at, _)| visit(words.len() * 8 + at));
}

/// Joins surplus cells into the free-text column that they must have come from.
pub fn mend(columns: &Columns, text: &str, cells: &[Range<usize>]) -> Result<Cells, String> {
    let wrong = || {
        format!(
            "the row has {} fields and the header has {}; {KEEP_SEPARATORS}",
            cells.len(),
            columns.fields.len()
        )
    };
    let surplus = cells
        .len()
        .checked_sub(columns.fields.len())
        .filter(|&surplus| surplus > 0)
        .ok_or_else(wrong)?;
    let free = columns
        .fields
        .iter()
        .enumerate()
        .filter(|(_, field)| field.is_free_text());
    let joined = |at: usize| {
        [
            &cells[..at],
            std::slice::from_ref(&(cells[at].start..cells[at + surplus].end)),
            &cells[at + surplus + 1..],
        ]
        .concat()
    };
    let mut ways: Vec<_> = free
        .map(|(at, field)| (*field, joined(at)))
        .filter(|(_, way)| columns.fit(text, way))
        .collect();
    let could_be = |wanted: Field| ways.iter().any(|(field, _)| *field == wanted);
    // No directory has 0x1F in its name, but one can have a bar.
    if could_be(Field::Name) && could_be(Field::WorkDir) && !text.contains('\x1f') {
        return Err(format!(
            "a separator stands in the name or in the directory, and nothing says which; {KEEP_SEPARATORS}"
        ));
    }
    ways.sort_by_key(|(field, _)| *field != Field::Name);
    ways.into_iter()
        .next()
        .map(|(_, way)| way)
        .ok_or_else(wrong)
}

struct Splitter<'a> {
    columns: &'a Columns,
    separator: &'a str,
    trailing: bool,
    /// A spreadsheet has saved the dump, and may have put cells in quotes.
    quoted: bool,
}

/// Returns the next table, if another header follows.
pub fn read(
    reader: &mut Reader,
    lines: &mut Lines,
    table: &Table,
    separator: &str,
    trailing: bool,
) -> Result<Option<Table>, Stop> {
    let quoted = matches!(separator, "," | ";" | "\t") || table.header.starts_with('"');
    let splitter = Splitter {
        columns: &table.columns,
        separator,
        trailing,
        quoted,
    };
    let width = table.columns.fields.len();
    let ends_in_text = matches!(
        table.columns.fields.last(),
        Some(Field::Name | Field::Comment | Field::Reason)
    ) && !trailing;
    let (mut line, mut cells) = (Line::default(), Cells::new());
    while reader.next_line(lines, &mut line)? {
        let mut text = lenient_utf8(&line.bytes);
        let mut whole = splitter.split(&mut text, &mut cells);
        // Nearly every row of jobs starts with a digit, and needs none of these looks.
        if !whole || !text.starts_with(|c: char| c.is_ascii_digit()) {
            let raw = lenient_utf8(&line.bytes);
            if raw == table.header
                || raw.chars().all(|c| separator.contains(c))
                || (cells.len() < width && reader.is_note(&raw))
            {
                continue;
            }
            if !table.columns.fit(&text, &cells)
                && let Some(other) = header::following(&raw, lines)?
            {
                return Ok(Some(other));
            }
        }
        if !whole
            && let Some(joined) = splitter.join_broken(&lenient_utf8(&line.bytes), &cells, lines)?
        {
            text = joined.into();
            whole = splitter.split(&mut text, &mut cells);
        }
        if ends_in_text && whole && !splitter.is_fixed_step(&text, &cells) {
            splitter.take_continuation(&mut text, &mut cells, lines)?;
        }
        if cells.len() != width {
            match mend(&table.columns, &text, &cells) {
                Ok(mended) => cells = mended,
                Err(_) if line.unfinished => {
                    reader.reject(
                        line.number,
                        "the file ends in the middle of this row; dump it again",
                    )?;
                    continue;
                }
                Err(reason) => {
                    reader.reject(line.number, reason)?;
                    continue;
                }
            }
        }
        if line.unfinished
            && !trailing
            && table
                .columns
                .fields
                .last()
                .is_some_and(|field| field.is_amount())
        {
            reader.warn(
                "the last line has no line end, so its last value may be cut; dump again if the file is incomplete",
            );
        }
        reader.record(
            table.kind,
            &Record {
                columns: &table.columns,
                text: &text,
                cells: &cells,
            },
            line.number,
        )?;
    }
    Ok(None)
}

impl Splitter<'_> {
    /// False if the row has fewer cells than the header.
    #[inline]
    fn split(&self, text: &mut std::borrow::Cow<str>, cells: &mut Cells) -> bool {
        let width = self.columns.fields.len();
        if self.quoted
            && text.contains('"')
            && let Some(unquoted) = self.unquote(text, cells)
        {
            *text = unquoted.into();
        } else {
            split(text, self.separator, cells);
        }
        let closed = cells.len() > width
            && cells
                .pop_if(|last| text[last.clone()].trim_ascii().is_empty())
                .is_some();
        let open_text = self.trailing
            && !closed
            && self
                .columns
                .fields
                .last()
                .is_some_and(|field| field.is_free_text());
        cells.len() >= width && !(open_text && cells.len() == width)
    }

    #[cold]
    fn unquote(&self, text: &str, cells: &mut Cells) -> Option<String> {
        let mut csv = csv::ReaderBuilder::new();
        let mut csv = csv
            .has_headers(false)
            .delimiter(*self.separator.as_bytes().first()?)
            .from_reader(text.as_bytes());
        let record = csv.records().next()?.ok()?;
        *cells = (0..record.len())
            .filter_map(|index| record.range(index))
            .collect();
        Some(record.as_slice().to_owned())
    }

    /// The row that a line break inside free text has cut, if the lines below complete it.
    fn join_broken(
        &self,
        text: &str,
        cells: &Cells,
        lines: &mut Lines,
    ) -> Result<Option<String>, Stop> {
        let (mut joined, mut cells, mut below_cells) =
            (text.to_owned(), cells.clone(), Cells::new());
        for below in 0..MOST_BREAKS {
            let broke_in_text = self
                .columns
                .fields
                .iter()
                .take(cells.len())
                .any(|field| field.is_free_text());
            let Some(next) = lines
                .peek(below)?
                .filter(|next| broke_in_text && !next.overlong)
            else {
                break;
            };
            let mut next = lenient_utf8(&next.bytes);
            joined = format!("{joined}\n{next}");
            let is_own_row =
                self.split(&mut next, &mut below_cells) && self.columns.fit(&next, &below_cells);
            if is_own_row || joined.len() > MOST_LINE_BYTES {
                break;
            }
            let mut attempt = joined.as_str().into();
            if self.split(&mut attempt, &mut cells) {
                let sound = self.columns.fit(&attempt, &cells)
                    || mend(self.columns, &attempt, &cells).is_ok();
                lines.skip(if sound { below + 1 } else { 0 });
                return Ok(sound.then_some(joined));
            }
        }
        Ok(None)
    }

    /// Slurm names these steps itself, so no line below can belong to their name.
    fn is_fixed_step(&self, text: &str, cells: &Cells) -> bool {
        let id = self
            .columns
            .position(Field::JobId)
            .and_then(|at| cells.get(at));
        id.is_some_and(|id| {
            text[id.clone()].ends_with(".batch") || text[id.clone()].ends_with(".extern")
        })
    }

    /// Adds to the last cell the lines below that hold no separator, and cannot be the start of a row or a note.
    fn take_continuation(
        &self,
        text: &mut std::borrow::Cow<str>,
        cells: &mut Cells,
        lines: &mut Lines,
    ) -> Result<(), Stop> {
        while let Some(next) = lines.peek(0)?
            && memchr::memmem::find(&next.bytes, self.separator.as_bytes()).is_none()
            && !next.overlong
            && text.len() < MOST_LINE_BYTES
        {
            let more = lenient_utf8(&next.bytes);
            let is_message = ["sacct:", "squeue:", "sinfo:", "slurm_", "#", "CLUSTER: "]
                .iter()
                .any(|start| more.starts_with(start));
            let is_date = super::date_line(&more).is_some();
            if more.trim().is_empty()
                || is_message
                || is_date
                || values::job_id(&more).is_some()
                || more.contains('|')
            {
                break;
            }
            *text = format!("{text}\n{more}").into();
            cells
                .last_mut()
                .into_iter()
                .for_each(|last| last.end = text.len());
            lines.skip(1);
        }
        Ok(())
    }
}
