//! Finds the cells of a row that splits into more or fewer pieces than it has columns.
//!
//! Slurm quotes nothing, so a value can hold the separator. And where blanks part the cells, an empty one leaves no
//! trace. Each way to deal the pieces to the columns, such that every cell fits its field, has a cost. A cell on which
//! the cheapest ways differ is in doubt.

use std::ops::Range;

use super::fields::{Columns, Field};
use crate::sources::slurm::values;

pub type Cells = Vec<Range<usize>>;

const KEEP_SEPARATORS: &str = "dump with `sledger collect`, or with the separator 0x1F";
/// The search grows with the square of this.
const MOST_SURPLUS: usize = 500;
/// No value of a fixed form, such as a TRES list, has more pieces.
const MOST_TYPED_PIECES: usize = 48;

const EXPECTED: u32 = 0;
const COMMON: u32 = 1;
const RARE: u32 = 3;
const UNHEARD_OF: u32 = 20;

/// Which cells can have left no piece.
#[derive(Clone, Copy, PartialEq)]
pub enum Vanished {
    None,
    NodeList,
    AnyEmpty,
}

pub struct Mended {
    /// A cell in doubt is empty.
    pub cells: Cells,
    pub in_doubt: Vec<Field>,
}

impl Mended {
    pub fn certain(cells: Cells) -> Self {
        Self {
            cells,
            in_doubt: Vec::new(),
        }
    }
}

/// One column taking these pieces.
struct Choice {
    pieces: Range<usize>,
    cost: u32,
}

struct Row<'a> {
    text: &'a str,
    pieces: &'a [Range<usize>],
    vanished: Vanished,
    is_step: bool,
}

pub fn mend(
    columns: &Columns,
    text: &str,
    pieces: &[Range<usize>],
    vanished: Vanished,
) -> Result<Mended, String> {
    let no_way = || {
        format!(
            "the row has {} fields and the header has {}; {KEEP_SEPARATORS}",
            pieces.len(),
            columns.fields.len()
        )
    };
    if pieces.len() > columns.fields.len() + MOST_SURPLUS {
        return Err(no_way());
    }
    let id = columns.position(Field::JobId).and_then(|at| pieces.get(at));
    let id = id.and_then(|piece| values::job_id(text[piece.clone()].trim_ascii()));
    let row = Row {
        text,
        pieces,
        vanished,
        is_step: id.is_some_and(|id| id.step.is_some()),
    };

    let mut mended = Mended::certain(Cells::new());
    for (&field, ways) in columns.fields.iter().zip(row.cheapest_ways(columns)) {
        let cell = ways.first().ok_or_else(no_way)?;
        if ways
            .iter()
            .all(|other| text[other.clone()] == text[cell.clone()])
        {
            mended.cells.push(cell.clone());
            continue;
        }
        mended.cells.push(0..0);
        let is_unused = matches!(field, Field::SubmitLine | Field::OtherText | Field::Other);
        if is_unused || (row.is_step && (field.is_label() || field.is_free_text())) {
            continue;
        }
        if field.is_essential() {
            return Err(format!(
                "the row has two readings, which differ in {}; {KEEP_SEPARATORS}",
                field.slurm_name()
            ));
        }
        mended.in_doubt.push(field);
    }
    Ok(mended)
}

