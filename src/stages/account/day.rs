//! One cluster's day: the energy of its runs, cut at the site's midnights.

use std::collections::BTreeSet;

use anyhow::Result;

use super::booking::Booking;
use super::defaults::Defaults;
use super::footprint::Footprint;
use super::heading::Heading;
use super::occupancy::{Hold, Occupancy};
use super::power::NodeType;
use super::rates::{Priced, Rates};
use super::run::{Accountant, Draw, RunEnergy};
use super::slices::{NodeSlice, Outcome, Quarters, Slice};
use super::sums::known_sum;
use crate::stages::health::Excuses;
use crate::stages::merge::{JobView, PAIRING_SECONDS};
use crate::tables::{Batch, Builder, DayTotal, IDS_AND_TIMES, JOB_CARBON, Job, JobCarbon, Source};
use crate::time::{Day, Midnights, Month, Span};

/// The runs that count on one day.
pub struct DayRuns {
    pub day: Day,
    pub span: Span,
    /// Those that started on it.
    pub started: Option<Batch<Job>>,
    /// Those of other days that may count on it too, with the day on which they started.
    pub carried: Vec<(Day, Batch<Job>)>,
}

impl DayRuns {
    /// Visits the carried runs that count on the day, as it sees them, each with the day on which it started.
    pub fn for_each_visitor<'a>(
        &'a self,
        booking: Booking,
        mut visit: impl FnMut(&JobView<'a>, Day),
    ) {
        for (start_day, runs) in &self.carried {
            runs.for_each(|run| {
                if booking.counts_in(run, self.span) {
                    visit(&booking.as_seen_in(run, self.span), *start_day);
                }
            });
        }
    }

    /// Visits every run that held resources, the earliest first.
    pub(super) fn for_each_started(&self, booking: Booking, mut visit: impl FnMut(&JobView, Day)) {
        self.for_each_visitor(booking, &mut visit);
        if let Some(started) = &self.started {
            started.for_each(|run| {
                if run.ran() {
                    visit(run, self.day);
                }
            });
        }
    }

    /// All the time over which these runs are booked.
    fn window(&self, booking: Booking) -> Result<Span> {
        let mut window = self.span;
        let mut widen = |run: &JobView| {
            if let Some(booked) = booking.span(run) {
                window = window.hull(booked);
            }
        };
        self.for_each_visitor(booking, |run, _| widen(run));
        if let Some(started) = &self.started {
            started.select(IDS_AND_TIMES)?.for_each(widen);
        }
        Ok(window)
    }
}

pub struct DayAccount {
    /// For the runs that started on the day.
    pub carbon: Batch<JobCarbon>,
    pub slices: Batch<Slice>,
    pub node_slices: Batch<NodeSlice>,
    pub outcomes: Batch<Outcome>,
    pub total: DayTotal,
    /// For each run that held resources, the visitors first, whether it had its nodes to itself.
    pub has_whole_nodes: Vec<bool>,
}

/// A day's rows while they are written.
struct Books {
    day: Day,
    span: Span,
    rates: Rates,
    midnights: Midnights,
    carbon: Builder<JobCarbon>,
    slices: Builder<Slice>,
    node_slices: Builder<NodeSlice>,
    outcomes: Builder<Outcome>,
    jobs_kwh: Quarters,
    held_idle_kwh: Quarters,
    cpu_hours: Quarters,
    cpu_holds: Vec<Hold>,
    defaults: Defaults,
    node_types: BTreeSet<NodeType>,
    has_whole_nodes: Vec<bool>,
    total: DayTotal,
}

/// A run's part in the day.
struct Part {
    span: Span,
    /// Of the whole run.
    fraction: f64,
    it_kwh: Option<f64>,
    priced: Priced,
    is_last: bool,
}

impl Part {
    /// Not yet priced.
    fn of(booked: Span, span: Span) -> Self {
        let fraction = if booked.seconds() > 0 {
            span.seconds() as f64 / booked.seconds() as f64
        } else {
            1.0
        };
        Self {
            span,
            fraction,
            it_kwh: None,
            priced: Priced::default(),
            is_last: span.end == booked.end,
        }
    }
}

/// A run that has been cut at the midnights.
struct Cut {
    whole: Priced,
    today: Option<Part>,
    other_days_kwh: f64,
}

