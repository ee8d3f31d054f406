//! What a run that only Slurm saw offers to rules.

use super::archived::{bytes_by_node, thread_total};
use super::names::{JOB_FIELDS, NAMES};
use super::scope::Inputs;
use crate::expr::{Array, Dialect, Number, Unit, Value};
use crate::tables::{GpuUseSource, Job};
use crate::text::Text;

pub struct Accounted<'a> {
    pub run: &'a Job<&'a str>,
    /// The hardware can show this where Slurm's record does not.
    pub has_whole_nodes: bool,
}

impl Accounted<'_> {
    fn exclusive(&self) -> Option<bool> {
        if self.has_whole_nodes {
            Some(true)
        } else {
            self.run.exclusive
        }
    }

    /// Accounting has only totals, which are shared evenly.
    fn by_node(&self, total: Option<i64>) -> Option<Vec<f64>> {
        let nodes = self
            .run
            .nodes
            .filter(|nodes| (1..=1_000_000).contains(nodes))?;
        Some(vec![total? as f64 / nodes as f64; nodes as usize])
    }

    fn job_field(&self, name: &str, dialect: Dialect) -> Option<Value> {
        let run = self.run;
        let text = |text: Option<&str>| text.map(|text| Value::Str(text.into()));
        let bytes =
            |bytes: Option<i64>| bytes.map(|bytes| Value::Quantity(Number::Int(bytes), Unit::BYTE));
        match name {
            "duration" => run.elapsed_s.map(if dialect == Dialect::Tagger {
                Value::Int
            } else {
                Value::seconds
            }),
            "jobState" => run.state.map(Text::from).map(|mut state| {
                state.make_ascii_lowercase();
                Value::Str(state)
            }),
            "walltime" => run.time_limit_s.map(Value::seconds),
            "cpu_time" => run
                .cpu_used_s
                .map(|seconds| Value::Quantity(Number::Float(seconds), Unit::SECOND)),
            "peak_memory" => bytes(run.peak_memory_bytes),
            "total_memory" => bytes(run.memory_bytes),
            "first_node_only" => Some(run.first_node_only.into()),
            "gpu_use" => match run.gpu_use_source()? {
                GpuUseSource::Archive => None,
                _ => run.gpu_utilisation.map(Value::Float),
            },
            "gpu_use_is_peak" => Some((run.gpu_use_source()? == GpuUseSource::Gpuutil).into()),
            "numNodes" => run.nodes.map(Value::Int),
            "numHwthreads" | "numCores" => run.cpus.map(Value::Int),
            "numAcc" => run.gpus.map(Value::Int),
            "exclusive" => self
                .exclusive()
                .map(|exclusive| Value::Int(exclusive.into())),
            "shared" => self
                .exclusive()
                .map(|exclusive| if exclusive { "none" } else { "multi_user" }.into()),
            "jobId" => Some(
                run.job_id
                    .map_or_else(|| Value::Str(run.slurm_id.into()), Value::Int),
            ),
            "user" => text(run.user_name),
            "project" => text(run.account),
            "partition" => text(run.partition),
            "cluster" => Some(Value::Str(run.cluster.into())),
            "submitTime" => run.submit_time.map(|time| Value::Int(time.0)),
            "startTime" => run.start_time.map(|time| Value::Int(time.0)),
            "allocated_memory" => self.by_node(run.memory_bytes).map(bytes_by_node),
            _ => None,
        }
    }
}

impl Inputs for Accounted<'_> {
    fn lookup(&self, _: &str, _: Dialect) -> Option<Value> {
        None
    }

    fn field(&self, object: &str, name: &str, dialect: Dialect) -> Option<Value> {
        match (object, name) {
            ("job", _) => self.job_field(name, dialect),
            (_, "job") => self.run.cpus.map(thread_total),
            (_, "node" | "nodes") => self
                .by_node(self.run.cpus)
                .map(|counts| Array::vector(counts).into()),
            (_, "accelerator") => self
                .by_node(self.run.gpus)
                .map(|counts| Array::vector(counts).into()),
            _ => None,
        }
    }

    fn samples(&self, _: &str, _: Dialect) -> Option<usize> {
        None
    }

    fn bytes(&self) -> usize {
        0
    }

    fn excuse(&self, object: &str, field: &str) -> Option<Text> {
        let is_usual =
            object == "numthreads" || JOB_FIELDS.contains(&field) || NAMES.contains(&field);
        is_usual.then(|| {
            format!(
                "Slurm's accounting does not give `{object}{}{field}`",
                if object.is_empty() { "" } else { "." }
            )
            .into()
        })
    }
}
