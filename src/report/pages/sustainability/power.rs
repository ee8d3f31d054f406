//! How the nodes' power was modelled, and how well the model meets the readings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Books;
use crate::report::document::{Block, Chart};
use crate::report::numbers::{Numbers, Unit};
use crate::report::pages::page::Page;
use crate::report::pages::sums::sums;
use crate::report::render::svg::{Point, Scatter};
use crate::report::table::{Data, data};
use crate::stages::account::power::PowerSource;
use crate::tables::{POWER_MODELS, POWER_SAMPLES, PowerModel, PowerSample};
use crate::text::{Text, counted};

/// One for each type of node that is plotted.
const CLASSES: [&str; 4] = ["s1", "s2", "s3", "s4"];
/// The table behind a plot has the means of this many groups of points.
const GROUPS: usize = 5;

pub fn blocks(books: &Books, page: &mut Page) -> Result<Vec<Block>> {
    let month = books.last_month_on_record();
    let models = books.lake.read_period(&POWER_MODELS, month)?;
    if models.is_empty() {
        return Ok(Vec::new());
    }
    let samples = books.lake.read_period(&POWER_SAMPLES, month)?;
    let mut blocks = vec![
        Block::text(origin(&models, &page.numbers)),
        table(&models, page),
    ];
    if books.month().is_none() {
        blocks.push(Block::text(format!(
            "These are the models of {}. Each month's report has its own.",
            month.name()
        )));
    }
    let plots = [
        against_runs(&samples, &page.numbers),
        against_meter(books, &page.numbers),
    ];
    let plots: Vec<Block> = plots.into_iter().flatten().collect();
    if !plots.is_empty() {
        blocks.push(Block::pair(plots));
    }
    Ok(blocks)
}

/// One sentence on how the models were obtained.
fn origin(models: &[PowerModel], numbers: &Numbers) -> String {
    let mut clauses = Vec::new();
    for source in PowerSource::ALL {
        let of_source: Vec<&PowerModel> = models
            .iter()
            .filter(|model| model.source == source.name())
            .collect();
        if of_source.is_empty() {
            continue;
        }
        let mut clause = how_obtained(source, &of_source, numbers);
        if of_source.len() < models.len() {
            clause += &format!(" for {} of node", counted(of_source.len(), "type"));
        }
        clauses.push(clause);
    }
    format!(
        "Energy without a reading comes from a power model, which was {}.",
        clauses.join(", and ")
    )
}

fn how_obtained(source: PowerSource, models: &[&PowerModel], numbers: &Numbers) -> String {
    let months: BTreeSet<_> = models
        .iter()
        .filter_map(|model| model.evidence_month)
        .collect();
    let months: Vec<String> = months.into_iter().map(|day| day.month().name()).collect();
    let months = months.join(" and ");
    match source {
        PowerSource::Configured => "configured by the site".into(),
        PowerSource::FittedJobs => {
            let runs: i64 = models.iter().filter_map(|model| model.runs).sum();
            format!(
                "fitted on {} measured runs of {months}",
                numbers.count(runs as f64)
            )
        }
        PowerSource::FittedMeter => format!("fitted on the IT meter's readings of {months}"),
        PowerSource::Typical => {
            "taken from typical figures for the nodes' size, after SPECpower".into()
        }
    }
}

fn table(models: &[PowerModel], page: &mut Page) -> Block {
    let columns = [
        ("Cluster", Unit::Text),
        ("Node type", Unit::Text),
        ("Source", Unit::Text),
        ("Idle W", Unit::Count),
        ("Busy W", Unit::Count),
        ("Runs", Unit::Count),
        ("Median error", Unit::Percent),
    ];
    let rows = models.iter().map(|model| {
        data![
            model.cluster.as_str(),
            model.node_type.as_str(),
            model.source.as_str(),
            model.idle_watts,
            model.busy_watts,
            model.runs.map(|runs| runs as f64),
            model.median_error
        ]
    });
    page.exported(
        "power-models",
        &Data::new("Power of one node", &columns, rows).top(usize::MAX),
    )
}

