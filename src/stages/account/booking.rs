//! On which days a run counts, and what a day other than its own needs to know of it.
//!
//! A job that still runs, and has no reading, is modelled at a constant power. Each day then sees only
//! its own part of the job, which no longer changes once the day is over.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::method::Method;
use super::{Compatibility, Factors};
use crate::stages::merge::JobView;
use crate::tables::{self, Batch, IDS_AND_TIMES, JOBS, Job};
use crate::text;
use crate::time::{Day, Span, Time};

#[derive(Clone, Copy, Serialize)]
pub struct Booking {
    #[serde(skip)]
    method: &'static dyn Method,
    /// Stands for the method in a task's key.
    compatibility: Option<Compatibility>,
    /// Whether Slurm's ConsumedEnergy counts as a reading.
    has_counter: bool,
}

impl Booking {
    pub fn of(factors: &Factors, cluster: &str) -> Self {
        Self {
            method: factors.method(),
            compatibility: factors.compatibility,
            has_counter: factors.of(cluster).sensor.is_some(),
        }
    }

    /// The time over which a run's energy is spread.
    pub fn span(self, run: &JobView) -> Option<Span> {
        self.method.booked_span(run)
    }

    /// The times in which a run holds nodes or is booked.
    fn spans(self, run: &JobView) -> impl Iterator<Item = Span> + use<> {
        let booked = self.span(run).filter(|_| run.ran());
        run.span().into_iter().chain(booked)
    }

    pub fn counts_in(self, run: &JobView, day: Span) -> bool {
        self.spans(run)
            .any(|span| day.contains(span.start) || span.overlap(day) > 0)
    }

    pub fn ends_in(self, run: &JobView, day: Span) -> bool {
        run.is_final()
            && self
                .span(run)
                .is_some_and(|span| day.contains(span.start.max(span.end - 1)))
    }

    /// Those of a day's runs that also count on another day.
    pub fn carried(self, runs: &Batch<Job>, day: Span) -> Result<Batch<Job>> {
        let leaves_day = |run: &JobView| {
            self.spans(run)
                .any(|span| !day.contains(span.start) || span.end > day.end)
        };
        let mask = runs.select(IDS_AND_TIMES)?.map(leaves_day);
        Batch::new(tables::keep_rows(runs.arrow(), mask)?)
    }

    fn has_constant_power(self, run: &JobView) -> bool {
        let has_reading =
            run.is_archived() || (self.has_counter && run.consumed_energy_j.is_some());
        let is_running = !run.is_final() && run.end_time.is_none() && run.start_time.is_some();
        is_running && !has_reading && run.cpu_used_s.is_none()
    }

    /// A run of another day, as `day` accounts for it.
    pub fn as_seen_in<'a>(self, run: &JobView<'a>, day: Span) -> JobView<'a> {
        let Some(part) = run
            .span()
            .map(|span| span.clip(day))
            .filter(|_| self.has_constant_power(run))
        else {
            return run.clone();
        };
        JobView {
            start_time: Some(Time(part.start)),
            elapsed_s: Some(part.seconds().max(0)),
            ..allocation_of(run)
        }
    }

    /// For each other day on which these carried runs count, a hash of all that the day sees of them.
    pub fn digests(
        self,
        carried: &Batch<Job>,
        start_day: Day,
        zone: &TimeZone,
    ) -> Result<BTreeMap<Day, u64>> {
        let mut lasting = JOBS.builder();
        for run in carried.views() {
            lasting.push(&if self.has_constant_power(&run) {
                allocation_of(&run)
            } else {
                run
            });
        }
        let hashes = tables::row_hashes(lasting.finish()?.arrow(), &[])?;

        let mut seen_by_day = BTreeMap::<Day, Vec<u8>>::new();
        for (run, hash) in carried.views().zip(hashes) {
            let last_day = run.span().map(|span| span.days(zone).1);
            for day in self
                .spans(&run)
                .flat_map(|span| span.each_day(zone))
                .filter(|&day| day != start_day)
            {
                let seen = seen_by_day.entry(day).or_default();
                seen.extend(hash.to_le_bytes());
                let end = run
                    .span()
                    .filter(|_| Some(day) == last_day)
                    .map_or(day.span(zone).end, |span| span.end);
                seen.extend(end.to_le_bytes());
                if Some(day) == last_day {
                    let outcome = (
                        run.is_final(),
                        run.share_of_cpus_used(),
                        run.share_of_gpus_used(),
                    );
                    seen.extend(text::fingerprint_of(&outcome).to_le_bytes());
                }
            }
        }
        Ok(seen_by_day
            .into_iter()
            .map(|(day, seen)| (day, text::fingerprint(seen)))
            .collect())
    }
}

/// The fields that do not change while a job runs.
fn allocation_of<'a>(run: &JobView<'a>) -> JobView<'a> {
    JobView {
        run_id: run.run_id,
        user_name: run.user_name,
        account: run.account,
        partition: run.partition,
        qos: run.qos,
        gpu_type: run.gpu_type,
        application: run.application,
        start_inferred: run.start_inferred,
        nodes: run.nodes,
        cpus: run.cpus,
        gpus: run.gpus,
        gpu_cards: run.gpu_cards,
        billing: run.billing,
        exclusive: run.exclusive,
        memory_bytes: run.memory_bytes,
        node_list: run.node_list,
        sources: run.sources,
        ..JobView::default()
    }
}