impl Accountant<'_> {
    pub fn account_day(&mut self, runs: &DayRuns, excuses: &Excuses) -> Result<DayAccount> {
        let mut books = self.open_books(runs)?;
        runs.for_each_started(self.booking, |run, start_day| {
            self.book_run(run, start_day, excuses, &mut books);
        });
        self.close_books(books)
    }

    fn book_run(&mut self, run: &JobView, start_day: Day, excuses: &Excuses, books: &mut Books) {
        let footprint = self.footprint(run, start_day);
        let number = books.has_whole_nodes.len();
        books.note_occupancy(run, &footprint);
        books.has_whole_nodes.push(footprint.exclusive);
        if !self.factors.method().accounts_for(run) {
            return;
        }
        let mut energy = self.energy(run, &footprint);
        let hardware_defaults = energy.defaults;
        let cut = self.cut(run, &mut energy, books);
        let carbon = self.carbon_row(run, &footprint, &energy, &cut.whole, excuses.of(run));
        if start_day == books.day {
            books.carbon.push(&carbon);
        }
        let Some(part) = &cut.today else { return };
        books.total.runs_kwh += energy.it_kwh.unwrap_or(0.0) - cut.other_days_kwh;
        books.defaults.absorb(hardware_defaults);
        books.add_slice(run, &footprint, &energy, &carbon, part);
        books.add_to_total(run, &footprint, &energy, part);
        self.add_node_slices(run, &footprint, part, books);
        if part.is_last && run.is_final() {
            books.add_outcome(number, run, &energy, &carbon);
        }
    }

    /// Runs without any time belong to no day, and are priced at the mean of `month`.
    pub fn account_undated(&mut self, runs: &Batch<Job>, month: Month) -> Result<Batch<JobCarbon>> {
        let span = month.span(&self.factors.zone);
        let rate =
            Rates::new(&self.hosts.machine.factors.prices, &self.factors.zone, span).over(span);
        let mut rows = JOB_CARBON.builder();
        for run in runs.views() {
            if !run.ran() || !self.factors.method().accounts_for(&run) {
                continue;
            }
            let footprint = self.footprint(&run, month.first_day());
            let mut energy = self.energy(&run, &footprint);
            let mut priced = Priced::default();
            if let Some(kwh) = energy.it_kwh {
                energy.defaults.note(&rate);
                priced = rate.price(self.factors.with_other_it(kwh));
            }
            rows.push(&self.carbon_row(&run, &footprint, &energy, &priced, None));
        }
        rows.finish()
    }

    pub fn has_whole_nodes(&mut self, run: &JobView, day: Day) -> bool {
        self.footprint(run, day).exclusive
    }

    fn open_books(&self, runs: &DayRuns) -> Result<Books> {
        let zone = &self.factors.zone;
        let window = runs.window(self.booking)?;
        Ok(Books {
            day: runs.day,
            span: runs.span,
            rates: Rates::new(&self.hosts.machine.factors.prices, zone, window),
            midnights: Midnights::new(zone, window),
            carbon: JOB_CARBON.builder(),
            slices: Builder::new(),
            node_slices: Builder::new(),
            outcomes: Builder::new(),
            jobs_kwh: Quarters::over(runs.span),
            held_idle_kwh: Quarters::over(runs.span),
            cpu_hours: Quarters::over(runs.span),
            cpu_holds: Vec::new(),
            defaults: Defaults::default(),
            node_types: BTreeSet::new(),
            has_whole_nodes: Vec::new(),
            total: DayTotal {
                day: runs.day,
                cluster: self.cluster.into(),
                ..DayTotal::default()
            },
        })
    }

    /// Prices the run day by day, and books the energy of the day that is open.
    fn cut(&self, run: &JobView, energy: &mut RunEnergy, books: &mut Books) -> Cut {
        let mut cut = Cut {
            whole: Priced::default(),
            today: None,
            other_days_kwh: 0.0,
        };
        let Some(booked) = self.booking.span(run) else {
            return cut;
        };
        let along_series = energy.along_series(run, booked);
        let even_kwh = energy
            .it_kwh
            .map(|kwh| kwh - along_series.iter().map(|draw| draw.kwh).sum::<f64>());
        for (day, span) in books.midnights.cut(booked) {
            let mut part = Part::of(booked, span);
            let even = even_kwh.map(|kwh| Draw {
                span,
                kwh: kwh * part.fraction,
            });
            let of_series = along_series
                .iter()
                .copied()
                .filter(|draw| span.contains(draw.span.start));
            for draw in even.into_iter().chain(of_series) {
                let rate = books.rates.over(draw.span);
                energy.defaults.note(&rate);
                part.it_kwh = known_sum([part.it_kwh, Some(draw.kwh)]);
                part.priced
                    .add(rate.price(self.factors.with_other_it(draw.kwh)));
                if day == books.day {
                    books.defaults.note(&rate);
                    books.jobs_kwh.spread(draw.span, draw.kwh);
                }
            }
            cut.whole.add(part.priced);
            if day == books.day {
                cut.today = Some(part);
            } else {
                cut.other_days_kwh += part.it_kwh.unwrap_or(0.0);
            }
        }
        cut
    }

    fn add_node_slices(
        &self,
        run: &JobView,
        footprint: &Footprint,
        part: &Part,
        books: &mut Books,
    ) {
        let hours = run.hours().unwrap_or(0.0) * part.fraction;
        for holding in &footprint.holdings {
            books.node_slices.push(&NodeSlice {
                node: self.hosts.name(holding.node),
                partition: run.partition,
                cpu_hours: holding.cpus.map(|cpus| cpus * hours),
                gpu_hours: holding.gpus.map(|gpus| gpus * hours),
                node_cpus: run.node_cpus,
                node_gpus: run.node_gpus,
            });
        }
    }

    fn close_books(&self, books: Books) -> Result<DayAccount> {
        let fullest = Occupancy::new(self.hosts.len(), &books.cpu_holds).peak(PAIRING_SECONDS);
        let total = DayTotal {
            quarter_hour_kwh: books.jobs_kwh.amounts,
            quarter_hour_idle_kwh: books.held_idle_kwh.amounts,
            quarter_hour_cpu_hours: books.cpu_hours.amounts,
            fullest_node: fullest.map(|peak| self.hosts.name(peak.node).into()),
            fullest_share: fullest.map(|peak| peak.level),
            defaults: books.defaults.keys(),
            node_types: books
                .node_types
                .iter()
                .map(|node_type| node_type.key().to_string().into())
                .collect(),
            ..books.total
        };
        Ok(DayAccount {
            carbon: books.carbon.finish()?,
            slices: books.slices.finish()?,
            node_slices: books.node_slices.finish()?,
            outcomes: books.outcomes.finish()?,
            has_whole_nodes: books.has_whole_nodes,
            total,
        })
    }
}

