//! The site's ledger: jobs, idle, down, other IT, unexplained and overhead, closing on the meter.
//!
//! It is kept by quarter hour, so that a monthly reading meets the intensity of the hours in which it was drawn.
//! Invariant: jobs are never scaled to hide a difference.

use std::ops::Range;

use super::metering::{Amount, Gauges};
use super::month::ClusterMonth;
use super::rates::{Fill, Rate, Rates};
use super::standing::{self, Standing};
use super::sums::known_sum;
use super::{Factors, Gauge};
use crate::tables::LedgerLine;
use crate::text::Text;
use crate::time::{Day, HOUR, Month, QUARTER_HOUR, Span};

#[derive(Clone, Copy)]
pub enum Line {
    Jobs,
    Idle,
    Down,
    OtherIt,
    Unexplained,
    Overhead,
}

impl Line {
    pub const ALL: [Self; 6] = [
        Self::Jobs,
        Self::Idle,
        Self::Down,
        Self::OtherIt,
        Self::Unexplained,
        Self::Overhead,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Idle => "idle",
            Self::Down => "down",
            Self::OtherIt => "other_it",
            Self::Unexplained => "unexplained",
            Self::Overhead => "overhead",
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    pub rows: Vec<LedgerLine>,
    pub metered: Metered,
    pub comparisons: Vec<Comparison>,
    /// Facility energy by where its intensity comes from, in the order of [`Fill::ALL`].
    pub kwh_by_fill: [f64; 5],
    /// The amortised emissions of making all nodes, busy or not.
    pub embodied_kg: Option<f64>,
    /// The idle and down energy that rests on typical figures.
    pub typical_standing_kwh: f64,
    pub default_pue: bool,
    pub default_intensity: bool,
}

/// The energy that was read from meters.
#[derive(Clone, Copy, Default)]
pub struct Metered {
    pub it_kwh: f64,
    pub facility_kwh: f64,
    /// The IT energy of the times that either meter covers.
    pub reconciled_kwh: f64,
}

/// A meter beside what was computed, over the time that has both readings and records.
pub struct Comparison {
    pub cluster: Option<Text>,
    pub gauge: Gauge,
    pub metered_kwh: f64,
    pub computed_kwh: f64,
}

/// One quarter hour of a cluster, or of the site.
#[derive(Clone, Copy, Default)]
struct Quarter {
    lines: [Option<f64>; 6],
    /// With those of the clusters below it.
    it: f64,
    facility: f64,
    has_records: bool,
    has_it_meter: bool,
    has_facility_meter: bool,
    /// For the site: what its clusters have had from meters of their own, and booked as overhead.
    below: Metered,
    overhead_below: f64,
    /// For the site: every cluster with records has an IT meter of its own.
    has_metered_parts: bool,
}

/// A gauge's reading in one quarter hour, and the share of that time that it covers.
#[derive(Clone, Copy, Default)]
struct Share {
    kwh: f64,
    coverage: f64,
}

struct Books<'a> {
    factors: &'a Factors,
    gauges: &'a Gauges<'a>,
    span: Span,
    /// Each day with its quarter hours.
    days: Vec<(Day, Range<usize>)>,
    ledger: Ledger,
}

impl Ledger {
    pub fn new<'a>(
        clusters: &[ClusterMonth<'a>],
        factors: &'a Factors,
        gauges: &'a Gauges<'a>,
        month: Month,
    ) -> Self {
        let mut books = Books::open(factors, gauges, month);
        let mut site = vec![
            Quarter {
                has_metered_parts: true,
                ..Quarter::default()
            };
            books.quarter_count()
        ];
        for cluster in clusters {
            books.add_cluster(cluster, &mut site);
        }
        books.add_site(&mut site);
        books.ledger.rows.sort_by_key(|row| row.day);
        books.ledger
    }

    pub fn kwh(&self, line: Line) -> Option<f64> {
        let rows = self.rows.iter().filter(|row| row.line == line.name());
        known_sum(rows.map(|row| Some(row.kwh)))
    }
}

impl Metered {
    fn add(&mut self, more: Self) {
        self.it_kwh += more.it_kwh;
        self.facility_kwh += more.facility_kwh;
        self.reconciled_kwh += more.reconciled_kwh;
    }
}

