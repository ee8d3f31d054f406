//! The fields that sledger reads, their names in each command's output, and a record of them.

use std::ops::Range;

use crate::sources::slurm::Kind;
use crate::sources::slurm::values::{self, hostlist, is_absent};
use crate::text::{Text, shorten};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Field {
    JobId, JobIdRaw, ArrayJobId, ArrayTaskId, HetJobId, HetJobOffset, Cluster, Name, User, Account, Partition, Qos,
    State, Submit, Start, End, Elapsed, ElapsedRaw, TimeLimit, TimeLimitRaw, Nodes, Cpus, RequestedCpus, Tasks, NodeList,
    NodeListOrReason, Reason, Tres, RequestedTres, TresPerNode, TresPerJob, RequestedMemory, TotalCpu, CpuTime, CpuTimeRaw,
    MaxRss, UsageTotal, Energy, EnergyRaw, WorkDir, Hostname, NodeState, CpuStates, CpusAllocated, Sockets, Cores, Threads,
    Layout, Load, Memory, ReservedMemory, Features, Gres, GresUsed, OverSubscribe, PreemptMode, IsDefault, ExitCode,
    /// Free text that is not kept.
    Comment,
    /// Anything else.
    Other,
}

use Field::*;

/// Names in lower case without underscores: header names, `-O` names and `%` codes, which keep their case.
const SACCT: &[(Field, &str)] = &[
    (JobId, "jobid"),
    (JobIdRaw, "jobidraw"),
    (Cluster, "cluster"),
    (Name, "jobname"),
    (User, "user"),
    (Account, "account"),
    (Partition, "partition"),
    (Qos, "qos"),
    (State, "state"),
    (Submit, "submit"),
    (Start, "start"),
    (End, "end"),
    (Elapsed, "elapsed"),
    (ElapsedRaw, "elapsedraw"),
    (TimeLimit, "timelimit"),
    (TimeLimitRaw, "timelimitraw"),
    (Nodes, "nnodes allocnodes"),
    (Cpus, "alloccpus ncpus"),
    (RequestedCpus, "reqcpus"),
    (Tasks, "ntasks"),
    (NodeList, "nodelist"),
    (Tres, "alloctres"),
    (RequestedTres, "reqtres"),
    (TresPerJob, "allocgres"),
    (RequestedMemory, "reqmem"),
    (TotalCpu, "totalcpu"),
    (CpuTime, "cputime"),
    (CpuTimeRaw, "cputimeraw"),
    (MaxRss, "maxrss"),
    (UsageTotal, "tresusageintot"),
    (Energy, "consumedenergy"),
    (EnergyRaw, "consumedenergyraw"),
    (WorkDir, "workdir"),
    (ExitCode, "exitcode"),
    (
        Comment,
        "comment admincomment systemcomment submitline constraints extra container stdin stdout stderr",
    ),
];

const SQUEUE: &[(Field, &str)] = &[
    (JobId, "jobid jobarrayid stepid %i %A"),
    (ArrayJobId, "arrayjobid %F"),
    (ArrayTaskId, "arraytaskid %K"),
    (Cluster, "cluster"),
    (Name, "name %j"),
    (User, "user username %u"),
    (Account, "account %a"),
    (Partition, "partition %P"),
    (Qos, "qos %q"),
    (State, "state st statecompact %T %t"),
    (Submit, "submittime %V"),
    (Start, "starttime %S"),
    (End, "endtime %e"),
    (Elapsed, "time timeused %M"),
    (TimeLimit, "timelimit timelimi %l"),
    (Nodes, "nodes numnodes %D"),
    (Cpus, "cpus numcpus %C"),
    (NodeList, "nodelist %N"),
    (NodeListOrReason, "nodelist(reason) reasonlist %R"),
    (Reason, "reason %r"),
    (Tres, "tresalloc"),
    (TresPerNode, "trespernode gres %b"),
    (TresPerJob, "tresperjob"),
    (WorkDir, "workdir %Z"),
    (
        Comment,
        "comment command features feature stdout stderr %k %o %f",
    ),
];

