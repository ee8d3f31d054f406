//! Sizing a job request, from a recipe or from earlier runs.

mod history;
mod recipes;
mod systems;

use anyhow::Result;
use serde::Serialize;

pub use self::history::{Evidence, from_history};
pub use self::recipes::{Question, Recipes};
pub use self::systems::{System, Systems};
use crate::error::usage;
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
    pub fn header(&self) -> Result<String> {
        let tasks = match self.tasks {
            Some(tasks) => vec![
                format!("--ntasks={tasks}"),
                format!("--cpus-per-task={}", self.ncores / tasks),
            ],
            None => vec![format!("--ntasks={}", self.ncores.max(self.nodes))],
        };
        let sizes = [
            format!("--job-name={}", self.job),
            format!("--nodes={}", self.nodes),
        ]
        .into_iter()
        .chain(tasks);
        let time = format!(
            "--time={}",
            show_duration((self.runtime_min - 1e-9).ceil().max(1.0) as i64 * 60)
        );
        let optional = self
            .memory_mib
            .map(|mib| format!("--mem={mib}M"))
            .into_iter()
            .chain(
                self.reservation
                    .iter()
                    .map(|name| format!("--reservation={name}")),
            );
        let lines: Result<String> = sizes
            .chain([time])
            .chain(optional)
            .chain(self.options.iter().cloned())
            .map(|option| directive(&option))
            .collect();
        Ok(format!("#!/bin/bash\n{}", lines?))
    }
}

/// sbatch splits a directive at spaces and ends it at `#`, unless they stand in quotes.
fn directive(option: &str) -> Result<String> {
    if option.contains(char::is_control) {
        return Err(usage(format!(
            "{option:?} holds a control character, which a job script cannot carry"
        )));
    }
    let is_plain = |value: &str| {
        value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.,:/%@+=[]".contains(c))
    };
    let is_quoted = |value: &str| {
        value
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .is_some_and(|inner| !inner.contains(['"', '\\']))
    };
    Ok(
        match option
            .split_once('=')
            .filter(|(name, value)| is_plain(name) && !is_plain(value))
        {
            Some((name, value)) if is_quoted(value) && name != "--job-name" => {
                format!("#SBATCH {option}\n")
            }
            Some((name, value)) => format!(
                "#SBATCH {name}=\"{}\"\n",
                value.replace('\\', "\\\\").replace('"', "\\\"")
            ),
            None => format!("#SBATCH {option}\n"),
        },
    )
}

/// `given` is one name, or one for CPU systems and one for GPU systems. Either can be `none`.
pub fn reservation(given: &str, system: &System) -> Result<Option<String>> {
    let name = match given.split(',').collect::<Vec<_>>()[..] {
        [both] => both,
        [cpu, gpu] => {
            if system.gpus_per_node > 0 {
                gpu
            } else {
                cpu
            }
        }
        _ => {
            return Err(usage(format!(
                "cannot read the reservation `{given}`\nhelp: give NAME, or CPU_NAME,GPU_NAME"
            )));
        }
    };
    Ok(Some(name.trim().to_owned())
        .filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("none")))
}
