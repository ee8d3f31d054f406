//! The hardware tables, as a page, as fragments for a documentation site, and as JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::page::Page;
use super::words::clusters_in;
use crate::config::{Gpu, Settings};
use crate::report::document::{Block, Document, Table};
use crate::report::numbers::{Numbers, Unit};
use crate::report::render::{escape, markdown};
use crate::report::shown;
use crate::report::table::{Data, data};
use crate::sources::slurm::values::{self, GIB, hostlist};
use crate::tables::{Node, Partition};
use crate::text::{self, counted, path_safe};
use crate::time::{DAY, HOUR};

/// A node that the dumps of this long have not listed is left out.
const RETIRED_AFTER: i64 = 90 * crate::time::DAY;
const CATALOGUE: &str = include_str!("../../../pipelines/gpus.toml");
const UNTYPED: &str = "untyped";
/// With more nodes than this, alike nodes share a row.
const MOST_SINGLE_NODES: usize = 100;

pub struct Hardware {
    nodes: Vec<Node>,
    partitions: Vec<Partition>,
    catalogue: IndexMap<String, Gpu>,
    site: BTreeMap<String, Value>,
}

/// Which of a node's processors a table names.
#[derive(Clone, Copy)]
enum Processors {
    Cpus,
    Gpus,
}

#[derive(Clone, Copy)]
enum Rows {
    OfEachNode,
    OfAlikeNodes,
}

/// A node's cells beside its name.
#[derive(PartialEq, Eq, Hash)]
struct Description {
    processors: Option<String>,
    cores: Option<String>,
    memory: Option<String>,
    features: String,
}

impl Description {
    fn of(node: &Node, processors: Processors) -> Self {
        let cards: Vec<String> = gpus(node)
            .iter()
            .map(|(kind, count)| format!("{kind} x {count}"))
            .collect();
        Self {
            processors: match processors {
                Processors::Gpus => Some(cards.join(", ")),
                Processors::Cpus => node.cpu_model.as_deref().map(processor),
            },
            cores: match (node.cores, node.cpus) {
                (Some(cores), Some(threads)) if threads != cores => {
                    Some(format!("{cores} ({threads} threads)"))
                }
                (cores, threads) => cores.or(threads).map(|count| count.to_string()),
            },
            memory: memory_gib(node).map(|gib| format!("{gib} GB")),
            features: features(node),
        }
    }
}

fn gpus(node: &Node) -> IndexMap<&str, i64> {
    let mut all = IndexMap::new();
    for gpus in node
        .gres
        .as_deref()
        .and_then(values::gres)
        .unwrap_or_default()
    {
        *all.entry(gpus.model.unwrap_or(UNTYPED)).or_default() += gpus.count;
    }
    if all.is_empty()
        && let Some(count @ 1..) = node.gpus
    {
        all.insert(UNTYPED, count);
    }
    all
}

/// What jobs can ask for.
fn memory_gib(node: &Node) -> Option<i64> {
    Some((node.memory_bytes? - node.reserved_memory_bytes.unwrap_or(0)) / GIB)
}

fn processor(model: &str) -> String {
    let model = model
        .split(" @ ")
        .next()
        .unwrap_or(model)
        .replace("(R)", "")
        .replace("(TM)", "");
    let words = model
        .split_whitespace()
        .filter(|word| !matches!(*word, "CPU" | "Processor") && !word.ends_with("-Core"));
    words.collect::<Vec<_>>().join(" ")
}

/// Of the AVX features only the highest is shown.
fn features(node: &Node) -> String {
    let all: Vec<&str> = node
        .features
        .as_deref()
        .unwrap_or_default()
        .split(',')
        .collect();
    let best_first = ["AVX512", "AVX2", "AVX"];
    let rank = |feature: &str| {
        best_first
            .iter()
            .position(|name| name.eq_ignore_ascii_case(feature))
    };
    let best = all.iter().filter_map(|feature| rank(feature)).min();
    all.iter()
        .filter(|feature| rank(feature).is_none_or(|rank| Some(rank) == best))
        .copied()
        .collect::<Vec<_>>()
        .join(", ")
}

