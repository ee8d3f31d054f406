//! The inputs themselves, and sreport's totals.

use super::{Span, Table, Text, Time};

row! {
    Input {
        /// The file. For an archived job, its folder.
        path: Text,
        /// `job`, `cluster`, `sacct`, `squeue`, `sinfo`, `sreport`, `scontrol`, `slurm.conf`, `processors`, `factors` or `unknown`.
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
    }
}

pub const INPUTS: Table<Input> = Table::new(
    "inputs",
    "One row for each dump, cluster.json, file of factors or archived job ever read.",
)
.reach(|row| Some(Span::new(row.first_time?.0, row.last_time?.0)));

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

row! {
    ReportedUsage {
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
        /// The input that the row was read from.
        path: Text,
        /// Tells apart the versions of that input, and the settings that it was read with.
        stamp: i64,
    }
}

pub const SREPORT_USAGE: Table<ReportedUsage> = Table::new(
    "sreport_usage",
    "One row for each period, account, user and TRES. Periods may overlap: sum the view `sreport_usage_disjoint`.",
)
.reach(|row| Some(row.period()));

impl ReportedUsage {
    pub fn period(&self) -> Span {
        Span::new(self.period_start.0, self.period_end.0)
    }
}

row! {
    ReportedCapacity {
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
        /// The input that the row was read from.
        path: Text,
        /// Tells apart the versions of that input, and the settings that it was read with.
        stamp: i64,
    }
}

pub const SREPORT_CAPACITY: Table<ReportedCapacity> = Table::new(
    "sreport_capacity",
    "One row for each period, cluster and TRES.",
)
.reach(|row| Some(row.period()));

impl ReportedCapacity {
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
