//! Tables whose cells are padded with spaces.
//!
//! Slurm cuts a value that does not fit its column: sacct and sreport mark that with a `+`, squeue and sinfo do not.
//! A number or list that may have been cut is left unknown, with a warning.

use std::ops::Range;

use super::blanks::{self, Rule, cut_at, words};
use super::fields::{Columns, Field};
use super::layout::{Alignment, PaddedHeader, Table};
use super::lines::{Line, Lines, lenient_utf8};
use super::mend::{Cells, Mended, Vanished, mend};
use super::reader::{Reader, Stop};
use super::{header, node_usage, separators};
use crate::sources::slurm::values;

/// `-O` makes every column this wide, with no gap after a full one.
const LONG_FORM_WIDTH: usize = 20;

struct Row {
    text: String,
    mended: Mended,
    /// The columns whose values may have been cut.
    cut: Vec<usize>,
}

/// Returns the next table, if another header follows.
pub fn read(
    reader: &mut Reader,
    lines: &mut Lines,
    table: &Table,
    alignment: &Alignment,
) -> Result<Option<Table>, Stop> {
    let columns = &table.columns;
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let text = line.text();
        if text == table.header || reader.is_note(&text) {
            continue;
        }
        if text.starts_with(node_usage::JOB_MARK) {
            node_usage::read_job(reader, &text, line.number)?;
            continue;
        }
        if !text.contains(|c: char| c.is_ascii_digit())
            && let Some(other) = header::following(&text, lines)?
        {
            return Ok(Some(other));
        }
        let row = match alignment {
            Alignment::Ruled(rule) => ruled_row(
                &with_lines_below(&line, rule, columns, lines)?,
                rule,
                columns,
            ),
            Alignment::Padded(header) => padded_row(&line.bytes, header, columns),
            Alignment::Words => row_of_words(&blanks::plain(&text), columns),
        };
        match row {
            Ok(mut row)
                if could_be_row(&text)
                    || (row.could_be_of(columns) && !is_sentence(&text, columns)) =>
            {
                row.drop_cut_values(columns, reader);
                reader.mended_record(table, &row.text, &row.mended, line.number)?;
            }
            other => {
                let reason = other
                    .err()
                    .unwrap_or_else(|| "the line is no row of this table; remove it".into());
                reader.reject_unless_after_rows(&line, lines, &reason, could_be_row)?;
            }
        }
    }
    Ok(None)
}

/// Rows of jobs and of nodes have digits in their first words, and sentences seldom do.
fn could_be_row(text: &str) -> bool {
    text.split_whitespace()
        .take(2)
        .any(|word| word.contains(|c: char| c.is_ascii_digit()))
}

fn is_sentence(text: &str, columns: &Columns) -> bool {
    !text.contains(|c: char| c.is_ascii_digit())
        && !text.trim().contains("  ")
        && !columns.fit(text, &words(text))
}

impl Row {
    fn uncut(text: &str, mended: Mended) -> Self {
        Self {
            text: text.to_owned(),
            mended,
            cut: Vec::new(),
        }
    }

    fn cell(&self, at: usize) -> &str {
        &self.text[self.mended.cells[at].clone()]
    }

    fn could_be_of(&self, columns: &Columns) -> bool {
        let fits =
            |(at, field): (usize, &Field)| self.cut.contains(&at) || field.fits(self.cell(at));
        columns.fields.iter().enumerate().all(fits)
    }

    fn drop_cut_values(&mut self, columns: &Columns, reader: &mut Reader) {
        for &at in &self.cut {
            let field = columns.fields[at];
            let fate = if field.is_label() {
                "is kept as printed"
            } else if field.is_amount() {
                self.mended.cells[at] = 0..0;
                "is left unknown"
            } else {
                continue;
            };
            let name = field.slurm_name();
            reader.warn(format!("{name} may have been cut to the width of its column, and {fate}; `sledger collect`, `sacct -P`, or a separator in `sinfo -o` and `squeue -o` keeps it whole"));
        }
    }
}