impl Quarter {
    fn add(&mut self, line: Line, kwh: f64, pue: f64) {
        *self.lines[line as usize].get_or_insert(0.0) += kwh;
        self.it += kwh;
        self.facility += kwh * pue;
    }

    fn has_meter(&self) -> bool {
        self.has_it_meter || self.has_facility_meter
    }

    fn metered(&self) -> Metered {
        let if_so = |holds: bool, kwh: f64| if holds { kwh } else { 0.0 };
        Metered {
            it_kwh: if_so(self.has_it_meter, self.it),
            facility_kwh: if_so(self.has_facility_meter, self.facility),
            reconciled_kwh: if_so(self.has_meter(), self.it),
        }
    }

    fn take_in(&mut self, cluster: &Self) {
        self.it += cluster.it;
        self.facility += cluster.facility;
        self.has_records |= cluster.has_records;
        self.has_metered_parts &= cluster.has_it_meter || !cluster.has_records;
        self.below.add(cluster.metered());
        self.overhead_below += cluster.lines[Line::Overhead as usize].unwrap_or(0.0);
    }
}

impl Share {
    /// Where a gap begins within the quarter hour, `computed_kwh` fills the rest. `None` without a reading.
    fn filled(self, computed_kwh: f64) -> Option<f64> {
        let gap = if self.coverage < 1.0 - 1e-9 {
            1.0 - self.coverage
        } else {
            0.0
        };
        (self.coverage > 0.0).then_some(self.kwh + gap * computed_kwh)
    }
}

impl<'a> Books<'a> {
    fn open(factors: &'a Factors, gauges: &'a Gauges<'a>, month: Month) -> Self {
        let mut books = Self {
            factors,
            gauges,
            span: month.span(&factors.zone),
            days: Vec::new(),
            ledger: Ledger::default(),
        };
        books.days = month
            .days()
            .map(|day| (day, books.quarters_of(day.span(&factors.zone))))
            .collect();
        books
    }

    fn quarters_of(&self, span: Span) -> Range<usize> {
        let first = (span.start - self.span.start) / QUARTER_HOUR;
        first as usize..((span.end - self.span.start) as usize).div_ceil(QUARTER_HOUR as usize)
    }

    fn quarter_count(&self) -> usize {
        self.quarters_of(self.span).end
    }

    fn quarter(&self, index: usize) -> Span {
        let start = self.span.start + index as i64 * QUARTER_HOUR;
        Span::new(start, start + QUARTER_HOUR)
    }

    fn site_has_meter(&self) -> bool {
        [Gauge::It, Gauge::Facility]
            .into_iter()
            .any(|gauge| !self.gauges.of(gauge, None).is_empty())
    }

    fn add_cluster(&mut self, cluster: &ClusterMonth<'a>, site: &mut [Quarter]) {
        let name = Some(cluster.records.cluster.as_str());
        let mut quarters = self.computed(cluster);
        self.settle(&mut quarters, name, &cluster.rates);
        // With a meter for the whole site, the overhead is the site's.
        let has_own_overhead = !self.site_has_meter();
        for (of_cluster, site) in quarters.iter_mut().zip(site) {
            if (of_cluster.has_records && has_own_overhead) || of_cluster.has_meter() {
                of_cluster.lines[Line::Overhead as usize] =
                    Some(of_cluster.facility - of_cluster.it);
            }
            site.take_in(of_cluster);
        }
        self.enter(&quarters, name, &cluster.rates);
    }

    fn add_site(&mut self, site: &mut [Quarter]) {
        let rates = Rates::new(&self.factors.prices, &self.factors.zone, self.span);
        if let Some(watts) = self.factors.other_it_watts {
            let kwh = watts * (QUARTER_HOUR as f64 / HOUR as f64) / 1000.0;
            for (index, quarter) in site
                .iter_mut()
                .enumerate()
                .filter(|(_, quarter)| quarter.has_records)
            {
                quarter.add(Line::OtherIt, kwh, rates.over(self.quarter(index)).pue);
            }
        }
        self.settle(site, None, &rates);
        let has_meter = self.site_has_meter();
        for quarter in site.iter_mut() {
            if quarter.lines.iter().any(Option::is_some) || (has_meter && quarter.has_records) {
                quarter.lines[Line::Overhead as usize] =
                    Some(quarter.facility - quarter.it - quarter.overhead_below);
            }
            self.ledger.metered.add(if quarter.has_meter() {
                quarter.metered()
            } else {
                quarter.below
            });
        }
        self.enter(site, None, &rates);
    }

