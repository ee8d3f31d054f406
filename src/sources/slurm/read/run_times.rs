//! When a job was submitted and ran, for how long, and how long it may run.

use super::fields::Field;
use super::reader::Reader;
use super::record::Record;
use super::resources::Allocation;
use crate::sources::slurm::values;
use crate::tables::{Job, RunTimes, Source};
use crate::time::{DAY, Written};

/// No run lasts longer; a longer one is a fault, and would be spread over as many days.
const MOST_ELAPSED: i64 = 3 * 366 * DAY;
const TWO_PARTS: &str = "has two parts, which sacct never prints, and could be hours or minutes";

pub fn add(
    job: &mut Job,
    record: &Record,
    reader: &Reader,
    allocation: Allocation,
) -> Result<(), String> {
    add_time_limit(job, record);
    let is_pending = job.state() == "PENDING";
    let has_ended = job.is_final() || (job.state.is_none() && job.is_only_from(Source::Sacct));
    // The start of a job that waits, and the end of one that has not ended, are forecasts.
    let start = if is_pending {
        None
    } else {
        reader.essential_time(record, Field::Start)?
    };
    let end = if has_ended {
        reader.essential_time(record, Field::End)?
    } else {
        None
    };

    let is_unclear = job.is_only_from(Source::Sacct) && has_unclear_elapsed(record);
    let elapsed = if is_unclear {
        pass_over_elapsed(record, start, end)?;
        None
    } else {
        elapsed(record, job.cpus)?
    };
    let has_started = !is_pending && has_started(job, record, allocation, [start, end], elapsed);
    if has_started {
        let lacks_elapsed = is_unclear || !record.has(Field::Elapsed);
        job.elapsed_s = elapsed;
        job.elapsed_inferred = elapsed.is_none() && start.is_some() && lacks_elapsed;
    } else if elapsed.is_some() {
        job.elapsed_s = Some(0);
    }
    let times = RunTimes {
        submit: reader.optional_time(record, Field::Submit),
        eligible: reader.optional_time(record, Field::Eligible),
        start,
        end,
        has_started,
    };
    times.apply(job, &reader.options.zone);
    if has_started && job.eligible_time.is_none() {
        job.queued_s = planned_s(record);
    }
    check_order(job)
}

/// An Elapsed of two parts is not needed if Start and End are known.
fn pass_over_elapsed(
    record: &Record,
    start: Option<Written>,
    end: Option<Written>,
) -> Result<(), String> {
    if start.is_none() || end.is_none() {
        return Err(record.refusal(Field::Elapsed, TWO_PARTS));
    }
    record.note_odd(Field::Elapsed, TWO_PARTS);
    Ok(())
}

fn planned_s(record: &Record) -> Option<i64> {
    let seconds = whole_seconds(record.value(Field::Planned)?)?;
    (seconds <= MOST_ELAPSED).then_some(seconds)
}

fn has_started(
    job: &Job,
    record: &Record,
    allocation: Allocation,
    [start, end]: [Option<Written>; 2],
    elapsed: Option<i64>,
) -> bool {
    let took_time = match elapsed {
        Some(seconds) => seconds > 0,
        None => start.is_some() && start != end,
    };
    let got_resources = match allocation {
        Allocation::Given => true,
        Allocation::NotGiven => false,
        Allocation::NotShown => job.state() != "CANCELLED" && start.is_some(),
    };
    let lacks_start = record.has(Field::Start) && start.is_none();
    took_time || (got_resources && !lacks_start)
}

fn add_time_limit(job: &mut Job, record: &Record) {
    let field = if record.has(Field::TimeLimitRaw) {
        Field::TimeLimitRaw
    } else {
        Field::TimeLimit
    };
    match record.value(field) {
        Some(word) if values::is_no_limit(word) => job.unlimited = values::is_unlimited(word),
        _ if field == Field::TimeLimitRaw => {
            job.time_limit_s = record.optional(field, values::limit)
        }
        _ => job.time_limit_s = record.optional(field, whole_seconds),
    }
}

fn whole_seconds(cell: &str) -> Option<i64> {
    values::duration(cell).map(|seconds| seconds as i64)
}

fn has_unclear_elapsed(record: &Record) -> bool {
    if record.has(Field::ElapsedRaw) {
        return false;
    }
    let cell = record.raw(Field::Elapsed);
    let colons = cell.bytes().filter(|&byte| byte == b':').count();
    colons == 1 && !cell.contains('.') && whole_seconds(cell.trim_ascii()) != Some(0)
}

fn elapsed(record: &Record, cpus: Option<i64>) -> Result<Option<i64>, String> {
    let raw_seconds = |cell: &str| {
        cell.strip_suffix(".0")
            .unwrap_or(cell)
            .parse::<i64>()
            .ok()
            .filter(|&seconds| seconds >= 0)
    };
    let is_plausible = |seconds: &i64| *seconds <= MOST_ELAPSED;
    if record.has(Field::ElapsedRaw) {
        return record.essential(Field::ElapsedRaw, |cell| {
            raw_seconds(cell).filter(is_plausible)
        });
    }
    if record.has(Field::Elapsed) && record.raw(Field::Elapsed) != "INVALID" {
        return record.essential(Field::Elapsed, |cell| {
            whole_seconds(cell).filter(is_plausible)
        });
    }
    let held = record
        .optional(Field::CpuTimeRaw, raw_seconds)
        .or_else(|| record.optional(Field::CpuTime, whole_seconds));
    Ok(held
        .and_then(|held| held.checked_div(cpus?))
        .filter(is_plausible))
}

fn check_order(job: &Job) -> Result<(), String> {
    match job.start_time.zip(job.end_time) {
        Some((start, end)) if !(0..=MOST_ELAPSED).contains(&(end.0 - start.0)) => Err(
            "End lies before Start, or years after it; correct the row, or set `dump_timezone`"
                .into(),
        ),
        _ => Ok(()),
    }
}

impl Reader<'_, '_> {
    /// Marks a start that may be only that of the dump's window.
    ///
    /// `sacct -T` moves every earlier start to the window's, so that no start in the dump lies before it.
    pub(super) fn note_window(&mut self, job: &mut Job, record: &Record) {
        let Some(start) = job
            .start_time
            .filter(|_| !job.start_inferred && self.mark.is_none())
        else {
            return;
        };
        let is_earliest = self.earliest_start.is_none_or(|earliest| start <= earliest);
        if is_earliest {
            self.earliest_start = Some(start);
        }
        // Several windows can have been appended to one file.
        let is_midnight = job.written_start.unwrap_or(start.0) % DAY == 0;
        let may_have_begun_before = job.submit_time.is_none_or(|submit| submit < start);
        job.start_may_be_cut = may_have_begun_before && (is_earliest || is_midnight);

        if job.state() == "RUNNING" && record.value(Field::End).is_some() {
            self.warn("a running job has an End, as `sacct -T` prints it, so runs that cross the window's edge may be known only in part; dump without `-T`");
        }
    }
}
