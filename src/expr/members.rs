//! The names of all attributes and methods, and the error for one that a value does not have.

use super::Value;
use super::error::Error;

/// Every method that any value has.
pub const METHODS: &[&str] = &[
    "mean",
    "sum",
    "min",
    "max",
    "median",
    "std",
    "var",
    "quantile",
    "any",
    "all",
    "slope",
    "diff",
    "to",
    "m_as",
    "sqrt",
    "item",
    "tolist",
    "flatten",
    "measured",
    "startswith",
    "endswith",
    "lower",
    "upper",
    "strip",
    "lstrip",
    "rstrip",
    "title",
    "capitalize",
    "split",
    "join",
    "replace",
    "format",
    "find",
    "count",
    "isdigit",
    "get",
    "keys",
    "values",
    "items",
    "index",
];

/// The attributes of a metric.
pub const ATTRIBUTES: &[&str] = &[
    "shape",
    "scope",
    "array",
    "size",
    "magnitude",
    "m",
    "units",
    "coverage",
    "limits",
    "whole_node",
];

pub fn no_member(owner: &Value, name: &str) -> Error {
    if let Value::Object(object) = owner {
        return Error::new(format!(
            "`{object}` has no `{name}` for this job\nhelp: ask first, with hasattr({object}, '{name}')"
        ))
        .lacking(object, name);
    }
    let others = METHODS
        .iter()
        .chain(ATTRIBUTES)
        .copied()
        .filter(|known| *known != name);
    Error::new(format!(
        "{} has no `{name}`{}",
        owner.type_name(),
        crate::text::suggestion(name, others)
    ))
}
