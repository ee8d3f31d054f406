//! Walks the tree, within a budget of steps and memory.

use std::borrow::Cow;
use std::sync::Arc;

use super::syntax::{Argument, Clause, Dialect, Expr, Kind, Logic, Symbols};
use super::{Error, Form, Result, Value, builtins, fail, format, index};
use crate::text::Text;

const MOST_STEPS: usize = 5_000_000;
const MOST_BYTES: usize = 128 << 20;
/// Lists within lists, so that printing, comparing and dropping one cannot overflow the stack.
const MOST_VALUE_DEPTH: usize = 64;

/// Where an expression's inputs come from.
pub trait Host {
    fn lookup(&self, name: &str) -> Option<Value>;
    /// A field of a [`Value::Object`].
    fn field(&self, _object: &str, _name: &str) -> Option<Value> {
        None
    }
    /// The bytes of the inputs. The budget grows with them, so that a large job is no error.
    fn input_bytes(&self) -> usize {
        0
    }
}

pub struct Env<'a> {
    symbols: &'a Symbols,
    /// Parameters and functions, by slot, resolved when the rule was loaded.
    constants: &'a [Option<Value>],
    locals: Vec<Option<Value>>,
    pub(super) host: &'a dyn Host,
    pub(super) dialect: Dialect,
    steps: usize,
    bytes: usize,
    /// Set when a plain number was compared with a time.
    pub read_number_as_seconds: bool,
}

/// The arguments of a call.
#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Text, Value)>,
}

impl Arguments {
    /// The arguments in the order of `names`, however they were passed.
    pub fn bind<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&Value>; N]> {
        if let Some((name, _)) = self
            .named
            .iter()
            .find(|(name, _)| !names.contains(&name.as_str()))
        {
            return fail(format!(
                "unknown argument `{name}`{}",
                crate::text::suggestion(name, names)
            ));
        }
        if self.positional.len() > N {
            return fail(format!(
                "expected at most {}",
                crate::text::counted(N, "argument")
            ));
        }
        let by_name = |wanted: &str| {
            self.named
                .iter()
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value)
        };
        Ok(std::array::from_fn(|at| {
            self.positional.get(at).or_else(|| by_name(names[at]))
        }))
    }
}

pub fn required(argument: Option<&Value>) -> Result<&Value> {
    argument.ok_or_else(|| Error::new("an argument is missing"))
}

impl<'a> Env<'a> {
    pub fn new(
        symbols: &'a Symbols,
        constants: &'a [Option<Value>],
        host: &'a dyn Host,
        dialect: Dialect,
    ) -> Self {
        let input = host.input_bytes();
        let (steps, bytes) = (MOST_STEPS + input, MOST_BYTES + 16 * input);
        Self {
            symbols,
            constants,
            locals: Vec::new(),
            host,
            dialect,
            steps,
            bytes,
            read_number_as_seconds: false,
        }
    }

    pub fn set(&mut self, slot: usize, value: Option<Value>) -> Option<Value> {
        if self.locals.len() <= slot {
            self.locals.resize(self.symbols.names().len(), None);
        }
        std::mem::replace(&mut self.locals[slot], value)
    }

    pub fn local(&self, slot: usize) -> Option<&Value> {
        self.locals.get(slot)?.as_ref()
    }

    /// A term wins over a parameter, and that over the host's inputs.
    pub fn get(&self, slot: usize) -> Option<Value> {
        let is_hidden = |value: &&Value| {
            self.dialect == Dialect::Jinja
                && matches!(value, Value::Function(name) if !builtins::IN_TEMPLATES.contains(name))
        };
        let constant = || {
            self.constants
                .get(slot)?
                .as_ref()
                .filter(|value| !is_hidden(value))
        };
        self.local(slot)
            .or_else(constant)
            .cloned()
            .or_else(|| self.host.lookup(self.symbols.name(slot)))
    }

    #[inline]
    pub(super) fn spend_steps(&mut self, steps: usize) -> Result<()> {
        self.steps = self
            .steps
            .checked_sub(steps)
            .ok_or_else(|| Error::over_budget("steps"))?;
        Ok(())
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self
            .bytes
            .checked_sub(bytes)
            .ok_or_else(|| Error::over_budget("memory"))?;
        Ok(())
    }

    pub(super) fn spend_on_array(&mut self, size: usize) -> Result<()> {
        self.spend_steps(size / 16)
            .and_then(|()| self.spend_bytes(size.saturating_mul(size_of::<f64>())))
    }

    pub(super) fn spend_on_items(&mut self, count: usize) -> Result<()> {
        self.spend_steps(count)
            .and_then(|()| self.spend_bytes(count.saturating_mul(size_of::<Value>())))
    }

    pub(super) fn string(&mut self, text: String) -> Result<Value> {
        self.spend_bytes(text.len())
            .map(|()| Value::Str(text.into()))
    }

    pub(super) fn list(&mut self, items: Vec<Value>) -> Result<Value> {
        self.weigh(&items, 0).map(|()| Value::List(items.into()))
    }

