//! Reads a table, and those that were appended below it.

use super::fields::Field;
use super::layout::{Layout, Table};
use super::lines::Lines;
use super::reader::{Reader, Stop};
use super::{aligned, delimited};

pub fn read(reader: &mut Reader, lines: &mut Lines, first: Table) -> Result<(), Stop> {
    let mut next = Some(first);
    while let Some(table) = next {
        reader.summary.kind = table.kind;
        reader.summary.has_users = table.columns.has(Field::User);
        if let Some(warning) = &table.warning {
            reader.warn(warning);
        }
        next = match &table.layout {
            Layout::Delimited {
                separator,
                trailing,
            } => delimited::read(reader, lines, &table, separator, *trailing)?,
            Layout::Aligned(alignment) => aligned::read(reader, lines, &table, alignment)?,
        };
    }
    Ok(())
}
