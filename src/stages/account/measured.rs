//! Chooses among a run's energy readings, and refuses those that cannot be right.

use super::energy::{Label, Model};
use super::footprint::Footprint;
use super::{ClusterFactors, Domain, Sensor};
use crate::metrics::Scope;
use crate::stages::merge::JobView;
use crate::tables::EnergyProfile;
use crate::time::QUARTER_HOUR;

const LEAST_COVERAGE: f64 = 0.8;
const MOST_OVER_RATING: f64 = 1.5;
/// Stands in for a rating that is not configured. No single node draws more.
const MOST_NODE_WATTS: f64 = 50_000.0;
const COUNTER: &str = "ConsumedEnergy";

pub struct Measured<'a> {
    pub label: Label,
    pub kwh: f64,
    pub source: String,
    /// The series along which the energy is spread. What they do not account for is spread evenly.
    pub profiles: Vec<&'a EnergyProfile<&'a str>>,
    /// True if `profiles` give the shape of all the energy, whatever their own total.
    pub shapes_all: bool,
    pub lower_bound: bool,
    /// What had no sensor.
    pub modelled: Components,
}

/// A choice among the parts of a node.
#[derive(Clone, Copy, Default)]
pub struct Components {
    pub cpu: bool,
    pub memory: bool,
    pub gpu: bool,
}

pub struct Sensors<'a, 'b> {
    pub run: &'b JobView<'b>,
    pub footprint: &'b Footprint,
    pub model: Option<&'b Model>,
    pub factors: &'b ClusterFactors,
    pub profiles: &'a [EnergyProfile<&'a str>],
    pub refusals: &'b mut Refusals,
}

/// Why readings were not used.
#[derive(Default)]
pub struct Refusals {
    pub notes: Vec<String>,
    pub has_any: bool,
    /// One does not fit the nodes' power.
    pub has_impossible: bool,
}

impl Refusals {
    fn refuse(&mut self, reading: &str, why: &str) {
        self.notes.push(format!("{reading} was refused: {why}"));
        self.has_any = true;
    }
}

struct Found<'a> {
    kwh: f64,
    name: &'a str,
    profile: Option<&'a EnergyProfile<&'a str>>,
}

