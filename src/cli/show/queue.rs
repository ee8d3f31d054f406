//! gqueue's three displays.

use std::path::Path;

use anyhow::Result;

use crate::cli::terminal::{self, DIM, paint};
use crate::expr::Value;
use crate::stages::account::DEFAULT_PUE;
use crate::text::printable;
use crate::time::Day;
use crate::tools::queue::{Cluster, History, PricedJob, PricedQueue};

const BAR: usize = 10;

pub fn partitions(cluster: &Cluster) -> Result<()> {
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

pub fn jobs(queue: &PricedQueue) -> Result<()> {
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
    table.extend(queue.jobs.iter().map(job_row));
    print_table(&table, |index| !queue.jobs[index].is_running)?;
    for note in &queue.notes {
        terminal::note(note);
    }
    Ok(())
}

pub fn history(cluster: &Cluster, history: &History) -> Result<()> {
    say!("Carbon footprint over the last:")?;
    if history.windows.is_empty() {
        terminal::note("these dumps hold no use; add one of `sreport user top`");
    }
    let hardware = cluster.default_hardware();
    for window in &history.windows {
        let grams = cluster.grams(&hardware, window.cpu_seconds, 1, 0);
        say!("{}: {}", window.name, readable(grams))?;
    }
    Ok(())
}

fn job_row(job: &PricedJob) -> Vec<String> {
    let row = job.row;
    let text = |text: Option<&str>| text.map(str::to_owned);
    let directory = row
        .work_dir
        .as_deref()
        .and_then(|path| path.trim_end_matches('/').rsplit('/').next());
    let cells = [
        text(directory),
        text(row.name.as_deref()),
        text(row.slurm_id.as_deref()),
        text(row.partition.as_deref()),
        row.cpus.map(|cpus| cpus.to_string()),
        progress_bar(job).or(text(row.state.as_deref())),
        job.grams_so_far.map(readable),
        job.grams_at_limit.map(readable),
    ];
    cells.map(|cell| cell.unwrap_or("-".into())).into()
}

fn progress_bar(job: &PricedJob) -> Option<String> {
    let limit = job
        .row
        .time_limit_s
        .filter(|&limit| limit > 0 && job.is_running)?;
    let done = BAR.min((job.row.elapsed_s? as f64 / limit as f64 * BAR as f64 + 0.5) as usize);
    Some("█".repeat(done) + &"─".repeat(BAR - done))
}

fn readable(grams: f64) -> String {
    match grams {
        ..1e3 => format!("{grams:.1} gCO2e"),
        ..1e6 => format!("{:.1} kgCO2e", grams / 1e3),
        _ => format!("{:.1} TCO2e", grams / 1e6),
    }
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
