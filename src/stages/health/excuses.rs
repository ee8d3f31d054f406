//! The runs that look like waste, and are not their owner's fault or no waste at all.

use rustc_hash::FxHashSet;

use super::black_holes::is_quick_failure;
use super::findings::Sickness;
use crate::sources::slurm::values::hostlist;
use crate::stages::merge::JobView;
use crate::tables::NodeFinding;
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
    pub fn has_victim(&self, run: &JobView) -> bool {
        let started_then = run
            .start_time
            .is_some_and(|start| (self.start_time..=self.end_time).contains(&start));
        if !started_then || !is_quick_failure(run) || self.tag != Sickness::BlackHole.tag() {
            return false;
        }
        let nodes = run.node_list.and_then(hostlist::expand);
        nodes.is_some_and(|nodes| nodes.contains(&self.node))
    }
}
