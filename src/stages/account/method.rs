//! The choices in which methods of accounting differ, and sledger's own.

use super::heading::Heading;
use crate::sources::slurm::values::GIB;
use crate::stages::health::Excuse;
use crate::stages::merge::JobView;
use crate::time::Span;

pub trait Method: Sync {
    fn accounts_for(&self, run: &JobView) -> bool;

    /// The time over which a run's energy is spread.
    fn booked_span(&self, run: &JobView) -> Option<Span>;

    /// Whether readings and models of whole nodes come before formula B.
    fn uses_node_power(&self) -> bool;

    /// The memory that draws power.
    fn memory_gb(&self, run: &JobView) -> Option<f64>;

    /// The GPUs that draw power.
    fn gpus(&self, run: &JobView) -> Option<f64>;

    /// The least request, in steps of `step_gb`, that would have held the run's peak.
    fn needed_memory_gb(&self, run: &JobView, held_gb: f64, step_gb: f64) -> Option<f64>;

    /// For a run that has ended.
    fn heading(&self, run: &JobView, excuse: Option<Excuse>) -> Heading;
}

/// As `docs/carbon.md` describes it.
pub struct Standard;

impl Method for Standard {
    fn accounts_for(&self, _: &JobView) -> bool {
        true
    }

    fn booked_span(&self, run: &JobView) -> Option<Span> {
        run.span()
    }

    fn uses_node_power(&self) -> bool {
        true
    }

    fn memory_gb(&self, run: &JobView) -> Option<f64> {
        Some(run.memory_bytes? as f64 / GIB as f64)
    }

    fn gpus(&self, run: &JobView) -> Option<f64> {
        run.gpu_cards.or(run.gpus.map(|gpus| gpus as f64))
    }

    fn needed_memory_gb(&self, run: &JobView, held_gb: f64, step_gb: f64) -> Option<f64> {
        if run.memory_bytes.is_none() || run.first_node_only {
            return None;
        }
        let peak_gb = run.peak_memory_bytes? as f64 / GIB as f64;
        Some(next_step_above(peak_gb, step_gb).min(held_gb))
    }

    fn heading(&self, run: &JobView, excuse: Option<Excuse>) -> Heading {
        if run.was_ended_by_site() {
            return Heading::Lost;
        }
        match (excuse, run.state()) {
            (Some(Excuse::SickNode), _) => Heading::Lost,
            (Some(Excuse::Checkpointed), _) => Heading::UnderUsed,
            (None, "FAILED" | "OUT_OF_MEMORY") => Heading::Failed,
            (None, "TIMEOUT" | "DEADLINE") => Heading::TimedOut,
            (None, "CANCELLED") => Heading::Cancelled,
            (None, _) => Heading::UnderUsed,
        }
    }
}

pub fn next_step_above(peak_gb: f64, step_gb: f64) -> f64 {
    ((peak_gb / step_gb).floor() + 1.0) * step_gb
}
