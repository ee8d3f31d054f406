//! Times in the forms that `SLURM_TIME_FORMAT` and spreadsheets give them.

use jiff::civil::{self, Date};
use jiff::tz::{Offset, TimeZone};

use super::words::digits;
use crate::time::{Time, Written};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
const LONGEST_TIME: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

/// What a time says of its day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WrittenDay {
    Whole(Date),
    /// As in `13/04/2026`, which shows the order.
    OneOrder(Date, DayOrder),
    /// As in `03/04/2026`.
    EitherOrder {
        day_first: Date,
        month_first: Date,
    },
    WithoutYear {
        month: i8,
        day: i8,
    },
    /// Days after the one on which the dump was taken.
    Relative(i8),
    /// The next day of the week with this number, where Monday is 0.
    Weekday(i8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LooseTime {
    pub day: WrittenDay,
    /// `None` if the time gives only a day.
    pub clock: Option<civil::Time>,
    pub offset: Option<Offset>,
}

/// The parts of a time, in whatever order they stand.
#[derive(Default)]
struct Parts<'a> {
    numbers: Vec<&'a str>,
    month: Option<i8>,
    weekday: Option<i8>,
    relative_day: Option<i8>,
    is_afternoon: Option<bool>,
    offset: Option<Offset>,
}

/// A time in a format of strftime, as `SLURM_TIME_FORMAT` takes it.
pub fn formatted_time(format: &str, text: &str) -> Option<Written> {
    let parts = jiff::fmt::strtime::parse(format, text).ok()?;
    let written = match parts.to_timestamp() {
        Ok(instant) => Written::Exact(Time(instant.as_second())),
        Err(_) => Written::Local(parts.to_datetime().ok()?),
    };
    written.plausible()
}

/// Whether times in this format can be read back to the minute.
pub fn is_time_format(format: &str) -> bool {
    let example = Time(1_773_500_520);
    let zoned = jiff::Timestamp::constant(example.0, 0).to_zoned_datetime(TimeZone::UTC);
    let printed = jiff::fmt::strtime::format(format, &zoned).unwrap_or_default();
    formatted_time(format, &printed).and_then(|written| written.earlier_reading(&TimeZone::UTC))
        == Some(example)
}

pub fn loose_time(text: &str) -> Option<LooseTime> {
    if text.len() > LONGEST_TIME {
        return None;
    }
    if let Some(time) = without_punctuation(text) {
        return Some(time);
    }
    let (before, clock, after) = split_at_clock(text);
    let mut parts = Parts::default();
    let after = parts.take_offset(after);
    parts.add_words(before)?;
    parts.add_words(after)?;
    let clock = match clock {
        "" => None,
        clock => Some(clock_time(clock, parts.is_afternoon)?),
    };
    Some(LooseTime {
        day: parts.day(before, clock.is_some())?,
        clock,
        offset: parts.offset,
    })
}

/// As in `20260304120000` or `20260304T120000`.
fn without_punctuation(text: &str) -> Option<LooseTime> {
    let format = match text.len() {
        14 => "%Y%m%d%H%M%S",
        15 => &format!(
            "%Y%m%d{}%H%M%S",
            text.get(8..9).filter(|&between| between != "%")?
        ),
        _ => return None,
    };
    let time = civil::DateTime::strptime(format, text).ok()?;
    Some(LooseTime {
        day: WrittenDay::Whole(time.date()),
        clock: Some(time.time()),
        offset: None,
    })
}

/// The text before `H:M[:S]`, that clock, and the text after it.
fn split_at_clock(text: &str) -> (&str, &str, &str) {
    let Some(colon) = text.find(':') else {
        return (text, "", "");
    };
    let start = text[..colon]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let after = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    (
        &text[..start],
        &text[start..text.len() - after.len()],
        after,
    )
}

