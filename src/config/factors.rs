//! Gathers the carbon factors. `[carbon]` comes before a cluster's gqueue or GreenAlgorithms4HPC file.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, bail};

use super::Site;
use super::foreign::{Ga4hpc, Gqueue};
use super::settings::{Cluster, NumberOrFile};
use crate::sources::facility::series::{self, INTENSITY, PUE, TARIFF};
use crate::sources::facility::sheet::Sheet;
use crate::sources::slurm::values::{self, hostlist};
use crate::stages::account::{Basis, ClusterFactors, Factors, Hardware, Prices, Varying};

const PIPELINE: &str = "the pipeline file";
const ANY_AMOUNT: RangeInclusive<f64> = 0.0..=1e12;

pub fn load(site: &Site) -> Result<Factors> {
    let carbon = &site.settings.carbon;
    let open = |path: &Path| {
        if path.is_dir() {
            bail!(
                "a key of `[carbon]` names the folder {}\nhelp: name a CSV file, or leave the key out",
                path.display()
            );
        }
        Sheet::read(path, &site.zone, carbon.date_order)
    };
    let varying = |key: &str,
                   setting: &Option<NumberOrFile>,
                   range,
                   read: &mut dyn FnMut(&Sheet) -> Result<Varying>| match setting
    {
        None => Ok(Varying::default()),
        Some(NumberOrFile::Number(value)) => constant(key, Some(*value), range, PIPELINE),
        Some(NumberOrFile::File(path))
            if !path.exists() && file_name(path).replace(',', ".").parse::<f64>().is_ok() =>
        {
            bail!(
                "`{key}` is in quotes, which makes it a file's name\nhelp: write {}",
                file_name(path).replace(',', ".")
            )
        }
        Some(NumberOrFile::File(path)) => Ok(Varying {
            source: file_name(path),
            ..read(&open(path)?)?
        }),
    };
    let (mut life_cycle, mut basis) = (Varying::default(), Basis::Direct);
    let mut intensity = varying(
        "carbon.intensity",
        &carbon.intensity,
        INTENSITY,
        &mut |sheet| {
            let grid = series::intensity(sheet, carbon.intensity_zone.as_deref())?;
            (life_cycle, basis) = (grid.life_cycle, grid.basis);
            Ok(grid.main)
        },
    )?;
    intensity.constant = intensity.constant.or(within(
        "carbon.intensity_fallback",
        carbon.intensity_fallback,
        INTENSITY,
    )?);
    intensity.source = carbon.intensity_source.clone().unwrap_or(intensity.source);
    let meter = carbon
        .meter
        .as_deref()
        .map(|path| series::meter(&open(path)?))
        .transpose()?
        .unwrap_or_default();
    let pue = varying("carbon.pue", &carbon.pue, PUE, &mut |sheet| {
        series::monthly(sheet, "pue", PUE)
    })?;
    let tariff = varying("carbon.tariff", &carbon.tariff, TARIFF, &mut |sheet| {
        series::monthly(sheet, "tariff", TARIFF)
    })?;
    let clusters: Vec<_> = site
        .settings
        .cluster
        .iter()
        .map(|cluster| cluster.name.as_deref())
        .collect();
    let metered = |parts| Varying::metered_pue(&meter, None, parts, &site.zone);
    let pue = pue.or(metered(&[None])).or(metered(&clusters));
    let mut factors = Factors {
        zone: site.zone.clone(),
        prices: Prices {
            pue,
            intensity,
            life_cycle,
            tariff,
        },
        basis: carbon.intensity_basis.unwrap_or(basis),
        meter,
        compatibility: carbon.compatibility,
        other_it_share: within("carbon.other_it_share", carbon.other_it_share, 0.0..=2.0)?,
        other_it_watts: within("carbon.other_it_watts", carbon.other_it_watts, ANY_AMOUNT)?,
        currency: carbon.currency.clone(),
        wue: within("carbon.wue", carbon.wue, 0.0..=100.0)?,
        residual_mix: within("carbon.residual_mix", carbon.residual_mix, INTENSITY)?,
        contracts: carbon.contract.clone(),
        successful_states: carbon
            .successful_states
            .iter()
            .map(|state| values::job_state(&state.to_uppercase()).unwrap_or_default())
            .collect(),
        ranges: carbon.ranges,
        clusters: Vec::new(),
        other_clusters: ClusterFactors::default(),
    };
    if factors
        .successful_states
        .iter()
        .any(|state| !["TIMEOUT", "CANCELLED"].contains(&state.as_str()))
    {
        bail!("`carbon.successful_states` can hold only \"TIMEOUT\" and \"CANCELLED\"");
    }
    for contract in &factors.contracts {
        within(
            "carbon.contract.intensity",
            Some(contract.intensity),
            INTENSITY,
        )?;
        let (share, kwh) = (
            within("carbon.contract.share", contract.share, 0.0..=1.0)?,
            contract.kwh_per_month,
        );
        if share.is_some() == within("carbon.contract.kwh_per_month", kwh, ANY_AMOUNT)?.is_some() {
            bail!(
                "the contract `{}` needs either `share` or `kwh_per_month`",
                contract.reference
            );
        }
    }
    factors.other_clusters = cluster(site, &Cluster::default(), &mut factors)?;
    for settings in &site.settings.cluster {
        let loaded = cluster(site, settings, &mut factors)?;
        match &settings.name {
            Some(name) => factors.clusters.push((name.clone(), loaded)),
            None => factors.other_clusters = loaded,
        }
    }
    // What belongs to no cluster is priced like the only one.
    if let [only] = &site.settings.cluster[..] {
        factors.prices = factors
            .of(only.name.as_deref().unwrap_or_default())
            .prices
            .clone();
    }
    Ok(factors)
}

