//! Which earlier timeouts the runs of each day continue, and so which runs have an excuse.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::Cluster;
use super::health::StartDay;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId, digests_by_day};
use crate::lake::{Draft, Lake, Part};
use crate::stages::health::{self, CHAIN_COLUMNS, Excuses, LONGEST_WAIT_DAYS};
use crate::tables::*;
use crate::text;
use crate::time::{Day, Month};

struct Followers<'a> {
    start: StartDay<'a>,
    /// Those in which the runs started that may be continued.
    months: BTreeSet<Month>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let tasks = clusters
        .iter()
        .flat_map(|cluster| plan(runner.draft, cluster))
        .collect();
    runner.run(Stage::Chains, tasks, link_runs)
}

fn plan<'a>(lake: &Lake, cluster: &'a Cluster<'a>) -> Vec<Task<Followers<'a>>> {
    let timeouts_by_end = digests_by_day(lake, Stage::Signs, cluster.name);
    let mut tasks = Vec::new();
    for start in StartDay::all(lake, cluster) {
        let ends = Some(start.day.plus(-LONGEST_WAIT_DAYS))..=Some(start.day);
        let timeouts: Vec<&(Day, u64)> = timeouts_by_end
            .range(ends)
            .flat_map(|(_, digests)| digests)
            .collect();
        if timeouts.is_empty() {
            continue;
        }
        let months = timeouts.iter().map(|(day, _)| day.month()).collect();
        tasks.push(Task {
            id: TaskId::new(Stage::Chains, cluster.name, start.day),
            key: Stage::Chains.key(&(cluster.zone().iana_name(), &start.file.name, timeouts)),
            bytes: start.bytes(),
            work: Followers { start, months },
        });
    }
    tasks
}

/// The digests say on which days the excused runs started.
fn link_runs(draft: &Draft, task: &Task<Followers>) -> Result<Output> {
    let Followers { start, months } = &task.work;
    let zone = start.cluster.zone();
    let ends = start
        .day
        .plus(-LONGEST_WAIT_DAYS)
        .span(zone)
        .hull(start.day.span(zone));
    let mut timeouts = Vec::new();
    for month in months {
        for batch in draft.part_batches(&TIMED_OUT_RUNS, &Part::new(start.cluster.name, month))? {
            timeouts.extend(
                batch
                    .filter(|run| ends.contains(run.end_time.0))?
                    .owned_rows(),
            );
        }
    }
    let runs = draft.columns(&JOBS, &start.file, CHAIN_COLUMNS)?;
    let links = health::checkpointed_runs(&start.with(&runs), &timeouts);
    let mut output = Output::default();
    output.share(&CHECKPOINTED_RUNS, &CHECKPOINTED_RUNS.batch(&links)?);
    for link in &links {
        output.add_digest(link.start_day, text::fingerprint(&link.run_id));
    }
    Ok(output)
}

/// Where the excuses for one cluster's runs are, by the day on which they started.
pub struct ExcusePlan<'a> {
    cluster: &'a Cluster<'a>,
    findings: Vec<NodeFinding>,
    links: BTreeMap<Option<Day>, Vec<(Day, u64)>>,
}

impl<'a> ExcusePlan<'a> {
    pub fn new(lake: &Lake, cluster: &'a Cluster<'a>) -> Result<Self> {
        let mut findings = lake.read(&NODE_FINDINGS, |file| file.part.is_of(cluster.name))?;
        findings.retain(|finding| finding.tag == health::Sickness::BlackHole.tag());
        Ok(Self {
            cluster,
            findings,
            links: digests_by_day(lake, Stage::Chains, cluster.name),
        })
    }

    fn findings_on(&self, days: &[Day]) -> Vec<&NodeFinding> {
        let zone = self.cluster.zone();
        let is_then = |finding: &&NodeFinding| {
            days.iter()
                .any(|day| finding.span().touches(day.span(zone)))
        };
        self.findings.iter().filter(is_then).collect()
    }

    fn links_of(&self, days: &[Day]) -> Vec<&(Day, u64)> {
        days.iter()
            .filter_map(|&day| self.links.get(&Some(day)))
            .flatten()
            .collect()
    }

    pub fn fingerprint(&self, start_days: &[Day]) -> u64 {
        text::fingerprint_of(&(self.findings_on(start_days), self.links_of(start_days)))
    }

    pub fn load(&self, lake: &Lake, start_days: &[Day]) -> Result<Excuses<'_>> {
        let mut excuses = Excuses {
            findings: self.findings_on(start_days),
            ..Excuses::default()
        };
        let months: BTreeSet<Month> = self
            .links_of(start_days)
            .iter()
            .map(|(day, _)| day.month())
            .collect();
        for month in months {
            let links =
                lake.part_batches(&CHECKPOINTED_RUNS, &Part::new(self.cluster.name, month))?;
            let of_days = views(&links).filter(|link| start_days.contains(&link.start_day));
            excuses
                .checkpointed
                .extend(of_days.map(|link| link.run_id.into()));
        }
        Ok(excuses)
    }
}
