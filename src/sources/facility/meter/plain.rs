//! The file of the key `meter`, whose columns are named for what they measure: `it_kwh`, `facility_kwh` and so on.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Weekday;

use super::choice::{Channel, number_columns};
use super::samples::Series;
use super::times::TimeColumns;
use super::units::{Kind, Unit};
use crate::sources::facility::sheet::{Sheet, SheetRow, quoted};
use crate::stages::account::metering::Amount;
use crate::stages::account::{Gauge, Reading};
use crate::text::{Text, is_likely_typo};
use crate::time::{Span, Time};

pub struct Meter<'s> {
    pub gauge: Gauge,
    pub cluster: Option<Text>,
    pub channel: Channel<'s>,
}

/// Without punctuation, and with MWh as kWh.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "")
        .replace("mwh", "kwh")
}

fn gauge_named(name: &str) -> Option<Gauge> {
    Gauge::ALL
        .into_iter()
        .find(|gauge| plain(gauge.column()) == plain(name))
}

pub fn is_plain(sheet: &Sheet) -> bool {
    sheet
        .header
        .iter()
        .any(|name| matches!(gauge_named(name), Some(Gauge::It | Gauge::Facility)))
}

pub fn meters<'s>(
    sheet: &'s Sheet,
    times: &TimeColumns,
    warnings: &mut Vec<String>,
) -> Result<Vec<Meter<'s>>> {
    check_names(sheet)?;
    let cluster_column = sheet.column(|name| name == "cluster");
    let by_cluster = rows_by_cluster(sheet, cluster_column);

    let mut meters = Vec::new();
    let mut unused = Vec::new();
    for column in number_columns(sheet, times)
        .into_iter()
        .filter(|&column| Some(column) != cluster_column)
    {
        let name = &sheet.names[column];
        let Some((gauge, unit)) = gauge_named(&sheet.header[column]).zip(unit_of(name)) else {
            unused.push(name.as_str());
            continue;
        };
        for (cluster, rows) in &by_cluster {
            let channel = Channel {
                name: name.clone(),
                rows: rows.clone(),
                column,
                unit,
                kind: Kind::Interval,
                serial: None,
            };
            meters.push(Meter {
                gauge,
                cluster: Some(Text::from(*cluster)).filter(|name| !name.is_empty()),
                channel,
            });
        }
    }
    if !meters
        .iter()
        .any(|meter| matches!(meter.gauge, Gauge::It | Gauge::Facility))
    {
        return Err(unnamed(sheet));
    }
    if !unused.is_empty() {
        let known = quoted(Gauge::ALL.map(Gauge::column));
        warnings.push(format!("{} has numbers that are not used, in {}; the key `meter` reads {known}, and `[[carbon.meters]]` any other column", sheet.path.display(), quoted(unused)));
    }
    Ok(meters)
}

fn rows_by_cluster(sheet: &Sheet, column: Option<usize>) -> BTreeMap<&str, Vec<&SheetRow>> {
    let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
    for row in &sheet.rows {
        let cluster = column.map_or("", |column| row.cell(column));
        by_cluster.entry(cluster).or_default().push(row);
    }
    by_cluster
}

fn unit_of(name: &str) -> Option<Unit> {
    Unit::in_name(name).or_else(|| "L".parse().ok())
}

fn unnamed(sheet: &Sheet) -> anyhow::Error {
    let mend = "head the columns `time`, and `it_kwh` or `facility_kwh` or both; or describe the file in `[[carbon.meters]]`";
    anyhow::anyhow!(
        "{} does not say what its meter measures\nhelp: {mend}",
        sheet.path.display()
    )
}

fn check_names(sheet: &Sheet) -> Result<()> {
    for (column, name) in sheet.header.iter().enumerate() {
        let Some(gauge) = gauge_named(name) else {
            let Some(meant) = Gauge::ALL
                .into_iter()
                .find(|gauge| is_likely_typo(&plain(name), &plain(gauge.column())))
            else {
                continue;
            };
            return Err(sheet.refusal(
                &format!("there is an unknown column `{name}`"),
                &format!("the nearest known name is `{}`", meant.column()),
            ));
        };
        if sheet.header[..column]
            .iter()
            .any(|other| gauge_named(other) == Some(gauge))
        {
            return Err(sheet.refusal(
                &format!("it has the column `{name}` twice"),
                "add them up in one",
            ));
        }
    }
    if is_plain(sheet) {
        Ok(())
    } else {
        Err(unnamed(sheet))
    }
}

pub fn check_facility_above_it(sheet: &Sheet, readings: &[Reading]) -> Result<()> {
    let of = |gauge| {
        readings
            .iter()
            .filter(move |reading| reading.gauge == gauge)
    };
    let it: BTreeMap<_, _> = of(Gauge::It)
        .map(|it| ((&it.cluster, it.span), it.amount))
        .collect();
    let overhead =
        of(Gauge::Facility).filter_map(|all| Some(all.amount - it.get(&(&all.cluster, all.span))?));
    if overhead.sum::<f64>() < 0.0 {
        return Err(sheet.refusal(
            "`facility_kwh` is below `it_kwh`",
            "the facility's reading includes the IT's; are the columns swapped?",
        ));
    }
    Ok(())
}

/// In a file that has only weekdays, Friday's reading lasts until Monday.
pub fn give_weekends_to_fridays(series: &Series, amounts: &mut [Amount]) {
    let weekday = |time| Time(time).civil(&series.zone).weekday();
    let is_a_weekday = |amount: &Amount| {
        amount.span.hours() > 22.0 && weekday(amount.span.start).to_monday_one_offset() <= 5
    };
    if amounts.len() < 7 || !amounts.iter().all(is_a_weekday) {
        return;
    }
    for next in 1..amounts.len() {
        let until_next = Span::new(amounts[next - 1].span.start, amounts[next].span.start);
        if weekday(until_next.start) == Weekday::Friday && until_next.hours() < 74.0 {
            amounts[next - 1].span = until_next;
        }
    }
}
