//! The mistakes in a rule that show without a job.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail};

use super::file::{Quoted, Spec};
use super::names::{JOB_FIELDS, NAMES, THREAD_FIELDS};
use super::parameters::Parameters;
use super::rule::{Rule, Term};
use crate::expr::{self, BUILTINS, Dialect, Expr, Known, Unit, Value};
use crate::text::{self, Text};

/// Python's ways to the file system and the interpreter. A rule that names one is refused, not merely failed.
const FORBIDDEN: [&str; 9] = [
    "open",
    "eval",
    "exec",
    "compile",
    "globals",
    "locals",
    "vars",
    "input",
    "breakpoint",
];

#[derive(Default)]
pub struct Diagnostics {
    /// What is odd and does no harm.
    pub warnings: Vec<String>,
    /// Mistakes that will fail one rule on every job, and leave the others alone.
    pub mistakes: Vec<String>,
}

/// Checks the rule, and returns the metrics that it needs: those that it lists, or else those that it names.
pub fn review(
    rule: &Rule,
    spec: &Spec,
    parameters: &Parameters,
    known_metrics: &BTreeSet<Text>,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Text>> {
    let mut review = Review {
        rule,
        spec,
        parameters,
        known_metrics,
        diagnostics,
        bound: Vec::new(),
        named_metrics: Vec::new(),
    };
    review.parameters()?;
    review.terms(&rule.prepare)?;
    for condition in &rule.requirements {
        review.expression(&condition.expr, &condition.source)?;
    }
    review.terms(&rule.terms)?;
    if rule.dialect == Dialect::Tagger {
        review.expression(&rule.output, &spec.output)?;
    } else {
        review.outputs();
        review.template();
    }
    review
        .diagnostics
        .warnings
        .extend_from_slice(&spec.warnings);
    Ok(spec.metrics.clone().unwrap_or(review.named_metrics))
}

struct Review<'a> {
    rule: &'a Rule,
    spec: &'a Spec,
    parameters: &'a Parameters,
    /// Those that any rule declares.
    known_metrics: &'a BTreeSet<Text>,
    diagnostics: &'a mut Diagnostics,
    /// The slots of the terms so far.
    bound: Vec<usize>,
    /// In a rule that lists no metrics, each name that is a known metric or that nothing defines.
    named_metrics: Vec<Text>,
}

