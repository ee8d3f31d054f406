//! Questions on the lake, which reports and commands share so that they cannot give two answers.
//!
//! Every group-by here is a Polars query. Nothing here knows how an answer is shown.

mod history;
mod months;
mod nodes;
mod runs;
mod sums;

pub use self::history::{Avoidable, History};
pub use self::months::{check_month, months};
pub use self::nodes::{NodeStatus, node_statuses};
pub use self::runs::{FoundRun, rows_of_run, runs_with_id};
pub use self::sums::{energy_by_account, findings_by, usage_by, waste_by};
