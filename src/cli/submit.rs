//! `sledger submit`, and the hidden command that its job scripts run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Done;
use super::dumps::LIVE;
use super::terminal::{self, Progress};
use crate::config::{Config, Overrides, Site};
use crate::files;
use crate::pipeline::backfill::{self, Backfill};
use crate::text::counted;
use crate::tools::plan::{Question, Recipes, Request, System};

/// Slurm's own default, for when there is no Slurm to ask.
const MAX_ARRAY_SIZE: usize = 1001;
const THROTTLE: usize = 16;

/// Do a run as a Slurm job array, for archives that outgrow one machine
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger submit pipeline.toml --shards 100 --partition batch --wait"
)]
pub struct Args {
    /// The pipeline file
    pipeline: PathBuf,
    /// Tasks in the array [default: one for each 4 GiB]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
    /// Wait until the result is published, and fail if it is not
    #[arg(long)]
    wait: bool,
    /// Print the job scripts, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Tasks that may run at once [default: 16]
    #[arg(long, value_name = "N")]
    throttle: Option<usize>,
    /// The partition for both jobs
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// The account for both jobs
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// A further option of sbatch, as in --sbatch-option=--qos=low
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch_option: Vec<String>,
    /// Where the lake and the reports go, in place of the file's
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Step {
    submission: PathBuf,
    /// Without it, publish
    #[arg(long)]
    shard: Option<usize>,
    #[arg(long)]
    threads: u16,
}

pub fn step(step: &Step) -> Result<Done> {
    super::start_threads(Some(step.threads))?;
    if let Some(shard) = step.shard {
        return backfill::work(&step.submission, shard, &Progress::start()?).map(|()| Done::Whole);
    }
    let outcome = backfill::publish(&step.submission, &Progress::start()?)?;
    super::run::show(&outcome, true).map(|()| Done::Whole)
}

pub fn run(args: &Args) -> Result<Done> {
    let config = Config::new(Site::load(
        Some(&args.pipeline),
        &Overrides {
            out: args.out.clone(),
            ..Overrides::default()
        },
    )?)?;
    let most = LIVE
        .setting("MaxArraySize")
        .ok()
        .and_then(|size| size.parse().ok())
        .unwrap_or(MAX_ARRAY_SIZE);
    let backfill = Backfill::new(&config, args.shards.map(|shards| shards as usize), most)?;
    let (out, logs) = (config.site.out(), config.site.out().join("submit"));
    let [array, publish] = scripts(args, &config.site, &backfill, &logs)?;
    if args.dry_run {
        if backfill.shards() > 0 {
            say!(
                "{array}\n# The next job is submitted with --dependency=afterok on the array above."
            )?;
        }
        return say!("{}", publish.trim_end())
            .map(|()| Done::Whole)
            .map_err(Into::into);
    }
    backfill.write(&config.site)?;
    let submit = |name: &str, script: &str, options: &[&str]| -> Result<String> {
        let path = logs.join(name);
        files::replace(&path, script)?;
        let answer = LIVE.text(
            &[
                &["sbatch", "--parsable"],
                options,
                &[&path.to_string_lossy()],
            ]
            .concat(),
        )?;
        Ok(answer
            .lines()
            .last()
            .and_then(|line| line.split(';').next())
            .context("sbatch printed no job id")?
            .trim()
            .to_owned())
    };
    let array = (backfill.shards() > 0)
        .then(|| submit("array.sh", &array, &[]))
        .transpose()?;
    let dependency = array
        .as_ref()
        .map(|id| format!("--dependency=afterok:{id}"));
    let publisher = submit(
        "publish.sh",
        &publish,
        &Vec::from_iter(dependency.as_deref()),
    )
    .inspect_err(|_| drop(array.as_ref().map(|id| LIVE.text(&["scancel", id]))))?;
    let tasks = array
        .as_ref()
        .map(|id| {
            format!(
                "array {id} with {}, and ",
                counted(backfill.shards(), "task")
            )
        })
        .unwrap_or_default();
    let saved = if backfill.saved > 0 {
        format!(
            "; {} from before are kept",
            counted(backfill.saved, "piece")
        )
    } else {
        String::new()
    };
    say!(
        "Submitted {tasks}job {publisher} to publish{saved}. Logs go to {}.",
        logs.display()
    )?;
    if !args.wait {
        return Ok(Done::Whole);
    }
    wait_for(
        &array
            .iter()
            .chain([&publisher])
            .cloned()
            .collect::<Vec<_>>()
            .join(","),
    )?;
    // sbatch --wait exits 0 for a job that was cancelled, so only what the jobs left counts.
    let Some(outcome) = backfill.outcome(out) else {
        let tasks: Vec<String> = backfill
            .unfinished()
            .iter()
            .map(|task| format!("{}_{task}", array.as_deref().unwrap_or_default()))
            .collect();
        let what = if tasks.is_empty() {
            format!("the publishing job {publisher}")
        } else {
            format!("task {}", tasks.join(", task "))
        };
        bail!(
            "{what} did not finish, so nothing was published\nhelp: see the logs in {}, then submit again, which redoes only what is missing",
            logs.display()
        );
    };
    let rejects: Vec<String> = serde_json::from_value(outcome["new_rejects"].clone())?;
    terminal::list_rejects(&rejects, "the table `rejects` lists all");
    say!(
        "Published generation {}: {}",
        outcome["generation"],
        out.join("reports/index.html").display()
    )?;
    Ok(if rejects.is_empty() {
        Done::Whole
    } else {
        Done::Partly
    })
}

fn scripts(args: &Args, site: &Site, backfill: &Backfill, logs: &Path) -> Result<[String; 2]> {
    let (settings, recipes, gb) = (
        &site.settings.submit,
        Recipes::load("sledger")?,
        |bytes: u64| bytes as f64 / 1e9,
    );
    let place = [
        (
            "partition",
            args.partition.as_ref().or(settings.partition.as_ref()),
        ),
        (
            "account",
            args.account.as_ref().or(settings.account.as_ref()),
        ),
    ];
    let place = place
        .into_iter()
        .filter_map(|(option, value)| Some(format!("--{option}={}", value?)));
    let common: Vec<String> = place
        .chain([format!("--chdir={}", logs.display())])
        .chain(settings.options.iter().chain(&args.sbatch_option).cloned())
        .collect();
    let quoted = |path: &Path| {
        Ok::<_, anyhow::Error>(shlex::try_quote(&path.to_string_lossy())?.into_owned())
    };
    let command = format!(
        "exec {} backfill {}",
        quoted(&std::env::current_exe()?)?,
        quoted(&backfill.folder)?
    );
    let script = |job: &str, stored: u64, own: Vec<String>, flags: &str| -> Result<String> {
        let inputs = [
            format!("stored_gb={}", gb(stored)),
            format!("largest_job_gb={}", gb(backfill.largest_job_bytes())),
        ];
        let sized = recipes.size(
            &Question {
                job,
                settings: &inputs,
                ..Question::default()
            },
            &System {
                threads_per_core: 1.0,
                cores_per_node: u32::MAX,
                ..System::default()
            },
        )?;
        let request = Request {
            job: format!("sledger-{job}"),
            tasks: Some(1),
            options: [own, common.clone()].concat(),
            ..sized
        };
        Ok(format!(
            "{}\n{command} --threads \"${{SLURM_CPUS_PER_TASK:-{}}}\"{flags}\n",
            request.header()?,
            request.ncores
        ))
    };
    let array = format!(
        "--array=0-{}%{}",
        backfill.shards().saturating_sub(1),
        args.throttle
            .or(settings.throttle)
            .unwrap_or(THROTTLE)
            .max(1)
    );
    Ok([
        script(
            "shard",
            backfill.shard_bytes().max().unwrap_or(0),
            vec![array, "--output=shard-%A_%a.log".into()],
            " --shard \"$SLURM_ARRAY_TASK_ID\"",
        )?,
        // Without this option the job would wait for ever once a task has failed.
        script(
            "publish",
            backfill.stale_bytes,
            vec![
                "--kill-on-invalid-dep=yes".into(),
                "--output=publish-%j.log".into(),
            ],
            "",
        )?,
    ])
}

fn wait_for(ids: &str) -> Result<()> {
    const MOST_FAILURES: u32 = 20;
    let (mut pause, mut failures) = (Duration::from_millis(500), 0);
    loop {
        std::thread::sleep(pause);
        pause = pause.mul_f64(1.2).min(Duration::from_secs(30));
        match LIVE.text(&["squeue", "-h", "-o", "%i", "-j", ids]) {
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
