//! The metrics that the simulated centre collects, and a job's data.json.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

use super::centre::*;
use super::job::{Activity, Job};
use super::schedule::Schedule;
use crate::time::Span;

pub struct Metric {
    pub name: &'static str,
    pub unit: &'static str,
    /// Where it is measured.
    pub scope: &'static str,
    pub aggregation: &'static str,
    /// For a node, like `normal`.
    pub peak: f64,
    pub normal: f64,
}

pub static METRICS: [Metric; 9] = [
    Metric {
        name: "cpu_load",
        unit: "",
        scope: "node",
        aggregation: "avg",
        peak: 32.0,
        normal: 30.0,
    },
    Metric {
        name: "cpu_user",
        unit: "",
        scope: "hwthread",
        aggregation: "avg",
        peak: 100.0,
        normal: 90.0,
    },
    Metric {
        name: "flops_any",
        unit: "GF/s",
        scope: "hwthread",
        aggregation: "sum",
        peak: 1600.0,
        normal: 400.0,
    },
    Metric {
        name: "clock",
        unit: "MHz",
        scope: "hwthread",
        aggregation: "avg",
        peak: 3400.0,
        normal: 2800.0,
    },
    Metric {
        name: "mem_used",
        unit: "GB",
        scope: "node",
        aggregation: "sum",
        peak: 275.0,
        normal: 140.0,
    },
    Metric {
        name: "mem_bw",
        unit: "GB/s",
        scope: "socket",
        aggregation: "sum",
        peak: 340.0,
        normal: 120.0,
    },
    Metric {
        name: "node_power",
        unit: "W",
        scope: "node",
        aggregation: "sum",
        peak: 2000.0,
        normal: 500.0,
    },
    Metric {
        name: "acc_utilization",
        unit: "",
        scope: "accelerator",
        aggregation: "avg",
        peak: 100.0,
        normal: 80.0,
    },
    Metric {
        name: "acc_power",
        unit: "W",
        scope: "accelerator",
        aggregation: "sum",
        peak: 1400.0,
        normal: 1000.0,
    },
];

impl Metric {
    pub fn is_of_gpus(&self) -> bool {
        self.scope == "accelerator"
    }
}

pub fn device(slot: usize) -> String {
    format!("00000000:{:02X}:00.0", 0x10 + 0x20 * slot)
}

pub fn cores(job: &Job) -> impl Iterator<Item = usize> {
    job.slots
        .iter()
        .flat_map(|slot| slot * SLOT_CORES..(slot + 1) * SLOT_CORES)
}

struct Collector<'a> {
    job: &'a Job,
    schedule: &'a Schedule,
    per_core: bool,
    timestep: i64,
    steps: Vec<Span>,
    /// The samples that were dropped.
    gap: Range<usize>,
    rng: Rng,
}

pub fn data_json(job: &Job, schedule: &Schedule, shape: &Shape) -> String {
    let mut rng = Rng::with_seed(shape.seed ^ (job.id as u64) << 20);
    let timestep = if shape.per_core { 60 } else { 600 };
    let step = |index: i64| {
        let start = job.span.start + index * timestep;
        Span::new(start, start + timestep).clip(job.span)
    };
    let steps: Vec<Span> = (0..(job.span.seconds() / timestep).max(1))
        .map(step)
        .collect();
    let gap = draw_gap(&mut rng, steps.len());
    let mut collector = Collector {
        job,
        schedule,
        per_core: shape.per_core,
        timestep,
        steps,
        gap,
        rng,
    };
    let collected = METRICS
        .iter()
        .filter(|metric| !metric.is_of_gpus() || job.gpus() > 0);
    let metrics: Vec<String> = collected.map(|metric| collector.metric(metric)).collect();
    format!("{{{}}}", metrics.join(","))
}

fn draw_gap(rng: &mut Rng, samples: usize) -> Range<usize> {
    if rng.f64() >= 0.25 || samples <= 24 {
        return 0..0;
    }
    let first = rng.usize(1..samples - 5);
    first..first + 3
}

