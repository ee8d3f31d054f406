//! A rule that needs only a job's own fields, on many runs at once.
//!
//! Invariant: a verdict from here equals that of [`Rule::evaluate`], which gives all those that are left open.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::accounting::Accounted;
use super::rule::{Rule, Term};
use super::scope::Inputs;
use super::verdict::Verdict;
use crate::expr::{Column, ColumnEnv, Dialect, Env, JobFields, Value};
use crate::text::Text;

/// The runs' fields, each looked up once for all rules.
pub struct RunFields<'a> {
    runs: &'a [Accounted<'a>],
    by_name: FxHashMap<Text, Vec<Option<Value>>>,
}

impl<'a> RunFields<'a> {
    pub fn new(runs: &'a [Accounted<'a>]) -> Self {
        Self {
            runs,
            by_name: FxHashMap::default(),
        }
    }
}

impl JobFields for RunFields<'_> {
    fn job_count(&self) -> usize {
        self.runs.len()
    }

    fn values(&mut self, field: &str) -> &[Option<Value>] {
        let of_run = |run: &Accounted| run.field("job", field, Dialect::Python);
        self.by_name
            .entry(field.into())
            .or_insert_with(|| self.runs.iter().map(of_run).collect())
    }
}

/// What each step of a rule gave for each run.
pub struct RuleColumns<'a> {
    rule: &'a Rule,
    is_prepared: Vec<bool>,
    requirements: Vec<Column>,
    has_terms: Vec<bool>,
    output: Column,
    locals: Vec<Option<Column>>,
}

impl<'a> RuleColumns<'a> {
    /// `None` for a rule that only the tree walker can evaluate.
    pub fn new(rule: &'a Rule, fields: &mut RunFields) -> Option<Self> {
        let is_simple = rule.dialect == Dialect::Python
            && rule.needs_no_metric()
            && rule.missing_parameter.is_none();
        if !is_simple {
            return None;
        }
        let run_count = fields.job_count();
        let mut env = ColumnEnv::new(&rule.symbols, &rule.constants, fields);
        let is_prepared = bind(&mut env, &rule.prepare, run_count);
        let conditions = rule.requirements.iter();
        let requirements = conditions
            .map(|condition| env.eval(&condition.expr))
            .collect();
        let has_terms = bind(&mut env, &rule.terms, run_count);
        Some(Self {
            rule,
            is_prepared,
            requirements,
            has_terms,
            output: env.eval(&rule.output),
            locals: env.into_locals(),
        })
    }

    /// The verdict on `run`, which is the one at `index`. `None` if it is left open.
    pub fn verdict(&self, index: usize, run: &Accounted) -> Option<Verdict<'a>> {
        let rule = self.rule;
        if !self.is_prepared[index] {
            return None;
        }
        for (condition, holds) in rule.requirements.iter().zip(&self.requirements) {
            if !holds.truth(index)? {
                return Some(Verdict::skipped(&rule.tag, &condition.reason));
            }
        }
        if !self.has_terms[index] || rule.template.is_err() {
            return None;
        }

        let matched = self.output.truth(index)?;
        let scalar = rule
            .scalar
            .and_then(|slot| self.locals[slot].as_ref()?.value(index));
        let scalar = scalar.and_then(|value| value.magnitude().ok());
        let message = if matched || rule.is_sites_prule_rule() {
            Some(self.message(index, run)?)
        } else {
            None
        };
        Some(Verdict {
            tag: &rule.tag,
            evaluated: true,
            matched,
            scalar: scalar.filter(|number| number.is_finite()),
            message: message.filter(|_| matched).map(Cow::Owned),
            ..Verdict::default()
        })
    }

    /// `None` if the template gives an error or a warning.
    fn message(&self, index: usize, run: &Accounted) -> Option<String> {
        let rule = self.rule;
        let scope = rule.scope(run).ok()?;
        let mut env = Env::new(&rule.symbols, &rule.constants, &scope, rule.dialect);
        for (slot, column) in self.locals.iter().enumerate() {
            if let Some(column) = column {
                env.set(slot, column.value(index));
            }
        }
        let message = rule.template.as_ref().ok()?.render(&mut env).ok()?;
        (!env.read_number_as_seconds).then_some(message)
    }
}

/// Sets each term. Returns for each run whether all of them have a value.
fn bind(env: &mut ColumnEnv, terms: &[Term], run_count: usize) -> Vec<bool> {
    let mut has_all = vec![true; run_count];
    for term in terms {
        let column = env.eval(&term.expr);
        for (index, has_all) in has_all.iter_mut().enumerate() {
            *has_all &= !column.is_open(index);
        }
        env.set(term.slot, column);
    }
    has_all
}

#[cfg(test)]
mod tests;
