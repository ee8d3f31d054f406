//! Finds a table's command, columns and layout from its header.

use super::fields::{Columns, Field};
use super::layout::{Alignment, Layout, Table};
use super::lines::Lines;
use super::{fields, vocabulary};
use crate::sources::slurm::dump::Kind;
use crate::text::shorten;

/// `squeue -o %all` prints about a tenth of this.
const LONGEST_HEADER: usize = 8192;

pub enum Heading {
    Table(Box<Table>),
    /// Some of its names are Slurm's, and too many are not. This is the reason to refuse it.
    Lookalike(String),
}

/// One way to cut a line into names.
struct Cut {
    names: Vec<String>,
    layout: Layout,
}

/// One cut, taken for the header of one command.
struct Reading {
    cut: Cut,
    kind: Kind,
    columns: Columns,
}

pub fn usable(kind: Kind, columns: &Columns) -> bool {
    match kind {
        Kind::Sacctmgr => fields::DatabaseList::of(columns).is_some(),
        Kind::Sinfo => {
            columns.has(Field::NodeList)
                || columns.has(Field::Hostname)
                || columns.has(Field::Partition)
        }
        _ => columns.has(Field::JobId) || columns.has(Field::JobIdRaw),
    }
}

/// What `line` heads, if it is a header.
pub fn detect(line: &str, next: &str) -> Option<Heading> {
    if line.len() > LONGEST_HEADER {
        return None;
    }
    let is_in_capitals = !line.contains(|c: char| c.is_ascii_lowercase());
    let readings = cuts(line, next)
        .into_iter()
        .filter_map(|cut| Reading::best(cut, is_in_capitals));
    // Of equal readings, this takes the first.
    let reading = readings
        .rev()
        .max_by_key(|reading| known_count(&reading.columns))?;
    reading.judge(line, is_in_capitals)
}

/// The table that `line` heads, where dumps were appended to one file.
pub fn following(line: &str, lines: &mut Lines) -> std::io::Result<Option<Table>> {
    let next = lines.peek_text(0)?.unwrap_or_default();
    Ok(match detect(line, &next) {
        Some(Heading::Table(table)) => Some(*table),
        _ => None,
    })
}

/// The likelier ones come first.
fn cuts(line: &str, next: &str) -> Vec<Cut> {
    let unquoted = line.replace('"', "");
    let alignment = Alignment::new(line, next);
    let is_ruled = matches!(alignment, Alignment::Ruled(_));
    let has_padding_tabs = ["\t\t", " \t", "\t "]
        .iter()
        .any(|blanks| line.trim_end().contains(blanks));
    let aligned = Cut {
        names: alignment.names(line),
        layout: Layout::Aligned(alignment),
    };

    let mut separators = vec![first_separator(&unquoted).to_owned()];
    for sign in unquoted.matches(|c: char| !c.is_ascii_alphanumeric()) {
        if !separators.iter().any(|known| known == sign) {
            separators.push(sign.to_owned());
        }
    }
    let is_padding = |separator: &str| {
        separator.trim().is_empty() && (separator != "\t" || is_ruled || has_padding_tabs)
    };
    separators.retain(|separator| !is_padding(separator));

    let mut cuts: Vec<Cut> = separators
        .into_iter()
        .map(|separator| Cut::at(separator, &unquoted))
        .collect();
    cuts.push(aligned);
    cuts
}

/// What stands between the first two names, which can be several characters.
fn first_separator(line: &str) -> &str {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_()/:".contains(c);
    let rest = line.trim_start().trim_start_matches(is_of_name);
    let separator = rest[..rest.find(is_of_name).unwrap_or(rest.len())].trim_matches([' ', '+']);
    // An empty name makes the separator appear twice.
    if separator == "||" && line.replace("||", "").contains('|') {
        "|"
    } else {
        separator
    }
}

