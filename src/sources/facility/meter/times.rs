//! Which columns of a meter's file hold its times, and the times of its rows.

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::entry::Edge;
use super::units::words;
use crate::sources::facility::sheet::dates::{self, Written};
use crate::sources::facility::sheet::{Fault, Precision, Sheet, SheetRow, Stamp, numbers, quoted};
use crate::time::{HOUR, Time};

const START_WORDS: [&str; 11] = [
    "from",
    "start",
    "starting",
    "begin",
    "beginning",
    "von",
    "ab",
    "beginn",
    "début",
    "du",
    "van",
];
const END_WORDS: [&str; 10] = [
    "to", "end", "ending", "until", "till", "through", "bis", "ende", "fin", "au",
];
const UTC_WORDS: [&str; 2] = ["utc", "gmt"];
const DURATION_WORDS: [&str; 4] = ["duration", "dauer", "length", "uptime"];
/// Enough rows to tell what a column holds.
const SAMPLE_ROWS: usize = 50;

/// The columns that together give one time.
#[derive(Clone, Copy)]
enum Parts {
    Whole(usize),
    DateAndClock(usize, usize),
    /// The hour is a number: from 0 to 23, or from 1 to 24.
    DateAndHour {
        date: usize,
        hour: usize,
        first: i64,
    },
    YearAndMonth(usize, usize),
}

pub struct TimeColumns {
    start: Parts,
    end: Option<Parts>,
    /// Which end of its period a row's one time names.
    pub edge: Edge,
    pub zone: TimeZone,
    pub names: String,
    all: Vec<usize>,
}

pub struct RowTime {
    pub stamp: Stamp,
    /// Where the row has a second time.
    pub end: Option<End>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    At(Time),
    /// A date: the period ends with that day, unless the next one starts on it.
    Dated {
        start_of_day: Time,
        end_of_day: Time,
    },
}

impl Parts {
    fn columns(self) -> Vec<usize> {
        match self {
            Self::Whole(column) => vec![column],
            Self::DateAndClock(a, b)
            | Self::DateAndHour {
                date: a, hour: b, ..
            }
            | Self::YearAndMonth(a, b) => vec![a, b],
        }
    }

    fn name(self, sheet: &Sheet) -> String {
        let names: Vec<&str> = self
            .columns()
            .into_iter()
            .filter_map(|column| Some(sheet.names.get(column)?.as_str()))
            .collect();
        names.join(" + ")
    }

    fn has_word(self, sheet: &Sheet, wanted: &[&str]) -> bool {
        let name = self.name(sheet);
        let has_joined = |word: &str| {
            wanted.iter().any(|start| {
                start.len() > 2
                    && ["date", "time", "datum", "zeit"]
                        .iter()
                        .any(|end| word.strip_prefix(start) == Some(end))
            })
        };
        words(&name)
            .iter()
            .any(|word| wanted.contains(&word.as_str()) || has_joined(word))
    }

    fn names_an_end(self, sheet: &Sheet) -> bool {
        self.has_word(sheet, &END_WORDS) && !self.has_word(sheet, &START_WORDS)
    }

    /// The row's time, and the end that a cell such as `00:00 - 00:15` gives.
    fn texts(self, row: &SheetRow) -> (String, Option<String>) {
        let text = match self {
            Self::Whole(column) => row.cell(column).to_owned(),
            Self::DateAndClock(date, clock) => {
                let on_day = |clock: &str| format!("{} {clock}", row.cell(date));
                let period = dates::period(row.cell(clock));
                return period.map_or_else(
                    || (on_day(row.cell(clock)), None),
                    |(start, end)| (on_day(start), Some(on_day(end))),
                );
            }
            Self::DateAndHour { date, hour, first } => {
                let hour = row
                    .cell(hour)
                    .parse()
                    .map_or(row.cell(hour).to_owned(), |hour: i64| {
                        (hour - first).to_string()
                    });
                format!("{} {hour}:00", row.cell(date))
            }
            Self::YearAndMonth(year, month) => format!("{}-{}", row.cell(year), row.cell(month)),
        };
        let Some((start, end)) = dates::period(&text) else {
            return (text, None);
        };
        let day = start
            .rsplit_once([' ', 'T'])
            .filter(|_| dates::is_clock(end));
        (
            start.to_owned(),
            Some(day.map_or(end.to_owned(), |(day, _)| format!("{day} {end}"))),
        )
    }
}

