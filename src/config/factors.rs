//! Gathers the carbon factors. `[carbon]` comes before a cluster's gqueue or GreenAlgorithms4HPC file.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, bail};

use super::foreign::{Ga4hpc, Gqueue};
use super::settings::{Carbon, Cluster, NumberOrFile, Year};
use super::{Site, zone};
use crate::sources::facility::meter::Meters;
use crate::sources::facility::series::{self, Grid, INTENSITY, PUE, TARIFF};
use crate::sources::facility::sheet::Sheet;
use crate::sources::slurm::values::{self, hostlist};
use crate::stages::account::metering::{PueOf, metered_pue};
use crate::stages::account::{
    Basis, ClusterFactors, Contract, Factors, Hardware, Prices, Ranges, Varying, YearlyValue,
};
use crate::text::Text;
use crate::time::{Day, FiscalStart, Period};

const PIPELINE: &str = "the pipeline file";
const ANY_AMOUNT: RangeInclusive<f64> = 0.0..=1e12;

pub fn load(site: &Site) -> Result<Factors> {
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

pub fn meters(site: &Site) -> Result<Meters> {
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

fn successful_states(carbon: &Carbon) -> Result<Vec<Text>> {
    let base_state = |state: &Text| {
        values::job_state(&state.to_uppercase())
            .filter(|state| state == "TIMEOUT" || state == "CANCELLED")
    };
    let states: Option<Vec<Text>> = carbon.successful_states.iter().map(base_state).collect();
    states.ok_or_else(|| {
        anyhow::anyhow!("`carbon.successful_states` can hold only \"TIMEOUT\" and \"CANCELLED\"")
    })
}

fn check_ranges(ranges: &Ranges) -> Result<()> {
    for (key, share) in ranges.by_key() {
        // Only the high end of a range can be more than the figure itself.
        let most = if key.ends_with("_high") { 9.0 } else { 1.0 };
        if !share.is_some_and(|share| (0.0..=most).contains(&share)) {
            let value = share.map_or("not a number".into(), |share| share.to_string());
            bail!(
                "`carbon.ranges.{key}` is {value}, and must be a share from 0 to {most}\nhelp: write 0.1 for 10 %"
            );
        }
    }
    Ok(())
}

fn check_contract(contract: &Contract) -> Result<()> {
    within(
        "carbon.contract.intensity",
        Some(contract.intensity),
        INTENSITY,
    )?;
    let share = within("carbon.contract.share", contract.share, 0.0..=1.0)?;
    let kwh = within(
        "carbon.contract.kwh_per_month",
        contract.kwh_per_month,
        ANY_AMOUNT,
    )?;
    let name = format!("the contract `{}`", contract.reference);
    if share.is_some() == kwh.is_some() {
        bail!("{name} needs either `share` or `kwh_per_month`");
    }
    check_validity(&name, contract.valid_from, contract.valid_until)
}

fn check_validity(name: &str, from: Option<Day>, until: Option<Day>) -> Result<()> {
    match from.zip(until) {
        Some((from, until)) if until < from => bail!(
            "{name} has `valid_until` ({until}) before `valid_from` ({from})\nhelp: correct one of them"
        ),
        _ => Ok(()),
    }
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
    if let Some(name) = settings.name.as_deref().filter(|_| carbon.pue.is_none()) {
        own.prices.pue =
            metered_pue(&factors.meter, PueOf::Cluster(name), &site.zone).or(own.prices.pue);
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
    check_validity(
        &format!("the hardware {name}"),
        hardware.valid_from,
        hardware.valid_until,
    )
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
