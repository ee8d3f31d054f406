//! Intensity, PUE and tariff files as step functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use jiff::ToSpan;

use super::sheet::step::Step;
use super::sheet::{Cadence, Precision, Sheet, SheetRow, Stamp};
use crate::stages::account::{Basis, Varying};
use crate::time::{DAY, HOUR, Span, Time};

pub const PUE: RangeInclusive<f64> = 1.0..=10.0;
pub const INTENSITY: RangeInclusive<f64> = 0.0..=3000.0;
pub const TARIFF: RangeInclusive<f64> = -1e5..=1e5;

pub struct Grid {
    pub main: Varying,
    /// Empty unless the file has both bases.
    pub life_cycle: Varying,
    pub basis: Basis,
}

pub fn intensity(sheet: &Sheet, zone: Option<&str>) -> Result<Grid> {
    let rows = rows_of_intensity(sheet, zone)?;
    let life_cycle = sheet.column(is_life_cycle);
    let is_embers_table = sheet.column(|name| name == "variable").is_some();
    let embers_value = sheet.column(|name| is_embers_table && name == "value");
    let main = match sheet.column(is_direct).or(embers_value) {
        Some(column) => column,
        None => value_column(sheet, "intensity", |name| {
            is_intensity(name) && !is_life_cycle(name)
        })
        .or_else(|error| life_cycle.ok_or(error))?,
    };
    let name = sheet.header.get(main).map_or("", String::as_str);
    let is_from_ember =
        embers_value.is_some() || name.starts_with("carbon intensity of electricity");
    let mut grid = Grid {
        main: grams_per_kwh(sheet, &rows, main)?,
        life_cycle: Varying::default(),
        basis: Basis::Direct,
    };
    if is_from_ember || life_cycle == Some(main) {
        grid.basis = Basis::LifeCycle;
    }
    if let Some(column) = life_cycle
        && column != main
    {
        grid.life_cycle = grams_per_kwh(sheet, &rows, column)?;
    }
    Ok(grid)
}

/// Without the rows of other variables and zones.
fn rows_of_intensity<'s>(sheet: &'s Sheet, zone: Option<&str>) -> Result<Vec<&'s SheetRow>> {
    let mut rows: Vec<&SheetRow> = sheet.rows.iter().collect();
    if let Some(variable) = sheet.column(|name| name == "variable") {
        rows.retain(|row| row.cell(variable).eq_ignore_ascii_case("CO2 intensity"));
    }
    keep_zone(sheet, &mut rows, zone)?;
    if let Some(hour) = sheet.column(|name| name == "heure") {
        // RTE's export also has rows for the hour that spring skips.
        let instant = sheet.time_column();
        let paris = jiff::tz::TimeZone::get("Europe/Paris")?;
        rows.retain(|row| match row.cell(instant).parse::<jiff::Timestamp>() {
            Ok(time) => row
                .cell(hour)
                .starts_with(&paris.to_datetime(time).strftime("%H:%M").to_string()),
            Err(_) => true,
        });
    }
    Ok(rows)
}

fn is_intensity(name: &str) -> bool {
    ["intensit", "co2", "co₂", "g/kwh"]
        .iter()
        .any(|part| name.contains(part))
}

fn is_direct(name: &str) -> bool {
    is_intensity(name) && name.contains("direct") && !name.contains("indirect")
}

fn is_life_cycle(name: &str) -> bool {
    let words = ["lca", "life cycle", "life-cycle", "lifecycle"];
    is_intensity(name) && words.iter().any(|word| name.contains(word))
}

fn grams_per_kwh(sheet: &Sheet, rows: &[&SheetRow], column: usize) -> Result<Varying> {
    let scale = sheet
        .header
        .get(column)
        .map_or(1.0, |name| grams(name) * per_kwh(name));
    varying(
        sheet,
        rows,
        column,
        0.0..=INTENSITY.end() / scale,
        Cadence::Any,
        scale,
    )
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic())
}

