//! The hardware tables, as a page, as fragments for a documentation site, and as JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Page, clusters_in};
use crate::config::{Gpu, Settings};
use crate::report::document::{Block, Document, Table};
use crate::report::numbers::{Numbers, Unit};
use crate::report::render::{escape, markdown};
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
    all.extend(
        node.gpus
            .filter(|&count| count > 0 && all.is_empty())
            .map(|count| (UNTYPED, count)),
    );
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
    let ladder = ["AVX512", "AVX2", "AVX"];
    let rung = |feature: &str| {
        ladder
            .iter()
            .position(|name| name.eq_ignore_ascii_case(feature))
    };
    let best = all.iter().filter_map(|feature| rung(feature)).min();
    all.iter()
        .filter(|feature| rung(feature).is_none_or(|rung| Some(rung) == best))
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
        let own = words(kind);
        let is_within = |name: &&String| words(name).iter().all(|word| own.contains(word));
        let known = self.catalogue.get(kind).or_else(|| {
            self.catalogue
                .keys()
                .filter(is_within)
                .max_by_key(|name| name.len())
                .map(|name| &self.catalogue[name])
        });
        let stated = own.iter().rev().find_map(|word| {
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
        with_gpus: bool,
        grouped: bool,
    ) -> Data {
        let mut rows = IndexMap::<_, Vec<&str>>::new();
        for (index, node) in nodes.enumerate() {
            let cards = gpus(node)
                .iter()
                .map(|(kind, count)| format!("{kind} x {count}"))
                .collect::<Vec<_>>()
                .join(", ");
            let cores = match (node.cores, node.cpus) {
                (Some(cores), Some(threads)) if threads != cores => {
                    Some(format!("{cores} ({threads} threads)"))
                }
                (cores, threads) => cores.or(threads).map(|count| count.to_string()),
            };
            let what = if with_gpus {
                Some(cards)
            } else {
                node.cpu_model.as_deref().map(processor)
            };
            let name = if grouped {
                &node.node
            } else {
                node.hostname.as_ref().unwrap_or(&node.node)
            };
            rows.entry((
                what,
                cores,
                memory_gib(node).map(|gib| format!("{gib} GB")),
                features(node),
                (!grouped).then_some(index),
            ))
            .or_default()
            .push(name);
        }
        let rows = rows
            .into_iter()
            .map(|((what, cores, memory, features, _), names)| {
                data![
                    hostlist::compress(names),
                    what.as_deref(),
                    cores.as_deref(),
                    memory.as_deref(),
                    features
                ]
            });
        let columns = [
            "Server Name",
            if with_gpus { "GPUs" } else { "CPU Model" },
            "CPU Cores",
            "RAM",
            "Features",
        ]
        .map(|name| (name, Unit::Text));
        Data::new("", &columns, rows).top(if grouped {
            MOST_SINGLE_NODES
        } else {
            usize::MAX
        })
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
        let grouped = self.nodes.len() > MOST_SINGLE_NODES;
        let tables = |page: &Page, nodes: Vec<&Node>| -> Vec<Block> {
            let (with, without): (Vec<&Node>, Vec<&Node>) =
                nodes.into_iter().partition(|node| node.gpus > Some(0));
            let both = [(without, false), (with, true)]
                .into_iter()
                .filter(|(nodes, _)| !nodes.is_empty());
            both.map(|(nodes, with_gpus)| {
                page.table(&Self::node_table(nodes.into_iter(), with_gpus, grouped))
            })
            .collect()
        };
        for partition in &self.partitions {
            let blocks = [Block::text(sentence(partition))]
                .into_iter()
                .chain(tables(&page, self.members(partition).collect()))
                .collect();
            page.document.section(
                "partition",
                &crate::report::shown(&format!("Partition {}", self.name(partition))),
                "",
                blocks,
            );
        }
        let others = tables(
            &page,
            self.nodes
                .iter()
                .filter(|node| node.partitions.as_ref().is_none_or(Vec::is_empty))
                .collect(),
        );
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
                table(Self::node_table(self.members(partition), false, false)),
            ));
            if self.members(partition).any(|node| node.gpus > Some(0)) {
                all.push((
                    format!("partition-{name}-gpu"),
                    table(Self::node_table(self.members(partition), true, false)),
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
            let ((quantity, nodes), card) = (
                types.get(kind).cloned().unwrap_or_default(),
                self.card(kind),
            );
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