impl TimeColumns {
    pub fn find(sheet: &Sheet, stamp: Option<Edge>) -> Result<Self> {
        let candidates = candidates(sheet);
        let (start, end) = start_and_end(sheet, &candidates)?;
        let names_end = end.is_none() && start.names_an_end(sheet);
        let edge = match start {
            // An hour that is counted from 1 has been moved to its start.
            Parts::DateAndHour { first: 1, .. } => Edge::Start,
            _ => stamp.unwrap_or(if names_end { Edge::End } else { Edge::Start }),
        };
        let names: Vec<String> = [start]
            .into_iter()
            .chain(end)
            .map(|parts| parts.name(sheet))
            .collect();
        Ok(Self {
            start,
            end,
            edge,
            zone: if start.has_word(sheet, &UTC_WORDS) {
                TimeZone::UTC
            } else {
                sheet.zone.clone()
            },
            names: names.join(" to "),
            all: candidates.into_iter().flat_map(Parts::columns).collect(),
        })
    }

    pub fn includes(&self, column: usize) -> bool {
        self.all.contains(&column)
    }

    /// As written. It tells whether two rows are for the same time.
    pub fn text(&self, row: &SheetRow) -> String {
        self.start.texts(row).0
    }

    /// `rows` are one meter's, in the order of the file.
    pub fn read(&self, sheet: &Sheet, rows: &[&SheetRow]) -> Result<Vec<RowTime>> {
        let mut cells = Vec::new();
        let mut end_cells = Vec::new();
        for row in rows {
            let (start, own_end) = self.start.texts(row);
            cells.push(start);
            end_cells.extend(self.end.map(|parts| parts.texts(row).0).or(own_end));
        }
        if !end_cells.is_empty() && end_cells.len() < rows.len() {
            return Err(sheet.refusal(
                "some rows give a period and others only a time",
                "write all rows in one form",
            ));
        }
        cells.append(&mut end_cells);
        let fault =
            |fault: Fault| sheet.fault(rows[fault.index % rows.len()], &fault.cause, fault.mend);
        let mut starts =
            dates::parse_column(&cells, sheet.order, dates::Cadence::Any).map_err(fault)?;
        let ends = starts.split_off(rows.len());

        let no_instant = |at: usize| {
            sheet.fault(
                rows[at],
                "this time does not exist",
                "correct it, or set the meter's `timezone`",
            )
        };
        let stamps = dates::place(&starts, &self.zone).map_err(no_instant)?;
        let mut times = Vec::new();
        for (at, stamp) in stamps.into_iter().enumerate() {
            let is_backwards = || {
                sheet.fault(
                    rows[at],
                    "the period ends before it starts",
                    "correct one of its times",
                )
            };
            let end = ends
                .get(at)
                .map(|end| self.end_of(&stamp, *end).ok_or_else(is_backwards))
                .transpose()?;
            times.push(RowTime { stamp, end });
        }
        Ok(times)
    }

    fn end_of(&self, start: &Stamp, mut end: Written) -> Option<End> {
        if end.precision != Precision::Clock {
            let start_of_day = end.readings(&self.zone)?[0];
            end.local = end.local.checked_add(end.precision.length()).ok()?;
            let end_of_day = end.readings(&self.zone)?[0];
            return (end_of_day > start.time).then_some(End::Dated {
                start_of_day,
                end_of_day,
            });
        }
        // 23:59 stands for the end of its day.
        if end.local.minute() == 59 && end.local.hour() == 23 && start.local.minute() % 5 == 0 {
            end.local = DateTime::from(end.local.date().tomorrow().ok()?);
        }
        let after_start = |end: &Written| {
            end.readings(&self.zone)?
                .into_iter()
                .find(|&time| time > start.time)
        };
        let on_the_clock = end.local.duration_since(start.local).as_secs();
        let time = after_start(&end).or_else(|| {
            // An end that is only a time of day can be on the next day.
            let is_same_day = end.local.date() == start.local.date();
            end.local = end.local.tomorrow().ok().filter(|_| is_same_day)?;
            after_start(&end)
        })?;
        // Just before the hour that repeats, a period's end may be written on the old clock.
        let is_short = (1..=HOUR).contains(&on_the_clock);
        Some(End::At(if is_short {
            time.min(Time(start.time.0 + on_the_clock))
        } else {
            time
        }))
    }
}