/// The grams in the unit of mass that a column's name gives.
fn grams(name: &str) -> f64 {
    let of_word = |word: &str| match word.trim_end_matches("co") {
        "g" => Some(1.0),
        "kg" => Some(1e3),
        "lb" | "lbs" => Some(453.592_37),
        "t" | "tonne" | "tonnes" => Some(1e6),
        _ => None,
    };
    // A bare figure for each MWh is in kg.
    words(name).find_map(of_word).unwrap_or(1.0 / per_kwh(name))
}

fn per_kwh(name: &str) -> f64 {
    if name.contains("mwh") { 1e-3 } else { 1.0 }
}

fn keep_zone(sheet: &Sheet, rows: &mut Vec<&SheetRow>, wanted: Option<&str>) -> Result<()> {
    let names = [
        "code",
        "iso 3 code",
        "zone id",
        "entity",
        "area",
        "zone name",
        "country",
    ];
    let columns: Vec<usize> = names
        .iter()
        .filter_map(|known| sheet.column(|name| name == *known))
        .collect();
    let Some(&first) = columns.first() else {
        return Ok(());
    };
    let zones: BTreeSet<&str> = rows
        .iter()
        .map(|row| row.cell(first))
        .filter(|zone| !zone.is_empty())
        .collect();
    rows.retain(|row| {
        wanted.is_none_or(|wanted| {
            columns
                .iter()
                .any(|&column| row.cell(column).eq_ignore_ascii_case(wanted))
        })
    });
    if rows.is_empty() || (wanted.is_none() && zones.len() > 1) {
        let some = zones.iter().take(8).copied().collect::<Vec<_>>().join(", ");
        bail!(
            "{} holds {} zones, such as {some}\nhelp: name one of them in `carbon.intensity_zone`",
            sheet.path.display(),
            zones.len()
        );
    }
    Ok(())
}

/// The one column of numbers, or of several the one that is so named.
fn value_column(sheet: &Sheet, what: &str, is_named: impl Fn(&str) -> bool) -> Result<usize> {
    let all = sheet.number_columns();
    let named: Vec<usize> = all
        .iter()
        .copied()
        .filter(|&column| sheet.header.get(column).is_some_and(|name| is_named(name)))
        .collect();
    match (&all[..], &named[..]) {
        ([only], _) | (_, [only]) => Ok(*only),
        _ => bail!(
            "{}: it is ambiguous which column holds the {what}\nhelp: keep only the time and a column named `{what}`",
            sheet.path.display()
        ),
    }
}

/// PUE or a tariff. These mostly come by month.
pub fn monthly(sheet: &Sheet, what: &str, range: RangeInclusive<f64>) -> Result<Varying> {
    let column = value_column(sheet, what, |name| name.contains(what))?;
    let name = sheet.header.get(column).map_or("", String::as_str);
    let is_in_cents = words(name)
        .any(|word| ["ct", "cent", "cents", "p", "pence", "rp", "öre", "øre"].contains(&word));
    let scale = if name.contains("wh") {
        per_kwh(name) * if is_in_cents { 0.01 } else { 1.0 }
    } else {
        1.0
    };
    varying(
        sheet,
        &sheet.rows.iter().collect::<Vec<_>>(),
        column,
        range,
        Cadence::Monthly,
        scale,
    )
}

fn varying(
    sheet: &Sheet,
    rows: &[&SheetRow],
    column: usize,
    range: RangeInclusive<f64>,
    cadence: Cadence,
    scale: f64,
) -> Result<Varying> {
    let steps = steps(sheet, rows, &sheet.numbers(rows, column, range)?, cadence)?;
    Ok(Varying {
        steps: steps
            .into_iter()
            .map(|(span, value)| (span, value * scale))
            .collect(),
        ..Varying::default()
    })
}

