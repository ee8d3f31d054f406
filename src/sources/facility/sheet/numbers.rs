//! A column of numbers, with either decimal mark and any grouping of thousands.

use std::ops::RangeInclusive;

use super::Fault;

fn bare(cell: &str) -> String {
    cell.chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, '\'' | '’' | '€' | '£' | '$'))
        .collect()
}

fn parse(cell: &str, decimal: char) -> Option<f64> {
    let cell = bare(cell);
    let grouping = if decimal == '.' { ',' } else { '.' };
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((&cell, ""));
    let mut groups = whole.trim_start_matches(['-', '+']).split(grouping);
    let first = groups.next()?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3);
    if (whole.contains(grouping) && !is_grouped) || fraction.contains(grouping) {
        return None;
    }
    cell.replace(grouping, "")
        .replace(decimal, ".")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// The number and the unit in a cell such as `42.8 kW`. The unit is empty if there is none.
pub fn split_unit(cell: &str) -> (&str, &str) {
    const UNITS: [&str; 9] = ["kwh", "mwh", "wh", "kw", "mw", "w", "m³", "m3", "l"];
    let split = |unit: &str| {
        cell.split_at_checked(cell.len().checked_sub(unit.len())?)
            .filter(|(_, end)| end.eq_ignore_ascii_case(unit))
    };
    let found = UNITS.into_iter().find_map(split);
    found
        .filter(|(number, _)| is_number(number))
        .unwrap_or((cell, ""))
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

fn is_empty(cell: &str) -> bool {
    ["", "-", "--", "–", "nd", "na", "n/a", "#n/a", "nan", "null"]
        .contains(&cell.to_lowercase().as_str())
}

pub fn read(
    cells: &[&str],
    separator: u8,
    plausible: RangeInclusive<f64>,
) -> Result<Vec<Option<f64>>, Fault> {
    match (
        read_with('.', cells, &plausible),
        read_with(',', cells, &plausible),
    ) {
        (Ok(with_point), Ok(with_comma)) => choose(with_point, with_comma, cells, separator),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only),
        (Err(point), Err(comma)) => {
            // The reading that went further is the likelier, and so is its fault.
            let is_comma_likelier = comma.index > point.index
                || (comma.index == point.index && cells[comma.index].contains(','));
            Err(if is_comma_likelier { comma } else { point })
        }
    }
}

fn read_with(
    decimal: char,
    cells: &[&str],
    plausible: &RangeInclusive<f64>,
) -> Result<Vec<Option<f64>>, Fault> {
    let mut column = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        let fault = |why: &str, mend| {
            Err(Fault {
                index,
                cause: format!("`{cell}` {why}"),
                mend,
            })
        };
        match parse(cell, decimal) {
            _ if is_empty(cell) => column.push(None),
            Some(number) if plausible.contains(&number) => column.push(Some(number)),
            Some(_) => {
                let why = format!(
                    "is not between {} and {}",
                    plausible.start(),
                    plausible.end()
                );
                return fault(&why, "check the value and its unit");
            }
            None if is_number(cell) => {
                return fault(
                    "has another decimal mark than the rows before",
                    "use one mark throughout",
                );
            }
            None => return fault("is not a number", "correct it, or leave the cell empty"),
        }
    }
    Ok(column)
}

/// Of two readings that both fit, the one that the file's separator implies.
fn choose(
    with_point: Vec<Option<f64>>,
    with_comma: Vec<Option<f64>>,
    cells: &[&str],
    separator: u8,
) -> Result<Vec<Option<f64>>, Fault> {
    let Some(index) = with_point.iter().zip(&with_comma).position(|(a, b)| a != b) else {
        return Ok(with_point);
    };
    // Spreadsheets use semicolons exactly where the comma is the decimal mark.
    let has = |mark: char| cells.iter().any(|cell| cell.contains(mark));
    match separator {
        b';' if !has('.') => return Ok(with_comma),
        b',' | b'\t' | b'|' if !has(',') => return Ok(with_point),
        _ => {}
    }
    let a = with_point[index].unwrap_or_default();
    let b = with_comma[index].unwrap_or_default();
    Err(Fault {
        index,
        cause: format!("`{}` is ambiguous: it can be {a} or {b}", cells[index]),
        mend: "save the numbers without a thousands separator, and with other than three decimals",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_read_with_one_decimal_mark() {
        type Case<'a> = (&'a [&'a str], u8, Option<&'a [f64]>);
        let cases: [Case; 7] = [
            (&["1,5", "1.200,25"], b';', Some(&[1.5, 1200.25])),
            (&["1,200.25", "1,300"], b',', Some(&[1200.25, 1300.0])),
            (&["12 345,5"], b';', Some(&[12345.5])),
            (&["1,234"], b';', Some(&[1.234])),
            (&["1.234"], b',', Some(&[1.234])),
            (&["1.234"], b';', None),
            (&["1,5", "2.5"], b';', None),
        ];
        for (cells, separator, expected) in cases {
            let read = read(cells, separator, 0.0..=1e9)
                .ok()
                .map(|column| column.into_iter().flatten().collect::<Vec<_>>());
            assert_eq!(read.as_deref(), expected, "{cells:?}");
        }
    }
}
