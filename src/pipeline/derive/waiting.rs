//! The rows of `jobs` for jobs that still wait, and for those without any time.

use anyhow::Result;

use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{DataFile, Draft, Lake, Part, UNDATED};
use crate::stages::merge;
use crate::tables::{IDS_AND_TIMES, JOBS, WAITING_RUNS};

struct Waiting {
    file: DataFile,
    /// The files of `jobs` that may have a later run of the same ids.
    dated: Vec<DataFile>,
    undated: Vec<DataFile>,
}

pub fn run(runner: &mut Runner) -> Result<()> {
    let lake: &Lake = runner.draft;
    let dated: Vec<&DataFile> = lake
        .files(JOBS.name)
        .filter(|file| file.part.day().is_some())
        .collect();
    let tasks = lake
        .files(WAITING_RUNS.name)
        .map(|file| task(lake, file, &dated))
        .collect();
    runner.run(Stage::Waiting, tasks, keep_unreplaced)
}

fn may_replace(runs: &DataFile, waiting: &DataFile) -> bool {
    let ids = runs.bounds.job_ids.zip(waiting.bounds.job_ids);
    let times = runs.bounds.time.zip(waiting.bounds.time);
    ids.is_none_or(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
        && times.is_none_or(|(runs, waiting)| runs.end >= waiting.start)
        && runs.part.cluster == waiting.part.cluster
}

fn task(lake: &Lake, file: &DataFile, dated: &[&DataFile]) -> Task<Waiting> {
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
        key: Stage::Waiting.key(&(&file.name, names)),
        bytes: 0,
        work: Waiting {
            file: file.clone(),
            dated,
            undated,
        },
    }
}

fn keep_unreplaced(draft: &Draft, task: &Task<Waiting>) -> Result<Output> {
    let Waiting {
        file,
        dated,
        undated,
    } = &task.work;
    let dated = dated
        .iter()
        .map(|runs| draft.columns(&JOBS, runs, IDS_AND_TIMES));
    let undated = draft.batches(&WAITING_RUNS, undated)?;
    let rows = merge::still_waiting(&draft.batch(&WAITING_RUNS, file)?, dated, &undated)?;
    let part = match file.part.day() {
        Some(day) => Part::new(file.part.cluster_name(), format_args!("waiting-{day}")),
        None => file.part.clone(),
    };
    let mut output = Output::default();
    output.write(draft, &JOBS, &part, &rows)?;
    Ok(output)
}
