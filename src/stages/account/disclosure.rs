//! The list of every factor in force in a month, with its source.

use super::ledger::Ledger;
use super::month::ClusterMonth;
use super::power::{PowerSource, TYPICAL_SOURCE};
use super::rates::{Rate, Rates};
use super::{
    DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, Factors, Prices,
    Varying, WATTS_PER_GB,
};
use crate::tables::{Factor, PowerModel};
use crate::time::{Day, Month};

const PIPELINE: &str = "the pipeline file";
const GREEN_ALGORITHMS: &str = "Green Algorithms (Lannelongue et al. 2021)";
const GRAMS: &str = "gCO2e/kWh";
const HARDWARE: &str = "cluster.hardware.";
/// Begins the keys of a model that is not configured.
pub const POWER_MODEL: &str = "power model: ";

struct List<'a> {
    factors: &'a Factors,
    month: Month,
    rows: Vec<Factor>,
}

pub fn factors(
    clusters: &[ClusterMonth],
    ledger: &Ledger,
    models: &[PowerModel],
    factors: &Factors,
    month: Month,
) -> Vec<Factor> {
    if ledger.rows.is_empty() {
        return Vec::new();
    }
    let mut list = List {
        factors,
        month,
        rows: Vec::new(),
    };
    for cluster in clusters.iter().filter(|cluster| !cluster.days.is_empty()) {
        list.prices(&cluster.records.cluster, &cluster.machine().factors.prices);
        list.defaults(cluster);
        list.hardware(cluster);
        let uses_typical = cluster.defaults.typical_node || ledger.typical_standing_kwh > 0.0;
        for model in models
            .iter()
            .filter(|model| model.cluster == cluster.records.cluster)
        {
            if uses_typical || model.source != PowerSource::Typical.name() {
                list.model(model);
            }
        }
    }
    if list.rows.is_empty() {
        list.prices("site", &factors.prices);
    }
    list.site();
    list.rows
}

fn validity(from: Option<Day>, until: Option<Day>) -> String {
    let from = from.map(|day| format!(", from {day}"));
    let until = until.map(|day| format!(", until {day}"));
    from.unwrap_or_default() + &until.unwrap_or_default()
}

/// `None` if the factor has no value.
fn factor(key: &str, value: Option<f64>, unit: &str, source: &str) -> Option<Factor> {
    Some(Factor {
        key: key.into(),
        value: value?,
        unit: unit.into(),
        source: source.into(),
        ..Factor::default()
    })
}

