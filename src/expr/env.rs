//! What an expression sees while it is evaluated: its names, its host, and a budget of steps and memory.

use std::sync::Arc;

use super::error::{Error, Result, fail};
use super::symbols::{Dialect, Symbols};
use super::{Form, Value, index};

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
    pub(super) symbols: &'a Symbols,
    /// Parameters and functions, by slot, resolved when the rule was loaded.
    pub(super) constants: &'a [Option<Value>],
    locals: Vec<Option<Value>>,
    pub(super) host: &'a dyn Host,
    pub(super) dialect: Dialect,
    steps: usize,
    bytes: usize,
    /// Set when a plain number was compared with a time.
    pub read_number_as_seconds: bool,
}

impl<'a> Env<'a> {
    pub fn new(
        symbols: &'a Symbols,
        constants: &'a [Option<Value>],
        host: &'a dyn Host,
        dialect: Dialect,
    ) -> Self {
        let input = host.input_bytes();
        let steps = MOST_STEPS + input;
        let bytes = MOST_BYTES + 16 * input;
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
        match self.local(slot).or_else(|| self.constant(slot)) {
            Some(value) => Some(value.clone()),
            None => self.host.lookup(self.symbols.name(slot)),
        }
    }

    fn constant(&self, slot: usize) -> Option<&Value> {
        match self.constants.get(slot)?.as_ref()? {
            Value::Function(name)
                if self.dialect == Dialect::Jinja && !IN_TEMPLATES.contains(name) =>
            {
                None
            }
            value => Some(value),
        }
    }

    /// Binds one name, or unpacks an item into several.
    pub(super) fn bind(&mut self, targets: &[usize], item: &Value) -> Result<()> {
        if let [slot] = targets {
            self.set(*slot, Some(item.clone()));
            return Ok(());
        }
        let parts = self.items(item)?;
        if parts.len() != targets.len() {
            return fail(format!(
                "cannot unpack {} values into {} names",
                parts.len(),
                targets.len()
            ));
        }
        for (&slot, part) in targets.iter().zip(parts.iter()) {
            self.set(slot, Some(part.clone()));
        }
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
        self.spend_steps(size / 16)?;
        self.spend_bytes(size.saturating_mul(size_of::<f64>()))
    }

    pub(super) fn spend_on_items(&mut self, count: usize) -> Result<()> {
        self.spend_steps(count)?;
        self.spend_bytes(count.saturating_mul(size_of::<Value>()))
    }

    pub(super) fn string(&mut self, text: String) -> Result<Value> {
        self.spend_bytes(text.len())?;
        Ok(Value::Str(text.into()))
    }

    pub(super) fn list(&mut self, items: Vec<Value>) -> Result<Value> {
        self.spend_on_values(&items, 0)?;
        Ok(Value::List(items.into()))
    }

    /// Charges for all that a container holds, shared or not, since printing it would take that much.
    pub(super) fn spend_on_values(&mut self, items: &[Value], depth: usize) -> Result<()> {
        if depth > MOST_VALUE_DEPTH {
            return fail("this value is nested deeper than the limit of 64 levels");
        }
        self.spend_on_items(items.len())?;
        items.iter().try_for_each(|item| match item {
            Value::List(inner) | Value::Tuple(inner) => self.spend_on_values(inner, depth + 1),
            Value::Dict(pairs) => pairs
                .values()
                .try_for_each(|value| self.spend_on_values(std::slice::from_ref(value), depth + 1)),
            Value::Str(text) => self.spend_bytes(text.len()),
            _ => Ok(()),
        })
    }

    pub(super) fn items(&mut self, value: &Value) -> Result<Arc<[Value]>> {
        let count = match value {
            Value::List(items) | Value::Tuple(items) => {
                self.spend_steps(items.len())?;
                return Ok(Arc::clone(items));
            }
            Value::Undefined => 0,
            Value::Array(array) if array.form == Form::Data => {
                return fail("Data cannot be looped over; reduce it, as with `.sum('all')`");
            }
            other => other.length()?,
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
}

/// A template sees prule's functions, and of Python's only these two.
const IN_TEMPLATES: &[&str] = &[
    "float", "range", "quantity", "mean", "median", "std", "sqrt",
];
