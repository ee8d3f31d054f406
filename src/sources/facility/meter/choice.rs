//! Which columns and rows of a file are the meters that an entry asks for, and what their numbers are.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::entry::Entry;
use super::times::TimeColumns;
use super::units::{self, Kind, Quantity, Unit, without_unit, words};
use crate::sources::facility::sheet::{Sheet, SheetRow, numbers, quoted};
use crate::stages::account::Gauge;

const TOTAL_WORDS: [&str; 6] = ["total", "totals", "sum", "summe", "gesamt", "all"];
/// A column with one of these is not more of the same use.
const STATISTIC_WORDS: [&str; 13] = [
    "max",
    "min",
    "maximum",
    "minimum",
    "peak",
    "export",
    "einspeisung",
    "capacity",
    "limit",
    "threshold",
    "budget",
    "target",
    "previous",
];
/// A column with one of these tells of a reading, and names no meter.
const REMARK_WORDS: [&str; 10] = [
    "status",
    "flag",
    "flags",
    "quality",
    "qualität",
    "note",
    "notes",
    "comment",
    "remark",
    "estimated",
];
const SERIAL_WORDS: [&str; 7] = [
    "serial",
    "zählernummer",
    "zaehlernummer",
    "seriennummer",
    "gerätenummer",
    "meter number",
    "meter no",
];
const IDENTIFIER_WORDS: [&str; 8] = [
    "id", "meter", "mprn", "mpan", "pdu", "rack", "outlet", "channel",
];

/// One meter in one file.
pub struct Channel<'s> {
    pub name: String,
    pub rows: Vec<&'s SheetRow>,
    pub column: usize,
    pub unit: Unit,
    pub kind: Kind,
    /// The column of the device's serial number, which changes when it is replaced.
    pub serial: Option<usize>,
}

/// The rows of one meter, where each row names its own.
struct Group<'s> {
    label: String,
    rows: Vec<&'s SheetRow>,
}

struct File<'s> {
    sheet: &'s Sheet,
    times: &'s TimeColumns,
    entry: &'s Entry,
    number_columns: Vec<usize>,
}

pub fn channels<'s>(
    sheet: &'s Sheet,
    times: &'s TimeColumns,
    entry: &'s Entry,
    warnings: &mut Vec<String>,
) -> Result<Vec<Channel<'s>>> {
    let file = File {
        sheet,
        times,
        entry,
        number_columns: number_columns(sheet, times),
    };
    let (named_columns, labels) = file.sort_names()?;
    let columns = if named_columns.is_empty() {
        file.default_columns()?
    } else {
        named_columns
    };
    let label_column = file.label_column(&columns, &labels);
    let serial = serial_column(sheet).filter(|&column| Some(column) != label_column);

    let mut channels = Vec::new();
    for group in file.groups(label_column, &labels)? {
        for &column in &columns {
            let name = format!("{} {}", group.label, file.name(column))
                .trim()
                .to_owned();
            let unit = file.unit(column, &group, warnings)?;
            let kind = file.kind(&name, unit)?;
            channels.push(Channel {
                name,
                rows: group.rows.clone(),
                column,
                unit,
                kind,
                serial,
            });
        }
    }
    if entry.columns.is_empty() {
        file.check_alike(&channels)?;
    }
    Ok(channels)
}

/// The columns beside the times that hold numbers.
pub fn number_columns(sheet: &Sheet, times: &TimeColumns) -> Vec<usize> {
    let holds_numbers = |&column: &usize| {
        sheet
            .rows
            .iter()
            .any(|row| numbers::is_number(numbers::split_unit(row.cell(column)).0))
    };
    (0..sheet.width())
        .filter(|&column| !times.includes(column))
        .filter(holds_numbers)
        .collect()
}

fn serial_column(sheet: &Sheet) -> Option<usize> {
    sheet.column(|name| SERIAL_WORDS.iter().any(|word| name.contains(word)))
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name)
        .iter()
        .any(|word| wanted.contains(&word.as_str()))
}

/// With or without its unit, in any case.
fn is_called(name: &str, wanted: &str) -> bool {
    words(name) == words(wanted) || without_unit(name) == words(wanted)
}

