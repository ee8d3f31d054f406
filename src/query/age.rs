//! Whether the lake's data is too old to act on. This alone depends on the clock.

use crate::config::Settings;
use crate::text::counted;
use crate::time::{DAY, Time};

/// Says why, if the newest record is older than `stale_after_days`.
pub fn staleness(newest: Option<Time>, settings: &Settings, now: Time) -> Option<String> {
    let limit = settings.stale_after_days?;
    let Some(newest) = newest else {
        return Some("the lake has no dated record, and `stale_after_days` is set".into());
    };
    let age = now.0 - newest.0;
    (age > i64::from(limit) * DAY).then(|| {
        format!(
            "the data is stale: the newest record is of {newest}, {} ago, and `stale_after_days` is {limit}\nhelp: check that `sledger collect` still runs",
            counted((age / DAY) as usize, "day")
        )
    })
}
