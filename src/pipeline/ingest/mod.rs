//! Inputs to base tables.

mod archives;
mod dumps;
pub mod piece;
mod sightings;
mod snapshots;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::archives::archives;
pub use self::dumps::dumps;
pub use self::sightings::OPEN;
use crate::lake::{Draft, Part};
use crate::tables::{Job, Row, Table};
use crate::time::Span;

/// The base tables, and what has changed in them.
pub struct Base {
    pub draft: Draft,
    /// The times whose rows have changed.
    pub dirty: Vec<Span>,
    /// The sightings of files just written, by file name, which saves reading them back.
    pub decoded: BTreeMap<String, Vec<Job>>,
}

impl Base {
    pub fn new(draft: Draft) -> Self {
        Self { draft, dirty: Vec::new(), decoded: BTreeMap::new() }
    }

    /// Replaces each part that `rows` touch by what `merge` makes of its old rows and the new.
    fn update<R: Row>(&mut self, table: &Table<R>, rows: Vec<R>, part: impl Fn(&R) -> Part, merge: impl Fn(Vec<R>, Vec<R>) -> Vec<R>) -> Result<()> {
        for (part, new) in by_part(rows, part) {
            let rows = merge(self.draft.read_part(table, &part)?, new);
            self.draft.put(table, &part, &rows)?;
        }
        Ok(())
    }
}

fn by_part<R, K: Ord>(rows: impl IntoIterator<Item = R>, part: impl Fn(&R) -> K) -> BTreeMap<K, Vec<R>> {
    let mut parts = BTreeMap::<K, Vec<R>>::new();
    rows.into_iter().for_each(|row| parts.entry(part(&row)).or_default().push(row));
    parts
}
