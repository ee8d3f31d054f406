//! Instants, days, months, and spans between instants.

use std::fmt;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize, Serializer};

pub const HOUR: i64 = 3600;

pub const DAY: i64 = 24 * HOUR;

pub const QUARTER_HOUR: i64 = 900;

/// Seconds since 1970, UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// Days since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i32);

/// Months since the year 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Month(i32);

/// From `start` up to, but not including, `end`, in seconds since 1970.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Time {
    /// `None` outside 1990 to 2100, where a time is a fault and would open centuries of days.
    pub fn plausible(seconds: i64) -> Option<Self> {
        (631_152_000..4_102_444_800)
            .contains(&seconds)
            .then_some(Self(seconds))
    }

    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_second())
    }

    pub fn civil(self, zone: &TimeZone) -> DateTime {
        zone.to_datetime(jiff::Timestamp::from_second(self.0).unwrap_or_default())
    }

    pub fn day(self, zone: &TimeZone) -> Day {
        Day::from(self.civil(zone).date())
    }

    pub fn utc_day(self) -> Day {
        Day(self.0.div_euclid(DAY) as i32)
    }

    /// Both readings of a local time, the earlier first. They differ only in the hour that repeats in autumn.
    pub fn readings(local: DateTime, zone: &TimeZone) -> Option<[Self; 2]> {
        let ambiguous = zone.to_ambiguous_timestamp(local);
        let first = ambiguous.compatible().ok()?.as_second();
        let second = if ambiguous.is_ambiguous() {
            ambiguous.later().ok()?.as_second()
        } else {
            first
        };
        Some([Self(first), Self(second)])
    }
}

impl Day {
    pub fn date(self) -> Date {
        Time(i64::from(self.0) * DAY).civil(&TimeZone::UTC).date()
    }

    pub fn utc_span(self) -> Span {
        let start = i64::from(self.0) * DAY;
        Span::new(start, start + DAY)
    }

    pub fn plus(self, days: i32) -> Self {
        Self(self.0 + days)
    }

    pub fn month(self) -> Month {
        let date = self.date();
        Month(i32::from(date.year()) * 12 + i32::from(date.month()) - 1)
    }

    pub fn start(self, zone: &TimeZone) -> i64 {
        Time::readings(self.date().into(), zone)
            .map_or(i64::from(self.0) * DAY, |[first, _]| first.0)
    }

    pub fn span(self, zone: &TimeZone) -> Span {
        Span::new(self.start(zone), self.plus(1).start(zone))
    }

    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        (self.0..=last.0).map(Self)
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<Date>().ok().map(Self::from)
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Self((date.duration_since(Date::constant(1970, 1, 1)).as_secs() / DAY) as i32)
    }
}

impl Month {
    pub fn parse(text: &str) -> Option<Self> {
        if text.len() != "2026-03".len() {
            return None;
        }
        Day::parse(&format!("{text}-01")).map(Day::month)
    }

    pub fn plus(self, months: i32) -> Self {
        Self(self.0 + months)
    }

    pub fn january(self) -> Self {
        Self(self.0 - self.0 % 12)
    }

    pub fn first_day(self) -> Day {
        Date::new((self.0 / 12) as i16, (self.0 % 12 + 1) as i8, 1)
            .unwrap_or_default()
            .into()
    }

    pub fn last_day(self) -> Day {
        self.plus(1).first_day().plus(-1)
    }

    pub fn days(self) -> impl Iterator<Item = Day> {
        self.first_day().through(self.last_day())
    }

    pub fn span(self, zone: &TimeZone) -> Span {
        Span::new(
            self.first_day().start(zone),
            self.plus(1).first_day().start(zone),
        )
    }

    pub fn through(self, last: Self) -> impl DoubleEndedIterator<Item = Self> {
        (self.0..=last.0).map(Self)
    }

    /// As in "March 2026".
    pub fn name(self) -> String {
        self.first_day().date().strftime("%B %Y").to_string()
    }
}

impl Span {
    pub fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    pub fn at(time: Time) -> Self {
        Self::new(time.0, time.0)
    }

    pub fn seconds(self) -> i64 {
        self.end - self.start
    }

    pub fn hours(self) -> f64 {
        self.seconds() as f64 / HOUR as f64
    }

