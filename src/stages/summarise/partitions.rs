//! How full each partition and the whole cluster were, day by day.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use polars::prelude::*;

use super::frames::{collect, frame, frame_of_all, inner_join, known_sum, unknown};
use super::nodes::NodeDays;
use crate::stages::account::{self, ClusterMonth, Evidence};
use crate::tables::row::row;
use crate::tables::{Batch, Builder, DailyEnergy, PartitionDay};
use crate::text::Text;
use crate::time::Day;

row! {
    /// That a node was in a partition on a day.
    Membership {
        /// The site's day.
        day: Day,
        /// The node.
        node: Text,
        /// NULL for the whole cluster, of which every node is a member.
        partition: Option<Text>,
    }
}

row! {
    /// A partition's day before its free time is known.
    Totals {
        /// The site's day.
        day: Day,
        /// As in `partition_days`.
        partition: Option<Text>,
        /// CPU-hours held by jobs.
        cpu_hours: Option<f64>,
        /// CPU-hours that there were. NULL if a node's size is not known.
        total_cpu_hours: Option<f64>,
        /// CPU-hours out of service.
        down_cpu_hours: Option<f64>,
        /// GPU-hours held by jobs.
        gpu_hours: Option<f64>,
        /// GPU-hours that there were.
        total_gpu_hours: Option<f64>,
        /// Node-hours that there were.
        total_node_hours: Option<f64>,
    }
}

/// `energy` is the cluster's `daily_energy`, which also has the runs that name no node.
pub fn partition_days(
    cluster: &ClusterMonth,
    nodes: &NodeDays,
    energy: &[DailyEnergy],
) -> Result<Vec<PartitionDay>> {
    let of_nodes = sum_nodes(cluster, nodes)?.owned_rows().collect::<Vec<_>>();
    let mut totals: BTreeMap<_, _> = of_nodes
        .into_iter()
        .map(|row| ((row.day, row.partition.clone()), row))
        .collect();
    for of_runs in totals_without_known_nodes(cluster)? {
        totals.insert((of_runs.day, of_runs.partition.clone()), of_runs);
    }
    for &day in cluster.days.keys() {
        let whole = totals.entry((day, None)).or_insert_with(|| Totals {
            day,
            ..Totals::default()
        });
        add_runs(whole, cluster, energy);
        add_sreport(whole, cluster);
    }
    Ok(totals
        .into_values()
        .map(|totals| partition_day(totals, cluster))
        .collect())
}

fn sum_nodes(cluster: &ClusterMonth, nodes: &NodeDays) -> Result<Batch<Totals>> {
    let nodes = nodes.with_capacity.clone().lazy().with_columns([
        (col("cpus") * col("known_hours")).alias("total_cpu_hours"),
        (col("cpus") * col("down_hours")).alias("down_cpu_hours"),
        (col("gpus") * col("known_hours")).alias("total_gpu_hours"),
    ]);
    let has_every_size = col("unsized_nodes").eq(lit(0));
    let query = inner_join(nodes, frame(&memberships(cluster)?)?, &["day", "node"])
        .group_by_stable(["day", "partition"])
        .agg([
            known_sum("cpu_hours"),
            known_sum("total_cpu_hours"),
            known_sum("down_cpu_hours"),
            known_sum("gpu_hours"),
            known_sum("total_gpu_hours"),
            col("known_hours").sum().alias("total_node_hours"),
            col("cpus").null_count().alias("unsized_nodes"),
        ])
        .with_column(
            when(has_every_size)
                .then(col("total_cpu_hours"))
                .otherwise(unknown()),
        );
    collect(query)
}

