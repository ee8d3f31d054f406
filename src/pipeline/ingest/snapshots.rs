//! Keeps the base tables of snapshots, sreport and the inventory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Base, by_part};
use crate::lake::Part;
use crate::sources::slurm::Rows;
use crate::stages::account;
use crate::stages::summarise;
use crate::tables::*;
use crate::text::Text;
use crate::time::{Span, Time};

/// Joins old rows and new. `origin` gives a row's moment, file and version.
///
/// A new version of a file replaces what the old one said of the same moment. Of the rows that several files have
/// for one moment and key, the one with the least `worth` stays.
fn join<R, K: Ord + Clone + std::hash::Hash, W: Ord>(
    mut old: Vec<R>,
    new: Vec<R>,
    origin: impl Fn(&R) -> (Span, &Text, i64),
    key: impl Fn(&R) -> K,
    worth: impl Fn(&R) -> W,
) -> Vec<R> {
    let versions: FxHashMap<_, _> = new
        .iter()
        .map(&origin)
        .map(|(moment, path, stamp)| ((moment, path), stamp))
        .collect();
    let superseded: FxHashSet<(Span, Text)> = old
        .iter()
        .map(&origin)
        .filter(|(moment, path, stamp)| {
            versions
                .get(&(*moment, *path))
                .is_some_and(|new| new != stamp)
        })
        .map(|(moment, path, _)| (moment, path.clone()))
        .collect();
    old.retain(|row| {
        superseded.is_empty() || !superseded.contains(&(origin(row).0, origin(row).1.clone()))
    });
    let mut kept = BTreeMap::new();
    for rows in [old, new] {
        // One file can hold a key several times, such as the rows of a format without ids.
        let mut counts = FxHashMap::<_, usize>::default();
        for row in rows {
            let (moment, path, _) = origin(&row);
            let count = counts
                .entry((moment, crate::text::fingerprint(path), key(&row)))
                .or_default();
            *count += 1;
            let place = (moment, key(&row), *count);
            if kept
                .get(&place)
                .is_none_or(|other| (worth(&row), path) <= (worth(other), origin(other).1))
            {
                kept.insert(place, row);
            }
        }
    }
    kept.into_values().collect()
}

impl Base {
    pub(super) fn add_others(&mut self, rows: Rows) -> Result<()> {
        let day = |cluster: &str, time: Time| Part::new(cluster, time.utc_day());
        self.update(
            &QUEUE_SNAPSHOTS,
            rows.queue,
            |row| day(&row.cluster, row.time),
            |old, new| {
                let known = |row: &QueueRow| {
                    [&row.user_name, &row.account, &row.node_list, &row.work_dir]
                        .into_iter()
                        .flatten()
                        .count()
                        + usize::from(row.gpus.is_some())
                };
                join(
                    old,
                    new,
                    |row| (Span::at(row.time), &row.path, row.stamp),
                    |row| {
                        (
                            row.job_id.filter(|_| row.slurm_id.is_none()),
                            row.slurm_id.clone(),
                        )
                    },
                    |row| Reverse(known(row)),
                )
            },
        )?;
        self.update(
            &SOURCE_NODE_STATES,
            rows.node_states,
            |row| day(&row.cluster, row.time),
            |old, new| {
                join(
                    old,
                    new,
                    |row| (Span::at(row.time), &row.path, row.stamp),
                    |row| (row.node.clone(), row.path.clone()),
                    |_| (),
                )
            },
        )?;
        self.add_nodes(rows.nodes)?;
        self.update(
            &SOURCE_PARTITIONS,
            rows.partitions,
            |_| Part::whole(),
            |old, new| summarise::reduce_partitions([old, new].concat()),
        )?;
        let mut capacity = by_part(rows.capacity, |row| row.cluster.clone());
        for (cluster, usage) in by_part(rows.usage, |row| row.cluster.clone()) {
            self.add_reports(
                &cluster,
                usage,
                capacity.remove(&cluster).unwrap_or_default(),
                None,
            )?;
        }
        capacity.into_iter().try_for_each(|(cluster, capacity)| {
            self.add_reports(&cluster, Vec::new(), capacity, None)
        })
    }

    pub(super) fn add_nodes(&mut self, nodes: Vec<Node>) -> Result<()> {
        self.update(
            &SOURCE_NODES,
            nodes,
            |_| Part::whole(),
            |old, new| summarise::reduce_nodes([old, new].concat()),
        )
    }