    pub fn contains(self, instant: i64) -> bool {
        self.start <= instant && instant < self.end
    }

    /// Seconds in both spans.
    pub fn overlap(self, other: Self) -> i64 {
        self.clip(other).seconds().max(0)
    }

    pub fn clip(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// Whether the spans overlap or meet, so that one of no length counts too.
    pub fn touches(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub fn widened(self, seconds: i64) -> Self {
        Self::new(self.start - seconds, self.end + seconds)
    }

    /// The span's first and last day. One that ends at midnight does not reach the next day.
    pub fn days(self, zone: &TimeZone) -> (Day, Day) {
        (
            Time(self.start).day(zone),
            Time(self.start.max(self.end - 1)).day(zone),
        )
    }

    pub fn each_day(self, zone: &TimeZone) -> impl Iterator<Item = Day> + use<> {
        let (first, last) = self.days(zone);
        first.through(last)
    }

    /// The spans in order, with those joined that meet or lie at most `gap` seconds apart.
    pub fn joined(spans: impl IntoIterator<Item = Self>, gap: i64) -> Vec<Self> {
        let mut spans: Vec<Self> = spans.into_iter().collect();
        spans.sort_unstable();
        let mut joined: Vec<Self> = Vec::new();
        for span in spans {
            match joined.last_mut() {
                Some(last) if span.start <= last.end + gap => *last = last.hull(span),
                _ => joined.push(span),
            }
        }
        joined
    }

    pub fn months(self, zone: &TimeZone) -> impl Iterator<Item = Month> + use<> {
        let (first, last) = self.days(zone);
        first.month().through(last.month())
    }
}

/// A zone's midnights over a window, looked up once because every run is cut at them.
pub struct Midnights {
    first: Day,
    instants: Vec<i64>,
}

impl Midnights {
    pub fn new(zone: &TimeZone, window: Span) -> Self {
        let (first, last) = window.widened(DAY).days(zone);
        Self {
            first,
            instants: first
                .through(last.plus(1))
                .map(|day| day.start(zone))
                .collect(),
        }
    }

    pub fn day(&self, instant: i64) -> Day {
        let passed = self
            .instants
            .partition_point(|&midnight| midnight <= instant);
        self.first.plus(passed as i32 - 1)
    }

    fn span_of(&self, day: Day) -> Option<Span> {
        let index = usize::try_from(day.0 - self.first.0).ok()?;
        Some(Span::new(
            *self.instants.get(index)?,
            *self.instants.get(index + 1)?,
        ))
    }

    /// The span's part in each day. A span of no length gives one part.
    pub fn cut(&self, span: Span) -> impl Iterator<Item = (Day, Span)> + '_ {
        let first = self.day(span.start);
        let last = self.day(span.start.max(span.end - 1));
        first
            .through(last)
            .filter_map(move |day| Some((day, span.clip(self.span_of(day)?))))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", self.civil(&TimeZone::UTC))
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(f)
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}", self.0 / 12, self.0 % 12 + 1)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Takes `"2026-03-01"`, and TOML's date without quotes, which arrives as a table with one value.
impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let text = value
            .as_str()
            .or_else(|| value.as_object()?.values().next()?.as_str());
        text.and_then(Self::parse)
            .ok_or_else(|| serde::de::Error::custom("expected a date such as 2026-03-01"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_have_23_24_or_25_hours() {
        let berlin = TimeZone::get("Europe/Berlin").unwrap();
        for (day, hours) in [
            ("2026-03-29", 23.0),
            ("2026-06-01", 24.0),
            ("2026-10-25", 25.0),
        ] {
            assert_eq!(
                Day::parse(day).unwrap().span(&berlin).hours(),
                hours,
                "{day}"
            );
        }
    }

    #[test]
    fn a_span_is_cut_at_midnights_and_not_after_its_end() {
        let span = Span::new(10 * DAY + 22 * HOUR, 12 * DAY);
        let parts: Vec<_> = Midnights::new(&TimeZone::UTC, span)
            .cut(span)
            .map(|(d, s)| (d.0, s.hours()))
            .collect();
        assert_eq!(parts, [(10, 2.0), (11, 24.0)]);
    }
}
