//! How full each node and partition was, day by day.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::frame::Frame;
use crate::stages::account::{Account, Source, known_sum};
use crate::tables::{NodeDay, PartitionDay};
use crate::text::Text;
use crate::time::{Day, Span};

pub fn node_days(account: &Account) -> Result<Vec<NodeDay>> {
    let machine = &account.machine;
    let loads = account
        .slices
        .iter()
        .filter_map(|slice| Some((slice, account.placements[slice.run?].as_ref()?)))
        .flat_map(|(slice, place)| {
            let during = |held: Option<f64>| held.map(|held| held * slice.hours);
            machine.holdings[place.holdings.clone()]
                .iter()
                .map(move |host| (slice.day, host.node, [during(host.cpus), during(host.gpus)]))
        });
    let loads: Vec<_> = loads.collect();
    let groups = Frame::new(&loads)
        .by(|(day, node, _)| (*day, *node))
        .sum(|(.., hours)| *hours)?;
    let held: FxHashMap<_, _> = groups
        .into_iter()
        .map(|group| ((group.rows[0].0, group.rows[0].1), group.sums))
        .collect();
    let states: FxHashMap<_, _> = account
        .records
        .states
        .iter()
        .filter_map(|state| Some(((state.day, machine.find(&state.node)?), state)))
        .collect();
    let unplaced = |slice: &&crate::stages::account::Slice| {
        slice
            .run
            .and_then(|index| account.placements[index].as_ref())
            .is_none_or(|place| place.holdings.is_empty())
    };
    let vague: rustc_hash::FxHashSet<Day> = account
        .slices
        .iter()
        .filter(unplaced)
        .filter(|slice| slice.cpu_hours > Some(0.0))
        .map(|slice| slice.day)
        .collect();
    let mut by_name: Vec<usize> = (0..machine.nodes.len()).collect();
    by_name.sort_by_key(|&node| &machine.nodes[node].name);
    let mut rows = Vec::new();
    for (&day, &source) in &account.days {
        let span = day.span(&account.factors.zone);
        // Nodes are not idle or down after the newest input, only unknown.
        let as_of = account.records.covered.last().map(|covered| covered.end);
        let end = as_of
            .filter(|end| source == Source::Jobs && span.contains(end - 1))
            .unwrap_or(span.end);
        let (hours, known_hours) = (span.hours(), Span::new(span.start, end).hours());
        for &node in &by_name {
            let (held, state) = (held.get(&(day, node)), states.get(&(day, node)));
            if held.is_none()
                && state.is_none()
                && (source != Source::Jobs || !machine.is_in_use(node, day))
            {
                continue;
            }
            let spec = machine.spec(Some(node), None, day);
            // A node without jobs was free, unless some jobs do not say where they ran.
            let of_jobs = held
                .copied()
                .unwrap_or([(!vague.contains(&day)).then_some(0.0); 2]);
            let from_snapshots =
                state.filter(|state| source != Source::Jobs && state.cpu_hours.is_some());
            let [cpu_hours, gpu_hours] =
                from_snapshots.map_or(of_jobs, |state| [state.cpu_hours, state.gpu_hours]);
            rows.push(NodeDay {
                day,
                cluster: account.records.cluster.into(),
                node: machine.nodes[node].name.clone(),
                cpu_hours,
                gpu_hours,
                utilisation: cpu_hours
                    .zip(spec.cpus)
                    .map(|(held, cpus)| held / (cpus * hours)),
                known_hours,
                down_hours: state.map(|state| {
                    (state.down_hours + state.off_hours
                        - state.assumed_hours.min(hours - known_hours))
                    .clamp(0.0, known_hours)
                }),
                source: Text::const_new(
                    if from_snapshots.is_some() {
                        Source::Snapshots
                    } else {
                        Source::Jobs
                    }
                    .name(),
                ),
            });
        }
    }
    Ok(rows)
}

