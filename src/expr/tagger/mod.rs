//! The language of cc-backend's job classes: expr-lang 1.17 for rules, and Go's templates for hints.
//!
//! It looks like Python and means something else, so it shares no grammar and no operator with the rest of `expr`.
//! Invariant: whatever is accepted has Go's meaning. All else is refused by the parser, by name.
//! Start at [`parse`] and [`Hint::parse`].

mod eval;
mod functions;
mod hint;
mod hint_parser;
mod lexer;
mod operators;
mod parser;
mod printf;
mod syntax;
mod value;

#[cfg(test)]
mod tests;

pub use self::hint::Hint;
pub use self::parser::parse;
pub use self::syntax::Node;

use super::Error;

const MOST_NESTING: usize = 64;

fn too_deep() -> Error {
    Error::new(format!(
        "this is nested deeper than the limit of {MOST_NESTING} levels"
    ))
}

/// For what cc-backend would run.
fn unsupported(construct: &str) -> Error {
    Error::new(format!(
        "sledger does not support {construct} in cc-backend's rules\nhelp: write it in another way, or leave this rule out"
    ))
}
