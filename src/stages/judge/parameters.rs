//! Parameter files.

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::file::{File, Object, Quoted};
use crate::expr::{self, Dialect, Number, Unit, Value};
use crate::text::Text;

#[derive(Clone, Default)]
pub struct Parameters {
    /// Each value as prule has it, and as the tagger has it, which knows no units.
    values: IndexMap<Text, [Value; 2]>,
    /// Each value as it is written.
    written: IndexMap<Text, Json>,
    /// A false one skips every rule for that job.
    pub job_requirements: Vec<Quoted>,
}

impl Parameters {
    /// A later file's value wins. Unless `allows_text`, text must be a quantity.
    pub fn read<'a>(files: impl Iterator<Item = &'a File>, allows_text: bool) -> Result<Self> {
        let mut all = Self::default();
        for file in files {
            for (name, raw) in
                file.expect::<Object>(file.root()?, "an object of names and values")?
            {
                if name == "job_requirements" {
                    all.job_requirements = file.list(Some(raw), |raw| file.quoted(raw))?;
                    continue;
                }
                if expr::builtin(&name).is_some() || super::inputs::NAMES.contains(&name.as_str()) {
                    let message = format!(
                        "a parameter cannot be called `{name}`, which the language uses\nhelp: rename it"
                    );
                    return Err(anyhow!(file.diagnostic(raw, &message)));
                }
                let json: Json = file.expect(raw, "a value")?;
                let plain = Value::from_json(&json);
                let with_unit = match (&plain, &json) {
                    (Value::Int(number), _) => {
                        Value::Quantity(Number::Int(*number), Unit::DIMENSIONLESS)
                    }
                    (Value::Float(number), _) => {
                        Value::Quantity(Number::Float(*number), Unit::DIMENSIONLESS)
                    }
                    (_, Json::String(_)) if name == "comment" || name.starts_with('_') => continue,
                    (_, Json::String(text)) if allows_text => {
                        expr::parse_quantity(text).unwrap_or(plain.clone())
                    }
                    (_, Json::String(text)) => expr::parse_quantity(text)
                        .map_err(|error| anyhow!(file.diagnostic(raw, error.message())))?,
                    _ => plain.clone(),
                };
                all.values
                    .insert(name.as_str().into(), [with_unit, as_in_go(plain)]);
                all.written.insert(name.into(), json);
            }
        }
        Ok(all)
    }

    pub fn overridden_by(mut self, other: &Self) -> Self {
        self.values.extend(other.values.clone());
        self.written.extend(other.written.clone());
        self
    }

    pub fn get(&self, name: &str, dialect: Dialect) -> Option<&Value> {
        Some(&self.values.get(name)?[usize::from(dialect == Dialect::Tagger)])
    }

    pub fn written(&self, name: &str) -> Option<&Json> {
        self.written.get(name)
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
