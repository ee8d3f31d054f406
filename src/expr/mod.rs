//! The expression language: a subset of Python with pint's units, arrays over time and topology, and Jinja text.
//!
//! Source is parsed once into a tree whose names are slots. Work and memory are counted against a budget.
//!
//! Must not know: jobs, files, the network or the environment. All that an expression sees comes through its [`Host`].
//! Start at [`parse`] and [`Env::eval`].

mod arguments;
mod broadcast;
mod env;
mod error;
mod members;
mod number;
mod strings;
mod symbols;
mod template_parser;
mod unit_rules;

mod builtins;
mod check;
mod columns;
mod eval;
mod filters;
mod format;
mod index;
mod lexer;
mod methods;
mod operators;
mod parser;
mod print;
mod reduce;
mod syntax;
mod tagger;
mod template;
mod units;
mod value;

pub use self::builtins::{BUILTINS, builtin};
pub use self::check::{Known, check, free_names};
pub use self::columns::{Column, ColumnEnv, JobFields};
pub use self::env::{Env, Host};
use self::error::fail;
pub use self::error::{Error, Result};
pub use self::number::Number;
pub use self::parser::parse;
pub use self::print::describe;
pub use self::symbols::{Dialect, Symbols};
pub use self::syntax::Expr;
pub use self::template::Template;
pub use self::units::Unit;
pub use self::value::{Array, Clock, Element, Form, Labels, Origin, Value};
