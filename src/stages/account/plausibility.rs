//! Settings and readings that are possible to the program, and cannot be true of a computing centre.
//!
//! Each doubt names the key or file and its likely cause. It becomes a warning, and a failed check of the month.

use std::collections::BTreeSet;

use super::ledger::{Comparison, Ledger};
use super::metering::{HIGHEST_PUE, Indicator, Ratio};
use super::month::ClusterMonth;
use super::rates::Fill;
use super::{Factors, Gauge, Hardware, Varying};
use crate::tables::IndicatorDay;
use crate::text::grouped;
use crate::time::Month;

const OF_FACTORS: &str = "Factors are plausible";
const OF_METERS: &str = "Meters are plausible";
const OF_SENSORS: &str = "Sensors are plausible";
const OF_INTENSITY: &str = "Intensity covers the month";

/// The cleanest grids emit about ten times this many grams, and the dirtiest about half as many kilograms.
const LOWEST_INTENSITY: f64 = 2.0;
/// A meter this many times above or below the records is not just a poor model's doing.
const FAR_OFF: f64 = 20.0;
const HIGHEST_WUE: f64 = 20.0;
/// Of the energy, priced with values that the intensity file does not have.
const MOST_FILLED_IN: f64 = 0.1;

pub struct Doubt {
    pub check: &'static str,
    /// It holds no figure that moves from night to night, so that cron mails it once.
    pub cause: String,
    pub figures: String,
}

impl Doubt {
    pub fn detail(&self) -> String {
        let cause = self.cause.replace('`', "");
        match cause.split_once("; ") {
            Some((what, mend)) if !self.figures.is_empty() => {
                format!("{what}: {}; {mend}", self.figures)
            }
            _ => cause,
        }
    }
}

fn of_factors(factors: &Factors) -> BTreeSet<String> {
    let mut doubts = BTreeSet::new();
    let clusters = factors
        .clusters
        .iter()
        .map(|(_, of_cluster)| of_cluster)
        .chain([&factors.other_clusters]);
    for of_cluster in clusters {
        doubts.extend(in_kilograms(
            "carbon.intensity",
            &of_cluster.prices.intensity,
        ));
        doubts.extend(years_in_kilograms(
            "intensity",
            &of_cluster.prices.intensity,
        ));
        doubts.extend(of_cluster.hardware.iter().flat_map(of_hardware));
    }
    doubts.extend(in_kilograms("carbon.residual_mix", &factors.residual_mix));
    doubts.extend(years_in_kilograms("residual_mix", &factors.residual_mix));
    if let Some(watts) = factors
        .other_it_watts
        .filter(|&watts| watts > 0.0 && watts < 20.0)
    {
        doubts.insert(format!(
            "`carbon.other_it_watts` is {watts}, which looks like kW; write it in W"
        ));
    }
    doubts
}

/// A whole number, such as 1, is meant as it stands.
fn is_too_low(grams: f64) -> bool {
    grams < LOWEST_INTENSITY && grams.fract() != 0.0
}

const WRITE_IN_GRAMS: &str = "which looks like kg for each kWh; write it in g, as 380 for 0.38 kg";

fn years_in_kilograms(key: &str, intensity: &Varying) -> Option<String> {
    let mut values = intensity.years.iter().map(|year| year.value);
    let grams = values.find(|&grams| is_too_low(grams))?;
    Some(format!("`carbon.years.{key}` is {grams}, {WRITE_IN_GRAMS}"))
}

fn in_kilograms(key: &str, intensity: &Varying) -> Option<String> {
    let highest = intensity
        .steps
        .iter()
        .map(|(_, grams)| *grams)
        .reduce(f64::max);
    let what = if highest.is_some_and(is_too_low) {
        format!(
            "`{key}` is below {LOWEST_INTENSITY} throughout {}",
            intensity.source
        )
    } else {
        let key = if highest.is_some() {
            "carbon.intensity_fallback"
        } else {
            key
        };
        format!(
            "`{key}` is {}",
            intensity.constant.filter(|&grams| is_too_low(grams))?
        )
    };
    Some(format!("{what}, {WRITE_IN_GRAMS}"))
}

fn of_hardware(hardware: &Hardware) -> Vec<String> {
    let lowest = [
        ("idle_watts", hardware.idle_watts, 5.0, "kW", "W"),
        ("busy_watts", hardware.busy_watts, 20.0, "kW", "W"),
        ("watts_per_cpu", hardware.watts_per_cpu, 0.1, "kW", "W"),
        ("watts_per_gpu", hardware.watts_per_gpu, 2.0, "kW", "W"),
        ("rest_watts", hardware.rest_watts, 1.0, "kW", "W"),
        ("embodied_kg", hardware.embodied_kg, 20.0, "tonnes", "kg"),
    ];
    let doubt = |(key, value, lowest, likely, right): (&str, Option<f64>, f64, &str, &str)| {
        let value = value.filter(|&value| value > 0.0 && value < lowest)?;
        Some(format!(
            "`{key}` of the hardware {} is {value}, which looks like {likely}; write it in {right}",
            hardware.name()
        ))
    };
    lowest.into_iter().filter_map(doubt).collect()
}

pub struct MonthToCheck<'a> {
    pub month: Month,
    pub factors: &'a Factors,
    pub clusters: &'a [ClusterMonth<'a>],
    pub ledger: &'a Ledger,
    pub indicators: &'a [IndicatorDay],
    pub measured_runs: i64,
}

