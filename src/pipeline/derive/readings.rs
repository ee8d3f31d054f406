//! For clusters with energy readings: each day's shares of the nodes, and each month's ranges of the models.

use anyhow::Result;

use super::day_plan::DayPlan;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{DataFile, Draft, Lake};
use crate::stages::account::{self, Accountant, Archived, ModelRanges};
use crate::tables::{MODEL_RANGES, MODEL_RATIOS, NODE_SHARES, SOURCE_ENERGY};
use crate::time::Day;

pub fn has_readings(lake: &Lake, plan: &DayPlan) -> bool {
    let cluster = plan.cluster;
    let has_series = lake
        .files(SOURCE_ENERGY.name)
        .any(|file| file.part.is_of(cluster.name));
    !cluster.config.factors.is_ga4hpc() && (cluster.machine.factors.sensor.is_some() || has_series)
}

pub fn run(runner: &mut Runner, plans: &[DayPlan]) -> Result<()> {
    let mut days = Vec::new();
    for plan in plans.iter().filter(|plan| has_readings(runner.draft, plan)) {
        let settings = plan
            .cluster
            .config
            .factors
            .fingerprint_for_runs(plan.cluster.name);
        days.extend(plan.days().into_iter().map(|day| Task {
            id: TaskId::new(Stage::Readings, plan.cluster.name, day),
            key: Stage::Readings.key(&(settings, plan.fingerprint(day))),
            bytes: plan.bytes(day),
            work: (plan, day),
        }));
    }
    runner.run(Stage::Readings, days, read_day)?;

    let month = |file: &DataFile| Task {
        id: TaskId {
            stage: Stage::Ranges,
            part: file.part.clone(),
        },
        key: Stage::Ranges.key(&file.name),
        bytes: 0,
        work: file.clone(),
    };
    let months = runner.draft.files(MODEL_RATIOS.name).map(month).collect();
    runner.run(Stage::Ranges, months, range_month)
}

fn read_day(draft: &Draft, task: &Task<(&DayPlan, Day)>) -> Result<Output> {
    let (plan, day) = task.work;
    let cluster = plan.cluster;
    let (runs, rows) = plan.load(draft, day)?;
    let archived = Archived::new(&rows.profiles, &rows.allocations);
    let no_ranges = ModelRanges::default();
    let mut accountant = Accountant::new(
        cluster.name,
        &cluster.config.factors,
        &cluster.machine,
        &archived,
        &no_ranges,
    );
    let readings = accountant.readings(&runs)?;
    let mut output = Output::default();
    output.hand_on(draft, &NODE_SHARES, &task.id.part, &readings.shares)?;
    output.share(&MODEL_RATIOS, &readings.ratios);
    Ok(output)
}

fn range_month(draft: &Draft, task: &Task<DataFile>) -> Result<Output> {
    let part = &task.id.part;
    let ratios = draft.batches(&MODEL_RATIOS, [&task.work])?;
    let ranges = account::ranges_of_month(
        &ratios,
        part.cluster_name(),
        part.month().unwrap_or_default(),
    );
    let mut output = Output::default();
    output.hand_on(draft, &MODEL_RANGES, part, &MODEL_RANGES.batch(&ranges)?)?;
    Ok(output)
}
