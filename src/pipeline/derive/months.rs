//! One site month: the nodes' days, sreport's use where jobs are missing, and the ledger against the meters.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::Cluster;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::config::Config;
use crate::lake::{DataFile, Draft, Lake, Part};
use crate::stages::account::power::{self, PowerModels};
use crate::stages::account::{
    ClusterMonth, Evidence, MonthRecords, MonthSums, Statement, metering,
};
use crate::stages::summarise::{self, Downtime};
use crate::tables::{self, *};
use crate::text;
use crate::time::{DAY, Month, Span};

/// The memory that one node's day takes on its way through the task.
const NODE_DAY_BYTES: usize = 600;
/// No period of sreport that is checked against the jobs extends further beyond its month.
const LONGEST_OVERHANG_SECONDS: i64 = 17 * DAY;

/// The derived files that a cluster's month is put together from.
struct ClusterFiles<'a> {
    cluster: &'a Cluster<'a>,
    models: &'a PowerModels,
    by_table: BTreeMap<&'static str, Vec<DataFile>>,
    /// The month, and the periods of sreport that overlap it.
    window: Span,
    /// Those that overlap the month.
    events: Vec<NodeEvent>,
}

struct SiteMonth<'a> {
    month: Month,
    clusters: Vec<ClusterFiles<'a>>,
}

pub fn run(
    runner: &mut Runner,
    clusters: &[Cluster],
    models: &[PowerModels],
    config: &Config,
) -> Result<()> {
    let lake: &Lake = runner.draft;
    let mut months = metering::metered_months(&config.factors);
    months.retain(|month| !is_forgotten(lake, month.span(&config.site.zone)));
    let mut with_records = Vec::new();
    for (cluster, models) in clusters.iter().zip(models) {
        let of_cluster = months_with_records(lake, cluster);
        if !of_cluster.is_empty() {
            with_records.push((cluster, models));
        }
        months.extend(of_cluster);
    }
    let events = lake.read_all(&NODE_EVENTS)?;
    let tasks = months
        .into_iter()
        .map(|month| task(lake, month, &with_records, &events, config))
        .collect();
    runner.run(Stage::Month, tasks, |draft, task| {
        derive_month(draft, &task.work, config)
    })
}

fn files_of<'l>(
    lake: &'l Lake,
    table: &str,
    cluster: &'l Cluster,
) -> impl Iterator<Item = &'l DataFile> + use<'l> {
    lake.files(table)
        .filter(|file| file.part.is_of(cluster.name))
}

fn is_forgotten(lake: &Lake, month: Span) -> bool {
    lake.state()
        .forgotten_periods
        .iter()
        .any(|period| period.overlap(month) == month.seconds())
}

fn months_with_records(lake: &Lake, cluster: &Cluster) -> BTreeSet<Month> {
    let of_days = [DAY_TOTALS.name, NODE_STATE_DAYS.name]
        .into_iter()
        .flat_map(|table| files_of(lake, table, cluster));
    let of_sreport = [SREPORT_USAGE.name, SREPORT_CAPACITY.name]
        .into_iter()
        .flat_map(|table| files_of(lake, table, cluster));
    let spans = of_sreport
        .filter_map(|file| file.bounds.time)
        .chain(cluster.covered.iter().copied());
    of_days
        .filter_map(|file| file.part.month())
        .chain(spans.flat_map(|span| span.months(cluster.zone())))
        .collect()
}

fn task<'a>(
    lake: &Lake,
    month: Month,
    clusters: &[(&'a Cluster<'a>, &'a PowerModels)],
    events: &[NodeEvent],
    config: &Config,
) -> Task<SiteMonth<'a>> {
    let settings = config
        .factors
        .fingerprint_for_month(month, clusters.iter().map(|(cluster, _)| cluster.name));
    let clusters: Vec<_> = clusters
        .iter()
        .map(|(cluster, models)| ClusterFiles::new(lake, cluster, models, events, month))
        .collect();
    let records: Vec<u64> = clusters
        .iter()
        .map(|files| files.fingerprint(lake, month))
        .collect();
    let nodes: usize = clusters
        .iter()
        .map(|files| files.cluster.history.latest.nodes.len())
        .sum();
    Task {
        id: TaskId::of_site(Stage::Month, month),
        key: Stage::Month.key(&(settings, records)),
        bytes: nodes * month.days().count() * NODE_DAY_BYTES,
        work: SiteMonth { month, clusters },
    }
}

