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

pub static PARTITIONS: [Partition; 3] = [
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
    pub fn of_cluster(cluster: &str) -> impl Iterator<Item = &'static Self> {
        PARTITIONS
            .iter()
            .filter(move |partition| partition.cluster == cluster)
    }

    pub fn host(&self, node: usize) -> String {
        format!("{}{:02}", self.prefix, node + 1)
    }

    pub fn host_list(&self) -> String {
        format!("{}[01-{:02}]", self.prefix, self.nodes)
    }
}

/// Some days on which a node is down.
pub struct Outage {
    pub partition: &'static str,
    pub node: usize,
    /// How long before the end of the simulated time it begins.
    pub days_before_end: i32,
    pub days: i32,
    pub reason: &'static str,
}

pub static OUTAGES: [Outage; 3] = [
    Outage {
        partition: "batch",
        node: 6,
        days_before_end: 3,
        days: 3,
        reason: "memory errors in DIMM B2",
    },
    Outage {
        partition: "gpu",
        node: 2,
        days_before_end: 48,
        days: 4,
        reason: "GPU 1 fell off the bus",
    },
    Outage {
        partition: "batch",
        node: 11,
        days_before_end: 70,
        days: 2,
        reason: "fan replaced",
    },
];

#[derive(Clone, Copy)]
pub struct User {
    pub login: &'static str,
    pub account: &'static str,
    pub job_name: &'static str,
}

impl User {
    const fn new(login: &'static str, account: &'static str, job_name: &'static str) -> Self {
        Self {
            login,
            account,
            job_name,
        }
    }
}

pub const USERS: [User; 12] = [
    User::new("u101", "climate", "ocean-spinup"),
    User::new("u102", "materials", "relax"),
    User::new("u103", "vision", "pytorch-train"),
    User::new("u104", "climate", "wrf-ensemble"),
    User::new("u105", "genomics", "align"),
    User::new("u106", "fluids", "openfoam-les"),
    User::new("u107", "materials", "vasp-phonons"),
    User::new("u108", "astro", "nbody"),
    User::new("u109", "vision", "pytorch-finetune"),
    User::new("u110", "chemistry", "gromacs-md"),
    User::new("u111", "genomics", "blast-search"),
    User::new("u112", "teaching", "exercise"),
];

/// Each department, with the accounts below it.
pub const DEPARTMENTS: [(&str, &[&str]); 4] = [
    ("earth", &["climate", "fluids"]),
    ("matter", &["astro", "chemistry", "materials"]),
    ("life", &["genomics"]),
    ("informatics", &["teaching", "vision"]),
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

pub struct Shape {
    pub jobs: usize,
    pub seed: u64,
    pub archived: usize,
    pub days: i32,
    pub per_core: bool,
}
