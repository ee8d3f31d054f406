//! The site's ledger: jobs, idle, down, other IT, unexplained and overhead, closing on the meter.
//!
//! It is kept by quarter hour, so that a monthly reading meets the intensity of the hours in which it was drawn.
//! Invariant: jobs are never scaled to hide a difference.

use std::collections::BTreeMap;
use std::ops::Range;

use super::hardware::Spec;
use super::month::{ClusterMonth, Evidence};
use super::rates::{Fill, Rate, Rates};
use super::reported::CPU;
use super::{Factors, Gauge, known_sum};
use crate::tables::{self, LedgerLine};
use crate::text::Text;
use crate::time::{Day, Month, QUARTER_HOUR, Span};

pub const LINES: [&str; 6] = [
    "jobs",
    "idle",
    "down",
    "other_it",
    "unexplained",
    "overhead",
];
pub const JOBS: usize = 0;
pub const IDLE: usize = 1;
pub const DOWN: usize = 2;
pub const OTHER_IT: usize = 3;
pub const UNEXPLAINED: usize = 4;
pub const OVERHEAD: usize = 5;

#[derive(Default)]
pub struct Ledger {
    pub rows: Vec<LedgerLine>,
    /// The energy that was read from an IT meter, and from a facility meter.
    pub metered_it_kwh: f64,
    pub metered_facility_kwh: f64,
    /// The IT energy of the times that any meter covers.
    pub reconciled_kwh: f64,
    /// Facility energy by where its intensity comes from, in the order of [`Fill::ALL`].
    pub kwh_by_fill: [f64; 5],
    /// The amortised emissions of making all nodes, busy or not.
    pub embodied_kg: Option<f64>,
    pub default_pue: bool,
    pub default_intensity: bool,
}

/// One quarter hour of a cluster, or of the site.
#[derive(Clone, Copy, Default)]
struct Quarter {
    lines: [Option<f64>; 6],
    /// With those of the clusters below it.
    it: f64,
    facility: f64,
    is_covered: bool,
    metered: [bool; 2],
    /// For the site: every cluster has an IT meter of its own.
    parts_metered: bool,
}

struct Books<'a> {
    factors: &'a Factors,
    span: Span,
    days: Vec<(Day, Range<usize>)>,
    ledger: Ledger,
}

impl Ledger {
    pub fn new(accounts: &[ClusterMonth], factors: &Factors, month: Month) -> Self {
        let span = month.span(&factors.zone);
        let quarter =
            |instant: i64| ((instant - span.start) as usize).div_ceil(QUARTER_HOUR as usize);
        let days = month
            .days()
            .map(|day| (day, day.span(&factors.zone)))
            .map(|(day, span)| (day, quarter(span.start)..quarter(span.end)));
        let mut books = Books {
            factors,
            span,
            days: days.collect(),
            ledger: Self::default(),
        };
        let site_is_metered = factors.meter.iter().any(|reading| {
            reading.cluster.is_none()
                && reading.span.overlap(span) > 0
                && matches!(reading.gauge, Gauge::It | Gauge::Facility)
        });
        let (mut site, mut booked_overhead) = (
            vec![Quarter::default(); quarter(span.end)],
            vec![0.0; quarter(span.end)],
        );
        let mut below = vec![[0.0; 3]; site.len()];
        site.iter_mut()
            .for_each(|quarter| quarter.parts_metered = true);
        for account in accounts {
            let (cluster, mut quarters) = (
                Some(account.records.cluster.as_str()),
                books.of_cluster(account),
            );
            books.settle(&mut quarters, cluster, &account.rates);
            for (((own, site), booked), below) in quarters
                .iter_mut()
                .zip(&mut site)
                .zip(&mut booked_overhead)
                .zip(&mut below)
            {
                // With a meter for the whole site, the overhead is the site's.
                if (own.is_covered && !site_is_metered) || own.metered.contains(&true) {
                    own.lines[OVERHEAD] = Some(own.facility - own.it);
                    *booked += own.facility - own.it;
                }
                (site.it, site.facility) = (site.it + own.it, site.facility + own.facility);
                site.is_covered |= own.is_covered;
                site.parts_metered &= own.metered[0] || !own.is_covered;
                below
                    .iter_mut()
                    .zip(own.metered_amounts())
                    .for_each(|(sum, amount)| *sum += amount);
            }
            books.enter(&quarters, cluster, &account.rates);
        }
        let rates = Rates::new(&factors.prices, &factors.zone, span);
        for (index, quarter) in site
            .iter_mut()
            .enumerate()
            .filter(|(_, quarter)| quarter.is_covered)
        {
            let kwh = factors.other_it_watts.map(|watts| watts * 0.25 / 1000.0);
            kwh.inspect(|&kwh| quarter.add(OTHER_IT, kwh, rates.over(books.quarter(index)).pue));
        }
        books.settle(&mut site, None, &rates);
        for ((quarter, booked), below) in site.iter_mut().zip(booked_overhead).zip(below) {
            if quarter.lines.iter().any(Option::is_some) || (site_is_metered && quarter.is_covered)
            {
                quarter.lines[OVERHEAD] = Some(quarter.facility - quarter.it - booked);
            }
            let [it, facility, any] = if quarter.metered.contains(&true) {
                quarter.metered_amounts()
            } else {
                below
            };
            books.ledger.metered_it_kwh += it;
            books.ledger.metered_facility_kwh += facility;
            books.ledger.reconciled_kwh += any;
        }
        books.enter(&site, None, &rates);
        books.ledger.rows.sort_by_key(|row| row.day);
        books.ledger
    }

