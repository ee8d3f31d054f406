//! Single runs, with their rows in the other tables.

use std::cmp::Ordering;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::accounts::AccountTree;
use super::usage::Filter;
use crate::lake::{DataFile, Lake, Part};
use crate::stages::judge::Saving;
use crate::tables::{self, Batch, FINDINGS, Finding, JOB_CARBON, JOBS, Job, JobCarbon, Row, Table};
use crate::text::Text;
use crate::time::Span;

pub struct Run {
    pub job: Job,
    /// `None` for a job that never started.
    pub carbon: Option<JobCarbon>,
    /// The matches first, and of those the one whose advice saves most.
    pub findings: Vec<Finding>,
}

/// Which runs are asked for.
pub struct Selection<'a> {
    pub tree: &'a AccountTree,
    pub filter: &'a Filter,
    pub active_in: Option<Span>,
    /// Without any, every job that started.
    pub states: &'a [Text],
}

impl Run {
    pub fn matches(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.matched)
    }
}

/// `id` is a raw job number, an id as Slurm prints it, or a `run_id`. That of an array or a heterogeneous job gives all its parts.
pub fn runs_with_id(lake: &Lake, id: &str, cluster: Option<&str>) -> Result<Vec<Run>> {
    let number = tables::printed_number(id);
    let raw: Option<i64> = id.parse().ok();
    let is_meant = |job: Job<&str>| {
        let has_number = raw.is_some() && (job.job_id == raw || job.printed_number() == raw);
        has_number || job.slurm_id == id || job.run_id == id
    };
    let mut runs = Vec::new();
    for file in lake.files(JOBS.name) {
        let may_have_id = number
            .zip(file.bounds.job_ids)
            .is_none_or(|(number, (least, most))| (least..=most).contains(&number));
        if may_have_id && cluster.is_none_or(|name| file.part.is_of(name)) {
            runs.extend(runs_in(
                lake,
                file,
                &["run_id", "job_id", "slurm_id"],
                is_meant,
            )?);
        }
    }
    Ok(runs)
}

impl Selection<'_> {
    /// Gives `visit` a day's runs at a time, so that memory does not grow with the period.
    pub fn for_each(&self, lake: &Lake, mut visit: impl FnMut(Run) -> Result<()>) -> Result<()> {
        let columns = [
            "cluster",
            "user_name",
            "account",
            "partition",
            "state",
            "submit_time",
            "start_time",
            "end_time",
            "elapsed_s",
        ];
        let files = lake.files(JOBS.name);
        for file in files.filter(|file| self.active_in.is_none_or(|span| file.touches(span))) {
            runs_in(lake, file, &columns, |job| self.holds(&job))?
                .into_iter()
                .try_for_each(&mut visit)?;
        }
        Ok(())
    }

    fn holds(&self, job: &Job<&str>) -> bool {
        let has_state = match self.states {
            [] => job.ran(),
            states => states.iter().any(|state| state == job.state()),
        };
        let was_active = |span: Span| {
            job.time_range()
                .is_some_and(|time| span.contains(time.start) || time.overlap(span) > 0)
        };
        has_state
            && self.active_in.is_none_or(was_active)
            && self
                .filter
                .partition
                .as_deref()
                .is_none_or(|name| job.partition == Some(name))
            && self
                .filter
                .holds(self.tree, job.cluster, job.account, job.user_name)
    }
}

/// `is_meant` sees only `columns`. The rest is decoded only if it picks a run.
fn runs_in(
    lake: &Lake,
    file: &DataFile,
    columns: &[&str],
    is_meant: impl Fn(Job<&str>) -> bool,
) -> Result<Vec<Run>> {
    let picked: Vec<bool> = lake
        .columns(&JOBS, file, columns)?
        .views()
        .map(is_meant)
        .collect();
    if !picked.contains(&true) {
        return Ok(Vec::new());
    }
    let jobs = Batch::<Job>::new(tables::keep_rows(lake.batch(&JOBS, file)?.arrow(), picked)?)?;
    let mut runs: Vec<Run> = jobs
        .owned_rows()
        .map(|job| Run {
            job,
            carbon: None,
            findings: Vec::new(),
        })
        .collect();
    let index: FxHashMap<Text, usize> = runs
        .iter()
        .enumerate()
        .map(|(at, run)| (run.job.run_id.clone(), at))
        .collect();

    let is_picked = |run_id: &str| index.contains_key(run_id);
    for carbon in rows_of_runs(lake, &JOB_CARBON, &file.part, is_picked)? {
        let run = &mut runs[index[&carbon.run_id]];
        run.carbon = Some(carbon);
    }
    for finding in rows_of_runs(lake, &FINDINGS, &file.part, is_picked)? {
        runs[index[&finding.run_id]].findings.push(finding);
    }
    for Run { job, findings, .. } in &mut runs {
        let saving = |finding: &Finding| {
            finding
                .matched
                .then(|| Saving::of_rule(&finding.tag, finding.scalar, job).weight())
        };
        findings.sort_by(|a, b| saving(b).partial_cmp(&saving(a)).unwrap_or(Ordering::Equal));
    }
    Ok(runs)
}

fn rows_of_runs<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    part: &Part,
    is_meant: impl Fn(&str) -> bool,
) -> Result<Vec<R>> {
    let mut rows = Vec::new();
    for batch in lake.part_batches(table, part)? {
        let picked = tables::run_ids(batch.arrow())?
            .views()
            .map(|row| is_meant(row.run_id))
            .collect();
        rows.extend(Batch::<R>::new(tables::keep_rows(batch.arrow(), picked)?)?.owned_rows());
    }
    Ok(rows)
}

/// The archive's tables are kept by the UTC day of the start that names the run.
pub fn archived_rows<R: Row>(lake: &Lake, table: &Table<R>, job: &Job) -> Result<Vec<R>> {
    let Some(start) = tables::start_in_run_id(&job.run_id) else {
        return Ok(Vec::new());
    };
    rows_of_runs(
        lake,
        table,
        &Part::new(&job.cluster, start.utc_day()),
        |run_id| run_id == job.run_id,
    )
}
