//! What each command beside `run` works out. `dumps` and `place` find the input of the others, and `submit` sizes its
//! jobs with `plan`. No other tool knows another.
//!
//! Must not know: the command line's flags, the terminal, exit codes.

pub mod archives;
pub mod collect;
pub mod demo;
pub mod dumps;
pub mod hardware;
pub mod inspect;
pub mod nodes;
pub mod notify;
pub mod place;
pub mod plan;
pub mod prometheus;
pub mod queue;
pub mod runs;
pub mod starter;
pub mod submit;
pub mod term_values;
pub mod usage;
