//! The record of a node or a partition, whether scontrol printed it or slurm.conf holds it.

use super::key_pairs::Values;
use super::reader::{Reader, Stop};
use super::{key_pairs, partitions};
use crate::sources::slurm::dump::Kind;
use crate::sources::slurm::{names, values};

pub fn node(reader: &mut Reader, mut values: Values, line: usize) -> Result<(), Stop> {
    add_defaults(
        &mut values,
        &[
            ("gres", "(null)"),
            ("memspeclimit", "0"),
            ("corespeccount", "0"),
        ],
    );
    key_pairs::fields(&values, names::NODE_KEYS)
        .with_record(|record| reader.record(Kind::Sinfo, record, line))
}

pub fn partition(reader: &mut Reader, mut values: Values, line: usize) -> Result<(), Stop> {
    respell(&mut values);
    add_defaults(
        &mut values,
        &[("maxtime", "UNLIMITED"), ("oversubscribe", "NO")],
    );
    let name = values.get("partitionname").map_or("", String::as_str);
    key_pairs::fields(&values, names::PARTITION_KEYS)
        .with_record(|record| partitions::read(reader, record, name, line))
}

/// Slurm's own, for keys that it leaves out.
fn add_defaults(values: &mut Values, defaults: &[(&str, &str)]) {
    for &(key, value) in defaults {
        values.entry(key.into()).or_insert_with(|| value.into());
    }
}

/// Gives each setting one key, so that a line's own value beats a default in another spelling.
pub fn respell(values: &mut Values) {
    let count = |key: &str| values.get(key).and_then(|value| values::count(value));
    if let Some(each) = count("socketsperboard") {
        let sockets = each * count("boards").unwrap_or(1);
        values.insert("sockets".into(), sockets.to_string());
    }
    for (other, usual) in [
        ("procs", "cpus"),
        ("feature", "features"),
        ("shared", "oversubscribe"),
    ] {
        if let Some(value) = values.remove(other) {
            values.entry(usual.into()).or_insert(value);
        }
    }
    if values
        .get("exclusivetopo")
        .is_some_and(|word| word.eq_ignore_ascii_case("yes"))
    {
        values.insert("exclusive".into(), "TOPO".into());
    }
}
