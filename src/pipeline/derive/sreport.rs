//! sreport's tables. Periods that overlap must be weighed together, so one task takes all months that they join.

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{Draft, Lake, Part};
use crate::pipeline::corrections::{BaseFile, read_all};
use crate::stages::merge;
use crate::tables::*;
use crate::time::{Span, Time};

const ROW_BYTES: usize = 500;

/// Files whose periods overlap, one with the next.
struct Chain<'a> {
    cluster: &'a Cluster<'a>,
    time: Span,
    usage: Vec<BaseFile>,
    capacity: Vec<BaseFile>,
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let tasks = clusters
        .iter()
        .flat_map(|cluster| chains(runner.draft, cluster))
        .map(task)
        .collect();
    runner.run(Stage::Sreport, tasks, derive_chain)
}

fn chains<'a>(lake: &Lake, cluster: &'a Cluster<'a>) -> Vec<Chain<'a>> {
    let usage = cluster.corrections.files(lake, &SOURCE_USAGE, cluster.name);
    let capacity = cluster
        .corrections
        .files(lake, &SOURCE_CAPACITY, cluster.name);
    // A month's files stay together, so that how the nights cut them up does not show in the tables.
    let of_month = |file: &BaseFile| {
        Some(
            file.time()?
                .hull(file.file.part.month()?.span(&jiff::tz::TimeZone::UTC)),
        )
    };
    let times = Span::joined(usage.iter().chain(&capacity).filter_map(of_month), -1);
    let chain = |time: Span| {
        let is_within = |file: &&BaseFile| {
            file.time()
                .is_some_and(|of_file| time.contains(of_file.start))
        };
        let within = |files: &[BaseFile]| files.iter().filter(is_within).cloned().collect();
        Chain {
            cluster,
            time,
            usage: within(&usage),
            capacity: within(&capacity),
        }
    };
    times.into_iter().map(chain).collect()
}

fn task(chain: Chain) -> Task<Chain> {
    Task {
        id: TaskId::new(
            Stage::Sreport,
            chain.cluster.name,
            Time(chain.time.start).utc_day().month(),
        ),
        key: Stage::Sreport.key(&(
            chain.cluster.zone().iana_name(),
            &chain.usage,
            &chain.capacity,
        )),
        bytes: chain
            .usage
            .iter()
            .map(|file| file.file.rows * ROW_BYTES)
            .sum(),
        work: chain,
    }
}

fn derive_chain(draft: &Draft, task: &Task<Chain>) -> Result<Output> {
    let Chain {
        cluster,
        usage,
        capacity,
        ..
    } = &task.work;
    let month_of = |start: Time| start.day(cluster.zone()).month();
    let mut output = Output::default();

    let usage = read_all(draft, &SOURCE_USAGE, usage, cluster.name)?;
    let same_month = |a: Time, b: Time| a == b || month_of(a) == month_of(b);
    for rows in
        merge::usage_rows(&usage).chunk_by(|a, b| same_month(a.period_start, b.period_start))
    {
        let part = Part::new(cluster.name, month_of(rows[0].period_start));
        output.keep_in_memory(draft, &SREPORT_USAGE, &part, &SREPORT_USAGE.batch(rows)?)?;
    }
    let capacity = read_all(draft, &SOURCE_CAPACITY, capacity, cluster.name)?;
    for rows in
        merge::capacity_rows(&capacity).chunk_by(|a, b| same_month(a.period_start, b.period_start))
    {
        let part = Part::new(cluster.name, month_of(rows[0].period_start));
        output.keep_in_memory(
            draft,
            &SREPORT_CAPACITY,
            &part,
            &SREPORT_CAPACITY.batch(rows)?,
        )?;
    }
    Ok(output)
}
