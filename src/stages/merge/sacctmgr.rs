//! Accounts, node events and reservations, each once, from the dumps of sacctmgr that listed them.

use std::collections::BTreeMap;

use anyhow::Result;

use super::versions::recency;
use crate::tables::{
    self, ACCOUNTS, Account, Batch, NODE_EVENTS, NodeEvent, RESERVATIONS, ROOT_ACCOUNT, Reservation,
};
use crate::text::Text;

type Accounts<'a> = BTreeMap<&'a str, Account<&'a str>>;

/// An account stays when later dumps lack it, since its past jobs still belong below its parent.
pub fn account_rows(listed: &[Batch<Account>]) -> Result<Batch<Account>> {
    let accounts = best_by_key(
        tables::views(listed),
        |row| row.account,
        |row| {
            (
                row.parent.is_some(),
                row.snapshot_time,
                recency(row.last_version),
                row.parent,
            )
        },
    );
    let mut batch = ACCOUNTS.builder();
    for row in accounts.values() {
        batch.push(&Account {
            ancestors: is_placed(row).then(|| ancestors(row, &accounts)),
            ..row.clone()
        });
    }
    batch.finish()
}

/// Every account of a site's own tree has its place, even one at the top.
pub fn configured_account_rows(
    cluster: &str,
    parents: &BTreeMap<Text, Option<Text>>,
) -> Result<Batch<Account>> {
    let mut accounts = Accounts::new();
    for (account, parent) in parents {
        accounts.insert(
            account,
            Account {
                cluster,
                account,
                parent: parent.as_deref(),
                ..Account::default()
            },
        );
    }
    let mut batch = ACCOUNTS.builder();
    for row in accounts.values() {
        batch.push(&Account {
            ancestors: Some(ancestors(row, &accounts)),
            ..row.clone()
        });
    }
    batch.finish()
}

fn is_placed(row: &Account<&str>) -> bool {
    row.parent.is_some() || row.account == ROOT_ACCOUNT
}

/// From the highest known account down to this one.
fn ancestors<'a>(row: &Account<&'a str>, accounts: &Accounts<'a>) -> Vec<&'a str> {
    let mut upwards = vec![row.account];
    let mut parent = row.parent;
    // Dumps of different days can name each other's account as the parent.
    while let Some(name) = parent.filter(|name| !upwards.contains(name)) {
        upwards.push(name);
        parent = accounts.get(name).and_then(|above| above.parent);
    }
    upwards.reverse();
    upwards
}

pub fn event_rows(listed: &[Batch<NodeEvent>]) -> Result<Batch<NodeEvent>> {
    let events = best_by_key(
        tables::views(listed),
        |row| (row.start_time, row.node),
        |row| {
            (
                row.end_time.is_some(),
                row.snapshot_time,
                recency(row.last_version),
                row.end_time,
                row.reason,
                row.state,
            )
        },
    );
    NODE_EVENTS.batch(events.values())
}

pub fn reservation_rows(listed: &[Batch<Reservation>]) -> Result<Batch<Reservation>> {
    let periods = best_by_key(
        tables::views(listed),
        |row| (row.start_time, row.reservation),
        |row| {
            (
                row.snapshot_time,
                recency(row.last_version),
                row.end_time,
                row.unused_s.map(f64::to_bits),
                row.cpus,
                row.node_list,
                row.flags,
            )
        },
    );
    RESERVATIONS.batch(periods.values())
}

fn best_by_key<R, K: Ord, O: Ord>(
    rows: impl Iterator<Item = R>,
    key: impl Fn(&R) -> K,
    rank: impl Fn(&R) -> O,
) -> BTreeMap<K, R> {
    let mut best = BTreeMap::new();
    for row in rows {
        if best
            .get(&key(&row))
            .is_none_or(|other| rank(&row) > rank(other))
        {
            best.insert(key(&row), row);
        }
    }
    best
}
