//! The rows that a statement is written from.

use anyhow::Result;

use crate::error::usage;
use crate::lake::Lake;
use crate::query;
use crate::query::{AccountTree, Filter, Key, Usage};
use crate::report::pages::History;
use crate::report::pages::sums::read_months;
use crate::tables::{DailyUsage, DailyWaste, FACTORS, Factor};
use crate::text::counted;
use crate::time::Period;

/// The subject's rows.
pub struct Statement<'a> {
    pub usage: Usage<'a>,
    pub history: &'a History,
    /// As in "account physics".
    pub name: String,
    /// The period asked for, or else from the subject's first day of use to its last.
    pub period: Period,
    pub total: DailyUsage,
    pub days: Vec<DailyUsage>,
    pub partitions: Vec<DailyUsage>,
    pub accounts: Vec<DailyUsage>,
    pub waste: Vec<DailyWaste>,
    pub factors: Vec<Factor>,
}

impl<'a> Statement<'a> {
    pub fn read(
        lake: &'a Lake,
        history: &'a History,
        tree: &'a AccountTree,
        filter: &'a Filter,
        asked: Option<Period>,
    ) -> Result<Self> {
        let names: Vec<String> = filter
            .names()
            .map(|(key, name)| format!("{} {name}", key.name()))
            .collect();
        let name = names.join(", ");
        let when = asked
            .map(|period| format!(" in {period}"))
            .unwrap_or_default();
        let no_use = || usage(format!("the lake has no use by {name}{when}"));

        let searched = asked
            .or_else(|| query::whole_period(lake))
            .ok_or_else(no_use)?;
        let usage = Usage {
            lake,
            tree,
            period: searched,
            filter,
        };
        let days = usage.by(&[Key::Day])?;
        let first = days.iter().map(|row| row.day).min().ok_or_else(no_use)?;
        let last = days.iter().map(|row| row.day).max().ok_or_else(no_use)?;
        let period = asked.unwrap_or(Period::days(first, last));
        let waste = waste_of(&usage)?;
        Ok(Self {
            history,
            name,
            period,
            total: usage.by(&[])?.pop().unwrap_or_default(),
            days,
            partitions: usage.by(&[Key::Cluster, Key::Partition])?,
            accounts: usage.by(&[Key::Account])?,
            waste,
            factors: read_months(lake, &FACTORS, Period::days(first, last).months())?,
            usage,
        })
    }

    /// The accounts below the subject that had any use.
    pub fn descendants(&self) -> Vec<&str> {
        let Some(subject) = self.usage.filter.account.as_deref() else {
            return Vec::new();
        };
        let mut names: Vec<&str> = self
            .accounts
            .iter()
            .filter_map(|row| row.account.as_deref())
            .filter(|&name| name != subject)
            .collect();
        names.sort_unstable();
        names
    }

    pub fn scope(&self) -> Option<String> {
        self.usage.filter.account.as_ref()?;
        Some(match self.descendants().len() {
            0 if self.usage.tree.names().is_empty() => "The lake has no tree of accounts, so this statement includes no account below this one.".into(),
            0 => "An account's statement includes its descendants. None below this one had any use.".into(),
            count => format!("This statement includes the account's descendants: {} below it had use.", counted(count, "account")),
        })
    }
}

fn waste_of(usage: &Usage) -> Result<Vec<DailyWaste>> {
    let keys = ["cluster", "account", "user_name", "waste_heading"];
    let mut waste = query::waste_by(usage.lake, usage.period, &keys)?;
    waste.retain(|row| {
        usage.filter.holds(
            usage.tree,
            &row.cluster,
            row.account.as_deref(),
            row.user_name.as_deref(),
        )
    });
    Ok(waste)
}
