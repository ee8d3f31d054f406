//! The parsers, compiled from the project's own files: they are private, and instrumenting Polars would take long.
#![allow(dead_code, unused_imports)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/expr/mod.rs"]
mod expr;
#[path = "../../src/files.rs"]
mod files;
#[path = "../../src/json.rs"]
mod json;
#[path = "../../src/metrics/mod.rs"]
mod metrics;
#[path = "../../src/sources/archive/scan.rs"]
mod scan;
#[path = "../../src/sources"]
mod sources {
    pub mod slurm;
}
#[path = "../../src/tables/mod.rs"]
mod tables;
#[path = "../../src/text.rs"]
mod text;
#[path = "../../src/time/mod.rs"]
mod time;

use expr::{Array, Dialect, Env, Form, Host, Symbols, Template, Value};
use sources::slurm;

/// What is left after scanning is JSON exactly if the whole was.
pub fn scanner(bytes: &[u8]) {
    let (mut scanned, is_json) = (scan::Scanned::default(), |bytes: &[u8]| {
        serde_json::from_slice::<serde_json::Value>(bytes).is_ok()
    });
    if scan::scan(bytes, &mut scanned).is_ok() {
        assert_eq!(is_json(&scanned.skeleton), is_json(bytes));
    }
}

pub fn dumps(bytes: &[u8]) {
    let _ = slurm::read_all(
        &slurm::Source::Bytes("dump".into(), bytes.to_vec()),
        &slurm::Options::default(),
    );
}

struct Inputs;

impl Host for Inputs {
    fn lookup(&self, name: &str) -> Option<Value> {
        let data = || Array {
            starts: vec![0, 3],
            rows: 3,
            form: Form::Data,
            ..Array::vector(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
        };
        expr::builtin(name).or_else(|| {
            Some(if name.len() > 1 {
                data().into()
            } else {
                Value::seconds(7)
            })
        })
    }
}

pub fn expressions(source: &str) {
    for dialect in [Dialect::Python, Dialect::Tagger] {
        let mut symbols = Symbols::default();
        if let Ok(parsed) = expr::parse(source, dialect, &mut symbols) {
            let _ = Env::new(&symbols, &[], &Inputs, dialect)
                .eval(&parsed)
                .map(|value| (value.to_string(), expr::describe(&value)));
        }
    }
    for parse in [Template::jinja, Template::go] {
        let mut symbols = Symbols::default();
        if let Ok(template) = parse(source, &mut symbols) {
            let _ = template.render(&mut Env::new(&symbols, &[], &Inputs, Dialect::Python));
        }
    }
}
