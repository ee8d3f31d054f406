//! A column of times, in the forms that exports and spreadsheets give them.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::Fault;
use crate::time::Time;

/// The first letters of each month in English, German and French.
const MONTHS: [&[&str]; 12] = [
    &["jan"],
    &["feb", "fév"],
    &["mar", "mär", "mrz"],
    &["apr", "avr"],
    &["may", "mai"],
    &["jun", "juin"],
    &["jul", "juil"],
    &["aug", "aoû"],
    &["sep"],
    &["oct", "okt"],
    &["nov"],
    &["dec", "dez", "déc"],
];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Precision {
    Clock,
    Day,
    Month,
    Year,
}

#[derive(Clone, Debug)]
pub struct Stamp {
    pub time: Time,
    /// As written.
    pub local: DateTime,
    pub precision: Precision,
    /// The zone in which its days and months are counted.
    pub zone: TimeZone,
}

/// The names of zones that have only one meaning, with their hours east of UTC.
const ZONE_NAMES: [(&str, i8); 20] = [
    ("UTC", 0),
    ("GMT", 0),
    ("Z", 0),
    ("WET", 0),
    ("WEST", 1),
    ("BST", 1),
    ("CET", 1),
    ("MEZ", 1),
    ("CEST", 2),
    ("MESZ", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("EDT", -4),
    ("EST", -5),
    ("CDT", -5),
    ("MDT", -6),
    ("MST", -7),
    ("PDT", -7),
    ("PST", -8),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Written {
    pub local: DateTime,
    pub precision: Precision,
    offset: Option<Offset>,
}

impl Written {
    /// Its earlier and its later reading, which differ in the hour that repeats.
    pub fn readings(&self, zone: &TimeZone) -> Option<[Time; 2]> {
        Time::readings(self.local, &self.own_zone(zone))
    }

    fn own_zone(&self, zone: &TimeZone) -> TimeZone {
        self.offset.map_or_else(|| zone.clone(), TimeZone::fixed)
    }
}

pub fn is_clock(cell: &str) -> bool {
    cell.contains(':') && is_time(&format!("2000-01-01 {cell}"))
}

/// The two ends of a period in one cell, as in `01.01.2026 - 31.01.2026` or `00:00-00:15`.
pub fn period(cell: &str) -> Option<(&str, &str)> {
    let is_end = |text: &str| is_time(text) || is_clock(text);
    let halves = |sign| {
        cell.split_once(sign)
            .map(|(start, end)| (start.trim(), end.trim()))
    };
    let of_clocks = halves("-").filter(|(start, end)| is_clock(start) && is_clock(end));
    let mut of_times = [" - ", "–", " to ", " bis "].into_iter().filter_map(halves);
    of_times
        .find(|(start, end)| is_end(start) && is_end(end))
        .or(of_clocks)
}

pub fn is_time(cell: &str) -> bool {
    parse(cell, DateOrder::DayFirst)
        .or_else(|| parse(cell, DateOrder::MonthFirst))
        .is_some()
}

fn parse(cell: &str, order: DateOrder) -> Option<Written> {
    if let Some(time) = since_1970(cell) {
        return Some(Written {
            local: time.civil(&TimeZone::UTC),
            precision: Precision::Clock,
            offset: Some(Offset::UTC),
        });
    }
    let Some(colon) = cell.find(':') else {
        let (date, precision) = date(cell, order)?;
        return Some(Written {
            local: date.into(),
            precision,
            offset: None,
        });
    };
    let (day, rest) = cell.split_at(cell[..colon].rfind([' ', 'T'])?);
    let (day, _) = date(day, order).filter(|(_, precision)| *precision == Precision::Day)?;
    let rest = rest[1..].to_uppercase();
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '.');
    let clock = rest[..rest.len() - suffix.len()].split('.').next()?;
    let parts: Vec<i8> = clock
        .split(':')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;

    let (hour, zone) = match suffix.trim().split_at_checked(2) {
        Some(("AM", zone)) => (parts[0] % 12, zone),
        Some(("PM", zone)) => (parts[0] % 12 + 12, zone),
        _ => (parts[0], suffix),
    };
    let day = if hour == 24 {
        day.tomorrow().ok()?
    } else {
        day
    };
    let clock = Clock::new(
        if hour == 24 { 0 } else { hour },
        *parts.get(1)?,
        parts.get(2).copied().unwrap_or(0),
        0,
    )
    .ok()?;
    Some(Written {
        local: day.to_datetime(clock),
        precision: Precision::Clock,
        offset: offset(zone.trim())?,
    })
}

/// In seconds or milliseconds.
fn since_1970(cell: &str) -> Option<Time> {
    match cell.len() {
        10 => Time::plausible(cell.parse().ok()?),
        13 => Time::plausible(cell.parse::<i64>().ok()? / 1000),
        _ => None,
    }
}

/// `None` if the text is no zone, and `Some(None)` if it leaves the offset to the file's zone.
fn offset(text: &str) -> Option<Option<Offset>> {
    if let Some((_, hours)) = ZONE_NAMES.iter().find(|(name, _)| *name == text) {
        return Some(Offset::from_hours(*hours).ok());
    }
    if text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Some(None);
    }
    let with_offset = format!(
        "2000-01-01T00:00{}",
        text.trim_start_matches("UTC").trim_start_matches("GMT")
    );
    jiff::fmt::temporal::Pieces::parse(&with_offset)
        .ok()?
        .to_numeric_offset()
        .map(Some)
}