impl Cut {
    fn at(separator: String, line: &str) -> Self {
        let mut names: Vec<String> = line
            .split(&separator)
            .map(|name| name.trim().to_owned())
            .collect();
        let trailing = names.pop_if(|last| last.is_empty()).is_some();
        Self {
            names,
            layout: Layout::Delimited {
                separator,
                trailing,
            },
        }
    }

    fn is_aligned(&self) -> bool {
        matches!(self.layout, Layout::Aligned(_))
    }

    /// The names that the command never prints.
    fn foreign_names(&self, kind: Kind) -> Vec<&str> {
        let is_printed = |name: &str| {
            Field::named(kind, name) != Field::Other
                || vocabulary::is_of(kind, name)
                || (self.is_aligned() && vocabulary::begins_one_of(kind, name))
        };
        let words = self
            .names
            .iter()
            .map(|name| name.trim_matches(['[', ']', '|']));
        words
            .filter(|name| !name.is_empty() && !is_printed(name))
            .collect()
    }
}

impl Reading {
    fn best(cut: Cut, is_in_capitals: bool) -> Option<Self> {
        let is_value = |name: &String| name.starts_with(|c: char| c.is_ascii_digit());
        if cut.names.len() < 2 || cut.names.iter().any(is_value) {
            return None;
        }
        let could_be = |kind: Kind| match kind {
            Kind::Sacct => true,
            Kind::Sacctmgr => !is_in_capitals && cut.foreign_names(kind).is_empty(),
            _ => is_in_capitals || !cut.is_aligned(),
        };
        // sacct's headers are in mixed case and squeue's in capitals, which settles a tie.
        let rank = |(kind, columns): &(Kind, Columns)| {
            let has_its_case = (*kind == Kind::Sacct) != is_in_capitals;
            (*kind != Kind::Sinfo, known_count(columns), has_its_case)
        };
        let (kind, columns) = [Kind::Sacct, Kind::Squeue, Kind::Sinfo, Kind::Sacctmgr]
            .into_iter()
            .map(|kind| {
                (
                    kind,
                    Columns::named(kind, cut.names.iter().map(String::as_str)),
                )
            })
            .filter(|(kind, columns)| {
                usable(*kind, columns) && known_count(columns) >= 2 && could_be(*kind)
            })
            .max_by_key(rank)?;
        Some(Self { cut, kind, columns })
    }

    /// `None` for a sentence that mentions some of sacct's fields.
    fn judge(self, line: &str, is_in_capitals: bool) -> Option<Heading> {
        let Self { cut, kind, columns } = self;
        let foreign = cut.foreign_names(kind);
        let listed = shorten(&foreign.join(", "), 80).to_string();
        let command = kind.name();
        let is_doubtful = if kind == Kind::Sacct {
            foreign.len() * 3 >= cut.names.len()
        } else {
            !foreign.is_empty()
        };

        if kind == Kind::Sacct
            && is_doubtful
            && matches!(cut.layout, Layout::Aligned(Alignment::Words))
        {
            return None;
        }
        // A wrong snapshot does harm: it says what was not there.
        let has_many = foreign.len() >= 2 && foreign.len() * 4 >= cut.names.len();
        if kind != Kind::Sacct && is_doubtful && (has_many || !is_in_capitals) {
            return Some(Heading::Lookalike(format!(
                "this is no output of sacct, squeue or sinfo: {command} has no column {listed}; \
                 if the columns mean what Slurm's do, name them in `sacct_columns`, `squeue_columns` or `sinfo_columns`"
            )));
        }
        let warning = format!(
            "{command} has no column {listed}, so the table may not be Slurm's; check that its other columns mean what Slurm's do"
        );
        Some(Heading::Table(Box::new(Table {
            kind,
            columns,
            layout: cut.layout,
            header: line.to_owned(),
            warning: is_doubtful.then_some(warning),
        })))
    }
}

fn known_count(columns: &Columns) -> usize {
    columns
        .fields
        .iter()
        .filter(|&&field| field != Field::Other)
        .count()
}
