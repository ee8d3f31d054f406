//! Derives `nodes`, `partitions` and, day by day, the snapshots of the nodes.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use super::Context;
use crate::lake::{self, Part};
use crate::pipeline::ingest::Base;
use crate::pipeline::journal::Journal;
use crate::stages::summarise::{self, PAIRING_SECONDS};
use crate::tables::*;
use crate::text;
use crate::time::{Day, Span, Time};

pub fn derive(base: &mut Base, context: &Context, journal: &Journal, full: bool) -> Result<()> {
    base.draft
        .put(&NODES, &Part::whole(), &context.inventory.nodes)?;
    base.draft
        .put(&PARTITIONS, &Part::whole(), &context.inventory.partitions)?;
    let clusters: std::collections::BTreeSet<_> = context
        .covered
        .keys()
        .chain(base.draft.state().snapshot_days.keys())
        .cloned()
        .collect();
    clusters.iter().try_for_each(|cluster| {
        snapshots(base, context, cluster, &journal.queue_times(cluster), full)
    })
}

fn snapshots(
    base: &mut Base,
    context: &Context,
    cluster: &str,
    queue_times: &[Time],
    full: bool,
) -> Result<()> {
    let (zone, limits, nodes) = (
        &context.config.site.zone,
        context.config.site.settings.nodes,
        context.inventory.of(cluster).0,
    );
    let fixed = text::fingerprint(format!(
        "{:?}",
        (
            nodes
                .iter()
                .map(|node| (&node.node, node.cpus, node.gpus))
                .collect::<Vec<_>>(),
            limits,
            zone.iana_name()
        )
    ));
    let mut sources = BTreeMap::<Day, String>::new();
    for (table, opens_days) in [
        (SOURCE_NODE_STATES.name, true),
        (QUEUE_SNAPSHOTS.name, false),
    ] {
        for (file, reach) in base
            .draft
            .files(table)
            .filter(|file| file.part.cluster == cluster)
            .filter_map(|file| Some((file, file.reach?)))
        {
            let (first, last) = Span::new(reach.start, reach.end + 1)
                .widened(if opens_days { 0 } else { PAIRING_SECONDS })
                .days(zone);
            for day in first
                .through(last)
                .filter(|day| opens_days || sources.contains_key(day))
                .collect::<Vec<_>>()
            {
                sources.entry(day).or_default().push_str(&file.name);
            }
        }
    }
    let now: BTreeMap<String, u64> = sources
        .iter()
        .map(|(day, names)| (day.to_string(), text::fingerprint(names) ^ fixed))
        .collect();
    let before = base
        .draft
        .state_mut()
        .snapshot_days
        .remove(cluster)
        .unwrap_or_default();
    let changed = now
        .keys()
        .chain(before.keys())
        .filter(|day| full || now.get(*day) != before.get(*day));
    let stale: Vec<Day> = changed
        .filter_map(|day| Day::parse(day))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect();
    base.draft
        .state_mut()
        .snapshot_days
        .extend((!now.is_empty()).then(|| (cluster.into(), now)));
    for days in stale.chunk_by(|a, b| a.month() == b.month()) {
        let draft = &base.draft;
        let derive = |&day: &Day| {
            let span = day.span(zone);
            let near = |file: &lake::DataFile| {
                file.part.cluster == cluster && file.reaches(span.widened(PAIRING_SECONDS))
            };
            let mut states = draft.read(&SOURCE_NODE_STATES, near)?;
            states.retain(|state| span.contains(state.time.0));
            let rows = summarise::join_queue(
                states,
                &draft.read(&QUEUE_SNAPSHOTS, near)?,
                queue_times,
                nodes,
                limits,
            );
            Ok((
                lake::encode(&NODE_SNAPSHOTS, &Part::new(cluster, day), &rows)?,
                summarise::state_days(&rows, day, span),
            ))
        };
        let (derived, month) = (
            days.par_iter().map(derive).collect::<Result<Vec<_>>>()?,
            Part::new(cluster, days[0].month()),
        );
        let mut rows = base.draft.read_part(&NODE_STATE_DAYS, &month)?;
        rows.retain(|row| !days.contains(&row.day));
        for (file, more) in derived {
            base.draft.replace(file)?;
            rows.extend(more);
        }
        rows.sort_by_key(|row| row.day);
        base.draft.put(&NODE_STATE_DAYS, &month, &rows)?;
        base.dirty
            .extend(days.iter().map(|day| Span::at(Time(day.start(zone) + 1))));
    }
    Ok(())
}
