//! The nodes that share a power model: those of one `[[cluster.hardware]]` table and one size.

use crate::stages::account::Hardware;
use crate::stages::account::hardware::Spec;
use crate::text::counted;

/// Nodes of one make report slightly different memory.
const MEMORY_STEP_GIB: f64 = 16.0;
/// The bits of each field in a key, in their order.
const KEY_BITS: [u32; 5] = [9, 14, 14, 10, 16];

/// A size of 0 is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeType {
    /// Which of the cluster's hardware tables, counted from 1.
    table: u32,
    pub cpus: u32,
    pub cores: u32,
    /// A MIG slice is counted in these.
    gpu_sevenths: u32,
    pub memory_gib: u32,
}

impl NodeType {
    pub fn of(spec: &Spec) -> Self {
        let whole = |amount: Option<f64>| amount.unwrap_or(0.0).round() as u32;
        let memory_gib = spec
            .memory_gb
            .or_else(|| Some(spec.memory_gb_per_cpu? * spec.cpus?));
        let in_steps = |gib: f64| {
            if gib < MEMORY_STEP_GIB {
                gib
            } else {
                (gib / MEMORY_STEP_GIB).round() * MEMORY_STEP_GIB
            }
        };
        let fields = [
            spec.kind.map_or(0, |kind| kind as u32 + 1),
            whole(spec.cpus),
            whole(spec.cores.or(spec.cpus)).min(whole(spec.cpus)),
            whole(spec.gpu_cards.map(|cards| cards * 7.0)),
            whole(memory_gib.map(in_steps)),
        ];
        Self::with(std::array::from_fn(|at| {
            fields[at].min((1 << KEY_BITS[at]) - 1)
        }))
    }

    fn with([table, cpus, cores, gpu_sevenths, memory_gib]: [u32; 5]) -> Self {
        Self {
            table,
            cpus,
            cores,
            gpu_sevenths,
            memory_gib,
        }
    }

    /// How the lake's tables hold it.
    pub fn key(self) -> i64 {
        let fields = [
            self.table,
            self.cpus,
            self.cores,
            self.gpu_sevenths,
            self.memory_gib,
        ];
        fields
            .into_iter()
            .zip(KEY_BITS)
            .fold(0, |key, (field, bits)| key << bits | i64::from(field))
    }

    pub fn from_key(key: i64) -> Self {
        let field = |at: usize| {
            (key >> KEY_BITS[at + 1..].iter().sum::<u32>()) as u32 & ((1 << KEY_BITS[at]) - 1)
        };
        Self::with(std::array::from_fn(field))
    }

    pub fn hardware(self, all: &[Hardware]) -> Option<&Hardware> {
        all.get((self.table as usize).checked_sub(1)?)
    }

    pub fn gpu_cards(self) -> f64 {
        f64::from(self.gpu_sevenths) / 7.0
    }

    /// As in `gpu01: 64 CPUs, 4 GPUs, 512 GiB`.
    pub fn name(self, all: &[Hardware]) -> String {
        let mut sizes = Vec::new();
        if self.cpus > 0 {
            sizes.push(counted(self.cpus as usize, "CPU"));
        }
        if self.cores < self.cpus {
            sizes.push(counted(self.cores as usize, "core"));
        }
        if self.gpu_sevenths > 0 {
            sizes.push(counted(self.gpu_cards().ceil() as usize, "GPU"));
        }
        if self.memory_gib > 0 {
            sizes.push(format!("{} GiB", self.memory_gib));
        }
        let size = if sizes.is_empty() {
            "size not known".into()
        } else {
            sizes.join(", ")
        };
        match self.hardware(all) {
            Some(
                hardware @ Hardware {
                    valid_from: Some(day),
                    ..
                },
            ) => format!("{} from {day}: {size}", hardware.name()),
            Some(hardware) => format!("{}: {size}", hardware.name()),
            None => size,
        }
    }
}
