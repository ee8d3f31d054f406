//! A whole array: its tasks by state, their spread, and those that failed.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;

use super::card;
use super::efficiency::{Efficiency, state_style};
use super::records::Records;
use super::{line, painted_line};
use crate::cli::terminal::{self, BOLD, Cell, paint};
use crate::query::Run;
use crate::report::Numbers;
use crate::sources::slurm::values::{self, show_duration};
use crate::stages::account::known_sum;
use crate::tables::{Job, JobCarbon};
use crate::text::{counted, printable};

const MOST_FAILED: usize = 20;

pub fn print(id: &str, runs: &[Run], records: &Records) -> Result<()> {
    let numbers = Numbers::of(&records.site);
    let tasks = last_runs(runs);
    let first = &tasks[0].job;
    let count: usize = tasks.iter().map(|task| task_count(&task.job)).sum();
    let title = format!(
        "Array {id} on {}: {}",
        first.cluster,
        first.name.as_deref().unwrap_or("(no name)")
    );
    say!(
        "{}  {}",
        paint(BOLD, printable(&title)),
        counted(count, "task")
    )?;
    line("Owner", &card::owner(first))?;
    painted_line("States", &states(&tasks))?;
    line(
        "Each task",
        &card::allocation(
            &Job {
                node_list: None,
                ..first.clone()
            },
            &numbers,
        ),
    )?;
    print_totals(runs, &numbers)?;
    say!("")?;
    print_spread(&tasks, &numbers)?;
    print_failed(&tasks, records)?;
    print_advice(&tasks)
}

/// A task that was requeued counts by its last run.
fn last_runs(runs: &[Run]) -> Vec<&Run> {
    let by_id: IndexMap<&str, &Run> = runs
        .iter()
        .map(|run| (run.job.slurm_id.as_str(), run))
        .collect();
    let mut tasks: Vec<&Run> = by_id.into_values().collect();
    tasks.sort_by_key(|task| task.job.array_task_id.unwrap_or(i64::MAX));
    tasks
}

/// Tasks that have not started share a row.
fn task_count(job: &Job) -> usize {
    values::job_id(&job.slurm_id)
        .and_then(|id| id.tasks)
        .unwrap_or(1) as usize
}

fn states(tasks: &[&Run]) -> String {
    let mut counts = IndexMap::<&str, usize>::new();
    for task in tasks {
        *counts.entry(task.job.state()).or_default() += task_count(&task.job);
    }
    counts.sort_by(|_, a, _, b| b.cmp(a));
    let name = |state: &str| {
        paint(
            state_style(state),
            if state.is_empty() {
                "UNKNOWN".into()
            } else {
                printable(state)
            },
        )
    };
    let parts: Vec<String> = counts
        .iter()
        .map(|(state, count)| format!("{count} {}", name(state)))
        .collect();
    parts.join(", ")
}

fn print_totals(runs: &[Run], numbers: &Numbers) -> Result<()> {
    let hours = |count: fn(&Job) -> Option<i64>| {
        known_sum(runs.iter().map(|run| run.job.hours_of(count(&run.job))))
    };
    let gpus = hours(|job| job.gpus)
        .filter(|&hours| hours > 0.0)
        .map(|hours| format!(", {} GPU-hours", numbers.plain(hours)));
    line(
        "Held",
        &format!(
            "{} CPU-hours{}",
            numbers.plain(hours(|job| job.cpus)),
            gpus.unwrap_or_default()
        ),
    )?;
    let sum = |amount: fn(&JobCarbon) -> Option<f64>| {
        known_sum(runs.iter().map(|run| run.carbon.as_ref().and_then(amount)))
    };
    line(
        "Energy",
        &format!(
            "{} IT, {} with PUE",
            numbers.energy(sum(|row| row.it_kwh)),
            numbers.energy(sum(|row| row.facility_kwh))
        ),
    )?;
    line("Emissions", &numbers.mass(sum(|row| row.co2e_kg)))
}

