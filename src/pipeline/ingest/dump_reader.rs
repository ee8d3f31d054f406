//! Reads one version of a dump into base rows, and describes that version.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;

use super::buffer::{BaseBatches, PartRows, Period};
use super::dump_plan::StaleDump;
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::{Observer, workers};
use crate::sources::slurm::{self, Kind, Rows, Source, Summary};
use crate::stages::merge::{self, Completeness, DumpRow, Placement};
use crate::tables::*;
use crate::text::Text;
use crate::time::{DAY, Span, Time, Written};

/// A large dump hands its rows on at this many.
const BATCH_ROWS: usize = 16 * 1024;
/// Rows further than this from all others of their dump most likely have a mistyped year.
const SUSPICIOUS_GAP_SECONDS: i64 = 2 * 366 * DAY;

pub type Sink<'a> = &'a mut dyn FnMut(Vec<PartRows>) -> Result<()>;

/// What to do about a dump that names no cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum IfUnnamed {
    TakeDefault,
    /// No cluster is known yet, and another dump may name one.
    PutOff,
}

/// How many threads one dump keeps busy.
#[derive(Clone, Copy)]
pub enum Threads {
    One,
    /// One parses, and the other builds and writes the tables.
    Two,
}

pub struct DumpReader<'a> {
    pub stale: &'a StaleDump<'a>,
    pub version: i64,
    pub placement: Placement,
    pub if_unnamed: IfUnnamed,
    pub threads: Threads,
    pub forgotten: &'a Forgotten,
    pub observer: &'a dyn Observer,
}

pub struct DumpVersion {
    pub row: InputVersion,
    pub rejects: Vec<Reject>,
    pub is_interrupted: bool,
}

/// The rows of one dump, by table and part.
struct Tables {
    runs: BaseBatches<Job>,
    queue: BaseBatches<Job>,
    states: BaseBatches<NodeSnapshot>,
    groups: BaseBatches<NodeGroup>,
    partitions: BaseBatches<Partition>,
    usage: BaseBatches<ReportedUsage>,
    capacity: BaseBatches<ReportedCapacity>,
    accounts: BaseBatches<Account>,
    events: BaseBatches<NodeEvent>,
    reservations: BaseBatches<Reservation>,
}

/// What the rows so far have shown of the dump as a whole.
#[derive(Default)]
struct Seen {
    named_clusters: Vec<Text>,
    has_local_times: bool,
    completeness: Completeness,
    parts: BTreeSet<Text>,
    waiting_rows: usize,
}