const SINFO: &[(Field, &str)] = &[
    (NodeList, "nodelist %N"),
    (Hostname, "hostnames nodehost %n"),
    (Cluster, "cluster %V"),
    (Partition, "partition partitionname %P %R"),
    (
        NodeState,
        "statecomplete state statelong statecompact %T %t",
    ),
    (Nodes, "nodes %D"),
    (Cpus, "cpus %c"),
    (CpuStates, "cpus(a/i/o/t) cpusstate %C"),
    (Sockets, "sockets %X"),
    (Cores, "cores %Y"),
    (Threads, "threads %Z"),
    (Layout, "s:c:t socketcorethread %z"),
    (Load, "cpuload cpusload %O"),
    (Memory, "memory %m"),
    (Features, "availfeatures features availfe %f"),
    (Gres, "gres %G"),
    (GresUsed, "gresused"),
    (TimeLimit, "timelimit time %l"),
    (OverSubscribe, "oversubscribe oversubs %h"),
    (PreemptMode, "preemptmode %M"),
    (Reason, "reason %E"),
];

fn names(kind: Kind) -> &'static [(Field, &'static str)] {
    match kind {
        Kind::Sacct => SACCT,
        Kind::Squeue => SQUEUE,
        _ => SINFO,
    }
}

impl Field {
    pub fn named(kind: Kind, name: &str) -> Self {
        let name = match name.trim().strip_prefix('%') {
            Some(code) => format!(
                "%{}",
                code.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')
            ),
            None => name
                .trim()
                .split('%')
                .next()
                .unwrap_or_default()
                .to_ascii_lowercase()
                .replace(['_', '-'], ""),
        };
        let find = |name: &str| {
            names(kind)
                .iter()
                .find(|(_, all)| all.split(' ').any(|known| known == name))
        };
        // `-O` takes a width after a colon.
        find(&name)
            .or_else(|| find(name.split(':').next()?))
            .map_or(Other, |(field, _)| *field)
    }

    /// Whether people choose the value, so that it may hold separators and line breaks.
    pub fn is_free_text(self) -> bool {
        matches!(self, Name | WorkDir | Comment | Reason | NodeListOrReason)
    }

    /// Whether a cut value would be a wrong one, and not just a shorter name.
    pub fn is_amount(self) -> bool {
        let names_something = matches!(
            self,
            JobId | JobIdRaw | State | NodeState | Qos | Hostname | ExitCode | Other
        );
        !names_something
            && !self.is_free_text()
            && !matches!(self, OverSubscribe | PreemptMode | Layout)
    }

    /// The known name for which an unknown one is a slip of one letter.
    pub fn meant(kind: Kind, name: &str) -> Option<&'static str> {
        let lower = name.to_ascii_lowercase();
        let is_near =
            |known: &&str| known.len() > 4 && strsim::damerau_levenshtein(&lower, known) == 1;
        // ReqGRES is a field of its own up to Slurm 20.02.
        let is_unknown = Self::named(kind, name) == Other && lower != "reqgres";
        names(kind)
            .iter()
            .flat_map(|(_, all)| all.split(' '))
            .find(is_near)
            .filter(|_| is_unknown)
    }

    /// Whether a cell can be this field. Decides between the ways of reading a row with too many separators.
    pub fn fits(self, cell: &str) -> bool {
        if is_absent(cell) || values::is_no_value(cell) {
            return self != JobId;
        }
        match self {
            JobId | JobIdRaw => values::job_id(cell).is_some(),
            State => values::job_state(cell).is_some(),
            NodeState => values::node_state(cell).is_some(),
            Submit | Start | End => values::time(cell).is_some() || cell == "NONE",
            Elapsed | TimeLimit | TotalCpu | CpuTime => {
                values::is_no_limit(cell) || values::duration(cell).is_some()
            }
            Nodes | Cpus | RequestedCpus | Tasks | Sockets | Cores | Threads | Memory
            | ElapsedRaw | CpuTimeRaw | EnergyRaw | Energy | MaxRss | RequestedMemory
            | CpuStates | Load | Layout | ExitCode | ArrayJobId => {
                cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains([' ', '|', '='])
                    || cell == "*"
            }
            Tres | RequestedTres => values::tres(cell).is_some(),
            Gres | GresUsed | TresPerNode => values::gres(cell).is_some(),
            NodeList | Hostname => hostlist::len(cell).is_ok(),
            NodeListOrReason => {
                (cell.starts_with('(') && cell.ends_with(')')) || hostlist::len(cell).is_ok()
            }
            User | Account | Partition | Qos | Cluster => !cell.contains([' ', '/']),
            WorkDir => cell.starts_with('/'),
            _ => true,
        }
    }
}

