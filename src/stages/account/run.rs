//! One run's IT energy, and its row of `job_carbon`.

use rustc_hash::FxHashMap;

use super::booking::Booking;
use super::defaults::Defaults;
use super::energy::{self, Label, Model};
use super::footprint::{Footprint, Hosts};
use super::machine::Machine;
use super::measured::{Components, Measured, Refusals, Sensors};
use super::occupancy::Occupancy;
use super::power::{PowerModels, PowerSource};
use super::ranges::Range;
use super::rates::Priced;
use super::{Factors, waste};
use crate::stages::health::Excuse;
use crate::stages::merge::JobView;
use crate::tables::{self, Allocation, Batch, EnergyProfile, JobCarbon, start_in_run_id};
use crate::text::Text;
use crate::time::{Day, QUARTER_HOUR, Span};

/// What the archive said of some runs, by run.
#[derive(Default)]
pub struct Archived<'a> {
    profiles: FxHashMap<&'a str, Vec<EnergyProfile<&'a str>>>,
    allocations: FxHashMap<&'a str, Vec<Allocation<&'a str>>>,
}

impl<'a> Archived<'a> {
    pub fn new(profiles: &'a [Batch<EnergyProfile>], allocations: &'a [Batch<Allocation>]) -> Self {
        let mut archived = Self::default();
        for profile in tables::views(profiles) {
            archived
                .profiles
                .entry(profile.run_id)
                .or_default()
                .push(profile);
        }
        for allocation in tables::views(allocations) {
            archived
                .allocations
                .entry(allocation.run_id)
                .or_default()
                .push(allocation);
        }
        archived
    }

    fn profiles_of(&self, run: &JobView) -> &[EnergyProfile<&'a str>] {
        self.profiles.get(run.run_id).map_or(&[], Vec::as_slice)
    }

    fn allocations_of(&self, run: &JobView) -> &[Allocation<&'a str>] {
        self.allocations.get(run.run_id).map_or(&[], Vec::as_slice)
    }
}

/// Works out the energy of one cluster's runs.
pub struct Accountant<'a> {
    pub(super) cluster: &'a str,
    pub(super) factors: &'a Factors,
    pub(super) booking: Booking,
    pub(super) hosts: Hosts<'a>,
    archived: &'a Archived<'a>,
    models: &'a PowerModels,
    /// The shares that all runs held of the shared nodes. It is filled only where a reading must be split.
    pub(super) neighbours: Occupancy,
}

/// A run's IT energy, and how it was found.
pub(super) struct RunEnergy<'a> {
    pub label: Label,
    pub it_kwh: Option<f64>,
    pub range: Range,
    pub model_kwh: Option<f64>,
    /// The share of its nodes that the run held.
    pub share: Option<f64>,
    pub defaults: Defaults,
    pub notes: Vec<String>,
    pub refusals: Refusals,
    pub measured: Option<Measured<'a>>,
    model: Option<Model>,
    formula: Option<&'static str>,
}

impl<'a> Accountant<'a> {
    pub fn new(
        cluster: &'a str,
        factors: &'a Factors,
        machine: &'a Machine<'a>,
        archived: &'a Archived<'a>,
        models: &'a PowerModels,
    ) -> Self {
        let booking = Booking::of(factors, cluster);
        let hosts = Hosts::new(machine);
        Self {
            cluster,
            factors,
            booking,
            hosts,
            archived,
            models,
            neighbours: Occupancy::default(),
        }
    }

    /// A run keeps the hardware of the day on which it started.
    pub(super) fn footprint(&mut self, run: &JobView, start_day: Day) -> Footprint {
        let models = Some(self.models).filter(|_| self.factors.method().uses_node_power());
        self.hosts
            .footprint(run, self.archived.allocations_of(run), start_day, models)
    }

    pub(super) fn has_reading(&self, run: &JobView) -> bool {
        let has_counter =
            run.consumed_energy_j.is_some() && self.hosts.machine.factors.sensor.is_some();
        self.factors.method().uses_node_power()
            && (has_counter || !self.archived.profiles_of(run).is_empty())
    }

    pub(super) fn energy(&self, run: &JobView, footprint: &Footprint) -> RunEnergy<'a> {
        let model = Model::new(run, &footprint.spec, self.factors.method());
        let share = energy::share(run, footprint);
        let modelled = model.map(|model| model.best(run, footprint, share));