    /// Adds sreport's rows, and decides anew which of all that overlap them, or `also`, are safe to sum.
    fn add_reports(
        &mut self,
        cluster: &str,
        usage: Vec<ReportedUsage>,
        capacity: Vec<ReportedCapacity>,
        also: Option<Span>,
    ) -> Result<()> {
        let periods = usage
            .iter()
            .map(ReportedUsage::period)
            .chain(capacity.iter().map(ReportedCapacity::period));
        let Some(mut reach) = periods.chain(also).reduce(Span::hull) else {
            return Ok(());
        };
        let part = |start: Time| Part::new(cluster, start.utc_day().month());
        let mut parts: BTreeSet<Part> = usage
            .iter()
            .map(|row| row.period_start)
            .chain(capacity.iter().map(|row| row.period_start))
            .map(part)
            .collect();
        let files = || {
            [SREPORT_USAGE.name, SREPORT_CAPACITY.name]
                .into_iter()
                .flat_map(|table| self.draft.files(table))
                .filter(|file| file.part.cluster == cluster)
        };
        // Overlap chains from one month's file to the next.
        while let Some((file, span)) =
            files()
                .filter_map(|file| Some((file, file.reach?)))
                .find(|(file, span)| {
                    (span.overlap(reach) > 0 && !parts.contains(&file.part))
                        || (parts.contains(&file.part) && reach.hull(*span) != reach)
                })
        {
            parts.insert(file.part.clone());
            reach = reach.hull(span);
        }
        let old_usage = self
            .draft
            .read(&SREPORT_USAGE, |file| parts.contains(&file.part))?;
        let old_capacity = self
            .draft
            .read(&SREPORT_CAPACITY, |file| parts.contains(&file.part))?;
        let key =
            |row: &ReportedUsage| (row.account.clone(), row.user_name.clone(), row.tres.clone());
        let mut usage = join(
            old_usage,
            usage,
            |row| (row.period(), &row.path, row.stamp),
            key,
            |row| (row.resolution_s, Reverse(row.used_s)),
        );
        let mut capacity = join(
            old_capacity,
            capacity,
            |row| (row.period(), &row.path, row.stamp),
            |row| row.tres.clone(),
            |row| (row.resolution_s, Reverse(row.allocated_s)),
        );
        account::mark_disjoint(&mut usage, &mut capacity);
        let (usage, capacity) = (
            by_part(usage, |row| part(row.period_start)),
            by_part(capacity, |row| part(row.period_start)),
        );
        for part in &parts {
            self.draft
                .put(&SREPORT_USAGE, part, usage.get(part).into_iter().flatten())?;
            self.draft.put(
                &SREPORT_CAPACITY,
                part,
                capacity.get(part).into_iter().flatten(),
            )?;
        }
        self.dirty.push(reach);
        Ok(())
    }

    /// Drops rows of snapshots and of sreport. `unwanted` gets a row's time, user, working directory, file and version.
    pub fn drop_others(
        &mut self,
        mut unwanted: impl FnMut(Span, Option<&str>, Option<&str>, &str, i64) -> bool,
    ) -> Result<()> {
        let (draft, mut dropped) = (&mut self.draft, BTreeMap::<Text, Span>::new());
        draft.drop_rows(
            &QUEUE_SNAPSHOTS,
            |_| true,
            &[],
            |row| {
                unwanted(
                    Span::at(row.time),
                    row.user_name.as_deref(),
                    row.work_dir.as_deref(),
                    &row.path,
                    row.stamp,
                )
            },
        )?;
        draft.drop_rows(
            &SOURCE_NODE_STATES,
            |_| true,
            &[],
            |row| unwanted(Span::at(row.time), None, None, &row.path, row.stamp),
        )?;
        let mut noted = |is_unwanted: bool, cluster: &Text, period: Span| {
            is_unwanted
                .then(|| {
                    dropped
                        .entry(cluster.clone())
                        .and_modify(|all| *all = all.hull(period))
                        .or_insert(period)
                })
                .is_some()
        };
        draft.drop_rows(
            &SREPORT_USAGE,
            |_| true,
            &[],
            |row| {
                noted(
                    unwanted(
                        row.period(),
                        Some(&row.user_name),
                        None,
                        &row.path,
                        row.stamp,
                    ),
                    &row.cluster,
                    row.period(),
                )
            },
        )?;
        draft.drop_rows(
            &SREPORT_CAPACITY,
            |_| true,
            &[],
            |row| {
                noted(
                    unwanted(row.period(), None, None, &row.path, row.stamp),
                    &row.cluster,
                    row.period(),
                )
            },
        )?;
        dropped.into_iter().try_for_each(|(cluster, span)| {
            self.add_reports(&cluster, Vec::new(), Vec::new(), Some(span))
        })
    }
}
