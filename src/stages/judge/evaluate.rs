//! One rule on one job, in the steps of prule.

use super::rule::{Rule, Term};
use super::scope::{Inputs, Scope};
use crate::expr::{Dialect, Env, Error, Form, Value};
use crate::tables::Finding;
use crate::text::Text;

/// Why a rule gives no verdict.
pub enum Halt {
    Skipped(Text),
    Failed(Text),
}

fn first_line(what: &str, error: &Error) -> Text {
    compact_str::format_compact!(
        "{what}: {}",
        error.message().lines().next().unwrap_or_default()
    )
}

/// A variable of the tagger is always a float.
fn as_variable(value: Value) -> Result<Value, Error> {
    match value {
        Value::Int(number) => Ok(Value::Float(number as f64)),
        Value::Float(_) => Ok(value),
        _ => Err(Error::new("a variable must be a number")),
    }
}

impl Rule {
    /// Fills in the verdict, and says whether a plain number was read as seconds on the way.
    pub(super) fn evaluate(&self, inputs: &dyn Inputs, finding: &mut Finding) -> bool {
        let mut read_number_as_seconds = false;
        let outcome = self.scope(inputs).and_then(|scope| {
            let mut env = Env::new(&self.symbols, &self.constants, &scope, self.dialect);
            let outcome = self
                .admit(&mut env, inputs)
                .and_then(|()| self.conclude(&mut env, inputs, finding));
            read_number_as_seconds = env.read_number_as_seconds;
            outcome
        });
        match outcome {
            Ok(()) => finding.evaluated = true,
            Err(Halt::Skipped(reason)) => {
                finding.reason = Some(reason);
                finding.error = None;
            }
            Err(Halt::Failed(error)) => finding.error = Some(error),
        }
        read_number_as_seconds
    }

    pub(super) fn scope<'a>(&self, inputs: &'a dyn Inputs) -> Result<Scope<'a>, Halt> {
        if let Some(name) = &self.missing_parameter {
            return Err(Halt::Skipped(
                format!("the parameter `{name}` is not set").into(),
            ));
        }
        let mut least_samples = i64::MAX;
        for name in &self.metrics {
            let samples = inputs
                .samples(name, self.dialect)
                .ok_or_else(|| Halt::Skipped(format!("the metric `{name}` is missing").into()))?;
            least_samples = least_samples.min(samples as i64);
        }
        Ok(Scope {
            inputs,
            dialect: self.dialect,
            least_samples,
            listed_metrics: if self.dialect == Dialect::Tagger {
                self.metrics.clone()
            } else {
                Vec::new()
            },
        })
    }

    fn halt(&self, inputs: &dyn Inputs, what: &str, error: &Error) -> Halt {
        match error
            .missing()
            .and_then(|(object, field)| inputs.excuse(object, field))
        {
            Some(reason) => Halt::Skipped(reason),
            // cc-backend skips a rule that fails.
            None if self.dialect == Dialect::Tagger => Halt::Skipped(first_line(what, error)),
            None => Halt::Failed(first_line(what, error)),
        }
    }

    fn verdict(&self, value: &Value) -> Result<bool, Error> {
        match (self.dialect, value) {
            (Dialect::Tagger, Value::Bool(holds)) => Ok(*holds),
            (Dialect::Tagger, _) => Err(Error::new("expected true or false")),
            _ => value.verdict(),
        }
    }

    fn bind(&self, env: &mut Env, term: &Term) -> Result<(), Error> {
        let mut value = env.eval(&term.expr)?;
        if self.dialect == Dialect::Tagger {
            value = as_variable(value)?;
        }
        env.set(term.slot, Some(value));
        Ok(())
    }

    fn halt_at_term(&self, inputs: &dyn Inputs, term: &Term, error: &Error) -> Halt {
        let what = format!("term `{}`", self.symbols.name(term.slot));
        self.halt(inputs, &what, error)
    }

    /// All that comes before the terms.
    pub(super) fn admit(&self, env: &mut Env, inputs: &dyn Inputs) -> Result<(), Halt> {
        for (slot, name) in &self.optional_metrics {
            env.set(
                *slot,
                Some(inputs.lookup(name, self.dialect).unwrap_or_default()),
            );
        }
        for term in &self.prepare {
            self.bind(env, term)
                .map_err(|error| self.halt_at_term(inputs, term, &error))?;
        }
        for condition in &self.requirements {
            match env
                .eval(&condition.expr)
                .and_then(|value| self.verdict(&value))
            {
                Ok(true) => {}
                Ok(false) => return Err(Halt::Skipped(condition.reason.clone())),
                Err(error) => {
                    return Err(self.halt(
                        inputs,
                        &format!("requirement `{}`", condition.source.text),
                        &error,
                    ));
                }
            }
        }
        Ok(())
    }

    fn conclude(
        &self,
        env: &mut Env,
        inputs: &dyn Inputs,
        finding: &mut Finding,
    ) -> Result<(), Halt> {
        let mut errors = Vec::new();
        for term in &self.terms {
            let Err(error) = self.bind(env, term) else {
                continue;
            };
            match self.halt_at_term(inputs, term, &error) {
                Halt::Failed(cause) if error.is_over_budget() => {
                    finding.error = Some(cause);
                    return Ok(());
                }
                Halt::Failed(cause) => errors.push(cause),
                skipped => return Err(skipped),
            }
        }
        match env
            .eval(&self.output)
            .and_then(|value| self.verdict(&value))
        {
            Ok(matched) => finding.matched = matched,
            Err(error) if self.dialect == Dialect::Tagger => {
                return Err(self.halt(inputs, "rule", &error));
            }
            Err(error) => errors.push(first_line("output", &error)),
        }
        match self.scalar_in(env) {
            Ok(scalar) => finding.scalar = scalar,
            Err(cause) => errors.push(cause),
        }
        if let Err(cause) = self.write_message(env, finding) {
            errors.push(cause);
        }
        // The first error is the cause of those after it.
        finding.error = errors.into_iter().next();
        Ok(())
    }

    fn scalar_in(&self, env: &Env) -> Result<Option<f64>, Text> {
        match self.scalar.and_then(|slot| env.local(slot)) {
            Some(Value::Array(data)) if data.form == Form::Data && data.rows > 1 => Err(format!(
                "output_scalar: expected one value, found {} rows",
                data.rows
            )
            .into()),
            Some(value) => Ok(value.magnitude().ok().filter(|number| number.is_finite())),
            None => Ok(None),
        }
    }

    fn write_message(&self, env: &mut Env, finding: &mut Finding) -> Result<(), Text> {
        let template = self.template.as_ref().map_err(Text::clone)?;
        let cause = |error: Error| first_line("template", &error);
        if finding.matched {
            finding.message = Some(template.render(env).map_err(cause)?.into());
        } else if self.is_sites_prule_rule() {
            template.dry_run(env).map_err(cause)?;
        }
        Ok(())
    }
}
