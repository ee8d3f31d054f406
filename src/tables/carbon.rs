//! Energy, emissions and their audit trail.

use super::row::row;
use super::{Bounds, Table};
use crate::time::{Day, Time};

row! {
    JobCarbon {
        /// The run.
        run_id: Text,
        /// Its cluster.
        cluster: Text,
        /// Slurm's raw job number.
        job_id: Option<i64>,
        /// Where the energy comes from: `measured-node`, `measured-parts`, `measured-shared`, `model-node`, `model-usage`, `model-allocation` or `unknown`.
        basis: Text,
        /// The sensors or the formula used.
        source: Option<Text>,
        /// Energy drawn by the job's share of its nodes, before PUE. NULL if neither measured nor estimated.
        it_kwh: Option<f64>,
        /// IT energy with other IT and PUE.
        facility_kwh: Option<f64>,
        /// Location-based emissions of `facility_kwh`.
        co2e_kg: Option<f64>,
        /// Built-in defaults that were used, by their keys, joined by commas.
        defaults: Option<Text>,
        /// What the best model gives, beside a measurement.
        model_kwh: Option<f64>,
        /// Formula B's term for the CPUs, whatever the basis.
        cpu_kwh: Option<f64>,
        /// Its term for the GPUs.
        gpu_kwh: Option<f64>,
        /// Its term for memory.
        memory_kwh: Option<f64>,
        /// Low end of the plausible range of `it_kwh`.
        low_kwh: Option<f64>,
        /// High end of that range.
        high_kwh: Option<f64>,
        /// True if parts of the node were neither measured nor modelled.
        lower_bound: bool,
        /// True while the job runs.
        provisional: bool,
        /// Why readings or better methods were refused, and what was clamped.
        notes: Option<Text>,
        /// Share of its nodes that the run held, from 0 to 1.
        node_share: Option<f64>,
        /// The run's part of the emissions of making its nodes. Never add it to `co2e_kg`.
        embodied_kg: Option<f64>,
        /// Cost of `facility_kwh`, in the tariff's currency.
        cost: Option<f64>,
        /// `lost`, `failed`, `timed-out`, `cancelled` or `under-used`. NULL while the job runs.
        waste_heading: Option<Text>,
        /// IT energy that could have been saved. NULL where the evidence is missing.
        avoidable_kwh: Option<f64>,
        /// Memory held over memory needed.
        memory_over_allocation: Option<f64>,
        /// Emissions saved by asking only for the memory needed. Not part of `avoidable_kwh`.
        memory_saving_kg: Option<f64>,
    }
}

pub const JOB_CARBON: Table<JobCarbon> =
    Table::new("job_carbon", "One row for each run that started.");

row! {
    DailyUsage {
        /// The site's day. Runs are cut at its midnights.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The partition.
        partition: Option<Text>,
        /// The account.
        account: Option<Text>,
        /// The user.
        user_name: Option<Text>,
        /// Runs that ended on this day.
        runs: i64,
        /// CPUs held, times time.
        cpu_hours: Option<f64>,
        /// GPUs held, times time.
        gpu_hours: Option<f64>,
        /// Nodes held, times time. A shared node counts by the share of its CPUs, where its size is known.
        node_hours: Option<f64>,
        /// IT energy.
        it_kwh: Option<f64>,
        /// IT energy with other IT and PUE.
        facility_kwh: Option<f64>,
        /// Location-based emissions.
        co2e_kg: Option<f64>,
        /// Amortised emissions of making the nodes.
        embodied_kg: Option<f64>,
        /// Cost of `facility_kwh`.
        cost: Option<f64>,
        /// `jobs`, or `sreport` for a period without job records.
        source: Text,
        /// Slurm's billing TRES, times time. NULL if no run's dump gives it.
        billing_hours: Option<f64>,
        /// Low end of the plausible range of `it_kwh`.
        low_kwh: Option<f64>,
        /// High end of that range.
        high_kwh: Option<f64>,
        /// The part of `it_kwh` that sensors measured.
        measured_kwh: Option<f64>,
        /// The quality of service.
        qos: Option<Text>,
        /// The type of the GPUs.
        gpu_type: Option<Text>,
        /// As in `jobs`.
        application: Option<Text>,
        /// All CPU-hours of the runs that ended on this day and whose use of CPUs is known.
        watched_cpu_hours: Option<f64>,
        /// The part of them that was used.
        used_cpu_hours: Option<f64>,
        /// All GPU-hours of the runs that ended on this day and whose mean use of GPUs is known.
        watched_gpu_hours: Option<f64>,
        /// The part of them that was used.
        used_gpu_hours: Option<f64>,
    }
}

