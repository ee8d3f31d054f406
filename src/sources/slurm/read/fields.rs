//! Finding a field by its name, and telling which cells can be its values.

use std::ops::Range;

use crate::sources::slurm::dump::Kind;
pub use crate::sources::slurm::names::Field;
use crate::sources::slurm::names::Field::*;
use crate::sources::slurm::names::{self, Names};
use crate::sources::slurm::values::{self, hostlist, is_absent};

const FIELD_COUNT: usize = Other as usize + 1;

fn names_of(kind: Kind) -> Names {
    match kind {
        Kind::Sacct => names::SACCT,
        Kind::Squeue => names::SQUEUE,
        Kind::Sacctmgr => names::SACCTMGR,
        _ => names::SINFO,
    }
}

/// In lower case, and without what may stand between a name's words.
pub fn plain_name(name: &str) -> String {
    plain_letters(name).collect()
}

fn plain_letters(name: &str) -> impl Iterator<Item = char> {
    let letters = name.chars().filter(|c| !matches!(c, '_' | '-' | ' '));
    letters.map(|c| c.to_ascii_lowercase())
}

impl Field {
    /// `name` is a header, a `%` code, or a field's name with or without a width.
    pub fn named(kind: Kind, name: &str) -> Self {
        let name = name.trim();
        if let Some(code) = name.strip_prefix('%') {
            let code = code.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            return Self::find(kind, |known| known.strip_prefix('%') == Some(code))
                .unwrap_or(Other);
        }
        let called =
            |name: &str| Self::find(kind, |known| plain_letters(known).eq(plain_letters(name)));
        // sacct takes a width after a percent sign, and `-O` after a colon.
        let name = name.split('%').next().unwrap_or(name);
        called(name)
            .or_else(|| called(name.split(':').next()?))
            .unwrap_or(Other)
    }

    fn find(kind: Kind, is_meant: impl Fn(&str) -> bool) -> Option<Self> {
        let has_spelling = |(_, spellings): &&(Self, &str)| spellings.split(' ').any(&is_meant);
        names_of(kind)
            .iter()
            .find(has_spelling)
            .map(|(field, _)| *field)
    }

    pub fn spellings(kind: Kind) -> impl Iterator<Item = &'static str> {
        names_of(kind)
            .iter()
            .flat_map(|(_, spellings)| spellings.split(' '))
    }

    /// What Slurm calls the field, for messages.
    pub fn slurm_name(self) -> &'static str {
        let all = [
            names::SACCT,
            names::SINFO,
            names::SCONTROL_JOB,
            names::SQUEUE,
            names::NODE_KEYS,
            names::PARTITION_KEYS,
            names::SACCTMGR,
        ];
        let spellings = all.into_iter().flatten().find(|(field, _)| *field == self);
        spellings
            .and_then(|(_, spellings)| spellings.split(' ').next())
            .unwrap_or("a field")
    }

    /// Whether the value can be several names, joined by commas.
    pub fn is_list(self) -> bool {
        matches!(
            self,
            NodeList
                | Hostname
                | Partition
                | Features
                | Flags
                | Gres
                | GresUsed
                | AllocatedGres
                | RequestedGres
                | TresPerJob
                | TresPerNode
                | TresPerTask
        )
    }

    /// Whether the value says whose a row is, or where it belongs.
    pub fn is_label(self) -> bool {
        matches!(self, User | Account | Partition | Cluster | ParentName)
    }

    /// Whether a row without this value would say something wrong, and not just less.
    pub fn is_essential(self) -> bool {
        matches!(
            self,
            JobId
                | JobIdRaw
                | State
                | Start
                | End
                | Elapsed
                | ElapsedRaw
                | Cpus
                | User
                | Account
                | Cluster
                | Hostname
        )
    }

    /// Whether a cell can be this field. This decides between the ways of reading an unclear row.
    pub fn fits(self, cell: &str) -> bool {
        if is_absent(cell) || values::is_no_value(cell) {
            return self != JobId;
        }
        match self {
            JobId | JobIdRaw => values::job_id(cell).is_some(),
            State => values::job_state(cell).is_some(),
            NodeState => values::node_state(cell).is_some(),
            Submit | Eligible | Start | End => values::is_time(cell) || cell == "NONE",
            Elapsed | TimeLimit | TotalCpu | CpuTime | Planned => {
                values::is_no_limit(cell) || values::duration(cell).is_some()
            }
            ExitCode | DerivedExitCode => values::exit_status(cell).is_some(),
            CpuStates | Layout => is_number_like(cell) || cell.starts_with('*'),
            _ if self.is_number() => {
                is_number_like(cell) && !cell.contains([':', '/']) || cell == "*"
            }
            Tres | RequestedTres | UsageTotal | UsageMean | UsageMax => values::is_tres_list(cell),
            AllocatedGres | RequestedGres => !cell.contains("cpu=") && values::gres(cell).is_some(),
            Gres | GresUsed | TresPerNode => values::gres(cell).is_some(),
            NodeList | Hostname => hostlist::len(cell).is_ok(),
            NodeListOrReason => {
                (cell.starts_with('(') && cell.ends_with(')')) || hostlist::len(cell).is_ok()
            }
            User | Account | Partition | Qos | Cluster => !cell.contains([' ', '/']),
            WorkDir => cell.starts_with('/'),
            Constraints => {
                !cell.contains([' ', '/'])
                    && !cell.contains("||")
                    && !cell.starts_with('|')
                    && !cell.ends_with('|')
            }
            _ => true,
        }
    }
}

fn is_number_like(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains([' ', '|', '='])
}

/// Which cell holds each field.
#[derive(Clone)]
pub struct Columns {
    pub fields: Vec<Field>,
    position: [usize; FIELD_COUNT],
    /// A fingerprint of which fields there are.
    pub form: i64,
}

impl Columns {
    /// Of two columns for one field the first counts, except that squeue heads both of its ids alike.
    pub fn new(mut fields: Vec<Field>) -> Self {
        let mut position = [usize::MAX; FIELD_COUNT];
        for (index, field) in fields.iter_mut().enumerate() {
            if *field == JobId && position[JobId as usize] < index {
                *field = JobIdRaw;
            }
            position[*field as usize] = position[*field as usize].min(index);
        }
        let present = position.map(|at| u8::from(at != usize::MAX));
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

    #[inline]
    pub fn position(&self, field: Field) -> Option<usize> {
        Some(self.position[field as usize]).filter(|&position| position != usize::MAX)
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.position(field).is_some()
    }

    pub fn fit(&self, text: &str, cells: &[Range<usize>]) -> bool {
        let fits = |(field, cell): (&Field, &Range<usize>)| {
            field.fits(text[cell.clone()].trim_matches(' '))
        };
        cells.len() == self.fields.len() && self.fields.iter().zip(cells).all(fits)
    }
}

/// Which of its lists sacctmgr has printed.
#[derive(Clone, Copy)]
pub enum DatabaseList {
    Associations,
    Events,
    Reservations,
}

impl DatabaseList {
    pub fn of(columns: &Columns) -> Option<Self> {
        let has = |field| columns.has(field);
        if has(Field::Start) && has(Field::Name) {
            Some(Self::Reservations)
        } else if has(Field::Start) && has(Field::NodeList) {
            Some(Self::Events)
        } else if has(Field::Account)
            && !has(Field::Start)
            && !has(Field::End)
            && !has(Field::EventState)
        {
            Some(Self::Associations)
        } else {
            None
        }
    }
}
