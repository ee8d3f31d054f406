//! The newest jobs of the schedule as a ClusterCockpit job archive.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::centre::*;
use super::schedule::{Job, Schedule};
use super::{Shape, save};
use crate::time::Span;

/// Name, unit, the scope at which it is measured, aggregation, and peak and normal for a node.
type Metric = (
    &'static str,
    &'static str,
    &'static str,
    &'static str,
    f64,
    f64,
);

const METRICS: [Metric; 9] = [
    ("cpu_load", "", "node", "avg", 32.0, 30.0),
    ("cpu_user", "", "hwthread", "avg", 100.0, 90.0),
    ("flops_any", "GF/s", "hwthread", "sum", 1600.0, 400.0),
    ("clock", "MHz", "hwthread", "avg", 3400.0, 2800.0),
    ("mem_used", "GB", "node", "sum", 275.0, 140.0),
    ("mem_bw", "GB/s", "socket", "sum", 340.0, 120.0),
    ("node_power", "W", "node", "sum", 2000.0, 500.0),
    ("acc_utilization", "", "accelerator", "avg", 100.0, 80.0),
    ("acc_power", "W", "accelerator", "sum", 1400.0, 1000.0),
];

pub fn write(folder: &Path, schedule: &Schedule, shape: &Shape) -> Result<()> {
    save(&folder.join("version.txt"), "3\n")?;
    for cluster in CLUSTERS {
        save(
            &folder.join(cluster).join("cluster.json"),
            &description(cluster).to_string(),
        )?;
    }
    let mut ended: Vec<&Job> = schedule
        .jobs
        .iter()
        .filter(|job| job.span.end <= schedule.span.end)
        .collect();
    ended.sort_by_key(|job| std::cmp::Reverse(job.span.end));
    ended.truncate(shape.archived);
    ended.par_iter().try_for_each(|job| {
        let folder = folder.join(format!(
            "{}/{}/{:03}/{}",
            job.partition.cluster,
            job.id / 1000,
            job.id % 1000,
            job.span.start
        ));
        save(&folder.join("meta.json"), &meta(job).to_string())?;
        save(&folder.join("data.json.gz"), &data(job, schedule, shape))
    })
}

fn device(slot: usize) -> String {
    format!("00000000:{:02X}:00.0", 0x10 + 0x20 * slot)
}

fn cores(job: &Job) -> impl Iterator<Item = usize> {
    job.slots
        .iter()
        .flat_map(|slot| slot * SLOT_CORES..(slot + 1) * SLOT_CORES)
}

fn description(cluster: &str) -> Value {
    let partitions = || {
        PARTITIONS
            .iter()
            .filter(|partition| partition.cluster == cluster)
    };
    let split = |size: usize| {
        (0..CORES / size)
            .map(|unit| (unit * size..(unit + 1) * size).collect::<Vec<_>>())
            .collect::<Vec<_>>()
    };
    let rate =
        |value: f64, base: &str| json!({ "value": value, "unit": { "prefix": "G", "base": base } });
    let sub_cluster = |partition: &Partition| {
        let devices: Vec<Value> = (0..SLOTS)
            .filter(|_| partition.has_gpus)
            .map(|slot| json!({ "id": device(slot), "type": "Nvidia GPU", "model": "A100" }))
            .collect();
        json!({
            "name": partition.name, "nodes": partition.host_list(), "processorType": "Simulated 16-core processor",
            "socketsPerNode": 2, "coresPerSocket": CORES / 2, "threadsPerCore": 1,
            "flopRateScalar": rate(200.0, "F/s"), "flopRateSimd": rate(1600.0, "F/s"), "memoryBandwidth": rate(340.0, "B/s"),
            "topology": { "node": split(CORES)[0], "socket": split(CORES / 2), "memoryDomain": split(CORES / 2), "core": split(1), "accelerators": devices },
        })
    };
    let metric = |&(name, unit, scope, aggregation, peak, normal): &Metric| json!({ "name": name, "unit": { "base": unit }, "scope": scope, "aggregation": aggregation, "timestep": 60, "peak": peak, "normal": normal, "caution": normal / 2.0, "alert": normal / 4.0 });
    let metrics = METRICS.iter().filter(|metric| {
        metric.2 != "accelerator" || partitions().any(|partition| partition.has_gpus)
    });
    json!({ "name": cluster, "metricConfig": metrics.map(metric).collect::<Vec<_>>(), "subClusters": partitions().map(sub_cluster).collect::<Vec<_>>() })
}

