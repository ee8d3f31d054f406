//! One cluster's month: the energy of each run, cut at the site's midnights.

mod run;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::energy::{self, Label};
use super::machine::{Machine, Placement};
use super::occupancy::Occupancy;
use super::rates::Rates;
use super::{Factors, reported};
use crate::stages::merge::PAIRING_SECONDS;
use crate::tables::{
    Allocation, EnergyProfile, Job, JobCarbon, Node, NodeStateDay, Partition, ReportedCapacity,
    ReportedUsage,
};
use crate::text::{self, Text};
use crate::time::{Day, Midnights, Month, QUARTER_HOUR, Span};

/// The least number of runs with both a reading and a model from which a node type's range is taken.
const CALIBRATION_RUNS: usize = 30;

/// What is known of one cluster around one month.
#[derive(Clone, Copy, Default)]
pub struct Records<'a> {
    pub cluster: &'a str,
    /// The runs that touch the month, and their neighbours.
    pub runs: &'a [&'a Job],
    /// These two have each run's rows together.
    pub energy: &'a [EnergyProfile],
    pub allocations: &'a [Allocation],
    pub nodes: &'a [Node],
    pub partitions: &'a [Partition],
    pub states: &'a [NodeStateDay],
    /// sreport's rows that are safe to sum.
    pub usage: &'a [ReportedUsage],
    pub capacity: &'a [ReportedCapacity],
    /// The times for which sacct or the archive has every job.
    pub covered: &'a [Span],
}

/// What a day's use is known from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Jobs,
    Snapshots,
    Sreport,
}

/// A run's part in one day, or a user's in sreport.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub day: Day,
    pub partition: Option<&'a str>,
    pub account: Option<&'a str>,
    pub user: Option<&'a str>,
    /// Its place in [`Records::runs`].
    pub run: Option<usize>,
    pub label: Label,
    pub ended: bool,
    pub hours: f64,
    pub cpu_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub node_hours: Option<f64>,
    pub it_kwh: Option<f64>,
    pub facility_kwh: Option<f64>,
    pub co2e_kg: Option<f64>,
    pub embodied_kg: Option<f64>,
    pub cost: Option<f64>,
    /// The plausible range, as multiples of `it_kwh`.
    pub range: (f64, f64),
}

pub struct Account<'a> {
    pub records: Records<'a>,
    pub factors: &'a Factors,
    pub month: Month,
    pub span: Span,
    pub machine: Machine<'a>,
    /// These two go with [`Records::runs`].
    pub placements: Vec<Option<Placement>>,
    pub carbon: Vec<Option<JobCarbon>>,
    /// Those in the month.
    pub slices: Vec<Slice<'a>>,
    pub days: BTreeMap<Day, Source>,
    pub(super) rates: Rates,
    midnights: Midnights,
    /// For each quarter hour of the month: the energy of jobs, and the idle energy of the nodes that they held.
    pub(super) jobs_kwh: Vec<f64>,
    pub(super) held_idle_kwh: Vec<f64>,
    /// The IT energy of the month's runs that fell in other months.
    pub(super) elsewhere_kwh: f64,
    /// The fullest node, and the share of its CPUs that was allocated.
    pub(super) fullest: Option<(Text, f64)>,
    pub(super) defaults: run::Defaults,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Snapshots => "snapshots",
            Self::Sreport => "sreport",
        }
    }
}

impl<'a> Account<'a> {
    /// The time over which a run's energy is spread. GreenAlgorithms4HPC books it all at submission.
    pub fn booked(run: &Job, factors: &Factors) -> Option<Span> {
        run.submit_time
            .filter(|_| factors.is_ga4hpc())
            .map(Span::at)
            .or(run.span())
    }

