//! Finds a table's command, columns and layout from its header, or from the columns that the user declared.

use std::ops::Range;

use super::aligned::{self, Alignment};
use super::delimited;
use super::fields::{Columns, Field};
use super::lines::Lines;
use crate::sources::slurm::Kind;
use crate::text::lenient_utf8;

pub struct Table {
    pub kind: Kind,
    pub columns: Columns,
    pub layout: Layout,
    /// To know it again where dumps were appended to one file.
    pub header: String,
}

pub enum Layout {
    /// `trailing`: the separator also follows the last cell.
    Delimited {
        separator: String,
        trailing: bool,
    },
    Aligned(Alignment),
}

pub fn usable(kind: Kind, columns: &Columns) -> bool {
    let needed: &[Field] = match kind {
        Kind::Sinfo => &[Field::NodeList, Field::Hostname, Field::Partition],
        _ => &[Field::JobId, Field::JobIdRaw],
    };
    needed
        .iter()
        .any(|&field| columns.position(field).is_some())
}

/// The table that `line` heads, if it is a header.
pub fn detect(line: &str, next: &str) -> Option<Table> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_()/:".contains(c);
    let unquoted = line.replace('"', "");
    let after_first = unquoted.trim_start().trim_start_matches(is_name);
    let separator = after_first[..after_first.find(is_name).unwrap_or(after_first.len())]
        .trim_matches([' ', '+']);
    // An empty name makes the separator appear twice.
    let separator = if separator == "||" && unquoted.replace("||", "").contains('|') {
        "|"
    } else {
        separator
    };
    let (names, layout): (Vec<&str>, _) = if separator.is_empty() {
        let alignment = Alignment::new(line, next);
        (alignment.names(line), Layout::Aligned(alignment))
    } else {
        let mut names: Vec<&str> = unquoted.split(separator).collect();
        let trailing = names.pop_if(|last| last.trim().is_empty()).is_some();
        (
            names,
            Layout::Delimited {
                separator: separator.to_owned(),
                trailing,
            },
        )
    };
    let is_value = |name: &&str| name.trim().starts_with(|c: char| c.is_ascii_digit());
    if names.iter().any(is_value) {
        return None;
    }
    let shouting = !line.chars().any(|c| c.is_ascii_lowercase());
    let candidates = [Kind::Sacct, Kind::Squeue, Kind::Sinfo]
        .map(|kind| (kind, Columns::named(kind, names.iter().copied())));
    let known = |columns: &Columns| {
        columns
            .fields
            .iter()
            .filter(|&&field| field != Field::Other)
            .count()
    };
    // sacct's headers are in mixed case and the others' in capitals, which settles a tie.
    let (kind, columns) = (candidates.into_iter())
        .filter(|(kind, columns)| usable(*kind, columns) && known(columns) >= 2)
        .filter(|(kind, _)| shouting || *kind == Kind::Sacct || !separator.is_empty())
        .max_by_key(|(kind, columns)| {
            (
                *kind != Kind::Sinfo,
                known(columns),
                (*kind == Kind::Sacct) != shouting,
            )
        })?;
    Some(Table {
        kind,
        columns,
        layout,
        header: line.to_owned(),
    })
}

/// The table that `line` heads, where dumps were appended to one file.
pub fn following(line: &str, lines: &mut Lines) -> std::io::Result<Option<Table>> {
    Ok(detect(
        line,
        &lines
            .peek(0)?
            .map(|next| lenient_utf8(&next.bytes))
            .unwrap_or_default(),
    ))
}

/// Columns as the user gives them: field names, or a `-o` format of `%` codes.
pub fn declared(kind: Kind, columns: &str) -> Columns {
    Columns::named(kind, names(columns))
}

pub fn names(columns: &str) -> impl Iterator<Item = &str> {
    columns
        .split([',', '|', ' '])
        .filter(|name| !name.is_empty())
}

/// The first declared list of columns that `line` fits, with whichever separator.
pub fn for_headerless(line: &str, declared_columns: &[(Kind, String)]) -> Option<Table> {
    declared_columns.iter().find_map(|(kind, names)| {
        let columns = declared(*kind, names);
        let fits = |cells: Vec<Range<usize>>| {
            columns.fit(line, &cells) || delimited::mend(&columns, line, &cells).is_ok()
        };
        let punctuation: String = line
            .chars()
            .skip_while(|c| *c != '|')
            .take_while(char::is_ascii_punctuation)
            .take(2)
            .collect();
        let delimited = ["\x1f", "|", &punctuation, "\t", ";", ","]
            .into_iter()
            .find_map(|separator| {
                let mut cells = Vec::new();
                (!separator.is_empty() && line.contains(separator))
                    .then(|| delimited::split(line, separator, &mut cells))?;
                let trailing = cells.len() > columns.fields.len()
                    && cells.pop_if(|last| Range::is_empty(last)).is_some();
                fits(cells).then(|| Layout::Delimited {
                    separator: separator.to_owned(),
                    trailing,
                })
            });
        let layout = delimited
            .or_else(|| fits(aligned::words(line)).then_some(Layout::Aligned(Alignment::Words)))?;
        Some(Table {
            kind: *kind,
            columns,
            layout,
            header: String::new(),
        })
    })
}
