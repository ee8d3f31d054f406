//! Which runs count on each of a cluster's days, and what else must be read to account for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::context::Cluster;
use super::task::{Stage, TaskId, digests_by_day};
use crate::lake::{DataFile, Lake, Part};
use crate::stages::account::{Booking, DayRuns};
use crate::stages::merge::MARGIN_SECONDS;
use crate::tables::{self, *};
use crate::text;
use crate::time::Day;

/// The memory that a run takes on its way through a day's task.
const RUN_BYTES: usize = 2500;
/// Carried runs stay in memory for this many days after their last, for the tasks that lag behind.
const LAG_DAYS: i32 = 16;

/// The runs that started on one day.
struct StartDay {
    file: DataFile,
    /// The last day on which one of them counts.
    last_day: Day,
    /// Covers the archive's rows for them, and the machine that they ran on.
    surroundings: u64,
}

/// Some runs of one day, with what the archive said of them.
#[derive(Clone)]
struct Bundle {
    runs: Batch<Job>,
    archived: ArchivedRows,
}

#[derive(Clone, Default)]
pub struct ArchivedRows {
    pub profiles: Vec<Batch<EnergyProfile>>,
    pub allocations: Vec<Batch<Allocation>>,
    pub findings: Vec<Batch<Finding>>,
}

pub struct LoadedDay {
    pub runs: DayRuns,
    pub archived: ArchivedRows,
}

pub struct DayPlan<'a> {
    pub cluster: &'a Cluster<'a>,
    starts: BTreeMap<Day, StartDay>,
    /// For each day, the other days whose runs count on it, each with the digest of those runs.
    visitors: BTreeMap<Option<Day>, Vec<(Day, u64)>>,
    /// A long run is needed by each of its days, and is read once.
    carried: Mutex<BTreeMap<Day, Arc<Bundle>>>,
}

impl<'a> DayPlan<'a> {
    pub fn new(lake: &Lake, cluster: &'a Cluster<'a>) -> Self {
        let mut starts = BTreeMap::new();
        for (id, record) in
            TaskId::recorded(lake, Stage::Merge).filter(|(id, _)| id.part.is_of(cluster.name))
        {
            let Some((day, file)) = id.part.day().zip(id.file(lake, &JOBS)) else {
                continue;
            };
            let last_other = record
                .digests
                .keys()
                .next_back()
                .and_then(|period| Day::parse(period));
            let last_day = last_other.map_or(day, |other| other.max(day));
            starts.insert(
                day,
                StartDay {
                    file: file.clone(),
                    last_day,
                    surroundings: surroundings(lake, cluster, day),
                },
            );
        }
        let visitors = digests_by_day(lake, Stage::Merge, cluster.name);
        Self {
            cluster,
            starts,
            visitors,
            carried: Mutex::default(),
        }
    }

    /// Every day on which a run counts.
    pub fn days(&self) -> BTreeSet<Day> {
        self.starts
            .keys()
            .copied()
            .chain(self.visitors.keys().flatten().copied())
            .collect()
    }

    fn visitors(&self, day: Day) -> &[(Day, u64)] {
        self.visitors.get(&Some(day)).map_or(&[], Vec::as_slice)
    }

    /// The days on which the runs that count on `day` started.
    pub fn start_days(&self, day: Day) -> impl Iterator<Item = Day> {
        self.visitors(day)
            .iter()
            .map(|(start, _)| *start)
            .chain([day])
    }

    /// The last day on which a run that started on `day` counts.
    pub fn last_day(&self, day: Day) -> Day {
        self.starts.get(&day).map_or(day, |start| start.last_day)
    }

    /// Covers the runs that count on `day`, as that day sees them.
    pub fn fingerprint(&self, day: Day) -> u64 {
        let started = self.starts.get(&day).map(|start| &start.file.name);
        let surroundings: Vec<_> = self
            .start_days(day)
            .map(|start| Some(self.starts.get(&start)?.surroundings))
            .collect();
        text::fingerprint_of(&(started, self.visitors(day), surroundings))
    }

    pub fn bytes(&self, day: Day) -> usize {
        self.starts
            .get(&day)
            .map_or(0, |start| start.file.rows * RUN_BYTES)
    }

