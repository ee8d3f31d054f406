//! A record of sacct, squeue or `scontrol show job` as a sighting of a run.

use super::Reader;
use super::fields::{Field, Record};
use super::steps::Step;
use crate::sources::slurm::values::{self, JobId, MIB, Tres};
use crate::tables::{Job, QueueRow};
use crate::text::Text;
use crate::time::{DAY, Time};

/// No run lasts longer; a longer one is a fault, and would be spread over as many days.
const MOST_ELAPSED: i64 = 3 * 366 * DAY;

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
        let step = Step::read(name, record, &reader.zone)?;
        reader.summary.steps += 1;
        reader.steps.add(id.job, step);
        return Ok(());
    }
    let tres = record.parse(Field::Tres, values::tres)?;
    let mut job = sighting(reader, record, id, tres, Job::SACCT)?;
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
    let job = sighting(
        reader,
        record,
        id,
        record.parse(Field::Tres, values::tres)?,
        Job::SQUEUE,
    )?;
    let bracketed = record
        .get(Field::NodeListOrReason)
        .and_then(|cell| cell.strip_prefix('(')?.strip_suffix(')'));
    reader.rows.queue.push(QueueRow {
        time: reader.summary.time,
        cluster: job.cluster.clone(),
        slurm_id: Some(job.slurm_id.clone()).filter(|id| !id.is_empty()),
        job_id: job.job_id,
        tasks: id.tasks,
        name: job.name.clone(),
        user_name: job.user_name.clone(),
        account: job.account.clone(),
        state: job.state.clone(),
        reason: record.text(Field::Reason).or(bracketed.map(Text::from)),
        partition: job.partition.clone(),
        nodes: job.nodes,
        cpus: job.cpus,
        gpus: job.gpus,
        elapsed_s: job.elapsed_s,
        time_limit_s: job.time_limit_s,
        node_list: job.node_list.clone(),
        work_dir: job.work_dir.clone(),
        path: reader.path.clone(),
        stamp: 0,
    });
    if !job.slurm_id.is_empty() {
        reader.rows.jobs.push(job);
    }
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
    source: &'static str,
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
        sources: Text::const_new(source),
        path: reader.path.clone(),
        ..Job::default()
    };
    let says_allocation = record.has(Field::Tres) || record.has(Field::NodeList);
    let allocated =
        says_allocation.then_some(hosts.is_some() || (tres.is_some() && source == Job::SACCT));
    resources(&mut job, record, tres, hosts.map(|(_, count)| count as i64))?;
    times(&mut job, record, reader, allocated)?;
    Ok(job)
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
    let time = |field| {
        if record.raw(field) == "NONE" {
            Ok(None)
        } else {
            record.parse(field, |cell| values::time(cell, &reader.zone))
        }
    };
    let (submit, start, end) = (time(Field::Submit)?, time(Field::Start)?, time(Field::End)?);
    job.elapsed_s = elapsed(record, job.cpus)?;
    job.submit_time = submit.map(|[first, _]| first);
    // The end that squeue shows for a job that has not ended is a forecast, and so is the start of one that waits.
    let end = end.filter(|_| job.state.is_none() && job.sources == Job::SACCT || job.is_final());
    job.end_time = end.map(|[first, _]| first);
    let no_time = job
        .elapsed_s
        .map_or(start.is_none() || start == end, |seconds| seconds == 0);
    let without_resources = allocated
        .map_or(job.state() == "CANCELLED" || start.is_none(), |allocated| {
            !allocated
        });
    if job.state() == "PENDING"
        || (no_time && (without_resources || (record.has(Field::Start) && start.is_none())))
    {
        job.elapsed_s = job.elapsed_s.map(|_| 0);
        return Ok(());
    }
    job.start_inferred = start.is_none();
    (job.start_time, job.end_time) = match (start, end, job.elapsed_s) {
        (Some(starts), Some(ends), elapsed) => {
            // In the hour that repeats, the right readings are those that fit Elapsed.
            let pairs = [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(s, e)| (starts[s], ends[e]));
            let misfit = |(start, end): &(Time, Time)| {
                (end < start, (end.0 - start.0 - elapsed.unwrap_or(0)).abs())
            };
            pairs.into_iter().min_by_key(misfit).unzip()
        }
        (Some([first, second]), None, _) => (
            Some(if Some(first) < job.submit_time {
                second
            } else {
                first
            }),
            None,
        ),
        (None, Some([end, _]), Some(elapsed)) => (Some(Time(end.0 - elapsed)), Some(end)),
        _ => (job.submit_time, job.end_time),
    };
    let Some(span) = job
        .start_time
        .zip(job.end_time)
        .map(|(start, end)| end.0 - start.0)
    else {
        return Ok(());
    };
    if span > MOST_ELAPSED || (span < 0 && job.elapsed_s.is_none()) {
        return Err(
            "End lies before Start, or years after it; correct the row, or set `dump_timezone`"
                .into(),
        );
    }
    if span < job.elapsed_s.unwrap_or(0) {
        // A clock was changed, or the zone is wrong. Elapsed is to be trusted.
        job.end_time = job
            .start_time
            .map(|start| Time(start.0 + job.elapsed_s.unwrap_or(0)));
    }
    if job.elapsed_s.is_none() && !job.start_inferred && !record.has(Field::Elapsed) {
        job.elapsed_s = Some(span);
    }
    Ok(())
}
