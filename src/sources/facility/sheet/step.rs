//! The time from one row of a sheet to the next.

use jiff::ToSpan;

use super::Stamp;
use crate::time::{DAY, Time};

#[derive(Clone, Copy)]
pub enum Step {
    Seconds(i64),
    Calendar(jiff::Span),
}

impl Step {
    pub fn of(seconds: f64) -> Self {
        match seconds / DAY as f64 {
            0.9..=1.1 => Self::Calendar(1.day()),
            6.9..=7.1 => Self::Calendar(7.days()),
            27.9..=31.1 => Self::Calendar(1.month()),
            88.9..=92.1 => Self::Calendar(3.months()),
            364.9..=366.1 => Self::Calendar(1.year()),
            _ if seconds > 50.0 => Self::Seconds((seconds / 60.0).round() as i64 * 60),
            _ => Self::Seconds(seconds as i64),
        }
    }

    /// One step after the stamp, or before it if `direction` is -1.
    pub fn after(self, stamp: &Stamp, direction: i64) -> i64 {
        match self {
            Self::Seconds(seconds) => stamp.time.0 + direction * seconds,
            Self::Calendar(length) => {
                let local =
                    stamp
                        .local
                        .saturating_add(if direction < 0 { -length } else { length });
                Time::readings(local, &stamp.zone).map_or(stamp.time.0, |[first, _]| first.0)
            }
        }
    }
}