struct Plotted<'a> {
    title: &'a str,
    unit: &'a str,
    /// What one point is.
    noun: &'a str,
    legend: Vec<(String, &'static str)>,
    points: Vec<Point>,
}

fn against_runs(samples: &[PowerSample], numbers: &Numbers) -> Option<Block> {
    let mut by_type = BTreeMap::<(&Text, &Text), Vec<&PowerSample>>::new();
    for sample in samples {
        by_type
            .entry((&sample.cluster, &sample.node_type))
            .or_default()
            .push(sample);
    }
    let mut types: Vec<_> = by_type.into_iter().collect();
    types.sort_by_key(|(_, samples)| std::cmp::Reverse(samples.len()));

    let mut legend = Vec::new();
    let mut points = Vec::new();
    for (((cluster, node_type), samples), class) in types.into_iter().zip(CLASSES) {
        legend.push((
            crate::report::shown(&format!("{cluster}, {node_type}")),
            class,
        ));
        points.extend(samples.iter().map(|sample| Point {
            modelled: sample.model_watts,
            measured: sample.reading_watts,
            class,
        }));
    }
    Plotted {
        title: "Reading against model",
        unit: "W for each node",
        noun: "measured run",
        legend,
        points,
    }
    .chart(numbers)
}

/// Only days that a meter covers have an unexplained line.
fn against_meter(books: &Books, numbers: &Numbers) -> Option<Block> {
    let of_it = books.ledger.iter().filter(|row| row.line != "overhead");
    let by_day = sums(
        of_it,
        |row| row.day,
        |row| {
            [
                Some(row.kwh),
                (row.line == "unexplained").then_some(row.kwh),
            ]
        },
    );
    let point = |[metered, unexplained]: [Option<f64>; 2]| {
        Some(Point {
            modelled: metered? - unexplained?,
            measured: metered?,
            class: CLASSES[0],
        })
    };
    let points = by_day
        .into_values()
        .filter_map(point)
        .filter(|point| point.modelled > 0.0 && point.measured > 0.0)
        .collect();
    Plotted {
        title: "Meter against model",
        unit: "kWh of IT energy",
        noun: "day",
        legend: Vec::new(),
        points,
    }
    .chart(numbers)
}

impl Plotted<'_> {
    fn chart(mut self, numbers: &Numbers) -> Option<Block> {
        let mut errors: Vec<f64> = self
            .points
            .iter()
            .map(|point| (point.modelled / point.measured - 1.0).abs())
            .collect();
        errors.sort_by(f64::total_cmp);
        let caption = format!(
            "Over the {} shown, the median error is {}. On the dashed line the two agree.",
            counted(errors.len(), self.noun),
            numbers.percent(*errors.get(errors.len() / 2)?)
        );
        let scatter = Scatter {
            description: &format!("{}. {caption}", self.title),
            points: &self.points,
            tick: &|value| numbers.exact(value),
        };
        let svg = scatter.draw();
        self.points
            .sort_by(|a, b| a.modelled.total_cmp(&b.modelled));
        Some(Block::Chart(Chart {
            title: self.title.into(),
            caption,
            unit: self.unit.into(),
            svg,
            table: self.groups().shown(numbers),
            legend: self.legend,
        }))
    }

    fn groups(&self) -> Data {
        let row = |group: &[Point]| {
            let mean = |value: fn(&Point) -> f64| {
                group.iter().map(value).sum::<f64>() / group.len() as f64
            };
            data![
                counted(group.len(), self.noun),
                mean(|point| point.modelled),
                mean(|point| point.measured)
            ]
        };
        let columns = [
            ("From least to most", Unit::Text),
            ("Mean by model", Unit::Rate),
            ("Mean reading", Unit::Rate),
        ];
        Data::new(
            "",
            &columns,
            self.points
                .chunks(self.points.len().div_ceil(GROUPS))
                .map(row),
        )
    }
}
