//! The rows of `jobs` for jobs that still wait, and for those without any time.

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{DataFile, Draft, Lake, Part, UNDATED};
use crate::stages::merge::{self, WholeQueue};
use crate::tables::{IDS_AND_TIMES, JOBS, QUEUE_SNAPSHOTS, WAITING_RUNS};

struct Waiting {
    file: DataFile,
    /// The files of `jobs` that may have a later run of the same ids.
    dated: Vec<DataFile>,
    undated: Vec<DataFile>,
    queue: Option<WholeQueue>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let lake: &Lake = runner.draft;
    let dated: Vec<&DataFile> = lake
        .files(JOBS.name)
        .filter(|file| file.part.day().is_some())
        .collect();
    let mut tasks = Vec::new();
    for cluster in clusters {
        let queue = last_whole_queue(lake, cluster)?;
        for file in lake
            .files(WAITING_RUNS.name)
            .filter(|file| file.part.is_of(cluster.name))
        {
            let queue = queue
                .as_ref()
                .map(|queue| queue.as_it_bears_on(&file.bounds));
            tasks.push(task(lake, file, &dated, queue));
        }
    }
    runner.run(Stage::Waiting, tasks, keep_unreplaced)
}

fn last_whole_queue(lake: &Lake, cluster: &Cluster) -> Result<Option<WholeQueue>> {
    let Some(time) = cluster.last_whole_queue else {
        return Ok(None);
    };
    let mut queue = WholeQueue::new(time, cluster.queue_times.last() == Some(&time));
    let part = Part::new(cluster.name, time.day(cluster.zone()));
    for file in lake.files_of(QUEUE_SNAPSHOTS.name, &part) {
        queue.add_rows(&lake.columns(&QUEUE_SNAPSHOTS, file, &["time", "slurm_id", "job_id"])?);
    }
    Ok(Some(queue))
}

fn may_replace(runs: &DataFile, waiting: &DataFile) -> bool {
    let ids = runs.bounds.job_ids.zip(waiting.bounds.job_ids);
    let times = runs.bounds.time.zip(waiting.bounds.time);
    ids.is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
        && times.is_none_or(|(runs, waiting)| runs.end >= waiting.start)
        && runs.part.cluster == waiting.part.cluster
}

fn task(
    lake: &Lake,
    file: &DataFile,
    dated: &[&DataFile],
    queue: Option<WholeQueue>,
) -> Task<Waiting> {
    let dated: Vec<DataFile> = dated
        .iter()
        .copied()
        .filter(|runs| may_replace(runs, file))
        .cloned()
        .collect();
    let undated = lake
        .files_of(
            WAITING_RUNS.name,
            &Part::new(file.part.cluster_name(), UNDATED),
        )
        .to_vec();
    let names: Vec<&String> = dated
        .iter()
        .chain(&undated)
        .map(|other| &other.name)
        .collect();
    Task {
        id: TaskId {
            stage: Stage::Waiting,
            part: file.part.clone(),
        },
        key: Stage::Waiting.key(&(&file.name, names, &queue)),
        bytes: 0,
        work: Waiting {
            file: file.clone(),
            dated,
            undated,
            queue,
        },
    }
}

fn keep_unreplaced(draft: &Draft, task: &Task<Waiting>) -> Result<Output> {
    let Waiting {
        file,
        dated,
        undated,
        queue,
    } = &task.work;
    let dated = dated
        .iter()
        .map(|runs| draft.columns(&JOBS, runs, IDS_AND_TIMES));
    let undated = draft.batches(&WAITING_RUNS, undated)?;
    let mut rows = merge::still_waiting(&draft.batch(&WAITING_RUNS, file)?, dated, &undated)?;
    if let Some(queue) = queue {
        rows = queue.without_state_if_gone(&rows)?;
    }
    let part = match file.part.day() {
        Some(day) => Part::new(file.part.cluster_name(), format_args!("waiting-{day}")),
        None => file.part.clone(),
    };
    let mut output = Output::default();
    output.write(draft, &JOBS, &part, &rows)?;
    Ok(output)
}
