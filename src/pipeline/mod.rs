//! Plans tasks from keys, and runs them.
//!
//! ```text
//! listing -> ingest -> base tables -> derive -> commit -> reports
//! ```
//!
//! The promise: after any history of runs, the derived tables and the reports equal those of one
//! clean run over every version of every input ever read, under today's configuration.
//! One rule keeps it: a task runs when the hash of what it reads has changed.
//! Must not know: the syntax of an input, a formula, the terminal. Start at [`run`].

mod absent_sources;
pub mod backfill;
mod catalogue;
mod closing;
mod corrections;
mod derive;
mod dry_run;
mod forget;
mod forgotten;
mod ingest;
mod listing;
mod mend;
mod observer;
mod outbox;
mod prune;
pub mod reports;
mod run;
mod scratch;
mod seals;
mod update;
mod upgrade;
mod workers;

pub use self::closing::{Closed, close};
pub use self::dry_run::{Intention, dry_run};
pub use self::forget::{Forget, forget};
pub use self::listing::{Found, list_dumps};
pub use self::observer::Observer;
pub use self::outbox::Outbox;
pub use self::prune::prune;
pub use self::run::{Options, Outcome, run};
pub use self::scratch::Scratch;
pub use self::workers::{in_order, start_threads, thread_pool};
