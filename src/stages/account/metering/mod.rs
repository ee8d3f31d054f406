//! What the site's meters say: each gauge by day, and the ratios of two gauges over the time that both cover.
//!
//! Must not know: jobs, or the files that the readings come from.

mod sum;

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

pub use self::sum::{Amount, of_meters, time_in_service};
use super::{Factors, Gauge, Reading, Varying};
use crate::tables::{IndicatorDay, MeterDay};
use crate::time::{Day, Month, Span};

/// No facility draws more times its IT energy. A higher ratio is a mistake of unit.
pub const HIGHEST_PUE: f64 = 5.0;

/// One of the EU's indicators: a ratio of two gauges.
#[derive(Clone, Copy)]
pub struct Indicator {
    pub name: &'static str,
    pub top: Gauge,
    pub bottom: Gauge,
}

impl Indicator {
    pub const PUE: Self = Self {
        name: "pue",
        top: Gauge::Facility,
        bottom: Gauge::It,
    };
    pub const WUE: Self = Self {
        name: "wue",
        top: Gauge::Water,
        bottom: Gauge::It,
    };
    pub const ERF: Self = Self {
        name: "erf",
        top: Gauge::ReusedHeat,
        bottom: Gauge::Facility,
    };
    pub const REF: Self = Self {
        name: "ref",
        top: Gauge::Renewable,
        bottom: Gauge::Facility,
    };
    pub const ALL: [Self; 4] = [Self::PUE, Self::WUE, Self::ERF, Self::REF];
}

/// Two gauges' amounts in a time that both cover.
#[derive(Clone, Copy)]
struct Pair {
    span: Span,
    top: f64,
    bottom: f64,
}

/// The readings that reach into a time, by gauge and cluster.
pub struct Gauges<'a>(BTreeMap<(Gauge, Option<&'a str>), Vec<Amount>>);

impl<'a> Gauges<'a> {
    /// The readings are cut at the edges of `span`.
    pub fn during(readings: &'a [Reading], span: Span) -> Self {
        let mut series = BTreeMap::<_, Vec<Amount>>::new();
        for reading in readings
            .iter()
            .filter(|reading| reading.span.overlap(span) > 0)
        {
            let amount = Amount {
                span: reading.span.clip(span),
                value: reading.during(span),
            };
            series
                .entry((reading.gauge, reading.cluster.as_deref()))
                .or_default()
                .push(amount);
        }
        Self(series)
    }

    /// `cluster` is `None` for the site's own.
    pub fn of(&self, gauge: Gauge, cluster: Option<&'a str>) -> &[Amount] {
        self.0.get(&(gauge, cluster)).map_or(&[], Vec::as_slice)
    }

    fn clusters_with(&self, gauge: Gauge) -> Vec<&'a str> {
        self.0
            .keys()
            .filter(|(other, _)| *other == gauge)
            .filter_map(|(_, cluster)| *cluster)
            .collect()
    }

    /// The site's own readings, or else the sum of the clusters'.
    pub fn of_site(&self, gauge: Gauge) -> Vec<Amount> {
        let matching = self.of(gauge, None);
        if !matching.is_empty() {
            return matching.to_vec();
        }
        let parts: Vec<Vec<Amount>> = self
            .clusters_with(gauge)
            .into_iter()
            .map(|cluster| self.of(gauge, Some(cluster)).to_vec())
            .collect();
        of_meters(&parts)
    }

    /// Both gauges must cover the same equipment. `clusters` is how many the site has.
    fn pairs_of_site(&self, indicator: Indicator, clusters: usize) -> Vec<Pair> {
        let covers_site =
            |gauge| !self.of(gauge, None).is_empty() || self.clusters_with(gauge).len() >= clusters;
        if covers_site(indicator.top) && covers_site(indicator.bottom) {
            return pairs(
                &self.of_site(indicator.top),
                &self.of_site(indicator.bottom),
            );
        }
        let of_cluster = |cluster| self.pairs_of_cluster(indicator, cluster);
        self.clusters_with(indicator.top)
            .into_iter()
            .flat_map(of_cluster)
            .collect()
    }

    fn pairs_of_cluster(&self, indicator: Indicator, cluster: &'a str) -> Vec<Pair> {
        pairs(
            self.of(indicator.top, Some(cluster)),
            self.of(indicator.bottom, Some(cluster)),
        )
    }

    pub fn meter_days(&self, zone: &TimeZone) -> Vec<MeterDay> {
        let mut rows = Vec::new();
        for (&(gauge, cluster), amounts) in &self.0 {
            let mut days = BTreeMap::<Day, (f64, i64)>::new();
            for amount in amounts {
                for (day, part) in parts_by_day(amount.span, zone) {
                    let (value, seconds) = days.entry(day).or_default();
                    *value += amount.during(part);
                    *seconds += part.seconds();
                }
            }
            rows.extend(days.into_iter().map(|(day, (value, seconds))| MeterDay {
                day,
                cluster: cluster.map(Into::into),
                measures: gauge.name().into(),
                kwh: (gauge != Gauge::Water).then_some(value),
                coverage: seconds as f64 / day.span(zone).seconds() as f64,
                litres: (gauge == Gauge::Water).then_some(value),
            }));
        }
        rows.sort_by_key(|row| row.day);
        rows
    }

    pub fn indicator_days(&self, zone: &TimeZone, clusters: usize) -> Vec<IndicatorDay> {
        let mut rows = Vec::new();
        for indicator in Indicator::ALL {
            let mut days = BTreeMap::<Day, (IndicatorDay, Vec<Span>)>::new();
            for pair in self.pairs_of_site(indicator, clusters) {
                for (day, part) in parts_by_day(pair.span, zone) {
                    let share = part.seconds() as f64 / pair.span.seconds() as f64;
                    let (row, spans) = days.entry(day).or_default();
                    row.numerator += pair.top * share;
                    row.denominator += pair.bottom * share;
                    spans.push(part);
                }
            }
            for (day, (row, spans)) in days {
                let seconds: i64 = Span::joined(spans, 0)
                    .iter()
                    .map(|span| span.seconds())
                    .sum();
                let coverage = seconds as f64 / day.span(zone).seconds() as f64;
                rows.push(IndicatorDay {
                    day,
                    indicator: indicator.name.into(),
                    coverage,
                    ..row
                });
            }
        }
        rows.sort_by_key(|row| row.day);
        rows
    }
}

