//! The passes over one dump. Most need one; steps apart from their jobs, and unclear dates, need another.

use std::ops::ControlFlow;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::lines::Lines;
use super::reader::{Reader, Stop};
use super::steps::Steps;
use super::{detect, sacctmgr};
use crate::sources::slurm::values::DayOrder;
use crate::sources::slurm::{Kind, Options, Rows, Sink, Source, Summary};
use crate::tables::{Job, QueueRow, Reject};

/// Reads a dump of any kind, and hands its rows to `sink` in shares of bounded size.
///
/// A job comes a second time, complete, if its steps stand apart from it. Only an error of `sink` is an error:
/// what is wrong with the dump is in the summary's rejects.
pub fn read(source: &Source, options: &Options, sink: Sink) -> Result<Summary> {
    let mut first = Reader::new(source, options, sink, day_order);
    pass(&mut first)?;
    let Reader {
        mut summary, steps, ..
    } = first;
    if steps.is_empty() {
        return Ok(summary);
    }
    let mut second = Reader::new(source, options, sink, day_order);
    second.steps = steps.for_second_pass();
    pass(&mut second)?;
    for id in second.steps.ids() {
        summary.warnings.add(
            "steps without a job row were counted and left out",
            format_args!("{id} in {}", source.name()),
        );
    }
    Ok(summary)
}

pub struct Dump {
    pub rows: Rows,
    pub summary: Summary,
}

/// Reads a whole dump into memory.
pub fn read_all(source: &Source, options: &Options) -> Result<Dump> {
    let mut all = Rows::default();
    let summary = read(source, options, &mut |rows| {
        all.absorb(rows);
        Ok(ControlFlow::Continue(()))
    })?;
    for job in std::mem::take(&mut all.queued) {
        all.queue.push(QueueRow::of(&job));
        if !job.slurm_id.is_empty() {
            all.jobs.push(job);
        }
    }
    keep_last_of_each_run(&mut all.jobs);
    Ok(Dump { rows: all, summary })
}

fn keep_last_of_each_run(jobs: &mut Vec<Job>) {
    let mut seen = FxHashSet::default();
    jobs.reverse();
    jobs.retain(|job| {
        seen.insert((
            job.cluster.clone(),
            job.slurm_id.clone(),
            job.key_time(),
            job.elapsed_s,
            job.state.clone(),
        ))
    });
    jobs.reverse();
}

fn day_order(source: &Source, options: &Options) -> Option<DayOrder> {
    let mut discard = |_| Ok(ControlFlow::Continue(()));
    let mut reader = Reader::new(source, options, &mut discard, |_, _| None);
    pass(&mut reader).ok()?;
    reader.day_orders.found()
}

/// Fails only if the sink does.
fn pass(reader: &mut Reader) -> Result<()> {
    reader.date_by_path();
    let outcome = match read_lines(reader) {
        Ok(()) => finish(reader),
        Err(Stop::Refused(reason)) => finish_early(reader, reason),
        Err(Stop::Interrupted(reason)) => {
            reader.summary.is_interrupted = true;
            finish_early(reader, reason)
        }
        Err(stop) => Err(stop),
    };
    if let Err(Stop::Sink(result)) = outcome {
        reader.steps = Steps::default();
        return result;
    }
    Ok(())
}

fn read_lines(reader: &mut Reader) -> Result<(), Stop> {
    let mut lines = Lines::open(reader.source)?;
    detect::read(reader, &mut lines)?;
    reader.summary.sha256 = Some(lines.sha256());
    Ok(())
}

fn finish_early(reader: &mut Reader, reason: String) -> Result<(), Stop> {
    reader.summary.rejects.push(Reject {
        path: reader.path.clone(),
        line: None,
        reason: reason.into(),
    });
    finish(reader)
}

fn finish(reader: &mut Reader) -> Result<(), Stop> {
    let summary = &mut reader.summary;
    summary.cluster.clone_from(&reader.cluster);
    let is_complete = !reader.has_slurm_error && summary.rejects.is_empty();
    summary.is_whole_queue = summary.kind == Kind::Squeue && reader.mark.is_some() && is_complete;
    reader.steps.close(&mut reader.rows.jobs);
    sacctmgr::finish(reader);
    reader.hand_over()
}