    /// Changes with what the inventory means for the accounts, and not each time that a node is seen again.
    pub fn inventory_fingerprint(nodes: &[Node], partitions: &[Partition]) -> u64 {
        let nodes = nodes.iter().zip(Machine::days_in_use(nodes));
        let nodes: Vec<_> = nodes
            .map(|(node, days)| {
                (
                    &node.node,
                    node.cpus,
                    node.gpus,
                    node.memory_bytes,
                    &node.partitions,
                    days,
                )
            })
            .collect();
        let partitions: Vec<_> = partitions
            .iter()
            .map(|one| (&one.partition, one.is_default, &one.over_subscribe))
            .collect();
        text::fingerprint(format!("{nodes:?}{partitions:?}"))
    }

    pub fn new(records: Records<'a>, factors: &'a Factors, month: Month) -> Self {
        let (span, own) = (month.span(&factors.zone), factors.of(records.cluster));
        let window = records
            .runs
            .iter()
            .flat_map(|run| [run.span(), Self::booked(run, factors)])
            .flatten()
            .fold(span, Span::hull);
        let quarters = (span.seconds() as usize).div_ceil(QUARTER_HOUR as usize);
        let mut account = Self {
            records,
            factors,
            month,
            span,
            machine: Machine::new(own, records.nodes, records.partitions),
            placements: Vec::new(),
            carbon: Vec::with_capacity(records.runs.len()),
            slices: Vec::with_capacity(records.runs.len() * 5 / 4),
            days: BTreeMap::new(),
            rates: Rates::new(&own.prices, &factors.zone, window),
            midnights: Midnights::new(&factors.zone, window),
            jobs_kwh: vec![0.0; quarters],
            held_idle_kwh: vec![0.0; quarters],
            elsewhere_kwh: 0.0,
            fullest: None,
            defaults: run::Defaults::default(),
        };
        account.place_runs();
        let (profiles, crowds) = (
            by_run(records.energy, |row| &row.run_id),
            std::cell::OnceCell::new(),
        );
        for (index, run) in records.runs.iter().enumerate() {
            let profiles = profiles
                .get(run.run_id.as_str())
                .copied()
                .unwrap_or_default();
            let carbon = account.account_run(index, profiles, &crowds);
            account.carbon.push(carbon);
        }
        account.calibrate();
        account.find_days();
        reported::add_slices(&mut account);
        account
    }

    fn place_runs(&mut self) {
        let allocations = by_run(self.records.allocations, |row| &row.run_id);
        let place = |run: &&Job| {
            let day = run
                .start_time
                .map_or(self.month.first_day(), |start| self.midnights.day(start.0));
            run.ran().then(|| {
                self.machine.place(
                    run,
                    allocations
                        .get(run.run_id.as_str())
                        .copied()
                        .unwrap_or_default(),
                    day,
                )
            })
        };
        self.placements = self.records.runs.iter().map(place).collect();
        // Time spent suspended would look like two jobs on the same CPUs.
        let was_steady = |run: &Job| {
            run.span()
                .zip(run.elapsed_s)
                .is_some_and(|(span, elapsed)| span.seconds() - elapsed <= PAIRING_SECONDS)
        };
        let cpus = self.occupancy(|run, place, host| {
            (place.is_exact && !run.start_inferred && was_steady(run))
                .then_some(host.cpus? / host.node_cpus?)
        });
        self.fullest = cpus
            .peak(self.span, PAIRING_SECONDS)
            .map(|(node, share)| (self.machine.nodes[node].name.clone(), share));
    }

    fn occupancy(
        &self,
        amount: impl Fn(&Job, &Placement, &super::machine::Holding) -> Option<f64>,
    ) -> Occupancy {
        let placed = self
            .records
            .runs
            .iter()
            .zip(&self.placements)
            .filter_map(|(run, place)| Some((*run, place.as_ref()?, run.span()?)));
        let amount = &amount;
        let holdings = placed.flat_map(|(run, place, span)| {
            let hosts = self.machine.holdings[place.holdings.clone()].iter();
            hosts.filter_map(move |host| Some((host.node, span, amount(run, place, host)?)))
        });
        Occupancy::new(self.machine.nodes.len(), holdings)
    }

