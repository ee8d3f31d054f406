//! A column of times, in the forms that exports and spreadsheets give them.

use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::tz::{Offset, TimeZone};

use super::{DateOrder, Fault};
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

type Written = (DateTime, Precision, Option<Offset>);

pub fn is_time(cell: &str) -> bool {
    parse(cell, DateOrder::DayFirst)
        .or_else(|| parse(cell, DateOrder::MonthFirst))
        .is_some()
}

fn parse(cell: &str, order: DateOrder) -> Option<Written> {
    if cell.len() == 10
        && let Some(time) = cell.parse().ok().and_then(Time::plausible)
    {
        return Some((
            time.civil(&TimeZone::UTC),
            Precision::Clock,
            Some(Offset::UTC),
        ));
    }
    let Some(colon) = cell.find(':') else {
        return date(cell, order).map(|(date, precision)| (date.into(), precision, None));
    };
    let (day, rest) = cell.split_at(cell[..colon].rfind([' ', 'T'])?);
    let (day, _) = date(day, order).filter(|(_, precision)| *precision == Precision::Day)?;
    let rest = rest[1..].to_uppercase();
    let (clock, suffix) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.')
            .unwrap_or(rest.len()),
    );
    let parts: Vec<i8> = clock
        .split('.')
        .next()?
        .split(':')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let (hour, offset) = match suffix.trim().trim_start_matches("UTC") {
        "" if suffix.trim().is_empty() => (parts[0], None),
        "" | "Z" | "GMT" => (parts[0], Some(Offset::UTC)),
        "AM" => (parts[0] % 12, None),
        "PM" => (parts[0] % 12 + 12, None),
        offset => (
            parts[0],
            Some(
                jiff::fmt::temporal::Pieces::parse(&format!("2000-01-01T00:00{offset}"))
                    .ok()?
                    .to_numeric_offset()?,
            ),
        ),
    };
    let (day, hour) = if hour == 24 {
        (day.tomorrow().ok()?, 0)
    } else {
        (day, hour)
    };
    let clock = Clock::new(hour, *parts.get(1)?, parts.get(2).copied().unwrap_or(0), 0).ok()?;
    Some((day.to_datetime(clock), Precision::Clock, offset))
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
    monthly: bool,
) -> Result<Vec<Stamp>, Fault> {
    let with = |order| -> Result<Vec<Written>, usize> {
        cells
            .iter()
            .enumerate()
            .map(|(at, cell)| parse(cell, order).ok_or(at))
            .collect()
    };
    let not_a_time = |at: usize| {
        (
            at,
            format!("`{}` is not a time", cells[at]),
            "write it like 2026-03-01 14:00, or remove the row",
        )
    };
    let written = match (
        with(order.unwrap_or(DateOrder::DayFirst)),
        with(order.unwrap_or(DateOrder::MonthFirst)),
    ) {
        (Ok(day_first), Ok(month_first)) => {
            match day_first.iter().zip(&month_first).position(|(a, b)| a != b) {
                None => day_first,
                Some(at) => match (
                    is_regular(&day_first, monthly),
                    is_regular(&month_first, monthly),
                ) {
                    (true, false) => day_first,
                    (false, true) => month_first,
                    _ => {
                        let (a, b) = (
                            day_first[at].0.strftime("%-d %B"),
                            month_first[at].0.strftime("%-d %B"),
                        );
                        let mend = "set `carbon.date_order` to \"day-first\" or \"month-first\", or write dates like 2026-03-01";
                        return Err((
                            at,
                            format!(
                                "the date `{}` is ambiguous: it can be {a} or {b}",
                                cells[at]
                            ),
                            mend,
                        ));
                    }
                },
            }
        }
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => only,
        (Err(a), Err(b)) => return Err(not_a_time(a.max(b))),
    };
    let descending = written.first().map(|first| first.0) > written.last().map(|last| last.0);
    let mut seen = rustc_hash::FxHashSet::default();
    let stamp = |(at, (local, precision, offset)): (usize, Written)| {
        let [earlier, later] =
            Time::readings(local, &offset.map_or_else(|| zone.clone(), TimeZone::fixed))
                .ok_or_else(|| not_a_time(at))?;
        // The hour that repeats in autumn is written twice, in the order of the file.
        let time = if seen.insert(local) == descending {
            later
        } else {
            earlier
        };
        let zone = if time.civil(zone) == local {
            zone.clone()
        } else {
            offset.map_or_else(|| zone.clone(), TimeZone::fixed)
        };
        Ok(Stamp {
            time,
            local,
            precision,
            zone,
        })
    };
    written.into_iter().enumerate().map(stamp).collect()
}

/// Whether the days follow one another, or are all firsts of months.
fn is_regular(written: &[Written], monthly: bool) -> bool {
    let mut days: Vec<Date> = written.iter().map(|(local, ..)| local.date()).collect();
    days.sort_unstable();
    days.dedup();
    let are_months = written
        .iter()
        .all(|(local, ..)| local.day() == 1 && local.time() == Clock::midnight());
    are_months
        || (!monthly
            && days
                .windows(2)
                .all(|pair| pair[0].tomorrow().ok() == Some(pair[1])))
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
            false,
        )
        .map_err(|fault| fault.1)?;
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
