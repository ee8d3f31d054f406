//! A record of sacctmgr as an account, a node's event or a reservation.

use super::account_tree::{Accounts, Parent};
use super::fields::{DatabaseList, Field};
use super::reader::Reader;
use super::record::Record;
use crate::sources::slurm::values::{self, hostlist};
use crate::tables::{Account, NodeEvent, ROOT_ACCOUNT, Reservation};
use crate::time::{Time, Written};

pub fn read(reader: &mut Reader, record: &Record) -> Result<(), String> {
    match DatabaseList::of(record.columns) {
        Some(DatabaseList::Events) => event(reader, record),
        Some(DatabaseList::Reservations) => reservation(reader, record),
        _ => association(reader, record),
    }
}

fn association(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let account = record
        .text(Field::Account)
        .ok_or("the row names no account; dump it again with `sledger collect`")?;
    let cluster = reader.cluster_of(record);
    let accounts = &mut reader.accounts;
    if record.get(Field::User).is_some() {
        accounts
            .parents
            .entry((cluster, account))
            .or_insert(Parent::Unknown);
        return Ok(());
    }
    if let Some(id) = record.text(Field::RecordId) {
        accounts
            .names
            .entry((cluster.clone(), id))
            .or_insert_with(|| account.clone());
    }
    let above = accounts.above_in_tree(record.raw(Field::Account), &account);
    let named = record.text(Field::ParentName).or(above).map(Parent::Named);
    let parent = named.or(record.text(Field::ParentId).map(Parent::Numbered));
    // Without a User column, an account's users follow it as rows of the same name.
    let known = accounts
        .parents
        .entry((cluster, account))
        .or_insert(Parent::Unknown);
    if let (Parent::Unknown, Some(parent)) = (&known, parent) {
        *known = parent;
    }
    Ok(())
}

/// Makes the rows of the accounts, once all have been listed.
pub fn finish(reader: &mut Reader) {
    let Accounts { parents, names, .. } = std::mem::take(&mut reader.accounts);
    for ((cluster, account), parent) in parents {
        let parent = match parent {
            Parent::Named(name) => Some(name),
            Parent::Numbered(id) => names.get(&(cluster.clone(), id)).cloned(),
            Parent::Unknown => None,
        };
        let parent = parent.filter(|parent| *parent != account);
        reader.rows.accounts.push(Account {
            cluster,
            account,
            parent,
            snapshot_time: reader.summary.time,
            written_snapshot: reader.summary.written_time,
            path: reader.path.clone(),
            ..Account::default()
        });
    }
    let below_root = || {
        reader
            .rows
            .accounts
            .iter()
            .filter(|row| row.account != ROOT_ACCOUNT)
    };
    if below_root().next().is_some() && below_root().all(|row| row.parent.is_none()) {
        reader.warn("sacctmgr's rows name no parent, so the account tree is unknown; run `sacctmgr -P show assoc format=Cluster,Account,User,ParentName`");
    }
}

struct Period {
    start_time: Time,
    end_time: Option<Time>,
    written_start: Option<i64>,
    written_end: Option<i64>,
}

fn period(reader: &Reader, record: &Record) -> Result<Period, String> {
    let start = reader.essential_time(record, Field::Start)?;
    let end = reader.essential_time(record, Field::End)?;
    let instant = |time: Option<Written>| time?.earlier_reading(&reader.options.zone);
    Ok(Period {
        start_time: instant(start)
            .ok_or("the row has no TimeStart; dump it again with `sledger collect`")?,
        end_time: instant(end),
        written_start: start.and_then(Written::local_seconds),
        written_end: end.and_then(Written::local_seconds),
    })
}

fn event(reader: &mut Reader, record: &Record) -> Result<(), String> {
    // A row without a node records the cluster's size.
    let Some((list, _)) = record.hosts(Field::NodeList)? else {
        return Ok(());
    };
    let Period {
        start_time,
        end_time,
        written_start,
        written_end,
    } = period(reader, record)?;
    for node in hostlist::expand(list).unwrap_or_default() {
        let event = NodeEvent {
            cluster: reader.cluster_of(record),
            node,
            start_time,
            end_time,
            state: record.text(Field::EventState),
            reason: record.text(Field::Reason),
            snapshot_time: reader.summary.time,
            written_start,
            written_end,
            path: reader.path.clone(),
            ..NodeEvent::default()
        };
        reader.rows.node_events.push(event);
    }
    Ok(())
}

fn reservation(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let Period {
        start_time,
        end_time,
        written_start,
        written_end,
    } = period(reader, record)?;
    let seconds = |cell: &str| {
        cell.parse::<f64>()
            .ok()
            .filter(|seconds| seconds.is_finite())
    };
    let reservation = Reservation {
        cluster: reader.cluster_of(record),
        reservation: record
            .text(Field::Name)
            .ok_or("the reservation has no name; dump it again with `sledger collect`")?,
        start_time,
        end_time,
        flags: record.text(Field::Flags),
        node_list: record
            .hosts_unless_odd(Field::NodeList)?
            .map(|(list, _)| list.into()),
        cpus: record
            .optional(Field::Tres, values::tres)
            .and_then(|tres| tres.cpus),
        unused_s: record.optional(Field::UnusedWall, seconds),
        snapshot_time: reader.summary.time,
        written_start,
        written_end,
        path: reader.path.clone(),
        ..Reservation::default()
    };
    reader.rows.reservations.push(reservation);
    Ok(())
}
