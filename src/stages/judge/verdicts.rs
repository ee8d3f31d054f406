//! A run's rows of `findings`, from the verdicts stored with its series and from Slurm's accounting.

use std::borrow::Cow;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::accounting::Accounted;
use super::{FAILED, OUT_OF_MEMORY, Rule, RuleSet, Saving};
use crate::error::Warnings;
use crate::stages::health::Excuse;
use crate::tables::row::row;
use crate::tables::{self, Batch, Builder, FINDINGS, Finding, Job, Source};
use crate::text::Text;

type Stored<'a> = Finding<&'a str>;

const SICK_NODE: &str = "a sick node ended the job";
/// An earlier failure is a try, which costs little.
const COSTLY_FAILURE_SECONDS: i64 = 600;

/// What is known of a run beside its own fields.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    pub has_whole_nodes: bool,
    pub excuse: Option<Excuse>,
}

/// Judges the runs of one day.
pub struct Verdicts<'a> {
    rules: &'a RuleSet,
    stored: FxHashMap<&'a str, Vec<Stored<'a>>>,
    findings: Builder<Finding>,
    matches: Builder<Match>,
    advice: Builder<Match>,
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
        /// The CPU-hours that its advice would free.
        unused_cpu_hours: f64,
        /// The GPU-hours.
        unused_gpu_hours: f64,
        /// The memory, in GiB times hours.
        unused_gib_hours: f64,
        /// The three together, by their usual power.
        saving: f64,
    }
}

pub struct Judged {
    pub findings: Batch<Finding>,
    pub matches: Batch<Match>,
    /// For each run, the one that saves most.
    pub advice: Batch<Match>,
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
            advice: Builder::new(),
            warnings: Warnings::default(),
        }
    }
}

impl Verdicts<'_> {
    /// Adds the run's rows to `findings`, and its matches.
    pub fn record(&mut self, run: &Job<&str>, circumstances: Circumstances) {
        let mut warnings = Warnings::default();
        let verdicts = self.of(run, circumstances, &mut warnings);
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
        self.add_matches(run, circumstances, &verdicts);
    }

    /// Adds only the matches, for a run whose rows belong to another day.
    pub fn record_matches(&mut self, run: &Job<&str>, circumstances: Circumstances) {
        let verdicts = self.of(run, circumstances, &mut Warnings::default());
        self.add_matches(run, circumstances, &verdicts);
    }

    fn add_matches(&mut self, run: &Job<&str>, circumstances: Circumstances, verdicts: &[Finding]) {
        let mut best = advice_on_failure(run);
        for verdict in verdicts.iter().filter(|verdict| verdict.matched) {
            let saving = Saving::of_rule(&verdict.tag, verdict.scalar, run);
            let found = Match::new(run, &verdict.tag, verdict.message.as_deref(), saving);
            self.matches.push(&found);
            if best.as_ref().is_none_or(|best| found.saving > best.saving) {
                best = Some(found);
            }
        }
        let is_lost = circumstances.excuse == Some(Excuse::SickNode) || run.was_ended_by_site();
        if let Some(best) = best.filter(|_| !is_lost) {
            self.advice.push(&best);
        }
    }

    pub fn finish(self) -> Result<Judged> {
        Ok(Judged {
            findings: self.findings.finish()?,
            matches: self.matches.finish()?,
            advice: self.advice.finish()?,
            warnings: self.warnings,
        })
    }

    fn of(
        &self,
        run: &Job<&str>,
        circumstances: Circumstances,
        warnings: &mut Warnings,
    ) -> Vec<Finding> {
        let mut run = Cow::Borrowed(run);
        if circumstances.has_whole_nodes {
            run.to_mut().exclusive = Some(true);
        }
        let mut verdicts = self.by_rules(&run, warnings);
        if circumstances.excuse == Some(Excuse::SickNode) {
            for verdict in verdicts.iter_mut().filter(|verdict| verdict.matched) {
                *verdict = Finding {
                    tag: verdict.tag.clone(),
                    reason: Some(SICK_NODE.into()),
                    ..Finding::default()
                };
            }
        }
        verdicts
    }

    fn by_rules(&self, run: &Job<&str>, warnings: &mut Warnings) -> Vec<Finding> {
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
        let mut from_accounting = || {
            let has_no_verdict = stored.is_none_or(|stored| !stored.evaluated);
            match rule.fallback.as_deref() {
                _ if !run.ran() => None,
                _ if rule.needs_no_metric() => {
                    Some(self.rules.judge(rule, &Accounted::new(run), warnings))
                }
                Some(fallback) if has_no_verdict => {
                    let verdict = self.rules.judge(fallback, &Accounted::new(run), warnings);
                    (verdict.evaluated || verdict.error.is_some()).then_some(verdict)
                }
                _ => None,
            }
        };
        let Some(stored) = stored else {
            return from_accounting();
        };
        let is_current = match stored.rule_hash {
            Some(hash) => hash == rule.fingerprint,
            None => stored.rule_set == self.rules.format_1_fingerprint && !rule.needs_no_metric(),
        };
        let slurm_may_know_more = !stored.evaluated && !run.is_only_from(Source::Archive);
        // An old verdict that lacks its rule's hash is given again, even if that is now to skip the run.
        let replaces_any =
            stored.rule_hash.is_none() && stored.rule_set == self.rules.format_1_fingerprint;
        if (!is_current || slurm_may_know_more)
            && let Some(verdict) =
                from_accounting().filter(|verdict| verdict.evaluated || replaces_any)
        {
            return Some(verdict);
        }
        Some(Finding {
            outdated: !is_current,
            ..verdict_of(stored)
        })
    }
}

impl<'a> Match<&'a str> {
    fn new(run: &Job<&'a str>, tag: &'a str, message: Option<&'a str>, saving: Saving) -> Self {
        Self {
            run_id: run.run_id,
            tag,
            message,
            unused_cpu_hours: saving.cpu_hours,
            unused_gpu_hours: saving.gpu_hours,
            unused_gib_hours: saving.gib_hours,
            saving: saving.weight(),
        }
    }
}

fn advice_on_failure<'a>(run: &Job<&'a str>) -> Option<Match<&'a str>> {
    let (tag, message) = match run.state() {
        _ if run.elapsed_s < Some(COSTLY_FAILURE_SECONDS) => return None,
        "FAILED" => (
            FAILED,
            "The job ended with an error. If its results were lost, try changes in a short job first (--time=15), and write checkpoints. If they were not, let the script end with exit code 0.",
        ),
        "OUT_OF_MEMORY" => (
            OUT_OF_MEMORY,
            "The job ran out of memory, and its work was lost. Raise --mem or --mem-per-cpu.",
        ),
        _ => return None,
    };
    Some(Match::new(run, tag, Some(message), Saving::of_whole(run)))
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
