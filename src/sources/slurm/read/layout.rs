//! A table's columns, and how its cells are parted.

use super::blanks;
use super::blanks::{Rule, words};
use super::fields::Columns;
use super::mend::Cells;
use crate::sources::slurm::dump::Kind;

pub struct Table {
    pub kind: Kind,
    pub columns: Columns,
    pub layout: Layout,
    /// To know it again where dumps were appended to one file. Empty if there is none.
    pub header: String,
    /// What the user should know of the header.
    pub warning: Option<String>,
}

pub enum Layout {
    /// `trailing`: the separator also follows the last cell.
    Delimited {
        separator: String,
        trailing: bool,
    },
    Aligned(Alignment),
}

impl Table {
    pub fn without_header(kind: Kind, columns: Columns, layout: Layout) -> Self {
        Self {
            kind,
            columns,
            layout,
            header: String::new(),
            warning: None,
        }
    }
}

pub enum Alignment {
    /// Columns are where the row of dashes says.
    Ruled(Rule),
    /// Columns are where the header's words are, and a value that is too long may push the rest along.
    Padded(PaddedHeader),
    /// One or more spaces between cells, and no cutting.
    Words,
}

impl Alignment {
    pub fn new(header: &str, next: &str) -> Self {
        let header = blanks::plain(header);
        match Rule::parse(next).filter(|rule| rule.0.len() > 1) {
            Some(rule) => Self::Ruled(rule),
            None if header.trim_start().contains("  ") => Self::Padded(PaddedHeader {
                words: words(&header),
                length: header.len(),
            }),
            None => Self::Words,
        }
    }

    pub fn names(&self, header: &str) -> Vec<String> {
        if let Self::Ruled(rule) = self
            && let Some(names) = rule.names(header)
        {
            return names;
        }
        blanks::heading_words(header)
    }
}

pub struct PaddedHeader {
    pub words: Cells,
    /// With the padding after the last word.
    pub length: usize,
}
