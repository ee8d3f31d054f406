//! `sledger queue`: gqueue's three displays.

use std::collections::BTreeMap;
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
use crate::sources::slurm::command::Slurm;
use crate::stages::account::{
    self, DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, Hardware,
};
use crate::tables::{QueueRow, ReportedUsage};
use crate::text::{counted, printable};
use crate::time::{DAY, Span, Time};

const HISTORY_DAYS: [i64; 4] = [1, 7, 30, 90];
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

struct Cluster {
    file: Option<(PathBuf, Gqueue)>,
    pue: f64,
    intensity: f64,
}

impl Cluster {
    fn hardware(&self, partition: &str) -> (Hardware, bool) {
        let Some((_, file)) = &self.file else {
            return (Hardware::default(), true);
        };
        let listed = partition.split(',').find_map(|name| file.partition(name));
        (
            listed
                .or(file.partition(&file.default_partition))
                .map(|partition| partition.hardware())
                .unwrap_or_default(),
            listed.is_some(),
        )
    }

    fn grams(&self, hardware: &Hardware, seconds: i64, cpus: i64, gpus: i64) -> f64 {
        account::request_kwh(
            hardware,
            seconds as f64 / 3600.0,
            cpus as f64,
            gpus as f64,
            None,
        ) * self.pue
            * self.intensity
    }
}

fn readable(mut grams: f64) -> String {
    let mut units = ["gCO2e", "kgCO2e", "TCO2e"].as_slice();
    while grams >= 1000.0 && units.len() > 1 {
        (grams, units) = (grams / 1000.0, &units[1..]);
    }
    format!("{grams:.1} {}", units[0])
}

/// Looks in `SLEDGER_CLUSTER_DATA`, beside the link or program that was called, here, and under `/etc/sledger`.
fn find_by_host() -> Option<(PathBuf, Gqueue)> {
    let called = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path)
        .map(|folder| folder.join(&called))
        .find(|program| program.is_file());
    let programs = [Some(called), on_path, std::env::current_exe().ok()]
        .into_iter()
        .flatten();
    let folders = programs
        .filter_map(|program| Some(program.parent()?.to_owned()))
        .chain([".", "/etc/sledger"].map(PathBuf::from));
    let folders = std::env::var_os("SLEDGER_CLUSTER_DATA")
        .map(PathBuf::from)
        .into_iter()
        .chain(folders.map(|folder| folder.join("cluster_data")));
    let host = files::host_name();
    let is_here = |name: &String| {
        *name == host
            || name.split('.').next() == Some(&host)
            || host.split('.').next() == Some(name)
    };
    let paths = folders.flat_map(|folder| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect::<std::collections::BTreeSet<_>>()
    });
    let read = |path: PathBuf| {
        Gqueue::read(&path)
            .inspect_err(|error| terminal::warn(&format!("{error:#}")))
            .ok()
            .map(|file| (path, file))
    };
    paths
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .filter_map(read)
        .find(|(_, file)| file.hostnames.iter().any(is_here))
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
        None => find_by_host(),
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
    let pue = file
        .as_ref()
        .and_then(|(_, file)| file.pue.as_ref()?.as_f64())
        .unwrap_or(DEFAULT_PUE);
    let intensity = args
        .carbon_intensity
        .or(file.as_ref().map(|(_, file)| file.carbon_intensity))
        .unwrap_or(DEFAULT_INTENSITY);
    let (cluster, by_default) = (
        Cluster {
            file,
            pue,
            intensity,
        },
        !args.partition && !args.job && !args.history,
    );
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
        dumps.extend(live(Slurm::queue_command(Some(&user)))?);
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
        let mut windows = Vec::new();
        for days in HISTORY_DAYS {
            let local = |time: i64| Time(time).civil(&jiff::tz::TimeZone::UTC);
            let options = [
                format!("Users={user}"),
                format!("Start={}", local(Time::now().0 - days * DAY)),
                format!("End={}", local(Time::now().0)),
            ];
            let report = live(Slurm::report_command(
                &["user", "Top", "TopCount=30000"],
                &options,
            ))?;
            windows.push((
                counted(days as usize, "day"),
                report
                    .iter()
                    .flat_map(|(rows, _)| &rows.usage)
                    .filter(|row| row.tres == "cpu")
                    .map(|row| row.used_s)
                    .sum(),
            ));
            dumps.extend(report);
        }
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

/// Each period of the dumps, with its CPU seconds.
fn dumped_windows(dumps: &[Dump], user: &str, is_named: bool) -> Vec<(String, i64)> {
    let mut rows: Vec<ReportedUsage> = dumps
        .iter()
        .flat_map(|(rows, _)| &rows.usage)
        .filter(|row| row.tres == "cpu")
        .cloned()
        .collect();
    let is_whole = !is_named && rows.iter().all(|row| row.user_name != user);
    if is_whole && !rows.is_empty() {
        terminal::note(&format!(
            "sreport's dumps have no row of {user}, so all users are summed; name one with `-u`"
        ));
    }
    rows.sort_by(|a, b| {
        (a.period(), &a.user_name, &a.account, a.resolution_s).cmp(&(
            b.period(),
            &b.user_name,
            &b.account,
            b.resolution_s,
        ))
    });
    rows.dedup_by(|a, b| {
        (a.period(), &a.user_name, &a.account) == (b.period(), &b.user_name, &b.account)
    });
    let mut periods = BTreeMap::<(i64, Span), i64>::new();
    for period in rows.chunk_by_mut(|a, b| a.period() == b.period()) {
        crate::stages::merge::mark_counted_usage(period);
        let used = period
            .iter()
            .filter(|row| row.counted && (is_whole || row.user_name == user))
            .map(|row| row.used_s)
            .sum();
        periods.insert((period[0].period().seconds(), period[0].period()), used);
    }
    let newest = periods.keys().map(|(_, span)| span.end).max();
    // Reports of single days, as `collect` saves them, add up to gqueue's windows.
    if let Some(end) = newest.filter(|_| {
        periods.len() > 1
            && periods
                .keys()
                .all(|(seconds, _)| (seconds - DAY).abs() <= 3600)
    }) {
        let window = |days: i64| {
            let within = periods
                .iter()
                .filter(|((_, span), _)| span.start >= end - days * DAY - 3600);
            (
                counted(within.clone().count(), "day"),
                within.map(|(_, used)| used).sum(),
            )
        };
        let mut windows = Vec::from([1, 7, 30, 90].map(window));
        windows.dedup();
        return windows;
    }
    let name = |span: Span| {
        let until = if Some(span.end) == newest {
            String::new()
        } else {
            format!(" up to {}", Time(span.end - 1).utc_day())
        };
        counted(
            (span.seconds() as usize)
                .saturating_sub(3600)
                .div_ceil(DAY as usize)
                .max(1),
            "day",
        ) + &until
    };
    periods
        .iter()
        .map(|((_, span), used)| (name(*span), *used))
        .collect()
}

fn history_lines(cluster: &Cluster, windows: &[(String, i64)]) -> Result<()> {
    say!("Carbon footprint over the last:")?;
    if windows.is_empty() {
        terminal::note("these dumps hold no use; add one of `sreport user top`");
    }
    Ok(windows.iter().try_for_each(|(name, seconds)| {
        say!(
            "{name}: {}",
            readable(cluster.grams(&cluster.hardware("").0, *seconds, 1, 0))
        )
    })?)
}