fn sentence(partition: &Partition) -> String {
    let limit = match (partition.max_time_s, partition.unlimited) {
        (Some(seconds), _) => {
            let parts = [
                (seconds / DAY, "day"),
                (seconds % DAY / HOUR, "hour"),
                (seconds % HOUR / 60, "minute"),
                (seconds % 60, "second"),
            ];
            let parts: Vec<String> = parts
                .into_iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, unit)| counted(count as usize, unit))
                .collect();
            format!("have a max runtime of {}", parts.join(" "))
        }
        (None, Some(true)) => "have an unlimited runtime".into(),
        (None, _) => {
            return "The dumps do not give this partition's limits; those of scontrol show partition or slurm.conf do."
                .into();
        }
    };
    // FORCE alone lets jobs share CPUs. They take turns only under gang scheduling.
    let has = |setting: &Option<text::Text>, word| {
        setting
            .as_ref()
            .is_some_and(|setting| setting.contains(word))
    };
    let slicing = match (
        has(&partition.over_subscribe, "FORCE"),
        has(&partition.preempt_mode, "GANG"),
    ) {
        _ if partition.over_subscribe.is_none() => "",
        (true, true) => ", and time slicing is enabled",
        (true, false) => ", and time slicing is disabled, though jobs can share CPUs",
        (false, _) => ", and time slicing is disabled",
    };
    format!("Jobs on this partition {limit}{slicing}.")
}

impl Hardware {
    pub fn new(
        mut nodes: Vec<Node>,
        partitions: Vec<Partition>,
        settings: &Settings,
    ) -> Result<Self> {
        let mut newest = BTreeMap::new();
        for (cluster, time) in nodes
            .iter()
            .filter_map(|node| Some((node.cluster.clone(), node.last_seen_time?.0)))
        {
            newest
                .entry(cluster)
                .and_modify(|newest| *newest = time.max(*newest))
                .or_insert(time);
        }
        nodes.retain(|node| {
            node.last_seen_time
                .is_none_or(|time| newest[&node.cluster] - time.0 < RETIRED_AFTER)
        });
        let mut catalogue: IndexMap<String, Gpu> = text::parse_toml("gpus.toml", CATALOGUE)?;
        catalogue.extend(settings.gpus.clone());
        Ok(Self {
            nodes,
            partitions,
            catalogue,
            site: settings.site.clone(),
        })
    }