/// Sorts the rows and gives each value the time for which it holds.
fn steps(
    sheet: &Sheet,
    rows: &[&SheetRow],
    values: &[Option<f64>],
    cadence: Cadence,
) -> Result<Vec<(Span, f64)>> {
    let points = points_in_order(sheet, rows, values, cadence)?;
    let are_month_ends = points
        .iter()
        .all(|point| point.stamp.is_last_day_of_month());
    if let Some(first) = points.first()
        && are_month_ends
        && (cadence == Cadence::Monthly || points.len() > 1)
    {
        let cause = "each date is a month's last, so it is ambiguous whether a value is for the month that ends or the next";
        return Err(sheet.fault(
            first.row,
            cause,
            "date each value by the month that it is for, like 2026-03",
        ));
    }
    let stamps: Vec<&Stamp> = points.iter().map(|point| &point.stamp).collect();
    let step = usual_step(&stamps);
    let mut steps = Vec::new();
    for (index, Point { stamp, value, .. }) in points.iter().enumerate() {
        let Some(value) = *value else { continue };
        let next_start = stamps.get(index + 1).map_or(i64::MAX, |next| next.time.0);
        let end = step.after(stamp, 1).min(next_start);
        steps.push((Span::new(stamp.time.0, end), value));
    }
    Ok(steps)
}

/// The value for one time.
struct Point<'s> {
    stamp: Stamp,
    value: Option<f64>,
    /// The first row with this time.
    row: &'s SheetRow,
}

fn points_in_order<'s>(
    sheet: &Sheet,
    rows: &[&'s SheetRow],
    values: &[Option<f64>],
    cadence: Cadence,
) -> Result<Vec<Point<'s>>> {
    let mut by_time = BTreeMap::<Time, Point>::new();
    for (index, stamp) in sheet.times(rows, cadence)?.into_iter().enumerate() {
        let row = rows[index];
        let value = values[index];
        let known = by_time
            .entry(stamp.time)
            .or_insert(Point { stamp, value, row });
        known.value = known.value.or(value);
        if value.is_some() && value != known.value {
            let cause = format!(
                "this row conflicts with line {}: a duplicate time with another value",
                known.row.line
            );
            return Err(sheet.fault(
                row,
                &cause,
                "remove one of them; if the times are in UTC, say so in the header",
            ));
        }
    }
    Ok(by_time.into_values().collect())
}

fn usual_step(stamps: &[&Stamp]) -> Step {
    let mut counts = BTreeMap::<i64, usize>::new();
    for pair in stamps.windows(2) {
        *counts.entry(pair[1].time.0 - pair[0].time.0).or_default() += 1;
    }
    let usual = counts
        .iter()
        .rev()
        .max_by_key(|(_, count)| **count)
        .map(|(seconds, _)| *seconds);
    let all = |holds: fn(&Stamp) -> bool| stamps.iter().all(|stamp| holds(stamp));
    let at_midnight = all(|stamp| stamp.local.time() == jiff::civil::Time::midnight());
    let is_yearly =
        all(|stamp| stamp.local.day_of_year() == 1 && stamp.precision != Precision::Month)
            && usual.is_some();
    match usual {
        _ if all(|stamp| stamp.precision == Precision::Year) || (at_midnight && is_yearly) => {
            Step::Calendar(1.year())
        }
        Some(_)
            if at_midnight
                && all(|stamp| {
                    stamp.precision != Precision::Month
                        && stamp.local.day() == 1
                        && stamp.local.month() % 3 == 1
                }) =>
        {
            Step::Calendar(3.months())
        }
        _ if at_midnight && all(|stamp| stamp.local.day() == 1) => Step::Calendar(1.month()),
        Some(seconds) if !at_midnight || seconds > DAY + HOUR => Step::Seconds(seconds),
        None if !at_midnight => Step::Seconds(HOUR),
        _ => Step::Calendar(1.day()),
    }
}
