//! A run's rows of `findings`.

use crate::stages::judge::RuleSet;
use crate::tables::{Finding, Job};

/// `archived` are the verdicts given when the archive was read. Rules that need no metric also see Slurm's accounting.
pub fn of<'a>(
    run: &'a Job,
    archived: &'a [Finding],
    rules: &'a RuleSet,
) -> impl Iterator<Item = Finding> + 'a {
    let (is_archived, is_only_archived) = (
        run.sources.starts_with(Job::ARCHIVE),
        run.sources == Job::ARCHIVE,
    );
    let kept = archived.iter().map(move |stored| {
        let outdated = stored.rule_set != rules.fingerprint;
        let rule = rules
            .without_metrics()
            .find(|rule| rule.tag == stored.tag)
            .filter(|_| !stored.evaluated && !outdated && !is_only_archived);
        let again = rule
            .map(|rule| rules.judge_accounted(rule, run))
            .filter(|finding| finding.evaluated);
        again.unwrap_or_else(|| Finding {
            outdated,
            ..stored.clone()
        })
    });
    kept.chain(
        rules
            .without_metrics()
            .filter(move |_| !is_archived && run.ran())
            .map(move |rule| rules.judge_accounted(rule, run)),
    )
}
