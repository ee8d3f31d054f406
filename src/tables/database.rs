//! What sacctmgr lists: the accounts, the times that nodes were out of service, and the reservations.

use super::row::{ASSUMPTIONS, INPUT, row};
use super::{Bounds, Table};
use crate::time::{Span, Time};

/// Slurm gives every cluster this account, above all others.
pub const ROOT_ACCOUNT: &str = "root";

/// Fields that tell of the dump, and not of what it lists.
const OF_THE_DUMP: &[&str] = &[
    "snapshot_time",
    "written_snapshot",
    "written_start",
    "written_end",
];

row! {
    Account from_dump {
        /// The cluster.
        cluster: Text,
        /// The account.
        account: Text,
        /// The account above it. NULL for the root, and if no dump names a parent.
        parent: Option<Text>,
        /// The accounts from the root down to this one. NULL if no dump names its parent.
        ancestors: Option<Vec<Text>>,
        /// When the dump was taken.
        #[serde(skip)]
        snapshot_time: Time,
        /// That time as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_snapshot: Option<i64>,
    }
}

pub const ACCOUNTS: Table<Account> = Table::new(
    "accounts",
    "One row for each cluster and account, as last seen.",
)
.without(&[INPUT, ASSUMPTIONS, OF_THE_DUMP]);

pub const SOURCE_ACCOUNTS: Table<Account> = Table::<Account>::new(
    "source_accounts",
    "One row for each dump of sacctmgr and account that it listed.",
)
.without(&[&["ancestors"]])
.bounded(&["snapshot_time"], |row| Bounds::at(row.snapshot_time));

row! {
    NodeEvent from_dump {
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// When it left service.
        start_time: Time,
        /// When it came back, or changed its state. NULL if it had not when it was last listed.
        end_time: Option<Time>,
        /// The state as sacctmgr prints it, such as `DOWN` or `DRAIN`.
        state: Option<Text>,
        /// Why it was taken out of service.
        reason: Option<Text>,
        /// When the dump was taken.
        #[serde(skip)]
        snapshot_time: Time,
        /// The start as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_start: Option<i64>,
        /// The end, in the same way.
        #[serde(skip)]
        written_end: Option<i64>,
    }
}

pub const NODE_EVENTS: Table<NodeEvent> = Table::<NodeEvent>::new(
    "node_events",
    "One row for each time that a node was down or drained.",
)
.without(&[INPUT, ASSUMPTIONS, OF_THE_DUMP])
.bounded(&["start_time", "end_time"], |row| {
    period_bounds(row.start_time, row.end_time)
});

pub const SOURCE_NODE_EVENTS: Table<NodeEvent> = Table::<NodeEvent>::new(
    "source_node_events",
    "One row for each dump of sacctmgr and node event that it listed.",
)
.bounded(&["start_time", "end_time"], |row| {
    period_bounds(row.start_time, row.end_time)
});

row! {
    Reservation from_dump {
        /// The cluster.
        cluster: Text,
        /// Its name, as in `jobs.reservation`.
        reservation: Text,
        /// When it began. Slurm begins a new period whenever a reservation changes.
        start_time: Time,
        /// When it ended, or is to end.
        end_time: Option<Time>,
        /// Its flags, joined by commas. `MAINT` is planned downtime.
        flags: Option<Text>,
        /// Its nodes, as a Slurm host list.
        node_list: Option<Text>,
        /// The CPUs that it holds.
        cpus: Option<i64>,
        /// Slurm's UnusedWall: the time for which no job used it.
        unused_s: Option<f64>,
        /// When the dump was taken.
        #[serde(skip)]
        snapshot_time: Time,
        /// The start as written without an offset, in seconds since 1970 on the dump's own clock.
        #[serde(skip)]
        written_start: Option<i64>,
        /// The end, in the same way.
        #[serde(skip)]
        written_end: Option<i64>,
    }
}

pub const RESERVATIONS: Table<Reservation> = Table::<Reservation>::new(
    "reservations",
    "One row for each period of a reservation, as last seen.",
)
.without(&[INPUT, ASSUMPTIONS, OF_THE_DUMP])
.bounded(&["start_time", "end_time"], |row| {
    period_bounds(row.start_time, row.end_time)
});

pub const SOURCE_RESERVATIONS: Table<Reservation> = Table::<Reservation>::new(
    "source_reservations",
    "One row for each dump of sacctmgr and period of a reservation that it listed.",
)
.bounded(&["start_time", "end_time"], |row| {
    period_bounds(row.start_time, row.end_time)
});

fn period_bounds(start: Time, end: Option<Time>) -> Bounds {
    let period = Span::at(start).hull(Span::at(end.unwrap_or(start)));
    Bounds::of_time(Some(period))
}
