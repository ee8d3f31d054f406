//! Tells what a dump is from its first lines, and passes over the text above it.

use super::header::Heading;
use super::layout::{Layout, Table};
use super::lines::Lines;
use super::reader::{OVERLONG, Reader, Stop, UNKNOWN};
use super::{blanks, header, headerless, json, key_values, originals, separators, sreport, tables};
use crate::sources::slurm::dump::Kind;

/// How far a header is sought, below a banner or a mail's text.
const HEAD_LINES: usize = 1000;
const HEAD_BYTES: usize = 1 << 20;

enum Form {
    Json,
    Sreport,
    KeyValues,
    WithHeader(Table),
    Headerless(Table),
    Original(originals::Form),
}

/// The line that gave the form away.
struct Evidence {
    index: usize,
    text: String,
}

pub fn read(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    if lines.at_json()? {
        return json::read(reader, &lines.whole()?);
    }
    while let Some(text) = lines.peek_text(0)? {
        if !reader.is_note(unquoted(&text)) {
            let (form, evidence) = find_form(reader, lines)?;
            return read_as(form, &evidence, reader, lines);
        }
        lines.skip(1);
    }
    without_rows(reader)
}

fn find_form(reader: &mut Reader, lines: &mut Lines) -> Result<(Form, Evidence), Stop> {
    let mut lookalike = None;
    let mut bytes_seen = 0;
    for index in 0..HEAD_LINES {
        let Some(text) = lines.peek_text(index)?.filter(|_| bytes_seen < HEAD_BYTES) else {
            break;
        };
        bytes_seen += text.len();
        let line = unquoted(&text);
        if reader.is_note(line) {
            continue;
        }
        let next = lines.peek_text(index + 1)?.unwrap_or_default();
        let form = match header::detect(line, unquoted(&next)) {
            Some(Heading::Table(table)) => Some(Form::WithHeader(*table)),
            Some(Heading::Lookalike(reason)) => {
                lookalike.get_or_insert(reason);
                None
            }
            None => form_without_header(reader, line),
        };
        if let Some(form) = form {
            return Ok((form, Evidence { index, text }));
        }
    }
    Err(Stop::Refused(match lookalike {
        Some(reason) => reason,
        None => why_unknown(reader, lines)?.into(),
    }))
}

fn form_without_header(reader: &Reader, line: &str) -> Option<Form> {
    if line.trim() == "{" || line.trim_start().starts_with("{\"") {
        Some(Form::Json)
    } else if sreport::is_title(reader, line) {
        Some(Form::Sreport)
    } else if key_values::is_record(line) {
        Some(Form::KeyValues)
    } else if let Some(table) = headerless::detect(line, &reader.options.columns) {
        Some(Form::Headerless(table))
    } else {
        originals::detect(line).map(Form::Original)
    }
}

fn read_as(
    form: Form,
    evidence: &Evidence,
    reader: &mut Reader,
    lines: &mut Lines,
) -> Result<(), Stop> {
    let Evidence { index, text } = evidence;
    let line = if form.is_padded() {
        unquoted(text)
    } else {
        unquoted(text).trim_start_matches(' ')
    };
    lines.set_margin(&text[..text.len() - line.len()]);
    match form {
        Form::Json => json::read(reader, &lines.whole()?),
        Form::Sreport => sreport::read(reader, lines),
        Form::KeyValues => {
            lines.sift(*index, key_values::is_setting);
            key_values::read(reader, lines)
        }
        Form::WithHeader(mut table) => {
            table.header = line.to_owned();
            // Sorting a file moves rows above its header.
            lines.sift(index + 1, |above| {
                above != line && could_be_row(&table, above)
            });
            tables::read(reader, lines, table)
        }
        Form::Headerless(table) => {
            lines.sift(*index, |above| {
                could_be_row(&table, above) || resembles(above, line)
            });
            tables::read(reader, lines, table)
        }
        Form::Original(form) => {
            lines.sift(*index, |above| resembles(above, line));
            originals::read(reader, lines, form)
        }
    }
}

impl Form {
    /// Whether blanks at the start of a line can be the dump's own.
    fn is_padded(&self) -> bool {
        match self {
            Self::WithHeader(table) => {
                matches!(table.layout, Layout::Aligned(_))
                    || table.header.trim_start().contains("  ")
            }
            Self::KeyValues => false,
            _ => true,
        }
    }
}

/// Without the `> ` of a reply.
fn unquoted(line: &str) -> &str {
    let mut rest = line;
    while let Some(inner) = rest.strip_prefix('>') {
        rest = inner.strip_prefix(' ').unwrap_or(inner);
    }
    rest
}

fn could_be_row(table: &Table, line: &str) -> bool {
    let Layout::Delimited { separator, .. } = &table.layout else {
        return table.columns.fit(line, &blanks::words(line));
    };
    let cells = separators::cells(line, separator);
    let has_half = cells.len() > 1 && cells.len() * 2 > table.columns.fields.len();
    table.columns.fit(line, &cells) || (has_half && line.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether a line is shaped like a row, so that it must be read or rejected.
fn resembles(line: &str, row: &str) -> bool {
    let pieces = |text: &str| {
        text.split([' ', '\t', '|'])
            .filter(|piece| !piece.is_empty())
            .count()
    };
    let first_word = line.split_whitespace().next().unwrap_or_default();
    first_word.contains(|c: char| c.is_ascii_digit()) && pieces(line) * 2 > pieces(row)
}

fn why_unknown(reader: &mut Reader, lines: &mut Lines) -> Result<&'static str, Stop> {
    let Some(first) = lines.peek(0)? else {
        return Ok(UNKNOWN);
    };
    if first.overlong {
        return Ok(OVERLONG);
    }
    if first.bytes.contains(&0) {
        return Ok("the file is binary, or in UTF-16 without a byte order mark; save it as UTF-8");
    }
    if sreport::lacks_title(&first.text()) {
        reader.summary.kind = Kind::Sreport;
        return Ok(sreport::NO_TITLE);
    }
    Ok(UNKNOWN)
}

fn without_rows(reader: &mut Reader) -> Result<(), Stop> {
    let file_name = reader.path.rsplit('/').next().unwrap_or_default();
    if reader.has_slurm_error {
        return Err(Stop::Refused(
            "the file holds only an error from Slurm; dump it again".into(),
        ));
    }
    if reader.mark.is_some() {
        return Ok(());
    }
    // `squeue -h` prints nothing for an empty queue.
    if file_name.contains("squeue") {
        reader.summary.kind = Kind::Squeue;
        return Ok(());
    }
    Err(Stop::Refused(
        "the file is empty; check the command that wrote it".into(),
    ))
}