impl DumpReader<'_> {
    /// `None` if the dump is put off, which happens before it has given any row.
    pub fn read(&self, sink: Sink) -> Result<Option<DumpVersion>> {
        let mut tables = Tables::new();
        let mut seen = Seen::default();
        let mut is_put_off = false;
        let source = Source::File(self.stale.dump.path.clone());
        let options = &self.stale.source.options;
        let parse = |take: slurm::Sink| slurm::read(&source, options, take);
        let mut take = |mut rows| {
            self.observer.check()?;
            if seen.named_clusters.is_empty() && self.must_put_off(&mut rows) {
                is_put_off = true;
                return Ok(ControlFlow::Break(()));
            }
            self.add(rows, &mut tables, &mut seen);
            if seen.waiting_rows >= BATCH_ROWS {
                sink(tables.take(&mut seen)?)?;
            }
            Ok(ControlFlow::Continue(()))
        };
        let summary = match self.threads {
            Threads::One => parse(&mut take)?,
            Threads::Two => workers::produce_ahead(parse, &mut take)?,
        };
        if is_put_off {
            return Ok(None);
        }
        sink(tables.take(&mut seen)?)?;
        Ok(Some(self.describe(summary, seen)))
    }

    fn must_put_off(&self, rows: &mut Rows) -> bool {
        let is_unnamed = rows
            .clusters_mut()
            .next()
            .is_some_and(|first| first.is_empty());
        is_unnamed
            && self.if_unnamed == IfUnnamed::PutOff
            && self.placement.configured_cluster.is_none()
    }

    fn add(&self, mut rows: Rows, tables: &mut Tables, seen: &mut Seen) {
        seen.note(&mut rows);
        self.forgotten.filter(&mut rows);
        for row in &mut rows.jobs {
            let period = Period::day_of(row.key_time());
            self.push(&mut tables.runs, period, row, seen);
        }
        for row in &mut rows.queued {
            let period = Period::day_of(row.snapshot_time);
            self.push(&mut tables.queue, period, row, seen);
        }
        for row in &mut rows.node_states {
            let period = Period::day_of(Some(row.time));
            self.push(&mut tables.states, period, row, seen);
        }
        for row in &mut merge::group_nodes(&rows.nodes) {
            let period = Period::month_of(row.time);
            self.push(&mut tables.groups, period, row, seen);
        }
        for row in &mut rows.partitions {
            let period = Period::month_of(row.last_seen_time);
            self.push(&mut tables.partitions, period, row, seen);
        }
        for row in &mut rows.usage {
            let period = Period::month_of(Some(row.period_start));
            self.push(&mut tables.usage, period, row, seen);
        }
        for row in &mut rows.capacity {
            let period = Period::month_of(Some(row.period_start));
            self.push(&mut tables.capacity, period, row, seen);
        }
        for row in &mut rows.accounts {
            let period = Period::month_of(Some(row.snapshot_time));
            self.push(&mut tables.accounts, period, row, seen);
        }
        for row in &mut rows.node_events {
            let period = Period::month_of(Some(row.start_time));
            self.push(&mut tables.events, period, row, seen);
        }
        for row in &mut rows.reservations {
            let period = Period::month_of(Some(row.start_time));
            self.push(&mut tables.reservations, period, row, seen);
        }
    }

    fn push<R: DumpRow>(
        &self,
        table: &mut BaseBatches<R>,
        period: Period,
        row: &mut R,
        seen: &mut Seen,
    ) {
        let has_local_time = row.has_local_time();
        let origin = row.origin();
        let cluster = Text::from(self.placement.cluster(Some(origin.cluster)));
        let named = std::mem::replace(origin.cluster, cluster.clone());
        *origin.named_cluster = Some(named).filter(|name| !name.is_empty());
        *origin.assumed_zone = has_local_time.then(|| self.placement.zone_name.clone());
        *origin.stamp = self.version;
        origin.path.clone_from(&self.stale.path);
        table.push(&cluster, period, row);
        seen.has_local_times |= has_local_time;
        seen.waiting_rows += 1;
    }

    fn warn_of_long_gaps(&self, covered: &[Span], summary: &mut Summary) {
        let is_long = |pair: &[Span]| pair[1].start - pair[0].end > SUSPICIOUS_GAP_SECONDS;
        if covered.windows(2).any(is_long) {
            let warning = "some rows lie years apart from the rest of their dump; if a date is mistyped, \
                           correct it after `sledger forget --input FILE`";
            summary.warnings.add(warning, &self.stale.path);
        }
    }

    fn as_local_times(&self, times: &[i64]) -> Vec<i64> {
        let local =
            |&time: &i64| Written::Local(Time(time).civil(&self.placement.zone)).local_seconds();
        times.iter().filter_map(local).collect()
    }

    fn describe(&self, mut summary: Summary, mut seen: Seen) -> DumpVersion {
        let is_snapshot = is_snapshot(&summary);
        let covered = if is_snapshot {
            vec![Span::at(summary.time)]
        } else {
            seen.completeness.spans()
        };
        self.warn_of_long_gaps(&covered, &mut summary);
        let edges: Vec<i64> = covered
            .iter()
            .flat_map(|span| [span.start, span.end])
            .collect();
        let written_covered = match summary.written_time {
            Some(written) if is_snapshot => vec![written; 2],
            _ if is_snapshot || !seen.has_local_times => Vec::new(),
            _ => self.as_local_times(&edges),
        };
        if seen.named_clusters.is_empty() && summary.kind != Kind::Unknown {
            seen.named_clusters.push(summary.cluster);
        }
        let has_local_times = seen.has_local_times || !written_covered.is_empty();
        let assumed_clusters = seen
            .named_clusters
            .iter()
            .map(|named| self.placement.cluster(Some(named)).into());
        let row = InputVersion {
            path: self.stale.path.clone(),
            version: self.version,
            kind: summary.kind.name().into(),
            rows: summary.records as i64,
            size_bytes: self.stale.dump.bytes as i64,
            sha256: summary.sha256.map(Text::from),
            stamp: self.stale.dump.stamp,
            settings: self.stale.settings,
            modified_time: (is_snapshot && summary.is_dated_by_file)
                .then_some(self.stale.dump.modified),
            assumed_clusters: assumed_clusters.collect(),
            named_clusters: seen.named_clusters,
            assumed_zone: has_local_times.then(|| self.placement.zone_name.clone()),
            covered: edges,
            written_covered,
            zone: self.placement.zone_name.clone(),
            configured_cluster: self.placement.configured_cluster.clone(),
            parts: seen.parts.into_iter().collect(),
            warnings: summary.warnings.to_json(),
            is_whole_queue: summary.is_whole_queue,
            ..InputVersion::default()
        };
        DumpVersion {
            row,
            rejects: summary.rejects,
            is_interrupted: summary.is_interrupted,
        }
    }
}

