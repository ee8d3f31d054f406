//! When the energy was used, where, and by which account.

use std::collections::BTreeMap;

use anyhow::Result;

use super::books::{fully_loaded, rest};
use super::{Books, chargeback, line_groups, line_series};
use crate::query::{Filter, Key, Usage};
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::sums;
use crate::report::pages::timeline::Timeline;
use crate::report::pages::{Columns, applications};
use crate::report::render::svg::{Series, Shape};
use crate::report::table::{Data, data};
use crate::tables::DailyUsage;
use crate::time::Day;

const TOP_ACCOUNTS: usize = 15;
const GUIDE: &str = "A partition or an account bears the overhead of its own jobs. Fully loaded figures add an account's part of all other lines, in proportion to its jobs' energy.";

/// Facility energy and emissions.
type Totals = BTreeMap<Day, [Option<f64>; 2]>;

pub fn section(books: &Books, page: &mut Page) -> Result<()> {
    let usage = Usage {
        lake: books.lake,
        tree: &books.tree,
        period: books.period,
        filter: &Filter::default(),
    };
    let jobs = usage.by(&[])?.pop().unwrap_or_default();
    export_days(books, page);
    let mut blocks = over_time(books, page);
    let partitions = usage.by(&[Key::Cluster, Key::Partition])?;
    blocks.push(Block::pair([
        by_cluster(books, page),
        by_partition(books, &partitions, &jobs, page),
    ]));
    blocks.push(by_account(books, &usage.by(&[Key::Account])?, &jobs, page));
    blocks.extend(applications::blocks(books.lake, books.period, page)?);
    blocks.extend(chargeback::blocks(books, &usage, &jobs, page)?);
    page.document
        .section("breakdowns", "6. Breakdowns", GUIDE, blocks);
    Ok(())
}

fn intensity(&[kwh, kg]: &[Option<f64>; 2]) -> Option<f64> {
    share(kg.map(|kg| kg * 1000.0), kwh)
}

fn totals(books: &Books, slot: impl Fn(Day) -> Day) -> Totals {
    sums(
        &books.ledger,
        |row| slot(row.day),
        |row| [Some(row.kwh), Some(row.co2e_kg)],
    )
}

fn export_days(books: &Books, page: &mut Page) {
    let days = totals(books, |day| day);
    let rows = days
        .iter()
        .map(|(day, sums)| data![day.to_string(), sums[0], intensity(sums), sums[1]]);
    let columns = [
        ("Day", Unit::Text),
        ("Facility", Unit::Energy),
        ("Intensity g per kWh", Unit::Rate),
        ("Emissions", Unit::Mass),
    ];
    page.exported("by-day", &Data::new("", &columns, rows));
}

/// Energy above intensity, on one time axis: was it us or the grid?
fn over_time(books: &Books, page: &mut Page) -> Vec<Block> {
    let timeline = Timeline::of(books.period);
    let totals = totals(books, |day| timeline.slot(day));
    let peak = totals
        .iter()
        .max_by(|a, b| a.1[0].unwrap_or(0.0).total_cmp(&b.1[0].unwrap_or(0.0)));
    let caption = peak.map(|(&slot, [kwh, _])| {
        format!(
            "The most was used {}: {}.",
            timeline.when(slot),
            page.numbers.energy(*kwh)
        )
    });
    let by_line = sums(&books.ledger, |row| timeline.slot(row.day), line_groups);
    let energy = page.chart(Columns {
        title: &format!("Facility energy by {}", timeline.step().to_lowercase()),
        caption: caption.unwrap_or_default(),
        unit: Unit::Energy,
        unit_name: "",
        label_name: timeline.step(),
        labels: timeline.labels(),
        series: line_series(&by_line, timeline.slots()),
        shape: Shape::Bars,
    });
    vec![energy, intensity_chart(&timeline, &totals, page)]
}

