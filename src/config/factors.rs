//! Gathers the carbon factors. `[carbon]` comes before a cluster's gqueue or GreenAlgorithms4HPC file.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, bail};

use super::checks::{
    ANY_AMOUNT, check_contract, check_hardware, check_ranges, successful_states, within,
};
use super::settings::{Cluster, NumberOrFile, Year};
use super::site::{Site, zone};
use crate::error::as_usage;
use crate::sources::facility::cluster_files::{FileFactors, Ga4hpc, Gqueue};
use crate::sources::facility::meter::Meters;
use crate::sources::facility::series::{self, Grid, INTENSITY, PUE, TARIFF};
use crate::sources::facility::sheet::Sheet;
use crate::stages::account::metering::{PueOf, metered_pue};
use crate::stages::account::{Basis, ClusterFactors, Factors, Prices, Varying, YearlyValue};
use crate::time::{FiscalStart, Period};

const MEMORY_STEP_GB: RangeInclusive<f64> = 1e-3..=1e4;
const PIPELINE: &str = "the pipeline file";

impl Site {
    pub fn factors(&self) -> Result<Factors> {
        load(self).map_err(as_usage)
    }

    pub fn meters(&self) -> Result<Meters> {
        meters(self).map_err(as_usage)
    }
}

fn load(site: &Site) -> Result<Factors> {
    let carbon = &site.settings.carbon;
    let grid = grid(site)?;
    let meters = meters(site)?;
    let readings = meters.readings();
    let clusters = site.settings.cluster.len().max(1);
    let pue = monthly(site, "pue", carbon.pue.as_ref(), PUE)?.or(metered_pue(
        &readings,
        PueOf::Site { clusters },
        &site.zone,
    ));
    let tariff = monthly(site, "tariff", carbon.tariff.as_ref(), TARIFF)?;
    check_ranges(&carbon.ranges)?;
    carbon.contract.iter().try_for_each(check_contract)?;

    let mut factors = Factors {
        zone: site.zone.clone(),
        prices: Prices {
            pue,
            intensity: grid.main,
            life_cycle: grid.life_cycle,
            tariff,
        },
        basis: carbon.intensity_basis.unwrap_or(grid.basis),
        meter: readings,
        meter_files: meters.files(),
        meter_warnings: meters.warnings,
        calibrate: carbon.calibrate.unwrap_or(true),
        compatibility: carbon.compatibility,
        other_it_share: within("carbon.other_it_share", carbon.other_it_share, 0.0..=2.0)?,
        other_it_watts: within("carbon.other_it_watts", carbon.other_it_watts, ANY_AMOUNT)?,
        currency: carbon.currency.clone(),
        wue: within("carbon.wue", carbon.wue, 0.0..=100.0)?,
        residual_mix: residual_mix(site)?,
        contracts: carbon.contract.clone(),
        successful_states: successful_states(carbon)?,
        ranges: carbon.ranges,
        clusters: Vec::new(),
        other_clusters: ClusterFactors::default(),
    };
    add_clusters(site, &mut factors)?;
    Ok(factors)
}

