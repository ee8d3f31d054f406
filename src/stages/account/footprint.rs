//! Where a run sat: its nodes, what it held on each, and their mean size and power.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::hardware::Spec;
use super::machine::Machine;
use super::power::{Load, NodeType, PowerModels};
use crate::sources::slurm::values::hostlist;
use crate::stages::merge::JobView;
use crate::tables::Allocation;
use crate::text::Text;
use crate::time::Day;

/// Numbers the machine's nodes, and after them those that only runs tell of.
pub struct Hosts<'a> {
    pub machine: &'a Machine<'a>,
    others: IndexSet<Text, FxBuildHasher>,
    /// For runs that name no node, by partition and day.
    stand_ins: FxHashMap<(Text, Day), Option<usize>>,
}

/// What a run held on one of its nodes.
#[derive(Clone, Copy)]
pub struct Holding {
    pub node: usize,
    pub cpus: Option<f64>,
    pub gpus: Option<f64>,
    pub node_cpus: Option<f64>,
}

/// Where a run sat, and on what.
pub struct Footprint {
    /// The mean of its nodes.
    pub spec: Spec,
    /// That of its first node.
    pub node_type: NodeType,
    pub has_one_type: bool,
    pub holdings: Vec<Holding>,
    /// False if the CPUs were shared out evenly for want of better knowledge.
    pub is_exact: bool,
    pub nodes: f64,
    pub exclusive: bool,
    /// The idle power of those of its nodes for which it is known.
    pub idle_watts: f64,
}

impl Footprint {
    /// Takes in the run's `count`th node.
    fn add_node(&mut self, node: &RunNode, count: usize) {
        self.has_one_type &= node.node_type == self.node_type;
        self.idle_watts += node.spec.idle_power().unwrap_or(0.0);
        self.spec.blend(&node.spec, count);
    }

    /// Shares the run's CPUs and GPUs out over its nodes, and sees whether it has them to itself.
    fn place(&mut self, run: &JobView, mut holdings: Vec<Holding>, reserved_cpus: i64) {
        let holds_all_cpus = run
            .cpus
            .zip(self.spec.cpus)
            .is_some_and(|(cpus, each)| (cpus + reserved_cpus) as f64 >= each * self.nodes - 1e-6);
        self.exclusive = run.exclusive == Some(true) || self.spec.exclusive || holds_all_cpus;
        self.is_exact = holdings.len() == 1
            || holds_all_cpus
            || holdings.iter().all(|host| host.cpus.is_some());
        if holds_all_cpus {
            for host in &mut holdings {
                host.cpus = host.node_cpus;
            }
        }
        share_out(&mut holdings, run.cpus, |host| &mut host.cpus);
        share_out(&mut holdings, run.gpus, |host| &mut host.gpus);
        self.holdings = holdings;
    }
}

/// One of a run's nodes.
#[derive(Clone, Copy)]
struct RunNode {
    spec: Spec,
    node_type: NodeType,
    reserved_cpus: i64,
}

