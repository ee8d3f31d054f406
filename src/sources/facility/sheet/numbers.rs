//! A column of numbers, with either decimal mark and any grouping of thousands.

use std::ops::RangeInclusive;

use super::Fault;

fn bare(cell: &str) -> String {
    cell.chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, '\'' | '’' | '€' | '£' | '$'))
        .collect()
}

fn parse(cell: &str, decimal: char) -> Option<f64> {
    let (cell, grouping) = (bare(cell), if decimal == '.' { ',' } else { '.' });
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
    let with = |decimal: char| -> Result<Vec<Option<f64>>, Fault> {
        let number = |(at, cell): (usize, &&str)| match parse(cell, decimal) {
            _ if is_empty(cell) => Ok(None),
            Some(number) if plausible.contains(&number) => Ok(Some(number)),
            Some(_) => Err((
                at,
                format!(
                    "`{cell}` is not between {} and {}",
                    plausible.start(),
                    plausible.end()
                ),
                "check the value and its unit",
            )),
            None if is_number(cell) => Err((
                at,
                format!("`{cell}` has another decimal mark than the rows before"),
                "use one mark throughout",
            )),
            None => Err((
                at,
                format!("`{cell}` is not a number"),
                "correct it, or leave the cell empty",
            )),
        };
        cells.iter().enumerate().map(number).collect()
    };
    match (with('.'), with(',')) {
        (Ok(point), Ok(comma)) => {
            let Some(at) = point.iter().zip(&comma).position(|(a, b)| a != b) else {
                return Ok(point);
            };
            // Spreadsheets use semicolons exactly where the comma is the decimal mark.
            let has = |mark: char| cells.iter().any(|cell| cell.contains(mark));
            match separator {
                b';' if !has('.') => Ok(comma),
                b',' | b'\t' | b'|' if !has(',') => Ok(point),
                _ => {
                    let (a, b) = (point[at].unwrap_or_default(), comma[at].unwrap_or_default());
                    Err((
                        at,
                        format!("`{}` is ambiguous: it can be {a} or {b}", cells[at]),
                        "save the numbers without a thousands separator, and with other than three decimals",
                    ))
                }
            }
        }
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only),
        // The reading that went further is the likelier, and so is its fault.
        (Err(point), Err(comma)) => Err(
            if comma.0 > point.0 || (comma.0 == point.0 && cells[comma.0].contains(',')) {
                comma
            } else {
                point
            },
        ),
    }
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
