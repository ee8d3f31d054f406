//! The days that the summary covers.

use anyhow::Result;

use crate::lake::Lake;
use crate::query;
use crate::report::pages::words::day_name;
use crate::tables::*;
use crate::time::{Day, Period, Span};

/// The days that the summary covers.
pub struct Week<'a> {
    pub lake: &'a Lake,
    pub period: Period,
    pub span: Span,
}

impl Week<'_> {
    pub fn read<R: Row>(&self, table: &Table<R>, day: fn(&R) -> Day) -> Result<Vec<R>> {
        query::rows_in(self.lake, table, self.period, day)
    }

    pub fn days(&self) -> impl Iterator<Item = Day> {
        self.period.each_day()
    }

    pub fn labels(&self) -> Vec<String> {
        self.days().map(|day| day_name(day, "%a %-d")).collect()
    }
}