/// A line break in a name takes up one byte of its column, and the row goes on below.
fn with_lines_below(
    line: &Line,
    rule: &Rule,
    columns: &Columns,
    lines: &mut Lines,
) -> Result<Vec<u8>, Stop> {
    let ends_in_text = |length: usize| {
        let mut placed = rule.0.iter().zip(&columns.fields);
        placed.any(|(column, field)| field.is_free_text() && column.contains(&length))
    };
    let mut bytes = line.bytes.clone();
    while ends_in_text(bytes.len())
        && let Some(next) = lines.peek(0)?
    {
        let joined = [&bytes[..], b"\n", &next.bytes].concat();
        let is_own_row =
            ruled_row(&next.bytes, rule, columns).is_ok_and(|row| row.could_be_of(columns));
        let is_too_long = joined.len() > rule.width() + 1;
        if next.bytes.is_empty() || is_too_long || is_own_row || super::notes::is_note(&next.text())
        {
            break;
        }
        bytes = joined;
        lines.skip(1);
    }
    Ok(bytes)
}

fn ruled_row(bytes: &[u8], rule: &Rule, columns: &Columns) -> Result<Row, String> {
    let lined_up = rule
        .realign(bytes)
        .filter(|_| rule.0.len() == columns.fields.len());
    let lined_up = lined_up.map(|line| cut_at(&line, &rule.0));
    let lined_up =
        lined_up.map(|(text, cells)| with_cut_marks(Row::uncut(&text, Mended::certain(cells))));
    let is_padded = bytes.windows(2).any(|pair| pair == b"  ");
    let row = match lined_up {
        Some(row) if is_padded || row.could_be_of(columns) => row,
        _ => collapsed_row(&blanks::plain(&lenient_utf8(bytes)), columns)?,
    };
    let cut_id = columns
        .position(Field::JobId)
        .filter(|at| row.cut.contains(at));
    if cut_id.is_some_and(|at| values::job_id(row.cell(at)).is_none()) {
        return Err("the job id was cut to the width of its column; dump with `sacct -P`".into());
    }
    Ok(row)
}

/// A row that has lost its padding, and with it the empty cells.
fn collapsed_row(text: &str, columns: &Columns) -> Result<Row, String> {
    let mut words = words(text);
    // A value that is marked as cut fits no field.
    let is_cut = |word: &Range<usize>| text[word.clone()].ends_with('+');
    if words.len() == columns.fields.len() && words.iter().any(is_cut) {
        let row = with_cut_marks(Row::uncut(text, Mended::certain(words)));
        if row.could_be_of(columns) {
            return Ok(row);
        }
        words = row.mended.cells;
    }
    match mend(columns, text, &words, Vanished::AnyEmpty) {
        Ok(mended) => Ok(with_cut_marks(Row::uncut(text, mended))),
        Err(_) => Err("the row does not line up with the header, and its words have no one reading; dump with `sledger collect`, or `sacct -P`".into()),
    }
}

fn with_cut_marks(mut row: Row) -> Row {
    row.cut = (0..row.mended.cells.len())
        .filter(|&at| row.cell(at).ends_with('+'))
        .collect();
    row
}

fn row_of_words(text: &str, columns: &Columns) -> Result<Row, String> {
    let words = words(text);
    // `sacct --delimiter=' '` leaves a blank for each empty cell.
    for cells in [words.clone(), separators::cells(text, " ")] {
        if columns.fit(text, &cells) {
            return Ok(Row::uncut(text, Mended::certain(cells)));
        }
    }
    let mended = mend(columns, text, &words, Vanished::NodeList).or_else(|reason| {
        if words.len() == columns.fields.len() {
            return Ok(Mended::certain(words.clone()));
        }
        mend(columns, text, &words, Vanished::AnyEmpty).map_err(|_| reason)
    });
    Ok(Row::uncut(text, mended?))
}

