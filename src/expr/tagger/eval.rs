//! Walks an expr-lang tree, within the budget of its [`Env`].

use super::operators::{apply, compare};
use super::refusals::{MOST_NESTING, too_deep};
use super::syntax::{Form, Node, Operator, Order, Predicate, Step};
use super::value::Go;
use crate::expr::error::{Error, Result};
use crate::expr::{Env, Value};

impl Node {
    pub fn evaluate(&self, env: &mut Env) -> Result<Value> {
        let mut walk = Walk {
            env,
            locals: Vec::new(),
        };
        Ok(Value::from(&walk.eval(self)?))
    }
}

/// An input that the rule does not have is nil.
pub fn input(slot: usize, env: &Env) -> Go {
    env.get(slot).as_ref().map_or(Go::Nil, Go::from)
}

struct Walk<'e, 'a> {
    env: &'e mut Env<'a>,
    locals: Vec<Go>,
}

impl Walk<'_, '_> {
    fn eval(&mut self, node: &Node) -> Result<Go> {
        let value = self.eval_form(&node.form);
        let charged = value.and_then(|value| self.charge(&value, 0).map(|()| value));
        charged.map_err(|error| error.at(&node.span))
    }

    /// Charges for all that a value holds, shared or not, since comparing or printing it would take that much.
    fn charge(&mut self, value: &Go, depth: usize) -> Result<()> {
        match value {
            Go::List(_) if depth > MOST_NESTING => Err(too_deep()),
            Go::List(items) => {
                self.env.spend_steps(1)?;
                items
                    .iter()
                    .try_for_each(|item| self.charge(item, depth + 1))
            }
            Go::Str(text) => self.env.spend_steps(1 + text.len() / 16),
            _ => self.env.spend_steps(1),
        }
    }

    fn eval_form(&mut self, form: &Form) -> Result<Go> {
        match form {
            Form::Constant(value) => Ok(value.clone()),
            Form::Input(slot) => Ok(input(*slot, self.env)),
            Form::Local(place) => Ok(self.locals[*place].clone()),
            Form::List(items) => Ok(Go::List(self.eval_all(items)?.into())),
            Form::Path(first, steps) => self.path(first, steps),
            Form::Not(operand) => Ok(Go::Bool(!self.eval(operand)?.boolean()?)),
            Form::Negative(operand) => match self.eval(operand)? {
                Go::Int(number) => Ok(Go::Int(number.wrapping_neg())),
                other => Ok(Go::Float(-other.number()?)),
            },
            Form::Binary(operator, sides) => self.binary(*operator, sides),
            Form::Chain(first, rest) => self.chain(first, rest).map(Go::Bool),
            Form::Matches(text, pattern) => match self.eval(text)? {
                Go::Nil => Ok(Go::Bool(false)),
                text => Ok(Go::Bool(pattern.is_match(text.text()?))),
            },
            Form::Choice(parts) => {
                let [condition, then, otherwise] = &**parts;
                let holds = self.eval(condition)?.boolean()?;
                self.eval(if holds { then } else { otherwise })
            }
            Form::Let(parts) => {
                let [value, body] = &**parts;
                let value = self.eval(value)?;
                self.eval_with(value, body)
            }
            Form::Call(function, arguments) => function.call(&self.eval_all(arguments)?, self.env),
            Form::Each(predicate, parts) => self.each(*predicate, parts),
        }
    }

    fn eval_all(&mut self, nodes: &[Node]) -> Result<Vec<Go>> {
        nodes.iter().map(|node| self.eval(node)).collect()
    }

    fn eval_with(&mut self, local: Go, body: &Node) -> Result<Go> {
        self.locals.push(local);
        let value = self.eval(body);
        self.locals.pop();
        value
    }

    fn path(&mut self, first: &Node, steps: &[Step]) -> Result<Go> {
        let mut value = self.eval(first)?;
        for step in steps {
            if step.is_optional && matches!(value, Go::Nil) {
                break;
            }
            let key = self.eval(&step.key)?;
            value = match &value {
                Go::List(items) => item(items, key.integer()?)?,
                owner => owner.field(key.text()?, self.env)?,
            };
        }
        Ok(value)
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Node; 2]) -> Result<Go> {
        let left = self.eval(left)?;
        let is_settled = match operator {
            Operator::Or => left.boolean()?,
            Operator::And => !left.boolean()?,
            Operator::Fallback => !matches!(left, Go::Nil),
            _ => return apply(operator, &left, &self.eval(right)?, self.env),
        };
        if is_settled {
            Ok(left)
        } else {
            self.eval(right)
        }
    }

    fn chain(&mut self, first: &Node, rest: &[(Order, Node)]) -> Result<bool> {
        let mut left = self.eval(first)?;
        for (order, operand) in rest {
            let right = self.eval(operand)?;
            if !order.holds(compare(&left, &right)?) {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn each(&mut self, predicate: Predicate, [array, body]: &[Node; 2]) -> Result<Go> {
        let array = self.eval(array)?;
        let items = array.items()?;
        self.env.spend_on_items(items.len())?;
        let mut kept = Vec::new();
        for item in items {
            let value = self.eval_with(item.clone(), body)?;
            if predicate == Predicate::Map {
                kept.push(value);
                continue;
            }
            match (predicate, value.boolean()?) {
                (Predicate::All, false) | (Predicate::None, true) => return Ok(Go::Bool(false)),
                (Predicate::Any, true) => return Ok(Go::Bool(true)),
                (_, true) => kept.push(item.clone()),
                (_, false) => {}
            }
        }
        Ok(match predicate {
            Predicate::All | Predicate::None => Go::Bool(true),
            Predicate::Any => Go::Bool(false),
            Predicate::One => Go::Bool(kept.len() == 1),
            Predicate::Count => Go::Int(kept.len() as i64),
            Predicate::Filter | Predicate::Map => Go::List(kept.into()),
        })
    }
}

/// A negative index counts from the end.
fn item(items: &[Go], index: i64) -> Result<Go> {
    let from_start = if index < 0 {
        index + items.len() as i64
    } else {
        index
    };
    let found = usize::try_from(from_start)
        .ok()
        .and_then(|at| items.get(at));
    let out_of_range = || Error::new(format!("the index {index} is out of range"));
    found.cloned().ok_or_else(out_of_range)
}
