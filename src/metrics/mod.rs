//! Statistics, gap filling and scope aggregation of series. A series is a slice of doubles in which NaN marks a missing sample.
//!
//! Must not know: jobs, files.

mod aggregate;
mod block;
mod gaps;
pub mod kernels;
mod topology;

pub use self::aggregate::{Aggregation, Keep, Units};
pub use self::block::{Block, Series};
pub use self::gaps::{Edges, fill_all, fill_inner, measured_range};
pub use self::topology::{Place, Scope, Topology};
