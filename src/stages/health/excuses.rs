//! The runs that look like waste, and are not their owner's fault or no waste at all.

use rustc_hash::FxHashSet;

use super::black_holes::is_quick_failure;
use super::findings::Sickness;
use crate::sources::slurm::values::hostlist;
use crate::stages::merge::JobView;
use crate::tables::{Job, NodeFinding, Str};
use crate::text::Text;

#[derive(Clone, Copy, PartialEq)]
pub enum Excuse {
    /// A black hole ended it.
    SickNode,
    /// It timed out as a link in a chain.
    Checkpointed,
}

#[derive(Default)]
pub struct Excuses<'a> {
    pub findings: Vec<&'a NodeFinding>,
    pub checkpointed: FxHashSet<Text>,
}

impl Excuses<'_> {
    pub fn of(&self, run: &JobView) -> Option<Excuse> {
        if run.state() == "TIMEOUT" && self.checkpointed.contains(run.run_id) {
            return Some(Excuse::Checkpointed);
        }
        let is_victim = self.findings.iter().any(|finding| finding.has_victim(run));
        is_victim.then_some(Excuse::SickNode)
    }
}

impl NodeFinding {
    /// Whether this is a black hole, and ended the run.
    fn has_victim(&self, run: &JobView) -> bool {
        self.tag == Sickness::BlackHole.tag() && self.bears_on(run)
    }

    /// Whether the run suffered from it.
    pub fn bears_on<S: Str>(&self, run: &Job<S>) -> bool {
        let started_then = run
            .start_time
            .is_some_and(|start| (self.start_time..=self.end_time).contains(&start));
        let has_symptom = || match Sickness::tagged(&self.tag) {
            Some(Sickness::BlackHole) => is_quick_failure(run),
            Some(Sickness::RepeatedFailures) => matches!(run.state(), "NODE_FAIL" | "BOOT_FAIL"),
            Some(Sickness::Slow) => matches!(run.state(), "COMPLETED" | "TIMEOUT"),
            None => false,
        };
        let ran_there = || {
            run.node_list
                .as_deref()
                .and_then(hostlist::expand)
                .is_some_and(|nodes| nodes.contains(&self.node))
        };
        started_then && *run.cluster == *self.cluster && has_symptom() && ran_there()
    }
}