    pub fn load(&self, lake: &Lake, day: Day) -> Result<LoadedDay> {
        let mut runs = DayRuns {
            day,
            span: day.span(self.cluster.zone()),
            started: None,
            carried: Vec::new(),
        };
        let mut archived = ArchivedRows::default();
        for &(start_day, _) in self.visitors(day) {
            let bundle = self.carried_from(lake, start_day, day)?;
            runs.carried.push((start_day, bundle.runs.clone()));
            archived.extend(bundle.archived.clone());
        }
        if let Some(start) = self.starts.get(&day) {
            let started = lake.batch(&JOBS, &start.file)?;
            archived.extend(ArchivedRows::of(lake, self.cluster.name, &started)?);
            runs.started = Some(started);
        }
        Ok(LoadedDay { runs, archived })
    }

    fn carried_from(&self, lake: &Lake, start_day: Day, today: Day) -> Result<Arc<Bundle>> {
        let held = || self.carried.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bundle) = held().get(&start_day) {
            return Ok(Arc::clone(bundle));
        }
        let cluster = self.cluster;
        let all = lake.batch(&JOBS, &self.starts[&start_day].file)?;
        let runs = Booking::of(&cluster.config.factors, cluster.name)
            .carried(&all, start_day.span(cluster.zone()))?;
        let bundle = Arc::new(Bundle {
            archived: ArchivedRows::of(lake, cluster.name, &runs)?,
            runs,
        });
        let mut held = held();
        held.retain(|&day, _| self.last_day(day) >= today.plus(-LAG_DAYS));
        held.insert(start_day, Arc::clone(&bundle));
        Ok(bundle)
    }
}

fn surroundings(lake: &Lake, cluster: &Cluster, day: Day) -> u64 {
    // The archive keeps a run under its own start, which may differ from Slurm's.
    let mut names = Vec::new();
    for utc_day in day
        .span(cluster.zone())
        .widened(MARGIN_SECONDS)
        .each_day(&jiff::tz::TimeZone::UTC)
    {
        let part = Part::new(cluster.name, utc_day);
        for table in [
            SOURCE_ENERGY.name,
            SOURCE_ALLOCATIONS.name,
            SOURCE_FINDINGS.name,
        ] {
            names.extend(lake.files_of(table, &part).iter().map(|file| &file.name));
        }
    }
    text::fingerprint_of(&(names, cluster.history.on(day).fingerprint))
}

impl ArchivedRows {
    fn of(lake: &Lake, cluster: &str, runs: &Batch<Job>) -> Result<Self> {
        let runs = runs.select(&["run_id", "sources"])?;
        let mut ids = FxHashSet::<&str>::default();
        runs.for_each(|run| {
            if run.is_archived() {
                ids.insert(run.run_id);
            }
        });
        let days: BTreeSet<Day> = ids
            .iter()
            .filter_map(|id| start_in_run_id(id))
            .map(|start| start.utc_day())
            .collect();
        let parts: Vec<Part> = days
            .into_iter()
            .map(|day| Part::new(cluster, day))
            .collect();
        Ok(Self {
            profiles: rows_of_runs(lake, &SOURCE_ENERGY, &parts, &ids)?,
            allocations: rows_of_runs(lake, &SOURCE_ALLOCATIONS, &parts, &ids)?,
            findings: rows_of_runs(lake, &SOURCE_FINDINGS, &parts, &ids)?,
        })
    }

    fn extend(&mut self, more: Self) {
        self.profiles.extend(more.profiles);
        self.allocations.extend(more.allocations);
        self.findings.extend(more.findings);
    }
}

fn rows_of_runs<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    parts: &[Part],
    ids: &FxHashSet<&str>,
) -> Result<Vec<Batch<R>>> {
    let mut batches = Vec::new();
    for file in parts
        .iter()
        .flat_map(|part| lake.files_of(table.name, part))
    {
        let rows = lake.decode(table, file, &[])?;
        let is_wanted = tables::run_ids(&rows)?
            .views()
            .map(|row| ids.contains(row.run_id))
            .collect();
        batches.push(Batch::new(tables::keep_rows(&rows, is_wanted)?)?);
    }
    Ok(batches)
}
