//! One cluster's day of snapshots: the queue, the nodes, and the runs that the queue shows.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{Draft, Lake, UNDATED};
use crate::pipeline::corrections::{BaseFile, read_all};
use crate::stages::merge;
use crate::stages::summarise::{self, PAIRING_SECONDS, Queue};
use crate::tables::{self, *};
use crate::time::{Day, Span, Time};

/// The memory that a row takes on its way through the task.
const QUEUE_ROW_BYTES: usize = 500;
const STATE_ROW_BYTES: usize = 300;

struct SnapshotDay<'a> {
    cluster: &'a Cluster<'a>,
    day: Day,
    /// Also those of the next day, whose first snapshot may know more of a run.
    queue: Vec<BaseFile>,
    states: Vec<BaseFile>,
    queue_times: &'a [Time],
}

pub fn run(runner: &mut Runner, clusters: &[Cluster]) -> Result<()> {
    let tasks = clusters
        .iter()
        .flat_map(|cluster| plan(runner.draft, cluster))
        .collect();
    runner.run(Stage::Snapshots, tasks, derive_day)
}

/// The site's days in which a file may have rows, or which begin within `margin` seconds after its last.
fn days_of(file: &BaseFile, cluster: &Cluster, margin: i64) -> Vec<Day> {
    let Some(time) = file.time() else {
        return Vec::new();
    };
    Span::new(time.start, time.end + margin + 1)
        .each_day(cluster.zone())
        .collect()
}

/// The files that each day's task reads.
#[derive(Default)]
struct FilesByDay {
    /// Those with a snapshot.
    days: BTreeSet<Day>,
    states: BTreeMap<Day, Vec<BaseFile>>,
    queue: BTreeMap<Day, Vec<BaseFile>>,
}

impl FilesByDay {
    fn new(lake: &Lake, cluster: &Cluster) -> Self {
        let mut all = Self::default();
        let files = |table: &dyn AnyTable| cluster.corrections.files(lake, table, cluster.name);
        for file in files(&SOURCE_NODE_STATES) {
            for day in days_of(&file, cluster, 0) {
                all.days.insert(day);
                all.states.entry(day).or_default().push(file.clone());
            }
        }
        for file in files(&SOURCE_QUEUE) {
            let days = days_of(&file, cluster, 0);
            let mut readers = BTreeSet::from_iter(days_of(&file, cluster, PAIRING_SECONDS));
            readers.extend(days.iter().map(|day| day.plus(-1)));
            for day in readers {
                all.queue.entry(day).or_default().push(file.clone());
            }
            all.days.extend(days);
        }
        all
    }
}

fn plan<'a>(lake: &Lake, cluster: &'a Cluster<'a>) -> Vec<Task<SnapshotDay<'a>>> {
    let FilesByDay {
        days,
        mut states,
        mut queue,
    } = FilesByDay::new(lake, cluster);

    let task = |day: Day| {
        let near = day.span(cluster.zone()).widened(PAIRING_SECONDS);
        let times = &cluster.queue_times;
        let queue_times = &times[times.partition_point(|time| time.0 < near.start)
            ..times.partition_point(|time| time.0 < near.end)];
        let queue = queue.remove(&day).unwrap_or_default();
        let states = states.remove(&day).unwrap_or_default();
        let settings = (
            cluster.zone().iana_name(),
            cluster.config.site.settings.nodes,
            cluster.history.on(day).fingerprint,
        );
        let seconds: Vec<i64> = queue_times.iter().map(|time| time.0).collect();
        let rows = |files: &[BaseFile]| files.iter().map(|file| file.file.rows).sum::<usize>();
        Task {
            id: TaskId::new(Stage::Snapshots, cluster.name, day),
            key: Stage::Snapshots.key(&(settings, &queue, &states, seconds)),
            bytes: rows(&queue) * QUEUE_ROW_BYTES + rows(&states) * STATE_ROW_BYTES,
            work: SnapshotDay {
                cluster,
                day,
                queue,
                states,
                queue_times,
            },
        }
    };
    days.into_iter().map(task).collect()
}

fn derive_day(draft: &Draft, task: &Task<SnapshotDay>) -> Result<Output> {
    let SnapshotDay { cluster, day, .. } = task.work;
    let part = &task.id.part;
    let span = day.span(cluster.zone());
    let mut output = Output::default();

    let dumps = read_all(draft, &SOURCE_QUEUE, &task.work.queue, cluster.name)?;
    let sightings = merge::queue_runs(&dumps, span, day.plus(1).span(cluster.zone()))?;
    output.keep_in_memory(draft, &QUEUE_RUNS, part, &sightings)?;
    add_digests(&mut output, &sightings, cluster)?;
    let queue = merge::queue_rows(&dumps, span.widened(PAIRING_SECONDS))?;
    drop(dumps);
    let is_of_day = queue
        .select(&["time"])?
        .views()
        .map(|row| span.contains(row.time.0))
        .collect();
    output.write(
        draft,
        &QUEUE_SNAPSHOTS,
        part,
        &Batch::new(tables::keep_rows(queue.arrow(), is_of_day)?)?,
    )?;

    let states = merge::node_states(
        &read_all(draft, &SOURCE_NODE_STATES, &task.work.states, cluster.name)?,
        span,
    )?;
    if states.is_empty() {
        return Ok(output);
    }
    let queue = Queue::new(&queue, task.work.queue_times)?;
    let sizes = node_sizes(cluster, day)?;
    let join =
        |states| summarise::join_queue(&states, &queue, &sizes, cluster.config.site.settings.nodes);
    let snapshots = states.into_iter().map(join).collect::<Result<Vec<_>>>()?;
    output.write_all(draft, &NODE_SNAPSHOTS, part, &snapshots)?;
    output.share(
        &NODE_STATE_DAYS,
        &summarise::state_days(&snapshots, cluster.name, day, span)?,
    );
    Ok(output)
}

/// Tells the merge which days these sightings are of.
fn add_digests(output: &mut Output, sightings: &Batch<Job>, cluster: &Cluster) -> Result<()> {
    let mut by_day = BTreeMap::<Option<Day>, u64>::new();
    for (job, hash) in sightings
        .select(IDS_AND_TIMES)?
        .views()
        .zip(tables::row_hashes(sightings.arrow(), &[])?)
    {
        let digest = by_day
            .entry(job.key_time().map(|time| time.day(cluster.zone())))
            .or_default();
        *digest = digest.wrapping_add(hash);
    }
    for (day, digest) in by_day {
        output.add_digest(
            day.map_or(UNDATED.to_owned(), |day| day.to_string()),
            digest,
        );
    }
    Ok(())
}

fn node_sizes(cluster: &Cluster, day: Day) -> Result<Batch<Node>> {
    let mut sizes = Builder::new();
    for (node, size) in cluster
        .history
        .latest
        .nodes
        .iter()
        .zip(&cluster.history.on(day).nodes)
    {
        sizes.push(&Node {
            node: node.node.as_str(),
            cpus: size.cpus,
            gpus: size.gpus,
            ..Node::default()
        });
    }
    sizes.finish()
}
