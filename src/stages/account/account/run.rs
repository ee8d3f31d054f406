//! One run's row of `job_carbon`, and its slices.

use std::cell::OnceCell;

use super::{Account, Slice};
use crate::stages::account::energy::{self, Label, Model};
use crate::stages::account::machine::Placement;
use crate::stages::account::measured::{Measured, Sensors};
use crate::stages::account::occupancy::Occupancy;
use crate::stages::account::rates::Rate;
use crate::stages::account::{known_sum, waste};
use crate::tables::{EnergyProfile, Job, JobCarbon};
use crate::text::Text;
use crate::time::{QUARTER_HOUR, Span};

/// Which built-in defaults were used.
#[derive(Clone, Copy, Default)]
pub struct Defaults {
    pub pue: bool,
    pub intensity: bool,
    pub watts_per_cpu: bool,
    pub watts_per_gpu: bool,
    pub memory: bool,
    pub default_partition: bool,
}

impl Defaults {
    pub fn note(&mut self, rate: &Rate) {
        self.pue |= rate.default_pue;
        self.intensity |= rate.default_intensity;
    }

    pub fn absorb(&mut self, other: Self) {
        self.pue |= other.pue;
        self.intensity |= other.intensity;
        self.watts_per_cpu |= other.watts_per_cpu;
        self.watts_per_gpu |= other.watts_per_gpu;
        self.memory |= other.memory;
        self.default_partition |= other.default_partition;
    }

    fn names(self) -> Option<Text> {
        let Self {
            pue,
            intensity,
            watts_per_cpu,
            watts_per_gpu,
            memory,
            default_partition,
        } = self;
        // A site without any factor has one of these on every run, and they need no allocation.
        match (
            pue && intensity && watts_per_cpu && !memory && !default_partition,
            watts_per_gpu,
        ) {
            (true, false) => return Some(Text::const_new("pue,intensity,watts_per_cpu")),
            (true, true) => {
                return Some(Text::const_new("pue,intensity,watts_per_cpu,watts_per_gpu"));
            }
            _ => {}
        }
        let names = [
            "pue",
            "intensity",
            "watts_per_cpu",
            "watts_per_gpu",
            "memory",
            "default_partition",
        ];
        let used = names.into_iter().zip([
            pue,
            intensity,
            watts_per_cpu,
            watts_per_gpu,
            memory,
            default_partition,
        ]);
        used.filter(|(_, used)| *used)
            .map(|(name, _)| Text::const_new(name))
            .reduce(|all, name| all + "," + &name)
    }
}

impl<'a> Account<'a> {
    /// `None` for a run that never started, or that is only a neighbour of the month's.
    pub(super) fn account_run(
        &mut self,
        index: usize,
        profiles: &[EnergyProfile],
        crowds: &OnceCell<Occupancy>,
    ) -> Option<JobCarbon> {
        let (run, place, as_ga4hpc) = (
            self.records.runs[index],
            self.placements[index].clone()?,
            self.factors.is_ga4hpc(),
        );
        let booked = Self::booked(run, self.factors);
        let is_near = |span: Span| span.touches(self.span);
        if (as_ga4hpc && !run.is_final())
            || (run.reach().is_some_and(|reach| !is_near(reach)) && !booked.is_some_and(is_near))
        {
            return None;
        }
        let (model, share, mut notes) = (
            Model::new(run, &place.spec, as_ga4hpc),
            energy::share(run, &place),
            Vec::new(),
        );
        let crowding = || {
            let (crowds, span) = (
                crowds.get_or_init(|| self.occupancy(|run, place, _| Self::weight(run, place))),
                run.span()?,
            );
            let hosts = Some(&self.machine.holdings[place.holdings.clone()])
                .filter(|hosts| !hosts.is_empty())?;
            let all = hosts
                .iter()
                .map(|host| crowds.mean(host.node, span))
                .sum::<f64>()
                / hosts.len() as f64;
            (all > 0.0).then_some((Self::weight(run, &place)? / all).min(1.0))
        };
        let sensors = Sensors {
            run,
            place: &place,
            model: model.as_ref(),
            factors: self.machine.factors,
            profiles,
            notes: &mut notes,
        };
        let measured = if as_ga4hpc {
            None
        } else {
            sensors.choose(share, crowding)
        };
        let modelled = model.map(|model| model.best(run, &place, share, as_ga4hpc));
        let (label, source, it_kwh) = match (&measured, modelled) {
            (Some(measured), _) => (
                measured.label,
                Some(measured.source.as_str().into()),
                Some(measured.kwh),
            ),
            (None, Some((label, formula, kwh))) => {
                (label, Some(Text::const_new(formula)), Some(kwh))
            }
            (None, None) => (Label::Unknown, None, None),
        };
        let mut defaults = model
            .map(|model| hardware_defaults(run, &place, &model, label, measured.as_ref()))
            .unwrap_or_default();
        if model.is_some_and(|model| model.clamped) {
            notes.push("TotalCPU is above CPUTime, and was clamped".into());
        }
        if label == Label::Unknown {
            notes.push("the dump has no CPU count or no elapsed time".into());
        }
        let whole = self.whole_slice(index, &place, share, label, it_kwh);
        let priced = self.cut(
            &whole,
            booked,
            &place,
            share,
            measured.as_ref(),
            &mut defaults,
        );
        let heading = waste::heading(run, self.factors);
        let saving = model
            .filter(|_| run.is_final())
            .and_then(|model| waste::memory_saving(run, &model, self.machine.factors, as_ga4hpc));
        let kg_per_kwh = priced
            .co2e_kg
            .zip(it_kwh)
            .map(|(kg, kwh)| if kwh > 0.0 { kg / kwh } else { 0.0 });
        self.defaults.absorb(defaults);
        Some(JobCarbon {
            run_id: run.run_id.clone(),
            cluster: run.cluster.clone(),
            job_id: run.job_id,
            basis: Text::const_new(label.name()),
            source,
            it_kwh,
            facility_kwh: priced.facility_kwh,
            co2e_kg: priced.co2e_kg,
            defaults: defaults.names(),
            model_kwh: modelled.map(|(.., kwh)| kwh),
            cpu_kwh: model.map(|model| model.cpu),
            gpu_kwh: model.map(|model| model.gpu),
            memory_kwh: model.and_then(|model| model.memory_gb.and(Some(model.memory))),
            low_kwh: it_kwh.map(|kwh| kwh * whole.range.0),
            high_kwh: it_kwh.map(|kwh| kwh * whole.range.1),
            lower_bound: measured.is_some_and(|measured| measured.lower_bound),
            provisional: !run.is_final() && run.state.is_some(),
            notes: (!notes.is_empty()).then(|| notes.join("; ").into()),
            node_share: share,
            embodied_kg: whole.embodied_kg,
            cost: priced.cost,
            waste_heading: heading.map(Text::const_new),
            avoidable_kwh: heading.and_then(|heading| {
                if heading == waste::UNDER_USED {
                    waste::unused_kwh(run, &model?)
                } else {
                    it_kwh
                }
            }),
            memory_over_allocation: saving.map(|(ratio, _)| ratio),
            memory_saving_kg: saving.zip(kg_per_kwh).map(|((_, kwh), rate)| kwh * rate),
        })
    }

