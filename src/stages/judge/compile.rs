//! From a rule as written to one that is ready to run.

use anyhow::{Result, anyhow};

use super::file::{Quoted, Requirement, Spec};
use super::parameters::Parameters;
use super::review::Diagnostics;
use super::rule::{Condition, Origin, Rule, Term};
use crate::expr::{self, Dialect, Expr, Symbols, Template, Value};
use crate::text::{self, Text};

impl Rule {
    pub(super) fn compile(
        spec: &Spec,
        parameters: &Parameters,
        origin: Origin,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let dialect = spec.dialect;
        let mut symbols = Symbols::default();
        let prepare = terms(&spec.prepare, dialect, &mut symbols)?;
        let requirements = conditions(spec, parameters, &mut symbols)?;
        let terms = terms(&spec.terms, dialect, &mut symbols)?;
        let template = match &spec.template {
            None => Ok(Template::default()),
            Some(source) if dialect == Dialect::Tagger => Ok(hint(source, &mut symbols)?),
            Some(source) => jinja(source, &mut symbols, diagnostics),
        };
        let output = parse(&spec.output, dialect, &mut symbols)?;
        let scalar = spec.scalar.as_ref().map(|name| symbols.slot(&name.text));
        let with_slot = |name: &Text| (symbols.slot(name), name.clone());
        let optional_metrics = spec.optional_metrics.iter().map(with_slot).collect();
        Ok(Self {
            name: spec.name.clone(),
            tag: spec.tag.clone(),
            path: spec.path.clone(),
            json: spec.json.clone(),
            fingerprint: fingerprint(spec, parameters, &symbols, &requirements),
            metrics: spec.metrics.clone().unwrap_or_default(),
            fallback: None,
            constants: symbols
                .names()
                .map(|name| constant(name, spec, parameters))
                .collect(),
            missing_parameter: spec
                .parameters
                .iter()
                .find(|name| parameters.get(&name.text, dialect).is_none())
                .map(|name| name.text.as_str().into()),
            optional_metrics,
            dialect,
            symbols,
            prepare,
            requirements,
            terms,
            output,
            scalar,
            template,
            origin,
        })
    }
}

/// The site's requirements for all jobs, which the tagger does not know, and then those of the rule.
fn conditions(
    spec: &Spec,
    parameters: &Parameters,
    symbols: &mut Symbols,
) -> Result<Vec<Condition>> {
    let mut conditions = Vec::new();
    if spec.dialect == Dialect::Python {
        for source in &parameters.job_requirements {
            let requirement = Requirement {
                source: source.clone(),
                reason: None,
            };
            conditions.push(condition(&requirement, spec.dialect, symbols)?);
        }
    }
    for requirement in &spec.requirements {
        conditions.push(condition(requirement, spec.dialect, symbols)?);
    }
    Ok(conditions)
}

fn condition(
    requirement: &Requirement,
    dialect: Dialect,
    symbols: &mut Symbols,
) -> Result<Condition> {
    let source = requirement.source.clone();
    let reason = match &requirement.reason {
        Some(reason) => reason.into(),
        None => format!("requirement not met: {}", source.text).into(),
    };
    Ok(Condition {
        expr: parse(&source, dialect, symbols)?,
        source,
        reason,
    })
}

/// The value of a name that is the same for every job.
fn constant(name: &str, spec: &Spec, parameters: &Parameters) -> Option<Value> {
    let parameter = parameters.get(name, spec.dialect).cloned();
    let value = if spec.dialect == Dialect::Tagger {
        // The tagger shows a rule only the parameters that it declares.
        parameter.filter(|_| spec.declares(name))
    } else if name == "rule" {
        serde_json::from_str(&spec.json)
            .ok()
            .map(|json| Value::from_json(&json))
    } else {
        parameter.or_else(|| expr::builtin(name))
    };
    if value.is_none() && name == "job" {
        return Some(Value::Object("job"));
    }
    value
}

fn fingerprint(
    spec: &Spec,
    parameters: &Parameters,
    symbols: &Symbols,
    requirements: &[Condition],
) -> i64 {
    let declared = spec.parameters.iter().map(|name| name.text.as_str());
    let values: Vec<_> = symbols
        .names()
        .chain(declared)
        .map(|name| parameters.written(name))
        .collect();
    let requirements: Vec<_> = requirements
        .iter()
        .map(|condition| &condition.source.text)
        .collect();
    text::fingerprint_of(&(&spec.json, requirements, values)) as i64
}

/// As in prule, a template that cannot be read fails its rule on each job, and not the loading.
fn jinja(
    source: &Quoted,
    symbols: &mut Symbols,
    diagnostics: &mut Diagnostics,
) -> Result<Template, Text> {
    Template::jinja(&source.text, symbols).map_err(|error| {
        diagnostics
            .mistakes
            .push(source.diagnostic(error.span(), error.message()));
        format!("template: {error}").into()
    })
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

fn terms(written: &[(Text, Quoted)], dialect: Dialect, symbols: &mut Symbols) -> Result<Vec<Term>> {
    let mut terms = Vec::new();
    for (name, source) in written {
        terms.push(Term {
            expr: parse(source, dialect, symbols)?,
            slot: symbols.slot(name),
            source: source.clone(),
        });
    }
    Ok(terms)
}
