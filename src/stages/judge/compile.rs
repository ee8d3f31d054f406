//! From a rule as written to one that is ready to run, with every mistake that shows without a job.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::RuleSet;
use super::file::{Quoted, Requirement, Spec};
use super::inputs::{JOB_FIELDS, NAMES, THREAD_FIELDS};
use super::parameters::Parameters;
use crate::expr::{self, BUILTINS, Dialect, Expr, Known, Symbols, Template, Unit, Value};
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
    /// prule renders a message even without a match, and counts its errors.
    pub(super) rehearses: bool,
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

impl Rule {
    pub(super) fn compile(
        spec: Spec,
        parameters: &Parameters,
        is_builtin: bool,
        set: &mut RuleSet,
    ) -> Result<Self> {
        let dialect = if spec.is_tagger {
            Dialect::Tagger
        } else {
            Dialect::Python
        };
        let mut symbols = Symbols::default();
        let prepare = terms(spec.prepare, dialect, &mut symbols)?;
        let for_all = parameters
            .job_requirements
            .iter()
            .filter(|_| !spec.is_tagger);
        let for_all = for_all.map(|source| Requirement {
            source: source.clone(),
            reason: None,
        });
        let requirements =
            for_all
                .chain(spec.requirements)
                .map(|Requirement { source, reason }| {
                    let reason = reason
                        .unwrap_or_else(|| format!("requirement not met: {}", source.text))
                        .into();
                    Ok(Condition {
                        expr: parse(&source, dialect, &mut symbols)?,
                        source,
                        reason,
                    })
                });
        let requirements = requirements.collect::<Result<Vec<_>>>()?;
        let terms = terms(spec.terms, dialect, &mut symbols)?;
        let template = match &spec.template {
            None => Ok(Template::default()),
            Some(source) if spec.is_tagger => Ok(hint(source, &mut symbols)?),
            Some(source) => Template::jinja(&source.text, &mut symbols).map_err(|error| {
                set.mistakes
                    .push(source.diagnostic(error.span(), error.message()));
                Text::from(format!("template: {error}"))
            }),
        };
        let mut rule = Self {
            output: parse(&spec.output, dialect, &mut symbols)?,
            scalar: spec.scalar.as_ref().map(|name| symbols.slot(&name.text)),
            optional_metrics: spec
                .optional_metrics
                .into_iter()
                .map(|name| (symbols.slot(&name), name))
                .collect(),
            missing_parameter: spec
                .parameters
                .iter()
                .find(|name| parameters.get(&name.text, dialect).is_none())
                .map(|name| name.text.as_str().into()),
            metrics: spec.metrics.clone().unwrap_or_default(),
            fallback: None,
            constants: Vec::new(),
            fingerprint: 0,
            rehearses: !is_builtin && !spec.is_tagger,
            name: spec.name,
            tag: spec.tag,
            path: spec.path,
            json: spec.json,
            dialect,
            symbols,
            prepare,
            requirements,
            terms,
            template,
        };
        let constant = |name: &str| match name {
            "rule" if !spec.is_tagger => serde_json::from_str(&rule.json)
                .ok()
                .map(|json| Value::from_json(&json)),
            // The tagger shows a rule only the parameters that it declares.
            _ if spec.is_tagger && spec.parameters.iter().all(|declared| declared.text != name) => {
                None
            }
            _ if spec.is_tagger => parameters.get(name, dialect).cloned(),
            _ => parameters
                .get(name, dialect)
                .cloned()
                .or_else(|| expr::builtin(name)),
        };
        // `job` is the same object for every job, so it need not be looked up for each.
        rule.constants = rule
            .symbols
            .names()
            .map(|name| constant(name).or((name == "job").then_some(Value::Object("job"))))
            .collect();
        rule.fingerprint = rule.fingerprint_with(parameters, &spec.parameters);
        let mut review = Review {
            rule: &rule,
            set,
            parameters,
            declared: &spec.parameters,
            unknown: Vec::new(),
        };
        review.all(
            &spec.output,
            spec.scalar.as_ref(),
            spec.template.as_ref(),
            spec.metrics.is_some(),
        )?;
        if spec.metrics.is_none() {
            rule.metrics = review.unknown;
        }
        set.warnings.extend(spec.warnings);
        Ok(rule)
    }