impl Books {
    /// Notes the CPUs that the run held, for the checks against sreport and against the nodes' sizes.
    fn note_occupancy(&mut self, run: &JobView, footprint: &Footprint) {
        let Some(span) = run.span().filter(|span| span.overlap(self.span) > 0) else {
            return;
        };
        let today = span.clip(self.span);
        if let Some(cpu_hours) = run.hours_of(run.cpus) {
            self.cpu_hours.spread(
                today,
                cpu_hours * today.seconds() as f64 / span.seconds() as f64,
            );
        }
        // Time spent suspended would look like two jobs on the same CPUs.
        let was_never_suspended = run
            .elapsed_s
            .is_some_and(|elapsed| span.seconds() - elapsed <= PAIRING_SECONDS);
        if !footprint.is_exact || run.start_inferred || !was_never_suspended {
            return;
        }
        for holding in &footprint.holdings {
            if let Some((held, all)) = holding.cpus.zip(holding.node_cpus) {
                self.cpu_holds.push(Hold {
                    node: holding.node,
                    span: today,
                    amount: held / all,
                });
            }
        }
    }

    fn add_slice(
        &mut self,
        run: &JobView,
        footprint: &Footprint,
        energy: &RunEnergy,
        carbon: &JobCarbon,
        part: &Part,
    ) {
        let of_part = |amount: Option<f64>| amount.map(|amount| amount * part.fraction);
        let has_ended = part.is_last && run.is_final();
        let cpu_use = run.share_of_cpus_used().filter(|_| has_ended);
        let gpu_use = run.share_of_gpus_used().filter(|_| has_ended);
        let slice = Slice {
            day: self.day,
            partition: run.partition,
            account: run.account,
            user_name: run.user_name,
            qos: run.qos,
            gpu_type: run.gpu_type,
            application: run.application,
            basis: energy.label.name(),
            runs: i64::from(has_ended),
            has_gpu: of_part(run.hours_of(run.gpus)) > Some(0.0),
            cpu_hours: of_part(run.hours_of(run.cpus)),
            gpu_hours: of_part(run.hours_of(run.gpus)),
            node_hours: of_part(node_hours(run, footprint)),
            billing_hours: of_part(run.hours_of(run.billing)),
            it_kwh: part.it_kwh,
            low_kwh: part.it_kwh.map(|kwh| kwh * energy.range.low),
            high_kwh: part.it_kwh.map(|kwh| kwh * energy.range.high),
            measured_kwh: part
                .it_kwh
                .map(|kwh| if energy.label.is_measured() { kwh } else { 0.0 }),
            facility_kwh: part.priced.facility_kwh,
            co2e_kg: part.priced.co2e_kg,
            embodied_kg: of_part(carbon.embodied_kg),
            cost: part.priced.cost,
            watched_cpu_hours: cpu_use.and(run.hours_of(run.cpus)),
            used_cpu_hours: cpu_use.and_then(|used| Some(used * run.hours_of(run.cpus)?)),
            watched_gpu_hours: gpu_use.and(run.hours_of(run.gpus)),
            used_gpu_hours: gpu_use.and_then(|used| Some(used * run.hours_of(run.gpus)?)),
        };
        self.slices.push(&slice);
        self.total.has_unplaced_runs |=
            footprint.holdings.is_empty() && slice.cpu_hours > Some(0.0);
    }

