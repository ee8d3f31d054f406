//! A record of sacct, squeue or `scontrol show job` as a sighting of a run.

use super::fields::Field;
use super::reader::Reader;
use super::record::Record;
use super::resources::energy;
use super::steps::Step;
use super::{jobstats, resources, run_times};
use crate::sources::slurm::values::{self, JobId};
use crate::tables::{Job, Source};
use crate::text::Text;

/// For node_usage.awk's format, which has no ids.
const NAMELESS: JobId = JobId {
    job: "",
    number: 0,
    raw: None,
    tasks: Some(1),
    step: None,
};

pub fn accounted(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let id = identify(record)?;
    if let Some(name) = step_name(reader, record, id) {
        let start = reader.instant(record, Field::Start);
        let step = Step::read(name, record, start, reader.mark.as_ref());
        reader.summary.steps += 1;
        reader.steps.add(id.job, step);
        return Ok(());
    }
    let mut job = sighting(reader, record, id, Source::Sacct)?;
    if job.is_final() || job.state.is_none() {
        job.cpu_used_s = cpu_used(record);
    }
    job.consumed_energy_j = energy(record);
    jobstats::add_gpu_use(&mut job, record);
    reader.note_window(&mut job, record);
    reader.steps.open(job, &mut reader.rows.jobs);
    Ok(())
}

pub fn queued(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let id = if record.has(Field::JobId) {
        identify(record)?
    } else {
        NAMELESS
    };
    if id.step.is_some() {
        reader.summary.steps += 1;
        return Ok(());
    }
    let mut job = sighting(reader, record, id, Source::Squeue)?;
    let bracketed = record
        .get(Field::NodeListOrReason)
        .and_then(|cell| cell.strip_prefix('(')?.strip_suffix(')'));
    job.queue_reason = job.reason.clone().or(bracketed.map(Text::from));
    job.reason = job.queue_reason.clone().filter(|reason| reason != "None");
    job.queue_tasks = values::job_id(&job.slurm_id).unwrap_or(id).tasks;
    job.snapshot_time = Some(reader.summary.time);
    job.written_snapshot = reader.summary.written_time;
    reader.rows.queued.push(job);
    Ok(())
}

fn sighting(reader: &Reader, record: &Record, id: JobId, source: Source) -> Result<Job, String> {
    let mut job = Job {
        cluster: reader.cluster_of(record),
        job_id: id.raw,
        slurm_id: printed_id(record, id),
        name: record.text(Field::Name),
        user_name: record.text(Field::User),
        group_name: record.text(Field::Group),
        account: record.text(Field::Account),
        partition: record.text(Field::Partition),
        qos: record.text(Field::Qos),
        reservation: record.text(Field::Reservation),
        constraints: record.text(Field::Constraints),
        wckey: record.text(Field::WcKey).filter(|key| key != "*"),
        comment: record.text(Field::Comment),
        work_dir: record.text(Field::WorkDir),
        state: record.essential(Field::State, values::job_state)?,
        reason: record.text(Field::Reason),
        failed_node: record.text(Field::FailedNode),
        restarts: record.optional(Field::Restarts, values::count),
        sources: Text::const_new(source.name()),
        form: Some(record.columns.form),
        path: reader.path.clone(),
        ..Job::default()
    };
    let allocation = resources::add(&mut job, record)?;
    run_times::add(&mut job, record, reader, allocation)?;
    if job.is_final() || job.state.is_none() {
        add_exit_codes(&mut job, record);
    }
    Ok(job)
}

fn identify<'a>(record: &Record<'a>) -> Result<JobId<'a>, String> {
    let printed = record.essential(Field::JobId, values::job_id)?;
    let raw = record.essential(Field::JobIdRaw, values::job_id)?;
    match (printed, raw) {
        // squeue heads both ids alike, so the plain one of the two is the raw one.
        (Some(plain), Some(other)) if other.job.contains(['_', '+']) => Ok(JobId {
            raw: plain.raw,
            ..other
        }),
        (Some(printed), Some(raw)) => Ok(JobId {
            raw: raw.raw,
            ..printed
        }),
        (Some(only), None) | (None, Some(only)) => Ok(only),
        (None, None) => Err("the row has no job id; dump it again with `sledger collect`".into()),
    }
}

