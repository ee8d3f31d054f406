//! Expected values are from expr-lang's language definition and from Go's documentation of `fmt` and `text/template`.

use super::value::Go;
use super::{Hint, parse};
use crate::expr::error::Result;
use crate::expr::{Dialect, Env, Host, Symbols, Value};

struct Job;

impl Host for Job {
    fn lookup(&self, name: &str) -> Option<Value> {
        match name {
            "job" => Some(Value::Object("job")),
            "x" => Some(Value::Float(2.5)),
            "third" => Some(Value::Float(1.0 / 3.0)),
            "load" => Some(Value::dict([("avg", Value::Float(61.199))])),
            _ => None,
        }
    }

    fn field(&self, _: &str, name: &str) -> Option<Value> {
        match name {
            "numNodes" => Some(Value::Int(3)),
            "shared" => Some("none".into()),
            "jobState" => Some("failed".into()),
            _ => None,
        }
    }
}

fn evaluated(source: &str) -> Result<String> {
    let mut symbols = Symbols::default();
    let node = parse(source, &mut symbols)?;
    let value = node.evaluate(&mut Env::new(&symbols, &[], &Job, Dialect::Tagger))?;
    Ok(Go::from(&value).to_string())
}

fn rendered(source: &str) -> Result<String> {
    let mut symbols = Symbols::default();
    let hint = Hint::parse(source, &mut symbols)?;
    hint.render(&mut Env::new(&symbols, &[], &Job, Dialect::Tagger))
}

fn assert_results(run: fn(&str) -> Result<String>, cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        let result = run(source).map_err(|error| error.to_string());
        assert_eq!(result.as_deref(), Ok(*expected), "{source}");
    }
}

fn assert_errors<T>(run: impl Fn(&str) -> Result<T>, cases: &[(&str, &str)]) {
    for (source, cause) in cases {
        let error = run(source).err().map(|error| error.to_string());
        let names_cause = error.as_ref().is_some_and(|error| error.contains(cause));
        assert!(names_cause, "{source}: {error:?}");
    }
}

#[test]
fn an_expression_has_gos_meaning() {
    let cases = [
        ("1_000 + 0x10 + .5", "1016.5"),
        ("x < 6 // 3", "true"),
        ("1 /* and\n */ + 2 // more\n + 3", "6"),
        ("-7 % 3", "-1"),
        ("7 / 2", "3.5"),
        ("1 / 0", "+Inf"),
        ("-2 ** 2", "-4"),
        ("2 ^ 3 ^ 2", "512"),
        ("not true == false", "true"),
        ("1 < x < 3", "true"),
        ("3 > x > 2.5", "false"),
        ("1 < 2 == true", "true"),
        ("1..4", "[1 2 3 4]"),
        ("job.numNodes in 1..2 + 1", "true"),
        ("x in 1..4", "false"),
        ("3.0 in [1, job.numNodes,]", "true"),
        ("4 not in [1, 2]", "true"),
        ("'avg' in load", "true"),
        ("job[\"numNodes\"] + job?.numNodes", "6"),
        ("job.missing ?? 3", "3"),
        ("job.user == nil", "true"),
        ("unknown?.a.b", "<nil>"),
        ("unknown == 1", "false"),
        ("[1, 2, 3][-1]", "3"),
        (
            "job.shared startsWith 'no' and job.shared endsWith 'ne'",
            "true",
        ),
        ("job.shared not contains 'on'", "false"),
        ("job.shared matches `^n\\w+$`", "true"),
        ("'none' matches job.shared + '$'", "true"),
        ("job.jobState == 'failed'", "false"),
        ("string(job.jobState) == 'failed'", "true"),
        ("x | round()", "3"),
        ("x | round() > 2", "true"),
        ("[1, 2, 3] | filter(# > 1) | map(# * 2) | sum()", "10"),
        ("x > 2 ? 'a' : 'b'", "a"),
        ("if x > 3 { 1 } else if x > 2 { 2 } else { 3 }", "2"),
        ("let y = x * 2; let z = y + 1; z > y", "true"),
        ("false && unknown > 1", "false"),
        (
            "[min(3, 1, 2), max([1, 4], 2), mean(1, 2), median([5, 1, 2, 4])]",
            "[1 4 1.5 3]",
        ),
        ("[median(5, 1, 2), mean([]), max([])]", "[2 0 <nil>]"),
        (
            "[round(-2.5), int(-2.7), int('12'), float('1.5'), abs(-3)]",
            "[-3 -2 12 1.5 3]",
        ),
        ("[ceil(x), floor(x), len('größe'), len(1..3)]", "[3 2 5 3]"),
        ("upper(job.shared) + lower('A') + string(2.0)", "NONEa2"),
        (
            "[all([x, 3], # > 2), any([1, 2], {# > 2}), none([], #)]",
            "[true false true]",
        ),
        ("[one(1..3, # > 2), count(1..3, # > 1)]", "[true 2]"),
        ("all([[1], [2]], any(#, # > 1))", "false"),
    ];
    assert_results(evaluated, &cases);
}

