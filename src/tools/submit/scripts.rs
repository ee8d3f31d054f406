//! The job scripts of a backfill, sized by the recipe `sledger`.

use std::path::Path;

use anyhow::Result;

use crate::config::Site;
use crate::pipeline::backfill::Backfill;
use crate::tools::plan::{Question, Recipes, Request, System};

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

pub struct Script {
    pub text: String,
    /// The script's options again. Only on the command line do they beat `SBATCH_` variables.
    pub arguments: Vec<String>,
}

pub struct Scripts {
    /// `None` where no archived job is stale.
    pub array: Option<Script>,
    pub publisher: Script,
}

const THROTTLE: usize = 16;

/// What the command line chose, which wins over the pipeline file's `[submit]`.
pub struct Choices<'a> {
    pub throttle: Option<usize>,
    pub partition: Option<&'a str>,
    pub account: Option<&'a str>,
    pub sbatch_options: &'a [String],
}

impl Scripts {
    pub fn new(choices: &Choices, site: &Site, backfill: &Backfill, logs: &Path) -> Result<Self> {
        let options = common_options(choices, site, logs);
        let throttle = choices
            .throttle
            .or(site.settings.submit.throttle)
            .unwrap_or(THROTTLE);
        let array = script(&BatchJob::array(backfill, throttle), backfill, &options)?;
        Ok(Self {
            array: (backfill.shards() > 0).then_some(array),
            publisher: script(&BatchJob::publisher(backfill), backfill, &options)?,
        })
    }
}

/// The options of sbatch that both jobs get.
fn common_options(choices: &Choices, site: &Site, logs: &Path) -> Vec<String> {
    let settings = &site.settings.submit;
    let mut options = Vec::new();
    if let Some(name) = choices.partition.or(settings.partition.as_deref()) {
        options.push(format!("--partition={name}"));
    }
    if let Some(name) = choices.account.or(settings.account.as_deref()) {
        options.push(format!("--account={name}"));
    }
    options.push(format!("--chdir={}", logs.display()));
    options.extend_from_slice(&settings.options);
    options.extend_from_slice(choices.sbatch_options);
    options
}

fn script(job: &BatchJob, backfill: &Backfill, common_options: &[String]) -> Result<Script> {
    let gb = |bytes: u64| bytes as f64 / 1e9;
    let inputs = [
        format!("stored_gb={}", gb(job.stored_bytes)),
        format!("largest_job_gb={}", gb(backfill.largest_job_bytes())),
    ];
    let question = Question {
        job: job.name,
        settings: &inputs,
        ..Question::default()
    };
    let any_node = System {
        threads_per_core: 1.0,
        cores_per_node: u32::MAX,
        ..System::default()
    };
    let request = Request {
        job: format!("sledger-{}", job.name),
        tasks: Some(1),
        options: [&job.sbatch_options, common_options].concat(),
        ..Recipes::load("sledger")?.size(&question, &any_node)?
    };
    let command = job.command(backfill, request.ncores)?;
    Ok(Script {
        text: format!("{}\n{command}\n", request.header()?),
        arguments: request.arguments()?,
    })
}
