//! A run's rows of `findings`, from the verdicts stored with its series and from Slurm's accounting.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::accounting::Accounted;
use super::columns::{RuleColumns, RunFields};
use super::rule_set::RuleSet;
use super::verdict::Verdict;
use super::{FAILED, OUT_OF_MEMORY, Rule, Saving};
use crate::error::Warnings;
use crate::stages::health::Excuse;
use crate::tables::row::row;
use crate::tables::{self, Batch, Builder, FINDINGS, Finding, Job, Source};

type Stored<'a> = Finding<&'a str>;

const SICK_NODE: &str = "a sick node ended the job";
/// An earlier failure is a try, which costs little.
const COSTLY_FAILURE_SECONDS: i64 = 600;

/// What is kept of a run's verdicts.
#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    FindingsAndMatches,
    /// For a run whose rows of `findings` belong to another day.
    MatchesOnly,
}

/// What is known of a run beside its own fields.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// Its place among the day's runs that held resources, by which the sums know it. `None` for any other.
    pub number: Option<usize>,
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
        /// The run's number on its day.
        run: Option<i64>,
        /// The rule's tag.
        tag: Text,
        /// True for advice that holds only if the run counts as failed.
        is_on_failure: bool,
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

impl<'a> Verdicts<'a> {
    /// Give it a few hundred runs at a time, so that their fields stay in cache from rule to rule.
    pub fn record(&mut self, runs: &[Job<&str>], circumstances: &[Circumstances], record: Record) {
        let inputs: Vec<Accounted> = runs
            .iter()
            .zip(circumstances)
            .map(|(run, circumstances)| Accounted {
                run,
                has_whole_nodes: circumstances.has_whole_nodes,
            })
            .collect();
        let mut fields = RunFields::new(&inputs);
        let columns: Vec<Option<RuleColumns>> = self
            .rules
            .rules
            .iter()
            .map(|rule| RuleColumns::new(rule.on_accounting()?, &mut fields))
            .collect();
        let mut verdicts = Vec::new();
        for (index, (inputs, &circumstances)) in inputs.iter().zip(circumstances).enumerate() {
            let run = inputs.run;
            let mut warnings = Warnings::default();
            verdicts.clear();
            self.judge(index, inputs, &columns, &mut verdicts, &mut warnings);
            if circumstances.excuse == Some(Excuse::SickNode) {
                for verdict in verdicts.iter_mut().filter(|verdict| verdict.matched) {
                    *verdict = Verdict::skipped(verdict.tag, SICK_NODE);
                }
            }
            if record == Record::FindingsAndMatches {
                self.add_findings(run, &verdicts, warnings);
            }
            self.add_matches(run, circumstances, &verdicts);
        }
    }

    fn add_findings(&mut self, run: &Job<&str>, verdicts: &[Verdict], mut warnings: Warnings) {
        for verdict in verdicts {
            if let Some(error) = &verdict.error {
                let warning = format!(
                    "the rule `{}` fails on some runs; `findings.error` has each cause",
                    verdict.tag
                );
                warnings.add(warning, format_args!("job {}: {error}", run.slurm_id));
            }
            self.findings.push(&verdict.row(run));
        }
        self.warnings.absorb(warnings);
    }

    fn add_matches(&mut self, run: &Job<&str>, circumstances: Circumstances, verdicts: &[Verdict]) {
        let number = circumstances.number;
        let mut best = advice_on_failure(run, number);
        for verdict in verdicts.iter().filter(|verdict| verdict.matched) {
            let saving = Saving::of_rule(verdict.tag, verdict.scalar, run);
            let found = Match::new(number, verdict.tag, verdict.message.as_deref(), saving);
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

    /// Appends the verdicts on the run that stands at `index` in each rule's `columns`.
    fn judge(
        &self,
        index: usize,
        inputs: &Accounted,
        columns: &[Option<RuleColumns<'a>>],
        verdicts: &mut Vec<Verdict<'a>>,
        warnings: &mut Warnings,
    ) {
        let run = inputs.run;
        let stored = match self.stored.get(run.run_id) {
            Some(stored) if run.is_archived() => stored.as_slice(),
            _ => &[],
        };
        let rules = self.rules;
        for (rule, columns) in rules.rules.iter().zip(columns) {
            let stored = stored.iter().find(|stored| stored.tag == rule.tag);
            let evaluate = |rule: &'a Rule| {
                let settled = columns
                    .as_ref()
                    .and_then(|columns| columns.verdict(index, inputs));
                settled.unwrap_or_else(|| {
                    let finding = rules.judge(rule, inputs, warnings);
                    Verdict::of_evaluated(&rule.tag, finding)
                })
            };
            if let Some(verdict) = self.of_rule(rule, run, stored, evaluate) {
                verdicts.push(verdict);
            }
        }
        // A verdict on series that are gone could never be given again, so it outlives its rule.
        let has_no_rule = |stored: &&Stored| rules.rules.iter().all(|rule| rule.tag != stored.tag);
        let orphans = stored
            .iter()
            .filter(has_no_rule)
            .filter(|stored| stored.needs_series != Some(false));
        verdicts.extend(orphans.map(|stored| Verdict {
            outdated: true,
            ..Verdict::of_stored(stored)
        }));
    }

    /// `evaluate` gives a rule's verdict from Slurm's accounting.
    fn of_rule(
        &self,
        rule: &'a Rule,
        run: &Job<&str>,
        stored: Option<&Stored<'a>>,
        evaluate: impl FnOnce(&'a Rule) -> Verdict<'a>,
    ) -> Option<Verdict<'a>> {
        let from_accounting = || {
            let on_accounting = rule.on_accounting().filter(|_| run.ran())?;
            if rule.needs_no_metric() {
                return Some(evaluate(rule));
            }
            if stored.is_some_and(|stored| stored.evaluated) {
                return None;
            }
            let verdict = evaluate(on_accounting);
            (verdict.evaluated || verdict.error.is_some()).then_some(verdict)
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
        Some(Verdict {
            outdated: !is_current,
            ..Verdict::of_stored(stored)
        })
    }
}

impl<'a> Match<&'a str> {
    fn new(number: Option<usize>, tag: &'a str, message: Option<&'a str>, saving: Saving) -> Self {
        Self {
            run: number.map(|number| number as i64),
            tag,
            is_on_failure: tag == FAILED || tag == OUT_OF_MEMORY,
            message,
            unused_cpu_hours: saving.cpu_hours,
            unused_gpu_hours: saving.gpu_hours,
            unused_gib_hours: saving.gib_hours,
            saving: saving.weight(),
        }
    }
}

fn advice_on_failure<'a>(run: &Job<&str>, number: Option<usize>) -> Option<Match<&'a str>> {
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
    Some(Match::new(
        number,
        tag,
        Some(message),
        Saving::of_whole(run),
    ))
}
