//! For clusters with sensors or an IT meter: what each day's runs tell of the nodes' power.

use anyhow::Result;

use super::day_plan::{DayPlan, LoadedDay};
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{Draft, Lake};
use crate::stages::account::power::PowerModels;
use crate::stages::account::{Archived, Instruments};
use crate::tables::{NODE_SHARES, POWER_LOADS, POWER_READINGS, SOURCE_ENERGY};
use crate::time::Day;

/// `None` if the cluster has none that counts.
fn instruments(lake: &Lake, plan: &DayPlan) -> Option<Instruments> {
    let cluster = plan.cluster;
    let factors = &cluster.config.factors;
    let has_series = lake
        .files(SOURCE_ENERGY.name)
        .any(|file| file.part.is_of(cluster.name));
    let has_sensors = cluster.machine.factors.sensor.is_some() || has_series;
    let has_it_meter = factors.calibrate && factors.has_it_meter(cluster.name);
    (factors.method().uses_node_power() && (has_sensors || has_it_meter)).then_some(Instruments {
        has_sensors,
        has_it_meter,
    })
}

pub fn run(runner: &mut Runner, plans: &[DayPlan]) -> Result<()> {
    let mut tasks = Vec::new();
    for plan in plans {
        let Some(instruments) = instruments(runner.draft, plan) else {
            continue;
        };
        let cluster = plan.cluster;
        let settings = (
            cluster.config.factors.fingerprint_for_runs(cluster.name),
            instruments,
        );
        tasks.extend(plan.days().into_iter().map(|day| Task {
            id: TaskId::new(Stage::Readings, cluster.name, day),
            key: Stage::Readings.key(&(settings, plan.fingerprint(day))),
            bytes: plan.bytes(day),
            work: (plan, day, instruments),
        }));
    }
    runner.run(Stage::Readings, tasks, read_day)
}

fn read_day(draft: &Draft, task: &Task<(&DayPlan, Day, Instruments)>) -> Result<Output> {
    let (plan, day, instruments) = task.work;
    let LoadedDay {
        runs,
        archived: rows,
    } = plan.load(draft, day)?;
    let archived = Archived::new(&rows.profiles, &rows.allocations);
    let unfitted = PowerModels::default();
    let found = plan
        .cluster
        .accountant(&archived, &unfitted)
        .readings(&runs, instruments)?;

    let mut output = Output::default();
    output.keep_in_memory(draft, &NODE_SHARES, &task.id.part, &found.shares)?;
    output.share(&POWER_READINGS, &found.readings);
    output.share(&POWER_LOADS, &found.loads);
    Ok(output)
}