    pub fn kwh(&self, line: usize) -> Option<f64> {
        known_sum(
            self.rows
                .iter()
                .filter(|row| row.line == LINES[line])
                .map(|row| Some(row.kwh)),
        )
    }
}

impl Quarter {
    fn add(&mut self, line: usize, kwh: f64, pue: f64) {
        *self.lines[line].get_or_insert(0.0) += kwh;
        (self.it, self.facility) = (self.it + kwh, self.facility + kwh * pue);
    }

    /// IT energy from an IT meter, facility energy from a facility meter, and IT energy under either.
    fn metered_amounts(&self) -> [f64; 3] {
        let [it, facility] = self.metered.map(|metered| f64::from(u8::from(metered)));
        [
            it * self.it,
            facility * self.facility,
            it.max(facility) * self.it,
        ]
    }
}

impl Books<'_> {
    fn quarter(&self, index: usize) -> Span {
        let start = self.span.start + index as i64 * QUARTER_HOUR;
        Span::new(start, start + QUARTER_HOUR)
    }

    fn of_cluster(&mut self, account: &ClusterMonth) -> Vec<Quarter> {
        let mut quarters = vec![Quarter::default(); account.jobs_kwh.amounts.len()];
        let outages = outages(account);
        for (day, range) in self
            .days
            .iter()
            .filter(|(day, _)| account.days.contains_key(day))
        {
            let (held, count) = (
                &account.held_idle_kwh.amounts[range.clone()],
                range.len() as f64,
            );
            let nodes = nodes_in_use(account, *day);
            let standing = standing(account, &nodes, &outages, *day, held.iter().sum());
            let embodied_rate = known_sum(nodes.iter().map(|spec| spec.embodied_kg_per_hour));
            let embodied_kg = embodied_rate.map(|rate| rate * day.span(&self.factors.zone).hours());
            self.ledger.embodied_kg = known_sum([self.ledger.embodied_kg, embodied_kg]);
            // Idle energy is drawn when the nodes are free.
            let all = standing.map_or(0.0, |standing| standing.idle_kwh + held.iter().sum::<f64>())
                / count;
            let free: f64 = held.iter().map(|held| (all - held).max(0.0)).sum();
            for (index, held) in range.clone().zip(held) {
                let (quarter, pue) = (
                    &mut quarters[index],
                    account.rates.over(self.quarter(index)).pue,
                );
                quarter.is_covered = true;
                quarter.add(JOBS, account.jobs_kwh.amounts[index], pue);
                if let Some(Standing {
                    idle_kwh: idle,
                    down_kwh: down,
                }) = standing
                {
                    quarter.add(
                        IDLE,
                        if free > 0.0 {
                            idle * (all - held).max(0.0) / free
                        } else {
                            0.0
                        },
                        pue,
                    );
                    down.inspect(|down| quarter.add(DOWN, down / count, pue));
                }
                self.factors
                    .other_it_share
                    .inspect(|share| quarter.add(OTHER_IT, quarter.it * share, pue));
            }
        }
        quarters
    }

    /// A gauge's readings by quarter hour, each spread in proportion to `weights`.
    fn readings(&self, gauge: Gauge, cluster: Option<&str>, weights: &[f64]) -> Vec<Option<f64>> {
        let mut quarters = vec![None; weights.len()];
        let readings = self
            .factors
            .meter
            .iter()
            .filter(|reading| reading.gauge == gauge && reading.cluster.as_deref() == cluster);
        for reading in readings.filter(|reading| reading.span.overlap(self.span) > 0) {
            let span = reading.span.clip(self.span);
            let range = ((span.start - self.span.start) / QUARTER_HOUR) as usize
                ..((span.end - self.span.start) as usize).div_ceil(QUARTER_HOUR as usize);
            let is_flat = weights[range.clone()].iter().sum::<f64>() <= 0.0;
            let weight = |index: usize| {
                self.quarter(index).overlap(span) as f64
                    * if is_flat { 1.0 } else { weights[index] }
            };
            let scale = reading.during(span) / range.clone().map(weight).sum::<f64>();
            range.for_each(|index| *quarters[index].get_or_insert(0.0) += scale * weight(index));
        }
        quarters
    }

    /// Puts the meters' readings in place of what was computed, and books the difference.
    fn settle(&mut self, quarters: &mut [Quarter], cluster: Option<&str>, rates: &Rates) {
        let covered = quarters.iter().filter(|quarter| quarter.is_covered);
        let usual =
            covered.clone().map(|quarter| quarter.it).sum::<f64>() / covered.count().max(1) as f64;
        let load: Vec<f64> = quarters
            .iter()
            .map(|quarter| {
                if quarter.is_covered {
                    quarter.it.max(0.0)
                } else {
                    usual
                }
            })
            .collect();
        let other = self.readings(Gauge::OtherIt, cluster, &vec![1.0; load.len()]);
        let (it, facility) = (
            self.readings(Gauge::It, cluster, &load),
            self.readings(Gauge::Facility, cluster, &load),
        );
        for (index, quarter) in quarters.iter_mut().enumerate() {
            let rate = rates.over(self.quarter(index));
            other[index].inspect(|&kwh| quarter.add(OTHER_IT, kwh, rate.pue));
            let of_parts =
                (quarter.parts_metered && quarter.is_covered && facility[index].is_some())
                    .then_some(quarter.it);
            let it = it[index].or(of_parts);
            quarter.metered = [it.is_some(), facility[index].is_some()];
            if let Some(metered) = it.or(facility[index].map(|facility| facility / rate.pue)) {
                quarter.add(UNEXPLAINED, metered - quarter.it, rate.pue);
                quarter.facility = facility[index].unwrap_or(quarter.facility);
                self.ledger.default_pue |= rate.default_pue && quarter.metered != [true; 2];
            }
        }
    }

    fn enter(&mut self, quarters: &[Quarter], cluster: Option<&str>, rates: &Rates) {
        for (day, range) in &self.days {
            let priced: Vec<(&Quarter, Rate, Fill)> = range
                .clone()
                .map(|index| {
                    (
                        &quarters[index],
                        rates.over(self.quarter(index)),
                        rates.fill_at(self.quarter(index).start),
                    )
                })
                .collect();
            for (line, name) in LINES.into_iter().enumerate() {
                let amounts = || {
                    priced.iter().filter_map(|(quarter, rate, fill)| {
                        Some((quarter.lines[line]?, rate, *fill))
                    })
                };
                if amounts().next().is_none() {
                    continue;
                }
                for (kwh, rate, fill) in amounts() {
                    self.ledger.kwh_by_fill[fill as usize] += kwh;
                    self.ledger.default_intensity |= rate.default_intensity;
                }
                self.ledger.rows.push(LedgerLine {
                    day: *day,
                    cluster: cluster.map(Text::from),
                    line: Text::const_new(name),
                    kwh: amounts().map(|(kwh, ..)| kwh).sum(),
                    co2e_kg: amounts()
                        .map(|(kwh, rate, _)| kwh * rate.intensity / 1000.0)
                        .sum(),
                    upstream_kg: amounts()
                        .map(|(kwh, rate, _)| Some(kwh * rate.upstream? / 1000.0))
                        .sum(),
                    cost: amounts()
                        .map(|(kwh, rate, _)| Some(kwh * rate.tariff?))
                        .sum(),
                });
            }
        }
    }
}