impl<'a> ClusterFiles<'a> {
    fn new(
        lake: &Lake,
        cluster: &'a Cluster<'a>,
        models: &'a PowerModels,
        events: &[NodeEvent],
        month: Month,
    ) -> Self {
        let span = month.span(cluster.zone());
        let mut by_table = BTreeMap::new();
        for stage in [Stage::Snapshots, Stage::Readings, Stage::Account] {
            for &table in stage.shared_tables() {
                let file = TaskId::new(stage, cluster.name, month).file(lake, table);
                by_table.insert(table.name(), file.into_iter().cloned().collect());
            }
        }
        for not_in_ledger in [
            DAILY_WASTE.name,
            DAILY_FINDINGS.name,
            DAILY_ADVICE.name,
            DAILY_WORK.name,
        ] {
            by_table.remove(not_in_ledger);
        }
        let mut window = span;
        for table in [SREPORT_USAGE.name, SREPORT_CAPACITY.name] {
            let overlaps_month =
                |file: &&DataFile| file.bounds.time.is_some_and(|time| time.overlap(span) > 0);
            let files: Vec<DataFile> = files_of(lake, table, cluster)
                .filter(overlaps_month)
                .cloned()
                .collect();
            window = files
                .iter()
                .filter_map(|file| file.bounds.time)
                .fold(window, Span::hull);
            by_table.insert(table, files);
        }
        let overlaps_month = |event: &&NodeEvent| {
            let has_ended = event.end_time.is_some_and(|end| end.0 <= span.start);
            event.cluster == cluster.name && event.start_time.0 < span.end && !has_ended
        };
        Self {
            cluster,
            models,
            by_table,
            window,
            events: events.iter().filter(overlaps_month).cloned().collect(),
        }
    }

    /// The time whose jobs may be checked against sreport in this month.
    fn checked_time(&self, month: Month) -> Span {
        self.window.clip(
            month
                .span(self.cluster.zone())
                .widened(LONGEST_OVERHANG_SECONDS),
        )
    }

    fn fingerprint(&self, lake: &Lake, month: Month) -> u64 {
        let cluster = self.cluster;
        let names: Vec<&String> = self
            .by_table
            .values()
            .flatten()
            .map(|file| &file.name)
            .collect();
        let other_days = self
            .checked_time(month)
            .each_day(cluster.zone())
            .filter(|day| day.month() != month);
        let key_of_day = |day| {
            Some(
                lake.manifest
                    .tasks
                    .get(&TaskId::new(Stage::Account, cluster.name, day).name())?
                    .key,
            )
        };
        let other_days: Vec<Option<u64>> = other_days.map(key_of_day).collect();

        let covered = cluster
            .covered
            .iter()
            .filter(|span| span.touches(self.window));
        let covered: Vec<Span> = covered.map(|span| span.clip(self.window)).collect();
        let is_newest = cluster
            .covered
            .last()
            .is_some_and(|last| last.end <= self.window.end);
        let machine = (
            cluster.fingerprint_of_machine(month),
            self.models.fingerprint(month),
        );
        text::fingerprint_of(&(names, other_days, covered, is_newest, machine, &self.events))
    }

    fn batches<R: Row>(&self, lake: &Lake, table: &Table<R>) -> Result<Vec<Batch<R>>> {
        lake.batches(table, &self.by_table[table.name])
    }

    fn states(&self, lake: &Lake, month: Month) -> Result<Vec<NodeStateDay>> {
        let cluster = self.cluster;
        let downtime = Downtime {
            cluster: cluster.name,
            zone: cluster.zone(),
            covered: &cluster.covered,
            events: &self.events,
        };
        let of_snapshots = tables::owned_rows(&self.batches(lake, &NODE_STATE_DAYS)?);
        Ok(downtime.complete(of_snapshots, month))
    }

