//! What a cluster's nodes drew in a day while no job held them.

use std::collections::BTreeMap;

use super::hardware::Spec;
use super::month::{ClusterMonth, Evidence};
use super::reported::CPU;
use super::sums::known_sum;
use crate::tables;
use crate::time::Day;

#[derive(Clone, Copy)]
pub struct Standing {
    pub idle_kwh: f64,
    pub down_kwh: Option<f64>,
    /// The share of both that rests on typical figures.
    pub typical_share: f64,
}

/// The idle energy of the hours in which snapshots show nodes out of service, and powered off.
#[derive(Default)]
pub struct Outage {
    down_kwh: f64,
    off_kwh: f64,
}

pub fn outages(cluster: &ClusterMonth) -> BTreeMap<Day, Outage> {
    let mut outages = BTreeMap::<Day, Outage>::new();
    for state in tables::views(&cluster.records.states) {
        let outage = outages.entry(state.day).or_default();
        if state.down_hours + state.off_hours == 0.0 {
            continue;
        }
        let node = cluster
            .hosts
            .find(state.node)
            .map(|node| cluster.node(node, state.day));
        let idle_kw = cluster
            .spec(&node.unwrap_or_default(), state.day)
            .idle_power()
            .unwrap_or(0.0)
            / 1000.0;
        outage.down_kwh += idle_kw * state.down_hours;
        outage.off_kwh += idle_kw * state.off_hours;
    }
    outages
}

/// `None` if no node's idle power is known. `held_kwh` is the idle energy of the time that jobs held.
pub fn standing(
    cluster: &ClusterMonth,
    nodes: &[Spec],
    outage: Option<&Outage>,
    day: Day,
    held_kwh: f64,
) -> Option<Standing> {
    let idle_watts = known_sum(nodes.iter().map(Spec::idle_power));
    let usual = cluster.default_spec(day);
    let typical_share = typical_share(nodes, &usual);
    let kw_per_cpu = idle_kw_per_cpu(nodes, &usual);
    let reported_kwh = |amount| Some(cluster.reported_hours(day, CPU, amount)? * kw_per_cpu?);
    let reported_down_kwh = reported_kwh(|row| Some(row.down_s? + row.planned_down_s.unwrap_or(0)));
    if cluster.days.get(&day) == Some(&Evidence::Sreport)
        && let Some(idle_kwh) = reported_kwh(|row| Some(row.idle_s? + row.planned_s.unwrap_or(0)))
    {
        return Some(Standing {
            idle_kwh,
            down_kwh: reported_down_kwh,
            typical_share,
        });
    }

    let all_watts = known_sum([idle_watts, idle_watts_of_unlisted(cluster)])?;
    let all_kwh = all_watts * day.span(&cluster.factors.zone).hours() / 1000.0;
    let free_kwh = (all_kwh - held_kwh - outage.map_or(0.0, |outage| outage.off_kwh)).max(0.0);
    let down_kwh = outage
        .map(|outage| outage.down_kwh)
        .or(reported_down_kwh)
        .map(|kwh| kwh.min(free_kwh));
    Some(Standing {
        idle_kwh: free_kwh - down_kwh.unwrap_or(0.0),
        down_kwh,
        typical_share,
    })
}

/// The nodes that only a fit on the meter has counted.
fn idle_watts_of_unlisted(cluster: &ClusterMonth) -> Option<f64> {
    let with_unlisted = cluster
        .models
        .all_in_force(cluster.month)
        .filter(|(_, fit)| fit.unlisted_nodes > 0);
    known_sum(with_unlisted.map(|(_, fit)| Some(fit.unlisted_nodes as f64 * fit.power?.idle_watts)))
}

/// The share of the idle power that rests on typical figures. Without any node that has one, `usual` stands for all.
fn typical_share(nodes: &[Spec], usual: &Spec) -> f64 {
    let is_assumed = |spec: &&Spec| spec.is_typical() && spec.idle_watts.is_none();
    let typical_watts: f64 = nodes
        .iter()
        .filter(is_assumed)
        .filter_map(Spec::idle_power)
        .sum();
    match known_sum(nodes.iter().map(Spec::idle_power)) {
        Some(watts) => typical_watts / watts.max(f64::MIN_POSITIVE),
        None => f64::from(is_assumed(&usual)),
    }
}

fn idle_kw_per_cpu(nodes: &[Spec], usual: &Spec) -> Option<f64> {
    let watts = known_sum(nodes.iter().map(Spec::idle_power));
    let with_idle_power = nodes.iter().filter(|spec| spec.idle_power().is_some());
    let cpus: Option<f64> = with_idle_power.map(|spec| spec.cpus).sum();
    let of_nodes = watts.zip(cpus.filter(|&cpus| cpus > 0.0));
    let (watts, cpus) = of_nodes.or(usual.idle_power().zip(usual.cpus))?;
    Some(watts / cpus / 1000.0)
}