/// Which cell holds each field.
#[derive(Clone)]
pub struct Columns {
    pub fields: Vec<Field>,
    position: [usize; Other as usize + 1],
    /// A fingerprint of which fields there are.
    pub form: i64,
}

impl Columns {
    /// Of two columns for one field the first counts, except that squeue heads both of its ids alike.
    pub fn new(mut fields: Vec<Field>) -> Self {
        let mut position = [usize::MAX; Other as usize + 1];
        for (index, field) in fields.iter_mut().enumerate() {
            if *field == JobId && position[JobId as usize] < index {
                *field = JobIdRaw;
            }
            position[*field as usize] = position[*field as usize].min(index);
        }
        let present: Vec<u8> = position
            .iter()
            .map(|&at| u8::from(at != usize::MAX))
            .collect();
        let form = crate::text::fingerprint(present) as i64;
        Self {
            fields,
            position,
            form,
        }
    }

    pub fn named<'a>(kind: Kind, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(
            names
                .into_iter()
                .map(|name| Field::named(kind, name))
                .collect(),
        )
    }

    pub fn position(&self, field: Field) -> Option<usize> {
        Some(self.position[field as usize]).filter(|&position| position != usize::MAX)
    }

    pub fn fit(&self, text: &str, cells: &[Range<usize>]) -> bool {
        let fits = |(field, cell): (&Field, &Range<usize>)| {
            field.fits(text[cell.clone()].trim_matches(' '))
        };
        cells.len() == self.fields.len() && self.fields.iter().zip(cells).all(fits)
    }
}

/// One row of a table, one scontrol record or one JSON object.
pub struct Record<'a> {
    pub columns: &'a Columns,
    pub text: &'a str,
    pub cells: &'a [Range<usize>],
}

impl<'a> Record<'a> {
    pub fn has(&self, field: Field) -> bool {
        self.columns.position(field).is_some()
    }

    /// The cell as it stands; empty if there is no such column.
    #[inline]
    pub fn raw(&self, field: Field) -> &'a str {
        let cell = self.cells.get(self.columns.position[field as usize]);
        cell.and_then(|cell| self.text.get(cell.clone()))
            .unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<&'a str> {
        Some(self.raw(field).trim_ascii()).filter(|cell| !is_absent(cell))
    }

    pub fn text(&self, field: Field) -> Option<Text> {
        // A job may well be called "None".
        let cell = if field == Name {
            Some(self.raw(Name)).filter(|name| !name.is_empty())
        } else {
            self.get(field)
        };
        cell.map(Text::from)
    }

    /// The field's value, or `None` if it is absent. A cell that `parse` refuses is the reason to reject the row.
    #[inline]
    pub fn parse<T>(
        &self,
        field: Field,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(cell) = self.get(field).filter(|cell| !values::is_no_value(cell)) else {
            return Ok(None);
        };
        parse(cell)
            .map(Some)
            .ok_or_else(|| refusal(field, cell, "cannot be read, or is out of range"))
    }

    pub fn hosts(&self, field: Field) -> Result<Option<(&'a str, usize)>, String> {
        let Some(list) = self.get(field) else {
            return Ok(None);
        };
        hostlist::len(list)
            .map(|count| Some((list, count)))
            .map_err(|why| refusal(field, list, why))
    }
}

#[cold]
fn refusal(field: Field, cell: &str, why: &str) -> String {
    format!(
        "{field:?} `{}` {why}; correct the row, or dump it again with `sledger collect`",
        shorten(cell, 40)
    )
}

/// A record put together field by field, from a form that is no table.
#[derive(Default)]
pub struct Pairs {
    fields: Vec<Field>,
    text: String,
    cells: Vec<Range<usize>>,
}

impl Pairs {
    pub fn push(&mut self, field: Field, value: &str) {
        self.fields.push(field);
        self.cells
            .push(self.text.len()..self.text.len() + value.len());
        self.text.push_str(value);
    }

    pub fn with_record<T>(self, use_record: impl FnOnce(&Record) -> T) -> T {
        use_record(&Record {
            columns: &Columns::new(self.fields),
            text: &self.text,
            cells: &self.cells,
        })
    }
}
