//! A record of sacct, squeue or `scontrol show job` as a sighting of a run.

use super::Reader;
use super::fields::{Field, Record};
use super::steps::Step;
use crate::sources::slurm::values::{self, JobId, MIB, Tres};
use crate::tables::{Job, RunTimes, Source};
use crate::text::Text;
use crate::time::DAY;

/// No run lasts longer; a longer one is a fault, and would be spread over as many days.
const MOST_ELAPSED: i64 = 3 * 366 * DAY;

/// More nodes than any cluster has. Each one that a job lists gets a row for every day.
const MOST_JOB_HOSTS: i64 = 200_000;
/// Up to this many, hosts beyond a job's CPUs do no harm.
const HARMLESS_HOSTS: i64 = 1_000;

fn identify<'a>(record: &Record<'a>) -> Result<JobId<'a>, String> {
    let printed = record.parse(Field::JobId, values::job_id)?;
    let raw = record.parse(Field::JobIdRaw, values::job_id)?;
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

pub fn accounted(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let id = identify(record)?;
    if let Some(name) = id.step {
        let step = Step::read(name, record, reader)?;
        reader.summary.steps += 1;
        reader.steps.add(id.job, step);
        return Ok(());
    }
    let tres = record.parse(Field::Tres, values::tres)?;
    let mut job = sighting(reader, record, id, tres, Source::Sacct)?;
    if (job.is_final() || job.state.is_none()) && record.raw(Field::TotalCpu) != "INVALID" {
        job.cpu_used_s = record.parse(Field::TotalCpu, values::duration)?;
    }
    job.consumed_energy_j = energy(record)?;
    reader.steps.open(job, &mut reader.rows.jobs);
    Ok(())
}

pub fn energy(record: &Record) -> Result<Option<i64>, String> {
    let field = if record.has(Field::EnergyRaw) {
        Field::EnergyRaw
    } else {
        Field::Energy
    };
    // A counter that ran backwards, with or without wrapping round, is as unknown as one that reads 0.
    let is_broken = |cell: &str| cell.starts_with('-') || cell.starts_with("1844");
    let joules = record.parse(field, |cell| {
        values::energy(cell).or(is_broken(cell).then_some(0))
    })?;
    Ok(joules.filter(|&joules| joules > 0))
}

pub fn queued(reader: &mut Reader, record: &Record) -> Result<(), String> {
    let nameless = JobId {
        job: "",
        number: 0,
        raw: None,
        tasks: Some(1),
        step: None,
    };
    let id = if record.has(Field::JobId) {
        identify(record)?
    } else {
        nameless
    };
    if id.step.is_some() {
        reader.summary.steps += 1;
        return Ok(());
    }
    let composed = composed_id(record, id);
    let id = composed
        .as_deref()
        .and_then(values::job_id)
        .map_or(id, |full| JobId {
            raw: id.raw,
            ..full
        });
    let mut job = sighting(
        reader,
        record,
        id,
        record.parse(Field::Tres, values::tres)?,
        Source::Squeue,
    )?;
    let bracketed = record
        .get(Field::NodeListOrReason)
        .and_then(|cell| cell.strip_prefix('(')?.strip_suffix(')'));
    job.snapshot_time = Some(reader.summary.time);
    job.written_snapshot = reader.summary.written_time;
    job.queue_reason = record.text(Field::Reason).or(bracketed.map(Text::from));
    job.queue_tasks = id.tasks;
    reader.rows.queued.push(job);
    Ok(())
}

/// The printed id, where a record gives its parts beside the raw one.
fn composed_id(record: &Record, id: JobId) -> Option<String> {
    let number = |field| record.get(field).filter(|cell| !values::is_no_value(cell));
    if id.job.contains(['_', '+']) {
        None
    } else if let (Some(array), Some(task)) =
        (number(Field::ArrayJobId), number(Field::ArrayTaskId))
    {
        Some(if task.bytes().all(|byte| byte.is_ascii_digit()) {
            format!("{array}_{task}")
        } else {
            format!("{array}_[{task}]")
        })
    } else {
        Some(format!(
            "{}+{}",
            number(Field::HetJobId).filter(|&het| het != "0")?,
            number(Field::HetJobOffset)?
        ))
    }
}

