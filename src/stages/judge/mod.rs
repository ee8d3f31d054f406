//! Rule files, a job's inputs, and verdicts.
//!
//! Rules are parsed and resolved once, at load. Invariant: a rule that fails on one job costs only that verdict.
//! Must not know: the lake, dumps, carbon, reports.
//! Start at [`RuleSet::load`], and then [`RuleSet::judge_archived`] or [`RuleSet::verdicts`].

mod accounting;
mod advice;
mod archived;
mod columns;
mod compile;
mod evaluate;
mod file;
mod files;
mod load;
mod names;
mod parameters;
mod review;
mod rule;
mod rule_set;
mod scope;
mod series;
mod session;
mod verdict;
mod verdicts;

pub use self::advice::{FAILED, OUT_OF_MEMORY, Saving};
pub use self::files::BUILTIN;
pub use self::rule::Rule;
pub use self::rule_set::RuleSet;
pub use self::session::Session;
pub use self::verdicts::{Circumstances, Judged, Match, Record};