/// What the nodes drew in a day while no job held them.
#[derive(Clone, Copy)]
struct Standing {
    idle_kwh: f64,
    down_kwh: Option<f64>,
}

/// The idle energy of the hours in which snapshots show nodes out of service, and powered off.
#[derive(Default)]
struct Outage {
    down_kwh: f64,
    off_kwh: f64,
}

fn nodes_in_use(cluster: &ClusterMonth, day: Day) -> Vec<Spec> {
    let machine = cluster.machine();
    let in_use = (0..cluster.hosts.len()).filter(|&node| machine.is_in_use(node, day));
    in_use
        .map(|node| machine.spec(&cluster.node(node, day), None, day))
        .collect()
}

fn outages(cluster: &ClusterMonth) -> BTreeMap<Day, Outage> {
    let mut outages = BTreeMap::<Day, Outage>::new();
    for state in tables::views(&cluster.records.states) {
        let node = cluster
            .hosts
            .find(state.node)
            .map(|node| cluster.node(node, state.day));
        let spec = cluster
            .machine()
            .spec(&node.unwrap_or_default(), None, state.day);
        let idle_kw = spec.idle_watts.unwrap_or(0.0) / 1000.0;
        let outage = outages.entry(state.day).or_default();
        outage.down_kwh += idle_kw * state.down_hours;
        outage.off_kwh += idle_kw * state.off_hours;
    }
    outages
}

