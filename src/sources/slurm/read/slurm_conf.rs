//! The lines of slurm.conf and gres.conf, of which earlier ones set what later ones mean.

use indexmap::IndexMap;

use super::fields::Field;
use super::key_pairs::{self, Values};
use super::key_records;
use super::key_records::respell;
use super::reader::{Reader, Stop};
use super::record::Pairs;
use crate::sources::slurm::dump::Kind;
use crate::sources::slurm::values::{self, hostlist};
use crate::tables::Node;
use crate::text::Text;

#[derive(Default)]
pub struct Conf {
    node_defaults: Values,
    partition_defaults: Values,
    node_sets: Values,
    preempt_mode: Option<String>,
    /// Whether AccountingStorageTRES names GPUs.
    tracks_gpus: Option<bool>,
    devices: IndexMap<Text, Devices>,
}

/// A node's GPUs in gres.conf, which has a line for each group of them.
struct Devices {
    first_line: usize,
    by_model: IndexMap<String, i64>,
}

pub fn without_comment(line: &str) -> &str {
    let start = line
        .match_indices('#')
        .find(|(at, _)| !line[..*at].ends_with('\\'));
    start.map_or(line, |(at, _)| &line[..at])
}

pub fn included_name(line: &str) -> Option<&str> {
    let (word, name) = line.trim().split_once([' ', '\t'])?;
    word.eq_ignore_ascii_case("include")
        .then(|| without_comment(name).trim())
}

impl Conf {
    pub fn add(
        &mut self,
        reader: &mut Reader,
        key: &str,
        text: &str,
        line: usize,
    ) -> Result<(), Stop> {
        let mut values = key_pairs::values(without_comment(text));
        respell(&mut values);
        let value = values.get(key).cloned().unwrap_or_default();
        let is_default = value.eq_ignore_ascii_case("DEFAULT");
        match key {
            "nodename" if values.contains_key("name") => self.add_devices(&values, line),
            "nodename" if is_default => self.node_defaults.extend(values),
            "nodename" => {
                let mut node = inherit(values, &self.node_defaults);
                complete_layout(&mut node);
                // It is no observation.
                node.remove("state");
                key_records::node(reader, node, line)?;
            }
            "partitionname" if is_default => self.partition_defaults.extend(values),
            "partitionname" => {
                let mut partition = inherit(values, &self.partition_defaults);
                if let Some(list) = partition.get_mut("nodes") {
                    *list = self.resolve_sets(list, &reader.rows.nodes);
                }
                key_records::partition(reader, partition, line)?;
            }
            "nodeset" => {
                let nodes = nodes_of_set(&values, &reader.rows.nodes);
                self.node_sets.insert(value, nodes);
            }
            "clustername" => {
                reader.cluster = value.to_lowercase().into();
                // A whole slurm.conf without these has Slurm's defaults; a few lines cut from one say nothing.
                self.preempt_mode.get_or_insert_with(|| "OFF".into());
                self.tracks_gpus.get_or_insert(false);
            }
            "preemptmode" => self.preempt_mode = Some(value.to_uppercase()),
            "accountingstoragetres" => {
                self.tracks_gpus = Some(value.to_lowercase().contains("gres/gpu"))
            }
            _ => {}
        }
        Ok(())
    }

    /// Applies the settings that hold for the whole file, wherever they stand.
    pub fn finish(self, reader: &mut Reader) -> Result<(), Stop> {
        for (node, devices) in &self.devices {
            let mut pairs = Pairs::default();
            pairs.push(Field::NodeList, node);
            pairs.push(Field::Gres, &devices.gres());
            pairs.with_record(|record| reader.record(Kind::Sinfo, record, devices.first_line))?;
        }
        for cluster in reader.rows.clusters_mut().filter(|name| name.is_empty()) {
            cluster.clone_from(&reader.cluster);
        }
        for node in reader
            .rows
            .nodes
            .iter_mut()
            .filter(|node| node.gpus > Some(0))
        {
            node.gpus_tracked = node.gpus_tracked.or(self.tracks_gpus);
        }
        let Some(mode) = self.preempt_mode else {
            return Ok(());
        };
        for partition in &mut reader.rows.partitions {
            partition.preempt_mode = Some(match &partition.preempt_mode {
                Some(own) if mode.contains("GANG") && own != "OFF" => format!("GANG,{own}").into(),
                _ => mode.as_str().into(),
            });
        }
        Ok(())
    }

    fn resolve_sets(&self, list: &str, nodes: &[Node]) -> String {
        if list.eq_ignore_ascii_case("ALL") && !nodes.is_empty() {
            return hostlist::compress(nodes.iter().map(|node| node.node.as_str()));
        }
        let parts: Vec<&str> = list
            .split(',')
            .map(|part| self.node_sets.get(part).map_or(part, String::as_str))
            .collect();
        parts.join(",")
    }

    fn add_devices(&mut self, values: &Values, line: usize) {
        let value = |key: &str| values.get(key).map(String::as_str);
        if value("name") != Some("gpu") {
            return;
        }
        let files = value("file").and_then(|files| hostlist::len(&files.replace('/', "_")).ok());
        let count = value("count")
            .and_then(values::count)
            .or(files.map(|files| files as i64))
            .unwrap_or(1);
        let model = value("type").unwrap_or_default();
        for node in value("nodename")
            .and_then(hostlist::expand)
            .unwrap_or_default()
        {
            let devices = self.devices.entry(node).or_insert(Devices {
                first_line: line,
                by_model: IndexMap::new(),
            });
            *devices.by_model.entry(model.to_owned()).or_default() += count;
        }
    }
}

impl Devices {
    fn gres(&self) -> String {
        let item = |(model, count)| format!("gpu:{model}:{count}").replace("::", ":");
        self.by_model.iter().map(item).collect::<Vec<_>>().join(",")
    }
}

fn inherit(values: Values, defaults: &Values) -> Values {
    let mut all = defaults.clone();
    all.extend(values);
    all
}

fn nodes_of_set(set: &Values, nodes: &[Node]) -> String {
    match (set.get("nodes"), set.get("feature")) {
        (Some(listed), _) => listed.clone(),
        (None, Some(feature)) => with_feature(feature, nodes),
        (None, None) => String::new(),
    }
}

fn with_feature(feature: &str, nodes: &[Node]) -> String {
    let has_it = |node: &&Node| {
        node.features
            .as_deref()
            .unwrap_or_default()
            .split(',')
            .any(|one| one == feature)
    };
    hostlist::compress(nodes.iter().filter(has_it).map(|node| node.node.as_str()))
}

/// Fills in the sockets, cores and threads that a line leaves out, from CPUs where it is given.
fn complete_layout(node: &mut Values) {
    let count = |key: &str| {
        node.get(key)
            .and_then(|value| values::count(value))
            .filter(|&count| count > 0)
    };
    let sockets = count("sockets");
    let cores = count("corespersocket");
    let threads = count("threadspercore");
    if sockets.or(cores).or(threads).is_none() {
        return;
    }
    let threads = threads.unwrap_or(1);
    let rest = |known: i64| count("cpus").map_or(1, |cpus| (cpus / threads / known).max(1));
    let sockets = sockets.or(cores.map(rest)).unwrap_or(1);
    let cores = cores.unwrap_or_else(|| rest(sockets));
    for (key, count) in [
        ("sockets", sockets),
        ("corespersocket", cores),
        ("threadspercore", threads),
    ] {
        node.insert(key.into(), count.to_string());
    }
}