fn date(text: &str, order: DateOrder) -> Option<(Date, Precision)> {
    let words: Vec<&str> = text
        .split(['-', '/', '.', ' ', ','])
        .filter(|word| !word.is_empty())
        .collect();
    let named = |word: &str| {
        MONTHS.iter().position(|starts| {
            starts
                .iter()
                .any(|start| word.to_lowercase().starts_with(start))
        })
    };
    let (year, month, day, precision) = match words[..] {
        [year] if year.len() == 4 && text == year => (year, "1", "1", Precision::Year),
        // With a dot, these would be decimal numbers.
        [year, month] if year.len() == 4 && !text.contains(['.', ',']) && named(year).is_none() => {
            (year, month, "1", Precision::Month)
        }
        [month, year]
            if named(month).is_some()
                || (year.len() == 4 && month.len() == 2 && !text.contains(','))
                || (year.len() == 4 && text.contains('/')) =>
        {
            (year, month, "1", Precision::Month)
        }
        [year, month, day] if year.len() == 4 && named(year).is_none() => {
            (year, month, day, Precision::Day)
        }
        [month, day, year] if named(month).is_some() => (year, month, day, Precision::Day),
        [day, month, year]
            if named(month).is_some() || text.contains('.') || order == DateOrder::DayFirst =>
        {
            (year, month, day, Precision::Day)
        }
        [month, day, year] => (year, month, day, Precision::Day),
        _ => return None,
    };
    let year = year.parse::<i16>().ok()? + if year.len() == 2 { 2000 } else { 0 };
    let month = named(month)
        .map(|index| index as i8 + 1)
        .or_else(|| month.parse().ok())?;
    Some((
        Date::new(year, month, day.parse().ok()?)
            .ok()
            .filter(|_| (1900..2100).contains(&year))?,
        precision,
    ))
}

pub fn read(
    cells: &[String],
    zone: &TimeZone,
    order: Option<DateOrder>,
    cadence: Cadence,
) -> Result<Vec<Stamp>, Fault> {
    place(&parse_column(cells, order, cadence)?, zone).map_err(|at| not_a_time(cells, at))
}

fn not_a_time(cells: &[String], index: usize) -> Fault {
    Fault {
        index,
        cause: format!("`{}` is not a time", cells[index]),
        mend: "write it like 2026-03-01 14:00, or remove the row",
    }
}

/// Reads all cells with one order of day and month.
pub fn parse_column(
    cells: &[String],
    order: Option<DateOrder>,
    cadence: Cadence,
) -> Result<Vec<Written>, Fault> {
    let with = |fallback| -> Result<Vec<Written>, usize> {
        cells
            .iter()
            .enumerate()
            .map(|(at, cell)| parse(cell, order.unwrap_or(fallback)).ok_or(at))
            .collect()
    };
    let (day_first, month_first) = match (with(DateOrder::DayFirst), with(DateOrder::MonthFirst)) {
        (Ok(day_first), Ok(month_first)) => (day_first, month_first),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => return Ok(only),
        (Err(a), Err(b)) => return Err(not_a_time(cells, a.max(b))),
    };
    let Some(at) = day_first.iter().zip(&month_first).position(|(a, b)| a != b) else {
        return Ok(day_first);
    };
    match (
        is_regular(&day_first, cadence),
        is_regular(&month_first, cadence),
    ) {
        (true, false) => Ok(day_first),
        (false, true) => Ok(month_first),
        _ => {
            let [a, b] = [day_first[at], month_first[at]]
                .map(|written| written.local.strftime("%-d %B").to_string());
            let mend = "set `carbon.date_order` to \"day-first\" or \"month-first\", or write dates like 2026-03-01";
            let cause = format!(
                "the date `{}` is ambiguous: it can be {a} or {b}",
                cells[at]
            );
            Err(Fault {
                index: at,
                cause,
                mend,
            })
        }
    }
}

