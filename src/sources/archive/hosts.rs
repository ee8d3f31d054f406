//! What a job held on each host. Where `meta.json` does not say, it is rebuilt from the series and slurmInfo.

use indexmap::IndexMap;

use super::stored::{Stored, core_of};
use super::{Cluster, Meta, SlurmInfo, SubCluster};
use crate::metrics::{Place, Scope, Topology};
use crate::sources::slurm::values::{self, hostlist};
use crate::text::Text;

#[derive(Debug, Default)]
pub struct Host {
    pub name: Text,
    /// OS ids of the hardware threads. `None` if nothing says which they are.
    pub threads: Option<Vec<u32>>,
    pub accelerators: usize,
    pub memory_bytes: Option<i64>,
}

/// What the series of one host show.
#[derive(Default)]
struct Seen {
    threads: Vec<u32>,
    threads_of_cores: Vec<u32>,
    accelerators: usize,
}

/// Resources and series may differ in whether they give the domain.
pub fn short(host: &str) -> &str {
    host.split_once('.')
        .filter(|(name, _)| name.parse::<u8>().is_err())
        .map_or(host, |(name, _)| name)
}

pub fn resolve(
    meta: &Meta,
    info: Option<&SlurmInfo>,
    cluster: &Cluster,
    sub: &SubCluster,
    stored: &Stored,
) -> Vec<Host> {
    let mut hosts = listed_hosts(meta);
    let is_incomplete =
        |host: &Host| host.threads.is_none() || (meta.num_acc > Some(0) && host.accelerators == 0);
    if hosts.is_empty() || hosts.iter().any(is_incomplete) {
        let seen = seen_in_series(stored, cluster, &sub.topology);
        if hosts.is_empty() {
            hosts = seen.keys().map(|name| Host::named(name)).collect();
        }
        // prule orders rebuilt hosts as the series first show them, and rules index by that order.
        hosts.sort_by_cached_key(|host| seen.get_index_of(short(&host.name)).unwrap_or(usize::MAX));
        for host in &mut hosts {
            if let Some(seen) = seen.get(short(&host.name)) {
                host.complete_from_series(seen);
            }
            if let Some(info) = info {
                host.complete_from_slurm(info);
            }
            if held_whole_nodes(meta, sub) {
                host.assume_threads(&sub.topology.threads);
            }
        }
    }
    if let Some(info) = info {
        for host in &mut hosts {
            let threads = host.threads.as_ref().map(Vec::len);
            host.memory_bytes = info.memory(&host.name, threads, host.accelerators);
        }
    }
    hosts
}

fn listed_hosts(meta: &Meta) -> Vec<Host> {
    let mut hosts = Vec::new();
    for resource in meta.resources.iter().flatten() {
        let mut host = Host::named(&resource.hostname);
        host.assume_threads(resource.hwthreads.as_deref().unwrap_or_default());
        host.accelerators = resource.accelerators.as_ref().map_or(0, Vec::len);
        hosts.push(host);
    }
    hosts.extend(meta.nodes.iter().flatten().map(|name| Host::named(name)));
    hosts
}

/// Where the archive does not say, as in Parquet, the count of threads can still show it.
fn held_whole_nodes(meta: &Meta, sub: &SubCluster) -> bool {
    if let Some(sharing) = meta.sharing() {
        return sharing == 1;
    }
    match (meta.num_hwthreads, meta.num_nodes, sub.cpus()) {
        (Some(threads), Some(nodes @ 1..), Some(cpus)) => threads == nodes * cpus as i64,
        _ => false,
    }
}

fn seen_in_series<'a>(
    stored: &'a Stored,
    cluster: &Cluster,
    topology: &Topology,
) -> IndexMap<&'a str, Seen> {
    let mut all = IndexMap::<&str, Seen>::new();
    for (metric, scope, block) in stored.blocks() {
        let native = cluster.native_scope(metric);
        for run in block.series.chunk_by(|a, b| a.hostname == b.hostname) {
            let seen = all.entry(short(&run[0].hostname)).or_default();
            let ids = run
                .iter()
                .filter_map(|series| series.id.0.as_ref()?.parse::<u32>().ok());
            match scope {
                Scope::Thread => seen.threads.extend(ids),
                Scope::Core => seen.threads_of_cores.extend(ids.flat_map(|id| {
                    let core = core_of(topology, id, native).get(Scope::Core).unwrap_or(id);
                    topology
                        .units(Scope::Core)
                        .get(core as usize)
                        .cloned()
                        .unwrap_or_else(|| vec![id])
                })),
                Scope::Accelerator => {
                    seen.accelerators = block
                        .series
                        .iter()
                        .filter(|series| series.hostname == run[0].hostname)
                        .count()
                }
                _ => {}
            }
        }
    }
    for threads in all
        .values_mut()
        .flat_map(|seen| [&mut seen.threads, &mut seen.threads_of_cores])
    {
        threads.sort_unstable();
        threads.dedup();
    }
    all
}

impl Host {
    fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Takes these as its threads, unless they are known.
    fn assume_threads(&mut self, threads: &[u32]) {
        if self.threads.is_none() && !threads.is_empty() {
            self.threads = Some(threads.to_vec());
        }
    }

    fn complete_from_series(&mut self, seen: &Seen) {
        self.assume_threads(&seen.threads);
        self.assume_threads(&seen.threads_of_cores);
        if self.accelerators == 0 {
            self.accelerators = seen.accelerators;
        }
    }

    fn complete_from_slurm(&mut self, info: &SlurmInfo) {
        if let Some(threads) = info
            .of_host(&self.name, "CPU_IDs")
            .and_then(hostlist::numbers)
        {
            self.assume_threads(&threads);
        }
        if self.accelerators == 0
            && let Some(gpus) = info.of_host(&self.name, "GRES").and_then(values::gpu_count)
        {
            self.accelerators = gpus as usize;
        }
    }

    /// `B` for a core that the job holds, with a bar between memory domains and two between sockets.
    pub fn core_map(&self, topology: &Topology) -> Option<Text> {
        let cores = Some(topology.units(Scope::Core)).filter(|cores| !cores.is_empty())?;
        let mut map = Text::default();
        let mut before: Option<Place> = None;
        for (threads, held) in cores
            .iter()
            .zip(topology.count_in(Scope::Core, self.threads.as_ref()?))
        {
            let place = topology.of_thread(threads.first().copied().unwrap_or(0));
            match before {
                Some(before) if before.get(Scope::Socket) != place.get(Scope::Socket) => {
                    map.push_str("||")
                }
                Some(before)
                    if before.get(Scope::MemoryDomain) != place.get(Scope::MemoryDomain) =>
                {
                    map.push('|')
                }
                _ => {}
            }
            map.push(if held > 0 { 'B' } else { '-' });
            before = Some(place);
        }
        Some(map)
    }
}
