//! Draws the jobs, and places them on the nodes first come, first served.

use anyhow::Result;
use fastrand::Rng;
use jiff::tz::TimeZone;

use super::Shape;
use super::centre::*;
use crate::time::{Day, HOUR, Span};

/// The first day after the simulated time: 1 December 2026.
const END: Day = Day(20788);
/// The share of each partition that its jobs ask for.
const LOAD: f64 = 0.74;

pub struct Job {
    pub id: usize,
    pub partition: &'static Partition,
    pub user: (&'static str, &'static str, &'static str),
    pub submit: i64,
    /// It may begin or end after the simulated time.
    pub span: Span,
    pub limit_min: i64,
    pub state: &'static str,
    pub nodes: Vec<usize>,
    /// Those held on each of its nodes.
    pub slots: Vec<usize>,
    pub flaw: Flaw,
    /// How hard it works when it does, and the share of its memory that it uses.
    pub effort: f64,
    pub memory_share: f64,
}

pub struct Schedule {
    pub zone: TimeZone,
    pub first: Day,
    pub last: Day,
    pub span: Span,
    pub jobs: Vec<Job>,
    /// For each partition, node and slot, its jobs in order of time.
    by_slot: Vec<Vec<[Vec<usize>; SLOTS]>>,
}

impl Job {
    pub fn cpus(&self) -> usize {
        self.nodes.len() * self.slots.len() * SLOT_CORES
    }

    pub fn gpus(&self) -> usize {
        if self.partition.has_gpus {
            self.slots.len()
        } else {
            0
        }
    }

    pub fn memory_gib(&self) -> usize {
        self.cpus() * MEMORY_GIB / CORES
    }

    /// The use of its CPUs and of its GPUs on one of its nodes, at a point of the run from 0 to 1.
    pub fn activity(&self, node: usize, progress: f64) -> (f64, f64) {
        let (cpu, gpu) = if self.partition.has_gpus {
            (0.75 * self.effort, self.effort)
        } else {
            (self.effort, 0.0)
        };
        match self.flaw {
            Flaw::IdleCpu => (0.03, 0.0),
            Flaw::IdleGpu => (self.effort, 0.0),
            Flaw::IdleNodes if node != self.nodes[0] => (0.002, 0.0),
            Flaw::Hang if progress >= 0.5 => (0.002, 0.0),
            Flaw::Oversubscribed => (1.0, gpu),
            _ => (cpu, gpu),
        }
    }

    /// The seconds of `during` in each half of the run, with the activity in that half.
    pub fn halves(&self, node: usize, during: Span) -> [(f64, (f64, f64)); 2] {
        let middle = self.span.start + self.span.seconds() / 2;
        [
            (Span::new(self.span.start, middle), 0.0),
            (Span::new(middle, self.span.end), 0.5),
        ]
        .map(|(half, at)| (half.overlap(during) as f64, self.activity(node, at)))
    }

    /// The load that it puts on one of its nodes.
    pub fn load(&self, node: usize, time: i64) -> f64 {
        let (cpu, _) = self.activity(
            node,
            (time - self.span.start) as f64 / self.span.seconds() as f64,
        );
        cpu * (self.slots.len() * SLOT_CORES) as f64
            * if self.flaw == Flaw::Oversubscribed {
                4.0
            } else {
                1.0
            }
    }
}

fn index_of(partition: &Partition) -> usize {
    PARTITIONS
        .iter()
        .position(|other| other.name == partition.name)
        .unwrap_or(0)
}

impl Schedule {
    pub fn draw(shape: &Shape) -> Result<Self> {
        let (zone, mut rng, first) = (
            TimeZone::get(ZONE)?,
            Rng::with_seed(shape.seed),
            END.plus(-shape.days),
        );
        let span = Span::new(first.start(&zone), END.start(&zone));
        let by_slot = PARTITIONS
            .iter()
            .map(|partition| vec![Default::default(); partition.nodes])
            .collect();
        let mut schedule = Self {
            zone,
            first,
            last: END.plus(-1),
            span,
            jobs: Vec::with_capacity(shape.jobs),
            by_slot,
        };
        // Demand grows a little over the months.
        let mut submits: Vec<i64> = (0..shape.jobs)
            .map(|_| rng.f64())
            .map(|at| span.start + (span.seconds() as f64 * (at + 0.12 * at * (1.0 - at))) as i64)
            .collect();
        submits.sort_unstable();
        for submit in submits {
            let (job, nodes, slots) =
                draw_job(&mut rng, submit, span.seconds() as f64 / shape.jobs as f64);
            schedule.place(
                Job {
                    id: 10_001 + schedule.jobs.len(),
                    ..job
                },
                nodes,
                slots,
            );
        }
        Ok(schedule)
    }

    pub fn outage(&self, partition: &Partition, node: usize) -> Option<(Span, &'static str)> {
        let &(.., before_end, days, reason) = OUTAGES
            .iter()
            .find(|outage| (outage.0, outage.1) == (index_of(partition), node))?;
        Some((
            Span::new(
                END.plus(-before_end).start(&self.zone),
                END.plus(days - before_end).start(&self.zone),
            ),
            reason,
        ))
    }

