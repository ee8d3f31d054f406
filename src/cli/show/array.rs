//! A whole array's card.

use anyhow::Result;

use super::lines::{line, painted_line};
use super::styles::{efficiency_cell, state_style};
use super::{card, ending};
use crate::cli::terminal::{self, BOLD, Cell, paint};
use crate::report::Numbers;
use crate::sources::slurm::values::show_duration;
use crate::tables::Job;
use crate::text::{counted, printable};
use crate::tools::runs::{Array, Cause, Efficiency, Records, Spread};

const MOST_FAILED: usize = 20;

pub fn print(id: &str, array: &Array, records: &Records) -> Result<()> {
    let numbers = Numbers::of(&records.site);
    let first = array.first();
    let count = array.tasks_by_state().values().sum();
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
    painted_line("States", &states(array))?;
    let on_any_node = Job {
        node_list: None,
        ..first.clone()
    };
    line("Each task", &card::allocation(&on_any_node, &numbers))?;
    print_totals(array, &numbers)?;
    say!("")?;
    print_spreads(array, &numbers)?;
    print_failed(&array.failed(), records)?;
    print_advice(array)
}

fn states(array: &Array) -> String {
    let mut parts = Vec::new();
    for (state, count) in array.tasks_by_state() {
        let name = if state.is_empty() { "UNKNOWN" } else { state };
        parts.push(format!(
            "{count} {}",
            paint(state_style(state), printable(name))
        ));
    }
    parts.join(", ")
}

fn print_totals(array: &Array, numbers: &Numbers) -> Result<()> {
    let mut held = format!(
        "{} CPU-hours",
        numbers.plain(array.hours_of(|job| job.cpus))
    );
    let gpu_hours = array.hours_of(|job| job.gpus);
    if gpu_hours > Some(0.0) {
        held += &format!(", {} GPU-hours", numbers.plain(gpu_hours));
    }
    line("Held", &held)?;
    let it = numbers.energy(array.sum_of(|row| row.it_kwh));
    let facility = numbers.energy(array.sum_of(|row| row.facility_kwh));
    line("Energy", &format!("{it} IT, {facility} with PUE"))?;
    line("Emissions", &numbers.mass(array.sum_of(|row| row.co2e_kg)))
}

fn print_spreads(array: &Array, numbers: &Numbers) -> Result<()> {
    let mut rows = vec![vec![
        Cell::text("  Completed tasks"),
        Cell::number("Least"),
        Cell::number("Median"),
        Cell::number("Most"),
    ]];
    if let Some(spread) = array.spread_of(|job| Some(job.elapsed_s? as f64)) {
        rows.push(spread_row("Run time", spread, |seconds| {
            Cell::number(show_duration(seconds as i64))
        }));
    }
    if let Some(spread) = array.spread_of(|job| Some(job.peak_memory_bytes? as f64)) {
        rows.push(spread_row("Peak memory", spread, |bytes| {
            Cell::number(card::gib(bytes as i64, numbers))
        }));
    }
    for efficiency in Efficiency::ALL {
        if let Some(spread) = array.spread_of(|job| efficiency.of(job)) {
            let name = format!("{} efficiency", efficiency.name());
            rows.push(spread_row(&name, spread, |share| {
                efficiency_cell(efficiency, Some(share), numbers)
            }));
        }
    }
    if rows.len() > 1 {
        terminal::styled_table(&rows)?;
        say!("")?;
    }
    Ok(())
}

fn spread_row(name: &str, spread: Spread, cell: impl Fn(f64) -> Cell) -> Vec<Cell> {
    vec![
        Cell::text(format!("  {name}")),
        cell(spread.least),
        cell(spread.median),
        cell(spread.most),
    ]
}

fn print_failed(failed: &[&Job], records: &Records) -> Result<()> {
    if failed.is_empty() {
        return Ok(());
    }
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
    Ok(match Cause::of(job, records)? {
        Some(cause) => ending::cause(cause).into(),
        None => ending::outcome(job).unwrap_or_default(),
    })
}

fn print_advice(array: &Array) -> Result<()> {
    for advice in array.advice() {
        let tasks = counted(advice.tasks, "task");
        let message = advice.finding.message.as_deref().unwrap_or_default();
        card::print_advice(
            &advice.finding.tag,
            &format!("{tasks}, such as {}. {message}", advice.first_id),
        )?;
    }
    Ok(())
}