fn meta(job: &Job) -> Value {
    let devices: Vec<String> = job
        .slots
        .iter()
        .take(job.gpus())
        .map(|&slot| device(slot))
        .collect();
    let resource = |&node: &usize| json!({ "hostname": job.partition.host(node), "hwthreads": cores(job).collect::<Vec<_>>(), "accelerators": devices });
    json!({
        "jobId": job.id, "user": job.user.0, "project": job.user.1, "cluster": job.partition.cluster, "subCluster": job.partition.name, "partition": job.partition.name,
        "numNodes": job.nodes.len(), "numHwthreads": job.cpus(), "numAcc": job.gpus(), "shared": if job.partition.exclusive { "none" } else { "multi_user" },
        "submitTime": job.submit, "startTime": job.span.start, "duration": job.span.seconds(), "walltime": job.limit_min * 60, "jobState": job.state.to_lowercase(),
        "resources": job.nodes.iter().map(resource).collect::<Vec<_>>(), "metaData": { "jobName": job.user.2 }, "statistics": {},
    })
}

/// A metric's value for one unit of its own scope, without noise.
fn value(metric: &str, job: &Job, node: usize, during: Span, schedule: &Schedule) -> f64 {
    let progress = |job: &Job| (during.start - job.span.start) as f64 / job.span.seconds() as f64;
    let ((cpu, gpu), neighbours) = (job.activity(node, progress(job)), || {
        schedule.on_node(
            job.partition,
            node,
            Span::new(during.start, during.start + 1),
        )
    });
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
            .map(|job| 24.0 * job.memory_share * job.activity(node, progress(job)).0)
            .sum(),
        "node_power" => schedule.joules(job.partition, node, during) / during.seconds() as f64,
        "acc_utilization" => 98.0 * gpu,
        _ => 50.0 + 296.0 * gpu,
    }
}

fn data(job: &Job, schedule: &Schedule, shape: &Shape) -> String {
    let (mut rng, step) = (
        Rng::with_seed(shape.seed ^ (job.id as u64) << 20),
        if shape.per_core { 60 } else { 600 },
    );
    let steps: Vec<Span> = (0..(job.span.seconds() / step).max(1))
        .map(|index| {
            Span::new(
                job.span.start + index * step,
                job.span.start + (index + 1) * step,
            )
            .clip(job.span)
        })
        .collect();
    let gap = (rng.f64() < 0.25 && steps.len() > 24)
        .then(|| rng.usize(1..steps.len() - 5))
        .map_or(0..0, |at| at..at + 3);
    let mut metrics = Vec::new();
    for &(name, unit, native, aggregation, ..) in METRICS
        .iter()
        .filter(|metric| metric.2 != "accelerator" || job.gpus() > 0)
    {
        let all: Vec<String> = match native {
            "hwthread" => cores(job).map(|core| core.to_string()).collect(),
            "socket" => vec!["0".into(), "1".into()],
            "accelerator" => job.slots.iter().map(|&slot| device(slot)).collect(),
            _ => vec![String::new()],
        };
        let is_fine = native != "node"
            && (shape.per_core
                || native == "accelerator"
                || (name == "cpu_user" && !job.partition.exclusive));
        let (ids, factor) = if is_fine {
            (all, 1.0)
        } else {
            (
                vec![String::new()],
                if aggregation == "sum" {
                    all.len() as f64
                } else {
                    1.0
                },
            )
        };
        let mut series = Vec::new();
        for &node in &job.nodes {
            let exact: Vec<f64> = steps
                .iter()
                .map(|&during| factor * value(name, job, node, during, schedule))
                .collect();
            for id in &ids {
                let id = if id.is_empty() {
                    String::new()
                } else {
                    format!(r#""id":"{id}","#)
                };
                let mut text = format!(
                    r#"{{"hostname":"{}",{id}"data":["#,
                    job.partition.host(node)
                );
                for (index, value) in exact.iter().enumerate() {
                    let hundredths = (value * (98.0 + 4.0 * rng.f64())) as u64;
                    let _ = if gap.contains(&index) {
                        write!(text, "null,")
                    } else {
                        write!(text, "{}.{:02},", hundredths / 100, hundredths % 100)
                    };
                }
                series.push(format!("{}]}}", text.trim_end_matches(',')));
            }
        }
        let scope = if is_fine { native } else { "node" };
        metrics.push(format!(
            r#""{name}":{{"{scope}":{{"unit":{{"base":"{unit}"}},"timestep":{step},"series":[{}]}}}}"#,
            series.join(",")
        ));
    }
    format!("{{{}}}", metrics.join(","))
}