/// The keys by which `daily_work` divides `daily_usage` further.
pub const WORK_KEYS: &[&str] = &["qos", "gpu_type", "application"];
/// The amounts that only `daily_work` has.
pub const EFFICIENCY_AMOUNTS: &[&str] = &[
    "watched_cpu_hours",
    "used_cpu_hours",
    "watched_gpu_hours",
    "used_gpu_hours",
];

pub const DAILY_USAGE: Table<DailyUsage> = Table::<DailyUsage>::new(
    "daily_usage",
    "One row for each site day, cluster, partition, account and user.",
)
.at_version(3)
.without(&[WORK_KEYS, EFFICIENCY_AMOUNTS])
.bounded(&["day"], |row| Bounds::of_day(row.day));

pub const DAILY_WORK: Table<DailyUsage> = Table::<DailyUsage>::new(
    "daily_work",
    "The rows of `daily_usage`, divided further by QOS, type of GPU and application.",
)
.at_version(2)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    DailyEnergy {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// As in `job_carbon`, or `model-aggregate` for sreport's totals.
        basis: Text,
        /// Runs that ended on this day.
        runs: i64,
        /// CPU-hours held.
        cpu_hours: Option<f64>,
        /// GPU-hours held.
        gpu_hours: Option<f64>,
        /// IT energy.
        it_kwh: Option<f64>,
        /// The part of it used by runs with a GPU.
        gpu_job_kwh: Option<f64>,
        /// Low end of the plausible range.
        low_kwh: Option<f64>,
        /// High end of the plausible range.
        high_kwh: Option<f64>,
    }
}

pub const DAILY_ENERGY: Table<DailyEnergy> = Table::<DailyEnergy>::new(
    "daily_energy",
    "One row for each site day, cluster and basis.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    DailyWaste {
        /// The site's day on which the runs ended.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// The account.
        account: Option<Text>,
        /// The user.
        user_name: Option<Text>,
        /// As in `job_carbon`. Each run has one, so these rows add up.
        waste_heading: Text,
        /// Runs.
        runs: i64,
        /// CPU-hours that they held.
        cpu_hours: Option<f64>,
        /// GPU-hours that they held.
        gpu_hours: Option<f64>,
        /// IT energy that they used.
        it_kwh: Option<f64>,
        /// Their emissions.
        co2e_kg: Option<f64>,
        /// IT energy that could have been saved.
        avoidable_kwh: Option<f64>,
        /// Emissions saved by asking only for the memory needed.
        memory_saving_kg: Option<f64>,
        /// The three runs with the most avoidable energy, joined by spaces.
        example_ids: Text,
    }
}

pub const DAILY_WASTE: Table<DailyWaste> = Table::<DailyWaste>::new(
    "daily_waste",
    "One row for each site day, cluster, account, user and waste heading.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    LedgerLine {
        /// The site's day.
        day: Day,
        /// The cluster. NULL for what belongs to the site as a whole; no row repeats another.
        cluster: Option<Text>,
        /// `jobs`, `idle`, `down`, `other_it`, `unexplained` or `overhead`. A line that cannot be known has no row.
        line: Text,
        /// Energy. All lines add up to the facility's, and to its meter where there is one.
        kwh: f64,
        /// Location-based emissions of this line's energy.
        co2e_kg: f64,
        /// Life-cycle emissions less direct ones, where the intensity file has both.
        upstream_kg: Option<f64>,
        /// Cost, in the tariff's currency.
        cost: Option<f64>,
    }
}

pub const SITE_LEDGER: Table<LedgerLine> = Table::<LedgerLine>::new(
    "site_ledger",
    "One row for each site day, cluster and line.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    MonthFigure {
        /// The first day of the site's month.
        month: Day,
        /// The figure, with its unit in its name, such as `facility_kwh`. One that cannot be known has no row.
        figure: Text,
        /// The central value.
        value: f64,
        /// Low end of the plausible range.
        low: Option<f64>,
        /// High end of the plausible range.
        high: Option<f64>,
    }
}

pub const MONTH_FIGURES: Table<MonthFigure> = Table::<MonthFigure>::new(
    "month_figures",
    "One row for each month and figure of its report.",
)
.bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    Check {
        /// The first day of the site's month.
        month: Day,
        /// What is checked.
        name: Text,
        /// NULL if the inputs for the check are missing.
        passed: Option<bool>,
        /// The figures compared, or what is missing.
        detail: Text,
    }
}

