//! One user's or account's footprint, with the figures that GreenAlgorithms4HPC gives.

use anyhow::Result;

use super::{
    Columns, History, Page, clusters_in, day_name, heading_name, read_months, sums, total,
};
use crate::error::usage;
use crate::lake::Lake;
use crate::report::document::{Block, Document};
use crate::report::numbers::{Unit, share};
use crate::report::table::{Data, data};
use crate::stages::account::{CAR_KM_GRAMS, PARIS_DUBLIN_GRAMS, TREE_MONTH_GRAMS};
use crate::tables::{DAILY_ADVICE, DAILY_USAGE, DAILY_WASTE, FACTORS};
use crate::text::{self, Text};
use crate::time::Month;

pub struct Subject {
    pub user: Option<String>,
    pub account: Option<String>,
}

impl Subject {
    fn parts(&self) -> impl Iterator<Item = (&str, &str)> {
        [("user", &self.user), ("account", &self.account)]
            .into_iter()
            .filter_map(|(kind, name)| Some((kind, name.as_deref()?)))
    }

    pub fn file_name(&self) -> String {
        self.parts()
            .map(|(kind, name)| format!("{kind}-{}", text::path_safe(name)))
            .collect::<Vec<_>>()
            .join("-")
    }

    fn holds(&self, user: &Option<Text>, account: &Option<Text>) -> bool {
        [(&self.user, user), (&self.account, account)]
            .iter()
            .all(|(wanted, name)| wanted.is_none() || wanted.as_deref() == name.as_deref())
    }
}