fn sighting(
    reader: &Reader,
    record: &Record,
    id: JobId,
    tres: Option<Tres>,
    source: Source,
) -> Result<Job, String> {
    let place = if record.has(Field::NodeList) {
        Field::NodeList
    } else {
        Field::NodeListOrReason
    };
    let hosts = if record.raw(place).starts_with('(') {
        None
    } else {
        record.hosts(place)?
    };
    let mut job = Job {
        cluster: reader.cluster_of(record),
        job_id: id.raw,
        slurm_id: id.job.into(),
        name: record.text(Field::Name),
        user_name: record.text(Field::User),
        account: record.text(Field::Account),
        partition: record.text(Field::Partition),
        qos: record.text(Field::Qos),
        state: record.parse(Field::State, values::job_state)?,
        time_limit_s: time_limit(record)?,
        node_list: hosts.map(|(list, _)| list.into()),
        work_dir: record.text(Field::WorkDir),
        sources: Text::const_new(source.name()),
        form: Some(record.columns.form),
        path: reader.path.clone(),
        ..Job::default()
    };
    let says_allocation = record.has(Field::Tres) || record.has(Field::NodeList);
    let allocated =
        says_allocation.then_some(hosts.is_some() || (tres.is_some() && source == Source::Sacct));
    let host_count = hosts.map(|(_, count)| count as i64);
    resources(&mut job, record, tres, host_count)?;
    check_host_count(host_count.unwrap_or(0), job.cpus)?;
    times(&mut job, record, reader, allocated)?;
    Ok(job)
}

fn check_host_count(hosts: i64, cpus: Option<i64>) -> Result<(), String> {
    let why = match cpus {
        _ if hosts > MOST_JOB_HOSTS => format!("and the limit for one job is {MOST_JOB_HOSTS}"),
        Some(cpus) if hosts > cpus.max(HARMLESS_HOSTS) => {
            format!("and the job has only {cpus} CPUs")
        }
        _ => return Ok(()),
    };
    Err(format!(
        "NodeList names {hosts} hosts, {why}; correct the row"
    ))
}

fn time_limit(record: &Record) -> Result<Option<i64>, String> {
    let raw = record.has(Field::TimeLimitRaw);
    let limit = record.parse(
        if raw {
            Field::TimeLimitRaw
        } else {
            Field::TimeLimit
        },
        |cell| match cell {
            _ if values::is_no_limit(cell) => Some(None),
            _ if raw => values::limit(cell).map(Some),
            _ => values::duration(cell).map(|seconds| Some(seconds as i64)),
        },
    )?;
    Ok(limit.flatten())
}

fn resources(
    job: &mut Job,
    record: &Record,
    tres: Option<Tres>,
    hosts: Option<i64>,
) -> Result<(), String> {
    // A job that waits may ask for a range, as in `2-4`.
    let count = |field| {
        record.parse(field, |cell| {
            values::count(cell).or_else(|| values::count(cell.split_once('-')?.0))
        })
    };
    let tres = match tres {
        None => record.parse(Field::RequestedTres, values::tres)?,
        allocated => allocated,
    };
    let listed = |pick: fn(&Tres) -> Option<i64>| tres.as_ref().and_then(pick);
    job.nodes = listed(|tres| tres.nodes).or(count(Field::Nodes)?).or(hosts);
    job.cpus = count(Field::Cpus)?
        .filter(|&cpus| cpus > 0)
        .or(listed(|tres| tres.cpus));
    if job.cpus.is_none() {
        job.cpus = count(Field::RequestedCpus)?;
    }
    job.gpu_cards = tres.as_ref().and_then(|tres| tres.gpu_cards);
    job.gpus = listed(|tres| Some(tres.gpus));
    if job.gpus.is_none() {
        // N/A in `%b` proves nothing: a job that asked with `--gpus` shows it too.
        let on_each = record
            .parse(Field::TresPerNode, values::gpu_count)?
            .map(|gpus| gpus * job.nodes.unwrap_or(1));
        let both_shown = record.has(Field::TresPerJob) && !record.raw(Field::TresPerJob).is_empty();
        job.gpus = record
            .parse(Field::TresPerJob, values::gpu_count)?
            .or(on_each)
            .or(both_shown.then_some(0));
    }
    let requested = record.parse(Field::RequestedMemory, |cell| {
        let (size, times) = values::requested_memory(cell, job.cpus, job.nodes);
        Some((
            values::size(size, MIB)?,
            values::decimal_gb(size, 2)?,
            times,
        ))
    })?;
    let requested = requested
        .and_then(|(bytes, gb, times)| Some((bytes.checked_mul(times?)?, gb * times? as f64)));
    job.requested_decimal_gb = requested.map(|(_, gb)| gb);
    job.memory_bytes = listed(|tres| tres.memory_bytes)
        .or(requested.map(|(bytes, _)| bytes))
        .filter(|&bytes| bytes > 0);
    Ok(())
}

