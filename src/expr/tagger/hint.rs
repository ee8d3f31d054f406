//! A hint: the part of Go's text/template that prints, compares and chooses.

use std::cmp::Ordering;

use super::eval::input;
use super::operators::compare;
use super::printf::Format;
use super::syntax::Order;
use super::value::{Go, JOB_FIELDS};
use crate::expr::error::{Result, fail};
use crate::expr::{Env, Value};
use crate::text::Text;

#[derive(Debug, Default)]
pub struct Hint(pub(super) Vec<Action>);

#[derive(Debug)]
pub enum Action {
    Text(String),
    Print(Term),
    /// The condition, and what is written if it holds and if not.
    If(Term, Hint, Hint),
    /// As `If`, and the value becomes the dot of the first branch.
    With(Term, Hint, Hint),
}

#[derive(Debug)]
pub enum Term {
    Constant(Go),
    /// One of the rule's inputs by its slot, and the fields that are taken from it in turn.
    Input(usize, Vec<Text>),
    /// Fields of the value of the nearest `with`.
    Dot(Vec<Text>),
    Printf(Format, Vec<Term>),
    Call(Test, Vec<Term>),
}

#[derive(Clone, Copy, Debug)]
pub enum Test {
    And,
    Or,
    Not,
    Equal,
    NotEqual,
    Order(Order),
}

impl Hint {
    pub fn render(&self, env: &mut Env) -> Result<String> {
        let mut out = String::new();
        self.write(&Go::Nil, env, &mut out)?;
        Ok(out)
    }

    fn write(&self, dot: &Go, env: &mut Env, out: &mut String) -> Result<()> {
        for action in &self.0 {
            match action {
                Action::Text(text) => out.push_str(text),
                Action::Print(term) => match term.eval(dot, env)? {
                    Go::Nil => out.push_str("<no value>"),
                    value => out.push_str(&printable(value, env)?.to_string()),
                },
                Action::If(condition, then, otherwise) => {
                    let holds = is_true(&condition.eval(dot, env)?);
                    let branch = if holds { then } else { otherwise };
                    branch.write(dot, env, out)?;
                }
                Action::With(term, then, otherwise) => match term.eval(dot, env)? {
                    value if is_true(&value) => then.write(&value, env, out)?,
                    _ => otherwise.write(dot, env, out)?,
                },
            }
        }
        Ok(())
    }
}

impl Term {
    fn eval(&self, dot: &Go, env: &mut Env) -> Result<Go> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Input(slot, fields) => follow(input(*slot, env), fields, env),
            Self::Dot(fields) => follow(dot.clone(), fields, env),
            Self::Printf(format, terms) => {
                let mut values = Vec::new();
                for term in terms {
                    values.push(printable(term.eval(dot, env)?, env)?);
                }
                let text = format.fill(&values);
                env.spend_bytes(text.len())?;
                Ok(Go::Str(text.into()))
            }
            Self::Call(test, terms) => test.call(terms, dot, env),
        }
    }
}

impl Test {
    fn call(self, terms: &[Term], dot: &Go, env: &mut Env) -> Result<Go> {
        let mut value = terms[0].eval(dot, env)?;
        for term in &terms[1..] {
            match self {
                Self::And if !is_true(&value) => break,
                Self::Or if is_true(&value) => break,
                Self::And | Self::Or | Self::Not => value = term.eval(dot, env)?,
                Self::Equal | Self::NotEqual | Self::Order(_) => {
                    if self.holds(&value, &term.eval(dot, env)?)? {
                        return Ok(Go::Bool(true));
                    }
                }
            }
        }
        Ok(match self {
            Self::And | Self::Or => value,
            Self::Not => Go::Bool(!is_true(&value)),
            Self::Equal | Self::NotEqual | Self::Order(_) => Go::Bool(false),
        })
    }

    fn holds(self, left: &Go, right: &Go) -> Result<bool> {
        match self {
            Self::Order(order) => Ok(order.holds(ordering(left, right)?)),
            Self::NotEqual => Ok(!is_equal(left, right)?),
            _ => is_equal(left, right),
        }
    }
}

fn is_equal(left: &Go, right: &Go) -> Result<bool> {
    match (left, right) {
        (Go::Nil, Go::Nil) => Ok(true),
        (Go::Nil, _) | (_, Go::Nil) => Ok(false),
        (Go::Bool(left), Go::Bool(right)) => Ok(left == right),
        _ => Ok(ordering(left, right)? == Some(Ordering::Equal)),
    }
}

/// A template compares only like with like: not even an integer with a float.
fn ordering(left: &Go, right: &Go) -> Result<Option<Ordering>> {
    match (left, right) {
        (Go::Int(_), Go::Int(_)) | (Go::Float(_), Go::Float(_)) => compare(left, right),
        (Go::Str(left) | Go::State(left), Go::Str(right) | Go::State(right)) => {
            Ok(Some(left.cmp(right)))
        }
        _ => fail(format!(
            "cc-backend cannot compare {} with {}; write a float as `2.0` and an integer as `2`",
            left.type_name(),
            right.type_name()
        )),
    }
}

fn is_true(value: &Go) -> bool {
    match value {
        Go::Nil => false,
        Go::Bool(truth) => *truth,
        Go::Int(number) => *number != 0,
        Go::Float(number) => *number != 0.0,
        Go::Str(text) | Go::State(text) => !text.is_empty(),
        Go::List(items) => !items.is_empty(),
        Go::Map(fields) => !fields.is_empty(),
        Go::Job => true,
    }
}

/// The field of a missing value is missing too.
fn follow(mut value: Go, fields: &[Text], env: &Env) -> Result<Go> {
    for field in fields {
        if matches!(value, Go::Nil) {
            break;
        }
        value = value.field(field, env)?;
    }
    Ok(match value {
        Go::Float(_) | Go::Map(_) => Go::from(&rounded(&Value::from(&value))),
        other => other,
    })
}

/// cc-backend gives a hint all floats with two decimals.
fn rounded(value: &Value) -> Value {
    match value {
        Value::Float(number) => Value::Float((number * 100.0).round() / 100.0),
        Value::Dict(fields) => Value::dict(
            fields
                .iter()
                .map(|(name, value)| (name.clone(), rounded(value))),
        ),
        other => other.clone(),
    }
}

/// `job` as a map of its fields, and any other value as it is.
fn printable(value: Go, env: &Env) -> Result<Go> {
    let Go::Job = value else { return Ok(value) };
    let mut fields = Vec::new();
    for name in JOB_FIELDS.into_iter().filter(|name| *name != "exclusive") {
        fields.push((name, Value::from(&value.field(name, env)?)));
    }
    Ok(Go::from(&Value::dict(fields)))
}
