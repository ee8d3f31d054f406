//! One site month: merge, account and summarise.

use anyhow::Result;
use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Context, LONGEST_WAIT, verdicts};
use crate::lake::{DataFile, Encoded, Lake, Part, encode};
use crate::pipeline::ingest::{Base, OPEN};
use crate::stages::account::{self, Account, Records, Statement};
use crate::stages::merge::{Merged, PAIRING_SECONDS};
use crate::stages::summarise;
use crate::tables::*;
use crate::text::Text;
use crate::time::{Day, Month, Span, Time};

pub struct Derived {
    /// At least one for each table that is kept by month, even if it has no rows.
    pub files: Vec<Encoded>,
    /// The time whose base rows went into the month.
    pub window: Span,
    pub snapshot: IndexMap<Text, f64>,
}

/// One cluster's base rows around the month, beside its sightings.
struct Loaded<'a> {
    cluster: &'a str,
    merged: Merged<'a>,
    energy: Vec<EnergyProfile>,
    allocations: Vec<Allocation>,
    findings: Vec<Finding>,
    states: Vec<NodeStateDay>,
    usage: Vec<ReportedUsage>,
    capacity: Vec<ReportedCapacity>,
}

pub fn derive(base: &mut Base, context: &Context, month: Month) -> Result<Derived> {
    let (span, factors) = (
        month.span(&context.config.site.zone),
        &context.config.factors,
    );
    let window = load_window(base, span, factors.is_ga4hpc())?;
    let base = &*base;
    let loaded = context
        .covered
        .keys()
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(|cluster| Loaded::new(base, cluster, month, span, window))
        .collect::<Result<Vec<_>>>()?;
    let runs: Vec<Vec<&Job>> = loaded.par_iter().map(|one| one.merged.runs()).collect();
    let accounts: Vec<Account> = loaded
        .par_iter()
        .zip(&runs)
        .map(|(one, runs)| Account::new(one.records(runs, context), factors, month))
        .collect();
    let (mut files, mut daily) = (Vec::new(), Vec::new());
    for (more, usage) in accounts
        .par_iter()
        .zip(&loaded)
        .map(|(account, one)| summarise(account, &one.findings, context))
        .collect::<Result<Vec<_>>>()?
    {
        files.extend(more);
        daily.extend(usage);
    }
    let (statement, site) = (
        Statement::new(&accounts, &daily, factors, month),
        Part::new("", month),
    );
    files.extend([
        encode(&SITE_LEDGER, &site, &statement.ledger)?,
        encode(&MONTH_FIGURES, &site, &statement.figures)?,
        encode(&CHECKS, &site, &statement.checks)?,
        encode(&FACTORS, &site, &statement.factors)?,
    ]);
    let of_clusters = [
        JOBS.name,
        JOB_CARBON.name,
        FINDINGS.name,
        DAILY_USAGE.name,
        DAILY_ENERGY.name,
        DAILY_WASTE.name,
        DAILY_FINDINGS.name,
        NODE_DAYS.name,
        PARTITION_DAYS.name,
    ];
    files.extend(of_clusters.map(|table| Encoded {
        table: table.into(),
        part: site.clone(),
        rows: 0,
        reach: None,
        bytes: Vec::new(),
    }));
    Ok(Derived {
        files,
        window,
        snapshot: account::snapshot(&statement.figures, &statement.factors, &daily),
    })
}

/// Decodes the sightings of the month's runs and of their neighbours, and returns the time that those runs span.
fn load_window(base: &mut Base, month: Span, as_ga4hpc: bool) -> Result<Span> {
    let mut window = if as_ga4hpc {
        Span::new(month.start, month.end + LONGEST_WAIT)
    } else {
        month
    };
    let reported = base
        .draft
        .read(&SREPORT_CAPACITY, |file| file.reaches(month))?;
    window = reported
        .iter()
        .map(ReportedCapacity::period)
        .filter(|period| Account::is_checked_in(*period, month))
        .fold(window, Span::hull);
    let core = window;
    for is_final in [false, true] {
        let wanted: Vec<&DataFile> = sighting_files(&base.draft, window).collect();
        if is_final {
            base.decoded.retain(|name, _| {
                base.draft.files(SOURCE_RUNS.name).any(|file| {
                    file.name == *name && file.reach.is_some_and(|reach| reach.end >= window.start)
                })
            });
        }
        let missing: Vec<_> = wanted
            .iter()
            .filter(|file| !base.decoded.contains_key(&file.name))
            .collect();
        let read = missing.par_iter().map(|file| {
            Ok((
                file.name.clone(),
                Base::read_sightings(&base.draft, |other| other == **file)?,
            ))
        });
        base.decoded.extend(read.collect::<Result<Vec<_>>>()?);
        if !is_final {
            let reaches = wanted
                .iter()
                .flat_map(|file| &base.decoded[&file.name])
                .filter_map(|job| job.reach());
            window = reaches
                .filter(|reach| reach.touches(core))
                .fold(core, Span::hull)
                .widened(PAIRING_SECONDS);
        }
    }
    Ok(window)
}

fn sighting_files(lake: &Lake, window: Span) -> impl Iterator<Item = &DataFile> {
    lake.files(SOURCE_RUNS.name)
        .filter(move |file| file.part.period != OPEN && file.reaches(window))
}

