//! The method of GreenAlgorithms4HPC, for a site that must go on reporting that tool's figures.

use super::heading::Heading;
use super::method::{Method, Standard, next_step_above};
use crate::stages::health::Excuse;
use crate::stages::merge::JobView;
use crate::time::Span;

pub struct Ga4hpc;

impl Method for Ga4hpc {
    /// It leaves out the jobs that still run.
    fn accounts_for(&self, run: &JobView) -> bool {
        run.is_final()
    }

    /// It books all of a run at its submission.
    fn booked_span(&self, run: &JobView) -> Option<Span> {
        run.submit_time.map(Span::at).or(run.span())
    }

    fn uses_node_power(&self) -> bool {
        false
    }

    fn memory_gb(&self, run: &JobView) -> Option<f64> {
        run.requested_decimal_gb.or(Standard.memory_gb(run))
    }

    /// A MIG slice counts as a whole card.
    fn gpus(&self, run: &JobView) -> Option<f64> {
        Some(run.gpus? as f64)
    }

    fn needed_memory_gb(&self, run: &JobView, held_gb: f64, step_gb: f64) -> Option<f64> {
        Some(match run.max_rss_decimal_gb {
            Some(peak_gb) if peak_gb > held_gb => next_step_above(peak_gb, step_gb),
            Some(peak_gb) => next_step_above(peak_gb, step_gb).min(held_gb),
            None => held_gb,
        })
    }

    /// A job has failed unless it and all of its steps completed.
    fn heading(&self, run: &JobView, excuse: Option<Excuse>) -> Heading {
        if run.state() != "COMPLETED" || run.step_failed {
            return Heading::Failed;
        }
        Standard.heading(run, excuse)
    }
}
