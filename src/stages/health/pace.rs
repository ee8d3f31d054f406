//! Slow nodes: those on which the same work takes longer than on the others.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::day::{DayOfRuns, owner};
use super::findings::Sickness;
use super::stretches::{Evidence, stretches};
use crate::stages::merge::JobView;
use crate::tables::{Episode, NodePace};
use crate::text::Text;
use crate::time::{DAY, Month, Span, Time};

/// A shorter run is mostly its start.
const LEAST_SECONDS: i64 = 120;
const LEAST_PEER_RUNS: usize = 6;
/// The peers' lower quartile over their upper one, below which the runs are not the same work.
const LEAST_EVENNESS: f64 = 0.8;
const LEAST_SLOWDOWN: f64 = 1.25;
/// One group at the usual pace outweighs this many slow ones.
const USUAL_WEIGHT: i64 = 2;
const LEAST_SLOW_GROUPS: f64 = 3.0;
const LEAST_USERS: usize = 2;
/// How often the months of a sound cluster may show a slow node.
const MOST_CHANCE: f64 = 0.01;
/// If a larger share of the nodes is slow, they are an older model and not sick.
const MOST_SLOW_SHARE: f64 = 0.05;

/// What runs must have in common to be compared.
#[derive(Hash, PartialEq, Eq)]
struct Work<'a> {
    user: &'a str,
    partition: Option<&'a str>,
    array: Option<i64>,
    name: Option<&'a str>,
    cpus: Option<i64>,
    gpu_type: Option<&'a str>,
}

struct Timing<'a> {
    node: &'a str,
    seconds: i64,
    span: Span,
}

/// The day's completed runs on a single node, by their work.
#[derive(Default)]
pub struct Groups<'a>(IndexMap<Work<'a>, Vec<Timing<'a>>, FxBuildHasher>);

impl<'a> Groups<'a> {
    pub fn add(&mut self, run: &JobView<'a>) {
        let is_known_work = run.array_job_id.is_some() || run.name.is_some();
        if run.state() != "COMPLETED" || !is_known_work {
            return;
        }
        let Some(timing) = Timing::of(run) else {
            return;
        };
        let work = Work {
            user: owner(run),
            partition: run.partition,
            array: run.array_job_id,
            name: run.name,
            cpus: run.cpus,
            gpu_type: run.gpu_type,
        };
        self.0.entry(work).or_default().push(timing);
    }

    pub fn into_paces(self, day: &DayOfRuns) -> Vec<NodePace> {
        let mut paces = BTreeMap::<&str, NodePace>::new();
        for (work, mut timings) in self.0 {
            if timings.len() <= LEAST_PEER_RUNS {
                continue;
            }
            timings.sort_by_key(|timing| timing.seconds);
            for (node, ranks) in ranks_by_node(&timings) {
                let Some(slowdown) = slowdown(&timings, &ranks) else {
                    continue;
                };
                let pace = paces.entry(node).or_insert_with(|| NodePace {
                    day: day.day,
                    cluster: day.cluster.into(),
                    node: node.into(),
                    ..NodePace::default()
                });
                if slowdown < LEAST_SLOWDOWN {
                    pace.usual_groups += 1;
                    continue;
                }
                let spans: Vec<Span> = ranks.iter().map(|&rank| timings[rank].span).collect();
                add_slow_group(pace, work.user, &spans, slowdown);
            }
        }
        paces.into_values().collect()
    }
}

impl<'a> Timing<'a> {
    fn of(run: &JobView<'a>) -> Option<Self> {
        Some(Self {
            node: run.node_list.filter(|list| !list.contains([',', '[']))?,
            seconds: run.elapsed_s.filter(|&seconds| seconds >= LEAST_SECONDS)?,
            span: run.span()?,
        })
    }
}

/// Where each node's runs stand among all. A node needs two others to be compared with.
fn ranks_by_node<'a>(sorted: &[Timing<'a>]) -> BTreeMap<&'a str, Vec<usize>> {
    let mut ranks = BTreeMap::<&str, Vec<usize>>::new();
    for (rank, timing) in sorted.iter().enumerate() {
        ranks.entry(timing.node).or_default().push(rank);
    }
    if ranks.len() < 3 {
        ranks.clear();
    }
    ranks
}

/// The node's median over that of the other nodes. `None` if those are too few or too uneven.
fn slowdown(sorted: &[Timing], node_ranks: &[usize]) -> Option<f64> {
    let peer_runs = sorted.len() - node_ranks.len();
    if peer_runs < LEAST_PEER_RUNS {
        return None;
    }
    let peer_quartile = |quarters: usize| {
        let among_peers = (peer_runs - 1) * quarters / 4 + usize::from(quarters == 3);
        let skip_node = |rank: usize, &of_node: &usize| rank + usize::from(of_node <= rank);
        sorted[node_ranks.iter().fold(among_peers, skip_node)].seconds as f64
    };
    let node_median = sorted[node_ranks[(node_ranks.len() - 1) / 2]].seconds as f64;
    let is_even = peer_quartile(1) >= LEAST_EVENNESS * peer_quartile(3);
    is_even.then(|| node_median / peer_quartile(2))
}

