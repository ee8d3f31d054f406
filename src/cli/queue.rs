//! `sledger queue`

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Done;
use super::{show, terminal};
use crate::error::usage;
use crate::sources::slurm::Kind;
use crate::sources::slurm::command::requests;
use crate::tools::dumps::{Dumps, current_login};
use crate::tools::queue::{Cluster, History, PricedQueue};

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

pub fn run(args: &Args) -> Result<Done> {
    let cluster = cluster(args)?;
    let by_default = !args.partition && !args.job && !args.history;
    if args.partition || args.all {
        show::queue::partitions(&cluster)?;
    }
    let user = args.user.clone().unwrap_or_else(current_login);
    let mut dumps = Dumps::at(&args.dumps)?;
    if args.job || args.all || by_default {
        jobs(args, &cluster, &user, &mut dumps)?;
    }
    if args.history || args.all || by_default {
        history(args, &cluster, &user, &mut dumps)?;
    }
    Ok(show::rejects::of_dumps(&dumps))
}

fn cluster(args: &Args) -> Result<Cluster> {
    let mut cluster = match &args.cluster {
        Some(path) => Cluster::of_file(path)?,
        None => Cluster::of_host(terminal::warn)?,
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

fn jobs(args: &Args, cluster: &Cluster, user: &str, dumps: &mut Dumps) -> Result<()> {
    if args.dumps.is_empty() {
        dumps.ask(&requests::queue(Some(user)))?;
    }
    match PricedQueue::newest(dumps, cluster, user) {
        Some(queue) => show::queue::jobs(&queue)?,
        None if args.job => terminal::note("these dumps hold no queue; add one of squeue"),
        None => {}
    }
    Ok(())
}

fn history(args: &Args, cluster: &Cluster, user: &str, dumps: &mut Dumps) -> Result<()> {
    let history = if args.dumps.is_empty() {
        History::ask(user, dumps)?
    } else if !args.history && !dumps.has(Kind::Sreport) {
        return Ok(());
    } else if args.user.is_some() {
        History::of_user(user, dumps)
    } else {
        History::of_user_or_all(user, dumps)
    };
    if history.is_of_all_users {
        terminal::note(&format!(
            "sreport's dumps have no row of {user}, so all users are summed; name one with `-u`"
        ));
    }
    show::queue::history(cluster, &history)
}
