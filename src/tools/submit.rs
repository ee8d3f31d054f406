//! A backfill as two Slurm jobs: an array of shards, and a job that publishes what they leave.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::files;
use crate::pipeline::backfill::Backfill;
use crate::sources::slurm::command::Slurm;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MOST_FAILURES: u32 = 20;

/// One of the two jobs, before it is sized.
pub struct BatchJob {
    /// Its name in the recipe.
    pub name: &'static str,
    pub stored_bytes: u64,
    pub sbatch_options: Vec<String>,
    flags: &'static str,
}

impl BatchJob {
    pub fn array(backfill: &Backfill, throttle: usize) -> Self {
        let last_task = backfill.shards().saturating_sub(1);
        Self {
            name: "shard",
            stored_bytes: backfill.shard_bytes().max().unwrap_or(0),
            sbatch_options: vec![
                format!("--array=0-{last_task}%{}", throttle.max(1)),
                "--output=shard-%A_%a.log".into(),
            ],
            flags: " --shard \"$SLURM_ARRAY_TASK_ID\"",
        }
    }

    pub fn publisher(backfill: &Backfill) -> Self {
        Self {
            name: "publish",
            stored_bytes: backfill.stale_bytes,
            // Without the first option the job would wait for ever once a task has failed.
            sbatch_options: vec![
                "--kill-on-invalid-dep=yes".into(),
                "--output=publish-%j.log".into(),
            ],
            flags: "",
        }
    }

    /// The last line of its script.
    pub fn command(&self, backfill: &Backfill, cores: impl std::fmt::Display) -> Result<String> {
        let program = quoted(&std::env::current_exe()?)?;
        let folder = quoted(&backfill.folder)?;
        let flags = self.flags;
        Ok(format!(
            "exec {program} backfill {folder} --threads \"${{SLURM_CPUS_PER_TASK:-{cores}}}\"{flags}"
        ))
    }
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}

pub struct Scripts {
    /// `None` where no archived job is stale.
    pub array: Option<String>,
    pub publisher: String,
}

/// The ids of the jobs.
pub struct Submitted {
    pub array: Option<String>,
    pub publisher: String,
}

/// Saves the scripts in `folder`, and submits both or neither.
pub fn submit(slurm: &Slurm, scripts: &Scripts, folder: &Path) -> Result<Submitted> {
    let mut array = None;
    if let Some(script) = &scripts.array {
        array = Some(sbatch(slurm, &folder.join("array.sh"), script, None)?);
    }
    let dependency = array
        .as_ref()
        .map(|id| format!("--dependency=afterok:{id}"));
    let publisher = sbatch(
        slurm,
        &folder.join("publish.sh"),
        &scripts.publisher,
        dependency.as_deref(),
    );
    if let (Err(_), Some(id)) = (&publisher, &array) {
        // The refusal of sbatch is the error to show.
        let _ = slurm.text(&["scancel", id]);
    }
    Ok(Submitted {
        array,
        publisher: publisher?,
    })
}

fn sbatch(slurm: &Slurm, path: &Path, script: &str, option: Option<&str>) -> Result<String> {
    files::replace(path, script)?;
    let path = path.to_string_lossy();
    let mut command = vec!["sbatch", "--parsable"];
    command.extend(option);
    command.push(&path);
    let answer = slurm.text(&command)?;
    let id = answer
        .lines()
        .last()
        .and_then(|line| line.split(';').next());
    Ok(id.context("sbatch printed no job id")?.trim().to_owned())
}

impl Submitted {
    /// Returns once neither job is in the queue.
    pub fn wait(&self, slurm: &Slurm) -> Result<()> {
        let ids = match &self.array {
            Some(array) => format!("{array},{}", self.publisher),
            None => self.publisher.clone(),
        };
        let mut pause = FIRST_PAUSE;
        let mut failures = 0;
        loop {
            std::thread::sleep(pause);
            pause = pause.mul_f64(1.2).min(LONGEST_PAUSE);
            match slurm.text(&["squeue", "-h", "-o", "%i", "-j", &ids]) {
                Ok(listed) if listed.is_empty() => return Ok(()),
                Ok(_) => failures = 0,
                Err(error) if error.to_string().contains("Invalid job id") => return Ok(()),
                Err(error) if failures == MOST_FAILURES => {
                    return Err(error.context(format!(
                        "cannot follow jobs {ids}, which go on by themselves"
                    )));
                }
                Err(_) => failures += 1,
            }
        }
    }

    /// Names what failed, where nothing was published.
    pub fn unfinished(&self, backfill: &Backfill) -> String {
        let array = self.array.as_deref().unwrap_or_default();
        let name = |task| format!("task {array}_{task}");
        let tasks: Vec<String> = backfill.unfinished().into_iter().map(name).collect();
        if tasks.is_empty() {
            return format!("the publishing job {}", self.publisher);
        }
        tasks.join(", ")
    }
}
