//! What every stage is planned from.

use jiff::tz::TimeZone;

use crate::config::Config;
use crate::error::Warnings;
use crate::pipeline::catalogue::Catalogue;
use crate::pipeline::corrections::Corrections;
use crate::stages::account::power::PowerModels;
use crate::stages::account::{Accountant, Archived, Machine};
use crate::stages::merge::History;
use crate::tables::Input;
use crate::time::{Month, Span, Time};

/// All that the tables are derived from, beside the base tables.
pub struct Sources<'a> {
    pub config: &'a Config,
    pub catalogue: &'a Catalogue,
    pub factor_files: &'a [Input],
    /// What the archives' folders warn of.
    pub folder_warnings: &'a Warnings,
}

/// One cluster under today's name.
pub struct Cluster<'a> {
    pub name: &'a str,
    pub config: &'a Config,
    pub corrections: &'a Corrections,
    pub history: &'a History,
    pub machine: Machine<'a>,
    /// The times for which sacct or the archive has every job.
    pub covered: Vec<Span>,
    /// When the queue was dumped, even if it was empty. In order.
    pub queue_times: Vec<Time>,
    /// The last of them at which the dump is known to show every job.
    pub last_whole_queue: Option<Time>,
}

impl Cluster<'_> {
    pub fn accountant<'s>(
        &'s self,
        archived: &'s Archived<'s>,
        models: &'s PowerModels,
    ) -> Accountant<'s> {
        Accountant::new(
            self.name,
            &self.config.factors,
            &self.machine,
            archived,
            models,
        )
    }

    /// Covers its nodes and partitions on each day of the month.
    pub fn fingerprint_of_machine(&self, month: Month) -> u64 {
        let stocks: Vec<u64> = month
            .days()
            .map(|day| self.history.on(day).fingerprint)
            .collect();
        let in_use = self
            .machine
            .arrivals_and_departures(month.first_day(), month.last_day());
        crate::text::fingerprint_of(&(stocks, in_use))
    }

    pub fn zone(&self) -> &TimeZone {
        &self.config.site.zone
    }
}
