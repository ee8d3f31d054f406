//! Several runs: as cards, as a table, or as JSON.

use anyhow::Result;

use super::styles::{efficiency_cell, state_style};
use super::{array, card, json};
use crate::cli::terminal::{self, Cell};
use crate::query::{Run, Selection};
use crate::report::Numbers;
use crate::sources::slurm::values::show_duration;
use crate::text::{self, counted};
use crate::tools::runs::{Array, Efficiency, Records};

const MOST_RUNS: usize = 5;

const LONGEST_NAME: usize = 20;

pub fn print_cards(id: &str, runs: Vec<Run>, records: &Records) -> Result<()> {
    let is_task = |run: &Run| {
        run.job
            .slurm_id
            .split_once('_')
            .is_some_and(|(array, _)| array == id)
    };
    let (tasks, others): (Vec<Run>, Vec<Run>) = runs.into_iter().partition(is_task);
    for of_cluster in tasks.chunk_by(|a, b| a.job.cluster == b.job.cluster) {
        array::print(id, &Array::new(of_cluster), records)?;
    }
    if others.len() > MOST_RUNS {
        terminal::note(&format!(
            "{} have this id; these are the last {MOST_RUNS}",
            counted(others.len(), "run")
        ));
    }
    for run in &others[others.len().saturating_sub(MOST_RUNS)..] {
        card::print(run, records)?;
    }
    Ok(())
}

/// Prints each run as it is found, and returns how many there were.
pub fn print_json(selection: &Selection, records: &Records) -> Result<usize> {
    let mut count = 0;
    selection.for_each(&records.lake, |run| {
        let before = if count == 0 { "[" } else { "," };
        count += 1;
        terminal::data(&format!(
            "{before}\n{}",
            serde_json::to_string(&json::run(&run)?)?
        ))
    })?;
    terminal::data(if count == 0 { "[]\n" } else { "\n]\n" })?;
    Ok(count)
}

pub fn print_table(selection: &Selection, records: &Records) -> Result<usize> {
    let numbers = Numbers::of(&records.site);
    let mut header = Vec::from(["Job", "User", "Name", "State"].map(Cell::text));
    header.push(Cell::number("Elapsed"));
    header.extend(Efficiency::ALL.map(|efficiency| Cell::number(efficiency.name())));
    header.extend([
        Cell::number("IT kWh"),
        Cell::number("kg CO2e"),
        Cell::text("Advice"),
    ]);
    let mut rows = vec![header];
    selection.for_each(&records.lake, |run| {
        rows.push(row(&run, &numbers));
        Ok(())
    })?;
    if rows.len() > 1 {
        terminal::styled_table(&rows)?;
    }
    Ok(rows.len() - 1)
}

fn row(run: &Run, numbers: &Numbers) -> Vec<Cell> {
    let job = &run.job;
    let mut cells = vec![
        Cell::text(&job.slurm_id),
        Cell::text(job.user_name.as_deref().unwrap_or("-")),
        Cell::text(text::shorten(
            job.name.as_deref().unwrap_or("-"),
            LONGEST_NAME,
        )),
        Cell::text(job.state()).styled(state_style(job.state())),
        Cell::number(job.elapsed_s.map_or("-".into(), show_duration)),
    ];
    cells.extend(
        Efficiency::ALL.map(|efficiency| efficiency_cell(efficiency, efficiency.of(job), numbers)),
    );
    let carbon = run.carbon.as_ref();
    cells.push(Cell::number(
        numbers.plain(carbon.and_then(|carbon| carbon.it_kwh)),
    ));
    cells.push(Cell::number(
        numbers.plain(carbon.and_then(|carbon| carbon.co2e_kg)),
    ));
    cells.push(Cell::text(
        run.matches().next().map_or("", |finding| &finding.tag),
    ));
    cells
}