impl Review<'_> {
    fn parameters(&mut self) -> Result<()> {
        let rule = self.rule;
        let is_set = |name: &str| self.parameters.get(name, rule.dialect).is_some();
        for name in self
            .spec
            .parameters
            .iter()
            .filter(|name| !is_set(&name.text))
        {
            let help = text::suggestion(&name.text, self.parameters.names());
            let message = format!(
                "the parameter `{}` is not set, so `{}` is skipped for every job{help}",
                name.text, rule.tag
            );
            self.diagnostics
                .warnings
                .push(name.whole_diagnostic(&message));
        }
        if let Some(name) = rule.metrics.iter().find(|name| is_set(name)) {
            bail!(
                "`{name}` is both a metric of {} and a parameter\nhelp: rename the parameter",
                rule.path
            );
        }
        Ok(())
    }

    fn terms(&mut self, terms: &[Term]) -> Result<()> {
        for term in terms {
            self.expression(&term.expr, &term.source)?;
            let name = self.rule.symbols.name(term.slot);
            let hides_input = !self.bound.contains(&term.slot)
                && self.is_input(term.slot)
                && !BUILTINS.contains(&name);
            if hides_input && self.rule.is_sites_prule_rule() {
                let message = format!(
                    "the term `{name}` hides an input of that name from here on\nhelp: rename the term"
                );
                self.diagnostics
                    .warnings
                    .push(term.source.whole_diagnostic(&message));
            }
            self.bound.push(term.slot);
        }
        Ok(())
    }

    fn expression(&mut self, expr: &Expr, source: &Quoted) -> Result<()> {
        for (slot, span) in expr::free_names(expr) {
            let name = self.rule.symbols.name(slot);
            if self.bound.contains(&slot) {
                continue;
            }
            if !self.is_input(slot) {
                self.undefined_name(name, source, span)?;
            } else if self.spec.metrics.is_none() && self.known_metrics.contains(name) {
                self.take_as_metric(name);
            }
        }
        if let Some(span) = expr.comparison_of_state() {
            let message = "in cc-backend `job.jobState` never equals a string, and so it does not here\nhelp: write `string(job.jobState)`";
            self.diagnostics
                .warnings
                .push(source.diagnostic(span, message));
        }
        if self.rule.dialect == Dialect::Python {
            self.units_and_fields(expr, source);
        }
        Ok(())
    }

    fn undefined_name(&mut self, name: &str, source: &Quoted, span: Range<usize>) -> Result<()> {
        if FORBIDDEN.contains(&name) || name.starts_with("__") {
            let message = format!(
                "`{name}` is not defined\nnote: a rule cannot reach files, the network or the environment"
            );
            bail!(source.diagnostic(span, &message));
        }
        if self.spec.metrics.is_none() {
            self.take_as_metric(name);
            return Ok(());
        }
        let nearest = self.nearest(name);
        let message = format!(
            "`{name}` is not defined\nhelp: the nearest known name is `{nearest}`; a metric must be listed under `metrics`"
        );
        let shown = source.diagnostic(span, &message);
        if self.rule.dialect == Dialect::Tagger {
            // In the tagger an unknown name is nil.
            self.diagnostics.warnings.push(shown);
        } else if text::is_likely_typo(name, &nearest) {
            bail!(shown);
        } else {
            self.diagnostics.mistakes.push(shown);
        }
        Ok(())
    }

    fn take_as_metric(&mut self, name: &str) {
        if !self.is_named_metric(name) {
            self.named_metrics.push(name.into());
        }
    }

    fn is_named_metric(&self, name: &str) -> bool {
        self.named_metrics.iter().any(|metric| metric == name)
    }

    fn units_and_fields(&mut self, expr: &Expr, source: &Quoted) {
        for error in expr::check(expr, &self.rule.symbols, self) {
            self.diagnostics
                .mistakes
                .push(source.diagnostic(error.span(), error.message()));
        }
    }

    /// `output` and `output_scalar` must each name a term.
    fn outputs(&mut self) {
        if let Some(shown) = self.unknown_term(&self.spec.output) {
            self.diagnostics.mistakes.push(shown);
        }
        if let Some(scalar) = &self.spec.scalar
            && let Some(shown) = self.unknown_term(scalar)
        {
            self.diagnostics.warnings.push(shown);
        }
    }

    fn unknown_term(&self, name: &Quoted) -> Option<String> {
        if self.term_names().any(|term| term == name.text) {
            return None;
        }
        let help = text::suggestion(&name.text, self.term_names());
        Some(name.whole_diagnostic(&format!("no term is called `{}`{help}", name.text)))
    }

    fn template(&mut self) {
        let (Ok(template), Some(source)) = (&self.rule.template, &self.spec.template) else {
            return;
        };
        let parts = template.parts();
        self.bound.extend(parts.bound_slots);
        for expr in parts.expressions {
            self.template_expression(expr, source);
        }
    }

    /// An undefined name prints as nothing, so it is no mistake.
    fn template_expression(&mut self, expr: &Expr, source: &Quoted) {
        for (slot, span) in expr::free_names(expr) {
            let name = self.rule.symbols.name(slot);
            if !self.bound.contains(&slot) && !self.is_input(slot) && !self.is_named_metric(name) {
                let message = format!(
                    "`{name}` is not defined, and prints as nothing\nhelp: the nearest known name is `{}`",
                    self.nearest(name)
                );
                self.diagnostics
                    .warnings
                    .push(source.diagnostic(span, &message));
            }
        }
        self.units_and_fields(expr, source);
    }

    fn is_input(&self, slot: usize) -> bool {
        let name = self.rule.symbols.name(slot);
        let is_given = match self.rule.dialect {
            Dialect::Tagger => self.rule.metrics.iter().any(|metric| metric == name),
            _ => NAMES.contains(&name) || self.known_metrics.contains(name),
        };
        is_given || self.rule.constants[slot].is_some() || self.spec.declares(name)
    }

    fn term_names(&self) -> impl Iterator<Item = &str> {
        self.bound.iter().map(|&slot| self.rule.symbols.name(slot))
    }

    fn nearest(&self, name: &str) -> String {
        let known = self
            .term_names()
            .chain(self.parameters.names())
            .chain(self.known_metrics.iter().map(Text::as_str))
            .chain(NAMES)
            .chain(BUILTINS.iter().copied());
        text::nearest(name, known).unwrap_or_default().to_owned()
    }
}

impl Review<'_> {
    fn is_hidden(&self, name: &str) -> bool {
        self.rule
            .symbols
            .find(name)
            .is_some_and(|slot| self.bound.contains(&slot))
    }
}

impl Known for Review<'_> {
    fn constant(&self, slot: usize) -> Option<&Value> {
        self.rule.constants[slot]
            .as_ref()
            .filter(|_| !self.bound.contains(&slot))
    }

    fn is_metric(&self, name: &str) -> bool {
        self.known_metrics.contains(name) && !self.is_hidden(name)
    }

    fn field_unit(&self, object: &str, field: &str) -> Option<Unit> {
        (object == "job" && matches!(field, "duration" | "walltime") && !self.is_hidden(object))
            .then_some(Unit::SECOND)
    }

    fn meant_field(&self, object: &str, field: &str) -> Option<&'static str> {
        let known: &[&str] = match object {
            _ if self.is_hidden(object) => return None,
            "job" => &JOB_FIELDS,
            "numthreads" => &THREAD_FIELDS,
            _ => return None,
        };
        known
            .iter()
            .copied()
            .find(|meant| text::is_likely_typo(field, meant))
            .filter(|_| !known.contains(&field))
    }
}
