//! Feeds steps to the run of their id, and parts the two rows of a resized job.
//!
//! Steps nearly always follow their job, so only the last job is held. The others are kept as strays, and a second
//! pass over the file hands their jobs over again.

use rustc_hash::FxHashMap;

use super::fields::Field;
use super::record::Record;
use super::resources;
use crate::sources::slurm::collect::Mark;
use crate::sources::slurm::values::{self, Usage};
use crate::tables::{GpuUseSource, Job};
use crate::text::Text;
use crate::time::{HOUR, Time};

pub struct Step {
    cluster: Option<Text>,
    tasks: Option<i64>,
    is_batch: bool,
    is_extern: bool,
    start: Option<Time>,
    completed: bool,
    peak_memory: PeakMemory,
    max_rss_decimal_gb: Option<f64>,
    energy_j: Option<i64>,
    cpu_s: Option<f64>,
    /// Its own GPUs, if it lists any.
    gpus: Option<i64>,
    /// Each task's highest sample, summed over tasks and GPUs.
    gpu_percent: Option<f64>,
    gpu_memory_bytes: Option<i64>,
}

/// Over all of a step's tasks.
enum PeakMemory {
    NotMeasured,
    /// Only the largest task's is given, and not how many tasks there were.
    OfUnknownTasks,
    Bytes(i64),
}

impl PeakMemory {
    fn of(total: Option<i64>, of_largest_task: Option<i64>, tasks: Option<i64>) -> Self {
        let estimate = || of_largest_task?.checked_mul(tasks?);
        match total.or_else(estimate) {
            Some(bytes) => Self::Bytes(bytes),
            None if of_largest_task.is_some() => Self::OfUnknownTasks,
            None => Self::NotMeasured,
        }
    }
}

/// Before this release, Slurm's totals of GPU use were wrong.
const RIGHT_GPU_TOTALS: [u32; 3] = [23, 2, 3];
/// Before this one, a task with several GPUs reported only the last.
const ALL_GPUS_OF_A_TASK: [u32; 3] = [24, 5, 1];

impl Step {
    /// `mark` says which release of Slurm printed the record.
    pub fn read(name: &str, record: &Record, start: Option<Time>, mark: Option<&Mark>) -> Self {
        let is_batch = name.starts_with("ba");
        let is_extern = name.starts_with("ex");
        let has_one_task = is_batch || is_extern || record.get(Field::Cpus) == Some("1");
        let tasks = record
            .optional(Field::Tasks, values::count)
            .or(has_one_task.then_some(1));
        let max_rss = record.optional(Field::MaxRss, |cell| values::size(cell, 1));
        let total = record
            .get(Field::UsageTotal)
            .map(values::usage)
            .unwrap_or_default();
        let total_cpu = record.value(Field::TotalCpu).and_then(values::duration);
        let mut step = Self {
            cluster: record.text(Field::Cluster),
            tasks: tasks.filter(|_| !is_extern),
            is_batch,
            is_extern,
            start,
            completed: record
                .get(Field::State)
                .is_none_or(|state| state == "COMPLETED"),
            peak_memory: PeakMemory::of(total.memory_bytes, max_rss, tasks),
            max_rss_decimal_gb: max_rss
                .and_then(|_| values::decimal_gb(record.get(Field::MaxRss)?, 1)),
            energy_j: None,
            cpu_s: total_cpu.filter(|&seconds| seconds > 0.0).or(total.cpu_s),
            gpus: None,
            gpu_percent: None,
            gpu_memory_bytes: None,
        };
        if is_extern {
            step.energy_j = resources::energy(record);
        } else {
            step.add_gpu_use(record, &total, mark);
        }
        step
    }