/// The time of each row, and its second time if it has two.
fn start_and_end(sheet: &Sheet, candidates: &[Parts]) -> Result<(Parts, Option<Parts>)> {
    let all = || candidates.iter().copied();
    let in_utc: Vec<Parts> = all()
        .filter(|parts| parts.has_word(sheet, &UTC_WORDS))
        .collect();
    let named_start = all().find(|parts| parts.has_word(sheet, &START_WORDS));
    let named_end = all().find(|parts| parts.names_an_end(sheet));
    match (candidates, named_start, named_end) {
        (&[only], ..) => Ok((only, None)),
        (_, Some(start), Some(end)) => Ok((start, Some(end))),
        _ if in_utc.len() == 1 => Ok((in_utc[0], None)),
        (_, Some(start), None) => Ok((start, None)),
        (&[start, end], ..) => Ok((start, Some(end))),
        _ => {
            let names: Vec<String> = all().map(|parts| parts.name(sheet)).collect();
            let names = quoted(names.iter().map(String::as_str));
            let cause = format!("it is unclear which column holds the readings' time: {names}");
            Err(sheet.refusal(
                &cause,
                "call it `Time`, or call a period's two ends `From` and `To`",
            ))
        }
    }
}

fn candidates(sheet: &Sheet) -> Vec<Parts> {
    let named = |names: &[&str]| sheet.column(|name| names.contains(&name));
    let all = 0..sheet.width();
    let dated: Vec<usize> = all
        .clone()
        .filter(|&column| holds_dates(sheet, column))
        .collect();
    if let Some((year, month)) = named(&["year", "jahr"]).zip(named(&["month", "monat"]))
        && dated.iter().all(|&column| column == year)
    {
        return vec![Parts::YearAndMonth(year, month)];
    }
    let days: Vec<usize> = dated
        .iter()
        .copied()
        .filter(|&column| !holds(sheet, column, |cell| cell.contains(':')))
        .collect();
    let day_of = |clock: usize| {
        days.iter()
            .copied()
            .rfind(|&day| day < clock)
            .or(days.first().copied())
    };

    let mut candidates = Vec::new();
    for clock in all.filter(|&column| holds_clocks(sheet, column)) {
        candidates.extend(day_of(clock).map(|day| Parts::DateAndClock(day, clock)));
    }
    let hour = sheet.column(|name| {
        ["hour", "stunde", "heure"]
            .iter()
            .any(|word| words(name).first().is_some_and(|first| first == word))
    });
    if let Some(hour) = hour.filter(|&hour| holds(sheet, hour, |cell| cell.parse::<u8>().is_ok())) {
        let first = i64::from(sheet.rows.iter().any(|row| row.cell(hour) == "24"));
        candidates.extend(day_of(hour).map(|date| Parts::DateAndHour { date, hour, first }));
    }
    let paired: Vec<usize> = candidates
        .iter()
        .flat_map(|parts| parts.columns())
        .collect();
    candidates.extend(
        dated
            .into_iter()
            .filter(|column| !paired.contains(column))
            .map(Parts::Whole),
    );
    candidates.sort_by_key(|parts| parts.columns());
    candidates
}

/// Whether most of a column's first cells do. A few may be mistyped.
fn holds(sheet: &Sheet, column: usize, is_such: impl Fn(&str) -> bool) -> bool {
    let cells = sheet
        .rows
        .iter()
        .take(SAMPLE_ROWS)
        .map(|row| row.cell(column));
    cells.clone().filter(|cell| is_such(cell)).count() * 2 >= cells.count().max(1)
}

fn holds_dates(sheet: &Sheet, column: usize) -> bool {
    let is_dated =
        |cell: &str| dates::is_time(dates::period(cell).map_or(cell, |(start, _)| start));
    // 2023 is a year, and 1698357600 a time, only where the column says so.
    let is_plain_number = holds(sheet, column, numbers::is_number);
    let says_so = || {
        sheet.header.get(column).map_or(column == 0, |name| {
            ["time", "date", "year", "jahr", "epoch", "month", "monat"]
                .iter()
                .any(|word| name.contains(word))
        })
    };
    holds(sheet, column, is_dated) && (!is_plain_number || says_so())
}

fn holds_clocks(sheet: &Sheet, column: usize) -> bool {
    let is_duration = sheet
        .header
        .get(column)
        .is_some_and(|name| DURATION_WORDS.iter().any(|word| name.contains(word)));
    !is_duration
        && holds(sheet, column, |cell| {
            dates::is_clock(dates::period(cell).map_or(cell, |(start, _)| start))
        })
}