#[test]
fn what_fails_in_go_fails() {
    let cases = [
        ("x % 2", "integers only"),
        ("round(x) % 2", "integers only"),
        ("1 % 0", "divide by zero"),
        ("x && true", "true or false"),
        ("!0", "true or false"),
        ("true + 1", "a number"),
        ("unknown + 1", "found nil"),
        ("unknown.avg", "cannot fetch"),
        ("'n' in job.shared", "an array"),
        ("job.jobState contains 'f'", "a string"),
        ("job.smt == 1", "not known"),
        ("[1][1]", "out of range"),
        ("len(1..9000000000000)", "budget"),
    ];
    assert_errors(evaluated, &cases);
}

#[test]
fn what_is_not_supported_is_refused_by_name_before_any_job() {
    let deep = "(".repeat(100) + "1" + &")".repeat(100);
    let cases = [
        ("now() > 1", "the function `now`"),
        ("round(x, 2)", "`round` with 2 arguments"),
        ("{a: 1}.a", "a map"),
        ("[1, 2][0:1]", "a slice"),
        ("$env.x", "`$env`"),
        ("map([1], #index)", "`#index`"),
        ("load.mean()", "a method"),
        ("x ?: 1", "`?:`"),
        ("x ?? 3 == 3", "after `??`"),
        ("let max = 1; max", "declare `max`"),
        ("load.limits.peek", "no limit `peek`"),
        ("'a' matches '('", "regular expression"),
        ("1 if x else 2", "syntax error"),
        ("# > 1", "syntax error"),
        ("1 /* open", "not closed"),
        (&deep, "nested deeper"),
    ];
    assert_errors(|source| parse(source, &mut Symbols::default()), &cases);
}

#[test]
fn a_hint_prints_as_in_go() {
    let cases = [
        ("{{.load.avg}} of {{ .job.numNodes }}", "61.2 of 3"),
        (
            "{{.nothing}} {{.nothing.more}} {{.load.more}}",
            "<no value> <no value> <no value>",
        ),
        ("{{.load}}", "map[avg:61.2]"),
        (
            "{{999999.5}} {{1000000.0}} {{1000000}}",
            "999999.5 1e+06 1000000",
        ),
        ("{{printf \"%.4f\" .third}}", "0.3300"),
        ("{{.x | printf \"%.0f%%\"}}", "2%"),
        (
            "{{printf \"%6.1f|%-4d|%03d|%+.1e\" .x 7 -7 1234.5}}",
            "   2.5|7   |-07|+1.2e+03",
        ),
        (
            "{{printf \"%s %v %t %.2g\" .job.jobState .x true 1234.5}}",
            "failed 2.5 true 1.2e+03",
        ),
        ("{{printf \"%d\" .x}}", "%!d(float64=2.5)"),
        ("{{if gt .x 2.0}}high{{else}}low{{end}}", "high"),
        (
            "{{if lt .x 1.0}}a{{else if le .x 2.5}}b{{else}}c{{end}}",
            "b",
        ),
        (
            "{{if and (eq .job.jobState \"a\" \"failed\") (not .nothing)}}yes{{end}}",
            "yes",
        ),
        (
            "{{or .nothing 0 \"else\"}} {{ne .job.numNodes 3}}",
            "else false",
        ),
        ("{{with .job}}{{.numNodes}} at {{$.x}}{{end}}", "3 at 2.5"),
        ("{{with .nothing}}{{.}}{{else}}{{.x}}{{end}}", "2.5"),
        ("a {{/* }} */}}b {{- /* note */ -}} c", "a bc"),
        ("a {{- .x -}} b {{-3}}", "a2.5b -3"),
    ];
    assert_results(rendered, &cases);
    assert_errors(rendered, &[("{{if gt .x 2}}{{end}}", "cannot compare")]);
}

#[test]
fn a_hint_that_is_not_supported_is_refused_by_name() {
    let cases = [
        ("{{range .x}}{{end}}", "`range`"),
        ("{{.x | html}}", "`html`"),
        ("{{$y := 1}}", "a variable"),
        ("{{printf \"%x\" 1}}", "`%x`"),
        ("{{printf \"%d %d\" 1}}", "for 2 values"),
        ("{{if .x}}", "has no `{{end}}`"),
        ("{{end}}", "no `if`"),
        ("{{.x", "expected `}}`"),
    ];
    assert_errors(
        |source| Hint::parse(source, &mut Symbols::default()),
        &cases,
    );
}
