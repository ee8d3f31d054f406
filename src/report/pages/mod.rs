//! One module for each page, and what they share.

mod applications;
pub mod contacts;
pub mod hardware;
mod history;
pub mod index;
pub mod statement;
pub mod summary;
pub mod sustainability;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::document::{Block, Chart, Document, Tone};
use super::numbers::{Numbers, Unit};
use super::render::svg::Plot;
use super::table::{Data, Datum};
use crate::config::Site;
use crate::lake::Lake;
pub use crate::query::History;
use crate::stages::account::{Label, POWER_MODEL, known_sum};
use crate::tables::{DailyEnergy, Factor, Row, Table};
use crate::text::Text;
use crate::time::{Day, Month};

/// A document while it is built.
pub struct Page<'a> {
    pub site: &'a Site,
    pub numbers: Numbers,
    pub document: Document,
    /// Starts the name of each file beside the page.
    prefix: String,
    charts: usize,
}

/// One series of a chart: its name, its class in the style sheet, and a value for each label.
pub type Series = (&'static str, &'static str, Vec<Option<f64>>);

pub struct Columns<'a> {
    pub title: &'a str,
    pub caption: String,
    pub unit: Unit,
    /// For a unit that does not scale.
    pub unit_name: &'a str,
    pub label_name: &'a str,
    pub labels: Vec<String>,
    pub series: Vec<Series>,
    pub as_line: bool,
}

impl<'a> Page<'a> {
    pub fn new(site: &'a Site, prefix: &str) -> Self {
        let numbers = Numbers::of(site);
        let footer = format!(
            "Made by sledger {}. Days and months are those of {}. Unknown reads n/a.",
            env!("CARGO_PKG_VERSION"),
            site.zone.iana_name().unwrap_or("UTC")
        );
        Self {
            site,
            numbers,
            document: Document {
                footer,
                ..Document::default()
            },
            prefix: prefix.into(),
            charts: 0,
        }
    }

    /// `about` follows the organisation's name below the title.
    fn head(&mut self, kind: &str, title: &str, about: impl IntoIterator<Item = String>) {
        let parts: Vec<String> = self
            .site
            .settings
            .organisation
            .iter()
            .cloned()
            .chain(about)
            .filter(|part| !part.is_empty())
            .collect();
        self.document.kind = kind.into();
        self.document.title = super::shown(title);
        self.document.subtitle = super::shown(&parts.join(" · "));
        self.document.running_title = format!("{kind}, {}", self.document.title);
    }

    fn zone_name(&self) -> &'a str {
        self.site.zone.iana_name().unwrap_or("UTC")
    }

    fn table(&self, data: &Data) -> Block {
        Block::Table(data.shown(&self.numbers))
    }

    /// The table also goes beside the page in full, as `NAME.csv`.
    fn exported(&mut self, name: &str, data: &Data) -> Block {
        self.exported_as(name, data, data)
    }

    fn exported_as(&mut self, name: &str, data: &Data, in_file: &Data) -> Block {
        let file = format!("{}{name}.csv", self.prefix);
        self.document
            .attachments
            .push((file.clone(), in_file.csv()));
        Block::Table(super::document::Table {
            csv: Some(file),
            ..data.shown(&self.numbers)
        })
    }

    fn chart(&mut self, mut chart: Columns) -> Block {
        chart.series.retain(|(.., values)| {
            values
                .iter()
                .any(|value| value.is_some_and(|value| value != 0.0))
        });
        let total = |at: usize| known_sum(chart.series.iter().map(|(.., values)| values[at]));
        let (factor, unit) = chart.unit.scale(
            (0..chart.labels.len())
                .filter_map(total)
                .fold(0.0, f64::max),
        );
        let columns: Vec<_> = [(chart.label_name, Unit::Text)]
            .into_iter()
            .chain(chart.series.iter().map(|(name, ..)| (*name, chart.unit)))
            .collect();
        let row = |at: usize| {
            [Datum::from(chart.labels[at].clone())]
                .into_iter()
                .chain(chart.series.iter().map(|(.., values)| values[at].into()))
                .collect()
        };
        let data = Data::new(
            "",
            &columns,
            (0..chart.labels.len())
                .filter(|&at| total(at).is_some())
                .map(row),
        )
        .top(usize::MAX)
        .with_meter(1);
        self.charts += 1;
        let plot = Plot {
            id: self.charts,
            description: &format!("{}. {}", chart.title, chart.caption),
            height: if chart.as_line { 140.0 } else { 200.0 },
            labels: &chart.labels,
            series: chart
                .series
                .iter()
                .map(|(_, class, values)| {
                    (
                        *class,
                        values
                            .iter()
                            .map(|value| value.map(|value| value * factor))
                            .collect(),
                    )
                })
                .collect(),
            as_line: chart.as_line,
            tick: &|value| self.numbers.exact(value),
            total: &|value| self.numbers.plain(value),
        };
        Block::Chart(Chart {
            title: super::shown(chart.title),
            unit: if unit.is_empty() {
                chart.unit_name
            } else {
                unit
            }
            .into(),
            legend: chart
                .series
                .iter()
                .filter(|_| !chart.as_line)
                .map(|(name, class, _)| ((*name).to_owned(), *class))
                .collect(),
            svg: plot.draw(),
            table: data.shown(&self.numbers),
            caption: chart.caption,
        })
    }

    /// Names each built-in default in use, with the key that replaces it.
    fn notice_defaults<'f>(&mut self, factors: impl IntoIterator<Item = &'f Factor>) {
        let defaults = factors.into_iter().filter(|factor| factor.is_default);
        let (of_models, others): (Vec<&Factor>, Vec<&Factor>) =
            defaults.partition(|factor| factor.key.starts_with(POWER_MODEL));
        let used: BTreeMap<&Text, &Factor> = others
            .into_iter()
            .map(|factor| (&factor.key, factor))
            .collect();
        let describe = |factor: &&Factor| match factor.key.as_str() {
            "memory_mib" => "no memory where its size is not known (`memory_mib`)".to_owned(),
            "carbon.pue" => format!(
                "a PUE of {} (`carbon.pue`)",
                self.numbers.exact(factor.value)
            ),
            key => format!(
                "{} {} (`{key}`)",
                self.numbers.exact(factor.value),
                factor.unit
            ),
        };
        let mut assumed: Vec<String> = used.values().map(describe).collect();
        if !of_models.is_empty() {
            assumed.push(
                "the power of typical nodes of their size (`idle_watts` and `busy_watts`)".into(),
            );
        }
        if !assumed.is_empty() {
            let list = assumed.join(", ");
            self.document.notice(
                Tone::Warn,
                "Default factors in use",
                "",
                &format!("These figures assume {list}. Set those keys in the pipeline file for the site's own."),
            );
        }
    }
}