    /// Charges for all that a container holds, shared or not, since printing it would take that much.
    fn weigh(&mut self, items: &[Value], depth: usize) -> Result<()> {
        if depth > MOST_VALUE_DEPTH {
            return fail("this value is nested deeper than the limit of 64 levels");
        }
        self.spend_on_items(items.len())?;
        items.iter().try_for_each(|item| match item {
            Value::List(inner) | Value::Tuple(inner) => self.weigh(inner, depth + 1),
            Value::Dict(pairs) => pairs
                .values()
                .try_for_each(|value| self.weigh(std::slice::from_ref(value), depth + 1)),
            Value::Str(text) => self.spend_bytes(text.len()),
            _ => Ok(()),
        })
    }

    pub(super) fn items(&mut self, value: &Value) -> Result<Arc<[Value]>> {
        let count = match value {
            Value::List(items) | Value::Tuple(items) => {
                return self.spend_steps(items.len()).map(|()| Arc::clone(items));
            }
            Value::Undefined => 0,
            Value::Array(array) if array.form == Form::Data => {
                return fail("Data cannot be looped over; reduce it, as with `.sum('all')`");
            }
            other => builtins::length(other)?,
        };
        self.spend_on_items(count)?;
        match value {
            Value::Str(text) => Ok(text
                .chars()
                .map(|c| Value::Str([c].into_iter().collect()))
                .collect()),
            Value::Dict(pairs) => Ok(pairs.keys().cloned().map(Value::Str).collect()),
            _ => (0..count as i64)
                .map(|at| index::index(value, &Value::Int(at)))
                .collect(),
        }
    }

    pub fn eval(&mut self, expr: &Expr) -> Result<Value> {
        self.spend_steps(1)
            .and_then(|()| self.eval_kind(&expr.kind))
            .map_err(|error| error.at(&expr.span))
    }