fn clock_time(text: &str, is_afternoon: Option<bool>) -> Option<civil::Time> {
    let numbers: Option<Vec<i8>> = text.split(':').map(small_number).collect();
    let (hour, minute, second) = match numbers?[..] {
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match is_afternoon {
        Some(true) => hour % 12 + 12,
        Some(false) => hour % 12,
        None => hour,
    };
    civil::Time::new(hour, minute, second, 0).ok()
}

fn small_number(text: &str) -> Option<i8> {
    digits(text)
        .filter(|_| text.len() <= 2)
        .map(|number| number as i8)
}

/// Two digits stand for a year of this century.
fn year(text: &str) -> Option<i16> {
    match text.len() {
        2 => Some(2000 + digits(text)? as i16),
        4 => Some(digits(text)? as i16),
        _ => None,
    }
}

/// `None` if either number could be the month.
fn without_year(first: i8, second: i8, text: &str) -> Option<WrittenDay> {
    // `03/14-15:00:00` is the form that Slurm once had by default.
    let is_slurms_own = text.contains('/') && text.ends_with('-');
    if first > 12 || text.contains('.') {
        Some(WrittenDay::WithoutYear {
            month: second,
            day: first,
        })
    } else {
        (second > 12 || is_slurms_own).then_some(WrittenDay::WithoutYear {
            month: first,
            day: second,
        })
    }
}

/// Where a name of three letters or more stands in the list.
fn position_of(word: &str, names: &[&str]) -> Option<i8> {
    let at = names
        .iter()
        .position(|name| word.len() >= 3 && name.starts_with(word))?;
    Some(at as i8)
}

impl<'a> Parts<'a> {
    /// Takes `+0100` or `-05:00` from the start of the text, and returns the rest.
    fn take_offset(&mut self, text: &'a str) -> &'a str {
        let signed = text.trim_start();
        let (word, rest) = signed.split_once(' ').unwrap_or((signed, ""));
        let has_minutes = word.len() == 5 || (word.len() == 6 && word.contains(':'));
        if !has_minutes || !word.starts_with(['+', '-']) {
            return text;
        }
        let format = if word.contains(':') { "%:z" } else { "%z" };
        self.offset = jiff::fmt::strtime::parse(format, word)
            .ok()
            .and_then(|time| time.offset());
        if self.offset.is_some() { rest } else { text }
    }

    fn add_words(&mut self, text: &'a str) -> Option<()> {
        let words = text
            .split([' ', '-', '/', '.', ',', '_'])
            .filter(|word| !word.is_empty());
        for word in words {
            // The `T` between day and clock clings to the day.
            let number = word.strip_suffix('T').unwrap_or(word);
            if digits(number).is_some() {
                self.numbers.push(number);
            } else {
                self.add_name(word)?;
            }
        }
        Some(())
    }

    fn add_name(&mut self, word: &str) -> Option<()> {
        let name = word.to_ascii_lowercase();
        match name.as_str() {
            "am" => self.is_afternoon = Some(false),
            "pm" => self.is_afternoon = Some(true),
            "z" | "utc" | "gmt" => self.offset = Some(Offset::UTC),
            "ystday" => self.relative_day = Some(-1),
            "tomorr" => self.relative_day = Some(1),
            _ if let Some(at) = position_of(&name, &MONTHS) => self.month = Some(at + 1),
            _ if let Some(at) = position_of(&name, &WEEKDAYS) => self.weekday = Some(at),
            // A zone such as `CEST` has no one meaning, so the dump's zone counts.
            _ if (3..=5).contains(&word.len())
                && word.ends_with('T')
                && word.bytes().all(|byte| byte.is_ascii_uppercase()) => {}
            _ => return None,
        }
        Some(())
    }

    fn day(&self, text: &str, has_clock: bool) -> Option<WrittenDay> {
        let date =
            |year_text, month, day| Date::new(year(year_text)?, month, small_number(day)?).ok();
        match (self.month, &self.numbers[..]) {
            (Some(month), &[year, day]) if year.len() == 4 => {
                date(year, month, day).map(WrittenDay::Whole)
            }
            (Some(month), &[day, year]) => date(year, month, day).map(WrittenDay::Whole),
            (Some(month), &[day]) if has_clock => Some(WrittenDay::WithoutYear {
                month,
                day: small_number(day)?,
            }),
            (None, &[year, month, day]) if year.len() == 4 => {
                date(year, small_number(month)?, day).map(WrittenDay::Whole)
            }
            // `25-03-04` could begin with the year.
            (None, &[_, _, year]) if year.len() == 2 && !text.contains(['/', '.']) => None,
            (None, &[first, second, year]) => {
                let day_first = date(year, small_number(second)?, first);
                // Nobody puts the month first between dots.
                let month_first =
                    date(year, small_number(first)?, second).filter(|_| !text.contains('.'));
                match (day_first, month_first) {
                    (Some(day_first), Some(month_first)) if day_first != month_first => {
                        Some(WrittenDay::EitherOrder {
                            day_first,
                            month_first,
                        })
                    }
                    (Some(date), None) => Some(WrittenDay::OneOrder(date, DayOrder::DayFirst)),
                    (None, Some(date)) => Some(WrittenDay::OneOrder(date, DayOrder::MonthFirst)),
                    _ => day_first.map(WrittenDay::Whole),
                }
            }
            (None, &[first, second]) if has_clock && text.contains(['/', '.']) => {
                without_year(small_number(first)?, small_number(second)?, text)
            }
            (None, []) if has_clock => Some(match self.weekday {
                Some(weekday) => WrittenDay::Weekday(weekday),
                None => WrittenDay::Relative(self.relative_day.unwrap_or(0)),
            }),
            _ => None,
        }
    }
}
