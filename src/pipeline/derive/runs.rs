//! The merge of one cluster's day: which files may hold sightings of its runs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId, digests_by_day};
use crate::lake::{Draft, Lake, UNDATED};
use crate::pipeline::corrections::BaseFile;
use crate::stages::account::Booking;
use crate::stages::merge::{self, MARGIN_SECONDS};
use crate::tables::*;
use crate::time::{Day, HOUR, Span};

/// The memory that a sighting takes on its way through the task.
const SIGHTING_BYTES: usize = 2200;
/// The merge also looks at runs that start just outside its day, and at their sightings.
const WINDOW_SECONDS: i64 = MARGIN_SECONDS + HOUR;

/// A file of sightings.
struct Sightings {
    table: &'static Table<Job>,
    file: BaseFile,
}

#[derive(Clone, Copy)]
struct FileOfDay {
    number: usize,
    /// For a file of the queue, the digest of its sightings of that day.
    digest: Option<u64>,
}

/// All of one cluster's files of sightings.
struct Index<'a> {
    cluster: &'a Cluster<'a>,
    files: Vec<Sightings>,
    /// For each site day, the files with sightings that may start on it. `None` holds those without a time.
    by_day: BTreeMap<Option<Day>, Vec<FileOfDay>>,
    /// The files with a start that was inferred, or with a job that was resized.
    unusual: Vec<usize>,
}

struct MergeDay<'a> {
    index: &'a Index<'a>,
    day: Option<Day>,
    files: BTreeSet<usize>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let indexes: Vec<Index> = clusters
        .iter()
        .map(|cluster| Index::new(runner.draft, cluster))
        .collect();
    let tasks = indexes
        .iter()
        .flat_map(|index| index.days().into_iter().map(|day| index.task(day)))
        .collect();
    runner.run(Stage::Merge, tasks, merge_day)
}

impl<'a> Index<'a> {
    fn new(lake: &Lake, cluster: &'a Cluster<'a>) -> Self {
        let mut index = Self {
            cluster,
            files: Vec::new(),
            by_day: BTreeMap::new(),
            unusual: Vec::new(),
        };
        for file in cluster.corrections.files(lake, &SOURCE_RUNS, cluster.name) {
            let days = index.days_of_starts(&file);
            let number = index.add(Sightings {
                table: &SOURCE_RUNS,
                file,
            });
            for day in days {
                index.by_day.entry(day).or_default().push(FileOfDay {
                    number,
                    digest: None,
                });
            }
        }
        let mut of_queue = BTreeMap::new();
        for file in lake
            .files(QUEUE_RUNS.name)
            .filter(|file| file.part.is_of(cluster.name))
        {
            let number = index.add(Sightings {
                table: &QUEUE_RUNS,
                file: BaseFile::placed(file.clone()),
            });
            of_queue.insert(file.part.day(), number);
        }
        for (day, digests) in digests_by_day(lake, Stage::Snapshots, cluster.name) {
            let files = digests.into_iter().filter_map(|(seen_on, digest)| {
                Some(FileOfDay {
                    number: *of_queue.get(&Some(seen_on))?,
                    digest: Some(digest),
                })
            });
            index.by_day.entry(day).or_default().extend(files);
        }
        index
    }

    fn add(&mut self, sightings: Sightings) -> usize {
        let bounds = sightings.file.file.bounds;
        if bounds.inferred_time.is_some() || bounds.resized_time.is_some() {
            self.unusual.push(self.files.len());
        }
        self.files.push(sightings);
        self.files.len() - 1
    }

    fn days_of_starts(&self, file: &BaseFile) -> Vec<Option<Day>> {
        match file.today(file.file.part.day().map(Day::utc_span)) {
            Some(starts) => starts.each_day(self.cluster.zone()).map(Some).collect(),
            None => vec![None],
        }
    }

    /// The second run of a resized job starts on a day that no sighting may name.
    fn days(&self) -> BTreeSet<Option<Day>> {
        let resizes = self
            .unusual
            .iter()
            .filter_map(|&number| self.resized_time(number));
        let of_resizes = resizes
            .flat_map(|time| Span::new(time.start, time.end + 1).each_day(self.cluster.zone()));
        self.by_day
            .keys()
            .copied()
            .chain(of_resizes.map(Some))
            .collect()
    }

    fn resized_time(&self, number: usize) -> Option<Span> {
        let file = &self.files[number].file;
        file.today(file.file.bounds.resized_time)
    }

    fn inferred_time(&self, number: usize) -> Option<Span> {
        let file = &self.files[number].file;
        file.today(file.file.bounds.inferred_time)
    }

