//! Where a thread, core, memory domain, socket or accelerator lies in a node.

use rustc_hash::FxHashMap;

use crate::text::Text;

/// From fine to coarse. An accelerator lies only in a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Thread,
    Core,
    MemoryDomain,
    Die,
    Socket,
    Accelerator,
    Node,
}

impl Scope {
    pub const ALL: [Self; 7] = [
        Self::Thread,
        Self::Core,
        Self::MemoryDomain,
        Self::Die,
        Self::Socket,
        Self::Accelerator,
        Self::Node,
    ];

    /// As the archive spells it.
    pub fn name(self) -> &'static str {
        [
            "hwthread",
            "core",
            "memoryDomain",
            "die",
            "socket",
            "accelerator",
            "node",
        ][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|scope| scope.name() == name || (name == "thread" && *scope == Self::Thread))
    }
}

/// For each scope, the index of the unit that a series lies in. The node's is its place among the job's hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place([Option<u32>; 7]);

impl Place {
    pub fn get(&self, scope: Scope) -> Option<u32> {
        self.0[scope as usize]
    }

    pub fn with(mut self, scope: Scope, index: u32) -> Self {
        self.0[scope as usize] = Some(index);
        self
    }

    pub fn node(&self) -> usize {
        self.get(Scope::Node).unwrap_or(0) as usize
    }

    /// The place of the unit of `scope` that this one lies in.
    pub fn within(mut self, scope: Scope) -> Self {
        self.0[..scope as usize].fill(None);
        self
    }

    /// The members of each unit of `scope`, ordered by node and then by unit. A member in no unit is left out.
    pub fn groups(places: impl Iterator<Item = Self>, scope: Scope) -> Vec<Vec<usize>> {
        let mut keyed: Vec<_> = places
            .enumerate()
            .filter_map(|(at, place)| Some(((place.node(), place.get(scope)?), at)))
            .collect();
        keyed.sort_unstable();
        keyed
            .chunk_by(|a, b| a.0 == b.0)
            .map(|group| group.iter().map(|(_, at)| *at).collect())
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Topology {
    pub threads: Vec<u32>,
    pub accelerators: Vec<Text>,
    /// The threads of each unit, for each scope.
    units: [Vec<Vec<u32>>; 7],
    places: FxHashMap<u32, Place>,
}

impl Topology {
    pub fn new(
        threads: Vec<u32>,
        accelerators: Vec<Text>,
        units: impl IntoIterator<Item = (Scope, Vec<Vec<u32>>)>,
    ) -> Self {
        let mut topology = Self {
            threads,
            accelerators,
            ..Self::default()
        };
        for (scope, lists) in units {
            // In reverse, so that a thread listed twice lies in its first unit.
            for (index, list) in lists.iter().enumerate().rev() {
                for &thread in list {
                    let place = topology.places.entry(thread).or_default();
                    *place = place.with(scope, index as u32);
                }
            }
            topology.units[scope as usize] = lists;
        }
        topology
    }

    pub fn units(&self, scope: Scope) -> &[Vec<u32>] {
        &self.units[scope as usize]
    }

    pub fn of_thread(&self, thread: u32) -> Place {
        self.places
            .get(&thread)
            .copied()
            .unwrap_or_default()
            .with(Scope::Thread, thread)
    }

    /// The place of a unit. It lies in a coarser one only if all its threads do.
    pub fn of_unit(&self, scope: Scope, index: u32) -> Place {
        let threads = self
            .units(scope)
            .get(index as usize)
            .map_or(&[][..], Vec::as_slice);
        let mut places = threads.iter().filter_map(|thread| self.places.get(thread));
        let mut place = places.next().copied().unwrap_or_default();
        for other in places {
            for (unit, other_unit) in place.0.iter_mut().zip(other.0) {
                if other_unit.is_some() && other_unit != *unit {
                    *unit = None;
                }
            }
        }
        place.within(scope).with(scope, index)
    }

    /// How many of `threads` lie in each unit of a scope. A scope that is not listed has the node as its one unit.
    pub fn count_in(&self, scope: Scope, threads: &[u32]) -> Vec<usize> {
        if self.units(scope).is_empty() {
            return vec![threads.len()];
        }
        let mut counts = vec![0; self.units(scope).len()];
        for &thread in threads {
            if let Some(unit) = self.of_thread(thread).get(scope) {
                counts[unit as usize] += 1;
            }
        }
        counts
    }

    /// The first thing that cannot be true of a real node.
    pub fn fault(&self) -> Option<String> {
        for scope in [Scope::Socket, Scope::MemoryDomain, Scope::Core] {
            let units = self.units(scope);
            if units.is_empty() {
                continue;
            }
            let name = scope.name();
            let is_in_no_unit = |thread: &&u32| self.of_thread(**thread).get(scope).is_none();
            if let Some(thread) = self.threads.iter().find(is_in_no_unit) {
                return Some(format!("hwthread {thread} is in no {name}"));
            }
            if units.iter().map(Vec::len).sum::<usize>() != self.threads.len() {
                return Some(format!("`{name}` and `node` list different hwthreads"));
            }
        }
        None
    }
}
