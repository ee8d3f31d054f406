//! One rule on one job, in the steps of prule.

use super::compile::{Rule, Term};
use crate::expr::{Dialect, Env, Error, Form, Host, Value};
use crate::tables::Finding;
use crate::text::Text;

/// What a job offers to rules.
pub trait Inputs {
    fn lookup(&self, name: &str, dialect: Dialect) -> Option<Value>;
    fn field(&self, object: &str, name: &str, dialect: Dialect) -> Option<Value>;
    /// The length of the metric's shortest series, if the job has the metric.
    fn samples(&self, metric: &str, dialect: Dialect) -> Option<usize>;
    fn bytes(&self) -> usize;
    /// Why a missing input is a gap in this source, and no fault of the rule. A plain name has no object.
    fn excuse(&self, object: &str, field: &str) -> Option<Text>;
}

pub struct Scope<'a> {
    pub inputs: &'a dyn Inputs,
    pub dialect: Dialect,
    pub least_samples: i64,
    /// The only metrics that the tagger's language can see.
    pub listed_metrics: Vec<Text>,
}

impl Host for Scope<'_> {
    #[inline]
    fn lookup(&self, name: &str) -> Option<Value> {
        match name {
            "job" => Some(Value::Object("job")),
            _ if self.dialect == Dialect::Tagger
                && !self.listed_metrics.iter().any(|listed| listed == name) =>
            {
                None
            }
            "numthreads" => Some(Value::Object("numthreads")),
            "required_metrics_min_samples" => Some(Value::Int(self.least_samples)),
            _ => self.inputs.lookup(name, self.dialect),
        }
    }

    fn field(&self, object: &str, name: &str) -> Option<Value> {
        self.inputs.field(object, name, self.dialect)
    }

    fn input_bytes(&self) -> usize {
        self.inputs.bytes()
    }
}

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
            Err(Halt::Skipped(reason)) => (finding.reason, finding.error) = (Some(reason), None),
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

    fn bind(&self, env: &mut Env, inputs: &dyn Inputs, term: &Term) -> Result<(), (Halt, bool)> {
        let mut value = env.eval(&term.expr);
        if self.dialect == Dialect::Tagger {
            value = value.and_then(as_variable);
        }
        let name = || format!("term `{}`", self.symbols.name(term.slot));
        value
            .map(|value| drop(env.set(term.slot, Some(value))))
            .map_err(|error| (self.halt(inputs, &name(), &error), error.is_over_budget()))
    }

    /// All that comes before the terms.
    pub(super) fn admit(&self, env: &mut Env, inputs: &dyn Inputs) -> Result<(), Halt> {
        for (slot, name) in &self.optional_metrics {
            env.set(
                *slot,
                Some(inputs.lookup(name, self.dialect).unwrap_or_default()),
            );
        }
        self.prepare
            .iter()
            .try_for_each(|term| self.bind(env, inputs, term))
            .map_err(|(halt, _)| halt)?;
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
        // The first error is the cause of those after it.
        let mut first_error = None;
        let mut note = |error: Text| _ = first_error.get_or_insert(error);
        for term in &self.terms {
            match self.bind(env, inputs, term) {
                Ok(()) => {}
                Err((Halt::Failed(error), false)) => note(error),
                Err((Halt::Failed(error), true)) => {
                    finding.error = Some(error);
                    return Ok(());
                }
                Err((skipped, _)) => return Err(skipped),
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
            Err(error) => note(first_line("output", &error)),
        }
        match self.scalar.and_then(|slot| env.local(slot)) {
            Some(Value::Array(data)) if data.form == Form::Data && data.rows > 1 => {
                note(
                    format!(
                        "output_scalar: expected one value, found {} rows",
                        data.rows
                    )
                    .into(),
                );
            }
            scalar => {
                finding.scalar = scalar
                    .and_then(|value| value.magnitude().ok())
                    .filter(|number| number.is_finite())
            }
        }
        let rendered = match &self.template {
            Ok(template) if finding.matched => template
                .render(env)
                .map(|text| finding.message = Some(text.into())),
            Ok(template) if self.rehearses => template.rehearse(env),
            Ok(_) => Ok(()),
            Err(error) => {
                note(error.clone());
                Ok(())
            }
        };
        rendered.unwrap_or_else(|error| note(first_line("template", &error)));
        finding.error = first_error;
        Ok(())
    }
}
