//! The formats without a header that gqueue, node_usage.awk and the hardware tables made Slurm print.

use std::ops::Range;

use super::fields::{Columns, Field};
use super::layout::{Alignment, Layout, Table};
use super::lines::{Line, Lines};
use super::node_usage::JOB_MARK;
use super::reader::{Reader, Stop};
use super::record::Record;
use super::{blanks, nodes, separators, tables};
use crate::sources::slurm::dump::Kind;
use crate::sources::slurm::values;

const GQUEUE: &str = "%A %T %C %D %j %l %M %P %R %S %Z";
const HARDWARE: &str = "%n %P %X %Y %Z %m %f %G";
const NODE_USAGE: &str = "%n %G %O %e %a %C %T";
const GRES: &str = "NodeList Gres GresUsed StateLong";

const PROCESSOR_WORDS: &[&str] = &[
    "intel", "amd", "xeon", "epyc", "opteron", "arm", "power", "ampere", "grace", "neoverse",
    "a64fx", "cpu",
];

pub enum Form {
    Gqueue,
    Table(Box<Table>),
    /// A host name, a tab and a processor model on each line.
    Processors,
}

pub fn detect(line: &str) -> Option<Form> {
    if gqueue_cells(line).is_some() {
        return Some(Form::Gqueue);
    }
    if let Some(table) = hardware_table(line).or_else(|| table_of_words(line)) {
        return Some(Form::Table(Box::new(table)));
    }
    let model = processor(line)?.1.to_lowercase();
    let is_processor = PROCESSOR_WORDS.iter().any(|word| model.contains(word));
    is_processor.then_some(Form::Processors)
}

fn hardware_table(line: &str) -> Option<Table> {
    let columns = fixed_columns(Kind::Sinfo, HARDWARE);
    let cells = separators::cells(line, "|");
    if !columns.fit(line, &cells) || cells[2].is_empty() {
        return None;
    }
    let layout = Layout::Delimited {
        separator: "|".into(),
        trailing: false,
    };
    Some(Table::without_header(Kind::Sinfo, columns, layout))
}

fn table_of_words(line: &str) -> Option<Table> {
    let words = blanks::words(line);
    let word_has = |at: usize, sign: char| {
        words
            .get(at)
            .is_some_and(|word| line[word.clone()].contains(sign))
    };
    let fits = |format| fixed_columns(Kind::Sinfo, format).fit(line, &words);
    let format = if line.starts_with(JOB_MARK) || (word_has(5, '/') && fits(NODE_USAGE)) {
        NODE_USAGE
    } else if word_has(2, ':') && fits(GRES) {
        GRES
    } else {
        return None;
    };
    let columns = fixed_columns(Kind::Sinfo, format);
    Some(Table::without_header(
        Kind::Sinfo,
        columns,
        Layout::Aligned(Alignment::Words),
    ))
}

pub fn read(reader: &mut Reader, lines: &mut Lines, form: Form) -> Result<(), Stop> {
    match form {
        Form::Table(table) => tables::read(reader, lines, *table),
        Form::Gqueue => read_gqueue(reader, lines),
        Form::Processors => read_processors(reader, lines),
    }
}

fn read_processors(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    reader.summary.kind = Kind::Processors;
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        let text = line.text();
        if reader.is_note(&text) {
            continue;
        }
        let Some((host, model)) = processor(&text) else {
            reader.reject(
                line.number,
                "expected a host name, a tab and a processor model",
            )?;
            continue;
        };
        let mut node = nodes::named(reader, None, host);
        node.cpu_model = Some(model.into());
        reader.rows.nodes.push(node);
        reader.settle(Ok(()), line.number)?;
    }
    Ok(())
}

fn read_gqueue(reader: &mut Reader, lines: &mut Lines) -> Result<(), Stop> {
    reader.summary.kind = Kind::Squeue;
    let columns = fixed_columns(Kind::Squeue, GQUEUE);
    let mut line = Line::default();
    while reader.next_line(lines, &mut line)? {
        if reader.is_note(&line.text()) {
            continue;
        }
        let text = whole_gqueue_row(line.text().trim(), lines)?;
        let Some(cells) = gqueue_cells(&text) else {
            let reason =
                format!("the row does not have gqueue's format, `{GQUEUE}`; dump it again");
            reader.reject_unless_after_rows(&line, lines, &reason, |_| false)?;
            continue;
        };
        reader.record(
            Kind::Squeue,
            &Record::new(&columns, &text, &cells),
            line.number,
        )?;
    }
    Ok(())
}

/// With the line below, if a line break in the job's name has cut the row.
fn whole_gqueue_row(text: &str, lines: &mut Lines) -> Result<String, Stop> {
    if gqueue_cells(text).is_none()
        && let Some(next) = lines.peek_text(0)?
    {
        let joined = format!("{text}\n{next}");
        if gqueue_cells(&next).is_none() && gqueue_cells(&joined).is_some() {
            lines.skip(1);
            return Ok(joined);
        }
    }
    Ok(text.to_owned())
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
            let name = between(3, limit);
            let place = between(limit + 2, start);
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
