//! What was used between the readings of a register, which counts up for ever.

use super::samples::{Sample, Series};
use super::steps::median;
use crate::stages::account::metering::Amount;
use crate::time::Span;

/// A register rolls over from within this share of a power of ten, to within it of 0.
const NEAR_ROLL_OVER: f64 = 0.1;
/// The most by which use across a roll-over is above the usual.
const MOST_OVER_USUAL: f64 = 5.0;
/// A leap this far above the usual use is a new register, or a mistyped number.
const LEAP_OVER_USUAL: f64 = 100.0;

#[derive(Clone, Copy)]
struct Read<'a> {
    sample: &'a Sample,
    value: f64,
}

pub fn differences(series: &Series, warnings: &mut Vec<String>) -> Vec<Amount> {
    let reads: Vec<Read> = series
        .samples
        .iter()
        .filter_map(|sample| {
            Some(Read {
                sample,
                value: sample.value?,
            })
        })
        .collect();
    let reads = without_strays(&reads, series, warnings);
    let usual_rate = usual_rate(&reads);

    let mut amounts = Vec::new();
    for pair in reads.windows(2) {
        let [before, after] = [pair[0], pair[1]];
        let span = Span::new(before.sample.stamp.time.0, after.sample.stamp.time.0);
        if before.sample.serial != after.sample.serial || span.seconds() == 0 {
            continue;
        }
        let is_within = |value: f64, times: f64| {
            rate(before, after, value)
                .zip(usual_rate)
                .is_none_or(|(rate, usual)| rate <= times * usual)
        };
        let has_fallen = after.value < before.value;
        let value = if has_fallen {
            let rolled_over = across_roll_over(before.value, after.value, series.unit.scale);
            rolled_over.filter(|&value| is_within(value, MOST_OVER_USUAL))
        } else {
            Some(after.value - before.value).filter(|&value| is_within(value, LEAP_OVER_USUAL))
        };
        let change = if has_fallen { "falls" } else { "leaps" };
        match value {
            Some(value) => amounts.push(Amount { span, value }),
            None => warnings.push(format!("{}: the register {change} at line {}, so the time since the reading before is a gap", series.file_of(after.sample), after.sample.line)),
        }
    }
    amounts
}

fn usual_rate(reads: &[Read]) -> Option<f64> {
    let rates = reads
        .windows(2)
        .filter_map(|pair| rate(pair[0], pair[1], pair[1].value - pair[0].value));
    median(rates.filter(|&rate| rate > 0.0).collect())
}

fn rate(before: Read, after: Read, amount: f64) -> Option<f64> {
    let seconds = after.sample.stamp.time.0 - before.sample.stamp.time.0;
    (seconds > 0).then(|| amount / seconds as f64)
}

fn across_roll_over(before: f64, after: f64, scale: f64) -> Option<f64> {
    let full = 10_f64.powf((before / scale).log10().floor() + 1.0) * scale;
    let is_near = before >= (1.0 - NEAR_ROLL_OVER) * full && after <= NEAR_ROLL_OVER * full;
    is_near.then_some(full - before + after)
}

/// Leaves out a reading, or a run of zeros, between two that fit each other.
fn without_strays<'a>(
    reads: &[Read<'a>],
    series: &Series,
    warnings: &mut Vec<String>,
) -> Vec<Read<'a>> {
    let mut kept: Vec<Read> = Vec::new();
    for (at, &read) in reads.iter().enumerate() {
        let next = reads[at + 1..]
            .iter()
            .find(|next| read.value > 0.0 || next.value > 0.0);
        let is_stray = kept.last().zip(next).is_some_and(|(before, next)| {
            let is_one_device = before.sample.serial == read.sample.serial
                && read.sample.serial == next.sample.serial;
            // A reading above the next one is the stray only if the one after that does not go on from it.
            let goes_on = reads
                .get(at + 2)
                .is_some_and(|later| later.value >= read.value);
            let stands_out = read.value < before.value || (read.value > next.value && !goes_on);
            is_one_device && before.value <= next.value && stands_out
        });
        if is_stray {
            warnings.push(format!("{}: line {} is left out, since the register's readings before and after it go on without it", series.file_of(read.sample), read.sample.line));
        } else {
            kept.push(read);
        }
    }
    kept
}