impl<'a> Sensors<'a, '_> {
    /// `share` is the run's share of its nodes. `share_of_occupied` gives it over the share that all runs held there.
    pub fn choose(
        mut self,
        share: Option<f64>,
        share_of_occupied: impl FnOnce() -> Option<f64>,
    ) -> Option<Measured<'a>> {
        let hours = self.run.hours().filter(|&hours| hours > 0.0)?;
        let node = self.of_whole_nodes();
        if let Some(node) = &node
            && self.footprint.exclusive
        {
            return Some(self.with_outside_gpus(Self::whole(Label::MeasuredNode, node.kwh, node)));
        }
        if let Some(parts) = self.parts(hours, share) {
            return Some(parts);
        }
        let node = node?;
        let kwh = self.part_of_shared(node.kwh, hours, share, share_of_occupied())?;
        Some(self.with_outside_gpus(Self::whole(Label::MeasuredShared, kwh, &node)))
    }

    /// The counter gives the total, and a series the shape.
    fn of_whole_nodes(&mut self) -> Option<Found<'a>> {
        let series = self.series(Domain::Node);
        let Some(counter) = self.counter(Sensor::Node) else {
            return series;
        };
        Some(Found {
            profile: series.and_then(|series| series.profile),
            ..counter
        })
    }

    fn part_of_shared(
        &mut self,
        nodes_kwh: f64,
        hours: f64,
        share: Option<f64>,
        share_of_occupied: Option<f64>,
    ) -> Option<f64> {
        let idle_watts = self.footprint.spec.idle_watts;
        let idle_kwh = idle_watts.map(|watts| watts * hours * self.footprint.nodes / 1000.0);
        match (share, idle_kwh, share_of_occupied) {
            (Some(share), Some(idle), Some(part)) => {
                Some(share * idle + (nodes_kwh - idle).max(0.0) * part)
            }
            (Some(share), ..) => Some(share * nodes_kwh),
            (None, _, Some(part)) => {
                let note = "the nodes' size is not known, so the reading is split among the runs that were there";
                self.refusals.notes.push(note.into());
                Some(part * nodes_kwh)
            }
            (None, _, None) => {
                self.refusals.refuse(
                    "a whole-node reading",
                    "the run's share of its nodes is not known",
                );
                None
            }
        }
    }

    /// Adds the GPUs, where the node's sensor does not see them.
    fn with_outside_gpus(&mut self, mut whole: Measured<'a>) -> Measured<'a> {
        if !self.factors.gpus_outside_node_power || self.run.gpus <= Some(0) {
            return whole;
        }
        if let Some(gpu) = self.series(Domain::Gpu) {
            whole.kwh += gpu.kwh;
            whole.profiles.extend(gpu.profile);
            whole.source += &format!(" + {}", gpu.name);
        } else {
            whole.kwh += self.model.map_or(0.0, |model| model.gpu);
            whole.modelled.gpu = true;
            whole.source += " + modelled GPUs";
        }
        whole
    }

    fn whole(label: Label, kwh: f64, node: &Found<'a>) -> Measured<'a> {
        let profiles = node.profile.into_iter().collect();
        Measured {
            label,
            kwh,
            source: node.name.into(),
            profiles,
            shapes_all: true,
            lower_bound: false,
            modelled: Components::default(),
        }
    }

    fn parts(&mut self, hours: f64, share: Option<f64>) -> Option<Measured<'a>> {
        let counted = |sensors: &mut Self, sensor| {
            sensors
                .counter(sensor)
                .filter(|_| sensors.sees_only_this_run(sensor))
        };
        let cpu = counted(self, Sensor::Cpu)
            .or_else(|| self.series(Domain::Socket))
            .or_else(|| self.series(Domain::Core));
        let gpu = if self.run.gpus == Some(0) && !self.footprint.exclusive {
            None
        } else {
            counted(self, Sensor::Gpu).or_else(|| self.series(Domain::Gpu))
        };
        let memory = self.series(Domain::Memory);
        let modelled = Components {
            cpu: cpu.is_none(),
            memory: memory.is_none(),
            gpu: gpu.is_none(),
        };
        let parts = [cpu, memory, gpu];
        let names: Vec<&str> = parts.iter().flatten().map(|part| part.name).collect();
        if names.is_empty() {
            return None;
        }
        let terms = self
            .model
            .map_or([0.0; 3], |model| [model.cpu, model.memory, model.gpu]);
        let kwh_of =
            |(part, term): (&Option<Found>, f64)| part.as_ref().map_or(term, |part| part.kwh);
        let parts_kwh: f64 = parts.iter().zip(terms).map(kwh_of).sum();
        let rest_kwh = self.rest_kwh(hours, share);
        let profiles = parts.iter().flatten().filter_map(|part| part.profile);
        Some(Measured {
            label: Label::MeasuredParts,
            kwh: parts_kwh + rest_kwh.unwrap_or(0.0),
            source: names.join(" + "),
            profiles: profiles.collect(),
            shapes_all: false,
            lower_bound: rest_kwh.is_none(),
            modelled,
        })
    }

    /// The run's share of what its nodes draw beside their processors, memory and GPUs.
    fn rest_kwh(&self, hours: f64, share: Option<f64>) -> Option<f64> {
        let watts = self.footprint.spec.rest_watts?;
        Some(hours * self.footprint.nodes * share? * watts / 1000.0)
    }

    fn sees_only_this_run(&mut self, sensor: Sensor) -> bool {
        let holds_all_gpus = self
            .run
            .gpus
            .zip(self.footprint.spec.gpus)
            .is_some_and(|(held, each)| held > 0 && held as f64 >= each * self.footprint.nodes);
        let sees_only_this_run =
            self.footprint.exclusive || (sensor == Sensor::Gpu && holds_all_gpus);
        if !sees_only_this_run {
            self.refusals
                .refuse(COUNTER, "its sensor also sees other jobs");
        }
        sees_only_this_run
    }

    fn counter(&mut self, sensor: Sensor) -> Option<Found<'a>> {
        let mut joules = self
            .run
            .consumed_energy_j
            .filter(|_| self.factors.sensor == Some(sensor))? as f64;
        if let Some(step) = self
            .run
            .extern_energy_j
            .map(|step| step as f64)
            .filter(|&step| joules > 1.5 * step)
        {
            self.refusals.notes.push(format!(
                "{COUNTER} of the job is over 1.5 times that of its extern step, which was used"
            ));
            joules = step;
        }
        self.checked(
            Found {
                kwh: joules / 3.6e6,
                name: COUNTER,
                profile: None,
            },
            sensor == Sensor::Node,
        )
    }

    /// The first sound series of a domain, so that none is counted twice.
    fn series(&mut self, domain: Domain) -> Option<Found<'a>> {
        let factors = self.factors;
        let domain_of = |profile: &EnergyProfile<&str>| {
            factors.domain_of(
                profile.metric,
                profile.declared_scope.and_then(Scope::parse),
            )
        };
        self.profiles
            .iter()
            .filter(|profile| domain_of(profile) == Some(domain))
            .find_map(|profile| {
                let seen = profile.quarter_hour_kwh.len() as f64 * QUARTER_HOUR as f64
                    / self.run.elapsed_s.unwrap_or(0).max(1) as f64;
                let why = if profile.coverage < LEAST_COVERAGE || seen < LEAST_COVERAGE {
                    "it covers under 80 % of the run"
                } else if domain != Domain::Node && !profile.own && !self.footprint.exclusive {
                    "its sensor also sees other jobs"
                } else {
                    return self.checked(
                        Found {
                            kwh: profile.total_kwh,
                            name: profile.metric,
                            profile: Some(profile),
                        },
                        domain == Domain::Node,
                    );
                };
                self.refusals.refuse(profile.metric, why);
                None
            })
    }

    fn checked(&mut self, found: Found<'a>, is_whole_node: bool) -> Option<Found<'a>> {
        let spec = &self.footprint.spec;
        let watts = found.kwh * 1000.0 / (self.run.hours()? * self.footprint.nodes);
        // Supplies, fans and boost can double what the parts are rated at.
        let of_parts = spec.watts_per_cpu.and(spec.cpus).map(|cpus| {
            2.0 * spec.watts(
                cpus,
                spec.gpus.unwrap_or(0.0),
                spec.memory_gb.unwrap_or(0.0),
            )
        });
        let why = match spec.busy_watts.or(of_parts).unwrap_or(MOST_NODE_WATTS) {
            _ if watts <= 0.0 => "it is not above 0",
            rating if watts > MOST_OVER_RATING * rating => {
                "its mean power is over 1.5 times the node's rating"
            }
            _ if is_whole_node && spec.idle_watts.is_some_and(|idle| watts < idle / 2.0) => {
                "its mean power is under half the node's idle power"
            }
            _ => return Some(found),
        };
        self.refusals.refuse(found.name, why);
        self.refusals.has_impossible = true;
        None
    }
}