    /// The whole run as one slice, not yet priced.
    fn whole_slice(
        &self,
        index: usize,
        place: &Placement,
        share: Option<f64>,
        label: Label,
        it_kwh: Option<f64>,
    ) -> Slice<'a> {
        let run = self.records.runs[index];
        let by_cpus = run
            .cpus
            .zip(place.spec.cpus)
            .filter(|_| !place.exclusive)
            .map(|(cpus, each)| cpus as f64 / each);
        let nodes =
            by_cpus.or((run.nodes.is_some() || !place.holdings.is_empty()).then_some(place.nodes));
        Slice {
            day: self.month.first_day(),
            partition: run.partition.as_deref(),
            account: run.account.as_deref(),
            user: run.user_name.as_deref(),
            run: Some(index),
            label,
            ended: false,
            hours: run.hours().unwrap_or(0.0),
            cpu_hours: run.hours_of(run.cpus),
            gpu_hours: run.hours_of(run.gpus),
            node_hours: run.hours().zip(nodes).map(|(hours, nodes)| hours * nodes),
            it_kwh,
            facility_kwh: None,
            co2e_kg: None,
            embodied_kg: run
                .hours()
                .zip(share)
                .zip(place.spec.embodied_kg_per_hour)
                .map(|((hours, share), rate)| rate * hours * place.nodes * share),
            cost: None,
            range: label.range(&self.factors.ranges),
        }
    }

    /// Keeps the slices that lie in the month, and returns the whole run priced.
    fn cut(
        &mut self,
        whole: &Slice<'a>,
        booked: Option<Span>,
        place: &Placement,
        share: Option<f64>,
        measured: Option<&Measured>,
        defaults: &mut Defaults,
    ) -> Slice<'a> {
        let mut priced = *whole;
        let Some(span) = booked else {
            whole
                .it_kwh
                .inspect(|&kwh| self.price(&mut priced, self.span, kwh, defaults));
            return priced;
        };
        let is_final = whole
            .run
            .is_some_and(|index| self.records.runs[index].is_final());
        let along = measured
            .map(|measured| {
                along_profiles(measured, span, self.records.runs[whole.run.unwrap_or(0)])
            })
            .unwrap_or_default();
        let evenly = whole
            .it_kwh
            .map(|kwh| kwh - along.iter().map(|(_, kwh)| kwh).sum::<f64>());
        for (day, part) in self.midnights.cut(span) {
            let fraction = if span.seconds() > 0 {
                part.seconds() as f64 / span.seconds() as f64
            } else {
                1.0
            };
            let mut slice = Slice {
                day,
                ended: is_final && part.end == span.end,
                ..whole.scaled(fraction)
            };
            let is_inside = self.span.contains(part.start);
            slice.it_kwh = None;
            for (piece, kwh) in evenly.map(|kwh| (part, kwh * fraction)).into_iter().chain(
                along
                    .iter()
                    .copied()
                    .filter(|(piece, _)| part.contains(piece.start)),
            ) {
                slice.it_kwh = known_sum([slice.it_kwh, Some(kwh)]);
                self.price(&mut slice, piece, kwh, defaults);
                if is_inside {
                    Self::spread(&mut self.jobs_kwh, self.span, piece, kwh);
                }
            }
            priced.facility_kwh = known_sum([priced.facility_kwh, slice.facility_kwh]);
            priced.co2e_kg = known_sum([priced.co2e_kg, slice.co2e_kg]);
            priced.cost = known_sum([priced.cost, slice.cost]);
            if !is_inside {
                self.elsewhere_kwh += slice.it_kwh.unwrap_or(0.0);
                continue;
            }
            if place.idle_watts > 0.0 {
                Self::spread(
                    &mut self.held_idle_kwh,
                    self.span,
                    part,
                    share.unwrap_or(1.0) * place.idle_watts * slice.hours / 1000.0,
                );
            }
            self.slices.push(slice);
        }
        priced
    }

    /// Adds what `kwh` of IT energy, spread evenly over `span`, comes to.
    pub(in crate::stages::account) fn price(
        &self,
        slice: &mut Slice,
        span: Span,
        kwh: f64,
        defaults: &mut Defaults,
    ) {
        let (rate, kwh) = (
            self.rates.over(span),
            kwh * (1.0 + self.factors.other_it_share.unwrap_or(0.0)),
        );
        defaults.note(&rate);
        slice.facility_kwh = known_sum([slice.facility_kwh, Some(kwh * rate.pue)]);
        slice.co2e_kg = known_sum([slice.co2e_kg, Some(kwh * rate.grams / 1000.0)]);
        slice.cost = known_sum([slice.cost, rate.cost.map(|cost| kwh * cost)]);
    }
}

