//! Use, energy and cost for any period, by any keys.

use std::collections::BTreeSet;

use anyhow::Result;
use polars::prelude::*;

use super::accounts::AccountTree;
use super::days::{frame_in, rows};
use crate::lake::Lake;
use crate::stages::summarise::USAGE_AMOUNTS;
use crate::stages::summarise::frames::{evaluate, frame, inner_join, known_sum};
use crate::tables::row::row;
use crate::tables::{Batch, DAILY_USAGE, DAILY_WORK, DailyUsage, WORK_KEYS};
use crate::text::Text;
use crate::time::{Day, Period};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Cluster,
    Account,
    User,
    Partition,
    Qos,
    GpuType,
    Application,
    Month,
    Day,
}

impl Key {
    pub const ALL: [Self; 9] = [
        Self::Cluster,
        Self::Account,
        Self::User,
        Self::Partition,
        Self::Qos,
        Self::GpuType,
        Self::Application,
        Self::Month,
        Self::Day,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Month => "month",
            other => other.column(),
        }
    }

    /// A month stands in `day`, as its first.
    fn column(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Account => "account",
            Self::User => "user_name",
            Self::Partition => "partition",
            Self::Qos => "qos",
            Self::GpuType => "gpu_type",
            Self::Application => "application",
            Self::Month | Self::Day => "day",
        }
    }

    pub fn of(self, row: &DailyUsage) -> Option<Text> {
        match self {
            Self::Cluster => Some(row.cluster.clone()),
            Self::Account => row.account.clone(),
            Self::User => row.user_name.clone(),
            Self::Partition => row.partition.clone(),
            Self::Qos => row.qos.clone(),
            Self::GpuType => row.gpu_type.clone(),
            Self::Application => row.application.clone(),
            Self::Month => Some(row.day.month().to_string().into()),
            Self::Day => Some(row.day.to_string().into()),
        }
    }
}

/// Whose use is meant. An account includes those below it.
#[derive(Clone, Default)]
pub struct Filter {
    pub cluster: Option<String>,
    pub account: Option<String>,
    pub user: Option<String>,
    pub partition: Option<String>,
}

/// Under which names an account's use is summed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Accounts {
    /// Its own name alone.
    #[default]
    Alone,
    /// Its own, and each one above it.
    Tree,
    /// That of its ancestor at this level.
    Departments(usize),
}

pub struct Usage<'a> {
    pub lake: &'a Lake,
    pub tree: &'a AccountTree,
    pub period: Period,
    pub filter: &'a Filter,
}

row! {
    /// An account whose use counts under a name.
    Membership {
        /// The cluster.
        cluster: Text,
        /// The account. Empty for use without one, since a join passes NULL over.
        member: Text,
        /// The name.
        counts_as: Option<Text>,
    }
}

row! {
    MonthOfDay {
        /// A day.
        day: Day,
        /// Its month.
        month: Text,
        /// The first day of that month.
        first_day: Day,
    }
}

impl Filter {
    pub fn names(&self) -> impl Iterator<Item = (Key, &str)> {
        let all = [
            (Key::Cluster, &self.cluster),
            (Key::User, &self.user),
            (Key::Account, &self.account),
            (Key::Partition, &self.partition),
        ];
        all.into_iter()
            .filter_map(|(key, name)| Some((key, name.as_deref()?)))
    }

    pub fn holds(
        &self,
        tree: &AccountTree,
        cluster: &str,
        account: Option<&str>,
        user: Option<&str>,
    ) -> bool {
        self.cluster.as_deref().is_none_or(|name| name == cluster)
            && self.user.as_deref().is_none_or(|name| Some(name) == user)
            && self
                .account
                .as_deref()
                .is_none_or(|name| tree.is_within(cluster, account, name))
    }
}

