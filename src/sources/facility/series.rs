//! Intensity, PUE and tariff files as step functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use jiff::ToSpan;

use super::sheet::{Precision, Sheet, SheetRow, Stamp};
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
    let mut rows: Vec<&SheetRow> = sheet.rows.iter().collect();
    let variable = sheet.column(|name| name == "variable");
    rows.retain(|row| {
        variable.is_none_or(|column| row.cell(column).eq_ignore_ascii_case("CO2 intensity"))
    });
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
    let is_intensity = |name: &str| {
        ["intensit", "co2", "co₂", "g/kwh"]
            .iter()
            .any(|part| name.contains(part))
    };
    let is_life_cycle = |name: &str| {
        is_intensity(name)
            && ["lca", "life cycle", "life-cycle", "lifecycle"]
                .iter()
                .any(|part| name.contains(part))
    };
    let (life_cycle, direct) = (
        sheet.column(is_life_cycle),
        sheet.column(|name| {
            is_intensity(name) && name.contains("direct") && !name.contains("indirect")
        }),
    );
    let ember = variable.and(sheet.column(|name| name == "value"));
    let main = match direct.or(ember) {
        Some(column) => column,
        None => value_column(sheet, "intensity", |name| {
            is_intensity(name) && !is_life_cycle(name)
        })
        .or_else(|error| life_cycle.ok_or(error))?,
    };
    let name = sheet.header.get(main).map_or("", String::as_str);
    let is_from_ember = ember.is_some() || name.starts_with("carbon intensity of electricity");
    let read = |column: usize| {
        let scale = sheet
            .header
            .get(column)
            .map_or(1.0, |name| grams(name) * per_kwh(name));
        varying(
            sheet,
            &rows,
            column,
            0.0..=INTENSITY.end() / scale,
            false,
            scale,
        )
    };
    Ok(Grid {
        main: read(main)?,
        life_cycle: life_cycle
            .filter(|&column| column != main)
            .map(read)
            .transpose()?
            .unwrap_or_default(),
        basis: if is_from_ember || life_cycle == Some(main) {
            Basis::LifeCycle
        } else {
            Basis::Direct
        },
    })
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
        true,
        scale,
    )
}

fn varying(
    sheet: &Sheet,
    rows: &[&SheetRow],
    column: usize,
    range: RangeInclusive<f64>,
    monthly: bool,
    scale: f64,
) -> Result<Varying> {
    let steps = steps(sheet, rows, &sheet.numbers(rows, column, range)?, monthly)?;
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
    monthly: bool,
) -> Result<Vec<(Span, f64)>> {
    let mut by_time = BTreeMap::<Time, (Stamp, Option<f64>, &SheetRow)>::new();
    for ((stamp, &value), row) in sheet
        .times(rows, monthly)?
        .into_iter()
        .zip(values)
        .zip(rows)
    {
        let (_, known, first) = by_time.entry(stamp.time).or_insert((stamp, value, row));
        if known
            .zip(value)
            .is_some_and(|(known, value)| known != value)
        {
            let cause = format!(
                "this row conflicts with line {}: a duplicate time with another value",
                first.line
            );
            return Err(sheet.fault(
                row,
                &cause,
                "remove one of them; if the times are in UTC, say so in the header",
            ));
        }
        *known = known.or(value);
    }
    let stamps: Vec<&Stamp> = by_time.values().map(|(stamp, ..)| stamp).collect();
    let is_month_end = |stamp: &&Stamp| {
        stamp.precision == Precision::Day && stamp.local.day() == stamp.local.days_in_month()
    };
    if let Some((_, _, row)) = by_time
        .values()
        .next()
        .filter(|_| (monthly || stamps.len() > 1) && stamps.iter().all(is_month_end))
    {
        let cause = "each date is a month's last, so it is ambiguous whether a value is for the month that ends or the next";
        return Err(sheet.fault(
            row,
            cause,
            "date each value by the month that it is for, like 2026-03",
        ));
    }
    let step = usual_step(&stamps);
    let step_after = |stamp: &Stamp| match step {
        Step::Seconds(seconds) => Some(stamp.time.0 + seconds),
        Step::Calendar(length) => {
            Some(Time::readings(stamp.local.checked_add(length).ok()?, &stamp.zone)?[0].0)
        }
    };
    let span = |index: usize| {
        let (start, own_end) = (stamps[index].time.0, step_after(stamps[index])?);
        let Some(next) = stamps.get(index + 1).map(|next| next.time.0) else {
            return Some(Span::new(start, own_end));
        };
        Some(Span::new(start, own_end.min(next)))
    };
    Ok(by_time
        .values()
        .enumerate()
        .filter_map(|(index, (_, value, _))| span(index).zip(*value))
        .collect())
}

#[derive(Clone, Copy)]
enum Step {
    Seconds(i64),
    Calendar(jiff::Span),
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
