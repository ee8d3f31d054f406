//! Inputs to base tables.

mod archives;
mod dumps;
pub mod piece;
mod sightings;
mod snapshots;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use self::archives::archives;
pub use self::dumps::dumps;
pub use self::sightings::OPEN;
use crate::lake::{Draft, Part};
use crate::tables::{Row, Table};
use crate::time::Span;

/// The base tables, and what has changed in them.
pub struct Base {
    pub draft: Draft,
    /// The times whose rows have changed.
    pub dirty: Vec<Span>,
    /// The sightings of files just written, by file name, which saves reading them back.
    pub decoded: BTreeMap<String, sightings::Boxed>,
}

impl Base {
    pub fn new(draft: Draft) -> Self {
        Self {
            draft,
            dirty: Vec::new(),
            decoded: BTreeMap::new(),
        }
    }

    /// Replaces each part that `rows` touch by what `merge` makes of its old rows and the new.
    fn update<R: Row>(
        &mut self,
        table: &Table<R>,
        rows: Vec<R>,
        part: impl Fn(&R) -> Part,
        merge: impl Fn(Vec<R>, Vec<R>) -> Vec<R>,
    ) -> Result<()> {
        for (part, new) in by_part(rows, part) {
            let rows = merge(self.draft.read_part(table, &part)?, new);
            self.draft.put(table, &part, &rows)?;
        }
        Ok(())
    }
}

fn by_part<R, K: Ord>(
    rows: impl IntoIterator<Item = R>,
    part: impl Fn(&R) -> K,
) -> BTreeMap<K, Vec<R>> {
    let mut parts = BTreeMap::<K, Vec<R>>::new();
    rows.into_iter()
        .for_each(|row| parts.entry(part(&row)).or_default().push(row));
    parts
}

/// Works on the items side by side, and returns the results in the items' order.
///
/// Half of the threads start with the largest, so that none is left alone with one at the end. The others start with
/// the smallest, and so never need large buffers.
fn by_size<T: Sync, S: Ord, R: Send>(
    items: &[T],
    size: impl Fn(&T) -> S,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_cached_key(|&index| std::cmp::Reverse(size(&items[index])));
    // Each task takes the next item when it starts, since rayon would hand out the list in halves.
    let rest = Mutex::new(order.into_iter());
    let take = |_| {
        let from_front = rayon::current_thread_index().is_none_or(|thread| thread % 2 == 0);
        let next = rest.lock().ok().and_then(|mut rest| {
            if from_front {
                rest.next()
            } else {
                rest.next_back()
            }
        });
        let index = next.context("a worker has failed")?;
        Ok((index, work(&items[index])?))
    };
    let mut results = (0..items.len())
        .into_par_iter()
        .with_max_len(1)
        .map(take)
        .collect::<Result<Vec<_>>>()?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
