//! Nodes that fail again and again under their jobs.

use std::collections::{BTreeMap, BTreeSet};

use super::day::DayOfRuns;
use super::findings::Sickness;
use crate::sources::slurm::values::hostlist;
use crate::stages::merge::JobView;
use crate::tables::{CrashedRun, Episode};
use crate::text::Text;
use crate::time::Month;

const LEAST_CRASHES: usize = 3;
/// Runs that end this close together end for one reason.
const SAME_MOMENT_SECONDS: i64 = 300;
/// So many runs that end together without a node in common point to the power or the network.
const OUTAGE_RUNS: usize = 3;
/// Where the machine's size is not known.
const LEAST_NODES: usize = 20;

pub fn crashed_run(run: &JobView, day: &DayOfRuns) -> Option<CrashedRun> {
    if !matches!(run.state(), "NODE_FAIL" | "BOOT_FAIL") {
        return None;
    }
    Some(CrashedRun {
        day: day.day,
        cluster: day.cluster.into(),
        node_list: run.failed_node.or(run.node_list)?.into(),
        user_name: run.user_name.map(Text::from),
        start_time: run.start_time?,
        end_time: run.end_time?,
    })
}

/// One failure of one of the suspects.
struct Crash<'a> {
    time: i64,
    suspects: BTreeSet<Text>,
    runs: Vec<&'a CrashedRun>,
}

/// Crashes that follow each other on one node.
struct Series {
    node: Text,
    crashes: Vec<usize>,
    /// True if another node was in all of them too.
    is_ambiguous: bool,
}

/// Blames the node with the most crashes first, so that the other nodes of its runs are cleared.
pub fn episodes(runs: &[CrashedRun], month: Month, node_count: usize) -> Vec<Episode> {
    let crashes = crashes(runs);
    let mut unexplained = crashes_by_node(&crashes);
    let node_count = node_count.max(unexplained.len()).max(LEAST_NODES);
    let mut episodes = Vec::new();
    while let Some(series) = longest_series(&crashes, &unexplained) {
        if series.crashes.len() < least_beyond_chance(&crashes, &series, node_count) {
            break;
        }
        for of_node in unexplained.values_mut() {
            of_node.retain(|crash| !series.crashes.contains(crash));
        }
        if !series.is_ambiguous
            && let Some(episode) = episode(&crashes, &series, month)
        {
            episodes.push(episode);
        }
    }
    episodes
}

fn crashes(runs: &[CrashedRun]) -> Vec<Crash<'_>> {
    let mut runs: Vec<&CrashedRun> = runs.iter().collect();
    runs.sort_by_key(|run| run.end_time);
    let mut crashes = Vec::new();
    for together in runs.chunk_by(|a, b| b.end_time.0 - a.end_time.0 <= SAME_MOMENT_SECONDS) {
        let joint = Crash::of(together);
        if !joint.suspects.is_empty() {
            crashes.push(joint);
        } else if together.len() < OUTAGE_RUNS {
            crashes.extend(together.chunks(1).map(Crash::of));
        }
    }
    crashes
}

impl<'a> Crash<'a> {
    fn of(runs: &[&'a CrashedRun]) -> Self {
        let nodes_of = |run: &&CrashedRun| -> BTreeSet<Text> {
            hostlist::expand(&run.node_list)
                .into_iter()
                .flatten()
                .collect()
        };
        let in_common = runs.iter().map(nodes_of).reduce(|a, b| &a & &b);
        Self {
            time: runs[0].end_time.0,
            suspects: in_common.unwrap_or_default(),
            runs: runs.to_vec(),
        }
    }
}

fn crashes_by_node<'c>(crashes: &'c [Crash]) -> BTreeMap<&'c Text, Vec<usize>> {
    let mut by_node = BTreeMap::<&Text, Vec<usize>>::new();
    for (index, crash) in crashes.iter().enumerate() {
        for node in &crash.suspects {
            by_node.entry(node).or_default().push(index);
        }
    }
    by_node
}

fn longest_series(crashes: &[Crash], by_node: &BTreeMap<&Text, Vec<usize>>) -> Option<Series> {
    let longest_gap = Sickness::RepeatedFailures.longest_gap();
    let follows = |&earlier: &usize, &later: &usize| {
        crashes[later].time - crashes[earlier].time <= longest_gap
    };
    let mut all = Vec::new();
    for (&node, of_node) in by_node {
        all.extend(of_node.chunk_by(follows).map(|series| (node, series)));
    }
    let &(node, longest) = all.iter().max_by_key(|(_, series)| series.len())?;
    Some(Series {
        node: node.clone(),
        crashes: longest.to_vec(),
        is_ambiguous: all
            .iter()
            .any(|&(other, series)| other != node && series == longest),
    })
}

/// Where large jobs often crash, every node is in a few of them.
fn least_beyond_chance(crashes: &[Crash], series: &Series, node_count: usize) -> usize {
    let suspects_of_others: usize = (0..crashes.len())
        .filter(|index| !series.crashes.contains(index))
        .map(|index| crashes[index].suspects.len())
        .sum();
    let usual_crashes = suspects_of_others as f64 / node_count as f64;
    LEAST_CRASHES + (4.0 * usual_crashes).round() as usize
}

fn episode(crashes: &[Crash], series: &Series, month: Month) -> Option<Episode> {
    let of_month: Vec<&Crash> = series
        .crashes
        .iter()
        .map(|&index| &crashes[index])
        .filter(|crash| crash.runs[0].day.month() == month)
        .collect();
    let runs: Vec<&CrashedRun> = of_month
        .iter()
        .flat_map(|crash| &crash.runs)
        .copied()
        .collect();
    let users: BTreeSet<&Text> = runs.iter().flat_map(|run| &run.user_name).collect();
    Some(Episode {
        cluster: runs.first()?.cluster.clone(),
        node: series.node.clone(),
        tag: Sickness::RepeatedFailures.tag().into(),
        start_time: runs.iter().map(|run| run.start_time).min()?,
        end_time: runs.iter().map(|run| run.end_time).max()?,
        runs: runs.len() as i64,
        user_names: users.into_iter().cloned().collect(),
        events: of_month.len() as i64,
        slowdown: None,
    })
}
