//! Reads an archived job's files.

use ring::digest::{Context, SHA256};

use super::budget::Budget;
use super::cluster::Cluster;
use super::fault::Fault;
use super::hosts::Host;
use super::job::Job;
use super::meta::Meta;
use super::slurm_info::SlurmInfo;
use super::store::{JobFiles, ListedJob};
use super::{data, hosts, inflate, store, stored};
use crate::error::Warnings;
use crate::time::Time;

/// Reads a job. One without a data file is a job without metrics.
pub fn load<'a>(
    files: JobFiles,
    cluster: &'a Cluster,
    budget: &'a Budget,
    most_json_bytes: usize,
) -> Result<Job<'a>, Fault> {
    let meta = Meta::read(&files.meta)?;
    let content = files.content();
    let mut digest = Context::new(&SHA256);
    digest.update(&files.meta.bytes);
    let meta_sha256 = hex::encode(digest.clone().finish());
    let data_path = files.data.as_ref().unwrap_or(&files.meta).path.clone();
    let (stored, memory) = match files.data {
        Some(file) => {
            digest.update(&file.bytes);
            inflate::read(&file.path, &file.bytes, budget, most_json_bytes)?
        }
        None => (stored::Stored::default(), budget.borrow(0)),
    };
    let sub_cluster = cluster.sub_cluster_of(&meta);
    let slurm_info = meta.note("slurmInfo").map(SlurmInfo::parse);
    let hosts = hosts::resolve(&meta, slurm_info.as_ref(), cluster, sub_cluster, &stored);
    let holds_all = |host: &Host| {
        host.threads
            .as_ref()
            .zip(sub_cluster.cpus())
            .is_some_and(|(held, all)| held.len() >= all)
    };
    let exclusive = meta.sharing() == Some(1) || (!hosts.is_empty() && hosts.iter().all(holds_all));
    let sha256 = hex::encode(digest.finish());
    let mut job = Job {
        meta,
        slurm_info,
        cluster,
        sub_cluster,
        hosts,
        exclusive,
        metrics: Vec::new(),
        memory,
        sha256,
        meta_sha256,
        content,
        warnings: Warnings::default(),
    };
    data::attach(&mut job, stored).map_err(|why| Fault::unreadable(&data_path, why))?;
    Ok(job)
}

/// A job's path ends in its start, except in the old layout of folders.
pub fn start_of(job: &ListedJob) -> Option<Time> {
    let name = job.path.file_name()?.to_str()?;
    let named = name.parse().ok().and_then(Time::plausible);
    named.or_else(|| Some(Time(Meta::read(&store::meta_file(job)?).ok()?.start_time)))
}
