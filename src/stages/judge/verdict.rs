//! What one rule says of one run. Its text is borrowed where it can be, since a day has many verdicts.

use std::borrow::Cow;

use crate::tables::{Finding, Job};
use crate::text::Text;

#[derive(Debug, Default, PartialEq)]
pub struct Verdict<'a> {
    pub tag: &'a str,
    pub evaluated: bool,
    pub matched: bool,
    pub scalar: Option<f64>,
    pub message: Option<Cow<'a, str>>,
    pub reason: Option<Cow<'a, str>>,
    pub error: Option<Cow<'a, str>>,
    pub outdated: bool,
}

impl<'a> Verdict<'a> {
    pub fn skipped(tag: &'a str, reason: &'a str) -> Self {
        Self {
            tag,
            reason: Some(reason.into()),
            ..Self::default()
        }
    }

    pub fn of_stored(stored: &Finding<&'a str>) -> Self {
        Self {
            tag: stored.tag,
            evaluated: stored.evaluated,
            matched: stored.matched,
            scalar: stored.scalar,
            message: stored.message.map(Cow::Borrowed),
            reason: stored.reason.map(Cow::Borrowed),
            error: stored.error.map(Cow::Borrowed),
            outdated: false,
        }
    }

    pub fn of_evaluated(tag: &'a str, finding: Finding) -> Self {
        let owned = |text: Text| Cow::Owned(text.into());
        Self {
            tag,
            evaluated: finding.evaluated,
            matched: finding.matched,
            scalar: finding.scalar,
            message: finding.message.map(owned),
            reason: finding.reason.map(owned),
            error: finding.error.map(owned),
            outdated: false,
        }
    }

    /// Its row of `findings`.
    pub fn row<'r>(&'r self, run: &Job<&'r str>) -> Finding<&'r str> {
        Finding {
            run_id: run.run_id,
            cluster: run.cluster,
            job_id: run.job_id,
            tag: self.tag,
            evaluated: self.evaluated,
            matched: self.matched,
            scalar: self.scalar,
            message: self.message.as_deref(),
            reason: self.reason.as_deref(),
            error: self.error.as_deref(),
            outdated: self.outdated,
            ..Finding::default()
        }
    }
}
