//! Durations and times.

use jiff::civil::DateTime;

use super::time_forms::{LooseTime, WrittenDay, loose_time};
use super::words::digits;
use crate::time::{DAY, HOUR, Time, Written};

/// The words for a time limit that is no number.
pub fn is_no_limit(text: &str) -> bool {
    is_unlimited(text)
        || matches!(
            text,
            "Partition_Limit" | "Partition_+" | "Partition+" | "NOT_SET" | "INVALID" | "NONE"
        )
}

pub fn is_unlimited(text: &str) -> bool {
    text.eq_ignore_ascii_case("UNLIMITED") || text.eq_ignore_ascii_case("INFINITE")
}

/// Up to three numbers between colons, with the days before them.
#[derive(Default)]
struct Clock {
    days: Option<i64>,
    parts: [i64; 3],
    colons: usize,
}

impl Clock {
    #[inline]
    fn parse(text: &str) -> Option<Self> {
        let mut clock = Self::default();
        let mut digit_count = 0;
        for byte in text.bytes() {
            let part = &mut clock.parts[clock.colons];
            match byte {
                b'0'..=b'9' if digit_count < 9 => *part = *part * 10 + i64::from(byte - b'0'),
                b':' if digit_count > 0 && clock.colons < 2 => clock.colons += 1,
                b'-' if digit_count > 0 && clock.colons == 0 && clock.days.is_none() => {
                    clock.days = Some(std::mem::take(part))
                }
                _ => return None,
            }
            digit_count = if byte.is_ascii_digit() {
                digit_count + 1
            } else {
                0
            };
        }
        (digit_count > 0).then_some(clock)
    }

    /// Without days, one or two numbers begin with the minutes.
    fn seconds(&self) -> i64 {
        match (self.days, self.parts) {
            (None, [minutes, seconds, _]) if self.colons < 2 => minutes * 60 + seconds,
            (days, [hours, minutes, seconds]) => {
                days.unwrap_or(0) * DAY + hours * HOUR + minutes * 60 + seconds
            }
        }
    }
}

/// Seconds, from `[[D-]HH:]MM:SS[.mmm]` as the commands print it.
pub fn duration(text: &str) -> Option<f64> {
    let (text, fraction) = match text.bytes().rposition(|byte| byte == b'.') {
        Some(dot) => (
            &text[..dot],
            digits(&text[dot + 1..])? as f64 / 10_f64.powi((text.len() - dot - 1) as i32),
        ),
        None => (text, 0.0),
    };
    let clock = Clock::parse(text)?;
    let has_seconds = clock.colons == 2 || (clock.colons == 1 && clock.days.is_none());
    has_seconds.then(|| clock.seconds() as f64 + fraction)
}

/// Seconds, from a limit as slurm.conf and sbatch take it: a bare number is minutes, and seconds round up.
pub fn limit(text: &str) -> Option<i64> {
    let seconds = Clock::parse(text)?.seconds();
    Some((seconds + 59) / 60 * 60)
}

/// As sacct prints a duration, which sbatch takes too.
pub fn show_duration(seconds: i64) -> String {
    let days = if seconds >= DAY {
        format!("{}-", seconds / DAY)
    } else {
        String::new()
    };
    format!(
        "{days}{:02}:{:02}:{:02}",
        seconds % DAY / HOUR,
        seconds % HOUR / 60,
        seconds % 60
    )
}

/// Takes epoch seconds, and ISO times with or without an offset.
pub fn time(text: &str) -> Option<Written> {
    let written = if let Some(seconds) = digits(text) {
        Written::Exact(Time(seconds))
    } else if let Some(local) = slurm_layout(text) {
        Written::Local(local)
    } else if let Ok(instant) = text.parse::<jiff::Timestamp>() {
        Written::Exact(Time(instant.as_second()))
    } else {
        Written::Local(text.parse().ok().filter(|_| text.len() >= 16)?)
    };
    written.plausible()
}

/// Whether the text is a time with a day, in any form. A clock alone could as well be a duration.
pub fn is_time(text: &str) -> bool {
    let names_a_day = |time: LooseTime| time.day != WrittenDay::Relative(0);
    time(text).is_some() || loose_time(text).is_some_and(names_a_day)
}

/// `2026-10-25T02:30:00`, read by position: a dump has three times in each row.
#[inline]
fn slurm_layout(text: &str) -> Option<DateTime> {
    let bytes: &[u8; 19] = text.as_bytes().try_into().ok()?;
    let pair = |at: usize| {
        let tens = bytes[at].wrapping_sub(b'0');
        let ones = bytes[at + 1].wrapping_sub(b'0');
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    if [bytes[4], bytes[7], bytes[10], bytes[13], bytes[16]] != *b"--T::" {
        return None;
    }
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0).ok()
}

/// A time within a file's or folder's name, such as `sinfo-20261225T1026Z.txt` or `2026-12-25_10-26-57`.
pub fn time_in_name(name: &str) -> Option<Written> {
    let bytes = name.as_bytes();
    let starts_number =
        |&at: &usize| bytes[at].is_ascii_digit() && (at == 0 || !bytes[at - 1].is_ascii_digit());
    (0..bytes.len())
        .filter(starts_number)
        .find_map(|start| leading_time(&name[start..]))
}

fn leading_time(mut rest: &str) -> Option<Written> {
    let is_epoch =
        rest.starts_with('1') && rest.bytes().take_while(u8::is_ascii_digit).count() == 10;
    if is_epoch {
        return Written::Exact(Time(digits(&rest[..10])?)).plausible();
    }
    let local = take_local_time(&mut rest)?;
    if let Some(instant) = with_offset(local, rest) {
        return Written::Exact(instant).plausible();
    }
    let written = Written::Local(local).plausible()?;
    Some(if rest.starts_with('Z') {
        written.in_utc()
    } else {
        written
    })
}

/// A date, and as much of a clock as follows it.
fn take_local_time(rest: &mut &str) -> Option<DateTime> {
    let year = take_digits(rest, 4)? as i16;
    let mut next = || take_digits(rest, 2).map(|number| number as i8);
    let date = jiff::civil::Date::new(year, next()?, next()?).ok()?;
    let hour = next().unwrap_or(0);
    let minute = next().unwrap_or(0);
    let second = next().unwrap_or(0);
    let clock = jiff::civil::Time::new(hour, minute, second, 0);
    Some(date.to_datetime(clock.unwrap_or_default()))
}

fn take_digits(rest: &mut &str, width: usize) -> Option<i64> {
    let number_first = rest
        .strip_prefix(['-', '_', ':', '.', 'T', ' ', '/', 'h'])
        .unwrap_or(rest);
    let number = digits(number_first.get(..width)?)?;
    *rest = &number_first[width..];
    Some(number)
}

/// The instant, if `rest` starts with an offset such as `+02:00` or `+0200`.
fn with_offset(local: DateTime, rest: &str) -> Option<Time> {
    if !rest.starts_with(['+', '-']) {
        return None;
    }
    let instant = |length: usize| {
        format!("{local}{}", rest.get(..length)?)
            .parse::<jiff::Timestamp>()
            .ok()
    };
    Some(Time(
        instant("+02:00".len())
            .or_else(|| instant("+0200".len()))?
            .as_second(),
    ))
}
