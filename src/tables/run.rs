//! What follows from the fields of one sighting or run.

use anyhow::Result;
use arrow_array::RecordBatch;
use compact_str::ToCompactString;
use jiff::tz::TimeZone;

use super::row::row;
use super::{Batch, Bounds, Job, Str};
use crate::text::Text;
use crate::time::{HOUR, Span, Time, Written};

/// Who saw a run, from the least believed to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Squeue,
    Archive,
    Sacct,
}

impl Source {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Squeue => "squeue",
            Self::Archive => "archive",
            Self::Sacct => "sacct",
        }
    }
}

/// How much an archive has of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchivedContent {
    MetaOnly,
    /// The series and a part of the metadata, as cc-backend's retention keeps them in Parquet.
    Retained,
    Whole,
}

impl ArchivedContent {
    /// Its number in a sighting's `form`.
    pub const fn form(self) -> i64 {
        match self {
            Self::Retained => -1,
            Self::MetaOnly => 0,
            Self::Whole => 1,
        }
    }
}

/// Where a run's GPU use comes from, from the least believed to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuUseSource {
    /// Slurm's `gres/gpuutil`, which is a peak.
    Gpuutil,
    Jobstats,
    Archive,
}

impl GpuUseSource {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gpuutil => "gpuutil",
            Self::Jobstats => "jobstats",
            Self::Archive => "archive",
        }
    }
}

impl<S: Str> Job<S> {
    /// The one source that saw it. `None` for a run that several saw.
    pub fn source(&self) -> Option<Source> {
        let all = [Source::Sacct, Source::Squeue, Source::Archive];
        all.into_iter()
            .find(|source| *self.sources == *source.name())
    }

    /// Whether this is an archive's sighting with that content.
    pub fn has_content(&self, content: ArchivedContent) -> bool {
        self.form == Some(content.form()) && self.is_only_from(Source::Archive)
    }

    /// By the archive's series, or else by Slurm's CPU time.
    pub fn share_of_cpus_used(&self) -> Option<f64> {
        let by_slurm = self.cpu_efficiency.filter(|_| !self.first_node_only);
        self.cpu_utilisation.or(by_slurm)
    }

    /// `None` where only a peak is known.
    pub fn share_of_gpus_used(&self) -> Option<f64> {
        self.gpu_utilisation
            .filter(|_| self.gpu_use_source() != Some(GpuUseSource::Gpuutil))
    }

    /// A lake of an earlier release has figures of the archive alone, and names no source.
    pub fn gpu_use_source(&self) -> Option<GpuUseSource> {
        self.gpu_utilisation?;
        let is_named =
            |source: &GpuUseSource| self.gpu_utilisation_source.as_deref() == Some(source.name());
        let of_slurm = [GpuUseSource::Gpuutil, GpuUseSource::Jobstats]
            .into_iter()
            .find(is_named);
        Some(of_slurm.unwrap_or(GpuUseSource::Archive))
    }

    pub fn is_only_from(&self, source: Source) -> bool {
        *self.sources == *source.name()
    }

    pub fn is_archived(&self) -> bool {
        self.sources.starts_with(Source::Archive.name())
    }

    pub fn state(&self) -> &str {
        self.state.as_deref().unwrap_or_default()
    }

    pub fn is_pending(&self) -> bool {
        let says_nothing = self.state.is_none() && !self.ran() && self.end_time.is_none();
        self.state() == "PENDING" || says_nothing
    }

    pub fn is_final(&self) -> bool {
        match self.state.as_deref() {
            Some(state) => !matches!(state, "PENDING" | "RUNNING" | "SUSPENDED"),
            None => self.end_time.is_some(),
        }
    }

    /// Whether its state says that the site ended it, and not its owner or its program.
    pub fn was_ended_by_site(&self) -> bool {
        matches!(self.state(), "NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED")
    }

    /// Whether the job held resources, even if no dump says when.
    pub fn ran(&self) -> bool {
        self.start_time.is_some() || self.elapsed_s.is_some_and(|seconds| seconds > 0)
    }

    /// The time in the run's name. The run belongs to the day of this time.
    pub fn key_time(&self) -> Option<Time> {
        self.start_time.or(self.submit_time).or(self.end_time)
    }