    fn fingerprint_with(&self, parameters: &Parameters, declared: &[Quoted]) -> i64 {
        let names = self
            .symbols
            .names()
            .chain(declared.iter().map(|name| name.text.as_str()));
        let values: Vec<_> = names.map(|name| parameters.written(name)).collect();
        let requirements: Vec<_> = self
            .requirements
            .iter()
            .map(|condition| &condition.source.text)
            .collect();
        text::fingerprint_of(&(&self.json, requirements, values)) as i64
    }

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
}

fn parse(source: &Quoted, dialect: Dialect, symbols: &mut Symbols) -> Result<Expr> {
    expr::parse(&source.text, dialect, symbols)
        .map_err(|error| anyhow!(source.diagnostic(error.span(), error.message())))
}

/// A hint that cannot be read refuses its rule, which would else lack the message that cc-backend gives.
fn hint(source: &Quoted, symbols: &mut Symbols) -> Result<Template> {
    Template::go(&source.text, symbols)
        .map_err(|error| anyhow!(source.diagnostic(error.span(), error.message())))
}

fn terms(
    written: Vec<(Text, Quoted)>,
    dialect: Dialect,
    symbols: &mut Symbols,
) -> Result<Vec<Term>> {
    written
        .into_iter()
        .map(|(name, source)| {
            Ok(Term {
                expr: parse(&source, dialect, symbols)?,
                slot: symbols.slot(&name),
                source,
            })
        })
        .collect()
}

struct Review<'a> {
    rule: &'a Rule,
    set: &'a mut RuleSet,
    parameters: &'a Parameters,
    declared: &'a [Quoted],
    /// Names that nothing defines, which in a rule without `metrics` are its metrics.
    unknown: Vec<Text>,
}