impl Seen {
    /// A row without a cluster is taken to be of the first that the dump has named.
    fn note(&mut self, rows: &mut Rows) {
        for cluster in rows.clusters_mut() {
            if let Some(first) = self.named_clusters.first().filter(|_| cluster.is_empty()) {
                cluster.clone_from(first);
            }
            if !self.named_clusters.contains(cluster) {
                self.named_clusters.push(cluster.clone());
            }
        }
        for span in rows.jobs.iter().filter_map(Job::span) {
            self.completeness.note_run(span);
        }
        let of_usage = rows.usage.iter().map(ReportedUsage::period);
        for period in of_usage.chain(rows.capacity.iter().map(ReportedCapacity::period)) {
            self.completeness.note_period(period);
        }
    }
}

impl Tables {
    fn new() -> Self {
        Self {
            runs: BaseBatches::new(&SOURCE_RUNS),
            queue: BaseBatches::new(&SOURCE_QUEUE),
            states: BaseBatches::new(&SOURCE_NODE_STATES),
            groups: BaseBatches::new(&SOURCE_NODE_GROUPS),
            partitions: BaseBatches::new(&SOURCE_PARTITION_STATES),
            usage: BaseBatches::new(&SOURCE_USAGE),
            capacity: BaseBatches::new(&SOURCE_CAPACITY),
            accounts: BaseBatches::new(&SOURCE_ACCOUNTS),
            events: BaseBatches::new(&SOURCE_NODE_EVENTS),
            reservations: BaseBatches::new(&SOURCE_RESERVATIONS),
        }
    }

    fn take(&mut self, seen: &mut Seen) -> Result<Vec<PartRows>> {
        let mut rows = self.runs.take()?;
        rows.extend(self.queue.take()?);
        rows.extend(self.states.take()?);
        rows.extend(self.groups.take()?);
        rows.extend(self.partitions.take()?);
        rows.extend(self.usage.take()?);
        rows.extend(self.capacity.take()?);
        rows.extend(self.accounts.take()?);
        rows.extend(self.events.take()?);
        rows.extend(self.reservations.take()?);
        seen.parts.extend(rows.iter().map(|rows| rows.part.label()));
        seen.waiting_rows = 0;
        Ok(rows)
    }
}

fn is_snapshot(summary: &Summary) -> bool {
    match summary.kind {
        Kind::Sacct | Kind::Sreport | Kind::Unknown => false,
        // When a list of accounts was copied says nothing of the cluster's time.
        Kind::Sacctmgr => !summary.is_dated_by_file,
        _ => true,
    }
}