impl<'a> Hosts<'a> {
    pub fn new(machine: &'a Machine<'a>) -> Self {
        Self {
            machine,
            others: IndexSet::default(),
            stand_ins: FxHashMap::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.machine.node_count() + self.others.len()
    }

    pub fn find(&self, host: &str) -> Option<usize> {
        let among_others = || Some(self.machine.node_count() + self.others.get_index_of(host)?);
        self.machine.find(host).or_else(among_others)
    }

    pub fn number(&mut self, host: &str) -> usize {
        self.find(host).unwrap_or_else(|| {
            self.others.insert(host.into());
            self.len() - 1
        })
    }

    pub fn name(&self, node: usize) -> &str {
        match self.machine.name(node) {
            Some(name) => name,
            None => &self.others[node - self.machine.node_count()],
        }
    }

    /// `allocations` are the archive's, host by host. Without them a run's load is shared evenly over its nodes.
    /// Without `models`, no node has one.
    pub fn footprint(
        &mut self,
        run: &JobView,
        allocations: &[Allocation<&str>],
        day: Day,
        models: Option<&PowerModels>,
    ) -> Footprint {
        let machine = self.machine;
        let mut holdings = self.holdings(run, allocations);
        let nodes = run
            .nodes
            .filter(|&nodes| nodes > 0)
            .unwrap_or(holdings.len().max(1) as i64) as f64;
        let first_node = holdings
            .first()
            .map(|holding| holding.node)
            .or_else(|| self.stand_in(run.partition?, day));
        let size_up = |node| machine.under_run(node, run, nodes, day, models);
        let first = size_up(first_node);
        let mut footprint = Footprint {
            spec: first.spec,
            node_type: first.node_type,
            has_one_type: true,
            holdings: Vec::new(),
            is_exact: false,
            nodes,
            exclusive: false,
            idle_watts: 0.0,
        };
        let mut reserved_cpus = 0;
        for (index, holding) in holdings.iter_mut().enumerate() {
            let node = if index == 0 {
                first
            } else {
                size_up(Some(holding.node))
            };
            holding.node_cpus = node.spec.cpus;
            reserved_cpus += node.reserved_cpus;
            footprint.add_node(&node, index + 1);
        }
        if holdings.is_empty() {
            footprint.idle_watts = nodes * first.spec.idle_power().unwrap_or(0.0);
            reserved_cpus = nodes as i64 * first.reserved_cpus;
        }
        footprint.place(run, holdings, reserved_cpus);
        footprint.exclusive |= machine.is_exclusive(run.partition, day);
        footprint
    }

    fn stand_in(&mut self, partition: &str, day: Day) -> Option<usize> {
        let machine = self.machine;
        *self
            .stand_ins
            .entry((partition.into(), day))
            .or_insert_with(|| machine.node_like_all_in(partition, day))
    }

    fn holdings(&mut self, run: &JobView, allocations: &[Allocation<&str>]) -> Vec<Holding> {
        let mut holdings = Vec::new();
        let mut hold = |host: &str, cpus: Option<i64>, gpus: Option<i64>| {
            holdings.push(Holding {
                node: self.number(host),
                cpus: cpus.map(|cpus| cpus as f64),
                gpus: gpus.map(|gpus| gpus as f64),
                node_cpus: None,
            });
        };
        if allocations.is_empty() {
            hostlist::for_each(run.node_list.unwrap_or_default(), |host| {
                hold(host, None, None)
            });
        }
        for allocation in allocations {
            hold(allocation.host, allocation.cpus, allocation.gpus);
        }
        holdings
    }
}

/// Makes the hosts' amounts add up to the run's: in proportion if all are known, else evenly.
fn share_out(
    hosts: &mut [Holding],
    total: Option<i64>,
    amount: impl Fn(&mut Holding) -> &mut Option<f64>,
) {
    let Some(total) = total.map(|total| total as f64) else {
        return;
    };
    let sum = hosts
        .iter_mut()
        .map(|host| *amount(host))
        .sum::<Option<f64>>()
        .filter(|&sum| sum > 0.0);
    let even = total / hosts.len() as f64;
    for amount in hosts.iter_mut().map(amount) {
        *amount = Some(
            amount
                .zip(sum)
                .map_or(even, |(of_node, sum)| of_node * total / sum),
        );
    }
}

impl Machine<'_> {
    /// What the run tells of the node fills in for what the inventory does not.
    fn under_run(
        &self,
        node: Option<usize>,
        run: &JobView,
        nodes: f64,
        day: Day,
        models: Option<&PowerModels>,
    ) -> RunNode {
        let mut facts = node.map(|node| self.facts(node, day)).unwrap_or_default();
        facts.cpus = facts.cpus.or(run.node_cpus.map(|cpus| cpus as f64));
        facts.gpus = facts.gpus.or(run.node_gpus.map(|gpus| gpus as f64));
        let mut spec = self.spec(&facts, run.partition, day);
        let held_cards = run
            .gpu_cards
            .or(run.gpus.map(|gpus| gpus as f64))
            .filter(|&cards| cards > 0.0);
        spec.gpu_cards = spec
            .gpu_cards
            .filter(|&cards| cards > 0.0)
            .or(held_cards.map(|cards| (cards / nodes).ceil()));
        let node_type = match models {
            Some(models) => models.apply(&mut spec, &self.factors.hardware, day.month()),
            None => NodeType::of(&spec),
        };
        RunNode {
            spec,
            node_type,
            reserved_cpus: facts.reserved_cpus,
        }
    }
}

impl Load {
    pub fn of(run: &JobView, footprint: &Footprint, node_share: f64) -> Self {
        let spec = &footprint.spec;
        let share_of = |held: Option<f64>, each: Option<f64>| {
            Some((held? / (each.filter(|&each| each > 0.0)? * footprint.nodes)).min(1.0))
        };
        let cpu_use = cpu_use(run);
        // Of nodes that a run has to itself, it may use more CPUs than it asked for.
        let is_counted = cpu_use.is_some() || !footprint.exclusive;
        let cpus_held =
            share_of(run.cpus.map(|cpus| cpus as f64), spec.cpus).filter(|_| is_counted);

        let gpus = run.gpus.map(|gpus| gpus as f64);
        let gpus_held = share_of(run.gpu_cards, spec.gpu_cards)
            .or_else(|| share_of(gpus, spec.gpus))
            .or_else(|| share_of(gpus, spec.gpu_cards));
        Self {
            node_share,
            cpus_held: cpus_held.unwrap_or(node_share),
            cpu_use,
            gpus_busy: gpus_held.unwrap_or(node_share) * run.gpu_utilisation.unwrap_or(1.0),
        }
    }
}

fn cpu_use(run: &JobView) -> Option<f64> {
    // Where Slurm saw only the first node, the others most likely did as it did.
    let of_first_node = run
        .cpu_efficiency
        .zip(run.nodes)
        .map(|(share, nodes)| share * nodes as f64);
    let scaled = of_first_node.filter(|&share| run.first_node_only && share <= 1.05);
    let of_archive = run.cpu_utilisation.filter(|_| run.first_node_only);
    of_archive
        .or(scaled)
        .or(run.cpu_efficiency)
        .or(run.cpu_utilisation)
        .map(|share| share.min(1.0))
}