pub fn document(
    lake: &Lake,
    history: &History,
    subject: &Subject,
    month: Option<Month>,
    mut page: Page,
) -> Result<Document> {
    let months: Vec<Month> = month.map_or_else(|| history.months().collect(), |month| vec![month]);
    let name = subject
        .parts()
        .map(|(kind, name)| format!("{kind} {name}"))
        .collect::<Vec<_>>()
        .join(", ");
    let (days, others): (Vec<_>, Vec<_>) = read_months(lake, &DAILY_USAGE, months.clone())?
        .into_iter()
        .partition(|row| subject.holds(&row.user_name, &row.account));
    let Some((first, last)) = days
        .iter()
        .map(|row| row.day)
        .min()
        .zip(days.iter().map(|row| row.day).max())
    else {
        let known = others.iter().filter_map(|row| {
            if subject.user.is_some() {
                row.user_name.as_deref()
            } else {
                row.account.as_deref()
            }
        });
        let help = text::suggestion(subject.parts().next().map_or("", |(_, name)| name), known);
        return Err(usage(format!(
            "the lake has no use by {name}{}{help}",
            month
                .map(|month| format!(" in {month}"))
                .unwrap_or_default()
        )));
    };
    let mut waste = read_months(lake, &DAILY_WASTE, months.clone())?;
    let mut findings = read_months(lake, &DAILY_ADVICE, months.clone())?;
    waste.retain(|row| subject.holds(&row.user_name, &row.account));
    findings.retain(|row| subject.holds(&row.user_name, &row.account));
    page.head(
        "Footprint statement",
        &name,
        [
            clusters_in(days.iter().map(|row| &row.cluster)),
            format!("{first} to {last}"),
        ],
    );
    let factors = read_months(lake, &FACTORS, months.clone())?;
    page.notice_defaults(&factors);
    let numbers = page.numbers.clone();
    let [runs, cpu_hours, gpu_hours, it, facility, kg, cost] = total(&days, |row| {
        [
            Some(row.runs as f64),
            row.cpu_hours,
            row.gpu_hours,
            row.it_kwh,
            row.facility_kwh,
            row.co2e_kg,
            row.cost,
        ]
    });
    let [failed_runs, failed_kg] = total(
        waste.iter().filter(|row| row.waste_heading != "under-used"),
        |row| [Some(row.runs as f64), row.co2e_kg],
    )
    .map(|sum| sum.unwrap_or(0.0));
    let [saving] = total(&waste, |row| [row.memory_saving_kg]);
    let currency = factors
        .iter()
        .find(|factor| factor.key == "carbon.tariff")
        .map_or("", |factor| factor.unit.trim_end_matches("/kWh"));
    let document = &mut page.document;
    document.figure(
        "Carbon footprint",
        numbers.parts(kg, Unit::Mass),
        ["location-based, with PUE".into()],
    );
    document.figure(
        "Energy",
        numbers.parts(facility, Unit::Energy),
        [format!("{} before PUE", numbers.energy(it))]
            .into_iter()
            .chain(cost.map(|cost| format!("costing {} {currency}", numbers.plain(cost)))),
    );
    document.figure(
        "Jobs",
        numbers.parts(runs, Unit::Count),
        [
            format!("{} CPU-hours", numbers.plain(cpu_hours)),
            format!("{} GPU-hours", numbers.plain(gpu_hours)),
        ],
    );
    document.figure(
        "Jobs that did not complete",
        numbers.parts(share(failed_runs, runs), Unit::Percent),
        [
            format!("{} of {}", numbers.count(failed_runs), numbers.count(runs)),
            format!("emitting {}", numbers.mass(failed_kg)),
        ],
    );
    let like = |grams: f64| numbers.plain(kg.map(|kg| kg * 1000.0 / grams));
    document.overview.push(Block::facts([
        (
            "Saved by asking only for the memory needed",
            numbers.mass(saving),
        ),
        (
            "For illustration",
            format!(
                "{} tree-months, {} km by car, or {} flights from Paris to Dublin",
                like(TREE_MONTH_GRAMS),
                like(CAR_KM_GRAMS),
                like(PARIS_DUBLIN_GRAMS)
            ),
        ),
    ]));

    let by_day = last.0 - first.0 <= 62;
    let slot = |day: crate::time::Day| if by_day { day } else { day.month().first_day() };
    let (by_slot, mut slots) = (
        sums(&days, |row| slot(row.day), |row| [row.co2e_kg]),
        first.through(last).map(slot).collect::<Vec<_>>(),
    );
    slots.dedup();
    let chart = page.chart(Columns {
        title: "Emissions over time",
        caption: "Energy belongs to the day on which it was used.".into(),
        unit: Unit::Mass,
        unit_name: "",
        label_name: if by_day { "Day" } else { "Month" },
        labels: slots
            .iter()
            .map(|&day| day_name(day, if by_day { "%-d %b" } else { "%b %y" }))
            .collect(),
        series: vec![(
            "Emissions",
            "s1",
            slots
                .iter()
                .map(|day| by_slot.get(day).and_then(|[kg]| *kg))
                .collect(),
        )],
        as_line: false,
    });
    let by_place = sums(
        &days,
        |row| (row.cluster.as_str(), row.partition.as_deref()),
        |row| [row.cpu_hours, row.gpu_hours, row.facility_kwh, row.co2e_kg],
    );
    let rows = by_place
        .into_iter()
        .map(|((cluster, partition), [cpu, gpu, kwh, kg])| {
            data![cluster, partition, cpu, gpu, kwh, kg]
        });
    let columns = [
        ("Cluster", Unit::Text),
        ("Partition", Unit::Text),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("Energy", Unit::Energy),
        ("Emissions", Unit::Mass),
    ];
    let places = page.table(
        &Data::new("By partition", &columns, rows)
            .largest_first(5)
            .with_meter(5)
            .with_total(),
    );
    page.document
        .section("use", "Where it came from", "", vec![chart, places]);

    let by_heading = sums(
        &waste,
        |row| row.waste_heading.as_str(),
        |row| [Some(row.runs as f64), row.it_kwh, row.avoidable_kwh],
    );
    let rows = by_heading
        .into_iter()
        .map(|(heading, [runs, kwh, avoidable])| {
            data![heading_name(heading), runs, kwh, avoidable]
        });
    let mut blocks = vec![
        page.table(
            &Data::new(
                "By outcome",
                &[
                    ("Heading", Unit::Text),
                    ("Runs", Unit::Count),
                    ("IT energy", Unit::Energy),
                    ("Avoidable", Unit::Energy),
                ],
                rows,
            )
            .with_total(),
        ),
    ];
    if !findings.is_empty() {
        blocks.push(super::summary::advice(lake, &findings, &page.numbers));
    }
    page.document
        .section("savings", "What could be saved", "", blocks);
    Ok(page.document)
}
