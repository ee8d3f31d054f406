//! Durations and times.

use jiff::civil::DateTime;

use super::{LooseTime, WrittenDay, digits, loose_time};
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
#[inline]
fn clock(text: &str) -> Option<(Option<i64>, [i64; 3], usize)> {
    let (mut days, mut parts, mut count, mut length) = (None, [0_i64; 3], 0, 0);
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' if length < 9 => {
                (parts[count], length) = (parts[count] * 10 + i64::from(byte - b'0'), length + 1)
            }
            b':' if length > 0 && count < 2 => (count, length) = (count + 1, 0),
            b'-' if length > 0 && count == 0 && days.is_none() => {
                (days, parts[0], length) = (Some(parts[0]), 0, 0)
            }
            _ => return None,
        }
    }
    (length > 0).then_some((days, parts, count + 1))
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
    let seconds = match clock(text)? {
        (None, [minutes, seconds, _], 2) => minutes * 60 + seconds,
        (days, [hours, minutes, seconds], 3) => {
            days.unwrap_or(0) * DAY + hours * HOUR + minutes * 60 + seconds
        }
        _ => return None,
    };
    Some(seconds as f64 + fraction)
}

/// Seconds, from a limit as slurm.conf and sbatch take it: a bare number is minutes, and seconds round up.
pub fn limit(text: &str) -> Option<i64> {
    let seconds = match clock(text)? {
        (None, [minutes, seconds, _], 1 | 2) => minutes * 60 + seconds,
        (days, [hours, minutes, seconds], _) => {
            days.unwrap_or(0) * DAY + hours * HOUR + minutes * 60 + seconds
        }
    };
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
        let (tens, ones) = (
            bytes[at].wrapping_sub(b'0'),
            bytes[at + 1].wrapping_sub(b'0'),
        );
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
    let starts = (0..bytes.len())
        .filter(|&at| bytes[at].is_ascii_digit() && (at == 0 || !bytes[at - 1].is_ascii_digit()));
    starts.into_iter().find_map(|start| {
        let mut rest = &name[start..];
        if rest.bytes().take_while(u8::is_ascii_digit).count() == 10 && rest.starts_with('1') {
            return Written::Exact(Time(digits(&rest[..10])?)).plausible();
        }
        let mut take = |width: usize| {
            let here = rest
                .strip_prefix(['-', '_', ':', '.', 'T', ' ', '/', 'h'])
                .unwrap_or(rest);
            let number = digits(here.get(..width)?)?;
            rest = &here[width..];
            Some(number)
        };
        let date = jiff::civil::Date::new(take(4)? as i16, take(2)? as i8, take(2)? as i8).ok()?;
        let mut next = || take(2).map(|number| number as i8);
        let clock = next()
            .map(|hour| jiff::civil::Time::new(hour, next().unwrap_or(0), next().unwrap_or(0), 0));
        let local = date.to_datetime(clock.and_then(Result::ok).unwrap_or_default());
        let offset = rest
            .get(..6)
            .into_iter()
            .chain(rest.get(..5))
            .filter(|offset| offset.starts_with(['+', '-']));
        if let Some(instant) = offset
            .filter_map(|offset| format!("{local}{offset}").parse::<jiff::Timestamp>().ok())
            .next()
        {
            return Written::Exact(Time(instant.as_second())).plausible();
        }
        let written = Written::Local(local).plausible()?;
        Some(if rest.starts_with('Z') {
            written.in_utc()
        } else {
            written
        })
    })
}
