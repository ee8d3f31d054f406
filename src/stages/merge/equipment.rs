//! What the merge needs of the machine on one day: the GPUs of its nodes, and the time limits of its partitions.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::sources::slurm::values;
use crate::text::{self, Text};

#[derive(Default)]
pub struct Equipment {
    gpus: BTreeMap<Text, NodeGpus>,
    /// Those with a node whose GPUs Slurm does not record.
    untracked_partitions: BTreeSet<Text>,
    time_limits_s: BTreeMap<Text, i64>,
    pub fingerprint: u64,
}

#[derive(Serialize)]
pub struct NodeGpus {
    /// Their type, if all have the same.
    pub model: Option<Text>,
    /// Whole cards, of which a MIG slice is a part.
    pub cards: f64,
    pub shards: Option<i64>,
    pub mps: Option<i64>,
    pub is_untracked: bool,
}

impl Equipment {
    pub fn new<'n>(
        nodes: impl Iterator<Item = (&'n Text, &'n NodeSize)>,
        time_limits_s: BTreeMap<Text, i64>,
    ) -> Self {
        let mut gpus = BTreeMap::new();
        let mut untracked_partitions = BTreeSet::new();
        for (name, size) in nodes {
            let Some(of_node) = NodeGpus::of(size) else {
                continue;
            };
            if of_node.is_untracked {
                untracked_partitions.extend(size.partitions.iter().flatten().cloned());
            }
            gpus.insert(name.clone(), of_node);
        }
        let fingerprint = text::fingerprint_of(&(&gpus, &untracked_partitions, &time_limits_s));
        Self {
            gpus,
            untracked_partitions,
            time_limits_s,
            fingerprint,
        }
    }

    /// `None` if the node has none, or is not known.
    pub fn gpus_of(&self, host: &str) -> Option<&NodeGpus> {
        self.gpus.get(host)
    }

    pub fn has_untracked_gpus_in(&self, partition: &str) -> bool {
        self.untracked_partitions.contains(partition)
    }

    pub fn time_limit_s(&self, partition: &str) -> Option<i64> {
        self.time_limits_s.get(partition).copied()
    }
}

impl NodeGpus {
    fn of(size: &NodeSize) -> Option<Self> {
        let listed = values::gres(size.gres.as_deref()?)?;
        let first_model = listed.first()?.model;
        let cards_of =
            |gpus: &values::Gpus| gpus.count as f64 * gpus.model.map_or(1.0, values::card_share);
        Some(Self {
            model: first_model
                .filter(|_| listed.iter().all(|gpus| gpus.model == first_model))
                .map(Text::from),
            cards: listed.iter().map(cards_of).sum(),
            shards: size.gpu_shards,
            mps: size.gpu_mps,
            is_untracked: size.gpus_tracked == Some(false),
        })
    }
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct NodeSize<P = Vec<Text>, T = Text> {
    pub cpus: Option<i64>,
    pub gpus: Option<i64>,
    pub memory_bytes: Option<i64>,
    pub partitions: Option<P>,
    pub reserved_cpus: Option<i64>,
    pub cores: Option<i64>,
    pub gres: Option<T>,
    pub gpu_shards: Option<i64>,
    pub gpu_mps: Option<i64>,
    pub gpus_tracked: Option<bool>,
}