    fn records(&self, lake: &Lake, month: Month) -> Result<MonthRecords> {
        let cluster = self.cluster;
        let mut totals = Vec::new();
        for checked in self.checked_time(month).months(cluster.zone()) {
            totals.extend(lake.read_part(&DAY_TOTALS, &Part::new(cluster.name, checked))?);
        }
        let mut reported_capacity = tables::owned_rows(&self.batches(lake, &SREPORT_CAPACITY)?);
        reported_capacity
            .retain(|row| row.counted && row.period().overlap(month.span(cluster.zone())) > 0);
        let usage_columns = |file| {
            lake.columns(
                &DAILY_USAGE,
                file,
                &["day", "user_name", "cpu_hours", "it_kwh"],
            )
        };
        Ok(MonthRecords {
            cluster: cluster.name.into(),
            totals,
            usage_of_runs: self.by_table[DAILY_USAGE.name]
                .iter()
                .map(usage_columns)
                .collect::<Result<_>>()?,
            loads: self.batches(lake, &NODE_LOADS)?,
            states: vec![NODE_STATE_DAYS.batch(&self.states(lake, month)?)?],
            reported_usage: self.batches(lake, &SREPORT_USAGE)?,
            reported_capacity,
            covered: cluster.covered.clone(),
        })
    }
}

fn derive_month(draft: &Draft, work: &SiteMonth, config: &Config) -> Result<Output> {
    let month = work.month;
    let records = work
        .clusters
        .iter()
        .map(|files| files.records(draft, month))
        .collect::<Result<Vec<_>>>()?;
    let mut output = Output::default();
    let mut sums = MonthSums::default();
    let mut clusters = Vec::new();
    for (files, records) in work.clusters.iter().zip(&records) {
        let cluster = ClusterMonth::new(
            records,
            &config.factors,
            &files.cluster.machine,
            files.models,
            month,
        )?;
        summarise_cluster(draft, files, &cluster, &mut sums, &mut output)?;
        clusters.push(cluster);
    }

    let statement = Statement::new(&clusters, &sums, &config.factors, month);
    let site = Part::of_site(month);
    output.write_rows(draft, &SITE_LEDGER, &site, &statement.ledger)?;
    output.write_rows(draft, &MONTH_FIGURES, &site, &statement.figures)?;
    output.write_rows(draft, &CHECKS, &site, &statement.checks)?;
    output.write_rows(draft, &FACTORS, &site, &statement.factors)?;
    output.write_rows(draft, &METER_DAYS, &site, &statement.meter_days)?;
    output.write_rows(draft, &INDICATOR_DAYS, &site, &statement.indicator_days)?;
    output.record.warnings = statement.warnings;
    Ok(output)
}

fn summarise_cluster(
    draft: &Draft,
    files: &ClusterFiles,
    cluster: &ClusterMonth,
    sums: &mut MonthSums,
    output: &mut Output,
) -> Result<()> {
    if cluster.days.is_empty() {
        return Ok(());
    }
    let part = Part::new(files.cluster.name, cluster.month);
    let mut usage = cluster.records.usage_of_runs.clone();
    let mut energy = files.batches(draft, &DAILY_ENERGY)?;
    let mut rates = files.batches(draft, &DAILY_RATES)?;
    if !cluster.reported.is_empty() {
        let reported =
            summarise::sum_slices(&cluster.reported, files.cluster.name, Evidence::Sreport)?;
        output.write(draft, &DAILY_USAGE, &part, &reported.usage)?;
        output.write(draft, &DAILY_WORK, &part, &reported.work)?;
        output.write(draft, &DAILY_ENERGY, &part, &reported.energy)?;
        output.write(draft, &DAILY_RATES, &part, &reported.rates)?;
        usage.push(reported.usage);
        energy.push(reported.energy);
        rates.push(reported.rates);
    }
    let energy = tables::owned_rows(&energy);

    let nodes = summarise::node_days(cluster)?;
    output.write(draft, &NODE_DAYS, &part, &nodes.rows)?;
    let partitions = summarise::partition_days(cluster, &nodes, &energy)?;
    output.write_rows(draft, &PARTITION_DAYS, &part, &partitions)?;

    let described = power::describe_month(cluster, &files.batches(draft, &POWER_READINGS)?);
    output.write_rows(draft, &POWER_MODELS, &part, &described.models)?;
    output.write_rows(draft, &POWER_SAMPLES, &part, &described.samples)?;
    sums.models.extend(described.models);

    sums.usage_kwh += tables::views(&usage)
        .filter_map(|row| row.it_kwh)
        .sum::<f64>();
    sums.energy.extend(energy);
    sums.rates.extend(tables::owned_rows(&rates));
    Ok(())
}
