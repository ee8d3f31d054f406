//! One row of a table, one scontrol record or one JSON object, as named fields.

use std::cell::RefCell;
use std::ops::Range;

use super::fields::{Columns, Field};
use crate::sources::slurm::values::{self, hostlist, is_absent};
use crate::text::{Text, shorten};

pub const UNREADABLE: &str = "cannot be read, or is out of range";

/// A value that was left unknown, in a row that was kept.
pub struct OddField {
    pub field: Field,
    /// Follows the field's name in a warning. A mend may follow a semicolon.
    pub why: &'static str,
}

impl OddField {
    pub fn warning(&self) -> String {
        let name = self.field.slurm_name();
        match self.why.split_once("; ") {
            Some((cause, mend)) => format!("{name} was not used: it {cause}; {mend}"),
            None => format!("{name} was not used: it {}", self.why),
        }
    }
}

pub struct Record<'a> {
    pub columns: &'a Columns,
    text: &'a str,
    cells: &'a [Range<usize>],
    odd_fields: RefCell<Vec<OddField>>,
}

impl<'a> Record<'a> {
    pub fn new(columns: &'a Columns, text: &'a str, cells: &'a [Range<usize>]) -> Self {
        Self {
            columns,
            text,
            cells,
            odd_fields: RefCell::default(),
        }
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.columns.has(field)
    }

    /// The cell as it stands; empty if there is no such column.
    #[inline]
    pub fn raw(&self, field: Field) -> &'a str {
        let cell = self
            .columns
            .position(field)
            .and_then(|at| self.cells.get(at));
        cell.and_then(|cell| self.text.get(cell.clone()))
            .unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<&'a str> {
        Some(self.raw(field).trim_ascii()).filter(|cell| !is_absent(cell))
    }

    #[inline]
    pub fn text(&self, field: Field) -> Option<Text> {
        // A job may well be called "None".
        if field == Field::Name {
            return Some(self.raw(field))
                .filter(|name| !name.is_empty())
                .map(Text::from);
        }
        self.get(field).map(Text::from)
    }

    /// A value that the row cannot do without. A cell that `parse` refuses is the reason to reject the row.
    #[inline]
    pub fn essential<T>(
        &self,
        field: Field,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(cell) = self.value(field) else {
            return Ok(None);
        };
        parse(cell)
            .map(Some)
            .ok_or_else(|| self.refusal(field, UNREADABLE))
    }

    /// A value that the row can do without. A cell that `parse` refuses leaves it unknown, with a warning.
    #[inline]
    pub fn optional<T>(&self, field: Field, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let parsed = parse(self.value(field)?);
        if parsed.is_none() {
            self.note_odd(field, UNREADABLE);
        }
        parsed
    }

    #[inline]
    pub fn value(&self, field: Field) -> Option<&'a str> {
        self.get(field).filter(|cell| !values::is_no_value(cell))
    }

    /// A host list, and the number of its hosts.
    pub fn hosts(&self, field: Field) -> Result<Option<(&'a str, usize)>, String> {
        let Some(list) = self.get(field) else {
            return Ok(None);
        };
        let count = hostlist::len(list).map_err(|why| self.refusal(field, why))?;
        Ok(Some((list, count)))
    }

    /// The same, for a row that can do without its hosts. A list past a limit still is the reason to reject it.
    pub fn hosts_unless_odd(&self, field: Field) -> Result<Option<(&'a str, usize)>, String> {
        let hosts = self.hosts(field);
        if hosts.is_err() && hostlist::is_malformed(self.raw(field).trim_ascii()) {
            self.note_odd(field, UNREADABLE);
            return Ok(None);
        }
        hosts
    }

    #[cold]
    pub fn note_odd(&self, field: Field, why: &'static str) {
        let mut odd_fields = self.odd_fields.borrow_mut();
        if odd_fields.iter().all(|odd| odd.field != field) {
            odd_fields.push(OddField { field, why });
        }
    }

    pub fn take_odd_fields(&self) -> Vec<OddField> {
        self.odd_fields.take()
    }

    #[cold]
    pub fn refusal(&self, field: Field, why: &str) -> String {
        let mut name = field.slurm_name().to_owned();
        // In a broken row, any cell may be a piece of the submit line.
        if !self.has(Field::SubmitLine) {
            name += &format!(" `{}`", shorten(self.raw(field).trim_ascii(), 40));
        }
        let (cause, mend) = why.split_once("; ").unwrap_or((
            why,
            "correct the row, or dump it again with `sledger collect`",
        ));
        format!("{name} {cause}; {mend}")
    }
}

/// A record put together field by field, from a form that is no table.
#[derive(Default)]
pub struct Pairs {
    fields: Vec<Field>,
    text: String,
    cells: Vec<Range<usize>>,
}

impl Pairs {
    pub fn push(&mut self, field: Field, value: &str) {
        let start = self.text.len();
        self.fields.push(field);
        self.cells.push(start..start + value.len());
        self.text.push_str(value);
    }

    pub fn with_record<T>(self, use_record: impl FnOnce(&Record) -> T) -> T {
        let columns = Columns::new(self.fields);
        use_record(&Record::new(&columns, &self.text, &self.cells))
    }
}
