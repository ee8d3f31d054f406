//! How long each reading lasts, in a file whose rows have one time.
//!
//! A reading lasts one usual step of its file, so a missing row is a gap. A longer time between rows is a step of its
//! own only where the readings show it: energy is then larger in proportion.

use anyhow::{Result, anyhow};

use super::entry::Edge;
use super::samples::{Sample, Series};
use super::units::Kind;
use crate::sources::facility::sheet::step::Step;
use crate::sources::facility::sheet::{Precision, Stamp};
use crate::time::{DAY, HOUR, Span, Time};

/// Times between rows that differ by less are alike, as the months' lengths are.
const ALIKE: f64 = 1.15;
/// So many equal times between rows of power, one after another, are a step and no gaps.
const STEADY_ROWS: usize = 4;

/// Alike times between rows.
struct AlikeSteps {
    /// The rows that such a time follows, or for times that name an end, precedes.
    rows: Vec<usize>,
    seconds: f64,
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

/// One period for each of the series' samples.
pub fn periods(series: &Series, warnings: &mut Vec<String>) -> Result<Vec<Span>> {
    let samples = &series.samples;
    if samples
        .iter()
        .all(|sample| matches!(sample.stamp.precision, Precision::Month | Precision::Year))
    {
        return Ok(samples
            .iter()
            .map(|sample| whole_period(&sample.stamp))
            .collect());
    }
    check_not_month_ends(series)?;
    let timeline = Timeline::new(series);
    let groups = timeline.groups();
    let Some(usual) = usual(&groups, samples.len()) else {
        if samples.len() > 1 {
            warnings.push(format!("{} has no usual time between its rows, so each reading is taken to last until the next; a missing row cannot be seen", series.files[0].display()));
        }
        return Ok((0..samples.len())
            .map(|row| timeline.until_neighbour(row))
            .collect());
    };

    Ok(timeline.regular_periods(&groups, usual))
}

fn whole_period(stamp: &Stamp) -> Span {
    Span::new(
        stamp.time.0,
        Step::Calendar(stamp.precision.length()).after(stamp, 1),
    )
}

fn check_not_month_ends(series: &Series) -> Result<()> {
    let is_month_end = |sample: &Sample| sample.stamp.is_last_day_of_month();
    if series.edge == Edge::End
        || series.samples.len() < 2
        || !series.samples.iter().all(is_month_end)
    {
        return Ok(());
    }
    Err(anyhow!(
        "{}: each date is a month's last, so it is ambiguous whether a value is for the month that ends or the next\nhelp: date each value by the month that it is for, like 2026-03, or set `stamp = \"end\"` in `[[carbon.meters]]`",
        series.place(&series.samples[0])
    ))
}

/// The finest step that several rows have. `None` if the rows follow no rule.
fn usual(groups: &[AlikeSteps], rows: usize) -> Option<&AlikeSteps> {
    let commonest = groups.iter().rev().max_by_key(|group| group.rows.len())?;
    let is_multiple = |group: &AlikeSteps| {
        let steps = group.seconds / commonest.seconds;
        steps > 0.99 && (steps - steps.round()).abs() < 0.15
    };
    let is_common = commonest.rows.len() * 3 >= rows - 1
        && (commonest.rows.len() > 1 || groups.iter().all(is_multiple));
    let has_a_run =
        |group: &&AlikeSteps| group.longest_run() >= 3 && group.seconds <= commonest.seconds;
    groups
        .iter()
        .find(has_a_run)
        .or(is_common.then_some(commonest))
}

impl AlikeSteps {
    fn longest_run(&self) -> usize {
        self.rows
            .chunk_by(|a, b| a + 1 == *b)
            .map(<[usize]>::len)
            .max()
            .unwrap_or(0)
    }
}

struct Timeline<'a> {
    series: &'a Series,
    /// Where each row's period starts, or ends.
    stamps: Vec<Stamp>,
    /// 1 if a period lies after its time, and -1 if before.
    direction: i64,
}

impl<'a> Timeline<'a> {
    fn new(series: &'a Series) -> Self {
        let mut stamps: Vec<Stamp> = series
            .samples
            .iter()
            .map(|sample| sample.stamp.clone())
            .collect();
        // An end date includes its day. The first of a month is where the month before has ended.
        let are_last_days = stamps.iter().all(|stamp| stamp.precision == Precision::Day)
            && stamps.iter().any(|stamp| stamp.local.day() != 1);
        if series.edge == Edge::End && are_last_days {
            for stamp in &mut stamps {
                stamp.time = Time(whole_period(stamp).end);
                stamp.local = stamp.time.civil(&stamp.zone);
            }
        }
        Self {
            series,
            stamps,
            direction: if series.edge == Edge::End { -1 } else { 1 },
        }
    }

