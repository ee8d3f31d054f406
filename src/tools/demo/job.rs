//! One simulated job, and what it does on its nodes.

use super::centre::*;
use crate::time::Span;

pub struct Job {
    pub id: usize,
    pub partition: &'static Partition,
    pub user: User,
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

    /// On one of its nodes, at a point of the run from 0 to 1.
    pub fn activity(&self, node: usize, progress: f64) -> Activity {
        let of_cpus = |cpu| Activity { cpu, gpu: 0.0 };
        let usual = if self.partition.has_gpus {
            Activity {
                cpu: 0.75 * self.effort,
                gpu: self.effort,
            }
        } else {
            of_cpus(self.effort)
        };
        match self.flaw {
            Flaw::IdleCpu => of_cpus(0.03),
            Flaw::IdleGpu => of_cpus(self.effort),
            Flaw::IdleNodes if node != self.nodes[0] => of_cpus(0.002),
            Flaw::Hang if progress >= 0.5 => of_cpus(0.002),
            Flaw::Oversubscribed => Activity { cpu: 1.0, ..usual },
            _ => usual,
        }
    }

    pub fn progress(&self, time: i64) -> f64 {
        (time - self.span.start) as f64 / self.span.seconds() as f64
    }

    /// The seconds of `during` in each half of the run, with the activity in that half.
    pub fn halves(&self, node: usize, during: Span) -> [(f64, Activity); 2] {
        let middle = self.span.start + self.span.seconds() / 2;
        [
            (Span::new(self.span.start, middle), 0.0),
            (Span::new(middle, self.span.end), 0.5),
        ]
        .map(|(half, at)| (half.overlap(during) as f64, self.activity(node, at)))
    }

    /// The load that it puts on one of its nodes.
    pub fn load(&self, node: usize, time: i64) -> f64 {
        let threads_per_core = if self.flaw == Flaw::Oversubscribed {
            4.0
        } else {
            1.0
        };
        let cores = (self.slots.len() * SLOT_CORES) as f64;
        self.activity(node, self.progress(time)).cpu * cores * threads_per_core
    }
}

/// How much of its CPUs and of its GPUs a job uses, each from 0 to 1.
#[derive(Clone, Copy)]
pub struct Activity {
    pub cpu: f64,
    pub gpu: f64,
}
