//! One cluster's day: its runs are judged, accounted for and summed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::chains::ExcusePlan;
use super::day_plan::{ArchivedRows, DayPlan, LoadedDay};
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{DataFile, Draft, Lake, Part, UNDATED};
use crate::stages::account::power::PowerModels;
use crate::stages::account::{Archived, Booking, DayAccount, DayRuns, Evidence, Rates};
use crate::stages::health::Excuses;
use crate::stages::judge::{Circumstances, Judged, Match, Record};
use crate::stages::summarise;
use crate::tables::*;
use crate::time::{Day, Month, Span};

/// What all of a cluster's days are accounted with.
struct Accounts<'a> {
    plan: &'a DayPlan<'a>,
    settings: (u64, i64),
    models: &'a PowerModels,
    excuses: ExcusePlan<'a>,
    /// For each day, a fingerprint of its PUE, intensity and tariff.
    rates: BTreeMap<Day, u64>,
}

struct Accounted {
    account: DayAccount,
    /// The time for which the runs' neighbours on shared nodes were needed.
    window: Option<Span>,
}

enum Work {
    Day(Day),
    /// Runs without any time are priced as the newest month's.
    Undated {
        file: Box<DataFile>,
        month: Month,
    },
}

pub fn run(runner: &mut Runner, plans: &[DayPlan], models: &[PowerModels]) -> Result<()> {
    let lake: &Lake = runner.draft;
    let all: Vec<Accounts> = plans
        .iter()
        .zip(models)
        .map(|(plan, models)| Accounts::new(lake, plan, models))
        .collect::<Result<_>>()?;
    let newest_day = all
        .iter()
        .filter_map(|accounts| accounts.rates.keys().next_back())
        .max();
    let newest_month = newest_day.copied().unwrap_or_default().month();
    let mut tasks = Vec::new();
    for accounts in &all {
        tasks.extend(
            accounts
                .rates
                .keys()
                .map(|&day| accounts.day_task(lake, day)),
        );
        if let Some(task) = accounts.undated_task(lake, newest_month) {
            tasks.push(task);
        }
    }
    runner.run(Stage::Account, tasks, |draft, task| match &task.work {
        (accounts, Work::Day(day)) => accounts.account_day(draft, *day),
        (accounts, Work::Undated { file, month }) => accounts.account_undated(draft, file, *month),
    })
}

impl<'a> Accounts<'a> {
    fn new(lake: &Lake, plan: &'a DayPlan<'a>, models: &'a PowerModels) -> Result<Self> {
        let cluster = plan.cluster;
        let zone = cluster.zone();
        let days: Vec<Day> = plan.days().into_iter().collect();
        let mut rates = BTreeMap::new();
        for of_month in days.chunk_by(|a, b| a.month() == b.month()) {
            let month = Rates::new(
                &cluster.machine.factors.prices,
                zone,
                of_month[0].month().span(zone),
            );
            rates.extend(
                of_month
                    .iter()
                    .map(|&day| (day, month.fingerprint(day.span(zone)))),
            );
        }
        let settings = (
            cluster.config.factors.fingerprint_for_runs(cluster.name),
            cluster.config.rules.fingerprint,
        );
        Ok(Self {
            plan,
            settings,
            models,
            excuses: ExcusePlan::new(lake, cluster)?,
            rates,
        })
    }

    fn id(&self, period: impl ToString) -> TaskId {
        TaskId::new(Stage::Account, self.plan.cluster.name, period)
    }