fn add_slow_group(pace: &mut NodePace, user: &str, runs: &[Span], slowdown: f64) {
    pace.slow_groups += 1;
    pace.slow_runs += runs.len() as i64;
    let mean = pace.slowdown.unwrap_or(slowdown);
    pace.slowdown = Some(mean + (slowdown - mean) / pace.slow_groups as f64);
    let starts = runs.iter().map(|run| Time(run.start));
    let ends = runs.iter().map(|run| Time(run.end));
    pace.start_time = starts.chain(pace.start_time).min();
    pace.end_time = ends.chain(pace.end_time).max();
    if pace.user_names.iter().all(|known| known != user) {
        pace.user_names.push(user.into());
    }
}

pub fn episodes(paces: &[NodePace], month: Month) -> Vec<Episode> {
    let mut by_node = BTreeMap::<&Text, Vec<&NodePace>>::new();
    for pace in paces {
        by_node.entry(&pace.node).or_default().push(pace);
    }
    let all = Comparisons::of(paces);
    let mut slow_nodes = 0;
    let mut episodes = Vec::new();
    for days in by_node.values() {
        let least_weight = all.least_weight(&Comparisons::of(days.iter().copied()));
        let found = slow_stretches(days, least_weight);
        slow_nodes += usize::from(!found.is_empty());
        episodes.extend(found.into_iter().filter_map(|days| episode(days, month)));
    }
    let is_a_model = slow_nodes > 2 && slow_nodes as f64 > MOST_SLOW_SHARE * by_node.len() as f64;
    if is_a_model { Vec::new() } else { episodes }
}

/// Counts of nodes' groups.
#[derive(Default)]
struct Comparisons {
    all: f64,
    slow: f64,
}

impl Comparisons {
    fn of<'a>(paces: impl IntoIterator<Item = &'a NodePace>) -> Self {
        let mut counts = Self::default();
        for pace in paces {
            counts.all += (pace.usual_groups + pace.slow_groups) as f64;
            counts.slow += pace.slow_groups as f64;
        }
        counts
    }

    /// The more often other nodes look slow by chance, the more slow groups it takes.
    fn least_weight(&self, node: &Self) -> f64 {
        let slow_share = (self.slow - node.slow + 0.1) / (self.all - node.all + 10.0);
        ((MOST_CHANCE / self.all).ln() / slow_share.ln()).max(LEAST_SLOW_GROUPS)
    }
}

fn slow_stretches<'d, 'a>(days: &'d [&'a NodePace], least_weight: f64) -> Vec<&'d [&'a NodePace]> {
    let evidence_of = |pace: &&NodePace| Evidence {
        time: i64::from(pace.day.0) * DAY,
        weight: pace.slow_groups - USUAL_WEIGHT * pace.usual_groups,
    };
    let evidence: Vec<Evidence> = days.iter().map(evidence_of).collect();
    stretches(&evidence, Sickness::Slow.longest_gap())
        .into_iter()
        .filter(|stretch| stretch.weight as f64 >= least_weight)
        .map(|stretch| &days[stretch.items])
        .filter(|days| users(days).len() >= LEAST_USERS)
        .collect()
}

fn users<'a>(days: &[&'a NodePace]) -> BTreeSet<&'a Text> {
    days.iter().flat_map(|pace| &pace.user_names).collect()
}

fn episode(days: &[&NodePace], month: Month) -> Option<Episode> {
    let days: Vec<&NodePace> = days
        .iter()
        .copied()
        .filter(|pace| pace.day.month() == month)
        .collect();
    let groups: i64 = days.iter().map(|pace| pace.slow_groups).sum();
    let slowdowns: f64 = days
        .iter()
        .filter_map(|pace| Some(pace.slowdown? * pace.slow_groups as f64))
        .sum();
    Some(Episode {
        cluster: days.first()?.cluster.clone(),
        node: days.first()?.node.clone(),
        tag: Sickness::Slow.tag().into(),
        start_time: days.iter().filter_map(|pace| pace.start_time).min()?,
        end_time: days.iter().filter_map(|pace| pace.end_time).max()?,
        runs: days.iter().map(|pace| pace.slow_runs).sum(),
        user_names: users(&days).into_iter().cloned().collect(),
        events: groups,
        slowdown: Some(slowdowns / groups as f64),
    })
}
