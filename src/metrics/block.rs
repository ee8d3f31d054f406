//! The series of one metric at one scope.

use std::ops::Range;

use super::kernels::Stats;
use super::topology::{Place, Scope};
use crate::text::Text;

/// One metric at one scope. Its series are ordered by node, then by id.
#[derive(Clone, Debug)]
pub struct Block {
    pub scope: Scope,
    pub timestep: i64,
    pub series: Vec<Series>,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub place: Place,
    /// As the archive spells it. `None` at node scope.
    pub id: Option<Text>,
    /// Where the samples are in the job's one buffer.
    pub range: Range<usize>,
    pub stats: Stats,
}

impl Block {
    pub fn longest(&self) -> usize {
        self.series
            .iter()
            .map(|series| series.range.len())
            .max()
            .unwrap_or(0)
    }

    pub fn stats(&self) -> Stats {
        self.series
            .iter()
            .fold(Stats::default(), |all, series| all.merge(series.stats))
    }
}