pub fn partition_days(account: &Account, nodes: &[NodeDay]) -> Result<Vec<PartitionDay>> {
    let machine = &account.machine;
    let mut parts = Vec::new();
    for (row, node) in nodes
        .iter()
        .filter_map(|row| Some((row, machine.find(&row.node)?)))
    {
        let (spec, hours) = (machine.spec(Some(node), None, row.day), row.known_hours);
        let down = spec
            .cpus
            .zip(row.down_hours)
            .map(|(cpus, down)| cpus * down);
        let amounts = [
            row.cpu_hours,
            spec.cpus.map(|cpus| cpus * hours),
            down,
            row.gpu_hours,
            spec.gpus.map(|gpus| gpus * hours),
            Some(hours),
            spec.cpus.is_none().then_some(1.0),
        ];
        let partitions = machine.nodes[node]
            .partitions
            .iter()
            .map(Some)
            .chain([None]);
        parts.extend(partitions.map(|partition| (row.day, partition, amounts)));
    }
    let groups = Frame::new(&parts)
        .by(|(day, ..)| *day)
        .by(|(_, partition, _)| *partition)
        .sum(|(.., amounts)| *amounts)?;
    let mut rows = BTreeMap::new();
    let blank = |day: Day| PartitionDay {
        day,
        cluster: account.records.cluster.into(),
        source: Text::const_new(account.days[&day].name()),
        ..PartitionDay::default()
    };
    for group in groups {
        let (
            &(day, partition, _),
            [
                allocated,
                total,
                down,
                gpus,
                total_gpu_hours,
                total_node_hours,
                unsized_nodes,
            ],
        ) = (group.rows[0], group.sums);
        // `idle_cpu_hours` holds the total until the rest is known.
        let (idle_cpu_hours, partition) = (
            total.filter(|_| unsized_nodes.is_none()),
            partition.cloned(),
        );
        let row = PartitionDay {
            partition: partition.clone(),
            allocated_cpu_hours: allocated,
            idle_cpu_hours,
            down_cpu_hours: down,
            allocated_gpu_hours: gpus,
            total_gpu_hours,
            total_node_hours,
            ..blank(day)
        };
        rows.insert((day, partition), row);
    }
    let mut of_slices = BTreeMap::<Day, [Option<f64>; 2]>::new();
    for slice in &account.slices {
        let [cpu, gpu] = of_slices.entry(slice.day).or_default();
        (*cpu, *gpu) = (
            known_sum([*cpu, slice.cpu_hours]),
            known_sum([*gpu, slice.gpu_hours]),
        );
    }
    for (&day, &source) in &account.days {
        let row = rows.entry((day, None)).or_insert_with(|| blank(day));
        if source != Source::Snapshots {
            let [cpu, gpu] = of_slices.get(&day).copied().unwrap_or([Some(0.0); 2]);
            (row.allocated_cpu_hours, row.allocated_gpu_hours) = (cpu, gpu);
        }
        let reported = |tres, amount| account.reported_hours(day, tres, amount);
        let down = reported("cpu", |row| {
            Some(row.down_s? + row.planned_down_s.unwrap_or(0))
        });
        row.down_cpu_hours = row.down_cpu_hours.or(down);
        if source == Source::Sreport || row.idle_cpu_hours.is_none() {
            row.idle_cpu_hours = reported("cpu", |row| row.reported_s).or(row.idle_cpu_hours);
            row.allocated_gpu_hours = row
                .allocated_gpu_hours
                .or(reported("gres/gpu", |row| row.allocated_s));
            row.total_gpu_hours =
                reported("gres/gpu", |row| row.reported_s).or(row.total_gpu_hours);
            row.total_node_hours = row.total_node_hours.or(row
                .idle_cpu_hours
                .zip(machine.default_spec(day).cpus)
                .map(|(hours, cpus)| hours / cpus));
        }
    }
    for row in rows.values_mut() {
        let free = row
            .idle_cpu_hours
            .zip(row.allocated_cpu_hours)
            .map(|(total, allocated)| (total - allocated).max(0.0));
        row.down_cpu_hours = row
            .down_cpu_hours
            .map(|down| down.min(free.unwrap_or(down)));
        row.idle_cpu_hours = free.map(|free| free - row.down_cpu_hours.unwrap_or(0.0));
    }
    Ok(rows.into_values().collect())
}
