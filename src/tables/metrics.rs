//! What is kept of an archived job's series.

use super::Table;
use super::row::row;
use crate::time::Time;

row! {
    JobMetric {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// The metric's name in the archive.
        metric: Text,
        /// Unit of the values, from the job's own data file. Empty for a plain number.
        unit: Option<Text>,
        /// Least measured sample of any node.
        min: Option<f64>,
        /// Mean of the measured samples of all nodes: a value for one node, not a job total.
        avg: Option<f64>,
        /// Greatest measured sample of any node.
        max: Option<f64>,
        /// Measured samples over those expected from all the job's nodes, from 0 to 1.
        coverage: f64,
        /// True if the job shared its nodes and the values include other jobs.
        whole_node: bool,
    }
}

pub const JOB_METRICS: Table<JobMetric> = Table::new(
    "job_metrics",
    "One row for each run and metric, over its measured node-level samples.",
);

row! {
    ScopeMetric {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// The metric's name in the archive.
        metric: Text,
        /// `hwthread`, `core`, `memoryDomain`, `socket`, `accelerator` or `node`. Never add across scopes.
        scope: Text,
        /// The node.
        host: Text,
        /// Which thread, core, domain, socket or device of the node. NULL at node scope.
        scope_id: Option<Text>,
        /// Least measured sample, in the unit of `job_metrics`.
        min: Option<f64>,
        /// Mean of the measured samples.
        avg: Option<f64>,
        /// Greatest measured sample.
        max: Option<f64>,
    }
}

pub const SCOPE_METRICS: Table<ScopeMetric> = Table::new(
    "scope_metrics",
    "One row for each run, metric and series, at the stored scopes and the coarser ones up to `node`.",
);

row! {
    Sample {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// The metric's name in the archive.
        metric: Text,
        /// As in `scope_metrics`.
        scope: Text,
        /// The node.
        host: Text,
        /// As in `scope_metrics`.
        scope_id: Option<Text>,
        /// Unit of the values.
        unit: Option<Text>,
        /// Time of the first value.
        start_time: Time,
        /// Time between values.
        timestep_s: i64,
        /// The series, with inner gaps interpolated and missing ends NULL.
        values: Vec<f64>,
        /// Positions of the interpolated values, counted from 0.
        filled: Vec<i64>,
    }
}

pub const SAMPLES: Table<Sample> =
    Table::new("samples", "One row for each run, metric and series kept.");

row! {
    EnergyProfile {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// A metric whose unit is a power.
        metric: Text,
        /// True if the sensors measured nothing but this job's resources.
        own: bool,
        /// As in `job_metrics`.
        coverage: f64,
        /// Mean power for a node, times nodes, times duration.
        total_kwh: f64,
        /// The total, split over the UTC quarter hours from the one in which the run started.
        quarter_hour_kwh: Vec<f64>,
        /// The metric's scope, if `cluster.json` declares it with `"energy": "power"`.
        declared_scope: Option<Text>,
    }
}

pub const SOURCE_ENERGY: Table<EnergyProfile> = Table::new(
    "source_energy",
    "One row for each archived run and power metric. Metrics overlap: do not add them.",
)
.at_version(2);
