//! All the rules of a site, and their verdicts on an archived job.

use std::collections::BTreeSet;

use super::archived::Archived;
use super::parameters::Parameters;
use super::review::Diagnostics;
use super::rule::Rule;
use super::scope::Inputs;
use crate::error::Warnings;
use crate::metrics::Edges;
use crate::sources::archive;
use crate::tables::{Finding, Job};
use crate::text::Text;

pub const NUMBER_AS_SECONDS: &str =
    "a rule compares a time with a plain number, which is read as seconds; write it as \"600 s\"";

#[derive(Default)]
pub struct RuleSet {
    pub rules: Vec<Rule>,
    /// Changes with the text of any rule or parameter.
    pub fingerprint: i64,
    /// What a lake of format 1 holds with the verdicts that today's rules on series would give again.
    pub(super) format_1_fingerprint: i64,
    pub diagnostics: Diagnostics,
    pub(super) parameters: Parameters,
    /// As in prule, a rule sees every metric that some rule declares.
    pub(super) metrics: BTreeSet<Text>,
}

impl RuleSet {
    /// Fills the gaps in the job's series, so call it after all that needs them as measured.
    pub fn judge_archived(&self, job: &mut archive::Job, run: &Job, edges: Edges) -> Vec<Finding> {
        let mut warnings = Warnings::default();
        let mut findings: Vec<Finding> = Archived::with(
            job,
            edges,
            |name| self.metrics.contains(name),
            |inputs| {
                self.rules
                    .iter()
                    .map(|rule| self.judge(rule, inputs, &mut warnings))
                    .collect()
            },
        );
        for finding in &mut findings {
            finding.run_id.clone_from(&run.run_id);
            finding.cluster.clone_from(&run.cluster);
            finding.job_id = run.job_id;
        }
        job.warnings.absorb(warnings);
        findings
    }

    /// The verdict, without the run that it is of.
    pub(super) fn judge(
        &self,
        rule: &Rule,
        inputs: &dyn Inputs,
        warnings: &mut Warnings,
    ) -> Finding {
        let mut finding = Finding {
            tag: rule.tag.clone(),
            rule_set: self.fingerprint,
            rule_hash: Some(rule.fingerprint),
            needs_series: Some(!rule.needs_no_metric()),
            ..Finding::default()
        };
        let read_number_as_seconds = rule.evaluate(inputs, &mut finding);
        if read_number_as_seconds {
            warnings.add(NUMBER_AS_SECONDS, &rule.tag);
        }
        finding
    }

    /// What loading the rules warned of.
    pub fn all_warnings(&self) -> impl Iterator<Item = &String> {
        self.diagnostics
            .mistakes
            .iter()
            .chain(&self.diagnostics.warnings)
    }
}
