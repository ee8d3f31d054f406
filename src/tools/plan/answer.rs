//! A sized request with its footprint, from what a site has: its lake, its systems and its factors.

use anyhow::Result;

use super::history::{self, Evidence};
use super::recipes::{Question, Recipes};
use super::request::Request;
use super::systems::{System, Systems, reservation};
use crate::config::Site;
use crate::lake::Lake;
use crate::stages::account::{self, Hardware};
use crate::tables::{JOBS, Job};

pub struct Answer {
    pub request: Request,
    /// `None` where the hardware's power is not known.
    pub footprint: Option<Footprint>,
    pub evidence: Option<Evidence>,
    pub notes: Vec<String>,
}

/// Of a request that runs to its limit at full use.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub it_kwh: f64,
    pub co2e_kg: f64,
}

/// Which runs to size from.
pub struct Earlier<'a> {
    pub name: &'a str,
    pub user: Option<&'a str>,
    pub partition: Option<&'a str>,
}

/// What the user chose beside the recipe's inputs.
pub struct Wishes<'a> {
    pub system: Option<&'a str>,
    pub reservation: Option<&'a str>,
}

impl Answer {
    /// `margin` is a share, such as 0.25.
    pub fn from_history(
        lake: &Lake,
        site: &Site,
        earlier: &Earlier,
        margin: Option<f64>,
    ) -> Result<Self> {
        let mut plan = history::from_history(earlier.name, earlier.runs(lake)?, margin)?;
        if let Ok(system) = Systems::of_lake(lake)?.get(plan.request.system.as_deref()) {
            plan.fit_into(system);
        }
        let cluster = &plan.evidence.cluster;
        let hardware = configured_hardware(site, cluster, plan.evidence.partition.as_deref())?;
        Ok(Self {
            footprint: footprint(&plan.request, hardware, site, cluster)?,
            request: plan.request,
            evidence: Some(plan.evidence),
            notes: plan.notes,
        })
    }

    pub fn from_recipe(
        recipes: &Recipes,
        question: &Question,
        wishes: &Wishes,
        systems: &Systems,
        site: &Site,
    ) -> Result<Self> {
        let system_name = match wishes.system {
            Some(name) => Some(name.to_owned()),
            None if systems.are_partitions() => None,
            None => recipes.default_system(question)?,
        };
        let system = systems.get(system_name.as_deref())?;
        let reservation = match wishes.reservation {
            Some(given) => reservation(given, system)?,
            None => None,
        };
        let request = Request {
            reservation,
            ..recipes.size(question, system)?
        };

        let first_cluster = site
            .settings
            .cluster
            .first()
            .and_then(|cluster| cluster.name.as_deref());
        let cluster = system
            .cluster
            .as_deref()
            .or(first_cluster)
            .unwrap_or_default();
        let partition = system.partition.as_deref().unwrap_or(&system.name);
        let configured = configured_hardware(site, cluster, Some(partition))?;
        let hardware = stated_hardware(system).or(configured);
        Ok(Self {
            footprint: footprint(&request, hardware, site, cluster)?,
            request,
            evidence: None,
            notes: Vec::new(),
        })
    }
}

impl Earlier<'_> {
    fn runs(&self, lake: &Lake) -> Result<Vec<Job>> {
        let mut runs = Vec::new();
        for file in lake.files(JOBS.name) {
            let of_file = lake.columns(&JOBS, file, history::COLUMNS)?;
            runs.extend(of_file.filter(|job| self.includes(&job))?.owned_rows());
        }
        Ok(runs)
    }

    fn includes(&self, job: &Job<&str>) -> bool {
        let is_in = |partition: &str| {
            job.partition
                .is_some_and(|name| name.eq_ignore_ascii_case(partition))
        };
        job.name == Some(self.name)
            && self.user.is_none_or(|user| job.user_name == Some(user))
            && self.partition.is_none_or(is_in)
    }
}

fn stated_hardware(system: &System) -> Option<Hardware> {
    Some(Hardware {
        watts_per_cpu: Some(system.watts_per_cpu?),
        watts_per_gpu: system.watts_per_gpu,
        memory_gb_per_cpu: system
            .memory
            .map(|gb| gb / f64::from(system.cores_per_node)),
        ..Hardware::default()
    })
}

fn configured_hardware(
    site: &Site,
    cluster: &str,
    partition: Option<&str>,
) -> Result<Option<Hardware>> {
    let serves = |hardware: &&Hardware| {
        hardware.partitions.is_empty()
            || hardware
                .partitions
                .iter()
                .any(|name| Some(name.as_str()) == partition)
    };
    let factors = site.factors()?;
    let mut with_power = factors
        .of(cluster)
        .hardware
        .iter()
        .filter(|hardware| hardware.watts_per_cpu.is_some());
    Ok(with_power.find(serves).cloned())
}

fn footprint(
    request: &Request,
    hardware: Option<Hardware>,
    site: &Site,
    cluster: &str,
) -> Result<Option<Footprint>> {
    let Some(hardware) = hardware else {
        return Ok(None);
    };
    let hours = request.runtime_min / 60.0;
    let memory_gb = request
        .memory_mib
        .map(|mib| (mib * request.nodes) as f64 / 1024.0);
    let it_kwh = account::request_kwh(
        &hardware,
        hours,
        request.ncores as f64,
        request.gpus as f64,
        memory_gb,
    );
    Ok(Some(Footprint {
        it_kwh,
        co2e_kg: it_kwh * site.factors()?.latest_kg_per_kwh(cluster),
    }))
}
