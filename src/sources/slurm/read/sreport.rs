//! sreport's usage and capacity reports. The title gives the period and the unit.

use jiff::ToSpan;

use super::blanks::{self, Rule};
use super::lines::{Line, Lines, lenient_utf8};
use super::reader::{Reader, Stop};
use crate::sources::slurm::dump::Kind;
use crate::sources::slurm::values;
use crate::tables::{ReportedCapacity, ReportedUsage};
use crate::text::{Text, shorten};
use crate::time::{Time, Written};

pub const NO_TITLE: &str = "sreport's title is missing, and with it the unit and the period; \
                            run `sreport -P -t seconds` without `-n`";
const PERCENT: &str =
    "the report gives only percent, from which no usage can be had; run `sreport -P -t seconds`";
const FEDERATION: &str =
    "the row sums the clusters of a federation; run sreport with `--local` on each of them";
const OTHER_REPORT: &str = "this report has neither users nor capacity; run `sreport cluster UserUtilizationByAccount` or `sreport cluster utilization`";
/// No form of a time has more.
const MOST_TIME_WORDS: usize = 6;

/// The first and the last second of a report.
#[derive(Clone, Copy)]
struct Period {
    first: Written,
    last: Written,
}

struct Unit {
    /// The TRES of a report that has no column for it.
    tres: Text,
    seconds: i64,
}

enum Layout {
    Separated(u8),
    Padded(Option<Rule>),
}

struct Header {
    /// In lower case. Fixed widths cut them, as in `allocate` and `plnd dow`.
    names: Vec<String>,
    layout: Layout,
}

#[derive(Default)]
struct Report {
    period: Option<Period>,
    unit: Option<Unit>,
    header: Option<Header>,
}

struct Row<'a> {
    names: &'a [String],
    cells: Vec<String>,
    unit: &'a Unit,
    period: Period,
    start: Time,
    end: Time,
}

pub fn is_title(reader: &Reader, line: &str) -> bool {
    title_period(reader, line).is_some()
}

/// `None` if the line is no title, and an error if its times cannot be placed.
fn title_period(reader: &Reader, line: &str) -> Option<Result<Period, &'static str>> {
    if !line.contains("Utilization") && !line.contains("Top ") {
        return None;
    }
    let line = blanks::plain(line);
    let (before, after) = line.split_once(" - ")?;
    let is_time = |text: &str| reader.time(text).is_ok() || values::is_time(text);
    let last = after
        .split(" (")
        .next()?
        .trim_end_matches([' ', ',', ';', '"']);
    // Both times have the same form.
    let time_words = last.split_whitespace().count().min(MOST_TIME_WORDS);
    let words = blanks::words(before);
    let first = &before[words.get(words.len().checked_sub(time_words)?)?.start..];
    if !is_time(first) || !is_time(last) {
        return None;
    }
    Some(Period::of(reader, first, last))
}

impl Period {
    fn of(reader: &Reader, first: &str, last: &str) -> Result<Self, &'static str> {
        let mut period = Self {
            first: reader.time(first)?,
            last: reader.time(last)?,
        };
        // A report ends with an hour's last second, which some forms of time do not show.
        match &mut period.last {
            Written::Local(time) if time.minute() == 59 => {
                *time = time.saturating_add((59 - time.second()).seconds())
            }
            Written::Exact(time) if time.0 % 60 == 0 && last.matches(':').count() == 1 => {
                time.0 += 59
            }
            _ => {}
        }
        Written::period(period.first, period.last, &reader.options.zone)
            .ok_or("ends before it begins; run sreport again")?;
        Ok(period)
    }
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
    let mut report = Report::default();
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let text = line.text();
        if let Some(period) = title_period(reader, &text) {
            let period = period
                .map_err(|why| Stop::Refused(format!("the period in sreport's title {why}")))?;
            report = Report {
                period: Some(period),
                ..Report::default()
            };
        } else if reader.is_note(&text) || report.period.is_none() {
            continue;
        } else if let Some((_, unit)) = blanks::plain(&text).split_once("reported in ") {
            report.unit = Some(Unit::parse(unit).ok_or_else(|| Stop::Refused(PERCENT.into()))?);
        } else if let Some(header) = &report.header {
            match header.cells(&line.bytes) {
                Ok(cells) => {
                    let outcome = report.add_row(reader, &header.names, cells);
                    reader.settle(outcome, line.number)?;
                }
                Err(reason) => {
                    reader.reject_unless_after_rows(&line, lines, &reason, could_be_row)?
                }
            }
        } else {
            report.header = Some(Header::parse(
                &text,
                &lines.peek_text(0)?.unwrap_or_default(),
            )?);
        }
    }
    if report.header.is_none() {
        return Err(Stop::Refused(
            "the report ends before its header; run sreport again".into(),
        ));
    }
    Ok(())
}