    /// The time of the row that the period of `row` reaches towards.
    fn neighbour(&self, row: usize) -> Option<i64> {
        Some(
            self.stamps
                .get(row.checked_add_signed(self.direction as isize)?)?
                .time
                .0,
        )
    }

    fn distance(&self, row: usize) -> Option<i64> {
        Some((self.neighbour(row)? - self.stamps[row].time.0).abs())
    }

    /// From the shortest to the longest.
    fn groups(&self) -> Vec<AlikeSteps> {
        let mut distances: Vec<(i64, usize)> = (0..self.stamps.len())
            .filter_map(|row| Some((self.distance(row)?, row)))
            .collect();
        distances.sort_unstable();
        let mut groups = Vec::new();
        let mut rest = &distances[..];
        while let Some(&(shortest, _)) = rest.first() {
            // Short steps vary by more than their share, by the few seconds that a poll takes.
            let longest = (shortest as f64 * ALIKE).max((shortest + 20.min(shortest / 2)) as f64);
            let (alike, later) =
                rest.split_at(rest.partition_point(|&(seconds, _)| seconds as f64 <= longest));
            let mut rows: Vec<usize> = alike.iter().map(|&(_, row)| row).collect();
            rows.sort_unstable();
            groups.push(AlikeSteps {
                rows,
                seconds: alike[alike.len() / 2].0 as f64,
            });
            rest = later;
        }
        groups
    }

    /// A row beside a gap has the step of the rows around it.
    fn regular_periods(&self, groups: &[AlikeSteps], usual: &AlikeSteps) -> Vec<Span> {
        let mut steps_of_rows = vec![None; self.stamps.len()];
        for group in groups.iter().filter(|group| self.is_a_step(group, usual)) {
            for &row in &group.rows {
                steps_of_rows[row] = Some(group.seconds);
            }
        }
        let first_step = steps_of_rows.iter().flatten().next();
        let mut step = first_step.copied().unwrap_or(usual.seconds);
        let mut spans = Vec::new();
        for (row, step_of_row) in steps_of_rows.into_iter().enumerate() {
            step = step_of_row.unwrap_or(step);
            let is_recurring_pause =
                step_of_row.is_none() && step > usual.seconds && step < 5.0 * usual.seconds;
            let seconds = if is_recurring_pause {
                usual.seconds
            } else {
                step
            };
            spans.push(self.period(row, seconds));
        }
        spans
    }

    fn is_a_step(&self, group: &AlikeSteps, usual: &AlikeSteps) -> bool {
        let steps = group.seconds / usual.seconds;
        if steps <= 1.0 {
            return steps == 1.0;
        }
        if self.series.kind == Kind::Power {
            return group.longest_run() >= STEADY_ROWS;
        }
        let size = |group: &AlikeSteps| {
            median(
                group
                    .rows
                    .iter()
                    .filter_map(|&row| self.series.samples[row].value)
                    .collect(),
            )
        };
        let is_in_proportion = size(group)
            .zip(size(usual))
            .is_some_and(|(own, usual)| own > usual * steps.powf(0.7));
        // One large reading before a gap may as well be a busy day, unless it opens the file.
        let opens_file = steps >= 5.0 && group.rows[0] <= 1;
        is_in_proportion && (group.rows.len() > 1 || opens_file)
    }

    /// Less than half a step without a row is no missing row.
    fn period(&self, row: usize, step_seconds: f64) -> Span {
        let stamp = &self.stamps[row];
        let reaches_neighbour = self
            .distance(row)
            .is_some_and(|seconds| (seconds as f64) < 1.5 * step_seconds);
        let own_end = || Step::of(step_seconds).after(stamp, self.direction);
        let other_end = self
            .neighbour(row)
            .filter(|_| reaches_neighbour)
            .unwrap_or_else(own_end);
        Span::at(stamp.time).hull(Span::at(Time(other_end)))
    }

    /// The row at the file's edge lasts as long as the one beside it.
    fn until_neighbour(&self, row: usize) -> Span {
        let beside = || {
            self.distance(
                row.checked_add_signed(-self.direction as isize)
                    .filter(|&other| other < self.stamps.len())?,
            )
        };
        let seconds = self
            .distance(row)
            .or_else(beside)
            .unwrap_or_else(|| lone_step(&self.stamps[row]));
        self.period(row, seconds as f64)
    }
}

/// The step of a file with one row.
fn lone_step(stamp: &Stamp) -> i64 {
    match (
        stamp.local.time() == jiff::civil::Time::midnight(),
        stamp.local.day(),
    ) {
        (true, 1) => 30 * DAY,
        (true, _) => DAY,
        (false, _) => HOUR,
    }
}
