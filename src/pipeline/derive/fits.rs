//! One site month's power fits. A meter can stand over several clusters, so one task takes them all.

use std::collections::BTreeSet;

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::config::Config;
use crate::lake::{DataFile, Draft, Lake, Part};
use crate::stages::account::power::{self, ClusterLoads, PowerModels};
use crate::tables::*;
use crate::time::{Month, Span};

/// The memory that a reading takes on its way through a fit.
const READING_BYTES: usize = 300;

struct Evidence<'a> {
    cluster: &'a Cluster<'a>,
    readings: Option<DataFile>,
    loads: Option<DataFile>,
    states: Option<DataFile>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster], config: &Config) -> Result<()> {
    let lake: &Lake = runner.draft;
    let files = lake
        .files(POWER_READINGS.name)
        .chain(lake.files(POWER_LOADS.name));
    let months: BTreeSet<Month> = files.filter_map(|file| file.part.month()).collect();
    let tasks = months
        .into_iter()
        .map(|month| task(lake, month, clusters, config))
        .collect();
    runner.run(Stage::Fits, tasks, |draft, task| {
        fit_month(draft, task, config)
    })
}

/// Each cluster's fits, in the order of `clusters`.
pub fn models(lake: &Lake, clusters: &[Cluster]) -> Result<Vec<PowerModels>> {
    let fits = lake.read_all(&POWER_FITS)?;
    let of_cluster =
        |cluster: &Cluster| PowerModels::new(fits.iter().filter(|fit| fit.cluster == cluster.name));
    Ok(clusters.iter().map(of_cluster).collect())
}

fn task<'a>(
    lake: &Lake,
    month: Month,
    clusters: &'a [Cluster<'a>],
    config: &Config,
) -> Task<(Month, Vec<Evidence<'a>>)> {
    let of_cluster = |cluster: &'a Cluster<'a>| {
        let file = |stage, table: &dyn AnyTable| {
            TaskId::new(stage, cluster.name, month)
                .file(lake, table)
                .cloned()
        };
        Evidence {
            cluster,
            readings: file(Stage::Readings, &POWER_READINGS),
            loads: file(Stage::Readings, &POWER_LOADS),
            states: file(Stage::Snapshots, &NODE_STATE_DAYS),
        }
    };
    let mut evidence: Vec<Evidence> = clusters.iter().map(of_cluster).collect();
    evidence.retain(|evidence| evidence.readings.is_some() || evidence.loads.is_some());
    let settings = config
        .factors
        .fingerprint_for_month(month, evidence.iter().map(|evidence| evidence.cluster.name));
    let records: Vec<u64> = evidence
        .iter()
        .map(|evidence| evidence.fingerprint(month))
        .collect();
    Task {
        id: TaskId::of_site(Stage::Fits, month),
        key: Stage::Fits.key(&(settings, records)),
        bytes: evidence
            .iter()
            .flat_map(|evidence| &evidence.readings)
            .map(|file| file.rows * READING_BYTES)
            .sum(),
        work: (month, evidence),
    }
}

impl Evidence<'_> {
    fn fingerprint(&self, month: Month) -> u64 {
        let cluster = self.cluster;
        let span = month.span(cluster.zone());
        let names = [&self.readings, &self.loads, &self.states]
            .map(|file| file.as_ref().map(|file| &file.name));
        let covered: Vec<Span> = cluster
            .covered
            .iter()
            .filter(|time| time.touches(span))
            .map(|time| time.clip(span))
            .collect();
        crate::text::fingerprint_of(&(names, covered, cluster.fingerprint_of_machine(month)))
    }
}

fn fit_month(
    draft: &Draft,
    task: &Task<(Month, Vec<Evidence>)>,
    config: &Config,
) -> Result<Output> {
    let (month, evidence) = &task.work;
    let mut fits = Vec::new();
    let mut under_meters = Vec::new();
    for Evidence {
        cluster,
        readings,
        loads,
        states,
    } in evidence
    {
        let readings = draft.batches(&POWER_READINGS, readings)?;
        fits.extend(power::fit_on_jobs(
            &readings,
            cluster.name,
            &config.factors,
            *month,
        ));
        if loads.is_some() {
            under_meters.push(ClusterLoads {
                name: cluster.name,
                machine: &cluster.machine,
                covered: &cluster.covered,
                loads: draft.batches(&POWER_LOADS, loads)?,
                states: draft.batches(&NODE_STATE_DAYS, states)?,
            });
        }
    }
    if !under_meters.is_empty() {
        power::fit_on_meters(&under_meters, &config.factors, *month, &mut fits);
    }
    let mut output = Output::default();
    output.keep_in_memory(
        draft,
        &POWER_FITS,
        &Part::of_site(month),
        &POWER_FITS.batch(&fits)?,
    )?;
    Ok(output)
}
