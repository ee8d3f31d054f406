//! Questions on the lake, which reports and commands share so that they cannot give two answers.
//!
//! Every group-by here is a Polars query. Nothing here knows how an answer is shown.

mod age;
mod contacts;
mod days;
mod history;
mod months;
mod nodes;
mod runs;
mod sums;

pub use self::age::staleness;
pub use self::contacts::{Contact, Reason, contacts, reasons};
pub use self::days::{days_without_records, newest_record, rows_in, whole_period};
pub use self::history::History;
pub use self::months::{check_month, months};
pub use self::nodes::{NodeStatus, node_statuses, sick_nodes};
pub use self::runs::{FoundRun, rows_of_run, runs_with_id};
pub use self::sums::{energy_by_account, findings_by, usage_by, waste_by};
