//! The simulated centre's hardware and people. `pipeline.toml` beside this file describes the same nodes.

pub const ZONE: &str = "Europe/Berlin";
pub const CLUSTERS: [&str; 2] = ["alder", "birch"];
pub const CORES: usize = 32;
/// Nodes are handed out in quarters: eight cores, a quarter of the memory, and on a GPU node one GPU.
pub const SLOTS: usize = 4;
pub const SLOT_CORES: usize = CORES / SLOTS;
pub const MEMORY_GIB: usize = 256;

pub struct Partition {
    pub cluster: &'static str,
    pub name: &'static str,
    pub prefix: &'static str,
    pub nodes: usize,
    pub exclusive: bool,
    pub has_gpus: bool,
    pub idle_watts: f64,
    pub busy_watts: f64,
    /// Its share of the jobs.
    pub weight: f64,
}

pub const PARTITIONS: [Partition; 3] = [
    Partition {
        cluster: "alder",
        name: "batch",
        prefix: "cn",
        nodes: 14,
        exclusive: true,
        has_gpus: false,
        idle_watts: 160.0,
        busy_watts: 520.0,
        weight: 0.42,
    },
    Partition {
        cluster: "alder",
        name: "shared",
        prefix: "sn",
        nodes: 2,
        exclusive: false,
        has_gpus: false,
        idle_watts: 160.0,
        busy_watts: 520.0,
        weight: 0.26,
    },
    Partition {
        cluster: "birch",
        name: "gpu",
        prefix: "gn",
        nodes: 6,
        exclusive: false,
        has_gpus: true,
        idle_watts: 420.0,
        busy_watts: 1900.0,
        weight: 0.32,
    },
];

impl Partition {
    pub fn host(&self, node: usize) -> String {
        format!("{}{:02}", self.prefix, node + 1)
    }

    pub fn host_list(&self) -> String {
        format!("{}[01-{:02}]", self.prefix, self.nodes)
    }
}

/// Partition, node, the first day before the end, the days that it lasts, and why.
pub const OUTAGES: [(usize, usize, i32, i32, &str); 3] = [
    (0, 6, 3, 3, "memory errors in DIMM B2"),
    (2, 2, 48, 4, "GPU 1 fell off the bus"),
    (0, 11, 70, 2, "fan replaced"),
];

/// Login, account and the name of their jobs.
pub const USERS: [(&str, &str, &str); 12] = [
    ("u101", "climate", "ocean-spinup"),
    ("u102", "materials", "relax"),
    ("u103", "vision", "train"),
    ("u104", "climate", "ensemble"),
    ("u105", "genomics", "align"),
    ("u106", "fluids", "channel-les"),
    ("u107", "materials", "phonons"),
    ("u108", "astro", "nbody"),
    ("u109", "vision", "finetune"),
    ("u110", "chemistry", "md-run"),
    ("u111", "genomics", "assemble"),
    ("u112", "teaching", "exercise"),
];

/// What is wrong with a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    None,
    IdleCpu,
    IdleGpu,
    IdleNodes,
    Oversubscribed,
    MemoryLeak,
    Hang,
}
