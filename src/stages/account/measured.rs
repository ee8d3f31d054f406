//! Chooses among a run's energy readings, and refuses those that cannot be right.

use super::energy::{Label, Model};
use super::machine::Footprint;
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
    /// Whether CPUs, memory and GPUs were modelled.
    pub modelled: [bool; 3],
}

pub struct Sensors<'a, 'b> {
    pub run: &'b JobView<'b>,
    pub place: &'b Footprint,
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
    /// `share` is the run's share of its nodes. `crowding` gives that share over the share held by all runs there.
    pub fn choose(
        mut self,
        share: Option<f64>,
        crowding: impl FnOnce() -> Option<f64>,
    ) -> Option<Measured<'a>> {
        let hours = self.run.hours().filter(|&hours| hours > 0.0)?;
        let series = self.series(Domain::Node);
        let node = match self.counter(Sensor::Node) {
            Some(counter) => Some(Found {
                profile: series.and_then(|series| series.profile),
                ..counter
            }),
            None => series,
        };
        let mut whole = match node {
            Some(node) if self.place.exclusive => Self::whole(Label::MeasuredNode, node.kwh, &node),
            node => {
                if let Some(parts) = self.parts(hours, share) {
                    return Some(parts);
                }
                let node = node?;
                let idle = self
                    .place
                    .spec
                    .idle_watts
                    .map(|watts| watts * hours * self.place.nodes / 1000.0);
                let kwh = match (share, idle, crowding()) {
                    (Some(share), Some(idle), Some(part)) => {
                        share * idle + (node.kwh - idle).max(0.0) * part
                    }
                    (Some(share), ..) => share * node.kwh,
                    (None, _, Some(part)) => {
                        self.refusals.notes.push(
                            "the nodes' size is not known, so the reading is split among the runs that were there"
                                .into(),
                        );
                        part * node.kwh
                    }
                    (None, _, None) => {
                        self.refusals.refuse(
                            "a whole-node reading",
                            "the run's share of its nodes is not known",
                        );
                        return None;
                    }
                };
                Self::whole(Label::MeasuredShared, kwh, &node)
            }
        };
        if self.factors.gpus_outside_node_power && self.run.gpus > Some(0) {
            let gpu = self.series(Domain::Gpu);
            whole.kwh += gpu
                .as_ref()
                .map_or(self.model.map_or(0.0, |model| model.gpu), |gpu| gpu.kwh);
            whole
                .profiles
                .extend(gpu.as_ref().and_then(|gpu| gpu.profile));
            whole.modelled[2] = gpu.is_none();
            whole.source = format!(
                "{} + {}",
                whole.source,
                gpu.map_or("modelled GPUs", |gpu| gpu.name)
            );
        }
        Some(whole)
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
            modelled: [false; 3],
        }
    }

    fn parts(&mut self, hours: f64, share: Option<f64>) -> Option<Measured<'a>> {
        let counted =
            |sensors: &mut Self, sensor| sensors.counter(sensor).filter(|_| sensors.is_own(sensor));
        let cpu = counted(self, Sensor::Cpu)
            .or_else(|| self.series(Domain::Socket))
            .or_else(|| self.series(Domain::Core));
        let gpu = if self.run.gpus == Some(0) && !self.place.exclusive {
            None
        } else {
            counted(self, Sensor::Gpu).or_else(|| self.series(Domain::Gpu))
        };
        let parts = [cpu, self.series(Domain::Memory), gpu];
        let names: Vec<&str> = parts.iter().flatten().map(|part| part.name).collect();
        if names.is_empty() {
            return None;
        }
        let terms = self
            .model
            .map_or([0.0; 3], |model| [model.cpu, model.memory, model.gpu]);
        let rest = self
            .place
            .spec
            .rest_watts
            .zip(share)
            .map(|(watts, share)| hours * self.place.nodes * share * watts / 1000.0);
        Some(Measured {
            label: Label::MeasuredParts,
            kwh: parts
                .iter()
                .zip(terms)
                .map(|(part, term)| part.as_ref().map_or(term, |part| part.kwh))
                .sum::<f64>()
                + rest.unwrap_or(0.0),
            source: names.join(" + "),
            profiles: parts
                .iter()
                .flatten()
                .filter_map(|part| part.profile)
                .collect(),
            shapes_all: false,
            lower_bound: rest.is_none(),
            modelled: parts.each_ref().map(Option::is_none),
        })
    }

    fn is_own(&mut self, sensor: Sensor) -> bool {
        let holds_all_gpus = self
            .run
            .gpus
            .zip(self.place.spec.gpus)
            .is_some_and(|(held, each)| held > 0 && held as f64 >= each * self.place.nodes);
        let is_own = self.place.exclusive || (sensor == Sensor::Gpu && holds_all_gpus);
        if !is_own {
            self.refusals
                .refuse(COUNTER, "its sensor also sees other jobs");
        }
        is_own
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
                } else if domain != Domain::Node && !profile.own && !self.place.exclusive {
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
        let spec = &self.place.spec;
        let watts = found.kwh * 1000.0 / (self.run.hours()? * self.place.nodes);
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