impl Review<'_> {
    fn all(
        &mut self,
        output: &Quoted,
        scalar: Option<&Quoted>,
        template: Option<&Quoted>,
        lists_metrics: bool,
    ) -> Result<()> {
        let rule = self.rule;
        for name in self
            .declared
            .iter()
            .filter(|name| self.parameters.get(&name.text, rule.dialect).is_none())
        {
            let help = text::suggestion(&name.text, self.parameters.names());
            let message = format!(
                "the parameter `{}` is not set, so `{}` is skipped for every job{help}",
                name.text, rule.tag
            );
            self.set.warnings.push(name.whole_diagnostic(&message));
        }
        if let Some(name) = rule
            .metrics
            .iter()
            .find(|name| self.parameters.get(name, rule.dialect).is_some())
        {
            bail!(
                "`{name}` is both a metric of {} and a parameter\nhelp: rename the parameter",
                rule.path
            );
        }
        let mut bound = Vec::new();
        self.terms(&rule.prepare, &mut bound, lists_metrics)?;
        for condition in &rule.requirements {
            self.expression(&condition.expr, &condition.source, &bound, lists_metrics)?;
        }
        self.terms(&rule.terms, &mut bound, lists_metrics)?;
        let term_names = || bound.iter().map(|&slot| rule.symbols.name(slot));
        if rule.dialect == Dialect::Tagger {
            return self.expression(&rule.output, output, &bound, lists_metrics);
        }
        for (name, is_fatal) in [(Some(output), true), (scalar, false)] {
            if let Some(name) = name.filter(|name| term_names().all(|term| term != name.text)) {
                let shown = name.whole_diagnostic(&format!(
                    "no term is called `{}`{}",
                    name.text,
                    text::suggestion(&name.text, term_names())
                ));
                if is_fatal {
                    self.set.mistakes.push(shown)
                } else {
                    self.set.warnings.push(shown)
                }
            }
        }
        if let Some((Ok(parsed), source)) = template.map(|source| (&rule.template, source)) {
            let (exprs, own) = parsed.parts();
            bound.extend(own);
            exprs
                .into_iter()
                .for_each(|expr| self.message_part(expr, source, &bound));
        }
        Ok(())
    }

    fn terms(&mut self, terms: &[Term], bound: &mut Vec<usize>, lists_metrics: bool) -> Result<()> {
        for term in terms {
            self.expression(&term.expr, &term.source, bound, lists_metrics)?;
            let name = self.rule.symbols.name(term.slot);
            if !bound.contains(&term.slot)
                && self.is_input(term.slot)
                && !BUILTINS.contains(&name)
                && self.rule.rehearses
            {
                let message = format!(
                    "the term `{name}` hides an input of that name from here on\nhelp: rename the term"
                );
                self.set
                    .warnings
                    .push(term.source.whole_diagnostic(&message));
            }
            bound.push(term.slot);
        }
        Ok(())
    }

    fn is_input(&self, slot: usize) -> bool {
        let name = self.rule.symbols.name(slot);
        let is_given = match self.rule.dialect {
            Dialect::Tagger => self.rule.metrics.iter().any(|metric| metric == name),
            _ => NAMES.contains(&name) || self.set.metrics.contains(name),
        };
        is_given
            || self.rule.constants[slot].is_some()
            || self.declared.iter().any(|known| known.text == name)
    }

    fn nearest(&self, name: &str, bound: &[usize]) -> String {
        let terms = bound.iter().map(|&slot| self.rule.symbols.name(slot));
        let fixed = NAMES.iter().chain(BUILTINS).copied();
        let known = terms
            .chain(self.parameters.names())
            .chain(self.set.metrics.iter().map(Text::as_str))
            .chain(fixed);
        text::nearest(name, known).unwrap_or_default().to_owned()
    }

    fn expression(
        &mut self,
        expr: &Expr,
        source: &Quoted,
        bound: &[usize],
        lists_metrics: bool,
    ) -> Result<()> {
        for (slot, span) in expr::free_names(expr) {
            let name = self.rule.symbols.name(slot);
            if bound.contains(&slot) || self.is_input(slot) {
                if !lists_metrics
                    && !bound.contains(&slot)
                    && self.set.metrics.contains(name)
                    && !self.unknown.iter().any(|known| known == name)
                {
                    self.unknown.push(name.into());
                }
                continue;
            }
            if FORBIDDEN.contains(&name) || name.starts_with("__") {
                bail!(source.diagnostic(
                    span,
                    &format!(
                        "`{name}` is not defined\nnote: a rule cannot reach files, the network or the environment"
                    )
                ));
            }
            let near = self.nearest(name, bound);
            let shown = source.diagnostic(span, &format!("`{name}` is not defined\nhelp: the nearest known name is `{near}`; a metric must be listed under `metrics`"));
            match (lists_metrics, self.rule.dialect) {
                (false, _) if self.unknown.iter().any(|known| known == name) => {}
                (false, _) => self.unknown.push(name.into()),
                // In the tagger an unknown name is nil.
                (true, Dialect::Tagger) => self.set.warnings.push(shown),
                (true, _) if text::is_slip(name, &near) => bail!(shown),
                (true, _) => self.set.mistakes.push(shown),
            }
        }
        if let Some(span) = expr.comparison_of_state() {
            let message = "in cc-backend `job.jobState` never equals a string, and so it does not here\nhelp: write `string(job.jobState)`";
            self.set.warnings.push(source.diagnostic(span, message));
        }
        if self.rule.dialect == Dialect::Python {
            let found = expr::check(
                expr,
                &self.rule.symbols,
                &Inputs {
                    review: self,
                    bound,
                },
            );
            self.set.mistakes.extend(
                found
                    .iter()
                    .map(|error| source.diagnostic(error.span(), error.message())),
            );
        }
        Ok(())
    }

    /// An undefined name prints as nothing, so it is no mistake.
    fn message_part(&mut self, expr: &Expr, source: &Quoted, bound: &[usize]) {
        for (slot, span) in expr::free_names(expr) {
            let name = self.rule.symbols.name(slot);
            if !bound.contains(&slot)
                && !self.is_input(slot)
                && !self.unknown.iter().any(|known| known == name)
            {
                let message = format!(
                    "`{name}` is not defined, and prints as nothing\nhelp: the nearest known name is `{}`",
                    self.nearest(name, bound)
                );
                self.set.warnings.push(source.diagnostic(span, &message));
            }
        }
        let found = expr::check(
            expr,
            &self.rule.symbols,
            &Inputs {
                review: self,
                bound,
            },
        );
        self.set.mistakes.extend(
            found
                .iter()
                .map(|error| source.diagnostic(error.span(), error.message())),
        );
    }
}

struct Inputs<'a> {
    review: &'a Review<'a>,
    bound: &'a [usize],
}

impl Inputs<'_> {
    fn is_hidden(&self, name: &str) -> bool {
        self.review
            .rule
            .symbols
            .find(name)
            .is_some_and(|slot| self.bound.contains(&slot))
    }
}

impl Known for Inputs<'_> {
    fn constant(&self, slot: usize) -> Option<&Value> {
        self.review.rule.constants[slot]
            .as_ref()
            .filter(|_| !self.bound.contains(&slot))
    }

    fn is_metric(&self, name: &str) -> bool {
        self.review.set.metrics.contains(name) && !self.is_hidden(name)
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
            .find(|meant| text::is_slip(field, meant))
            .filter(|_| !known.contains(&field))
    }
}
