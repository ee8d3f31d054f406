//! Parameter files.

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::file::{File, Object, Quoted};
use super::names::NAMES;
use crate::expr::{self, Dialect, Number, Unit, Value};
use crate::text::Text;

#[derive(Clone, Default)]
pub struct Parameters {
    values: IndexMap<Text, Parameter>,
    /// A false one skips every rule for that job.
    pub job_requirements: Vec<Quoted>,
}

#[derive(Clone)]
struct Parameter {
    written: Json,
    in_prule: Value,
    /// The tagger knows no units.
    in_tagger: Value,
}

/// What a parameter may be that is written as text.
#[derive(Clone, Copy, PartialEq)]
pub enum Texts {
    QuantitiesOnly,
    Any,
}

impl Parameters {
    /// A later file's value wins.
    pub fn read<'a>(files: impl Iterator<Item = &'a File>, texts: Texts) -> Result<Self> {
        let mut all = Self::default();
        for file in files {
            let object: Object = file.expect(file.root()?, "an object of names and values")?;
            for (name, raw) in object {
                all.add(file, &name, raw, texts)?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, file: &File, name: &str, raw: &RawValue, texts: Texts) -> Result<()> {
        if name == "job_requirements" {
            self.job_requirements = file.list(Some(raw), |raw| file.quoted(raw))?;
            return Ok(());
        }
        if expr::builtin(name).is_some() || NAMES.contains(&name) {
            let message = format!(
                "a parameter cannot be called `{name}`, which the language uses\nhelp: rename it"
            );
            return Err(anyhow!(file.diagnostic(raw, &message)));
        }
        let written: Json = file.expect(raw, "a value")?;
        let is_comment = written.is_string() && (name == "comment" || name.starts_with('_'));
        if is_comment {
            return Ok(());
        }
        let plain = Value::from_json(&written);
        let in_prule = with_unit(&plain, texts)
            .map_err(|error| anyhow!(file.diagnostic(raw, error.message())))?;
        self.values.insert(
            name.into(),
            Parameter {
                written,
                in_prule,
                in_tagger: as_in_go(plain),
            },
        );
        Ok(())
    }

    pub fn overridden_by(mut self, other: &Self) -> Self {
        self.values.extend(other.values.clone());

        self
    }

    pub fn get(&self, name: &str, dialect: Dialect) -> Option<&Value> {
        let parameter = self.values.get(name)?;
        if dialect == Dialect::Tagger {
            Some(&parameter.in_tagger)
        } else {
            Some(&parameter.in_prule)
        }
    }

    pub fn written(&self, name: &str) -> Option<&Json> {
        Some(&self.values.get(name)?.written)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(Text::as_str)
    }
}

/// Go reads every number of a JSON file as a float.
fn as_in_go(value: Value) -> Value {
    match value {
        Value::Int(number) => Value::Float(number as f64),
        Value::List(items) => Value::List(items.iter().cloned().map(as_in_go).collect()),
        Value::Dict(fields) => Value::dict(
            fields
                .iter()
                .map(|(name, value)| (name.clone(), as_in_go(value.clone()))),
        ),
        other => other,
    }
}

/// In prule every number is a quantity.
fn with_unit(plain: &Value, texts: Texts) -> expr::Result<Value> {
    match plain {
        Value::Int(number) => Ok(Value::Quantity(Number::Int(*number), Unit::DIMENSIONLESS)),
        Value::Float(number) => Ok(Value::Quantity(Number::Float(*number), Unit::DIMENSIONLESS)),
        Value::Str(text) if texts == Texts::Any => {
            Ok(Value::parse_quantity(text).unwrap_or_else(|_| plain.clone()))
        }
        Value::Str(text) => Value::parse_quantity(text),
        _ => Ok(plain.clone()),
    }
}
