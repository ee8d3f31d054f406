//! A rule that is ready to run.

use std::sync::Arc;

use super::file::Quoted;
use crate::expr::{Dialect, Expr, Symbols, Template, Value};
use crate::text::Text;

pub struct Rule {
    pub name: String,
    pub tag: Text,
    pub path: Arc<str>,
    /// The rule as it is written.
    pub json: String,
    /// Changes with the rule, and with any parameter that it uses.
    pub fingerprint: i64,
    pub metrics: Vec<Text>,
    /// Judges the runs for which this rule has no series.
    pub(super) fallback: Option<Box<Rule>>,
    pub(super) optional_metrics: Vec<(usize, Text)>,
    pub(super) dialect: Dialect,
    pub(super) symbols: Symbols,
    /// Parameters and functions, by slot.
    pub(super) constants: Vec<Option<Value>>,
    pub(super) missing_parameter: Option<Text>,
    pub(super) prepare: Vec<Term>,
    pub(super) requirements: Vec<Condition>,
    pub(super) terms: Vec<Term>,
    pub(super) output: Expr,
    pub(super) scalar: Option<usize>,
    pub(super) template: Result<Template, Text>,
    pub(super) origin: Origin,
}

pub(super) struct Term {
    pub slot: usize,
    pub expr: Expr,
    pub source: Quoted,
}

pub(super) struct Condition {
    pub expr: Expr,
    pub source: Quoted,
    pub reason: Text,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Builtin,
    Site,
}

impl Rule {
    pub fn needs_no_metric(&self) -> bool {
        self.metrics.is_empty() && self.optional_metrics.is_empty()
    }

    /// The rule that judges a run without series: this one, or its fallback.
    pub(super) fn on_accounting(&self) -> Option<&Self> {
        if self.needs_no_metric() {
            Some(self)
        } else {
            self.fallback.as_deref()
        }
    }

    /// Each term's name and expression, in order.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.prepare
            .iter()
            .chain(&self.terms)
            .map(|term| (self.symbols.name(term.slot), term.source.text.as_str()))
    }

    /// Such a rule keeps prule's habits: its message is rendered even without a match, and its errors count.
    pub(super) fn is_sites_prule_rule(&self) -> bool {
        self.origin == Origin::Site && self.dialect == Dialect::Python
    }
}
