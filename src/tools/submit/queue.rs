//! Submits a backfill's two jobs, and waits for them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::scripts::{Script, Scripts};
use crate::files;
use crate::pipeline::backfill::Backfill;
use crate::sources::slurm::command::{Failure, Slurm};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MOST_FAILURES: u32 = 20;

/// A job that sbatch has taken.
#[derive(Debug, PartialEq)]
pub struct QueuedJob {
    pub id: u64,
    /// With `--clusters`, the id means this job only on the cluster that took it.
    cluster: Option<String>,
}

impl QueuedJob {
    /// Reads `ID` or `ID;CLUSTER`, from the last line that `sbatch --parsable` prints.
    fn parse(answer: &str) -> Option<Self> {
        let mut parts = answer.lines().last()?.trim().splitn(2, ';');
        Some(Self {
            id: parts.next()?.parse().ok()?,
            cluster: parts.next().map(str::to_owned),
        })
    }

    /// What sends a command to the job's cluster.
    fn cluster_option(&self) -> Option<String> {
        let cluster = self.cluster.as_ref()?;
        Some(format!("--clusters={cluster}"))
    }

    fn cancel(&self, slurm: &Slurm) -> Result<()> {
        let mut command = vec!["scancel".to_owned()];
        command.extend(self.cluster_option());
        command.push(self.id.to_string());
        slurm.text(&command)?;
        Ok(())
    }
}

pub struct Submitted {
    pub array: Option<QueuedJob>,
    pub publisher: QueuedJob,
}

/// Saves the scripts in `folder`, and submits both or neither.
pub fn submit(slurm: &Slurm, scripts: &Scripts, folder: &Path) -> Result<Submitted> {
    let publisher_path = folder.join("publish.sh");
    let Some(array_script) = &scripts.array else {
        let publisher = sbatch(slurm, &publisher_path, &scripts.publisher, &[])?;
        return Ok(Submitted {
            array: None,
            publisher,
        });
    };
    let array = sbatch(slurm, &folder.join("array.sh"), array_script, &[])?;

    let mut after_array = vec![format!("--dependency=afterok:{}", array.id)];
    after_array.extend(array.cluster_option());
    match sbatch(slurm, &publisher_path, &scripts.publisher, &after_array) {
        Ok(publisher) => Ok(Submitted {
            array: Some(array),
            publisher,
        }),
        Err(refusal) => match array.cancel(slurm) {
            Ok(()) => Err(refusal),
            Err(error) => bail!(
                "{refusal:#}\nnote: array {} is still in the queue: {error:#}",
                array.id
            ),
        },
    }
}

/// `last_options` come after the script's own, and so win over them.
fn sbatch(
    slurm: &Slurm,
    path: &Path,
    script: &Script,
    last_options: &[String],
) -> Result<QueuedJob> {
    files::replace(path, &script.text)?;
    let mut command = vec!["sbatch".to_owned(), "--parsable".to_owned()];
    command.extend_from_slice(&script.arguments);
    command.extend_from_slice(last_options);
    command.push(path.to_string_lossy().into_owned());
    let answer = slurm.text(&command)?;
    QueuedJob::parse(&answer).with_context(|| format!("sbatch printed no job id, but `{answer}`"))
}

impl Submitted {
    /// Returns once neither job is in the queue.
    pub fn wait(&self, slurm: &Slurm) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        let mut failures = 0;
        loop {
            std::thread::sleep(pause);
            pause = pause.mul_f64(1.2).min(LONGEST_PAUSE);
            match self.is_in_queue(slurm) {
                Ok(false) => return Ok(()),
                Ok(true) => failures = 0,
                Err(error) if failures == MOST_FAILURES => {
                    let ids = self.ids();
                    return Err(error.context(format!(
                        "cannot follow jobs {ids}, which go on by themselves"
                    )));
                }
                Err(_) => failures += 1,
            }
        }
    }

    fn is_in_queue(&self, slurm: &Slurm) -> Result<bool> {
        // A federation may run a job on any member, and its ids are the same on all.
        let place = self.publisher.cluster_option();
        let place = place.as_deref().unwrap_or("--federation");
        match slurm.text(&["squeue", place, "-h", "-o", "%i", "-j", &self.ids()]) {
            Ok(listed) => Ok(listed.lines().any(|line| !line.starts_with("CLUSTER:"))),
            Err(error) if Failure::is_unknown_job(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn ids(&self) -> String {
        match &self.array {
            Some(array) => format!("{},{}", array.id, self.publisher.id),
            None => self.publisher.id.to_string(),
        }
    }

    /// Names what failed, where nothing was published.
    pub fn unfinished(&self, backfill: &Backfill) -> String {
        let tasks = backfill.unfinished();
        let Some(array) = self.array.as_ref().filter(|_| !tasks.is_empty()) else {
            return format!("the publishing job {}", self.publisher.id);
        };
        let name = |task| format!("task {}_{task}", array.id);
        let names: Vec<String> = tasks.into_iter().map(name).collect();
        names.join(", ")
    }
}