    /// What the cluster's records account for.
    fn computed(&mut self, cluster: &ClusterMonth) -> Vec<Quarter> {
        let mut quarters = vec![Quarter::default(); self.quarter_count()];
        let outages = standing::outages(cluster);
        for (day, range) in self
            .days
            .clone()
            .into_iter()
            .filter(|(day, _)| cluster.days.contains_key(day))
        {
            let held = &cluster.held_idle_kwh.amounts[range.clone()];
            let nodes = cluster.nodes_in_use(day);
            let standing =
                standing::standing(cluster, &nodes, outages.get(&day), day, held.iter().sum());
            let embodied_rate = known_sum(nodes.iter().map(|spec| spec.embodied_kg_per_hour));
            let embodied_kg = embodied_rate.map(|rate| rate * day.span(&self.factors.zone).hours());
            self.ledger.embodied_kg = known_sum([self.ledger.embodied_kg, embodied_kg]);
            if let Some(Standing {
                idle_kwh,
                down_kwh,
                typical_share,
            }) = standing
            {
                self.ledger.typical_standing_kwh +=
                    typical_share * (idle_kwh + down_kwh.unwrap_or(0.0));
            }

            let idle = standing.map(|standing| while_free(standing.idle_kwh, held));
            let down = standing
                .and_then(|standing| standing.down_kwh)
                .map(|kwh| kwh / held.len() as f64);
            for (in_day, index) in range.enumerate() {
                let pue = cluster.rates.over(self.quarter(index)).pue;
                let quarter = &mut quarters[index];
                quarter.has_records = true;
                quarter.add(Line::Jobs, cluster.jobs_kwh.amounts[index], pue);
                if let Some(idle) = &idle {
                    quarter.add(Line::Idle, idle[in_day], pue);
                }
                if let Some(kwh) = down {
                    quarter.add(Line::Down, kwh, pue);
                }
                if let Some(share) = self.factors.other_it_share {
                    quarter.add(Line::OtherIt, quarter.it * share, pue);
                }
            }
        }
        quarters
    }

    /// Readings by quarter hour, each spread in proportion to `weights`.
    fn spread(&self, readings: &[Amount], weights: &[f64]) -> Vec<Share> {
        let mut shares = vec![Share::default(); weights.len()];
        for &Amount { span, value } in readings {
            let range = self.quarters_of(span);
            let is_flat = weights[range.clone()].iter().sum::<f64>() <= 0.0;
            let seconds = |index: usize| self.quarter(index).overlap(span) as f64;
            let weight = |index: usize| seconds(index) * if is_flat { 1.0 } else { weights[index] };
            let scale = value / range.clone().map(weight).sum::<f64>();
            for index in range {
                shares[index].kwh += scale * weight(index);
                shares[index].coverage += seconds(index) / QUARTER_HOUR as f64;
            }
        }
        shares
    }

    /// Puts the meters' readings in place of what was computed, and books the difference.
    fn settle(&mut self, quarters: &mut [Quarter], cluster: Option<&'a str>, rates: &Rates) {
        let load = load_shape(quarters);
        let other = self.spread(
            self.gauges.of(Gauge::OtherIt, cluster),
            &vec![1.0; load.len()],
        );
        let of_it = self.spread(self.gauges.of(Gauge::It, cluster), &load);
        let of_facility = self.spread(self.gauges.of(Gauge::Facility, cluster), &load);
        let mut beside_it = Comparison::new(cluster, Gauge::It);
        let mut beside_facility = Comparison::new(cluster, Gauge::Facility);
        for (index, quarter) in quarters.iter_mut().enumerate() {
            let rate = rates.over(self.quarter(index));
            if let Some(kwh) = other[index].filled(0.0) {
                quarter.add(Line::OtherIt, kwh, rate.pue);
            }
            let it = of_it[index].filled(quarter.it);
            let facility =
                of_facility[index].filled(it.map_or(quarter.facility, |it| it * rate.pue));
            if quarter.has_records {
                beside_it.add(it, quarter.it);
                beside_facility.add(facility, quarter.facility);
            }

            let of_parts = (quarter.has_metered_parts && quarter.has_records && facility.is_some())
                .then_some(quarter.it);
            let it = it.or(of_parts);
            quarter.has_it_meter = it.is_some();
            quarter.has_facility_meter = facility.is_some();
            if let Some(metered) = it.or(facility.map(|facility| facility / rate.pue)) {
                quarter.add(Line::Unexplained, metered - quarter.it, rate.pue);
                quarter.facility = facility.unwrap_or(quarter.facility);
                self.ledger.default_pue |=
                    rate.default_pue && !(quarter.has_it_meter && quarter.has_facility_meter);
            }
        }
        self.ledger.comparisons.extend([beside_it, beside_facility]);
    }

