//! Brings a lake of an earlier release up to date, within the commit of the run that finds it.
//!
//! Format 1 merged rows as it read them, and applied the zone and the cluster's name. Its rows count as
//! written in UTC, with their cluster named. What it last read of a dump becomes that dump's version 0.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::catalogue::{CLUSTER, Catalogue};
use super::ingest::{BaseBatches, Buffer, JOB, Period, archive_index};
use crate::lake::{DataFile, Draft, FORMAT, Lake, Part};
use crate::sources::slurm::Kind;
use crate::stages::merge::{self, DumpRow};
use crate::tables::{self, *};
use crate::text::{self, Text};
use crate::time::Time;

/// Why a closed month's figures move, if they do.
pub const CAUSE: &str = "sledger was upgraded to version 2 of its method, which models the power of nodes and reads some records in another way";
const BUFFER_BYTES: usize = 64 << 20;

/// The tables of format 1 that hold rows of dumps, and are laid out anew.
const OF_DUMPS: [&str; 7] = [
    SOURCE_RUNS.name,
    QUEUE_SNAPSHOTS.name,
    SOURCE_NODE_STATES.name,
    SOURCE_NODES.name,
    SOURCE_PARTITIONS.name,
    SREPORT_USAGE.name,
    SREPORT_CAPACITY.name,
];

/// Whether a table of format 1 holds what cannot be derived again.
pub fn keeps_rows_of(table: &str) -> bool {
    let is_of_archive = tables::OF_ARCHIVED_RUNS
        .iter()
        .any(|other| other.name() == table);
    OF_DUMPS.contains(&table)
        || is_of_archive
        || [INPUTS.name, REJECTS.name, REVISIONS.name].contains(&table)
}

/// Returns whether the lake was of format 1.
pub fn upgrade(draft: &mut Draft) -> Result<bool> {
    let is_format_1 = draft.manifest.format_version < FORMAT;
    if is_format_1 {
        Migration::new(draft)?.run(draft)?;
        draft.manifest_mut().format_version = FORMAT;
    }
    draft.migrate_tables()?;
    Ok(is_format_1)
}

/// The catalogue; for a lake of format 1, as far as it is known without migrating any row.
pub fn catalogue_to_be(lake: &Lake) -> Result<Catalogue> {
    let mut catalogue = Catalogue::read(lake)?;
    if lake.manifest.format_version < FORMAT {
        let mut migration = Migration::new(lake)?;
        for input in std::mem::take(&mut migration.inputs).into_values() {
            catalogue.add(migration.version_0(input));
        }
    }
    Ok(catalogue)
}

struct Migration {
    /// The rows of `inputs` for all but the archived jobs that were read.
    inputs: BTreeMap<Text, Input>,
    /// The dump that was taken of a cluster at a time, or for no time its cluster.json.
    snapshot_paths: BTreeMap<(Text, Option<Time>), Text>,
    /// For each dump, the clusters and the parts that its rows have gone to.
    clusters: BTreeMap<Text, BTreeSet<Text>>,
    parts: BTreeMap<Text, BTreeSet<Text>>,
    buffer: Buffer,
}

impl Migration {
    fn new(lake: &Lake) -> Result<Self> {
        let inputs = lake.read_part(&INPUTS, &Part::whole())?;
        let mut snapshot_paths = BTreeMap::new();
        let without_nodes =
            [Kind::Sacct, Kind::Squeue, Kind::Sreport, Kind::Unknown].map(Kind::name);
        for input in inputs
            .iter()
            .filter(|input| !without_nodes.contains(&input.kind.as_str()))
        {
            for cluster in &input.clusters {
                snapshot_paths.insert((cluster.clone(), input.last_time), input.path.clone());
            }
        }
        Ok(Self {
            inputs: inputs
                .into_iter()
                .map(|input| (input.path.clone(), input))
                .collect(),
            snapshot_paths,
            clusters: BTreeMap::new(),
            parts: BTreeMap::new(),
            buffer: Buffer::new(BUFFER_BYTES),
        })
    }