impl<'a> Loaded<'a> {
    fn new(
        base: &'a Base,
        cluster: &'a str,
        month: Month,
        span: Span,
        window: Span,
    ) -> Result<Self> {
        let lake = &base.draft;
        let files = sighting_files(lake, window).filter(|file| file.part.cluster == cluster);
        let sightings: Vec<&Job> = files
            .flat_map(|file| &base.decoded[&file.name])
            .map(AsRef::as_ref)
            .filter(|job| job.reach().is_some_and(|reach| reach.touches(window)))
            .collect();
        // The archive's tables are kept by the UTC day or month of a run's start.
        let archived = sightings
            .iter()
            .filter(|job| job.sources == Job::ARCHIVE)
            .filter_map(|job| job.start_time.map(Time::utc_day));
        let days: std::collections::BTreeSet<Day> = archived.collect();
        let periods: Vec<String> = days
            .iter()
            .flat_map(|day| [day.to_string(), day.month().to_string()])
            .collect();
        let of_archive = |file: &DataFile| {
            file.part.cluster == cluster && periods.iter().any(|period| file.part.period == period)
        };
        let reported = |file: &DataFile| file.part.cluster == cluster && file.reaches(span);
        let (mut usage, mut capacity) = (
            lake.read(&SREPORT_USAGE, reported)?,
            lake.read(&SREPORT_CAPACITY, reported)?,
        );
        usage.retain(|row| row.counted && row.period().overlap(span) > 0);
        capacity.retain(|row| row.counted && row.period().overlap(span) > 0);
        Ok(Self {
            cluster,
            merged: Merged::new(sightings),
            energy: lake.read(&SOURCE_ENERGY, of_archive)?,
            allocations: lake.read(&SOURCE_ALLOCATIONS, of_archive)?,
            findings: lake.read(&SOURCE_FINDINGS, of_archive)?,
            states: lake.read_part(&NODE_STATE_DAYS, &Part::new(cluster, month))?,
            usage,
            capacity,
        })
    }

    fn records<'b>(&'b self, runs: &'b [&'b Job], context: &'b Context) -> Records<'b> {
        let (nodes, partitions) = context.inventory.of(self.cluster);
        let Self {
            cluster,
            energy,
            allocations,
            states,
            usage,
            capacity,
            ..
        } = self;
        Records {
            cluster,
            runs,
            energy,
            allocations,
            nodes,
            partitions,
            states,
            usage,
            capacity,
            covered: &context.covered[*cluster],
        }
    }
}

/// One cluster's files, and its rows of `daily_usage`.
fn summarise(
    account: &Account,
    archived: &[Finding],
    context: &Context,
) -> Result<(Vec<Encoded>, Vec<DailyUsage>)> {
    let (runs, part) = (
        account.records.runs,
        &Part::new(account.records.cluster, account.month),
    );
    // A run's own rows go to the month in which it began. Runs are in order of time.
    let before = |instant: i64| runs.partition_point(|run| run.key_time() < Some(Time(instant)));
    let own = before(account.span.start)..before(account.span.end);
    let judge = || -> Result<[Encoded; 2]> {
        let archived: FxHashMap<&str, &[Finding]> = archived
            .chunk_by(|a, b| a.run_id == b.run_id)
            .map(|rows| (rows[0].run_id.as_str(), rows))
            .collect();
        let mut matches = vec![Vec::new(); runs.len()];
        let judged = (0..own.end)
            .filter(|&index| own.contains(&index) || account.carbon[index].is_some())
            .flat_map(|index| {
                let stored = archived
                    .get(runs[index].run_id.as_str())
                    .copied()
                    .unwrap_or_default();
                verdicts::of(runs[index], stored, &context.config.rules)
                    .map(move |finding| (index, finding))
            });
        let findings = judged.filter_map(|(index, finding)| {
            if finding.matched {
                matches[index].push((finding.tag.clone(), finding.message.clone()));
            }
            own.contains(&index).then_some(finding)
        });
        let findings = encode(&FINDINGS, part, findings)?;
        Ok([
            findings,
            encode(
                &DAILY_FINDINGS,
                part,
                summarise::daily_findings(account, &matches)?,
            )?,
        ])
    };
    let rest = || -> Result<_> {
        let (daily, nodes) = (
            summarise::daily_usage(account)?,
            summarise::node_days(account)?,
        );
        let files = vec![
            encode(&JOBS, part, runs[own.clone()].iter().copied())?,
            encode(
                &JOB_CARBON,
                part,
                account.carbon[own.clone()].iter().flatten(),
            )?,
            encode(&DAILY_USAGE, part, &daily)?,
            encode(&DAILY_ENERGY, part, summarise::daily_energy(account)?)?,
            encode(&DAILY_WASTE, part, summarise::daily_waste(account)?)?,
            encode(
                &PARTITION_DAYS,
                part,
                summarise::partition_days(account, &nodes)?,
            )?,
            encode(&NODE_DAYS, part, &nodes)?,
        ];
        Ok((files, daily))
    };
    let (judged, rest) = rayon::join(judge, rest);
    let (mut files, daily) = rest?;
    files.extend(judged?);
    Ok((files, daily))
}
