//! A user's CPU time over the last day, week, month and quarter.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::sources::slurm::command::requests;
use crate::stages::merge;
use crate::tables::ReportedUsage;
use crate::text::counted;
use crate::time::{DAY, HOUR, Span, Time};
use crate::tools::dumps::Dumps;

const HISTORY_DAYS: [i64; 4] = [1, 7, 30, 90];

#[derive(PartialEq)]
pub struct Window {
    pub name: String,
    pub cpu_seconds: i64,
}

/// CPU seconds by period, the shortest first.
type Periods = BTreeMap<(i64, Span), i64>;

pub struct History {
    pub windows: Vec<Window>,
    /// True if the dumps have no row of the user, and all users are summed in their place.
    pub is_of_all_users: bool,
}

impl History {
    /// Asks sreport, and adds its answers to `dumps`.
    pub fn ask(user: &str, dumps: &mut Dumps) -> Result<Self> {
        let now = Time::now();
        let mut windows = Vec::new();
        for days in HISTORY_DAYS {
            let period = Span::new(now.0 - days * DAY, now.0);
            let report = ["user", "Top", "TopCount=30000", &format!("Users={user}")];
            let rows = &dumps.ask(&requests::report(&report, period))?.rows.usage;
            let of_cpus = rows.iter().filter(|row| row.tres == "cpu");
            windows.push(Window {
                name: counted(days as usize, "day"),
                cpu_seconds: of_cpus.map(|row| row.used_s).sum(),
            });
        }
        Ok(Self {
            windows,
            is_of_all_users: false,
        })
    }

    pub fn of_user(user: &str, dumps: &Dumps) -> Self {
        Self {
            windows: dumped_windows(cpu_rows(dumps), Some(user)),
            is_of_all_users: false,
        }
    }

    /// For someone who named no user, and may be looking at another cluster's dumps.
    pub fn of_user_or_all(user: &str, dumps: &Dumps) -> Self {
        let rows = cpu_rows(dumps);
        if rows.is_empty() || rows.iter().any(|row| row.user_name == user) {
            return Self::of_user(user, dumps);
        }
        Self {
            windows: dumped_windows(rows, None),
            is_of_all_users: true,
        }
    }
}

fn cpu_rows(dumps: &Dumps) -> Vec<ReportedUsage> {
    let rows = dumps.all.iter().flat_map(|dump| &dump.rows.usage);
    rows.filter(|row| row.tres == "cpu").cloned().collect()
}

/// The periods that these rows of CPU time are of. Without a user, all users are summed.
fn dumped_windows(rows: Vec<ReportedUsage>, user: Option<&str>) -> Vec<Window> {
    let periods = sum_by_period(rows, user);
    let Some(end) = periods.keys().map(|(_, span)| span.end).max() else {
        return Vec::new();
    };
    // A day on which the clocks change is an hour longer or shorter.
    let are_single_days = periods
        .keys()
        .all(|(seconds, _)| (seconds - DAY).abs() <= HOUR);
    if are_single_days && periods.len() > 1 {
        return added_up(&periods, end);
    }
    let window = |((_, span), cpu_seconds)| Window {
        name: period_name(span, end),
        cpu_seconds,
    };
    periods.into_iter().map(window).collect()
}

fn sum_by_period(mut rows: Vec<ReportedUsage>, user: Option<&str>) -> Periods {
    let key = |row: &ReportedUsage| (row.period(), row.user_name.clone(), row.account.clone());
    rows.sort_by_cached_key(|row| (key(row), row.resolution_s));
    rows.dedup_by_key(|row| key(row));

    let mut periods = Periods::new();
    for of_period in rows.chunk_by_mut(|a, b| a.period() == b.period()) {
        merge::mark_counted_usage(of_period);
        let counts =
            |row: &&ReportedUsage| row.counted && user.is_none_or(|user| row.user_name == user);
        let cpu_seconds = of_period.iter().filter(counts).map(|row| row.used_s).sum();
        let period = of_period[0].period();
        periods.insert((period.seconds(), period), cpu_seconds);
    }
    periods
}

/// Reports of single days, as `collect` saves them, add up to gqueue's windows.
fn added_up(days: &Periods, end: i64) -> Vec<Window> {
    let window = |length: i64| {
        let start = end - length * DAY - HOUR;
        let within = days.iter().filter(|((_, span), _)| span.start >= start);
        let cpu_seconds: Vec<i64> = within.map(|(_, seconds)| *seconds).collect();
        Window {
            name: counted(cpu_seconds.len(), "day"),
            cpu_seconds: cpu_seconds.iter().sum(),
        }
    };
    let mut windows = Vec::from(HISTORY_DAYS.map(window));
    windows.dedup();
    windows
}

fn period_name(period: Span, newest_end: i64) -> String {
    let seconds = (period.seconds() - HOUR).max(1) as usize;
    let length = counted(seconds.div_ceil(DAY as usize), "day");
    if period.end == newest_end {
        return length;
    }
    format!("{length} up to {}", Time(period.end - 1).utc_day())
}
