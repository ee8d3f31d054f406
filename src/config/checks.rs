//! The values that each carbon setting can have.

use std::ops::RangeInclusive;

use anyhow::{Result, bail};

use super::settings::Carbon;
use crate::sources::facility::series::INTENSITY;
use crate::sources::slurm::values;
use crate::sources::slurm::values::hostlist;
use crate::stages::account::{Contract, Hardware, Ranges};
use crate::text::Text;
use crate::time::Day;

pub const ANY_AMOUNT: RangeInclusive<f64> = 0.0..=1e12;

pub fn successful_states(carbon: &Carbon) -> Result<Vec<Text>> {
    let base_state = |state: &Text| {
        values::job_state(&state.to_uppercase())
            .filter(|state| state == "TIMEOUT" || state == "CANCELLED")
    };
    let states: Option<Vec<Text>> = carbon.successful_states.iter().map(base_state).collect();
    states.ok_or_else(|| {
        anyhow::anyhow!("`carbon.successful_states` can hold only \"TIMEOUT\" and \"CANCELLED\"")
    })
}

pub fn check_ranges(ranges: &Ranges) -> Result<()> {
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

pub fn check_contract(contract: &Contract) -> Result<()> {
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

pub fn check_hardware(hardware: &Hardware) -> Result<()> {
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

pub fn within(key: &str, value: Option<f64>, range: RangeInclusive<f64>) -> Result<Option<f64>> {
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