    /// The shares of the nodes on the days of `window`.
    fn shares<'l>(&self, lake: &'l Lake, window: Option<Span>) -> Vec<&'l DataFile> {
        let cluster = self.plan.cluster;
        let days = window
            .into_iter()
            .flat_map(|window| window.each_day(cluster.zone()));
        days.flat_map(|day| lake.files_of(NODE_SHARES.name, &Part::new(cluster.name, day)))
            .collect()
    }

    /// `window` is the time of the day's runs that have a reading of a shared node.
    fn key(&self, lake: &Lake, day: Day, window: Option<Span>) -> u64 {
        let plan = self.plan;
        // A run is priced whole on the day on which it starts, and on that on which it ends.
        let first_priced = plan.start_days(day).min().unwrap_or(day);
        let rates: Vec<u64> = self
            .rates
            .range(first_priced..=plan.last_day(day))
            .map(|(_, rates)| *rates)
            .collect();
        let start_months: BTreeSet<Month> = plan.start_days(day).map(Day::month).collect();
        let models: Vec<u64> = start_months
            .into_iter()
            .map(|month| self.models.fingerprint(month))
            .collect();
        let shares: Vec<&String> = self
            .shares(lake, window)
            .into_iter()
            .map(|file| &file.name)
            .collect();
        let start_days: Vec<Day> = plan.start_days(day).collect();
        let excuses = self.excuses.fingerprint(&start_days);
        Stage::Account.key(&(
            self.settings,
            plan.fingerprint(day),
            rates,
            models,
            shares,
            excuses,
        ))
    }

    fn day_task(&self, lake: &Lake, day: Day) -> Task<(&Self, Work)> {
        let id = self.id(day);
        let window = lake
            .manifest
            .tasks
            .get(&id.name())
            .and_then(|record| record.window);
        Task {
            id,
            key: self.key(lake, day, window),
            bytes: self.plan.bytes(day),
            work: (self, Work::Day(day)),
        }
    }

    fn undated_task(&self, lake: &Lake, month: Month) -> Option<Task<(&Self, Work)>> {
        let cluster = self.plan.cluster;
        let id = self.id(UNDATED);
        let file = lake.files_of(JOBS.name, &id.part).first()?.clone();
        let span = month.span(cluster.zone());
        let rates =
            Rates::new(&cluster.machine.factors.prices, cluster.zone(), span).fingerprint(span);
        let machine = cluster.history.on(month.first_day()).fingerprint;
        let key = Stage::Account.key(&(
            self.settings,
            &file.name,
            rates,
            machine,
            self.models.fingerprint(month),
        ));
        Some(Task {
            id,
            key,
            bytes: 0,
            work: (
                self,
                Work::Undated {
                    file: Box::new(file),
                    month,
                },
            ),
        })
    }

    fn account_day(&self, draft: &Draft, day: Day) -> Result<Output> {
        let part = Part::new(self.plan.cluster.name, day);
        let mut output = Output::default();
        let LoadedDay {
            runs,
            archived: rows,
        } = self.plan.load(draft, day)?;

        let start_days: Vec<Day> = self.plan.start_days(day).collect();
        let excuses = self.excuses.load(draft, &start_days)?;

        // Each large batch is dropped once it is written, since together they set a run's peak memory.
        let Accounted {
            mut account,
            window,
        } = self.account(draft, &runs, &rows, &excuses)?;
        let carbon = std::mem::replace(&mut account.carbon, JOB_CARBON.builder().finish()?);
        output.write(draft, &JOB_CARBON, &part, &carbon)?;
        drop(carbon);

        let judged = self.judge(&runs, &rows, &account.has_whole_nodes, &excuses)?;
        drop((runs, rows));
        output.write(draft, &FINDINGS, &part, &judged.findings)?;
        drop(judged.findings);
        output.record.warnings = judged.warnings;
        output.record.window = window;
        output.key = Some(self.key(draft, day, window));

        summarise_day(&mut output, &account, &judged.matches, &judged.advice)?;
        Ok(output)
    }

    fn account(
        &self,
        draft: &Draft,
        runs: &DayRuns,
        rows: &ArchivedRows,
        excuses: &Excuses,
    ) -> Result<Accounted> {
        let cluster = self.plan.cluster;
        let archived = Archived::new(&rows.profiles, &rows.allocations);
        let mut accountant = cluster.accountant(&archived, self.models);
        let may_have_readings =
            cluster.machine.factors.sensor.is_some() || !rows.profiles.is_empty();
        let mut window = None;
        if may_have_readings && let Some(shared) = accountant.shared_readings(runs) {
            window = Some(shared.window);
            let shares = draft.batches(&NODE_SHARES, self.shares(draft, window))?;
            accountant.meet_neighbours(&shared, &shares);
        }
        Ok(Accounted {
            account: accountant.account_day(runs, excuses)?,
            window,
        })
    }

    fn judge(
        &self,
        runs: &DayRuns,
        rows: &ArchivedRows,
        has_whole_nodes: &[bool],
        excuses: &Excuses,
    ) -> Result<Judged> {
        let cluster = self.plan.cluster;
        let booking = Booking::of(&cluster.config.factors, cluster.name);
        let mut verdicts = cluster.config.rules.verdicts(&rows.findings);
        let mut places = has_whole_nodes.iter().enumerate();
        let mut circumstances_of = |run: &Job<&str>| {
            let place = places.next();
            Circumstances {
                number: place.map(|(number, _)| number),
                has_whole_nodes: place.is_some_and(|(_, is_whole)| *is_whole),
                excuse: excuses.of(run),
            }
        };

        let mut ending = Vec::new();
        let mut of_ending = Vec::new();
        runs.for_each_visitor(booking, |run, _| {
            let circumstances = circumstances_of(run);
            if booking.ends_in(run, runs.span) {
                ending.push(run.clone());
                of_ending.push(circumstances);
            }
        });
        verdicts.record(&ending, &of_ending, Record::MatchesOnly);

        let mut of_started = |run: &Job<&str>| {
            if run.ran() {
                circumstances_of(run)
            } else {
                Circumstances::default()
            }
        };
        if let Some(started) = &runs.started {
            started.for_each_chunk(|started| {
                let circumstances: Vec<_> = started.iter().map(&mut of_started).collect();
                verdicts.record(started, &circumstances, Record::FindingsAndMatches);
            });
        }
        verdicts.finish()
    }

    fn account_undated(&self, draft: &Draft, file: &DataFile, month: Month) -> Result<Output> {
        let cluster = self.plan.cluster;
        let runs = draft.batch(&JOBS, file)?;
        let archived = Archived::default();
        let mut accountant = cluster.accountant(&archived, self.models);
        let mut verdicts = cluster.config.rules.verdicts(&[]);
        let mut circumstances_of = |run: &Job<&str>| Circumstances {
            has_whole_nodes: accountant.has_whole_nodes(run, month.first_day()),
            ..Circumstances::default()
        };
        runs.for_each_chunk(|runs| {
            let circumstances: Vec<_> = runs.iter().map(&mut circumstances_of).collect();
            verdicts.record(runs, &circumstances, Record::FindingsAndMatches);
        });
        let judged = verdicts.finish()?;
        let mut output = Output::default();
        output.write(draft, &FINDINGS, &file.part, &judged.findings)?;
        output.write(
            draft,
            &JOB_CARBON,
            &file.part,
            &accountant.account_undated(&runs, month)?,
        )?;
        output.record.warnings = judged.warnings;
        Ok(output)
    }
}

fn summarise_day(
    output: &mut Output,
    account: &DayAccount,
    matches: &Batch<Match>,
    advice: &Batch<Match>,
) -> Result<()> {
    let DayTotal {
        day, ref cluster, ..
    } = account.total;
    output.share(&DAY_TOTALS, &DAY_TOTALS.batch([&account.total])?);
    if !account.slices.is_empty() {
        let sums = summarise::sum_slices(&account.slices, cluster, Evidence::Jobs)?;
        output.share(&DAILY_USAGE, &sums.usage);
        output.share(&DAILY_WORK, &sums.work);
        output.share(&DAILY_ENERGY, &sums.energy);
        output.share(&DAILY_RATES, &sums.rates);
    }
    if !account.node_slices.is_empty() {
        output.share(
            &NODE_LOADS,
            &summarise::node_loads(&account.node_slices, cluster, day)?,
        );
    }
    if !account.outcomes.is_empty() {
        let sums = summarise::sum_outcomes(&account.outcomes, matches, advice, cluster, day)?;
        output.share(&DAILY_WASTE, &sums.waste);
        output.share(&DAILY_FINDINGS, &sums.findings);
        output.share(&DAILY_ADVICE, &sums.advice);
    }
    Ok(())
}