fn parts_by_day(span: Span, zone: &TimeZone) -> impl Iterator<Item = (Day, Span)> {
    span.each_day(zone)
        .map(move |day| (day, span.clip(day.span(zone))))
}

fn pairs(mut top: &[Amount], mut bottom: &[Amount]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    while let (Some(upper), Some(lower)) = (top.first(), bottom.first()) {
        if upper.span.overlap(lower.span) > 0 {
            let span = upper.span.clip(lower.span);
            pairs.push(Pair {
                span,
                top: upper.during(span),
                bottom: lower.during(span),
            });
        }
        if upper.span.end <= lower.span.end {
            top = &top[1..];
        } else {
            bottom = &bottom[1..];
        }
    }
    pairs
}

/// An indicator over some days.
pub struct Ratio {
    pub value: f64,
    /// The share of the days' time that both gauges cover.
    pub coverage: f64,
}

impl Ratio {
    /// `days` is how many the period has, with and without rows.
    pub fn of(rows: &[IndicatorDay], indicator: Indicator, days: usize) -> Option<Self> {
        let matching = rows.iter().filter(|row| row.indicator == indicator.name);
        let sum = |amount: fn(&IndicatorDay) -> f64| matching.clone().map(amount).sum::<f64>();
        let bottom = Some(sum(|row| row.denominator)).filter(|&bottom| bottom > 0.0)?;
        Some(Self {
            value: sum(|row| row.numerator) / bottom,
            coverage: sum(|row| row.coverage) / days as f64,
        })
    }
}

/// Whose meters a PUE is taken from.
#[derive(Clone, Copy)]
pub enum PueOf<'a> {
    Site { clusters: usize },
    Cluster(&'a str),
}

/// Facility over IT energy for each month, over the time that both meters cover.
pub fn metered_pue(readings: &[Reading], of: PueOf, zone: &TimeZone) -> Varying {
    let mut steps = Vec::new();
    for month in months_of(
        readings
            .iter()
            .filter(|reading| reading.gauge == Gauge::Facility),
        zone,
    ) {
        let gauges = Gauges::during(readings, month.span(zone));
        let pairs = match of {
            PueOf::Site { .. } if gauges.of(Gauge::Facility, None).is_empty() => continue,
            PueOf::Site { clusters } => gauges.pairs_of_site(Indicator::PUE, clusters),
            PueOf::Cluster(name) => gauges.pairs_of_cluster(Indicator::PUE, name),
        };
        let facility: f64 = pairs.iter().map(|pair| pair.top).sum();
        let it: f64 = pairs.iter().map(|pair| pair.bottom).sum();
        if it > 0.0 && facility <= HIGHEST_PUE * it {
            steps.push((month.span(zone), (facility / it).max(1.0)));
        }
    }
    Varying {
        steps,
        source: "facility meter over IT meter".into(),
        ..Varying::default()
    }
}

fn months_of<'r>(readings: impl Iterator<Item = &'r Reading>, zone: &TimeZone) -> BTreeSet<Month> {
    let times = Span::joined(readings.map(|reading| reading.span), 0);
    times
        .into_iter()
        .flat_map(|span| span.months(zone))
        .collect()
}

/// Every month in which a meter has a reading.
pub fn metered_months(factors: &Factors) -> BTreeSet<Month> {
    months_of(factors.meter.iter(), &factors.zone)
}
