//! A run's rows of `findings`, from the verdicts stored with its series and from Slurm's accounting.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::accounting::Accounted;
use super::{Rule, RuleSet};
use crate::error::Warnings;
use crate::tables::row::row;
use crate::tables::{self, Batch, Builder, FINDINGS, Finding, Job, Source};
use crate::text::Text;

type Stored<'a> = Finding<&'a str>;

/// Judges the runs of one day.
pub struct Verdicts<'a> {
    rules: &'a RuleSet,
    stored: FxHashMap<&'a str, Vec<Stored<'a>>>,
    findings: Builder<Finding>,
    matches: Builder<Match>,
    warnings: Warnings,
}

row! {
    /// A rule that matched a run.
    Match {
        /// The run.
        run_id: Text,
        /// The rule's tag.
        tag: Text,
        /// What it tells the owner.
        message: Option<Text>,
    }
}

pub struct Judged {
    pub findings: Batch<Finding>,
    pub matches: Batch<Match>,
    pub warnings: Warnings,
}

impl RuleSet {
    /// `stored` are the verdicts that were given when the archive was read.
    pub fn verdicts<'a>(&'a self, stored: &'a [Batch<Finding>]) -> Verdicts<'a> {
        let mut by_run = FxHashMap::<&str, Vec<Stored>>::default();
        for finding in tables::views(stored) {
            by_run.entry(finding.run_id).or_default().push(finding);
        }
        Verdicts {
            rules: self,
            stored: by_run,
            findings: FINDINGS.builder(),
            matches: Builder::new(),
            warnings: Warnings::default(),
        }
    }
}

impl Verdicts<'_> {
    /// Adds the run's rows to `findings`, and its matches.
    pub fn record(&mut self, run: &Job<&str>) {
        let mut warnings = Warnings::default();
        let verdicts = self.of(run, &mut warnings);
        for verdict in &verdicts {
            if let Some(error) = &verdict.error {
                let warning = format!(
                    "the rule `{}` fails on some runs; `findings.error` has each cause",
                    verdict.tag
                );
                warnings.add(warning, format_args!("job {}: {error}", run.slurm_id));
            }
            self.findings.push(&Finding {
                run_id: run.run_id,
                cluster: run.cluster,
                job_id: run.job_id,
                tag: &verdict.tag,
                evaluated: verdict.evaluated,
                matched: verdict.matched,
                scalar: verdict.scalar,
                message: verdict.message.as_deref(),
                reason: verdict.reason.as_deref(),
                error: verdict.error.as_deref(),
                outdated: verdict.outdated,
                ..Finding::default()
            });
        }
        self.warnings.absorb(warnings);
        self.add_matches(run, &verdicts);
    }

    /// Adds only the matches, for a run whose rows belong to another day.
    pub fn record_matches(&mut self, run: &Job<&str>) {
        let verdicts = self.of(run, &mut Warnings::default());
        self.add_matches(run, &verdicts);
    }

    fn add_matches(&mut self, run: &Job<&str>, verdicts: &[Finding]) {
        for verdict in verdicts.iter().filter(|verdict| verdict.matched) {
            self.matches.push(&Match {
                run_id: run.run_id,
                tag: &verdict.tag,
                message: verdict.message.as_deref(),
            });
        }
    }

    pub fn finish(self) -> Result<Judged> {
        Ok(Judged {
            findings: self.findings.finish()?,
            matches: self.matches.finish()?,
            warnings: self.warnings,
        })
    }

    fn of(&self, run: &Job<&str>, warnings: &mut Warnings) -> Vec<Finding> {
        let stored = match self.stored.get(run.run_id) {
            Some(stored) if run.is_archived() => stored.as_slice(),
            _ => &[],
        };
        let mut verdicts = Vec::new();
        for rule in &self.rules.rules {
            let stored = stored.iter().find(|stored| stored.tag == rule.tag);
            verdicts.extend(self.of_rule(rule, run, stored, warnings));
        }
        // A verdict on series that are gone could never be given again, so it outlives its rule.
        let has_no_rule =
            |stored: &&Stored| self.rules.rules.iter().all(|rule| rule.tag != stored.tag);
        let orphans = stored
            .iter()
            .filter(has_no_rule)
            .filter(|stored| stored.needs_series != Some(false));
        verdicts.extend(orphans.map(|stored| Finding {
            outdated: true,
            ..verdict_of(stored)
        }));
        verdicts
    }

    fn of_rule(
        &self,
        rule: &Rule,
        run: &Job<&str>,
        stored: Option<&Stored>,
        warnings: &mut Warnings,
    ) -> Option<Finding> {
        let can_use_accounting = rule.needs_no_metric() && run.ran();
        let mut from_accounting =
            || can_use_accounting.then(|| self.rules.judge(rule, &Accounted::new(run), warnings));
        let Some(stored) = stored else {
            return from_accounting();
        };
        let is_current = match stored.rule_hash {
            Some(hash) => hash == rule.fingerprint,
            None => stored.rule_set == self.rules.fingerprint,
        };
        let slurm_may_know_more = !stored.evaluated && !run.is_only_from(Source::Archive);
        if (!is_current || slurm_may_know_more)
            && let Some(verdict) = from_accounting().filter(|verdict| verdict.evaluated)
        {
            return Some(verdict);
        }
        Some(Finding {
            outdated: !is_current,
            ..verdict_of(stored)
        })
    }
}

fn verdict_of(stored: &Stored) -> Finding {
    Finding {
        tag: stored.tag.into(),
        evaluated: stored.evaluated,
        matched: stored.matched,
        scalar: stored.scalar,
        message: stored.message.map(Text::from),
        reason: stored.reason.map(Text::from),
        error: stored.error.map(Text::from),
        ..Finding::default()
    }
}
