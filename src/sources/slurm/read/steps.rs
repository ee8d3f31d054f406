//! Feeds steps to the run of their id, and parts the two rows of a resized job.
//!
//! Steps nearly always follow their job, so only the last job is held. The others are kept as strays, and a second
//! pass over the file hands their jobs over again.

use rustc_hash::FxHashMap;

use super::Reader;
use super::fields::{Field, Record};
use crate::sources::slurm::values;
use crate::tables::Job;
use crate::text::Text;
use crate::time::Time;

pub struct Step {
    cluster: Option<Text>,
    tasks: Option<i64>,
    is_batch: bool,
    is_extern: bool,
    start: Option<Time>,
    completed: bool,
    /// Over all tasks. `Some(None)`: the step used memory, but how much in all is not known.
    memory_bytes: Option<Option<i64>>,
    max_rss_decimal_gb: Option<f64>,
    energy_j: Option<i64>,
}

impl Step {
    pub fn read(name: &str, record: &Record, reader: &Reader) -> Result<Self, String> {
        let (is_batch, is_extern) = (name.starts_with("ba"), name.starts_with("ex"));
        let rss = record.parse(Field::MaxRss, |cell| {
            values::size(cell, 1).zip(values::decimal_gb(cell, 1))
        })?;
        let one_cpu = record.get(Field::Cpus) == Some("1");
        let tasks = record
            .parse(Field::Tasks, values::count)?
            .or((is_batch || is_extern || one_cpu).then_some(1));
        let total = record.get(Field::UsageTotal).and_then(values::used_memory);
        Ok(Self {
            cluster: record.text(Field::Cluster),
            tasks: tasks.filter(|_| !is_extern),
            is_batch,
            is_extern,
            start: record
                .parse(Field::Start, |cell| {
                    reader.time(cell)?.readings(&reader.options.zone)
                })?
                .map(|[_, later]| later),
            completed: record
                .get(Field::State)
                .is_none_or(|state| state == "COMPLETED"),
            memory_bytes: total
                .map(Some)
                .or(rss.map(|(bytes, _)| bytes.checked_mul(tasks?))),
            max_rss_decimal_gb: rss.map(|(_, gb)| gb),
            energy_j: if is_extern {
                super::jobs::energy(record)?
            } else {
                None
            },
        })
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
        start.0 >= span.start
            && (!job.is_final()
                || start.0 <= span.end + if job.state() == "REQUEUED" { 0 } else { 3600 })
    }
}

struct Open {
    job: Job,
    peak_unknown: bool,
    has_batch: bool,
    has_parallel: bool,
    took_strays: bool,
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

    pub fn open(&mut self, mut job: Job, done: &mut Vec<Job>) {
        self.close(done);
        self.part_resized(&mut job);
        let strays = if self.second_pass {
            self.strays.get_mut(&job.slurm_id)
        } else {
            None
        };
        let mine: Vec<Step> = strays
            .map(|all| all.extract_if(.., |step| step.could_be_of(&job)).collect())
            .unwrap_or_default();
        let open = Open {
            job,
            peak_unknown: false,
            has_batch: false,
            has_parallel: false,
            took_strays: !mine.is_empty(),
        };
        let open = self.open.insert(open);
        mine.iter().for_each(|step| open.feed(step));
    }

    /// The second row of a resized job repeats the first's Start and time. It begins at its own Submit.
    fn part_resized(&mut self, job: &mut Job) {
        let first_start = job.start_time;
        let own_end = job.span().map(|span| Time(span.end));
        let earlier = self.resized.get(&job.slurm_id);
        let earlier = earlier.filter(|row| row.start == first_start && row.end < own_end);
        let (resized_at, written) = match earlier {
            Some(row) if row.end > job.submit_time => (row.end, row.written_end),
            _ => (job.submit_time, job.written_submit),
        };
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
                open.feed(&step)
            }
            _ if self.second_pass => {}
            _ => self.strays.entry(id.into()).or_default().push(step),
        }
    }

    pub fn close(&mut self, done: &mut Vec<Job>) {
        let Some(Open {
            mut job,
            peak_unknown,
            has_batch,
            has_parallel,
            took_strays,
        }) = self.open.take()
        else {
            return;
        };
        if peak_unknown {
            job.peak_memory_bytes = None;
        }
        job.first_node_only = has_batch && !has_parallel && job.nodes > Some(1);
        if !self.second_pass || took_strays {
            done.push(job);
        }
    }
}

impl Open {
    fn feed(&mut self, step: &Step) {
        let job = &mut self.job;
        job.peak_memory_bytes = job
            .peak_memory_bytes
            .max(step.memory_bytes.flatten().filter(|&bytes| bytes > 0));
        job.max_rss_decimal_gb = [job.max_rss_decimal_gb, step.max_rss_decimal_gb]
            .into_iter()
            .flatten()
            .reduce(f64::max);
        job.extern_energy_j = job.extern_energy_j.or(step.energy_j);
        job.tasks = job.tasks.max(step.tasks);
        job.step_failed |= !step.completed;
        self.peak_unknown |= step.memory_bytes == Some(None);
        self.has_batch |= step.is_batch;
        self.has_parallel |= !step.is_batch && !step.is_extern;
    }
}