fn padded_row(bytes: &[u8], header: &PaddedHeader, columns: &Columns) -> Result<Row, String> {
    let text = lenient_utf8(bytes);
    let text = blanks::plain(&text);
    if !header.is_long_form()
        && let Ok(mended) = mend(columns, &text, &words(&text), Vanished::NodeList)
    {
        let is_cut =
            |&at: &usize| can_be_cut(columns, at) && header.is_filled_by(at, &mended.cells[at]);
        let cut = (0..columns.fields.len()).filter(is_cut).collect();
        return Ok(Row {
            text: text.into_owned(),
            mended,
            cut,
        });
    }
    // Widths count bytes, of which decoding another encoding makes more.
    let is_recoded = std::str::from_utf8(bytes).is_err();
    let row = header.cut_by_position(if is_recoded { bytes } else { text.as_bytes() });
    if row.mended.cells.len() == columns.fields.len() && row.could_be_of(columns) {
        return Ok(row);
    }
    let words = words(&text);
    match mend(columns, &text, &words, Vanished::AnyEmpty) {
        Ok(mended) => Ok(Row::uncut(&text, mended)),
        // One value is odd.
        Err(_) if words.len() == columns.fields.len() => {
            Ok(Row::uncut(&text, Mended::certain(words)))
        }
        Err(_) => {
            Err("the row does not line up with the header; dump with `sledger collect`".into())
        }
    }
}

/// Counts and times are never cut, only pushed along; sinfo fits its own partition column to the names.
fn can_be_cut(columns: &Columns, at: usize) -> bool {
    use Field::*;
    match columns.fields[at] {
        Partition => columns.has(JobId),
        field => matches!(
            field,
            Memory | Gres | GresUsed | Tres | TresPerNode | Features | User | Account
        ),
    }
}

impl PaddedHeader {
    fn is_long_form(&self) -> bool {
        let indent = self.words[0].start;
        self.words
            .iter()
            .enumerate()
            .all(|(at, word)| word.start == indent + at * LONG_FORM_WIDTH)
    }

    /// Whether a cell takes all the room of its column.
    fn is_filled_by(&self, at: usize, cell: &Range<usize>) -> bool {
        let Some(name) = self.words.get(at) else {
            return false;
        };
        let after_previous = at
            .checked_sub(1)
            .map_or(0, |previous| self.words[previous].end + 1);
        if let Some(next) = self.words.get(at + 1) {
            let room_on_left = name.end - after_previous;
            let room_on_right = next.start - name.start - 1;
            return cell.len() == room_on_left.max(room_on_right);
        }
        // The last column has a width only if it is padded, on either side.
        match self.length - name.end {
            0 => at > 0 && *cell == (after_previous..name.end) && cell.start < name.start,
            padding => cell.len() == name.len() + padding,
        }
    }

    fn cut_by_position(&self, line: &[u8]) -> Row {
        let last = self.words.len() - 1;
        let is_left_aligned = self.words[0].start == 0 || self.is_long_form();
        let edge_after = |at: usize| match self.words.get(at + 1) {
            None => usize::MAX,
            Some(next) if is_left_aligned => next.start,
            Some(_) => self.words[at].end,
        };
        let first_edge = if is_left_aligned {
            self.words[0].start
        } else {
            0
        };
        let positions: Cells = (0..=last)
            .map(|at| at.checked_sub(1).map_or(first_edge, edge_after)..edge_after(at))
            .collect();
        let width = |at: usize| {
            if self.is_long_form() {
                LONG_FORM_WIDTH
            } else {
                positions[at].len()
            }
        };

        let (text, cells) = cut_at(line, &positions);
        let cut = (0..=last)
            .filter(|&at| cells[at].len() == width(at))
            .collect();
        Row {
            text,
            mended: Mended::certain(cells),
            cut,
        }
    }
}