impl Row<'_> {
    /// For each column, the cells that it has in the cheapest ways. They are all empty if there is no way.
    fn cheapest_ways(&self, columns: &Columns) -> Vec<Cells> {
        // `least[c][p]` is the least cost at which the first `c` columns take the first `p` pieces.
        let mut least = vec![vec![None; self.pieces.len() + 1]; columns.fields.len() + 1];
        least[0][0] = Some(0);
        let mut choices: Vec<Vec<Choice>> = Vec::new();
        for (column, &field) in columns.fields.iter().enumerate() {
            let columns_left = columns.fields.len() - column - 1;
            let found = self.choices(field, &least[column], columns_left);
            for choice in &found {
                let best = &mut least[column + 1][choice.pieces.end];
                *best = Some(best.map_or(choice.cost, |cost: u32| cost.min(choice.cost)));
            }
            choices.push(found);
        }

        let mut is_end = vec![false; self.pieces.len() + 1];
        is_end[self.pieces.len()] = true;
        let mut ways = vec![Cells::new(); columns.fields.len()];
        for (column, found) in choices.iter().enumerate().rev() {
            let mut is_start = vec![false; is_end.len()];
            for Choice { pieces, cost } in found {
                if is_end[pieces.end] && least[column + 1][pieces.end] == Some(*cost) {
                    is_start[pieces.start] = true;
                    ways[column].push(self.cell(pieces));
                }
            }
            is_end = is_start;
        }
        ways
    }

    /// What a column can take after each way for those before it, with the cost so far.
    fn choices(
        &self,
        field: Field,
        costs_before: &[Option<u32>],
        columns_left: usize,
    ) -> Vec<Choice> {
        let needed_later = if self.vanished == Vanished::None {
            columns_left
        } else {
            0
        };
        let last_end = self.pieces.len().saturating_sub(needed_later);
        let most_pieces = if field.is_free_text() || field.is_list() {
            usize::MAX
        } else {
            MOST_TYPED_PIECES
        };
        let mut choices = Vec::new();
        for (start, cost_before) in costs_before.iter().enumerate() {
            let Some(cost_before) = cost_before else {
                continue;
            };
            for end in start..=last_end.min(start.saturating_add(most_pieces)) {
                if let Some(cost) = self.cost(field, &(start..end)) {
                    choices.push(Choice {
                        pieces: start..end,
                        cost: cost_before + cost,
                    });
                }
            }
        }
        choices
    }

    fn cell(&self, pieces: &Range<usize>) -> Range<usize> {
        if pieces.is_empty() {
            0..0
        } else {
            self.pieces[pieces.start].start..self.pieces[pieces.end - 1].end
        }
    }

    /// `None` if the pieces cannot be the field's value.
    fn cost(&self, field: Field, pieces: &Range<usize>) -> Option<u32> {
        let cell = self.text[self.cell(pieces)].trim_matches(' ');
        let cost = match &self.pieces[pieces.clone()] {
            [] => return self.cost_of_nothing(field),
            [_] => EXPECTED,
            several @ [first, second, ..] => {
                let separator = &self.text[first.end..second.start];
                let is_at_edge = first.is_empty() || several.last().is_some_and(Range::is_empty);
                let separators = several.len() as u32 - 1;
                separators * cost_of_separator(field, separator, cell)?
                    + if is_at_edge { RARE } else { EXPECTED }
            }
        };
        field.fits(cell).then_some(cost)
    }

    fn cost_of_nothing(&self, field: Field) -> Option<u32> {
        use Field::*;
        match field {
            _ if self.vanished == Vanished::None => None,
            NodeList if !self.is_step => Some(COMMON),
            _ if self.vanished == Vanished::NodeList => None,
            User | Group | Partition | Qos | TimeLimit | TimeLimitRaw | RequestedMemory
            | RequestedTres | WorkDir | Reason | DerivedExitCode | Planned
                if self.is_step =>
            {
                Some(EXPECTED)
            }
            MaxRss | Tasks | UsageTotal | UsageMean | UsageMax if !self.is_step => Some(EXPECTED),
            Name | Partition | Cluster => Some(UNHEARD_OF),
            User | Group | Qos | WorkDir => Some(RARE),
            JobId | JobIdRaw | State | NodeState | Submit | Eligible | Start | End | Elapsed
            | ElapsedRaw | TotalCpu | CpuTime | CpuTimeRaw | TimeLimit | ExitCode | Nodes
            | Cpus | Memory => None,
            _ => Some(COMMON),
        }
    }
}

fn cost_of_separator(field: Field, separator: &str, cell: &str) -> Option<u32> {
    use Field::*;
    match field {
        // No directory has 0x1F in its name, though one can have a bar.
        WorkDir if separator == "\x1f" => None,
        _ if field.is_free_text() => Some(COMMON),
        _ if field.is_list() && separator == "," => Some(COMMON),
        JobId | JobIdRaw if separator == "," => None,
        State => cell
            .strip_prefix("CANCELLED by ")
            .and_then(values::count)
            .map(|_| EXPECTED),
        // These fit only in their one form, of which the separator is then a part.
        JobId | JobIdRaw | Submit | Eligible | Start | End | Elapsed | TimeLimit | TotalCpu
        | CpuTime | Planned | ExitCode | DerivedExitCode | Tres | RequestedTres | UsageTotal
        | UsageMean | UsageMax => Some(EXPECTED),
        NodeList if values::is_absent(cell) => Some(EXPECTED),
        _ if matches!(separator, "|" | "\x1f") && field != Other => None,
        Other if !matches!(separator, "|" | "\x1f") => Some(RARE),
        _ if field.is_amount() && !field.is_list() && !field.is_label() => None,
        _ => Some(UNHEARD_OF),
    }
}
