//! Expressions typed by a rule's author, evaluated on one job.

use anyhow::{Result, anyhow};
use indexmap::IndexMap;

use super::Rule;
use super::archived::Archived;
use super::evaluate::Halt;
use super::names::NAMES;
use super::rule_set::RuleSet;
use super::scope::{Inputs, Scope};
use crate::expr::{self, BUILTINS, Dialect, Env, Symbols, Template, Value};
use crate::metrics::Edges;
use crate::sources::archive::Job;
use crate::text::{self, Text};

pub struct Session<'a> {
    set: &'a RuleSet,
    scope: Scope<'a>,
    metric_names: Vec<Text>,
    bound: IndexMap<Text, Value>,
}

impl RuleSet {
    /// Opens a job with all its metrics loaded.
    pub fn explore<T>(
        &self,
        job: &mut Job,
        edges: Edges,
        body: impl FnOnce(&mut Session) -> T,
    ) -> T {
        let metric_names: Vec<Text> = job
            .metrics
            .iter()
            .map(|metric| metric.name.clone())
            .collect();
        Archived::with(
            job,
            edges,
            |_| true,
            |inputs| {
                let least = metric_names
                    .iter()
                    .filter_map(|name| inputs.samples(name, Dialect::Python))
                    .min();
                let scope = Scope {
                    inputs,
                    dialect: Dialect::Python,
                    least_samples: least.map_or(i64::MAX, |least| least as i64),
                    listed_metrics: Vec::new(),
                };
                body(&mut Session {
                    set: self,
                    scope,
                    metric_names,
                    bound: IndexMap::new(),
                })
            },
        )
    }
}

impl Session<'_> {
    /// Takes the rule's view of the job, or says why the rule does not apply to it.
    pub fn enter(&mut self, rule: &Rule) -> Result<(), Text> {
        let why = |(Halt::Skipped(why) | Halt::Failed(why))| why;
        self.scope = rule.scope(self.scope.inputs).map_err(why)?;
        rule.admit(
            &mut Env::new(&rule.symbols, &rule.constants, &self.scope, rule.dialect),
            self.scope.inputs,
        )
        .map_err(why)?;
        let constants = rule
            .symbols
            .names()
            .zip(&rule.constants)
            .filter_map(|(name, value)| Some((name.into(), value.clone()?)));
        let optional = rule.optional_metrics.iter().map(|(_, name)| {
            (
                name.clone(),
                self.scope
                    .inputs
                    .lookup(name, rule.dialect)
                    .unwrap_or_default(),
            )
        });
        self.bound = constants.chain(optional).collect();
        Ok(())
    }

    /// The rule's own verdict, whatever was bound at the prompt.
    pub fn finding(&self, rule: &Rule) -> crate::tables::Finding {
        self.set.judge(
            rule,
            self.scope.inputs,
            &mut crate::error::Warnings::default(),
        )
    }

    pub fn bind(&mut self, name: &str, value: Value) {
        self.bound.insert(name.into(), value);
    }

    pub fn eval(&self, source: &str) -> Result<Value> {
        let mut symbols = Symbols::default();
        let parsed = expr::parse(source, self.scope.dialect, &mut symbols);
        self.run(source, &symbols, |env| env.eval(&parsed?))
    }

    pub fn render(&self, source: &str) -> Result<String> {
        let mut symbols = Symbols::default();
        let parsed = Template::jinja(source, &mut symbols);
        self.run(source, &symbols, |env| parsed?.render(env))
    }

    fn run<T>(
        &self,
        source: &str,
        symbols: &Symbols,
        body: impl FnOnce(&mut Env) -> expr::Result<T>,
    ) -> Result<T> {
        let constant = |name| {
            self.bound
                .get(name)
                .or(self.set.parameters.get(name, self.scope.dialect))
                .cloned()
                .or_else(|| expr::builtin(name))
        };
        let constants: Vec<_> = symbols.names().map(constant).collect();
        body(&mut Env::new(
            symbols,
            &constants,
            &self.scope,
            self.scope.dialect,
        ))
        .map_err(|error| {
            let of_session = self
                .bound
                .keys()
                .chain(&self.metric_names)
                .map(Text::as_str);
            let known = of_session
                .chain(self.set.parameters.names())
                .chain(NAMES)
                .chain(BUILTINS.iter().copied());
            let help = match error.missing() {
                Some(("", name)) => text::suggestion(name, known.filter(|known| *known != name)),
                _ => String::new(),
            };
            anyhow!(text::diagnostic(
                "expression",
                source,
                error.span(),
                &format!("{error}{help}")
            ))
        })
    }
}
