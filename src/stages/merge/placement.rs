//! Applies today's zone and cluster name to rows that were read under others.

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::tables::{
    Account, Batch, HasOrigin, Job, NodeEvent, NodeGroup, NodeSnapshot, Origin, Partition,
    ReportedCapacity, ReportedUsage, Reservation, Row, RunTimes, Table,
};
use crate::text::Text;
use crate::time::{Time, Written};

/// How the rows of one path are to be understood.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Placement {
    /// The zone of times without an offset.
    #[serde(skip)]
    pub zone: TimeZone,
    pub zone_name: Text,
    /// The cluster that lists the path. It overrides the name in a dump of one cluster.
    pub configured_cluster: Option<Text>,
    /// For rows that nothing else names.
    pub default_cluster: Text,
}

impl Placement {
    pub fn cluster<'a>(&'a self, named: Option<&'a str>) -> &'a str {
        let named = named.filter(|name| !name.is_empty());
        self.configured_cluster
            .as_deref()
            .or(named)
            .unwrap_or(&self.default_cluster)
    }
}

/// A row of a base table that a dump gave.
pub trait DumpRow: Row + HasOrigin<Text> {
    fn origin_of<'r, 'a>(row: &'r mut Self::View<'a>) -> Origin<'r, &'a str>;
    /// Whether any of its times was written without an offset.
    fn has_local_time(&self) -> bool;
    fn move_to_zone(row: &mut Self::View<'_>, zone: &TimeZone);
}

/// The rows that are of `cluster` today, with today's times. A path without a placement stays as it was read.
pub fn place<'a, R: DumpRow>(
    table: &Table<R>,
    batch: &'a Batch<R>,
    placement_of: impl Fn(&str) -> Option<&'a Placement>,
    cluster: &str,
) -> Result<Batch<R>> {
    let mut placed = table.builder();
    for mut row in batch.views() {
        place_row::<R>(&mut row, &placement_of);
        if *R::origin_of(&mut row).cluster == cluster {
            placed.push(&row);
        }
    }
    placed.finish()
}

pub fn place_row<'a, R: DumpRow>(
    row: &mut R::View<'a>,
    placement_of: impl Fn(&str) -> Option<&'a Placement>,
) {
    let origin = R::origin_of(row);
    let Some(placement) = placement_of(origin.path) else {
        return;
    };
    *origin.cluster = placement.cluster(*origin.named_cluster);
    if origin
        .assumed_zone
        .is_some_and(|assumed| placement.zone_name != assumed)
    {
        R::move_to_zone(row, &placement.zone);
    }
}

fn in_zone(local_seconds: Option<i64>, zone: &TimeZone) -> Option<Time> {
    Written::from_local_seconds(local_seconds?).earlier_reading(zone)
}

fn move_period(start: &mut Time, end: &mut Time, written: [Option<i64>; 2], zone: &TimeZone) {
    let first = Written::stored(Some(*start), written[0]);
    let last = Written::stored(Some(Time(end.0 - 1)), written[1]);
    if let Some(period) = first
        .zip(last)
        .and_then(|(first, last)| Written::period(first, last, zone))
    {
        *start = Time(period.start);
        *end = Time(period.end);
    }
}

/// Implements [`DumpRow`], given the fields that hold local times and how a row moves to a zone.
macro_rules! dump_row {
    ($type:ident, [$($written:ident),+], |$row:ident, $zone:ident| $move:expr) => {
        impl DumpRow for $type {
            fn origin_of<'r, 'a>(row: &'r mut Self::View<'a>) -> Origin<'r, &'a str> {
                row.origin()
            }

            fn has_local_time(&self) -> bool {
                $(self.$written.is_some())||+
            }

            fn move_to_zone($row: &mut $type<&str>, $zone: &TimeZone) {
                $move
            }
        }
    };
}

dump_row!(
    Job,
    [
        written_submit,
        written_eligible,
        written_start,
        written_end,
        written_snapshot
    ],
    |job, zone| {
        RunTimes::of(job).apply(job, zone);
        job.snapshot_time = in_zone(job.written_snapshot, zone).or(job.snapshot_time);
    }
);
dump_row!(NodeSnapshot, [written_snapshot], |state, zone| {
    state.time = in_zone(state.written_snapshot, zone).unwrap_or(state.time);
});
dump_row!(NodeGroup, [written_snapshot], |group, zone| {
    group.time = in_zone(group.written_snapshot, zone).or(group.time);
});
dump_row!(Partition, [written_snapshot], |row, zone| {
    row.last_seen_time = in_zone(row.written_snapshot, zone).or(row.last_seen_time);
});
dump_row!(ReportedUsage, [written_start, written_end], |row, zone| {
    let written = [row.written_start, row.written_end];
    move_period(&mut row.period_start, &mut row.period_end, written, zone);
});
dump_row!(
    ReportedCapacity,
    [written_start, written_end],
    |row, zone| {
        let written = [row.written_start, row.written_end];
        move_period(&mut row.period_start, &mut row.period_end, written, zone);
    }
);
dump_row!(Account, [written_snapshot], |row, zone| {
    row.snapshot_time = in_zone(row.written_snapshot, zone).unwrap_or(row.snapshot_time);
});
dump_row!(NodeEvent, [written_start, written_end], |row, zone| {
    row.start_time = in_zone(row.written_start, zone).unwrap_or(row.start_time);
    row.end_time = in_zone(row.written_end, zone).or(row.end_time);
});
dump_row!(Reservation, [written_start, written_end], |row, zone| {
    row.start_time = in_zone(row.written_start, zone).unwrap_or(row.start_time);
    row.end_time = in_zone(row.written_end, zone).or(row.end_time);
});