/// The id as Slurm prints it. Some records give only its parts, beside the raw number.
fn printed_id(record: &Record, id: JobId) -> Text {
    match id_from_parts(record) {
        Some(whole) if !id.job.contains(['_', '+']) && values::job_id(&whole).is_some() => {
            whole.into()
        }
        _ => id.job.into(),
    }
}

fn id_from_parts(record: &Record) -> Option<String> {
    let array = record.value(Field::ArrayJobId);
    if let Some((array, task)) = array.zip(record.value(Field::ArrayTaskId)) {
        let is_one_task = task.bytes().all(|byte| byte.is_ascii_digit());
        return Some(if is_one_task {
            format!("{array}_{task}")
        } else {
            format!("{array}_[{task}]")
        });
    }
    let het_job = record.value(Field::HetJobId).filter(|&id| id != "0")?;
    Some(format!("{het_job}+{}", record.value(Field::HetJobOffset)?))
}

/// The step that a row is, if it is one.
///
/// Where ids were taken for numbers, the step `123.0` has become `123`, or the job `123` has become `123.0`.
fn step_name<'a>(reader: &Reader, record: &Record, id: JobId<'a>) -> Option<&'a str> {
    let job_above = reader.steps.open_job().filter(|job| job.slurm_id == id.job);
    match (id.step, job_above) {
        (Some("0"), None) if record.get(Field::User).is_some() => None,
        (Some(step), _) => Some(step),
        (None, Some(job)) => is_step_of(job, reader, record).then_some("0"),
        (None, None) => is_step_apart(reader, record).then_some("0"),
    }
}

/// Whether a row with the id of the job above it is a step, and not another attempt.
fn is_step_of(job: &Job, reader: &Reader, record: &Record) -> bool {
    if job.user_name.is_some() {
        return record.get(Field::User).is_none();
    }
    if job.partition.is_some() {
        return record.get(Field::Partition).is_none();
    }
    if job.time_limit_s.is_some() {
        return record
            .get(Field::TimeLimit)
            .or(record.get(Field::TimeLimitRaw))
            .is_none();
    }
    let start = reader.instant(record, Field::Start);
    let starts_within = start
        .zip(job.span())
        .is_some_and(|(start, span)| span.contains(start.0));
    starts_within && record.text(Field::Name) != job.name
}

/// In a sheet that was sorted, a step stands anywhere. Unlike the jobs, it has neither user nor partition.
fn is_step_apart(reader: &Reader, record: &Record) -> bool {
    let has_both = |job: &Job| job.user_name.is_some() && job.partition.is_some();
    let has_neither = record.get(Field::User).is_none() && record.get(Field::Partition).is_none();
    let has_columns = record.has(Field::User) && record.has(Field::Partition);
    has_neither
        && has_columns
        && reader.is_from_spreadsheet
        && reader.steps.open_job().is_some_and(has_both)
}

fn add_exit_codes(job: &mut Job, record: &Record) {
    let status = record.optional(Field::ExitCode, values::exit_status);
    job.exit_code = status.map(|status| status.code);
    job.exit_signal = status.map(|status| status.signal);
    let of_steps = record.optional(Field::DerivedExitCode, values::exit_status);
    job.derived_exit_code = of_steps.map(|status| status.code);
}

/// `sacct -X`, and a site that gathers no use, print zero.
fn cpu_used(record: &Record) -> Option<f64> {
    if record.raw(Field::TotalCpu) == "INVALID" {
        return None;
    }
    record
        .optional(Field::TotalCpu, values::duration)
        .filter(|&seconds| seconds > 0.0)
}