fn elapsed(record: &Record, cpus: Option<i64>) -> Result<Option<i64>, String> {
    let seconds = |cell: &str| cell.parse::<i64>().ok().filter(|&seconds| seconds >= 0);
    let clock = |cell: &str| values::duration(cell).map(|seconds| seconds as i64);
    let plausible = |seconds: &i64| *seconds <= MOST_ELAPSED;
    if record.has(Field::ElapsedRaw) {
        record.parse(Field::ElapsedRaw, |cell| seconds(cell).filter(plausible))
    } else if record.has(Field::Elapsed) && record.raw(Field::Elapsed) != "INVALID" {
        record.parse(Field::Elapsed, |cell| clock(cell).filter(plausible))
    } else {
        let held = record
            .parse(Field::CpuTimeRaw, seconds)?
            .or(record.parse(Field::CpuTime, clock)?);
        Ok(held
            .and_then(|held| held.checked_div(cpus?))
            .filter(plausible))
    }
}

/// `allocated` says whether the job has resources, if the record shows that.
fn times(
    job: &mut Job,
    record: &Record,
    reader: &Reader,
    allocated: Option<bool>,
) -> Result<(), String> {
    let time = |field| match record.raw(field) {
        "NONE" => Ok(None),
        _ => record.parse(field, |cell| reader.time(cell)),
    };
    let submit = time(Field::Submit)?;
    let start = time(Field::Start)?;
    // The end that squeue shows for a job that has not ended is a forecast.
    let has_ended = job.is_final() || (job.state.is_none() && job.is_only_from(Source::Sacct));
    let end = time(Field::End)?.filter(|_| has_ended);
    let elapsed = elapsed(record, job.cpus)?;

    let took_no_time = elapsed.map_or(start.is_none() || start == end, |seconds| seconds == 0);
    let got_nothing = match allocated {
        Some(allocated) => !allocated,
        None => job.state() == "CANCELLED" || start.is_none(),
    };
    let lacks_start = record.has(Field::Start) && start.is_none();
    let never_started = job.state() == "PENDING" || (took_no_time && (got_nothing || lacks_start));

    job.elapsed_s = if never_started {
        elapsed.map(|_| 0)
    } else {
        elapsed
    };
    job.elapsed_inferred =
        !never_started && elapsed.is_none() && start.is_some() && !record.has(Field::Elapsed);
    let times = RunTimes {
        submit,
        start,
        end,
        has_started: !never_started,
    };
    times.apply(job, &reader.options.zone);

    let span = job
        .start_time
        .zip(job.end_time)
        .map(|(start, end)| end.0 - start.0);
    if span.is_some_and(|seconds| !(0..=MOST_ELAPSED).contains(&seconds)) {
        let reason =
            "End lies before Start, or years after it; correct the row, or set `dump_timezone`";
        return Err(reason.into());
    }
    Ok(())
}