    fn add_gpu_use(&mut self, record: &Record, total: &Usage, mark: Option<&Mark>) {
        self.gpu_percent = total.gpu_percent;
        self.gpu_memory_bytes = total.gpu_memory_bytes;
        if let (None, Some(tasks)) = (self.gpu_percent, self.tasks) {
            // The largest task's use stands for the mean only where there is one task.
            let largest = record.get(Field::UsageMax).filter(|_| tasks == 1);
            let mean = record
                .get(Field::UsageMean)
                .or(largest)
                .map(values::usage)
                .unwrap_or_default();
            self.gpu_percent = mean.gpu_percent.map(|percent| percent * tasks as f64);
            self.gpu_memory_bytes = mean
                .gpu_memory_bytes
                .and_then(|bytes| bytes.checked_mul(tasks));
        }
        if self.gpu_percent.is_none() {
            return;
        }
        let tres = record.get(Field::Tres).and_then(values::tres);
        self.gpus = tres.map(|tres| tres.gpus).filter(|&gpus| gpus > 0);
        let first_right = if self.gpus > self.tasks {
            ALL_GPUS_OF_A_TASK
        } else {
            RIGHT_GPU_TOTALS
        };
        if mark.is_some_and(|mark| mark.is_before(first_right)) {
            self.gpu_percent = None;
            self.gpu_memory_bytes = None;
        }
    }

    /// False if the step must belong to another run of the same id.
    fn could_be_of(&self, job: &Job) -> bool {
        if self
            .cluster
            .as_ref()
            .is_some_and(|cluster| *cluster != job.cluster)
        {
            return false;
        }
        let (Some(start), Some(span)) = (self.start, job.span().filter(|_| !job.start_inferred))
        else {
            return true;
        };
        // Up to an hour late, for a reading in the hour that repeats.
        let leeway = if job.state() == "REQUEUED" { 0 } else { HOUR };
        start.0 >= span.start && (!job.is_final() || start.0 <= span.end + leeway)
    }
}

struct Open {
    job: Job,
    peak_unknown: bool,
    has_batch: bool,
    has_parallel: bool,
    took_strays: bool,
    /// The sum of the steps.
    cpu_s: f64,
    /// Those of the busiest step.
    gpu_share: Option<f64>,
    gpu_memory_bytes: Option<i64>,
}

struct Resized {
    start: Option<Time>,
    end: Option<Time>,
    written_end: Option<i64>,
}

#[derive(Default)]
pub struct Steps {
    open: Option<Open>,
    strays: FxHashMap<Text, Vec<Step>>,
    second_pass: bool,
    /// Start and end of each RESIZING row so far.
    resized: FxHashMap<Text, Resized>,
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.strays.is_empty()
    }

    pub fn for_second_pass(self) -> Self {
        Self {
            strays: self.strays,
            second_pass: true,
            ..Self::default()
        }
    }

    /// The job id of each step that found no job.
    pub fn ids(&self) -> Vec<&str> {
        let mut ids: Vec<_> = self
            .strays
            .iter()
            .flat_map(|(id, steps)| steps.iter().map(|_| id.as_str()))
            .collect();
        ids.sort_unstable();
        ids
    }

    /// The job of the last row that was one.
    pub fn open_job(&self) -> Option<&Job> {
        self.open.as_ref().map(|open| &open.job)
    }

    pub fn open(&mut self, mut job: Job, done: &mut Vec<Job>) {
        self.close(done);
        self.part_resized(&mut job);
        let strays = if self.second_pass {
            self.strays.get_mut(&job.slurm_id)
        } else {
            None
        };
        let its_strays: Vec<Step> = strays
            .map(|all| all.extract_if(.., |step| step.could_be_of(&job)).collect())
            .unwrap_or_default();
        let open = self.open.insert(Open {
            job,
            peak_unknown: false,
            has_batch: false,
            has_parallel: false,
            took_strays: !its_strays.is_empty(),
            cpu_s: 0.0,
            gpu_share: None,
            gpu_memory_bytes: None,
        });
        for step in &its_strays {
            open.add_step(step);
        }
    }

    /// The second row of a resized job repeats the first's Start and time. It begins at its own Submit.
    fn part_resized(&mut self, job: &mut Job) {
        let first_start = job.start_time;
        let own_end = job.span().map(|span| Time(span.end));
        let earlier = self.resized.get(&job.slurm_id);
        let earlier = earlier.filter(|row| row.start == first_start && row.end < own_end);
        let resize = earlier.filter(|row| row.end > job.submit_time);
        let resized_at = resize.map_or(job.submit_time, |row| row.end);
        let written = resize.map_or(job.written_submit, |row| row.written_end);
        if let (Some(at), Some(span)) = (resized_at, job.span())
            && span.start < at.0
            && at.0 <= span.end
        {
            job.start_time = Some(at);
            job.written_start = written.filter(|_| !job.start_inferred);
            job.elapsed_s = job.elapsed_s.map(|elapsed| elapsed.min(span.end - at.0));
        }
        if job.state() == "RESIZING" {
            let row = Resized {
                start: first_start,
                end: job.end_time,
                written_end: job.written_end,
            };
            self.resized.insert(job.slurm_id.clone(), row);
        }
    }

    pub fn add(&mut self, id: &str, step: Step) {
        match &mut self.open {
            Some(open) if open.job.slurm_id == id && step.could_be_of(&open.job) => {
                open.add_step(&step)
            }
            _ if self.second_pass => {}
            _ => self.strays.entry(id.into()).or_default().push(step),
        }
    }

    pub fn close(&mut self, done: &mut Vec<Job>) {
        if let Some(open) = self
            .open
            .take()
            .filter(|open| !self.second_pass || open.took_strays)
        {
            done.push(open.finish());
        }
    }
}