impl Slice<'_> {
    fn scaled(&self, fraction: f64) -> Self {
        let part = |amount: Option<f64>| amount.map(|amount| amount * fraction);
        let (cpu_hours, gpu_hours, node_hours) = (
            part(self.cpu_hours),
            part(self.gpu_hours),
            part(self.node_hours),
        );
        Self {
            hours: self.hours * fraction,
            cpu_hours,
            gpu_hours,
            node_hours,
            embodied_kg: part(self.embodied_kg),
            ..*self
        }
    }
}

fn hardware_defaults(
    run: &Job,
    place: &Placement,
    model: &Model,
    label: Label,
    measured: Option<&Measured>,
) -> Defaults {
    // On a shared node the watts weigh the run's share, even where they give no energy themselves.
    let [cpu, memory, gpu] = match (label, measured) {
        (Label::MeasuredShared, _) => [true, false, true],
        (_, Some(measured)) => measured.modelled,
        (Label::ModelNode, _) => [
            model.has_cpu_time || !place.exclusive,
            false,
            model.has_cpu_time || !place.exclusive,
        ],
        _ => [true; 3],
    };
    Defaults {
        watts_per_cpu: cpu && place.spec.watts_per_cpu.is_none(),
        watts_per_gpu: gpu && run.gpus > Some(0) && place.spec.watts_per_gpu.is_none(),
        memory: memory && model.memory_gb.is_none(),
        default_partition: cpu && place.spec.borrowed,
        ..Defaults::default()
    }
}

/// The energy that follows the power series, by quarter hour.
fn along_profiles(measured: &Measured, span: Span, run: &Job) -> Vec<(Span, f64)> {
    // The series begin at the archive's start, which names the run.
    let start = run
        .run_id
        .rsplit('/')
        .next()
        .and_then(|start| start.parse().ok())
        .unwrap_or(span.start);
    let quarters = measured
        .profiles
        .iter()
        .map(|profile| profile.quarter_hour_kwh.len())
        .max()
        .unwrap_or(0);
    let piece = |index: usize| {
        let from = (start / QUARTER_HOUR + index as i64) * QUARTER_HOUR;
        let kwh = measured
            .profiles
            .iter()
            .filter_map(|profile| profile.quarter_hour_kwh.get(index))
            .sum::<f64>();
        (Span::new(from, from + QUARTER_HOUR).clip(span), kwh)
    };
    let mut pieces: Vec<(Span, f64)> = (0..quarters)
        .map(piece)
        .filter(|(piece, kwh)| piece.seconds() > 0 && *kwh > 0.0)
        .collect();
    let total = if measured.shapes_all {
        measured.kwh
    } else {
        measured
            .profiles
            .iter()
            .map(|profile| profile.total_kwh)
            .sum()
    };
    let scale = total / pieces.iter().map(|(_, kwh)| kwh).sum::<f64>();
    pieces.iter_mut().for_each(|(_, kwh)| *kwh *= scale);
    pieces
}