impl<'s> File<'s> {
    fn name(&self, column: usize) -> &'s str {
        self.sheet.names.get(column).map_or("", String::as_str)
    }

    fn names(&self, columns: &[usize]) -> String {
        quoted(columns.iter().map(|&column| self.name(column)))
    }

    fn other_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.sheet.width()).filter(|&column| !self.times.includes(column))
    }

    /// Parts the entry's `columns` into columns of the file, and names of meters in its rows.
    fn sort_names(&self) -> Result<(Vec<usize>, Vec<&'s str>)> {
        let mut columns = IndexSet::new();
        let mut labels = Vec::new();
        for wanted in &self.entry.columns {
            let mut found: Vec<usize> = self
                .other_columns()
                .filter(|&column| is_called(self.name(column), wanted))
                .collect();
            if found
                .iter()
                .any(|&column| words(self.name(column)) == words(wanted))
            {
                found.retain(|&column| words(self.name(column)) == words(wanted));
            }
            match found[..] {
                [only] => _ = columns.insert(only),
                [] if self.column_with_label(wanted).is_some() => labels.push(wanted.as_str()),
                [] => return Err(self.no_such_column(wanted)),
                _ => {
                    let cause = format!("`{wanted}` can be any of {}", self.names(&found));
                    return Err(self.sheet.refusal(
                        &cause,
                        "give its whole name in `columns`, and each column a name of its own",
                    ));
                }
            }
        }
        Ok((columns.into_iter().collect(), labels))
    }

    fn no_such_column(&self, wanted: &str) -> anyhow::Error {
        let columns: Vec<usize> = self.other_columns().collect();
        let mut mend = format!("`columns` can name {}", self.names(&columns));
        if let Some(column) = self.label_column(&[], &[]) {
            let labels: IndexSet<&str> =
                self.sheet.rows.iter().map(|row| row.cell(column)).collect();
            mend += &format!(", or the meters {}", quoted(labels));
        }
        self.sheet
            .refusal(&format!("there is no column `{wanted}`"), &mend)
    }

    fn column_with_label(&self, label: &str) -> Option<usize> {
        self.other_columns().find(|&column| {
            let cells: FxHashSet<&str> =
                self.sheet.rows.iter().map(|row| row.cell(column)).collect();
            cells.iter().any(|cell| is_called(cell, label))
        })
    }

    /// Every column whose unit suits what is measured.
    fn default_columns(&self) -> Result<Vec<usize>> {
        let gauge = self.entry.measures;
        let unit_of =
            |column: usize| Unit::in_name(self.name(column)).or_else(|| self.unit_in_cells(column));
        let mut columns: Vec<usize> = self.number_columns.clone();
        columns.retain(|&column| unit_of(column).is_some_and(|unit| unit.suits(gauge)));
        if columns.is_empty() {
            return self.lone_column().map(|column| vec![column]);
        }
        let narrow = |columns: &mut Vec<usize>, is_meant: &dyn Fn(usize) -> bool| {
            if columns.iter().any(|&column| is_meant(column)) {
                columns.retain(|&column| is_meant(column));
            }
        };
        narrow(&mut columns, &|column| {
            without_unit(self.name(column)) == without_unit(gauge.column())
        });
        if let Some(unit) = self.entry.unit {
            narrow(&mut columns, &|column| unit_of(column) == Some(unit));
        }
        if let Some(kind) = self.entry.reading {
            let is_power =
                |column| unit_of(column).is_some_and(|unit| unit.quantity == Quantity::Power);
            narrow(&mut columns, &|column| {
                is_power(column) == (kind == Kind::Power)
            });
            narrow(&mut columns, &|column| {
                units::kind_in_name(self.name(column)).is_none_or(|named| named == kind)
            });
        }
        let quantity_of = |column: usize| unit_of(column).map(|unit| unit.quantity);
        if columns
            .iter()
            .any(|&column| quantity_of(column) != quantity_of(columns[0]))
        {
            let cause = format!(
                "the columns {} hold both power and energy",
                self.names(&columns)
            );
            return Err(self.sheet.refusal(&cause, "name those to sum in `columns`"));
        }
        Ok(columns)
    }

    /// The one column of numbers, in a file whose header gives no unit.
    fn lone_column(&self) -> Result<usize> {
        let is_identifier = |&column: &usize| {
            Some(column) == serial_column(self.sheet)
                || has_word(
                    self.name(column),
                    &["id", "mprn", "mpan", "no", "nr", "number", "invoice"],
                )
        };
        let columns: Vec<usize> = self
            .number_columns
            .iter()
            .copied()
            .filter(|column| !is_identifier(column))
            .collect();
        match columns[..] {
            [only] => Ok(only),
            [] => Err(self.sheet.refusal(
                "no column beside the time holds numbers",
                "check that it is a meter's file",
            )),
            _ => {
                let cause = format!(
                    "none of the columns {} has a unit of {}",
                    self.names(&columns),
                    self.entry.measures.quantity()
                );
                Err(self
                    .sheet
                    .refusal(&cause, "name those to sum in `columns`, and set `unit`"))
            }
        }
    }

    fn unit_in_cells(&self, column: usize) -> Option<Unit> {
        let mut cells = self
            .sheet
            .rows
            .iter()
            .map(|row| numbers::split_unit(row.cell(column)));
        cells
            .find(|(number, _)| numbers::is_number(number))?
            .1
            .parse()
            .ok()
    }

    /// The column that names each row's meter. There is one if it tells apart rows of the same time.
    fn label_column(&self, values: &[usize], labels: &[&str]) -> Option<usize> {
        if let Some(label) = labels.first() {
            return self.column_with_label(label);
        }
        let rows = &self.sheet.rows;
        let times: Vec<String> = rows.iter().map(|row| self.times.text(row)).collect();
        let distinct = |column: Option<usize>| {
            let key =
                |(row, time): (&'s SheetRow, _)| (time, column.map(|column| row.cell(column)));
            rows.iter()
                .zip(&times)
                .map(key)
                .collect::<FxHashSet<_>>()
                .len()
        };
        let could_name_meter = |&column: &usize| {
            let name = self.name(column);
            let is_text = !self.number_columns.contains(&column)
                || has_word(name, &IDENTIFIER_WORDS)
                || Some(column) == serial_column(self.sheet);
            is_text
                && !values.contains(&column)
                && !has_word(name, &REMARK_WORDS)
                && Unit::in_name(name).is_none()
        };
        // The hour that repeats, and the day on which a meter is replaced, have two rows for a few times.
        let least = distinct(None)
            + (rows.len() / 20).max(usize::from(serial_column(self.sheet).is_some()));
        let columns = self
            .other_columns()
            .filter(could_name_meter)
            .collect::<Vec<_>>();
        columns
            .into_iter()
            .rev()
            .max_by_key(|&column| distinct(Some(column)))
            .filter(|&column| distinct(Some(column)) > least)
    }

    fn groups(&self, label_column: Option<usize>, labels: &[&str]) -> Result<Vec<Group<'s>>> {
        let mut by_label = IndexMap::<&str, Vec<&SheetRow>>::new();
        for row in &self.sheet.rows {
            by_label
                .entry(label_column.map_or("", |column| row.cell(column)))
                .or_default()
                .push(row);
        }
        if let Some(absent) = labels
            .iter()
            .find(|wanted| !by_label.keys().any(|label| is_called(label, wanted)))
        {
            return Err(self.no_such_column(absent));
        }
        by_label.retain(|label, _| {
            labels.is_empty() || labels.iter().any(|wanted| is_called(label, wanted))
        });
        Ok(by_label
            .into_iter()
            .map(|(label, rows)| Group {
                label: label.to_owned(),
                rows,
            })
            .collect())
    }

    fn unit(&self, column: usize, group: &Group, warnings: &mut Vec<String>) -> Result<Unit> {
        let name = self.name(column);
        let stated = Unit::in_name(name)
            .or_else(|| self.unit_in_cells(column))
            .or_else(|| self.unit_beside(group));
        let Some(unit) = self.entry.unit.or(stated) else {
            let cause = format!(
                "nothing gives the unit of {}",
                if name.is_empty() {
                    "its numbers".into()
                } else {
                    format!("`{name}`")
                }
            );
            return Err(self.sheet.refusal(
                &cause,
                "set the meter's `unit` to Wh, kWh, MWh, W, kW or MW, or for water to L or m³",
            ));
        };
        if !unit.suits(self.entry.measures) {
            let cause = format!(
                "`{name}` is in {}, which is no unit of {}",
                unit.name,
                self.entry.measures.quantity()
            );
            return Err(self
                .sheet
                .refusal(&cause, "correct `measures`, `columns` or `unit`"));
        }
        if let Some(stated) = stated.filter(|&stated| stated != unit) {
            let path = self.sheet.path.display();
            warnings.push(format!(
                "{path} gives `{name}` in {}, and it is read in {} as the meter's `unit` says",
                stated.name, unit.name
            ));
        }
        Ok(unit)
    }

    /// The unit that each row gives in a column of text.
    fn unit_beside(&self, group: &Group) -> Option<Unit> {
        let of_column = |column: usize| {
            let cells: FxHashSet<&str> = group
                .rows
                .iter()
                .map(|row| row.cell(column))
                .filter(|cell| !cell.is_empty())
                .collect();
            let mut units = cells.into_iter().map(Unit::in_name);
            let first = units.next()??;
            units.all(|unit| unit == Some(first)).then_some(first)
        };
        self.other_columns()
            .filter(|column| !self.number_columns.contains(column))
            .find_map(of_column)
    }

    fn kind(&self, name: &str, unit: Unit) -> Result<Kind> {
        let is_power = unit.quantity == Quantity::Power;
        let kind = self
            .entry
            .reading
            .or(is_power.then_some(Kind::Power))
            .or_else(|| units::kind_in_name(name));
        match kind {
            Some(kind) if (kind == Kind::Power) == is_power => Ok(kind),
            Some(kind) => {
                let cause = format!(
                    "`{name}` is in {}, which does not go with `reading = \"{}\"`",
                    unit.name,
                    kind.name()
                );
                Err(self
                    .sheet
                    .refusal(&cause, "correct `reading`, `unit` or `columns`"))
            }
            None => {
                let cause = format!(
                    "`{name}` can be what was used in each period, or all that was used so far"
                );
                Err(self.sheet.refusal(
                    &cause,
                    "set the meter's `reading` to \"interval\" or \"register\"",
                ))
            }
        }
    }

    /// Meters that nobody picked are summed only if nothing says that one repeats the others.
    fn check_alike(&self, channels: &[Channel]) -> Result<()> {
        if channels.len() < 2 {
            return Ok(());
        }
        let all = quoted(channels.iter().map(|channel| channel.name.as_str()));
        let stands_out = |words: &[&str]| {
            let found = channels
                .iter()
                .find(|channel| has_word(&channel.name, words));
            found.filter(|_| {
                !channels
                    .iter()
                    .all(|channel| has_word(&channel.name, words))
            })
        };
        let is_of_other_gauge = |channel: &&Channel| {
            Gauge::ALL
                .iter()
                .any(|gauge| without_unit(gauge.column()) == without_unit(&channel.name))
        };
        let cause = if let Some(total) =
            stands_out(&TOTAL_WORDS).or_else(|| self.sum_of_others(channels))
        {
            format!(
                "`{}` looks like the total of the others, and would count them twice",
                total.name
            )
        } else if let Some(other) =
            stands_out(&STATISTIC_WORDS).or_else(|| channels.iter().find(is_of_other_gauge))
        {
            format!("`{}` does not look like a part of the same sum", other.name)
        } else if channels
            .iter()
            .any(|channel| channel.kind != channels[0].kind)
        {
            "its meters are not all of one kind".to_owned()
        } else {
            return Ok(());
        };
        Err(self.sheet.refusal(
            &cause,
            &format!("name those to sum in `columns`, out of {all}"),
        ))
    }

    fn sum_of_others<'c>(&self, channels: &'c [Channel<'c>]) -> Option<&'c Channel<'c>> {
        let size = |channel: &Channel| {
            let cells: Vec<&str> = channel
                .rows
                .iter()
                .map(|row| numbers::split_unit(row.cell(channel.column)).0)
                .collect();
            let values = self
                .sheet
                .numbers_in(&channel.rows, &cells, 0.0..=f64::MAX)
                .ok()?;
            Some(values.into_iter().flatten().sum::<f64>() * channel.unit.scale)
        };
        let sizes: Vec<f64> = channels.iter().map(size).collect::<Option<_>>()?;
        let all: f64 = sizes.iter().sum();
        // Two meters can well be equal.
        let in_use = sizes.iter().filter(|&&size| size > 0.0).count();
        let at = sizes
            .iter()
            .position(|size| (2.0 * size - all).abs() < 1e-4 * all)
            .filter(|_| in_use > 2)?;
        Some(&channels[at])
    }
}