    fn run(mut self, draft: &mut Draft) -> Result<()> {
        self.move_rows(draft, &SOURCE_RUNS, &SOURCE_RUNS, |_, job| {
            (Period::day_of(job.key_time()), job)
        })?;
        self.move_rows(draft, &QUEUE_SNAPSHOTS, &SOURCE_QUEUE, |_, row| {
            (Period::day_of(Some(row.time)), queued_job(row))
        })?;
        self.move_rows(
            draft,
            &SOURCE_NODE_STATES,
            &SOURCE_NODE_STATES,
            |_, state| (Period::day_of(Some(state.time)), state),
        )?;
        self.move_rows(draft, &SREPORT_USAGE, &SOURCE_USAGE, |_, row| {
            (Period::month_of(Some(row.period_start)), row)
        })?;
        self.move_rows(draft, &SREPORT_CAPACITY, &SOURCE_CAPACITY, |_, row| {
            (Period::month_of(Some(row.period_start)), row)
        })?;
        self.move_rows(
            draft,
            &SOURCE_PARTITIONS,
            &SOURCE_PARTITION_STATES,
            |migration, mut row| {
                (row.path, row.stamp) = migration.snapshot_of(&row.cluster, row.last_seen_time);
                (Period::month_of(row.last_seen_time), row)
            },
        )?;
        self.move_nodes(draft)?;

        for table in tables::ALL.iter().map(|table| table.name()) {
            if OF_DUMPS.contains(&table) || !keeps_rows_of(table) {
                draft.clear(table);
            }
        }
        std::mem::replace(&mut self.buffer, Buffer::new(0)).finish(draft)?;
        split_into_days(draft, &SOURCE_ENERGY)?;
        split_into_days(draft, &SOURCE_FINDINGS)?;
        self.list_inputs(draft)
    }

    fn move_rows<Old: Row, New: DumpRow>(
        &mut self,
        draft: &Draft,
        old: &Table<Old>,
        new: &'static Table<New>,
        convert: impl Fn(&Self, Old) -> (Period, New),
    ) -> Result<()> {
        for file in draft.files(old.name) {
            let mut batches = BaseBatches::new(new);
            for old_row in draft.batch(old, file)?.owned_rows() {
                let (period, row) = convert(self, old_row);
                self.add(&mut batches, period, row);
            }
            self.buffer.add(draft, batches.take()?)?;
        }
        Ok(())
    }

    fn add<R: DumpRow>(&mut self, batches: &mut BaseBatches<R>, period: Period, mut row: R) {
        let origin = row.origin();
        let cluster = origin.cluster.clone();
        // An archived job is not among `inputs`, and had only its last version.
        let is_of_last_version = self
            .inputs
            .get(origin.path)
            .is_none_or(|input| last_stamp(input) == *origin.stamp);
        *origin.stamp = if is_of_last_version { 0 } else { -1 };
        *origin.last_version = (!is_of_last_version).then_some(-1);
        *origin.named_cluster = Some(cluster.clone());
        if self.inputs.contains_key(origin.path) {
            self.clusters
                .entry(origin.path.clone())
                .or_default()
                .insert(cluster.clone());
            self.parts
                .entry(origin.path.clone())
                .or_default()
                .insert(Part::new(&cluster, period).label());
        }
        batches.push(&cluster, period, &row);
    }

    /// The path and the stamp of the dump that a node or a partition was seen in. Format 1 kept only the time.
    fn snapshot_of(&self, cluster: &Text, time: Option<Time>) -> (Text, i64) {
        let input = self
            .snapshot_paths
            .get(&(cluster.clone(), time))
            .and_then(|path| self.inputs.get(path));
        input
            .map(|input| (input.path.clone(), last_stamp(input)))
            .unwrap_or_default()
    }

