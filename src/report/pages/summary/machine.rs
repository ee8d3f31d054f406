//! How full the clusters and their partitions were.

use std::collections::BTreeSet;

use anyhow::Result;

use super::waits;
use super::week::Week;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::Columns;
use crate::report::pages::page::Page;
use crate::report::pages::sums::{sums, total};
use crate::report::render::svg::{Series, Shape};
use crate::report::table::{Data, data};
use crate::stages::account::known_sum;
use crate::tables::PartitionDay;
use crate::text::Text;

const MOST_CHARTS: usize = 8;

/// Allocated CPU-hours; those on days when the size is known, and all that there were then; down; the same two for GPUs.
fn amounts(row: &&PartitionDay) -> [Option<f64>; 6] {
    let sized = row.idle_cpu_hours.and(row.allocated_cpu_hours);
    let all = sized.and(known_sum([sized, row.idle_cpu_hours, row.down_cpu_hours]));
    [
        row.allocated_cpu_hours,
        sized,
        all,
        row.down_cpu_hours,
        row.allocated_gpu_hours,
        row.total_gpu_hours,
    ]
}

pub fn figures(days: &[PartitionDay], page: &mut Page) {
    let [allocated, sized, all, _, gpus, all_gpus] =
        total(days.iter().filter(|row| row.partition.is_none()), amounts);
    let numbers = &page.numbers;
    match share(sized, all) {
        Some(share) => page.document.figure(
            "CPUs allocated",
            numbers.parts(share, Unit::Percent),
            [format!(
                "{} of {} CPU-hours",
                numbers.plain(sized),
                numbers.plain(all)
            )],
        ),
        None => page.document.figure(
            "CPU-hours allocated",
            numbers.parts(allocated, Unit::Hours),
            ["the machine's size is not known".into()],
        ),
    }
    if let Some(share) = share(gpus, all_gpus) {
        page.document.figure(
            "GPUs allocated",
            numbers.parts(share, Unit::Percent),
            [format!(
                "{} of {} GPU-hours",
                numbers.plain(gpus),
                numbers.plain(all_gpus)
            )],
        );
    }
}

pub fn section(week: &Week, days: &[PartitionDay], page: &mut Page) -> Result<()> {
    let clusters: BTreeSet<&Text> = days.iter().map(|row| &row.cluster).collect();
    let charts: Vec<Block> = clusters
        .into_iter()
        .take(MOST_CHARTS)
        .map(|cluster| chart(week, days, cluster, page))
        .collect();
    let mut blocks = vec![Block::pair(charts)];
    let table = by_partition(days);
    if !table.rows.is_empty() {
        blocks.push(page.table(&table));
    }
    page.exported("utilisation", &by_day(days));
    if days.iter().all(|row| row.idle_cpu_hours.is_none()) {
        blocks.push(Block::hint("Idle and down time need the machine's size: add a dump of sinfo or of `sreport cluster utilization`, or `nodes` and `cpus` under `[[cluster.hardware]]`."));
    } else if days
        .iter()
        .any(|row| row.partition.is_some() && row.total_node_hours.is_none())
    {
        blocks.push(Block::hint("A partition whose nodes are not known has only the hours of its own jobs. A dump of sinfo says which nodes it has."));
    }
    blocks.push(waits::block(week, page)?);
    page.document.section(
        "utilisation",
        "How full the machine was",
        "A partition's figures are those of its nodes, whoever used them. The last day counts up to the newest input.",
        blocks,
    );
    Ok(())
}

fn by_partition(days: &[PartitionDay]) -> Data {
    let by_partition = sums(
        days.iter().filter(|row| row.partition.is_some()),
        |row| (row.cluster.as_str(), row.partition.as_deref()),
        amounts,
    );
    let rows = by_partition.into_iter().map(
        |((cluster, partition), [allocated, sized, all, down, gpus, all_gpus])| {
            let idle = all
                .zip(sized)
                .map(|(all, sized)| all - sized - down.unwrap_or(0.0));
            data![
                cluster,
                partition,
                share(sized, all),
                allocated,
                idle,
                down,
                gpus,
                share(gpus, all_gpus)
            ]
        },
    );
    let columns = [
        ("Cluster", Unit::Text),
        ("Partition", Unit::Text),
        ("CPUs allocated", Unit::Percent),
        ("Allocated CPU-hours", Unit::Hours),
        ("Idle", Unit::Hours),
        ("Down", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("GPUs allocated", Unit::Percent),
    ];
    Data::new("By partition", &columns, rows)
        .largest_first(3)
        .with_meter(2)
}

fn by_day(days: &[PartitionDay]) -> Data {
    let rows = days.iter().map(|row| {
        let PartitionDay {
            allocated_cpu_hours,
            idle_cpu_hours,
            down_cpu_hours,
            allocated_gpu_hours,
            total_gpu_hours,
            ..
        } = *row;
        data![
            row.day.to_string(),
            row.cluster.as_str(),
            row.partition.as_deref().unwrap_or(""),
            allocated_cpu_hours,
            idle_cpu_hours,
            down_cpu_hours,
            allocated_gpu_hours,
            total_gpu_hours,
            row.source.as_str()
        ]
    });
    let names = [
        "day",
        "cluster",
        "partition",
        "allocated CPU-hours",
        "idle CPU-hours",
        "down CPU-hours",
        "allocated GPU-hours",
        "total GPU-hours",
        "source",
    ];
    Data::new("", &names.map(|name| (name, Unit::Amount)), rows)
}

fn chart(week: &Week, days: &[PartitionDay], cluster: &Text, page: &mut Page) -> Block {
    let of_cluster: Vec<&PartitionDay> = days
        .iter()
        .filter(|row| row.cluster == *cluster && row.partition.is_none())
        .collect();
    let series = |amount: fn(&PartitionDay) -> Option<f64>| {
        week.days()
            .map(|day| amount(of_cluster.iter().find(|row| row.day == day)?))
            .collect()
    };
    let source = |row: &&PartitionDay| match row.source.as_str() {
        "jobs" => "job records (sacct or the archive)",
        "snapshots" => "snapshots of sinfo",
        _ => "sreport",
    };
    let sources: Vec<&str> = of_cluster
        .iter()
        .map(source)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let [allocated, sized, all, ..] = total(of_cluster.iter().copied(), amounts);
    let fullness = share(sized, all).map_or_else(
        || format!("Jobs held {} CPU-hours", page.numbers.plain(allocated)),
        |share| format!("Jobs held {} of the CPUs", page.numbers.percent(share)),
    );
    page.chart(Columns {
        title: &format!("Cluster {cluster}"),
        caption: format!("{fullness}. From {}.", sources.join(" and ")),
        unit: Unit::Hours,
        unit_name: "CPU-hours",
        label_name: "Day",
        labels: week.labels(),
        series: vec![
            Series::new("Allocated", "s1", series(|row| row.allocated_cpu_hours)),
            Series::new("Idle", "free", series(|row| row.idle_cpu_hours)),
            Series::new("Down", "s2", series(|row| row.down_cpu_hours)),
        ],
        shape: Shape::Bars,
    })
}
