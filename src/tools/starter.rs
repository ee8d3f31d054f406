//! A first pipeline file, from what an archive and dumps show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::Warnings;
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
    pub fn add_archive(&mut self, root: PathBuf, listings: &[archive::Listing]) {
        self.archives.push(root);
        for listing in listings {
            let (cluster, _) = archive::Cluster::read(&listing.folder, &mut Warnings::default());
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
        for name in &names {
            self.clusters.entry(name.clone()).or_default();
        }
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
        self.name_the_unnamed();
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
            list(self.archives.iter().map(|path| relative(path, folder))),
            self.dumps_of(None, folder),
        );
        let inventory = Inventory::new(
            std::mem::take(&mut self.nodes),
            std::mem::take(&mut self.partitions),
        );
        for (name, found) in &self.clusters {
            let dumps = self.dumps_of(Some(name), folder);
            text += &format!("\n[[cluster]]\nname = {}\ndumps = {dumps}\n", quoted(name));
            text += &found.comments_on_sensors();
            let nodes = inventory.nodes.iter().filter(|node| node.cluster == *name);
            for (kind, names) in kinds_of_node(nodes, &found.partitions) {
                text += &kind.table(names);
            }
        }
        text
    }

    /// Rows that name no cluster are of the only one known, or else of `default`.
    fn name_the_unnamed(&mut self) {
        let unnamed = self.clusters.remove("");
        let guess: Text = match self.clusters.first_key_value() {
            Some((only, _)) if self.clusters.len() == 1 => only.clone(),
            _ => "default".into(),
        };
        if let Some(unnamed) = unnamed {
            let found = self.clusters.entry(guess.clone()).or_default();
            found.partitions.extend(unnamed.partitions);
            found.has_counters |= unnamed.has_counters;
        }
        let of_nodes = self.nodes.iter_mut().map(|node| &mut node.cluster);
        let of_partitions = self.partitions.iter_mut().map(|one| &mut one.cluster);
        for name in of_nodes.chain(of_partitions).filter(|name| name.is_empty()) {
            name.clone_from(&guess);
        }
        for (_, names) in &mut self.dumps {
            if names.len() == 1 && names.remove("") {
                names.insert(guess.clone());
            }
        }
    }

    /// The dumps that hold this cluster alone. Without a cluster, those that hold several.
    fn dumps_of(&self, cluster: Option<&Text>, folder: &Path) -> String {
        let is_listed =
            |names: &BTreeSet<Text>| names.first().filter(|_| names.len() == 1) == cluster;
        let listed = self.dumps.iter().filter(|(_, names)| is_listed(names));
        list(listed.map(|(path, _)| relative(path, folder)))
    }
}

fn relative(path: &Path, folder: &Path) -> String {
    let inside = path
        .strip_prefix(folder)
        .ok()
        .filter(|inside| !inside.as_os_str().is_empty());
    inside.unwrap_or(path).to_string_lossy().into_owned()
}

impl Found {
    fn comments_on_sensors(&self) -> String {
        let mut text = String::new();
        if self.has_counters {
            text += "# Slurm records ConsumedEnergy here. Say what it measures: \"node\" (IPMI), \"cpu\" (RAPL) or \"gpu\".\n# energy_sensor = \"node\"\n";
        }
        for metric in &self.power_metrics {
            text += &match Domain::of_usual_name(metric) {
                Some(domain) => format!(
                    "# The power metric {metric} is used as that of the {}.\n",
                    format!("{domain:?}").to_lowercase()
                ),
                None => format!(
                    "# power_metrics.{} = \"node\"   # or socket, core, memory, gpu\n",
                    printable(&quoted(metric))
                ),
            };
        }
        text
    }
}

/// The nodes of one `[[cluster.hardware]]` table.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    partitions: Vec<Text>,
    cpus: Option<i64>,
    memory_mib: Option<i64>,
    gpus: Option<i64>,
}

/// One for each size of node, and one for each partition in use whose nodes are not known.
fn kinds_of_node<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    in_use: &BTreeSet<Text>,
) -> BTreeMap<Kind, Vec<&'a str>> {
    let mut kinds = BTreeMap::<Kind, Vec<&str>>::new();
    for node in nodes {
        let kind = Kind {
            partitions: node.partitions.clone().unwrap_or_default(),
            cpus: node.cpus,
            memory_mib: node.memory_bytes.map(|bytes| bytes / MIB),
            gpus: node.gpus,
        };
        kinds.entry(kind).or_default().push(&node.node);
    }
    for name in in_use {
        if !kinds.keys().any(|kind| kind.partitions.contains(name)) {
            kinds.insert(
                Kind {
                    partitions: vec![name.clone()],
                    ..Kind::default()
                },
                Vec::new(),
            );
        }
    }
    kinds
}

impl Kind {
    fn table(&self, nodes: Vec<&str>) -> String {
        let mut text = format!(
            "\n[[cluster.hardware]]\npartitions = {}\n",
            list(&self.partitions)
        );
        if !nodes.is_empty() {
            text += &format!("nodes = {}\n", quoted(&hostlist::compress(nodes)));
        }
        if let Some(cpus @ 1..) = self.cpus {
            text += &format!("cpus = {cpus}\n");
        }
        if let Some(mib @ 1..) = self.memory_mib {
            text += &format!("memory_mib = {mib}\n");
        }
        if let Some(gpus) = self.gpus {
            text += &format!("gpus = {gpus}\n");
        }
        text += "# watts_per_cpu = 12    # the processors' TDP over the CPUs that Slurm counts\n";
        if self.gpus != Some(0) {
            text += "# watts_per_gpu = 200\n";
        }
        text + "# idle_watts = 200      # a whole node; without these two, its power is fitted or typical\n# busy_watts = 700\n"
    }
}
