//! A task: one stage's work for one cluster and period.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_array::RecordBatch;
use serde::Serialize;

use crate::lake::{DataFile, Draft, Lake, Part, TaskRecord};
use crate::tables::*;
use crate::text::{self, Text};
use crate::time::Day;

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Stage {
    Inputs,
    Inventory,
    Snapshots,
    Sreport,
    Sacctmgr,
    Merge,
    Waiting,
    Signs,
    Episodes,
    NodeFindings,
    Chains,
    Readings,
    Fits,
    Account,
    Month,
    Warnings,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Inputs => "inputs",
            Self::Inventory => "inventory",
            Self::Snapshots => "snapshots",
            Self::Sreport => "sreport",
            Self::Sacctmgr => "sacctmgr",
            Self::Merge => "merge",
            Self::Waiting => "waiting",
            Self::Signs => "signs",
            Self::Episodes => "episodes",
            Self::NodeFindings => "node-findings",
            Self::Chains => "chains",
            Self::Readings => "readings",
            Self::Fits => "fits",
            Self::Account => "account",
            Self::Month => "month",
            Self::Warnings => "warnings",
        }
    }

    /// A stage's version rises when it would give other rows for the same input. All its tasks then run again.
    pub const VERSIONS: [(Self, u32); 16] = [
        (Self::Inputs, 1),
        (Self::Inventory, 2),
        (Self::Snapshots, 3),
        (Self::Sreport, 1),
        (Self::Sacctmgr, 1),
        (Self::Merge, 4),
        (Self::Waiting, 2),
        (Self::Signs, 1),
        (Self::Episodes, 1),
        (Self::NodeFindings, 1),
        (Self::Chains, 1),
        (Self::Readings, 2),
        (Self::Fits, 1),
        (Self::Account, 6),
        (Self::Month, 6),
        (Self::Warnings, 1),
    ];

    /// The small tables in which the days of a month share one file.
    pub fn shared_tables(self) -> &'static [&'static dyn AnyTable] {
        match self {
            Self::Snapshots => &[&NODE_STATE_DAYS],
            Self::Signs => &[
                &FAILURE_STREAKS,
                &CRASHED_RUNS,
                &NODE_PACES,
                &TIMED_OUT_RUNS,
            ],
            Self::Chains => &[&CHECKPOINTED_RUNS],
            Self::Readings => &[&POWER_READINGS, &POWER_LOADS],
            Self::Account => &[
                &DAILY_USAGE,
                &DAILY_WORK,
                &DAILY_WASTE,
                &DAILY_FINDINGS,
                &DAILY_ADVICE,
                &NODE_LOADS,
                &DAILY_ENERGY,
                &DAILY_RATES,
                &DAY_TOTALS,
            ],
            _ => &[],
        }
    }

    /// The key of a task of this stage that reads these settings and rows.
    pub fn key(self, inputs: &impl Serialize) -> u64 {
        let version = Self::VERSIONS.into_iter().find(|(stage, _)| *stage == self);
        text::fingerprint_of(&(env!("CARGO_PKG_VERSION"), version, inputs))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    pub stage: Stage,
    pub part: Part,
}

impl TaskId {
    pub fn new(stage: Stage, cluster: &str, period: impl ToString) -> Self {
        Self {
            stage,
            part: Part::new(cluster, period),
        }
    }

    pub fn of_site(stage: Stage, period: impl ToString) -> Self {
        Self {
            stage,
            part: Part::of_site(period),
        }
    }

    /// As `STAGE/CLUSTER/PERIOD`.
    pub fn name(&self) -> Text {
        compact_str::format_compact!("{}/{}", self.stage.name(), self.part.label())
    }

    /// The tasks of a stage that have run.
    pub fn recorded(lake: &Lake, stage: Stage) -> impl Iterator<Item = (Self, &TaskRecord)> {
        let prefix = Text::from(stage.name()) + "/";
        let records = lake.manifest.tasks.range(prefix.clone()..);
        records.map_while(move |(name, record)| {
            let part = Part::from_label(name.strip_prefix(prefix.as_str())?)?;
            Some((Self { stage, part }, record))
        })
    }

