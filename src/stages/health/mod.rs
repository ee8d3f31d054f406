//! What only several runs together can show: sick nodes, and runs that continue each other.
//!
//! ```text
//! a day's runs -> signs -> a month's episodes, judged with the months beside it -> findings
//! ```
//!
//! Invariant: a node is named only where chance, one user or the whole machine explains the runs less well.
//! Must not know: files, energy, rules.
//! Start at [`Signs::of_day`].

mod black_holes;
mod chains;
mod crashes;
mod day;
mod excuses;
mod findings;
mod pace;
mod signs;
mod stretches;

pub use self::chains::{CHAIN_COLUMNS, LONGEST_WAIT_DAYS, checkpointed_runs};
pub use self::day::DayOfRuns;
pub use self::excuses::{Excuse, Excuses};
pub use self::findings::{Sickness, join_episodes};
pub use self::signs::{SIGN_COLUMNS, Signs};
