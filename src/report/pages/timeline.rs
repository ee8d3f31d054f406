//! The time axis of a chart: days for a short period, and months for a long one.

use super::words::day_name;
use crate::time::{Day, Period};

const MOST_DAYS: usize = 62;

pub struct Timeline(Period);

impl Timeline {
    pub fn of(period: Period) -> Self {
        Self(period)
    }

    fn has_days(&self) -> bool {
        self.0.day_count() <= MOST_DAYS
    }

    pub fn step(&self) -> &'static str {
        if self.has_days() { "Day" } else { "Month" }
    }

    /// A month stands as its first day.
    pub fn slot(&self, day: Day) -> Day {
        if self.has_days() {
            day
        } else {
            day.month().first_day()
        }
    }

    pub fn slots(&self) -> Vec<Day> {
        let mut slots: Vec<Day> = self.0.each_day().map(|day| self.slot(day)).collect();
        slots.dedup();
        slots
    }

    pub fn labels(&self) -> Vec<String> {
        let format = match self.0.months().count() {
            1 => "%-d",
            _ if self.has_days() => "%-d %b",
            ..=12 => "%b",
            _ => "%b %y",
        };
        self.slots()
            .into_iter()
            .map(|slot| day_name(slot, format))
            .collect()
    }

    /// As in "on 3 March" and "in March 2026".
    pub fn when(&self, slot: Day) -> String {
        day_name(
            slot,
            if self.has_days() {
                "on %-d %B"
            } else {
                "in %B %Y"
            },
        )
    }
}