    fn place(&mut self, mut job: Job, nodes: usize, slots: usize) {
        let (all, seconds) = (&self.by_slot[index_of(job.partition)], job.span.seconds());
        let free_from = |jobs: &Vec<usize>| {
            jobs.last()
                .map_or(job.submit, |&last| self.jobs[last].span.end.max(job.submit))
                + 2
        };
        let repairs = (0..all.len())
            .filter_map(|node| Some(self.outage(job.partition, node)?.0.end.max(job.submit)));
        let mut starts: Vec<i64> = all.iter().flatten().map(free_from).chain(repairs).collect();
        starts.sort_unstable();
        for start in starts {
            let span = Span::new(start, start + seconds);
            let free =
                |node: usize| (0..SLOTS).filter(move |&slot| free_from(&all[node][slot]) <= start);
            let fits = |&node: &usize| {
                free(node).count() >= slots
                    && self
                        .outage(job.partition, node)
                        .is_none_or(|(down, _)| down.overlap(span) == 0)
            };
            job.nodes = (0..all.len()).filter(fits).take(nodes).collect();
            if job.nodes.len() == nodes {
                (job.span, job.slots) = (span, free(job.nodes[0]).take(slots).collect());
                break;
            }
        }
        for (&node, &slot) in job
            .nodes
            .iter()
            .flat_map(|node| job.slots.iter().map(move |slot| (node, slot)))
        {
            self.by_slot[index_of(job.partition)][node][slot].push(self.jobs.len());
        }
        self.jobs.push(job);
    }

    /// The job in each slot of a node during some time. One that holds several slots comes once for each.
    pub fn on_node(
        &self,
        partition: &Partition,
        node: usize,
        during: Span,
    ) -> impl Iterator<Item = &Job> {
        self.by_slot[index_of(partition)][node]
            .iter()
            .flat_map(move |jobs| {
                let first = jobs.partition_point(|&job| self.jobs[job].span.end <= during.start);
                jobs[first..]
                    .iter()
                    .map(|&job| &self.jobs[job])
                    .take_while(move |job| job.span.start < during.end)
            })
    }

    /// What a node really drew.
    pub fn joules(&self, partition: &Partition, node: usize, during: Span) -> f64 {
        let weight = |(cpu, gpu): (f64, f64)| {
            if partition.has_gpus {
                0.2 * cpu + 0.8 * gpu
            } else {
                cpu
            }
        };
        let busy: f64 = self
            .on_node(partition, node, during)
            .flat_map(|job| job.halves(node, during))
            .map(|(seconds, activity)| seconds * weight(activity))
            .sum();
        during.seconds() as f64 * partition.idle_watts
            + busy / SLOTS as f64 * (partition.busy_watts - partition.idle_watts)
    }
}

/// A job that is not yet placed, with the nodes that it asks for and the slots on each.
fn draw_job(rng: &mut Rng, submit: i64, seconds_between: f64) -> (Job, usize, usize) {
    let pick = rng.f64();
    let partition = &PARTITIONS
        [usize::from(pick > PARTITIONS[0].weight) + usize::from(pick > 1.0 - PARTITIONS[2].weight)];
    let size = [1, 1, 1, 2, 2, 4][rng.usize(..6)];
    let (nodes, slots) = if partition.exclusive {
        (size, SLOTS)
    } else {
        (1, size)
    };
    let mean = LOAD
        * (partition.nodes * if partition.exclusive { 1 } else { SLOTS }) as f64
        * seconds_between
        / partition.weight
        / (11.0 / 6.0);
    let who = rng.usize(..USERS.len()).min(rng.usize(..USERS.len() + 4));
    // Some people are more prone to a mistake than others.
    let flaw = match (rng.f64() < if who % 5 == 2 { 0.4 } else { 0.09 }).then(|| rng.usize(..5)) {
        None => Flaw::None,
        Some(0..=2) if partition.has_gpus => Flaw::IdleGpu,
        Some(0 | 1) if nodes > 1 => Flaw::IdleNodes,
        Some(2) if partition.exclusive => Flaw::Oversubscribed,
        Some(3) if partition.exclusive => Flaw::MemoryLeak,
        Some(4) => Flaw::Hang,
        Some(_) => {
            if partition.has_gpus {
                Flaw::IdleGpu
            } else {
                Flaw::IdleCpu
            }
        }
    };
    let mut seconds = ((mean.min(20.0 * HOUR as f64)
        * (0.1 + 3.0 * rng.f64() * rng.f64() + 0.3 * rng.f64())) as i64)
        .max(5);
    let mut limit_min = (seconds as f64
        * if rng.f64() < 0.08 {
            6.0
        } else {
            1.2 + rng.f64()
        }
        / HOUR as f64) as i64
        * 60
        + 60;
    let state = match (flaw, rng.usize(..100)) {
        (Flaw::Hang, _) | (_, 0..2) => "TIMEOUT",
        (Flaw::MemoryLeak, ..50) => "OUT_OF_MEMORY",
        (_, 2..8) => "FAILED",
        (_, 8..11) => "CANCELLED",
        (_, 11) => "NODE_FAIL",
        _ => "COMPLETED",
    };
    if state == "TIMEOUT" {
        (limit_min, seconds) = (seconds / 60 + 1, seconds / 60 * 60 + 60);
    } else if state == "FAILED" && rng.bool() {
        seconds = seconds.min(rng.i64(5..200));
    }
    let memory_share = if flaw == Flaw::MemoryLeak {
        0.97
    } else if rng.f64() < 0.1 {
        0.06
    } else {
        0.3 + 0.5 * rng.f64()
    };
    let (span, effort) = (Span::new(submit, submit + seconds), 0.84 + 0.15 * rng.f64());
    (
        Job {
            id: 0,
            partition,
            user: USERS[who],
            submit,
            span,
            limit_min: limit_min.min(72 * 60).max(seconds / 60),
            state,
            nodes: Vec::new(),
            slots: Vec::new(),
            flaw,
            effort,
            memory_share,
        },
        nodes,
        slots,
    )
}
