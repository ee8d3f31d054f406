//! Which nodes stand out, and a map of all of them by day.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Week;
use crate::query::{self, NodeStatus};
use crate::report::document::{Block, Chart, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::Page;
use crate::report::render::svg::{Heat, heat_map};
use crate::report::shown;
use crate::report::table::{Data, Datum, data};
use crate::tables::{NODE_DAYS, NodeDay};
use crate::text::{Text, counted};

/// A larger cluster's map shows bands of neighbouring nodes.
const MOST_ROWS: usize = 32;
const MOST_MAPS: usize = 4;
/// A node is little used below this share of its cluster's median.
const LITTLE: f64 = 0.25;

type Nodes<'a> = BTreeMap<&'a Text, Vec<&'a NodeDay>>;

fn mean<'a>(days: impl Iterator<Item = &'a &'a NodeDay>) -> Option<f64> {
    let (sum, count) = days
        .filter_map(|day| day.utilisation)
        .fold((0.0, 0.0), |(sum, count), share| (sum + share, count + 1.0));
    share(sum, count)
}

pub fn section(week: &Week, page: &mut Page) -> Result<()> {
    let (mut days, mut clusters) = (
        week.read(&NODE_DAYS, |row| row.day)?,
        BTreeMap::<&Text, Nodes>::new(),
    );
    for row in &mut days {
        row.utilisation = row.utilisation.and_then(|used| {
            share(
                used * row.day.span(&page.site.zone).hours(),
                row.known_hours,
            )
        });
    }
    days.iter().for_each(|day| {
        clusters
            .entry(&day.cluster)
            .or_default()
            .entry(&day.node)
            .or_default()
            .push(day)
    });
    let statuses = query::node_statuses(week.lake, week.span)?;
    let seen: BTreeMap<(&Text, &Text), &NodeStatus> = statuses
        .iter()
        .map(|status| ((&status.cluster, &status.node), status))
        .collect();
    let (mut rows, mut maps) = (Vec::new(), Vec::new());
    for (cluster, nodes) in &clusters {
        let mut means: Vec<f64> = nodes
            .values()
            .filter_map(|days| mean(days.iter()))
            .collect();
        means.sort_by(f64::total_cmp);
        let median = means.get(means.len() / 2).copied();
        for (node, days) in nodes {
            let (used, down) = (
                mean(days.iter()),
                days.iter().filter_map(|day| day.down_hours).sum::<f64>(),
            );
            let (rank, what, tone, detail) = match seen.get(&(*cluster, *node)) {
                Some(last) if !last.in_service => (
                    0,
                    "Out of service",
                    Tone::Bad,
                    [&last.state, &last.reason]
                        .into_iter()
                        .flatten()
                        .map(Text::as_str)
                        .collect::<Vec<_>>()
                        .join(": "),
                ),
                Some(seen) if seen.overloaded > 0 => (
                    1,
                    "Overloaded",
                    Tone::Warn,
                    format!(
                        "in {} of {}, with a load of up to {}",
                        seen.overloaded,
                        counted(seen.snapshots as usize, "snapshot"),
                        page.numbers.plain(seen.cpu_load)
                    ),
                ),
                _ if down > 0.0 => (
                    2,
                    "Was down",
                    Tone::Warn,
                    format!("for {}", page.numbers.duration(down * 3600.0)),
                ),
                _ if used
                    .zip(median)
                    .is_some_and(|(used, median)| median > 0.2 && used < LITTLE * median) =>
                {
                    (
                        3,
                        "Little used",
                        Tone::Warn,
                        format!("the cluster's median is {}", page.numbers.percent(median)),
                    )
                }
                _ => continue,
            };
            rows.push((
                rank,
                data![
                    node.as_str(),
                    cluster.as_str(),
                    Datum::Toned(what.into(), tone),
                    detail,
                    used
                ],
            ));
        }
        maps.extend(
            median
                .filter(|_| maps.len() < MOST_MAPS)
                .map(|median| map(week, cluster, nodes, median, page)),
        );
    }
    rows.sort_by_key(|(rank, _)| *rank);
    let columns = [
        ("Node", Unit::Text),
        ("Cluster", Unit::Text),
        ("What", Unit::Text),
        ("Detail", Unit::Text),
        ("CPUs allocated", Unit::Percent),
    ];
    let table = Data::new(
        "Nodes to look at",
        &columns,
        rows.into_iter().map(|(_, row)| row),
    )
    .with_meter(4);
    let first = match page.exported("nodes", &table) {
        _ if maps.is_empty() && table.rows.is_empty() => Block::hint(
            "This needs the nodes' sizes and states: add dumps of `sinfo -N`, which `sledger collect` saves.",
        ),
        _ if table.rows.is_empty() => Block::hint("No node stands out."),
        table => table,
    };
    page.document.section(
        "nodes",
        "Which nodes stand out",
        "Nodes that are out of service, past the load limits in `[nodes]`, or far emptier than their peers.",
        vec![first, Block::pair(maps)],
    );
    Ok(())
}

fn map(week: &Week, cluster: &str, nodes: &Nodes, median: f64, page: &Page) -> Block {
    let (nodes, labels): (Vec<_>, _) = (nodes.iter().collect(), week.labels());
    let band = |band: &[(&&Text, &Vec<&NodeDay>)]| {
        let cell = |day| {
            let rows = || {
                band.iter()
                    .flat_map(|(_, days)| days.iter())
                    .filter(move |row| row.day == day)
            };
            (
                mean(rows()),
                rows().filter(|row| row.down_hours > Some(12.0)).count() * 2 > band.len(),
            )
        };
        let more = if band.len() > 1 {
            format!(" +{}", band.len() - 1)
        } else {
            String::new()
        };
        (
            format!("{}{more}", shown(band[0].0)),
            week.days().map(cell).collect::<Vec<Heat>>(),
        )
    };
    let rows: Vec<_> = nodes
        .chunks(nodes.len().div_ceil(MOST_ROWS))
        .map(band)
        .collect();
    let cell = |&(share, is_down): &Heat| {
        if is_down {
            Datum::from("down")
        } else {
            share.into()
        }
    };
    let columns: Vec<_> = [("Node", Unit::Text)]
        .into_iter()
        .chain(labels.iter().map(|label| (label.as_str(), Unit::Percent)))
        .collect();
    let table = Data::new(
        "",
        &columns,
        rows.iter().map(|(name, cells)| {
            [name.as_str().into()]
                .into_iter()
                .chain(cells.iter().map(cell))
                .collect()
        }),
    );
    let bands = if rows.len() < nodes.len() {
        " Each row is a band of neighbouring nodes."
    } else {
        ""
    };
    let caption = format!(
        "The median of the {} was {} allocated.{bands}",
        counted(nodes.len(), "node"),
        page.numbers.percent(median)
    );
    let title = shown(&format!("Nodes of {cluster} by day"));
    Block::Chart(Chart {
        svg: heat_map(&title, &labels, &rows),
        title,
        caption,
        unit: "% of CPUs allocated".into(),
        legend: Vec::new(),
        table: table.top(usize::MAX).shown(&page.numbers),
    })
}
