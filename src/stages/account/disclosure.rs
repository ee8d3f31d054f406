//! The list of every factor in force in a month, with its source.

use super::ledger::Ledger;
use super::month::ClusterMonth;
use super::power::{PowerSource, TYPICAL_SOURCE};
use super::rates::Rates;
use super::{
    DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, DEFAULT_WATTS_PER_GPU, Factors, Prices,
    WATTS_PER_GB,
};
use crate::tables::{Factor, PowerModel};
use crate::time::{Day, Month};

const PIPELINE: &str = "the pipeline file";
const GREEN_ALGORITHMS: &str = "Green Algorithms (Lannelongue et al. 2021)";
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
        let own = models
            .iter()
            .filter(|model| model.cluster == cluster.records.cluster);
        own.filter(|model| uses_typical || model.source != PowerSource::Typical.name())
            .for_each(|model| list.model(model));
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

fn default(key: &str, value: Option<f64>, unit: &str, source: &str) -> Option<Factor> {
    Some(Factor {
        is_default: true,
        ..factor(key, value, unit, source)?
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

    fn prices(&mut self, applies_to: &str, prices: &Prices) {
        let span = self.month.span(&self.factors.zone);
        let rate = Rates::new(prices, &self.factors.zone, span).over(span);
        let pue = if rate.default_pue {
            default(
                "carbon.pue",
                Some(DEFAULT_PUE),
                "",
                "world average, Uptime Institute 2021",
            )
        } else {
            factor("carbon.pue", Some(rate.pue), "", &prices.pue.source)
        };
        self.add(applies_to, pue);

        let source = prices.intensity.source_in(span);
        let basis = self.factors.basis.name();
        let mean = if prices.intensity.mean(span).is_none() {
            ""
        } else {
            ", mean of the month"
        };
        let intensity = if rate.default_intensity {
            default(
                "carbon.intensity",
                Some(DEFAULT_INTENSITY),
                "gCO2e/kWh",
                &format!("world average, {GREEN_ALGORITHMS}"),
            )
        } else {
            let own = factor(
                "carbon.intensity",
                Some(rate.intensity),
                "gCO2e/kWh",
                &format!("{source}, {basis}{mean}"),
            );
            own.map(|own| Factor {
                basis: Some(basis.into()),
                ..own
            })
        };
        self.add(applies_to, intensity);
        self.add(
            applies_to,
            factor(
                "carbon.intensity (upstream)",
                rate.upstream,
                "gCO2e/kWh",
                &format!("{source}, life-cycle less direct{mean}"),
            ),
        );
        let currency = self.factors.currency.as_deref().unwrap_or("currency");
        self.add(
            applies_to,
            factor(
                "carbon.tariff",
                rate.tariff,
                &format!("{currency}/kWh"),
                &prices.tariff.source,
            ),
        );
    }

    fn defaults(&mut self, cluster: &ClusterMonth) {
        let name = &cluster.records.cluster;
        let used = cluster.defaults;
        self.add(
            name,
            default(
                "watts_per_cpu",
                used.watts_per_cpu.then_some(DEFAULT_WATTS_PER_CPU),
                "W",
                GREEN_ALGORITHMS,
            ),
        );
        self.add(
            name,
            default(
                "watts_per_gpu",
                used.watts_per_gpu.then_some(DEFAULT_WATTS_PER_GPU),
                "W",
                GREEN_ALGORITHMS,
            ),
        );
        self.add(
            name,
            default(
                "memory_mib",
                used.memory.then_some(0.0),
                "MiB",
                "memory is left out where nothing tells of it",
            ),
        );
        self.add(
            name,
            factor(
                "power of memory",
                Some(WATTS_PER_GB),
                "W/GB",
                GREEN_ALGORITHMS,
            ),
        );
        self.add(
            name,
            factor(
                "carbon.memory_granularity_gb",
                cluster.machine().factors.memory_granularity_gb,
                "GB",
                PIPELINE,
            ),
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
        self.add(
            "site",
            factor(
                "carbon.other_it_share",
                factors.other_it_share,
                "",
                PIPELINE,
            ),
        );
        self.add(
            "site",
            factor(
                "carbon.other_it_watts",
                factors.other_it_watts,
                "W",
                PIPELINE,
            ),
        );
        self.add("site", factor("carbon.wue", factors.wue, "L/kWh", PIPELINE));
        self.add(
            "site",
            factor(
                "carbon.residual_mix",
                factors.residual_mix.constant_in(span),
                "gCO2e/kWh",
                factors.residual_mix.source_in(span),
            ),
        );
        for contract in &factors.contracts {
            let name = &contract.reference;
            let source = name.clone() + &validity(contract.valid_from, contract.valid_until);
            self.add(
                name,
                factor(
                    "carbon.contract.intensity",
                    Some(contract.intensity),
                    "gCO2e/kWh",
                    &source,
                ),
            );
            self.add(
                name,
                factor("carbon.contract.share", contract.share, "", &source),
            );
            self.add(
                name,
                factor(
                    "carbon.contract.kwh_per_month",
                    contract.kwh_per_month,
                    "kWh",
                    &source,
                ),
            );
        }
    }
}