    /// Format 1 kept each node's last description, and the time at which it was first seen.
    fn move_nodes(&mut self, draft: &Draft) -> Result<()> {
        let last_seen = draft.read_all(&SOURCE_NODES)?;
        let was_seen_before = |node: &&Node| node.first_seen_time < node.last_seen_time;
        let first_seen = last_seen.iter().filter(was_seen_before).map(|node| Node {
            cluster: node.cluster.clone(),
            node: node.node.clone(),
            last_seen_time: node.first_seen_time,
            ..Node::default()
        });
        let mut batches = BaseBatches::new(&SOURCE_NODE_GROUPS);
        for mut group in merge::group_nodes(
            &first_seen
                .chain(last_seen.iter().cloned())
                .collect::<Vec<_>>(),
        ) {
            (group.path, group.stamp) = self.snapshot_of(&group.cluster, group.time);
            self.add(&mut batches, Period::month_of(group.time), group);
        }
        self.buffer.add(draft, batches.take()?)
    }

    fn list_inputs(mut self, draft: &mut Draft) -> Result<()> {
        let mut catalogue = Catalogue::default();
        let mut unread_jobs = Vec::new();
        for input in std::mem::take(&mut self.inputs).into_values() {
            match input.kind.as_str() {
                "factors" => {}
                JOB => unread_jobs.push(input),
                _ => catalogue.add(self.version_0(input)),
            }
        }
        draft.remove(INPUTS.name, |file| file.part == Part::whole());
        archive_index::update(draft, unread_jobs, &Default::default())?;
        catalogue.write(draft)
    }

    fn version_0(&mut self, input: Input) -> InputVersion {
        let mut clusters = self.clusters.remove(&input.path).unwrap_or_default();
        clusters.extend(input.clusters.iter().cloned());
        let clusters: Vec<Text> = clusters.into_iter().collect();
        InputVersion {
            version: i64::from(input.kind == CLUSTER),
            covered: input
                .time_range()
                .map(|time| vec![time.start, time.end])
                .unwrap_or_default(),
            parts: self
                .parts
                .remove(&input.path)
                .unwrap_or_default()
                .into_iter()
                .collect(),
            named_clusters: clusters.clone(),
            assumed_clusters: clusters,
            zone: "UTC".into(),
            path: input.path,
            kind: input.kind,
            rows: input.rows,
            size_bytes: input.size_bytes,
            sha256: input.sha256,
            stamp: input.stamp,
            ..InputVersion::default()
        }
    }
}

/// The stamp that format 1 gave the rows of a dump's last version.
fn last_stamp(input: &Input) -> i64 {
    let guessed = input.clusters.first().filter(|_| input.cluster_guessed);
    input.stamp ^ input.settings ^ guessed.map_or(0, |name| text::fingerprint(name) as i64)
}

/// It has no `form`, so it is no sighting: format 1 kept the queue's sightings in `source_runs`.
fn queued_job(row: QueueRow) -> Job {
    Job {
        snapshot_time: Some(row.time),
        cluster: row.cluster,
        slurm_id: row.slurm_id.unwrap_or_default(),
        job_id: row.job_id,
        queue_tasks: row.tasks,
        name: row.name,
        user_name: row.user_name,
        account: row.account,
        state: row.state,
        queue_reason: row.reason,
        partition: row.partition,
        nodes: row.nodes,
        cpus: row.cpus,
        gpus: row.gpus,
        elapsed_s: row.elapsed_s,
        time_limit_s: row.time_limit_s,
        node_list: row.node_list,
        work_dir: row.work_dir,
        sources: Source::Squeue.name().into(),
        path: row.path,
        stamp: row.stamp,
        ..Job::default()
    }
}

/// Format 1 kept these tables by the month of a run's start.
fn split_into_days(draft: &mut Draft, table: &dyn AnyTable) -> Result<()> {
    let months: Vec<DataFile> = draft.files(table.name()).cloned().collect();
    draft.clear(table.name());
    for month in months {
        let rows = draft.decode(table, &month, &[])?;
        let day_of = |run_id: &str| Period::day_of(start_in_run_id(run_id));
        let days: Vec<Period> = tables::run_ids(&rows)?
            .views()
            .map(|row| day_of(row.run_id))
            .collect();
        for &day in days.iter().collect::<BTreeSet<_>>() {
            let of_day =
                tables::keep_rows(&rows, days.iter().map(|&other| other == day).collect())?;
            if let Some(file) =
                draft.write(table, &Part::new(month.part.cluster_name(), day), &[of_day])?
            {
                draft.add(table.name(), file);
            }
        }
    }
    Ok(())
}
