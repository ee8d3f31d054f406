//! What expr-lang's operators do with two values.

use std::cmp::Ordering;

use regex::Regex;

use super::syntax::{Operator, Order};
use super::value::{Go, JOB_FIELDS};
use crate::expr::Env;
use crate::expr::error::{Error, Result, fail};

/// The bytes that a compiled pattern may take.
const MOST_REGEX_BYTES: usize = 1 << 20;
const STEPS_OF_A_REGEX: usize = 10_000;

pub fn regex(pattern: &str) -> Result<Regex> {
    let built = regex::RegexBuilder::new(pattern)
        .size_limit(MOST_REGEX_BYTES)
        .build();
    built.map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default();
        Error::new(format!("cannot read this regular expression: {cause}"))
    })
}

/// All but those that may leave their right side alone.
pub fn apply(operator: Operator, left: &Go, right: &Go, env: &mut Env) -> Result<Go> {
    let holds = match operator {
        Operator::Equal => equal(left, right),
        Operator::NotEqual => !equal(left, right),
        Operator::Order(order) => order.holds(compare(left, right)?),
        Operator::In => is_in(left, right)?,
        Operator::Contains => on_texts(left, right, |text, part| Ok(text.contains(part)))?,
        Operator::StartsWith => on_texts(left, right, |text, part| Ok(text.starts_with(part)))?,
        Operator::EndsWith => on_texts(left, right, |text, part| Ok(text.ends_with(part)))?,
        Operator::Matches => {
            env.spend_steps(STEPS_OF_A_REGEX)?;
            on_texts(left, right, |text, pattern| {
                Ok(regex(pattern)?.is_match(text))
            })?
        }
        Operator::Range => return range(left.integer()?, right.integer()?, env),
        _ => return arithmetic(operator, left, right, env),
    };
    Ok(Go::Bool(holds))
}

impl Order {
    /// NaN has no order, so nothing holds for it.
    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        ordering.is_some_and(match self {
            Self::Less => Ordering::is_lt,
            Self::LessOrEqual => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::GreaterOrEqual => Ordering::is_ge,
        })
    }
}

pub fn compare(left: &Go, right: &Go) -> Result<Option<Ordering>> {
    Ok(match (left, right) {
        (Go::Int(left), Go::Int(right)) => Some(left.cmp(right)),
        (Go::Str(left), Go::Str(right)) => Some(left.cmp(right)),
        _ => left.number()?.partial_cmp(&right.number()?),
    })
}

fn equal(left: &Go, right: &Go) -> bool {
    match (left, right) {
        (Go::Nil, Go::Nil) | (Go::Job, Go::Job) => true,
        (Go::Bool(left), Go::Bool(right)) => left == right,
        (Go::State(left), Go::State(right)) => left == right,
        (Go::List(left), Go::List(right)) => {
            left.len() == right.len() && std::iter::zip(&**left, &**right).all(|(a, b)| equal(a, b))
        }
        (Go::Map(_), Go::Map(_)) => left.to_string() == right.to_string(),
        _ => matches!(compare(left, right), Ok(Some(Ordering::Equal))),
    }
}

fn is_in(item: &Go, container: &Go) -> Result<bool> {
    match container {
        Go::Nil => Ok(false),
        Go::Map(fields) => Ok(fields.contains_key(item.text()?)),
        Go::Job => Ok(JOB_FIELDS.contains(&item.text()?)),
        _ => Ok(container.items()?.iter().any(|other| equal(item, other))),
    }
}

/// False if either side is nil.
fn on_texts(left: &Go, right: &Go, test: impl Fn(&str, &str) -> Result<bool>) -> Result<bool> {
    if matches!((left, right), (Go::Nil, _) | (_, Go::Nil)) {
        return Ok(false);
    }
    test(left.text()?, right.text()?)
}

fn range(first: i64, last: i64, env: &mut Env) -> Result<Go> {
    let count = last.saturating_sub(first).max(0) as usize;
    env.spend_on_items(count)?;
    Ok(Go::List((first..=last).map(Go::Int).collect()))
}

pub fn arithmetic(operator: Operator, left: &Go, right: &Go, env: &mut Env) -> Result<Go> {
    use Operator::{Add, Divide, Multiply, Remainder, Subtract};
    Ok(match (operator, left, right) {
        (Add, Go::Str(left), Go::Str(right)) => {
            env.spend_bytes(left.len() + right.len())?;
            Go::Str(left.clone() + right)
        }
        (Add, Go::Int(left), Go::Int(right)) => Go::Int(left.wrapping_add(*right)),
        (Subtract, Go::Int(left), Go::Int(right)) => Go::Int(left.wrapping_sub(*right)),
        (Multiply, Go::Int(left), Go::Int(right)) => Go::Int(left.wrapping_mul(*right)),
        (Remainder, Go::Int(_), Go::Int(0)) => return fail("integer divide by zero"),
        (Remainder, Go::Int(left), Go::Int(right)) => Go::Int(left.wrapping_rem(*right)),
        (Remainder, ..) => return fail("`%` takes integers only"),
        (Add, ..) => Go::Float(left.number()? + right.number()?),
        (Subtract, ..) => Go::Float(left.number()? - right.number()?),
        (Multiply, ..) => Go::Float(left.number()? * right.number()?),
        (Divide, ..) => Go::Float(left.number()? / right.number()?),
        _ => Go::Float(left.number()?.powf(right.number()?)),
    })
}
