//! A first pipeline file, from what an archive and dumps show.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::sources::archive;
use crate::sources::slurm::Rows;
use crate::sources::slurm::values::{MIB, hostlist};
use crate::stages::account::Domain;
use crate::stages::merge::Inventory;
use crate::tables::{Node, Partition};
use crate::text::{Text, printable};

#[derive(Default)]
pub struct Starter {
    archives: Vec<PathBuf>,
    /// Each with the clusters that it names. An empty name stands for rows that name none.
    dumps: Vec<(PathBuf, BTreeSet<Text>)>,
    clusters: BTreeMap<Text, Found>,
    nodes: Vec<Node>,
    partitions: Vec<Partition>,
}

#[derive(Default)]
struct Found {
    power_metrics: BTreeSet<Text>,
    /// Those that jobs ran in.
    partitions: BTreeSet<Text>,
    has_counters: bool,
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    format!(
        "[{}]",
        items
            .into_iter()
            .map(|item| quoted(item.as_ref()))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

impl Starter {
    pub fn add_archive(&mut self, root: PathBuf, clusters: impl Iterator<Item = archive::Cluster>) {
        self.archives.push(root);
        for cluster in clusters {
            let powers = cluster
                .metric_names()
                .filter(|(_, unit)| unit.as_ref().is_some_and(|unit| unit.ends_with('W')));
            self.clusters
                .entry(cluster.name.clone())
                .or_default()
                .power_metrics
                .extend(powers.map(|(name, _)| name.into()));
            self.nodes.extend(cluster.nodes());
        }
    }

    pub fn add_dumps(&mut self, path: PathBuf, mut rows: Rows) {
        let names: BTreeSet<Text> = rows.clusters_mut().map(|name| name.clone()).collect();
        names
            .iter()
            .for_each(|name| _ = self.clusters.entry(name.clone()).or_default());
        for job in rows.jobs.iter().filter(|job| job.ran()) {
            let found = self.clusters.entry(job.cluster.clone()).or_default();
            found.has_counters |= job.consumed_energy_j.is_some();
            found.partitions.extend(job.partition.clone());
        }
        self.dumps.push((path, names));
        self.nodes.extend(rows.nodes);
        self.partitions.extend(rows.partitions);
    }

    /// The file's text. Paths inside `folder`, where it will stand, are written relative to it.
    pub fn text(mut self, folder: &Path) -> String {
        let unnamed = self.clusters.remove("");
        let guess: Text = self
            .clusters
            .keys()
            .next()
            .filter(|_| self.clusters.len() == 1)
            .cloned()
            .unwrap_or("default".into());
        if let Some(unnamed) = unnamed {
            let found = self.clusters.entry(guess.clone()).or_default();
            found.partitions.extend(unnamed.partitions);
            found.has_counters |= unnamed.has_counters;
        }
        let names = self
            .nodes
            .iter_mut()
            .map(|node| &mut node.cluster)
            .chain(self.partitions.iter_mut().map(|one| &mut one.cluster));
        names
            .filter(|name| name.is_empty())
            .for_each(|name| name.clone_from(&guess));
        let inventory = Inventory::new(self.nodes, self.partitions);
        let path = |path: &PathBuf| {
            path.strip_prefix(folder)
                .ok()
                .filter(|inside| !inside.as_os_str().is_empty())
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let owner = |names: &BTreeSet<Text>| {
            names.first().filter(|_| names.len() == 1).map(|name| {
                if name.is_empty() {
                    guess.clone()
                } else {
                    name.clone()
                }
            })
        };
        let dumps = |cluster: Option<&Text>| {
            list(
                self.dumps
                    .iter()
                    .filter(|(_, names)| owner(names).as_ref() == cluster)
                    .map(|(dump, _)| path(dump)),
            )
        };
        let zone = jiff::tz::TimeZone::system();
        let mut text = format!(
            "# sledger's pipeline. Paths are relative to this file, and every key is optional.\n\
             out = \"out\"\n\
             # organisation = \"Example University\"\n\
             timezone = {}   # the site's days and months, and times in dumps without an offset\n\
             archives = {}\n\
             dumps = {}   # those that hold several clusters\n\n\
             [carbon]\n\
             # Until these are set, reports name the world averages in use: PUE 1.57 and 475 gCO2e/kWh.\n\
             # pue = 1.2                # or a CSV file by month\n\
             # intensity = \"grid.csv\"   # or a constant in gCO2e/kWh\n\
             # meter = \"meter.csv\"      # time, and it_kwh or facility_kwh or both\n",
            quoted(zone.iana_name().unwrap_or("UTC")),
            list(self.archives.iter().map(path)),
            dumps(None),
        );
        for (name, found) in &self.clusters {
            let _ = write!(
                text,
                "\n[[cluster]]\nname = {}\ndumps = {}\n",
                quoted(name),
                dumps(Some(name))
            );
            if found.has_counters {
                text.push_str("# Slurm records ConsumedEnergy here. Say what it measures: \"node\" (IPMI), \"cpu\" (RAPL) or \"gpu\".\n# energy_sensor = \"node\"\n");
            }
            for metric in &found.power_metrics {
                let _ = match Domain::of_usual_name(metric) {
                    Some(domain) => writeln!(
                        text,
                        "# The power metric {metric} is used as that of the {}.",
                        format!("{domain:?}").to_lowercase()
                    ),
                    None => writeln!(
                        text,
                        "# power_metrics.{} = \"node\"   # or socket, core, memory, gpu",
                        printable(&quoted(metric))
                    ),
                };
            }
            let nodes: Vec<Node> = inventory
                .nodes
                .iter()
                .filter(|node| node.cluster == *name)
                .cloned()
                .collect();
            hardware(&mut text, &nodes, &found.partitions);
        }
        text
    }
}

/// One table for each size of node, and one for each partition whose nodes are not known.
fn hardware(text: &mut String, nodes: &[Node], used: &BTreeSet<Text>) {
    let mut kinds = BTreeMap::<_, Vec<&str>>::new();
    for node in nodes {
        kinds
            .entry((
                node.partitions.clone().unwrap_or_default(),
                [
                    node.cpus,
                    node.memory_bytes.map(|bytes| bytes / MIB),
                    node.gpus,
                ],
            ))
            .or_default()
            .push(&node.node);
    }
    let unknown: Vec<&Text> = used
        .iter()
        .filter(|name| {
            !kinds
                .keys()
                .any(|(partitions, _)| partitions.contains(name))
        })
        .collect();
    kinds.extend(
        unknown
            .into_iter()
            .map(|name| ((vec![name.clone()], [None; 3]), Vec::new())),
    );
    for ((partitions, sizes), names) in kinds {
        let _ = write!(
            text,
            "\n[[cluster.hardware]]\npartitions = {}\n",
            list(&partitions)
        );
        if !names.is_empty() {
            let _ = writeln!(text, "nodes = {}", quoted(&hostlist::compress(names)));
        }
        for (key, size) in ["cpus", "memory_mib", "gpus"]
            .into_iter()
            .zip(sizes)
            .filter_map(|(key, size)| Some((key, size.filter(|&size| size > 0 || key == "gpus")?)))
        {
            let _ = writeln!(text, "{key} = {size}");
        }
        text.push_str(
            "# watts_per_cpu = 12    # the processors' TDP over the CPUs that Slurm counts\n",
        );
        text.push_str(if sizes[2] == Some(0) {
            ""
        } else {
            "# watts_per_gpu = 200\n"
        });
        text.push_str(
            "# idle_watts = 200      # a whole node; without these two, its power is fitted or typical\n# busy_watts = 700\n",
        );
    }
}
