//! What users are advised to change, and the mails that told them.

use super::row::row;
use super::{Bounds, Table};
use crate::time::{Day, Time};

row! {
    DailyAdvice {
        /// The site's day on which the runs ended.
        day: Day,
        /// Their cluster.
        cluster: Text,
        /// The tag of the rule whose advice saves most, or `failed` or `out_of_memory`. Each run has at most one, so these rows add up.
        tag: Text,
        /// Their account.
        account: Option<Text>,
        /// Their owner.
        user_name: Option<Text>,
        /// Runs.
        runs: i64,
        /// CPU-hours that they held.
        cpu_hours: Option<f64>,
        /// GPU-hours that they held.
        gpu_hours: Option<f64>,
        /// The CPU-hours that the advice would free.
        unused_cpu_hours: Option<f64>,
        /// The GPU-hours that it would free.
        unused_gpu_hours: Option<f64>,
        /// The memory that it would free, in GiB times hours.
        unused_gib_hours: Option<f64>,
        /// IT energy that they used.
        it_kwh: Option<f64>,
        /// Their emissions.
        co2e_kg: Option<f64>,
        /// IT energy that could have been saved.
        avoidable_kwh: Option<f64>,
        /// The three runs for which the advice saves most, joined by spaces.
        example_ids: Text,
        /// The advice for the first of them.
        example_message: Option<Text>,
    }
}

pub const DAILY_ADVICE: Table<DailyAdvice> = Table::<DailyAdvice>::new(
    "daily_advice",
    "One row for each site day, cluster, piece of advice, account and user.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    Notification {
        /// When the mail was sent.
        sent_time: Time,
        /// The user.
        user_name: Text,
        /// The address that it went to.
        address: Text,
        /// The reason, as in `daily_advice`.
        tag: Text,
        /// The first day that the mail was about.
        first_day: Day,
        /// The last one.
        last_day: Day,
    }
}

pub const NOTIFICATIONS: Table<Notification> = Table::new(
    "notifications",
    "One row for each mail that `notify --send` has sent, and reason that it gave.",
);
