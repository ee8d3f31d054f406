//! Statistics, gap filling and scope aggregation of series.
//!
//! A series is a slice of doubles in which NaN marks a missing sample. No I/O happens here.

mod aggregate;
mod gaps;
pub mod kernels;
mod topology;

use std::ops::Range;

pub use self::aggregate::{Aggregation, Units};
pub use self::gaps::{Edges, fill_all, fill_inner, measured_range};
pub use self::kernels::Stats;
pub use self::topology::{Place, Scope, Topology};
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
