//! The models of the nodes' power, the evidence that they are fitted on, and the meters.

use super::row::row;
use super::{Bounds, Table};
use crate::time::Day;

row! {
    PowerModel {
        /// The first day of the site's month.
        month: Day,
        /// The cluster.
        cluster: Text,
        /// The nodes' `[[cluster.hardware]]` table, if they have one, and their size.
        node_type: Text,
        /// `configured`, `fitted-jobs`, `fitted-meter` or `typical`.
        source: Text,
        /// What one node draws idle. NULL if only a TDP is configured.
        idle_watts: Option<f64>,
        /// What it draws with all CPUs and GPUs in full use.
        busy_watts: Option<f64>,
        /// The measured runs that the fit or the error rests on. NULL without any, and for a fit on a meter.
        runs: Option<i64>,
        /// The median share by which the model misses those runs, or the meter's intervals.
        median_error: Option<f64>,
        /// The first day of the month that this evidence is from.
        evidence_month: Option<Day>,
        /// The median share by which it misses this month's measured runs.
        month_error: Option<f64>,
        /// The low end of the plausible range of a run of ten minutes or more, as a multiple of the model.
        low: f64,
        /// The high end.
        high: f64,
    }
}

pub const POWER_MODELS: Table<PowerModel> = Table::<PowerModel>::new(
    "power_models",
    "One row for each month, cluster and type of node: the model in force.",
)
.bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    PowerSample {
        /// The first day of the site's month.
        month: Day,
        /// The cluster.
        cluster: Text,
        /// As in `power_models`.
        node_type: Text,
        /// The mean power of one of the run's nodes, by the model in force.
        model_watts: f64,
        /// The same, as measured.
        reading_watts: f64,
    }
}

pub const POWER_SAMPLES: Table<PowerSample> = Table::<PowerSample>::new(
    "power_samples",
    "Up to 200 measured runs for each row of `power_models`, taken evenly. The report plots them.",
)
.bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    PowerReading {
        /// The site's day on which the run started.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// Stands for the type of its nodes.
        type_key: i64,
        /// The mean power of one of its nodes.
        watts: f64,
        /// Its run time.
        hours: f64,
        /// Its nodes.
        nodes: f64,
        /// The share of their CPUs that it held.
        cpus_held: f64,
        /// Its use of those.
        cpu_use: Option<f64>,
        /// The share of their GPUs that it held, times its use of them.
        gpus_busy: f64,
        /// What the model gives without a fit.
        unfitted_watts: Option<f64>,
    }
}

pub const POWER_READINGS: Table<PowerReading> = Table::<PowerReading>::new(
    "power_readings",
    "One row for each ended run that had whole nodes of one type, and a reading of them.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    PowerLoad {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// Stands for the type of node.
        type_key: i64,
        /// What runs drew above the nodes' idle power in each quarter hour from midnight, before any fit.
        quarter_hour_added_kwh: Vec<f64>,
        /// The nodes that only runs name.
        other_hosts: Vec<Text>,
        /// The most nodes held in any quarter hour. NULL if every run names its nodes.
        most_nodes_held: Option<f64>,
    }
}

pub const POWER_LOADS: Table<PowerLoad> = Table::<PowerLoad>::new("power_loads", "One row for each site day, cluster and type of node with runs. Only under an IT meter, which is fitted on it.").bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    PowerFit {
        /// The first day of the month of the evidence.
        month: Day,
        /// The cluster.
        cluster: Text,
        /// Stands for the type of node.
        type_key: i64,
        /// `fitted-jobs` or `fitted-meter`. NULL if the row gives only the errors of a model that is not fitted.
        source: Option<Text>,
        /// What one node draws idle.
        idle_watts: Option<f64>,
        /// What its CPUs add at full use.
        cpu_watts: Option<f64>,
        /// What its GPUs add.
        gpu_watts: Option<f64>,
        /// Stands in for the CPU use of a run that has none on record.
        usual_cpu_use: Option<f64>,
        /// As in `power_models`.
        runs: Option<i64>,
        /// The days on which those runs started, or that the meter's intervals add up to.
        days: i64,
        /// As in `power_models`.
        median_error: f64,
        /// As in `power_models`.
        low: f64,
        /// As in `power_models`.
        high: f64,
        /// The low end for a run of under ten minutes.
        short_low: f64,
        /// The high end for such a run.
        short_high: f64,
        /// Nodes that a fit on a meter counted from the runs' peak, since nothing lists them.
        unlisted_nodes: i64,
    }
}

pub const POWER_FITS: Table<PowerFit> = Table::<PowerFit>::new("power_fits", "One row for each month, cluster and type of node with enough evidence: what that month alone says.").bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    MeterDay {
        /// The site's day. A reading of several days is shared among them by time.
        day: Day,
        /// The cluster. NULL for a meter of the whole site.
        cluster: Option<Text>,
        /// `it`, `facility`, `other_it`, `reused_heat`, `renewable` or `water`.
        measures: Text,
        /// The sum of such meters, over the time that all of them cover. NULL for water.
        kwh: Option<f64>,
        /// The share of the day that this time is, from 0 to 1.
        coverage: f64,
        /// The same sum, for water.
        litres: Option<f64>,
    }
}

pub const METER_DAYS: Table<MeterDay> = Table::<MeterDay>::new(
    "meter_days",
    "One row for each site day, cluster and thing measured that has a reading.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    IndicatorDay {
        /// The site's day.
        day: Day,
        /// `pue`, `wue`, `erf` or `ref`. Over any period it is the sum of `numerator` over that of `denominator`.
        indicator: Text,
        /// Facility energy, water, reused heat or renewable energy, in the time that both meters cover.
        numerator: f64,
        /// IT energy for the first two, and facility energy for the others, in the same time.
        denominator: f64,
        /// The share of the day that this time is, from 0 to 1.
        coverage: f64,
    }
}

pub const INDICATOR_DAYS: Table<IndicatorDay> = Table::<IndicatorDay>::new(
    "indicator_days",
    "One row for each site day and facility indicator whose two meters have readings.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));
