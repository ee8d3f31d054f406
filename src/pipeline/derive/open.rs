//! Derives the jobs that belong to no month: those that wait, and those without any time.

use anyhow::Result;

use super::{Context, verdicts};
use crate::lake::{self, Part};
use crate::pipeline::ingest::{Base, OPEN};
use crate::stages::account::{Account, Records};
use crate::stages::merge::{Merged, Seen};
use crate::tables::{FINDINGS, JOB_CARBON, JOBS, Job, SOURCE_RUNS};
use crate::text;
use crate::time::Time;

pub fn derive(base: &mut Base, context: &Context, full: bool) -> Result<()> {
    // Energy without a date is priced as the newest month's.
    let (zone, factors) = (&context.config.site.zone, &context.config.factors);
    let month = context
        .months(&base.draft)
        .pop_last()
        .unwrap_or(Time(0).utc_day().month());
    let fingerprint = |base: &Base| {
        let names: Vec<&str> = base
            .draft
            .files(SOURCE_RUNS.name)
            .map(|file| file.name.as_str())
            .collect();
        text::fingerprint(format!(
            "{:?}",
            (
                names,
                context.fingerprint,
                factors.fingerprint(month.span(zone))
            )
        ))
    };
    if !full && base.draft.state().open == fingerprint(base) {
        return Ok(());
    }
    for table in [JOBS.name, JOB_CARBON.name, FINDINGS.name] {
        base.draft.remove(table, |file| file.part.period == OPEN);
    }
    for part in base
        .draft
        .parts(SOURCE_RUNS.name)
        .into_iter()
        .filter(|part| part.period == OPEN)
    {
        let sightings = unreplaced(base, &part)?;
        let merged = Merged::new(sightings.iter().collect());
        let (runs, (nodes, partitions)) = (merged.runs(), context.inventory.of(&part.cluster));
        let account = Account::new(
            Records {
                cluster: &part.cluster,
                runs: &runs,
                nodes,
                partitions,
                ..Records::default()
            },
            factors,
            month,
        );
        let findings = runs
            .iter()
            .flat_map(|run| verdicts::of(run, &[], &context.config.rules));
        base.draft
            .append(lake::encode(&FINDINGS, &part, findings)?)?;
        base.draft.append(lake::encode(
            &JOB_CARBON,
            &part,
            account.carbon.iter().flatten(),
        )?)?;
        base.draft
            .append(lake::encode(&JOBS, &part, runs.iter().copied())?)?;
    }
    base.draft.state_mut().open = fingerprint(base);
    Ok(())
}

/// The open sightings that no better one replaces. Pending ones that have given way leave the lake.
fn unreplaced(base: &mut Base, part: &Part) -> Result<Vec<Job>> {
    let mut open = Vec::from_iter(
        Base::read_sightings(&base.draft, |file| file.part == *part)?
            .into_iter()
            .map(|job| *job),
    );
    let (mut seen, since) = (
        Seen::among(&open),
        open.iter()
            .map(|job| job.submit_time)
            .min()
            .flatten()
            .map_or(i64::MIN, |time| time.0),
    );
    for file in base
        .draft
        .files(SOURCE_RUNS.name)
        .filter(|file| file.part.cluster == part.cluster && file.part != *part)
    {
        if let Some(rows) = base.decoded.get(&file.name) {
            rows.iter().for_each(|job| seen.note(job));
        } else if file.reach.is_some_and(|reach| reach.end >= since) {
            let columns = [
                "job_id",
                "slurm_id",
                "state",
                "submit_time",
                "start_time",
                "end_time",
            ];
            base.draft.scan(
                &SOURCE_RUNS,
                &columns,
                |other| other == file,
                |job| seen.note(&job),
            )?;
        }
    }
    let has_a_date: Vec<bool> = open
        .iter()
        .map(|job| !job.is_pending() && seen.replaces(job))
        .collect();
    open.iter().for_each(|job| seen.note(job));
    let stays = |job: &Job| !(job.is_pending() && seen.replaces(job));
    base.draft
        .put(&SOURCE_RUNS, part, open.iter().filter(|job| stays(job)))?;
    let mut has_a_date = has_a_date.into_iter();
    open.retain(|job| has_a_date.next() == Some(false) && stays(job));
    Ok(open)
}