impl Open {
    fn finish(mut self) -> Job {
        if self.peak_unknown {
            self.job.peak_memory_bytes = None;
        }
        self.job.first_node_only = self.has_batch && !self.has_parallel && self.job.nodes > Some(1);
        // While a job runs, the steps that have ended say little of it.
        if self.job.is_final() || self.job.state.is_none() {
            self.job.cpu_used_s = self
                .job
                .cpu_used_s
                .or(Some(self.cpu_s).filter(|&seconds| seconds > 0.0));
            self.add_gpu_use();
        }
        self.job
    }

    fn add_gpu_use(&mut self) {
        let job = &mut self.job;
        // Slurm does not measure MIG slices.
        if job.gpus.unwrap_or(0) == 0 || job.gpu_cards.is_some() {
            return;
        }
        job.peak_gpu_memory_bytes = job.peak_gpu_memory_bytes.or(self.gpu_memory_bytes);
        if job.gpu_utilisation.is_none() && self.gpu_share.is_some() {
            job.gpu_utilisation = self.gpu_share;
            job.gpu_utilisation_source = Some(Text::const_new(GpuUseSource::Gpuutil.name()));
        }
    }

    fn add_step(&mut self, step: &Step) {
        let job = &mut self.job;
        match step.peak_memory {
            PeakMemory::Bytes(bytes @ 1..) => {
                job.peak_memory_bytes = job.peak_memory_bytes.max(Some(bytes))
            }
            PeakMemory::OfUnknownTasks => self.peak_unknown = true,
            _ => {}
        }
        job.max_rss_decimal_gb = [job.max_rss_decimal_gb, step.max_rss_decimal_gb]
            .into_iter()
            .flatten()
            .reduce(f64::max);
        job.extern_energy_j = job.extern_energy_j.or(step.energy_j);
        job.tasks = job.tasks.max(step.tasks);
        job.step_failed |= !step.completed;

        self.has_batch |= step.is_batch;
        self.has_parallel |= !step.is_batch && !step.is_extern;
        self.cpu_s += step.cpu_s.unwrap_or(0.0);
        self.gpu_memory_bytes = self.gpu_memory_bytes.max(step.gpu_memory_bytes);
        if let (Some(percent), Some(gpus @ 1..)) = (step.gpu_percent, step.gpus.or(job.gpus)) {
            let share = (percent / 100.0 / gpus as f64).min(1.0);
            self.gpu_share = Some(self.gpu_share.map_or(share, |highest| highest.max(share)));
        }
    }
}