/// The instants of one series. The error is the index of a time that has none.
pub fn place(written: &[Written], zone: &TimeZone) -> Result<Vec<Stamp>, usize> {
    let is_descending =
        written.first().map(|first| first.local) > written.last().map(|last| last.local);
    let mut seen = rustc_hash::FxHashSet::default();
    let mut stamps = Vec::new();
    for (at, one) in written.iter().enumerate() {
        let [earlier, later] = one.readings(zone).ok_or(at)?;
        // The hour that repeats in autumn is written twice, in the order of the file.
        let time = if seen.insert(one.local) == is_descending {
            later
        } else {
            earlier
        };
        let zone = if time.civil(zone) == one.local {
            zone.clone()
        } else {
            one.own_zone(zone)
        };
        stamps.push(Stamp {
            time,
            local: one.local,
            precision: one.precision,
            zone,
        });
    }
    Ok(stamps)
}

/// Whether the days follow one another, or are all firsts of months.
fn is_regular(written: &[Written], cadence: Cadence) -> bool {
    let mut days: Vec<Date> = written.iter().map(|one| one.local.date()).collect();
    days.sort_unstable();
    days.dedup();
    let are_months = written
        .iter()
        .all(|one| one.local.day() == 1 && one.local.time() == Clock::midnight());
    are_months
        || (cadence == Cadence::Any
            && days
                .windows(2)
                .all(|pair| pair[0].tomorrow().ok() == Some(pair[1])))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// How often a file is expected to have a row. It can settle the order of day and month.
#[derive(Clone, Copy, PartialEq)]
pub enum Cadence {
    Any,
    Monthly,
}

impl Precision {
    /// Of the period that a time of this precision names.
    pub fn length(self) -> jiff::Span {
        match self {
            Self::Year => 1.year(),
            Self::Month => 1.month(),
            Self::Day => 1.day(),
            Self::Clock => 1.hour(),
        }
    }
}

impl Stamp {
    pub fn is_last_day_of_month(&self) -> bool {
        self.precision == Precision::Day && self.local.day() == self.local.days_in_month()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cells: &[&str]) -> Result<Vec<String>, String> {
        let cells: Vec<String> = cells.iter().map(|&cell| cell.to_owned()).collect();
        let stamps = read(
            &cells,
            &TimeZone::get("Europe/Berlin").unwrap(),
            None,
            Cadence::Any,
        )
        .map_err(|fault| fault.cause)?;
        Ok(stamps.iter().map(|stamp| stamp.time.to_string()).collect())
    }

    #[test]
    fn every_usual_form_gives_the_same_instant() {
        for cell in [
            "2026-03-14 13:00",
            "14.03.2026 13:00:00",
            "14/03/26 13:00",
            "3/14/2026 1:00 PM",
            "2026-03-14T12:00Z",
            "2026-03-14T14:00:00+02:00",
        ] {
            assert_eq!(times(&[cell]).unwrap(), ["2026-03-14T12:00:00Z"], "{cell}");
        }
        for cell in ["2026-03", "Mar-26", "März 2026", "03/2026"] {
            assert_eq!(times(&[cell]).unwrap(), ["2026-02-28T23:00:00Z"], "{cell}");
        }
    }

    #[test]
    fn the_repeated_hour_is_read_in_file_order() {
        assert_eq!(
            times(&["2026-10-25 02:00", "2026-10-25 02:00"]).unwrap(),
            ["2026-10-25T00:00:00Z", "2026-10-25T01:00:00Z"]
        );
    }

    #[test]
    fn only_a_real_ambiguity_is_refused() {
        assert!(
            times(&["01/02/2026", "01/03/2026"])
                .unwrap_err()
                .contains("1 February or 2 January")
        );
        assert_eq!(
            times(&["02/03/2026", "03/03/2026"]).unwrap()[0],
            "2026-03-01T23:00:00Z"
        );
    }
}