        let mut refusals = Refusals::default();
        let mut measured = None;
        if self.has_reading(run) {
            let sensors = Sensors {
                run,
                footprint,
                model: model.as_ref(),
                factors: self.hosts.machine.factors,
                profiles: self.archived.profiles_of(run),
                refusals: &mut refusals,
            };
            measured = sensors.choose(share, || self.share_of_occupied(run, footprint));
        }

        let mut notes = std::mem::take(&mut refusals.notes);
        let model_label = modelled.map_or(Label::Unknown, |modelled| modelled.label);
        let label = measured
            .as_ref()
            .map_or(model_label, |measured| measured.label);
        if model.is_some_and(|model| model.clamped) {
            notes.push("TotalCPU is above CPUTime, and was clamped".into());
        }
        if label == Label::Unknown {
            notes.push("the dump has no CPU count or no elapsed time".into());
        }
        let model_kwh = modelled.map(|modelled| modelled.kwh);
        let defaults =
            model.map(|model| hardware_defaults(run, footprint, &model, label, measured.as_ref()));
        RunEnergy {
            label,
            it_kwh: measured.as_ref().map(|measured| measured.kwh).or(model_kwh),
            range: self.range(label, run, footprint),
            model_kwh,
            share,
            defaults: defaults.unwrap_or_default(),
            notes,
            refusals,
            measured,
            model,
            formula: modelled.map(|modelled| modelled.formula),
        }
    }

    fn range(&self, label: Label, run: &JobView, footprint: &Footprint) -> Range {
        let ranges = &self.factors.ranges;
        match footprint.spec.errors {
            Some(errors) if !label.is_measured() => errors.of_run(run.hours().unwrap_or(0.0)),
            _ if label == Label::ModelNode && footprint.spec.is_typical() => {
                Range::either_way(ranges.model_typical)
            }
            _ => label.range(ranges),
        }
    }

    /// The run's weight on its nodes, over that of all runs there while it ran.
    fn share_of_occupied(&self, run: &JobView, footprint: &Footprint) -> Option<f64> {
        let span = run.span()?;
        let hosts = &footprint.holdings;
        let sum: f64 = hosts
            .iter()
            .map(|host| self.neighbours.mean(host.node, span))
            .sum();
        let occupied = Some(sum / hosts.len() as f64).filter(|&mean| mean > 0.0)?;
        Some((energy::weight(run, footprint)? / occupied).min(1.0))
    }

    pub(super) fn carbon_row(
        &self,
        run: &JobView,
        footprint: &Footprint,
        energy: &RunEnergy,
        priced: &Priced,
        excuse: Option<Excuse>,
    ) -> JobCarbon {
        let RunEnergy { it_kwh, model, .. } = *energy;

        let sensors = energy
            .measured
            .as_ref()
            .map(|measured| Text::from(&measured.source));
        let mut row = JobCarbon {
            run_id: run.run_id.into(),
            cluster: self.cluster.into(),
            job_id: run.job_id,
            basis: Text::const_new(energy.label.name()),
            source: sensors.or(energy.formula.map(Text::const_new)),
            it_kwh,
            facility_kwh: priced.facility_kwh,
            co2e_kg: priced.co2e_kg,
            defaults: energy.defaults.keys(),
            model_kwh: energy.model_kwh,
            cpu_kwh: model.map(|model| model.cpu),
            gpu_kwh: model.map(|model| model.gpu),
            memory_kwh: model
                .filter(|model| model.memory_gb.is_some())
                .map(|model| model.memory),
            low_kwh: it_kwh.map(|kwh| kwh * energy.range.low),
            high_kwh: it_kwh.map(|kwh| kwh * energy.range.high),
            lower_bound: energy
                .measured
                .as_ref()
                .is_some_and(|measured| measured.lower_bound),
            provisional: !run.is_final() && run.state.is_some(),
            notes: (!energy.notes.is_empty()).then(|| energy.notes.join("; ").into()),
            node_share: energy.share,
            embodied_kg: embodied_kg(run, footprint, energy.share),
            cost: priced.cost,
            ..JobCarbon::default()
        };
        if run.is_final() {
            self.add_waste(&mut row, run, footprint, model.as_ref(), excuse);
        }
        row
    }

    fn add_waste(
        &self,
        row: &mut JobCarbon,
        run: &JobView,
        footprint: &Footprint,
        model: Option<&Model>,
        excuse: Option<Excuse>,
    ) {
        let heading = waste::heading(run, excuse, self.factors);
        let avoidable_share = heading.avoidable_share(run, footprint, model);
        row.waste_heading = Some(Text::const_new(heading.name()));
        row.avoidable_kwh = row
            .it_kwh
            .zip(avoidable_share)
            .map(|(kwh, share)| kwh * share);
        let cluster = self.hosts.machine.factors;
        let Some(saving) = model
            .and_then(|model| waste::memory_saving(run, model, cluster, self.factors.method()))
        else {
            return;
        };
        row.memory_over_allocation = Some(saving.held_over_needed);
        if let Some((kg, kwh)) = row.co2e_kg.zip(row.it_kwh) {
            let kg_per_kwh = if kwh > 0.0 { kg / kwh } else { 0.0 };
            row.memory_saving_kg = Some(saving.it_kwh * kg_per_kwh);
        }
    }
}

