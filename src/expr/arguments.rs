//! The arguments of a call, as Python passes them: by position or by name.

use super::Value;
use super::error::{Error, Result, fail};
use crate::text::{Text, counted, suggestion};

/// The arguments of a call.
#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Text, Value)>,
}

impl Arguments {
    /// The arguments in the order of `names`, however they were passed.
    pub fn bind<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&Value>; N]> {
        for (name, _) in &self.named {
            if !names.contains(&name.as_str()) {
                let help = suggestion(name, names);
                return fail(format!("unknown argument `{name}`{help}"));
            }
        }
        if self.positional.len() > N {
            return fail(format!("expected at most {}", counted(N, "argument")));
        }
        let bound = |at: usize| self.positional.get(at).or_else(|| self.by_name(names[at]));
        Ok(std::array::from_fn(bound))
    }

    /// The argument of a call that takes at most one.
    pub fn optional(&self, name: &str) -> Result<Option<&Value>> {
        let [argument] = self.bind([name])?;
        Ok(argument)
    }

    /// The argument of a call that takes exactly one.
    pub fn single(&self, name: &str) -> Result<&Value> {
        required(self.optional(name)?)
    }

    pub fn by_name(&self, wanted: &str) -> Option<&Value> {
        let (_, value) = self.named.iter().find(|(name, _)| name == wanted)?;
        Some(value)
    }

    pub fn by_position(positional: Vec<Value>) -> Self {
        Self {
            positional,
            named: Vec::new(),
        }
    }
}

pub fn required(argument: Option<&Value>) -> Result<&Value> {
    argument.ok_or_else(|| Error::new("an argument is missing"))
}

/// A switch such as `reverse=True`, which is off if it is left out.
pub fn is_set(argument: Option<&Value>) -> Result<bool> {
    argument.map_or(Ok(false), Value::truth)
}