    /// Notes what the month's ledger needs of the run.
    fn add_to_total(
        &mut self,
        run: &JobView,
        footprint: &Footprint,
        energy: &RunEnergy,
        part: &Part,
    ) {
        self.node_types.insert(footprint.node_type);
        self.total.has_runs = true;
        self.total.has_accounted_runs |= !run.is_only_from(Source::Squeue);
        if footprint.idle_watts > 0.0 {
            let hours = run.hours().unwrap_or(0.0) * part.fraction;
            let idle_kwh = energy.share.unwrap_or(1.0) * footprint.idle_watts * hours / 1000.0;
            self.held_idle_kwh.spread(part.span, idle_kwh);
        }
    }

    fn add_outcome(
        &mut self,
        number: usize,
        run: &JobView,
        energy: &RunEnergy,
        carbon: &JobCarbon,
    ) {
        self.outcomes.push(&Outcome {
            run: number as i64,
            slurm_id: run.slurm_id,
            account: run.account,
            user_name: run.user_name,
            waste_heading: carbon.waste_heading.as_deref(),
            has_failed: carbon.waste_heading.as_deref() == Some(Heading::Failed.name()),
            cpu_hours: run.hours_of(run.cpus),
            gpu_hours: run.hours_of(run.gpus),
            it_kwh: carbon.it_kwh,
            co2e_kg: carbon.co2e_kg,
            avoidable_kwh: carbon.avoidable_kwh,
            memory_saving_kg: carbon.memory_saving_kg,
        });
        self.total.runs_merged += i64::from(run.source().is_none());
        self.total.runs_with_refused_reading += i64::from(energy.refusals.has_any);
        self.total.runs_with_impossible_reading += i64::from(energy.refusals.has_impossible);
        self.total.runs_with_lower_bound += i64::from(carbon.lower_bound);
    }
}

/// A shared node counts by the share of its CPUs, where its size is known.
fn node_hours(run: &JobView, footprint: &Footprint) -> Option<f64> {
    let shared_cpus = run
        .cpus
        .zip(footprint.spec.cpus)
        .filter(|_| !footprint.exclusive);
    let by_cpus = shared_cpus.map(|(cpus, each)| cpus as f64 / each);
    let count_is_known = run.nodes.is_some() || !footprint.holdings.is_empty();
    Some(run.hours()? * by_cpus.or(count_is_known.then_some(footprint.nodes))?)
}
