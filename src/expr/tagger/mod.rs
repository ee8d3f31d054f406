//! The language of cc-backend's job classes: expr-lang 1.17 for rules, and Go's templates for hints.
//!
//! It looks like Python and means something else, so it shares no grammar and no operator with the rest of `expr`.
//! Invariant: whatever is accepted has Go's meaning. All else is refused by the parser, by name.
//!
//! Must not know: how Python or Jinja evaluate anything. Start at [`parse`] and [`Hint::parse`].

mod eval;
mod floats;
mod functions;
mod hint;
mod hint_parser;
mod lexer;
mod operators;
mod parser;
mod printf;
mod refusals;
mod syntax;
mod value;

#[cfg(test)]
mod tests;

pub use self::hint::Hint;
pub use self::parser::parse;
pub use self::syntax::Node;
