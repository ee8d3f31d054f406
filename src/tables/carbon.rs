//! Energy, emissions and their audit trail.

use super::{Day, Table, Text, day_reach};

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
    }
}

pub const DAILY_USAGE: Table<DailyUsage> = Table::new(
    "daily_usage",
    "One row for each site day, cluster, partition, account and user.",
)
.reach(|row| day_reach(row.day));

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

pub const DAILY_ENERGY: Table<DailyEnergy> = Table::new(
    "daily_energy",
    "One row for each site day, cluster and basis.",
)
.reach(|row| day_reach(row.day));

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

pub const DAILY_WASTE: Table<DailyWaste> = Table::new(
    "daily_waste",
    "One row for each site day, cluster, account, user and waste heading.",
)
.reach(|row| day_reach(row.day));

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

pub const SITE_LEDGER: Table<LedgerLine> = Table::new(
    "site_ledger",
    "One row for each site day, cluster and line.",
)
.reach(|row| day_reach(row.day));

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

pub const MONTH_FIGURES: Table<MonthFigure> = Table::new(
    "month_figures",
    "One row for each month and figure of its report.",
)
.reach(|row| day_reach(row.month));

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

pub const CHECKS: Table<Check> = Table::new(
    "checks",
    "One row for each month and check of its accounts.",
)
.reach(|row| day_reach(row.month));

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
    }
}

pub const FACTORS: Table<Factor> =
    Table::new("factors", "One row for each month and factor in force.")
        .reach(|row| day_reach(row.month));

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
