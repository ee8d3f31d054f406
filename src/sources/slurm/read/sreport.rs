//! sreport's usage and capacity reports. The title gives the period and the unit.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::lines::{Line, Lines};
use super::{Reader, Stop, aligned};
use crate::sources::slurm::{Kind, values};
use crate::tables::{ReportedCapacity, ReportedUsage};
use crate::text::{Text, lenient_utf8, shorten};
use crate::time::{Time, Written};

pub const NO_TITLE: &str = "sreport's title is missing, and with it the unit and the period; \
                            run `sreport -P -t seconds` without `-n`";
const PERCENT: &str =
    "the report gives only percent, from which no usage can be had; run `sreport -P -t seconds`";

#[derive(Default)]
struct Report {
    period: Option<(Written, Written)>,
    /// The TRES of a report that has no column for it, and the seconds in a unit.
    unit: Option<(Text, i64)>,
    names: Vec<String>,
    separator: Option<char>,
    ruled: Vec<Range<usize>>,
    has_users: bool,
}

/// The first and the last second of a report, from its title.
fn written_period(line: &str) -> Option<(Written, Written)> {
    let (before, after) = line.split_once(" - ")?;
    let first = values::time(before.rsplit(' ').next()?)?;
    let last = values::time(after.split([' ', ',', ';', '"', '\t']).next()?)?;
    Some((first, last))
}

pub fn is_title(line: &str) -> bool {
    let is_in_order = |(first, last)| Written::period(first, last, &TimeZone::UTC).is_some();
    (line.contains("Utilization") || line.contains("Top "))
        && written_period(line).is_some_and(is_in_order)
}

/// Whether a line looks like a row or header of a report whose title is gone.
pub fn lacks_title(line: &str) -> bool {
    let cells: Vec<&str> = line.trim_end_matches('|').split('|').collect();
    let is_number = |cell: &&str| cell.starts_with(|c: char| c.is_ascii_digit());
    let is_row = (5..=8).contains(&cells.len())
        && !is_number(&cells[0])
        && cells.last().is_some_and(is_number);
    is_row || line.starts_with("Cluster|")
}

pub fn read(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    reader.summary.kind = Kind::Sreport;
    let (mut report, mut line) = (Report::default(), Line::default());
    while reader.next_line(lines, &mut line)? {
        let text = lenient_utf8(&line.bytes);
        if is_title(&text) {
            report = Report {
                period: written_period(&text)
                    .map(|(first, last)| (reader.as_meant(first), reader.as_meant(last))),
                ..Report::default()
            };
        } else if let Some((_, unit)) = text.split_once("reported in ") {
            report.unit = Some(parse_unit(unit).ok_or_else(|| Stop::Refused(PERCENT.into()))?);
        } else if reader.is_note(&text) || report.period.is_none() {
        } else if report.names.is_empty() {
            report.separator = ['|', '\x1f', ';', '\t', ',']
                .into_iter()
                .find(|&separator| text.contains(separator));
            let below = lines.peek(0)?.map(|next| lenient_utf8(&next.bytes));
            report.ruled = below
                .map(|dashes| aligned::words(&dashes))
                .unwrap_or_default();
            report.names = report
                .cells(&line.bytes)
                .iter()
                .map(|name| name.to_lowercase())
                .collect();
            report.names.pop_if(|last| last.is_empty());
            report.has_users = report.names.iter().any(|name| name == "login");
            if !report.has_users && !report.names.iter().any(|name| name.starts_with("alloc")) {
                let mend = "run `sreport cluster UserUtilizationByAccount` or `sreport cluster utilization`";
                return Err(Stop::Refused(format!(
                    "this report has neither users nor capacity; {mend}"
                )));
            }
        } else {
            let outcome = report.row(reader, &line.bytes);
            reader.settle(outcome, line.number)?;
        }
    }
    if report.names.is_empty() {
        Err(Stop::Refused(
            "the report ends before its header; run sreport again".into(),
        ))
    } else {
        Ok(())
    }
}

/// From `CPU Minutes`, `TRES Seconds` or `CPU Hours/Percentage of Total`.
fn parse_unit(unit: &str) -> Option<(Text, i64)> {
    let seconds = [("Second", 1), ("Minute", 60), ("Hour", 3600)]
        .into_iter()
        .find(|(name, _)| unit.contains(name))?
        .1;
    Some((unit.split(' ').next()?.to_lowercase().into(), seconds))
}

impl Report {
    fn cells(&self, bytes: &[u8]) -> Vec<String> {
        let Some(separator) = self.separator else {
            let (text, cells) = aligned::cut_at(bytes, &self.ruled);
            return cells
                .into_iter()
                .map(|cell| text[cell].to_owned())
                .collect();
        };
        let mut csv = csv::ReaderBuilder::new();
        let csv = csv
            .has_headers(false)
            .delimiter(separator as u8)
            .quoting(!matches!(separator, '|' | '\x1f'));
        let record = csv
            .from_reader(bytes)
            .byte_records()
            .next()
            .and_then(Result::ok)
            .unwrap_or_default();
        record
            .iter()
            .map(|cell| lenient_utf8(cell).trim().to_owned())
            .collect()
    }

