//! A chart of columns or of a line, with the table that stands for it in Markdown.

use super::page::Page;
use crate::report::document::{Block, Chart};
use crate::report::numbers::{Scale, Unit};
use crate::report::render::svg::{Plot, Series, Shape};
use crate::report::shown;
use crate::report::table::{Data, Datum};
use crate::stages::account::known_sum;

pub struct Columns<'a> {
    pub title: &'a str,
    pub caption: String,
    pub unit: Unit,
    /// For a unit that does not scale.
    pub unit_name: &'a str,
    pub label_name: &'a str,
    pub labels: Vec<String>,
    pub series: Vec<Series>,
    pub shape: Shape,
}

impl Columns<'_> {
    fn total(&self, at: usize) -> Option<f64> {
        known_sum(self.series.iter().map(|series| series.values[at]))
    }

    fn data(&self) -> Data {
        let mut columns = vec![(self.label_name, Unit::Text)];
        columns.extend(self.series.iter().map(|series| (series.name, self.unit)));
        let row = |at: usize| {
            let mut row = vec![Datum::from(self.labels[at].clone())];
            row.extend(
                self.series
                    .iter()
                    .map(|series| Datum::from(series.values[at])),
            );
            row
        };
        let known = (0..self.labels.len()).filter(|&at| self.total(at).is_some());
        Data::new("", &columns, known.map(row))
            .top(usize::MAX)
            .with_meter(1)
    }

    fn legend(&self) -> Vec<(String, &'static str)> {
        match self.shape {
            Shape::Line => Vec::new(),
            Shape::Bars => self
                .series
                .iter()
                .map(|series| (series.name.to_owned(), series.class))
                .collect(),
        }
    }
}

impl Page<'_> {
    pub(super) fn chart(&mut self, mut chart: Columns) -> Block {
        chart
            .series
            .retain(|series| series.values.iter().flatten().any(|&value| value != 0.0));
        let totals = (0..chart.labels.len()).filter_map(|at| chart.total(at));
        let Scale { factor, name: unit } = chart.unit.scale(totals.fold(0.0, f64::max));
        self.charts += 1;
        let plot = Plot {
            id: self.charts,
            description: &format!("{}. {}", chart.title, chart.caption),
            labels: &chart.labels,
            series: chart
                .series
                .iter()
                .map(|series| series.times(factor))
                .collect(),
            shape: chart.shape,
            tick: &|value| self.numbers.exact(value),
            total: &|value| self.numbers.plain(value),
        };
        let unit = if unit.is_empty() {
            chart.unit_name
        } else {
            unit
        };
        Block::Chart(Chart {
            title: shown(chart.title),
            unit: unit.into(),
            legend: chart.legend(),
            svg: plot.draw(),
            table: chart.data().shown(&self.numbers),
            caption: chart.caption,
        })
    }
}
