//! `accounts`, `node_events` and `reservations`. They are small, so one task takes all of a cluster's.

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::config::Parents;
use crate::lake::{Draft, Lake};
use crate::pipeline::corrections::{BaseFile, read_all};
use crate::stages::merge;
use crate::tables::*;

#[derive(serde::Serialize)]
struct Lists<'a> {
    hierarchy: Option<&'a Parents>,
    accounts: Vec<BaseFile>,
    events: Vec<BaseFile>,
    reservations: Vec<BaseFile>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let tasks = clusters
        .iter()
        .filter_map(|cluster| task(runner.draft, cluster))
        .collect();
    runner.run(Stage::Sacctmgr, tasks, derive_lists)
}

fn task<'a>(lake: &Lake, cluster: &Cluster<'a>) -> Option<Task<Lists<'a>>> {
    let files = |table: &dyn AnyTable| cluster.corrections.files(lake, table, cluster.name);
    let lists = Lists {
        hierarchy: cluster.config.hierarchy.as_ref(),
        accounts: files(&SOURCE_ACCOUNTS),
        events: files(&SOURCE_NODE_EVENTS),
        reservations: files(&SOURCE_RESERVATIONS),
    };
    let has_accounts = lists.hierarchy.is_some() || !lists.accounts.is_empty();
    if !has_accounts && lists.events.is_empty() && lists.reservations.is_empty() {
        return None;
    }
    Some(Task {
        id: TaskId::new(Stage::Sacctmgr, cluster.name, "all"),
        key: Stage::Sacctmgr.key(&lists),
        bytes: 0,
        work: lists,
    })
}

fn derive_lists(draft: &Draft, task: &Task<Lists>) -> Result<Output> {
    let part = &task.id.part;
    let cluster = part.cluster_name();
    let accounts = match task.work.hierarchy {
        Some(parents) => merge::configured_account_rows(cluster, parents)?,
        None => merge::account_rows(&read_all(
            draft,
            &SOURCE_ACCOUNTS,
            &task.work.accounts,
            cluster,
        )?)?,
    };
    let events = read_all(draft, &SOURCE_NODE_EVENTS, &task.work.events, cluster)?;
    let reservations = read_all(
        draft,
        &SOURCE_RESERVATIONS,
        &task.work.reservations,
        cluster,
    )?;

    let mut output = Output::default();
    output.write(draft, &ACCOUNTS, part, &accounts)?;
    output.write(draft, &NODE_EVENTS, part, &merge::event_rows(&events)?)?;
    output.write(
        draft,
        &RESERVATIONS,
        part,
        &merge::reservation_rows(&reservations)?,
    )?;
    Ok(output)
}
