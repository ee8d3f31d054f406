//! The one rule for what is stale: a task runs when its key differs from the stored one, and never otherwise.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::shared_parts;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{Draft, TaskRecord};
use crate::pipeline::{Observer, workers};
use crate::tables;
use crate::text::Text;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Stale,
    /// Ignores the stored keys.
    All,
}

pub struct Runner<'a> {
    pub draft: &'a mut Draft,
    pub mode: Mode,
    /// Only notes which tasks would run.
    pub is_dry: bool,
    pub budget_bytes: usize,
    pub observer: &'a dyn Observer,
    /// The tasks that have run or were removed, or that would be.
    pub stale: Vec<TaskId>,
}

/// The stale and the obsolete tasks that are put into the draft together.
struct Wave<W> {
    tasks: Vec<Task<W>>,
    obsolete: Vec<TaskId>,
}

impl<W> Default for Wave<W> {
    fn default() -> Self {
        Self {
            tasks: Vec::new(),
            obsolete: Vec::new(),
        }
    }
}

impl Runner<'_> {
    /// `tasks` are all that the stage has today. The outputs of any other that it once had are removed.
    pub fn run<W: Sync>(
        &mut self,
        stage: Stage,
        mut tasks: Vec<Task<W>>,
        work: impl Fn(&Draft, &Task<W>) -> Result<Output> + Sync,
    ) -> Result<()> {
        let mut stored: BTreeMap<TaskId, u64> = TaskId::recorded(self.draft, stage)
            .map(|(id, record)| (id, record.key))
            .collect();
        tasks.retain(|task| stored.remove(&task.id) != Some(task.key) || self.mode == Mode::All);
        let obsolete: Vec<TaskId> = stored.into_keys().collect();
        self.stale.extend(
            tasks
                .iter()
                .map(|task| task.id.clone())
                .chain(obsolete.iter().cloned()),
        );
        if self.is_dry || (tasks.is_empty() && obsolete.is_empty()) {
            return Ok(());
        }

        self.observer
            .begin(&format!("deriving: {}", stage.name()), tasks.len() as u64);
        // The days of a month share files, so they form a wave.
        let wave_of = |id: &TaskId| id.of_month().filter(|_| !stage.shared_tables().is_empty());
        let mut waves = BTreeMap::<Option<TaskId>, Wave<W>>::new();
        for task in tasks {
            waves.entry(wave_of(&task.id)).or_default().tasks.push(task);
        }
        for id in obsolete {
            waves.entry(wave_of(&id)).or_default().obsolete.push(id);
        }
        waves
            .into_iter()
            .try_for_each(|(month, wave)| self.run_wave(month, wave, &work))
    }

    fn run_wave<W: Sync>(
        &mut self,
        month: Option<TaskId>,
        wave: Wave<W>,
        work: &(impl Fn(&Draft, &Task<W>) -> Result<Output> + Sync),
    ) -> Result<()> {
        let run_one = |task: &Task<W>| {
            self.observer.check()?;
            let output = work(self.draft, task)?;
            self.observer.advance(1);
            Ok(output)
        };
        let outputs = workers::map(&wave.tasks, self.budget_bytes, |task| task.bytes, run_one)?;

        let ran = wave
            .tasks
            .iter()
            .map(|task| &task.id)
            .zip(outputs.iter().map(Some));
        let changes: Vec<_> = ran
            .chain(wave.obsolete.iter().map(|id| (id, None)))
            .collect();
        if let Some(month) = month {
            shared_parts::update(self.draft, &month, &changes)?;
        }
        let replaced: HashSet<Text> = changes.iter().map(|(id, _)| id.name()).collect();
        for table in tables::ALL {
            self.draft.remove(table.name(), |file| {
                file.task
                    .as_ref()
                    .is_some_and(|task| replaced.contains(task))
            });
        }
        for id in &wave.obsolete {
            self.draft.manifest_mut().tasks.remove(&id.name());
        }
        for (task, output) in wave.tasks.iter().zip(outputs) {
            self.record(task, output);
        }
        Ok(())
    }

    fn record<W>(&mut self, task: &Task<W>, output: Output) {
        let name = task.id.name();
        for (table, mut file) in output.files {
            file.task = Some(name.clone());
            self.draft.add(table, file);
        }
        let record = TaskRecord {
            key: output.key.unwrap_or(task.key),
            ..output.record
        };
        self.draft.manifest_mut().tasks.insert(name, record);
    }
}
