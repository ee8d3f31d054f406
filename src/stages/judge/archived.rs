//! What an archived job offers to rules: its metrics, `job`, `numthreads` and its subcluster's specs.

use std::sync::Arc;

use super::scope::Inputs;
use super::series::{self, Padded};
use crate::expr::{Array, Dialect, Element, Form, Number, Unit, Value};
use crate::metrics::{Edges, Scope};
use crate::sources::archive::{Host, Job, Rate, SHARING};
use crate::text::Text;

pub struct Archived<'a> {
    job: &'a Job<'a>,
    metrics: Vec<LoadedMetric>,
    bytes: usize,
}

struct LoadedMetric {
    name: Text,
    data: Value,
    /// The length of its shortest series.
    least_samples: usize,
}

pub fn thread_total(threads: i64) -> Value {
    Array {
        element: Element::Int,
        ..Array::vector(vec![threads as f64])
    }
    .into()
}

pub fn bytes_by_node(bytes: Vec<f64>) -> Value {
    Array {
        form: Form::Matrix,
        unit: Some(Unit::BYTE),
        ..Array::vector(bytes)
    }
    .into()
}

impl Archived<'_> {
    /// Lends the job's samples to `body`, with the gaps of the `wanted` metrics filled.
    pub fn with<T>(
        job: &mut Job,
        edges: Edges,
        wanted: impl Fn(&str) -> bool,
        body: impl FnOnce(&Archived) -> T,
    ) -> T {
        let mut values = std::mem::take(&mut job.memory.buffers.scanned.values);
        let metrics = job.metrics.iter().filter(|metric| wanted(&metric.name));
        // Scopes can share a series, so all gaps are noted before any is filled.
        let padded: Vec<_> = metrics
            .filter_map(|metric| {
                Some((metric.name.clone(), Padded::new(job, metric, &mut values)?))
            })
            .collect();
        padded
            .iter()
            .for_each(|(_, metric)| metric.fill(&mut values, edges));
        let values = Arc::new(values);
        let metrics = padded.into_iter().map(|(name, metric)| LoadedMetric {
            name,
            least_samples: metric.least_samples,
            data: metric.into_data(&values),
        });
        let result = body(&Archived {
            job,
            metrics: metrics.collect(),
            bytes: size_of_val(&values[..]),
        });
        job.memory.buffers.scanned.values = Arc::try_unwrap(values).unwrap_or_default();
        result
    }

    fn metric(&self, name: &str) -> Option<&LoadedMetric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    fn spec(&self, name: &str) -> Option<Value> {
        let sub = self.job.sub_cluster;
        let rate = |rate: &Option<Rate>| {
            rate.as_ref().map(|Rate { value, unit }| {
                Value::Quantity(Number::Float(*value), series::unit_of(Some(unit)))
            })
        };
        let value = match name {
            "sockets_per_node" => sub.sockets.map(Value::Int),
            "cores_per_socket" => sub.cores_per_socket.map(Value::Int),
            "threads_per_core" => sub.threads_per_core.map(Value::Int),
            "cores_per_node" => sub.cores().map(Value::Int),
            "flop_rate_scalar" => rate(&sub.flop_rate_scalar),
            "flop_rate_simd" => rate(&sub.flop_rate_simd),
            "memory_bandwidth" => rate(&sub.memory_bandwidth),
            _ => return None,
        };
        Some(value.unwrap_or_default())
    }

    /// A metric as the tagger sees it. cc-backend judges by the archiver's own statistics, so they come first.
    fn statistics(&self, name: &str) -> Option<Value> {
        let measured = self
            .job
            .metric(name)
            .and_then(|metric| metric.at(Scope::Node))
            .map(|block| block.stats());
        let stored = |key: &str| self.job.meta.statistics.get(name)?.get(key)?.as_f64();
        let [min, avg, max] = match ["min", "avg", "max"].map(stored) {
            all @ [Some(_), Some(_), Some(_)] => all,
            _ => measured.map(|stats| [stats.min(), stats.mean(), stats.max()])?,
        };
        let limits = series::limits(
            self.job
                .cluster
                .limits(name, self.job.sub_cluster)
                .unwrap_or_default(),
            None,
        );
        Some(Value::dict([
            ("min", Value::Float(min?)),
            ("avg", Value::Float(avg?)),
            ("max", Value::Float(max?)),
            ("limits", limits),
        ]))
    }

    fn job_field(&self, name: &str, dialect: Dialect) -> Option<Value> {
        let job = self.job;
        let meta = &self.job.meta;
        let sharing = || {
            if job.exclusive && dialect != Dialect::Tagger {
                Some(1)
            } else {
                meta.sharing()
            }
        };
        let written = || meta.scalars.get(name).map(Value::from_json);
        match (name, dialect) {
            ("duration", Dialect::Tagger) => Some(Value::Int(meta.duration)),
            ("numCores", Dialect::Tagger) | ("numHwthreads", _) => job.threads().map(Value::Int),
            ("numAcc", Dialect::Tagger) => Some(Value::Int(meta.num_acc.unwrap_or(0))),
            ("smt", Dialect::Tagger) => written().or(Some(Value::Int(0))),
            ("duration", _) => Some(Value::seconds(meta.duration)),
            ("walltime", _) => meta.walltime.map(Value::seconds),
            ("exclusive", _) => sharing().map(Value::Int),
            ("shared", _) => {
                let number = usize::try_from(meta.sharing().or_else(sharing)?).ok()?;
                SHARING.get(number).map(|&name| name.into())
            }
            ("jobId", _) => Some(Value::Int(meta.job_id)),
            ("startTime", _) => Some(Value::Int(meta.start_time)),
            ("numNodes", _) => Some(Value::Int(job.nodes() as i64)),
            ("jobState", _) => meta.job_state.clone().map(Value::Str),
            ("slurminfo", _) => self.slurm_info(),
            ("allocated_memory", _) => self
                .by_host(|host| host.memory_bytes.map(|bytes| bytes as f64))
                .map(bytes_by_node),
            _ => written(),
        }
    }

    fn slurm_info(&self) -> Option<Value> {
        let info = self.job.slurm_info.as_ref()?;
        let pair = |(key, value): (&Text, &Text)| {
            (
                key.clone(),
                value
                    .parse()
                    .ok()
                    .filter(|_| key == "JobId")
                    .map_or_else(|| Value::Str(value.clone()), Value::Int),
            )
        };
        let nodes = Value::List(
            info.nodes
                .values()
                .map(|pairs| Value::dict(pairs.iter().map(pair)))
                .collect(),
        );
        let mut fields: Vec<_> = info.pairs.iter().map(pair).collect();
        if !info.nodes.is_empty() {
            fields.push(("Nodes".into(), nodes));
        }
        Some(Value::dict(fields))
    }

    fn by_host(&self, value: impl Fn(&Host) -> Option<f64>) -> Option<Vec<f64>> {
        self.job
            .hosts
            .iter()
            .map(value)
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
    }

    fn threads(&self, name: &str) -> Option<Value> {
        let by_node =
            || self.by_host(|host| host.threads.as_ref().map(|threads| threads.len() as f64));
        let counts = match name {
            "job" => {
                return by_node().map(|counts| thread_total(counts.iter().sum::<f64>() as i64));
            }
            "node" | "nodes" => by_node()?,
            "accelerator" => self.by_host(|host| Some(host.accelerators as f64))?,
            _ => {
                let scope = Scope::parse(name).filter(|&scope| scope != Scope::Thread)?;
                let topology = &self.job.sub_cluster.topology;
                let by_host: Option<Vec<_>> = self
                    .job
                    .hosts
                    .iter()
                    .map(|host| Some(topology.count_in(scope, host.threads.as_ref()?)))
                    .collect();
                by_host?
                    .into_iter()
                    .flatten()
                    .map(|count| count as f64)
                    .collect()
            }
        };
        let allocated = (0..counts.len()).filter(|&at| counts[at] > 0.0).collect();
        Some(
            Array {
                allocated: Some(allocated),
                ..Array::vector(counts)
            }
            .into(),
        )
    }

    fn lacks_threads(&self) -> bool {
        self.job.hosts.iter().any(|host| host.threads.is_none())
    }
}

impl Inputs for Archived<'_> {
    fn lookup(&self, name: &str, dialect: Dialect) -> Option<Value> {
        if dialect == Dialect::Tagger {
            return self.statistics(name);
        }
        self.metric(name)
            .map(|metric| metric.data.clone())
            .or_else(|| self.spec(name))
    }

    fn field(&self, object: &str, name: &str, dialect: Dialect) -> Option<Value> {
        if object == "job" {
            self.job_field(name, dialect)
        } else {
            self.threads(name)
        }
    }

    fn samples(&self, metric: &str, dialect: Dialect) -> Option<usize> {
        if dialect == Dialect::Tagger {
            return self.statistics(metric).map(|_| 1);
        }
        self.metric(metric).map(|metric| metric.least_samples)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn excuse(&self, object: &str, field: &str) -> Option<Text> {
        let needs_threads = object == "numthreads" || field == "numHwthreads";
        (needs_threads && self.lacks_threads())
            .then(|| "the archive does not say which threads the job held".into())
    }
}