    fn row(&self, reader: &mut Reader, bytes: &[u8]) -> Result<(), String> {
        let (Some((first, last)), Some((default_tres, resolution_s))) =
            (self.period, self.unit.clone())
        else {
            return Err(NO_TITLE.into());
        };
        let period = Written::period(first, last, &reader.options.zone).ok_or(NO_TITLE)?;
        let period_start = Time(period.start);
        let period_end = Time(period.end);
        let mut cells = self.cells(bytes);
        if cells.len() > self.names.len() {
            cells.pop_if(|last| last.is_empty());
        }
        // Only a person's name can hold the separator.
        if let Some(at) = self.names.iter().position(|name| name == "proper name") {
            cells.drain(
                at.min(cells.len())
                    ..at.min(cells.len()) + cells.len().saturating_sub(self.names.len()),
            );
        }
        if cells.len() != self.names.len() {
            return Err(format!(
                "the row has {} fields and the header has {}; run sreport again",
                cells.len(),
                self.names.len()
            ));
        }
        // Fixed width cuts the names too, as in `Allocate` and `PLND Dow`.
        let all = |start: &'static str| {
            self.names
                .iter()
                .zip(&cells)
                .filter(move |(name, _)| name.starts_with(start))
        };
        let cell = |start| {
            all(start)
                .next()
                .map(|(_, cell)| cell.as_str())
                .filter(|cell| !cell.is_empty())
        };
        let seconds = |cell: Option<&str>| {
            let Some(cell) = cell else { return Ok(None) };
            let amount = cell
                .split('(')
                .next()
                .and_then(|amount| amount.parse::<i64>().ok())
                .filter(|&amount| amount >= 0);
            let why = if cell.ends_with('+') {
                "was cut to the width of its column"
            } else {
                "is not an amount"
            };
            let mend = || format!("`{}` {why}; run `sreport -P -t seconds`", shorten(cell, 40));
            amount
                .and_then(|amount| amount.checked_mul(resolution_s))
                .map(Some)
                .ok_or_else(mend)
        };
        if ["cluster", "login", "account"]
            .into_iter()
            .any(|name| cell(name).is_some_and(|cell| cell.ends_with('+')))
        {
            reader.warn(
                "names were cut to the width of their columns, and are kept as printed; `sreport -P` keeps them whole",
            );
        }
        let (cluster, path) = (
            cell("cluster").unwrap_or_default().into(),
            reader.path.clone(),
        );
        let tres = cell("tres").map_or(default_tres, Text::from);
        // sreport's energy is divided by the time unit, and has been seen counted many times over.
        if tres == "energy" {
            return Ok(());
        }
        if self.has_users {
            // A row without a login is an account, and repeats the rows of its users.
            let (Some(user), Some(used_s)) = (cell("login"), seconds(cell("used").or(Some("?")))?)
            else {
                return Ok(());
            };
            let (account, user_name) = (cell("account").map(Text::from), user.into());
            let same = |row: &&mut ReportedUsage| {
                (
                    &row.period_start,
                    &row.period_end,
                    &row.cluster,
                    &row.account,
                    &row.user_name,
                    &row.tres,
                ) == (
                    &period_start,
                    &period_end,
                    &cluster,
                    &account,
                    &user_name,
                    &tres,
                )
            };
            // From 25.05 a user's account can have a row for each partition.
            match cell("partition").and_then(|_| reader.rows.usage.iter_mut().find(same)) {
                Some(row) => row.used_s = row.used_s.saturating_add(used_s),
                None => reader.rows.usage.push(ReportedUsage {
                    period_start,
                    period_end,
                    cluster,
                    account,
                    user_name,
                    tres,
                    used_s,
                    resolution_s,
                    path,
                    written_start: first.local_seconds(),
                    written_end: last.local_seconds(),
                    ..Default::default()
                }),
            }
            return Ok(());
        }
        // Some releases head PLND Down as Planned too, so that the name comes twice.
        let mut planned: Vec<&str> = all("planned")
            .chain(all("reserv"))
            .map(|(_, cell)| cell.as_str())
            .collect();
        reader.rows.capacity.push(ReportedCapacity {
            period_start,
            period_end,
            cluster,
            tres,
            allocated_s: seconds(cell("alloc"))?,
            down_s: seconds(cell("down"))?,
            planned_s: seconds(planned.pop())?,
            planned_down_s: seconds(cell("plnd").or(planned.pop()))?,
            idle_s: seconds(cell("idle"))?,
            reported_s: seconds(cell("report"))?,
            resolution_s,
            path,
            written_start: first.local_seconds(),
            written_end: last.local_seconds(),
            ..Default::default()
        });
        Ok(())
    }
}
