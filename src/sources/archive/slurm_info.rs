//! `metaData.slurmInfo`: the text of `scontrol show job`, read as prule reads it.

use indexmap::IndexMap;

use crate::sources::slurm::values::{self, MIB, hostlist};
use crate::text::Text;

const TO_LINE_END: &[&str] = &[
    "WorkDir",
    "Command",
    "TRES",
    "ReqTRES",
    "AllocTRES",
    "StdErr",
    "StdOut",
    "StdIn",
    "Reservation",
    "Comment",
    "TresPerTask",
];

pub type Pairs = IndexMap<Text, Text>;

#[derive(Debug, Default)]
pub struct SlurmInfo {
    pub pairs: Pairs,
    /// The lines of `-d`, by host.
    pub nodes: IndexMap<Text, Pairs>,
}

fn pairs(line: &str) -> impl Iterator<Item = (Text, Text)> {
    line.split(' ')
        .filter_map(|word| word.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
}

impl SlurmInfo {
    pub fn parse(text: &str) -> Self {
        let mut info = Self::default();
        // FAU's form starts with a line break.
        for line in text
            .trim_start_matches('\n')
            .lines()
            .take_while(|line| !line.trim().is_empty())
        {
            match line.trim_start().split_once('=') {
                Some(("Nodes", _)) if line.starts_with("     ") => {
                    let shared: Pairs = pairs(line).collect();
                    for host in shared
                        .get("Nodes")
                        .and_then(|list| hostlist::expand(list))
                        .unwrap_or_default()
                    {
                        let mut own = shared.clone();
                        own.insert("Nodes".into(), host.clone());
                        info.nodes.insert(host, own);
                    }
                }
                Some(("JobId", _)) => {
                    let (ids, name) = line.split_once(" JobName=").unwrap_or((line, ""));
                    info.pairs
                        .extend(pairs(ids).chain([("JobName".into(), name.trim().into())]));
                }
                // It can hold secrets.
                Some(("SubmitLine", _)) => {}
                Some((key, rest)) if TO_LINE_END.contains(&key) => {
                    info.pairs.insert(key.into(), rest.into());
                }
                _ if line.starts_with(' ') => info.pairs.extend(pairs(line)),
                _ => {}
            }
        }
        info
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.get(key).map(Text::as_str)
    }

    /// `None` also for a word such as `(null)`.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).filter(|value| !values::is_absent(value))
    }

    pub fn of_host(&self, host: &str, key: &str) -> Option<&str> {
        self.nodes.get(host)?.get(key).map(Text::as_str)
    }

    /// Bytes allocated on a host. 0 is Slurm's word for the whole node, whose size is not known here.
    pub fn memory(&self, host: &str, threads: Option<usize>, accelerators: usize) -> Option<i64> {
        let bytes = |size: &str, count: usize| values::size(size, MIB)?.checked_mul(count as i64);
        let of_every_node = self.get("MinMemoryNode").filter(|_| self.nodes.is_empty());
        let total = if let Some(size) = self.of_host(host, "Mem").or(of_every_node) {
            bytes(size, 1)
        } else if let Some(size) = self.get("MinMemoryCPU") {
            bytes(size, threads?)
        } else {
            bytes(self.get("MinMemoryGPU")?, accelerators)
        };
        total.filter(|&bytes| bytes > 0)
    }

    /// Bytes in the job's TRES, over all nodes.
    pub fn total_memory(&self) -> Option<i64> {
        ["AllocTRES", "TRES_alloc", "TRES", "ReqTRES", "TRES_req"]
            .into_iter()
            .find_map(|key| values::tres(self.get(key)?.trim())?.memory_bytes)
    }
}