fn could_be_row(line: &str) -> bool {
    line.contains('|')
        || line
            .trim_end()
            .ends_with(|c: char| c.is_ascii_digit() || c == '+')
}

impl Unit {
    /// From `CPU Minutes`, `TRES Seconds` or `CPU Hours/Percentage of Total`.
    fn parse(text: &str) -> Option<Self> {
        let units = [("Second", 1), ("Minute", 60), ("Hour", 3600)];
        let (_, seconds) = units.into_iter().find(|(name, _)| text.contains(name))?;
        Some(Self {
            tres: text.split(' ').next()?.to_lowercase().into(),
            seconds,
        })
    }
}

impl Header {
    fn parse(line: &str, below: &str) -> Result<Self, Stop> {
        let rule = Rule::parse(below).filter(|rule| rule.0.len() > 1);
        let separator = b"|\x1f;\t,"
            .iter()
            .find(|separator| line.as_bytes().contains(separator));
        let (mut names, layout) = match (separator, rule) {
            (Some(&separator), None) => (
                separated(line.as_bytes(), separator),
                Layout::Separated(separator),
            ),
            (_, rule) => {
                let ruled = rule.as_ref().and_then(|rule| rule.names(line));
                (
                    ruled.unwrap_or_else(|| blanks::heading_words(line)),
                    Layout::Padded(rule),
                )
            }
        };
        names.pop_if(|last| last.is_empty());
        let names: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
        if !names
            .iter()
            .any(|name| name == "login" || name.starts_with("alloc"))
        {
            return Err(Stop::Refused(OTHER_REPORT.into()));
        }
        Ok(Self { names, layout })
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|other| other == name)
    }

    fn cells(&self, line: &[u8]) -> Result<Vec<String>, String> {
        let mut cells = match &self.layout {
            Layout::Separated(separator) => separated(line, *separator),
            Layout::Padded(rule) => rule
                .as_ref()
                .and_then(|rule| lined_up(line, rule))
                .unwrap_or_else(|| self.of_words(line)),
        };
        let width = self.names.len();
        if cells.len() > width {
            cells.pop_if(|last| last.is_empty());
        }
        // Only a person's name can hold the separator.
        if let Some(at) = self.position("proper name")
            && cells.len() > width
        {
            cells.drain(at..at + cells.len() - width);
        }
        let has_amounts = cells.last().is_some_and(|last| {
            last.is_empty() || last.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        });
        if cells.len() != width || (!has_amounts && matches!(self.layout, Layout::Padded(_))) {
            return Err(format!(
                "the row has {} fields and the header has {width}; run sreport again",
                cells.len()
            ));
        }
        Ok(cells)
    }

    /// The cells of a row that has lost its padding. A user may lack a name, and an account lacks the login too.
    fn of_words(&self, line: &[u8]) -> Vec<String> {
        let mut words: Vec<String> = lenient_utf8(line)
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        let Some((login, name)) = self.position("login").zip(self.position("proper name")) else {
            return words;
        };
        let lists_accounts = self
            .position("account")
            .is_some_and(|account| account < login);
        if lists_accounts && words.len() + 2 == self.names.len() && login <= words.len() {
            words.insert(login, String::new());
        }
        if words.len() + 1 == self.names.len() && name <= words.len() {
            words.insert(name, String::new());
        }
        words
    }
}

fn lined_up(line: &[u8], rule: &Rule) -> Option<Vec<String>> {
    let (text, cells) = blanks::cut_at(&rule.realign(line)?, &rule.0);
    let cells: Vec<String> = cells
        .into_iter()
        .map(|cell| text[cell].to_owned())
        .collect();
    // A short row of words can fall within the first columns.
    cells
        .iter()
        .rev()
        .take(2)
        .any(|cell| !cell.is_empty())
        .then_some(cells)
}

fn separated(line: &[u8], separator: u8) -> Vec<String> {
    let is_from_spreadsheet = !matches!(separator, b'|' | b'\x1f');
    let mut csv = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(separator)
        .quoting(is_from_spreadsheet)
        .from_reader(line);
    let record = csv
        .byte_records()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    record
        .iter()
        .map(|cell| lenient_utf8(cell).trim().to_owned())
        .collect()
}