impl Usage<'_> {
    /// A row has only its keys and its sums filled in. Without keys there is one, unless nothing was used.
    pub fn by(&self, keys: &[Key]) -> Result<Vec<DailyUsage>> {
        self.by_accounts(keys, Accounts::Alone)
    }

    pub fn by_accounts(&self, keys: &[Key], accounts: Accounts) -> Result<Vec<DailyUsage>> {
        let mut columns: Vec<&str> = keys.iter().map(|key| key.column()).collect();
        columns.sort_unstable();
        columns.dedup();

        let mut usage = self.rows_with(&columns)?;
        if keys.contains(&Key::Month) && !keys.contains(&Key::Day) {
            usage = self.with_months(usage)?;
        }
        if self.filter.account.is_some() || accounts != Accounts::Alone {
            usage = self.with_accounts(usage, accounts)?;
        }
        // A constant key gives the total when none is asked for.
        let groups: Vec<Expr> = columns
            .into_iter()
            .map(col)
            .chain([col("day").is_null().alias("all")])
            .collect();
        rows(
            usage
                .group_by_stable(groups)
                .agg(USAGE_AMOUNTS.map(known_sum)),
        )
    }

    fn rows_with(&self, keys: &[&str]) -> Result<LazyFrame> {
        let needs_work = keys.iter().any(|key| WORK_KEYS.contains(key));
        if needs_work && !self.lake.manifest.tables.contains_key(DAILY_WORK.name) {
            return Err(crate::error::usage(
                "an earlier sledger wrote this lake, and did not sum by that key\nhelp: run `sledger run` first",
            ));
        }
        let table = if needs_work {
            &DAILY_WORK
        } else {
            &DAILY_USAGE
        };
        let filtered: Vec<&str> = self.filter.names().map(|(key, _)| key.column()).collect();
        let columns = [keys, &filtered, &["cluster", "account"], &USAGE_AMOUNTS].concat();
        let mut usage = frame_in(self.lake, table, self.period, &columns)?;
        for (key, name) in self.filter.names().filter(|(key, _)| *key != Key::Account) {
            usage = usage.filter(col(key.column()).eq(lit(name)));
        }
        Ok(usage)
    }

    fn with_months(&self, usage: LazyFrame) -> Result<LazyFrame> {
        let of_day = |day: Day| MonthOfDay {
            day,
            month: day.month().to_string().into(),
            first_day: day.month().first_day(),
        };
        let months: Vec<MonthOfDay> = self.period.each_day().map(of_day).collect();
        let joined = inner_join(usage, frame(&Batch::of(&months)?)?, &["day"]);
        Ok(joined.with_column(col("first_day").alias("day")))
    }

    fn with_accounts(&self, usage: LazyFrame, accounts: Accounts) -> Result<LazyFrame> {
        let usage =
            evaluate(usage.with_column(col("account").fill_null(lit("")).alias("member")))?.lazy();
        let members = rows::<Membership>(
            usage
                .clone()
                .group_by_stable(["cluster", "member"])
                .agg([len()]),
        )?;
        let mut memberships = Vec::new();
        for member in &members {
            for name in self.names_of(member, accounts) {
                memberships.push(Membership {
                    counts_as: name.map(Text::from),
                    ..member.clone()
                });
            }
        }
        let joined = inner_join(
            usage,
            frame(&Batch::of(&memberships)?)?,
            &["cluster", "member"],
        );
        Ok(joined.with_column(col("counts_as").alias("account")))
    }

    /// No name, for an account outside the filter.
    fn names_of<'s>(&'s self, member: &'s Membership, accounts: Accounts) -> Vec<Option<&'s str>> {
        let Membership {
            cluster,
            member: account,
            ..
        } = member;
        let wanted = self.filter.account.as_deref();
        if account.is_empty() {
            return if wanted.is_none() {
                vec![None]
            } else {
                Vec::new()
            };
        }
        let lineage = self.tree.lineage(cluster, account);
        let Some(top) = lineage
            .iter()
            .position(|&name| wanted.is_none_or(|wanted| name == wanted))
        else {
            return Vec::new();
        };
        match accounts {
            Accounts::Alone => vec![Some(account)],
            Accounts::Tree => lineage[top..].iter().copied().map(Some).collect(),
            Accounts::Departments(level) => {
                vec![Some(self.tree.department(cluster, account, level))]
            }
        }
    }
}

/// By time or in the order of the tree where a key has one, and otherwise the largest first.
pub fn sort_usage(rows: &mut [DailyUsage], keys: &[Key], tree: Option<&AccountTree>) {
    rows.sort_by(|a, b| {
        b.cpu_hours
            .unwrap_or(0.0)
            .total_cmp(&a.cpu_hours.unwrap_or(0.0))
    });
    let is_ordered = |key: &Key| {
        matches!(key, Key::Month | Key::Day) || (*key == Key::Account && tree.is_some())
    };
    let ordered_keys = &keys[..keys.iter().rposition(is_ordered).map_or(0, |last| last + 1)];
    let place = |key: Key, row: &DailyUsage| match (key.of(row), tree) {
        (Some(account), Some(tree)) if key == Key::Account => {
            tree.path(&account).into_iter().map(Text::from).collect()
        }
        (name, _) => Vec::from_iter(name),
    };
    rows.sort_by_cached_key(|row| {
        ordered_keys
            .iter()
            .map(|&key| place(key, row))
            .collect::<Vec<_>>()
    });
}

/// Refuses a name that the lake has never seen, and gives the nearest that it has.
pub fn check_names(lake: &Lake, tree: &AccountTree, filter: &Filter) -> Result<()> {
    let Some(period) = super::whole_period(lake) else {
        return Ok(());
    };
    let all = Usage {
        lake,
        tree,
        period,
        filter: &Filter::default(),
    };
    for (key, name) in filter.names() {
        let mut known: BTreeSet<Text> = all
            .by(&[key])?
            .iter()
            .filter_map(|row| key.of(row))
            .collect();
        if key == Key::Account {
            known.extend(tree.names().into_iter().map(Text::from));
        }
        if !known.contains(name) {
            let help = crate::text::suggestion(name, known.iter().map(Text::as_str));
            return Err(crate::error::usage(format!(
                "the lake has no use by {} {name}{help}",
                key.name()
            )));
        }
    }
    Ok(())
}
