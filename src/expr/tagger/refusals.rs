//! The errors for what sledger does not accept in a rule of cc-backend.

use crate::expr::error::Error;

pub const MOST_NESTING: usize = 64;

pub fn too_deep() -> Error {
    Error::new(format!(
        "this is nested deeper than the limit of {MOST_NESTING} levels"
    ))
}

/// For what cc-backend would run.
pub fn unsupported(construct: &str) -> Error {
    Error::new(format!(
        "sledger does not support {construct} in cc-backend's rules\nhelp: write it in another way, or leave this rule out"
    ))
}