impl List<'_> {
    fn add(&mut self, applies_to: &str, factor: Option<Factor>) {
        let Some(new) = factor else {
            return;
        };
        // What all clusters have alike is listed once.
        let is_of_nodes = new.key.starts_with(HARDWARE) || new.key.starts_with(POWER_MODEL);
        let is_alike = |row: &&mut Factor| {
            !is_of_nodes && row.key == new.key && row.value == new.value && row.source == new.source
        };
        match self.rows.iter_mut().find(is_alike) {
            Some(row) => row.applies_to = format!("{}, {applies_to}", row.applies_to).into(),
            None => self.rows.push(Factor {
                month: self.month.first_day(),
                applies_to: applies_to.into(),
                ..new
            }),
        }
    }

    fn set(&mut self, applies_to: &str, key: &str, value: Option<f64>, unit: &str, source: &str) {
        self.add(applies_to, factor(key, value, unit, source));
    }

    fn assume(&mut self, applies_to: &str, key: &str, value: f64, unit: &str, source: &str) {
        let row = factor(key, Some(value), unit, source);
        self.add(
            applies_to,
            row.map(|row| Factor {
                is_default: true,
                ..row
            }),
        );
    }

    fn prices(&mut self, applies_to: &str, prices: &Prices) {
        let span = self.month.span(&self.factors.zone);
        let rate = Rates::new(prices, &self.factors.zone, span).over(span);
        if rate.default_pue {
            self.assume(
                applies_to,
                "carbon.pue",
                DEFAULT_PUE,
                "",
                "world average, Uptime Institute 2021",
            );
        } else {
            self.set(
                applies_to,
                "carbon.pue",
                Some(rate.pue),
                "",
                &prices.pue.source,
            );
        }
        self.intensity(applies_to, &prices.intensity, &rate);
        let unit = format!(
            "{}/kWh",
            self.factors.currency.as_deref().unwrap_or("currency")
        );
        self.set(
            applies_to,
            "carbon.tariff",
            rate.tariff,
            &unit,
            &prices.tariff.source,
        );
    }

    fn intensity(&mut self, applies_to: &str, intensity: &Varying, rate: &Rate) {
        const KEY: &str = "carbon.intensity";
        let span = self.month.span(&self.factors.zone);
        let source = intensity.source_in(span);
        let basis = self.factors.basis.name();
        let mean = if intensity.mean(span).is_none() {
            ""
        } else {
            ", mean of the month"
        };
        if rate.default_intensity {
            let source = format!("world average, {GREEN_ALGORITHMS}");
            self.assume(applies_to, KEY, DEFAULT_INTENSITY, GRAMS, &source);
        } else {
            let row = factor(
                KEY,
                Some(rate.intensity),
                GRAMS,
                &format!("{source}, {basis}{mean}"),
            );
            self.add(
                applies_to,
                row.map(|row| Factor {
                    basis: Some(basis.into()),
                    ..row
                }),
            );
        }
        let source = format!("{source}, life-cycle less direct{mean}");
        self.set(
            applies_to,
            "carbon.intensity (upstream)",
            rate.upstream,
            GRAMS,
            &source,
        );
    }

    fn defaults(&mut self, cluster: &ClusterMonth) {
        let name = &cluster.records.cluster;
        if cluster.defaults.watts_per_cpu {
            self.assume(
                name,
                "watts_per_cpu",
                DEFAULT_WATTS_PER_CPU,
                "W",
                GREEN_ALGORITHMS,
            );
        }
        if cluster.defaults.watts_per_gpu {
            self.assume(
                name,
                "watts_per_gpu",
                DEFAULT_WATTS_PER_GPU,
                "W",
                GREEN_ALGORITHMS,
            );
        }
        if cluster.defaults.memory {
            let source = "memory is left out where nothing tells of it";
            self.assume(name, "memory_mib", 0.0, "MiB", source);
        }
        self.set(
            name,
            "power of memory",
            Some(WATTS_PER_GB),
            "W/GB",
            GREEN_ALGORITHMS,
        );
        let step_gb = cluster.machine().factors.memory_granularity_gb;
        self.set(
            name,
            "carbon.memory_granularity_gb",
            step_gb,
            "GB",
            PIPELINE,
        );
    }

    fn hardware(&mut self, cluster: &ClusterMonth) {
        let month = self.month;
        let all = cluster.machine().factors.hardware.iter();
        for hardware in all.filter(|hardware| month.days().any(|day| hardware.is_valid(day))) {
            let applies_to = format!("{}: {}", cluster.records.cluster, hardware.name());
            let source = hardware.source.as_deref().unwrap_or(PIPELINE).to_owned()
                + &validity(hardware.valid_from, hardware.valid_until);
            for (key, value, unit) in hardware.amounts() {
                self.add(
                    &applies_to,
                    factor(&format!("{HARDWARE}{key}"), value, unit, &source),
                );
            }
        }
    }

    fn model(&mut self, model: &PowerModel) {
        let month = model
            .evidence_month
            .map(|day| day.month().to_string())
            .unwrap_or_default();
        let source = match PowerSource::named(&model.source) {
            Some(PowerSource::FittedJobs) => format!("fitted on the measured jobs of {month}"),
            Some(PowerSource::FittedMeter) => format!("fitted on the IT meter in {month}"),
            Some(PowerSource::Typical) => TYPICAL_SOURCE.to_owned(),
            _ => return,
        };
        let is_default = model.source == PowerSource::Typical.name();
        for (key, watts) in [
            ("idle_watts", model.idle_watts),
            ("busy_watts", model.busy_watts),
        ] {
            let row = factor(
                &format!("{POWER_MODEL}{key}"),
                watts.map(f64::round),
                "W",
                &source,
            );
            self.add(
                &format!("{}: {}", model.cluster, model.node_type),
                row.map(|row| Factor { is_default, ..row }),
            );
        }
    }

    fn site(&mut self) {
        let factors = self.factors;
        let span = self.month.span(&factors.zone);
        let mut of_site = |key, value, unit, source| self.set("site", key, value, unit, source);
        of_site(
            "carbon.other_it_share",
            factors.other_it_share,
            "",
            PIPELINE,
        );
        of_site(
            "carbon.other_it_watts",
            factors.other_it_watts,
            "W",
            PIPELINE,
        );
        of_site("carbon.wue", factors.wue, "L/kWh", PIPELINE);
        let mix = &factors.residual_mix;
        of_site(
            "carbon.residual_mix",
            mix.constant_in(span),
            GRAMS,
            mix.source_in(span),
        );
        for contract in &factors.contracts {
            let name = &contract.reference;
            let source = name.clone() + &validity(contract.valid_from, contract.valid_until);
            let mut of_contract = |key, value, unit| self.set(name, key, value, unit, &source);
            of_contract("carbon.contract.intensity", Some(contract.intensity), GRAMS);
            of_contract("carbon.contract.share", contract.share, "");
            of_contract(
                "carbon.contract.kwh_per_month",
                contract.kwh_per_month,
                "kWh",
            );
        }
    }
}
