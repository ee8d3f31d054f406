//! Questions on the lake, which reports and commands share so that they cannot give two answers.
//!
//! Every group-by here is a Polars query.
//! Must not know: the inputs, how an answer is shown.

mod accounts;
mod age;
mod contacts;
mod days;
mod figures;
mod history;
mod meters;
mod months;
mod nodes;
mod period_figures;
mod runs;
mod sums;
mod usage;

pub use self::accounts::AccountTree;
pub use self::age::staleness;
pub use self::contacts::{Contact, Reason, contacts};
pub use self::days::{days_without_records, newest_record, rows_in, whole_period};
pub use self::figures::{Figure, Figures};
pub use self::history::{History, Standing};
pub use self::meters::meter_totals;
pub use self::months::{check_period, months};
pub use self::nodes::{NodeStatus, node_statuses, sick_nodes};
pub use self::runs::{Run, Selection, archived_rows, runs_with_id};
pub use self::sums::{energy_by_account, findings_by, waste_by, work_by_application};
pub use self::usage::{Accounts, Filter, Key, Usage, check_names, sort_usage};
