//! The sums that `sledger usage` shows.

use anyhow::Result;

use crate::config::Site;
use crate::error::usage;
use crate::lake::Lake;
use crate::query::{self, AccountTree, Accounts, Filter, Key, Usage};
use crate::tables::DailyUsage;
use crate::time::Period;

pub struct Question<'a> {
    /// Without one, the whole lake.
    pub period: Option<&'a str>,
    pub keys: &'a [Key],
    pub accounts: Accounts,
    pub filter: Filter,
}

pub struct Sums {
    pub period: Period,
    pub keys: Vec<Key>,
    /// `None` unless each account includes those below it.
    pub tree: Option<AccountTree>,
    pub rows: Vec<DailyUsage>,
    /// `None` where it would only repeat a row.
    pub total: Option<DailyUsage>,
}

pub fn sum(lake: &Lake, site: &Site, question: &Question) -> Result<Sums> {
    let period = match question.period {
        Some(text) => site.period(text)?,
        None => query::whole_period(lake).ok_or_else(|| {
            usage("the lake has no dated use\nhelp: dump sacct with Start and End")
        })?,
    };
    query::check_period(lake, period)?;
    let tree = AccountTree::read(lake, site)?;
    query::check_names(lake, &tree, &question.filter)?;
    let is_tree = question.accounts == Accounts::Tree;
    let mut keys = question.keys.to_vec();
    if is_tree && !keys.contains(&Key::Account) {
        keys.insert(0, Key::Account);
    }
    let usage = Usage {
        lake,
        tree: &tree,
        period,
        filter: &question.filter,
    };
    let mut rows = usage.by_accounts(&keys, question.accounts)?;
    let total = if rows.len() > 1 {
        usage.by(&[])?.pop()
    } else {
        None
    };
    let tree = is_tree.then_some(tree);
    query::sort_usage(&mut rows, &keys, tree.as_ref());
    Ok(Sums {
        period,
        keys,
        tree,
        rows,
        total,
    })
}