fn add_clusters(site: &Site, factors: &mut Factors) -> Result<()> {
    factors.other_clusters = cluster(site, &Cluster::default(), factors)?;
    for settings in &site.settings.cluster {
        let loaded = cluster(site, settings, factors)?;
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
    Ok(())
}

fn meters(site: &Site) -> Result<Meters> {
    let carbon = &site.settings.carbon;
    let mut meters = Meters::default();
    if let Some(path) = &carbon.meter {
        meters.add_plain(&open(site, "carbon.meter", path)?)?;
    }
    for entry in &carbon.meters {
        let zone = zone(
            "carbon.meters.timezone",
            entry.timezone.as_deref(),
            &site.zone,
        )?;
        meters.add_entry(entry, &zone, carbon.date_order)?;
    }
    Ok(meters)
}

fn open(site: &Site, key: &str, path: &Path) -> Result<Sheet> {
    let as_number = file_name(path).replace(',', ".");
    if !path.exists() && as_number.parse::<f64>().is_ok() {
        bail!("`{key}` is in quotes, which makes it a file's name\nhelp: write {as_number}");
    }
    if path.is_dir() {
        bail!(
            "`{key}` names the folder {}\nhelp: name a CSV file, or leave the key out",
            path.display()
        );
    }
    Sheet::read(path, None, &site.zone, site.settings.carbon.date_order)
}

fn grid(site: &Site) -> Result<Grid> {
    const KEY: &str = "carbon.intensity";
    let carbon = &site.settings.carbon;
    let mut grid = Grid {
        main: constant(KEY, None, INTENSITY, PIPELINE)?,
        life_cycle: Varying::default(),
        basis: Basis::Direct,
    };
    match &carbon.intensity {
        None => {}
        Some(NumberOrFile::Number(grams)) => {
            grid.main.constant = within(KEY, Some(*grams), INTENSITY)?
        }
        Some(NumberOrFile::File(path)) => {
            grid = series::intensity(&open(site, KEY, path)?, carbon.intensity_zone.as_deref())?;
            grid.main.source = file_name(path);
        }
    }
    let fallback = within(
        "carbon.intensity_fallback",
        carbon.intensity_fallback,
        INTENSITY,
    )?;
    grid.main.constant = grid.main.constant.or(fallback);
    if let Some(source) = &carbon.intensity_source {
        grid.main.source.clone_from(source);
    }
    grid.main.years = yearly(site, "intensity", |year| {
        (year.intensity, &year.intensity_source)
    })?;
    Ok(grid)
}

fn residual_mix(site: &Site) -> Result<Varying> {
    let carbon = &site.settings.carbon;
    let source = carbon.residual_mix_source.as_deref().unwrap_or(PIPELINE);
    Ok(Varying {
        years: yearly(site, "residual_mix", |year| {
            (year.residual_mix, &year.residual_mix_source)
        })?,
        ..constant(
            "carbon.residual_mix",
            carbon.residual_mix,
            INTENSITY,
            source,
        )?
    })
}

/// One factor's values in `[[carbon.years]]`.
fn yearly(
    site: &Site,
    key: &str,
    value_and_source: fn(&Year) -> (Option<f64>, &Option<String>),
) -> Result<Vec<YearlyValue>> {
    let mut values = Vec::<YearlyValue>::new();
    for entry in &site.settings.carbon.years {
        let Some(period) = Period::parse(&entry.year.to_string(), FiscalStart::default()) else {
            bail!(
                "`carbon.years` has the year {}\nhelp: write it in full, such as 2026",
                entry.year
            );
        };
        let (value, source) = value_and_source(entry);
        let Some(value) = within(&format!("carbon.years.{key}"), value, INTENSITY)? else {
            continue;
        };
        let year = period.span(&site.zone);
        if values.iter().any(|other| other.year == year) {
            bail!(
                "`carbon.years` gives `{key}` twice for {}\nhelp: keep one table for each year",
                entry.year
            );
        }
        let source = source.clone().unwrap_or_else(|| PIPELINE.into());
        values.push(YearlyValue {
            year,
            value,
            source,
        });
    }
    values.sort_by_key(|yearly| yearly.year);
    Ok(values)
}

/// The PUE or the tariff.
fn monthly(
    site: &Site,
    what: &str,
    setting: Option<&NumberOrFile>,
    range: RangeInclusive<f64>,
) -> Result<Varying> {
    let key = format!("carbon.{what}");
    match setting {
        None => Ok(Varying::default()),
        Some(NumberOrFile::Number(value)) => constant(&key, Some(*value), range, PIPELINE),
        Some(NumberOrFile::File(path)) => Ok(Varying {
            source: file_name(path),
            ..series::monthly(&open(site, &key, path)?, what, range)?
        }),
    }
}

fn cluster(site: &Site, settings: &Cluster, factors: &mut Factors) -> Result<ClusterFactors> {
    let carbon = &site.settings.carbon;
    let mut cluster = ClusterFactors {
        prices: factors.prices.clone(),
        hardware: settings.hardware.clone(),
        sensor: settings.energy_sensor,
        power_metrics: settings.power_metrics.clone(),
        gpus_outside_node_power: settings.gpus_outside_node_power,
        memory_granularity_gb: within(
            "carbon.memory_granularity_gb",
            carbon.memory_granularity_gb,
            MEMORY_STEP_GB,
        )?,
        default_partition: None,
    };
    if let Some(name) = &settings.name
        && carbon.pue.is_none()
    {
        let metered = metered_pue(&factors.meter, PueOf::Cluster(name), &site.zone);
        cluster.prices.pue = metered.or(cluster.prices.pue);
    }
    if let Some(path) = &settings.gqueue {
        let file = Gqueue::read(path)?;
        adopt(&mut cluster, path, file.factors())?;
        cluster.default_partition = Some(file.default_partition);
    }
    if let Some(path) = &settings.ga4hpc {
        let file = Ga4hpc::read(path)?;
        adopt(&mut cluster, path, file.factors())?;
        let step_gb = within(
            "granularity_memory_request",
            file.granularity_memory_request,
            MEMORY_STEP_GB,
        )?;
        cluster.memory_granularity_gb = cluster.memory_granularity_gb.or(step_gb);
        if factors.currency.is_none() {
            factors.currency = file.energy_cost.and_then(|cost| cost.currency);
        }
    }
    cluster.hardware.iter().try_for_each(check_hardware)?;
    Ok(cluster)
}

/// Takes the hardware of another tool's file, and those of its prices that the pipeline file leaves open.
fn adopt(cluster: &mut ClusterFactors, path: &Path, file: FileFactors) -> Result<()> {
    let name = file_name(path);
    let fill = |price: &mut Varying, key: &str, value, range| {
        let of_file = constant(&format!("{key} in {name}"), value, range, &name)?;
        *price = std::mem::take(price).or(of_file);
        anyhow::Ok(())
    };
    fill(&mut cluster.prices.pue, "PUE", file.pue, PUE)?;
    fill(
        &mut cluster.prices.intensity,
        "intensity",
        file.intensity,
        INTENSITY,
    )?;
    fill(&mut cluster.prices.tariff, "cost", file.tariff, TARIFF)?;
    for mut hardware in file.hardware {
        hardware.source = Some(name.clone());
        cluster.hardware.push(hardware);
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
