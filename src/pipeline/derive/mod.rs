//! Base tables and the configuration to all other tables.
//!
//! Each file here plans the tasks of one stage: what each reads, and so what its key is.
//! The [`Runner`] runs those whose key has changed.
//!
//! Must not know: the inputs on disk, how a stage works out its rows.

mod accounts;
mod chains;
mod context;
mod day_plan;
mod fits;
mod health;
mod inputs;
mod inventory;
mod months;
mod order;
mod readings;
mod revisions;
mod runner;
mod runs;
mod sacctmgr;
mod shared_parts;
mod snapshots;
mod sreport;
mod task;
mod waiting;
mod warnings;

pub use self::context::Sources;
pub use self::order::derive;
pub use self::revisions::{close_month, revise_closed_months};
pub use self::runner::{Mode, Runner};
pub use self::task::{Stage, TaskId};