/// The least, the median and the most.
fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    Some([*values.first()?, values[values.len() / 2], *values.last()?])
}

fn print_spread(tasks: &[&Run], numbers: &Numbers) -> Result<()> {
    let completed: Vec<&Job> = tasks
        .iter()
        .map(|task| &task.job)
        .filter(|job| job.state() == "COMPLETED")
        .collect();
    let mut rows = vec![vec![
        Cell::text("  Completed tasks"),
        Cell::number("Least"),
        Cell::number("Median"),
        Cell::number("Most"),
    ]];
    let mut add = |name: &str, value: &dyn Fn(&Job) -> Option<f64>, cell: &dyn Fn(f64) -> Cell| {
        if let Some(spread) = spread(completed.iter().filter_map(|job| value(job))) {
            rows.push(
                [Cell::text(format!("  {name}"))]
                    .into_iter()
                    .chain(spread.map(cell))
                    .collect(),
            );
        }
    };
    add("Run time", &|job| Some(job.elapsed_s? as f64), &|seconds| {
        Cell::number(show_duration(seconds as i64))
    });
    add(
        "Peak memory",
        &|job| Some(job.peak_memory_bytes? as f64),
        &|bytes| Cell::number(card::gib(bytes as i64, numbers)),
    );
    for efficiency in Efficiency::ALL {
        add(
            &format!("{} efficiency", efficiency.name()),
            &|job| efficiency.of(job),
            &|share| efficiency.cell(Some(share), numbers),
        );
    }
    if rows.len() > 1 {
        terminal::styled_table(&rows)?;
        say!("")?;
    }
    Ok(())
}

fn print_failed(tasks: &[&Run], records: &Records) -> Result<()> {
    let mut failed: Vec<&Job> = tasks
        .iter()
        .map(|task| &task.job)
        .filter(|job| job.is_final() && job.state() != "COMPLETED")
        .collect();
    if failed.is_empty() {
        return Ok(());
    }
    failed.sort_by_key(|job| job.state() == "CANCELLED");
    let mut rows = vec![Vec::from(
        ["  Did not complete", "State", "Ran", "On", "Why"].map(Cell::text),
    )];
    for job in failed.iter().take(MOST_FAILED) {
        rows.push(vec![
            Cell::text(format!("  {}", job.slurm_id)),
            Cell::text(job.state()).styled(state_style(job.state())),
            Cell::text(job.elapsed_s.map_or("-".into(), show_duration)),
            Cell::text(job.node_list.as_deref().unwrap_or("-")),
            Cell::text(cause(job, records)?),
        ]);
    }
    terminal::styled_table(&rows)?;
    if failed.len() > MOST_FAILED {
        say!(
            "  and {} more; `--json` lists all",
            failed.len() - MOST_FAILED
        )?;
    }
    Ok(say!("")?)
}

fn cause(job: &Job, records: &Records) -> Result<String> {
    if card::sick_node(job, records)?.is_some() {
        return Ok("the node was sick, through no fault of this task".into());
    }
    Ok(match job.state() {
        "OUT_OF_MEMORY" => "raise --mem or --mem-per-cpu".into(),
        "TIMEOUT" => "raise --time, or write checkpoints".into(),
        _ => card::outcome(job).unwrap_or_default(),
    })
}

/// Each task's best advice, with that of the first task which has it.
fn print_advice(tasks: &[&Run]) -> Result<()> {
    let mut by_tag = BTreeMap::<&str, Vec<_>>::new();
    for task in tasks {
        if let Some(finding) = task.matches().next() {
            by_tag
                .entry(&finding.tag)
                .or_default()
                .push((&task.job.slurm_id, &finding.message));
        }
    }
    for (tag, advised) in by_tag {
        let (id, message) = advised[0];
        let tasks = counted(advised.len(), "task");
        card::print_advice(
            tag,
            &format!(
                "{tasks}, such as {id}. {}",
                message.as_deref().unwrap_or_default()
            ),
        )?;
    }
    Ok(())
}
