//! The names that a job gives to rules, by which a misspelt one is recognised.

/// The inputs that are neither a metric nor a parameter.
pub const NAMES: [&str; 10] = [
    "job",
    "numthreads",
    "required_metrics_min_samples",
    "sockets_per_node",
    "cores_per_socket",
    "threads_per_core",
    "cores_per_node",
    "flop_rate_scalar",
    "flop_rate_simd",
    "memory_bandwidth",
];

/// The usual fields. A `meta.json` can have others.
pub const JOB_FIELDS: [&str; 29] = [
    "jobId",
    "user",
    "project",
    "cluster",
    "subCluster",
    "partition",
    "arrayJobId",
    "numNodes",
    "numHwthreads",
    "numAcc",
    "exclusive",
    "shared",
    "smt",
    "jobState",
    "submitTime",
    "startTime",
    "duration",
    "walltime",
    "monitoringStatus",
    "energy",
    "slurminfo",
    "allocated_memory",
    "requestedMemory",
    "cpu_time",
    "peak_memory",
    "total_memory",
    "first_node_only",
    "gpu_use",
    "gpu_use_is_peak",
];

pub const THREAD_FIELDS: [&str; 8] = [
    "job",
    "node",
    "nodes",
    "socket",
    "memoryDomain",
    "core",
    "die",
    "accelerator",
];