/// A partition whose nodes are not known has the hours of its own runs, and no size.
fn totals_without_known_nodes(cluster: &ClusterMonth) -> Result<Vec<Totals>> {
    let mut unsure = BTreeSet::new();
    for &day in cluster.days.keys() {
        let nodes = (0..cluster.hosts.len()).map(|node| cluster.node(node, day));
        for node in nodes.filter(|node| node.has_unsure_partitions) {
            unsure.extend(node.partitions.iter().map(|name| (day, name)));
        }
    }
    if unsure.is_empty() {
        return Ok(Vec::new());
    }
    let query = frame_of_all(
        &cluster.records.loads,
        &["day", "partition", "cpu_hours", "gpu_hours"],
    )?
    .group_by_stable(["day", "partition"])
    .agg([known_sum("cpu_hours"), known_sum("gpu_hours")]);
    let held: Vec<Totals> = collect::<Totals>(query)?.owned_rows().collect();
    let totals = |(day, name): (Day, &Text)| {
        let of_runs = held
            .iter()
            .find(|row| row.day == day && row.partition.as_ref() == Some(name));
        let has_unplaced_runs = cluster
            .totals()
            .any(|total| total.day == day && total.has_unplaced_runs);
        let unheld = (cluster.days[&day] == Evidence::Jobs && !has_unplaced_runs).then_some(0.0);
        of_runs.cloned().unwrap_or_else(|| Totals {
            day,
            partition: Some(name.clone()),
            cpu_hours: unheld,
            gpu_hours: unheld,
            ..Totals::default()
        })
    };
    Ok(unsure.into_iter().map(totals).collect())
}

fn memberships(cluster: &ClusterMonth) -> Result<Batch<Membership>> {
    let mut rows = Builder::new();
    for &day in cluster.days.keys() {
        for node in 0..cluster.hosts.len() {
            let partitions = cluster
                .node(node, day)
                .partitions
                .iter()
                .map(|name| Some(name.as_str()));
            for partition in partitions.chain([None]) {
                rows.push(&Membership {
                    day,
                    node: cluster.hosts.name(node),
                    partition,
                });
            }
        }
    }
    rows.finish()
}

fn add_runs(whole: &mut Totals, cluster: &ClusterMonth, energy: &[DailyEnergy]) {
    if cluster.days[&whole.day] == Evidence::Snapshots {
        return;
    }
    let of_day: Vec<&DailyEnergy> = energy.iter().filter(|row| row.day == whole.day).collect();
    if of_day.is_empty() {
        whole.cpu_hours = Some(0.0);
        whole.gpu_hours = Some(0.0);
    } else {
        whole.cpu_hours = account::known_sum(of_day.iter().map(|row| row.cpu_hours));
        whole.gpu_hours = account::known_sum(of_day.iter().map(|row| row.gpu_hours));
    }
}

/// sreport gives what the nodes do not.
fn add_sreport(whole: &mut Totals, cluster: &ClusterMonth) {
    let day = whole.day;
    let reported = |tres, amount| cluster.reported_hours(day, tres, amount);
    let down = reported("cpu", |row| {
        Some(row.down_s? + row.planned_down_s.unwrap_or(0))
    });
    whole.down_cpu_hours = whole.down_cpu_hours.or(down);
    if cluster.days[&day] != Evidence::Sreport && whole.total_cpu_hours.is_some() {
        return;
    }
    whole.total_cpu_hours = reported("cpu", |row| row.reported_s).or(whole.total_cpu_hours);
    whole.gpu_hours = whole
        .gpu_hours
        .or(reported("gres/gpu", |row| row.allocated_s));
    whole.total_gpu_hours = reported("gres/gpu", |row| row.reported_s).or(whole.total_gpu_hours);
    let usual_cpus = cluster.machine().default_spec(day).cpus;
    let node_hours = whole
        .total_cpu_hours
        .zip(usual_cpus)
        .map(|(hours, cpus)| hours / cpus);
    whole.total_node_hours = whole.total_node_hours.or(node_hours);
}

fn partition_day(totals: Totals, cluster: &ClusterMonth) -> PartitionDay {
    let free = totals
        .total_cpu_hours
        .zip(totals.cpu_hours)
        .map(|(total, allocated)| (total - allocated).max(0.0));
    let down = totals
        .down_cpu_hours
        .map(|down| down.min(free.unwrap_or(down)));
    PartitionDay {
        day: totals.day,
        cluster: cluster.records.cluster.clone(),
        partition: totals.partition,
        allocated_cpu_hours: totals.cpu_hours,
        idle_cpu_hours: free.map(|free| free - down.unwrap_or(0.0)),
        down_cpu_hours: down,
        allocated_gpu_hours: totals.gpu_hours,
        total_gpu_hours: totals.total_gpu_hours,
        total_node_hours: totals.total_node_hours,
        source: Text::const_new(cluster.days[&totals.day].name()),
    }
}