    /// Borrows a literal or a parameter, where evaluating it would copy it.
    #[inline(always)]
    fn operand<'e>(&mut self, expr: &'e Expr) -> Result<Cow<'e, Value>>
    where
        'a: 'e,
    {
        match &expr.kind {
            Kind::Constant(value) => Ok(Cow::Borrowed(value)),
            Kind::Name(slot)
                if self.dialect != Dialect::Jinja
                    && self.local(*slot).is_none()
                    && let Some(Some(value)) = self.constants.get(*slot) =>
            {
                Ok(Cow::Borrowed(value))
            }
            _ => self.eval(expr).map(Cow::Owned),
        }
    }

    fn eval_all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.eval(expr)).collect()
    }

    fn missing(&self, error: impl FnOnce() -> Error) -> Result<Value> {
        match self.dialect {
            Dialect::Jinja => Ok(Value::Undefined),
            _ => Err(error()),
        }
    }

    fn eval_kind(&mut self, kind: &Kind) -> Result<Value> {
        match kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Name(slot) => self.get(*slot).map_or_else(
                || {
                    self.missing(|| {
                        Error::new(format!("`{}` is not defined", self.symbols.name(*slot)))
                            .lacking("", self.symbols.name(*slot))
                    })
                },
                Ok,
            ),
            Kind::Attribute(owner, name) => match &*self.operand(owner)? {
                Value::Undefined => fail(format!(
                    "cannot read `{name}` of something that is not defined"
                )),
                owner => self.attribute(owner, name).map_or_else(
                    || self.missing(|| super::methods::no_member(owner, name)),
                    Ok,
                ),
            },
            Kind::Unary(op, operand) => {
                self.eval(operand).and_then(|value| self.unary(*op, &value))
            }
            Kind::Binary(op, left, right) => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                self.binary(*op, &left, &right)
            }
            Kind::Compare(first, chain) if let [(comparison, second)] = &chain[..] => {
                let (left, right) = (self.operand(first)?, self.operand(second)?);
                self.compare(*comparison, &left, &right)
            }
            Kind::Compare(first, chain) => {
                let (mut left, mut result) = (self.eval(first)?, Value::Bool(true));
                for (comparison, next) in chain {
                    if !result.truth()? {
                        break;
                    }
                    let right = self.eval(next)?;
                    result = self.compare(*comparison, &left, &right)?;
                    left = right;
                }
                Ok(result)
            }
            Kind::Logic(logic, left, right) => {
                let left = self.eval(left)?;
                let settled = left.truth()? == (*logic == Logic::Or);
                if settled { Ok(left) } else { self.eval(right) }
            }
            Kind::Choice(parts) => {
                let holds = self.eval(&parts[0])?.truth()?;
                self.eval(&parts[if holds { 1 } else { 2 }])
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments),
            other => self.eval_compound(other),
        }
    }

    /// Apart from the common kinds, which keeps the frame of each level of recursion small.
    #[inline(never)]
    fn eval_compound(&mut self, kind: &Kind) -> Result<Value> {
        match kind {
            Kind::List(items) => self.eval_all(items).and_then(|items| self.list(items)),
            Kind::Tuple(items) => self
                .eval_all(items)
                .and_then(|items| self.weigh(&items, 0).map(|()| Value::Tuple(items.into()))),
            Kind::Dict(parts) => {
                let parts = self.eval_all(parts)?;
                self.weigh(&parts, 0).map(|()| {
                    Value::dict(
                        parts
                            .chunks(2)
                            .map(|pair| (pair[0].to_string(), pair[1].clone())),
                    )
                })
            }
            Kind::Index(owner, key) => {
                let (owner, key) = (self.eval(owner)?, self.eval(key)?);
                if let (
                    Value::Array(_) | Value::List(_) | Value::Tuple(_) | Value::Str(_),
                    Value::Slice(_) | Value::Tuple(_),
                ) = (&owner, &key)
                {
                    self.spend_on_array(if let Value::Array(array) = &owner {
                        array.size() / 4
                    } else {
                        builtins::length(&owner)? * 4
                    })?;
                }
                match index::index(&owner, &key) {
                    Err(_)
                        if self.dialect == Dialect::Jinja && !matches!(owner, Value::Undefined) =>
                    {
                        Ok(key
                            .text()
                            .ok()
                            .and_then(|name| self.attribute(&owner, name))
                            .unwrap_or(Value::Undefined))
                    }
                    result => result,
                }
            }
            Kind::Slice(parts) => {
                let mut bound = |at: usize| {
                    self.eval(&parts[at]).and_then(|value| {
                        if let Value::None = value {
                            Ok(None)
                        } else {
                            value.whole().map(Some)
                        }
                    })
                };
                Ok(Value::Slice(Arc::new([bound(0)?, bound(1)?, bound(2)?])))
            }
            Kind::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)
                    .map(|()| Value::List(items.into()))
            }
            Kind::Join(parts) => {
                let text = self.eval_all(parts)?.iter().map(Value::to_string).collect();
                self.string(text)
            }
            Kind::Formatted(value, spec) => self
                .eval(value)
                .and_then(|value| self.string(format::with_spec(&value, spec)?)),
            Kind::Filter(value, name, arguments) | Kind::Test(value, name, arguments) => {
                let (value, arguments) = (self.eval(value)?, self.arguments(arguments)?);
                if matches!(kind, Kind::Test(..)) {
                    self.test(name, &value, &arguments).map(Value::Bool)
                } else {
                    self.filter(name, value, &arguments)
                }
            }
            Kind::Tagger(node) => node.evaluate(self),
            _ => self.eval_kind(kind),
        }
    }

    fn arguments(&mut self, arguments: &[Argument]) -> Result<Arguments> {
        let mut all = Arguments::default();
        for Argument { name, value } in arguments {
            match (name, self.eval(value)?) {
                (Some(name), value) => all.named.push((name.clone(), value)),
                (None, value) => all.positional.push(value),
            }
        }
        Ok(all)
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument]) -> Result<Value> {
        if let Kind::Attribute(owner, name) = &callee.kind {
            let (owner, arguments) = (self.eval(owner)?, self.arguments(arguments)?);
            return self.method(&owner, name, &arguments);
        }
        match self.eval(callee)? {
            // Nearly every rule asks this first, so it is spared the lists of arguments.
            Value::Function("hasattr") if let [owner, name] = arguments => {
                let (owner, name) = (self.eval(&owner.value)?, self.eval(&name.value)?);
                Ok(self.attribute(&owner, name.text()?).is_some().into())
            }
            Value::Function(name) => self
                .arguments(arguments)
                .and_then(|arguments| self.builtin(name, &arguments)),
            other => {
                Err(Error::new(format!("{} cannot be called", other.type_name())).at(&callee.span))
            }
        }
    }

    /// Binds one name, or unpacks an item into several.
    pub(super) fn bind(&mut self, targets: &[usize], item: &Value) -> Result<()> {
        let parts = if targets.len() == 1 {
            Arc::from([item.clone()])
        } else {
            self.items(item)?
        };
        if parts.len() != targets.len() {
            return fail(format!(
                "cannot unpack {} values into {} names",
                parts.len(),
                targets.len()
            ));
        }
        targets
            .iter()
            .zip(parts.iter())
            .for_each(|(&slot, part)| drop(self.set(slot, Some(part.clone()))));
        Ok(())
    }

    /// Runs `body`, and then gives the names back the values that they had.
    pub(super) fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend_steps(self.locals.len())?;
        let saved = self.locals.clone();
        let result = body(self);
        self.locals = saved;
        result
    }

    fn comprehend(&mut self, item: &Expr, clauses: &[Clause], out: &mut Vec<Value>) -> Result<()> {
        let Some((clause, inner)) = clauses.split_first() else {
            let value = self.eval(item)?;
            return self
                .weigh(std::slice::from_ref(&value), 0)
                .map(|()| out.push(value));
        };
        let items = self
            .eval(&clause.items)
            .and_then(|items| self.items(&items))?;
        self.scoped(|env| {
            items.iter().try_for_each(|one| {
                env.bind(&clause.targets, one)?;
                let wanted = clause.conditions.iter().try_fold(true, |all, condition| {
                    Ok::<_, Error>(all && env.eval(condition)?.truth()?)
                })?;
                if wanted {
                    env.comprehend(item, inner, out)
                } else {
                    Ok(())
                }
            })
        })
    }
}
