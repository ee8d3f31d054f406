//! Draws the jobs that users submit.

use fastrand::Rng;

use super::centre::*;
use super::job::Job;
use crate::time::{HOUR, Span};

/// The share of each partition that its jobs ask for.
const LOAD: f64 = 0.74;
/// In nodes on an exclusive partition, and in slots on any other.
const SIZES: [usize; 6] = [1, 1, 1, 2, 2, 4];
const MEAN_SIZE: f64 = 11.0 / 6.0;

/// Has the habit of running serial code on whole nodes.
const SERIAL_USER: usize = 4;
/// In a smaller centre, its victims would be much of the work.
const LEAST_JOBS_FOR_A_SICK_NODE: usize = 1000;

/// A job that is not yet placed.
pub struct Wish {
    pub job: Job,
    pub nodes: usize,
    /// On each node.
    pub slots: usize,
}

struct Outcome {
    state: &'static str,
    seconds: i64,
    limit_min: i64,
}

/// In order of submission.
pub fn wishes(rng: &mut Rng, shape: &Shape, span: Span) -> Vec<Wish> {
    // Demand grows a little over the months.
    let submit_time =
        |at: f64| span.start + (span.seconds() as f64 * (at + 0.12 * at * (1.0 - at))) as i64;
    let mut submits: Vec<i64> = (0..shape.jobs).map(|_| submit_time(rng.f64())).collect();
    submits.sort_unstable();
    let seconds_between = span.seconds() as f64 / shape.jobs as f64;
    let mut wishes: Vec<Wish> = submits
        .into_iter()
        .map(|submit| wish(rng, submit, seconds_between))
        .collect();
    if wishes.len() >= LEAST_JOBS_FOR_A_SICK_NODE {
        add_black_hole(&mut wishes, span.end - 15 * HOUR);
    }
    wishes
}

/// Makes a job of each user fail within seconds, one after another. Each finds the node of the one before free.
fn add_black_hole(wishes: &mut [Wish], time: i64) {
    let every = wishes.len() / USERS.len();
    for ((wish, user), number) in wishes.iter_mut().step_by(every).zip(USERS).zip(0..) {
        let submit = time + 20 * number;
        wish.nodes = 1;
        wish.slots = SLOTS;
        let job = &mut wish.job;
        job.partition = &PARTITIONS[0];
        job.user = user;
        job.submit = submit;
        job.span = Span::new(submit, submit + 4 + number);
        job.state = "FAILED";
        job.flaw = Flaw::None;
    }
    wishes.sort_by_key(|wish| wish.job.submit);
}

fn wish(rng: &mut Rng, submit: i64, seconds_between: f64) -> Wish {
    let partition = partition(rng);
    let size = SIZES[rng.usize(..SIZES.len())];
    let nodes = if partition.exclusive { size } else { 1 };
    let slots = if partition.exclusive { SLOTS } else { size };
    let user = rng.usize(..USERS.len()).min(rng.usize(..USERS.len() + 4));
    let flaw = flaw(rng, user, partition, nodes);
    let Outcome {
        state,
        seconds,
        limit_min,
    } = outcome(rng, flaw, mean_seconds(partition, seconds_between));
    let memory_share = memory_share(rng, flaw);
    let job = Job {
        id: 0,
        partition,
        user: USERS[user],
        submit,
        span: Span::new(submit, submit + seconds),
        limit_min: limit_min.min(72 * 60).max(seconds / 60),
        state,
        nodes: Vec::new(),
        slots: Vec::new(),
        flaw,
        effort: 0.84 + 0.15 * rng.f64(),
        memory_share,
    };
    Wish { job, nodes, slots }
}

fn partition(rng: &mut Rng) -> &'static Partition {
    let [first, second, third] = &PARTITIONS;
    let pick = rng.f64();
    if pick <= first.weight {
        first
    } else if pick <= 1.0 - third.weight {
        second
    } else {
        third
    }
}

/// The run time at which the partition's jobs fill it to [`LOAD`].
fn mean_seconds(partition: &Partition, seconds_between: f64) -> f64 {
    let places = partition.nodes * if partition.exclusive { 1 } else { SLOTS };
    let seconds = LOAD * places as f64 * seconds_between / partition.weight / MEAN_SIZE;
    seconds.min(20.0 * HOUR as f64)
}

fn flaw(rng: &mut Rng, user: usize, partition: &Partition, nodes: usize) -> Flaw {
    // Some people are more prone to a mistake than others.
    let chance = if user % 5 == 2 { 0.4 } else { 0.09 };
    let pick = rng.f64();
    if user == SERIAL_USER && !partition.has_gpus && pick > 0.4 {
        return Flaw::IdleCpu;
    }
    if pick >= chance {
        return Flaw::None;
    }
    match rng.usize(..5) {
        0..=2 if partition.has_gpus => Flaw::IdleGpu,
        0 | 1 if nodes > 1 => Flaw::IdleNodes,
        2 if partition.exclusive => Flaw::Oversubscribed,
        3 if partition.exclusive => Flaw::MemoryLeak,
        4 => Flaw::Hang,
        _ if partition.has_gpus => Flaw::IdleGpu,
        _ => Flaw::IdleCpu,
    }
}

fn outcome(rng: &mut Rng, flaw: Flaw, mean_seconds: f64) -> Outcome {
    let length = 0.1 + 3.0 * rng.f64() * rng.f64() + 0.3 * rng.f64();
    let mut seconds = ((mean_seconds * length) as i64).max(5);
    let padding = if rng.f64() < 0.08 {
        6.0
    } else {
        1.2 + rng.f64()
    };
    let limit_hours = (seconds as f64 * padding / HOUR as f64) as i64 + 1;
    let mut limit_min = limit_hours * 60;
    let state = match (flaw, rng.usize(..100)) {
        (Flaw::Hang, _) | (_, 0..2) => "TIMEOUT",
        (Flaw::MemoryLeak, ..50) => "OUT_OF_MEMORY",
        (_, 2..8) => "FAILED",
        (_, 8..11) => "CANCELLED",
        (_, 11) => "NODE_FAIL",
        _ => "COMPLETED",
    };
    if state == "TIMEOUT" {
        limit_min = seconds / 60 + 1;
        seconds = limit_min * 60;
    } else if state == "FAILED" && rng.bool() {
        seconds = seconds.min(rng.i64(5..200));
    }
    Outcome {
        state,
        seconds,
        limit_min,
    }
}

fn memory_share(rng: &mut Rng, flaw: Flaw) -> f64 {
    if flaw == Flaw::MemoryLeak {
        0.97
    } else if rng.f64() < 0.1 {
        0.06
    } else {
        0.3 + 0.5 * rng.f64()
    }
}