impl Collector<'_> {
    fn metric(&mut self, metric: &Metric) -> String {
        let job = self.job;
        let ids = self.ids(metric);
        let is_by_node = ids.is_empty() || !self.keeps_scope(metric);
        let factor = if is_by_node && metric.aggregation == "sum" {
            ids.len().max(1)
        } else {
            1
        };
        let mut series = Vec::new();
        for &node in &job.nodes {
            let exact = |&during: &Span| {
                factor as f64 * value(metric.name, job, node, during, self.schedule)
            };
            let exact: Vec<f64> = self.steps.iter().map(exact).collect();
            let host = format!(r#""hostname":"{}""#, job.partition.host(node));
            if is_by_node {
                series.push(self.series(&host, &exact));
            } else {
                for id in &ids {
                    series.push(self.series(&format!(r#"{host},"id":"{id}""#), &exact));
                }
            }
        }
        let Metric { name, unit, .. } = metric;
        let scope = if is_by_node { "node" } else { metric.scope };
        format!(
            r#""{name}":{{"{scope}":{{"unit":{{"base":"{unit}"}},"timestep":{},"series":[{}]}}}}"#,
            self.timestep,
            series.join(",")
        )
    }

    /// The parts of a node that the metric is measured at.
    fn ids(&self, metric: &Metric) -> Vec<String> {
        match metric.scope {
            "hwthread" => cores(self.job).map(|core| core.to_string()).collect(),
            "socket" => vec!["0".into(), "1".into()],
            "accelerator" => self.job.slots.iter().map(|&slot| device(slot)).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the archive has a series for each part.
    fn keeps_scope(&self, metric: &Metric) -> bool {
        let tells_jobs_apart = metric.name == "cpu_user" && !self.job.partition.exclusive;
        self.per_core || metric.is_of_gpus() || tells_jobs_apart
    }

    fn series(&mut self, labels: &str, exact: &[f64]) -> String {
        let mut data = String::new();
        for (index, value) in exact.iter().enumerate() {
            let hundredths = (value * (98.0 + 4.0 * self.rng.f64())) as u64;
            if self.gap.contains(&index) {
                data.push_str("null,");
            } else {
                let _ = write!(data, "{}.{:02},", hundredths / 100, hundredths % 100);
            }
        }
        format!(r#"{{{labels},"data":[{}]}}"#, data.trim_end_matches(','))
    }
}

/// A metric's value for one unit of its own scope, without noise.
fn value(metric: &str, job: &Job, node: usize, during: Span, schedule: &Schedule) -> f64 {
    let progress = |job: &Job| job.progress(during.start);
    let Activity { cpu, gpu } = job.activity(node, progress(job));
    let neighbours = || {
        schedule.on_node(
            job.partition,
            node,
            Span::new(during.start, during.start + 1),
        )
    };
    let memory = |job: &Job| {
        job.memory_share
            * 66.0
            * if job.flaw == Flaw::MemoryLeak {
                0.15 + 0.85 * progress(job)
            } else {
                1.0
            }
    };
    match metric {
        "cpu_load" => neighbours()
            .map(|job| job.load(node, during.start) / job.slots.len() as f64)
            .sum(),
        "cpu_user" => 98.0 * cpu,
        "flops_any" => 14.0 * cpu * job.effort,
        "clock" => 2500.0 + 350.0 * cpu,
        "mem_used" => 4.0 + neighbours().map(memory).sum::<f64>(),
        "mem_bw" => neighbours()
            .map(|job| 24.0 * job.memory_share * job.activity(node, progress(job)).cpu)
            .sum(),
        "node_power" => schedule.joules(job.partition, node, during) / during.seconds() as f64,
        "acc_utilization" => 98.0 * gpu,
        _ => 50.0 + 296.0 * gpu,
    }
}