    /// When the run held its resources. One that still runs counts up to Start + Elapsed.
    pub fn span(&self) -> Option<Span> {
        let start = self.start_time?.0;
        let end = match self.end_time {
            Some(end) => end.0.max(start),
            None => start + self.elapsed_s.unwrap_or(0),
        };
        Some(Span::new(start, end))
    }

    /// Its span, or for a job that never started the moment that names it.
    pub fn time_range(&self) -> Option<Span> {
        self.span().or(self.key_time().map(Span::at))
    }

    /// From submission to the end. Those of two sightings of one run always meet.
    pub fn lifetime(&self) -> Option<Span> {
        let range = self.time_range()?;
        Some(
            self.submit_time
                .map_or(range, |submit| range.hull(Span::at(submit))),
        )
    }

    /// When its second run began, if the job was resized.
    pub fn resized_at(&self) -> Option<Time> {
        self.end_time.filter(|_| self.state() == "RESIZING")
    }

    /// The number that the printed id begins with: for a task, that of its array.
    pub fn printed_number(&self) -> Option<i64> {
        printed_number(&self.slurm_id)
    }

    /// The least and the greatest of its job numbers.
    pub fn id_range(&self) -> Option<(i64, i64)> {
        let numbers = [self.job_id, self.printed_number()];
        let least = numbers.into_iter().flatten().min()?;
        Some((least, numbers.into_iter().flatten().max()?))
    }

    /// The time in which the run may have started, if the sighting does not say for certain.
    fn possible_starts(&self) -> Option<Span> {
        if self.start_inferred {
            return self.lifetime();
        }
        let stated = Span::at(self.start_time.filter(|_| self.start_may_be_cut)?);
        Some(
            self.submit_time
                .map_or(stated, |submit| stated.hull(Span::at(submit))),
        )
    }

    pub(super) fn sighting_bounds(&self) -> Bounds {
        Bounds {
            time: self.lifetime(),
            inferred_time: self.possible_starts(),
            resized_time: self.resized_at().map(Span::at),
            job_ids: None,
        }
    }

    pub(super) fn run_bounds(&self) -> Bounds {
        Bounds {
            time: self.time_range(),
            job_ids: self.id_range(),
            ..Bounds::default()
        }
    }

    pub fn hours(&self) -> Option<f64> {
        self.elapsed_s.map(|seconds| seconds as f64 / HOUR as f64)
    }

    /// The hours for which the run held `count` things.
    pub fn hours_of(&self, count: Option<i64>) -> Option<f64> {
        Some(self.hours()? * count? as f64)
    }

    /// The run's name, if `time` is the start that names it.
    pub fn run_id_at(&self, time: Option<Time>) -> Text {
        let mut id = Text::from(&*self.cluster);
        id.push('/');
        match self.job_id {
            Some(number) => id.push_str(&number.to_compact_string()),
            None => id.push_str(&self.slurm_id),
        }
        if let Some(time) = time {
            id.push('/');
            id.push_str(&time.0.to_compact_string());
        }
        id
    }

    /// Fills in the array and the heterogeneous job, which the printed id names.
    pub fn add_id_parts(&mut self) {
        if let Some((_, task)) = self.slurm_id.split_once('_') {
            self.array_task_id = task.parse().ok();
            self.array_job_id = self.printed_number();
        } else if self.slurm_id.contains('+') {
            self.het_job_id = self.printed_number();
        }
    }

    pub fn add_waits(&mut self) {
        let started_at_submit = self.start_inferred && self.end_time.is_none();
        let start = self.start_time.filter(|_| !started_at_submit);
        // A dump may give the wait in place of the time.
        if let (None, Some(start), Some(queued_s)) = (self.eligible_time, start, self.queued_s) {
            self.eligible_time = Some(Time(start.0 - queued_s));
        }
        let wait_since = |time: Option<Time>| Some(start?.0 - time?.0).filter(|&wait| wait >= 0);
        self.wait_s = wait_since(self.submit_time);
        self.queued_s = wait_since(self.eligible_time);
    }

    pub fn add_efficiencies(&mut self) {
        let held = self
            .elapsed_s
            .zip(self.cpus)
            .map(|(seconds, cpus)| seconds as f64 * cpus as f64);
        let held = held.filter(|&held| held > 0.0);
        self.cpu_efficiency = self
            .cpu_used_s
            .zip(held)
            .map(|(used, held)| (used / held).min(1.0));

        let memory = self.peak_memory_bytes.zip(self.memory_bytes);
        self.memory_efficiency = memory.map(|(peak, held)| peak as f64 / held as f64);
    }
}

