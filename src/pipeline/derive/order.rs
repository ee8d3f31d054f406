//! The stages, in the order in which each needs the ones before.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::{Cluster, Sources};
use super::runner::Runner;
use super::{
    accounts, chains, day_plan, fits, health, inputs, inventory, months, readings, runs, sacctmgr,
    snapshots, sreport, waiting, warnings,
};
use crate::error::Warnings;
use crate::pipeline::catalogue::Catalogue;
use crate::pipeline::corrections::Corrections;
use crate::pipeline::ingest::archive_index;
use crate::sources::slurm::Kind;
use crate::stages::account::Machine;
use crate::stages::merge;
use crate::tables;
use crate::text::Text;
use crate::time::{Span, Time};

/// Returns the warnings that hold and are of no single dump.
pub fn derive(runner: &mut Runner, sources: &Sources) -> Result<Warnings> {
    let config = sources.config;
    let corrections = Corrections::new(sources.catalogue);
    let archive = archive_index::facts(runner.draft)?;
    let mut times = times_by_cluster(sources.catalogue);
    for (cluster, covered) in archive.covered {
        times.entry(cluster).or_default().covered.extend(covered);
    }
    let mut names: BTreeSet<Text> = corrections.clusters(runner.draft, tables::OF_DUMPS);
    names.extend(times.keys().cloned());

    inputs::run(runner, sources)?;
    let histories = inventory::run(runner, &names, &corrections, &config.site.zone)?;
    let forgotten_periods = runner.draft.state().forgotten_periods.clone();
    let mut clusters = Vec::new();
    for (name, history) in names.iter().zip(&histories) {
        let mut times = times.remove(name).unwrap_or_default();
        times.queue_times.sort_unstable();
        times.queue_times.dedup();
        clusters.push(Cluster {
            name,
            config,
            corrections: &corrections,
            history,
            machine: Machine::new(config.factors.of(name), history),
            covered: Span::joined(merge::without_periods(times.covered, &forgotten_periods), 0),
            queue_times: times.queue_times,
            last_whole_queue: times.last_whole_queue,
        });
    }

    snapshots::run(runner, &clusters)?;
    sreport::run(runner, &clusters)?;
    sacctmgr::run(runner, &clusters)?;
    runs::run(runner, &clusters)?;
    waiting::run(runner, &clusters)?;
    health::run(runner, &clusters)?;
    chains::run(runner, &clusters)?;
    let plans: Vec<_> = clusters
        .iter()
        .map(|cluster| day_plan::DayPlan::new(runner.draft, cluster))
        .collect();
    readings::run(runner, &plans)?;
    fits::run(runner, &clusters, config)?;
    let models = fits::models(runner.draft, &clusters)?;
    accounts::run(runner, &plans, &models)?;
    months::run(runner, &clusters, &models, config)?;
    warnings::run(runner, sources, archive.warnings)
}

#[derive(Default)]
struct Times {
    covered: Vec<Span>,
    queue_times: Vec<Time>,
    last_whole_queue: Option<Time>,
}

fn times_by_cluster(catalogue: &Catalogue) -> BTreeMap<Text, Times> {
    let mut by_cluster = BTreeMap::<Text, Times>::new();
    for version in catalogue.kept() {
        let is_sacct = version.kind == Kind::Sacct.name();
        if !is_sacct && version.kind != Kind::Squeue.name() {
            continue;
        }
        let covered = version.covered_today();
        for cluster in version.clusters_today() {
            let times = by_cluster.entry(cluster.into()).or_default();
            if is_sacct {
                times.covered.extend(&covered);
                continue;
            }
            for span in &covered {
                times.queue_times.push(Time(span.end));
                if version.is_whole_queue {
                    times.last_whole_queue = times.last_whole_queue.max(Some(Time(span.end)));
                }
            }
        }
    }
    by_cluster
}
