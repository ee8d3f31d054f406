//! A request, and the options of sbatch that make it.

use anyhow::Result;
use serde::Serialize;

use super::sbatch;
use crate::sources::slurm::values::show_duration;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    pub job: String,
    pub system: Option<String>,
    pub ncores: i64,
    pub nodes: i64,
    pub runtime_min: f64,
    /// For each node.
    pub memory_mib: Option<i64>,
    pub gpus: i64,
    pub reservation: Option<String>,
    /// Further options of sbatch.
    pub options: Vec<String>,
    /// The processes that share the cores. `None` for a rank on each core.
    #[serde(skip)]
    pub tasks: Option<i64>,
}

impl Request {
    /// The top of a job script.
    pub fn header(&self) -> Result<String> {
        let mut header = "#!/bin/bash\n".to_owned();
        for option in self.sbatch_options() {
            header += &sbatch::directive(&option)?;
        }
        Ok(header)
    }

    /// The same options for sbatch's command line, where no `SBATCH_` variable overrides them.
    pub fn arguments(&self) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for option in self.sbatch_options() {
            arguments.extend(sbatch::arguments(&option)?);
        }
        Ok(arguments)
    }

    fn sbatch_options(&self) -> Vec<String> {
        let mut options = vec![
            format!("--job-name={}", self.job),
            format!("--nodes={}", self.nodes),
        ];
        match self.tasks {
            Some(tasks) => {
                options.push(format!("--ntasks={tasks}"));
                options.push(format!("--cpus-per-task={}", self.ncores / tasks));
            }
            None => options.push(format!("--ntasks={}", self.ncores.max(self.nodes))),
        }
        let minutes = (self.runtime_min - 1e-9).ceil().max(1.0) as i64;
        options.push(format!("--time={}", show_duration(minutes * 60)));
        if let Some(mib) = self.memory_mib {
            options.push(format!("--mem={mib}M"));
        }
        if let Some(name) = &self.reservation {
            options.push(format!("--reservation={name}"));
        }
        options.extend_from_slice(&self.options);
        options
    }
}
