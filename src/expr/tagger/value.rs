//! A value as Go has it.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::floats;
use crate::expr::error::{Error, Result, fail};
use crate::expr::{Env, Value};
use crate::text::Text;

/// The fields of `job`. Rules from before cc-backend 1.5 have `exclusive` in place of `shared`.
pub const JOB_FIELDS: [&str; 8] = [
    "duration",
    "exclusive",
    "jobState",
    "numAcc",
    "numCores",
    "numNodes",
    "shared",
    "smt",
];

#[derive(Clone, Debug)]
pub enum Go {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Text),
    /// `job.jobState`. It prints as text, but has a type of its own, and so equals no string.
    State(Text),
    List(Arc<[Go]>),
    Map(Arc<IndexMap<Text, Value>>),
    /// The host gives its fields when they are asked for.
    Job,
}

impl Go {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int32",
            Self::Float(_) => "float64",
            Self::Str(_) => "string",
            Self::State(_) => "schema.JobState",
            Self::List(_) => "array",
            Self::Map(_) | Self::Job => "map",
        }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        fail(format!("expected {what}, found {}", self.type_name()))
    }

    pub fn boolean(&self) -> Result<bool> {
        match self {
            Self::Bool(truth) => Ok(*truth),
            _ => self.expected("true or false"),
        }
    }

    pub fn number(&self) -> Result<f64> {
        match self {
            Self::Int(number) => Ok(*number as f64),
            Self::Float(number) => Ok(*number),
            _ => self.expected("a number"),
        }
    }

    /// Cuts a fraction off.
    pub fn integer(&self) -> Result<i64> {
        match self {
            Self::Int(number) => Ok(*number),
            _ => Ok(self.number()? as i64),
        }
    }

    pub fn text(&self) -> Result<&str> {
        match self {
            Self::Str(text) => Ok(text),
            _ => self.expected("a string"),
        }
    }

    pub fn items(&self) -> Result<&[Go]> {
        match self {
            Self::List(items) => Ok(items),
            _ => self.expected("an array"),
        }
    }

    /// A field that does not exist is nil. One that exists and is not known is an error.
    pub fn field(&self, name: &str, env: &Env) -> Result<Self> {
        match self {
            Self::Map(fields) => Ok(fields.get(name).map_or(Self::Nil, Self::from)),
            Self::Job if JOB_FIELDS.contains(&name) => job_field(name, env),
            Self::Job => Ok(Self::Nil),
            _ => fail(format!("cannot fetch `{name}` from {}", self.type_name())),
        }
    }
}

fn job_field(name: &str, env: &Env) -> Result<Go> {
    let unknown = || Error::new(format!("`job.{name}` is not known")).lacking("job", name);
    let value = env.host.field("job", name).ok_or_else(unknown)?;
    Ok(match value {
        Value::Str(state) if name == "jobState" => Go::State(state),
        other => Go::from(&other),
    })
}

impl From<&Value> for Go {
    fn from(value: &Value) -> Self {
        match value {
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => Self::Str(text.clone()),
            Value::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Dict(fields) => Self::Map(Arc::clone(fields)),
            Value::Object("job") => Self::Job,
            _ => Self::Nil,
        }
    }
}

impl From<&Go> for Value {
    fn from(value: &Go) -> Self {
        match value {
            Go::Nil => Self::None,
            Go::Bool(truth) => Self::Bool(*truth),
            Go::Int(number) => Self::Int(*number),
            Go::Float(number) => Self::Float(*number),
            Go::Str(text) | Go::State(text) => Self::Str(text.clone()),
            Go::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Go::Map(fields) => Self::Dict(Arc::clone(fields)),
            Go::Job => Self::Object("job"),
        }
    }
}

/// Go's `%v`.
impl fmt::Display for Go {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("<nil>"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => f.write_str(&floats::shortest(*number)),
            Self::Str(text) | Self::State(text) => f.write_str(text),
            Self::List(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(" "))
            }
            Self::Map(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(name, _)| *name);
                let entry =
                    |(name, value): (&Text, &Value)| format!("{name}:{}", Self::from(value));
                let entries: Vec<String> = fields.into_iter().map(entry).collect();
                write!(f, "map[{}]", entries.join(" "))
            }
            Self::Job => f.write_str("map[]"),
        }
    }
}
