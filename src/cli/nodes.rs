//! `sledger nodes`: the table of node_usage.awk.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use super::terminal::{self, colour, paint};
use super::{Done, dumps};
use crate::config::{Overrides, Site};
use crate::sources::slurm::command::requests;

use crate::stages::summarise::LoadLimits;
use crate::tables::NodeSnapshot;
use crate::text::printable;
use crate::tools;

const LEGEND: [(&str, &str); 6] = [
    ("legend", ""),
    ("G/T:", " GPUs in use / total GPUs"),
    ("GJ+CJ=T:", " GPU Jobs + CPU Jobs running = total jobs"),
    ("CPU:", " CPU Load"),
    ("/TJ:", " CPU Load / Total jobs running"),
    ("/GU:", " CPU Load / GPU in use"),
];

/// Show each node's GPUs, jobs and load, and the nodes that are out of service
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger nodes\n  sledger nodes --dumps sinfo.txt --dumps squeue.txt --load 140"
)]
pub struct Args {
    /// A pipeline file, for the limits in its `[nodes]`
    pipeline: Option<PathBuf>,
    /// Dumps of sinfo and squeue, in place of the live Slurm; `-` is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    dumps: Vec<PathBuf>,
    /// Print the rows of node_snapshots as JSON
    #[arg(long)]
    json: bool,
    /// The load for each job above which a crowded node is overloaded [default: 14]
    #[arg(long, value_name = "N")]
    load_per_job: Option<f64>,
    /// The same for each GPU in use [default: 20]
    #[arg(long, value_name = "N")]
    load_per_gpu: Option<f64>,
    /// The load above which any node is overloaded [default: by its CPUs]
    #[arg(long, value_name = "N")]
    load: Option<f64>,
}

pub fn run(args: &Args) -> Result<Done> {
    let set = Site::load(args.pipeline.as_deref(), &Overrides::default())?
        .settings
        .nodes;
    let limits = LoadLimits {
        load_per_job: args.load_per_job.unwrap_or(set.load_per_job),
        load_per_gpu: args.load_per_gpu.unwrap_or(set.load_per_gpu),
        load: args.load.or(set.load),
    };
    let dumps = dumps::gather(&args.dumps, None, || {
        Ok(vec![
            requests::node_states(&dumps::LIVE.version()?),
            requests::queue(None),
        ])
    })?;
    let saw_queue = dumps
        .iter()
        .any(|(_, summary)| summary.kind == crate::sources::slurm::Kind::Squeue);
    let done = dumps::complain(&dumps);
    let nodes = tools::nodes::newest_states(dumps::joined(dumps), saw_queue, limits)?;
    if args.json {
        let mut rows = serde_json::to_value(&nodes)?;
        rows.as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(serde_json::Value::as_object_mut)
            .for_each(|row| row.retain(|key, _| key != "path" && key != "stamp"));
        terminal::json(&rows)?;
    } else {
        print(&nodes, limits)?;
    }
    Ok(done)
}

fn print(nodes: &[NodeSnapshot], limits: LoadLimits) -> Result<()> {
    let width = nodes
        .iter()
        .map(|node| node.node.chars().count())
        .fold(11, usize::max);
    let known = |count: Option<i64>| count.map_or("?".into(), |count| count.to_string());
    let gpus = nodes
        .iter()
        .map(|node| known(node.gpus_used).len() + known(node.gpus).len() + 1)
        .fold(3, usize::max);
    let rule = format!(
        "| {} | {} + ------------ + --- + --- + --- + ---------- |",
        "-".repeat(width),
        "-".repeat(gpus)
    );
    say!(
        "{rule}\n| {:>width$} | {:>gpus$} |  GJ + CJ = T | CPU | /TJ | /GU | {:>10} |\n{rule}",
        "Node",
        "G/T",
        "state"
    )?;
    let is_listed_apart = |node: &&NodeSnapshot| !node.in_service || node.powered_off;
    let red_if = |is_red: bool| {
        if is_red {
            colour(AnsiColor::Red)
        } else {
            Style::new()
        }
    };
    let busy = |count: Option<i64>, tint| {
        if count > Some(0) {
            colour(tint)
        } else {
            Style::new()
        }
    };
    for node in nodes.iter().filter(|node| !is_listed_apart(node)) {
        let (state, passed) = (
            printable(node.state.as_deref().unwrap_or("unknown")),
            limits.passed(node),
        );
        let tint = match &*state {
            "draining" | "failing" => colour(AnsiColor::Yellow),
            "idle" => colour(AnsiColor::Green),
            _ => Style::new(),
        };
        let name = paint(
            if passed.contains(&true) {
                red_if(true)
            } else {
                tint
            },
            format_args!("{:>width$}", printable(&node.node)),
        );
        let used = paint(
            busy(node.gpus_used, AnsiColor::Magenta),
            format_args!(
                "{:>1$}",
                known(node.gpus_used),
                gpus - 1 - known(node.gpus).len()
            ),
        );
        let [gpu_jobs, cpu_jobs] = [
            (node.gpu_jobs, AnsiColor::Magenta),
            (node.cpu_jobs, AnsiColor::Blue),
        ]
        .map(|(count, tint)| paint(busy(count, tint), format_args!("{:>2}", known(count))));
        let loads = [node.cpu_load, node.load_per_job, node.load_per_gpu]
            .into_iter()
            .zip(passed);
        let loads: Vec<String> = loads
            .map(|(load, is_red)| {
                paint(
                    red_if(is_red),
                    format_args!(
                        "{:>3}",
                        load.map_or("N/A".into(), |load| (load as i64).to_string())
                    ),
                )
            })
            .collect();
        let jobs = known(node.gpu_jobs.zip(node.cpu_jobs).map(|(gpu, cpu)| gpu + cpu));
        say!(
            "| {name} | {used}/{} | {gpu_jobs} + {cpu_jobs} = {jobs:>2} | {} | {} |",
            known(node.gpus),
            loads.join(" | "),
            paint(tint, format_args!("{state:>10}"))
        )?;
    }
    say!("{rule}")?;
    LEGEND
        .iter()
        .try_for_each(|(name, meaning)| say!("| {name:>width$}{meaning:<0$} |", 49 + gpus))?;
    let short_rule = format!("| {} | ---------- |", "-".repeat(width));
    say!("{rule}\n{short_rule}")?;
    for node in nodes.iter().filter(is_listed_apart) {
        let state = if node.in_service {
            "off"
        } else {
            node.state.as_deref().unwrap_or("unknown")
        };
        let reason = node
            .reason
            .as_ref()
            .map(|reason| format!(" {}", printable(reason)))
            .unwrap_or_default();
        say!(
            "| {:>width$} | {} |{reason}",
            printable(&node.node),
            paint(
                colour(AnsiColor::Yellow),
                format_args!("{:>10}", printable(state))
            )
        )?;
    }
    Ok(say!("{short_rule}")?)
}
