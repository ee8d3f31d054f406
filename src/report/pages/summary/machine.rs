//! How full the clusters and their partitions were, and how long jobs waited.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Week;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::{Columns, Page, sums, total};
use crate::report::table::{Data, data};
use crate::stages::account::known_sum;
use crate::tables::{JOBS, PartitionDay, QUEUE_SNAPSHOTS};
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
    let table = Data::new("By partition", &columns, rows)
        .largest_first(3)
        .with_meter(2);
    blocks.extend((!table.rows.is_empty()).then(|| page.table(&table)));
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
    page.exported(
        "utilisation",
        &Data::new("", &names.map(|name| (name, Unit::Amount)), rows),
    );
    if days.iter().all(|row| row.idle_cpu_hours.is_none()) {
        blocks.push(Block::hint("Idle and down time need the machine's size: add a dump of sinfo or of `sreport cluster utilization`, or `nodes` and `cpus` under `[[cluster.hardware]]`."));
    } else if days
        .iter()
        .any(|row| row.partition.is_some() && row.total_node_hours.is_none())
    {
        blocks.push(Block::hint("A partition whose nodes are not known has only the hours of its own jobs. A dump of sinfo says which nodes it has."));
    }
    blocks.push(waits(week, page)?);
    page.document.section(
        "utilisation",
        "How full the machine was",
        "A partition's figures are those of its nodes, whoever used them. The last day counts up to the newest input.",
        blocks,
    );
    Ok(())
}

fn chart(week: &Week, days: &[PartitionDay], cluster: &Text, page: &mut Page) -> Block {
    let own: Vec<&PartitionDay> = days
        .iter()
        .filter(|row| row.cluster == *cluster && row.partition.is_none())
        .collect();
    let series = |amount: fn(&PartitionDay) -> Option<f64>| {
        week.days()
            .map(|day| amount(own.iter().find(|row| row.day == day)?))
            .collect()
    };
    let source = |row: &&PartitionDay| match row.source.as_str() {
        "jobs" => "job records (sacct or the archive)",
        "snapshots" => "snapshots of sinfo",
        _ => "sreport",
    };
    let sources: Vec<&str> = own
        .iter()
        .map(source)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let [allocated, sized, all, ..] = total(own.iter().copied(), amounts);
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
            ("Allocated", "s1", series(|row| row.allocated_cpu_hours)),
            ("Idle", "free", series(|row| row.idle_cpu_hours)),
            ("Down", "s2", series(|row| row.down_cpu_hours)),
        ],
        as_line: false,
    })
}

/// Between the two nearest values, as DuckDB's `quantile_cont`.
fn quantile(sorted: &[i64], share: f64) -> Option<f64> {
    let place = sorted.len().checked_sub(1)? as f64 * share;
    let below = sorted[place.floor() as usize] as f64;
    let above = sorted[place.ceil() as usize] as f64;
    Some(below + (above - below) * place.fract())
}

fn waits(week: &Week, page: &mut Page) -> Result<Block> {
    let mut partitions = BTreeMap::<(Text, Option<Text>), (Vec<i64>, Option<f64>)>::new();
    for file in week
        .lake
        .files(JOBS.name)
        .filter(|file| file.touches(week.span))
    {
        let mut waits = BTreeMap::<Option<&str>, Vec<i64>>::new();
        let jobs = week.lake.columns(
            &JOBS,
            file,
            &["partition", "start_time", "wait_s", "queued_s"],
        )?;
        for job in jobs.views().filter(|job| {
            job.start_time
                .is_some_and(|start| week.span.contains(start.0))
        }) {
            // Without an eligible time, the wait counts from the submission.
            if let Some(wait) = job.queued_s.or(job.wait_s) {
                waits.entry(job.partition).or_default().push(wait);
            }
        }
        for (partition, waits) in waits {
            let key = (file.part.cluster_name().into(), partition.map(Text::from));
            partitions.entry(key).or_default().0.extend(waits);
        }
    }
    for cluster in week.lake.clusters() {
        let newest = week
            .lake
            .files(QUEUE_SNAPSHOTS.name)
            .rfind(|file| file.part.is_of(&cluster) && file.touches(week.span));
        let (last, mut has_queue) = (
            newest
                .and_then(|file| file.bounds.time)
                .map(|reach| reach.end),
            false,
        );
        week.lake.scan(
            &QUEUE_SNAPSHOTS,
            &["time", "partition", "state", "tasks"],
            |file| Some(file) == newest,
            |row| {
                has_queue = true;
                if Some(row.time.0) == last && row.state.as_deref() == Some("PENDING") {
                    *partitions
                        .entry((cluster.clone(), row.partition))
                        .or_default()
                        .1
                        .get_or_insert(0.0) += row.tasks.unwrap_or(1) as f64;
                }
            },
        )?;
        partitions
            .iter_mut()
            .filter(|((name, _), _)| has_queue && *name == cluster)
            .for_each(|(_, (_, waiting))| *waiting = waiting.or(Some(0.0)));
    }
    if partitions.is_empty() {
        return Ok(Block::hint(
            "Queue waits need sacct's Submit and Start, or a dump of squeue.",
        ));
    }
    let rows = partitions
        .into_iter()
        .map(|((cluster, partition), (mut waits, waiting))| {
            waits.sort_unstable();
            let at = |share: f64| quantile(&waits, share).map(|wait| page.numbers.duration(wait));
            data![
                cluster.as_str(),
                partition.as_deref(),
                waits.len() as f64,
                at(0.5).as_deref(),
                at(0.95).as_deref(),
                at(1.0).as_deref(),
                waiting
            ]
        });
    let columns = [
        ("Cluster", Unit::Text),
        ("Partition", Unit::Text),
        ("Started", Unit::Count),
        ("Median", Unit::Rate),
        ("95th percentile", Unit::Rate),
        ("Longest", Unit::Rate),
        ("Waiting at the last snapshot", Unit::Count),
    ];
    let table = Data::new(
        "Queue waits, from when each job could first start",
        &columns,
        rows,
    )
    .largest_first(2);
    Ok(page.exported("waits", &table))
}