    /// The files with sightings that start in `time`, or just outside it.
    fn starting_near(&self, time: Span) -> Vec<FileOfDay> {
        let window = time.widened(WINDOW_SECONDS);
        let (first, last) = window.days(self.cluster.zone());
        let is_near = |&FileOfDay { number, .. }: &FileOfDay| {
            let Sightings { table, file } = &self.files[number];
            let starts = file
                .today(file.file.part.day().map(Day::utc_span))
                .filter(|_| table.name == SOURCE_RUNS.name);
            starts.is_none_or(|starts| starts.overlap(window) > 0)
        };
        self.by_day
            .range(Some(first)..=Some(last))
            .flat_map(|(_, files)| files)
            .copied()
            .filter(is_near)
            .collect()
    }

    /// The further files that may tell of the runs of `day`, where a start is inferred or a job was resized.
    fn related_to(&self, day: Span, near: &BTreeSet<usize>) -> BTreeSet<usize> {
        let lifetimes = near
            .iter()
            .filter_map(|&number| self.files[number].file.time())
            .fold(day, Span::hull);
        let mut related = BTreeSet::new();
        for &number in &self.unusual {
            if self
                .inferred_time(number)
                .is_some_and(|time| time.touches(lifetimes))
            {
                related.insert(number);
            }
            if self
                .resized_time(number)
                .is_some_and(|time| time.touches(day.widened(HOUR)))
            {
                let file = &self.files[number].file;
                let starts = file.today(file.file.part.day().map(Day::utc_span));
                related.insert(number);
                related.extend(
                    starts
                        .into_iter()
                        .flat_map(|starts| self.starting_near(starts))
                        .map(|other| other.number),
                );
            }
        }
        if let Some(inferred) = near
            .iter()
            .filter_map(|&number| self.inferred_time(number))
            .reduce(Span::hull)
        {
            let may_tell = |&number: &usize| {
                self.files[number]
                    .file
                    .time()
                    .is_some_and(|time| time.touches(inferred))
            };
            related.extend((0..self.files.len()).filter(may_tell));
        }
        related
    }

    fn task(&'a self, day: Option<Day>) -> Task<MergeDay<'a>> {
        let cluster = self.cluster;
        let span = day.map(|day| day.span(cluster.zone()));
        let near = span.map_or_else(
            || self.by_day[&None].clone(),
            |span| self.starting_near(span),
        );
        let mut files: BTreeSet<usize> = near.iter().map(|file| file.number).collect();
        let related = span
            .map(|span| self.related_to(span, &files))
            .unwrap_or_default();

        let digests: Vec<u64> = near.iter().filter_map(|file| file.digest).collect();
        let of_dumps = near
            .iter()
            .filter(|file| file.digest.is_none())
            .map(|file| &file.number);
        let whole_files: Vec<&BaseFile> = of_dumps
            .chain(&related)
            .map(|&number| &self.files[number].file)
            .collect();
        let settings = (
            cluster.zone().iana_name(),
            Booking::of(&cluster.config.factors, cluster.name),
            cluster.config.applications.fingerprint(),
            day.map(|day| cluster.history.on(day).equipment.fingerprint),
        );
        let key = Stage::Merge.key(&(settings, whole_files, digests));

        files.extend(related);
        let largest = files
            .iter()
            .map(|&number| self.files[number].file.file.rows)
            .max()
            .unwrap_or(0);
        Task {
            id: TaskId::new(
                Stage::Merge,
                cluster.name,
                day.map_or(UNDATED.to_owned(), |day| day.to_string()),
            ),
            key,
            bytes: 2 * largest * SIGHTING_BYTES,
            work: MergeDay {
                index: self,
                day,
                files,
            },
        }
    }
}

fn merge_day(draft: &Draft, task: &Task<MergeDay>) -> Result<Output> {
    let MergeDay { index, day, files } = &task.work;
    let cluster = index.cluster;
    let read = |&number: &usize| {
        index.files[number]
            .file
            .read(draft, index.files[number].table, cluster.name)
    };
    let sightings = files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let part = &task.id.part;
    let mut output = Output::default();
    let applications = &cluster.config.applications;
    let Some(day) = *day else {
        let undated = merge::undated_runs(&sightings, applications, &mut output.record.warnings)?;
        output.keep_in_memory(draft, &WAITING_RUNS, part, &undated)?;
        return Ok(output);
    };

    let span = day.span(cluster.zone());
    let equipment = &cluster.history.on(day).equipment;
    let merged = merge::runs_of_day(
        &sightings,
        span,
        equipment,
        applications,
        &mut output.record.warnings,
    )?;
    output.keep_in_memory(draft, &JOBS, part, &merged.runs)?;
    output.keep_in_memory(draft, &WAITING_RUNS, part, &merged.waiting)?;
    let booking = Booking::of(&cluster.config.factors, cluster.name);
    for (other_day, digest) in
        booking.digests(&booking.carried(&merged.runs, span)?, day, cluster.zone())?
    {
        output.add_digest(other_day, digest);
    }
    Ok(output)
}