row! {
    /// The column that joins all tables of runs.
    RunId {
        /// The run.
        run_id: Text,
    }
}

pub fn run_ids(rows: &RecordBatch) -> Result<Batch<RunId>> {
    Batch::new(rows.clone())
}

pub fn printed_number(slurm_id: &str) -> Option<i64> {
    slurm_id.split(['_', '+']).next()?.parse().ok()
}

/// The start in a `run_id`. For an archived run it is the archive's, under which its rows are kept.
pub fn start_in_run_id(run_id: &str) -> Option<Time> {
    run_id.rsplit('/').next()?.parse().ok().map(Time)
}

/// A sighting's times as its dump wrote them.
#[derive(Clone, Copy)]
pub struct RunTimes {
    pub submit: Option<Written>,
    pub eligible: Option<Written>,
    pub start: Option<Written>,
    pub end: Option<Written>,
    pub has_started: bool,
}

impl RunTimes {
    /// What a stored sighting was made from.
    pub fn of<S: Str>(job: &Job<S>) -> Self {
        let stated_start = job.start_time.filter(|_| !job.start_inferred);
        Self {
            submit: Written::stored(job.submit_time, job.written_submit),
            eligible: Written::stored(job.eligible_time, job.written_eligible),
            start: Written::stored(stated_start, job.written_start),
            end: Written::stored(job.end_time, job.written_end),
            has_started: job.start_time.is_some(),
        }
    }

    /// Gives the job the instants that these times mean in `zone`.
    ///
    /// The reader and the merge both come here, so a corrected zone gives what reading again would.
    pub fn apply<S: Str>(self, job: &mut Job<S>, zone: &TimeZone) {
        let readings = |time: Option<Written>| time?.readings(zone);
        job.written_submit = self.submit.and_then(Written::local_seconds);
        job.written_end = self.end.and_then(Written::local_seconds);
        job.submit_time = readings(self.submit).map(|[first, _]| first);
        job.written_eligible = self.eligible.and_then(Written::local_seconds);
        job.eligible_time = readings(self.eligible).map(|times| not_before(times, job.submit_time));
        let end = readings(self.end);
        job.end_time = end.map(|[first, _]| first);
        if !self.has_started {
            return;
        }

        job.written_start = self.start.and_then(Written::local_seconds);
        job.start_inferred = self.start.is_none();
        let elapsed = job.elapsed_s.filter(|_| !job.elapsed_inferred);
        match (readings(self.start), end, elapsed) {
            (Some(starts), Some(ends), _) => {
                let (start, end) = readings_that_fit(starts, ends, elapsed.unwrap_or(0));
                job.start_time = Some(start);
                job.end_time = Some(end);
            }
            (Some(starts), None, _) => job.start_time = Some(not_before(starts, job.submit_time)),
            (None, Some([end, _]), Some(elapsed)) => job.start_time = Some(Time(end.0 - elapsed)),
            (None, ..) => job.start_time = job.submit_time,
        }

        let Some((start, end)) = job.start_time.zip(job.end_time) else {
            return;
        };
        match elapsed {
            // A clock was changed, or the zone is wrong. Elapsed is to be trusted.
            Some(elapsed) if end.0 - start.0 < elapsed => {
                job.end_time = Some(Time(start.0 + elapsed))
            }
            None if job.elapsed_inferred => job.elapsed_s = Some((end.0 - start.0).max(0)),
            _ => {}
        }
    }
}

/// Of two readings in the hour that repeats, the earlier, unless it lies before `limit`.
fn not_before([first, second]: [Time; 2], limit: Option<Time>) -> Time {
    if Some(first) < limit { second } else { first }
}

/// In the hour that repeats, the right readings are those that fit Elapsed.
fn readings_that_fit(starts: [Time; 2], ends: [Time; 2], elapsed: i64) -> (Time, Time) {
    let misfit = |(start, end): (Time, Time)| (end < start, (end.0 - start.0 - elapsed).abs());
    let mut best = (starts[0], ends[0]);
    for pair in [
        (starts[0], ends[1]),
        (starts[1], ends[1]),
        (starts[1], ends[0]),
    ] {
        if misfit(pair) < misfit(best) {
            best = pair;
        }
    }
    best
}
