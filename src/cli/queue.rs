//! `sledger queue`: gqueue's three displays.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Done;
use super::dumps::{self, Dump};
use super::lake::{default_pipeline, is_pipeline};
use super::terminal::{self, DIM, paint};
use crate::config::foreign::Gqueue;
use crate::error::{as_usage, usage};
use crate::expr::Value;
use crate::files;
use crate::sources::slurm::Kind;
use crate::sources::slurm::command::requests;
use crate::stages::account::{
    DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, Hardware,
};
use crate::tables::{QueueRow, ReportedUsage};
use crate::text::printable;
use crate::time::Day;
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
    /// gqueue's cluster file, or a pipeline file [default: the one in a cluster_data folder that lists this host, else ./pipeline.toml]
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
    let cluster = cluster(args)?;
    let by_default = !args.partition && !args.job && !args.history;
    if args.partition || args.all {
        partitions(&cluster)?;
    }
    let user = args.user.clone().unwrap_or_else(dumps::own_login);
    let mut dumps = dumps::read_all(&args.dumps)?;
    if args.job || args.all || by_default {
        show_jobs(args, &cluster, &user, &mut dumps)?;
    }
    if args.history || args.all || by_default {
        show_history(args, &cluster, &user, &mut dumps)?;
    }
    Ok(dumps::complain(&dumps))
}

fn cluster(args: &Args) -> Result<Cluster> {
    let mut cluster = match &args.cluster {
        Some(path) if is_pipeline(path) => Cluster::of_pipeline(path)?,
        Some(path) => Cluster::of_gqueue(path.clone(), Gqueue::read(path).map_err(as_usage)?),
        None => cluster_of_host()?,
    };
    if let Some(grams) = args.carbon_intensity {
        if !(0.0..1e5).contains(&grams) {
            return Err(usage(
                "`--carbon-intensity` must be a number of gCO2e/kWh, at least 0",
            ));
        }
        cluster.intensity = grams;
        cluster.grid = "custom".into();
    }
    Ok(cluster)
}

fn cluster_of_host() -> Result<Cluster> {
    if let Some((path, file)) = queue::find_by_host(terminal::warn) {
        return Ok(Cluster::of_gqueue(path, file));
    }
    if let Some(path) = default_pipeline() {
        return Cluster::of_pipeline(&path);
    }
    terminal::warn(&format!(
        "no file in a cluster_data folder lists the host {}, so the defaults are {DEFAULT_WATTS_PER_CPU} W a CPU, PUE {DEFAULT_PUE} and {DEFAULT_INTENSITY} gCO2e/kWh; give `-c FILE`",
        files::host_name()
    ));
    Ok(Cluster::default())
}

fn show_jobs(args: &Args, cluster: &Cluster, user: &str, dumps: &mut Vec<Dump>) -> Result<()> {
    if args.dumps.is_empty() {
        dumps.push(dumps::ask(&requests::queue(Some(user)))?);
    }
    let queues = dumps
        .iter()
        .filter(|(rows, summary)| summary.kind == Kind::Squeue || !rows.queue.is_empty());
    match queues.max_by_key(|(_, summary)| summary.time) {
        Some(queue) => queue_table(cluster, queue, user)?,
        None if args.job => terminal::note("these dumps hold no queue; add one of squeue"),
        None => {}
    }
    Ok(())
}