fn intensity_chart(timeline: &Timeline, totals: &Totals, page: &mut Page) -> Block {
    let values: Vec<Option<f64>> = timeline
        .slots()
        .iter()
        .map(|slot| totals.get(slot).and_then(intensity))
        .collect();
    let low = values.iter().flatten().copied().fold(f64::MAX, f64::min);
    let high = values.iter().flatten().copied().fold(0.0, f64::max);
    if high - low < 0.5 {
        return Block::hint(
            "The grid's intensity is one value throughout. An hourly file in `carbon.intensity` would show how it varied.",
        );
    }
    page.chart(Columns {
        title: &format!("Grid intensity by {}", timeline.step().to_lowercase()),
        caption: format!(
            "Weighted by use, it ranged from {} to {} g CO2e/kWh.",
            page.numbers.plain(low),
            page.numbers.plain(high)
        ),
        unit: Unit::Rate,
        unit_name: "g CO2e/kWh",
        label_name: timeline.step(),
        labels: timeline.labels(),
        series: vec![Series::new("Intensity, g/kWh", "s2", values)],
        shape: Shape::Line,
    })
}

fn by_cluster(books: &Books, page: &mut Page) -> Block {
    let clusters = sums(
        &books.ledger,
        |row| (row.cluster.is_none(), row.cluster.as_deref()),
        |row| [line_groups(row)[0], Some(row.kwh), Some(row.co2e_kg)],
    );
    let rows = clusters.into_iter().map(|((_, cluster), [jobs, kwh, kg])| {
        data![
            cluster.unwrap_or("Site-wide, in no cluster"),
            jobs.unwrap_or(0.0),
            kwh,
            kg
        ]
    });
    let columns = [
        ("Cluster", Unit::Text),
        ("Jobs", Unit::Energy),
        ("All lines", Unit::Energy),
        ("Emissions", Unit::Mass),
    ];
    page.exported(
        "by-cluster",
        &Data::new("By cluster", &columns, rows).with_total(),
    )
}

fn by_partition(
    books: &Books,
    partitions: &[DailyUsage],
    jobs: &DailyUsage,
    page: &mut Page,
) -> Block {
    let name = |row: &DailyUsage| {
        format!(
            "{} {}",
            row.cluster,
            row.partition.as_deref().unwrap_or("(partition not known)")
        )
    };
    let mut rows: Vec<_> = partitions
        .iter()
        .map(|row| data![name(row), row.facility_kwh, row.co2e_kg])
        .collect();
    if let Some(kwh) = rest(books, "facility_kwh", jobs.facility_kwh).filter(|kwh| kwh.abs() > 1e-6)
    {
        rows.push(data![
            "Other, not in jobs",
            kwh,
            rest(books, "co2e_kg", jobs.co2e_kg)
        ]);
    }
    let columns = [
        ("Partition", Unit::Text),
        ("Facility energy", Unit::Energy),
        ("Emissions", Unit::Mass),
    ];
    page.exported(
        "by-partition",
        &Data::new("By partition", &columns, rows)
            .largest_first(2)
            .with_total(),
    )
}

fn by_account(books: &Books, accounts: &[DailyUsage], jobs: &DailyUsage, page: &mut Page) -> Block {
    let rows = accounts.iter().map(|row| {
        let name = row.account.as_deref().unwrap_or("(account not known)");
        let loaded = fully_loaded(books, "co2e_kg", |row| row.co2e_kg, row, jobs);
        data![
            name,
            row.runs as f64,
            row.cpu_hours,
            row.gpu_hours,
            row.it_kwh,
            row.co2e_kg,
            loaded
        ]
    });
    let columns = [
        ("Account", Unit::Text),
        ("Runs", Unit::Count),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("IT energy", Unit::Energy),
        ("Own jobs", Unit::Mass),
        ("Fully loaded", Unit::Mass),
    ];
    let table = Data::new("By account", &columns, rows).largest_first(6);
    page.exported(
        "by-account",
        &table.top(TOP_ACCOUNTS).with_meter(6).with_total(),
    )
}
