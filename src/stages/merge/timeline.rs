//! The distinct things that a cluster's dumps said of its nodes or partitions, and the days on which they said them.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::versions::recency;
use crate::tables;
use crate::tables::Batch;
use crate::tables::row::row;
use crate::time::{Day, Time};

/// The columns that say when and from where a row was read, and not what it describes.
const OF_THE_DUMP: &[&str] = &[
    "time",
    "last_seen_time",
    "written_snapshot",
    "path",
    "stamp",
    "last_version",
    "named_cluster",
    "assumed_zone",
];

/// What some dumps said alike, and when they first and last did.
pub struct Description<V> {
    pub row: V,
    pub first: Option<Time>,
    pub last: Option<Time>,
}

/// A table's distinct descriptions, and for each day those seen, in the order in which they were last seen.
pub struct Timeline<V> {
    pub descriptions: Vec<Description<V>>,
    pub days: BTreeMap<Day, Vec<usize>>,
}

pub fn timeline<'a, R: tables::Row>(
    batches: &'a [Batch<R>],
    zone: &TimeZone,
) -> Result<Timeline<R::View<'a>>> {
    let datings = batches
        .iter()
        .map(|batch| Batch::<Dating>::new(batch.arrow().clone()));
    let datings = datings.collect::<Result<Vec<_>>>()?;
    let last_versions = last_versions(&datings);

    let mut descriptions = Vec::new();
    let mut index_of_hash = FxHashMap::<u64, usize>::default();
    let mut last_in_day = FxHashMap::default();
    for (batch, datings) in batches.iter().zip(&datings) {
        let hashes = tables::row_hashes(batch.arrow(), OF_THE_DUMP)?;
        for (row, dating) in datings.views().enumerate() {
            let time = dating.moment();
            if recency(dating.last_version) < last_versions[&(dating.path, time)] {
                continue;
            }
            let index = *index_of_hash.entry(hashes[row]).or_insert_with(|| {
                descriptions.push(Description {
                    row: batch.view(row),
                    first: time,
                    last: time,
                });
                descriptions.len() - 1
            });
            let description = &mut descriptions[index];
            description.first = description.first.into_iter().chain(time).min();
            description.last = description.last.max(time);
            if let Some(time) = time {
                let last = last_in_day
                    .entry((time.day(zone), index))
                    .or_insert(LastSeen {
                        time,
                        hash: hashes[row],
                    });
                last.time = time.max(last.time);
            }
        }
    }

    Ok(Timeline {
        descriptions,
        days: by_day(last_in_day),
    })
}

/// The newest version of each dump that speaks of each moment.
fn last_versions(datings: &[Batch<Dating>]) -> FxHashMap<(&str, Option<Time>), i64> {
    let mut last_versions = FxHashMap::<_, i64>::default();
    for dating in tables::views(datings) {
        let last = last_versions
            .entry((dating.path, dating.moment()))
            .or_default();
        *last = recency(dating.last_version).max(*last);
    }
    last_versions
}

/// When a description was last seen on a day. The hash only makes the order total.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LastSeen {
    time: Time,
    hash: u64,
}

fn by_day(last_in_day: FxHashMap<(Day, usize), LastSeen>) -> BTreeMap<Day, Vec<usize>> {
    let mut sightings: Vec<_> = last_in_day.into_iter().collect();
    sightings.sort_unstable_by_key(|(_, last_seen)| *last_seen);
    let mut days = BTreeMap::<Day, Vec<usize>>::new();
    for ((day, index), _) in sightings {
        days.entry(day).or_default().push(index);
    }
    days
}

impl<V> Timeline<V> {
    pub fn on(&self, day: Day) -> impl DoubleEndedIterator<Item = usize> {
        self.days.get(&day).into_iter().flatten().copied()
    }
}

row! {
    /// The columns by which a row of either table is dated.
    Dating {
        /// The dump.
        path: Text,
        /// Its last version that held the row.
        last_version: Option<i64>,
        /// The time of a group of nodes.
        time: Option<Time>,
        /// The time of a partition.
        last_seen_time: Option<Time>,
    }
}

impl Dating<&str> {
    fn moment(&self) -> Option<Time> {
        self.time.or(self.last_seen_time)
    }
}
