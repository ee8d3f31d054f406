//! The rows that a sustainability report is written from.

use anyhow::Result;

use crate::config::Site;
use crate::lake::Lake;
use crate::query::{self, AccountTree, Figures, History};
use crate::report::numbers::share;
use crate::report::pages::sums::{currency, read_months};
use crate::stages::account::Basis;
use crate::tables::{DailyUsage, *};
use crate::time::{Form, Month, Period};

pub struct Books<'a> {
    pub lake: &'a Lake,
    pub history: &'a History,
    pub tree: AccountTree,
    pub period: Period,
    pub figures: Figures,
    /// Those of the period before.
    pub before: Figures,
    pub ledger: Vec<LedgerLine>,
    pub checks: Vec<Check>,
    pub factors: Vec<Factor>,
    pub energy: Vec<DailyEnergy>,
    /// The rows of whole clusters.
    pub fullness: Vec<PartitionDay>,
}

impl<'a> Books<'a> {
    pub fn read(lake: &'a Lake, history: &'a History, site: &Site, period: Period) -> Result<Self> {
        let mut fullness = query::rows_in(lake, &PARTITION_DAYS, period, |row| row.day)?;
        fullness.retain(|row| row.partition.is_none());
        Ok(Self {
            lake,
            history,
            tree: AccountTree::read(lake, site)?,
            period,
            figures: Figures::of_period(lake, history, &site.settings, period)?,
            before: Figures::of_period(lake, history, &site.settings, period.before())?,
            ledger: query::rows_in(lake, &SITE_LEDGER, period, |row| row.day)?,
            checks: read_months(lake, &CHECKS, period.months())?,
            factors: read_months(lake, &FACTORS, period.months())?,
            energy: query::rows_in(lake, &DAILY_ENERGY, period, |row| row.day)?,
            fullness,
        })
    }

    pub fn value(&self, figure: &str) -> Option<f64> {
        self.figures.value(figure)
    }

    /// `None` unless the period is one month.
    pub fn month(&self) -> Option<Month> {
        (self.period.form == Form::Month).then(|| self.period.first.month())
    }

    pub fn last_month_on_record(&self) -> Month {
        let last = self
            .period
            .months()
            .rfind(|&month| !self.history.figures(month).is_empty());
        last.unwrap_or(self.period.last.month())
    }

    pub fn revision(&self) -> Option<i64> {
        self.history.revision(self.month()?)
    }

    pub fn status(&self) -> &'static str {
        self.history.standing_of(self.period).status()
    }

    pub fn is_jobs_only(&self) -> bool {
        self.value("idle_kwh").is_none() && self.value("metered_share").is_none()
    }

    pub fn is_life_cycle(&self) -> bool {
        let life_cycle = Some(Basis::LifeCycle.name());
        self.factors
            .iter()
            .any(|factor| factor.basis.as_deref() == life_cycle)
    }

    pub fn currency(&self) -> &str {
        currency(&self.factors)
    }
}

/// What the site used beside its jobs.
pub fn rest(books: &Books, figure: &str, of_jobs: Option<f64>) -> Option<f64> {
    Some(books.value(figure)? - of_jobs.unwrap_or(0.0))
}

/// A group's own amount, and its part of the rest.
pub fn fully_loaded(
    books: &Books,
    figure: &str,
    amount: fn(&DailyUsage) -> Option<f64>,
    group: &DailyUsage,
    jobs: &DailyUsage,
) -> Option<f64> {
    Some(amount(group)? + share(group.it_kwh, jobs.it_kwh)? * rest(books, figure, amount(jobs))?)
}
