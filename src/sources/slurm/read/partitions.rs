//! A record of sinfo, `scontrol show partition` or slurm.conf as a partition.

use super::fields::Field;
use super::reader::{Reader, Stop};
use super::record::Record;
use crate::sources::slurm::values;
use crate::tables::{EXCLUSIVE, Partition};
use crate::text::Text;

/// Reads a record that gives all of one partition's settings.
pub fn read(reader: &mut Reader, record: &Record, name: &str, line: usize) -> Result<(), Stop> {
    let outcome = add_configured(reader, record, name);
    reader.warn_of_odd_fields(record, line);
    reader.settle(outcome, line)
}

fn add_configured(reader: &mut Reader, record: &Record, name: &str) -> Result<(), String> {
    if name.is_empty() {
        return Err("the partition has no name; dump it again".into());
    }
    let mut partition = mentioned(reader, record, name);
    partition.node_list = record.hosts(Field::NodeList)?.map(|(list, _)| list.into());
    if partition.over_subscribe.is_some() {
        partition.exclusive.get_or_insert(false);
    }
    reader.rows.partitions.push(partition);
    Ok(())
}

/// What a record says of a partition that it names.
pub fn mentioned(reader: &Reader, record: &Record, name: &str) -> Partition {
    let in_capitals = |field| {
        record
            .get(field)
            .map(|word| Text::from(word.to_uppercase()))
    };
    let unlimited = record.get(Field::TimeLimit).map(values::is_unlimited);
    let is_default = record
        .get(Field::IsDefault)
        .map(|word| word.eq_ignore_ascii_case("yes"));
    let mut partition = Partition {
        cluster: reader.cluster_of(record),
        partition: name.trim_end_matches('*').into(),
        unlimited,
        is_default: is_default.or(name.ends_with('*').then_some(true)),
        over_subscribe: in_capitals(Field::OverSubscribe),
        preempt_mode: in_capitals(Field::PreemptMode),
        last_seen_time: Some(reader.summary.time),
        written_snapshot: reader.summary.written_time,
        ..Partition::default()
    };
    if unlimited == Some(false) {
        partition.max_time_s = record.optional(Field::TimeLimit, values::limit);
    }
    let has_whole_nodes = matches!(
        in_capitals(Field::Exclusive).as_deref(),
        Some("NODE" | "TOPO")
    );
    if has_whole_nodes || partition.over_subscribe.as_deref() == Some(EXCLUSIVE) {
        partition.over_subscribe = Some(EXCLUSIVE.into());
        partition.exclusive = Some(true);
    }
    partition
}