/// `None` if no node's idle power is known. `held_kwh` is the idle energy of the time that jobs held.
fn standing(
    cluster: &ClusterMonth,
    nodes: &[Spec],
    outages: &BTreeMap<Day, Outage>,
    day: Day,
    held_kwh: f64,
) -> Option<Standing> {
    let idle_watts = known_sum(nodes.iter().map(|spec| spec.idle_watts));
    let with_idle_watts = nodes.iter().filter(|spec| spec.idle_watts.is_some());
    let their_cpus = with_idle_watts
        .map(|spec| spec.cpus)
        .sum::<Option<f64>>()
        .filter(|&cpus| cpus > 0.0);
    let usual = cluster.machine().default_spec(day);
    let watts_and_cpus = idle_watts
        .zip(their_cpus)
        .or(usual.idle_watts.zip(usual.cpus));
    let kw_per_cpu = watts_and_cpus.map(|(watts, cpus)| watts / cpus / 1000.0);
    let reported_kwh = |amount| Some(cluster.reported_hours(day, CPU, amount)? * kw_per_cpu?);
    let reported_down_kwh = reported_kwh(|row| Some(row.down_s? + row.planned_down_s.unwrap_or(0)));
    if cluster.days.get(&day) == Some(&Evidence::Sreport)
        && let Some(idle_kwh) = reported_kwh(|row| Some(row.idle_s? + row.planned_s.unwrap_or(0)))
    {
        return Some(Standing {
            idle_kwh,
            down_kwh: reported_down_kwh,
        });
    }

    let outage = outages.get(&day);
    let all_kwh = idle_watts? * day.span(&cluster.factors.zone).hours() / 1000.0;
    let free_kwh = (all_kwh - held_kwh - outage.map_or(0.0, |outage| outage.off_kwh)).max(0.0);
    let down_kwh = outage
        .map(|outage| outage.down_kwh)
        .or(reported_down_kwh)
        .map(|kwh| kwh.min(free_kwh));
    Some(Standing {
        idle_kwh: free_kwh - down_kwh.unwrap_or(0.0),
        down_kwh,
    })
}
