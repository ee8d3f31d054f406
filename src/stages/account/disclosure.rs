//! The list of every factor in force in a month, with its source.

use super::ledger::Ledger;
use super::month::ClusterMonth;
use super::rates::Rates;
use super::{
    Basis, DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, Factors,
    WATTS_PER_GB,
};
use crate::tables::Factor;
use crate::time::{Day, Month};

const PIPELINE: &str = "the pipeline file";
const GREEN_ALGORITHMS: &str = "Green Algorithms (Lannelongue et al. 2021)";

fn validity(from: Option<Day>, until: Option<Day>) -> String {
    from.map(|day| format!(", from {day}")).unwrap_or_default()
        + &until
            .map(|day| format!(", until {day}"))
            .unwrap_or_default()
}

pub fn factors(
    accounts: &[ClusterMonth],
    ledger: &Ledger,
    factors: &Factors,
    month: Month,
) -> Vec<Factor> {
    let mut rows: Vec<Factor> = Vec::new();
    let mut put =
        |key: &str, applies_to: &str, value: Option<f64>, unit: &str, source: &str, is_default| {
            let Some(value) = value.filter(|_| !ledger.rows.is_empty()) else {
                return;
            };
            // What all clusters have alike is listed once.
            match rows.iter_mut().find(|row| {
                row.key == key
                    && row.value == value
                    && row.source == source
                    && !key.starts_with("cluster.hardware")
            }) {
                Some(row) => row.applies_to = format!("{}, {applies_to}", row.applies_to).into(),
                None => rows.push(Factor {
                    month: month.first_day(),
                    key: key.into(),
                    applies_to: applies_to.into(),
                    value,
                    unit: unit.into(),
                    source: source.into(),
                    is_default,
                }),
            }
        };
    let (span, currency) = (
        month.span(&factors.zone),
        factors.currency.as_deref().unwrap_or("currency"),
    );
    let basis = if factors.basis == Basis::Direct {
        "direct"
    } else {
        "life-cycle"
    };
    for account in accounts.iter().filter(|account| !account.days.is_empty()) {
        let (cluster, own, defaults) = (
            account.records.cluster.as_str(),
            account.machine().factors,
            account.defaults,
        );
        let (prices, rate) = (
            &own.prices,
            Rates::new(&own.prices, &factors.zone, span).over(span),
        );
        let mean = if prices.intensity.steps.is_empty() {
            ""
        } else {
            ", mean of the month"
        };
        let (pue, intensity) = (
            Some(rate.pue).filter(|_| !rate.default_pue),
            Some(rate.intensity).filter(|_| !rate.default_intensity),
        );
        put("carbon.pue", cluster, pue, "", &prices.pue.source, false);
        put(
            "carbon.pue",
            cluster,
            pue.is_none().then_some(DEFAULT_PUE),
            "",
            "world average, Uptime Institute 2021",
            true,
        );
        put(
            "carbon.intensity",
            cluster,
            intensity,
            "gCO2e/kWh",
            &format!("{}, {basis}{mean}", prices.intensity.source),
            false,
        );
        put(
            "carbon.intensity",
            cluster,
            intensity.is_none().then_some(DEFAULT_INTENSITY),
            "gCO2e/kWh",
            &format!("world average, {GREEN_ALGORITHMS}"),
            true,
        );
        put(
            "carbon.intensity (upstream)",
            cluster,
            rate.upstream,
            "gCO2e/kWh",
            &format!("{}, life-cycle less direct{mean}", prices.intensity.source),
            false,
        );
        put(
            "carbon.tariff",
            cluster,
            rate.tariff,
            &format!("{currency}/kWh"),
            &prices.tariff.source,
            false,
        );
        put(
            "watts_per_cpu",
            cluster,
            defaults.watts_per_cpu.then_some(DEFAULT_WATTS_PER_CPU),
            "W",
            GREEN_ALGORITHMS,
            true,
        );
        put(
            "watts_per_gpu",
            cluster,
            defaults.watts_per_gpu.then_some(DEFAULT_WATTS_PER_GPU),
            "W",
            GREEN_ALGORITHMS,
            true,
        );
        put(
            "memory_mib",
            cluster,
            defaults.memory.then_some(0.0),
            "MiB",
            "memory is left out where nothing tells of it",
            true,
        );
        put(
            "power of memory",
            cluster,
            Some(WATTS_PER_GB),
            "W/GB",
            GREEN_ALGORITHMS,
            false,
        );
        put(
            "carbon.memory_granularity_gb",
            cluster,
            own.memory_granularity_gb,
            "GB",
            PIPELINE,
            false,
        );
        for hardware in own
            .hardware
            .iter()
            .filter(|hardware| month.days().any(|day| hardware.is_valid(day)))
        {
            let source = format!(
                "{}{}",
                hardware.source.as_deref().unwrap_or(PIPELINE),
                validity(hardware.valid_from, hardware.valid_until)
            );
            for (key, value, unit) in hardware.amounts() {
                put(
                    &format!("cluster.hardware.{key}"),
                    &format!("{cluster}: {}", hardware.name()),
                    value,
                    unit,
                    &source,
                    false,
                );
            }
        }
    }
    put(
        "carbon.other_it_share",
        "site",
        factors.other_it_share,
        "",
        PIPELINE,
        false,
    );
    put(
        "carbon.other_it_watts",
        "site",
        factors.other_it_watts,
        "W",
        PIPELINE,
        false,
    );
    put("carbon.wue", "site", factors.wue, "L/kWh", PIPELINE, false);
    put(
        "carbon.residual_mix",
        "site",
        factors.residual_mix,
        "gCO2e/kWh",
        PIPELINE,
        false,
    );
    for contract in &factors.contracts {
        let source = format!(
            "{}{}",
            contract.reference,
            validity(contract.valid_from, contract.valid_until)
        );
        put(
            "carbon.contract.intensity",
            &contract.reference,
            Some(contract.intensity),
            "gCO2e/kWh",
            &source,
            false,
        );
        put(
            "carbon.contract.share",
            &contract.reference,
            contract.share,
            "",
            &source,
            false,
        );
        put(
            "carbon.contract.kwh_per_month",
            &contract.reference,
            contract.kwh_per_month,
            "kWh",
            &source,
            false,
        );
    }
    rows
}