    /// What the files that it shares with the other days of its month are listed under.
    pub fn of_month(&self) -> Option<Self> {
        let month = self.part.day()?.month();
        Some(Self {
            stage: self.stage,
            part: Part {
                period: month.to_string().into(),
                ..self.part.clone()
            },
        })
    }

    /// The file of its own that it wrote to a table.
    pub fn file<'l>(&self, lake: &'l Lake, table: &dyn AnyTable) -> Option<&'l DataFile> {
        let name = self.name();
        lake.files_of(table.name(), &self.part)
            .iter()
            .find(|file| file.task.as_ref() == Some(&name))
    }
}

/// A planned task. `work` is what its stage needs to run it.
pub struct Task<W> {
    pub id: TaskId,
    pub key: u64,
    /// An estimate of the memory that it takes.
    pub bytes: usize,
    pub work: W,
}

/// What a task has made.
#[derive(Default)]
pub struct Output {
    /// Staged, and not yet in the draft.
    pub files: Vec<(&'static str, DataFile)>,
    /// Its day's rows for the stage's shared tables.
    pub day_rows: BTreeMap<&'static str, RecordBatch>,
    pub record: TaskRecord,
    /// Takes the place of the planned key, where the task has found that it reads more or less than it did before.
    pub key: Option<u64>,
}

impl Output {
    pub fn write<R: Row>(
        &mut self,
        draft: &Draft,
        table: &Table<R>,
        part: &Part,
        rows: &Batch<R>,
    ) -> Result<()> {
        self.write_all(draft, table, part, std::slice::from_ref(rows))
    }

    /// For a few rows.
    pub fn write_rows<R: Row>(
        &mut self,
        draft: &Draft,
        table: &Table<R>,
        part: &Part,
        rows: &[R],
    ) -> Result<()> {
        self.write(draft, table, part, &table.batch(rows)?)
    }

    pub fn write_all<R: Row>(
        &mut self,
        draft: &Draft,
        table: &Table<R>,
        part: &Part,
        rows: &[Batch<R>],
    ) -> Result<()> {
        let batches: Vec<RecordBatch> = rows.iter().map(|batch| batch.arrow().clone()).collect();
        if let Some(file) = draft.write(table, part, &batches)? {
            self.files.push((table.name, file));
        }
        Ok(())
    }

    /// Writes rows that a later stage reads, and keeps them in memory for it.
    pub fn keep_in_memory<R: Row>(
        &mut self,
        draft: &Draft,
        table: &Table<R>,
        part: &Part,
        rows: &Batch<R>,
    ) -> Result<()> {
        if let Some(file) = draft.write(table, part, std::slice::from_ref(rows.arrow()))? {
            draft.keep_in_memory(table, &file, rows.arrow());
            self.files.push((table.name, file));
        }
        Ok(())
    }

    pub fn share<R: Row>(&mut self, table: &Table<R>, rows: &Batch<R>) {
        self.day_rows.insert(table.name, rows.arrow().clone());
    }

    pub fn add_digest(&mut self, period: impl ToString, hash: u64) {
        let digest = self
            .record
            .digests
            .entry(period.to_string().into())
            .or_default();
        *digest = digest.wrapping_add(hash);
    }
}

/// For each day, the tasks of a cluster that have a digest for it: their own day, and the digest.
pub fn digests_by_day(
    lake: &Lake,
    stage: Stage,
    cluster: &str,
) -> BTreeMap<Option<Day>, Vec<(Day, u64)>> {
    let mut by_day = BTreeMap::<_, Vec<_>>::new();
    for (id, record) in TaskId::recorded(lake, stage).filter(|(id, _)| id.part.is_of(cluster)) {
        let Some(task_day) = id.part.day() else {
            continue;
        };
        for (period, &digest) in &record.digests {
            by_day
                .entry(Day::parse(period))
                .or_default()
                .push((task_day, digest));
        }
    }
    by_day
}