fn show_history(args: &Args, cluster: &Cluster, user: &str, dumps: &mut Vec<Dump>) -> Result<()> {
    if args.dumps.is_empty() {
        let windows = queue::live_windows(user, |command| {
            let report = dumps::ask(&command)?;
            let rows = report.0.usage.clone();
            dumps.push(report);
            Ok(rows)
        })?;
        return history_lines(cluster, &windows);
    }
    if args.history
        || dumps
            .iter()
            .any(|(_, summary)| summary.kind == Kind::Sreport)
    {
        history_lines(cluster, &dumped_windows(dumps, user, args.user.is_some()))?;
    }
    Ok(())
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

fn partitions(cluster: &Cluster) -> Result<()> {
    let path = cluster.path.as_deref().unwrap_or(Path::new("none"));
    let pue_source = if cluster.pue == DEFAULT_PUE {
        " (world average)"
    } else {
        ""
    };
    say!("Config filename: {}", printable(&path.to_string_lossy()))?;
    say!(
        "Carbon intensity: {} gCO2e/kWh ({})",
        Value::Float(cluster.intensity),
        printable(&cluster.grid)
    )?;
    say!(
        "Power Usage Efficiency: {} {pue_source}\n",
        Value::Float(cluster.pue)
    )?;

    let mut rows = vec![terminal::cells([
        "Partition",
        "TDP per core",
        "RAM per core",
        "Footprint per CPU.h",
    ])];
    for hardware in &cluster.hardware {
        let spec = hardware.spec(0, Day::default());
        let mut names = hardware.partitions.clone();
        if names.is_empty() {
            names.push(hardware.name().into());
        }
        for name in names {
            let star = if Some(&name) == cluster.default_partition.as_ref() {
                "*"
            } else {
                ""
            };
            rows.push(vec![
                format!("{name}{star}"),
                format!("{} W", spec.cpu_watts()),
                spec.gb_per_cpu()
                    .map_or("-".into(), |gb| format!("{gb} GB")),
                format!("{:.2} gCO2e/(CPU.h)", cluster.grams(hardware, 3600, 1, 0)),
            ]);
        }
    }
    print_table(&rows, |_| false)
}

fn is_running(job: &QueueRow) -> bool {
    job.state.as_deref() == Some("RUNNING")
}

fn queue_table(cluster: &Cluster, (rows, summary): &Dump, user: &str) -> Result<()> {
    let newest = rows.queue.iter().map(|row| row.time).max();
    let is_shown = |row: &&QueueRow| {
        let is_live = row
            .state
            .as_deref()
            .is_none_or(|state| matches!(state, "PENDING" | "RUNNING" | "SUSPENDED"));
        Some(row.time) == newest
            && is_live
            && row.user_name.as_ref().is_none_or(|name| name == user)
    };
    let mut jobs: Vec<&QueueRow> = rows.queue.iter().filter(is_shown).collect();
    jobs.sort_by_key(|job| !is_running(job));

    let mut table = vec![terminal::cells([
        "Directory",
        "Job name",
        "Job-ID",
        "Partition",
        "Cores",
        "Status",
        "CO2",
        "Total CO2",
    ])];
    let mut notes = BTreeSet::new();
    for job in &jobs {
        let hardware = hardware_of(job, cluster, &mut notes);
        table.push(job_row(job, cluster, &hardware));
    }
    print_table(&table, |index| !is_running(jobs[index]))?;
    if jobs.is_empty() && summary.has_users && !rows.queue.is_empty() {
        notes.insert(format!(
            "the dump has no job of {user}; name a user with `-u`"
        ));
    }
    for note in &notes {
        terminal::note(note);
    }
    Ok(())
}

/// Adds a note for each thing that is assumed.
fn hardware_of(job: &QueueRow, cluster: &Cluster, notes: &mut BTreeSet<String>) -> Hardware {
    let partition = job.partition.as_deref().unwrap_or("-");
    let own = cluster.hardware_of(partition, job.node_list.as_deref());
    if own.is_none() && !cluster.hardware.is_empty() {
        notes.insert(format!("partition {partition} is not in the cluster file, and is priced as the default partition"));
    }
    let hardware = own.cloned().unwrap_or_else(|| cluster.default_hardware());
    if job.gpus > Some(0) && hardware.watts_per_gpu.is_none() {
        notes.insert(format!("each GPU is taken to draw {DEFAULT_WATTS_PER_GPU} W; `TDP_per_GPU` in the cluster file sets it"));
    }
    if job.tasks.is_none() {
        let id = job.slurm_id.as_deref().unwrap_or("-");
        notes.insert(format!(
            "the task list of {id} was cut, so one task is counted; `squeue -r` lists all"
        ));
    }
    hardware
}

fn job_row(job: &QueueRow, cluster: &Cluster, hardware: &Hardware) -> Vec<String> {
    let footprint = |seconds: Option<i64>| {
        let grams = cluster.grams(hardware, seconds?, job.cpus?, job.gpus.unwrap_or(0));
        Some(readable(grams * job.tasks.unwrap_or(1) as f64))
    };
    let text = |text: Option<&str>| text.map(str::to_owned);
    let directory = job
        .work_dir
        .as_deref()
        .and_then(|path| path.trim_end_matches('/').rsplit('/').next());
    let cells = [
        text(directory),
        text(job.name.as_deref()),
        text(job.slurm_id.as_deref()),
        text(job.partition.as_deref()),
        job.cpus.map(|cpus| cpus.to_string()),
        progress_bar(job).or(text(job.state.as_deref())),
        footprint(job.elapsed_s.filter(|_| is_running(job))),
        footprint(job.time_limit_s),
    ];
    cells.map(|cell| cell.unwrap_or("-".into())).into()
}

fn progress_bar(job: &QueueRow) -> Option<String> {
    let limit = job
        .time_limit_s
        .filter(|&limit| limit > 0 && is_running(job))?;
    let done = BAR.min((job.elapsed_s? as f64 / limit as f64 * BAR as f64 + 0.5) as usize);
    Some("█".repeat(done) + &"─".repeat(BAR - done))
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
    let hardware = cluster.default_hardware();
    for window in windows {
        let grams = cluster.grams(&hardware, window.cpu_seconds, 1, 0);
        say!("{}: {}", window.name, readable(grams))?;
    }
    Ok(())
}
