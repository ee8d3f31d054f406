//! One job's runs, and their rows in the other tables.

use anyhow::Result;

use crate::lake::{Lake, Part};
use crate::tables::{self, JOBS, Row, Table};
use crate::text::Text;

pub struct FoundRun {
    pub run_id: Text,
    /// Where its rows of `jobs`, `job_carbon` and `findings` are.
    pub part: Part,
}

/// `id` is a raw job number, an id as Slurm prints it, or a `run_id`.
pub fn runs_with_id(lake: &Lake, id: &str, cluster: Option<&str>) -> Result<Vec<FoundRun>> {
    let raw: Option<i64> = id.parse().ok();
    let number = id
        .split(['_', '+'])
        .next()
        .and_then(|number| number.parse::<i64>().ok());
    let mut found = Vec::new();
    for file in lake.files(JOBS.name) {
        let may_have_id = number
            .zip(file.bounds.job_ids)
            .is_none_or(|(number, (least, most))| (least..=most).contains(&number));
        if !may_have_id || cluster.is_some_and(|name| !file.part.is_of(name)) {
            continue;
        }
        for job in lake
            .columns(&JOBS, file, &["run_id", "job_id", "slurm_id"])?
            .views()
        {
            if job.slurm_id == id || job.run_id == id || (raw.is_some() && job.job_id == raw) {
                found.push(FoundRun {
                    run_id: job.run_id.into(),
                    part: file.part.clone(),
                });
            }
        }
    }
    Ok(found)
}

pub fn rows_of_run<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    part: &Part,
    run_id: &str,
) -> Result<Vec<R>> {
    let mut rows = Vec::new();
    for batch in lake.part_batches(table, part)? {
        let is_its_row = tables::run_ids(batch.arrow())?
            .views()
            .map(|row| row.run_id == run_id)
            .collect();
        rows.extend(
            tables::Batch::<R>::new(tables::keep_rows(batch.arrow(), is_its_row)?)?.owned_rows(),
        );
    }
    Ok(rows)
}