    /// Sites spell one card in many ways, so the longest known name within the type stands in for an exact one.
    fn card(&self, kind: &str) -> Gpu {
        let words = |name: &str| {
            name.to_lowercase()
                .split(['_', '-', ' '])
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let of_kind = words(kind);
        let is_within = |name: &&String| words(name).iter().all(|word| of_kind.contains(word));
        let known = self.catalogue.get(kind).or_else(|| {
            self.catalogue
                .keys()
                .filter(is_within)
                .max_by_key(|name| name.len())
                .map(|name| &self.catalogue[name])
        });
        let stated = of_kind.iter().rev().find_map(|word| {
            word.rsplit('.')
                .next()?
                .trim_end_matches('b')
                .strip_suffix('g')?
                .parse::<u32>()
                .ok()
        });
        let ram = stated
            .filter(|_| !self.catalogue.contains_key(kind))
            .map(|gb| format!("{gb}GB"));
        Gpu {
            ram: ram.or(known.and_then(|card| card.ram.clone())),
            cc: known.and_then(|card| card.cc.clone()),
        }
    }

    fn members<'a>(&'a self, partition: &'a Partition) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(|node| {
            node.cluster == partition.cluster
                && node
                    .partitions
                    .iter()
                    .flatten()
                    .any(|name| *name == partition.partition)
        })
    }

    /// Each type's count and nodes.
    fn gpu_types(&self) -> BTreeMap<&str, (i64, Vec<&str>)> {
        let mut types = BTreeMap::<&str, (i64, Vec<&str>)>::new();
        for (node, (kind, count)) in self
            .nodes
            .iter()
            .flat_map(|node| gpus(node).into_iter().map(move |gpus| (node, gpus)))
        {
            let (all, nodes) = types.entry(kind).or_default();
            *all += count;
            nodes.push(&node.node);
        }
        types
    }

    fn gpu_table(&self) -> Data {
        let rows = self.gpu_types().into_iter().map(|(kind, (count, _))| {
            data![
                kind,
                self.card(kind).ram.as_deref(),
                self.card(kind).cc.as_deref(),
                count as f64
            ]
        });
        Data::new(
            "",
            &[
                ("GPU Type", Unit::Text),
                ("RAM", Unit::Text),
                ("Compute Capability", Unit::Text),
                ("Quantity", Unit::Count),
            ],
            rows,
        )
        .top(usize::MAX)
    }

    fn node_table<'a>(
        nodes: impl Iterator<Item = &'a Node>,
        processors: Processors,
        rows: Rows,
    ) -> Data {
        let mut groups = IndexMap::<_, Vec<&str>>::new();
        for (index, node) in nodes.enumerate() {
            let description = Description::of(node, processors);
            match rows {
                Rows::OfAlikeNodes => groups
                    .entry((description, None))
                    .or_default()
                    .push(&node.node),
                Rows::OfEachNode => {
                    let name = node.hostname.as_ref().unwrap_or(&node.node);
                    groups.insert((description, Some(index)), vec![name]);
                }
            }
        }
        let row = |((node, _), names): ((Description, _), Vec<&str>)| {
            data![
                hostlist::compress(names),
                node.processors.as_deref(),
                node.cores.as_deref(),
                node.memory.as_deref(),
                node.features
            ]
        };
        let heading = match processors {
            Processors::Cpus => "CPU Model",
            Processors::Gpus => "GPUs",
        };
        let columns =
            ["Server Name", heading, "CPU Cores", "RAM", "Features"].map(|name| (name, Unit::Text));
        let limit = match rows {
            Rows::OfAlikeNodes => MOST_SINGLE_NODES,
            Rows::OfEachNode => usize::MAX,
        };
        Data::new("", &columns, groups.into_iter().map(row)).top(limit)
    }

    /// One table for the nodes without GPUs, and one for those with them.
    fn node_tables<'a>(&self, nodes: impl Iterator<Item = &'a Node>, page: &Page) -> Vec<Block> {
        let rows = if self.nodes.len() > MOST_SINGLE_NODES {
            Rows::OfAlikeNodes
        } else {
            Rows::OfEachNode
        };
        let (with_gpus, without): (Vec<&Node>, Vec<&Node>) =
            nodes.partition(|node| node.gpus > Some(0));
        let mut tables = Vec::new();
        if !without.is_empty() {
            tables.push(page.table(&Self::node_table(
                without.into_iter(),
                Processors::Cpus,
                rows,
            )));
        }
        if !with_gpus.is_empty() {
            tables.push(page.table(&Self::node_table(
                with_gpus.into_iter(),
                Processors::Gpus,
                rows,
            )));
        }
        tables
    }

    fn name(&self, partition: &Partition) -> String {
        let is_alone = self
            .partitions
            .iter()
            .all(|other| other.cluster == partition.cluster);
        if is_alone {
            partition.partition.to_string()
        } else {
            format!("{} {}", partition.cluster, partition.partition)
        }
    }

    fn site_values(&self) -> impl Iterator<Item = (&String, String)> {
        self.site.iter().map(|(key, value)| {
            (
                key,
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            )
        })
    }

    pub(in crate::report) fn document(&self, mut page: Page) -> Document {
        page.head(
            "Hardware",
            "Nodes and partitions",
            [
                clusters_in(self.nodes.iter().map(|node| &node.cluster)),
                counted(self.nodes.len(), "node"),
            ],
        );
        if self.nodes.is_empty() {
            page.document.overview.push(Block::hint("No input describes a node. Add a dump of `sinfo -N`, `scontrol show node` or `slurm.conf`; `sledger collect` saves them."));
        }
        for partition in &self.partitions {
            let title = shown(&format!("Partition {}", self.name(partition)));
            let mut blocks = vec![Block::text(sentence(partition))];
            blocks.extend(self.node_tables(self.members(partition), &page));
            page.document.section("partition", &title, "", blocks);
        }
        let has_no_partition = |node: &&Node| node.partitions.as_ref().is_none_or(Vec::is_empty);
        let others = self.node_tables(self.nodes.iter().filter(has_no_partition), &page);
        if !others.is_empty() {
            page.document
                .section("others", "Nodes without a known partition", "", others);
        }
        if !self.gpu_types().is_empty() {
            let table = page.table(&self.gpu_table());
            page.document.section(
                "gpus",
                "GPU types",
                "A MIG slice counts as one GPU. `[gpus]` in the pipeline file describes further cards.",
                vec![table],
            );
        }
        if !self.site.is_empty() {
            page.document.section(
                "site",
                "Site values",
                "",
                vec![Block::Facts {
                    facts: self
                        .site_values()
                        .map(|(key, value)| (key.clone(), value))
                        .collect(),
                }],
            );
        }
        page.document
    }

    pub fn markdown(&self, site: &crate::config::Site) -> String {
        markdown::markdown(&self.document(Page::new(site, "")))
    }

    /// File names and contents, each as Markdown and as HTML.
    pub fn fragments(&self) -> Vec<(String, String)> {
        let table = |data: Data| {
            let table = data.shown(&Numbers::default());
            [markdown::table(&table), html_table(&table)]
        };
        let words = |text: &str| [markdown::escape(text) + "\n", escape(text) + "\n"];
        let mut all = vec![("gpu-types".to_owned(), table(self.gpu_table()))];
        for partition in &self.partitions {
            let name = path_safe(&self.name(partition).replace(' ', "-"));
            all.push((
                format!("partition-{name}-info"),
                words(&sentence(partition)),
            ));
            all.push((
                format!("partition-{name}-cpu"),
                table(Self::node_table(
                    self.members(partition),
                    Processors::Cpus,
                    Rows::OfEachNode,
                )),
            ));
            if self.members(partition).any(|node| node.gpus > Some(0)) {
                all.push((
                    format!("partition-{name}-gpu"),
                    table(Self::node_table(
                        self.members(partition),
                        Processors::Gpus,
                        Rows::OfEachNode,
                    )),
                ));
            }
        }
        all.extend(
            self.site_values()
                .map(|(key, value)| (format!("site-{}", path_safe(key)), words(&value))),
        );
        all.into_iter()
            .flat_map(|(name, [markdown, html])| {
                [
                    (format!("{name}.md"), markdown),
                    (format!("{name}.html"), html),
                ]
            })
            .collect()
    }

    pub fn json(&self) -> Value {
        let types = self.gpu_types();
        let info = |kind: &str| {
            let (quantity, nodes) = types.get(kind).cloned().unwrap_or_default();
            let card = self.card(kind);
            (
                kind.to_owned(),
                json!({ "ram": card.ram, "cc": card.cc, "quantity": quantity, "nodelist": nodes }),
            )
        };
        let gpu_info: serde_json::Map<_, _> = self
            .catalogue
            .keys()
            .map(String::as_str)
            .chain(types.keys().copied())
            .map(info)
            .collect();
        let limits = |partition: &Partition| {
            let most =
                |amount: fn(&Node) -> Option<i64>| self.members(partition).filter_map(amount).max();
            (
                self.name(partition),
                json!({ "max_ram": most(memory_gib), "max_cores": most(|node| node.cores.or(node.cpus)) }),
            )
        };
        let partition_info: serde_json::Map<_, _> = self
            .partitions
            .iter()
            .filter(|partition| self.members(partition).next().is_some())
            .map(limits)
            .collect();
        let names: Vec<&String> = gpu_info
            .keys()
            .filter(|kind| types.contains_key(kind.as_str()))
            .collect();
        json!({ "gpu_names": names, "gpu_info": gpu_info, "partition_info": partition_info, "site": self.site })
    }
}

fn html_table(table: &Table) -> String {
    let header: String = table
        .headings
        .iter()
        .map(|heading| format!("<th>{}</th>", escape(&heading.name)))
        .collect();
    let row = |cells: &Vec<crate::report::document::Cell>| {
        format!(
            "<tr>{}</tr>\n",
            cells
                .iter()
                .map(|cell| format!("<td>{}</td>", escape(&cell.text)))
                .collect::<String>()
        )
    };
    format!(
        "<table class=\"docutils\">\n<thead><tr>{header}</tr></thead>\n<tbody>\n{}</tbody>\n</table>\n",
        table.rows.iter().map(row).collect::<String>()
    )
}
