//! Rows as the commands give them in JSON.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::query::Run;
use crate::tables::JobCarbon;

/// A row without the columns that only say which file it was read from.
pub fn columns(row: &impl Serialize) -> Result<Map<String, Value>> {
    let mut columns: Map<String, Value> = serde_json::from_value(serde_json::to_value(row)?)?;
    columns.retain(|name, _| name != "path" && name != "stamp");
    Ok(columns)
}

pub fn rows(rows: &[impl Serialize]) -> Result<Vec<Map<String, Value>>> {
    rows.iter().map(columns).collect()
}

/// The columns of `jobs` and `job_carbon`, and the advice that saves most first.
pub fn run(run: &Run) -> Result<Map<String, Value>> {
    let mut object = columns(&run.job)?;
    let carbon = match &run.carbon {
        Some(carbon) => columns(carbon)?,
        None => unknown_carbon()?,
    };
    for (name, value) in carbon {
        object.entry(name).or_insert(value);
    }
    let advice = run
        .matches()
        .map(|finding| serde_json::json!({ "tag": finding.tag, "message": finding.message }));
    object.insert("advice".into(), advice.collect());
    Ok(object)
}

fn unknown_carbon() -> Result<Map<String, Value>> {
    let names = columns(&JobCarbon::<crate::text::Text>::default())?.into_iter();
    Ok(names.map(|(name, _)| (name, Value::Null)).collect())
}