/// Sums `amounts` over the rows that share a key, in the order of the keys.
fn sums<R, K: Ord, const N: usize>(
    rows: impl IntoIterator<Item = R>,
    key: impl Fn(&R) -> K,
    amounts: impl Fn(&R) -> [Option<f64>; N],
) -> BTreeMap<K, [Option<f64>; N]> {
    let mut groups = BTreeMap::new();
    for row in rows {
        let sums = groups.entry(key(&row)).or_insert([None; N]);
        sums.iter_mut()
            .zip(amounts(&row))
            .for_each(|(sum, amount)| *sum = known_sum([*sum, amount]));
    }
    groups
}

fn total<R, const N: usize>(
    rows: impl IntoIterator<Item = R>,
    amounts: impl Fn(&R) -> [Option<f64>; N],
) -> [Option<f64>; N] {
    sums(rows, |_| (), amounts).remove(&()).unwrap_or([None; N])
}

fn read_months<R: Row>(
    lake: &Lake,
    table: &Table<R>,
    months: impl IntoIterator<Item = Month>,
) -> Result<Vec<R>> {
    let periods: Vec<String> = months.into_iter().map(|month| month.to_string()).collect();
    lake.read(table, |file| {
        periods.iter().any(|period| file.part.period == period)
    })
}

fn clusters_in<'a>(names: impl IntoIterator<Item = &'a Text>) -> String {
    let names: BTreeSet<&str> = names.into_iter().map(Text::as_str).collect();
    match names.into_iter().collect::<Vec<_>>()[..] {
        [] | [""] => String::new(),
        [only] => format!("cluster {only}"),
        ref few @ ([_, _] | [_, _, _] | [_, _, _, _]) => format!("clusters {}", few.join(", ")),
        ref many => format!("{} clusters", many.len()),
    }
}

/// As in "January to March 2026, June 2026".
fn month_names(months: &[Month]) -> String {
    let name = |months: &[Month]| match *months {
        [first, .., last] if first.january() == last.january() => {
            format!("{} to {}", day_name(first.first_day(), "%B"), last.name())
        }
        [first, .., last] => format!("{} to {}", first.name(), last.name()),
        _ => months[0].name(),
    };
    let names: Vec<String> = months.chunk_by(|a, b| *b <= a.plus(1)).map(name).collect();
    names.join(", ")
}

fn currency(factors: &[Factor]) -> &str {
    let tariff = factors.iter().find(|factor| factor.key == "carbon.tariff");
    tariff.map_or("", |factor| factor.unit.trim_end_matches("/kWh"))
}

/// One row for each basis, the best first.
fn by_basis(days: &[DailyEnergy]) -> Vec<DailyEnergy> {
    let of_label = |label: Label| {
        let own = days.iter().filter(|row| row.basis == label.name());
        let [runs, cpu_hours, it_kwh, low_kwh, high_kwh] = total(own, |row| {
            [
                Some(row.runs as f64),
                row.cpu_hours,
                row.it_kwh,
                row.low_kwh,
                row.high_kwh,
            ]
        });
        Some(DailyEnergy {
            basis: label.name().into(),
            runs: runs? as i64,
            cpu_hours,
            it_kwh,
            low_kwh,
            high_kwh,
            ..DailyEnergy::default()
        })
    };
    Label::ALL.into_iter().filter_map(of_label).collect()
}

fn day_name(day: Day, format: &str) -> String {
    day.date().strftime(format).to_string()
}

fn rule_title<'a>(lake: &'a Lake, tag: &'a str) -> &'a str {
    lake.state().title(tag)
}

fn heading_name(heading: &str) -> &str {
    match heading {
        "lost" => "Lost to the site",
        "failed" => "Failed",
        "timed-out" => "Timed out",
        "cancelled" => "Cancelled",
        _ => "Under-used",
    }
}

/// Timed-out and cancelled work may have been checkpointed, and is shown apart.
fn is_plain_waste(heading: &str) -> bool {
    !matches!(heading, "timed-out" | "cancelled")
}
