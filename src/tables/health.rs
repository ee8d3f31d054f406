//! Sick nodes and chains of checkpoints, and the signs of them that each day's runs give.

use super::row::row;
use super::{Bounds, Table};
use crate::time::{Day, Span, Time};

row! {
    NodeFinding {
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// `black_hole`, `repeated_failures` or `slow`.
        tag: Text,
        /// When the first run that shows it started.
        start_time: Time,
        /// When the last one ended.
        end_time: Time,
        /// Runs that failed there, or were slow.
        runs: i64,
        /// Their different owners.
        users: i64,
        /// What was seen, in a sentence.
        message: Text,
    }
}

pub const NODE_FINDINGS: Table<NodeFinding> =
    Table::<NodeFinding>::new("node_findings", "One row for each sick node and episode.")
        .bounded(&["start_time", "end_time"], |row| {
            Bounds::of_time(Some(row.span()))
        });

impl<S> NodeFinding<S> {
    pub fn span(&self) -> Span {
        Span::new(self.start_time.0, self.end_time.0)
    }
}

row! {
    Episode {
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// As in `node_findings`.
        tag: Text,
        /// When the first of the month's runs that show it started.
        start_time: Time,
        /// When the last one ended.
        end_time: Time,
        /// Those runs.
        runs: i64,
        /// Their different owners.
        user_names: Vec<Text>,
        /// The node's crashes, or the groups of like runs in which it was slow.
        events: i64,
        /// For a slow node, its run times over those of other nodes.
        slowdown: Option<f64>,
    }
}

pub const NODE_EPISODES: Table<Episode> = Table::new(
    "node_episodes",
    "One row for each month's part of an episode of `node_findings`.",
);

row! {
    FailureStreak {
        /// The site's day on which the runs started.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// When the first run started.
        start_time: Time,
        /// When the last one ended.
        end_time: Time,
        /// Their different owners.
        user_names: Vec<Text>,
        /// How many runs each of those had.
        user_runs: Vec<i64>,
        /// True if no sound run started on the node earlier that day.
        opens_day: bool,
        /// True if none started there later that day.
        closes_day: bool,
        /// The share of a user's runs that failed quickly in the partition that day, from 0 to 1.
        usual_share: f64,
        /// The day's streaks in the partition.
        streaks: i64,
        /// Other nodes of the partition on which most runs failed quickly at the same time.
        failing_peers: i64,
        /// Those on which most did not.
        sound_peers: i64,
    }
}

pub const FAILURE_STREAKS: Table<FailureStreak> = Table::<FailureStreak>::new(
    "failure_streaks",
    "One row for each series of runs that failed quickly on one node, if it has several users or lies near midnight.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    CrashedRun {
        /// The site's day on which the run started.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node that failed if Slurm says so, or else all of the run's, as a Slurm host list.
        node_list: Text,
        /// The run's owner.
        user_name: Option<Text>,
        /// When it started.
        start_time: Time,
        /// When it ended.
        end_time: Time,
    }
}

pub const CRASHED_RUNS: Table<CrashedRun> = Table::<CrashedRun>::new(
    "crashed_runs",
    "One row for each run that ended in NODE_FAIL or BOOT_FAIL.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    NodePace {
        /// The site's day on which the runs started.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// Groups of like runs in which it kept up with other nodes.
        usual_groups: i64,
        /// Those in which it was slower.
        slow_groups: i64,
        /// Its runs in the slow groups.
        slow_runs: i64,
        /// Their different owners.
        user_names: Vec<Text>,
        /// When the first of them started.
        start_time: Option<Time>,
        /// When the last one ended.
        end_time: Option<Time>,
        /// Their run times over those on other nodes, as a mean of the groups.
        slowdown: Option<f64>,
    }
}

pub const NODE_PACES: Table<NodePace> = Table::<NodePace>::new(
    "node_paces",
    "One row for each site day and node whose runs can be compared with like runs on other nodes.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    TimedOutRun {
        /// The site's day on which the run started.
        day: Day,
        /// The run.
        run_id: Text,
        /// Its owner.
        user_name: Text,
        /// Its name.
        name: Option<Text>,
        /// The CPUs that it held.
        cpus: Option<i64>,
        /// When it ended.
        end_time: Time,
    }
}

pub const TIMED_OUT_RUNS: Table<TimedOutRun> = Table::<TimedOutRun>::new(
    "timed_out_runs",
    "One row for each run that reached its time limit, and that a later run may continue.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    CheckpointedRun {
        /// The site's day on which the later of two runs that follow each other started.
        day: Day,
        /// The one that timed out. A run can have a row for each of its two neighbours.
        run_id: Text,
        /// The site's day on which it started.
        start_day: Day,
    }
}

pub const CHECKPOINTED_RUNS: Table<CheckpointedRun> = Table::<CheckpointedRun>::new(
    "checkpointed_runs",
    "One row for each run that timed out as a link in a chain of runs, and so counts as no waste.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));
