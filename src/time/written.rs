//! A time as a dump wrote it, before any zone is assumed.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::calendar::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    /// Epoch seconds, or a time with an offset.
    Exact(Time),
    /// What a clock showed, in a zone that the dump does not name.
    Local(DateTime),
}

impl Written {
    /// From the two columns that a base row keeps of a time.
    pub fn stored(instant: Option<Time>, local_seconds: Option<i64>) -> Option<Self> {
        local_seconds
            .map(Self::from_local_seconds)
            .or(instant.map(Self::Exact))
    }

    pub fn from_local_seconds(seconds: i64) -> Self {
        Self::Local(Time(seconds).civil(&TimeZone::UTC))
    }

    /// A local time as seconds since 1970 on its own clock, which is how the lake keeps it.
    pub fn local_seconds(self) -> Option<i64> {
        match self {
            Self::Exact(_) => None,
            Self::Local(local) => Some(jiff::tz::Offset::UTC.to_timestamp(local).ok()?.as_second()),
        }
    }

    /// For a dump that is known to be in UTC.
    pub fn in_utc(self) -> Self {
        self.local_seconds()
            .map_or(self, |seconds| Self::Exact(Time(seconds)))
    }

    /// Both readings, the earlier first. They differ only in the hour that repeats in autumn.
    pub fn readings(self, zone: &TimeZone) -> Option<[Time; 2]> {
        match self {
            Self::Exact(time) => Some([time; 2]),
            Self::Local(local) => Time::readings(local, zone),
        }
    }

    pub fn earlier_reading(self, zone: &TimeZone) -> Option<Time> {
        self.readings(zone).map(|[first, _]| first)
    }

    /// The period from one second through another, as sreport's titles give it.
    pub fn period(first: Self, last: Self, zone: &TimeZone) -> Option<Span> {
        let [start, _] = first.readings(zone)?;
        let [_, last] = last.readings(zone)?;
        (start <= last).then_some(Span::new(start.0, last.0 + 1))
    }

    /// `None` outside the years that a dump can be of.
    pub fn plausible(self) -> Option<Self> {
        let is_plausible = match self {
            Self::Exact(time) => Time::plausible(time.0).is_some(),
            Self::Local(local) => (1990..2100).contains(&local.year()),
        };
        is_plausible.then_some(self)
    }
}