pub const CHECKS: Table<Check> = Table::<Check>::new(
    "checks",
    "One row for each month and check of its accounts.",
)
.bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    Factor {
        /// The first day of the site's month.
        month: Day,
        /// The key that sets it.
        key: Text,
        /// The cluster or hardware that it applies to.
        applies_to: Text,
        /// The value, or the month's mean of a series.
        value: f64,
        /// Its unit.
        unit: Text,
        /// Where it comes from, with its basis and validity.
        source: Text,
        /// True for a built-in default.
        is_default: bool,
        /// For the grid's intensity: `direct` or `life-cycle`.
        basis: Option<Text>,
    }
}

pub const FACTORS: Table<Factor> =
    Table::<Factor>::new("factors", "One row for each month and factor in force.")
        .at_version(2)
        .bounded(&["month"], |row| Bounds::of_day(row.month));

row! {
    Revision {
        /// The first day of the closed month.
        month: Day,
        /// 1 when the month is closed, and one more for each restatement.
        revision: i64,
        /// As in `month_figures`, or a factor.
        figure: Text,
        /// Its value in this revision.
        value: Option<f64>,
        /// Its value in the one before.
        previous: Option<f64>,
        /// Why the revision was made.
        cause: Text,
    }
}

pub const REVISIONS: Table<Revision> = Table::new(
    "revisions",
    "One row for each closed month, revision and figure.",
);

row! {
    DayTotal {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// IT energy of jobs in each quarter hour from midnight.
        quarter_hour_kwh: Vec<f64>,
        /// What the nodes that jobs held would have drawn idle, in the same way.
        quarter_hour_idle_kwh: Vec<f64>,
        /// CPU-hours held, in the same way.
        quarter_hour_cpu_hours: Vec<f64>,
        /// IT energy of the day's runs, less what they drew on other days. It checks the daily sums.
        runs_kwh: f64,
        /// True if any run counts on this day.
        has_runs: bool,
        /// True if sacct or the archive saw one of them.
        has_accounted_runs: bool,
        /// True if one held CPUs and does not say on which nodes.
        has_unplaced_runs: bool,
        /// The node with the largest share of its CPUs allocated for over two minutes.
        fullest_node: Option<Text>,
        /// That share. Over 1, CPUs were given out twice.
        fullest_share: Option<f64>,
        /// Built-in defaults that were used, as in `job_carbon`.
        defaults: Option<Text>,
        /// Runs that ended on this day and that several sources saw.
        runs_merged: i64,
        /// Runs that ended on this day with a refused reading.
        runs_with_refused_reading: i64,
        /// Runs that ended on this day and whose energy is a lower bound.
        runs_with_lower_bound: i64,
        /// Runs that ended on this day with a reading that does not fit their nodes' power.
        runs_with_impossible_reading: i64,
        /// Keys of the types of node that runs held.
        node_types: Vec<Text>,
    }
}

pub const DAY_TOTALS: Table<DayTotal> = Table::<DayTotal>::new(
    "day_totals",
    "One row for each site day and cluster with runs: what the month's ledger and checks need of them.",
).at_version(2)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    DailyRate {
        /// The site's day.
        day: Day,
        /// The cluster.
        cluster: Text,
        /// True for the runs with a GPU.
        has_gpu: bool,
        /// CPU-hours held.
        cpu_hours: Option<f64>,
        /// GPU-hours held.
        gpu_hours: Option<f64>,
        /// IT energy with other IT and PUE.
        facility_kwh: Option<f64>,
        /// Location-based emissions.
        co2e_kg: Option<f64>,
        /// Amortised emissions of making the nodes.
        embodied_kg: Option<f64>,
    }
}

pub const DAILY_RATES: Table<DailyRate> = Table::<DailyRate>::new(
    "daily_rates",
    "One row for each site day and cluster, for runs with and without a GPU whose energy is known.",
)
.bounded(&["day"], |row| Bounds::of_day(row.day));

row! {
    NodeShare {
        /// The cluster.
        cluster: Text,
        /// The node.
        node: Text,
        /// When the run's part in this day begins.
        start_time: Time,
        /// When it ends.
        end_time: Time,
        /// The run's share of the node, or its watts where the node's size is not known.
        weight: f64,
    }
}

pub const NODE_SHARES: Table<NodeShare> = Table::new(
    "node_shares",
    "One row for each site day, run and node that it shared. Only for clusters with energy readings, which it splits.",
);
