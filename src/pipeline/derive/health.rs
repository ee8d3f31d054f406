//! Sick nodes: each day's signs, each month's episodes, and each cluster's findings.

use std::collections::BTreeSet;

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{DataFile, Draft, Lake, Part};
use crate::stages::health::{self, DayOfRuns, SIGN_COLUMNS, Signs};
use crate::tables::*;
use crate::text;
use crate::time::{Day, Month};

/// The memory that a run takes on its way through a day's task.
const RUN_BYTES: usize = 500;
const SIGN_TABLES: [&str; 3] = [FAILURE_STREAKS.name, CRASHED_RUNS.name, NODE_PACES.name];

/// The file of the runs that started on one of a cluster's days.
pub struct StartDay<'a> {
    pub cluster: &'a Cluster<'a>,
    pub day: Day,
    pub file: DataFile,
}

impl<'a> StartDay<'a> {
    pub fn all(lake: &Lake, cluster: &'a Cluster<'a>) -> Vec<Self> {
        let of_task = |id: TaskId| {
            Some(Self {
                cluster,
                day: id.part.day()?,
                file: id.file(lake, &JOBS)?.clone(),
            })
        };
        TaskId::recorded(lake, Stage::Merge)
            .filter(|(id, _)| id.part.is_of(cluster.name))
            .filter_map(|(id, _)| of_task(id))
            .collect()
    }

    pub fn with<'r>(&'r self, runs: &'r Batch<Job>) -> DayOfRuns<'r> {
        DayOfRuns {
            cluster: self.cluster.name,
            day: self.day,
            span: self.day.span(self.cluster.zone()),
            runs,
        }
    }

    pub fn bytes(&self) -> usize {
        self.file.rows * RUN_BYTES
    }
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let days = clusters
        .iter()
        .flat_map(|cluster| StartDay::all(runner.draft, cluster));
    let tasks = days.map(signs_task).collect();
    runner.run(Stage::Signs, tasks, note_signs)?;

    let tasks = clusters
        .iter()
        .flat_map(|cluster| episode_tasks(runner.draft, cluster))
        .collect();
    runner.run(Stage::Episodes, tasks, find_episodes)?;

    let tasks = clusters
        .iter()
        .filter_map(|cluster| findings_task(runner.draft, cluster))
        .collect();
    runner.run(Stage::NodeFindings, tasks, join_episodes)
}

fn signs_task(start: StartDay) -> Task<StartDay> {
    Task {
        id: TaskId::new(Stage::Signs, start.cluster.name, start.day),
        key: Stage::Signs.key(&(start.cluster.zone().iana_name(), &start.file.name)),
        bytes: start.bytes(),
        work: start,
    }
}

/// The digests say on which days the runs that timed out ended.
fn note_signs(draft: &Draft, task: &Task<StartDay>) -> Result<Output> {
    let start = &task.work;
    let runs = draft.columns(&JOBS, &start.file, SIGN_COLUMNS)?;
    let signs = Signs::of_day(&start.with(&runs));
    let mut output = Output::default();
    output.share(&FAILURE_STREAKS, &FAILURE_STREAKS.batch(&signs.streaks)?);
    output.share(&CRASHED_RUNS, &CRASHED_RUNS.batch(&signs.crashes)?);
    output.share(&NODE_PACES, &NODE_PACES.batch(&signs.paces)?);
    output.share(&TIMED_OUT_RUNS, &TIMED_OUT_RUNS.batch(&signs.timeouts)?);
    for timeout in &signs.timeouts {
        output.add_digest(
            timeout.end_time.day(start.cluster.zone()),
            text::fingerprint_of(timeout),
        );
    }
    Ok(output)
}

struct MonthOfSigns {
    month: Month,
    /// The month's own, and those before and after it.
    parts: Vec<Part>,
    node_count: usize,
}

fn episode_tasks(lake: &Lake, cluster: &Cluster) -> Vec<Task<MonthOfSigns>> {
    let months: BTreeSet<Month> = SIGN_TABLES
        .iter()
        .flat_map(|table| lake.files(table))
        .filter(|file| file.part.is_of(cluster.name))
        .filter_map(|file| file.part.month())
        .collect();
    months
        .into_iter()
        .map(|month| episode_task(lake, cluster, month))
        .collect()
}

fn episode_task(lake: &Lake, cluster: &Cluster, month: Month) -> Task<MonthOfSigns> {
    let near = month.plus(-1).through(month.plus(1));
    let parts: Vec<Part> = near.map(|month| Part::new(cluster.name, month)).collect();
    let mut names = Vec::new();
    for table in SIGN_TABLES {
        let files = parts.iter().flat_map(|part| lake.files_of(table, part));
        names.extend(files.map(|file| &file.name));
    }
    let sizes = &cluster.history.on(month.last_day()).nodes;
    let node_count = sizes.iter().filter(|size| size.cpus.is_some()).count();
    Task {
        id: TaskId::new(Stage::Episodes, cluster.name, month),
        key: Stage::Episodes.key(&(names, node_count)),
        bytes: 0,
        work: MonthOfSigns {
            month,
            parts,
            node_count,
        },
    }
}

fn find_episodes(draft: &Draft, task: &Task<MonthOfSigns>) -> Result<Output> {
    let mut signs = Signs::default();
    for part in &task.work.parts {
        signs
            .streaks
            .extend(draft.read_part(&FAILURE_STREAKS, part)?);
        signs.crashes.extend(draft.read_part(&CRASHED_RUNS, part)?);
        signs.paces.extend(draft.read_part(&NODE_PACES, part)?);
    }
    let episodes = signs.episodes(task.work.month, task.work.node_count);
    let mut output = Output::default();
    output.write_rows(draft, &NODE_EPISODES, &task.id.part, &episodes)?;
    Ok(output)
}

fn findings_task(lake: &Lake, cluster: &Cluster) -> Option<Task<Vec<DataFile>>> {
    let files = lake.files(NODE_EPISODES.name);
    let files: Vec<DataFile> = files
        .filter(|file| file.part.is_of(cluster.name))
        .cloned()
        .collect();
    if files.is_empty() {
        return None;
    }
    let names: Vec<&String> = files.iter().map(|file| &file.name).collect();
    Some(Task {
        id: TaskId::new(Stage::NodeFindings, cluster.name, "all"),
        key: Stage::NodeFindings.key(&names),
        bytes: 0,
        work: files,
    })
}

fn join_episodes(draft: &Draft, task: &Task<Vec<DataFile>>) -> Result<Output> {
    let episodes = owned_rows(&draft.batches(&NODE_EPISODES, &task.work)?);
    let findings = NODE_FINDINGS.batch(&health::join_episodes(episodes))?;
    let mut output = Output::default();
    output.keep_in_memory(draft, &NODE_FINDINGS, &task.id.part, &findings)?;
    Ok(output)
}