fn cluster(site: &Site, settings: &Cluster, factors: &mut Factors) -> Result<ClusterFactors> {
    let carbon = &site.settings.carbon;
    let mut own = ClusterFactors {
        prices: factors.prices.clone(),
        hardware: settings.hardware.clone(),
        sensor: settings.energy_sensor,
        power_metrics: settings.power_metrics.clone(),
        gpus_outside_node_power: settings.gpus_outside_node_power,
        memory_granularity_gb: within(
            "carbon.memory_granularity_gb",
            carbon.memory_granularity_gb,
            1e-3..=1e4,
        )?,
        default_partition: None,
    };
    if carbon.pue.is_none() && settings.name.is_some() {
        let name = settings.name.as_deref();
        own.prices.pue =
            Varying::metered_pue(&factors.meter, name, &[name], &site.zone).or(own.prices.pue);
    }
    let adopt = |own: &mut ClusterFactors,
                 path: &Path,
                 hardware: Vec<Hardware>,
                 [pue, intensity, tariff]: [Option<f64>; 3]| {
        let (name, prices) = (file_name(path), &mut own.prices);
        let wanted = [
            (&mut prices.pue, "PUE", pue, PUE),
            (&mut prices.intensity, "intensity", intensity, INTENSITY),
            (&mut prices.tariff, "cost", tariff, TARIFF),
        ];
        for (price, key, value, range) in wanted {
            *price = std::mem::take(price).or(constant(
                &format!("{key} in {name}"),
                value,
                range,
                &name,
            )?);
        }
        own.hardware
            .extend(hardware.into_iter().map(|hardware| Hardware {
                source: Some(name.clone()),
                ..hardware
            }));
        anyhow::Ok(())
    };
    if let Some(path) = &settings.gqueue {
        let file = Gqueue::read(path)?;
        let hardware = file
            .partitions
            .iter()
            .map(|partition| partition.hardware())
            .collect();
        adopt(
            &mut own,
            path,
            hardware,
            [
                file.pue.and_then(|pue| pue.as_f64()),
                Some(file.carbon_intensity),
                None,
            ],
        )?;
        own.default_partition = Some(file.default_partition);
    }
    if let Some(path) = &settings.ga4hpc {
        let file = Ga4hpc::read(path)?;
        adopt(
            &mut own,
            path,
            file.hardware().collect(),
            [
                file.pue,
                file.intensity,
                file.energy_cost.as_ref().map(|cost| cost.cost),
            ],
        )?;
        let granularity = within(
            "granularity_memory_request",
            file.granularity_memory_request,
            1e-3..=1e4,
        )?;
        own.memory_granularity_gb = own.memory_granularity_gb.or(granularity);
        factors.currency = factors
            .currency
            .take()
            .or(file.energy_cost.and_then(|cost| cost.currency));
    }
    own.hardware.iter().try_for_each(check_hardware)?;
    Ok(own)
}

fn check_hardware(hardware: &Hardware) -> Result<()> {
    let name = hardware.name();
    if let Some(Err(why)) = hardware.nodes.as_deref().map(hostlist::len) {
        bail!(
            "`nodes` of the hardware {name}: {why}\nhelp: write a Slurm host list, such as \"cn[001-032]\""
        );
    }
    for (key, value, _) in hardware.amounts() {
        within(
            &format!("{key}` of the hardware `{name}"),
            value,
            ANY_AMOUNT,
        )?;
    }
    if hardware.cpus == Some(0) || hardware.lifetime_years == Some(0.0) {
        bail!(
            "the hardware {name} has `cpus` or `lifetime_years` of 0\nhelp: leave the key out if it is not known"
        );
    }
    if hardware
        .idle_watts
        .zip(hardware.busy_watts)
        .is_some_and(|(idle, busy)| idle > busy)
    {
        bail!("the hardware {name} has `idle_watts` above `busy_watts`\nhelp: swap them");
    }
    if hardware.embodied_kg.is_some() && hardware.lifetime_years.is_none() {
        bail!("the hardware {name} has `embodied_kg` and no `lifetime_years` to spread it over");
    }
    Ok(())
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn constant(
    key: &str,
    value: Option<f64>,
    range: RangeInclusive<f64>,
    source: &str,
) -> Result<Varying> {
    Ok(Varying {
        constant: within(key, value, range)?,
        source: source.to_owned(),
        ..Varying::default()
    })
}

fn within(key: &str, value: Option<f64>, range: RangeInclusive<f64>) -> Result<Option<f64>> {
    match value {
        Some(value) if !range.contains(&value) => {
            bail!(
                "`{key}` is {value}, and must be at least {} and at most {}",
                range.start(),
                range.end()
            )
        }
        _ => Ok(value),
    }
}