    fn enter(&mut self, quarters: &[Quarter], cluster: Option<&str>, rates: &Rates) {
        for (day, range) in &self.days {
            let price_of = |index: usize| {
                (
                    rates.over(self.quarter(index)),
                    rates.fill_at(self.quarter(index).start),
                )
            };
            let prices: Vec<(Rate, Fill)> = range.clone().map(price_of).collect();
            for line in Line::ALL {
                let of_day = quarters[range.clone()].iter().zip(&prices);
                let amounts = of_day
                    .filter_map(|(quarter, price)| Some((quarter.lines[line as usize]?, price)));
                let mut row = None;
                for (kwh, (rate, fill)) in amounts {
                    self.ledger.kwh_by_fill[*fill as usize] += kwh;
                    self.ledger.default_intensity |= rate.default_intensity;
                    add_priced(
                        row.get_or_insert_with(|| empty_row(*day, cluster, line)),
                        kwh,
                        rate,
                    );
                }
                self.ledger.rows.extend(row);
            }
        }
    }
}

impl Comparison {
    fn new(cluster: Option<&str>, gauge: Gauge) -> Self {
        Self {
            cluster: cluster.map(Text::from),
            gauge,
            metered_kwh: 0.0,
            computed_kwh: 0.0,
        }
    }

    fn add(&mut self, metered_kwh: Option<f64>, computed_kwh: f64) {
        if let Some(kwh) = metered_kwh {
            self.metered_kwh += kwh;
            self.computed_kwh += computed_kwh;
        }
    }
}

fn empty_row(day: Day, cluster: Option<&str>, line: Line) -> LedgerLine {
    LedgerLine {
        day,
        cluster: cluster.map(Text::from),
        line: Text::const_new(line.name()),
        kwh: 0.0,
        co2e_kg: 0.0,
        upstream_kg: Some(0.0),
        cost: Some(0.0),
    }
}

fn add_priced(row: &mut LedgerLine, kwh: f64, rate: &Rate) {
    row.kwh += kwh;
    row.co2e_kg += kwh * rate.intensity / 1000.0;
    row.upstream_kg = row
        .upstream_kg
        .zip(rate.upstream)
        .map(|(sum, grams)| sum + kwh * grams / 1000.0);
    row.cost = row
        .cost
        .zip(rate.tariff)
        .map(|(sum, tariff)| sum + kwh * tariff);
}

/// Spreads a day's idle energy over its quarter hours, to when the nodes were free.
fn while_free(idle_kwh: f64, held_kwh: &[f64]) -> Vec<f64> {
    let of_all_nodes = (idle_kwh + held_kwh.iter().sum::<f64>()) / held_kwh.len() as f64;
    let free = |held: &f64| (of_all_nodes - held).max(0.0);
    let all_free: f64 = held_kwh.iter().map(free).sum();
    held_kwh
        .iter()
        .map(|held| {
            if all_free > 0.0 {
                idle_kwh * free(held) / all_free
            } else {
                0.0
            }
        })
        .collect()
}

/// The computed load, with its mean for the time without records.
fn load_shape(quarters: &[Quarter]) -> Vec<f64> {
    let on_record = quarters.iter().filter(|quarter| quarter.has_records);
    let usual =
        on_record.clone().map(|quarter| quarter.it).sum::<f64>() / on_record.count().max(1) as f64;
    quarters
        .iter()
        .map(|quarter| {
            if quarter.has_records {
                quarter.it.max(0.0)
            } else {
                usual
            }
        })
        .collect()
}
