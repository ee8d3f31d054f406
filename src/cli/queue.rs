//! `sledger queue`: gqueue's three displays.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Done;
use super::dumps::{self, Dump};
use super::terminal::{self, DIM, paint};
use crate::config::foreign::Gqueue;
use crate::error::{as_usage, usage};
use crate::expr::Value;
use crate::files;
use crate::sources::slurm::Kind;
use crate::sources::slurm::command::requests;
use crate::stages::account::{
    DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU,
};
use crate::tables::{QueueRow, ReportedUsage};
use crate::text::printable;
use crate::tools::queue::{self, Cluster, Window};

const BAR: usize = 10;

/// Show the carbon footprint of a user's jobs, as gqueue does. A link named `gqueue` runs this command
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger queue -a -c cluster.json\n  sledger queue -j --dumps squeue.txt -u ada"
)]
pub struct Args {
    /// Show the partitions
    #[arg(short, long)]
    partition: bool,
    /// Show the jobs in the queue
    #[arg(short, long)]
    job: bool,
    /// Show the last 1, 7, 30 and 90 days
    #[arg(short = 'r', long)]
    history: bool,
    /// Show all three
    #[arg(short, long)]
    all: bool,
    /// gqueue's cluster file [default: the one in a cluster_data folder that lists this host]
    #[arg(short, long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// The user [default: you]
    #[arg(short, long)]
    user: Option<String>,
    /// In gCO2e/kWh, in place of the cluster file's
    #[arg(long, value_name = "N")]
    carbon_intensity: Option<f64>,
    /// Dumps of squeue and sreport, in place of the live Slurm; `-` is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    dumps: Vec<PathBuf>,
}

fn readable(mut grams: f64) -> String {
    let mut units = ["gCO2e", "kgCO2e", "TCO2e"].as_slice();
    while grams >= 1000.0 && units.len() > 1 {
        (grams, units) = (grams / 1000.0, &units[1..]);
    }
    format!("{grams:.1} {}", units[0])
}

