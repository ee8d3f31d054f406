//! What a meter's samples say was used, and when.

use anyhow::{Result, anyhow};

use super::samples::{Sample, Series};
use super::times::End;
use super::units::Kind;
use super::{register, steps};
use crate::stages::account::metering::Amount;
use crate::time::Span;

/// An end this close to the next start is written for it, as 00:14:59 is for 00:15.
const ROUNDED_END_SECONDS: i64 = 60;

/// In order of time, and without overlap.
pub fn of(series: &Series, warnings: &mut Vec<String>) -> Result<Vec<Amount>> {
    if series.kind == Kind::Register {
        return Ok(register::differences(series, warnings));
    }
    let has_ends = series.samples.iter().any(|sample| sample.end.is_some());
    let spans = if has_ends {
        stated_periods(series)?
    } else {
        steps::periods(series, warnings)?
    };
    let amount = |(sample, span): (&Sample, Span)| {
        let value = if series.kind == Kind::Power {
            sample.value? * span.hours()
        } else {
            sample.value?
        };
        (span.seconds() > 0).then_some(Amount { span, value })
    };
    Ok(series
        .samples
        .iter()
        .zip(spans)
        .filter_map(amount)
        .collect())
}

fn stated_periods(series: &Series) -> Result<Vec<Span>> {
    let samples = &series.samples;
    let starts_on_end_date = |pair: &[Sample]| matches!(pair[0].end, Some(End::Dated { start_of_day, .. }) if start_of_day == pair[1].stamp.time);
    // The last period has no next one, and follows the file's habit.
    let excludes_end_dates = samples
        .windows(2)
        .filter(|pair| starts_on_end_date(pair))
        .count()
        * 2
        >= samples.len().max(2) - 1;

    let mut spans = Vec::new();
    for (at, sample) in samples.iter().enumerate() {
        let start = sample.stamp.time.0;
        let next = samples.get(at + 1);
        let next_start = next.map(|next| next.stamp.time.0);
        let end = match sample.end {
            Some(End::At(time)) => next_start
                .filter(|next| (next - time.0).abs() <= ROUNDED_END_SECONDS)
                .unwrap_or(time.0),
            Some(End::Dated { start_of_day, .. }) if next_start == Some(start_of_day.0) => {
                start_of_day.0
            }
            Some(End::Dated {
                start_of_day,
                end_of_day,
            }) if excludes_end_dates
                && start_of_day.0 > start
                && next_start != Some(end_of_day.0) =>
            {
                start_of_day.0
            }
            Some(End::Dated { end_of_day, .. }) => end_of_day.0,
            None => start,
        };
        if let Some(next) = next.filter(|next| next.stamp.time.0 < end) {
            let other = series.other_place(next, sample);
            return Err(anyhow!(
                "{}: the period of line {} overlaps that of {other}\nhelp: correct their times, or remove the one that was replaced",
                series.place(sample),
                sample.line
            ));
        }
        spans.push(Span::new(start, end));
    }
    Ok(spans)
}
