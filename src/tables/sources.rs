//! The inputs themselves, and sreport's totals.

use super::row::{ASSUMPTIONS, row};
use super::{Bounds, Table};
use crate::time::{Span, Time};

row! {
    Input {
        /// The file. For an archived job, its folder.
        path: Text,
        /// `job`, `cluster`, `sacct`, `squeue`, `sinfo`, `sreport`, `scontrol`, `sacctmgr`, `slurm.conf`, `processors`, `factors` or `unknown`.
        kind: Text,
        /// Rows or records read.
        rows: i64,
        /// The clusters that it describes.
        clusters: Vec<Text>,
        /// True if nothing named the cluster, so that the only one known was taken, or `default`.
        cluster_guessed: bool,
        /// Size on disk.
        size_bytes: i64,
        /// SHA-256 of the file. For an archived job, of `meta.json` followed by the data file.
        sha256: Option<Text>,
        /// From when it is complete. For sacct, the earliest end of a job.
        first_time: Option<Time>,
        /// The latest time in it.
        last_time: Option<Time>,
        /// A fingerprint of size and file times. When it changes, the input is read again.
        stamp: i64,
        /// A fingerprint of the settings that it was read with.
        settings: i64,
        /// The number of its newest version, counted from 1. `source_inputs` lists those of a dump.
        version: Option<i64>,
        /// For an archived job, the SHA-256 of `meta.json` alone.
        meta_sha256: Option<Text>,
        /// For an archived job, what reading it warned of, as JSON.
        warnings: Option<Text>,
        /// For an archived job, true if `forget --input` took it back.
        forgotten: bool,
    }
}

pub const INPUTS: Table<Input> = Table::<Input>::new(
    "inputs",
    "One row for each dump, cluster.json, file of factors or archived job ever read.",
)
.at_version(2)
.bounded(&["first_time", "last_time"], |row| {
    Bounds::of_time(row.time_range())
});

impl<S> Input<S> {
    pub fn time_range(&self) -> Option<Span> {
        Some(Span::new(self.first_time?.0, self.last_time?.0))
    }
}

row! {
    InputVersion {
        /// The file.
        path: Text,
        /// Counted from 1, in the order of reading. 0 stands for all that a lake of format 1 had read before the last.
        version: i64,
        /// As in `inputs`.
        kind: Text,
        /// Rows or records read.
        rows: i64,
        /// Size on disk.
        size_bytes: i64,
        /// SHA-256 of the file.
        sha256: Option<Text>,
        /// As in `inputs`.
        stamp: i64,
        /// A fingerprint of the reader's version and the columns that it was given.
        settings: i64,
        /// The file's modification time, if that is what dates a snapshot.
        modified_time: Option<Time>,
        /// The clusters that its rows name. The empty name stands for rows that name none.
        named_clusters: Vec<Text>,
        /// The cluster that was assumed for each of those when it was read.
        assumed_clusters: Vec<Text>,
        /// The zone that was assumed for times without an offset. NULL if it has none.
        assumed_zone: Option<Text>,
        /// The start and the end of each time for which it is complete, in seconds since 1970.
        covered: Vec<i64>,
        /// The same on the dump's own clock. Empty if its times have an offset.
        written_covered: Vec<i64>,
        /// The zone that the pipeline file last gave its path.
        zone: Text,
        /// The cluster that last listed its path.
        configured_cluster: Option<Text>,
        /// The cluster that its rows last took if they named none.
        default_cluster: Option<Text>,
        /// The parts of the base tables that hold its rows, each as `CLUSTER/PERIOD`.
        parts: Vec<Text>,
        /// What reading it warned of, as JSON.
        warnings: Option<Text>,
        /// The text of a cluster.json, for the jobs that are read after it is purged.
        content: Option<Text>,
        /// True if `forget --input` took it back.
        forgotten: bool,
        /// True for a snapshot of the queue that shows every job: `collect` took it, and no row was rejected.
        is_whole_queue: bool,
    }
}

pub const SOURCE_INPUTS: Table<InputVersion> = Table::new(
    "source_inputs",
    "One row for each version of a dump that was read, and for each cluster.json.",
)
.at_version(2);

row! {
    Warning {
        /// What is odd, and how to mend it.
        warning: Text,
        /// How often it was met.
        count: i64,
        /// Up to three inputs or jobs that show it.
        examples: Vec<Text>,
    }
}