    /// A run's weight on each of its nodes: its share of them, or where their size is not known, its watts.
    fn weight(run: &Job, place: &Placement) -> Option<f64> {
        let watts = || Some(energy::held_and_whole_watts(run, place)?.0 / place.nodes);
        if place.spec.cpus.is_some() {
            energy::share(run, place)
        } else {
            watts()
        }
    }

    /// Where a node type has enough runs with both figures, their spread replaces the default range of its models.
    fn calibrate(&mut self) {
        let kind = |index: usize| self.placements[index].as_ref()?.spec.kind;
        let mut ratios = BTreeMap::<usize, Vec<f64>>::new();
        for slice in self
            .slices
            .iter()
            .filter(|slice| slice.ended && slice.label == Label::MeasuredNode)
        {
            let ratio = slice.run.and_then(|index| {
                let carbon = self.carbon[index].as_ref()?;
                Some((
                    kind(index)?,
                    carbon.it_kwh? / carbon.model_kwh.filter(|&model| model > 0.0)?,
                ))
            });
            ratio.inspect(|&(kind, ratio)| ratios.entry(kind).or_default().push(ratio));
        }
        ratios.retain(|_, ratios| ratios.len() >= CALIBRATION_RUNS);
        ratios
            .values_mut()
            .for_each(|ratios| ratios.sort_by(f64::total_cmp));
        for slice in self
            .slices
            .iter_mut()
            .filter(|slice| !slice.label.is_measured())
        {
            let Some((index, ratios)) = slice
                .run
                .and_then(|index| Some((index, ratios.get(&kind(index)?)?)))
            else {
                continue;
            };
            let percentile =
                |share: f64| ratios[((ratios.len() - 1) as f64 * share).round() as usize];
            slice.range = (percentile(0.1).min(1.0), percentile(0.9).max(1.0));
            if let Some(carbon) = &mut self.carbon[index] {
                (carbon.low_kwh, carbon.high_kwh) = carbon
                    .it_kwh
                    .map(|kwh| (kwh * slice.range.0, kwh * slice.range.1))
                    .unzip();
            }
        }
    }

    pub(super) fn is_covered(&self, span: Span) -> bool {
        self.records.covered.iter().any(|covered| {
            span.start.max(covered.start) < span.end.min(covered.end.max(covered.start + 1))
        })
    }

    fn find_days(&mut self) {
        self.days.extend(
            self.records
                .states
                .iter()
                .map(|state| (state.day, Source::Snapshots)),
        );
        for slice in &self.slices {
            let is_queued = slice
                .run
                .is_some_and(|index| self.records.runs[index].sources == Job::SQUEUE);
            let source = self.days.entry(slice.day).or_insert(Source::Jobs);
            *source = if is_queued { *source } else { Source::Jobs };
        }
        for day in self.month.days() {
            if self.is_covered(day.span(&self.factors.zone)) {
                self.days.insert(day, Source::Jobs);
            }
        }
    }

    /// Spreads energy evenly over the quarter hours of `span`, which lies in the month.
    pub(super) fn spread(quarters: &mut [f64], month: Span, span: Span, kwh: f64) {
        let first = (span.start - month.start) / QUARTER_HOUR;
        let last = (span.end.max(span.start + 1) - 1 - month.start) / QUARTER_HOUR;
        if first == last {
            quarters[first as usize] += kwh;
            return;
        }
        let each_second = kwh / span.seconds() as f64;
        quarters[first as usize] +=
            each_second * (month.start + (first + 1) * QUARTER_HOUR - span.start) as f64;
        quarters[first as usize + 1..last as usize]
            .iter_mut()
            .for_each(|sum| *sum += each_second * QUARTER_HOUR as f64);
        quarters[last as usize] +=
            each_second * (span.end - month.start - last * QUARTER_HOUR) as f64;
    }
}

fn by_run<R>(rows: &[R], run_id: fn(&R) -> &Text) -> FxHashMap<&str, &[R]> {
    rows.chunk_by(|a, b| run_id(a) == run_id(b))
        .map(|rows| (run_id(&rows[0]).as_str(), rows))
        .collect()
}