impl MonthToCheck<'_> {
    pub fn doubts(&self) -> Vec<Doubt> {
        let of_factor = |cause| Doubt {
            check: OF_FACTORS,
            cause,
            figures: String::new(),
        };
        let mut doubts: Vec<Doubt> = of_factors(self.factors)
            .into_iter()
            .map(of_factor)
            .collect();
        doubts.extend(
            self.ledger
                .comparisons
                .iter()
                .filter_map(|comparison| self.against_records(comparison)),
        );
        doubts.extend(
            Indicator::ALL
                .into_iter()
                .filter_map(|indicator| self.of_indicator(indicator)),
        );
        doubts.extend(self.of_sensors());
        doubts.extend(self.of_intensity());
        doubts
    }

    /// As in "the IT meter (it_kwh in meter.csv)".
    fn meter_name(&self, gauge: Gauge) -> String {
        let files: BTreeSet<&str> = self
            .factors
            .meter_files
            .iter()
            .filter(|file| file.gauge == gauge)
            .map(|file| file.name.as_str())
            .collect();
        let what = match gauge {
            Gauge::It => "IT".to_owned(),
            other => other.name().replace('_', " "),
        };
        format!(
            "the {what} meter ({} in {})",
            gauge.column(),
            Vec::from_iter(files).join(", ")
        )
    }

    fn against_records(&self, comparison: &Comparison) -> Option<Doubt> {
        let Comparison {
            metered_kwh,
            computed_kwh,
            gauge,
            ..
        } = *comparison;
        let ratio = Some(metered_kwh / computed_kwh).filter(|ratio| ratio.is_finite())?;
        let likely = if ratio > 2.0 && self.only_rises(comparison) {
            "only ever rises, so it looks like a register; describe it in `[[carbon.meters]]` with `reading = \"register\"`"
        } else if ratio > FAR_OFF * 10.0 {
            "is hundreds of times what the records account for; check its unit, which looks like Wh for kWh, or W for kW"
        } else if ratio > FAR_OFF {
            "is many times what the records account for; check its unit, whether it is a register, and that every cluster under it is on record"
        } else if ratio < 1.0 / FAR_OFF {
            "is a small part of what the records account for; check its unit, which looks like MWh for kWh, or kW for W"
        } else {
            return None;
        };
        Some(Doubt {
            check: OF_METERS,
            cause: format!("{} {likely}", self.meter_name(gauge)),
            figures: format!(
                "it reads {} kWh where the records give {} kWh",
                number(metered_kwh),
                number(computed_kwh)
            ),
        })
    }

    fn only_rises(&self, comparison: &Comparison) -> bool {
        let of_cluster = self.factors.meter.iter().filter(|reading| {
            reading.gauge == comparison.gauge && reading.cluster == comparison.cluster
        });
        let amounts: Vec<f64> = of_cluster.map(|reading| reading.amount).collect();
        let rises = amounts.windows(2).filter(|pair| pair[1] > pair[0]).count();
        // A register also falls, once in a long while.
        rises >= 2 && rises * 10 >= (amounts.len() - 1) * 9
    }

    fn of_indicator(&self, indicator: Indicator) -> Option<Doubt> {
        let ratio = Ratio::of(self.indicators, indicator, self.month.days().count())?.value;
        let (relation, likely) = match indicator.top {
            Gauge::Facility if ratio < 1.0 - 1e-9 => (
                "below",
                "the facility's energy includes the IT's, so check whether they are swapped, and their units",
            ),
            Gauge::Facility if ratio > HIGHEST_PUE => (
                "many times",
                "check their units, of which one looks like Wh or MWh for kWh",
            ),
            Gauge::Water if ratio > HIGHEST_WUE => (
                "far too high beside",
                "check their units, and whether one is a register",
            ),
            Gauge::ReusedHeat | Gauge::Renewable if ratio > 1.0 + 1e-9 => (
                "above",
                "a part cannot exceed the whole, so check their units and what each measures",
            ),
            _ => return None,
        };
        Some(Doubt {
            check: OF_METERS,
            cause: format!(
                "{} is {relation} {}; {likely}",
                self.meter_name(indicator.top),
                self.meter_name(indicator.bottom)
            ),
            figures: format!("{} would be {ratio:.2}", indicator.name.to_uppercase()),
        })
    }

    fn of_sensors(&self) -> Option<Doubt> {
        let refused: i64 = self
            .clusters
            .iter()
            .flat_map(ClusterMonth::totals)
            .map(|total| total.runs_with_impossible_reading)
            .sum();
        (refused >= 10 && refused > self.measured_runs).then(|| Doubt {
            check: OF_SENSORS,
            cause: "most of the jobs' energy readings do not fit their nodes' power, and were refused; check `idle_watts`, `busy_watts` and `energy_sensor`".into(),
            figures: format!("{refused} were refused and {} used", self.measured_runs),
        })
    }

    fn of_intensity(&self) -> Option<Doubt> {
        let intensity = &self.factors.prices.intensity;
        let kwh = |fill: Fill| self.ledger.kwh_by_fill[fill as usize];
        let share = (kwh(Fill::MonthMean) + kwh(Fill::Default))
            / self.ledger.kwh_by_fill.iter().sum::<f64>();
        let stand_in = if kwh(Fill::MonthMean) > 0.0 {
            "the mean of the values that it has"
        } else {
            "the world's average"
        };
        (!intensity.steps.is_empty() && share > MOST_FILLED_IN).then(|| Doubt {
            check: OF_INTENSITY,
            cause: format!("`carbon.intensity` ({}) lacks values for a large part of a month, for which {stand_in} stands in; add the missing rows", intensity.source),
            figures: format!("that prices {:.1} % of the energy", share * 100.0),
        })
    }
}

/// As a check shows it.
pub fn number(value: f64) -> String {
    grouped(&format!("{:.1}", value + 0.0))
}