pub const WARNINGS: Table<Warning> =
    Table::new("warnings", "One row for each warning that still holds.");

row! {
    Reject {
        /// The file.
        path: Text,
        /// The line, counted from 1. NULL if the whole file was refused.
        line: Option<i64>,
        /// The cause, and how to mend it.
        reason: Text,
    }
}

pub const REJECTS: Table<Reject> = Table::new(
    "rejects",
    "One row for each file or row that could not be read.",
);

const PERIOD: &[&str] = &["period_start", "period_end"];
const AS_WRITTEN: &[&str] = &["written_start", "written_end"];

row! {
    ReportedUsage from_dump {
        /// Start of sreport's period.
        period_start: Time,
        /// End of the period, not included.
        period_end: Time,
        /// The cluster.
        cluster: Text,
        /// The account. A list if the report grouped them.
        account: Option<Text>,
        /// The user.
        user_name: Text,
        /// `cpu`, `gres/gpu`, `mem` (in MiB) and so on.
        tres: Text,
        /// Amount held, times the time for which it was held.
        used_s: i64,
        /// The report's unit, to which the figure was rounded.
        resolution_s: i64,
        /// True for a set of rows whose periods do not overlap for any user, and which is safe to sum.
        counted: bool,
        /// The period's first second as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_start: Option<i64>,
        /// Its last second, in the same way.
        #[serde(skip)]
        written_end: Option<i64>,
    }
}

pub const SREPORT_USAGE: Table<ReportedUsage> = Table::<ReportedUsage>::new(
    "sreport_usage",
    "One row for each period, account, user and TRES. Periods may overlap: sum the view `sreport_usage_disjoint`.",
)
.without(&[ASSUMPTIONS, AS_WRITTEN]).bounded(PERIOD, |row| Bounds::of_time(Some(row.period())));

pub const SOURCE_USAGE: Table<ReportedUsage> = Table::<ReportedUsage>::new(
    "source_usage",
    "One row for each row of each dump of sreport that names a user.",
)
.without(&[&["counted"]])
.bounded(PERIOD, |row| Bounds::of_time(Some(row.period())));

impl<S> ReportedUsage<S> {
    pub fn period(&self) -> Span {
        Span::new(self.period_start.0, self.period_end.0)
    }
}

row! {
    ReportedCapacity from_dump {
        /// Start of sreport's period.
        period_start: Time,
        /// End of the period, not included.
        period_end: Time,
        /// The cluster.
        cluster: Text,
        /// `cpu`, `gres/gpu` and so on.
        tres: Text,
        /// Held by jobs or reservations.
        allocated_s: Option<i64>,
        /// Down, without the planned part.
        down_s: Option<i64>,
        /// Down by plan, or powered off.
        planned_down_s: Option<i64>,
        /// Free.
        idle_s: Option<i64>,
        /// Kept free for a waiting job.
        planned_s: Option<i64>,
        /// The sum of the five.
        reported_s: Option<i64>,
        /// The report's unit, to which the figures were rounded.
        resolution_s: i64,
        /// True for a set of rows whose periods do not overlap, and which is safe to sum.
        counted: bool,
        /// The period's first second as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_start: Option<i64>,
        /// Its last second, in the same way.
        #[serde(skip)]
        written_end: Option<i64>,
    }
}

pub const SREPORT_CAPACITY: Table<ReportedCapacity> = Table::<ReportedCapacity>::new(
    "sreport_capacity",
    "One row for each period, cluster and TRES.",
)
.without(&[ASSUMPTIONS, AS_WRITTEN])
.bounded(PERIOD, |row| Bounds::of_time(Some(row.period())));

pub const SOURCE_CAPACITY: Table<ReportedCapacity> = Table::<ReportedCapacity>::new(
    "source_capacity",
    "One row for each row of each dump of `sreport cluster utilization`.",
)
.without(&[&["counted"]])
.bounded(PERIOD, |row| Bounds::of_time(Some(row.period())));

impl<S> ReportedCapacity<S> {
    pub fn period(&self) -> Span {
        Span::new(self.period_start.0, self.period_end.0)
    }
}

impl std::fmt::Display for Reject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}: {}",
            self.path,
            self.line.map(|line| format!(":{line}")).unwrap_or_default(),
            self.reason
        )
    }
}

/// No file has this stamp, so an input that is given it is read again by the next run.
pub const RETRY_STAMP: i64 = 0;
