//! The runs in which signs are sought.

use crate::stages::merge::JobView;
use crate::tables::{Batch, Job};
use crate::time::{Day, Span};

/// The runs that started on one of a cluster's days, in order of time.
pub struct DayOfRuns<'a> {
    pub cluster: &'a str,
    pub day: Day,
    pub span: Span,
    pub runs: &'a Batch<Job>,
}

/// Runs whose owner no dump names count as one user's.
pub fn owner<'a>(run: &JobView<'a>) -> &'a str {
    run.user_name.unwrap_or_default()
}
