//! The formats without a header that gqueue, node_usage.awk and the hardware tables made Slurm print.

use std::ops::Range;

use super::fields::{Columns, Field};
use super::header::{Layout, Table};
use super::lines::{Line, Lines};
use super::record::{Pairs, Record};
use super::{Reader, Stop, aligned, blanks, delimited};
use crate::sources::slurm::{Kind, values};
use crate::tables::Node;
use crate::text::lenient_utf8;

const GQUEUE: &str = "%A %T %C %D %j %l %M %P %R %S %Z";
const HARDWARE: &str = "%n %P %X %Y %Z %m %f %G";
const NODE_USAGE: &str = "%n %G %O %e %a %C %T";
const GRES: &str = "NodeList Gres GresUsed StateLong";
/// Starts each job's line in node_usage.awk's input.
pub const JOB_MARK: &str = "G> ";

pub enum Form {
    Gqueue,
    Table(Box<Table>),
    /// A host name, a tab and a processor model on each line.
    Processors,
}

pub fn detect(line: &str) -> Option<Form> {
    let table = |format, layout| {
        Box::new(Table::without_header(
            Kind::Sinfo,
            fixed_columns(Kind::Sinfo, format),
            layout,
        ))
    };
    let by_words = |format| table(format, Layout::Aligned(aligned::Alignment::Words));
    let words = blanks::words(line);
    let bars = delimited::cells(line, "|");
    let has = |at: usize, part: &str| {
        words
            .get(at)
            .is_some_and(|word| line[word.clone()].contains(part))
    };
    if gqueue_cells(line).is_some() {
        Some(Form::Gqueue)
    } else if fixed_columns(Kind::Sinfo, HARDWARE).fit(line, &bars) && !bars[2].is_empty() {
        Some(Form::Table(table(
            HARDWARE,
            Layout::Delimited {
                separator: "|".into(),
                trailing: false,
            },
        )))
    } else if line.starts_with(JOB_MARK)
        || (has(5, "/") && by_words(NODE_USAGE).columns.fit(line, &words))
    {
        Some(Form::Table(by_words(NODE_USAGE)))
    } else if has(2, ":") && by_words(GRES).columns.fit(line, &words) {
        Some(Form::Table(by_words(GRES)))
    } else {
        let makers = [
            "intel", "amd", "xeon", "epyc", "opteron", "arm", "power", "ampere", "grace",
            "neoverse", "a64fx", "cpu",
        ];
        let (_, model) = processor(line)?;
        makers
            .iter()
            .any(|maker| model.to_lowercase().contains(maker))
            .then_some(Form::Processors)
    }
}

pub fn read(reader: &mut Reader, lines: &mut Lines, form: Form) -> Result<(), Stop> {
    reader.summary.kind = match form {
        Form::Table(table) => return reader.table(lines, *table),
        Form::Gqueue => Kind::Squeue,
        Form::Processors => Kind::Processors,
    };
    let (columns, mut line) = (fixed_columns(Kind::Squeue, GQUEUE), Line::default());
    while reader.next_line(lines, &mut line)? {
        let mut text = lenient_utf8(&line.bytes).trim().to_owned();
        if reader.is_note(&text) {
            continue;
        }
        if reader.summary.kind == Kind::Processors {
            let outcome = processor(&text).map(|(host, model)| {
                reader.rows.nodes.push(Node {
                    cpu_model: Some(model.into()),
                    ..super::nodes::named(reader, None, host)
                });
            });
            reader.settle(
                outcome.ok_or_else(|| "expected a host name, a tab and a processor model".into()),
                line.number,
            )?;
            continue;
        }
        if gqueue_cells(&text).is_none()
            && let Some(next) = lines
                .peek(0)?
                .map(|next| lenient_utf8(&next.bytes))
                .filter(|next| gqueue_cells(next).is_none())
            && gqueue_cells(&format!("{text}\n{next}")).is_some()
        {
            text = format!("{text}\n{next}");
            lines.skip(1);
        }
        match gqueue_cells(&text) {
            Some(cells) => reader.record(
                Kind::Squeue,
                &Record::new(&columns, &text, &cells),
                line.number,
            )?,
            None => {
                let reason =
                    format!("the row does not have gqueue's format, `{GQUEUE}`; dump it again");
                reader.reject_unless_after_rows(&line, lines, &reason, |_| false)?;
            }
        }
    }
    Ok(())
}

fn fixed_columns(kind: Kind, format: &str) -> Columns {
    Columns::named(kind, format.split(' '))
}

fn processor(line: &str) -> Option<(&str, &str)> {
    let (host, model) = line.trim().split_once('\t')?;
    (values::hostlist::len(host.trim()) == Ok(1) && !model.trim().contains('\t'))
        .then(|| (host.trim(), model.trim()))
}

/// Name, reason and directory can hold spaces, so the cells are found from the typed ones between them.
fn gqueue_cells(line: &str) -> Option<Vec<Range<usize>>> {
    let words = blanks::words(line);
    let is = |at: usize, field: Field| {
        words
            .get(at)
            .is_some_and(|word| field.fits(&line[word.clone()]))
    };
    if !(is(0, Field::JobId) && is(1, Field::State) && is(2, Field::Cpus) && is(3, Field::Nodes)) {
        return None;
    }
    (4..words.len())
        .filter(|&at| is(at, Field::TimeLimit) && is(at + 1, Field::Elapsed))
        .find_map(|limit| {
            let start = (limit + 3..words.len())
                .find(|&at| is(at, Field::Start) && is(at + 1, Field::WorkDir))?;
            let between = |before: usize, after: usize| {
                (words[before].end + 1).min(words[after].start - 1)..words[after].start - 1
            };
            let (name, place) = (between(3, limit), between(limit + 2, start));
            let tail = [
                place.clone(),
                words[start].clone(),
                words[start + 1].start..line.len(),
            ];
            Field::NodeListOrReason
                .fits(&line[place])
                .then(|| [&words[..4], &[name], &words[limit..limit + 3], &tail].concat())
        })
}

/// A line of `squeue -h -o "G> %N %P [%t] %b %q %C"`.
pub fn node_usage_job(reader: &mut Reader, line: &str, number: usize) -> Result<(), Stop> {
    let words: Vec<&str> = line.split_whitespace().skip(1).collect();
    let fields = [
        Field::NodeList,
        Field::Partition,
        Field::State,
        Field::TresPerNode,
        Field::Qos,
        Field::Cpus,
    ];
    // A job that waits has no nodes.
    let Some(fields) = fields
        .len()
        .checked_sub(words.len())
        .filter(|&absent| absent <= 1)
        .map(|absent| &fields[absent..])
    else {
        return reader.reject(
            number,
            "the row does not have the format `G> %N %P [%t] %b %q %C`; dump it again",
        );
    };
    let mut pairs = Pairs::default();
    for (&field, word) in fields.iter().zip(words) {
        pairs.push(
            field,
            if field == Field::State {
                word.trim_matches(['[', ']'])
            } else {
                word
            },
        );
    }
    pairs.with_record(|record| reader.record(Kind::Squeue, record, number))
}