fn embodied_kg(run: &JobView, footprint: &Footprint, share: Option<f64>) -> Option<f64> {
    Some(footprint.spec.embodied_kg_per_hour? * run.hours()? * footprint.nodes * share?)
}

fn hardware_defaults(
    run: &JobView,
    footprint: &Footprint,
    model: &Model,
    label: Label,
    measured: Option<&Measured>,
) -> Defaults {
    // On a shared node the watts weigh the run's share, even where they give no energy themselves.
    let watts_matter = model.has_cpu_time || !footprint.exclusive;
    let source = footprint.spec.power.map(|power| power.source);
    let without_memory = |cpu, gpu| Components {
        cpu,
        memory: false,
        gpu,
    };
    let Components { cpu, memory, gpu } = match (label, measured) {
        (Label::MeasuredShared, _) => without_memory(true, true),
        (_, Some(measured)) => measured.modelled,
        (Label::ModelNode, _) if source != Some(PowerSource::Configured) => {
            without_memory(false, footprint.spec.is_typical())
        }
        (Label::ModelNode, _) => without_memory(watts_matter, watts_matter),
        _ => Components {
            cpu: true,
            memory: true,
            gpu: true,
        },
    };
    Defaults {
        watts_per_cpu: cpu && footprint.spec.watts_per_cpu.is_none(),
        watts_per_gpu: gpu && run.gpus > Some(0) && footprint.spec.watts_per_gpu.is_none(),
        memory: memory && model.memory_gb.is_none(),
        default_partition: cpu && footprint.spec.borrowed,
        typical_node: label == Label::ModelNode && footprint.spec.is_typical(),
        ..Defaults::default()
    }
}

/// IT energy that was drawn evenly over some time.
#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub span: Span,
    pub kwh: f64,
}

impl RunEnergy<'_> {
    /// The energy that follows the power series, by quarter hour. The rest is spread evenly over the run.
    pub fn along_series(&self, run: &JobView, span: Span) -> Vec<Draw> {
        let Some(measured) = &self.measured else {
            return Vec::new();
        };
        // The series begin at the archive's start, which names the run.
        let start = start_in_run_id(run.run_id).map_or(span.start, |start| start.0);
        let quarters = measured
            .profiles
            .iter()
            .map(|profile| profile.quarter_hour_kwh.len())
            .max()
            .unwrap_or(0);
        let draw = |index: usize| {
            let from = (start / QUARTER_HOUR + index as i64) * QUARTER_HOUR;
            let kwh = measured
                .profiles
                .iter()
                .filter_map(|profile| profile.quarter_hour_kwh.get(index))
                .sum();
            Draw {
                span: Span::new(from, from + QUARTER_HOUR).clip(span),
                kwh,
            }
        };
        let mut draws: Vec<Draw> = (0..quarters)
            .map(draw)
            .filter(|draw| draw.span.seconds() > 0 && draw.kwh > 0.0)
            .collect();

        let of_series = || {
            measured
                .profiles
                .iter()
                .map(|profile| profile.total_kwh)
                .sum()
        };
        let total = if measured.shapes_all {
            measured.kwh
        } else {
            of_series()
        };
        let scale = total / draws.iter().map(|draw| draw.kwh).sum::<f64>();
        for draw in &mut draws {
            draw.kwh *= scale;
        }
        draws
    }
}
