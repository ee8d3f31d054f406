use std::path::PathBuf;

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::error::Warnings;
use crate::stages::judge::files::BUILTIN;
use crate::stages::judge::rule_set::RuleSet;
use crate::tables::Job;

fn amount() -> impl Strategy<Value = Option<i64>> {
    weighted(
        0.9,
        prop_oneof![0..3_i64, 0..100_000_i64, 0..1_i64 << 40, 0..i64::MAX],
    )
}

fn run() -> impl Strategy<Value = Job<&'static str>> {
    let state = weighted(0.9, select(&["COMPLETED", "COMPLETED", "FAILED"][..]));
    let amounts = prop::array::uniform7(amount());
    (state, amounts, any::<Option<bool>>()).prop_map(|(state, amounts, exclusive)| Job {
        state,
        elapsed_s: amounts[0],
        time_limit_s: amounts[1],
        cpus: amounts[2],
        gpus: amounts[3],
        memory_bytes: amounts[4],
        peak_memory_bytes: amounts[5],
        cpu_used_s: amounts[6].map(|tenths| tenths as f64 / 10.0),
        nodes: Some(1),
        exclusive,
        ..Job::default()
    })
}

fn expression() -> impl Strategy<Value = String> {
    const LEAVES: &[&str] = &[
        "0",
        "2",
        "0.5",
        "True",
        "limit",
        "job.duration",
        "job.duration.m",
        "job.walltime",
        "job.cpu_time",
        "job.numHwthreads",
        "job.total_memory",
        "job.peak_memory.m",
        "job.first_node_only",
        "hasattr(job, 'walltime')",
        "getattr(job, 'numAcc', 0)",
        "(job.jobState != 'completed')",
    ];
    const OPERATORS: &[&str] = &["+", "-", "*", "/", "//", "<", ">=", "==", "!=", "and", "or"];
    select(LEAVES).prop_map(String::from).prop_recursive(3, 12, 3, |inner| {
        let three = (inner.clone(), inner.clone(), inner.clone());
        prop_oneof![
            6 => (inner.clone(), select(OPERATORS), inner.clone()).prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            1 => inner.prop_map(|a| format!("(not {a})")),
            1 => three.clone().prop_map(|(a, b, c)| format!("({a} < {b} <= {c})")),
            1 => three.prop_map(|(a, b, c)| format!("({a} if {b} else {c})")),
        ]
    })
}

/// `None` if the rule is refused when it is loaded.
fn rule_set(term: &str, output: &str) -> Option<RuleSet> {
    let folder = tempfile::tempdir().unwrap();
    let rule = serde_json::json!({
        "name": "Drawn", "tag": "drawn", "parameters": ["limit"], "metrics": [],
        "terms": [{"term": term}, {"found": output}], "output": "found", "output_scalar": "term",
        "template": "{{ term }}",
    });
    std::fs::write(folder.path().join("rule.json"), rule.to_string()).unwrap();
    std::fs::write(
        folder.path().join("parameters.json"),
        r#"{"limit": "10 min"}"#,
    )
    .unwrap();
    RuleSet::load(&[folder.path().into()], None).ok()
}

fn accounted<'a>(runs: &'a [Job<&str>]) -> Vec<Accounted<'a>> {
    let of_run = |run| Accounted {
        run,
        has_whole_nodes: false,
    };
    runs.iter().map(of_run).collect()
}

/// Returns how many verdicts came from columns.
fn assert_equal_to_the_walker(rules: &RuleSet, runs: &[Job<&str>]) -> usize {
    let runs = accounted(runs);
    let mut fields = RunFields::new(&runs);
    let mut settled = 0;
    for rule in rules.rules.iter().filter_map(Rule::on_accounting) {
        let columns = RuleColumns::new(rule, &mut fields).unwrap();
        for (index, run) in runs.iter().enumerate() {
            let Some(verdict) = columns.verdict(index, run) else {
                continue;
            };
            let mut warnings = Warnings::default();
            let walked = rules.judge(rule, run, &mut warnings);
            assert_eq!(
                verdict,
                Verdict::of_evaluated(&rule.tag, walked),
                "{}\n{:?}",
                rule.json,
                run.run
            );
            assert_eq!(warnings.to_json(), None, "{}", rule.json);
            settled += 1;
        }
    }
    settled
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn a_drawn_rule_gives_the_walkers_verdicts(
        term in expression(),
        output in prop_oneof![Just("True".to_owned()), expression()],
        runs in prop::collection::vec(run(), 1..12),
    ) {
        if let Some(rules) = rule_set(&term, &output) {
            assert_equal_to_the_walker(&rules, &runs);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn the_pack_gives_the_walkers_verdicts_and_mostly_from_columns(runs in prop::collection::vec(run(), 200)) {
        let rules = RuleSet::load(&[PathBuf::from(BUILTIN)], None).unwrap();
        let verdicts = runs.len() * rules.rules.iter().filter_map(Rule::on_accounting).count();
        prop_assert!(2 * assert_equal_to_the_walker(&rules, &runs) > verdicts);
    }
}

#[test]
fn arithmetic_with_units_is_not_left_to_the_walker() {
    let rules = rule_set("job.walltime - job.duration", "term > limit").unwrap();
    let runs = [Job {
        elapsed_s: Some(60),
        time_limit_s: Some(3600),
        ..Job::default()
    }];
    let runs = accounted(&runs);
    let columns = RuleColumns::new(&rules.rules[0], &mut RunFields::new(&runs)).unwrap();
    let verdict = columns.verdict(0, &runs[0]).unwrap();
    assert!(verdict.matched);
    assert_eq!(verdict.scalar, Some(3540.0));
}