pub fn run(args: &Args) -> Result<Done> {
    if args
        .carbon_intensity
        .is_some_and(|grams| !(0.0..1e5).contains(&grams))
    {
        return Err(usage(
            "`--carbon-intensity` must be a number of gCO2e/kWh, at least 0",
        ));
    }
    let file = match &args.cluster {
        Some(path) => Some((path.clone(), Gqueue::read(path).map_err(as_usage)?)),
        None => queue::find_by_host(terminal::warn),
    };
    if file.is_none() {
        let defaults = format!(
            "{DEFAULT_WATTS_PER_CPU} W a CPU, PUE {DEFAULT_PUE} and {DEFAULT_INTENSITY} gCO2e/kWh"
        );
        terminal::warn(&format!(
            "no file in a cluster_data folder lists the host {}, so the defaults are {defaults}; give `-c FILE`",
            files::host_name()
        ));
    }
    let cluster = Cluster::new(file, args.carbon_intensity);
    let by_default = !args.partition && !args.job && !args.history;
    let (jobs, history) = (
        args.job || args.all || by_default,
        args.history || args.all || by_default,
    );
    if args.partition || args.all {
        partitions(&cluster, args.carbon_intensity.is_some())?;
    }
    let user = args.user.clone().or_else(|| {
        ["USER", "LOGNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok())
    });
    let user = user
        .or_else(|| dumps::LIVE.text(&["id", "-un"]).ok())
        .unwrap_or_default();
    let live = |command: Vec<String>| dumps::gather(&[], None, || Ok(vec![command]));
    let mut dumps = if args.dumps.is_empty() {
        Vec::new()
    } else {
        dumps::gather(&args.dumps, None, || Ok(Vec::new()))?
    };
    if jobs && args.dumps.is_empty() {
        dumps.extend(live(requests::queue(Some(&user)))?);
    }
    let queues = || {
        dumps
            .iter()
            .filter(|(rows, summary)| summary.kind == Kind::Squeue || !rows.queue.is_empty())
    };
    if let Some(queue) = queues()
        .max_by_key(|(_, summary)| summary.time)
        .filter(|_| jobs)
    {
        queue_table(&cluster, queue, &user)?;
    } else if args.job {
        terminal::note("these dumps hold no queue; add one of squeue");
    }
    if history && args.dumps.is_empty() {
        let windows = queue::live_windows(&user, |command| {
            let report = live(command)?;
            let rows = usage_rows(&report);
            dumps.extend(report);
            Ok(rows)
        })?;
        history_lines(&cluster, &windows)?;
    } else if history
        && (args.history
            || dumps
                .iter()
                .any(|(_, summary)| summary.kind == Kind::Sreport))
    {
        history_lines(
            &cluster,
            &dumped_windows(&dumps, &user, args.user.is_some()),
        )?;
    }
    Ok(dumps::complain(&dumps))
}

fn print_table(rows: &[Vec<String>], is_dim: impl Fn(usize) -> bool) -> Result<()> {
    for (index, line) in terminal::aligned(rows, " ").iter().enumerate() {
        match index {
            0 => say!("{line}\n{}", "─".repeat(line.chars().count()))?,
            _ if is_dim(index - 1) => say!("{}", paint(DIM, line))?,
            _ => say!("{line}")?,
        }
    }
    Ok(say!("")?)
}

fn partitions(cluster: &Cluster, is_custom: bool) -> Result<()> {
    let (path, file) = cluster
        .file
        .as_ref()
        .map(|(path, file)| (path.as_path(), file))
        .unzip();
    say!(
        "Config filename: {}",
        printable(&path.unwrap_or(Path::new("none")).to_string_lossy())
    )?;
    let country = if is_custom {
        "custom"
    } else {
        file.map_or("world average", |file| &file.country)
    };
    say!(
        "Carbon intensity: {} gCO2e/kWh ({})",
        Value::Float(cluster.intensity),
        printable(country)
    )?;
    say!(
        "Power Usage Efficiency: {} {}\n",
        Value::Float(cluster.pue),
        if cluster.pue == DEFAULT_PUE {
            " (world average)"
        } else {
            ""
        }
    )?;
    let mut rows = vec![
        [
            "Partition",
            "TDP per core",
            "RAM per core",
            "Footprint per CPU.h",
        ]
        .map(String::from)
        .to_vec(),
    ];
    for (file, partition) in file.iter().flat_map(|file| {
        file.partitions
            .iter()
            .map(move |partition| (file, partition))
    }) {
        let footprint = format!(
            "{:.2} gCO2e/(CPU.h)",
            cluster.grams(&partition.hardware(), 3600, 1, 0)
        );
        let name = |name: &crate::text::Text| {
            format!(
                "{name}{}",
                if *name == file.default_partition {
                    "*"
                } else {
                    ""
                }
            )
        };
        rows.extend(partition.partition_names.iter().map(|one| {
            vec![
                name(one),
                format!("{} W", partition.watts_per_core),
                format!("{} GB", partition.gb_per_core),
                footprint.clone(),
            ]
        }));
    }
    print_table(&rows, |_| false)
}

fn queue_table(cluster: &Cluster, (rows, summary): &Dump, user: &str) -> Result<()> {
    let (newest, is_running) = (
        rows.queue.iter().map(|row| row.time).max(),
        |row: &QueueRow| row.state.as_deref() == Some("RUNNING"),
    );
    let is_live = |row: &&QueueRow| {
        Some(row.time) == newest
            && !crate::tables::Job {
                state: row.state.clone(),
                ..Default::default()
            }
            .is_final()
    };
    let mut jobs: Vec<&QueueRow> = rows
        .queue
        .iter()
        .filter(is_live)
        .filter(|row| row.user_name.as_ref().is_none_or(|name| name == user))
        .collect();
    jobs.sort_by_key(|row| !is_running(row));
    let mut table = vec![
        [
            "Directory",
            "Job name",
            "Job-ID",
            "Partition",
            "Cores",
            "Status",
            "CO2",
            "Total CO2",
        ]
        .map(String::from)
        .to_vec(),
    ];
    let mut notes = std::collections::BTreeSet::new();
    for job in &jobs {
        let text = |text: &Option<crate::text::Text>| text.as_deref().unwrap_or("-").to_owned();
        let ((hardware, is_listed), gpus) = (
            cluster.hardware(job.partition.as_deref().unwrap_or_default()),
            job.gpus.unwrap_or(0),
        );
        notes.extend((!is_listed).then(|| {
            format!(
                "partition {} is not in the cluster file, and is priced as the default partition",
                text(&job.partition)
            )
        }));
        notes.extend((gpus > 0 && hardware.watts_per_gpu.is_none()).then(|| {
            format!("each GPU is taken to draw {DEFAULT_WATTS_PER_GPU} W; `TDP_per_GPU` in the cluster file sets it")
        }));
        notes.extend(job.tasks.is_none().then(|| {
            format!(
                "the task list of {} was cut, so one task is counted; `squeue -r` lists all",
                text(&job.slurm_id)
            )
        }));
        let grams = |seconds: Option<i64>| {
            seconds.zip(job.cpus).map(|(seconds, cpus)| {
                readable(
                    cluster.grams(&hardware, seconds, cpus, gpus) * job.tasks.unwrap_or(1) as f64,
                )
            })
        };
        let done = job
            .elapsed_s
            .zip(job.time_limit_s.filter(|&limit| limit > 0))
            .map(|(elapsed, limit)| {
                BAR.min((elapsed as f64 / limit as f64 * BAR as f64 + 0.5) as usize)
            });
        let status = done.filter(|_| is_running(job)).map_or_else(
            || text(&job.state),
            |done| "█".repeat(done) + &"─".repeat(BAR - done),
        );
        let so_far = grams(job.elapsed_s.filter(|_| is_running(job))).unwrap_or("-".into());
        let directory = job
            .work_dir
            .as_deref()
            .and_then(|path| path.trim_end_matches('/').rsplit('/').next())
            .unwrap_or("-")
            .to_owned();
        let cpus = job.cpus.map_or("-".into(), |cpus| cpus.to_string());
        table.push(vec![
            directory,
            text(&job.name),
            text(&job.slurm_id),
            text(&job.partition),
            cpus,
            status,
            so_far,
            grams(job.time_limit_s).unwrap_or("-".into()),
        ]);
    }
    print_table(&table, |index| !is_running(jobs[index]))?;
    notes.extend(
        (jobs.is_empty() && summary.has_users && !rows.queue.is_empty())
            .then(|| format!("the dump has no job of {user}; name a user with `-u`")),
    );
    notes.iter().for_each(|note| terminal::note(note));
    Ok(())
}

fn usage_rows(dumps: &[Dump]) -> Vec<ReportedUsage> {
    dumps
        .iter()
        .flat_map(|(rows, _)| &rows.usage)
        .cloned()
        .collect()
}

fn dumped_windows(dumps: &[Dump], user: &str, is_named: bool) -> Vec<Window> {
    let mut rows = usage_rows(dumps);
    rows.retain(|row| row.tres == "cpu");
    if is_named || rows.is_empty() || rows.iter().any(|row| row.user_name == user) {
        return queue::dumped_windows(rows, Some(user));
    }
    terminal::note(&format!(
        "sreport's dumps have no row of {user}, so all users are summed; name one with `-u`"
    ));
    queue::dumped_windows(rows, None)
}

fn history_lines(cluster: &Cluster, windows: &[Window]) -> Result<()> {
    say!("Carbon footprint over the last:")?;
    if windows.is_empty() {
        terminal::note("these dumps hold no use; add one of `sreport user top`");
    }
    let (hardware, _) = cluster.hardware("");
    for window in windows {
        let grams = cluster.grams(&hardware, window.cpu_seconds, 1, 0);
        say!("{}: {}", window.name, readable(grams))?;
    }
    Ok(())
}