impl Report {
    fn add_row(
        &self,
        reader: &mut Reader,
        names: &[String],
        cells: Vec<String>,
    ) -> Result<(), String> {
        let period = self.period.ok_or(NO_TITLE)?;
        let unit = self.unit.as_ref().ok_or(NO_TITLE)?;
        let span =
            Written::period(period.first, period.last, &reader.options.zone).ok_or(NO_TITLE)?;
        let row = Row {
            names,
            cells,
            unit,
            period,
            start: Time(span.start),
            end: Time(span.end),
        };
        if row.cluster().starts_with("FED:") {
            return Err(FEDERATION.into());
        }
        let is_cut = |name| row.cell(name).is_some_and(|cell| cell.ends_with('+'));
        if is_cut("cluster") || is_cut("login") || is_cut("account") {
            reader.warn("names were cut to the width of their columns, and are kept as printed; `sreport -P` keeps them whole");
        }
        // sreport's energy is divided by the time unit, and has been seen counted many times over.
        if row.tres() == "energy" {
            return Ok(());
        }
        if names.iter().any(|name| name == "login") {
            row.add_usage(reader)
        } else {
            row.add_capacity(reader)
        }
    }
}

impl Row<'_> {
    /// The cells whose names begin so.
    fn all(&self, start: &'static str) -> impl Iterator<Item = &str> {
        let named = self.names.iter().zip(&self.cells);
        named
            .filter(move |(name, _)| name.starts_with(start))
            .map(|(_, cell)| cell.as_str())
    }

    fn cell(&self, start: &'static str) -> Option<&str> {
        self.all(start).next().filter(|cell| !cell.is_empty())
    }

    fn cluster(&self) -> Text {
        self.cell("cluster").unwrap_or_default().into()
    }

    fn tres(&self) -> Text {
        self.cell("tres")
            .map_or_else(|| self.unit.tres.clone(), Text::from)
    }

    fn seconds(&self, cell: &str) -> Result<i64, String> {
        let amount = cell
            .split('(')
            .next()
            .and_then(|amount| amount.parse::<i64>().ok());
        let seconds = amount
            .filter(|&amount| amount >= 0)
            .and_then(|amount| amount.checked_mul(self.unit.seconds));
        seconds.ok_or_else(|| {
            let why = if cell.ends_with('+') {
                "was cut to the width of its column"
            } else {
                "is not an amount"
            };
            format!("`{}` {why}; run `sreport -P -t seconds`", shorten(cell, 40))
        })
    }

    fn add_usage(&self, reader: &mut Reader) -> Result<(), String> {
        let used_s = self.seconds(self.cell("used").unwrap_or_default())?;
        // A row without a login is an account, and repeats the rows of its users.
        let Some(user) = self.cell("login") else {
            return Ok(());
        };
        let usage = ReportedUsage {
            period_start: self.start,
            period_end: self.end,
            cluster: self.cluster(),
            account: self.cell("account").map(Text::from),
            user_name: user.into(),
            tres: self.tres(),
            used_s,
            resolution_s: self.unit.seconds,
            path: reader.path.clone(),
            written_start: self.period.first.local_seconds(),
            written_end: self.period.last.local_seconds(),
            ..Default::default()
        };
        // From 25.05 a user's account can have a row for each partition.
        let is_of_same = |row: &&mut ReportedUsage| {
            row.user_name == user
                && ReportedUsage {
                    used_s,
                    ..(**row).clone()
                } == usage
        };
        match self
            .cell("partition")
            .and_then(|_| reader.rows.usage.iter_mut().find(is_of_same))
        {
            Some(row) => row.used_s = row.used_s.saturating_add(used_s),
            None => reader.rows.usage.push(usage),
        }
        Ok(())
    }

    fn add_capacity(&self, reader: &mut Reader) -> Result<(), String> {
        let seconds = |cell: Option<&str>| cell.map(|cell| self.seconds(cell)).transpose();
        // Some releases head PLND Down as Planned too, so that the name comes twice.
        let mut planned: Vec<&str> = self.all("planned").chain(self.all("reserv")).collect();
        reader.rows.capacity.push(ReportedCapacity {
            period_start: self.start,
            period_end: self.end,
            cluster: self.cluster(),
            tres: self.tres(),
            allocated_s: seconds(self.cell("alloc"))?,
            down_s: seconds(self.cell("down"))?,
            planned_s: seconds(planned.pop())?,
            planned_down_s: seconds(self.cell("plnd").or(planned.pop()))?,
            idle_s: seconds(self.cell("idle"))?,
            reported_s: seconds(self.cell("report"))?,
            resolution_s: self.unit.seconds,
            path: reader.path.clone(),
            written_start: self.period.first.local_seconds(),
            written_end: self.period.last.local_seconds(),
            ..Default::default()
        });
        Ok(())
    }
}
