//! Tables without a header: those whose columns the user declared, and Open XDMoD's log.

use std::ops::Range;

use super::fields::Columns;
use super::layout::{Alignment, Layout, Table};
use super::mend::{Vanished, mend};
use super::{blanks, header, separators, vocabulary};
use crate::sources::slurm::dump::Kind;

/// What Open XDMoD has asked sacct for over the years: the fields before and after `account … reqmem`.
const XDMOD_FORMS: [[&str; 2]; 4] = [
    ["partition,qos", "reqtres,alloctres"],
    ["partition", "reqgres,reqtres,alloctres"],
    ["partition", "reqgres,reqtres"],
    ["partition", "reqtres,alloctres"],
];
const XDMOD_FIELDS: &str = "account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,nnodes,ncpus,reqcpus,reqmem";
const FEWEST_XDMOD_BARS: usize = 24;

/// How well a line must fit.
#[derive(Clone, Copy)]
enum Fit {
    Exact,
    /// Some cell may hold the separator.
    Mended,
}

type Format = (Kind, Columns);

pub fn check_columns(kind: Kind, list: &str) -> Result<(), String> {
    let command = kind.name();
    for name in names(list) {
        if let Some(meant) = vocabulary::meant(kind, name) {
            return Err(format!(
                "`{command}_columns` has `{name}`, which is not known\nhelp: write `{meant}`, or `skip` for a column to pass over"
            ));
        }
    }
    if header::usable(kind, &Columns::named(kind, names(list))) {
        return Ok(());
    }
    let needed = if kind == Kind::Sinfo {
        "NodeList, NodeHost or Partition"
    } else {
        "JobID"
    };
    Err(format!(
        "`{command}_columns` must list the dump's fields, joined by commas, with {needed} among them"
    ))
}

/// Field names, or a `-o` format of `%` codes.
fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '|', ' ']).filter(|name| !name.is_empty())
}

/// The first list of columns that `line` fits, with whichever separator.
pub fn detect(line: &str, declared: &[(Kind, String)]) -> Option<Table> {
    let declared: Vec<Format> = declared
        .iter()
        .map(|(kind, list)| (*kind, Columns::named(*kind, names(list))))
        .collect();
    let (usual, unusual) = separators(line);
    delimited_table(line, &declared, &usual)
        .or_else(|| xdmod_table(line))
        .or_else(|| table_of_words(line, &declared))
        .or_else(|| delimited_table(line, &declared, &unusual))
}

/// The signs in the line that people choose as separators, and then those that values hold too.
fn separators(line: &str) -> (Vec<String>, Vec<String>) {
    let after_bar = line.chars().skip_while(|&c| c != '|');
    let bar_and_sign: String = after_bar
        .take_while(char::is_ascii_punctuation)
        .take(2)
        .collect();
    let mut signs: Vec<char> = line
        .chars()
        .filter(|&c| !c.is_alphanumeric() && c != ' ')
        .collect();
    signs.sort_unstable();
    signs.dedup();
    let (in_values, rare): (Vec<char>, Vec<char>) =
        signs.into_iter().partition(char::is_ascii_punctuation);

    let mut usual = vec!["\x1f".to_owned(), "|".to_owned(), bar_and_sign];
    usual.extend(rare.iter().map(char::to_string));
    usual.extend([";".to_owned(), ",".to_owned()]);
    usual.retain(|separator| !separator.is_empty() && line.contains(separator));
    (usual, in_values.iter().map(char::to_string).collect())
}

fn xdmod_table(line: &str) -> Option<Table> {
    if line.matches('|').count() < FEWEST_XDMOD_BARS {
        return None;
    }
    let formats = XDMOD_FORMS.map(|[before, after]| {
        let list = format!(
            "jobid,jobidraw,cluster,{before},{XDMOD_FIELDS},{after},timelimit,nodelist,jobname"
        );
        (Kind::Sacct, Columns::named(Kind::Sacct, names(&list)))
    });
    delimited_table(line, &formats, &["|".to_owned()])
}

fn delimited_table(line: &str, formats: &[Format], separators: &[String]) -> Option<Table> {
    for separator in separators {
        for fit in [Fit::Exact, Fit::Mended] {
            for (kind, columns) in formats {
                let mut cells = separators::cells(line, separator);
                let trailing = cells.len() > columns.fields.len()
                    && cells.pop_if(|last| Range::is_empty(last)).is_some();
                if fit.holds(columns, line, &cells) {
                    let layout = Layout::Delimited {
                        separator: separator.clone(),
                        trailing,
                    };
                    return Some(Table::without_header(*kind, columns.clone(), layout));
                }
            }
        }
    }
    None
}

fn table_of_words(line: &str, formats: &[Format]) -> Option<Table> {
    let words = blanks::words(line);
    let fits = |(_, columns): &&Format| mend(columns, line, &words, Vanished::NodeList).is_ok();
    let (kind, columns) = formats.iter().find(fits)?;
    Some(Table::without_header(
        *kind,
        columns.clone(),
        Layout::Aligned(Alignment::Words),
    ))
}

impl Fit {
    fn holds(self, columns: &Columns, line: &str, cells: &[Range<usize>]) -> bool {
        match self {
            Self::Exact => columns.fit(line, cells),
            Self::Mended => {
                cells.len() > columns.fields.len()
                    && mend(columns, line, cells, Vanished::None).is_ok()
            }
        }
    }
}
