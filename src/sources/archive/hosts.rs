//! What a job held on each host. Where `meta.json` does not say, it is rebuilt from the series and slurmInfo.

use indexmap::IndexMap;

use super::data::{Stored, core_of};
use super::{Cluster, Meta, SlurmInfo, SubCluster};
use crate::metrics::{Scope, Topology};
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
    let listed = meta.resources.iter().flatten().map(|resource| Host {
        name: resource.hostname.clone(),
        threads: resource
            .hwthreads
            .clone()
            .filter(|threads| !threads.is_empty()),
        accelerators: resource.accelerators.as_ref().map_or(0, Vec::len),
        memory_bytes: None,
    });
    let only_named = meta.nodes.iter().flatten().map(|name| Host {
        name: name.clone(),
        ..Host::default()
    });
    let mut hosts: Vec<Host> = listed.chain(only_named).collect();
    let incomplete =
        |host: &Host| host.threads.is_none() || (meta.num_acc > Some(0) && host.accelerators == 0);
    if hosts.is_empty() || hosts.iter().any(incomplete) {
        let seen = seen_in_series(stored, cluster, &sub.topology);
        if hosts.is_empty() {
            hosts = seen
                .keys()
                .map(|&name| Host {
                    name: name.into(),
                    ..Host::default()
                })
                .collect();
        }
        // prule orders rebuilt hosts as the series first show them, and rules index by that order.
        hosts.sort_by_cached_key(|host| seen.get_index_of(short(&host.name)).unwrap_or(usize::MAX));
        for host in &mut hosts {
            let (seen, told) = (seen.get(short(&host.name)), |key| {
                info?.of_host(&host.name, key)
            });
            let measured = seen.and_then(|seen| {
                [&seen.threads, &seen.threads_of_cores]
                    .into_iter()
                    .find(|threads| !threads.is_empty())
            });
            let whole_node = Some(&sub.topology.threads)
                .filter(|threads| held_whole_nodes(meta, sub) && !threads.is_empty());
            let rebuilt = || {
                measured
                    .cloned()
                    .or_else(|| hostlist::numbers(told("CPU_IDs")?))
                    .or_else(|| whole_node.cloned())
            };
            let granted = told("GRES").and_then(values::gpu_count).unwrap_or(0) as usize;
            let accelerators = [
                host.accelerators,
                seen.map_or(0, |seen| seen.accelerators),
                granted,
            ]
            .into_iter()
            .find(|&count| count > 0);
            (host.threads, host.accelerators) = (
                host.threads.clone().or_else(rebuilt),
                accelerators.unwrap_or(0),
            );
        }
    }
    for host in &mut hosts {
        host.memory_bytes = info.and_then(|info| {
            info.memory(
                &host.name,
                host.threads.as_ref().map(Vec::len),
                host.accelerators,
            )
        });
    }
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
    /// `B` for a core that the job holds, with a bar between memory domains and two between sockets.
    pub fn core_map(&self, topology: &Topology) -> Option<Text> {
        let cores = Some(topology.units(Scope::Core)).filter(|cores| !cores.is_empty())?;
        let (mut map, mut before) = (Text::default(), None);
        for (threads, held) in cores
            .iter()
            .zip(topology.count_in(Scope::Core, self.threads.as_ref()?))
        {
            let place = topology.of_thread(threads.first().copied().unwrap_or(0));
            let here = (place.get(Scope::Socket), place.get(Scope::MemoryDomain));
            map.push_str(
                before
                    .filter(|&before| before != here)
                    .map_or("", |(socket, _)| if socket == here.0 { "|" } else { "||" }),
            );
            map.push(if held > 0 { 'B' } else { '-' });
            before = Some(here);
        }
        Some(map)
    }
}
