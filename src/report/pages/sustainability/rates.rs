//! How full the clusters were, what an hour emitted, and the facility's indicators.

use super::Books;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::sums;
use crate::report::table::{Data, data};
use crate::stages::account::known_sum;
use crate::tables::PartitionDay;

pub fn section(books: &Books, page: &mut Page) {
    let mut blocks = vec![page.exported("utilisation", &utilisation(books))];
    let indicators = indicators(books);
    let hint = if indicators.rows.is_empty() {
        "Facility indicators (PUE, WUE, ERF, REF) need meters of the IT and of the facility, in `[[carbon.meters]]`.".into()
    } else {
        format!(
            "An indicator is taken over the time that both of its meters cover. Coverage is that time's share of the {}.",
            books.period.noun()
        )
    };
    let tables = [("rates", rates(books)), ("indicators", indicators)];
    let with_rows = tables.iter().filter(|(_, table)| !table.rows.is_empty());
    blocks.push(Block::pair(
        with_rows.map(|(name, table)| page.exported(name, table)),
    ));
    blocks.push(Block::hint(hint));
    let guide = "Rates are those of the jobs themselves, with PUE and without idle nodes.";
    page.document
        .section("rates", "7. Utilisation and rates", guide, blocks);
}

/// The node-hours that stand for these CPU-hours of the day.
fn node_hours(day: &PartitionDay, cpu_hours: Option<f64>) -> Option<f64> {
    let all = known_sum([
        day.allocated_cpu_hours,
        Some(day.idle_cpu_hours?),
        day.down_cpu_hours,
    ]);
    Some(share(cpu_hours, all)? * day.total_node_hours?)
}

fn utilisation(books: &Books) -> Data {
    let amounts = |day: &&PartitionDay| {
        let [held, idle, down] = [
            day.allocated_cpu_hours,
            day.idle_cpu_hours,
            day.down_cpu_hours,
        ]
        .map(|hours| node_hours(day, hours));
        [
            held,
            idle,
            down,
            day.allocated_cpu_hours,
            day.allocated_gpu_hours,
        ]
    };
    let clusters = sums(&books.fullness, |day| day.cluster.as_str(), amounts);
    let rows = clusters
        .into_iter()
        .map(|(cluster, [held, idle, down, cpu, gpu])| {
            data![
                cluster,
                share(held, known_sum([held, idle, down])),
                held,
                idle,
                down,
                cpu,
                gpu
            ]
        });
    let columns = [
        ("Cluster", Unit::Text),
        ("Allocated", Unit::Percent),
        ("Allocated node-hours", Unit::Hours),
        ("Idle", Unit::Hours),
        ("Down", Unit::Hours),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
    ];
    Data::new("Utilisation", &columns, rows)
        .with_meter(1)
        .with_total()
}

fn rates(books: &Books) -> Data {
    let row = |(name, kind): (&str, &str)| {
        let [kwh, grams, sci] =
            ["kwh", "g", "sci_g"].map(|what| books.value(&format!("{what}_per_{kind}_hour")));
        Some(data![name, kwh? * 1000.0, grams, sci])
    };
    let kinds = [
        ("Core-hour, jobs without a GPU", "cpu"),
        ("GPU-hour, jobs with one", "gpu"),
    ];
    let columns = [
        ("For each", Unit::Text),
        ("Facility Wh", Unit::Rate),
        ("g CO2e", Unit::Rate),
        ("With embodied (SCI)", Unit::Rate),
    ];
    Data::new("Rates", &columns, kinds.into_iter().filter_map(row))
}

fn indicators(books: &Books) -> Data {
    let row = |(name, figure): (&str, &str)| {
        Some(data![
            name,
            books.value(figure)?,
            books.value(&format!("{figure}_coverage"))
        ])
    };
    let indicators = [
        ("PUE: facility over IT energy", "metered_pue"),
        ("WUE: litres for each IT kWh", "metered_wue"),
        ("ERF: reused heat over facility energy", "metered_erf"),
        ("REF: renewable over facility energy", "metered_ref"),
    ];
    let columns = [
        ("Indicator", Unit::Text),
        ("Value", Unit::Rate),
        ("Coverage", Unit::Percent),
    ];
    Data::new(
        "Facility indicators, from meters",
        &columns,
        indicators.into_iter().filter_map(row),
    )
}
