//! The newest jobs of the schedule as a ClusterCockpit job archive.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::centre::{Shape, *};
use super::file::save;
use super::job::Job;
use super::schedule::Schedule;
use super::series::{METRICS, Metric, cores, data_json, device};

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
        save(
            &folder.join("data.json.gz"),
            &data_json(job, schedule, shape),
        )
    })
}

fn description(cluster: &str) -> Value {
    let has_gpus = Partition::of_cluster(cluster).any(|partition| partition.has_gpus);
    let metrics = METRICS
        .iter()
        .filter(|metric| has_gpus || !metric.is_of_gpus());
    json!({
        "name": cluster,
        "metricConfig": metrics.map(metric_config).collect::<Value>(),
        "subClusters": Partition::of_cluster(cluster).map(sub_cluster).collect::<Value>(),
    })
}

fn metric_config(metric: &Metric) -> Value {
    json!({
        "name": metric.name,
        "unit": { "base": metric.unit },
        "scope": metric.scope,
        "aggregation": metric.aggregation,
        "timestep": 60,
        "peak": metric.peak,
        "normal": metric.normal,
        "caution": metric.normal / 2.0,
        "alert": metric.normal / 4.0,
    })
}

fn sub_cluster(partition: &Partition) -> Value {
    let cores: Vec<usize> = (0..CORES).collect();
    let in_groups_of = |size: usize| cores.chunks(size).collect::<Vec<_>>();
    let rate =
        |value: f64, base: &str| json!({ "value": value, "unit": { "prefix": "G", "base": base } });
    let gpu = |slot| json!({ "id": device(slot), "type": "Nvidia GPU", "model": "A100" });
    let gpus = if partition.has_gpus { SLOTS } else { 0 };
    json!({
        "name": partition.name,
        "nodes": partition.host_list(),
        "processorType": "Simulated 16-core processor",
        "socketsPerNode": 2,
        "coresPerSocket": CORES / 2,
        "threadsPerCore": 1,
        "flopRateScalar": rate(200.0, "F/s"),
        "flopRateSimd": rate(1600.0, "F/s"),
        "memoryBandwidth": rate(340.0, "B/s"),
        "topology": {
            "node": cores,
            "socket": in_groups_of(CORES / 2),
            "memoryDomain": in_groups_of(CORES / 2),
            "core": in_groups_of(1),
            "accelerators": (0..gpus).map(gpu).collect::<Value>(),
        },
    })
}

fn meta(job: &Job) -> Value {
    let devices: Vec<String> = job
        .slots
        .iter()
        .take(job.gpus())
        .map(|&slot| device(slot))
        .collect();
    let resource = |&node: &usize| {
        json!({
            "hostname": job.partition.host(node),
            "hwthreads": cores(job).collect::<Value>(),
            "accelerators": devices,
        })
    };
    json!({
        "jobId": job.id,
        "user": job.user.login,
        "project": job.user.account,
        "cluster": job.partition.cluster,
        "subCluster": job.partition.name,
        "partition": job.partition.name,
        "numNodes": job.nodes.len(),
        "numHwthreads": job.cpus(),
        "numAcc": job.gpus(),
        "shared": if job.partition.exclusive { "none" } else { "multi_user" },
        "submitTime": job.submit,
        "startTime": job.span.start,
        "duration": job.span.seconds(),
        "walltime": job.limit_min * 60,
        "jobState": job.state.to_lowercase(),
        "resources": job.nodes.iter().map(resource).collect::<Value>(),
        "metaData": { "jobName": job.user.job_name },
        "statistics": {},
    })
}
