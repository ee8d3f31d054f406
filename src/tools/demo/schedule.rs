//! Places the jobs on the nodes, first come, first served.

use anyhow::Result;
use fastrand::Rng;
use jiff::tz::TimeZone;

use super::centre::{Shape, *};
use super::draw::{self, Wish};
use super::job::{Activity, Job};
use crate::time::{Day, Span};

/// The first day after the simulated time: 1 December 2026.
const END: Day = Day(20788);

const FIRST_ID: usize = 10_001;

pub struct Schedule {
    pub zone: TimeZone,
    pub first: Day,
    pub last: Day,
    pub span: Span,
    pub jobs: Vec<Job>,
    /// For each partition, node and slot, its jobs in order of time.
    by_slot: Vec<Vec<[Vec<usize>; SLOTS]>>,
}

pub struct Downtime {
    pub span: Span,
    pub reason: &'static str,
}

fn index_of(partition: &Partition) -> usize {
    PARTITIONS
        .iter()
        .position(|other| other.name == partition.name)
        .unwrap_or(0)
}

impl Schedule {
    pub fn draw(shape: &Shape) -> Result<Self> {
        let zone = TimeZone::get(ZONE)?;
        let mut rng = Rng::with_seed(shape.seed);
        let first = END.plus(-shape.days);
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
        for wish in draw::wishes(&mut rng, shape, span) {
            schedule.place(wish);
        }
        Ok(schedule)
    }

    pub fn outage(&self, partition: &Partition, node: usize) -> Option<Downtime> {
        let outage = OUTAGES
            .iter()
            .find(|outage| outage.partition == partition.name && outage.node == node)?;
        let first = END.plus(-outage.days_before_end);
        Some(Downtime {
            span: Span::new(
                first.start(&self.zone),
                first.plus(outage.days).start(&self.zone),
            ),
            reason: outage.reason,
        })
    }

    fn place(
        &mut self,
        Wish {
            mut job,
            nodes,
            slots,
        }: Wish,
    ) {
        job.id = FIRST_ID + self.jobs.len();
        let all = &self.by_slot[index_of(job.partition)];
        let seconds = job.span.seconds();
        let free_from = |jobs: &Vec<usize>| {
            jobs.last()
                .map_or(job.submit, |&last| self.jobs[last].span.end.max(job.submit))
                + 2
        };
        let repairs = (0..all.len())
            .filter_map(|node| Some(self.outage(job.partition, node)?.span.end.max(job.submit)));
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
                        .is_none_or(|down| down.span.overlap(span) == 0)
            };
            job.nodes = (0..all.len()).filter(fits).take(nodes).collect();
            if job.nodes.len() == nodes {
                job.span = span;
                job.slots = free(job.nodes[0]).take(slots).collect();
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
        let weight = |Activity { cpu, gpu }| {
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
