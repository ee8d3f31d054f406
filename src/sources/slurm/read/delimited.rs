//! Tables with a separator between cells.
//!
//! Slurm quotes nothing, so a name may hold the separator or a line break. A row with too many cells is mended, and
//! one with too few is joined with the lines below.

use std::borrow::Cow;

use super::fields::{Columns, Field};
use super::layout::Table;
use super::lines::{Line, Lines, MOST_LINE_BYTES};
use super::mend::{Cells, Vanished, mend};
use super::reader::{Reader, Stop};
use super::record::Record;
use super::separators::split;
use super::{chatter, header, notes};
use crate::sources::slurm::values;

/// A value with more line breaks than this is taken for a broken row.
const MOST_BREAKS: usize = 200;
/// Below the last row, a longer line is taken for text around the dump.
const LONGEST_END_OF_NAME: usize = 32;

struct Splitter<'a> {
    columns: &'a Columns,
    separator: &'a str,
    separator_finder: memchr::memmem::Finder<'a>,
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
    let splitter = Splitter::new(table, separator, trailing);
    reader.is_from_spreadsheet = splitter.quoted;
    let mut line = Line::default();
    let mut cells = Cells::new();
    while reader.next_line(lines, &mut line)? {
        let mut text = line.text();
        let mut is_whole = splitter.split(&mut text, &mut cells);
        // Nearly every row of jobs starts with a digit, and needs none of these looks.
        if !is_whole || !text.starts_with(|c: char| c.is_ascii_digit()) {
            let raw = line.text();
            if raw == table.header || splitter.holds_no_row(reader, &raw, &cells) {
                continue;
            }
            if !table.columns.fit(&text, &cells)
                && let Some(other) = header::following(&raw, lines)?
            {
                return Ok(Some(other));
            }
        }
        if !is_whole && let Some(joined) = splitter.join_broken(&line.text(), &cells, lines)? {
            text = joined.into();
            is_whole = splitter.split(&mut text, &mut cells);
        }
        if is_whole && let Some(last_field) = splitter.unclosed_field() {
            if last_field.is_free_text() && !splitter.is_fixed_step(&text, &cells) {
                splitter.take_continuation(&mut text, &mut cells, lines)?;
            }
            if line.unfinished && last_field.is_amount() {
                reader.warn("the last line has no line end, so its last value may be cut; dump again if the file is incomplete");
            }
        }
        if cells.len() == table.columns.fields.len() {
            reader.record(
                table.kind,
                &Record::new(&table.columns, &text, &cells),
                line.number,
            )?;
            continue;
        }
        match mend(&table.columns, &text, &cells, Vanished::None) {
            Ok(mended) => reader.mended_record(table, &text, &mended, line.number)?,
            Err(reason) => reader
                .reject_unless_after_rows(&line, lines, &reason, |text| text.contains(separator))?,
        }
    }
    Ok(None)
}

impl<'a> Splitter<'a> {
    fn new(table: &'a Table, separator: &'a str, trailing: bool) -> Self {
        Self {
            columns: &table.columns,
            separator,
            separator_finder: memchr::memmem::Finder::new(separator),
            trailing,
            quoted: matches!(separator, "," | ";" | "\t") || table.header.starts_with('"'),
        }
    }

    /// The last field, unless a separator marks its end.
    fn unclosed_field(&self) -> Option<Field> {
        self.columns
            .fields
            .last()
            .copied()
            .filter(|_| !self.trailing)
    }

    fn holds_no_row(&self, reader: &mut Reader, line: &str, cells: &Cells) -> bool {
        let is_blank = line.chars().all(|c| self.separator.contains(c));
        let could_be_note = cells.len() < self.columns.fields.len() || chatter::is_chatter(line);
        is_blank || (could_be_note && reader.is_note(line))
    }

    /// False if the row has fewer cells than the header.
    #[inline]
    fn split(&self, text: &mut Cow<str>, cells: &mut Cells) -> bool {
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
        let mut joined = text.to_owned();
        let mut cells = cells.clone();
        let mut below_cells = Cells::new();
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
            let mut next = next.text();
            joined = format!("{joined}\n{next}");
            let is_own_row =
                self.split(&mut next, &mut below_cells) && self.columns.fit(&next, &below_cells);
            if is_own_row || joined.len() > MOST_LINE_BYTES {
                break;
            }
            let mut attempt = joined.as_str().into();
            if self.split(&mut attempt, &mut cells) {
                let sound = self.columns.fit(&attempt, &cells)
                    || mend(self.columns, &attempt, &cells, Vanished::None).is_ok();
                if !sound {
                    break;
                }
                lines.skip(below + 1);
                return Ok(Some(joined));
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

    /// Adds to the last cell the lines below that belong to it.
    fn take_continuation(
        &self,
        text: &mut Cow<str>,
        cells: &mut Cells,
        lines: &mut Lines,
    ) -> Result<(), Stop> {
        let mut more = Vec::new();
        let mut is_row_below = false;
        while let Some(next) = lines.peek(more.len())? {
            is_row_below = self.separator_finder.find(&next.bytes).is_some();
            if is_row_below
                || next.overlong
                || more.len() == MOST_BREAKS
                || !could_continue_text(&next.text())
            {
                break;
            }
            more.push(next.text().into_owned());
        }
        if more.is_empty() || !(is_row_below || could_end_last_name(&more)) {
            return Ok(());
        }
        *text = format!("{text}\n{}", more.join("\n")).into();
        if let Some(last) = cells.last_mut() {
            last.end = text.len();
        }
        lines.skip(more.len());
        Ok(())
    }
}

/// False for what can be the start of a row, or a note.
fn could_continue_text(line: &str) -> bool {
    !notes::is_note(line) && values::job_id(line).is_none() && !line.contains('|')
}

fn could_end_last_name(lines: &[String]) -> bool {
    matches!(lines, [only] if only.len() <= LONGEST_END_OF_NAME && !only.ends_with(['.', '!']))
}
