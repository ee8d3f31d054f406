//! The lines for jobs that stand between the nodes in node_usage.awk's input.

use super::fields::Field;
use super::reader::{Reader, Stop};
use super::record::Pairs;
use crate::sources::slurm::dump::Kind;

/// Starts each job's line in node_usage.awk's input.
pub const JOB_MARK: &str = "G> ";

/// A line of `squeue -h -o "G> %N %P [%t] %b %q %C"`.
pub fn read_job(reader: &mut Reader, line: &str, number: usize) -> Result<(), Stop> {
    const FIELDS: [Field; 6] = [
        Field::NodeList,
        Field::Partition,
        Field::State,
        Field::TresPerNode,
        Field::Qos,
        Field::Cpus,
    ];
    let words: Vec<&str> = line.split_whitespace().skip(1).collect();
    let fields = match words.len() {
        6 => &FIELDS[..],
        // A job that waits has no nodes.
        5 => &FIELDS[1..],
        _ => {
            return reader.reject(
                number,
                "the row does not have the format `G> %N %P [%t] %b %q %C`; dump it again",
            );
        }
    };
    let mut pairs = Pairs::default();
    for (&field, word) in fields.iter().zip(words) {
        match field {
            Field::State => pairs.push(field, word.trim_matches(['[', ']'])),
            _ => pairs.push(field, word),
        }
    }
    pairs.with_record(|record| reader.record(Kind::Squeue, record, number))
}
