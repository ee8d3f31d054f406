//! The times of one dump.
//!
//! `SLURM_TIME_FORMAT` and spreadsheets can leave out the year, or the order of day and month. The rest of the dump,
//! its date or the key `time_format` may settle that. Otherwise the time is refused.

use jiff::ToSpan;
use jiff::civil::Date;

use super::fields::Field;
use super::reader::Reader;
use super::record::{Record, UNREADABLE};
use crate::sources::slurm::values::{self, DayOrder, LooseTime, WrittenDay};
use crate::time::{Time, Written};

const EITHER_ORDER: &str = "can be read with the day first or with the month first; set the cluster's `time_format`, such as `%d/%m/%Y %H:%M`";
const NO_DATE: &str = "lacks its year or day, and nothing says when the dump was taken; put that date in the file's name, or dump with `SLURM_TIME_FORMAT=standard`";
const NO_CLOCK: &str = "gives a day without a time; dump with `SLURM_TIME_FORMAT=standard`";
const OTHER_FORM: &str = "is no time that sledger knows; correct the row, or set the cluster's `time_format` to the `SLURM_TIME_FORMAT` that wrote it";

impl Reader<'_, '_> {
    #[inline]
    pub(super) fn essential_time(
        &self,
        record: &Record,
        field: Field,
    ) -> Result<Option<Written>, String> {
        let Some(cell) = time_cell(record, field) else {
            return Ok(None);
        };
        self.time(cell)
            .map(Some)
            .map_err(|why| record.refusal(field, why))
    }

    #[inline]
    pub(super) fn optional_time(&self, record: &Record, field: Field) -> Option<Written> {
        let written = self.time(time_cell(record, field)?);
        written.inspect_err(|why| record.note_odd(field, why)).ok()
    }

    /// In the hour that repeats, the later reading.
    pub(super) fn instant(&self, record: &Record, field: Field) -> Option<Time> {
        let [_, later] = self
            .optional_time(record, field)?
            .readings(&self.options.zone)?;
        Some(later)
    }

    /// The time in a cell, or why it has none.
    #[inline]
    pub(super) fn time(&self, cell: &str) -> Result<Written, &'static str> {
        let declared = self
            .options
            .time_format
            .as_deref()
            .and_then(|format| values::formatted_time(format, cell));
        let written = match declared.or_else(|| values::time(cell)) {
            Some(written) => written,
            None => self.loose_time(cell)?,
        };
        Ok(self.as_meant(written))
    }

    /// `collect` makes Slurm print UTC.
    pub(super) fn as_meant(&self, written: Written) -> Written {
        if self.mark.is_some() {
            written.in_utc()
        } else {
            written
        }
    }

    #[cold]
    fn loose_time(&self, cell: &str) -> Result<Written, &'static str> {
        let LooseTime { day, clock, offset } = values::loose_time(cell).ok_or(OTHER_FORM)?;
        let local = self.day(day)?.to_datetime(clock.ok_or(NO_CLOCK)?);
        let written = match offset {
            Some(offset) => Written::Exact(Time(
                offset
                    .to_timestamp(local)
                    .map_err(|_| UNREADABLE)?
                    .as_second(),
            )),
            None => Written::Local(local),
        };
        written.plausible().ok_or(UNREADABLE)
    }

    fn day(&self, day: WrittenDay) -> Result<Date, &'static str> {
        match day {
            WrittenDay::Whole(date) => Ok(date),
            WrittenDay::OneOrder(date, order) => {
                self.day_orders.note(order);
                Ok(date)
            }
            WrittenDay::EitherOrder {
                day_first,
                month_first,
            } => {
                let order = self.day_orders.of_dump(self.source, self.options);
                match order.ok_or(EITHER_ORDER)? {
                    DayOrder::DayFirst => Ok(day_first),
                    DayOrder::MonthFirst => Ok(month_first),
                }
            }
            WrittenDay::WithoutYear { month, day } => {
                latest_with(month, day, self.day_of_dump()?).ok_or(UNREADABLE)
            }
            WrittenDay::Relative(days) => Ok(self.day_of_dump()?.saturating_add(days.days())),
            WrittenDay::Weekday(weekday) => {
                let today = self.day_of_dump()?;
                let ahead = (weekday - today.weekday().to_monday_zero_offset()).rem_euclid(7);
                Ok(today.saturating_add(ahead.days()))
            }
        }
    }

    /// A file's modification time does not count: a copy has another.
    fn day_of_dump(&self) -> Result<Date, &'static str> {
        if self.summary.is_dated_by_file {
            return Err(NO_DATE);
        }
        Ok(self.summary.time.civil(&self.options.zone).date())
    }
}

#[inline]
fn time_cell<'a>(record: &Record<'a>, field: Field) -> Option<&'a str> {
    record.value(field).filter(|&cell| cell != "NONE")
}

/// The latest such day in the dump's past. A dump may be named for the first day of the month that it covers.
fn latest_with(month: i8, day: i8, day_of_dump: Date) -> Option<Date> {
    let last = day_of_dump.saturating_add(31.days());
    let mut candidates = [last.year(), last.year() - 1]
        .into_iter()
        .filter_map(|year| Date::new(year, month, day).ok());
    candidates.find(|&date| date <= last)
}
